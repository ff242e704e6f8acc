//! Building the arrays that accumulators export.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, StructArray};
use arrow::buffer::NullBuffer;
use arrow::datatypes::Field;

use crate::error::Result;

/// One or more columns side by side, as a struct.
pub fn record(columns: Vec<ArrayRef>, nulls: Option<NullBuffer>) -> Result<ArrayRef> {
    let field = |(index, column): (usize, &ArrayRef)| Field::new(index.to_string(), column.data_type().clone(), true);
    Ok(Arc::new(StructArray::try_new(columns.iter().enumerate().map(field).collect(), columns, nulls)?))
}
