//! AND, OR and NOT, in three-valued logic.

use std::mem;

use hashbrown::HashSet;

use super::as_bool;
use crate::optimizer::columns::{any_of, conjuncts, is_same_test, retain_marked};
use crate::optimizer::driver::Rule;
use crate::plan::{Comparison, Expr};

/// Flattens ANDs and ORs, drops their constant and repeated operands, and moves NOT inwards.
pub const BOOLEAN_SIMPLIFICATION: Rule = Rule::exprs("BooleanSimplification", |expr, _| {
    Ok(match expr {
        Expr::And(_) | Expr::Or(_) => simplify_connective(expr),
        Expr::Not(operand) if has_plain_negation(operand) => {
            *expr = negate(operand.take());
            true
        }
        _ => false,
    })
});

fn simplify_connective(expr: &mut Expr) -> bool {
    let (connective, is_and) = (mem::discriminant(expr), matches!(expr, Expr::And(_)));
    let (Expr::And(operands) | Expr::Or(operands)) = expr else { return false };
    let mut changed = operands.iter().any(|operand| mem::discriminant(operand) == connective);
    if changed {
        let flatten = |operand: Expr| match operand {
            Expr::And(inner) if is_and => inner,
            Expr::Or(inner) if !is_and => inner,
            other => vec![other],
        };
        *operands = mem::take(operands).into_iter().flat_map(flatten).collect();
    }
    if operands.iter().any(|operand| as_bool(operand) == Some(!is_and)) {
        *expr = Expr::literal(!is_and);
        return true;
    }
    let count = operands.len();
    operands.retain(|operand| as_bool(operand).is_none());
    remove_repeats(operands);
    changed |= operands.len() < count;
    if operands.len() <= 1 {
        *expr = operands.pop().unwrap_or_else(|| Expr::literal(is_and));
        return true;
    }
    changed
}

/// Keeps the first of equal deterministic expressions.
pub fn remove_repeats(exprs: &mut Vec<Expr>) {
    if exprs.len() > 1 {
        let mut seen = HashSet::with_capacity(exprs.len());
        let keep: Vec<bool> = exprs.iter().map(|expr| seen.insert(expr) || !expr.is_deterministic()).collect();
        drop(seen);
        retain_marked(exprs, &keep);
    }
}

fn has_plain_negation(expr: &Expr) -> bool {
    matches!(expr, Expr::Not(_) | Expr::And(_) | Expr::Or(_))
        || matches!(expr, Expr::Compare { op, .. } if opposite(*op).is_some())
}

fn negate(expr: Expr) -> Expr {
    match expr {
        Expr::Not(operand) => *operand,
        Expr::And(operands) => Expr::Or(operands.into_iter().map(negate).collect()),
        Expr::Or(operands) => Expr::And(operands.into_iter().map(negate).collect()),
        Expr::Compare { op, left, right } if let Some(op) = opposite(op) => Expr::Compare { op, left, right },
        other => other.negated(),
    }
}

/// All values are ordered, NaN too, so each comparison but `<=>` has an opposite.
fn opposite(op: Comparison) -> Option<Comparison> {
    Some(match op {
        Comparison::Eq => Comparison::NotEq,
        Comparison::NotEq => Comparison::Eq,
        Comparison::Lt => Comparison::GtEq,
        Comparison::LtEq => Comparison::Gt,
        Comparison::Gt => Comparison::LtEq,
        Comparison::GtEq => Comparison::Lt,
        Comparison::NullSafeEq => return None,
    })
}

/// `(a AND b) OR (a AND c)` is `a AND (b OR c)`, in which `a` can be a join key or be pushed down. What may fail stays
/// in its branches, behind its guards.
pub const EXTRACT_COMMON_FACTORS: Rule = Rule::exprs("ExtractCommonFactors", |expr, _| {
    let Expr::Or(branches) = expr else { return Ok(false) };
    let Some((first, others)) = branches.split_first() else { return Ok(false) };
    let is_common = |factor: &&Expr| {
        others.iter().all(|branch| conjuncts(branch).iter().any(|other| is_same_test(factor, other)))
            && factor.is_deterministic()
            && !factor.may_fail()
    };
    let mut factors: Vec<Expr> = conjuncts(first).iter().filter(is_common).cloned().collect();
    if factors.is_empty() {
        return Ok(false);
    }
    let rest = |branch: Expr| {
        let mut rest = branch.conjuncts();
        rest.retain(|other| !factors.iter().any(|factor| is_same_test(factor, other)));
        Expr::all(rest)
    };
    let rest = any_of(mem::take(branches).into_iter().map(rest).collect());
    factors.push(rest);
    *expr = Expr::And(factors);
    Ok(true)
});
