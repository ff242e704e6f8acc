//! Telling whether two resolved expressions mean the same, as GROUP BY and ORDER BY must.

use std::hash::BuildHasher;
use std::mem::discriminant;

use foldhash::fast::FixedState;
use hashbrown::HashMap;

use super::renaming::{Renaming, definitions};
use crate::plan::{Expr, Plan, Subquery};

/// Finds expressions by what they are [`equivalent`] to.
#[derive(Default)]
pub(super) struct ExprIndex {
    pub exprs: Vec<Expr>,
    by_fingerprint: HashMap<u64, Vec<usize>>,
}

impl ExprIndex {
    pub fn position(&self, expr: &Expr) -> Option<usize> {
        let candidates = self.by_fingerprint.get(&fingerprint(expr))?;
        candidates.iter().copied().find(|&position| equivalent(&self.exprs[position], expr))
    }

    pub fn push(&mut self, expr: Expr) -> usize {
        self.by_fingerprint.entry(fingerprint(&expr)).or_default().push(self.exprs.len());
        self.exprs.push(expr);
        self.exprs.len() - 1
    }
}

/// A hash of the leaves in any order, which equivalent expressions share.
fn fingerprint(expr: &Expr) -> u64 {
    match expr {
        Expr::Column(_) | Expr::Literal(_) => FixedState::default().hash_one(expr),
        Expr::Lambda { .. } => 0,
        _ => expr.children().into_iter().map(fingerprint).fold(0, u64::wrapping_add),
    }
}

/// Whether two expressions are the same, but for the order of operands that commute and the ids of lambda parameters.
pub(super) fn equivalent(left: &Expr, right: &Expr) -> bool {
    let (in_order, swapped) = match (left, right) {
        _ if discriminant(left) != discriminant(right) || left.ty() != right.ty() => return false,
        (Expr::Column(_) | Expr::Literal(_), _) => return left == right,
        (Expr::Subquery(one), Expr::Subquery(other)) => (one == other || same_query(one, other), false),
        (Expr::Lambda { parameters, body }, Expr::Lambda { parameters: others, body: other }) => {
            let mut other = other.clone();
            Renaming(others.iter().zip(parameters).map(|(from, to)| (from.id, to.id)).collect()).expr(&mut other);
            return equivalent(body, &other);
        }
        (Expr::Call { function, .. }, Expr::Call { function: other, .. }) => {
            if function == other && matches!(&*function.name, "+" | "*" | "&" | "|" | "^") {
                return same_terms(terms(left, &function.name), terms(right, &function.name));
            }
            (function == other, false)
        }
        (Expr::Cast { kernel, .. }, Expr::Cast { kernel: other, .. }) => (kernel == other, false),
        (Expr::Compare { op, .. }, Expr::Compare { op: other, .. }) => (op == other, op.flipped() == *other),
        (Expr::And(_) | Expr::Or(_), _) => return same_terms(left.children(), right.children()),
        _ => (true, false),
    };
    let (left, right) = (left.children(), right.children());
    left.len() == right.len()
        && (in_order && left.iter().zip(&right).all(|(left, right)| equivalent(left, right))
            || swapped && left.iter().zip(right.iter().rev()).all(|(left, right)| equivalent(left, right)))
}

/// The operands of a chain of one operator within one type.
fn terms<'a>(chain: &'a Expr, operator: &str) -> Vec<&'a Expr> {
    let (mut terms, mut pending) = (Vec::new(), vec![chain]);
    while let Some(expr) = pending.pop() {
        match expr {
            Expr::Call { function, args } if *function.name == *operator && expr.ty() == chain.ty() => {
                pending.extend(args)
            }
            _ => terms.push(expr),
        }
    }
    terms
}

fn same_terms(left: Vec<&Expr>, mut right: Vec<&Expr>) -> bool {
    // From the back, so that terms in the same order match at once.
    left.len() == right.len()
        && left
            .iter()
            .rev()
            .all(|term| right.iter().rposition(|other| equivalent(term, other)).map(|at| right.remove(at)).is_some())
}

/// Plans cannot be compared, so this compares how they print once they have the same ids.
fn same_query(one: &Subquery, other: &Subquery) -> bool {
    let [ids, other_ids] = [one, other].map(|subquery| {
        let mut ids = vec![subquery.id];
        definitions(&subquery.plan, &mut |id| ids.push(id));
        ids
    });
    let printed = |subquery: &Subquery, renaming: Renaming| {
        let mut expr = Expr::Subquery(Box::new(subquery.clone()));
        renaming.expr(&mut expr);
        Plan::one_row().filter(vec![expr]).tree().to_string()
    };
    ids.len() == other_ids.len()
        && printed(one, Renaming::default()) == printed(other, Renaming(other_ids.into_iter().zip(ids).collect()))
}
