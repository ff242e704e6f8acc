//! The one interface of an aggregate, which grouping and windows both use.

use std::fmt;
use std::sync::Arc;

use arrow::array::ArrayRef;
use arrow::buffer::NullBuffer;

use super::{Frames, frame_tree};
use crate::error::Result;
use crate::types::Type;
use crate::vector::Vector;

/// Which group each row of a batch belongs to.
#[derive(Clone, Copy)]
pub enum Groups<'a> {
    /// This many rows, all in group 0.
    Single(usize),
    /// A group for each row.
    Each(&'a [u32]),
}

impl Groups<'_> {
    pub fn rows(self) -> usize {
        match self {
            Groups::Single(rows) => rows,
            Groups::Each(ids) => ids.len(),
        }
    }

    #[inline]
    pub fn of_row(self, row: usize) -> u32 {
        if let Groups::Each(ids) = self { ids[row] } else { 0 }
    }

    /// Visits `(row, group)` in row order, leaving out the rows that `nulls` marks NULL.
    #[inline]
    pub fn for_each(self, nulls: Option<&NullBuffer>, mut visit: impl FnMut(usize, usize)) {
        match (self, nulls) {
            (Groups::Single(rows), None) => (0..rows).for_each(|row| visit(row, 0)),
            (Groups::Single(_), Some(nulls)) => nulls.valid_indices().for_each(|row| visit(row, 0)),
            (Groups::Each(ids), None) => ids.iter().enumerate().for_each(|(row, &id)| visit(row, id as usize)),
            (Groups::Each(ids), Some(nulls)) => nulls.valid_indices().for_each(|row| visit(row, ids[row] as usize)),
        }
    }
}

/// The running states of one aggregate for groups numbered from 0.
pub trait Accumulator: Send {
    /// Adds empty groups until there are `groups`.
    fn grow(&mut self, groups: usize);

    /// Folds in rows of arguments, which come in any form of [`Vector`].
    fn update(&mut self, args: &[Vector], groups: Groups) -> Result<()>;

    /// Folds in rows of exported state. For an order-sensitive aggregate they count as coming after what it has.
    fn merge(&mut self, states: &ArrayRef, groups: Groups) -> Result<()>;

    /// Starting from no groups, makes one for each frame over the rows of `args`. It does nothing and returns false if
    /// it knows no faster way than `update` and `merge`. Only `finish` may follow.
    fn update_frames(&mut self, _args: &[Vector], _frames: Frames) -> Result<bool> {
        Ok(false)
    }

    /// The state of each group as a row of plain Arrow, always of the same type. No groups remain.
    fn export(&mut self) -> Result<ArrayRef>;

    /// As [`Accumulator::export`], in any form that stands for that array.
    fn export_compact(&mut self) -> Result<Vector> {
        self.export().map(Vector::Flat)
    }

    /// As [`Accumulator::merge`], for states in any form.
    fn merge_compact(&mut self, states: &Vector, groups: Groups) -> Result<()> {
        self.merge(&states.to_array()?, groups)
    }

    /// As [`Accumulator::export`] for a lone group, as states to be merged in turn. A state that grows with its rows
    /// need not be copied together then.
    fn export_in_parts(&mut self) -> Result<Vec<ArrayRef>> {
        Ok(vec![self.export()?])
    }

    /// The result for each group. No groups remain.
    fn finish(&mut self) -> Result<Vector>;

    /// About how much memory the states hold. It takes constant time.
    fn bytes(&self) -> usize;
}

/// An aggregate function bound to its argument types.
#[derive(Clone)]
pub struct Aggregator {
    pub ty: Type,
    /// Repeating a row does not change the result, as with `min`, so DISTINCT means nothing.
    pub ignores_duplicates: bool,
    /// The result depends on the order of the rows, as with `first` and `collect_list`.
    pub order_sensitive: bool,
    /// Spark refuses the call with DISTINCT.
    pub refuses_distinct: bool,
    /// Spark refuses the call over a window that has an ORDER BY, or a frame other than the whole partition.
    pub refuses_frames: bool,
    create: Arc<dyn Fn() -> Box<dyn Accumulator> + Send + Sync>,
    slide: Option<Arc<Slide>>,
}

type Slide = dyn Fn(&[Vector], Frames) -> Result<Vector> + Send + Sync;
type Prepare = dyn Fn(&[Vector]) -> Result<Vec<Vector>> + Send + Sync;

impl Aggregator {
    pub fn new<A: Accumulator + 'static>(ty: Type, create: impl Fn() -> A + Send + Sync + 'static) -> Aggregator {
        let create = Arc::new(move || Box::new(create()) as Box<dyn Accumulator>);
        Aggregator {
            ty,
            ignores_duplicates: false,
            order_sensitive: false,
            refuses_distinct: false,
            refuses_frames: false,
            create,
            slide: None,
        }
    }

    pub(super) fn ignoring_duplicates(self) -> Aggregator {
        Aggregator { ignores_duplicates: true, ..self }
    }

    pub(super) fn in_row_order(self) -> Aggregator {
        Aggregator { order_sensitive: true, ..self }
    }

    pub(super) fn refusing_distinct(self) -> Aggregator {
        Aggregator { refuses_distinct: true, ..self }
    }

    pub(super) fn refusing_frames(self) -> Aggregator {
        Aggregator { refuses_frames: true, ..self }
    }

    /// Passes each batch of arguments through `prepare` on its way to the accumulator.
    pub(super) fn preparing(
        self,
        prepare: impl Fn(&[Vector]) -> Result<Vec<Vector>> + Send + Sync + 'static,
    ) -> Aggregator {
        let (inner, prepare): (_, Arc<Prepare>) = (self.create, Arc::new(prepare));
        Aggregator { create: Arc::new(move || Box::new(Prepared { inner: inner(), prepare: prepare.clone() })), ..self }
    }

    /// Gives an aggregate whose state grows with its rows a way to compute wide frames by adding and removing rows.
    pub(super) fn sliding(
        self,
        slide: impl Fn(&[Vector], Frames) -> Result<Vector> + Send + Sync + 'static,
    ) -> Aggregator {
        Aggregator { slide: Some(Arc::new(slide)), ..self }
    }

    /// The result for each frame over the rows of `args`.
    pub fn over_frames(&self, args: &[Vector], frames: Frames) -> Result<Vector> {
        frames.in_runs(args, &|args, frames| {
            let mut accumulator = self.accumulator();
            if accumulator.update_frames(args, frames)? {
                return accumulator.finish();
            }
            match &self.slide {
                Some(slide) if frames.widest() > frame_tree::FANOUT => slide(args, frames),
                _ => frame_tree::aggregate(self, args, frames),
            }
        })
    }

    /// An accumulator with no groups.
    pub fn accumulator(&self) -> Box<dyn Accumulator> {
        (self.create)()
    }

    /// The result over no rows, as an array of one row.
    pub fn empty_result(&self) -> Result<ArrayRef> {
        let mut accumulator = self.accumulator();
        accumulator.grow(1);
        accumulator.finish()?.to_array()
    }
}

impl fmt::Debug for Aggregator {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Aggregator({})", self.ty)
    }
}

struct Prepared {
    inner: Box<dyn Accumulator>,
    prepare: Arc<Prepare>,
}

impl Accumulator for Prepared {
    fn grow(&mut self, groups: usize) {
        self.inner.grow(groups);
    }

    fn update(&mut self, args: &[Vector], groups: Groups) -> Result<()> {
        self.inner.update(&(self.prepare)(args)?, groups)
    }

    fn merge(&mut self, states: &ArrayRef, groups: Groups) -> Result<()> {
        self.inner.merge(states, groups)
    }

    fn update_frames(&mut self, args: &[Vector], frames: Frames) -> Result<bool> {
        self.inner.update_frames(&(self.prepare)(args)?, frames)
    }

    fn export(&mut self) -> Result<ArrayRef> {
        self.inner.export()
    }

    fn export_in_parts(&mut self) -> Result<Vec<ArrayRef>> {
        self.inner.export_in_parts()
    }

    fn finish(&mut self) -> Result<Vector> {
        self.inner.finish()
    }

    fn bytes(&self) -> usize {
        self.inner.bytes()
    }
}
