//! Turns subqueries into joins: first into lateral joins, and those into ordinary ones.

mod domain;
mod lateral;

use std::mem;

pub use lateral::DECORRELATE_LATERAL_JOINS;

use super::columns::{ColumnSet, output_ids, values_as_union};
use super::driver::{Env, Rule, any_changed, rewrite_expr};
use crate::analyzer::renaming;
use crate::error::{Result, bail};
use crate::plan::{Column, Comparison, Expr, Join, JoinKind, Limit, Plan, Sort, Subquery, SubqueryKind};
use crate::types::Type;

/// Joins each subquery to the input of the node that uses it.
pub const REWRITE_SUBQUERIES: Rule =
    Rule::whole("RewriteSubqueries", |query, env| Extractor { env, seen: ColumnSet::new() }.plan(&mut query.plan))
        .required();

/// Each join in a chain carries the columns of all before it, so more subqueries than this make a tree where they can.
const MAX_CHAIN: usize = 16;

struct Extractor<'a> {
    env: &'a Env<'a>,
    /// An expression may have been copied with its subquery, and the second copy then needs ids of its own.
    seen: ColumnSet,
}

impl Extractor<'_> {
    fn plan(&mut self, plan: &mut Plan) -> Result<bool> {
        let has_subqueries = plan.exprs().into_iter().any(Expr::has_subquery);
        if has_subqueries && let Plan::Values(values) = plan {
            *plan = values_as_union(mem::take(values), self.env.ids);
        }
        let changed = any_changed(plan.inputs_mut(), |input| self.plan(input))?;
        if !has_subqueries {
            return Ok(changed);
        }
        if !matches!(plan, Plan::Union(_) | Plan::Join(_)) {
            self.uncorrelated(plan)?;
        }
        match plan {
            Plan::Union(_) => {}
            Plan::Filter(filter) => *plan = self.filter(filter.input.take(), mem::take(&mut filter.predicates))?,
            Plan::Join(join) => self.join(join)?,
            _ => {
                let mut input = plan.inputs_mut()[0].take();
                plan.exprs_mut().into_iter().try_for_each(|expr| self.expr(expr, &mut input))?;
                *plan.inputs_mut()[0] = input;
            }
        }
        Ok(true)
    }

    /// If a node has many subqueries that are the same for all its rows, joins its input with one row of them all.
    fn uncorrelated(&mut self, plan: &mut Plan) -> Result<()> {
        let mut count = 0;
        for expr in plan.exprs() {
            expr.any(&mut |part| {
                count += usize::from(is_uncorrelated(part));
                false
            });
        }
        if count <= MAX_CHAIN {
            return Ok(());
        }
        let (mut rows, mut taken) = (vec![Plan::one_row(); count.div_ceil(MAX_CHAIN)], 0);
        for expr in plan.exprs_mut() {
            rewrite_expr(expr, &mut |part| {
                if is_uncorrelated(part) {
                    self.expr(part, &mut rows[taken / MAX_CHAIN])?;
                    taken += 1;
                }
                Ok(false)
            })?;
        }
        let input = plan.inputs_mut().remove(0);
        *input = input.take().join(JoinKind::Single, side_by_side(&mut rows), Vec::new());
        Ok(())
    }

    /// A predicate that is all one EXISTS or IN becomes a semi or anti join.
    fn filter(&mut self, input: Plan, predicates: Vec<Expr>) -> Result<Plan> {
        let predicates = predicates.into_iter().flat_map(Expr::conjuncts);
        let (nested, plain): (Vec<Expr>, Vec<Expr>) = predicates.partition(Expr::has_subquery);
        let mut plan = input.filter(plain);
        for mut predicate in nested {
            let (kind, test) = match &mut predicate {
                Expr::Not(operand) => (JoinKind::Anti, &mut **operand),
                other => (JoinKind::Semi, other),
            };
            if matches!(test, Expr::Subquery(subquery) if !matches!(subquery.kind, SubqueryKind::Scalar(_))) {
                test.children_mut().into_iter().try_for_each(|value| self.expr(value, &mut plan))?;
                let subquery = self.take_subquery(test)?;
                plan = attach(plan, kind, subquery);
            } else {
                self.expr(&mut predicate, &mut plan)?;
                plan = plan.filter(vec![predicate]);
            }
        }
        Ok(plan)
    }

    /// Each subquery in a condition goes to the side whose columns it uses.
    fn join(&mut self, join: &mut Join) -> Result<()> {
        let (left, right) = (output_ids(&join.left), output_ids(&join.right));
        for condition in join.conditions.iter_mut().chain(&mut join.membership) {
            rewrite_expr(condition, &mut |expr| {
                if let Expr::Subquery(_) = expr {
                    let columns = expr.columns();
                    let uses = |side: &ColumnSet| columns.iter().any(|column| side.contains(&column.id));
                    if uses(&left) && uses(&right) {
                        bail!(
                            UNSUPPORTED_SUBQUERY_EXPRESSION_CATEGORY,
                            "a subquery in a join condition cannot use columns of both sides of the join"
                        );
                    }
                    self.expr(expr, if uses(&right) { &mut join.right } else { &mut join.left })?;
                }
                Ok(false)
            })?;
        }
        Ok(())
    }

    /// Replaces each subquery by a column, which a join adds to `input`.
    fn expr(&mut self, expr: &mut Expr, input: &mut Plan) -> Result<()> {
        let mut replace = |expr: &mut Expr| {
            if let Expr::Subquery(_) = expr {
                let subquery = self.take_subquery(expr)?;
                let (kind, result) = if let SubqueryKind::Scalar(column) = &subquery.kind {
                    (JoinKind::Single, column.clone())
                } else {
                    let mark = self.env.ids.column("exists", Type::Boolean);
                    (JoinKind::Mark(mark.clone()), mark)
                };
                *input = attach(input.take(), kind, subquery);
                *expr = result.into();
            }
            Ok(false)
        };
        rewrite_expr(expr, &mut replace).map(drop)
    }

    /// Moves a subquery out of its expression, with the subqueries inside it turned into joins.
    fn take_subquery(&mut self, expr: &mut Expr) -> Result<Subquery> {
        if matches!(expr, Expr::Subquery(subquery) if !self.seen.insert(subquery.id)) {
            *expr = renaming::copy(expr, self.env.ids);
        }
        let Expr::Subquery(mut subquery) = expr.take() else { unreachable!("the caller found a subquery") };
        self.plan(&mut subquery.plan)?;
        Ok(*subquery)
    }
}

fn is_uncorrelated(expr: &Expr) -> bool {
    let Expr::Subquery(subquery) = expr else { return false };
    !matches!(subquery.kind, SubqueryKind::In { .. }) && subquery.plan.outer_columns().is_empty()
}

/// Plans of one row each, joined in a balanced tree.
fn side_by_side(rows: &mut [Plan]) -> Plan {
    if let [only] = rows {
        return only.take();
    }
    let (first, second) = rows.split_at_mut(rows.len() / 2);
    side_by_side(first).join(JoinKind::Single, side_by_side(second), Vec::new())
}

fn attach(input: Plan, kind: JoinKind, subquery: Subquery) -> Plan {
    let mut join = Join::new(kind, input, subquery.plan, Vec::new());
    match subquery.kind {
        SubqueryKind::Scalar(_) => {}
        SubqueryKind::Exists => *join.right = any_row_of(join.right.take()),
        SubqueryKind::In { values, columns } => {
            let equal = |(value, column): (Expr, Column)| value.compare(Comparison::Eq, column.into());
            let equalities = values.into_iter().zip(columns).map(equal).collect();
            match join.kind {
                JoinKind::Semi => join.conditions = equalities,
                _ => join.membership = Some(Expr::all(equalities)),
            }
        }
    }
    join.lateral = !join.right.outer_columns().is_empty();
    Plan::Join(join)
}

/// A plan that has a row exactly if this one has.
fn any_row_of(plan: Plan) -> Plan {
    match plan {
        Plan::Project(project) => any_row_of(*project.input),
        Plan::Aggregate(aggregate) if !aggregate.keys.is_empty() => any_row_of(*aggregate.input),
        Plan::Sort(Sort { input, limit: None, .. }) | Plan::Limit(Limit { input, offset: 0, limit: Some(1..) }) => {
            any_row_of(*input)
        }
        _ if plan.outer_columns().is_empty() => Plan::Limit(Limit { input: Box::new(plan), offset: 0, limit: Some(1) }),
        _ => plan,
    }
}
