//! The one expression evaluator: operators, scan filters and constant folding all use it.

mod compile;
mod frame;
mod lazy;
mod list;

use std::sync::Arc;

use arrow::array::ArrayRef;
use arrow::buffer::BooleanBuffer;
use compile::{NodeId, Program};
use frame::Frame;
use parking_lot::Mutex;

use crate::error::Result;
use crate::plan::{ColumnId, Expr};
use crate::runtime::{SMALL_VALUE_BYTES, interruptibly};
use crate::types::Scalar;
use crate::vector::{Batch, DictionaryCache, Vector, set_rows};

/// Expressions compiled for batches with certain columns. It caches work, so each worker clones its own.
pub struct Evaluator {
    program: Arc<Program>,
    /// For a node that depends on one string column alone, its value for each entry of that column's dictionary, or
    /// `None` if one of them makes it fail.
    dictionaries: Mutex<hashbrown::HashMap<NodeId, DictionaryCache<Option<ArrayRef>>>>,
}

impl Clone for Evaluator {
    fn clone(&self) -> Evaluator {
        Evaluator { program: self.program.clone(), dictionaries: Mutex::default() }
    }
}

impl Evaluator {
    /// `layout` gives the column at each position of the batches.
    pub fn new<'a>(exprs: impl IntoIterator<Item = &'a Expr>, layout: &[ColumnId]) -> Result<Evaluator> {
        Ok(Evaluator { program: Arc::new(Program::new(exprs, layout)?), dictionaries: Mutex::default() })
    }

    /// A column for each expression.
    pub fn evaluate(&self, batch: &Batch) -> Result<Vec<Vector>> {
        let frame = Frame::new(self, batch);
        self.program.roots.iter().map(|&root| frame.value(root)).collect()
    }

    /// Marks the rows for which all the expressions are true. None fails for a row that those before it rejected.
    pub fn test(&self, batch: &Batch) -> Result<BooleanBuffer> {
        Frame::new(self, batch).all_true(&self.program.roots)
    }

    /// The rows that [`Evaluator::test`] marks.
    pub fn select(&self, batch: &Batch) -> Result<Vec<u32>> {
        Ok(set_rows(&self.test(batch)?))
    }
}

/// The value of an expression that uses no columns.
pub fn constant(expr: &Expr) -> Result<Scalar> {
    if let Expr::Literal(value) = expr {
        return Ok(value.clone());
    }
    let is_large = |value: &Scalar| Vector::constant(value, 1).written_bytes() > SMALL_VALUE_BYTES;
    let has_large_input = expr.any(&mut |part| part.as_literal().is_some_and(is_large));
    let evaluator = Evaluator::new([expr], &[])?;
    let value = interruptibly(has_large_input, move || evaluator.evaluate(&Batch::new(Vec::new(), 1))?[0].to_array())?;
    Ok(Scalar::at(expr.ty().clone(), &value, 0))
}
