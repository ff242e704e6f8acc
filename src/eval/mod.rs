//! The one expression evaluator: operators, scan filters and constant folding all use it.

use crate::error::{Error, Result};
use crate::plan::{ColumnId, Expr};
use crate::types::Scalar;
use crate::vector::{Batch, Vector};

/// Expressions compiled for batches with certain columns. It caches work, so each worker clones its own.
#[derive(Clone)]
pub struct Evaluator;

impl Evaluator {
    pub fn new<'a>(_exprs: impl IntoIterator<Item = &'a Expr>, _layout: &[ColumnId]) -> Result<Evaluator> {
        Ok(Evaluator)
    }

    /// A column for each expression.
    pub fn evaluate(&self, _batch: &Batch) -> Result<Vec<Vector>> {
        Err(Error::unsupported("evaluation"))
    }

    /// The rows for which all the expressions are true. Each sees only the rows that those before it passed.
    pub fn select(&self, _batch: &Batch) -> Result<Vec<u32>> {
        Err(Error::unsupported("evaluation"))
    }
}

/// The value of an expression that uses no columns.
pub fn constant(expr: &Expr) -> Result<Scalar> {
    let values = Evaluator::new([expr], &[])?.evaluate(&Batch::new(Vec::new(), 1))?;
    Ok(Scalar::at(expr.ty().clone(), &values[0].to_array()?, 0))
}
