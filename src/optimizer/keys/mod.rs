//! Rules that rest on a column being a key. Files declare no keys, so the planner reads a likely one to make sure.

mod dependencies;
mod proofs;

use std::mem;

use dependencies::Dependencies;
pub use proofs::Proofs;

use super::columns::{ColumnSet, each_column, ids_of, is_not_null, is_true, when};
use super::driver::{Env, Rule, any_changed};
use super::estimate::cost;
use super::properties::scans_at_least;
use crate::analyzer::bind;
use crate::error::Result;
use crate::plan::{Aggregate, AggregateCall, Expr, Join, JoinKind, Named, Plan};
use crate::types::Type;

/// Less input is not worth a proof.
const MIN_BATCHES: f64 = 8.0;

/// Drops a left join that adds nothing, a group key that others determine and nothing reads, and an aggregate whose
/// groups have one row each.
pub const USE_UNIQUE_KEYS: Rule = Rule::whole("UseUniqueKeys", |query, env| {
    Ok(scans_at_least(&query.plan, env.batches(MIN_BATCHES))
        && simplify(&mut query.plan, &mut ids_of(&query.output), env)?)
});

/// `used` grows on the way down, and so holds all columns that the nodes above read.
fn simplify(plan: &mut Plan, used: &mut ColumnSet, env: &Env) -> Result<bool> {
    let mut changed = false;
    while let Plan::Join(join) = plan
        && adds_nothing(join, used, env)
    {
        (*plan, changed) = (join.left.take(), true);
    }
    match plan {
        Plan::Aggregate(aggregate) if !aggregate.keys.is_empty() => {
            let rows = env.estimator.profile(&aggregate.input).rows;
            if rows >= env.batches(MIN_BATCHES) && aggregate.keys.iter().all(|key| key.expr.is_deterministic()) {
                match without_grouping(aggregate, rows, env)? {
                    Some(columns) => (*plan, changed) = (aggregate.input.take().project(columns), true),
                    None => changed |= drop_determined_keys(aggregate, used, rows, env),
                }
            }
        }
        Plan::Union(union) => used.extend(ids_of(union.branches.iter().flat_map(|branch| &branch.columns))),
        Plan::Recursive(node) => used.extend(ids_of(node.anchor.columns.iter().chain(&node.step.columns))),
        Plan::With(with) => {
            used.extend(ids_of(&with.definition.columns));
            changed |= simplify(&mut with.definition.plan, used, env)?;
            env.estimator.learn_shared(with.id, &with.definition);
            return Ok(simplify(&mut with.body, used, env)? | changed);
        }
        _ => {}
    }
    plan.exprs().into_iter().for_each(|expr| each_column(expr, &mut |column| used.extend([column.id])));
    Ok(any_changed(plan.inputs_mut(), |input| simplify(input, used, env))? | changed)
}

fn adds_nothing(join: &Join, used: &ColumnSet, env: &Env) -> bool {
    if join.kind != JoinKind::Left || join.right.output().iter().any(|column| used.contains(&column.id)) {
        return false;
    }
    let (left, right) = (env.estimator.profile(&join.left), env.estimator.profile(&join.right));
    let saved = right.work + cost::building(left.rows.min(right.rows), 0.0) + cost::probing(left.rows, right.rows);
    env.proofs.prove(|| dependencies::matches_once(join, env), saved, env)
}

/// The aggregate's columns as a projection, if no two rows have the same keys.
fn without_grouping(aggregate: &Aggregate, rows: f64, env: &Env) -> Result<Option<Vec<Named>>> {
    let Aggregate { input, keys, aggregates } = aggregate;
    // Grouping turns -0.0 into 0.0.
    if keys.iter().any(|key| key.column.ty.contains(&Type::is_floating)) {
        return Ok(None);
    }
    let of_one_row = |call: &Named<AggregateCall>| Some((call.column.clone(), for_one_row(&call.expr, env)?));
    let Some(results) = aggregates.iter().map(of_one_row).collect::<Option<Vec<_>>>() else { return Ok(None) };
    let saved = cost::grouping(rows, rows, cost::width(keys.iter().map(|key| &key.column)), aggregates.len());
    let dependencies = Dependencies::of(input, env);
    let known = ids_of(keys.iter().filter_map(|key| key.expr.as_column()));
    if !env.proofs.prove(|| dependencies.tell_rows_apart(&known, env), saved, env) {
        return Ok(None);
    }
    let mut columns = keys.clone();
    for (column, value) in results {
        columns.push(Named { expr: bind::cast(value, &column.ty, env.context)?, column });
    }
    Ok(Some(columns))
}

/// What a call gives for a group of one row, perhaps in a narrower type.
fn for_one_row(call: &AggregateCall, env: &Env) -> Option<Expr> {
    let value = match (&*call.function.name, &call.args[..]) {
        _ if !call.exprs().into_iter().all(Expr::is_deterministic) => return None,
        ("count", args) => {
            let tests = call.filter.iter().cloned().chain(args.iter().cloned().map(is_not_null)).collect();
            let branches = vec![(is_true(Expr::all(tests)), Expr::literal(1i64))];
            return Some(Expr::Case { branches, otherwise: Box::new(Expr::literal(0i64)) });
        }
        // A sum starts from 0.0, so it is never -0.0.
        ("sum", [arg]) if *arg.ty() == Type::Double => {
            bind::scalar("+", vec![arg.clone(), Expr::literal(0.0f64)], env.context).ok()?
        }
        ("sum" | "min" | "max", [arg]) => arg.clone(),
        _ => return None,
    };
    Some(call.filter.clone().into_iter().fold(value, |value, filter| when(filter, value)))
}

fn drop_determined_keys(aggregate: &mut Aggregate, used: &ColumnSet, rows: f64, env: &Env) -> bool {
    let is_unused = |key: &Named| !used.contains(&key.column.id);
    if aggregate.keys.len() < 2 || !aggregate.keys.iter().any(is_unused) {
        return false;
    }
    let (dependencies, count) = (Dependencies::of(&aggregate.input, env), aggregate.keys.len());
    let mut keys = mem::take(&mut aggregate.keys);
    // The widest keys get the first chance to go.
    let mut candidates: Vec<Named> = keys.iter().filter(|key| is_unused(key)).cloned().collect();
    candidates.sort_by(|a, b| cost::type_width(&b.column.ty).total_cmp(&cost::type_width(&a.column.ty)));
    for candidate in candidates {
        let others = keys.iter().filter(|key| key.column != candidate.column);
        let known =
            ids_of(others.filter_map(|key| key.expr.as_column()).filter(|c| !c.ty.contains(&Type::is_floating)));
        let wanted = ids_of(&candidate.expr.columns());
        let saved = rows * 2.0 * cost::type_width(&candidate.column.ty);
        if keys.len() > 1 && env.proofs.prove(|| dependencies.determine(&known, &wanted, env), saved, env) {
            keys.retain(|key| key.column != candidate.column);
        }
    }
    aggregate.keys = keys;
    aggregate.keys.len() < count
}
