//! The two halves of an aggregate, each as an ordinary aggregate whose functions are wrapped.

use std::sync::Arc;

use arrow::array::ArrayRef;

use crate::error::Result;
use crate::functions::Aggregator;
use crate::functions::aggregate::{Accumulator, Groups};
use crate::physical::Aggregate;
use crate::plan::{AggregateCall, Bound, Column, Named};
use crate::types::Type;
use crate::vector::Vector;

/// The keys, and then the states. No SQL type describes those, and nothing but a final aggregate reads them.
pub fn partial_output(aggregate: &Aggregate) -> Vec<Column> {
    let state = |call: &Named<AggregateCall>| Column { ty: Type::Struct(Arc::new([])), ..call.column.clone() };
    aggregate.keys.iter().map(|key| key.column.clone()).chain(aggregate.aggregates.iter().map(state)).collect()
}

/// An aggregate that gives states in place of results.
pub fn partial(aggregate: &Aggregate) -> Aggregate {
    let mut partial = aggregate.clone();
    partial.aggregates.iter_mut().for_each(|call| call.expr.function = halved(&call.expr.function, Half::Partial));
    partial
}

/// An aggregate over the output of [`partial`].
pub fn merging(aggregate: &Aggregate) -> Aggregate {
    let mut keys = partial_output(aggregate);
    let states = keys.split_off(aggregate.keys.len());
    let call = |(call, state): (&Named<AggregateCall>, Column)| {
        let function = halved(&call.expr.function, Half::Final);
        let expr = AggregateCall { function, args: vec![state.into()], distinct: false, filter: None };
        Named { column: call.column.clone(), expr }
    };
    let aggregates = aggregate.aggregates.iter().zip(states).map(call).collect();
    Aggregate { keys: keys.into_iter().map(Named::from).collect(), aggregates, limit: None }
}

fn halved(function: &Bound<Aggregator>, half: Half) -> Bound<Aggregator> {
    let whole = function.clone();
    let mut halved = Aggregator::new(function.ty.clone(), move || Halved { whole: whole.accumulator(), half });
    halved.order_sensitive = function.order_sensitive;
    Bound::new(&function.name, halved)
}

#[derive(Clone, Copy)]
enum Half {
    Partial,
    Final,
}

struct Halved {
    whole: Box<dyn Accumulator>,
    half: Half,
}

impl Accumulator for Halved {
    fn update(&mut self, args: &[Vector], groups: Groups) -> Result<()> {
        match self.half {
            Half::Partial => self.whole.update(args, groups),
            Half::Final => self.whole.merge_compact(&args[0], groups),
        }
    }

    fn finish(&mut self) -> Result<Vector> {
        match self.half {
            Half::Partial => self.whole.export_compact(),
            Half::Final => self.whole.finish(),
        }
    }

    fn grow(&mut self, groups: usize) {
        self.whole.grow(groups);
    }

    fn merge(&mut self, states: &ArrayRef, groups: Groups) -> Result<()> {
        self.whole.merge(states, groups)
    }

    fn merge_compact(&mut self, states: &Vector, groups: Groups) -> Result<()> {
        self.whole.merge_compact(states, groups)
    }

    fn export(&mut self) -> Result<ArrayRef> {
        self.whole.export()
    }

    fn export_compact(&mut self) -> Result<Vector> {
        self.whole.export_compact()
    }

    fn bytes(&self) -> usize {
        self.whole.bytes()
    }
}
