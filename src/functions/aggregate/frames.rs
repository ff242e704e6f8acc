//! Window frames, and folding small states over them.

use std::ops::Range;

use arrow::buffer::{BooleanBuffer, NullBuffer};
use rayon::prelude::*;

use crate::error::Result;
use crate::vector::{Vector, set_rows};

/// Frames up to this width are folded afresh from left to right, so that small floating-point sums round as Spark's do.
const NARROW_FRAME: usize = 8;
const SHORTEST_RUN: usize = 4096;
/// A run starts by taking in a whole frame, so it has this many times as many frames as the widest has rows.
const RUN_WIDTHS: usize = 8;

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
        self.starts.iter().zip(self.ends).fold(0, |widest, (start, end)| widest.max(end - start)) as usize
    }

    /// The state of each frame, for any associative `combine`, in constant amortized time whatever the width. `state`
    /// gives that of one row, and rows that `nulls` marks NULL are left out.
    pub fn fold<S: Copy>(
        self,
        nulls: Option<&NullBuffer>,
        empty: S,
        state: impl Fn(usize) -> S,
        combine: impl Fn(S, S) -> S,
    ) -> Vec<S> {
        let state = |row| if nulls.is_some_and(|nulls| nulls.is_null(row)) { empty } else { state(row) };
        let mut results = vec![empty; self.len()];
        self.slide(&mut results, empty, state, combine);
        results
    }

    /// Applies `compute` to runs of the frames, each with just the rows that it covers. That keeps the work in the
    /// cache, and shares it out if this is a thread of a pool.
    pub(super) fn in_runs(
        self,
        args: &[Vector],
        compute: &(dyn Fn(&[Vector], Frames) -> Result<Vector> + Sync),
    ) -> Result<Vector> {
        let length = self.widest().saturating_mul(RUN_WIDTHS).max(SHORTEST_RUN);
        if self.len() <= length {
            return compute(args, self);
        }
        let run = |(starts, ends): (&[u32], &[u32])| {
            let (first, rows) = (starts[0], ends[ends.len() - 1] - starts[0]);
            let args: Vec<Vector> = args.iter().map(|arg| arg.slice(first as usize, rows as usize)).collect();
            let shifted = |rows: &[u32]| rows.iter().map(|row| row - first).collect::<Vec<_>>();
            compute(&args, Frames { starts: &shifted(starts), ends: &shifted(ends) })
        };
        let results: Vec<Vector> = match rayon::current_thread_index() {
            Some(_) => {
                self.starts.par_chunks(length).zip(self.ends.par_chunks(length)).map(run).collect::<Result<_>>()?
            }
            None => self.starts.chunks(length).zip(self.ends.chunks(length)).map(run).collect::<Result<_>>()?,
        };
        Vector::concat(&results.iter().collect::<Vec<_>>())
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

/// For each row, and for one past the last, how many bits are set before it.
pub fn counts_before(bits: &BooleanBuffer) -> Vec<u32> {
    running_totals(bits.iter().map(u32::from), |a, b| a + b)
}

/// Zero, and then the total up to and including each value.
#[inline]
pub fn running_totals<T: Copy + Default>(values: impl Iterator<Item = T>, add: impl Fn(T, T) -> T) -> Vec<T> {
    let mut total = T::default();
    let totals = values.map(|value| {
        total = add(total, value);
        total
    });
    [T::default()].into_iter().chain(totals).collect()
}

/// Some of the rows, such as those that pass a filter, numbered afresh.
pub struct Kept {
    pub rows: Vec<u32>,
    counts: Vec<u32>,
}

impl Kept {
    pub fn new(bits: &BooleanBuffer) -> Kept {
        Kept { rows: set_rows(bits), counts: counts_before(bits) }
    }

    /// How many are kept before `row`, which may be one past the last.
    #[inline]
    pub fn before(&self, row: u32) -> usize {
        self.counts[row as usize] as usize
    }
}
