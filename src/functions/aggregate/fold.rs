//! The inner loops of aggregates with small states: rows into groups, and rows into window frames.

use std::ops::Range;

use arrow::buffer::NullBuffer;
use rayon::prelude::*;

use super::Groups;

/// Up to this many groups, neighbouring rows so often share a slot that each would wait for the store before it.
const FEW_GROUPS: usize = 64;
/// Shorter batches are folded strictly in row order, so that small floating-point sums round as Spark's do.
const MANY_ROWS: usize = 512;
/// Frames up to this width are folded afresh from left to right, for the same reason.
const NARROW_FRAME: usize = 8;
const FRAMES_PER_TASK: usize = 1 << 16;

/// Folds each value that is not NULL into the slot of its group, in any order.
#[inline]
pub fn scatter<S: Copy, V: Copy>(
    slots: &mut [S],
    (values, nulls): (&[V], Option<&NullBuffer>),
    groups: Groups,
    empty: S,
    add: impl Fn(S, V) -> S,
    combine: impl Fn(S, S) -> S,
) {
    match (groups, nulls) {
        (Groups::Single(rows), None) if rows >= MANY_ROWS => {
            let (blocks, rest) = values.as_chunks::<8>();
            let mut lanes = [empty; 8];
            for block in blocks {
                lanes = std::array::from_fn(|lane| add(lanes[lane], block[lane]));
            }
            slots[0] = rest.iter().copied().fold(lanes.into_iter().fold(slots[0], combine), add);
        }
        (Groups::Single(_), Some(nulls)) => {
            slots[0] = nulls.valid_indices().fold(slots[0], |slot, row| add(slot, values[row]));
        }
        (Groups::Each(ids), None) if slots.len() <= FEW_GROUPS && ids.len() >= MANY_ROWS => {
            let ((id_blocks, last_ids), (blocks, rest)) = (ids.as_chunks::<4>(), values.as_chunks::<4>());
            let mut lanes = [[empty; FEW_GROUPS]; 4];
            for (ids, block) in id_blocks.iter().zip(blocks) {
                for lane in 0..4 {
                    let slot = &mut lanes[lane][ids[lane] as usize % FEW_GROUPS];
                    *slot = add(*slot, block[lane]);
                }
            }
            for (group, slot) in slots.iter_mut().enumerate() {
                *slot = lanes.iter().fold(*slot, |slot, lane| combine(slot, lane[group]));
            }
            last_ids.iter().zip(rest).for_each(|(&id, &value)| slots[id as usize] = add(slots[id as usize], value));
        }
        (Groups::Each(ids), None) => {
            ids.iter().zip(values).for_each(|(&id, &value)| slots[id as usize] = add(slots[id as usize], value));
        }
        _ => groups.for_each(nulls, |row, group| slots[group] = add(slots[group], values[row])),
    }
}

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
        self.fill(&mut results, &|frames, results| frames.slide(results, empty, &state, &combine));
        results
    }

    /// Runs `task` in parallel on runs of frames that are long enough to pay for starting on a whole frame.
    pub fn fill<S: Send>(self, results: &mut [S], task: &(dyn Fn(Frames, &mut [S]) + Sync)) {
        if results.len() <= FRAMES_PER_TASK {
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
