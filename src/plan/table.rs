//! What the engine asks of anything that it can scan.

use std::any::Any;
use std::fmt::Debug;
use std::sync::Arc;

use super::{Column, ColumnId, Expr, SortBound};
use crate::error::Result;
use crate::types::{Field, Scalar};
use crate::vector::{Batch, KeyFilter};

/// Files, batches in memory, or rows that are computed.
pub trait Table: Any + Debug + Send + Sync {
    /// The kind of table as plans print it, such as `parquet`.
    fn format(&self) -> &'static str;

    fn fields(&self) -> &[Field];

    /// An estimate of the number of rows, which must be cheap.
    fn row_count(&self) -> f64;

    /// What is known about a field without reading its values. It guides estimates, and nothing relies on it.
    fn statistics(&self, _field: usize) -> ColumnStatistics {
        ColumnStatistics::default()
    }

    /// A few thousand rows of these fields, for estimates, if they can be had in about a millisecond.
    fn sample(&self, _fields: &[usize]) -> Option<Batch> {
        None
    }

    /// Whether `scan` applies the request's filters itself. If not, the engine applies them to what it gives.
    fn applies_filters(&self) -> bool {
        false
    }

    /// The position, just past [`Table::fields`], of a hidden STRING field that names the file of each row.
    fn file_name_field(&self) -> Option<usize> {
        None
    }

    /// The position of a hidden BIGINT field that numbers the rows, if a scan with a key filter on it reads little else.
    fn row_number_field(&self) -> Option<usize> {
        None
    }

    /// What is certain about a field without reading its values.
    fn exact_summary(&self, _field: usize) -> ExactSummary {
        ExactSummary::default()
    }

    /// Makes sure that a schema which was guessed from a sample holds for all rows.
    fn verify(&self) -> Result<()> {
        Ok(())
    }

    fn scan(self: Arc<Self>, request: ScanRequest) -> Result<Arc<dyn Source>>;
}

#[derive(Clone, Debug, Default)]
pub struct ColumnStatistics {
    pub min: Option<Scalar>,
    pub max: Option<Scalar>,
    pub null_count: Option<f64>,
    pub distinct_count: Option<f64>,
}

/// Each part is `None` unless it is proven.
#[derive(Clone, Debug, Default)]
pub struct ExactSummary {
    /// How many rows are not NULL.
    pub values: Option<u64>,
    /// The least and the greatest value, or NULLs if there is none.
    pub extremes: Option<(Scalar, Scalar)>,
}

#[derive(Clone)]
pub struct ScanRequest {
    /// The fields to read, by position. Batches hold them in this order.
    pub columns: Vec<(usize, Column)>,
    /// For a table that applies filters, how many of the first `columns` its batches hold: the rest only feed filters.
    pub output_width: usize,
    /// Any table may use these to skip files or parts of them.
    pub filters: Vec<Expr>,
    /// Rows whose value these reject will find no partner in a join, so a scan is free to drop them.
    pub key_filters: Vec<(ColumnId, Arc<KeyFilter>)>,
    /// A scan is also free to drop the rows that fail the bound's latest predicate on this column.
    pub sort_bound: Option<(Column, Arc<SortBound>)>,
    pub batch_rows: usize,
}

impl ScanRequest {
    /// For all rows of these columns.
    pub fn new(columns: Vec<(usize, Column)>, batch_rows: usize) -> ScanRequest {
        let (filters, key_filters, sort_bound) = Default::default();
        ScanRequest { output_width: columns.len(), columns, filters, key_filters, sort_bound, batch_rows }
    }
}

/// Rows cut into morsels, which workers read side by side.
pub trait Source: Send + Sync {
    /// At most how many morsels there are. No more workers are started than this.
    fn morsels(&self) -> usize;

    /// The state of one worker.
    fn reader(self: Arc<Self>) -> Result<Box<dyn Reader>>;
}

pub trait Reader: Send {
    /// Takes the next morsel that no reader has, and gives its number. Numbers count up from 0, with no gaps, in the
    /// order of the rows. `None` when all are taken.
    fn claim(&mut self) -> Result<Option<usize>>;

    /// The next rows of the claimed morsel, at most `batch_rows` of them; `None` at its end.
    fn next_batch(&mut self) -> Result<Option<Batch>>;

    /// For a table of files, the position of the file that the claimed morsel comes from.
    fn file(&self) -> usize {
        0
    }
}
