//! Window functions over sorted partitions.

use arrow::array::new_empty_array;

use super::frames::{FrameSet, Unit};
use crate::error::{Result, bail};
use crate::eval::Evaluator;
use crate::functions::aggregate::{Frames, Groups, Kept};
use crate::functions::window::{Runs, WindowInput};
use crate::plan::{AggregateCall, ColumnId, Expr, Frame, SortKey, WindowCall, WindowFunction};
use crate::vector::{Batch, Vector, gather};

/// Ranks are INTs.
const MAX_ROWS: usize = i32::MAX as usize;

/// Whether [`compute`] reads `peer_starts`.
pub fn needs_peers(functions: &[WindowCall]) -> bool {
    functions.iter().any(|call| match &call.function {
        WindowFunction::Builtin { function, .. } if !function.uses_frame => function.uses_peers,
        _ => Unit::of(&call.frame) == Unit::Peers,
    })
}

/// Refuses what cannot be computed over so many rows together.
pub fn check(functions: &[WindowCall], rows: usize) -> Result<()> {
    if rows > MAX_ROWS {
        bail!(LIMIT_EXCEEDED, "a window partition cannot have more than {MAX_ROWS} rows");
    }
    for call in functions {
        if let WindowFunction::Aggregate(AggregateCall { function, distinct: true, .. }) = &call.function
            && !function.ignores_duplicates
        {
            bail!(DISTINCT_WINDOW_FUNCTION_UNSUPPORTED, "`{}` cannot take DISTINCT over a window", function.name);
        }
    }
    Ok(())
}

/// A column for each function, over `rows`, which are whole partitions in sorted order. `partition_starts` has the
/// first row of each partition, and `peer_starts` that of each run of rows in a partition that tie in `order`.
pub fn compute(
    functions: &[WindowCall],
    order: &[SortKey],
    layout: &[ColumnId],
    rows: &Batch,
    partition_starts: &[u32],
    peer_starts: &[u32],
) -> Result<Vec<Vector>> {
    check(functions, rows.rows)?;
    let runs = |starts| Runs { starts, rows: rows.rows };
    let window = Window { order, layout, rows, partitions: runs(partition_starts), peers: runs(peer_starts) };
    let mut frames = FrameCache(Vec::new());
    functions.iter().map(|call| window.call(call, &mut frames)).collect()
}

pub(super) struct Window<'a> {
    pub order: &'a [SortKey],
    pub layout: &'a [ColumnId],
    pub rows: &'a Batch,
    pub partitions: Runs<'a>,
    pub peers: Runs<'a>,
}

/// Functions often share a frame.
struct FrameCache<'a>(Vec<(&'a Frame, FrameSet)>);

impl<'a> FrameCache<'a> {
    fn get(&mut self, frame: &'a Frame, window: &Window) -> Result<&FrameSet> {
        let index = self.0.iter().position(|(known, _)| *known == frame).unwrap_or(self.0.len());
        if index == self.0.len() {
            self.0.push((frame, FrameSet::new(frame, window)?));
        }
        Ok(&self.0[index].1)
    }
}

impl Window<'_> {
    pub fn evaluate<'e>(&self, exprs: impl IntoIterator<Item = &'e Expr>, rows: &Batch) -> Result<Vec<Vector>> {
        Evaluator::new(exprs, self.layout)?.evaluate(rows)
    }

    fn call<'c>(&self, call: &'c WindowCall, frames: &mut FrameCache<'c>) -> Result<Vector> {
        match &call.function {
            WindowFunction::Aggregate(AggregateCall { function, .. }) if self.rows.rows == 0 => {
                Ok(new_empty_array(&function.ty.to_arrow()).into())
            }
            WindowFunction::Aggregate(aggregate) => {
                let frames = frames.get(&call.frame, self)?;
                frames.spread(self.aggregate(aggregate, frames)?)
            }
            WindowFunction::Builtin { function, args } => {
                let (args, no_frames) = (&self.evaluate(args, self.rows)?, Frames { starts: &[], ends: &[] });
                let input = WindowInput { args, partitions: self.partitions, peers: self.peers, frames: no_frames };
                if !function.uses_frame {
                    return function.apply(&input);
                }
                let frames = frames.get(&call.frame, self)?;
                frames.spread(function.apply(&WindowInput { frames: frames.frames(), ..input })?)
            }
        }
    }

    /// A value for each of `frames`.
    fn aggregate(&self, call: &AggregateCall, frames: &FrameSet) -> Result<Vector> {
        let passes = |filter| Evaluator::new([filter], self.layout)?.test(self.rows);
        let kept = call.filter.as_ref().map(passes).transpose()?.as_ref().map(Kept::new);
        let args = match &kept {
            Some(kept) => self.evaluate(&call.args, &self.rows.take(&kept.rows)?)?,
            None => self.evaluate(&call.args, self.rows)?,
        };
        if frames.unit == Unit::Partition {
            return self.aggregate_partitions(call, &args, kept.as_ref(), &frames.owners);
        }
        let Frames { starts, ends } = frames.frames();
        match kept {
            None => call.function.over_frames(&args, Frames { starts, ends }),
            Some(kept) => {
                let renumber = |rows: &[u32]| rows.iter().map(|&row| kept.before(row) as u32).collect::<Vec<_>>();
                call.function.over_frames(&args, Frames { starts: &renumber(starts), ends: &renumber(ends) })
            }
        }
    }

    fn aggregate_partitions(
        &self,
        call: &AggregateCall,
        args: &[Vector],
        kept: Option<&Kept>,
        owners: &[u32],
    ) -> Result<Vector> {
        let kept_owners = kept.map(|kept| gather(owners, &kept.rows));
        let owners = kept_owners.as_deref().unwrap_or(owners);
        let groups = if self.partitions.len() == 1 { Groups::Single(owners.len()) } else { Groups::Each(owners) };
        let mut accumulator = call.function.accumulator();
        accumulator.grow(self.partitions.len());
        accumulator.update(args, groups)?;
        accumulator.finish()
    }
}
