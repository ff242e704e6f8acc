//! Finding the value of a given rank among some rows.

use std::hint::select_unpredictable;
use std::ops::Range;

use arrow::buffer::ScalarBuffer;
use rayon::prelude::*;

use crate::vector::{Ordinals, gather, mask, set_rows};

/// For more ranks than this, sorting is quicker than finding each.
pub const MOST_SELECTIONS: usize = 6;

pub trait Ranked {
    /// Turns to these rows, and gives how many values they count as.
    fn load(&mut self, rows: Range<usize>) -> u64;

    /// The value with `index` others before it in ascending order.
    fn nth(&mut self, index: u64) -> i64;
}

/// Partitions the values around each rank that is asked for, which is quicker than sorting if those are few.
pub struct Selected<'a> {
    values: &'a [i64],
    sorts: bool,
    scratch: Vec<i64>,
    /// The places in `scratch` that hold what they would if it were sorted.
    settled: Range<usize>,
}

impl Selected<'_> {
    const SHORT: usize = 32;

    pub fn new(values: &[i64], selections: usize) -> Selected<'_> {
        Selected { values, sorts: selections > MOST_SELECTIONS, scratch: Vec::new(), settled: 0..0 }
    }
}

impl Ranked for Selected<'_> {
    fn load(&mut self, rows: Range<usize>) -> u64 {
        self.scratch.clear();
        self.scratch.extend_from_slice(&self.values[rows]);
        self.settled = 0..0;
        if self.sorts || self.scratch.len() <= Self::SHORT {
            self.scratch.sort_unstable();
            self.settled.end = self.scratch.len();
        }
        self.scratch.len() as u64
    }

    fn nth(&mut self, index: u64) -> i64 {
        let index = index as usize;
        if !self.settled.contains(&index) {
            let side =
                if index < self.settled.start { 0..self.settled.start } else { self.settled.end..self.scratch.len() };
            self.scratch[side.clone()].select_nth_unstable(index - side.start);
            self.settled = index..index + 1;
        }
        self.scratch[index]
    }
}

/// Very many values, which stay in their parts. A sample brackets a rank, and only the values near it are copied.
pub struct Bracketed {
    parts: Vec<ScalarBuffer<i64>>,
    count: usize,
    /// Ascending.
    sample: Vec<i64>,
    /// The values in the latest bracket, and how many lie below it.
    near: Vec<i64>,
    below: usize,
}

impl Bracketed {
    const SAMPLED: usize = 1 << 14;

    pub fn new(parts: Vec<ScalarBuffer<i64>>) -> Bracketed {
        let count: usize = parts.iter().map(|part| part.len()).sum();
        let step = (count / Self::SAMPLED) | 1;
        let mut sample: Vec<i64> = parts.iter().flat_map(|part| part.iter()).step_by(step).copied().collect();
        sample.sort_unstable();
        Bracketed { parts, count, sample, near: Vec::new(), below: 0 }
    }

    fn bracket(&mut self, low: i64, high: i64) {
        let split = |part: &ScalarBuffer<i64>| {
            let near = mask(part, |value| value.wrapping_sub(low) as u64 <= high.abs_diff(low));
            (mask(part, |value| value < low).count_set_bits(), gather(part, &set_rows(&near)))
        };
        let (below, near): (Vec<usize>, Vec<Vec<i64>>) = match rayon::current_thread_index() {
            Some(_) => self.parts.par_iter().map(split).unzip(),
            None => self.parts.iter().map(split).unzip(),
        };
        (self.below, self.near) = (below.into_iter().sum(), near.concat());
    }
}

impl Ranked for Bracketed {
    /// It has only the one set of rows.
    fn load(&mut self, _: Range<usize>) -> u64 {
        self.count as u64
    }

    fn nth(&mut self, index: u64) -> i64 {
        let (index, sampled) = (index as usize, self.sample.len());
        // Three standard deviations of the rank's place in a random sample.
        let (place, mut margin) = (index * sampled / self.count, (3 * sampled.isqrt()).div_ceil(2));
        while !(self.below..self.below + self.near.len()).contains(&index) {
            let low = place.checked_sub(margin).map_or(i64::MIN, |low| self.sample[low]);
            self.bracket(low, self.sample.get(place + margin).copied().unwrap_or(i64::MAX));
            margin *= 8;
        }
        *self.near.select_nth_unstable(index - self.below).1
    }
}

/// Values that each count a number of times.
pub struct Weighted<'a> {
    values: &'a [i64],
    frequencies: &'a [i64],
    /// Ascending values, each with the total frequency up to and including it.
    totals: Vec<(i64, u64)>,
}

impl<'a> Weighted<'a> {
    pub fn new(values: &'a [i64], frequencies: &'a [i64]) -> Weighted<'a> {
        Weighted { values, frequencies, totals: Vec::new() }
    }
}

impl Ranked for Weighted<'_> {
    fn load(&mut self, rows: Range<usize>) -> u64 {
        self.totals.clear();
        self.totals.extend(rows.map(|row| (self.values[row], self.frequencies[row] as u64)));
        self.totals.sort_unstable();
        self.totals.iter_mut().fold(0, |total: u64, (_, frequency)| {
            *frequency = total.saturating_add(*frequency);
            *frequency
        })
    }

    fn nth(&mut self, index: u64) -> i64 {
        self.totals[self.totals.partition_point(|&(_, total)| total <= index)].0
    }
}

/// Frames that only move forward. A Fenwick tree over the ranks of all rows holds the frequencies of those in the frame.
pub struct Sliding {
    /// The values that are not NULL, ascending.
    sorted: Vec<i64>,
    /// The place of each row in `sorted`, counting from 1; 0 for a NULL.
    ranks: Vec<u32>,
    frequencies: Option<ScalarBuffer<i64>>,
    tree: Vec<u64>,
    frame: Range<usize>,
    total: u64,
}

impl Sliding {
    pub fn new(values: &Ordinals, frequencies: Option<ScalarBuffer<i64>>) -> Sliding {
        let is_valid = |&(_, row): &(i64, usize)| values.nulls.as_ref().is_none_or(|nulls| nulls.is_valid(row));
        let mut order: Vec<(i64, usize)> = values.values.iter().copied().zip(0..).filter(is_valid).collect();
        order.sort_unstable_by_key(|&(value, _)| value);
        let mut ranks = vec![0; values.values.len()];
        order.iter().zip(1..).for_each(|(&(_, row), rank)| ranks[row] = rank);
        let (tree, sorted) = (vec![0; order.len() + 1], order.into_iter().map(|(value, _)| value).collect());
        Sliding { sorted, ranks, frequencies, tree, frame: 0..0, total: 0 }
    }

    fn change(&mut self, row: usize, sign: i64) {
        let mut node = self.ranks[row] as usize;
        if node == 0 {
            return;
        }
        let change = sign * self.frequencies.as_ref().map_or(1, |frequencies| frequencies[row]);
        self.total = self.total.wrapping_add_signed(change);
        while let Some(sum) = self.tree.get_mut(node) {
            *sum = sum.wrapping_add_signed(change);
            node += 1 << node.trailing_zeros();
        }
    }
}

impl Ranked for Sliding {
    fn load(&mut self, rows: Range<usize>) -> u64 {
        let (leaving, entering) = super::frames::step(&mut self.frame, rows);
        leaving.for_each(|row| self.change(row, -1));
        entering.for_each(|row| self.change(row, 1));
        self.total
    }

    fn nth(&mut self, mut index: u64) -> i64 {
        let mut before = 0;
        for level in (0..=self.tree.len().ilog2()).rev() {
            // No branch could be predicted here.
            let sum = self.tree.get(before + (1 << level)).copied().unwrap_or(u64::MAX);
            (before, index) =
                select_unpredictable(sum <= index, (before + (1 << level), index.wrapping_sub(sum)), (before, index));
        }
        self.sorted[before.min(self.sorted.len() - 1)]
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn brackets_find_what_sorting_finds() {
        let mut random = fastrand::Rng::with_seed(10);
        for round in 0..20 {
            let (count, dropped) = (random.usize(1..Bracketed::SAMPLED * 4), random.u32(..64));
            // Where every third value is an outlier, a sample may have nothing else.
            let value = |row| if round % 2 == 0 && row % 3 == 0 { i64::MIN } else { random.i64(..) >> dropped };
            let mut values: Vec<i64> = (0..count).map(value).collect();
            let mut bracketed = Bracketed::new(values.chunks(1000).map(|part| part.to_vec().into()).collect());
            values.sort_unstable();
            for index in [count / 2, 0, count - 1, random.usize(..count)] {
                assert_eq!(bracketed.nth(index as u64), values[index]);
            }
        }
    }
}
