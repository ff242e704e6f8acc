//! Limits and sorts.

use super::driver::Rule;
use crate::plan::{Expr, JoinKind, Limit, Plan, Sort};

/// Moves a limit towards the scans. Over a sort it makes a top-k.
pub const LIMIT_PUSH_DOWN: Rule = Rule::top_down("LimitPushDown", |plan, _| {
    let Plan::Limit(Limit { input, offset, limit }) = plan else { return Ok(false) };
    let needed = limit.map(|limit| limit.saturating_add(*offset));
    match (&mut **input, needed) {
        (Plan::Project(project), _) if project.columns.iter().all(|named| named.expr.is_deterministic()) => {
            *project.input =
                Plan::Limit(Limit { input: Box::new(project.input.take()), offset: *offset, limit: *limit });
            *plan = input.take();
        }
        (Plan::Limit(lower), _) => {
            let available = lower.limit.map(|rows| rows.saturating_sub(*offset));
            lower.limit = available.into_iter().chain(*limit).min();
            lower.offset = lower.offset.saturating_add(*offset);
            *plan = input.take();
        }
        (Plan::Sort(sort), Some(needed)) if *offset == 0 || sort.limit.is_none_or(|rows| rows > needed) => {
            sort.limit = Some(sort.limit.map_or(needed, |rows| rows.min(needed)));
            if *offset == 0 {
                *plan = input.take();
            }
        }
        (Plan::Union(union), Some(needed)) => {
            return Ok(union
                .branches
                .iter_mut()
                .fold(false, |changed, branch| restrict(&mut branch.plan, needed) | changed));
        }
        (Plan::Join(join), Some(needed)) if matches!(join.kind, JoinKind::Left | JoinKind::Mark(_)) => {
            return Ok(restrict(&mut join.left, needed));
        }
        _ => return Ok(false),
    }
    Ok(true)
});

/// Limits a plan that is not known to have that few rows already.
fn restrict(plan: &mut Plan, rows: usize) -> bool {
    let changed = max_rows(plan).is_none_or(|most| most > rows);
    if changed {
        *plan = Plan::Limit(Limit { input: Box::new(plan.take()), offset: 0, limit: Some(rows) });
    }
    changed
}

pub fn max_rows(plan: &Plan) -> Option<usize> {
    match plan {
        Plan::Limit(Limit { limit, .. }) | Plan::Sort(Sort { limit, .. }) => *limit,
        Plan::Project(project) => max_rows(&project.input),
        Plan::Values(values) => Some(values.rows.len()),
        _ => None,
    }
}

/// Drops constant sort keys, and a sort whose order a join or an aggregate would lose.
pub const ELIMINATE_SORTS: Rule = Rule::bottom_up("EliminateSorts", |plan, _| {
    Ok(match plan {
        Plan::Sort(sort) => {
            let count = sort.keys.len();
            sort.keys.retain(|key| key.expr.as_literal().is_none());
            if !sort.keys.is_empty() {
                return Ok(sort.keys.len() < count);
            }
            let input = sort.input.take();
            *plan = if let limit @ Some(_) = sort.limit {
                Plan::Limit(Limit { input: Box::new(input), offset: 0, limit })
            } else {
                input
            };
            true
        }
        // The joins of subqueries in a SELECT list keep the order of their left side.
        Plan::Join(join) if matches!(join.kind, JoinKind::Single | JoinKind::Mark(_)) => remove_sort(&mut join.right),
        Plan::Join(join) => remove_sort(&mut join.left) | remove_sort(&mut join.right),
        Plan::Aggregate(aggregate) if aggregate.aggregates.iter().all(|call| !call.expr.function.order_sensitive) => {
            remove_sort(&mut aggregate.input)
        }
        _ => false,
    })
});

fn remove_sort(plan: &mut Plan) -> bool {
    let is_deterministic = plan.exprs().into_iter().all(Expr::is_deterministic);
    match plan {
        Plan::Sort(Sort { input, limit: None, .. }) => {
            *plan = input.take();
            true
        }
        Plan::Project(_) | Plan::Filter(_) if is_deterministic => remove_sort(plan.inputs_mut().remove(0)),
        _ => false,
    }
}
