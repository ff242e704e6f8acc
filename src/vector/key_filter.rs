//! A summary of a join's build keys that lets a scan drop the rows that cannot match.

use arrow::buffer::BooleanBuffer;
use serde::{Deserialize, Serialize};

use super::hash::hash_column;
use super::{Ordinals, Vector, mask, mask_pairs, simd};
use crate::error::Result;

/// A bitmap is used up to this many bits for each key, or this many in all, whichever is more.
const BITMAP_BITS_PER_KEY: u64 = 256;
const BITMAP_BITS: u64 = 1 << 23;
/// A filter of a few keys must pass hardly any other value, or a scan reads every page for it.
const MIN_BLOOM_WORDS: usize = 1024;
/// So few keys are also kept as a list, which tells exactly which ranges have none.
const LISTED_KEYS: usize = 4096;

/// Accepts every key that it was made from, rejects most other values, and rejects NULL.
#[derive(Debug, Serialize, Deserialize)]
pub struct KeyFilter {
    /// The least and greatest ordinal, for keys that have them.
    range: Option<(i64, i64)>,
    members: Members,
    /// The ordinals in order, if they are few and have no bitmap.
    listed: Option<Vec<i64>>,
}

#[derive(Debug, Serialize, Deserialize)]
enum Members {
    /// A bit for each ordinal of the range, and then at least one that is clear.
    Bitmap(Vec<u32>),
    /// A Bloom filter in which a key's four bits lie in one word. The length is a power of two.
    Bloom(Vec<u64>),
}

#[inline(always)]
fn bloom_bits(hash: u64, words: usize) -> (usize, u64) {
    let bit = |shift: u64| 1 << (hash >> shift & 63);
    ((hash >> 36) as usize & (words - 1), bit(12) | bit(18) | bit(24) | bit(30))
}

/// Only the middle one of the three passes cannot use SIMD, and it has little to do.
fn test_bitmap(words: &[u32], low: i64, values: &[i64]) -> BooleanBuffer {
    let (last, mut bits) = (words.len() as u64 * 32 - 1, vec![0; values.len()]);
    simd(
        #[inline(always)]
        || {
            bits.iter_mut()
                .zip(values)
                .for_each(|(bit, value)| *bit = (value.wrapping_sub(low) as u64).min(last) as u32)
        },
    );
    let found: Vec<u32> = bits.iter().map(|&bit| words[bit as usize / 32]).collect();
    mask_pairs(&found, &bits, |word, bit| word >> (bit % 32) & 1 == 1)
}

impl KeyFilter {
    /// Summarizes the parts of one column.
    pub fn new(parts: &[Vector]) -> Result<KeyFilter> {
        let keys: usize = parts.iter().map(Vector::len).sum();
        let ordinals: Vec<Ordinals> = parts.iter().filter_map(Ordinals::of).collect();
        let range = ordinals.iter().filter_map(Ordinals::range).reduce(|a, b| (a.0.min(b.0), a.1.max(b.1)));
        if let Some((low, high)) = range
            && high.abs_diff(low) < (keys as u64 * BITMAP_BITS_PER_KEY).clamp(BITMAP_BITS, 1 << 31)
        {
            let mut words = vec![0u32; (high.abs_diff(low) as usize + 1) / 32 + 1];
            for part in &ordinals {
                part.for_each(|key| words[(key - low) as usize / 32] |= 1 << ((key - low) % 32));
            }
            return Ok(KeyFilter { range, members: Members::Bitmap(words), listed: None });
        }
        let mut words = vec![0u64; (keys / 4).next_power_of_two().max(MIN_BLOOM_WORDS)];
        for part in parts {
            for hash in hash_column(part)? {
                let (word, bits) = bloom_bits(hash, words.len());
                words[word] |= bits;
            }
        }
        let listed = (keys <= LISTED_KEYS).then(|| {
            let mut listed = Vec::new();
            ordinals.iter().for_each(|part| part.for_each(|key| listed.push(key)));
            listed.sort_unstable();
            listed
        });
        Ok(KeyFilter { range, members: Members::Bloom(words), listed })
    }

    /// Whether a key may lie between two ordinals, inclusive.
    pub fn may_overlap(&self, from: i64, to: i64) -> bool {
        let Some((low, high)) = self.range else { return true };
        let (from, to) = (from.max(low), to.min(high));
        from <= to
            && match &self.members {
                Members::Bitmap(words) => {
                    words[(from - low) as usize / 32..=(to - low) as usize / 32].iter().any(|&word| word != 0)
                }
                Members::Bloom(_) => self.listed.as_ref().is_none_or(|listed| {
                    listed.get(listed.partition_point(|&key| key < from)).is_some_and(|&key| key <= to)
                }),
            }
    }

    /// The rows of `column` that may be keys.
    pub fn test(&self, column: &Vector) -> Result<BooleanBuffer> {
        let bits = match (&self.members, self.range) {
            (Members::Bitmap(words), Some((low, _))) if let Some(ordinals) = Ordinals::of(column) => {
                test_bitmap(words, low, &ordinals.values)
            }
            (Members::Bitmap(_), _) => BooleanBuffer::new_set(column.len()),
            (Members::Bloom(words), _) => mask(&hash_column(column)?, |hash| {
                let (word, bits) = bloom_bits(hash, words.len());
                words[word] & bits == bits
            }),
        };
        Ok(column.nulls().map_or(bits.clone(), |nulls| &bits & nulls.inner()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::vector::testing::{TYPES, random_column};

    #[test]
    fn every_key_is_accepted() {
        let mut random = fastrand::Rng::with_seed(2);
        for round in 0..400 {
            let keys = random_column(&mut random, &TYPES[round % TYPES.len()], 150);
            let filter = KeyFilter::new(&[keys.slice(0, 70), keys.slice(70, 80)]).unwrap();
            let valid = keys.nulls().map_or(BooleanBuffer::new_set(150), |nulls| nulls.into_inner());
            assert_eq!(filter.test(&keys.to_array().unwrap().into()).unwrap(), valid);
            Ordinals::of(&keys).inspect(|keys| keys.for_each(|key| assert!(filter.may_overlap(key, key))));
        }
    }

    #[test]
    fn the_gaps_between_a_few_keys_are_known() {
        let keys: arrow::array::ArrayRef =
            std::sync::Arc::new(arrow::array::Int64Array::from(vec![1 << 40, 5, 1 << 30]));
        let filter = KeyFilter::new(&[keys.into()]).unwrap();
        assert!(!filter.may_overlap(6, (1 << 30) - 1) && filter.may_overlap(6, 1 << 30));
    }
}
