//! The settings of a session.

use std::collections::BTreeMap;
use std::time::Duration;

use jiff::tz::TimeZone;

use crate::error::{Result, bail, error};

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

/// A size such as `512MB` or `1.5g`. As in Spark, a kilobyte has 1,024 bytes.
pub fn bytes(value: &str) -> Result<u64> {
    let lower = value.to_ascii_lowercase();
    let (number, unit) = lower.split_at(lower.find(char::is_alphabetic).unwrap_or(lower.len()));
    let prefix = unit.strip_suffix("ib").or(unit.strip_suffix('b')).unwrap_or(unit);
    let power = ["", "k", "m", "g", "t", "p"].iter().position(|known| *known == prefix);
    match (number.trim().parse::<f64>(), power) {
        (Ok(number), Some(power)) if number >= 0.0 => Ok((number * 1024f64.powi(power as i32)) as u64),
        _ => bail!(INVALID_CONF_VALUE, "'{value}' is not a size such as 512MB"),
    }
}

/// A time such as `500ms` or `2 minutes`; a bare number counts seconds.
pub fn duration(value: &str) -> Result<Duration> {
    let seconds = value.parse().ok().and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
    let duration = seconds.or_else(|| value.parse::<jiff::SignedDuration>().ok()?.try_into().ok());
    duration.ok_or_else(|| error!(INVALID_CONF_VALUE, "'{value}' is not a time such as 30s or 5m"))
}
