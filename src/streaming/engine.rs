//! The batch engine, as the pieces of a stream use it.

use crate::analyzer::bind;
use crate::error::Result;
use crate::functions::Context;
use crate::optimizer::{self, Rule};
use crate::plan::{Expr, Ids, Query};
use crate::runtime::Cancellation;
use crate::types::Field;
use crate::vector::Batch;
use crate::{exec, physical};

/// As in Spark, these give the time of the batch.
const CLOCK_FUNCTIONS: &[&str] = &["current_timestamp", "localtimestamp", "current_date", "current_time"];

#[derive(Clone)]
pub struct Engine {
    /// Its `now` is the time of the batch.
    pub context: Context,
    pub ids: &'static Ids,
    pub rules: Vec<Rule>,
    pub cancellation: Cancellation,
}

/// What a query gives in one batch. It is computed as it is read, and must be read to its end.
pub struct Rows {
    pub fields: Vec<Field>,
    pub batches: Box<dyn Iterator<Item = Result<Batch>>>,
}

impl Rows {
    /// All the rows, fit to be kept.
    pub fn collect(self) -> Result<Vec<Batch>> {
        self.batches.map(|batch| batch.map(Batch::compacted)).collect()
    }
}

impl Engine {
    pub(super) fn optimize(&self, query: &Query) -> Result<Query> {
        let mut query = query.clone();
        query.plan.walk_down(&mut |node| node.exprs_mut().into_iter().try_for_each(|expr| self.set_clock(expr)))?;
        optimizer::optimize(query, &self.context, self.ids, &self.rules, None)
    }

    pub(super) fn physical(&self, optimized: &Query) -> Result<physical::Plan> {
        physical::plan(optimized, &self.context.config)
    }

    pub(super) fn execute(&self, optimized: &Query) -> Result<exec::BatchStream> {
        Ok(exec::execute(self.physical(optimized)?, self.context.config.clone(), self.cancellation.clone()))
    }

    fn set_clock(&self, expr: &mut Expr) -> Result<()> {
        if let Expr::Call { function, args } = expr
            && CLOCK_FUNCTIONS.contains(&&*function.name)
        {
            *expr = bind::scalar(&function.name, std::mem::take(args), &self.context)?;
        }
        expr.children_mut().into_iter().try_for_each(|child| self.set_clock(child))
    }
}
