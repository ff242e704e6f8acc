//! The table behind `range()`.

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use arrow::array::{ArrayRef, Int64Array};
use serde::{Deserialize, Serialize};

use crate::error::{Result, bail};
use crate::plan::{ColumnStatistics, Reader, ScanRequest, Source, Table};
use crate::types::{Field, Type};
use crate::vector::Batch;

const MORSEL_ROWS: u64 = 1 << 16;

/// A BIGINT column `id` that counts from `start` by `step` and stops short of `end`.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct RangeTable {
    fields: [Field; 1],
    start: i64,
    step: i64,
    rows: u64,
}

impl RangeTable {
    pub fn new(start: i64, end: i64, step: i64) -> Result<RangeTable> {
        if step == 0 {
            bail!(FAILED_FUNCTION_CALL, "the step of `range` cannot be 0");
        }
        let rows = if (end > start) == (step > 0) { end.abs_diff(start).div_ceil(step.unsigned_abs()) } else { 0 };
        Ok(RangeTable { fields: [Field::new("id", Type::BigInt)], start, step, rows })
    }

    /// One of `count` equal runs of its rows.
    pub(super) fn part(&self, index: usize, count: usize) -> RangeTable {
        let [first, end] = [index, index + 1].map(|at| (u128::from(self.rows) * at as u128 / count as u128) as u64);
        RangeTable { start: self.value(first), rows: end - first, ..self.clone() }
    }

    /// The product may wrap, but the sum lies in the range.
    fn value(&self, row: u64) -> i64 {
        self.start.wrapping_add(self.step.wrapping_mul(row.cast_signed()))
    }
}

impl Table for RangeTable {
    fn format(&self) -> &'static str {
        "range"
    }

    fn fields(&self) -> &[Field] {
        &self.fields
    }

    fn row_count(&self) -> f64 {
        self.rows as f64
    }

    fn statistics(&self, _field: usize) -> ColumnStatistics {
        let last = self.value(self.rows.saturating_sub(1));
        ColumnStatistics {
            min: Some(self.start.min(last).into()),
            max: Some(self.start.max(last).into()),
            null_count: Some(0.0),
            distinct_count: Some(self.rows as f64),
        }
    }

    fn scan(self: Arc<Self>, request: ScanRequest) -> Result<Arc<dyn Source>> {
        let (width, batch_rows) = (request.columns.len(), request.batch_rows as u64);
        Ok(Arc::new(RangeScan { table: self, width, batch_rows, next: AtomicUsize::new(0) }))
    }
}

struct RangeScan {
    table: Arc<RangeTable>,
    width: usize,
    batch_rows: u64,
    next: AtomicUsize,
}

impl Source for RangeScan {
    fn morsels(&self) -> usize {
        self.table.rows.div_ceil(MORSEL_ROWS) as usize
    }

    fn reader(self: Arc<Self>) -> Result<Box<dyn Reader>> {
        Ok(Box::new(RangeReader { scan: self, rows: 0..0 }))
    }
}

struct RangeReader {
    scan: Arc<RangeScan>,
    rows: Range<u64>,
}

impl Reader for RangeReader {
    fn claim(&mut self) -> Result<Option<usize>> {
        let morsel = self.scan.next.fetch_add(1, Ordering::Relaxed);
        let first = (morsel as u64).saturating_mul(MORSEL_ROWS);
        self.rows = first..first.saturating_add(MORSEL_ROWS).min(self.scan.table.rows);
        Ok((!self.rows.is_empty()).then_some(morsel))
    }

    fn next_batch(&mut self) -> Result<Option<Batch>> {
        if self.rows.is_empty() {
            return Ok(None);
        }
        let RangeScan { table, width, batch_rows, .. } = &*self.scan;
        let (first, rows) = (self.rows.start, (self.rows.end - self.rows.start).min(*batch_rows));
        self.rows.start += rows;
        let ids = |_| Arc::new(Int64Array::from_iter_values((first..first + rows).map(|row| table.value(row))));
        Ok(Some(Batch::from_arrays((0..*width).map(ids).map(|ids| ids as ArrayRef), rows as usize)))
    }
}
