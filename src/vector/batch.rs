//! A run of rows, held by column.

use arrow::array::ArrayRef;

use super::Vector;
use crate::error::Result;

/// The most bytes of values that are encoded at once, unless one row has more.
const WRITTEN_BYTES: usize = 16 << 20;

/// What operators pass to each other. It has a row count even when it has no columns.
#[derive(Clone, Debug, Default)]
pub struct Batch {
    pub columns: Vec<Vector>,
    pub rows: usize,
}

impl Batch {
    pub fn new(columns: Vec<Vector>, rows: usize) -> Batch {
        debug_assert!(columns.iter().all(|column| column.len() == rows));
        Batch { columns, rows }
    }

    pub fn from_arrays(arrays: impl IntoIterator<Item = ArrayRef>, rows: usize) -> Batch {
        Batch::new(arrays.into_iter().map(Vector::Flat).collect(), rows)
    }

    /// One or more batches with the same columns, end to end.
    pub fn concat(parts: &[Batch]) -> Result<Batch> {
        let column = |index: usize| Vector::concat(&parts.iter().map(|part| &part.columns[index]).collect::<Vec<_>>());
        let columns = (0..parts[0].columns.len()).map(column).collect::<Result<_>>()?;
        Ok(Batch::new(columns, parts.iter().map(|part| part.rows).sum()))
    }

    /// See [`Vector::compacted`].
    pub fn compacted(self) -> Batch {
        Batch::new(self.columns.into_iter().map(Vector::compacted).collect(), self.rows)
    }

    pub fn bytes(&self) -> usize {
        self.columns.iter().map(Vector::bytes).sum()
    }

    /// As [`Batch::bytes`], or what the rows take once they are written out if that is more.
    pub fn written_bytes(&self) -> usize {
        self.columns.iter().map(|column| column.written_bytes().max(column.bytes())).sum()
    }

    /// The same rows in batches that are each small enough to be written out in memory.
    pub fn cut_to_write(batches: impl Iterator<Item = Result<Batch>>) -> impl Iterator<Item = Result<Batch>> {
        batches.flat_map(|batch| match batch {
            Ok(batch) => batch.parts_to_write().into_iter().map(Ok).collect(),
            error => vec![error],
        })
    }

    fn parts_to_write(self) -> Vec<Batch> {
        if self.rows <= 1 || self.columns.iter().map(Vector::written_bytes).sum::<usize>() <= WRITTEN_BYTES {
            return vec![self];
        }
        let half = self.rows / 2;
        [self.slice(0, half), self.slice(half, self.rows - half)].into_iter().flat_map(Batch::parts_to_write).collect()
    }

    /// The rows at `rows`, which ascend and do not repeat.
    pub fn keep(self, rows: &[u32]) -> Result<Batch> {
        if rows.len() == self.rows { Ok(self) } else { self.take(rows) }
    }

    pub fn to_arrays(&self) -> Result<Vec<ArrayRef>> {
        self.columns.iter().map(Vector::to_array).collect()
    }

    /// The rows at `rows`, in that order.
    pub fn take(&self, rows: &[u32]) -> Result<Batch> {
        Ok(Batch::new(self.columns.iter().map(|column| column.take(rows)).collect::<Result<_>>()?, rows.len()))
    }

    pub fn slice(&self, start: usize, rows: usize) -> Batch {
        Batch::new(self.columns.iter().map(|column| column.slice(start, rows)).collect(), rows)
    }

    /// The columns at `positions`, in that order.
    pub fn project(&self, positions: &[usize]) -> Batch {
        Batch::new(positions.iter().map(|&position| self.columns[position].clone()).collect(), self.rows)
    }

    /// Slices of at most `rows` rows that make up this batch.
    pub fn chunks(&self, rows: usize) -> impl Iterator<Item = Batch> {
        (0..self.rows).step_by(rows).map(move |start| self.slice(start, rows.min(self.rows - start)))
    }
}
