//! A fixed set of integers that lie close together, numbered in ascending order without hashing.

use super::ABSENT;
use crate::vector::{Ordinals, simd};

/// The range may be this wide for each key, or this wide in all, whichever is more.
const RANGE_PER_KEY: u64 = 256;
const RANGE: u64 = 1 << 20;

pub struct DenseKeys {
    low: i64,
    /// One for every 32 integers of the range, and then an empty one.
    blocks: Vec<Block>,
    len: usize,
}

#[derive(Clone, Copy, Default)]
struct Block {
    present: u32,
    /// How many keys the earlier blocks have.
    before: u32,
}

impl DenseKeys {
    /// The keys that are not NULL; `None` if there are none or they lie too far apart.
    pub fn new(keys: &Ordinals) -> Option<DenseKeys> {
        let (low, high) = keys.range()?;
        if high.abs_diff(low) > RANGE.max(keys.values.len() as u64 * RANGE_PER_KEY) {
            return None;
        }
        let (mut blocks, mut len) = (vec![Block::default(); high.abs_diff(low) as usize / 32 + 2], 0);
        simd(
            #[inline(always)]
            || {
                keys.for_each(|key| blocks[(key - low) as usize / 32].present |= 1 << ((key - low) % 32));
                for block in &mut blocks {
                    block.before = len;
                    len += block.present.count_ones();
                }
            },
        );
        Some(DenseKeys { low, blocks, len: len as usize })
    }

    pub fn len(&self) -> usize {
        self.len
    }

    pub fn bytes(&self) -> usize {
        size_of_val(&self.blocks[..])
    }

    /// For each value, how many keys are smaller, or [`ABSENT`] if it is NULL or no key.
    pub fn find(&self, values: &Ordinals) -> Vec<u32> {
        let (blocks, low, mut ids) = (&self.blocks[..], self.low, vec![0; values.values.len()]);
        simd(
            #[inline(always)]
            || {
                for (id, value) in ids.iter_mut().zip(&values.values[..]) {
                    let distance = value.wrapping_sub(low) as u64;
                    let Block { present, before } = blocks[(distance / 32).min(blocks.len() as u64 - 1) as usize];
                    let up_to_key = present << (31 - distance % 32);
                    // All ones unless the key's own bit, now the highest, is set.
                    let absent = !(up_to_key.cast_signed() >> 31).cast_unsigned();
                    *id = (before + up_to_key.count_ones()).wrapping_sub(1) | absent;
                }
            },
        );
        values.nulls.iter().for_each(|nulls| (!nulls.inner()).set_indices().for_each(|row| ids[row] = ABSENT));
        ids
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;
    use crate::types::Type;
    use crate::vector::testing::random_column;

    #[test]
    fn ids_are_ranks_in_a_plain_set() {
        let (mut random, mut dense_sets) = (fastrand::Rng::with_seed(6), 0);
        for _ in 0..300 {
            let mut column = || Ordinals::of(&random_column(&mut random, &Type::BigInt, 100)).unwrap();
            let (keys, probes, mut plain) = (column(), column(), BTreeSet::new());
            let Some(dense) = DenseKeys::new(&keys) else { continue };
            keys.for_each(|key| _ = plain.insert(key));
            for values in [&keys, &probes] {
                let is_valid = |row| values.nulls.as_ref().is_none_or(|nulls| nulls.is_valid(row));
                let rank = |row| plain.iter().position(|&key| key == values.values[row]).filter(|_| is_valid(row));
                let expected: Vec<u32> = (0..100).map(|row| rank(row).map_or(ABSENT, |rank| rank as u32)).collect();
                assert_eq!(dense.find(values), expected);
            }
            dense_sets += 1;
        }
        assert!(dense_sets > 100);
    }
}
