//! Sorting rows by packing as much of their keys as fits into one word each, and then settling ties with the rest.

mod digits;
mod search;
mod words;

use arrow::compute::SortOptions;
use digits::{Cursor, Key, Span};
use rayon::prelude::*;
pub use search::count_bounds;
use words::sort_words;

use super::Vector;
use crate::error::Result;

/// Fewer rows than this are not worth sharing out.
const PARALLEL_ROWS: usize = if cfg!(test) { 1 << 14 } else { 1 << 18 };

/// Keys of at most so many bits are sorted by counting.
const COUNTED_BITS: u32 = 12;

/// The rows in ascending order of `keys`, ties in their present order. Many rows are sorted on the current pool, if
/// this runs on one.
pub fn sort_order(keys: &[(Vector, SortOptions)], rows: usize) -> Result<Vec<u32>> {
    let (mut keys, mut order): (_, Vec<u32>) = (Key::all(keys)?, (0..rows as u32).collect());
    // Ties stay as they stand, which is all that a last key in order asks for. Rows often come in the order of time.
    while keys.pop_if(|last| last.is_in_order()).is_some() {}
    sort_all(&keys, vec![(&mut order, Cursor::default())]);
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
    /// The next digit of each row, and then room for sorting.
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
        sort_words(packed, &mut self.digits);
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
                at = at.next(goes_on);
            }
        }
        (used, at)
    }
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
            let compare = |a: u32, b: u32| {
                let orders = comparators.iter().map(|compare| compare(a as usize, b as usize));
                orders.fold(std::cmp::Ordering::Equal, std::cmp::Ordering::then)
            };
            expected.sort_by(|&a, &b| compare(a, b));
            assert!(rayon::scope(|_| sort_order(&keys, rows)).unwrap() == expected, "round {round}");

            let bounds: Vec<u32> = expected.iter().copied().step_by(1 + rows / 20).collect();
            let all: Vec<u32> = bounds.iter().copied().chain(0..rows as u32).collect();
            let both: Vec<_> = keys.iter().map(|(column, options)| (column.take(&all).unwrap(), *options)).collect();
            let count = |row| bounds.iter().filter(|&&bound| compare(bound, row).is_le()).count() as u32;
            let counts: Vec<u32> = (0..rows as u32).map(count).collect();
            assert!(count_bounds(&both, bounds.len(), all.len()).unwrap() == counts, "round {round}");
        }
    }
}
