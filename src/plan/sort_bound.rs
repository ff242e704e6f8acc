//! What a top-k has learned so far, for the scans that feed it.

use arrow::compute::SortOptions;
use parking_lot::Mutex;

use super::{Column, Comparison, Expr};
use crate::error::Result;
use crate::types::Scalar;
use crate::vector::comparator;

/// A value of the first sort key that no row of the result sorts after. It only gets tighter.
#[derive(Debug)]
pub struct SortBound {
    options: SortOptions,
    value: Mutex<Option<Scalar>>,
}

impl SortBound {
    pub fn new(options: SortOptions) -> SortBound {
        SortBound { options, value: Mutex::new(None) }
    }

    pub fn tighten(&self, value: Scalar) -> Result<()> {
        let mut known = self.value.lock();
        let is_tighter = match &*known {
            _ if value.is_null() => false,
            None => true,
            Some(known) => comparator(value.array(), known.array())?(0, 0).is_lt() != self.options.descending,
        };
        if is_tighter {
            *known = Some(value);
        }
        Ok(())
    }

    /// A predicate on the key's column that every row of the result passes, once there is one.
    pub fn predicate(&self, column: &Column) -> Option<Expr> {
        let value = self.value.lock().clone().filter(|value| *value.ty() == column.ty)?;
        let op = if self.options.descending { Comparison::GtEq } else { Comparison::LtEq };
        let within = Expr::from(column.clone()).compare(op, Expr::Literal(value));
        Some(if self.options.nulls_first {
            Expr::Or(vec![within, Expr::IsNull(Box::new(column.clone().into()))])
        } else {
            within
        })
    }
}
