//! Makes a lateral join an ordinary one, without a domain where the shape of its right side allows.

use std::mem;

use super::domain::{Domain, group_by};
use crate::analyzer::renaming;
use crate::error::Result;
use crate::optimizer::columns::{
    ColumnSet, extend, ids_of, is_pass_through, is_true, named, pass_through, reads_any, when,
};
use crate::optimizer::driver::{Env, Rule};
use crate::optimizer::empty::is_unit;
use crate::optimizer::simplify::as_bool;
use crate::plan::{Column, Expr, Filter, Hint, Join, JoinKind, Named, Plan, Project, Sort, With};

/// It works from the outermost join in, so a right side uses outer columns only from its own left side.
pub const DECORRELATE_LATERAL_JOINS: Rule = Rule::top_down("DecorrelateLateralJoins", |plan, env| {
    if !matches!(plan, Plan::Join(join) if join.lateral) {
        return Ok(false);
    }
    let Plan::Join(join) = plan.take() else { unreachable!("matched above") };
    *plan = decorrelate(Join { lateral: false, ..join }, env)?;
    Ok(true)
})
.required();

fn decorrelate(mut join: Join, env: &Env) -> Result<Plan> {
    let outer = join.right.outer_columns();
    if outer.is_empty() {
        return Ok(Plan::Join(join));
    }
    if is_at_most_one_row(&join.right) {
        return join_one_row(join, env);
    }
    if join.kind == JoinKind::Inner && matches!(*join.right, Plan::Project(_) | Plan::Filter(_) | Plan::Generate(_)) {
        return Ok(lift_top_node(join));
    }
    if let Plan::Generate(generate) = &mut *join.right
        && join.kind == JoinKind::Left
        && join.conditions.iter().all(|condition| as_bool(condition) == Some(true))
        && is_unit(&generate.input)
    {
        (*generate.input, generate.outer) = (*join.left, true);
        return Ok(*join.right);
    }
    let mut uncorrelated = (*join.right).clone();
    let predicates = pull_up_predicates(&mut uncorrelated, &ids_of(&outer));
    if uncorrelated.outer_columns().is_empty() {
        *join.right = uncorrelated;
        join.conditions.splice(0..0, predicates);
        return Ok(Plan::Join(join));
    }
    let mut domain = Domain::new(&mut join.left, &mut join.right, env)?;
    let bound = domain.bind(&mut join.right)?;
    join.conditions.splice(0..0, domain.conditions(&bound));
    Ok(domain.finish(join))
}

/// A node that works a row at a time can as well work on the joined rows.
fn lift_top_node(mut join: Join) -> Plan {
    let (mut top, conditions) = (join.right.take(), mem::take(&mut join.conditions));
    if let Plan::Project(project) = &mut top {
        pass_through(&mut project.columns, join.left.output());
    }
    *join.right = top.inputs_mut()[0].take();
    *top.inputs_mut()[0] = Plan::Join(Join { lateral: true, ..join });
    top.filter(conditions)
}

/// Takes out the predicates on outer columns that could as well be applied to the plan's output.
fn pull_up_predicates(plan: &mut Plan, outer: &ColumnSet) -> Vec<Expr> {
    let take_from = |predicates: &mut Vec<Expr>| {
        let all = mem::take(predicates).into_iter().flat_map(Expr::conjuncts);
        let (correlated, rest): (Vec<Expr>, Vec<Expr>) = all.partition(|predicate| reads_any(predicate, outer));
        *predicates = rest;
        correlated
    };
    match plan {
        Plan::Filter(filter) => {
            let pulled = [pull_up_predicates(&mut filter.input, outer), take_from(&mut filter.predicates)].concat();
            *plan = filter.input.take().filter(mem::take(&mut filter.predicates));
            pulled
        }
        Plan::Project(project) => {
            let pulled = pull_up_predicates(&mut project.input, outer);
            let used = pulled.iter().flat_map(Expr::columns);
            pass_through(&mut project.columns, used.filter(|column| !outer.contains(&column.id)));
            pulled
        }
        Plan::Join(join) if join.kind == JoinKind::Inner => {
            let [left, right] = [&mut join.left, &mut join.right].map(|side| pull_up_predicates(side, outer));
            [left, right, take_from(&mut join.conditions)].concat()
        }
        Plan::Join(Join { kind: JoinKind::Full, .. }) => Vec::new(),
        Plan::Join(Join { kind: JoinKind::Right, right: input, .. })
        | Plan::Join(Join { left: input, .. })
        | Plan::Sort(Sort { input, limit: None, .. })
        | Plan::Hint(Hint { input, .. })
        | Plan::With(With { body: input, .. }) => pull_up_predicates(input, outer),
        _ => Vec::new(),
    }
}

fn is_at_most_one_row(plan: &Plan) -> bool {
    match plan {
        Plan::Project(Project { input, .. })
        | Plan::Filter(Filter { input, .. })
        | Plan::Sort(Sort { input, limit: None, .. }) => is_at_most_one_row(input),
        Plan::Aggregate(aggregate) => aggregate.keys.is_empty(),
        Plan::Values(values) => values.rows.len() == 1,
        _ => false,
    }
}

/// Computes the right side's one row beside each left row, and expresses the kind of join over that.
fn join_one_row(mut join: Join, env: &Env) -> Result<Plan> {
    let output = join.right.output();
    let renaming = renaming::renew(&mut join.right, env.ids);
    join.conditions.iter_mut().chain(&mut join.membership).for_each(|condition| renaming.expr(condition));
    let mut tests = Vec::new();
    let plan = beside(*join.left, *join.right, &mut tests, env)?;
    tests.extend(join.conditions);
    let is_member =
        |tests: Vec<Expr>| Expr::all([is_true(Expr::all(tests))].into_iter().chain(join.membership).collect());
    let original_columns = |plan: Plan, tests: &[Expr]| {
        let restore = |column: Column| {
            let value = Column { id: renaming.id(column.id), ..column.clone() };
            Named { expr: guarded(tests, value.into()), column }
        };
        extend(plan, output.into_iter().map(restore).collect())
    };
    Ok(match join.kind {
        JoinKind::Inner => original_columns(plan.filter(tests), &[]),
        JoinKind::Semi => plan.filter(tests),
        JoinKind::Anti => plan.filter(vec![is_member(tests).negated()]),
        JoinKind::Mark(column) => extend(plan, vec![Named { column, expr: is_member(tests) }]),
        _ => original_columns(plan, &tests),
    })
}

/// Adds the columns of `right`'s row to each row of `left`. Where one of `tests` is not true, there is no such row.
fn beside(mut left: Plan, mut right: Plan, tests: &mut Vec<Expr>, env: &Env) -> Result<Plan> {
    Ok(match right {
        Plan::Values(mut values) => {
            let row = values.columns.into_iter().zip(values.rows.remove(0));
            extend(left, row.map(|(column, expr)| Named { column, expr }).collect())
        }
        Plan::Sort(sort) => beside(left, *sort.input, tests, env)?,
        Plan::Filter(filter) => {
            let plan = beside(left, *filter.input, tests, env)?;
            let test = named(Expr::all([mem::take(tests), filter.predicates].concat()), "found", env.ids);
            tests.push(test.column.clone().into());
            extend(plan, vec![test])
        }
        Plan::Project(project) => {
            let plan = beside(left, *project.input, tests, env)?;
            let computed = project.columns.into_iter().filter(|named| !is_pass_through(named));
            extend(plan, computed.map(|Named { column, expr }| Named { column, expr: guarded(tests, expr) }).collect())
        }
        _ if right.outer_columns().is_empty() => left.join(JoinKind::Inner, right, Vec::new()),
        _ => {
            let mut domain = Domain::new(&mut left, &mut right, env)?;
            let Plan::Aggregate(mut aggregate) = right else { unreachable!("no other node is known to have one row") };
            let bound = domain.bind(&mut aggregate.input)?;
            let (grouped, results) = group_by(aggregate, &domain.substitution(&bound), &bound, env)?;
            let join = Join::new(JoinKind::Left, left, grouped, domain.conditions(&bound));
            extend(domain.finish(join), results)
        }
    })
}

fn guarded(tests: &[Expr], value: Expr) -> Expr {
    if tests.is_empty() { value } else { when(Expr::all(tests.to_vec()), value) }
}
