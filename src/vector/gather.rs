//! Picking rows out of arrays.

use arrow::array::{Array, ArrayRef, AsArray, UInt32Array};
use arrow::buffer::{BooleanBuffer, NullBuffer};

use super::{Native, mask, with_native};
use crate::error::{Result, bail};
use crate::runtime::memory_limit;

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
    if array.data_type().is_nested() {
        check_repeats(array, rows)?;
    }
    Ok(arrow::compute::take(array, rows, None)?)
}

/// A row that is taken many times has its elements copied each time.
fn check_repeats(array: &dyn Array, rows: &UInt32Array) -> Result<()> {
    let Some((offsets, elements)) = as_lists(array) else {
        return array
            .as_struct_opt()
            .iter()
            .flat_map(|it| it.columns())
            .try_for_each(|field| check_repeats(field, rows));
    };
    let taken: usize =
        rows.iter().flatten().map(|row| (offsets[row as usize + 1] - offsets[row as usize]) as usize).sum();
    let (count, limit) = (
        taken.saturating_mul(innermost(elements).div_ceil(elements.len().max(1))),
        (memory_limit() / 16).clamp(1 << 25, 1 << 31),
    );
    if taken > elements.len() && count > limit {
        bail!(COLLECTION_SIZE_LIMIT_EXCEEDED, "{count} copied elements are more than the limit of {limit} for a batch");
    }
    Ok(())
}

pub(super) fn as_lists(array: &dyn Array) -> Option<(&[i32], &dyn Array)> {
    let lists = array.as_list_opt::<i32>().map(|lists| (lists.value_offsets(), lists.values().as_ref()));
    lists.or_else(|| array.as_map_opt().map(|maps| (maps.value_offsets(), maps.entries() as &dyn Array)))
}

/// How many values there are at the deepest level, in the field that has the most.
fn innermost(array: &dyn Array) -> usize {
    match (as_lists(array), array.as_struct_opt()) {
        (Some((_, elements)), _) => innermost(elements),
        (_, Some(fields)) => fields.columns().iter().map(|field| innermost(field)).max().unwrap_or(0),
        _ => array.len(),
    }
}
