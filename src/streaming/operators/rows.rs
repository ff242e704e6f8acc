//! The operators that pass on some of their rows as they are.

use arrow::datatypes::DataType;

use super::Operator;
use crate::error::Result;
use crate::streaming::Store;
use crate::streaming::watermark::expiry;
use crate::vector::{Batch, Native, Vector};

/// Passes the first row with each key. Its input has the columns to pass on, then the keys, and then any time.
pub struct Deduplicate {
    width: usize,
    keys: usize,
    /// How long after its time a key is forgotten, if it has one.
    delay: Option<i64>,
    store: Store,
}

impl Deduplicate {
    pub fn new(width: usize, keys: Vec<DataType>, delay: Option<i64>) -> Deduplicate {
        Deduplicate { width, keys: keys.len(), delay, store: Store::new(keys, Vec::new()) }
    }
}

impl Operator for Deduplicate {
    fn store(&mut self) -> &mut Store {
        &mut self.store
    }

    fn push(&mut self, input: Batch, output: &mut Vec<Batch>) -> Result<()> {
        let firsts = self.store.unknown(&input.columns[self.width..][..self.keys])?;
        let mut rows = input.keep(&firsts)?;
        let mut keys = rows.columns.split_off(self.width);
        let time = keys.split_off(self.keys);
        let expiry = self.delay.map(|delay| expiry(&time[0], delay)).transpose()?;
        self.store.put(Batch::new(keys, rows.rows), expiry.as_deref())?;
        output.push(rows.compacted());
        Ok(())
    }

    fn finish(&mut self, watermark: Option<i64>, _: &mut Vec<Batch>) -> Result<()> {
        watermark.map_or(Ok(()), |time| self.store.expire(time).map(drop))
    }
}

/// Passes the rows of the whole stream from `start` to `end`. Its store has one row, with the number that it has seen.
pub struct Limit {
    start: usize,
    end: usize,
    seen: usize,
    store: Store,
}

impl Limit {
    pub fn new(start: usize, end: usize) -> Limit {
        Limit { start, end, seen: 0, store: Store::new(vec![DataType::Boolean], vec![DataType::Int64]) }
    }

    fn recall(&mut self) -> Result<()> {
        for row in self.store.all()? {
            self.seen = i64::values(&row.columns[1].to_array()?)[0] as usize;
        }
        Ok(())
    }
}

impl Operator for Limit {
    fn store(&mut self) -> &mut Store {
        &mut self.store
    }

    fn push(&mut self, input: Batch, output: &mut Vec<Batch>) -> Result<()> {
        self.recall()?;
        let [from, to] = [self.start, self.end].map(|bound| bound.saturating_sub(self.seen).min(input.rows));
        output.push(input.slice(from, to - from));
        let row = [true.into(), ((self.seen + input.rows) as i64).into()];
        self.store.put(Batch::new(row.iter().map(|value| Vector::constant(value, 1)).collect(), 1), None)
    }

    fn finish(&mut self, _: Option<i64>, _: &mut Vec<Batch>) -> Result<()> {
        self.recall()
    }

    fn is_exhausted(&self) -> bool {
        self.seen >= self.end
    }
}
