//! An aggregate over frames of any width.
//!
//! A frame that spans many blocks is the end of one block, some whole blocks and the start of another. Each of the
//! three has a state, and the result comes from merging those.

use std::ops::Range;
use std::sync::OnceLock;

use arrow::array::{Array, ArrayRef};
use parking_lot::Mutex;

use super::OPERATOR;
use super::tape::Tape;
use crate::error::Result;
use crate::exec::working_bytes;
use crate::functions::Aggregator;
use crate::functions::aggregate::{Accumulator, Frames, Groups};
use crate::runtime::{Reservation, check_cancelled};
use crate::vector::{Vector, concat, take};

/// Each step reads two blocks, so it takes at least so many frames, however large their states are.
const FEWEST_FRAMES: usize = 256;

pub struct FrameAggregate {
    function: Aggregator,
    args: Tape,
    /// The state of each block, once a frame needs it.
    states: OnceLock<Result<(ArrayRef, Reservation)>>,
    /// The latest frame that all rows of a step had, with its result. It is often the whole partition.
    common: Mutex<Option<(Range<usize>, ArrayRef)>>,
}

impl FrameAggregate {
    pub fn new(function: Aggregator, args: Tape) -> FrameAggregate {
        FrameAggregate { function, args, states: OnceLock::new(), common: Mutex::default() }
    }

    /// A value for each frame. Neither their starts nor their ends descend.
    pub fn over(&self, mut frames: Vec<Range<usize>>) -> Result<Vector> {
        let rows = frames.len();
        if self.args.rows() == 0 {
            return Ok(Vector::Constant { value: self.function.empty_result()?, rows });
        }
        let runs = frames.chunk_by(|a, b| a == b).zip(0..);
        let owners: Vec<u32> = runs.flat_map(|(same, owner)| std::iter::repeat_n(owner, same.len())).collect();
        frames.dedup();
        let [only] = &frames[..] else { return self.over_distinct(&frames)?.take(&owners) };
        let mut common = self.common.lock();
        let value = match common.take().filter(|(frame, _)| frame == only) {
            Some((_, value)) => value,
            None => self.over_distinct(&frames)?.to_array()?,
        };
        *common = Some((only.clone(), value.clone()));
        Ok(Vector::Constant { value, rows })
    }

    /// Takes together the frames that start in one block and end in one.
    fn over_distinct(&self, mut frames: &[Range<usize>]) -> Result<Vector> {
        let mut results = Vec::new();
        while let Some(frame) = frames.first() {
            check_cancelled()?;
            let (first, last) = (self.args.block_of(frame.start), self.args.block_of(frame.end));
            let (start, end) = (self.args.rows_of(first).end, self.args.rows_of(last).end);
            let alike = &frames[..frames.partition_point(|frame| frame.start <= start && frame.end <= end)];
            let values = if last <= first + 1 { self.narrow(alike)? } else { self.wide(alike, first, last)? };
            frames = &frames[values.len()..];
            results.push(values);
        }
        Vector::concat(&results.iter().collect::<Vec<_>>())
    }

    fn narrow(&self, frames: &[Range<usize>]) -> Result<Vector> {
        let rows = frames[0].start..frames[frames.len() - 1].end;
        if rows.is_empty() {
            return Ok(Vector::Constant { value: self.function.empty_result()?, rows: frames.len() });
        }
        let shifted = |frame: &Range<usize>| ((frame.start - rows.start) as u32, (frame.end - rows.start) as u32);
        let (starts, ends): (Vec<_>, Vec<_>) = frames.iter().map(shifted).unzip();
        self.function.over_frames(&self.args.read(rows)?.columns, Frames { starts: &starts, ends: &ends })
    }

    /// The values of as many of the frames as there is room for.
    fn wide(&self, frames: &[Range<usize>], first: usize, last: usize) -> Result<Vector> {
        let (states, between) = (self.states()?, last - first - 1);
        let mut middle = self.accumulator(1);
        middle.merge(&states.slice(first + 1, between), Groups::Single(between))?;
        let middle = middle.export()?;
        // The three parts of each frame, and their sum.
        let (bytes, mut memory) = (4 * middle.to_data().get_slice_memory_size()?.max(1), Reservation::new(OPERATOR));
        let frames = &frames[..frames.len().min((working_bytes(8) / bytes).max(FEWEST_FRAMES))];
        memory.resize(bytes * frames.len())?;

        let (mut starts, mut ends): (Vec<_>, Vec<_>) = frames.iter().map(|frame| (frame.start, frame.end)).unzip();
        for cuts in [&mut starts, &mut ends].into_iter().filter(|cuts| cuts.first() == cuts.last()) {
            cuts.truncate(1);
        }
        starts.push(self.args.rows_of(first).end);
        ends.insert(0, self.args.rows_of(last).start);
        let left = reversed(&self.running(&reversed(&self.between_cuts(&starts)?)?, true)?)?;
        let right = self.running(&self.between_cuts(&ends)?, false)?;
        let (mut whole, each) = (self.accumulator(frames.len()), counting(frames.len()));
        for part in [left, middle, right] {
            let part = if part.len() == frames.len() { part } else { take(&part, &vec![0; frames.len()])? };
            whole.merge(&part, Groups::Each(&each))?;
        }
        whole.finish()
    }

    fn accumulator(&self, groups: usize) -> Box<dyn Accumulator> {
        let mut accumulator = self.function.accumulator();
        accumulator.grow(groups);
        accumulator
    }

    fn states(&self) -> Result<&ArrayRef> {
        let compute = || {
            let (mut states, mut memory) = (Vec::new(), Reservation::new(OPERATOR));
            for Range { start, end } in (0..self.args.blocks()).map(|block| self.args.rows_of(block)) {
                check_cancelled()?;
                let state = self.between_cuts(&[start, end])?;
                memory.grow(2 * state.to_data().get_slice_memory_size()?)?;
                states.push(state);
            }
            Ok((concat(&states, states[0].data_type())?, memory))
        };
        self.states.get_or_init(compute).as_ref().map(|(states, _)| states).map_err(Clone::clone)
    }

    /// The state of the rows from each cut to the next.
    fn between_cuts(&self, cuts: &[usize]) -> Result<ArrayRef> {
        let (mut accumulator, rows) = (self.accumulator(cuts.len() - 1), cuts[0]..cuts[cuts.len() - 1]);
        if !rows.is_empty() {
            let groups = cuts.windows(2).zip(0..).flat_map(|(cut, group)| std::iter::repeat_n(group, cut[1] - cut[0]));
            accumulator.update(&self.args.read(rows)?.columns, Groups::Each(&groups.collect::<Vec<u32>>()))?;
        }
        accumulator.export()
    }

    /// Each state merged with all before it, in linear time: the running states of pairs are those of the odd places,
    /// and lack one state of those of the even places.
    fn running(&self, states: &ArrayRef, is_reversed: bool) -> Result<ArrayRef> {
        let count = states.len() as u32;
        if count < 2 {
            return Ok(states.clone());
        }
        let merged = |groups: u32, mut parts: [(ArrayRef, &[u32]); 2]| {
            if is_reversed {
                parts.reverse();
            }
            let mut accumulator = self.accumulator(groups as usize);
            parts.iter().try_for_each(|(states, groups)| accumulator.merge(states, Groups::Each(groups)))?;
            accumulator.export()
        };
        let [even, odd]: [Vec<u32>; 2] = [0, 1].map(|first| (first..count).step_by(2).collect());
        let (each, evens) = (counting(states.len()), take(states, &even)?);
        let pairs = &each[..odd.len()];
        let pairs = merged(count / 2, [(evens.slice(0, odd.len()), pairs), (take(states, &odd)?, pairs)])?;
        let earlier: Vec<u32> = (0..count - 1).map(|place| place / 2).collect();
        merged(count, [(take(&self.running(&pairs, is_reversed)?, &earlier)?, &each[1..]), (evens, &even)])
    }
}

fn counting(count: usize) -> Vec<u32> {
    (0..count as u32).collect()
}

fn reversed(states: &ArrayRef) -> Result<ArrayRef> {
    take(states, &(0..states.len() as u32).rev().collect::<Vec<_>>())
}
