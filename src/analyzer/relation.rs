//! The walk over relations, and the simplest of them.

use std::mem;

use super::bind::{self, shown};
use super::resolver::{Block, Clause, Resolved, Resolver};
use super::scope::{Entry, Scope};
use super::sort::Ordering;
use crate::error::{Result, bail, error};
use crate::plan::unresolved::{self as ast, ExprKind, Name, Relation};
use crate::plan::{Column, Comparison, Expr, Hint, JoinStrategy, Limit, Named, Plan, Values};
use crate::types::Type;

impl Resolver<'_> {
    pub fn relation(&mut self, relation: &Relation) -> Result<Resolved> {
        self.deeper(|resolver| resolver.relation_kind(relation))
    }

    fn relation_kind(&mut self, relation: &Relation) -> Result<Resolved> {
        match relation {
            Relation::Table { name, span } => self.table(name, *span).map_err(|error| error.at(*span)),
            Relation::Files(files) => self.files(files, Vec::new()).map_err(|error| error.at(files.span)),
            Relation::Stream { input, options, span } => self.stream(input, options).map_err(|error| error.at(*span)),
            Relation::Watermark { input, time, delay } => self.watermark(input, time, delay),
            Relation::Provided { name, table } => Ok(self.scan(table.clone(), name, Vec::new())),
            Relation::Analyzed { relation, analysis } => self.analyzed(relation, analysis),
            Relation::OneRow => Ok(Resolved { plan: Plan::one_row(), scope: Scope::default() }),
            Relation::Values { rows, span } => self.values(rows).map_err(|error| error.at(*span)),
            Relation::Function { call, span } => self.table_function(call).map_err(|error| error.at(*span)),
            Relation::Alias { input, name, columns } => self.alias(input, name, columns),
            Relation::Filter { input, predicate } => self.filter(input, predicate),
            Relation::Select(select) => self.select(select, Ordering::default()),
            Relation::WithColumns { input, columns, replace } => self.with_columns(input, columns, *replace),
            Relation::DropColumns { input, columns, strict } => self.drop_columns(input, columns, *strict),
            Relation::Join(join) => self.join(join).map_err(|error| error.at(join.span)),
            Relation::SetOperation { op, all, by_name, inputs, span } => {
                self.set_operation(*op, *all, *by_name, inputs).map_err(|error| error.at(*span))
            }
            Relation::Distinct { input } => self.distinct_rows(input),
            // All rows are in one partition, so SORT BY orders them all.
            Relation::Sort { input, keys, ordinals, .. } => {
                self.sort(input, Ordering { keys, ordinals: *ordinals, distribution: &[] })
            }
            Relation::Repartition { input, keys } => {
                self.sort(input, Ordering { distribution: keys, ..Ordering::default() })
            }
            Relation::Limit { input, limit, offset } => self.limit(input, limit.as_ref(), offset.as_ref()),
            Relation::With { ctes, recursive, body } => {
                self.with(ctes, *recursive, &mut |resolver| resolver.relation(body))
            }
            Relation::Generate { input, call, outer, alias, columns } => {
                self.lateral_view(input, call, *outer, alias, columns)
            }
            Relation::Pivot(pivot) => self.pivot(pivot),
            Relation::Unpivot(unpivot) => self.unpivot(unpivot),
            Relation::Sample { input, fraction, seed } => self.sample(input, *fraction, *seed),
            Relation::Hint { input, name, args } => self.hint(input, name, args),
        }
    }

    fn values(&mut self, written: &[Vec<ast::Expr>]) -> Result<Resolved> {
        let first = written.first().map_or(&[][..], Vec::as_slice);
        if let Some(row) = written.iter().find(|row| row.len() != first.len()) {
            let error =
                error!(INVALID_INLINE_TABLE, "this row has {} values, but the first has {}", row.len(), first.len());
            return Err(error.at(row.first().map(|value| value.span).unwrap_or_default()));
        }
        let resolve = |resolver: &mut Self| written.iter().map(|row| resolver.exprs(row)).collect::<Result<Vec<_>>>();
        let mut rows = self.over(&Scope::default(), "VALUES", resolve)?;
        if rows.iter().flatten().any(|value| value.has_subquery() || !value.is_deterministic()) {
            bail!(INVALID_INLINE_TABLE, "VALUES cannot hold a subquery or a random value");
        }
        let mut columns = Vec::new();
        for (index, value) in first.iter().enumerate() {
            let has_text = rows.iter().any(|row| row[index].ty().is_string());
            let name = match &value.kind {
                ExprKind::Alias { names, .. } => names.concat(),
                _ => format!("col{}", index + 1),
            };
            let ty = bind::unify(
                rows.iter_mut().map(|row| &mut row[index]),
                &format!("the values of `{name}`"),
                &self.context,
            );
            let ty = ty.map_err(|error| error!(INVALID_INLINE_TABLE, "{}", error.message()))?;
            if has_text && !ty.is_string() {
                bail!(INVALID_INLINE_TABLE, "the values of `{name}` mix STRING and {}", shown(&ty));
            }
            columns.push(self.ids.column(&name, ty));
        }
        Ok(Resolved { scope: columns.iter().cloned().collect(), plan: Plan::Values(Values { columns, rows }) })
    }

    fn alias(&mut self, input: &Relation, name: &str, columns: &[String]) -> Result<Resolved> {
        // Hints do not reach into a subquery, but one may name a table by its own name or by its alias.
        let hints = if matches!(input, Relation::Table { .. }) { self.text.hints.clone() } else { Vec::new() };
        let hints = mem::replace(&mut self.text.hints, hints);
        let resolved = self.relation(input)?;
        self.text.hints = hints;
        let Resolved { plan, scope } = self.rename(resolved, name, columns)?;
        let qualifier = vec![name.to_owned()];
        Ok(Resolved { plan: self.hinted(plan, &qualifier), scope: Scope::qualified(scope.columns(), qualifier) })
    }

    /// Gives the columns of the relation `table` these names, unless there are none.
    pub fn rename(&mut self, resolved: Resolved, table: &str, names: &[String]) -> Result<Resolved> {
        if names.is_empty() {
            return Ok(resolved);
        }
        let (mut plan, old) = (resolved.plan, resolved.scope.columns());
        if names.len() != old.len() {
            bail!(
                ASSIGNMENT_ARITY_MISMATCH,
                "`{table}` has {} columns, but {} names are given",
                old.len(),
                names.len()
            );
        }
        let is_source = matches!(plan, Plan::Values(_) | Plan::Generate(_) | Plan::Union(_) | Plan::Scan(_));
        if is_source && plan.defined_columns().into_iter().eq(&old) {
            plan.defined_columns_mut()
                .into_iter()
                .zip(names)
                .for_each(|(column, name)| column.name = name.as_str().into());
            return Ok(Resolved { scope: plan.defined_columns().into_iter().cloned().collect(), plan });
        }
        Ok(projected(plan, old.into_iter().zip(names).map(|(column, name)| self.define(name, column.into())).collect()))
    }

    fn filter(&mut self, input: &Relation, predicate: &ast::Expr) -> Result<Resolved> {
        let mut input = self.relation(input)?;
        let scope = input.scope.clone();
        self.add_implicit_columns(&mut input, &[predicate], &[])?;
        let mut plan = input.plan;
        let block = Block { reaches_beneath: true, ..Block::new(input.scope, Clause::Where) };
        let (predicate, block) = self.within(block, |resolver| resolver.predicate(predicate))?;
        block.reached.iter().for_each(|column| self.expose(&mut plan, column));
        Ok(Resolved { plan: plan.filter(predicate.conjuncts()), scope })
    }

    fn distinct_rows(&mut self, input: &Relation) -> Result<Resolved> {
        let Resolved { plan, scope } = self.relation(input)?;
        Ok(Resolved { plan: self.distinct(plan, scope.columns())?, scope: scope.visible().cloned().collect() })
    }

    fn limit(&mut self, input: &Relation, limit: Option<&ast::Expr>, offset: Option<&ast::Expr>) -> Result<Resolved> {
        let input = self.relation(input)?;
        let mut count = |expr: &ast::Expr| {
            let count = self.constant(expr)?.as_i64().and_then(|count| usize::try_from(count).ok());
            count.ok_or_else(|| {
                error!(INVALID_LIMIT_LIKE_EXPRESSION, "a number of rows must be an integer, and not negative")
                    .at(expr.span)
            })
        };
        let (limit, offset) = (limit.map(&mut count).transpose()?, offset.map_or(Ok(0), count)?);
        Ok(input.map_plan(|plan| Plan::Limit(Limit { input: Box::new(plan), offset, limit })))
    }

    fn sample(&mut self, input: &Relation, fraction: f64, seed: Option<i64>) -> Result<Resolved> {
        let input = self.relation(input)?;
        let draw = self.scalar("rand", vec![Expr::literal(seed.unwrap_or_else(|| fastrand::i64(..)))])?;
        Ok(input.map_plan(|plan| plan.filter(vec![draw.compare(Comparison::Lt, Expr::literal(fraction))])))
    }

    /// As in Spark, a hint that is unknown or names no table changes nothing. Nor do those about partitions.
    fn hint(&mut self, input: &Relation, name: &str, args: &[ast::Expr]) -> Result<Resolved> {
        let strategy = match name.to_ascii_lowercase().as_str() {
            "broadcast" | "broadcastjoin" | "mapjoin" => JoinStrategy::Broadcast,
            "shuffle_hash" | "merge" | "mergejoin" | "shuffle_merge" => JoinStrategy::Shuffle,
            _ => return self.relation(input),
        };
        let outer = self.text.hints.len();
        for arg in args {
            let table = match &arg.kind {
                ExprKind::Name(Name::Parts(parts)) => parts.clone(),
                ExprKind::Literal(value) if *value.ty() == Type::String => {
                    crate::sql::parse_name(value.as_str().unwrap_or_default())?
                }
                _ => return Err(error!(INVALID_HINT_PARAMETER, "a join hint takes the names of tables").at(arg.span)),
            };
            self.text.hints.push((table, strategy));
        }
        let input = self.relation(input)?;
        self.text.hints.truncate(outer);
        Ok(if args.is_empty() {
            input.map_plan(|plan| Plan::Hint(Hint { input: Box::new(plan), strategy }))
        } else {
            input
        })
    }

    /// Puts the table called `name` under the hint that waits for it, if there is one.
    pub fn hinted(&self, plan: Plan, name: &[String]) -> Plan {
        let is_named = |table: &[String]| super::scope::ends_with(name, table);
        match self.text.hints.iter().rev().find(|(table, _)| is_named(table)) {
            Some(&(_, strategy)) => Plan::Hint(Hint { input: Box::new(plan), strategy }),
            None => plan,
        }
    }
}

/// A projection whose columns are the whole scope.
pub(super) fn projected(plan: Plan, columns: Vec<Named>) -> Resolved {
    Resolved { scope: columns.iter().map(|named| named.column.clone()).collect(), plan: plan.project(columns) }
}

/// A projection that computes `computed`, and passes on the other `entries`.
pub(super) fn projected_to(plan: Plan, entries: Vec<Entry>, computed: Vec<Named>) -> Result<Resolved> {
    let columns: Vec<Column> = entries.iter().map(|entry| entry.column.clone()).collect();
    let plan = super::projection::Projection { plan, pending: computed }.finish(columns, Vec::new())?;
    Ok(Resolved { plan, scope: entries.into_iter().collect() })
}
