//! The window operator: it brings each partition together, sorts it and finds its peers.

use std::sync::Arc;

use arrow::array::Int64Array;
use arrow::buffer::BooleanBuffer;

use super::exchange::{Exchange, Scatter, by_partition};
use super::held::{concat, permute};
use super::inputs::{Inputs, positions};
use super::sink::{Sink, drain, numbered};
use super::sort::Keys;
use super::{Context, Pipelines, window};
use crate::error::Result;
use crate::physical::{Plan, Window};
use crate::plan::{ColumnId, Comparison, SortKey, WindowCall};
use crate::vector::{Batch, KeyTable, Vector, compare, filled, set_rows};

struct Windowing {
    /// The first columns of the rows. The keys that are computed follow them, and then the morsel's number.
    layout: Vec<ColumnId>,
    partition: Vec<usize>,
    keys: Keys,
    order: Vec<SortKey>,
    functions: Vec<WindowCall>,
    /// Positions among the columns of `layout` and those of the functions.
    output: Vec<usize>,
    cx: Context,
}

struct Partitioner<'a> {
    scatter: Scatter,
    keys: &'a [usize],
}

impl Sink for Partitioner<'_> {
    fn push(&mut self, batch: Batch, morsel: usize) -> Result<()> {
        let keys = batch.project(self.keys).columns;
        self.scatter.push(numbered(batch, morsel), &keys)
    }
}

pub fn open(plan: &Plan, window: &Window, cx: &Context) -> Result<Pipelines> {
    let input = &plan.inputs[0];
    let mut inputs = Inputs::of_columns(&input.output);
    let all_columns: Vec<_> = input.output.iter().chain(window.functions.iter().map(|f| &f.column)).cloned().collect();
    let windowing = Windowing {
        layout: input.layout(),
        partition: window.partition.iter().map(|key| inputs.add(key)).collect(),
        keys: Keys::new(&window.order, &mut inputs),
        order: window.order.clone(),
        functions: window.functions.iter().map(|function| function.expr.clone()).collect(),
        output: positions(&plan.output, &all_columns)?,
        cx: cx.clone(),
    };
    let new_sink = || Partitioner { scatter: Scatter::new("a window", cx), keys: &windowing.partition };
    let scatters: Vec<_> = drain(inputs.open(input, cx)?, cx, new_sink)?.into_iter().map(|sink| sink.scatter).collect();
    let is_cut = !window.partition.is_empty() && Exchange::should_cut(&scatters, cx);
    let exchange = Exchange::new(scatters, is_cut, cx)?;
    by_partition(exchange.partitions(), cx, move |partition| windowing.compute(exchange.partition(partition)))
}

impl Windowing {
    fn compute(&self, pieces: Vec<Batch>) -> Result<Batch> {
        if pieces.is_empty() {
            return Ok(Batch::default());
        }
        let mut rows = concat(pieces, std::iter::empty(), &self.cx)?;
        let morsel = rows.columns.len() - 1;
        // Partitions need only be together, and their numbers sort faster than their keys.
        let mut keys = Keys::default();
        if !self.partition.is_empty() {
            let ids = KeyTable::build(&rows.project(&self.partition).columns)?.1;
            rows.columns.push(Vector::Flat(Arc::new(Int64Array::from_iter_values(ids.into_iter().map(i64::from)))));
            keys = keys.then_by(morsel + 1);
        }
        keys.0.extend(&self.keys.0);
        let order = keys.then_by(morsel).order(&rows, &self.cx)?;
        rows.columns.remove(morsel);
        let mut rows = permute(rows, &order, &self.cx)?;

        let same_partition = same_as_next(&rows.columns[morsel..], filled(rows.rows - 1, true))?;
        let sort_keys: Vec<_> = self.keys.0.iter().map(|&(position, _)| rows.columns[position].clone()).collect();
        let mut peers = Vec::new();
        if window::needs_peers(&self.functions) {
            peers = starts(&same_as_next(&sort_keys, same_partition.clone())?);
        }
        rows.columns.truncate(self.layout.len());
        let partitions = starts(&same_partition);
        let compute = || window::compute(&self.functions, &self.order, &self.layout, &rows, &partitions, &peers);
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
