//! The items of a select list, and the nodes that compute them.

use std::sync::Arc;

use hashbrown::{HashMap, HashSet};

use super::naming::{column_name, given_name};
use super::resolver::{Resolver, Role};

use super::scope::{Entry, Scope, distinct};
use super::star::Expansion;
use crate::error::{Error, Result, Span};
use crate::plan::unresolved::{self as ast, ExprKind, MAX_DEPTH, too_deep};
use crate::plan::{Column, ColumnId, Expr, Generate, Named, Plan, Window};

/// A select list as far as it has been resolved.
#[derive(Default)]
pub(super) struct Items {
    pub entries: Vec<Entry>,
    /// The entries, once the list is complete.
    pub scope: Scope,
    /// The items that do not just pass a column on. Each may use those before it.
    pub computed: Vec<Named>,
    /// Over no input yet.
    pub generators: Vec<Generate>,
    pub spans: HashMap<ColumnId, Span>,
    /// Under grouping sets a key is no longer the input's column, so no item can keep that column's id.
    pub renews_columns: bool,
    positions: HashMap<ColumnId, usize>,
    aliases: HashMap<String, Vec<Column>>,
    renewed: HashMap<ColumnId, Column>,
}

impl Items {
    pub fn aliases(&self, name: &str) -> &[Column] {
        self.aliases.get(&name.to_lowercase()).map_or(&[], Vec::as_slice)
    }

    pub fn definition(&self, column: &Column) -> Option<&Expr> {
        self.positions.get(&column.id).map(|&position| &self.computed[position].expr)
    }

    /// The value of an item, for a place that comes before the select list is computed.
    pub fn inlined(&self, column: &Column) -> Result<Expr> {
        let Some(expr) = self.definition(column) else { return Ok(column.clone().into()) };
        match expr.columns().iter().find(|used| self.definition(used).is_some()) {
            Some(alias) => {
                Err(Error::unsupported(format!("using an item here that itself uses the alias `{}`", alias.name)))
            }
            None => Ok(expr.clone()),
        }
    }

    pub fn complete(&mut self) {
        self.scope = self.entries.iter().cloned().collect();
    }
}

impl Resolver<'_> {
    /// Adds the columns of one written item to the current block.
    pub fn item(&mut self, item: &ast::Expr) -> Result<()> {
        let first = self.block().items.entries.len();
        self.add_item(item).map_err(|error| error.at(item.span))?;
        let items = &mut self.block_mut().items;
        items.spans.extend(items.entries[first..].iter().map(|entry| (entry.column.id, item.span)));
        Ok(())
    }

    fn add_item(&mut self, item: &ast::Expr) -> Result<()> {
        let (value, names) = match &item.kind {
            ExprKind::Star { qualifier, except } => {
                self.star(qualifier, except)?.into_iter().for_each(|item| self.add_unaliased(item));
                return Ok(());
            }
            ExprKind::Alias { expr, names } => (&**expr, &names[..]),
            _ => (item, &[][..]),
        };
        if let ExprKind::Call(call) = &value.kind
            && let Some(generate) = self.generator(call, names)?
        {
            let items = &mut self.block_mut().items;
            for column in &generate.columns {
                items.entries.push(column.clone().into());
                items.aliases.entry(column.name.to_lowercase()).or_default().push(column.clone());
            }
            items.generators.push(generate);
            return Ok(());
        }
        let expr = self.expr(item)?;
        // A field counts as aliased by its name.
        let field =
            given_name(item).filter(|_| matches!(item.kind, ExprKind::Name(_)) && matches!(expr, Expr::Call { .. }));
        if let Some(name) = names.first().or(field.as_ref()) {
            let column = self.add_computed(name, expr);
            let items = &mut self.block_mut().items;
            items.aliases.entry(name.to_lowercase()).or_default().push(column.clone());
            items.entries.push(column.into());
            return Ok(());
        }
        let scope = &self.block().scope;
        let source = expr.as_column().and_then(|column| scope.get(column.id)).cloned();
        let qualifier = source.as_ref().map_or_else(Arc::default, |entry| entry.qualifier.clone());
        let name = match &item.kind {
            ExprKind::Name(name) => self.name(name)?.last().cloned().unwrap_or_default(),
            ExprKind::Call(call)
                if call.name.is_any(&["input_column"])
                    && let Some(entry) = source =>
            {
                entry.column.name.to_string()
            }
            _ => column_name(item),
        };
        self.add_unaliased(Expansion { expr, name, qualifier });
        Ok(())
    }

    pub fn add_unaliased(&mut self, Expansion { expr, name, qualifier }: Expansion) {
        let block = self.block();
        let source = expr.as_column().cloned();
        let passed = source.as_ref().and_then(|column| {
            let is_input = block.scope.contains(column.id) && !block.items.renews_columns;
            let is_call =
                self.roles.contains_key(&column.id) && !block.grouping_calls.iter().any(|call| call.column == *column);
            let is_own =
                is_input || is_call && self.outer_block().is_none() || block.items.definition(column).is_some();
            if is_own { Some(column) } else { block.items.renewed.get(&column.id) }
        });
        let column = match passed {
            Some(column) if *column.name == *name => column.clone(),
            Some(column) => Column { name: name.into(), ..column.clone() },
            None => {
                let column = self.add_computed(&name, expr);
                self.block_mut().items.renewed.extend(source.map(|source| (source.id, column.clone())));
                column
            }
        };
        self.block_mut().items.entries.push(Entry { column, qualifier, hidden: false });
    }

    fn add_computed(&mut self, name: &str, expr: Expr) -> Column {
        let length = self.char_length(&expr);
        let named = self.define(name, expr);
        let column = named.column.clone();
        self.char_lengths.extend(length.map(|length| (column.id, length)));
        let items = &mut self.block_mut().items;
        items.positions.insert(column.id, items.computed.len());
        items.computed.push(named);
        column
    }

    /// Whether an item is, or uses, a call of this kind.
    pub fn items_using(&self, role: Role) -> HashSet<ColumnId> {
        let items = &self.block().items;
        let mut users: HashSet<ColumnId> =
            items.entries.iter().map(|entry| entry.column.id).filter(|id| self.roles.get(id) == Some(&role)).collect();
        for Named { column, expr } in &items.computed {
            if expr.columns().iter().any(|used| users.contains(&used.id) || self.roles.get(&used.id) == Some(&role)) {
                users.insert(column.id);
            }
        }
        users
    }
}

/// A plan that grows towards a select list. Each item is computed as late as what uses it allows.
pub(super) struct Projection {
    pub plan: Plan,
    pub pending: Vec<Named>,
}

impl Projection {
    pub fn filter(&mut self, predicate: Expr) -> Result<()> {
        self.prepare([&predicate])?;
        self.plan = self.plan.take().filter(predicate.conjuncts());
        Ok(())
    }

    pub fn generate(&mut self, generators: Vec<Generate>) -> Result<()> {
        for mut generate in generators {
            self.prepare(&generate.args)?;
            *generate.input = self.plan.take();
            self.plan = Plan::Generate(generate);
        }
        Ok(())
    }

    pub fn window(&mut self, windows: Vec<Window>) {
        for mut window in windows {
            *window.input = self.plan.take();
            self.plan = Plan::Window(window);
        }
    }

    /// Computes the items that `exprs` use, beside all that the plan outputs so far.
    fn prepare<'a>(&mut self, exprs: impl IntoIterator<Item = &'a Expr>) -> Result<()> {
        let mut needed: HashSet<Column> = exprs.into_iter().flat_map(Expr::columns).collect();
        for item in self.pending.iter().rev() {
            if needed.contains(&item.column) {
                needed.extend(item.expr.columns());
            }
        }
        let now = self.pending.extract_if(.., |item| needed.contains(&item.column)).collect();
        layers(now)?.into_iter().for_each(|layer| self.add_layer(layer));
        Ok(())
    }

    fn add_layer(&mut self, layer: Vec<Named>) {
        let columns = self.plan.output().into_iter().map(Named::from).chain(layer).collect();
        self.plan = self.plan.take().project(columns);
    }

    /// Computes the remaining items, and outputs `columns`, and those of `wanted` that are not an outer query's.
    pub fn finish(mut self, columns: Vec<Column>, wanted: Vec<Column>) -> Result<Plan> {
        let mut layers = layers(std::mem::take(&mut self.pending))?;
        let last = layers.pop().unwrap_or_default();
        layers.into_iter().for_each(|layer| self.add_layer(layer));
        let mut last: HashMap<ColumnId, Expr> = last.into_iter().map(|item| (item.column.id, item.expr)).collect();
        let available: HashSet<Column> =
            if wanted.is_empty() { HashSet::new() } else { self.plan.output().into_iter().collect() };
        let columns =
            distinct(columns.into_iter().chain(wanted.into_iter().filter(|column| available.contains(column))));
        let define =
            |column: Column| Named { expr: last.remove(&column.id).unwrap_or_else(|| column.clone().into()), column };
        Ok(self.plan.project(columns.map(define).collect()))
    }
}

/// Divides items so that each uses only those of earlier layers.
fn layers(items: Vec<Named>) -> Result<Vec<Vec<Named>>> {
    let mut layers: Vec<Vec<Named>> = Vec::new();
    let mut depths: HashMap<ColumnId, usize> = HashMap::new();
    for item in items {
        let depth =
            item.expr.columns().iter().filter_map(|used| depths.get(&used.id)).max().map_or(0, |depth| depth + 1);
        if depth > MAX_DEPTH {
            return Err(too_deep());
        }
        depths.insert(item.column.id, depth);
        layers.resize_with(layers.len().max(depth + 1), Vec::new);
        layers[depth].push(item);
    }
    Ok(layers)
}
