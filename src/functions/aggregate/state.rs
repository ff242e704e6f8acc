//! States of several columns, which travel as one struct.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, StructArray};
use arrow::buffer::NullBuffer;
use arrow::datatypes::Field;

use crate::error::Result;
use crate::vector::Vector;

pub fn record(columns: Vec<ArrayRef>, nulls: Option<NullBuffer>) -> Result<ArrayRef> {
    let field = |(index, column): (usize, &ArrayRef)| Field::new(index.to_string(), column.data_type().clone(), true);
    Ok(Arc::new(StructArray::try_new(columns.iter().enumerate().map(field).collect(), columns, nulls)?))
}

/// The columns of a [`record`].
pub fn columns(records: &Vector) -> Result<Vec<Vector>> {
    Ok(records.to_array()?.as_struct().columns().iter().cloned().map(Vector::Flat).collect())
}
