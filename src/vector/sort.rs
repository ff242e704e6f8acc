//! Sorting rows by packing their keys, or as much of them as fits, into integers.

use std::ops::{BitOrAssign, ShlAssign};

use arrow::array::{Array, BinaryViewArray};
use arrow::compute::SortOptions;

use super::views::comparable_bytes;
use super::{Ordinals, Vector};
use crate::error::Result;

/// Fewer rows than this are not worth sharing out.
const PARALLEL_ROWS: usize = 1 << 16;

/// A sort key as a sequence of unsigned digits, most significant first.
enum Key {
    /// One digit of `bits` bits: the distance from `origin`, which is the value that sorts first.
    Number { values: Ordinals, origin: i64, bits: u32 },
    /// Seven bytes to a digit, followed by how many of the seven are there.
    Bytes { values: BinaryViewArray, descending: bool },
}

/// A digit of one of the keys. Each key of `Bytes` has as many as its longest value needs.
#[derive(Clone, Copy)]
struct Cursor {
    key: usize,
    /// How many bytes of the key lie before the digit.
    depth: usize,
}

/// The rows in ascending order of `keys`, ties in their present order. Many rows are sorted on the current pool, if
/// this runs on one.
pub fn sort_order(keys: &[(Vector, SortOptions)], rows: usize) -> Result<Vec<u32>> {
    let mut digits = Vec::new();
    for (column, options) in keys {
        if let Some(nulls) = column.nulls() {
            let values = Ordinals { values: nulls.iter().map(i64::from).collect(), nulls: None };
            digits.push(Key::number(values, !options.nulls_first));
        }
        digits.push(Key::new(column, options.descending)?);
    }
    let mut order: Vec<u32> = (0..rows as u32).collect();
    sort_from(&digits, Cursor { key: 0, depth: 0 }, &mut order);
    Ok(order)
}

/// The rows in the order of their ids, which are below `count`, with ties as they stand. Then, where the rows of each
/// id start in that order, and where the last end.
pub fn sort_by_id(ids: &[u32], count: usize) -> (Vec<u32>, Vec<u32>) {
    let (mut order, mut starts) = (vec![0; ids.len()], vec![0u32; count + 2]);
    ids.iter().for_each(|&id| starts[id as usize + 2] += 1);
    (2..starts.len()).for_each(|id| starts[id] += starts[id - 1]);
    for (row, &id) in (0..).zip(ids) {
        let next = &mut starts[id as usize + 1];
        order[*next as usize] = row;
        *next += 1;
    }
    starts.pop();
    (order, starts)
}

impl Key {
    fn new(column: &Vector, descending: bool) -> Result<Key> {
        if let Some(values) = Ordinals::of(column) {
            return Ok(Key::number(values, descending));
        }
        if let Some(narrow) = column.to_narrow() {
            return Ok(Key::number(Ordinals { values: narrow.values, nulls: narrow.nulls }, descending));
        }
        if let Some(coded) = column.as_coded().filter(|coded| coded.values.len() * 2 < coded.codes.len()) {
            let ranks = ranks(&coded.values.clone().into())?;
            let values = coded.codes.iter().map(|&code| ranks[code as usize]).collect();
            return Ok(Key::number(Ordinals { values, nulls: column.nulls() }, descending));
        }
        Ok(Key::Bytes { values: comparable_bytes(&column.to_array()?)?, descending })
    }

    fn number(values: Ordinals, descending: bool) -> Key {
        let (low, high) = values.range().unwrap_or_default();
        Key::Number {
            values,
            origin: if descending { high } else { low },
            bits: 64 - high.abs_diff(low).leading_zeros(),
        }
    }

    fn bits(&self) -> u32 {
        if let Key::Number { bits, .. } = self { *bits } else { 64 }
    }

    /// All NULLs have the same digits.
    #[inline(always)]
    fn digit(&self, row: usize, depth: usize) -> u64 {
        match self {
            Key::Number { values, .. } if values.nulls.as_ref().is_some_and(|nulls| nulls.is_null(row)) => 0,
            Key::Number { values, origin, .. } => values.values[row].abs_diff(*origin),
            Key::Bytes { values, descending } => {
                let rest = if values.is_null(row) { &[] } else { values.value(row).get(depth..).unwrap_or_default() };
                let digit = match rest.first_chunk::<8>() {
                    Some(bytes) => u64::from_be_bytes(*bytes) & !0xff | 8,
                    None => (0..)
                        .zip(rest)
                        .fold(rest.len() as u64, |digit, (i, &byte)| digit | u64::from(byte) << (56 - 8 * i)),
                };
                if *descending { !digit } else { digit }
            }
        }
    }

    /// Whether the value of `row` goes on past the digit at `depth`.
    fn continues(&self, row: usize, depth: usize) -> bool {
        matches!(self, Key::Bytes { values, .. } if values.is_valid(row) && values.value(row).len() > depth + 7)
    }
}

/// For each value, how many distinct ones are smaller.
fn ranks(values: &Vector) -> Result<Vec<i64>> {
    let order = sort_order(&[(values.clone(), SortOptions::default())], values.len())?;
    let bytes = comparable_bytes(&values.to_array()?)?;
    let mut ranks = vec![0; order.len()];
    for (rank, ties) in (0..).zip(order.chunk_by(|&a, &b| bytes.value(a as usize) == bytes.value(b as usize))) {
        ties.iter().for_each(|&row| ranks[row as usize] = rank);
    }
    Ok(ranks)
}

/// Sorts `rows`, which ascend and tie on all digits before `from`. Ties are settled in a loop and not by recursion,
/// since long equal strings would make that deep.
fn sort_from(keys: &[Key], from: Cursor, rows: &mut [u32]) {
    let mut pending = vec![(0..rows.len(), from)];
    let row_bits = usize::BITS - rows.len().leading_zeros();
    while let Some((range, from)) = pending.pop() {
        // The digits that fit beside the row number, up to and including one of bytes.
        let (mut end, mut bits) = (from.key, row_bits);
        while end < keys.len()
            && bits + keys[end].bits() <= 128
            && (end == from.key || matches!(keys[end - 1], Key::Number { .. }))
        {
            (end, bits) = (end + 1, bits + keys[end].bits());
        }
        if end == from.key {
            continue;
        }
        let depth = if end == from.key + 1 { from.depth } else { 0 };
        let may_tie = end < keys.len() || matches!(keys[end - 1], Key::Bytes { .. });
        let sort = if bits <= 64 { sort_packed::<u64> } else { sort_packed::<u128> };
        for ties in sort(&keys[from.key..end], from.depth, row_bits, &mut rows[range.clone()], may_tie) {
            let ties = range.start + ties.start..range.start + ties.end;
            let continues = keys[end - 1].continues(rows[ties.start] as usize, depth);
            pending.push((
                ties,
                if continues { Cursor { key: end - 1, depth: depth + 7 } } else { Cursor { key: end, depth: 0 } },
            ));
        }
    }
}

trait Packed: Copy + Ord + Send + From<u64> + Into<u128> + ShlAssign<u32> + BitOrAssign {}
impl Packed for u64 {}
impl Packed for u128 {}

/// Sorts `rows` by one digit of each key, and gives the runs that tie if `find_ties`.
fn sort_packed<P: Packed>(
    keys: &[Key],
    depth: usize,
    row_bits: u32,
    rows: &mut [u32],
    find_ties: bool,
) -> Vec<std::ops::Range<usize>> {
    let mut packed = vec![P::from(0); rows.len()];
    for key in keys {
        let bits = key.bits();
        for (packed, &row) in packed.iter_mut().zip(&*rows) {
            *packed <<= bits;
            *packed |= P::from(key.digit(row as usize, depth));
        }
    }
    for (packed, &row) in packed.iter_mut().zip(&*rows) {
        *packed <<= row_bits;
        *packed |= P::from(row.into());
    }
    if rows.len() >= PARALLEL_ROWS && rayon::current_thread_index().is_some() {
        sort_in_parallel(&mut packed);
    } else {
        packed.sort_unstable();
    }
    rows.iter_mut()
        .zip(&packed)
        .for_each(|(row, &packed)| *row = (packed.into() as u64 & ((1 << row_bits) - 1)) as u32);
    let (mut ties, mut start) = (Vec::new(), 0);
    for run in packed.chunk_by(|&a, &b| (a.into() ^ b.into()) >> row_bits == 0).take_while(|_| find_ties) {
        ties.extend((run.len() > 1).then_some(start..start + run.len()));
        start += run.len();
    }
    ties
}

/// The standard library's sort is faster than rayon's, so rayon only shares out the halves.
fn sort_in_parallel<P: Packed>(values: &mut [P]) {
    if values.len() < PARALLEL_ROWS * 4 || values.is_sorted() {
        return values.sort_unstable();
    }
    let (low, _, high) = values.select_nth_unstable(values.len() / 2);
    rayon::join(|| sort_in_parallel(low), || sort_in_parallel(high));
}

#[cfg(test)]
mod tests {
    use arrow::array::make_comparator;

    use super::*;
    use crate::vector::normalize_floats;
    use crate::vector::testing::{TYPES, random_column};

    #[test]
    fn the_order_is_that_of_a_stable_sort_with_comparators() {
        let mut random = fastrand::Rng::with_seed(5);
        for _ in 0..400 {
            let rows = random.usize(..150);
            let key = |_| {
                let ty = random.choice(&TYPES).unwrap();
                (random_column(&mut random, ty, rows), SortOptions::new(random.bool(), random.bool()))
            };
            let keys: Vec<_> = (0..1 + rows % 4).map(key).collect();
            let comparator = |(column, options): &(Vector, SortOptions)| {
                let array = normalize_floats(&column.to_array().unwrap()).unwrap();
                make_comparator(&array, &array, *options).unwrap()
            };
            let comparators: Vec<_> = keys.iter().map(comparator).collect();
            let mut expected: Vec<u32> = (0..rows as u32).collect();
            expected.sort_by(|&a, &b| {
                comparators
                    .iter()
                    .fold(std::cmp::Ordering::Equal, |order, next| order.then(next(a as usize, b as usize)))
            });
            assert_eq!(sort_order(&keys, rows).unwrap(), expected);
        }
    }
}
