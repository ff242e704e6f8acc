//! Joins: ON, USING, NATURAL and LATERAL.

use hashbrown::HashSet;

use super::bind;
use super::correlation;
use super::relation::projected_to;
use super::resolver::{Resolved, Resolver};
use super::scope::{Entry, Scope, distinct};
use crate::error::{Result, bail, error};
use crate::plan::unresolved::{self as ast, JoinConstraint};
use crate::plan::{Comparison, Expr, Generate, Join, JoinKind, Plan};

impl Resolver<'_> {
    pub fn join(&mut self, join: &ast::Join) -> Result<Resolved> {
        let left = self.relation(&join.left)?;
        let right = match join.lateral {
            true => self.over(&left.scope, "a LATERAL join", |resolver| resolver.relation(&join.right))?,
            false => self.relation(&join.right)?,
        };
        let kind = match join.kind {
            ast::JoinKind::Inner | ast::JoinKind::Cross => JoinKind::Inner,
            ast::JoinKind::Left => JoinKind::Left,
            ast::JoinKind::Right => JoinKind::Right,
            ast::JoinKind::Full => JoinKind::Full,
            ast::JoinKind::Semi => JoinKind::Semi,
            ast::JoinKind::Anti => JoinKind::Anti,
        };
        let both = left.scope.beside(&right.scope);
        let conditions = match &join.constraint {
            JoinConstraint::None => Vec::new(),
            JoinConstraint::On(condition) => self.join_condition(condition, &both)?,
            JoinConstraint::Using(names) => return self.join_using(kind, left, right, names),
            JoinConstraint::Natural => {
                let is_shared =
                    |name: &&str| right.scope.positions(name).iter().any(|&at| !right.scope.entries()[at].hidden);
                let mut seen = HashSet::new();
                let names = left.scope.visible().map(|entry| &*entry.column.name).filter(is_shared);
                let names: Vec<String> =
                    names.filter(|name| seen.insert(name.to_lowercase())).map(str::to_owned).collect();
                return self.join_using(kind, left, right, &names);
            }
        };
        let scope = if kind.outputs_right() { both } else { left.scope.beside(&Scope::default()) };
        let plan = if join.lateral {
            lateral(kind, left, right.plan, conditions)?
        } else {
            left.plan.join(kind, right.plan, conditions)
        };
        Ok(Resolved { plan, scope })
    }

    fn join_condition(&mut self, condition: &ast::Expr, scope: &Scope) -> Result<Vec<Expr>> {
        let predicate = self.over(scope, "a join condition", |resolver| resolver.predicate(condition))?;
        if !predicate.is_deterministic() {
            return Err(error!(INVALID_NON_DETERMINISTIC_EXPRESSIONS, "a join condition must be deterministic")
                .at(condition.span));
        }
        Ok(predicate.conjuncts())
    }

    /// Each key comes once, at the front. The columns that it replaces can still be read through their tables' names.
    fn join_using(&mut self, kind: JoinKind, left: Resolved, right: Resolved, names: &[String]) -> Result<Resolved> {
        let (mut entries, mut hidden, mut computed, mut conditions, mut keys) =
            <(Vec<_>, Vec<_>, Vec<_>, Vec<_>, Vec<_>)>::default();
        for name in names {
            let (first, second) =
                (using_column(&left.scope, name, "left")?, using_column(&right.scope, name, "right")?);
            let mut pair = vec![Expr::from(first.column.clone()), second.column.clone().into()];
            conditions.push(self.compare(Comparison::Eq, pair[0].clone(), pair[1].clone())?);
            keys.extend([first.column.clone(), second.column.clone()]);
            let (shown, others) = match kind {
                JoinKind::Full => {
                    bind::unify(&mut pair, "the keys", &self.context)?;
                    let named = self.define(&first.column.name, Expr::Coalesce(pair));
                    computed.push(named.clone());
                    (Entry::from(named.column), vec![first, second])
                }
                JoinKind::Right => (second, vec![first]),
                JoinKind::Semi | JoinKind::Anti => (first, Vec::new()),
                _ => (first, vec![second]),
            };
            entries.push(shown);
            hidden.extend(others.into_iter().map(|entry| Entry { hidden: true, ..entry }));
        }
        let rest = left.scope.entries().iter().chain(if kind.outputs_right() { right.scope.entries() } else { &[] });
        let keys: Scope = distinct(keys).collect();
        entries.extend(hidden.into_iter().chain(rest.filter(|entry| !keys.contains(entry.column.id)).cloned()));
        let plan = left.plan.join(kind, right.plan, conditions);
        if computed.is_empty() {
            Ok(Resolved { plan, scope: entries.into_iter().collect() })
        } else {
            projected_to(plan, entries, computed)
        }
    }
}

fn using_column(scope: &Scope, name: &str, side: &str) -> Result<Entry> {
    match scope.positions(name).iter().map(|&position| &scope.entries()[position]).find(|entry| !entry.hidden) {
        Some(entry) => Ok(entry.clone()),
        None => bail!(UNRESOLVED_USING_COLUMN_FOR_JOIN, "the {side} side of the join has no column `{name}`"),
    }
}

fn lateral(kind: JoinKind, left: Resolved, right: Plan, conditions: Vec<Expr>) -> Result<Plan> {
    correlation::check(&right)?;
    let is_one_row =
        |plan: &Plan| matches!(plan, Plan::Values(values) if values.rows.len() == 1 && values.columns.is_empty());
    match right {
        // A generator already runs once for each row of its input.
        Plan::Generate(generate)
            if is_one_row(&generate.input) && (kind == JoinKind::Inner || conditions.is_empty()) =>
        {
            let outer = generate.outer || kind == JoinKind::Left;
            Ok(Plan::Generate(Generate { input: Box::new(left.plan), outer, ..generate }).filter(conditions))
        }
        _ if !right.is_deterministic() && !matches!(&left.plan, Plan::Values(values) if values.rows.len() <= 1) => {
            bail!(UNSUPPORTED_SUBQUERY_EXPRESSION_CATEGORY, "a LATERAL subquery with random values is not supported")
        }
        _ => Ok(Plan::Join(Join { lateral: true, ..Join::new(kind, left.plan, right, conditions) })),
    }
}
