//! Running pipelines to their end.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use arrow::array::Int32Array;

use super::{Context, Pipelines};
use crate::error::Result;
use crate::vector::{Batch, Vector};

/// Where one worker puts its batches.
pub trait Sink: Send {
    /// Morsels are numbered in the order of their rows, and a sink gets each of its morsels whole and in that order.
    fn push(&mut self, batch: Batch, morsel: usize) -> Result<()>;
}

/// Gives all rows to sinks, of which there is at least one.
pub fn drain<S: Sink>(pipelines: Pipelines, cx: &Context, new_sink: impl Fn() -> S) -> Result<Vec<S>> {
    let (mut sinks, morsels) = (vec![new_sink()], AtomicUsize::new(0));
    for source in pipelines {
        let (source, earlier) = (source?, morsels.load(Relaxed));
        let workers = source.morsels().clamp(1, cx.config.threads);
        sinks.resize_with(workers.max(sinks.len()), &new_sink);
        let workers = sinks[..workers].iter_mut().map(|sink| Ok((source.clone().reader()?, sink as &mut dyn Sink)));
        cx.take_turns(&mut workers.collect::<Result<Vec<_>>>()?, |(reader, sink)| {
            cx.check()?;
            let Some(morsel) = reader.claim()? else { return Ok(false) };
            morsels.fetch_add(1, Relaxed);
            while let Some(batch) = reader.next_batch()? {
                cx.check()?;
                if batch.rows > 0 {
                    sink.push(batch, earlier + morsel)?;
                }
            }
            Ok(true)
        })?;
    }
    Ok(sinks)
}

/// Adds the number of its morsel to a batch as a last column. A stable sort by it restores the order of the input.
pub fn numbered(mut batch: Batch, morsel: usize) -> Batch {
    batch.columns.push(Vector::Constant { value: Arc::new(Int32Array::from(vec![morsel as i32])), rows: batch.rows });
    batch
}
