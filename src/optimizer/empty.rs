//! Empty relations, and unions.

use std::mem;

use hashbrown::HashMap;

use super::columns::{extend, extend_with_nulls};
use super::driver::Rule;
use super::simplify::as_bool;
use crate::plan::{Branch, Column, Expr, Join, JoinKind, Limit, Named, Plan, Sort, Values};

/// It also replaces a join with one row of constants by those.
pub const PROPAGATE_EMPTY_RELATION: Rule = Rule::bottom_up("PropagateEmptyRelation", |plan, _| {
    match plan {
        Plan::Limit(Limit { limit: Some(0), .. }) | Plan::Sort(Sort { limit: Some(0), .. }) => make_empty(plan),
        Plan::Join(join)
            if join.kind == JoinKind::Inner
                && constant_row(&join.left).or_else(|| constant_row(&join.right)).is_some() =>
        {
            let (row, other) = match constant_row(&join.right) {
                Some(row) => (row, join.left.take()),
                None => (constant_row(&join.left).unwrap_or_default(), join.right.take()),
            };
            *plan = extend(other, row).filter(mem::take(&mut join.conditions));
        }
        Plan::Join(join) => {
            let never_matches =
                join.conditions.iter().any(|test| test.as_literal().is_some() && as_bool(test) != Some(true));
            match (is_empty(&join.left), is_empty(&join.right) || never_matches, &join.kind) {
                (_, _, JoinKind::Right | JoinKind::Full) | (false, false, _) => return Ok(false),
                (true, _, _) | (_, _, JoinKind::Inner | JoinKind::Semi) => make_empty(plan),
                _ => *plan = without_matches(join),
            }
        }
        Plan::Union(union) if union.branches.iter().any(|branch| is_empty(&branch.plan)) => {
            union.branches.retain(|branch| !is_empty(&branch.plan));
            if union.branches.is_empty() {
                make_empty(plan);
            }
        }
        Plan::Aggregate(aggregate) if aggregate.keys.is_empty() => return Ok(false),
        Plan::Union(_) | Plan::Recursive(_) => return Ok(false),
        _ => {
            if !plan.inputs().last().is_some_and(|input| is_empty(input)) {
                return Ok(false);
            }
            make_empty(plan);
        }
    }
    Ok(true)
});

fn is_empty(plan: &Plan) -> bool {
    matches!(plan, Plan::Values(values) if values.rows.is_empty())
}

/// Whether a plan is the one row of a SELECT without FROM.
pub fn is_unit(plan: &Plan) -> bool {
    matches!(plan, Plan::Values(values) if values.rows.len() == 1 && values.columns.is_empty())
}

fn constant_row(plan: &Plan) -> Option<Vec<Named>> {
    let row: Vec<Named> = match plan {
        Plan::Project(project) if is_unit(&project.input) => project.columns.clone(),
        Plan::Values(Values { columns, rows }) if rows.len() == 1 => columns
            .iter()
            .zip(&rows[0])
            .map(|(column, expr)| Named { column: column.clone(), expr: expr.clone() })
            .collect(),
        _ => return None,
    };
    row.iter().all(|named| named.expr.as_literal().is_some()).then_some(row)
}

pub fn make_empty(plan: &mut Plan) {
    *plan = Plan::Values(Values { columns: plan.output(), rows: Vec::new() });
}

/// What a join that keeps its left rows gives when nothing matches.
fn without_matches(join: &mut Join) -> Plan {
    let left = join.left.take();
    match &join.kind {
        JoinKind::Anti => left,
        JoinKind::Mark(mark) => extend(left, vec![Named { column: mark.clone(), expr: Expr::literal(false) }]),
        _ => extend_with_nulls(left, join.right.output()),
    }
}

/// Flattens a union of unions, and replaces a union of one branch by that branch.
pub const COMBINE_UNIONS: Rule = Rule::bottom_up("CombineUnions", |plan, _| {
    let Plan::Union(union) = plan else { return Ok(false) };
    if let [branch] = &mut union.branches[..] {
        let pairs = mem::take(&mut union.columns).into_iter().zip(&branch.columns);
        let columns = pairs.map(|(column, source)| Named { column, expr: source.clone().into() }).collect();
        *plan = branch.plan.take().project(columns);
        return Ok(true);
    }
    if !union.branches.iter().any(|branch| matches!(branch.plan, Plan::Union(_))) {
        return Ok(false);
    }
    union.branches = mem::take(&mut union.branches).into_iter().flat_map(flatten).collect();
    Ok(true)
});

fn flatten(branch: Branch) -> Vec<Branch> {
    let Plan::Union(inner) = branch.plan else { return vec![branch] };
    let positions: HashMap<&Column, usize> = inner.columns.iter().zip(0..).collect();
    let select = |Branch { plan, columns }| Branch {
        plan,
        columns: branch.columns.iter().map(|column| columns[positions[column]].clone()).collect(),
    };
    inner.branches.into_iter().map(select).collect()
}
