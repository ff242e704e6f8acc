//! Queries inside expressions.

use std::mem;

use super::bind::{self, shown};
use super::correlation;
use super::expr::with_field_names;
use super::resolver::Resolver;
use crate::error::{Result, bail};
use crate::functions::coercion;
use crate::plan::unresolved as ast;
use crate::plan::{Branch, Expr, Plan, Subquery, SubqueryKind};

impl Resolver<'_> {
    fn inner_query(&mut self, query: &ast::Relation) -> Result<Branch> {
        let hints = mem::take(&mut self.text.hints);
        let branch = self.relation(query)?.into_branch();
        self.text.hints = hints;
        correlation::check(&branch.plan)?;
        Ok(branch)
    }

    fn subquery(&self, plan: Plan, kind: SubqueryKind) -> Expr {
        Expr::Subquery(Box::new(Subquery { id: self.ids.next(), plan, kind }))
    }

    pub fn scalar_subquery(&mut self, query: &ast::Relation) -> Result<Expr> {
        let Branch { plan, columns } = self.inner_query(query)?;
        let [column] = &columns[..] else {
            bail!(INVALID_SUBQUERY_EXPRESSION, "a scalar subquery must have 1 column, but this has {}", columns.len());
        };
        Ok(self.subquery(plan, SubqueryKind::Scalar(column.clone())))
    }

    pub fn exists(&mut self, query: &ast::Relation) -> Result<Expr> {
        let branch = self.inner_query(query)?;
        Ok(self.subquery(branch.plan, SubqueryKind::Exists))
    }

    pub fn in_subquery(&mut self, values: &[ast::Expr], query: &ast::Relation) -> Result<Expr> {
        let mut values = self.exprs(values)?;
        let branch = self.inner_query(query)?;
        if values.len() != branch.columns.len() {
            let (left, right) = (values.len(), branch.columns.len());
            bail!(DATATYPE_MISMATCH, "IN has {left} values on its left, but its subquery has {right} columns");
        }
        let mut types = Vec::new();
        for (value, column) in values.iter_mut().zip(&branch.columns) {
            let Some(ty) = coercion::common_type(&[value.ty().clone(), with_field_names(&column.ty, value.ty())])
            else {
                bail!(DATATYPE_MISMATCH, "IN cannot compare {} with {}", shown(value.ty()), shown(&column.ty));
            };
            bind::require_order(&ty)?;
            *value = self.cast(value.take(), &ty)?;
            types.push(ty);
        }
        let Branch { plan, columns } = self.cast_branch(branch, &types)?;
        Ok(self.subquery(plan, SubqueryKind::In { values, columns }))
    }
}
