//! Collapses the rows that a join would multiply, where only their extremes matter.

use crate::analyzer::bind;
use crate::error::Result;
use crate::optimizer::columns::{fresh, join_key, named, output_ids, pass_through, reads_any, reads_only};
use crate::optimizer::driver::{Env, Rule};
use crate::optimizer::region::{Region, is_region};
use crate::plan::{Aggregate, AggregateCall, Column, Comparison, Expr, Join, Named, Plan};

/// Smaller joins are left as they are.
const MIN_BATCHES: f64 = 8.0;
/// A relation's groups must be fewer than its rows by this factor.
const MIN_REDUCTION: f64 = 8.0;
/// A join that gives so many times the rows of its largest relation multiplies them.
const MIN_GROWTH: f64 = 2.0;

/// Under `min`, `max` and DISTINCT, each relation needs one row for each value of the columns that it is joined and
/// grouped by. So does a subquery that asks whether any row of a key is above or below a value.
pub const COLLAPSE_FAN_OUT: Rule = Rule::by_cost("CollapseFanOut", |plan, env| match plan {
    Plan::Aggregate(aggregate) => Ok(collapse_relations(aggregate, env)),
    Plan::Join(join) if !join.kind.outputs_right() && join.membership.is_none() => compare_with_extreme(join, env),
    _ => Ok(false),
});

fn collapse_relations(aggregate: &mut Aggregate, env: &Env) -> bool {
    let Aggregate { input, keys, aggregates } = aggregate;
    let exprs = keys.iter().map(|key| &key.expr).chain(aggregates.iter().flat_map(|call| call.expr.exprs()));
    if !aggregates.iter().all(|call| call.expr.function.ignores_duplicates)
        || !is_region(input)
        || !exprs.into_iter().all(Expr::is_deterministic)
    {
        return false;
    }
    let (rows, mut region) = (env.estimator.profile(input).rows, Region::of((**input).clone()));
    let profiles: Vec<_> = region.leaves.iter().map(|(leaf, _)| env.estimator.profile(leaf)).collect();
    if rows < env.batches(MIN_BATCHES) || profiles.iter().any(|profile| rows < profile.rows * MIN_GROWTH) {
        return false;
    }
    let joins = region.leaves.iter().flat_map(|(_, join)| join);
    let tests = region.predicates.iter().chain(joins.flat_map(|join| join.conditions.iter().chain(&join.membership)));
    let others = aggregates.iter().filter(|call| extreme_of(&call.expr).is_none()).flat_map(|call| call.expr.exprs());
    let needed: Vec<Column> =
        tests.chain(others).chain(keys.iter().map(|key| &key.expr)).flat_map(Expr::columns).collect();
    let mut changed = false;
    for ((leaf, _), profile) in region.leaves.iter_mut().zip(profiles) {
        let (own, mut early_keys) = (output_ids(leaf), Vec::new());
        pass_through(&mut early_keys, needed.iter().filter(|column| own.contains(&column.id)).cloned());
        // Grouping turns -0.0 into 0.0, and makes a row from none if it has no key.
        if early_keys.is_empty()
            || early_keys.iter().any(|key| key.column.ty.is_floating() || key.column.ty.is_nested())
            || profile.groups(early_keys.iter().map(|key| &key.expr)) * MIN_REDUCTION > profile.rows
        {
            continue;
        }
        let mut partials = Vec::new();
        for call in aggregates.iter_mut() {
            if extreme_of(&call.expr).is_some_and(|column| own.contains(&column.id)) {
                let column = fresh(&call.column, env.ids);
                partials.push(Named { column: column.clone(), expr: call.expr.clone() });
                call.expr.args = vec![column.into()];
            }
        }
        (*leaf, changed) = (leaf.take().aggregate(early_keys, partials), true);
    }
    if changed {
        **input = region.into_plan();
    }
    changed
}

fn extreme_of(call: &AggregateCall) -> Option<&Column> {
    let is_extreme = matches!(&*call.function.name, "min" | "max") && call.filter.is_none();
    call.args.first().filter(|_| is_extreme)?.as_column()
}

fn compare_with_extreme(join: &mut Join, env: &Env) -> Result<bool> {
    use Comparison::{Gt, GtEq, Lt, LtEq};
    let own = output_ids(&join.right);
    let (keys, rest): (Vec<&Expr>, Vec<&Expr>) =
        join.conditions.iter().partition(|test| join_key(test, &own).is_some());
    let [Expr::Compare { op: op @ (Lt | LtEq | Gt | GtEq), left, right }] = rest[..] else { return Ok(false) };
    let (value, op, limit) = if reads_any(left, &own) { (left, *op, right) } else { (right, op.flipped(), left) };
    if !reads_only(value, &own)
        || reads_any(limit, &own)
        || value.may_fail()
        || !join.conditions.iter().all(Expr::is_deterministic)
    {
        return Ok(false);
    }
    let profile = env.estimator.profile(&join.right);
    let groups = profile.groups(keys.iter().filter_map(|test| Some(join_key(test, &own)?.1)));
    if profile.rows < env.batches(MIN_BATCHES).max(groups * MIN_REDUCTION) {
        return Ok(false);
    }
    let (mut group_keys, mut conditions) = (Vec::<Named>::new(), Vec::new());
    for test in keys {
        let (Expr::Compare { op, .. }, Some((other, key))) = (test, join_key(test, &own)) else { continue };
        let key = group_keys.iter().find(|known| known.expr == *key).cloned().unwrap_or_else(|| {
            group_keys.push(named(key.clone(), "key", env.ids));
            group_keys[group_keys.len() - 1].clone()
        });
        conditions.push(other.clone().compare(*op, key.column.into()));
    }
    let name = if matches!(op, Lt | LtEq) { "min" } else { "max" };
    let call = bind::aggregate(name, vec![(**value).clone()], env.context)?;
    let column = env.ids.column(name, value.ty().clone());
    conditions.push(Expr::from(column.clone()).compare(op, (**limit).clone()));
    *join.right = join.right.take().aggregate(group_keys, vec![Named { column, expr: call }]);
    join.conditions = conditions;
    Ok(true)
}
