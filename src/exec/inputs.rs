//! The columns that an operator computes from its input before it sorts or groups the rows.

use std::sync::Arc;

use hashbrown::HashMap;

use super::{Context, Pipelines, rowwise};
use crate::error::{Error, Result};
use crate::physical::{self, Plan};
use crate::plan::{Column, Expr};
use crate::types::Type;

#[derive(Default)]
pub struct Inputs {
    exprs: Vec<Expr>,
    positions: HashMap<Expr, usize>,
}

impl Inputs {
    /// Starts with these expressions, in this order.
    pub fn new(exprs: impl IntoIterator<Item = Expr>) -> Inputs {
        let exprs: Vec<Expr> = exprs.into_iter().collect();
        Inputs { positions: exprs.iter().cloned().zip(0..).collect(), exprs }
    }

    pub fn of_columns(columns: &[Column]) -> Inputs {
        Inputs::new(columns.iter().cloned().map(Expr::from))
    }

    /// Where the value of `expr` will be.
    pub fn add(&mut self, expr: &Expr) -> usize {
        self.positions.get(expr).copied().filter(|_| expr.is_deterministic()).unwrap_or_else(|| {
            self.positions.insert(expr.clone(), self.exprs.len());
            self.exprs.push(expr.clone());
            self.exprs.len() - 1
        })
    }

    pub fn types(&self) -> impl Iterator<Item = &Type> {
        self.exprs.iter().map(Expr::ty)
    }

    pub fn open(&self, input: &Arc<Plan>, cx: &Context) -> Result<Pipelines> {
        rowwise::project(input, &self.exprs, cx)
    }
}

/// Where each of `columns` stands in `layout`.
pub fn positions(columns: &[Column], layout: &[Column]) -> Result<Vec<usize>> {
    physical::positions(columns, layout).ok_or_else(|| Error::internal("an operator's input lacks a column"))
}
