//! A query block: its select list with GROUP BY, HAVING, windows, QUALIFY, DISTINCT and ORDER BY.

use std::mem;

use hashbrown::HashSet;

use super::equivalence::ExprIndex;
use super::grouping::Grouping;
use super::lookup::unresolved_column;
use super::projection::Projection;
use super::resolver::{Block, Clause, Resolved, Resolver, Role};
use super::scope::repeated;
use super::sort::{Ordering, sorted};
use crate::error::{Result, bail, error};
use crate::plan::unresolved as ast;
use crate::plan::{Column, Expr, Generate, SortKey};

/// The resolved clauses of a block, beside what the [`Block`] itself collected.
#[derive(Default)]
pub(super) struct Clauses {
    /// Present if the block aggregates.
    pub grouping: Option<Grouping>,
    pub having: Option<Expr>,
    pub qualify: Option<Expr>,
    pub order: Vec<SortKey>,
    pub distinct: bool,
}

impl Resolver<'_> {
    /// `ordering` is the ORDER BY directly above the block, which shares its scope.
    pub fn select(&mut self, select: &ast::Select, ordering: Ordering) -> Result<Resolved> {
        let outer = self.text.named_windows.len();
        self.text.named_windows.extend(select.windows.iter().cloned());
        let mut input = self.relation(&select.input)?;
        let elements = select.group_by.iter().flat_map(|group_by| &group_by.elements);
        let keys =
            elements.flat_map(|element| if let ast::GroupingElement::Keys(keys) = element { &keys[..] } else { &[] });
        self.add_implicit_columns(&mut input, &Vec::from_iter(&select.items), &Vec::from_iter(keys))?;
        if let Some(name) = repeated(select.windows.iter().map(|(name, _)| name.as_str())) {
            bail!(INVALID_SQL_SYNTAX, "the window `{name}` is defined twice");
        }
        let mut block = Block::new(input.scope.clone(), Clause::Select);
        block.allows_aggregates = true;

        block.items.renews_columns = select.group_by.as_ref().is_some_and(super::grouping::has_sets);
        let (clauses, block) = self.within(block, |resolver| resolver.select_clauses(select, ordering))?;
        self.text.named_windows.truncate(outer);
        self.build_block(input, block, clauses)
    }

    fn select_clauses(&mut self, select: &ast::Select, ordering: Ordering) -> Result<Clauses> {
        select.items.iter().try_for_each(|item| self.item(item))?;
        self.block_mut().items.complete();
        let mut grouping =
            select.group_by.as_ref().map(|group_by| self.group_by(group_by, &select.items)).transpose()?;
        if select.having.is_some() || !self.block().aggregates.is_empty() {
            grouping.get_or_insert_default();
        }
        self.block_mut().allows_aggregates = grouping.is_some();
        let having =
            select.having.as_ref().zip(grouping.as_ref()).map(|(having, grouping)| self.having(having, grouping));
        let having = having.transpose()?;
        let qualify = select.qualify.as_ref().map(|qualify| self.qualify(qualify)).transpose()?;
        self.block_mut().clause = Clause::OrderBy;
        let outputs = self.block().items.scope.clone();
        let order = self.sort_keys(ordering, &outputs)?;
        Ok(Clauses { grouping, having, qualify, order, distinct: select.distinct })
    }

    /// A name that is both an input column and an item means the column, as long as that leaves all columns grouped.
    fn having(&mut self, having: &ast::Expr, grouping: &Grouping) -> Result<Expr> {
        let used: HashSet<_> = grouping.keys().iter().flat_map(Expr::columns).map(|column| column.id).collect();
        let whole: HashSet<_> = grouping.keys().iter().filter_map(Expr::as_column).map(|column| column.id).collect();
        let block = self.block_mut();
        let is_shadowed = |entry: &super::scope::Entry| {
            used.contains(&entry.column.id)
                && !whole.contains(&entry.column.id)
                && !block.items.scope.positions(&entry.column.name).is_empty()
        };
        let may_retry = block.scope.entries().iter().any(is_shadowed);
        (block.clause, block.preferred) = (Clause::Having, used);
        let mut predicate = self.predicate(having);
        if may_retry && !predicate.as_ref().is_ok_and(|predicate| grouping.covers(predicate, &self.block().scope)) {
            self.block_mut().preferred = whole;
            predicate = self.predicate(having);
        }
        self.block_mut().preferred.clear();
        let (predicate, windowed) = (predicate?, self.items_using(Role::Window));
        if predicate.columns().iter().any(|column| windowed.contains(&column.id)) {
            return Err(error!(
                WINDOW_FUNCTION_NOT_ALLOWED_IN_CLAUSE,
                "HAVING cannot use a window function: use QUALIFY"
            )
            .at(having.span));
        }
        Ok(predicate)
    }

    fn qualify(&mut self, qualify: &ast::Expr) -> Result<Expr> {
        self.block_mut().clause = Clause::Qualify;
        let predicate = self.predicate(qualify)?;
        if self.block().windows.is_empty() {
            let error =
                error!(QUALIFY_REQUIRES_WINDOW_FUNCTION, "QUALIFY needs a window function in it or in the select list");
            return Err(error.at(qualify.span));
        }
        Ok(predicate)
    }

    /// Stacks the nodes of a block on its input.
    pub fn build_block(&mut self, input: Resolved, mut block: Block, mut clauses: Clauses) -> Result<Resolved> {
        let keeps_input = clauses.grouping.is_none() && !clauses.distinct;
        if clauses.distinct && !clauses.order.is_empty() {
            order_by_items(&mut clauses.order, &block);
        }
        let plan = self.group(input.plan, &mut block, &mut clauses)?;
        let mut projection = Projection { plan, pending: mem::take(&mut block.items.computed) };
        clauses.having.into_iter().try_for_each(|having| projection.filter(having))?;
        let uses_window = |generate: &Generate| generate.args.iter().any(|arg| self.uses(arg, Role::Window));
        let (late, early) = block.items.generators.into_iter().partition(uses_window);
        projection.generate(early)?;
        projection.window(block.windows);
        projection.generate(late)?;
        clauses.qualify.into_iter().try_for_each(|qualify| projection.filter(qualify))?;
        let scope = block.items.scope;
        let wanted: Vec<Column> = clauses.order.iter().flat_map(|key| key.expr.columns()).collect();
        let mut plan = projection.finish(scope.entries().iter().map(|entry| entry.column.clone()).collect(), wanted)?;
        if clauses.distinct {
            if let Some(column) = plan.output().iter().find(|column| !scope.contains(column.id)) {
                return Err(unresolved_column(&[column.name.to_string()], scope.entries()));
            }
            plan = self.distinct(plan, scope.columns())?;
        }
        let scope = if keeps_input { scope.above(input.scope) } else { scope };
        Ok(Resolved { plan: sorted(plan, clauses.order), scope })
    }
}

/// After DISTINCT only the items remain, so a key must read them instead of repeating their definitions.
fn order_by_items(keys: &mut [SortKey], block: &Block) {
    let mut definitions = ExprIndex::default();
    block.items.computed.iter().for_each(|item| _ = definitions.push(item.expr.clone()));
    let item = |expr: &Expr| {
        let is_item = expr.as_column().is_some_and(|column| block.items.scope.contains(column.id));
        let position = definitions.position(expr).filter(|_| !is_item && expr.as_literal().is_none())?;
        Some(block.items.computed[position].column.clone().into())
    };
    keys.iter_mut().for_each(|key| key.expr.replace(&mut |expr| item(expr)));
}
