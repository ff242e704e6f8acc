//! Adding, replacing and dropping some columns, as DataFrame calls and pipe operators do.

use super::lookup::{doubled, unresolved_column};
use super::relation::projected_to;
use super::resolver::{Block, Clause, Resolved, Resolver};
use super::scope::{Entry, Scope, repeated};
use super::select::Clauses;
use crate::error::{Result, bail};
use crate::plan::Column;
use crate::plan::unresolved::{self as ast, ExprKind, Relation};

impl Resolver<'_> {
    pub fn with_columns(&mut self, input: &Relation, columns: &[ast::Expr], replace: bool) -> Result<Resolved> {
        let mut input = self.relation(input)?;
        let beneath = input.scope.beneath.take();
        if columns.is_empty() {
            return Ok(input);
        }
        let mut entries = input.scope.entries().to_vec();
        self.add_implicit_columns(&mut input, &Vec::from_iter(columns), &[])?;
        let block = Block::new(input.scope.clone(), Clause::Select);
        let ((), mut block) = self.within(block, |resolver| columns.iter().try_for_each(|item| resolver.item(item)))?;
        let added = std::mem::take(&mut block.items.entries);
        if replace && let Some(name) = repeated(added.iter().map(|entry| &*entry.column.name)) {
            bail!(COLUMN_ALREADY_EXISTS, "the column `{name}` is given twice");
        }
        for entry in added {
            let positions = if replace { input.scope.positions(&entry.column.name) } else { &[] };
            let replaced: Vec<usize> =
                positions.iter().copied().filter(|&position| !entries[position].hidden).collect();
            for &position in &replaced {
                let old = std::mem::replace(&mut entries[position], entry.clone());
                entries.extend(still_qualified(old));
            }
            entries.extend(replaced.is_empty().then_some(entry));
        }
        block.items.scope = entries.into_iter().collect();
        let mut resolved = self.build_block(input, block, Clauses::default())?;
        resolved.scope.beneath = beneath;
        Ok(resolved)
    }

    pub fn drop_columns(&mut self, input: &Relation, columns: &[ast::Expr], strict: bool) -> Result<Resolved> {
        let Resolved { plan, scope } = self.relation(input)?;
        let mut dropped = Vec::new();
        for column in columns {
            dropped.extend(self.columns_to_drop(column, &scope, strict).map_err(|error| error.at(column.span))?);
        }
        let keep = |entry: &Entry| match dropped.contains(&entry.column) {
            true => still_qualified(entry.clone()).filter(|_| strict),
            false => Some(entry.clone()),
        };
        let resolved = projected_to(plan, scope.entries().iter().filter_map(keep).collect(), Vec::new())?;
        Ok(if strict { resolved } else { Resolved { plan: resolved.plan, scope: resolved.scope.above(scope) } })
    }

    fn columns_to_drop(&mut self, column: &ast::Expr, scope: &Scope, strict: bool) -> Result<Vec<Column>> {
        let name = match &column.kind {
            ExprKind::Resolved(column) if self.frames.retired.contains(&column.id) => return Err(doubled(column)),
            ExprKind::Resolved(column) => return Ok(vec![column.clone()]),
            ExprKind::Name(name) => self.name(name)?,
            _ => return Ok(Vec::new()),
        };
        if let ([name], false) = (&name[..], strict) {
            return Ok(scope
                .positions(name)
                .iter()
                .map(|&position| scope.entries()[position].column.clone())
                .collect());
        }
        match scope.find(&name)? {
            Some(found) if found.fields == 0 => Ok(vec![found.entry.column.clone()]),
            _ if strict => Err(unresolved_column(&name, scope.entries())),
            _ => Ok(Vec::new()),
        }
    }
}

/// A table's column that was replaced or dropped can still be read as `t.a`.
fn still_qualified(entry: Entry) -> Option<Entry> {
    (!entry.qualifier.is_empty()).then_some(Entry { hidden: true, ..entry })
}
