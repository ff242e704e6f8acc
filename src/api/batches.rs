//! The result of a query, as it arrives.

use std::sync::Arc;

use arrow::array::{RecordBatch, RecordBatchIterator, RecordBatchOptions, RecordBatchReader};
use arrow::datatypes::{Schema, SchemaRef};
use arrow::error::ArrowError;

use super::execution::Execution;
use crate::error::Result;
use crate::runtime::Cancellation;
use crate::types::Field;
use crate::vector::Batch;

/// The rows of a running query, as Arrow batches. Dropping it stops the query.
///
/// ```
/// let mut batches = zeolite::Session::new().range(0..1_000_000_000_000)?.stream()?;
/// assert!(batches.next().unwrap()?.num_rows() > 0);
/// batches.cancellation().cancel();
/// assert_eq!(batches.find_map(Result::err).unwrap().class(), "QUERY_CANCELLED");
/// # Ok::<(), zeolite::Error>(())
/// ```
pub struct Batches {
    schema: SchemaRef,
    execution: Execution,
}

impl Batches {
    pub(super) fn new(execution: Execution) -> Batches {
        let schema = Arc::new(Schema::new(execution.fields.iter().map(Field::to_arrow).collect::<Vec<_>>()));
        Batches { schema, execution }
    }

    /// The columns, with their SQL types.
    pub fn fields(&self) -> &[Field] {
        &self.execution.fields
    }

    /// The schema of each batch.
    pub fn schema(&self) -> SchemaRef {
        self.schema.clone()
    }

    /// A switch with which another thread can stop the query.
    pub fn cancellation(&self) -> Cancellation {
        self.execution.cancellation()
    }

    /// The same rows for code that takes Arrow's reader. A failure is an `ArrowError::ExternalError` that holds the
    /// [`Error`](crate::Error).
    ///
    /// ```
    /// let session = zeolite::Session::new();
    /// let reader = session.range(0..5)?.stream()?.into_reader();
    /// assert_eq!(session.read_arrow(reader)?.count()?, 5);
    /// # Ok::<(), zeolite::Error>(())
    /// ```
    pub fn into_reader(self) -> impl RecordBatchReader + Send {
        let schema = self.schema();
        RecordBatchIterator::new(
            self.map(|batch| batch.map_err(|error| ArrowError::ExternalError(error.into()))),
            schema,
        )
    }

    /// The next rows in the engine's own forms.
    pub(crate) fn next_batch(&mut self) -> Option<Result<Batch>> {
        self.execution.next()
    }
}

impl Iterator for Batches {
    type Item = Result<RecordBatch>;

    fn next(&mut self) -> Option<Result<RecordBatch>> {
        Some(self.next_batch()?.and_then(|batch| {
            let options = RecordBatchOptions::new().with_row_count(Some(batch.rows));
            // Strings that come out of a dictionary would keep all its bytes, so they are compacted once they are flat.
            let arrays = Batch::from_arrays(batch.to_arrays()?, batch.rows).compacted().to_arrays()?;
            Ok(RecordBatch::try_new_with_options(self.schema(), arrays, &options)?)
        }))
    }
}
