//! Moves predicates down, so that rows are dropped as early as can be.

use std::mem;

use super::columns::{
    ColumnSet, Substitution, add_filter, common_columns, each_column, equality, ids_of, is_not_null, output_ids,
    reads_any, reads_only, size,
};
use super::driver::Rule;
use super::empty::make_empty;
use super::simplify::{as_bool, remove_repeats};
use crate::plan::{Comparison, Expr, Filter, Hint, Join, JoinKind, Plan, Scan, Sort, With};

/// A predicate is not pushed through a projection that would add more nodes to it than this.
const MAX_GROWTH: usize = 200;

/// Splits predicates at their ANDs, and drops those that are repeated or always true. A filter that is never true
/// leaves the empty relation.
pub const PRUNE_FILTERS: Rule = Rule::bottom_up("PruneFilters", |plan, _| {
    let (predicates, decides_rows) = match plan {
        Plan::Filter(Filter { predicates, .. }) | Plan::Scan(Scan { filters: predicates, .. }) => (predicates, true),
        Plan::Join(join) => (&mut join.conditions, matches!(join.kind, JoinKind::Inner | JoinKind::Semi)),
        _ => return Ok(false),
    };
    let has_and = predicates.iter().any(|predicate| matches!(predicate, Expr::And(_)));
    if has_and {
        *predicates = mem::take(predicates).into_iter().flat_map(Expr::conjuncts).collect();
    }
    let has_idiom = predicates.iter_mut().fold(false, |changed, predicate| replace_idiom(predicate) | changed);
    let count = predicates.len();
    predicates.retain(|predicate| as_bool(predicate) != Some(true));
    remove_repeats(predicates);
    let changed = has_and || has_idiom || predicates.len() < count;
    if decides_rows && predicates.iter().any(|predicate| predicate.as_literal().is_some()) {
        make_empty(plan);
    } else if let Plan::Filter(filter) = plan
        && filter.predicates.is_empty()
    {
        *plan = filter.input.take();
    } else {
        return Ok(changed);
    }
    Ok(true)
});

/// `x = x` passes the rows in which `x` is not NULL, and `x = y OR (x IS NULL AND y IS NULL)` those of `x <=> y`.
fn replace_idiom(predicate: &mut Expr) -> bool {
    match predicate {
        Expr::Or(branches) if let Some(test) = null_safe_equality(branches) => {
            *predicate = test;
            true
        }
        Expr::Compare { op: Comparison::Eq, left, right } if left.as_column().is_some() && left == right => {
            *predicate = is_not_null(left.take());
            true
        }
        _ => false,
    }
}

fn null_safe_equality(branches: &[Expr]) -> Option<Expr> {
    let ([Expr::And(tests), equal] | [equal, Expr::And(tests)]) = branches else { return None };
    let (Expr::Compare { op: Comparison::Eq, left, right }, [Expr::IsNull(a), Expr::IsNull(b)]) = (equal, &tests[..])
    else {
        return None;
    };
    let is_same = ((a, b) == (left, right) || (b, a) == (left, right)) && equal.is_deterministic();
    is_same.then(|| Expr::Compare { op: Comparison::NullSafeEq, left: left.clone(), right: right.clone() })
}

/// It also makes the predicates over a cross join the conditions of an inner join.
pub const PUSH_DOWN_PREDICATES: Rule = Rule::top_down("PushDownPredicates", |plan, _| {
    Ok(match plan {
        Plan::Filter(filter) => {
            let count = filter.predicates.len();
            push_into(&mut filter.input, &mut filter.predicates);
            let changed = filter.predicates.len() < count;
            if filter.predicates.is_empty() {
                *plan = filter.input.take();
            }
            changed
        }
        Plan::Join(join) => push_conditions(join),
        _ => false,
    })
});

/// Moves into `plan` those of the predicates over it that can go there.
fn push_into(plan: &mut Plan, predicates: &mut Vec<Expr>) {
    // A seeded rand() would give its numbers to other rows.
    if !matches!(plan, Plan::Filter(_)) && !plan.exprs().into_iter().all(Expr::is_deterministic) {
        return;
    }
    let mut take_over = |columns: &ColumnSet| take(predicates, |predicate| reads_only(predicate, columns));
    match plan {
        Plan::Filter(filter) => filter.predicates.append(predicates),
        Plan::Scan(scan) => scan.filters.extend(take(predicates, |_| true)),
        Plan::Sort(Sort { input, limit: None, .. })
        | Plan::Hint(Hint { input, .. })
        | Plan::With(With { body: input, .. }) => {
            add_filter(input, take(predicates, |_| true));
        }
        Plan::Project(project) => {
            let definitions = Substitution::of(&project.columns);
            let stays_small = |predicate: &Expr| {
                let mut growth = 0;
                each_column(predicate, &mut |column| {
                    growth += definitions.get(column).map_or(0, |expr| size(expr) - 1)
                });
                growth <= MAX_GROWTH
            };
            push_substituted(&mut project.input, &take(predicates, stays_small), &definitions);
        }
        Plan::Aggregate(aggregate) if !aggregate.keys.is_empty() => {
            let moved = take_over(&ids_of(aggregate.keys.iter().map(|key| &key.column)));
            push_substituted(&mut aggregate.input, &moved, &Substitution::of(&aggregate.keys));
        }
        Plan::Window(window) => {
            add_filter(&mut window.input, take_over(&ids_of(window.partition.iter().filter_map(Expr::as_column))));
        }
        Plan::Generate(generate) => {
            let moved = take_over(&output_ids(&generate.input));
            add_filter(&mut generate.input, moved);
        }
        Plan::Expand(expand) => {
            let (common, definitions) = common_columns(expand);
            push_substituted(&mut expand.input, &take_over(&common), &definitions);
        }
        Plan::Union(union) => {
            let moved = take(predicates, |_| true);
            for branch in &mut union.branches {
                push_substituted(&mut branch.plan, &moved, &Substitution::pairing(&union.columns, &branch.columns));
            }
        }
        Plan::Join(join) => {
            let kept_side = match join.kind {
                JoinKind::Inner => return join.conditions.extend(take(predicates, |_| true)),
                JoinKind::Full => return,
                JoinKind::Right => &mut join.right,
                _ => &mut join.left,
            };
            let moved = take_over(&output_ids(kept_side));
            add_filter(kept_side, moved);
        }
        _ => {}
    }
}

fn push_substituted(plan: &mut Plan, predicates: &[Expr], definitions: &Substitution) {
    add_filter(plan, predicates.iter().map(|predicate| definitions.applied(predicate)).collect());
}

/// A condition on one side alone filters that side, unless the join keeps that side's rows without a match.
fn push_conditions(join: &mut Join) -> bool {
    let count = join.conditions.len();
    let into_left = matches!(join.kind, JoinKind::Inner | JoinKind::Semi | JoinKind::Right);
    let into_right = !matches!(join.kind, JoinKind::Right | JoinKind::Full);
    if count == 0 {
        return false;
    }
    let right = output_ids(&join.right);
    if into_left {
        add_filter(&mut join.left, take(&mut join.conditions, |condition| !reads_any(condition, &right)));
    }
    if into_right {
        add_filter(&mut join.right, take(&mut join.conditions, |condition| reads_only(condition, &right)));
    }
    join.conditions.len() < count
}

/// Takes out the predicates that `can_move` accepts. None overtakes one that is not deterministic, and one that may
/// fail does not overtake a test of its columns, which may be its guard.
fn take(predicates: &mut Vec<Expr>, can_move: impl Fn(&Expr) -> bool) -> Vec<Expr> {
    let (mut blocked, mut guarded) = (false, ColumnSet::new());
    let goes = |predicate: &mut Expr| {
        blocked |= !predicate.is_deterministic();
        let goes = !blocked && can_move(predicate) && !(reads_any(predicate, &guarded) && predicate.may_fail());
        let is_join_key = equality(predicate).is_some_and(|(a, b)| a.as_column().and(b.as_column()).is_some());
        if !goes && !is_join_key {
            each_column(predicate, &mut |column| guarded.extend([column.id]));
        }
        goes
    };
    predicates.extract_if(.., goes).collect()
}
