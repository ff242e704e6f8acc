//! Replaces a join of rows with the aggregate of their own group by a window, which reads the rows once.

use super::fuse::fuse;
use crate::optimizer::columns::{ColumnSet, Substitution, extend, is_not_null, is_same_test, output_ids};
use crate::optimizer::driver::Rule;
use crate::optimizer::grouping::window_to_aggregate;
use crate::optimizer::join_order::profile_in_order;
use crate::optimizer::region::{Region, is_region};
use crate::plan::{
    Aggregate, AggregateCall, Column, Comparison, Expr, Filter, Frame, FrameBound, Join, Named, Plan, Project, Window,
    WindowCall, WindowFunction,
};

/// `x < (SELECT avg(x) FROM t WHERE k = outer.k)` over `t` itself. A window sorts, so this pays only where a join
/// filter leaves few groups. Otherwise the rows can still be shared between the aggregate and the join.
pub const AGGREGATE_TO_WINDOW: Rule = Rule::by_cost("AggregateToWindow", |plan, env| {
    if !matches!(plan, Plan::Join(_)) || !is_region(plan) || !has_grouped_relation(plan) || !plan.is_deterministic() {
        return Ok(false);
    }
    let region = Region::of(plan.clone());
    let Some(windowed) = (0..region.leaves.len()).find_map(|position| as_window(&region, position)) else {
        return Ok(false);
    };
    let mut shared = windowed.clone();
    shared.visit_mut(&mut |node| _ = window_to_aggregate(node, env));
    let costed = [windowed, shared].map(|new| (profile_in_order(&new, env).work, new));
    let old = profile_in_order(plan, env).work;
    let cheapest = costed.into_iter().filter(|(work, _)| *work < old).min_by(|a, b| a.0.total_cmp(&b.0));
    Ok(cheapest.map(|(_, new)| *plan = new).is_some())
});

fn has_grouped_relation(plan: &Plan) -> bool {
    match plan {
        Plan::Join(join) => has_grouped_relation(&join.left) || has_grouped_relation(&join.right),
        Plan::Filter(filter) => has_grouped_relation(&filter.input),
        _ => grouping_of(plan).is_some(),
    }
}

fn grouping_of(plan: &Plan) -> Option<&Aggregate> {
    match plan {
        Plan::Project(Project { input, .. }) | Plan::Filter(Filter { input, .. }) => grouping_of(input),
        Plan::Aggregate(aggregate) if !aggregate.keys.is_empty() && !aggregate.aggregates.is_empty() => Some(aggregate),
        _ => None,
    }
}

/// The region without its relation at `position`, if that aggregates some of the others by keys that it is joined on.
fn as_window(region: &Region, position: usize) -> Option<Plan> {
    let (grouped, None) = &region.leaves[position] else { return None };
    let aggregate = grouping_of(grouped)?;
    let inner = without_key_tests(aggregate);
    let mut others: Vec<&(Plan, Option<Join>)> = region.leaves.iter().collect();
    others.remove(position);
    // Fusing gives a relation the columns that only the aggregate reads, and no equality is about those.
    let joinable: ColumnSet = others.iter().flat_map(|(other, _)| output_ids(other)).collect();
    let (mut rows, mut renamed, mut predicates) =
        (Region::default(), Substitution::default(), region.predicates.clone());
    for (leaf, join) in &inner.leaves {
        let covering = |(other, join): &&(Plan, Option<Join>)| {
            fuse(other, leaf).filter(|fused| join.is_none() && fused.picks[1].is_empty())
        };
        let (found, fused) = others.iter().enumerate().find_map(|(found, other)| Some((found, covering(other)?)))?;
        join.is_none().then(|| others.remove(found))?;
        let [narrower, _] = fused.picks;
        predicates.splice(0..0, narrower);
        renamed.extend(fused.renamed);
        rows.leaves.push((fused.plan, None));
    }
    for test in inner.predicates.iter().map(|test| renamed.applied(test)) {
        let found = predicates.iter().position(|other| is_same_test(&test, other))?;
        rows.predicates.push(predicates.remove(found));
    }
    let keys: Vec<Named> = aggregate
        .keys
        .iter()
        .map(|key| Named { column: key.column.clone(), expr: renamed.applied(&key.expr) })
        .collect();
    // The join's equalities name the keys as the aggregate's relation outputs them.
    let is_joined = |key: &Named| {
        let names = output_names(grouped, &key.column);
        let own = key.expr.as_column().filter(|own| joinable.contains(&own.id));
        own.is_some_and(|own| names.iter().any(|name| are_equated(own, name, &region.predicates)))
    };
    if !keys.iter().all(is_joined) {
        return None;
    }
    let over_group = |Named { column, expr }: &Named<AggregateCall>| {
        let mut call = expr.clone();
        call.exprs_mut().into_iter().for_each(|expr| renamed.apply(expr));
        let frame = Frame { start: FrameBound::Unbounded, end: FrameBound::Unbounded };
        Named { column: column.clone(), expr: WindowCall { function: WindowFunction::Aggregate(call), frame } }
    };
    let window = Window {
        input: Box::new(rows.into_plan()),
        partition: keys.iter().map(|key| key.expr.clone()).collect(),
        order: Vec::new(),
        functions: aggregate.aggregates.iter().map(over_group).collect(),
    };
    let mut leaves = vec![(with_nodes_above(grouped, extend(Plan::Window(window), keys)), None)];
    leaves.extend(others.into_iter().cloned());
    Some(Region { leaves, predicates }.into_plan())
}

/// The aggregate's input without tests that its keys are not NULL, which the join on them makes anyway.
fn without_key_tests(aggregate: &Aggregate) -> Region {
    let tests: Vec<Expr> = aggregate.keys.iter().map(|key| is_not_null(key.expr.clone())).collect();
    let mut input = Region::of((*aggregate.input).clone());
    for (leaf, _) in input.leaves.iter_mut().filter(|(_, join)| join.is_none()) {
        match leaf {
            Plan::Scan(scan) => scan.filters.retain(|filter| !tests.contains(filter)),
            Plan::Filter(filter) if filter.predicates.iter().all(|test| tests.contains(test)) => {
                *leaf = filter.input.take()
            }
            _ => {}
        }
    }
    input
}

/// The columns of `grouped` that hold a column of its aggregate.
fn output_names(grouped: &Plan, column: &Column) -> Vec<Column> {
    match grouped {
        Plan::Project(project) => {
            let below = output_names(&project.input, column);
            let copies = project
                .columns
                .iter()
                .filter(|named| named.expr.as_column().is_some_and(|source| below.contains(source)));
            copies.map(|named| named.column.clone()).collect()
        }
        Plan::Filter(filter) => output_names(&filter.input, column),
        _ => vec![column.clone()],
    }
}

/// Whether a chain of equalities leads from one column to another.
fn are_equated(from: &Column, to: &Column, predicates: &[Expr]) -> bool {
    let pairs = predicates.iter().filter_map(|predicate| match predicate {
        Expr::Compare { op: Comparison::Eq, left, right } => Some([left.as_column()?.id, right.as_column()?.id]),
        _ => None,
    });
    let mut reached = ColumnSet::from_iter([from.id]);
    while let Some(pair) = pairs.clone().find(|[a, b]| reached.contains(a) != reached.contains(b)) {
        reached.extend(pair);
    }
    reached.contains(&to.id)
}

/// The projections and filters that `grouped` has over its aggregate, over `base`.
fn with_nodes_above(grouped: &Plan, base: Plan) -> Plan {
    match grouped {
        Plan::Project(project) => extend(with_nodes_above(&project.input, base), project.columns.clone()),
        Plan::Filter(filter) => with_nodes_above(&filter.input, base).filter(filter.predicates.clone()),
        _ => base,
    }
}
