//! The two halves of an aggregate, each as an ordinary aggregate whose functions are wrapped.

use crate::functions::aggregate::{Half, state_type};
use crate::physical::Aggregate;
use crate::plan::{AggregateCall, Column, Named};

/// The keys, and then the states.
pub fn partial_output(aggregate: &Aggregate) -> Vec<Column> {
    let state = |call: &Named<AggregateCall>| Column { ty: state_type(), ..call.column.clone() };
    aggregate.keys.iter().map(|key| key.column.clone()).chain(aggregate.aggregates.iter().map(state)).collect()
}

/// An aggregate that gives states in place of results.
pub fn partial(aggregate: &Aggregate) -> Aggregate {
    let mut partial = aggregate.clone();
    partial.aggregates.iter_mut().for_each(|call| call.expr.function = call.expr.function.half(Half::Partial));
    partial
}

/// An aggregate over the output of [`partial`].
pub fn merging(aggregate: &Aggregate) -> Aggregate {
    let mut keys = partial_output(aggregate);
    let states = keys.split_off(aggregate.keys.len());
    let call = |(call, state): (&Named<AggregateCall>, Column)| {
        let function = call.expr.function.half(Half::Final);
        let expr = AggregateCall { function, args: vec![state.into()], distinct: false, filter: None };
        Named { column: call.column.clone(), expr }
    };
    let aggregates = aggregate.aggregates.iter().zip(states).map(call).collect();
    Aggregate { keys: keys.into_iter().map(Named::from).collect(), aggregates, limit: None }
}
