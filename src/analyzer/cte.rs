//! WITH clauses, recursive or not.

use std::mem;
use std::sync::Arc;

use super::bind::shown;
use super::renaming::{Renaming, renew};
use super::resolver::{Resolved, Resolver};
use super::scope::{Scope, repeated, same_name};
use crate::error::{Result, bail, error};
use crate::functions::coercion;
use crate::plan::unresolved::{self as ast, MAX_DEPTH, Relation, SetOperator, too_deep};
use crate::plan::{Branch, Column, ColumnId, Comparison, Expr, JoinKind, Plan, Recursive, SharedScan, With};
use crate::types::Type;

/// Spark's setting for how often a recursive CTE may repeat its step, and its default.
const LEVEL_LIMIT: (&str, usize) = ("spark.sql.cteRecursionLevelLimit", 100);

/// A name that a WITH clause has defined.
pub(super) struct Cte {
    pub name: String,
    id: ColumnId,
    state: State,
    is_used: bool,
}

enum State {
    /// Computed once for all its uses.
    Shared(Branch),
    /// Copied to each use, since it depends on the row of an outer query or on the round of a recursion.
    Copied(Branch),
    /// A recursive CTE, within its anchor.
    Unfinished,
    /// A recursive CTE, within its step: the rows of the previous round.
    Previous(Vec<Column>),
}

impl Resolver<'_> {
    pub fn with(
        &mut self,
        ctes: &[ast::Cte],
        recursive: bool,
        body: &mut dyn FnMut(&mut Self) -> Result<Resolved>,
    ) -> Result<Resolved> {
        if let Some(name) = repeated(ctes.iter().map(|cte| cte.name.as_str())) {
            bail!(DUPLICATED_CTE_NAMES, "WITH defines `{name}` twice");
        }
        let outer = self.text.ctes.len();
        if outer + ctes.len() > MAX_DEPTH {
            return Err(too_deep());
        }
        let hints = mem::take(&mut self.text.hints);
        for cte in ctes {
            let mut branch = self.cte_definition(cte, recursive).map_err(|error| error.at(cte.span))?.into_branch();
            let is_correlated = !self.text.blocks.is_empty() && !branch.plan.outer_columns().is_empty();
            let state = if is_correlated || self.reads_recursion(&mut branch.plan) {
                State::Copied(branch)
            } else {
                State::Shared(branch)
            };
            self.text.ctes.push(Cte { name: cte.name.clone(), id: self.ids.next(), state, is_used: false });
        }
        self.text.hints = hints;
        let Resolved { mut plan, scope } = body(self)?;
        for Cte { name, id, state, is_used } in self.text.ctes.drain(outer..).rev() {
            if let (State::Shared(definition), true) = (state, is_used) {
                plan = Plan::With(With { id, name, definition: Box::new(definition), body: Box::new(plan) });
            }
        }
        Ok(Resolved { plan, scope })
    }

    fn reads_recursion(&self, plan: &mut Plan) -> bool {
        let open = self.text.ctes.iter().filter(|cte| matches!(cte.state, State::Previous(_)));
        let (open, mut reads) = (open.map(|cte| cte.id).collect::<Vec<_>>(), false);
        if !open.is_empty() {
            plan.walk_up(&mut |node| reads |= matches!(node, Plan::SharedScan(scan) if open.contains(&scan.id)));
        }
        reads
    }

    /// A use of the innermost CTE called `name`, if there is one.
    pub fn cte(&mut self, name: &[String]) -> Result<Option<Resolved>> {
        let [name] = name else { return Ok(None) };
        let Some(cte) = self.text.ctes.iter_mut().rev().find(|cte| same_name(&cte.name, name)) else { return Ok(None) };
        cte.is_used = true;
        let (plan, columns) = match &cte.state {
            State::Unfinished => {
                bail!(INVALID_RECURSIVE_CTE, "`{name}` can use itself only after the last UNION ALL of its query")
            }
            State::Copied(branch) => {
                let Branch { mut plan, mut columns } = branch.clone();
                let renaming = renew(&mut plan, self.ids);
                columns.iter_mut().for_each(|column| renaming.column(column));
                (plan, columns)
            }
            State::Shared(Branch { columns, .. }) | State::Previous(columns) => {
                // A column that the CTE has twice is still one column, so its name is not ambiguous.
                let (mut renaming, mut scanned) = (Renaming::default(), Vec::new());
                for (position, column) in columns.iter().enumerate() {
                    if !renaming.0.contains_key(&column.id) {
                        renaming.add(column.id, self.ids);
                        let length = self.char_lengths.get(&column.id).copied();
                        self.char_lengths.extend(length.map(|length| (renaming.id(column.id), length)));
                        scanned.push((position, Column { id: renaming.id(column.id), ..column.clone() }));
                    }
                }
                let mut copies = columns.clone();
                copies.iter_mut().for_each(|column| renaming.column(column));
                (Plan::SharedScan(SharedScan { id: cte.id, name: cte.name.clone(), columns: scanned }), copies)
            }
        };
        Ok(Some(Resolved { plan, scope: Scope::qualified(columns, vec![name.clone()]) }))
    }

    fn cte_definition(&mut self, cte: &ast::Cte, recursive: bool) -> Result<Resolved> {
        let resolved = if recursive {
            let slot = self.text.ctes.len();
            self.text.ctes.push(Cte {
                name: cte.name.clone(),
                id: self.ids.next(),
                state: State::Unfinished,
                is_used: false,
            });
            let resolved = self.recursive_query(cte, &cte.query, slot)?;
            self.text.ctes.pop();
            resolved
        } else if cte.max_depth.is_some() {
            bail!(INVALID_SQL_SYNTAX, "MAX RECURSION LEVEL needs WITH RECURSIVE");
        } else {
            self.relation(&cte.query)?
        };
        self.rename(resolved, &cte.name, &cte.columns)
    }

    /// The query of a CTE that may use itself, whose name is at `slot`.
    fn recursive_query(&mut self, cte: &ast::Cte, query: &Relation, slot: usize) -> Result<Resolved> {
        match query {
            Relation::With { ctes, recursive, body } => {
                self.with(ctes, *recursive, &mut |it| it.recursive_query(cte, body, slot))
            }
            Relation::SetOperation { op: SetOperator::Union, all, by_name: false, inputs, .. } => {
                self.recursive_union(cte, *all, inputs, slot)
            }
            _ => self.relation(query),
        }
    }

    fn recursive_union(
        &mut self,
        cte: &ast::Cte,
        all: bool,
        inputs: &[Arc<Relation>],
        slot: usize,
    ) -> Result<Resolved> {
        let anchor = match &inputs[..inputs.len() - 1] {
            [only] => self.relation(only)?,
            several => self.set_operation(SetOperator::Union, all, false, several)?,
        };
        let anchor = self.rename(anchor, &cte.name, &cte.columns)?;
        self.text.ctes[slot].state =
            State::Previous(anchor.scope.columns().iter().map(|column| self.like(column)).collect());
        let step = self.relation(&inputs[inputs.len() - 1])?;
        let Cte { id, is_used, .. } = self.text.ctes[slot];
        if !is_used {
            return self.combine(SetOperator::Union, all, false, vec![anchor, step]);
        }
        if !all {
            bail!(UNION_NOT_SUPPORTED_IN_RECURSIVE_CTE, "a recursive CTE with UNION is not supported: use UNION ALL");
        }
        let (anchor, step) = (anchor.into_branch(), step.into_branch());
        if anchor.columns.len() != step.columns.len() {
            bail!(
                NUM_COLUMNS_MISMATCH,
                "the anchor has {} columns, and the step has {}",
                anchor.columns.len(),
                step.columns.len()
            );
        }
        reads_previous(&step.plan, id)?;
        let types: Vec<Type> = anchor.columns.iter().map(|column| column.ty.clone()).collect();
        for (ty, Column { ty: other, .. }) in types.iter().zip(&step.columns) {
            if coercion::common_type(&[ty.clone(), other.clone()]).as_ref() != Some(ty) {
                bail!(
                    CANNOT_MERGE_INCOMPATIBLE_DATA_TYPE,
                    "the step gives {}, which the anchor's {} cannot hold",
                    shown(other),
                    shown(ty)
                );
            }
        }
        let columns: Vec<Column> = anchor.columns.iter().map(|column| self.like(column)).collect();
        let (anchor, step) = (Box::new(anchor), Box::new(self.cast_branch(step, &types)?));
        let max_depth = cte.max_depth.map_or_else(|| self.level_limit(), Ok)?;
        let scope = columns.iter().cloned().collect();
        Ok(Resolved {
            plan: Plan::Recursive(Recursive { id, name: cte.name.clone(), anchor, step, columns, max_depth }),
            scope,
        })
    }

    fn level_limit(&self) -> Result<usize> {
        let (key, default) = LEVEL_LIMIT;
        let Some(text) = self.context.config.other.get(key) else { return Ok(default) };
        let limit: i64 = text.parse().map_err(|_| error!(INVALID_CONF_VALUE, "`{key}` must be an integer"))?;
        Ok(usize::try_from(limit).unwrap_or(usize::MAX))
    }
}

/// Whether a step reads the previous round. It must not where more rows there could mean fewer rows out.
fn reads_previous(plan: &Plan, id: ColumnId) -> Result<bool> {
    let inputs = plan.inputs().into_iter().map(|input| reads_previous(input, id)).collect::<Result<Vec<bool>>>()?;
    let is_null_safe = |condition: &Expr| matches!(condition, Expr::Compare { op: Comparison::NullSafeEq, .. });
    let is_misplaced = match plan {
        Plan::SharedScan(scan) => return Ok(scan.id == id),
        Plan::Aggregate(aggregate) => inputs[0] && !aggregate.aggregates.is_empty(),
        Plan::Join(join) => match join.kind {
            JoinKind::Inner => false,
            // Spark allows INTERSECT and EXCEPT, which are these joins.
            JoinKind::Semi | JoinKind::Anti if join.conditions.iter().all(is_null_safe) => false,
            JoinKind::Right => inputs[0],
            JoinKind::Full => inputs[0] || inputs[1],
            _ => inputs[1],
        },
        _ => false,
    };
    let mut in_subqueries = Ok(false);
    for expr in plan.exprs() {
        expr.any(&mut |expr| {
            if let (Expr::Subquery(subquery), Ok(earlier)) = (expr, &in_subqueries) {
                in_subqueries = reads_previous(&subquery.plan, id).map(|reads| reads || *earlier);
            }
            false
        });
    }
    if is_misplaced {
        bail!(
            INVALID_RECURSIVE_REFERENCE,
            "a recursive CTE cannot use itself under an aggregate, or on the side of a join that may be absent"
        );
    }
    Ok(in_subqueries? || inputs.contains(&true))
}
