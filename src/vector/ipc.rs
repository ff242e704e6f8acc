//! Batches as Arrow IPC streams, for the disk and for other processes.

use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, Int64Array, RecordBatch, RecordBatchOptions};
use arrow::buffer::Buffer;
use arrow::datatypes::{Field, Int64Type, Schema};
use arrow::ipc::reader::StreamDecoder;
use arrow::ipc::writer::StreamWriter;

use super::{Batch, Narrow, Vector, detach, take};
use crate::error::{Error, Result};

impl Batch {
    /// A stream of this one batch. Narrow decimals are written as their digits, in a field named `precision,scale`.
    pub fn to_ipc(&self) -> Result<Vec<u8>> {
        let columns = self.columns.iter().map(standalone).collect::<Result<Vec<_>>>()?;
        let field = |(column, array): (&Vector, &ArrayRef)| {
            let name = match column {
                Vector::Narrow(narrow) => format!("{},{}", narrow.precision, narrow.scale),
                _ => String::new(),
            };
            Field::new(name, array.data_type().clone(), true)
        };
        let schema = Schema::new(self.columns.iter().zip(&columns).map(field).collect::<Vec<_>>());
        let bytes: usize = columns.iter().map(|array| Vector::Flat(array.clone()).bytes() + self.rows / 8 + 256).sum();
        let options = RecordBatchOptions::new().with_row_count(Some(self.rows));
        let record = RecordBatch::try_new_with_options(Arc::new(schema), columns, &options)?;
        let mut writer = StreamWriter::try_new(Vec::with_capacity(bytes + 1024), record.schema_ref())?;
        writer.write(&record)?;
        Ok(writer.into_inner()?)
    }

    /// The inverse of [`Batch::to_ipc`]. The columns share `bytes` if those are aligned.
    pub fn from_ipc(mut bytes: Buffer) -> Result<Batch> {
        let record = StreamDecoder::new().decode(&mut bytes)?;
        let record = record.ok_or_else(|| Error::internal("an Arrow stream is incomplete"))?;
        let narrow = |array: &ArrayRef, name: &str| {
            let (precision, scale) = name.split_once(',')?;
            let (_, values, nulls) = array.as_primitive_opt::<Int64Type>()?.clone().into_parts();
            Some(Vector::Narrow(Narrow::new(values, nulls, precision.parse().ok()?, scale.parse().ok()?)))
        };
        let columns = record.columns().iter().zip(record.schema_ref().fields());
        let columns = columns.map(|(array, field)| narrow(array, field.name()).unwrap_or_else(|| array.clone().into()));
        Ok(Batch::new(columns.collect(), record.num_rows()))
    }
}

/// An array that shares no buffer with other rows, which would be written with it.
fn standalone(column: &Vector) -> Result<ArrayRef> {
    match column {
        Vector::Narrow(narrow) => Ok(Arc::new(Int64Array::new(narrow.values.clone(), narrow.nulls.clone()))),
        Vector::Flat(array) if array.data_type().is_nested() => {
            detach(take(array, &(0..column.len() as u32).collect::<Vec<_>>())?)
        }
        _ => detach(column.to_array()?),
    }
}
