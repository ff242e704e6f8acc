//! Where the rows of a stream go.

mod files;

use std::path::Path;

pub use files::FileSink;

use super::{Job, Rows, Store, StreamingQueryProgress};
use crate::error::Result;
use crate::formats::Destination;
use crate::types::Field;

/// A batch that is run again after a crash has the same.
#[derive(Clone, Copy, Debug)]
pub struct BatchInfo {
    pub id: u64,
    /// In microseconds since 1970.
    pub time: i64,
}

/// Where a run begins.
pub struct Start<'a> {
    /// Its folder and its id.
    pub checkpoint: Option<(&'a Path, &'a str)>,
    /// All earlier batches are committed.
    pub next_batch: u64,
}

pub trait Sink {
    /// A checkpoint that was made with another text is refused.
    fn signature(&self) -> String;

    /// State of its own, always in the same order. It is restored before `open`, and committed with each batch.
    fn stores(&mut self) -> Vec<&mut Store> {
        Vec::new()
    }

    /// Whether each interval of the trigger has one batch, with that time, even if there is no input.
    fn runs_every_tick(&self) -> bool {
        false
    }

    fn open(&mut self, _start: &Start) -> Result<()> {
        Ok(())
    }

    /// Takes the rows of each query. A crash before the commit brings the batch again.
    fn write(&mut self, batch: BatchInfo, outputs: Vec<Rows>) -> Result<()>;

    /// Follows the commit.
    fn publish(&mut self) -> Result<()> {
        Ok(())
    }

    fn report(&mut self, _progress: &StreamingQueryProgress) -> Result<()> {
        Ok(())
    }
}

#[cfg(feature = "kafka")]
pub fn kafka(destination: &Destination, job: &Job) -> Result<Box<dyn Sink + Send>> {
    Ok(Box::new(super::kafka::KafkaSink::new(destination, &job.fields(), job.engine.cancellation.clone())?))
}

#[cfg(not(feature = "kafka"))]
pub fn kafka(_: &Destination, _: &Job) -> Result<Box<dyn Sink + Send>> {
    Err(super::without_kafka())
}

/// Columns, for a signature.
pub fn describe(fields: &[Field]) -> String {
    Vec::from_iter(fields.iter().map(|field| format!("{} {}", field.name.to_lowercase(), field.ty))).join(", ")
}
