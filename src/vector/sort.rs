//! Sorting rows by packing as much of their keys as fits into one word each, and then settling ties with the rest.

use arrow::array::{Array, BinaryViewArray};
use arrow::compute::SortOptions;
use rayon::prelude::*;

use super::views::comparable_bytes;
use super::{Ordinals, Vector, simd};
use crate::error::Result;

/// Fewer rows than this are not worth sharing out.
const PARALLEL_ROWS: usize = 1 << 16;

/// Keys of at most so many bits are sorted by counting.
const COUNTED_BITS: u32 = 12;

/// A sort key as a sequence of unsigned digits, most significant first. All NULLs have the same digits.
enum Key {
    /// One digit: the value with these bits flipped.
    Number { values: Ordinals, flip: u64 },
    /// Seven bytes to a digit, followed by how many of the seven are there.
    Bytes { values: BinaryViewArray, flip: u64 },
}

/// A digit of one of the keys.
#[derive(Clone, Copy, Default)]
struct Cursor {
    key: usize,
    /// How many bytes of the key lie before the digit.
    depth: usize,
}

/// The rows in ascending order of `keys`, ties in their present order. Many rows are sorted on the current pool, if
/// this runs on one.
pub fn sort_order(keys: &[(Vector, SortOptions)], rows: usize) -> Result<Vec<u32>> {
    let mut digits = Vec::new();
    for (column, options) in keys.iter().filter(|(column, _)| !matches!(column, Vector::Constant { .. })) {
        if let Some(nulls) = column.nulls() {
            let values = Ordinals { values: nulls.iter().map(i64::from).collect(), nulls: None };
            digits.push(Key::number(values, !options.nulls_first));
        }
        digits.push(Key::new(column, options.descending)?);
    }
    let mut order: Vec<u32> = (0..rows as u32).collect();
    sort_all(&digits, vec![(&mut order, Cursor::default())]);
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
            return Ok(Key::number(Ordinals { values, nulls: None }, descending));
        }
        Ok(Key::Bytes { values: comparable_bytes(&column.to_array()?)?, flip: if descending { !0 } else { 0 } })
    }

    fn number(mut values: Ordinals, descending: bool) -> Key {
        // NULLs take a value that is there anyway, so as not to widen the range.
        if let Some(nulls) = values.nulls.take() {
            let (usual, mut all) =
                (nulls.valid_indices().next().map_or(0, |row| values.values[row]), values.values.to_vec());
            (!nulls.inner()).set_indices().for_each(|row| all[row] = usual);
            values.values = all.into();
        }
        Key::Number { values, flip: if descending { i64::MAX as u64 } else { 1 << 63 } }
    }

    /// Writes a digit for each of `rows`, and gives the least, the greatest, and whether a value goes on past it.
    fn digits(&self, rows: &[u32], depth: usize, digits: &mut [u64]) -> Span {
        let (mut goes_on, pairs) = (false, digits.iter_mut().zip(rows));
        match self {
            Key::Number { values, flip } => {
                let values = &values.values[..];
                pairs.for_each(|(digit, &row)| *digit = values[row as usize] as u64 ^ flip);
            }
            Key::Bytes { values, flip } => pairs.for_each(|(digit, &row)| {
                let bytes = if values.is_null(row as usize) { 0 } else { bytes_digit(values, row as usize, depth) };
                goes_on |= bytes as u8 == 8;
                *digit = bytes ^ flip;
            }),
        }
        let (low, high) = simd(
            #[inline(always)]
            || digits.iter().fold((u64::MAX, 0), |(low, high), &digit| (low.min(digit), high.max(digit))),
        );
        Span { low, high, goes_on }
    }
}

#[derive(Clone, Copy)]
struct Span {
    low: u64,
    high: u64,
    goes_on: bool,
}

impl Span {
    fn and(self, other: Span) -> Span {
        Span { low: self.low.min(other.low), high: self.high.max(other.high), goes_on: self.goes_on | other.goes_on }
    }
}

#[inline(always)]
fn bytes_digit(values: &BinaryViewArray, row: usize, depth: usize) -> u64 {
    let view = values.views()[row];
    let left = (view as u32 as usize).saturating_sub(depth);
    let bytes = if view as u32 as usize <= super::INLINE_BYTES {
        // A short string is padded with zeros in its view.
        ((view >> 32).unbounded_shr(8 * depth.min(16) as u32) as u64).swap_bytes()
    } else {
        let value = values.value(row);
        let start = depth.min(value.len() - 8);
        let word = value[start..].first_chunk().map_or(0, |bytes| u64::from_be_bytes(*bytes));
        word.unbounded_shl(8 * (depth - start).min(8) as u32)
    };
    bytes & !0xff | left.min(8) as u64
}

/// For each value, how many distinct ones are smaller. All NULLs have the same rank.
fn ranks(values: &Vector) -> Result<Vec<i64>> {
    let order = sort_order(&[(values.clone(), SortOptions::default())], values.len())?;
    let bytes = comparable_bytes(&values.to_array()?)?;
    let value = |row: u32| bytes.is_valid(row as usize).then(|| bytes.value(row as usize));
    let mut ranks = vec![0; order.len()];
    for (rank, ties) in (0..).zip(order.chunk_by(|&a, &b| value(a) == value(b))) {
        ties.iter().for_each(|&row| ranks[row as usize] = rank);
    }
    Ok(ranks)
}

/// Rows that tie on all digits before the cursor.
type Ties<'a> = (&'a mut [u32], Cursor);

fn is_shared(rows: usize) -> bool {
    rows >= PARALLEL_ROWS && rayon::current_thread_index().is_some()
}

/// Ties are settled in a loop and not by recursion, since long equal strings would make that deep.
fn sort_all(keys: &[Key], mut pending: Vec<Ties>) {
    let mut buffers = Buffers::default();
    while let Some((rows, from)) = pending.pop() {
        let (count, earlier) = (rows.len(), pending.len());
        buffers.sort(keys, rows, from, &mut pending);
        if is_shared(count) {
            buffers = Buffers::default();
        }
        if pending.len() > earlier + 64 && is_shared(count) {
            let ties = pending.split_off(earlier).into_par_iter();
            ties.fold(Vec::new, |mut share, ties| {
                share.push(ties);
                share
            })
            .for_each(|share| sort_all(keys, share));
        }
    }
}

#[derive(Default)]
struct Buffers {
    /// For each row, some of its digits and then its number.
    packed: Vec<u64>,
    digits: Vec<u64>,
}

impl Buffers {
    /// Sorts ascending rows by as many digits as fit, and adds those that still tie to `pending`.
    fn sort<'a>(&mut self, keys: &[Key], mut rows: &'a mut [u32], from: Cursor, pending: &mut Vec<Ties<'a>>) {
        let [first, .., last] = *rows else { return };
        let row_bits = 32 - (last - first).leading_zeros();
        let (bits, next) = self.pack(keys, rows, from, 64 - row_bits);
        if bits == 0 {
            return;
        }
        let packed = &mut self.packed[..];
        if bits <= COUNTED_BITS && rows.len() >> bits > 0 && rows.len() > 64 {
            let (order, starts) = sort_by_id(&packed.iter().map(|&key| key as u32).collect::<Vec<_>>(), 1 << bits);
            let sorted = super::gather(rows, &order);
            rows.copy_from_slice(&sorted);
            let sizes =
                starts.windows(2).map(|bounds| (bounds[1] - bounds[0]) as usize).filter(|_| next.key < keys.len());
            let groups = sizes.filter_map(|size| rows.split_off_mut(..size));
            return pending.extend(groups.filter(|ties| ties.len() > 1).map(|ties| (ties, next)));
        }
        if next.key == keys.len() && packed.is_sorted() {
            return;
        }
        packed.iter_mut().zip(&*rows).for_each(|(key, &row)| *key = *key << row_bits | u64::from(row - first));
        sort_words(packed);
        rows.iter_mut().zip(&*packed).for_each(|(row, &key)| *row = first + (key & ((1 << row_bits) - 1)) as u32);
        if next.key < keys.len() {
            let sizes = packed.chunk_by(|a, b| (a ^ b) >> row_bits == 0).map(<[u64]>::len);
            let groups = sizes.filter_map(|size| rows.split_off_mut(..size));
            pending.extend(groups.filter(|ties| ties.len() > 1).map(|ties| (ties, next)));
        }
    }

    /// Packs digits into at most `room` bits, each as its distance from the least. Gives the bits used, and the first
    /// digit that is not wholly in them: rows that tie on its top bits need fewer for it in the next round.
    fn pack(&mut self, keys: &[Key], rows: &[u32], mut at: Cursor, room: u32) -> (u32, Cursor) {
        let mut used = 0;
        // Packing the top of a digit gains little once rows are few beside the keys that tell them apart.
        let enough = (usize::BITS - rows.len().leading_zeros() + 16).min(room);
        // Counting out a few large groups first leaves less to compare, and finds the groups that are in order already.
        let makes_groups = |used: u32| (3..=COUNTED_BITS).contains(&used) && rows.len() >> used >= 16;
        while at.key < keys.len() && used < enough && !makes_groups(used) {
            let digits = if used == 0 { &mut self.packed } else { &mut self.digits };
            digits.resize(rows.len(), 0);
            let write = |(digits, rows): (&mut [u64], &[u32])| keys[at.key].digits(rows, at.depth, digits);
            let Span { low, high, goes_on } = match is_shared(rows.len()) {
                true => {
                    let parts = digits.par_chunks_mut(PARALLEL_ROWS).zip(rows.par_chunks(PARALLEL_ROWS));
                    parts.map(write).reduce(|| Span { low: u64::MAX, high: 0, goes_on: false }, Span::and)
                }
                false => write((digits, rows)),
            };
            let needed = 64 - (high - low).leading_zeros();
            let (bits, dropped) = (needed.min(room - used), needed.saturating_sub(room - used));
            if used == 0 {
                self.packed.iter_mut().for_each(|digit| *digit = (*digit - low) >> dropped);
            } else if bits > 0 {
                let pairs = self.packed.iter_mut().zip(&self.digits);
                pairs.for_each(|(key, digit)| *key = *key << bits | (digit - low) >> dropped);
            }
            used += bits;
            if dropped == 0 {
                at = if goes_on { Cursor { depth: at.depth + 7, ..at } } else { Cursor { key: at.key + 1, depth: 0 } };
            }
        }
        (used, at)
    }
}

/// Sorts distinct words. The standard library's sort is faster than rayon's, so rayon only shares out the parts.
fn sort_words(words: &mut [u64]) {
    if !is_shared(words.len() / 2) || words.is_sorted() {
        return words.sort_unstable();
    }
    let mut sample: Vec<u64> = words.iter().copied().step_by(words.len() / 255).collect();
    let (half, mut below) = (sample.len() / 2, 0);
    let pivot = *sample.select_nth_unstable(half).1;
    for position in 0..words.len() {
        let word = words[position];
        words.swap(position, below);
        below += usize::from(word < pivot);
    }
    let (low, high) = words.split_at_mut(below);
    rayon::join(|| sort_words(low), || sort_words(high));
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
        for round in 0..400 {
            let rows = if round % 100 == 0 { PARALLEL_ROWS * 2 + round } else { random.usize(..150) };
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
            assert!(rayon::scope(|_| sort_order(&keys, rows)).unwrap() == expected, "round {round}");
        }
    }
}
