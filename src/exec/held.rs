//! The whole output of an operator, in memory and in order.

use std::sync::Arc;

use arrow::array::new_empty_array;

use super::pipeline::{morsels, slices};
use super::sink::{Sink, drain};
use super::{Context, Pipelines};
use crate::error::Result;
use crate::plan::Source;
use crate::runtime::Reservation;
use crate::types::Type;
use crate::vector::{Batch, Vector};

/// How many batches make a morsel.
pub const MORSEL_BATCHES: usize = 4;

pub struct Held {
    batches: Vec<Batch>,
    memory: Reservation,
}

struct Collector {
    batches: Vec<(usize, Batch)>,
    memory: Reservation,
}

impl Sink for Collector {
    fn push(&mut self, batch: Batch, morsel: usize) -> Result<()> {
        let batch = batch.compacted();
        self.memory.grow(batch.bytes())?;
        self.batches.push((morsel, batch));
        Ok(())
    }
}

impl Held {
    /// For rows that are few, or soon gone.
    pub fn new(batches: Vec<Batch>) -> Held {
        Held { batches, memory: Reservation::new("a result") }
    }

    /// `operator` says who holds the rows, should they not fit.
    pub fn collect(pipelines: Pipelines, operator: &'static str, cx: &Context) -> Result<Held> {
        let (mut batches, mut memory) = (Vec::new(), Reservation::new(operator));
        for sink in drain(pipelines, cx, || Collector { batches: Vec::new(), memory: Reservation::new(operator) })? {
            batches.extend(sink.batches);
            memory.absorb(sink.memory);
        }
        batches.sort_by_key(|(morsel, _)| *morsel);
        Ok(Held { batches: batches.into_iter().map(|(_, batch)| batch).collect(), memory })
    }

    pub fn rows(&self) -> usize {
        self.batches.iter().map(|batch| batch.rows).sum()
    }

    pub fn source(self: Arc<Self>, cx: &Context) -> Arc<dyn Source> {
        // The first batch of each morsel, and the row in it.
        let (mut starts, mut room, batch_rows) = (Vec::new(), 0, cx.config.batch_rows);
        let morsel_rows = cx.batches(MORSEL_BATCHES);
        for (index, batch) in self.batches.iter().enumerate() {
            let mut row = room;
            while row < batch.rows {
                starts.push((index, row));
                row += morsel_rows;
            }
            room = row - batch.rows;
        }
        morsels(starts.len(), move |morsel| {
            let ((first, mut row), mut left, mut parts) = (starts[morsel], morsel_rows, Vec::new());
            for batch in &self.batches[first..] {
                let rows = left.min(batch.rows - row);
                parts.push(batch.slice(row, rows));
                (row, left) = (0, left - rows);
                if left == 0 {
                    break;
                }
            }
            Ok(Box::new(parts.into_iter().flat_map(move |part| slices(part, batch_rows))))
        })
    }

    /// All rows, whose columns have these types, as one batch, and the memory that it takes.
    pub fn into_batch<'a>(self, types: impl Iterator<Item = &'a Type>, cx: &Context) -> Result<(Batch, Reservation)> {
        Ok((concat(self.batches, types, cx)?, self.memory))
    }
}

/// Any number of batches, end to end. The parts of each column are freed as soon as it is done.
pub fn concat<'a>(batches: Vec<Batch>, types: impl Iterator<Item = &'a Type>, cx: &Context) -> Result<Batch> {
    let Some(first) = batches.first() else {
        return Ok(Batch::from_arrays(types.map(|ty| new_empty_array(&ty.to_arrow())), 0));
    };
    let (mut columns, rows) = (vec![Vec::new(); first.columns.len()], batches.iter().map(|batch| batch.rows).sum());
    if rows > u32::MAX as usize / 2 {
        crate::error::bail!(LIMIT_EXCEEDED, "an operator cannot hold more than {} rows together", u32::MAX / 2);
    }
    for batch in batches {
        columns.iter_mut().zip(batch.columns).for_each(|(parts, part)| parts.push(part));
    }
    let columns = cx.map(rows, columns, |parts: Vec<Vector>| Vector::concat(&parts.iter().collect::<Vec<_>>()))?;
    Ok(Batch::new(columns, rows))
}

/// The rows of `batch` at `rows`, a column on each worker.
pub fn permute(batch: Batch, rows: &[u32], cx: &Context) -> Result<Batch> {
    Ok(Batch::new(cx.map(rows.len(), batch.columns, |column| column.take(rows))?, rows.len()))
}
