//! Hash aggregation: each worker aggregates its rows, and an exchange brings the states of each group together.

mod groups;
mod partial;
mod runs;

use std::sync::Arc;

use arrow::datatypes::DataType;
use groups::GroupTable;
use partial::Partial;
use runs::Runs;

use super::exchange::{Exchange, by_partition};
use super::held::concat;
use super::inputs::Inputs;
use super::sink::drain;
use super::sort::Keys;
use super::{Context, Pipelines};
use crate::error::Result;
use crate::functions::Aggregator;
use crate::physical::{Aggregate, Plan};
use crate::plan::Bound;
use crate::vector::Batch;

/// An aggregate over batches that start with its keys.
struct Grouping {
    keys: Vec<DataType>,
    calls: Vec<Call>,
    /// Whether a result depends on the order of the rows.
    is_ordered: bool,
}

struct Call {
    function: Bound<Aggregator>,
    args: Vec<usize>,
    filter: Option<usize>,
}

pub fn open(plan: &Plan, aggregate: &Aggregate, cx: &Context) -> Result<Pipelines> {
    let mut inputs = Inputs::new(aggregate.keys.iter().map(|key| key.expr.clone()));
    let calls = aggregate.aggregates.iter().map(|call| Call {
        function: call.expr.function.clone(),
        args: call.expr.args.iter().map(|arg| inputs.add(arg)).collect(),
        filter: call.expr.filter.as_ref().map(|filter| inputs.add(filter)),
    });
    let grouping = Arc::new(Grouping {
        calls: calls.collect(),
        keys: aggregate.keys.iter().map(|key| key.expr.ty().to_arrow()).collect(),
        is_ordered: aggregate.aggregates.iter().any(|call| call.expr.function.order_sensitive),
    });
    let mut partials = drain(inputs.open(&plan.inputs[0], cx)?, cx, || Partial::new(&grouping, cx))?;
    if let [only] = &mut partials[..]
        && let Some(result) = only.finish_alone()?
    {
        return by_partition(1, cx, move |_| Ok(result.clone()));
    }
    let groups = partials.iter().map(Partial::groups).sum();
    let all_ascend = partials.iter().all(Partial::has_only_ascended);
    let outputs = cx.map(groups, partials, |partial| partial.finish(all_ascend))?;
    if all_ascend {
        let runs = Runs::new(outputs.into_iter().map(|output| (output.runs, output.memory)), cx);
        return by_partition(runs.partitions(), cx, move |part| grouping.merge(runs.partition(part), Vec::new()));
    }
    let (states, rows): (Vec<_>, Vec<_>) = outputs.into_iter().map(|output| (output.states, output.rows)).unzip();
    let is_cut = !grouping.keys.is_empty() && Exchange::should_cut(states.iter().chain(&rows), cx);
    let (states, rows) = (Exchange::new(states, is_cut, cx)?, Exchange::new(rows, is_cut, cx)?);
    let merging = cx.clone();
    by_partition(states.partitions(), cx, move |partition| {
        let states = grouping.in_row_order(states.partition(partition), &merging)?;
        grouping.merge(states, rows.partition(partition))
    })
}

impl Grouping {
    /// The results of the groups that these states and rows belong to.
    fn merge(&self, states: Vec<Batch>, rows: Vec<Batch>) -> Result<Batch> {
        let mut table = GroupTable::new(self);
        states.iter().try_for_each(|states| table.merge(states))?;
        rows.iter().try_for_each(|rows| table.update(rows))?;
        table.finish()
    }

    /// Where order matters, states carry their morsel's number.
    fn in_row_order(&self, states: Vec<Batch>, cx: &Context) -> Result<Vec<Batch>> {
        if !self.is_ordered || states.len() < 2 {
            return Ok(states);
        }
        let all = concat(states, std::iter::empty(), cx)?;
        Ok(vec![all.take(&Keys::default().then_by(all.columns.len() - 1).order(&all, cx)?)?])
    }
}
