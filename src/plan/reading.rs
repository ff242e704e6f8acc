//! Reading a table on the calling thread, outside any query.

use std::sync::Arc;

use super::{Column, Expr, Reader, ScanRequest, Table};
use crate::error::Result;
use crate::runtime::check_cancelled;
use crate::vector::Batch;

const BATCH_ROWS: usize = 8192;

/// The batches of a scan, one morsel after another.
pub struct Reading {
    pub morsels: usize,
    reader: Box<dyn Reader>,
    has_morsel: bool,
}

impl Reading {
    /// Batches have the first `output_width` columns. Only a table that applies filters may be given any.
    pub fn new(
        table: &Arc<dyn Table>,
        columns: Vec<(usize, Column)>,
        output_width: usize,
        filters: Vec<Expr>,
    ) -> Result<Reading> {
        let request = ScanRequest { output_width, filters, ..ScanRequest::new(columns, BATCH_ROWS) };
        let source = table.clone().scan(request)?;
        Ok(Reading { morsels: source.morsels(), reader: source.reader()?, has_morsel: false })
    }

    pub fn next_batch(&mut self) -> Result<Option<Batch>> {
        while self.has_morsel || self.reader.claim()?.is_some() {
            check_cancelled()?;
            let batch = self.reader.next_batch()?;
            self.has_morsel = batch.is_some();
            if batch.as_ref().is_some_and(|batch| batch.rows > 0) {
                return Ok(batch);
            }
        }
        Ok(None)
    }
}
