//! Replaces a join by one of a kind that is cheaper, or freer to move.

use std::mem;

use super::columns::{
    ColumnSet, equality, extend, extend_with_nulls, inequality, join_key, named, output_ids, reads_any, reads_only,
};
use super::driver::{Env, Rule};
use super::properties::{has_exactly_one_row, is_never_null, matches_once, rejects_nulls, require_value};
use crate::analyzer::renaming;
use crate::plan::{Comparison, Expr, Join, JoinKind, Named, Plan};

/// An outer join need not make rows whose NULLs a predicate above it rejects. A right join becomes a left join.
pub const ELIMINATE_OUTER_JOIN: Rule = Rule::top_down("EliminateOuterJoin", |plan, _| {
    Ok(match plan {
        Plan::Filter(filter) => reject_nulls(&mut filter.input, &filter.predicates),
        Plan::Join(join) => match join.kind {
            JoinKind::Right => {
                mem::swap(&mut join.left, &mut join.right);
                join.kind = JoinKind::Left;
                true
            }
            JoinKind::Full => false,
            JoinKind::Inner | JoinKind::Semi => {
                reject_nulls(&mut join.left, &join.conditions) | reject_nulls(&mut join.right, &join.conditions)
            }
            _ => reject_nulls(&mut join.right, &join.conditions),
        },
        _ => false,
    })
});

fn reject_nulls(plan: &mut Plan, predicates: &[Expr]) -> bool {
    let join = match plan {
        Plan::Filter(filter) => return reject_nulls(&mut filter.input, predicates),
        Plan::Join(join) => join,
        _ => return false,
    };
    let is_required = |side: &Plan| {
        let nulls = output_ids(side);
        predicates.iter().any(|predicate| rejects_nulls(predicate, &nulls))
    };
    join.kind = match join.kind {
        JoinKind::Left if is_required(&join.right) => JoinKind::Inner,
        JoinKind::Right if is_required(&join.left) => JoinKind::Inner,
        JoinKind::Full if is_required(&join.left) => JoinKind::Left,
        JoinKind::Full if is_required(&join.right) => JoinKind::Right,
        JoinKind::Right | JoinKind::Full => return false,
        JoinKind::Inner => return reject_nulls(&mut join.left, predicates) | reject_nulls(&mut join.right, predicates),
        _ => return reject_nulls(&mut join.left, predicates),
    };
    true
}

/// Keeping the rows of a left join in which a column is NULL that no match leaves NULL is an anti join.
pub const OUTER_JOIN_TO_ANTI_JOIN: Rule = Rule::bottom_up("OuterJoinToAntiJoin", |plan, env| {
    let Plan::Filter(filter) = plan else { return Ok(false) };
    let Plan::Join(join @ Join { kind: JoinKind::Left, .. }) = &mut *filter.input else { return Ok(false) };
    let right = join.right.output();
    let finds_unmatched = |predicate: &Expr| match predicate {
        Expr::IsNull(value) if let Expr::Column(column) = &**value => {
            right.contains(column) && (require_value(&join.conditions, column) || is_never_null(value, &join.right))
        }
        _ => false,
    };
    let Some(position) = filter.predicates.iter().position(finds_unmatched) else { return Ok(false) };
    filter.predicates.remove(position);
    join.kind = JoinKind::Anti;
    // The NULLs take over the ids of the right side's columns.
    let renaming = renaming::renew(&mut join.right, env.ids);
    join.conditions.iter_mut().for_each(|condition| renaming.expr(condition));
    *plan = extend_with_nulls(filter.input.take(), right).filter(mem::take(&mut filter.predicates));
    Ok(true)
});

/// The join of a scalar subquery need not count matches if there cannot be two. That of an uncorrelated one counts
/// them once, which leaves a relation of one row that can be joined anywhere.
pub const SIMPLIFY_SINGLE_JOIN: Rule = Rule::bottom_up("SimplifySingleJoin", |plan, _| {
    let Plan::Join(join @ Join { kind: JoinKind::Single, .. }) = plan else { return Ok(false) };
    if join.conditions.is_empty() && has_exactly_one_row(&join.right) {
        join.kind = JoinKind::Inner;
    } else if matches_once(&join.right, &join.conditions) {
        join.kind = JoinKind::Left;
    } else if join.conditions.is_empty() && !has_exactly_one_row(&join.left) {
        join.kind = JoinKind::Inner;
        *join.right = Plan::one_row().join(JoinKind::Single, join.right.take(), Vec::new());
    } else {
        return Ok(false);
    }
    Ok(true)
});

/// A nested loop computes once for each row what its conditions would compute from that row for each pair.
pub const HOIST_LOOP_INVARIANTS: Rule = Rule::bottom_up("HoistLoopInvariants", |plan, env| {
    let Plan::Join(Join { left, right, conditions, membership: None, .. }) = plan else { return Ok(false) };
    let has_call = |test: &Expr| test.any(&mut |part| matches!(part, Expr::Call { .. }));
    if !conditions.iter().any(has_call) || has_exactly_one_row(left) || has_exactly_one_row(right) {
        return Ok(false);
    }
    let own = output_ids(right);
    if conditions.iter().any(|test| join_key(test, &own).is_some() || inequality(test).is_some()) {
        return Ok(false);
    }
    let mut changed = false;
    for side in [left, right] {
        let (own, mut hoisted) = (output_ids(side), Vec::new());
        conditions.iter_mut().for_each(|condition| hoist(condition, &own, &mut hoisted, env));
        changed |= !hoisted.is_empty();
        **side = extend(side.take(), hoisted);
    }
    Ok(changed)
});

fn hoist(expr: &mut Expr, own: &ColumnSet, hoisted: &mut Vec<Named>, env: &Env) {
    let is_invariant = reads_any(expr, own) && reads_only(expr, own) && expr.is_deterministic() && !expr.may_fail();
    if matches!(expr, Expr::Call { .. }) && is_invariant {
        let operand = named(expr.take(), "operand", env.ids);
        *expr = operand.column.clone().into();
        hoisted.push(operand);
    } else if !matches!(expr, Expr::Lambda { .. }) {
        expr.children_mut().into_iter().for_each(|child| hoist(child, own, hoisted, env));
    }
}

/// `<=>` and the equalities of NOT IN are plain equalities for values that are never NULL.
pub const SIMPLIFY_NULL_AWARE_JOIN: Rule = Rule::bottom_up("SimplifyNullAwareJoin", |plan, _| {
    let Plan::Join(Join { left, right, conditions, membership, .. }) = plan else { return Ok(false) };
    let never_null = |value: &Expr| is_never_null(value, left) || is_never_null(value, right);
    let mut changed = false;
    for condition in conditions.iter_mut() {
        if let Expr::Compare { op: op @ Comparison::NullSafeEq, left: a, right: b } = condition
            && (never_null(a) || never_null(b))
        {
            (*op, changed) = (Comparison::Eq, true);
        }
    }
    if let Some(equalities) = membership.take() {
        let is_certain = |test: &Expr| equality(test).is_some_and(|(a, b)| never_null(a) && never_null(b));
        let (certain, uncertain): (Vec<Expr>, Vec<Expr>) = equalities.conjuncts().into_iter().partition(is_certain);
        changed |= !certain.is_empty();
        conditions.extend(certain);
        *membership = (!uncertain.is_empty()).then(|| Expr::all(uncertain));
    }
    Ok(changed)
});
