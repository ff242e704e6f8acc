//! Tables that stand for the rows of the current batch.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use parking_lot::Mutex;

use crate::error::Result;
use crate::formats::MemoryTable;
use crate::plan::{Reader, ScanRequest, Source, Table};
use crate::types::Field;
use crate::vector::Batch;

/// A leaf of a plan that is filled anew for each batch, by a source or by a stateful operator.
#[derive(Debug)]
pub struct Slot {
    fields: Vec<Field>,
    current: Mutex<Option<Arc<dyn Table>>>,
    /// The most rows that one scan has read since it was filled.
    rows_read: Arc<AtomicU64>,
}

impl Slot {
    pub fn new(fields: Vec<Field>) -> Arc<Slot> {
        Arc::new(Slot { fields, current: Mutex::default(), rows_read: Arc::default() })
    }

    pub fn fill(&self, table: Option<Arc<dyn Table>>) {
        *self.current.lock() = table;
    }

    pub fn fill_with(&self, batches: Vec<Batch>) {
        self.fill(Some(Arc::new(MemoryTable::new(self.fields.clone(), batches))));
    }

    /// Lets go of the rows, and says how many were read.
    pub fn clear(&self) -> u64 {
        self.fill(None);
        self.rows_read.swap(0, Relaxed)
    }
}

impl Table for Slot {
    fn format(&self) -> &'static str {
        "stream"
    }

    fn fields(&self) -> &[Field] {
        &self.fields
    }

    fn row_count(&self) -> f64 {
        self.current.lock().as_ref().map_or(1.0, |table| table.row_count())
    }

    fn scan(self: Arc<Self>, request: ScanRequest) -> Result<Arc<dyn Source>> {
        let current = self.current.lock().clone();
        let table = current.unwrap_or_else(|| Arc::new(MemoryTable::new(self.fields.clone(), Vec::new())));
        // Every row counts for the progress and the watermark, so the table gets nothing by which to skip any.
        let request = ScanRequest::new(request.columns, request.batch_rows);
        let (rows, most) = (AtomicU64::new(0), self.rows_read.clone());
        Ok(mapped(table.scan(request)?, move |batch| {
            most.fetch_max(rows.fetch_add(batch.rows as u64, Relaxed) + batch.rows as u64, Relaxed);
            Ok(batch)
        }))
    }
}

type Map = dyn Fn(Batch) -> Result<Batch> + Send + Sync;

/// Passes each batch of a source through `map`.
pub fn mapped(
    source: Arc<dyn Source>,
    map: impl Fn(Batch) -> Result<Batch> + Send + Sync + 'static,
) -> Arc<dyn Source> {
    Arc::new(Mapped { inner: source, map: Arc::new(map) })
}

struct Mapped<T> {
    inner: T,
    map: Arc<Map>,
}

impl Source for Mapped<Arc<dyn Source>> {
    fn morsels(&self) -> usize {
        self.inner.morsels()
    }

    fn reader(self: Arc<Self>) -> Result<Box<dyn Reader>> {
        Ok(Box::new(Mapped { inner: self.inner.clone().reader()?, map: self.map.clone() }))
    }
}

impl Reader for Mapped<Box<dyn Reader>> {
    fn claim(&mut self) -> Result<Option<usize>> {
        self.inner.claim()
    }

    fn next_batch(&mut self) -> Result<Option<Batch>> {
        while let Some(batch) = self.inner.next_batch()? {
            let batch = (self.map)(batch)?;
            if batch.rows > 0 {
                return Ok(Some(batch));
            }
        }
        Ok(None)
    }
}
