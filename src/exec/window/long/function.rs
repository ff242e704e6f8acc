//! One window function: what it keeps of each block, and then its values for any block.

use std::ops::Range;

use arrow::array::{BooleanBufferBuilder, new_null_array};

use super::aggregate::FrameAggregate;
use super::bound::Bound;
use super::marks::{Marks, Noticed};
use super::tape::Tape;
use super::{Block, OPERATOR};
use crate::error::Result;
use crate::eval::Evaluator;
use crate::functions::aggregate::Frames;
use crate::functions::window::{Place, Reach, Runs, Ties, WindowInput, WindowKernel};
use crate::plan::{ColumnId, SortKey, WindowCall, WindowFunction};
use crate::runtime::{Reservation, SpillFile};
use crate::vector::{Batch, Vector, filled, set_rows};

pub struct Recorder<'a> {
    function: &'a WindowFunction,
    args: Evaluator,
    filter: Option<Evaluator>,
    /// The rows that pass the filter, or whose value is not NULL, if the function looks at no others.
    noticed: Option<BooleanBufferBuilder>,
    /// An aggregate's has only the rows that pass its filter.
    tape: Tape,
    frame: [Bound; 2],
}

pub struct Function {
    kind: Kind,
    noticed: Noticed,
    frame: [Bound; 2],
}

enum Kind {
    Aggregate(FrameAggregate),
    Builtin(WindowKernel, Tape),
}

impl<'a> Recorder<'a> {
    pub fn new(call: &'a WindowCall, order: &[SortKey], layout: &[ColumnId]) -> Result<Recorder<'a>> {
        let (args, filter, skips_rows) = match &call.function {
            WindowFunction::Aggregate(call) => (&call.args[..], call.filter.as_ref(), call.filter.is_some()),
            WindowFunction::Builtin { function, args } => match function.reach {
                Reach::Place(_) => (&[][..], None, false),
                Reach::Neighbours { skips_nulls, .. } | Reach::InFrame { skips_nulls, .. } => {
                    (&args[..], None, skips_nulls)
                }
            },
        };
        Ok(Recorder {
            function: &call.function,
            args: Evaluator::new(args, layout)?,
            filter: filter.map(|filter| Evaluator::new([filter], layout)).transpose()?,
            noticed: skips_rows.then(|| BooleanBufferBuilder::new(0)),
            tape: Tape::default(),
            frame: [Bound::new(&call.frame.start, order, layout)?, Bound::new(&call.frame.end, order, layout)?],
        })
    }

    pub fn record(&mut self, rows: &Batch, file: &mut SpillFile) -> Result<()> {
        self.frame.iter_mut().try_for_each(|bound| bound.record(rows, file))?;
        let passing = self.filter.as_ref().map(|filter| filter.test(rows)).transpose()?;
        let rows = passing.as_ref().map_or_else(|| Ok(rows.clone()), |passing| rows.take(&set_rows(passing)))?;
        let args = Batch::new(self.args.evaluate(&rows)?, rows.rows);
        if let Some(noticed) = &mut self.noticed {
            let valid = || args.columns[0].nulls().map_or(filled(args.rows, true), |nulls| nulls.into_inner());
            noticed.append_buffer(&passing.unwrap_or_else(valid));
        }
        self.tape.push(args, file)
    }

    pub fn finish(self) -> Function {
        let kind = match self.function {
            WindowFunction::Aggregate(call) => {
                Kind::Aggregate(FrameAggregate::new((*call.function).clone(), self.tape))
            }
            WindowFunction::Builtin { function, .. } => Kind::Builtin((**function).clone(), self.tape),
        };
        Function { kind, noticed: Noticed(self.noticed.map(|mut bits| Marks::new(&bits.finish()))), frame: self.frame }
    }
}

impl Function {
    pub fn compute(&self, block: &Block) -> Result<Vector> {
        match &self.kind {
            Kind::Aggregate(aggregate) => aggregate.over(self.frames(block)?),
            Kind::Builtin(kernel, args) => match &kernel.reach {
                Reach::Place(value) => Ok(value(&places(block))),
                Reach::Neighbours { shift, .. } => self.among_neighbours(kernel, args, *shift, block),
                Reach::InFrame { skipped, .. } => self.in_frame(kernel, args, *skipped, block),
            },
        }
    }

    /// The frame of each row, in which only the rows that the function notices count.
    fn frames(&self, block: &Block) -> Result<Vec<Range<usize>>> {
        let bounds = self.frame[0].find(block, false)?.into_iter().zip(self.frame[1].find(block, true)?);
        Ok(bounds.map(|(start, end)| self.noticed.before(start)..self.noticed.before(end.max(start))).collect())
    }

    /// Applies the function to the block and the rows beside it that it reaches, as if those were all.
    fn among_neighbours(&self, kernel: &WindowKernel, args: &Tape, shift: i64, block: &Block) -> Result<Vector> {
        let (Range { start, end }, partitions) = (block.places.clone(), &block.window.partitions);
        let (back, ahead) = ((-shift).max(0) as usize, shift.max(0) as usize);
        let [lowest, first, last, highest] =
            [partitions.run_at(start).start, start, end, partitions.run_at(end - 1).end]
                .map(|row| self.noticed.before(row));
        let (before, after) = (first.saturating_sub(back).max(lowest)..first, last..highest.min(last + ahead));
        let (skipped, mut memory) = (before.len(), Reservation::new(OPERATOR));
        memory.resize((before.len() + after.len()) * (2 * args.bytes_per_row() + size_of::<usize>()))?;
        let row = |count| self.noticed.after(count);
        let args = args.take(&before.map(row).chain(start..end).chain(after.map(row)).collect::<Vec<_>>())?;
        let firsts = block.partitions().zip(start..).filter(|(partition, row)| partition.start == *row && *row > start);
        let starts: Vec<u32> = [0].into_iter().chain(firsts.map(|(_, row)| (skipped + row - start) as u32)).collect();
        let (partitions, frames) = (Runs { starts: &starts, rows: args.rows }, Frames { starts: &[], ends: &[] });
        let values = kernel.apply(&WindowInput { args: &args.columns, partitions, peers: partitions, frames })?;
        Ok(values.slice(skipped, end - start))
    }

    fn in_frame(&self, kernel: &WindowKernel, args: &Tape, skipped: usize, block: &Block) -> Result<Vector> {
        let (frames, mut rows) = (self.frames(block)?, Vec::new());
        let mut slot = |frame: &Range<usize>| {
            let Some(count) = frame.clone().nth(skipped) else { return 0 };
            rows.push(self.noticed.after(count));
            rows.len() as u32
        };
        let slots: Vec<u32> = frames.iter().map(&mut slot).collect();
        let null = Vector::Flat(new_null_array(&kernel.ty.to_arrow(), 1));
        let values = if rows.is_empty() { null } else { Vector::concat(&[&null, &args.take(&rows)?.columns[0]])? };
        values.take(&slots)
    }
}

fn places(block: &Block) -> Vec<Place> {
    let place = |(row, (partition, peers)): (usize, (Range<usize>, Range<usize>))| {
        let within = |row: usize| (row - partition.start) as u32;
        let number = (block.window.peers.before(row + 1) - block.window.peers.before(partition.start)) as u32;
        let ties = Ties { rows: within(peers.start)..within(peers.end), number, partition_rows: within(partition.end) };
        Place { row: within(row), ties }
    };
    block.places.clone().zip(block.partitions().zip(block.peers())).map(place).collect()
}
