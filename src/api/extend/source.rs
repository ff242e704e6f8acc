//! A program's tables.

use std::fmt;
use std::sync::Arc;

use arrow::array::RecordBatch;
use parking_lot::Mutex;

use crate::api::{DataFrame, Session};
use crate::error::{Result, bail};
use crate::formats::conform;
use crate::plan::unresolved::Relation;
use crate::plan::{Comparison, Expr, Reader, ScanRequest, Source, Table};
use crate::types::{Field, Scalar, Type};
use crate::vector::Batch;

/// What the optimizer assumes of a source that does not know its size.
const UNKNOWN_ROWS: u64 = 1_000_000;

/// Rows that a program supplies when a query asks for them.
///
/// ```
/// use std::sync::Arc;
///
/// use zeolite::arrow::array::{ArrayRef, Int64Array, RecordBatch};
/// use zeolite::extend::{Comparison, Filter, Partition, Selection, TableSource};
/// use zeolite::{Field, Result, Type};
///
/// struct Naturals;
///
/// impl TableSource for Naturals {
///     fn fields(&self) -> Vec<Field> {
///         vec![Field::new("n", Type::BigInt)]
///     }
///
///     fn scan(&self, selection: &Selection) -> Result<Vec<Partition>> {
///         let bound = |filter: &Filter| filter.value.as_i64().filter(|_| filter.op == Comparison::Lt);
///         let end = selection.filters.iter().filter_map(bound).fold(1_000_000, i64::min);
///         let numbers: ArrayRef = Arc::new(Int64Array::from_iter_values(0..end));
///         let batch = RecordBatch::try_from_iter([("n", numbers)])?.project(&selection.columns)?;
///         Ok(vec![Box::new(std::iter::once(Ok(batch)))])
///     }
/// }
///
/// let session = zeolite::Session::new();
/// session.read_source(Naturals)?.create_temp_view("naturals")?;
/// assert_eq!(session.sql("SELECT n FROM naturals WHERE n < 10 AND n % 2 = 0")?.count()?, 5);
/// # Ok::<(), zeolite::Error>(())
/// ```
pub trait TableSource: Send + Sync + 'static {
    /// The columns.
    fn fields(&self) -> Vec<Field>;

    /// About how many rows there are, which guides the order of joins.
    fn row_count(&self) -> Option<u64> {
        None
    }

    /// The rows in parts, in order. Workers read the parts side by side, each only as far as the query needs.
    fn scan(&self, selection: &Selection) -> Result<Vec<Partition>>;
}

/// A part of a scan. Its batches have the selected columns, in any Arrow types that convert to theirs.
pub type Partition = Box<dyn Iterator<Item = Result<RecordBatch>> + Send>;

/// What a query needs of a [`TableSource`].
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Selection {
    /// Positions among its fields. If there are none, the query only counts rows.
    pub columns: Vec<usize>,
    /// The source may leave out any row that fails one of these. The engine checks the rows that it gives.
    pub filters: Vec<Filter>,
}

/// A comparison of a column with a constant.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Filter {
    /// The position of the left operand among the source's fields.
    pub column: usize,
    /// The operator.
    pub op: Comparison,
    /// The right operand, which has the column's type.
    pub value: Scalar,
}

impl Session {
    /// The rows of a source, which is scanned anew each time that a query over them runs.
    pub fn read_source(&self, source: impl TableSource) -> Result<DataFrame> {
        let table = Arc::new(SourceTable { fields: source.fields(), source: Box::new(source) });
        self.frame(Relation::Provided { name: "source".to_owned(), table })
    }
}

struct SourceTable {
    fields: Vec<Field>,
    source: Box<dyn TableSource>,
}

impl fmt::Debug for SourceTable {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("SourceTable").field(&self.fields).finish()
    }
}

impl Table for SourceTable {
    fn format(&self) -> &'static str {
        "custom"
    }

    fn fields(&self) -> &[Field] {
        &self.fields
    }

    fn row_count(&self) -> f64 {
        self.source.row_count().unwrap_or(UNKNOWN_ROWS) as f64
    }

    fn scan(self: Arc<Self>, request: ScanRequest) -> Result<Arc<dyn Source>> {
        let columns: Vec<usize> = request.columns.iter().map(|(field, _)| *field).collect();
        let types = columns.iter().map(|&field| self.fields[field].ty.clone()).collect();
        let filters = request.filters.iter().filter_map(|filter| comparison(filter, &request)).collect();
        let partitions = self.source.scan(&Selection { columns, filters })?;
        let (count, unread) = (partitions.len(), Mutex::new(partitions.into_iter().enumerate()));
        Ok(Arc::new(SourceScan { count, unread, types, batch_rows: request.batch_rows }))
    }
}

fn comparison(filter: &Expr, request: &ScanRequest) -> Option<Filter> {
    let Expr::Compare { op, left, right } = filter else { return None };
    let oriented = |column: &Expr, op, value: &Expr| {
        let (column, _) = request.columns.iter().find(|(_, known)| Some(known) == column.as_column())?;
        Some(Filter { column: *column, op, value: value.as_literal()?.clone() })
    };
    oriented(left, *op, right).or_else(|| oriented(right, op.flipped(), left))
}

struct SourceScan {
    count: usize,
    unread: Mutex<std::iter::Enumerate<std::vec::IntoIter<Partition>>>,
    types: Vec<Type>,
    batch_rows: usize,
}

impl Source for SourceScan {
    fn morsels(&self) -> usize {
        self.count
    }

    fn reader(self: Arc<Self>) -> Result<Box<dyn Reader>> {
        Ok(Box::new(SourceReader { scan: self, partition: Box::new(std::iter::empty()), rest: Batch::default() }))
    }
}

struct SourceReader {
    scan: Arc<SourceScan>,
    partition: Partition,
    /// What is left of the partition's last batch.
    rest: Batch,
}

impl Reader for SourceReader {
    fn claim(&mut self) -> Result<Option<usize>> {
        let Some((number, partition)) = self.scan.unread.lock().next() else { return Ok(None) };
        (self.partition, self.rest) = (partition, Batch::default());
        Ok(Some(number))
    }

    fn next_batch(&mut self) -> Result<Option<Batch>> {
        let types = &self.scan.types;
        while self.rest.rows == 0 {
            let Some(batch) = self.partition.next().transpose()? else { return Ok(None) };
            if batch.num_columns() != types.len() {
                bail!(
                    SCHEMA_MISMATCH,
                    "a source gave {} columns, but {} were selected",
                    batch.num_columns(),
                    types.len()
                );
            }
            let arrays = batch.columns().iter().zip(types).map(|(array, ty)| conform(array, ty));
            self.rest = Batch::from_arrays(arrays.collect::<Result<Vec<_>>>()?, batch.num_rows());
        }
        let rows = self.rest.rows.min(self.scan.batch_rows);
        let batch = self.rest.slice(0, rows);
        self.rest = self.rest.slice(rows, self.rest.rows - rows);
        Ok(Some(batch))
    }
}
