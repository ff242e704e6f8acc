//! Turns an unresolved plan into a logical plan, in one pass that resolves names and inserts casts.
//!
//! A [`resolver::Resolver`] walks the relations bottom up. Each gives a plan and a [`scope::Scope`] of the names that
//! it offers, and the expressions above it are resolved in a [`resolver::Block`] over that scope.

mod aggregate;
mod analysis;
mod arguments;
pub mod bind;
mod call;
mod columns;
mod correlation;
mod cte;
mod definition;
mod equivalence;
mod expr;
mod generate;
mod grouping;
mod implicit;
mod insertion;
mod join;
mod lookup;
mod naming;
mod pivot;
mod projection;
mod relation;
pub mod renaming;
mod resolver;
mod routine;
mod scope;
mod select;
mod set_operation;
mod sort;
mod star;
mod stream;
mod subquery;
mod syntax;
mod table;
mod unbounded;
mod window;

use std::collections::HashMap;
use std::sync::Arc;

pub use analysis::Analysis;
pub use insertion::Matching;
use resolver::Resolver;
pub use stream::{WATERMARK, WITHIN_WATERMARK, is_always_stream};
pub use unbounded::Unbounded;

use crate::catalog::{Catalog, Key, SqlFunction, View};
use crate::error::Result;
use crate::functions::Context;
use crate::plan::unresolved::{self as ast, ColumnDefinition, Parameter};
use crate::plan::{Ids, Query};
use crate::types::Scalar;

/// Resolves the parts of one statement.
#[derive(Clone, Copy)]
pub struct Analyzer<'a> {
    catalog: &'a Arc<Catalog>,
    context: &'a Context,
    ids: &'a Ids,
    parameters: Option<&'a HashMap<Parameter, Scalar>>,
}

impl<'a> Analyzer<'a> {
    pub fn new(catalog: &'a Arc<Catalog>, context: &'a Context, ids: &'a Ids) -> Analyzer<'a> {
        Analyzer { catalog, context, ids, parameters: None }
    }

    /// Gives values to `:name` and `?`.
    pub fn with_parameters(self, parameters: &'a HashMap<Parameter, Scalar>) -> Analyzer<'a> {
        Analyzer { parameters: Some(parameters), ..self }
    }

    pub fn analyze(&self, relation: &ast::Relation) -> Result<Analysis> {
        let mut resolver = Resolver::new(*self);
        let resolved = resolver.relation(relation)?;
        Ok(resolver.finish(resolved))
    }

    pub fn query(&self, relation: &ast::Relation) -> Result<Query> {
        Ok(self.analyze(relation)?.into_query(self.ids))
    }

    /// The value of an expression without columns or subqueries.
    pub fn constant(&self, expr: &ast::Expr) -> Result<Scalar> {
        Resolver::new(*self).constant(expr)
    }

    /// The parts of a name, with any `IDENTIFIER(…)` evaluated.
    pub fn name(&self, name: &ast::Name) -> Result<Vec<String>> {
        Ok(Resolver::new(*self).name(name)?.into_owned())
    }

    /// Checks the view that is to be stored under `key`, and fills in its `query_columns` and the types of its
    /// `columns`. Those come empty, or with the names and comments that the statement gave.
    pub fn define_view(&self, key: &Key, view: &mut View) -> Result<()> {
        Resolver::new(*self).define_view(key, view)
    }

    /// Checks the function that is to be stored under `key`, and infers what it returns if that is not declared.
    /// Tells whether it reads a table.
    pub fn define_function(&self, key: &Key, function: &mut SqlFunction) -> Result<bool> {
        Resolver::new(*self).define_function(key, function)
    }

    /// The rows that an INSERT adds: all of `columns`, in order, cast, checked and with their defaults. `partition`
    /// holds the `a = 1` of a PARTITION clause.
    pub fn insertion(
        &self,
        source: &ast::Relation,
        columns: &[ColumnDefinition],
        matching: Matching,
        partition: &[(String, ast::Expr)],
    ) -> Result<Query> {
        let mut resolver = Resolver::new(*self);
        let resolved = resolver.insertion(source, columns, matching, partition)?;
        Ok(resolver.finish(resolved).into_query(self.ids))
    }

    /// The value that a column has where an INSERT gives none.
    pub fn default_value(&self, column: &ColumnDefinition) -> Result<Scalar> {
        crate::eval::constant(&Resolver::new(*self).default_value(column)?)
    }
}
