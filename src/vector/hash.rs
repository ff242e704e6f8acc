//! Hashes of rows. They depend on the values alone, not on the form of a column, the process or the processor.

use std::hash::{BuildHasher, Hasher};

use arrow::array::{BinaryViewArray, ByteView};
use arrow::buffer::NullBuffer;

use super::views::{INLINE_BYTES, comparable_bytes};
use super::{Ordinals, Vector, gather, prefetch};
use crate::error::Result;

const NULL_HASH: u64 = 0x6a09_e667_f3bc_c908;

/// Spreads each bit of `a` and `b` over the result.
#[inline(always)]
pub fn mix(a: u64, b: u64) -> u64 {
    let product = u128::from(a ^ 0x243f_6a88_85a3_08d3) * u128::from(b ^ 0x9e37_79b9_7f4a_7c15);
    (product as u64 ^ (product >> 64) as u64).wrapping_mul(0xbf58_476d_1ce4_e5b9)
}

#[inline(always)]
pub fn hash_bytes(bytes: &[u8]) -> u64 {
    let mut hasher = foldhash::fast::FixedState::with_seed(0).build_hasher();
    hasher.write(bytes);
    mix(hasher.finish(), 0)
}

/// The hashes of NULLs are arbitrary.
pub fn hash_views(strings: &BinaryViewArray) -> Vec<u64> {
    /// The strings of a partition or a join lie far apart, and the processor does not look far enough ahead.
    const LOOKAHEAD: usize = 16;
    let (views, buffers) = (&strings.views()[..], strings.data_buffers());
    let hash = |(row, &view): (usize, &u128)| {
        if !buffers.is_empty() {
            let ByteView { length, buffer_index, offset, .. } = views[(row + LOOKAHEAD).min(views.len() - 1)].into();
            let (buffer, offset) = match length as usize > INLINE_BYTES {
                true => (buffer_index as usize, offset as usize),
                false => (0, 0),
            };
            prefetch(&buffers[buffer], offset);
            prefetch(&buffers[buffer], offset + length as usize);
        }
        match view as u32 as usize {
            ..=INLINE_BYTES => mix(view as u64, (view >> 64) as u64),
            _ => hash_bytes(strings.value(row)),
        }
    };
    views.iter().enumerate().map(hash).collect()
}

pub fn hash_column(column: &Vector) -> Result<Vec<u64>> {
    if let Some(coded) = column.as_coded().filter(|coded| coded.values.len() < coded.codes.len()) {
        return Ok(gather(&hash_column(&Vector::Flat(coded.values.clone()))?, &coded.codes));
    }
    let mut hashes: Vec<u64> = match Ordinals::of(column) {
        Some(ordinals) => ordinals.values.iter().map(|&value| mix(value as u64, 0)).collect(),
        None => hash_views(&comparable_bytes(&column.to_array()?)?),
    };
    if let Some(nulls) = column.nulls().map(NullBuffer::into_inner) {
        (!&nulls).set_indices().for_each(|row| hashes[row] = NULL_HASH);
    }
    Ok(hashes)
}

/// A hash of each row for partitioning. Its top bits are unrelated to those that tables use inside a partition.
pub fn hash_rows(columns: &[Vector], rows: usize) -> Result<Vec<u64>> {
    let Some((first, rest)) = columns.split_first() else { return Ok(vec![0; rows]) };
    let mut hashes = hash_column(first)?;
    for column in rest {
        hashes.iter_mut().zip(hash_column(column)?).for_each(|(hash, next)| *hash = mix(next, *hash));
    }
    hashes.iter_mut().for_each(|hash| *hash = (*hash ^ *hash >> 32).wrapping_mul(0x94d0_49bb_1331_11eb));
    Ok(hashes)
}
