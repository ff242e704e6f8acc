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
    /// How much of a CSV or JSON file is read to infer its columns.
    pub inference: Inference,
    /// Keys that mean nothing to the engine, kept for `SET key` and `${key}`.
    pub other: BTreeMap<String, String>,
}

/// The stages of inferring a schema, from the cheapest. A statement that one stage fails is planned again with a later one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Inference {
    /// Parts of some files.
    Sample,
    /// Enough to find every column.
    Names,
    /// Every value.
    All,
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
            inference: Inference::Sample,
            other: BTreeMap::new(),
        }
    }
}
