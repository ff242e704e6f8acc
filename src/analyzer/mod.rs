//! Turns an unresolved plan into a logical plan, in one pass that resolves names and inserts casts.

pub mod bind;
pub mod renaming;

use std::collections::HashMap;

use crate::catalog::{Catalog, ColumnDefinition, Key, SqlFunction, View};
use crate::error::{Error, Result};
use crate::functions::Context;
use crate::plan::unresolved::{self as ast, Parameter};
use crate::plan::{Column, Ids, Query};
use crate::types::Scalar;

/// Resolves the parts of one statement.
#[derive(Clone, Copy)]
pub struct Analyzer<'a> {
    catalog: &'a Catalog,
    context: &'a Context,
    ids: &'a Ids,
    parameters: Option<&'a HashMap<Parameter, Scalar>>,
}

/// An analyzed relation. Inside [`ast::Relation::Analyzed`], it spares later calls from analyzing that relation again.
#[derive(Debug)]
pub struct Analysis {
    columns: Vec<Column>,
}

impl Analysis {
    /// The columns that the user sees.
    pub fn columns(&self) -> &[Column] {
        &self.columns
    }

    /// Puts the whole plan together.
    pub fn query(&self, _ids: &Ids) -> Query {
        Query { plan: crate::plan::Plan::one_row(), output: self.columns.clone() }
    }
}

/// How the columns of an INSERT's query line up with those of its table.
#[derive(Clone, Copy, Debug)]
pub enum Matching<'a> {
    ByPosition,
    /// `INSERT INTO t (a, b)`.
    Listed(&'a [String]),
    ByName,
}

impl<'a> Analyzer<'a> {
    pub fn new(catalog: &'a Catalog, context: &'a Context, ids: &'a Ids) -> Analyzer<'a> {
        Analyzer { catalog, context, ids, parameters: None }
    }

    /// Gives values to `:name` and `?`.
    pub fn with_parameters(self, parameters: &'a HashMap<Parameter, Scalar>) -> Analyzer<'a> {
        Analyzer { parameters: Some(parameters), ..self }
    }

    pub fn analyze(&self, _relation: &ast::Relation) -> Result<Analysis> {
        Err(Error::unsupported("analysis"))
    }

    pub fn query(&self, relation: &ast::Relation) -> Result<Query> {
        Ok(self.analyze(relation)?.query(self.ids))
    }

    /// The value of an expression without columns or subqueries.
    pub fn constant(&self, _expr: &ast::Expr) -> Result<Scalar> {
        Err(Error::unsupported("analysis"))
    }

    /// The parts of a name, with any `IDENTIFIER(…)` evaluated.
    pub fn name(&self, _name: &ast::Name) -> Result<Vec<String>> {
        Err(Error::unsupported("analysis"))
    }

    /// Checks the view that is to be stored under `key`, and fills in its `query_columns` and the types of its
    /// `columns`. Those come empty, or with the names and comments that the statement gave.
    pub fn define_view(&self, _key: &Key, _view: &mut View) -> Result<()> {
        Err(Error::unsupported("analysis"))
    }

    /// Checks the function that is to be stored under `key`, and infers what it returns if that is not declared.
    pub fn define_function(&self, _key: &Key, _function: &mut SqlFunction) -> Result<()> {
        Err(Error::unsupported("analysis"))
    }

    /// The rows that an INSERT adds: all of `columns`, in order, cast, checked and with their defaults. `partition`
    /// holds the `a = 1` of a PARTITION clause.
    pub fn insertion(
        &self,
        _source: &ast::Relation,
        _columns: &[ColumnDefinition],
        _matching: Matching,
        _partition: &[(String, ast::Expr)],
    ) -> Result<Query> {
        Err(Error::unsupported("analysis"))
    }

    /// The value that a column has where an INSERT gives none.
    pub fn default_value(&self, _column: &ColumnDefinition) -> Result<Scalar> {
        Err(Error::unsupported("analysis"))
    }
}
