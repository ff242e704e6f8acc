//! Sorting all rows: in one piece if they fit in the cache, and a range of them at a time if not.

use std::sync::Arc;

use arrow::compute::SortOptions;

use super::exchange::{Consumer, Exchange, Partition, scatter};
use super::held::{Held, MORSEL_BATCHES, together};
use super::inputs::Inputs;
use super::partitioning::Partitioning;
use super::pipeline::{Batches, morsels, single};
use super::sink::numbered;
use super::{Context, Pipelines};
use crate::error::Result;
use crate::physical::Plan;
use crate::plan::SortKey;
use crate::runtime::Reservation;
use crate::vector::{Batch, Vector, count_bounds, sort_order};

const OPERATOR: &str = "a sort";

/// More batches than this are cut into ranges first.
const FEW_BATCHES: usize = 64;

/// Sort keys as positions in a batch.
#[derive(Clone, Default)]
pub struct Keys(pub Vec<(usize, SortOptions)>);

impl Keys {
    pub fn new(keys: &[SortKey], inputs: &mut Inputs) -> Keys {
        Keys(
            keys.iter().map(|key| (inputs.add(&key.expr), SortOptions::new(key.descending, key.nulls_first))).collect(),
        )
    }

    pub fn then_by(mut self, position: usize) -> Keys {
        self.0.push((position, SortOptions::default()));
        self
    }

    /// The column of each key.
    pub fn columns(&self, batch: &Batch) -> Batch {
        Batch::new(self.0.iter().map(|&(position, _)| batch.columns[position].clone()).collect(), batch.rows)
    }

    /// The rows of `batch` in order, with ties as they stand.
    pub fn order(&self, batch: &Batch, cx: &Context) -> Result<Vec<u32>> {
        cx.on_pool(batch.rows, || self.order_of_columns(&self.columns(batch)))
    }

    /// As [`Keys::order`], for what [`Keys::columns`] gives.
    pub fn order_of_columns(&self, keys: &Batch) -> Result<Vec<u32>> {
        sort_order(&self.with_options(keys), keys.rows)
    }

    /// For each row, how many of `bounds` it does not sort before. Those are key columns, in order.
    pub fn count_bounds(&self, bounds: &Batch, batch: &Batch) -> Result<Vec<u32>> {
        let both = Batch::concat(&[bounds.clone(), self.columns(batch)])?;
        count_bounds(&self.with_options(&both), bounds.rows, both.rows)
    }

    fn with_options(&self, keys: &Batch) -> Vec<(Vector, SortOptions)> {
        keys.columns.iter().cloned().zip(self.0.iter().map(|&(_, options)| options)).collect()
    }
}

/// Rows and their order. They are gathered as they are read.
struct Sorted {
    rows: Batch,
    order: Vec<u32>,
    batch_rows: usize,
    _memory: Reservation,
}

impl Sorted {
    fn new((mut rows, memory): (Batch, Reservation), keys: &Keys, width: usize, cx: &Context) -> Result<Arc<Sorted>> {
        let order = if rows.rows == 0 { Vec::new() } else { keys.order(&rows, cx)? };
        rows.columns.truncate(width);
        Ok(Arc::new(Sorted { rows, order, batch_rows: cx.config.batch_rows, _memory: memory }))
    }

    fn read(self: Arc<Self>, start: usize, rows: usize) -> Batches {
        let end = self.order.len().min(start.saturating_add(rows));
        let starts = (start..end).step_by(self.batch_rows);
        Box::new(starts.map(move |start| self.rows.take(&self.order[start..end.min(start + self.batch_rows)])))
    }
}

pub fn open(plan: &Plan, keys: &[SortKey], cx: &Context) -> Result<Pipelines> {
    let (mut inputs, width) = (Inputs::of_columns(&plan.output), plan.output.len());
    let keys = Keys::new(keys, &mut inputs);
    let mut held = Held::collect(inputs.open(&plan.inputs[0], cx)?, OPERATOR, cx)?;
    if held.rows() > cx.batches(FEW_BATCHES) || (!held.try_reserve_index() && held.rows() > 0) {
        return by_ranges(held, keys.then_by(inputs.types().count()), width, cx);
    }
    let sorted = Sorted::new(held.into_batch(inputs.types(), cx)?, &keys, width, cx)?;
    let morsel_rows = cx.batches(MORSEL_BATCHES);
    let count = sorted.order.len().div_ceil(morsel_rows);
    Ok(single(morsels(count, move |morsel| Ok(sorted.clone().read(morsel * morsel_rows, morsel_rows)))))
}

/// The last key is the number of a row's piece. It keeps ties in order, and spreads a common value over many ranges.
pub fn by_ranges(held: Held, keys: Keys, width: usize, cx: &Context) -> Result<Pipelines> {
    let ranges = Partitioning::by_range(&keys, held.pieces(), numbered)?;
    let (scatters, sorting) = (scatter(single(held.into_pieces(numbered)), &ranges, false, OPERATOR, cx)?, cx.clone());
    let compute = move |mut sides: Partition| {
        let rows = together(sides.remove(0), std::iter::empty(), OPERATOR, &sorting)?;
        Ok(Sorted::new(rows, &keys, width, &sorting)?.read(0, usize::MAX))
    };
    let consumer = Consumer { operator: OPERATOR, held_sides: 1, compute: Arc::new(compute) };
    Ok(Exchange::new(vec![scatters], consumer, cx)?.into_pipeline())
}
