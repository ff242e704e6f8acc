//! ORDER BY, SORT BY and DISTRIBUTE BY.

use arrow::compute::SortOptions;

use super::bind;
use super::call::is_aggregate;
use super::naming::column_name;
use super::projection::Projection;
use super::resolver::{Block, Clause, Resolved, Resolver};
use super::scope::Scope;
use crate::error::{Error, Result, error};
use crate::plan::unresolved::{self as ast, ExprKind, Relation};
use crate::plan::{Expr, Plan, Sort, SortKey};
use crate::types::Type;

/// The keys of a sort as they were written.
#[derive(Clone, Copy, Default)]
pub(super) struct Ordering<'q> {
    pub keys: &'q [ast::SortKey],
    /// Whether an integer literal is a position.
    pub ordinals: bool,
    /// The keys of DISTRIBUTE BY, which must resolve. All rows are in one partition, so they change nothing.
    pub distribution: &'q [ast::Expr],
}

impl Resolver<'_> {
    pub fn sort(&mut self, input: &Relation, ordering: Ordering) -> Result<Resolved> {
        let Resolved { mut plan, scope } = match input {
            Relation::Repartition { input, keys } if ordering.distribution.is_empty() => {
                return self.sort(input, Ordering { distribution: keys, ..ordering });
            }
            Relation::Select(select) => return self.select(select, ordering),
            _ => self.relation(input)?,
        };
        let block = Block { reaches_beneath: true, ..Block::new(scope.clone(), Clause::OrderBy) };
        let (keys, block) = self.within(block, |resolver| resolver.sort_keys(ordering, &scope))?;
        block.reached.iter().for_each(|column| self.expose(&mut plan, column));
        let mut projection = Projection { plan, pending: Vec::new() };
        projection.window(block.windows);
        Ok(Resolved { plan: sorted(projection.plan, keys), scope })
    }

    /// `outputs` are the columns that positions and ALL refer to.
    pub fn sort_keys(&mut self, ordering: Ordering, outputs: &Scope) -> Result<Vec<SortKey>> {
        self.exprs(ordering.distribution)?;
        let columns = if ordering.keys.is_empty() { Vec::new() } else { outputs.columns() };
        if let [key] = ordering.keys
            && ordering.ordinals
            && is_all(&key.expr, outputs)
            && is_all(&key.expr, &self.block().scope)
        {
            return columns.into_iter().map(|column| ordered(column.into(), key)).collect();
        }
        let resolve = |key: &ast::SortKey| match ordinal(&key.expr).filter(|_| ordering.ordinals) {
            Some(position) => {
                let column = usize::try_from(position - 1).ok().and_then(|index| columns.get(index)).ok_or_else(|| {
                    error!(
                        ORDER_BY_POS_OUT_OF_RANGE,
                        "there is no item {position}: the select list has {}",
                        columns.len()
                    )
                });
                ordered(column.map_err(|error| error.at(key.expr.span))?.clone().into(), key)
            }
            // Above a block that has been closed, an aggregate can only be one that the block selected.
            None if !self.block().allows_aggregates && is_aggregate(&key.expr) => {
                match outputs.require(&column_name(&key.expr)) {
                    Ok(entry) => ordered(entry.column.clone().into(), key),
                    Err(_) => self.sort_key(key),
                }
            }
            None => self.sort_key(key).or_else(|error| self.sort_key_over_input(key, error)),
        };
        ordering.keys.iter().map(resolve).collect()
    }

    /// A key that makes no sense for the items that it names may mean the input columns that they shadow.
    fn sort_key_over_input(&mut self, key: &ast::SortKey, error: Error) -> Result<SortKey> {
        let has_subquery = key.expr.any(&mut |expr| {
            matches!(expr.kind, ExprKind::ScalarSubquery(_) | ExprKind::Exists(_) | ExprKind::InSubquery { .. })
        });
        if has_subquery
            || !matches!(error.class(), "AMBIGUOUS_REFERENCE" | "FIELD_NOT_FOUND" | "INVALID_EXTRACT_BASE_FIELD_TYPE")
        {
            return Err(error);
        }
        let block = self.block_mut();
        block.preferred = block.scope.entries().iter().map(|entry| entry.column.id).collect();
        let resolved = self.sort_key(key);
        self.block_mut().preferred.clear();
        resolved.or(Err(error))
    }

    pub fn sort_key(&mut self, key: &ast::SortKey) -> Result<SortKey> {
        ordered(self.expr(&key.expr)?, key)
    }
}

fn ordered(expr: Expr, key: &ast::SortKey) -> Result<SortKey> {
    bind::require_order(expr.ty()).map_err(|error| error.at(key.expr.span))?;
    Ok(SortKey { expr, descending: key.descending, nulls_first: key.nulls_first })
}

pub(super) fn options(key: &ast::SortKey) -> SortOptions {
    SortOptions { descending: key.descending, nulls_first: key.nulls_first }
}

pub(super) fn sorted(plan: Plan, keys: Vec<SortKey>) -> Plan {
    if keys.is_empty() { plan } else { Plan::Sort(Sort { input: Box::new(plan), keys, limit: None }) }
}

/// The position that a key of GROUP BY or ORDER BY names, counted from 1.
pub(super) fn ordinal(key: &ast::Expr) -> Option<i64> {
    match &key.kind {
        ExprKind::Literal(value) if *value.ty() == Type::Int => value.as_i64(),
        _ => None,
    }
}

/// Whether a key is the word ALL, and not a column of that name.
pub(super) fn is_all(key: &ast::Expr, scope: &Scope) -> bool {
    matches!(&key.kind, ExprKind::Name(name) if name.is_any(&["all"])) && scope.positions("all").is_empty()
}
