//! GROUP BY, with its grouping sets, and the check that a block uses nothing ungrouped.

use std::mem;

use hashbrown::{HashMap, HashSet};

use super::arguments::Signature;
use super::bind::shown;
use super::equivalence::ExprIndex;
use super::renaming::Renaming;
use super::resolver::{Block, Clause, Resolver, Role};
use super::scope::{Scope, distinct};
use super::select::Clauses;
use super::sort::{is_all, ordinal};
use crate::error::{Error, Result, Span, bail, error};
use crate::functions::{Recipe, conditional};
use crate::plan::unresolved::{self as ast, ExprKind, GroupingElement};
use crate::plan::{AggregateCall, Bound, Column, Expand, Expr, Named, Plan};
use crate::types::Type;

const MOST_SETS: usize = 4096;

/// Positions among the keys.
type Set = Vec<usize>;

#[derive(Default)]
pub(super) struct Grouping {
    keys: ExprIndex,
    sets: Option<Vec<Set>>,
    /// GROUP BY ALL.
    is_inferred: bool,
}

/// A call of `grouping` or `grouping_id`, which waits for the keys.
pub(super) struct GroupingCall {
    pub column: Column,
    args: Vec<Expr>,
}

pub(super) fn has_sets(group_by: &ast::GroupBy) -> bool {
    group_by.elements.iter().any(|element| !matches!(element, GroupingElement::Keys(_)))
}

impl Grouping {
    pub fn keys(&self) -> &[Expr] {
        &self.keys.exprs
    }

    /// Gives the position of a key, which may be there already.
    pub fn add(&mut self, key: Expr) -> Result<usize> {
        if key.ty().contains(&|ty| *ty == Type::Variant) {
            bail!(GROUP_EXPRESSION_TYPE_IS_NOT_ORDERABLE, "rows cannot be grouped by {}", shown(key.ty()));
        }
        Ok(self.keys.position(&key).unwrap_or_else(|| self.keys.push(key)))
    }

    /// Puts `values` in place of the keys within `expr`. Gives a column of `input` that is left outside them.
    fn substitute(&self, expr: &mut Expr, values: &[Expr], input: &Scope) -> Option<Column> {
        // A constant stays, since a function may have been bound to it, unless it is all that a grouping set blanks.
        if self.sets.is_some()
            && let Some(position) = self.keys.position(expr)
        {
            *expr = values[position].clone();
            return None;
        }
        let mut ungrouped = None;
        expr.replace(&mut |expr| {
            let position = self.keys.position(expr).filter(|_| !expr.is_constant());
            if let (None, Some(column)) = (position, expr.as_column().filter(|column| input.contains(column.id))) {
                ungrouped.get_or_insert_with(|| column.clone());
            }
            position.map(|position| values[position].clone())
        });
        ungrouped
    }

    /// Whether `expr` reads `input` only through the keys.
    pub fn covers(&self, expr: &Expr, input: &Scope) -> bool {
        self.substitute(&mut expr.clone(), self.keys(), input).is_none()
    }

    fn ungrouped(&self, column: &Column, clause: Clause) -> Error {
        let name = &column.name;
        match clause {
            Clause::Select if self.is_inferred && self.keys().is_empty() => {
                error!(UNRESOLVED_ALL_IN_GROUP_BY, "GROUP BY ALL cannot infer a key from `{name}` beside an aggregate")
            }
            Clause::Select if self.keys().is_empty() && self.sets.is_none() => {
                error!(MISSING_GROUP_BY, "`{name}` is outside an aggregate, and the query has no GROUP BY")
            }
            Clause::Select => error!(MISSING_AGGREGATION, "`{name}` is neither in GROUP BY nor in an aggregate"),
            _ => error!(
                UNRESOLVED_COLUMN,
                "{} uses `{name}`, which is neither in GROUP BY nor in an aggregate",
                clause.name()
            ),
        }
    }
}

impl Resolver<'_> {
    pub fn group_by(&mut self, group_by: &ast::GroupBy, items: &[ast::Expr]) -> Result<Grouping> {
        self.block_mut().clause = Clause::GroupBy;
        if let [GroupingElement::Keys(keys)] = &group_by.elements[..]
            && let [key] = &keys[..]
            && group_by.ordinals
            && is_all(key, &self.block().scope)
            && self.block().items.aliases("all").is_empty()
        {
            return self.group_by_all();
        }
        let mut grouping = Grouping::default();
        let has_star = items.iter().any(|item| matches!(item.kind, ExprKind::Star { .. }));
        let mut add = |key: &ast::Expr| {
            let resolved = match ordinal(key).filter(|_| group_by.ordinals) {
                Some(_) if has_star => {
                    Err(error!(STAR_GROUP_BY_POS, "GROUP BY cannot count positions in a list with `*`"))
                }
                Some(position) => self.key_at(position),
                None => self.expr(key),
            };
            resolved
                .and_then(|resolved| self.check_key(resolved))
                .and_then(|key| grouping.add(key))
                .map_err(|error| error.at(key.span))
        };
        group_by.declared.iter().try_for_each(|key| add(key).map(|_| ()))?;
        let mut sets = vec![Set::new()];
        for element in &group_by.elements {
            let choices = sets_of(element, &mut add)?;
            check_set_count(sets.len() * choices.len())?;
            sets = sets.iter().flat_map(|set| choices.iter().map(move |choice| [&set[..], choice].concat())).collect();
        }
        if has_sets(group_by) {
            if grouping.keys().len() > 64 {
                bail!(GROUPING_SIZE_LIMIT_EXCEEDED, "grouping sets can have at most 64 keys");
            }
            // The empty set alone is a query without GROUP BY, which has a row even for no input.
            grouping.sets = (sets.len() > 1 || !grouping.keys().is_empty()).then_some(sets);
        }
        Ok(grouping)
    }

    /// Groups by each item that holds no aggregate; for a generator, by such arguments.
    fn group_by_all(&self) -> Result<Grouping> {
        let block = self.block();
        let mut grouping = Grouping { is_inferred: true, ..Grouping::default() };
        let mut skipped = self.items_using(Role::Aggregate);
        for window in &block.windows {
            let keys = window.partition.iter().chain(window.order.iter().map(|key| &key.expr));
            if keys
                .chain(window.functions.iter().flat_map(|call| call.expr.exprs()))
                .any(|expr| self.uses(expr, Role::Aggregate))
            {
                skipped.extend(self.items_using(Role::Window));
                break;
            }
        }
        for generate in &block.items.generators {
            skipped.extend(generate.columns.iter().map(|column| column.id));
            for arg in generate.args.iter().filter(|arg| !self.uses(arg, Role::Aggregate)) {
                grouping.add(self.check_key(arg.clone())?)?;
            }
        }
        for entry in block.items.entries.iter().filter(|entry| !skipped.contains(&entry.column.id)) {
            grouping.add(self.check_key(block.items.inlined(&entry.column)?)?)?;
        }
        Ok(grouping)
    }

    fn key_at(&self, position: i64) -> Result<Expr> {
        let count = self.block().items.entries.len();
        let Some(index) = usize::try_from(position - 1).ok().filter(|&index| index < count) else {
            bail!(GROUP_BY_POS_OUT_OF_RANGE, "there is no item {position}: the select list has {count}");
        };
        let items = &self.block().items;
        let key = items.inlined(&items.entries[index].column)?;
        if self.uses(&key, Role::Aggregate) {
            bail!(GROUP_BY_POS_AGGREGATE, "item {position} holds an aggregate, so rows cannot be grouped by it");
        }
        Ok(key)
    }

    fn check_key(&self, key: Expr) -> Result<Expr> {
        if self.uses(&key, Role::Aggregate) {
            bail!(GROUP_BY_AGGREGATE, "GROUP BY cannot hold an aggregate");
        }
        let generators = &self.block().items.generators;
        let is_generated = |column: &Column| generators.iter().any(|generate| generate.columns.contains(column));
        if self.uses(&key, Role::Window) || !generators.is_empty() && key.columns().iter().any(is_generated) {
            bail!(UNSUPPORTED_EXPR_FOR_OPERATOR, "GROUP BY cannot hold a window function or a generator");
        }
        Ok(key)
    }

    pub fn grouping_call(&mut self, name: &str, signature: &Signature, call: &ast::Call) -> Result<Expr> {
        if !self.block().items.renews_columns || self.block().clause == Clause::GroupBy {
            bail!(UNSUPPORTED_GROUPING_EXPRESSION, "`{name}` needs GROUPING SETS, ROLLUP or CUBE");
        }
        let args = self.inside(Role::Aggregate, |resolver| resolver.argument_values(name, signature, call))?;
        let column = self.ids.column(name, if name == "grouping" { Type::TinyInt } else { Type::BigInt });
        let calls = &mut self.block_mut().grouping_calls;
        if let Some(earlier) = calls.iter().find(|earlier| earlier.args == args && earlier.column.ty == column.ty) {
            return Ok(earlier.column.clone().into());
        }
        calls.push(GroupingCall { column: column.clone(), args });
        self.roles.insert(column.id, Role::Aggregate);
        Ok(column.into())
    }

    /// Aggregates `input` if the block does, and makes the expressions above read the keys.
    pub fn group(&mut self, input: Plan, block: &mut Block, clauses: &mut Clauses) -> Result<Plan> {
        let Some(grouping) = clauses.grouping.take() else { return Ok(input) };
        let mut aggregates = mem::take(&mut block.aggregates);
        // Plans call a computed key by the name of the item that it is.
        let names: HashMap<&Expr, &str> =
            block.items.computed.iter().map(|item| (&item.expr, &*item.column.name)).collect();
        let define = |key: &Expr| match key.as_column() {
            Some(column) if block.scope.contains(column.id) => Named::from(column.clone()),
            _ => self.define(names.get(key).unwrap_or(&"key"), key.clone()),
        };
        let mut keys: Vec<Named> = grouping.keys().iter().map(define).collect();
        drop(names);
        self.sort_map_keys(&mut keys, block);
        let (input, keys) = match &grouping.sets {
            Some(sets) => self.expand(input, keys, sets, &mut aggregates),
            None => (input, keys),
        };
        let values: Vec<Expr> = keys.iter().map(|key| key.column.clone().into()).collect();
        let id = values.get(grouping.keys().len()).cloned().unwrap_or_else(|| Expr::literal(0i64));
        let mut calls = HashMap::new();
        for call in &block.grouping_calls {
            calls.insert(call.column.id, self.grouping_value(call, &grouping, &id)?);
        }
        let span_of = |column: &Column| block.items.spans.get(&column.id).copied().unwrap_or_default();
        let regroup = |expr: &mut Expr, clause: Clause, span: Span| {
            if let Some(column) = grouping.substitute(expr, &values, &block.scope) {
                return Err(grouping.ungrouped(&column, clause).at(span));
            }
            if !calls.is_empty() {
                expr.replace(&mut |expr| calls.get(&expr.as_column()?.id).cloned());
            }
            Ok(())
        };
        for entry in &block.items.entries {
            regroup(&mut entry.column.clone().into(), Clause::Select, span_of(&entry.column))?;
        }
        for item in &mut block.items.computed {
            regroup(&mut item.expr, Clause::Select, span_of(&item.column))?;
        }
        let generated = block.items.generators.iter_mut().flat_map(|generate| &mut generate.args);
        let windowed = block.windows.iter_mut().flat_map(|window| {
            let keys = window.partition.iter_mut().chain(window.order.iter_mut().map(|key| &mut key.expr));
            keys.chain(window.functions.iter_mut().flat_map(|call| call.expr.exprs_mut()))
        });
        generated.chain(windowed).try_for_each(|expr| regroup(expr, Clause::Select, Span::default()))?;
        clauses.having.iter_mut().try_for_each(|expr| regroup(expr, Clause::Having, Span::default()))?;
        clauses.qualify.iter_mut().try_for_each(|expr| regroup(expr, Clause::Qualify, Span::default()))?;
        clauses.order.iter_mut().try_for_each(|key| regroup(&mut key.expr, Clause::OrderBy, Span::default()))?;
        Ok(input.aggregate(keys, aggregates))
    }

    /// Maps with the same entries are one group, so a key that is a map has its entries sorted.
    fn sort_map_keys(&self, keys: &mut [Named], block: &mut Block) {
        let mut renaming = Renaming::default();
        for key in keys.iter_mut().filter(|key| key.column.ty.contains(&|ty| matches!(ty, Type::Map(..)))) {
            renaming.add(key.column.id, self.ids);
            renaming.column(&mut key.column);
            let ty = key.column.ty.clone();
            let function = Bound::with_recipe("sort_maps", conditional::sort_maps(ty.clone()), Recipe::SortMaps(ty));
            key.expr = Expr::Call { function, args: vec![key.expr.take()] };
        }
        if !renaming.0.is_empty() {
            block.items.scope = block.items.scope.renamed(&renaming);
        }
    }

    /// Repeats each row for each set, with NULL for the keys outside it. Gives the new keys, then the grouping id,
    /// then, if a set repeats, its number.
    fn expand(
        &self,
        input: Plan,
        keys: Vec<Named>,
        sets: &[Set],
        aggregates: &mut [Named<AggregateCall>],
    ) -> (Plan, Vec<Named>) {
        let available: HashSet<Column> = input.output().into_iter().collect();
        let used = aggregates.iter().flat_map(|call| call.expr.exprs()).flat_map(Expr::columns);
        let carried: Vec<Column> = distinct(used.filter(|column| available.contains(column))).collect();
        let sources: Vec<Column> = keys.iter().map(|key| key.column.clone()).collect();
        let grouping_id = |set: &Set| (0..sources.len()).fold(0i64, |id, key| id << 1 | i64::from(!set.contains(&key)));
        let repeats = sets.iter().map(grouping_id).collect::<HashSet<_>>().len() < sets.len();
        let projection = |(number, set): (usize, &Set)| {
            let key = |(position, key): (usize, &Column)| {
                if set.contains(&position) { key.clone().into() } else { Expr::null(key.ty.clone()) }
            };
            let tags =
                [Expr::literal(grouping_id(set))].into_iter().chain(repeats.then(|| Expr::literal(number as i32)));
            sources.iter().enumerate().map(key).chain(tags).chain(carried.iter().cloned().map(Expr::from)).collect()
        };
        let projections = sets.iter().enumerate().map(projection).collect();
        let mut columns: Vec<Column> = sources.iter().map(|key| self.like(key)).collect();
        columns.push(self.ids.column("grouping_id", Type::BigInt));
        columns.extend(repeats.then(|| self.ids.column("grouping_set", Type::Int)));
        let new_keys = columns.iter().cloned().map(Named::from).collect();
        let mut renaming = Renaming::default();
        for column in &carried {
            renaming.add(column.id, self.ids);
            columns.push(Column { id: renaming.id(column.id), ..column.clone() });
        }
        aggregates.iter_mut().flat_map(|call| call.expr.exprs_mut()).for_each(|expr| renaming.expr(expr));
        let passed = carried.into_iter().filter(|column| !sources.contains(column)).map(Named::from);
        let input = Box::new(input.project(keys.into_iter().chain(passed).collect()));
        (Plan::Expand(Expand { input, columns, projections }), new_keys)
    }

    fn grouping_value(&self, call: &GroupingCall, grouping: &Grouping, id: &Expr) -> Result<Expr> {
        let positions: Vec<Option<usize>> = call.args.iter().map(|arg| grouping.keys.position(arg)).collect();
        if call.column.ty == Type::BigInt {
            if !positions.is_empty() && !positions.into_iter().eq((0..grouping.keys().len()).map(Some)) {
                bail!(GROUPING_ID_COLUMN_MISMATCH, "`grouping_id` takes no arguments, or all the keys in their order");
            }
            return Ok(id.clone());
        }
        let [Some(position)] = positions[..] else {
            bail!(GROUPING_COLUMN_MISMATCH, "the argument of `grouping` must be one of the keys");
        };
        let shifted =
            self.scalar(">>", vec![id.clone(), Expr::literal((grouping.keys().len() - 1 - position) as i32)])?;
        self.cast(self.scalar("&", vec![shifted, Expr::literal(1i64)])?, &Type::TinyInt)
    }
}

fn check_set_count(count: usize) -> Result<()> {
    if count > MOST_SETS {
        bail!(GROUPING_SIZE_LIMIT_EXCEEDED, "GROUP BY can make at most {MOST_SETS} grouping sets");
    }
    Ok(())
}

/// The sets of one element. `add` resolves a key and gives its position.
fn sets_of(element: &GroupingElement, add: &mut dyn FnMut(&ast::Expr) -> Result<usize>) -> Result<Vec<Set>> {
    let mut set = |keys: &Vec<ast::Expr>| keys.iter().map(&mut *add).collect::<Result<Set>>();
    Ok(match element {
        GroupingElement::Keys(keys) => vec![set(keys)?],
        GroupingElement::Rollup(parts) => {
            let parts = parts.iter().map(set).collect::<Result<Vec<_>>>()?;
            (0..=parts.len()).rev().map(|length| parts[..length].concat()).collect()
        }
        GroupingElement::Cube(parts) => {
            let parts = parts.iter().map(set).collect::<Result<Vec<_>>>()?;
            check_set_count(2usize.saturating_pow(parts.len() as u32))?;
            let with_and_without = |sets: Vec<Set>, part: &Set| {
                sets.into_iter().flat_map(|set| [[&set[..], part].concat(), set]).collect()
            };
            parts.iter().fold(vec![Set::new()], with_and_without)
        }
        GroupingElement::Sets(elements) => {
            elements.iter().map(|element| sets_of(element, add)).collect::<Result<Vec<_>>>()?.concat()
        }
    })
}
