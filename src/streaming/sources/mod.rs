//! Where the rows of a stream come from.

mod folder;
mod listed;
mod rate;
mod socket;

use std::sync::Arc;

use serde::de::DeserializeOwned;
use serde_json::Value;

use super::sinks::Start;
use super::{BatchInfo, Clock, Engine, Store};
use crate::analyzer::Unbounded;
use crate::error::{Result, error};
use crate::plan::Table;

/// About the most that a batch reads, unless an option says otherwise.
pub const BATCH_BYTES: u64 = 256 << 20;

/// The input of one batch.
#[derive(Default)]
pub struct Taken {
    /// What the checkpoint logs: enough to read it again, and to go on after it.
    pub offsets: Value,
    /// `None` if there is nothing new.
    pub table: Option<Arc<dyn Table>>,
    /// When its oldest part came.
    pub arrived: Option<i64>,
    /// More would have been taken but for the size of a batch.
    pub is_cut_short: bool,
}

pub trait Source: Send {
    /// A checkpoint that was made with another text is refused.
    fn signature(&self) -> String;

    fn store(&mut self) -> Option<&mut Store> {
        None
    }

    /// Gets ready to go on after the `last` offsets that were logged.
    fn open(&mut self, start: &Start, last: Option<&Value>) -> Result<()>;

    /// Notes what has arrived. Unless it `is_thorough`, it may rely on an earlier look.
    fn look(&mut self, is_thorough: bool) -> Result<()>;

    /// How many of the files or records that it has noted are still to be taken.
    fn backlog(&self) -> u64;

    fn take(&mut self) -> Result<Taken>;

    /// The input of a batch that was logged last, and not committed.
    fn take_again(&mut self, offsets: &Value) -> Result<Taken>;

    /// Comes after a batch has run, and before its commit.
    fn prepare(&mut self, _batch: BatchInfo) -> Result<()> {
        Ok(())
    }

    /// Follows the commit.
    fn publish(&mut self) -> Result<()> {
        Ok(())
    }
}

pub fn create(source: &Unbounded, engine: &Engine, clock: &Clock) -> Result<Box<dyn Source>> {
    Ok(match source.files.format.as_deref() {
        Some("socket") => Box::new(socket::Socket::new(source, clock)?),
        Some("rate") => Box::new(rate::Rate::new(source, clock)?),
        #[cfg(feature = "kafka")]
        Some("kafka") => Box::new(super::kafka::Kafka::new(source, engine.cancellation.clone())?),
        #[cfg(not(feature = "kafka"))]
        Some("kafka") => return Err(super::without_kafka()),
        _ => Box::new(folder::Folder::new(source, engine.context.config.clone())?),
    })
}

pub fn parse_offsets<T: DeserializeOwned>(offsets: &Value) -> Result<T> {
    T::deserialize(offsets)
        .map_err(|cause| error!(CHECKPOINT_DAMAGED, "the checkpoint's offsets make no sense: {cause}"))
}
