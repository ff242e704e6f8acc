//! The window operator: it brings each partition together, sorts it and finds its peers.

mod compute;
mod frames;
mod long;
mod rank_limit;

use std::sync::Arc;

use arrow::array::Int32Array;
use arrow::buffer::BooleanBuffer;
use long::LongWindow;
use rank_limit::RankLimit;

use super::exchange::{Consumer, Exchange, Partition, scatter};
use super::held::{Held, permute, pipeline_of};
use super::inputs::{Inputs, positions};
use super::partitioning::Partitioning;
use super::piece::Piece;
use super::pipeline::{Batches, lazily, morsels, single, slices, transformed};
use super::sort::{Keys, by_ranges};
use super::{Context, Pipelines};
use crate::error::Result;
use crate::physical::{Plan, Window};
use crate::plan::{ColumnId, Comparison, SortKey, WindowCall};
use crate::vector::{Batch, KeyTable, Vector, compare, filled, set_rows};

const OPERATOR: &str = "a window";

struct Windowing {
    /// The first columns of the rows. The keys that are computed follow them, up to `width`.
    layout: Vec<ColumnId>,
    width: usize,
    partition: Vec<usize>,
    keys: Keys,
    order: Vec<SortKey>,
    functions: Vec<WindowCall>,
    /// Positions among the columns of `layout` and those of the functions.
    output: Vec<usize>,
    cx: Context,
}

pub fn open(plan: &Plan, window: &Window, cx: &Context) -> Result<Pipelines> {
    let input = &plan.inputs[0];
    let mut inputs = Inputs::of_columns(&input.output);
    let all_columns: Vec<_> = input.output.iter().chain(window.functions.iter().map(|f| &f.column)).cloned().collect();
    let windowing = Arc::new(Windowing {
        layout: input.layout(),
        partition: window.partition.iter().map(|key| inputs.add(key)).collect(),
        keys: Keys::new(&window.order, &mut inputs),
        width: inputs.types().count(),
        order: window.order.clone(),
        functions: window.functions.iter().map(|function| function.expr.clone()).collect(),
        output: positions(&plan.output, &all_columns)?,
        cx: cx.clone(),
    });
    let mut rows = inputs.open(input, cx)?;
    if let (Some(limit @ 1..=rank_limit::MAX_LIMIT), Some(&first)) = (window.limit, windowing.keys.0.first()) {
        rows = transformed(rows, RankLimit::new(windowing.partition.clone(), first, limit), cx);
    }
    if windowing.partition.is_empty() {
        return windowing.of_all_rows(Held::collect(rows, OPERATOR, cx)?);
    }
    let scatters = scatter(rows, &Partitioning::by_columns(windowing.partition.clone()), true, OPERATOR, cx)?;
    let compute = move |mut sides: Partition| windowing.clone().of_partitions(sides.remove(0));
    let consumer = Consumer { operator: OPERATOR, held_sides: 1, compute: Arc::new(compute) };
    Exchange::new(vec![scatters], consumer, cx)?.into_shared_pipeline()
}

impl Windowing {
    fn of_all_rows(self: Arc<Self>, mut rows: Held) -> Result<Pipelines> {
        if rows.try_reserve_index() {
            return Ok(pipeline_of([self.in_memory(rows)?], &self.cx));
        }
        let window = self.sorted_on_disk(rows)?;
        Ok(single(morsels(window.blocks(), move |block| self.read(&window, block))))
    }

    fn of_partitions(self: Arc<Self>, pieces: Vec<Piece>) -> Result<Batches> {
        let mut rows = Held::of(pieces, OPERATOR);
        if rows.try_reserve_index() {
            return Ok(slices(self.in_memory(rows)?, self.cx.config.batch_rows));
        }
        let window = Arc::new(self.sorted_on_disk(rows)?);
        Ok(Box::new((0..window.blocks()).flat_map(move |block| {
            let (windowing, window) = (self.clone(), window.clone());
            lazily(move || windowing.read(&window, block))
        })))
    }

    fn sorted_on_disk(&self, mut rows: Held) -> Result<LongWindow> {
        let mut keys = self.partition.iter().fold(Keys::default(), |keys, &position| keys.then_by(position));
        keys.0.extend(&self.keys.0);
        if !keys.0.is_empty() && rows.rows() > 0 {
            let sorted = by_ranges(rows, keys.then_by(self.width), self.width, &self.cx)?;
            rows = Held::collect(sorted, OPERATOR, &self.cx)?;
        }
        LongWindow::new(rows, self)
    }

    fn read(&self, window: &LongWindow, block: usize) -> Result<Batches> {
        Ok(slices(window.compute(block, self.layout.len())?.project(&self.output), self.cx.config.batch_rows))
    }

    fn in_memory(&self, rows: Held) -> Result<Batch> {
        if rows.rows() == 0 {
            return Ok(Batch::default());
        }
        let (mut rows, _memory) = rows.into_batch(std::iter::empty(), &self.cx)?;
        let width = self.width;
        // Partitions need only be together, and their numbers sort faster than their keys.
        let mut keys = Keys::default();
        if !self.partition.is_empty() {
            let ids = KeyTable::build(&rows.project(&self.partition).columns)?.1;
            rows.columns
                .push(Vector::Flat(Arc::new(Int32Array::from_iter_values(ids.into_iter().map(u32::cast_signed)))));
            keys = keys.then_by(width);
        }
        keys.0.extend(&self.keys.0);
        let order = keys.order(&rows, &self.cx)?;
        let mut rows = permute(rows, &order, &self.cx)?;

        let same_partition = same_as_next(&rows.columns[width..], filled(rows.rows - 1, true))?;
        let mut peers = Vec::new();
        if compute::needs_peers(&self.functions) {
            peers = starts(&same_as_next(&self.keys.columns(&rows).columns, same_partition.clone())?);
        }
        rows.columns.truncate(self.layout.len());
        let partitions = starts(&same_partition);
        let compute = || compute::compute(&self.functions, &self.order, &self.layout, &rows, &partitions, &peers);
        let results = self.cx.on_pool(rows.rows, compute)?;
        rows.columns.extend(results);
        Ok(rows.project(&self.output))
    }
}

/// Those of the rows that `among` marks in which all columns equal the next row's.
fn same_as_next(columns: &[Vector], among: BooleanBuffer) -> Result<BooleanBuffer> {
    columns.iter().try_fold(among, |same, column| {
        let equal = compare(Comparison::NullSafeEq, &column.slice(0, same.len()), &column.slice(1, same.len()))?;
        Ok(&same & &equal.rows_that_are(true))
    })
}

/// The first row of each run.
fn starts(same_as_next: &BooleanBuffer) -> Vec<u32> {
    [0].into_iter().chain(set_rows(&!same_as_next).into_iter().map(|last| last + 1)).collect()
}
