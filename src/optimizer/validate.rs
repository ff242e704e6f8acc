//! Checks what every rule must keep true of a plan. Debug builds run it after each change.

use super::columns::{ColumnSet, ids_of, output_ids};
use crate::plan::{Branch, Column, Expr, Plan, Query};
use crate::types::Type;

type Outcome = Result<(), String>;

pub fn validate(query: &Query) -> Outcome {
    check(&query.plan, &ColumnSet::new(), &mut ColumnSet::new())?;
    require_all(&query.output, &output_ids(&query.plan))
}

fn check(plan: &Plan, outer: &ColumnSet, defined: &mut ColumnSet) -> Outcome {
    let mut visible = outer.clone();
    let lateral = matches!(plan, Plan::Join(join) if join.lateral);
    for input in plan.inputs() {
        check(input, if lateral { &visible } else { outer }, defined)?;
        visible.extend(output_ids(input));
    }
    if let Some(column) = plan.defined_columns().into_iter().find(|column| !defined.insert(column.id)) {
        return Err(format!("{column} is defined twice"));
    }
    if let Plan::Scan(_) = plan {
        visible.extend(output_ids(plan));
    }
    plan.exprs().into_iter().try_for_each(|expr| require_all(&expr.columns(), &visible))?;
    let output = plan.output();
    if ids_of(&output).len() < output.len() {
        return Err("a node outputs a column twice".to_owned());
    }
    match plan {
        Plan::Project(project) => {
            project.columns.iter().try_for_each(|named| require_type(&named.expr, &named.column.ty))
        }
        Plan::Filter(filter) => filter.predicates.iter().try_for_each(|expr| require_type(expr, &Type::Boolean)),
        Plan::Union(union) => union.branches.iter().try_for_each(|branch| check_branch(branch, &union.columns)),
        Plan::With(with) => check_branch(&with.definition, &with.definition.columns),
        _ => Ok(()),
    }
}

fn check_branch(branch: &Branch, expected: &[Column]) -> Outcome {
    if branch.columns.len() != expected.len() {
        return Err("a branch has the wrong number of columns".to_owned());
    }
    require_all(&branch.columns, &output_ids(&branch.plan))
}

fn require_all(columns: &[Column], available: &ColumnSet) -> Outcome {
    let missing = columns.iter().find(|column| !available.contains(&column.id));
    missing.map_or(Ok(()), |column| Err(format!("{column} is used where no input has it")))
}

fn require_type(expr: &Expr, ty: &Type) -> Outcome {
    if expr.ty().to_arrow() == ty.to_arrow() { Ok(()) } else { Err(format!("{expr} is not of type {ty}")) }
}
