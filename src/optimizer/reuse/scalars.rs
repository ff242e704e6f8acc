//! Computes in one pass the aggregates that scalar subqueries take of the same tables.

use super::fuse::fuse;
use crate::optimizer::columns::extend;
use crate::optimizer::driver::{Env, Rule};
use crate::optimizer::join_order::profile_in_order;
use crate::optimizer::region::{Region, is_region};
use crate::plan::{Join, Named, Plan};

/// Aggregates without keys that are joined to each other become one, whose calls have FILTERs where their inputs differ.
pub const MERGE_SCALAR_AGGREGATES: Rule = Rule::by_cost("MergeScalarAggregates", |plan, env| {
    if !matches!(plan, Plan::Join(_)) || !is_region(plan) || count_scalars(plan) < 2 {
        return Ok(false);
    }
    let mut region = Region::of(plan.clone());
    let is_candidate =
        |(leaf, join): &(Plan, Option<Join>)| join.is_none() && is_scalar(leaf) && leaf.is_deterministic();
    let count = region.leaves.len();
    // Joins are met from the first on, so the earlier relations have been tried against each other.
    if let Some(last) = region.leaves.last().filter(|leaf| is_candidate(leaf)) {
        let earlier = region.leaves[..count - 1].iter().enumerate().filter(|(_, leaf)| is_candidate(leaf));
        let merged = earlier.filter_map(|(position, (leaf, _))| Some((position, merge(leaf, &last.0, env)?)));
        if let Some((position, (merged, _))) = merged.max_by(|(_, a), (_, b)| a.1.total_cmp(&b.1)) {
            region.leaves[position].0 = merged;
            region.leaves.pop();
            *plan = region.into_plan();
            return Ok(true);
        }
    }
    Ok(false)
});

fn is_scalar(plan: &Plan) -> bool {
    match plan {
        Plan::Project(project) => is_scalar(&project.input),
        Plan::Aggregate(aggregate) => aggregate.keys.is_empty(),
        _ => false,
    }
}

fn count_scalars(plan: &Plan) -> usize {
    match plan {
        Plan::Join(_) | Plan::Filter(_) => plan.inputs().into_iter().map(count_scalars).sum(),
        _ => usize::from(is_scalar(plan)),
    }
}

/// The aggregate of a scalar relation, and the projections over it from the lowest up.
fn take_apart(plan: &Plan) -> (&Plan, Vec<&[Named]>) {
    let Plan::Project(project) = plan else { return (plan, Vec::new()) };
    let (aggregate, mut projections) = take_apart(&project.input);
    projections.push(&project.columns);
    (aggregate, projections)
}

/// One row with the columns of both, and the work that it saves.
fn merge(first: &Plan, second: &Plan, env: &Env) -> Option<(Plan, f64)> {
    let ((first, first_projections), (second, second_projections)) = (take_apart(first), take_apart(second));
    let fused = fuse(first, second)?;
    let work = |plan: &Plan| profile_in_order(plan, env).work;
    let saved = work(first) + work(second) - work(&fused.plan);
    let restored =
        second.output().into_iter().map(|column| Named { expr: fused.renamed.applied(&column.clone().into()), column });
    let projections = first_projections.into_iter().chain(second_projections).map(<[Named]>::to_vec);
    (saved > 0.0).then(|| (projections.fold(extend(fused.plan, restored.collect()), extend), saved))
}
