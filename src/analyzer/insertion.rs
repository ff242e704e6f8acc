//! Fits the rows of an INSERT to its table.

use std::sync::Arc;

use super::bind::shown;
use super::expr::{field_at, field_position};
use super::relation::projected;
use super::resolver::{Resolved, Resolver};
use super::scope::{Scope, repeated};
use crate::error::{Result, bail, error};
use crate::functions::{Recipe, coercion};
use crate::plan::unresolved::{self as ast, ColumnDefinition, ExprKind, Relation, plain_type};
use crate::plan::{Bound, Expr};
use crate::types::Type;

/// How the columns of an INSERT's query line up with those of its table.
#[derive(Clone, Copy, Debug)]
pub enum Matching<'a> {
    ByPosition,
    /// `INSERT INTO t (a, b)`.
    Listed(&'a [String]),
    ByName,
}

impl Resolver<'_> {
    pub fn insertion(
        &mut self,
        source: &Relation,
        columns: &[ColumnDefinition],
        matching: Matching,
        partition: &[(String, ast::Expr)],
    ) -> Result<Resolved> {
        let table: Scope = columns.iter().map(|column| self.ids.column(&column.name, column.ty.clone())).collect();
        let position = |name: &str| table.require(name).map(|_| table.positions(name)[0]);
        let mut values: Vec<Option<Expr>> = vec![None; columns.len()];
        for (name, value) in partition {
            let (at, value) = (position(name)?, Expr::Literal(self.constant(value)?));
            values[at] = Some(self.cast(value, &columns[at].ty)?);
        }
        let mut targets: Vec<usize> = match matching {
            Matching::ByPosition => (0..columns.len()).filter(|&at| values[at].is_none()).collect(),
            Matching::Listed(names) => names.iter().map(|name| position(name)).collect::<Result<_>>()?,
            Matching::ByName => Vec::new(),
        };
        let defaults: Vec<&ColumnDefinition> = targets.iter().map(|&at| &columns[at]).collect();
        let source = match self.with_defaults(source, &defaults)? {
            Some(rewritten) => self.relation(&rewritten)?,
            None => self.relation(source)?,
        };
        let given = source.scope.columns();
        if let Matching::ByName = matching {
            targets = given.iter().map(|column| position(&column.name)).collect::<Result<_>>()?;
        }
        if given.len() != targets.len() {
            bail!(
                INSERT_COLUMN_ARITY_MISMATCH,
                "the INSERT fills {} columns, but its rows have {}",
                targets.len(),
                given.len()
            );
        }
        let filled =
            targets.iter().map(|&at| columns[at].name.as_str()).chain(partition.iter().map(|(name, _)| name.as_str()));
        if let Some(name) = repeated(filled) {
            bail!(COLUMN_ALREADY_EXISTS, "the INSERT fills `{name}` twice");
        }
        for (column, at) in given.into_iter().zip(targets) {
            let value = if let Matching::ByName = matching {
                self.fields_by_name(column.into(), &columns[at].ty)?
            } else {
                column.into()
            };
            values[at] = Some(self.assign(value, &columns[at])?);
        }
        let mut outputs = Vec::new();
        for (value, column) in values.into_iter().zip(columns) {
            let mut value = value.map_or_else(|| self.default_value(column), Ok)?;
            if column.not_null {
                let function = Bound::of("assert_not_null", Recipe::NotNull(value.ty().clone(), column.name.clone()))?;
                value = Expr::Call { function, args: vec![value] };
            }
            outputs.push(self.define(&column.name, value));
        }
        Ok(projected(source.plan, outputs))
    }

    fn assign(&self, value: Expr, column: &ColumnDefinition) -> Result<Expr> {
        if !coercion::assignable(value.ty(), &plain_type(&column.ty)) {
            let (from, to) = (shown(value.ty()), shown(&column.ty));
            bail!(
                INCOMPATIBLE_DATA_FOR_TABLE,
                "{from} cannot be stored in `{}`, which is {to}, without a CAST",
                column.name
            );
        }
        self.cast(value, &column.ty)
    }

    /// Puts the fields of a struct in the order that `to` has them.
    fn fields_by_name(&self, value: Expr, to: &Type) -> Result<Expr> {
        let (Type::Struct(given), Type::Struct(wanted)) = (value.ty(), to) else { return Ok(value) };
        if given.len() != wanted.len() {
            return Ok(value);
        }
        let mut args = Vec::new();
        for field in wanted.iter() {
            let inner = field_at(value.clone(), field_position(given, &field.name)?);
            args.extend([Expr::literal(field.name.as_str()), self.fields_by_name(inner, &field.ty)?]);
        }
        let rebuilt = self.scalar("named_struct", args)?;
        let branches = vec![(Expr::IsNull(Box::new(value)), Expr::null(rebuilt.ty().clone()))];
        Ok(Expr::Case { branches, otherwise: Box::new(rebuilt) })
    }

    pub fn default_value(&mut self, column: &ColumnDefinition) -> Result<Expr> {
        let Some(text) = &column.default else { return Ok(Expr::null(plain_type(&column.ty))) };
        let value = self.stored_expr(text).and_then(|value| self.assign(value, column));
        let value = value
            .map_err(|error| error!(INVALID_DEFAULT_VALUE, "the default of `{}`: {}", column.name, error.message()))?;
        if value.has_subquery() || !value.is_deterministic() {
            bail!(INVALID_DEFAULT_VALUE, "the default of `{}` must be a constant", column.name);
        }
        Ok(value)
    }

    /// The source with a value in place of each DEFAULT among its VALUES or items, if it has any.
    fn with_defaults(&mut self, source: &Relation, targets: &[&ColumnDefinition]) -> Result<Option<Relation>> {
        let is_default = |value: &ast::Expr| matches!(&value.kind, ExprKind::Name(name) if name.is_any(&["default"]));
        let mut fill = |row: &[ast::Expr]| {
            let mut row = row.to_vec();
            for (value, column) in row.iter_mut().zip(targets).filter(|(value, _)| is_default(value)) {
                value.kind = ExprKind::Literal(crate::eval::constant(&self.default_value(column)?)?);
            }
            Ok(row)
        };
        Ok(match source {
            Relation::Values { rows, span } if rows.iter().flatten().any(is_default) => {
                Some(Relation::Values { rows: rows.iter().map(|row| fill(row)).collect::<Result<_>>()?, span: *span })
            }
            Relation::Select(select) if select.items.iter().any(is_default) => {
                Some(Relation::Select(Box::new(ast::Select {
                    items: fill(&select.items)?,
                    ..ast::Select::clone(select)
                })))
            }
            Relation::Alias { input, name, columns } => self
                .with_defaults(input, targets)?
                .map(|input| Relation::Alias { input: Arc::new(input), name: name.clone(), columns: columns.clone() }),
            _ => None,
        })
    }
}
