//! Picking rows out of arrays.

use arrow::array::{Array, ArrayRef, UInt32Array};
use arrow::buffer::NullBuffer;

use super::{Native, mask, with_native};
use crate::error::Result;

pub fn gather<T: Copy>(values: &[T], rows: &[u32]) -> Vec<T> {
    rows.iter().map(|&row| values[row as usize]).collect()
}

pub(super) fn take_nulls(nulls: Option<&NullBuffer>, rows: &[u32]) -> Option<NullBuffer> {
    let nulls = nulls.filter(|nulls| nulls.null_count() > 0)?;
    let (bytes, offset) = (nulls.validity(), nulls.offset());
    let taken = NullBuffer::new(mask(rows, |row| {
        let bit = offset + row as usize;
        bytes[bit / 8] >> (bit % 8) & 1 == 1
    }));
    (taken.null_count() > 0).then_some(taken)
}

/// The rows of `array` at `rows`, in that order.
pub fn take(array: &ArrayRef, rows: &[u32]) -> Result<ArrayRef> {
    Ok(with_native!(array.data_type(),
        T => T::array(gather(T::values(array), rows).into(), take_nulls(array.nulls(), rows), array.data_type()),
        _ => take_or_null(array, &UInt32Array::from(rows.to_vec()))?))
}

/// As [`take`], with NULL wherever `rows` is NULL.
pub fn take_or_null(array: &ArrayRef, rows: &UInt32Array) -> Result<ArrayRef> {
    Ok(arrow::compute::take(array, rows, None)?)
}
