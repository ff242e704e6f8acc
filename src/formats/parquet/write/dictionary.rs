//! Whether a column chunk gets a dictionary, and making it.

use arrow::buffer::ScalarBuffer;
use arrow::datatypes::DataType;

use super::numbers::Numbers;
use crate::error::Result;
use crate::formats::parquet::statistics::{distinct_draws, population};
use crate::vector::{KeyTable, Native, Vector, comparable_bytes, simd};

/// With so many values for each entry there is always a dictionary, since readers filter it instead of the values.
const VALUES_PER_ENTRY: usize = 16;
/// Otherwise it must shrink the values to this share, taking a code to have so many bits.
const SHARE: f64 = 0.7;
const CODE_BITS: f64 = 16.0;
/// Integers that lie this close together are numbered through an array.
const DENSE_RANGE: u64 = 1 << 16;
/// How many values show how large the others are.
const SAMPLE: usize = 256;

pub struct Dictionary<T> {
    pub entries: T,
    /// The position of each value among the entries.
    pub codes: Vec<u32>,
}

/// The most entries that are worthwhile, if a value would otherwise take `plain_bits`.
fn most_entries(values: usize, plain_bits: f64, entry_bits: f64) -> usize {
    (values / VALUES_PER_ENTRY).max((values as f64 * (SHARE * plain_bits - CODE_BITS) / entry_bits) as usize)
}

pub fn of_numbers(numbers: &Numbers) -> Result<Option<Dictionary<ScalarBuffer<i64>>>> {
    let (Some(longest), Some((low, high))) = (numbers.parts.iter().max_by_key(|part| part.len()), numbers.range) else {
        return Ok(None);
    };
    let (count, bits) = (numbers.parts.iter().map(|part| part.len()).sum(), numbers.width() as f64 * 8.0);
    let deltas = || longest.array_windows().take(SAMPLE).map(|[before, value]| value.wrapping_sub(*before));
    let plain_bits = match deltas().min().zip(deltas().max()) {
        Some((least, most)) if !numbers.are_floats() => (most.abs_diff(least) as f64 + 1.0).log2().min(bits),
        // Compression takes a little off.
        _ => bits * 0.75,
    };
    let limit = most_entries(count, plain_bits, bits);
    if !numbers.are_floats() && high.abs_diff(low) < DENSE_RANGE.min(count as u64 * 16) {
        return Ok(dense(&numbers.parts, (low, high), limit));
    }
    let parts = numbers.parts.iter().map(|part| i64::array(part.clone(), None, &DataType::Int64).into());
    let Some(Dictionary { entries, codes }) = hashed(&parts.collect::<Vec<_>>(), limit, usize::MAX)? else {
        return Ok(None);
    };
    Ok(Some(Dictionary { entries: i64::values(&entries.to_array()?).clone(), codes }))
}

/// The entries take at most about `most_bytes`.
pub fn of_strings(parts: &[Vector], most_bytes: usize) -> Result<Option<Dictionary<Vector>>> {
    let Some(longest) = parts.iter().max_by_key(|part| part.len()) else { return Ok(None) };
    let sample = comparable_bytes(&longest.slice(0, longest.len().min(SAMPLE)).to_array()?)?;
    let bits = 8.0 * sample.lengths().map(f64::from).sum::<f64>() / sample.views().len() as f64;
    let count = parts.iter().map(Vector::len).sum();
    hashed(parts, most_entries(count, bits + 8.0, bits + 32.0).max(count / 8), most_bytes)
}

fn dense(parts: &[ScalarBuffer<i64>], (low, high): (i64, i64), limit: usize) -> Option<Dictionary<ScalarBuffer<i64>>> {
    let mut codes = vec![0u32; parts.iter().map(|part| part.len()).sum()];
    let (mut is_used, mut rest) = (vec![false; (high - low) as usize + 1], &mut codes[..]);
    for part in parts {
        let offsets = rest.split_off_mut(..part.len())?;
        simd(
            #[inline(always)]
            || offsets.iter_mut().zip(part).for_each(|(offset, value)| *offset = (value - low) as u32),
        );
        offsets.iter().for_each(|&offset| is_used[offset as usize] = true);
    }
    let (mut entries, mut ranks) = (Vec::new(), Vec::with_capacity(is_used.len()));
    for (value, &is_used) in (low..=high).zip(&is_used) {
        ranks.push(entries.len() as u32);
        entries.extend(is_used.then_some(value));
    }
    if entries.len() > limit {
        return None;
    }
    if entries.len() < ranks.len() {
        codes.iter_mut().for_each(|code| *code = ranks[*code as usize]);
    }
    Some(Dictionary { entries: entries.into(), codes })
}

fn hashed(parts: &[Vector], limit: usize, most_bytes: usize) -> Result<Option<Dictionary<Vector>>> {
    let count = parts.iter().map(Vector::len).sum();
    let (mut table, mut codes) = (KeyTable::new([parts[0].data_type()]), Vec::with_capacity(count));
    table.expect(count);
    // Values drawn from so many would just about reach the limit. Those that repeat less are given up early.
    let population = population(limit as f64, count as f64);
    for part in parts {
        codes.extend(table.insert(std::slice::from_ref(part))?);
        let expected = (distinct_draws(population, codes.len() as f64) as usize).max(limit / 16);
        if table.len() > expected.min(limit) || table.bytes() > most_bytes {
            return Ok(None);
        }
    }
    Ok(table.into_columns()?.pop().map(|entries| Dictionary { entries, codes }))
}
