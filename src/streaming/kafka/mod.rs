//! Kafka as a source and a sink, with Spark's columns and options.

mod records;
mod sink;
mod source;
mod topics;

use rdkafka::ClientConfig;
use rdkafka::error::KafkaError;
pub use sink::KafkaSink;
pub use source::Kafka;

use crate::error::{Error, Result, bail, error};
use crate::options::check_options;

/// The settings of a client: `defaults`, and then each option that starts with `kafka.`. The others must be `known`.
fn client(options: &[(String, String)], known: &[&str], defaults: &[(&str, &str)]) -> Result<ClientConfig> {
    let (mut config, mut others) = (ClientConfig::new(), Vec::new());
    defaults.iter().for_each(|&(key, value)| _ = config.set(key, value));
    for (key, value) in options {
        match key.to_lowercase().strip_prefix("kafka.") {
            Some("auto.offset.reset" | "enable.auto.commit") => {
                bail!(
                    INVALID_OPTIONS,
                    "`{key}` cannot be set, as the checkpoint keeps the offsets: see `startingOffsets`"
                )
            }
            Some(setting) => _ = config.set(setting, value),
            None => others.push((key.clone(), value.clone())),
        }
    }
    check_options(&others, &[known], "Kafka")?;
    if config.get("bootstrap.servers").is_none() {
        bail!(INVALID_OPTIONS, "Kafka needs the option `kafka.bootstrap.servers`");
    }
    Ok(config)
}

fn failed(cause: KafkaError) -> Error {
    match cause {
        // The whole error has the value too, which may be a password.
        KafkaError::ClientConfig(_, reason, key, _) => {
            error!(INVALID_OPTIONS, "the option `kafka.{key}` is refused: {reason}")
        }
        cause => error!(KAFKA_FAILED, "{cause}"),
    }
}
