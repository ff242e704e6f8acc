//! Makes one plan that serves for two of the same shape, which may differ in their filters and columns.

use std::sync::Arc;

use crate::optimizer::columns::{Substitution, any_of, is_same_test, pass_through};
use crate::plan::{Aggregate, AggregateCall, Column, Expr, Join, JoinKind, Named, Plan, Scan, SharedScan};

/// The plan has all the columns of the first, and new ones under the ids that the second gave them.
pub struct Fused {
    pub plan: Plan,
    /// The columns of the second that the first has under another id.
    pub renamed: Substitution,
    /// For each of the two, the predicates that pick its rows from the plan's.
    pub picks: [Vec<Expr>; 2],
}

impl Fused {
    /// Whether the two have the same rows.
    pub fn is_exact(&self) -> bool {
        self.picks.iter().all(Vec::is_empty)
    }
}

/// Both plans must be deterministic.
pub fn fuse(first: &Plan, second: &Plan) -> Option<Fused> {
    match (first, second) {
        (Plan::Scan(a), Plan::Scan(b)) if Arc::ptr_eq(&a.table, &b.table) => {
            let (columns, renamed) = fuse_columns(&a.columns, &b.columns);
            let (filters, picks) = fuse_predicates(&a.filters, &b.filters, &renamed)?;
            Some(Fused { plan: Plan::Scan(Scan { columns, filters, ..a.clone() }), renamed, picks })
        }
        (Plan::SharedScan(a), Plan::SharedScan(b)) if a.id == b.id => {
            let (columns, renamed) = fuse_columns(&a.columns, &b.columns);
            Some(Fused {
                plan: Plan::SharedScan(SharedScan { columns, ..a.clone() }),
                renamed,
                picks: Default::default(),
            })
        }
        (Plan::Filter(a), Plan::Filter(b)) => {
            let mut fused = fuse(&a.input, &b.input)?;
            let (predicates, picks) = fuse_predicates(&a.predicates, &b.predicates, &fused.renamed)?;
            require_safe(&fused, &predicates)?;
            fused.plan = fused.plan.filter(predicates);
            fused.picks.iter_mut().zip(picks).for_each(|(all, more)| all.extend(more));
            Some(fused)
        }
        (Plan::Project(a), Plan::Project(b)) => {
            let mut fused = fuse(&a.input, &b.input)?;
            let inputs = std::mem::take(&mut fused.renamed);
            let mut columns = a.columns.clone();
            for named in &b.columns {
                add(&mut columns, &named.column, inputs.applied(&named.expr), &mut fused.renamed);
            }
            require_safe(&fused, columns.iter().map(|named| &named.expr))?;
            pass_through(&mut columns, fused.picks.iter().flatten().flat_map(Expr::columns));
            Some(Fused { plan: fused.plan.project(columns), ..fused })
        }
        (Plan::Join(a), Plan::Join(b)) => fuse_joins(a, b),
        (Plan::Aggregate(a), Plan::Aggregate(b)) => fuse_aggregates(a, b),
        _ => None,
    }
}

fn fuse_columns(first: &[(usize, Column)], second: &[(usize, Column)]) -> (Vec<(usize, Column)>, Substitution) {
    let (mut columns, mut renamed) = (first.to_vec(), Substitution::default());
    for (position, column) in second {
        match first.iter().find(|(other, _)| other == position) {
            Some((_, same)) => renamed.insert(column, same.clone().into()),
            None => columns.push((*position, column.clone())),
        }
    }
    (columns, renamed)
}

/// The predicates that keep the rows of either, and those that then pick the rows of each.
fn fuse_predicates(first: &[Expr], second: &[Expr], renamed: &Substitution) -> Option<(Vec<Expr>, [Vec<Expr>; 2])> {
    let second: Vec<Expr> = second.iter().map(|predicate| renamed.applied(predicate)).collect();
    if first == second {
        return Some((second, Default::default()));
    }
    if first.iter().chain(&second).any(Expr::may_fail) {
        return None;
    }
    let (mut common, only_first): (Vec<Expr>, Vec<Expr>) =
        first.iter().cloned().partition(|test| second.contains(test));
    let only_second: Vec<Expr> = second.into_iter().filter(|test| !common.contains(test)).collect();
    let picks = [only_first, only_second];
    if picks.iter().all(|pick| !pick.is_empty()) {
        common.push(any_of(picks.iter().cloned().map(Expr::all).collect()));
    }
    Some((common, picks))
}

/// Expressions now meet rows that they did not meet before, unless the fusion is exact.
fn require_safe<'a>(fused: &Fused, exprs: impl IntoIterator<Item = &'a Expr>) -> Option<()> {
    (fused.is_exact() || !exprs.into_iter().any(Expr::may_fail)).then_some(())
}

fn fuse_joins(a: &Join, b: &Join) -> Option<Fused> {
    if a.kind != b.kind || a.membership.is_some() || b.membership.is_some() || a.conditions.len() != b.conditions.len()
    {
        return None;
    }
    let (mut fused, right) = (fuse(&a.left, &b.left)?, fuse(&a.right, &b.right)?);
    let can_pick = match a.kind {
        JoinKind::Inner => true,
        JoinKind::Left | JoinKind::Semi | JoinKind::Anti => right.is_exact(),
        _ => right.is_exact() && fused.is_exact(),
    };
    fused.renamed.extend(right.renamed);
    fused.picks.iter_mut().zip(right.picks).for_each(|(all, more)| all.extend(more));
    let others: Vec<Expr> = b.conditions.iter().map(|condition| fused.renamed.applied(condition)).collect();
    let is_among = |test: &Expr, all: &[Expr]| all.iter().any(|other| is_same_test(test, other));
    if !can_pick
        || !others.iter().all(|test| is_among(test, &a.conditions))
        || !a.conditions.iter().all(|test| is_among(test, &others))
    {
        return None;
    }
    require_safe(&fused, &a.conditions)?;
    Some(Fused { plan: fused.plan.join(a.kind.clone(), right.plan, a.conditions.clone()), ..fused })
}

/// Without keys, each side's picks become the FILTER of its calls.
fn fuse_aggregates(a: &Aggregate, b: &Aggregate) -> Option<Fused> {
    let input = fuse(&a.input, &b.input)?;
    if !a.keys.is_empty() && !input.is_exact() {
        return None;
    }
    let (mut keys, mut renamed) = (a.keys.clone(), Substitution::default());
    b.keys.iter().for_each(|key| add(&mut keys, &key.column, input.renamed.applied(&key.expr), &mut renamed));
    let is_in_second = |key: &Named| b.keys.iter().any(|other| input.renamed.applied(&other.expr) == key.expr);
    if keys.len() > a.keys.len() || !keys.iter().all(is_in_second) {
        return None;
    }
    let picking = |mut call: AggregateCall, picks: &[Expr]| {
        let known = call.filter.take().map_or_else(Vec::new, Expr::conjuncts);
        let needed = picks.iter().filter(|pick| !follows_from(pick, &known));
        let tests: Vec<Expr> = needed.chain(&known).cloned().collect();
        call.filter = (!tests.is_empty()).then(|| Expr::all(tests));
        call
    };
    let own = |call: &Named<AggregateCall>| Named {
        column: call.column.clone(),
        expr: picking(call.expr.clone(), &input.picks[0]),
    };
    let mut aggregates: Vec<_> = a.aggregates.iter().map(own).collect();
    for Named { column, expr } in &b.aggregates {
        let mut call = expr.clone();
        call.exprs_mut().into_iter().for_each(|expr| input.renamed.apply(expr));
        add(&mut aggregates, column, picking(call, &input.picks[1]), &mut renamed);
    }
    Some(Fused { plan: input.plan.aggregate(keys, aggregates), renamed, picks: Default::default() })
}

/// Whether a test is true wherever all of `known` are. A call's FILTER implies the OR that earlier fusions made of it.
fn follows_from(test: &Expr, known: &[Expr]) -> bool {
    known.contains(test)
        || match test {
            Expr::And(parts) => parts.iter().all(|part| follows_from(part, known)),
            Expr::Or(branches) => branches.iter().any(|branch| follows_from(branch, known)),
            _ => false,
        }
}

/// Adds a column of the second plan, unless the list computes the same already.
fn add<T: PartialEq>(list: &mut Vec<Named<T>>, column: &Column, expr: T, renamed: &mut Substitution) {
    match list.iter().find(|named| named.expr == expr) {
        Some(same) => renamed.insert(column, same.column.clone().into()),
        None => list.push(Named { column: column.clone(), expr }),
    }
}
