//! Drops grouping that changes nothing.

use std::mem;

use crate::optimizer::columns::{ColumnSet, Substitution, extend, ids_of, is_pass_through, reads_only};
use crate::optimizer::driver::Rule;
use crate::optimizer::properties::is_unique;
use crate::plan::{Aggregate, Expr, Named, Plan};

/// Drops a DISTINCT over rows that are distinct already, and one below an aggregate that ignores repeated rows.
pub const REMOVE_REDUNDANT_AGGREGATES: Rule = Rule::bottom_up("RemoveRedundantAggregates", |plan, _| {
    Ok(match plan {
        Plan::Aggregate(aggregate) if is_distinct(aggregate) && is_unique(&aggregate.input, &key_inputs(aggregate)) => {
            remove_distinct(plan)
        }
        Plan::Aggregate(Aggregate { input, keys, aggregates }) => {
            let exprs = keys.iter().map(|key| &key.expr).chain(aggregates.iter().flat_map(|call| call.expr.exprs()));
            aggregates.iter().all(|call| call.expr.function.ignores_duplicates)
                && exprs.into_iter().all(Expr::is_deterministic)
                && remove_distinct(input)
        }
        _ => false,
    })
});

fn is_distinct(aggregate: &Aggregate) -> bool {
    // Grouping turns -0.0 into 0.0.
    let is_plain = |key: &Named| !key.column.ty.contains(&|ty| ty.is_floating());
    aggregate.aggregates.is_empty() && !aggregate.keys.is_empty() && aggregate.keys.iter().all(is_plain)
}

fn key_inputs(aggregate: &Aggregate) -> ColumnSet {
    ids_of(aggregate.keys.iter().filter_map(|key| key.expr.as_column()))
}

fn remove_distinct(plan: &mut Plan) -> bool {
    match plan {
        Plan::Aggregate(aggregate) if is_distinct(aggregate) => {
            *plan = aggregate.input.take().project(mem::take(&mut aggregate.keys));
            true
        }
        _ => false,
    }
}

/// A key that is a constant, or is computed from other keys, is computed once for each group.
pub const REMOVE_REDUNDANT_GROUP_KEYS: Rule = Rule::bottom_up("RemoveRedundantGroupKeys", |plan, _| {
    let Plan::Aggregate(aggregate) = plan else { return Ok(false) };
    if aggregate.keys.len() < 2 || aggregate.keys.iter().all(is_pass_through) {
        return Ok(false);
    }
    let (mut bare, mut outputs) = (ColumnSet::new(), Substitution::default());
    let mut needed = ColumnSet::new();
    let (through, renamed): (Vec<&Named>, Vec<&Named>) = aggregate.keys.iter().partition(|key| is_pass_through(key));
    for key in through.into_iter().chain(renamed) {
        if let Expr::Column(input) = &key.expr
            && !input.ty.contains(&|ty| ty.is_floating())
            && bare.insert(input.id)
        {
            outputs.insert(input, key.column.clone().into());
            needed.insert(key.column.id);
        }
    }
    let is_derived =
        |key: &Named| !needed.contains(&key.column.id) && reads_only(&key.expr, &bare) && key.expr.is_deterministic();
    // With no key at all, no rows would make a group.
    let first = usize::from(aggregate.keys.iter().all(is_derived));
    let mut derived: Vec<Named> = aggregate.keys.extract_if(first.., |key| is_derived(key)).collect();
    if derived.is_empty() {
        return Ok(false);
    }
    derived.iter_mut().for_each(|key| outputs.apply(&mut key.expr));
    *plan = extend(plan.take(), derived);
    Ok(true)
});
