//! The keys of `SET`.

use std::sync::LazyLock;

use crate::config::{Config, bytes, duration};
use crate::error::{Error, Result, bail, did_you_mean, error};
use crate::functions::datetime::{require_zone, zone_name};
use crate::runtime::{memory_limit, set_memory_limit};

pub const TIME_ZONE: &str = "spark.sql.session.timeZone";

pub struct Known {
    pub key: &'static str,
    pub meaning: &'static str,
    get: fn(&Config) -> String,
    set: fn(&mut Config, &str) -> Result<()>,
}

pub const KNOWN: &[Known] = &[
    Known {
        key: TIME_ZONE,
        meaning: "The zone in which timestamps are read and shown.",
        get: |config| zone_name(&config.time_zone),
        set: |config, value| require_zone(value).map(|zone| config.time_zone = zone),
    },
    Known {
        key: "spark.sql.autoBroadcastJoinThreshold",
        meaning: "The largest estimated size of a join's side that all workers share; -1 partitions every join.",
        get: |config| config.broadcast_threshold.map_or("-1".to_owned(), |bytes| bytes.to_string()),
        set: |config, value| {
            (value != "-1").then(|| bytes(value)).transpose().map(|bytes| config.broadcast_threshold = bytes)
        },
    },
    Known {
        key: "spark.default.parallelism",
        meaning: "Into how many partitions typed datasets are cut; auto is four for each thread, and at least 64.",
        get: |config| config.parallelism.map_or("auto".to_owned(), |partitions| partitions.to_string()),
        set: |config, value| {
            (value != "auto").then(|| count(value, 1 << 16)).transpose().map(|count| config.parallelism = count)
        },
    },
    Known {
        key: "spark.task.maxFailures",
        meaning: "How often a task of a typed dataset is tried before its action fails.",
        get: |config| config.task_attempts.to_string(),
        set: |config, value| count(value, 1000).map(|attempts| config.task_attempts = attempts),
    },
    Known {
        key: "zeolite.threads",
        meaning: "How many workers one query may use.",
        get: |config| config.threads.to_string(),
        set: |config, value| count(value, 1024).map(|threads| config.threads = threads),
    },
    Known {
        key: "zeolite.batchRows",
        meaning: "The most rows that operators pass to each other at once.",
        get: |config| config.batch_rows.to_string(),
        set: |config, value| count(value, 1 << 20).map(|rows| config.batch_rows = rows),
    },
    Known {
        key: "zeolite.memoryLimit",
        meaning: "How much memory all queries of the process may hold before they use the disk. RESET leaves it.",
        get: |_| memory_limit().to_string(),
        set: |_, value| bytes(value).map(|bytes| set_memory_limit(bytes.try_into().unwrap_or(usize::MAX))),
    },
    Known {
        key: "zeolite.statementTimeout",
        meaning: "How long a query may run, such as 30s or 5m; 0 sets no limit.",
        get: |config| config.statement_timeout.map_or("0".to_owned(), |limit| format!("{}ms", limit.as_millis())),
        set: |config, value| {
            duration(value).map(|limit| config.statement_timeout = Some(limit).filter(|limit| !limit.is_zero()))
        },
    },
    Known {
        key: "zeolite.optimizer.excludedRules",
        meaning: "Optional optimizer rules to switch off, separated by commas; * stands for all of them.",
        get: |config| config.excluded_rules.join(","),
        set: |config, value| {
            let rules = value.split(',').map(str::trim).filter(|rule| !rule.is_empty());
            config.excluded_rules = rules.map(str::to_owned).collect();
            Ok(())
        },
    },
];

/// Settings that change Spark's answers, each with the only value that Zeolite follows.
const FIXED: &[(&str, &str)] = &[
    ("spark.sql.ansi.doubleQuotedIdentifiers", "false"),
    ("spark.sql.ansi.enabled", "true"),
    ("spark.sql.ansi.enforceReservedKeywords", "false"),
    ("spark.sql.ansi.relationPrecedence", "false"),
    ("spark.sql.caseSensitive", "false"),
    ("spark.sql.decimalOperations.allowPrecisionLoss", "true"),
    ("spark.sql.files.ignoreCorruptFiles", "false"),
    ("spark.sql.function.concatBinaryAsString", "false"),
    ("spark.sql.function.eltOutputAsString", "false"),
    ("spark.sql.groupByAliases", "true"),
    ("spark.sql.groupByOrdinal", "true"),
    ("spark.sql.legacy.ctePrecedencePolicy", "CORRECTED"),
    ("spark.sql.legacy.timeParserPolicy", "CORRECTED"),
    ("spark.sql.mapKeyDedupPolicy", "EXCEPTION"),
    ("spark.sql.orderByOrdinal", "true"),
    ("spark.sql.parser.escapedStringLiterals", "false"),
    ("spark.sql.parser.quotedRegexColumnNames", "false"),
    ("spark.sql.preserveCharVarcharTypeInfo", "false"),
    ("spark.sql.sources.partitionOverwriteMode", "STATIC"),
    ("spark.sql.storeAssignmentPolicy", "ANSI"),
    ("spark.sql.timestampType", "TIMESTAMP_LTZ"),
    ("spark.sql.variable.substitute", "true"),
];

fn known(key: &str) -> Option<&'static Known> {
    KNOWN.iter().find(|known| known.key.eq_ignore_ascii_case(key))
}

fn fixed(key: &str) -> Option<&'static str> {
    FIXED.iter().find(|(name, _)| name.eq_ignore_ascii_case(key)).map(|&(_, value)| value)
}

pub fn get(config: &Config, key: &str) -> Option<String> {
    match known(key) {
        Some(known) => Some((known.get)(config)),
        None => config.other.get(key).cloned().or_else(|| fixed(key).map(str::to_owned)),
    }
}

pub fn set(config: &mut Config, key: &str, value: &str) -> Result<()> {
    let unquoted = value.trim_matches(['\'', '"']);
    if let Some(known) = known(key) {
        return (known.set)(config, unquoted)
            .map_err(|error| error!(INVALID_CONF_VALUE, "cannot set {}: {}", known.key, error.message()));
    }
    if key == "zeolite.warehouse" {
        bail!(CANNOT_MODIFY_CONFIG, "a warehouse is chosen at the start, with --warehouse or Session::with_warehouse");
    }
    if key.starts_with("zeolite.") {
        let advice = did_you_mean(key.rsplit('.').next().unwrap_or(key), KNOWN.iter().map(|known| known.key));
        bail!(SQL_CONF_NOT_FOUND, "there is no setting `{key}`{advice}");
    }
    let only_value = fixed(key).or(key.starts_with("spark.sql.legacy.").then_some("false"));
    if only_value.is_some_and(|only| !only.eq_ignore_ascii_case(unquoted)) {
        return Err(Error::unsupported(format!("setting {key} to {value}")));
    }
    let is_secret = config.s3.change(key, Some(unquoted));
    config.other.insert(key.to_owned(), if is_secret { "*********(redacted)" } else { value }.to_owned());
    Ok(())
}

/// Gives one setting, or all, the value that it has in a new session.
pub fn reset(config: &mut Config, key: Option<&str>) -> Result<()> {
    let Some(key) = key else {
        (config.other, config.s3) = Default::default();
        return KNOWN.iter().try_for_each(|known| reset(config, Some(known.key)));
    };
    config.other.remove(key);
    config.s3.change(key, None);
    known(key).map_or(Ok(()), |known| (known.set)(config, &(known.get)(&Config::default())))
}

/// Puts the value of each `${key}` in its place, which as in Spark is nothing for a key that is not set. `None` if
/// there is no such reference.
pub fn substitute(text: &str, config: &Config) -> Option<String> {
    static REFERENCE: LazyLock<regex::Regex> = LazyLock::new(|| {
        regex::Regex::new(r"\$\{(?:(?:spark|sparkconf|hivevar|hiveconf):)?([^\s:}]+)\}").expect("the pattern is valid")
    });
    let value = |reference: &regex::Captures| get(config, &reference[1]).unwrap_or_default();
    text.contains("${").then(|| REFERENCE.replace_all(text, value).into_owned())
}

fn count(value: &str, most: usize) -> Result<usize> {
    let count = value.parse().ok().filter(|count| (1..=most).contains(count));
    count.ok_or_else(|| error!(INVALID_CONF_VALUE, "'{value}' is not a whole number from 1 to {most}"))
}
