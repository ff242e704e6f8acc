//! Picking rows out of columns, and putting columns end to end.

use arrow::array::{Array, ArrayRef, UInt32Array, new_empty_array};
use arrow::buffer::{BooleanBuffer, NullBuffer};
use arrow::datatypes::DataType;

use super::{Native, with_native};
use crate::error::Result;

pub fn gather<T: Copy>(values: &[T], rows: &[u32]) -> Vec<T> {
    rows.iter().map(|&row| values[row as usize]).collect()
}

pub(super) fn take_nulls(nulls: Option<&NullBuffer>, rows: &[u32]) -> Option<NullBuffer> {
    let nulls = nulls.filter(|nulls| nulls.null_count() > 0)?;
    Some(BooleanBuffer::collect_bool(rows.len(), |i| nulls.is_valid(rows[i] as usize)).into())
}

/// The rows of `array` at `rows`, in that order.
pub fn take(array: &ArrayRef, rows: &[u32]) -> Result<ArrayRef> {
    Ok(with_native!(array.data_type(),
        T => T::array(gather(T::values(array), rows).into(), take_nulls(array.nulls(), rows), array.data_type()),
        _ => arrow::compute::take(array, &UInt32Array::from(rows.to_vec()), None)?))
}

/// As [`take`], with NULL wherever `rows` is NULL.
pub fn take_or_null(array: &ArrayRef, rows: &UInt32Array) -> Result<ArrayRef> {
    Ok(arrow::compute::take(array, rows, None)?)
}

/// The positions of the set bits.
pub fn set_rows(bits: &BooleanBuffer) -> Vec<u32> {
    bits.set_indices_u32().collect()
}

/// Arrays of `layout`, end to end.
pub fn concat(arrays: &[ArrayRef], layout: &DataType) -> Result<ArrayRef> {
    match arrays {
        [] => Ok(new_empty_array(layout)),
        [only] => Ok(only.clone()),
        _ => Ok(arrow::compute::concat(&arrays.iter().map(AsRef::as_ref).collect::<Vec<&dyn Array>>())?),
    }
}
