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
    /// Into how many partitions datasets are cut; `None` follows the threads.
    pub parallelism: Option<usize>,
    /// How often a task of a dataset is tried.
    pub task_attempts: usize,
    /// Optional optimizer rules that are switched off; `*` stands for all of them.
    pub excluded_rules: Vec<String>,
    /// How long a query may run.
    pub statement_timeout: Option<Duration>,
    /// How much of a CSV or JSON file is read to infer its columns.
    pub inference: Inference,
    /// How to reach S3. `other` has the same keys, with credentials blanked out.
    pub s3: S3Settings,
    /// Keys that mean nothing to the engine, kept for `SET key` and `${key}`.
    pub other: BTreeMap<String, String>,
}

/// Hadoop's `fs.s3a.*` settings, by the rest of their keys. Their values are never printed.
#[derive(Clone, Default, serde::Serialize, serde::Deserialize)]
pub struct S3Settings(BTreeMap<String, String>);

impl S3Settings {
    /// Sets or removes a value, if the key is one of these. Tells whether its value must not be shown.
    pub fn change(&mut self, key: &str, value: Option<&str>) -> bool {
        let Some(key) = key.strip_prefix("spark.hadoop.").unwrap_or(key).strip_prefix("fs.s3a.") else { return false };
        match value {
            Some(value) => self.0.insert(key.to_owned(), value.to_owned()),
            None => self.0.remove(key),
        };
        ["key", "secret", "token", "password"].iter().any(|word| key.to_lowercase().contains(word))
    }

    /// A setting for the bucket overrides the general one.
    pub fn get(&self, bucket: &str, key: &str) -> Option<&str> {
        let value = self.0.get(&format!("bucket.{bucket}.{key}")).or(self.0.get(key));
        value.map(|value| value.trim()).filter(|value| !value.is_empty())
    }
}

impl std::fmt::Debug for S3Settings {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_set().entries(self.0.keys()).finish()
    }
}

/// A path as plans and messages show it. A URL loses its login, and one of the web its query, which may be a signature.
pub fn without_credentials(path: &str) -> String {
    let Some((scheme, rest)) = path.split_once("://") else { return path.to_owned() };
    let is_web = ["http", "https"].iter().any(|web| scheme.to_lowercase().ends_with(web));
    let rest = if is_web { rest.split(['?', '#']).next().unwrap_or(rest) } else { rest };
    let host = rest.split('/').next().and_then(|authority| authority.rfind('@')).map_or(0, |login| login + 1);
    format!("{scheme}://{}", &rest[host..])
}

pub fn shown_paths(paths: &[String]) -> String {
    paths.iter().map(|path| without_credentials(path)).collect::<Vec<_>>().join(", ")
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
            parallelism: None,
            task_attempts: 4,
            excluded_rules: Vec::new(),
            statement_timeout: None,
            inference: Inference::Sample,
            s3: S3Settings::default(),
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
