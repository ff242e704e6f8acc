//! Between tests of values, bit masks and lists of rows.

use arrow::array::{Array, AsArray};
use arrow::buffer::{BooleanBuffer, Buffer};

use super::gather::take_bits;
use super::{Vector, simd};

/// Packs 64 flags, each 0 or 1.
#[inline(always)]
fn pack(flags: &[u8; 64]) -> u64 {
    let bytes = flags.as_chunks::<8>().0;
    // The product moves the low bit of each byte into the top byte.
    let byte = |i: usize| (u64::from_le_bytes(bytes[i]).wrapping_mul(0x0102_0408_1020_4080) >> 56) as u8;
    u64::from_le_bytes(std::array::from_fn(byte))
}

/// A bit for each pair of values, set where `test` holds.
#[inline(always)]
pub fn mask_pairs<A: Copy, B: Copy>(left: &[A], right: &[B], test: impl Fn(A, B) -> bool) -> BooleanBuffer {
    let ((left_blocks, left_rest), (right_blocks, right_rest)) = (left.as_chunks::<64>(), right.as_chunks::<64>());
    let mut words = vec![0u64; left_blocks.len() + 1];
    simd(
        #[inline(always)]
        || {
            for (word, (left, right)) in words.iter_mut().zip(left_blocks.iter().zip(right_blocks)) {
                let mut flags = [0; 64];
                for i in 0..64 {
                    flags[i] = u8::from(test(left[i], right[i]));
                }
                *word = pack(&flags).to_le();
            }
        },
    );
    let rest = left_rest.iter().zip(right_rest).rev().fold(0, |word, (&a, &b)| word << 1 | u64::from(test(a, b)));
    words[left_blocks.len()] = rest.to_le();
    BooleanBuffer::new(Buffer::from_vec(words), 0, left.len())
}

/// A bit for each value, set where `test` holds.
#[inline(always)]
pub fn mask<T: Copy>(values: &[T], test: impl Fn(T) -> bool) -> BooleanBuffer {
    mask_pairs(values, values, move |value, _| test(value))
}

/// For each byte, the positions of its set bits, and then zeros.
static SET_BITS: [[u8; 8]; 256] = {
    let mut table = [[0; 8]; 256];
    let mut byte = 0;
    while byte < 256 {
        let (mut rest, mut found) = (byte as u8, 0);
        while rest != 0 {
            table[byte][found] = rest.trailing_zeros() as u8;
            (rest, found) = (rest & (rest - 1), found + 1);
        }
        byte += 1;
    }
    table
};

/// The positions of the set bits.
pub fn set_rows(bits: &BooleanBuffer) -> Vec<u32> {
    simd(
        #[inline(always)]
        || {
            let count = bits.count_set_bits();
            if count * 48 < bits.len() {
                let mut rows = Vec::with_capacity(count);
                rows.extend(bits.set_indices_u32());
                return rows;
            }
            // Each step writes eight positions and keeps those that are set, so there is no branch to mispredict.
            let (mut rows, mut found) = (vec![0u32; count + 8], 0);
            for (index, word) in bits.bit_chunks().iter_padded().enumerate() {
                for (offset, byte) in word.to_le_bytes().into_iter().enumerate() {
                    let first = (index * 64 + offset * 8) as u32;
                    rows[found..found + 8].copy_from_slice(&SET_BITS[byte as usize].map(|bit| first + u32::from(bit)));
                    found += byte.count_ones() as usize;
                }
            }
            rows.truncate(count);
            rows
        },
    )
}

pub fn filled(rows: usize, bit: bool) -> BooleanBuffer {
    if bit { BooleanBuffer::new_set(rows) } else { BooleanBuffer::new_unset(rows) }
}

impl Vector {
    /// The rows of a BOOLEAN column that are `wanted`, which a NULL never is.
    pub fn rows_that_are(&self, wanted: bool) -> BooleanBuffer {
        let of_array = |array: &dyn Array| {
            let Some(booleans) = array.as_boolean_opt() else { return filled(array.len(), false) };
            let bits = if wanted { booleans.values().clone() } else { !booleans.values() };
            booleans.nulls().map_or(bits.clone(), |nulls| &bits & nulls.inner())
        };
        match self {
            Vector::Flat(array) => of_array(array),
            Vector::Constant { value, rows } => filled(*rows, of_array(value).value(0)),
            Vector::Coded(coded) => {
                let bits = of_array(&coded.values);
                take_bits(&bits, bits.len() - bits.count_set_bits(), &coded.codes)
            }
            Vector::Narrow(narrow) => filled(narrow.values.len(), false),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn masks_and_rows_agree_with_a_plain_filter() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..300 {
            let values: Vec<u8> = (0..random.usize(..400)).map(|_| random.u8(..)).collect();
            let (limit, skip) = (random.u8(..) >> random.u8(..8), random.usize(..=values.len()));
            let bits = mask(&values, |value| value <= limit).slice(skip, values.len() - skip);
            let expected: Vec<u32> =
                (0..).zip(&values[skip..]).filter(|row| *row.1 <= limit).map(|row| row.0).collect();
            assert_eq!(set_rows(&bits), expected);
        }
    }
}
