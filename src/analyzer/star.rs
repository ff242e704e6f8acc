//! `*`, `t.*` and `* EXCEPT (…)`.

use std::sync::Arc;

use super::expr::{field_at, field_position};
use super::lookup::unresolved_column;
use super::resolver::Resolver;
use super::scope::{Entry, Scope};
use crate::catalog::quoted;
use crate::error::{Result, bail};
use crate::plan::Expr;
use crate::types::Type;

/// One of the values that a star stands for.
pub(super) struct Expansion {
    pub expr: Expr,
    pub name: String,
    pub qualifier: Arc<[String]>,
}

impl From<&Entry> for Expansion {
    fn from(entry: &Entry) -> Expansion {
        Expansion {
            expr: entry.column.clone().into(),
            name: entry.column.name.to_string(),
            qualifier: entry.qualifier.clone(),
        }
    }
}

impl Resolver<'_> {
    pub fn star(&mut self, qualifier: &[String], except: &[Vec<String>]) -> Result<Vec<Expansion>> {
        let all = self.expand_star(qualifier)?;
        if except.is_empty() {
            return Ok(all);
        }
        let entry = |item: &Expansion| {
            let column = self.ids.column(&item.name, item.expr.ty().clone());
            Entry { column, qualifier: item.qualifier.clone(), hidden: false }
        };
        let scope: Scope = all.iter().map(entry).collect();
        let mut paths = Vec::new();
        for name in except {
            let found = scope.find(name)?.ok_or_else(|| unresolved_column(name, scope.entries()))?;
            let position = scope.entries().iter().position(|entry| entry.column == found.entry.column);
            paths.extend(position.map(|position| (position, &name[name.len() - found.fields..])));
        }
        self.without(all, &paths)
    }

    fn expand_star(&mut self, qualifier: &[String]) -> Result<Vec<Expansion>> {
        let scope = &self.block().scope;
        if qualifier.is_empty() {
            return Ok(scope.visible().map(Expansion::from).collect());
        }
        let of_table = |scope: &Scope| {
            let entries = scope.entries().iter().filter(|entry| entry.hidden).chain(scope.visible());
            let items: Vec<Expansion> = entries.filter(|entry| entry.is_in(qualifier)).map(Expansion::from).collect();
            (!items.is_empty()).then_some(items)
        };
        if let Some(items) = of_table(scope) {
            return Ok(items);
        }
        if scope.find(qualifier)?.is_none()
            && let Some(items) = self.outer_block().and_then(|outer| of_table(&outer.scope))
        {
            return Ok(items);
        }
        match self.reference(qualifier) {
            Ok(value) => fields_of(&value),
            Err(error) if error.class() != "UNRESOLVED_COLUMN" => Err(error),
            Err(_) => bail!(CANNOT_RESOLVE_STAR_EXPAND, "there is no table or struct {}", quoted(qualifier)),
        }
    }

    /// Leaves out what `paths` name: each is a position, and the fields that lead down from there.
    fn without(&self, items: Vec<Expansion>, paths: &[(usize, &[String])]) -> Result<Vec<Expansion>> {
        let mut kept = Vec::new();
        for (position, item) in items.into_iter().enumerate() {
            let own: Vec<&[String]> = paths.iter().filter(|path| path.0 == position).map(|path| path.1).collect();
            match &own[..] {
                [] => kept.push(item),
                [[]] => {}
                _ if own.iter().any(|path| path.is_empty()) => {
                    bail!(EXCEPT_OVERLAPPING_COLUMNS, "EXCEPT names `{}`, or a part of it, twice", item.name)
                }
                _ => kept.push(Expansion { expr: self.without_fields(item.expr, &own)?, ..item }),
            }
        }
        Ok(kept)
    }

    fn without_fields(&self, value: Expr, paths: &[&[String]]) -> Result<Expr> {
        let Type::Struct(fields) = value.ty() else {
            bail!(EXCEPT_NESTED_COLUMN_INVALID_TYPE, "EXCEPT can remove a field only from a struct");
        };
        let paths = paths.iter().map(|path| Ok((field_position(fields, &path[0])?, &path[1..])));
        let kept = self.without(fields_of(&value)?, &paths.collect::<Result<Vec<_>>>()?)?;
        self.scalar("named_struct", kept.into_iter().flat_map(|item| [Expr::literal(item.name), item.expr]).collect())
    }
}

fn fields_of(value: &Expr) -> Result<Vec<Expansion>> {
    let Type::Struct(fields) = value.ty() else {
        bail!(CANNOT_RESOLVE_STAR_EXPAND, "`*` can expand only a table or a struct");
    };
    let expansion = |position: usize| Expansion {
        expr: field_at(value.clone(), position),
        name: fields[position].name.clone(),
        qualifier: Arc::default(),
    };
    Ok((0..fields.len()).map(expansion).collect())
}
