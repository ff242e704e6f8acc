//! The settings of a session.

use std::collections::BTreeMap;
use std::time::Duration;

use jiff::tz::TimeZone;

/// Everything that `SET` can change. A statement works on a snapshot.
#[derive(Clone, Debug)]
pub struct Config {
    /// The session time zone.
    pub time_zone: TimeZone,
    /// How many workers one query may use.
    pub threads: usize,
    /// The most rows that operators pass to each other at once.
    pub batch_rows: usize,
    /// The largest estimated build side, in bytes, that a join shares between workers; `None` never shares.
    pub broadcast_threshold: Option<u64>,
    /// Optional optimizer rules that are switched off; `*` stands for all of them.
    pub excluded_rules: Vec<String>,
    /// How long a query may run.
    pub statement_timeout: Option<Duration>,
    /// Keys that mean nothing to the engine, kept for `SET key` and `${key}`.
    pub other: BTreeMap<String, String>,
}

impl Default for Config {
    fn default() -> Config {
        Config {
            time_zone: TimeZone::system(),
            threads: std::thread::available_parallelism().map_or(1, usize::from),
            batch_rows: 4096,
            broadcast_threshold: Some(4 << 30),
            excluded_rules: Vec::new(),
            statement_timeout: None,
            other: BTreeMap::new(),
        }
    }
}
