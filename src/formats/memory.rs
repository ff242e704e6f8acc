//! Rows that are held in memory.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use crate::error::Result;
use crate::plan::{Reader, ScanRequest, Source, Table};
use crate::types::Field;
use crate::vector::Batch;

const SAMPLE_ROWS: usize = 2048;

/// A table of batches whose columns are in the layouts of its fields.
#[derive(Debug)]
pub struct MemoryTable {
    fields: Vec<Field>,
    batches: Vec<Batch>,
}

impl MemoryTable {
    pub fn new(fields: Vec<Field>, batches: Vec<Batch>) -> MemoryTable {
        MemoryTable { fields, batches }
    }
}

impl Table for MemoryTable {
    fn format(&self) -> &'static str {
        "memory"
    }

    fn fields(&self) -> &[Field] {
        &self.fields
    }

    fn row_count(&self) -> f64 {
        self.batches.iter().map(|batch| batch.rows as f64).sum()
    }

    fn sample(&self, fields: &[usize]) -> Option<Batch> {
        let step = (self.row_count() as usize / SAMPLE_ROWS).max(1);
        let spread = |batch: &Batch| {
            let rows: Vec<u32> = (0..batch.rows as u32).step_by(step).collect();
            batch.project(fields).keep(&rows).ok()
        };
        let parts = self.batches.iter().step_by(self.batches.len() / 64 + 1).map(spread).collect::<Option<Vec<_>>>()?;
        if parts.is_empty() { None } else { Batch::concat(&parts).ok() }
    }

    fn scan(self: Arc<Self>, request: ScanRequest) -> Result<Arc<dyn Source>> {
        let fields: Vec<usize> = request.columns.iter().map(|(field, _)| *field).collect();
        let mut morsels = Vec::new();
        for batch in &self.batches {
            morsels.extend(batch.project(&fields).chunks(request.batch_rows));
        }
        Ok(Arc::new(MemoryScan { morsels, next: AtomicUsize::new(0) }))
    }
}

struct MemoryScan {
    morsels: Vec<Batch>,
    next: AtomicUsize,
}

impl Source for MemoryScan {
    fn morsels(&self) -> usize {
        self.morsels.len()
    }

    fn reader(self: Arc<Self>) -> Result<Box<dyn Reader>> {
        Ok(Box::new(MemoryReader { scan: self, claimed: None }))
    }
}

struct MemoryReader {
    scan: Arc<MemoryScan>,
    claimed: Option<Batch>,
}

impl Reader for MemoryReader {
    fn claim(&mut self) -> Result<Option<usize>> {
        let morsel = self.scan.next.fetch_add(1, Ordering::Relaxed);
        self.claimed = self.scan.morsels.get(morsel).cloned();
        Ok(self.claimed.is_some().then_some(morsel))
    }

    fn next_batch(&mut self) -> Result<Option<Batch>> {
        Ok(self.claimed.take())
    }
}
