//! What a name in an expression means.

use super::expr::field_position;
use super::implicit::TIME_WINDOWS;
use super::resolver::{Block, Clause, Resolver, Role};
use super::scope::{Entry, Found, Scope, same_name};
use crate::catalog::{Catalog, quoted};
use crate::error::{Error, Result, bail, did_you_mean, error};
use crate::plan::unresolved as ast;
use crate::plan::{Column, Expr};
use crate::types::Type;

/// Functions that can be called without parentheses where no column has their name.
const BARE_FUNCTIONS: &[(&str, &str)] = &[
    ("current_date", "current_date"),
    ("current_time", "current_time"),
    ("current_timestamp", "current_timestamp"),
    ("current_user", "current_user"),
    ("session_user", "session_user"),
    ("user", "user"),
    ("grouping__id", "grouping_id"),
];

/// The value of a name's first parts, and how many parts are left over as fields.
type Meaning = (Expr, usize);

impl Resolver<'_> {
    pub fn reference(&mut self, name: &[String]) -> Result<Expr> {
        let (mut expr, fields) = self.meaning(name)?.ok_or_else(|| self.unresolved(name))?;
        for field in &name[name.len() - fields..] {
            expr = self.extract(expr, Expr::literal(field.as_str()))?;
        }
        Ok(expr)
    }

    /// Spark's order: a lambda's parameter, a column, a bare function, an earlier alias, an outer column, a variable.
    fn meaning(&mut self, name: &[String]) -> Result<Option<Meaning>> {
        let block = self.block();
        if let Some((_, value)) = block.locals.iter().rev().find(|(local, _)| same_name(local, &name[0])) {
            return Ok(Some((value.clone(), name.len() - 1)));
        }
        if let Some(meaning) = block.find(name, block.inside)? {
            return Ok(Some(meaning));
        }
        let beneath = block
            .scope
            .layers()
            .skip(1)
            .take_while(|_| block.reaches_beneath)
            .find_map(|scope| scope.find(name).transpose());
        if let Some(found) = beneath.transpose()? {
            let (column, fields) = (found.entry.column.clone(), found.fields);
            self.block_mut().reached.push(column.clone());
            return Ok(Some((column.into(), fields)));
        }
        if let [word] = name
            && let Some((_, function)) = BARE_FUNCTIONS.iter().find(|(bare, _)| word.eq_ignore_ascii_case(bare))
        {
            return Ok(Some((self.expr(&ast::ExprKind::call(function, Vec::new()).into())?, 0)));
        }
        if let Some(column) =
            self.implicit_column(&name[0]).filter(|_| TIME_WINDOWS.iter().any(|it| same_name(it, &name[0])))
        {
            return Ok(Some((column.into(), name.len() - 1)));
        }
        if let Some(column) = block.lateral_alias(&name[0])? {
            return Ok(Some((column.into(), name.len() - 1)));
        }
        if let Some(outer) = self.outer_block()
            && let Some(meaning) = outer.find(name, block.inside.or(outer.inside))?
        {
            return Ok(Some(meaning));
        }
        self.variable(name)
    }

    fn variable(&self, name: &[String]) -> Result<Option<Meaning>> {
        for length in (1..=name.len().min(3)).rev().filter(|_| !self.text.is_lasting) {
            if let Some(key) = Catalog::variable_name(&name[..length])
                && let Some(variable) = self.catalog.variables.get(&key)
            {
                self.use_temporary("variable", &key)?;
                return Ok(Some((Expr::Literal(variable.value.clone()), name.len() - length)));
            }
        }
        Ok(None)
    }

    fn unresolved(&self, name: &[String]) -> Error {
        let blocks = self.text.blocks.iter().rev().take(2);
        unresolved_column(name, blocks.flat_map(|block| block.scope.entries().iter().chain(&block.items.entries)))
    }

    /// A column that was taken from a DataFrame.
    pub fn frame_column(&mut self, column: &Column) -> Result<Expr> {
        let candidates = self.frame_candidates(column);
        if candidates.len() > 1 || self.frames.retired.contains(&column.id) {
            return Err(doubled(column));
        }
        if let Some(column) = candidates.into_iter().next() {
            return Ok(column.into());
        }
        let block = self.block();
        let beneath = block.scope.layers().take_while(|_| block.reaches_beneath).find_map(|scope| scope.get(column.id));
        if let Some(column) = beneath.map(|entry| entry.column.clone()) {
            self.block_mut().reached.push(column.clone());
            return Ok(column.into());
        }
        match self.outer_block().and_then(|outer| outer.scope.get(column.id)) {
            Some(entry) => Ok(entry.column.clone().into()),
            None => bail!(CANNOT_RESOLVE_DATAFRAME_COLUMN, "the column `{}` belongs to another DataFrame", column.name),
        }
    }

    /// What a DataFrame's column has become in the current scope: two columns, if both sides of a join had it.
    pub fn frame_candidates(&self, column: &Column) -> Vec<Column> {
        let copies = self.frames.copies.get(&column.id).into_iter().flatten().copied();
        [column.id]
            .into_iter()
            .chain(copies)
            .filter_map(|id| Some(self.block().scope.get(id)?.column.clone()))
            .collect()
    }
}

pub(super) fn doubled(column: &Column) -> Error {
    error!(
        AMBIGUOUS_COLUMN_REFERENCE,
        "both sides of a join have this column `{}`: give the DataFrames aliases, and qualify its name", column.name
    )
}

impl Block {
    /// Looks among the input's columns and the select list, in the order that the clause prefers.
    fn find(&self, name: &[String], inside: Option<Role>) -> Result<Option<Meaning>> {
        if let Some((function, arguments)) = &self.function {
            let argument = |part: &String| arguments.iter().find(|(parameter, _)| same_name(parameter, part));
            let qualified = name.get(1).filter(|_| same_name(function, &name[0])).and_then(argument);
            let found = qualified.map(|argument| (argument, 2)).or_else(|| Some((argument(&name[0])?, 1)));
            return Ok(found.map(|((_, value), used)| (value.clone(), name.len() - used)));
        }
        let column = |found: Found| (Expr::from(found.entry.column.clone()), found.fields);
        let input = || Ok(self.scope.find(name)?.map(column));
        let output = || self.items.scope.find(name);
        // Below the projection, an item's name stands for its definition.
        let definition =
            || output()?.map(|found| Ok((self.items.inlined(&found.entry.column)?, found.fields))).transpose();
        let either = |first: Result<Option<Meaning>>, second: &dyn Fn() -> Result<Option<Meaning>>| {
            first.transpose().or_else(|| second().transpose()).transpose()
        };
        match (self.clause, inside) {
            (Clause::Select | Clause::Where | Clause::Other(_), _) => input(),
            (Clause::GroupBy, _) => either(input(), &|| match self.items.aliases(&name[0]).first() {
                Some(alias) => Ok(Some((self.items.inlined(alias)?, name.len() - 1))),
                None => Ok(None),
            }),
            (Clause::OrderBy, Some(Role::Window)) => either(definition(), &input),
            (_, Some(_)) => either(input(), &definition),
            (Clause::Qualify, None) => either(input(), &|| Ok(output()?.map(column))),
            (Clause::Having | Clause::OrderBy, None) => match self.scope.find(name) {
                Ok(Some(found)) if self.preferred.contains(&found.entry.column.id) && has_fields(&found, name) => {
                    Ok(Some(column(found)))
                }
                _ => either(output().map(|found| found.map(column)), &input),
            },
        }
    }

    /// An alias given earlier in the same select list.
    fn lateral_alias(&self, name: &str) -> Result<Option<Column>> {
        let aliases = if self.clause == Clause::Select { self.items.aliases(name) } else { &[] };
        match (aliases, self.inside) {
            ([], _) => Ok(None),
            ([column], None) => Ok(Some(column.clone())),
            ([_], Some(_)) => Err(Error::unsupported(format!("the alias `{name}` in an aggregate or window call"))),
            _ => bail!(AMBIGUOUS_LATERAL_COLUMN_ALIAS, "several earlier items are named `{name}`"),
        }
    }
}

/// Whether the parts of `name` that are left over could lead into the column.
fn has_fields(found: &Found, name: &[String]) -> bool {
    let mut ty = &found.entry.column.ty;
    for part in &name[name.len() - found.fields..] {
        match ty {
            Type::Struct(fields) if let Ok(position) = field_position(fields, part) => ty = &fields[position].ty,
            _ => return matches!(ty, Type::Array(_) | Type::Map(..)),
        }
    }
    true
}

impl Scope {
    /// The column that a name of one part means.
    pub fn require(&self, name: &str) -> Result<&Entry> {
        let name = [name.to_owned()];
        self.find(&name)?.map(|found| found.entry).ok_or_else(|| unresolved_column(&name, self.entries()))
    }
}

pub(super) fn unresolved_column<'a>(name: &[String], known: impl IntoIterator<Item = &'a Entry>) -> Error {
    const LISTED: usize = 8;
    let show = |entry: &Entry| if name.len() > 1 { entry.full_name() } else { entry.column.name.to_string() };
    let known: Vec<String> = known.into_iter().map(show).collect();
    let mut advice = did_you_mean(name.last().map_or("", String::as_str), known.iter().map(String::as_str));
    if advice.is_empty() && !known.is_empty() {
        let more = if known.len() > LISTED { " and others" } else { "" };
        advice = format!("; there is `{}`{more}", known[..known.len().min(LISTED)].join("`, `"));
    }
    error!(UNRESOLVED_COLUMN, "there is no column {}{advice}", quoted(name))
}
