//! Adding functions, aggregates, tables and optimizer rules to a [`Session`], and giving it a cluster to run on.
//!
//! What is added is bound, optimized and run as the built-in kind is. A panic in it fails its own query alone.

mod aggregate;
mod cluster;
mod scalar;
mod source;
mod value;

pub use aggregate::Aggregator;
pub use scalar::{Outcome, RowFunction};
pub use source::{Filter, Partition, Selection, TableSource};
pub use value::{Value, Values};

use std::sync::Arc;

use super::Session;
pub use crate::cluster::{Block, Capacity, Cluster, Task};
use crate::error::{Result, bail};
use crate::functions::Call;
use crate::functions::registered::Registered;
use crate::types::Type;
pub use crate::vector::Comparison;

/// The logical plan, and rules that rewrite it. These are the engine's own types, so any release may change them.
pub mod rules {
    pub use crate::optimizer::{Env, Rule};
    pub use crate::plan::{
        Aggregate, AggregateCall, Column, ColumnId, Expr, Filter, Join, JoinKind, Limit, Named, Plan, Project, Query,
        Scan, Sort, SortKey, Union, Values, Window,
    };
}

/// What has been added to a session.
#[derive(Clone, Debug, Default)]
pub(super) struct Extensions {
    pub functions: Arc<Registered>,
    pub rules: Vec<rules::Rule>,
    pub cluster: Option<Arc<dyn Cluster>>,
}

impl Session {
    /// Adds a rule to those that the optimizer repeats until the plan stops changing. It must keep the columns that a
    /// node outputs, and say truly whether it changed anything. `EXPLAIN RULES` shows its work.
    ///
    /// ```
    /// use zeolite::extend::rules::{Expr, Rule};
    ///
    /// let session = zeolite::Session::new();
    /// session.register_rule(Rule::exprs("ReverseTwice", |expr, _| {
    ///     let reversed = |expr: &Expr| match expr {
    ///         Expr::Call { function, args } if &*function.name == "reverse" => Some(args[0].clone()),
    ///         _ => None,
    ///     };
    ///     Ok(reversed(expr).as_ref().and_then(reversed).map(|value| *expr = value).is_some())
    /// }));
    /// let query = session.sql("SELECT reverse(reverse(string(id))) AS text FROM range(3)")?;
    /// assert!(!query.explain(zeolite::ExplainMode::Simple)?.contains("reverse"));
    /// # Ok::<(), zeolite::Error>(())
    /// ```
    pub fn register_rule(&self, rule: rules::Rule) {
        self.change_extensions(|extensions| extensions.rules.push(rule));
    }
}

/// Checks the number of a call's arguments, and casts them as Spark does implicitly.
fn coerce(call: &mut Call, types: &[Type]) -> Result<()> {
    if call.count() != types.len() {
        bail!(WRONG_NUM_ARGS, "`{}` takes {} arguments, not {}", call.name, types.len(), call.count());
    }
    call.coerce_to(types)
}
