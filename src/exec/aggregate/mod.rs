//! Hash aggregation: each worker aggregates its rows, and an exchange brings the states of each group together.

mod frozen;
mod groups;
mod limit;
mod partial;
mod runs;

use std::sync::Arc;

use arrow::datatypes::DataType;
use groups::GroupTable;
use partial::Partial;

use super::exchange::{Consumer, Exchange, Partition};
use super::held::pipeline_of;
use super::inputs::Inputs;
use super::piece::{self, Piece};
use super::pipeline::{Batches, slices};
use super::sink::drain;
use super::{Context, Pipelines};
use crate::error::Result;
use crate::functions::Aggregator;
use crate::physical::{Aggregate, Plan};
use crate::plan::Bound;
use crate::runtime::Reservation;

const OPERATOR: &str = "an aggregate";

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
    let rows = limit::apply(inputs.open(&plan.inputs[0], cx)?, aggregate, cx);
    let mut partials = drain(rows, cx, || Partial::new(&grouping, cx))?;
    if let Some(result) = Partial::finish_together(&mut partials)? {
        return Ok(pipeline_of([result], cx));
    }
    let runs = partials.iter_mut().map(Partial::take_runs).collect::<Result<Vec<_>>>()?;
    let chains = runs::chains(runs.into_iter().flatten().collect());
    if partials.iter().all(Partial::is_empty) && runs::are_short(&chains, cx) {
        return Ok(runs::finish(chains, cx));
    }
    let (mut shares, runs): (Vec<_>, _) =
        (partials.into_iter().map(|partial| (partial, Vec::new())).collect(), chains.into_iter().flatten());
    (0..shares.len()).cycle().zip(runs).for_each(|(share, run)| shares[share].1.push(run));
    let groups = shares.iter().map(|(partial, runs)| partial.groups() + runs.len() * cx.batches(1)).sum();
    let (states, rows) = cx.map(groups, shares, |(partial, runs)| partial.finish(runs))?.into_iter().unzip();
    let merging = cx.clone();
    let compute = move |mut sides: Partition| grouping.merge(sides.remove(0), sides.remove(0), &merging);
    let consumer = Consumer { operator: OPERATOR, held_sides: 2, compute: Arc::new(compute) };
    Exchange::new(vec![states, rows], consumer, cx)?.into_shared_pipeline()
}

impl Grouping {
    /// The results of the groups that these states and rows belong to.
    fn merge(self: &Arc<Self>, states: Vec<Piece>, rows: Vec<Piece>, cx: &Context) -> Result<Batches> {
        let (mut table, mut memory) = (GroupTable::new(self), Reservation::new(OPERATOR));
        table.keys.iter_mut().for_each(|keys| keys.expect(states.iter().chain(&rows).map(|piece| piece.rows).sum()));
        for (pieces, are_states) in [(states, true), (rows, false)] {
            for batch in piece::read(pieces, cx.config.batch_rows) {
                cx.check()?;
                if are_states {
                    table.merge(&batch?)?
                } else {
                    table.update(&batch?)?
                }
                memory.resize(table.bytes())?;
            }
        }
        Ok(slices(table.finish()?, cx.config.batch_rows))
    }
}
