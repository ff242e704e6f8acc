//! An aggregate in two halves, between which its states go to another task or to a later batch of a stream.

use std::sync::Arc;

use arrow::array::ArrayRef;

use super::{Accumulator, Aggregator, Groups};
use crate::error::Result;
use crate::types::Type;
use crate::vector::Vector;

#[derive(Clone, Copy)]
pub enum Half {
    /// Takes rows, and gives states.
    Partial,
    /// Takes states, and gives results.
    Final,
}

impl Half {
    /// This half of `whole`, as an ordinary aggregate.
    pub fn of(self, whole: Arc<Aggregator>) -> Aggregator {
        let ty = match self {
            Half::Partial => state_type(),
            Half::Final => whole.ty.clone(),
        };
        let order_sensitive = whole.order_sensitive;
        let mut half = Aggregator::new(ty, move || Halved { whole: whole.accumulator(), half: self });
        half.order_sensitive = order_sensitive;
        half
    }
}

/// No SQL type describes states, so this one only holds their place in a plan.
pub fn state_type() -> Type {
    Type::Struct(Arc::new([]))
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
