//! Picking rows out of arrays.

use arrow::array::{Array, ArrayRef, UInt32Array};
use arrow::buffer::{BooleanBuffer, NullBuffer};

use super::{Native, mask, with_native};
use crate::error::Result;

pub fn gather<T: Copy>(values: &[T], rows: &[u32]) -> Vec<T> {
    rows.iter().map(|&row| values[row as usize]).collect()
}

/// The bits at `rows`. `clear` says how many of all the bits are.
pub(super) fn take_bits(bits: &BooleanBuffer, clear: usize, rows: &[u32]) -> BooleanBuffer {
    // A dictionary's one NULL comes last, and a test of equality holds for one entry.
    if clear == 1 && !bits.value(bits.len() - 1) {
        let last = bits.len() as u32 - 1;
        return mask(rows, |row| row != last);
    }
    if clear + 1 == bits.len()
        && let Some(only) = bits.set_indices_u32().next()
    {
        return mask(rows, |row| row == only);
    }
    let (bytes, offset) = (bits.values(), bits.offset());
    mask(rows, |row| {
        let bit = offset + row as usize;
        bytes[bit / 8] >> (bit % 8) & 1 == 1
    })
}

pub(super) fn take_nulls(nulls: Option<&NullBuffer>, rows: &[u32]) -> Option<NullBuffer> {
    let nulls = nulls.filter(|nulls| nulls.null_count() > 0)?;
    let taken = NullBuffer::new(take_bits(nulls.inner(), nulls.null_count(), rows));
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
