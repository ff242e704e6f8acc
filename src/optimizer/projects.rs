//! Merges projections, and moves them out of the way of joins.

use std::mem;

use hashbrown::HashMap;

use super::columns::{Substitution, all_columns, each_column, is_pass_through, is_trivial, pass_through, size};
use super::driver::Rule;
use crate::plan::{Column, ColumnId, Expr, JoinKind, Plan, Project};

/// A larger definition stays a column of its own, which keeps long chains of projections from making deep expressions.
const MAX_INLINED_SIZE: usize = 100;

/// Merges a projection into the projection, aggregate or expansion above it, unless that computes something twice.
pub const COLLAPSE_PROJECT: Rule = Rule::bottom_up("CollapseProject", |plan, _| {
    if !matches!(plan, Plan::Project(_) | Plan::Aggregate(_) | Plan::Expand(_)) {
        return Ok(false);
    }
    let Plan::Project(lower) = plan.inputs()[0] else { return Ok(false) };
    let computed = lower.columns.iter().filter(|named| !is_trivial(&named.expr));
    let mut unused: HashMap<ColumnId, bool> = computed.clone().map(|named| (named.column.id, true)).collect();
    let mut used_once = |expr: &Expr| {
        let in_lambda = expr.any(&mut |part| matches!(part, Expr::Lambda { .. }));
        all_columns(expr, &mut |column| unused.get_mut(&column.id).is_none_or(|unused| mem::take(unused) && !in_lambda))
    };
    let can_inline = |expr: &Expr| expr.is_deterministic() && size(expr) <= MAX_INLINED_SIZE;
    if !computed.into_iter().all(|named| can_inline(&named.expr)) || !plan.exprs().into_iter().all(&mut used_once) {
        return Ok(false);
    }
    let Plan::Project(lower) = plan.inputs_mut()[0].take() else { unreachable!("matched above") };
    Substitution::of(&lower.columns).apply_to_node(plan);
    *plan.inputs_mut()[0] = *lower.input;
    Ok(true)
});

/// A projection that computes nothing is not needed: each operator takes from its input only what is used.
pub const REMOVE_NOOP_PROJECT: Rule = Rule::bottom_up("RemoveNoopProject", |plan, _| {
    let Plan::Project(project) = plan else { return Ok(false) };
    let renamed = name_results(project);
    if !project.columns.iter().all(is_pass_through) {
        return Ok(renamed);
    }
    *plan = project.input.take();
    Ok(true)
});

/// Gives the results of an aggregate the names that the projection over it would give them.
fn name_results(project: &mut Project) -> bool {
    let Plan::Aggregate(aggregate) = &mut *project.input else { return false };
    let mut uses: HashMap<ColumnId, usize> = HashMap::new();
    project
        .columns
        .iter()
        .for_each(|named| each_column(&named.expr, &mut |column| *uses.entry(column.id).or_default() += 1));
    let results = aggregate.aggregates.iter_mut().filter(|call| uses.get(&call.column.id) == Some(&1));
    let mut results: HashMap<ColumnId, &mut Column> = results.map(|call| (call.column.id, &mut call.column)).collect();
    let mut changed = false;
    for named in project.columns.iter_mut().filter(|named| !is_pass_through(named)) {
        if let Some(result) = named.expr.as_column().and_then(|column| results.get_mut(&column.id)) {
            (**result, named.expr, changed) = (named.column.clone(), named.column.clone().into(), true);
        }
    }
    changed
}

/// Lifts a projection from between two joins, so that they can be ordered together. One that computes a value for the
/// upper join's conditions stays.
pub const PULL_UP_PROJECTS: Rule = Rule::bottom_up("PullUpProjects", |plan, _| {
    let mut changed = false;
    for side in 0..2 {
        let node = if changed { plan.inputs_mut().remove(0) } else { &mut *plan };
        changed |= lift(node, side);
    }
    Ok(changed)
});

fn lift(plan: &mut Plan, side: usize) -> bool {
    let Plan::Join(join) = &*plan else { return false };
    let keeps_rows =
        join.kind == JoinKind::Inner || (side == 0 && !matches!(join.kind, JoinKind::Right | JoinKind::Full));
    let Plan::Project(project) = plan.inputs()[side] else { return false };
    if !keeps_rows || !is_join(&project.input) || !project.columns.iter().all(|named| named.expr.is_deterministic()) {
        return false;
    }
    let (definitions, mut feeds_conditions) = (Substitution::of(&project.columns), false);
    for condition in plan.exprs() {
        each_column(condition, &mut |column| {
            feeds_conditions |= definitions.get(column).is_some_and(|expr| !is_trivial(expr))
        });
    }
    if feeds_conditions {
        return false;
    }
    let output = plan.output();
    let Plan::Project(Project { input, mut columns }) = plan.inputs_mut()[side].take() else {
        unreachable!("matched above")
    };
    *plan.inputs_mut()[side] = *input;
    definitions.apply_to_node(plan);
    pass_through(&mut columns, output);
    *plan = plan.take().project(columns);
    true
}

fn is_join(plan: &Plan) -> bool {
    match plan {
        Plan::Filter(filter) => is_join(&filter.input),
        // The projection of a scalar subquery's one row is computed once where it is.
        Plan::Join(_) => !super::properties::has_exactly_one_row(plan),
        _ => false,
    }
}
