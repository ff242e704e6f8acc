//! Sending what operators learn as they run to the scans that feed them: a join's keys and bounds, and a top-k's bound.

use std::fmt;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::{GroupLimit, Join, Operator, Plan, Slack};
use crate::optimizer::is_lossless;
use crate::plan::{Column, Expr, JoinKind, Side};

/// Filters of further keys of one join would reject little that these let pass.
const MAX_FILTERED_KEYS: usize = 16;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct FilterId(usize);

impl fmt::Display for FilterId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "filter#{}", self.0)
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct JoinFilter {
    pub id: FilterId,
    /// Which of the join's keys it summarizes.
    pub key: usize,
    /// How many rows the scans have that use it, or that use the filters which it makes stricter.
    pub scanned_rows: f64,
}

pub(super) fn place(plan: &mut Plan) {
    place_from(plan, &mut 0);
}

fn place_from(plan: &mut Plan, placed: &mut usize) {
    plan.inputs.iter_mut().for_each(|input| place_from(Arc::make_mut(input), placed));
    match &mut plan.operator {
        Operator::Join(join) if join.drops_unmatched_probe_rows() => {
            let probe = &mut plan.inputs[usize::from(join.build == Side::Left)];
            if join.condition.keys.is_empty() {
                place_bounds(join, probe, placed)
            } else {
                place_keys(join, probe, placed)
            }
        }
        Operator::Top(top) if let Some(first) = top.keys.first() => {
            top.filter = send(&mut plan.inputs[0], &first.expr, FilterId(*placed)).map(|_| FilterId(*placed));
            *placed += usize::from(top.filter.is_some());
            if let Operator::Aggregate(aggregate) = &mut Arc::make_mut(&mut plan.inputs[0]).operator
                && let Some(GroupLimit { order: Some(order), .. }) = &mut aggregate.limit
            {
                order.filter = top.filter;
            }
        }
        _ => {}
    }
}

fn place_keys(join: &mut Join, probe: &mut Arc<Plan>, placed: &mut usize) {
    for (position, key) in
        join.condition.keys.iter().enumerate().filter(|(_, key)| !key.null_safe).take(MAX_FILTERED_KEYS)
    {
        let id = FilterId(*placed);
        if let Some(scanned_rows) = send(probe, &key.probe, id) {
            join.filters.push(JoinFilter { id, key: position, scanned_rows });
            *placed += 1;
        }
    }
}

fn place_bounds(join: &mut Join, probe: &mut Arc<Plan>, placed: &mut usize) {
    for inequality in join.condition.inequalities.iter_mut().filter(|it| matches!(it.slack, Slack::Steps(..=0))) {
        let value = match &inequality.probe {
            Expr::Cast { input, to, .. } if is_lossless(input.ty(), to) => input,
            other => other,
        };
        if value.as_column().is_some() && send(probe, value, FilterId(*placed)).is_some() {
            inequality.filter = Some((FilterId(*placed), value.ty().clone()));
            *placed += 1;
        }
    }
}

/// The column whose values `expr` gives. Filters see integers of all widths alike.
fn source_column(expr: &Expr) -> Option<&Column> {
    let width = |expr: &Expr| expr.ty().to_arrow().primitive_width().filter(|_| expr.ty().is_integer());
    match expr {
        Expr::Cast { input, .. } if width(input).is_some() && width(input) <= width(expr) => source_column(input),
        _ => expr.as_column(),
    }
}

fn total(rows: impl IntoIterator<Item = Option<f64>>) -> Option<f64> {
    rows.into_iter().flatten().reduce(|a, b| a + b)
}

/// Lets the scans in `plan` drop the rows that can only lead to values of `value` that the filter rejects. Gives the
/// size of those scans, if there are any.
fn send(plan: &mut Arc<Plan>, value: &Expr, id: FilterId) -> Option<f64> {
    let column = source_column(value)?;
    let Plan { operator, inputs, output, .. } = Arc::make_mut(plan);
    let position = output.iter().position(|other| other == column)?;
    // A seeded rand() would give the remaining rows other values.
    let deterministic = |exprs: &[Expr]| exprs.iter().all(Expr::is_deterministic);
    match operator {
        Operator::Scan(scan) if scan.table.applies_filters() && deterministic(&scan.filters) => {
            scan.runtime_filters.push((id, column.clone()));
            Some(scan.table.row_count())
        }
        Operator::Project(exprs) if deterministic(exprs) => send(&mut inputs[0], &exprs[position], id),
        Operator::Filter(predicates) if deterministic(predicates) => send(&mut inputs[0], value, id),
        Operator::Generate(generate) if deterministic(&generate.args) => send(&mut inputs[0], value, id),
        Operator::Sort(_) => send(&mut inputs[0], value, id),
        Operator::Window(window) if window.partition.contains(&column.clone().into()) => {
            send(&mut inputs[0], value, id)
        }
        Operator::Aggregate(aggregate) => send(&mut inputs[0], &aggregate.keys.get(position)?.expr, id),
        Operator::Expand(projections) if projections.iter().all(|exprs| deterministic(exprs)) => {
            let is_null = |expr: &&Expr| expr.as_literal().is_some_and(|literal| literal.is_null());
            let mut values = projections.iter().map(|exprs| &exprs[position]).filter(|expr| !is_null(expr));
            let first = values.next()?;
            values.all(|other| other == first).then(|| send(&mut inputs[0], first, id))?
        }
        Operator::Union => total(inputs.iter_mut().map(|input| {
            let value = input.output[position].clone().into();
            send(input, &value, id)
        })),
        Operator::With(_) => send(&mut inputs[1], value, id),
        Operator::Join(join) if deterministic(&join.condition.residual) => send_to_sides(join, inputs, column, id),
        _ => None,
    }
}

fn send_to_sides(join: &Join, inputs: &mut [Arc<Plan>], column: &Column, id: FilterId) -> Option<f64> {
    let side = inputs.iter().position(|input| input.output.contains(column))?;
    // Dropping a row from a side that may be padded with NULLs would make new rows.
    let is_never_padded = match join.kind {
        JoinKind::Inner => true,
        JoinKind::Full => false,
        JoinKind::Right => side == 1,
        _ => side == 0,
    };
    if !is_never_padded {
        return None;
    }
    let pairs = join.condition.keys.iter().flat_map(|key| [(&key.probe, &key.build), (&key.build, &key.probe)]);
    let mut equal = pairs.filter(|(own, _)| source_column(own) == Some(column));
    let equal = equal.next().filter(|_| matches!(join.kind, JoinKind::Inner | JoinKind::Semi));
    let mut reached = [None; 2];
    reached[1 - side] = equal.and_then(|(_, other)| send(&mut inputs[1 - side], other, id));
    reached[side] = send(&mut inputs[side], &column.clone().into(), id);
    // Fewer build rows make for a stricter filter of their keys.
    let (probe, build) = join.build.probe_and_build(reached[0], reached[1]);
    let beyond = build.and(join.filters.iter().map(|filter| filter.scanned_rows).reduce(f64::max));
    total([probe, build, beyond])
}
