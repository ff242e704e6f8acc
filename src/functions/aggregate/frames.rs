//! Window frames, and folding small states over them.

use std::ops::Range;

use arrow::buffer::{BooleanBuffer, NullBuffer};
use rayon::prelude::*;

use crate::vector::set_rows;

/// Frames up to this width are folded afresh from left to right, so that small floating-point sums round as Spark's do.
const NARROW_FRAME: usize = 8;
const FRAMES_PER_TASK: usize = 1 << 16;

/// Ranges of rows, each from a start up to an end. Neither starts nor ends ever decrease.
#[derive(Clone, Copy)]
pub struct Frames<'a> {
    pub starts: &'a [u32],
    pub ends: &'a [u32],
}

impl<'a> Frames<'a> {
    pub fn len(self) -> usize {
        self.starts.len()
    }

    pub fn iter(self) -> impl Iterator<Item = Range<usize>> + 'a {
        self.starts.iter().zip(self.ends).map(|(&start, &end)| start as usize..end as usize)
    }

    pub fn slice(self, frames: Range<usize>) -> Frames<'a> {
        Frames { starts: &self.starts[frames.clone()], ends: &self.ends[frames] }
    }

    pub fn widest(self) -> usize {
        self.iter().map(|rows| rows.len()).max().unwrap_or(0)
    }

    /// The state of each frame, for any associative `combine`, in constant amortized time whatever the width. `state`
    /// gives that of one row, and rows that `nulls` marks NULL are left out.
    pub fn fold<S: Copy + Send + Sync>(
        self,
        nulls: Option<&NullBuffer>,
        empty: S,
        state: impl Fn(usize) -> S + Sync,
        combine: impl Fn(S, S) -> S + Sync,
    ) -> Vec<S> {
        let state = |row| if nulls.is_some_and(|nulls| nulls.is_null(row)) { empty } else { state(row) };
        let mut results = vec![empty; self.len()];
        self.fill(&mut results, &|frames, results| frames.slide(results, empty, state, &combine));
        results
    }

    /// Runs `task` in parallel on runs of frames that are long enough to pay for starting on a whole frame.
    fn fill<S: Send>(self, results: &mut [S], task: &(dyn Fn(Frames, &mut [S]) + Sync)) {
        if results.len() <= FRAMES_PER_TASK || rayon::current_thread_index().is_none() {
            return task(self, results);
        }
        let step = self.widest().saturating_mul(2).max(FRAMES_PER_TASK);
        results.par_chunks_mut(step).enumerate().for_each(|(index, results)| {
            task(self.slice(index * step..index * step + results.len()), results);
        });
    }

    /// Splits the frame at a pivot: the part before it is a suffix computed beforehand, and the part after it only
    /// grows. Once the start passes the pivot, the pivot jumps to the end.
    fn slide<S: Copy>(self, results: &mut [S], empty: S, state: impl Fn(usize) -> S, combine: impl Fn(S, S) -> S) {
        let extend = |from: S, rows: Range<usize>| rows.fold(from, |sum, row| combine(sum, state(row)));
        let mut pivot = self.starts.first().map_or(0, |&start| start as usize);
        // `suffixes[n]` covers the `n` rows before the pivot, and `tail` those from the pivot up to `reached`.
        let (mut suffixes, mut tail, mut reached) = (vec![empty], empty, pivot);
        for (rows, result) in self.iter().zip(results) {
            if rows.start >= reached {
                (pivot, tail, reached) = (rows.start, empty, rows.start);
            } else if rows.start > pivot {
                if rows.len() <= NARROW_FRAME {
                    *result = extend(empty, rows);
                    continue;
                }
                suffixes.truncate(1);
                suffixes.extend(rows.clone().rev().scan(empty, |suffix, row| {
                    *suffix = combine(state(row), *suffix);
                    Some(*suffix)
                }));
                (pivot, tail, reached) = (rows.end, empty, rows.end);
            }
            (tail, reached) = (extend(tail, reached..rows.end), rows.end);
            *result = combine(suffixes[pivot - rows.start], tail);
        }
    }
}

/// Moves `frame` forward to `rows`, and gives the rows that leave it and those that enter it.
pub fn step(frame: &mut Range<usize>, rows: Range<usize>) -> (Range<usize>, Range<usize>) {
    let last = std::mem::replace(frame, rows.clone());
    (last.start..last.end.min(rows.start), last.end.max(rows.start)..rows.end)
}

/// Some of the rows, such as those that pass a filter, numbered afresh.
pub struct Kept {
    pub rows: Vec<u32>,
    counts: Vec<u32>,
}

impl Kept {
    pub fn new(bits: &BooleanBuffer) -> Kept {
        let mut count = 0;
        let counts = [false].into_iter().chain(bits).map(|is_kept| {
            count += u32::from(is_kept);
            count
        });
        Kept { rows: set_rows(bits), counts: counts.collect() }
    }

    /// How many are kept before `row`, which may be one past the last.
    #[inline]
    pub fn before(&self, row: u32) -> usize {
        self.counts[row as usize] as usize
    }
}
