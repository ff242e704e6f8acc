//! What can be proven about the rows of a plan. "No" always means "not known".

use super::columns::{ColumnSet, Substitution, each_column, equality, join_key, output_ids, reads_only};
use crate::eval;
use crate::plan::{
    Column, Comparison, Expr, Filter, Hint, Join, JoinKind, Limit, Named, Plan, Sort, Table, Window, With,
};

/// Whether an expression is NULL whenever all of `nulls` are.
pub fn is_null_if(expr: &Expr, nulls: &ColumnSet) -> bool {
    let is_null = |operand: &Expr| is_null_if(operand, nulls);
    match expr {
        Expr::Column(column) => nulls.contains(&column.id),
        Expr::Literal(value) => value.is_null(),
        Expr::Call { function, args } => function.null_in_null_out && args.iter().any(is_null),
        Expr::Cast { input, kernel, .. } => kernel.null_in_null_out && is_null(input),
        Expr::Compare { op, left, right } => *op != Comparison::NullSafeEq && (is_null(left) || is_null(right)),
        Expr::Not(operand) | Expr::InList { value: operand, .. } => is_null(operand),
        Expr::And(operands) | Expr::Or(operands) | Expr::Coalesce(operands) => operands.iter().all(is_null),
        Expr::Case { branches, otherwise } => is_null(otherwise) && branches.iter().all(|(_, result)| is_null(result)),
        _ => false,
    }
}

/// Whether a predicate is not true whenever all of `nulls` are NULL.
pub fn rejects_nulls(predicate: &Expr, nulls: &ColumnSet) -> bool {
    match predicate {
        Expr::And(operands) => operands.iter().any(|operand| rejects_nulls(operand, nulls)),
        Expr::Or(operands) => operands.iter().all(|operand| rejects_nulls(operand, nulls)),
        Expr::Not(operand) if let Expr::IsNull(value) = &**operand => is_null_if(value, nulls),
        _ => is_null_if(predicate, nulls) || rejects_stand_ins(predicate, nulls),
    }
}

/// Whether a predicate on `nulls` alone replaces them by values that it rejects, as `coalesce(n, 0) > 0` does.
fn rejects_stand_ins(predicate: &Expr, nulls: &ColumnSet) -> bool {
    if !predicate.any(&mut |part| matches!(part, Expr::Coalesce(_))) || !reads_only(predicate, nulls) {
        return false;
    }
    let mut all_null = Substitution::default();
    each_column(predicate, &mut |column| all_null.insert(column, Expr::null(column.ty.clone())));
    let test = all_null.applied(predicate);
    test.is_constant() && eval::constant(&test).is_ok_and(|result| result.as_bool() != Some(true))
}

/// Whether no row in which `column` is NULL passes all of `predicates`.
pub fn require_value(predicates: &[Expr], column: &Column) -> bool {
    let nulls = ColumnSet::from_iter([column.id]);
    predicates.iter().any(|predicate| rejects_nulls(predicate, &nulls))
}

/// Whether an expression over the output of `plan` is never NULL.
pub fn is_never_null(expr: &Expr, plan: &Plan) -> bool {
    match expr {
        Expr::Column(column) => has_no_nulls(column, plan),
        Expr::Literal(value) => !value.is_null(),
        Expr::IsNull(_) | Expr::Compare { op: Comparison::NullSafeEq, .. } => true,
        Expr::Coalesce(operands) => operands.iter().any(|operand| is_never_null(operand, plan)),
        Expr::Cast { input, to, kernel } => {
            to.is_integer() && input.ty().is_integer() && &*kernel.name == "cast" && is_never_null(input, plan)
        }
        _ => false,
    }
}

fn has_no_nulls(column: &Column, plan: &Plan) -> bool {
    let defined_by = |list: &[Named], input: &Plan| {
        list.iter().any(|named| named.column == *column && is_never_null(&named.expr, input))
    };
    match plan {
        Plan::Scan(scan) => {
            require_value(&scan.filters, column)
                || scan.columns.iter().any(|(field, own)| own == column && is_complete(&*scan.table, *field))
        }
        Plan::Filter(filter) => require_value(&filter.predicates, column) || has_no_nulls(column, &filter.input),
        Plan::Project(project) => defined_by(&project.columns, &project.input),
        Plan::Aggregate(aggregate) => defined_by(&aggregate.keys, &aggregate.input),
        Plan::Values(values) => values.columns.iter().position(|own| own == column).is_some_and(|position| {
            values.rows.iter().all(|row| row[position].as_literal().is_some_and(|value| !value.is_null()))
        }),
        Plan::Union(union) => union.columns.iter().position(|own| own == column).is_some_and(|position| {
            union.branches.iter().all(|branch| has_no_nulls(&branch.columns[position], &branch.plan))
        }),
        Plan::Join(Join { kind, left, right, conditions, .. }) => match kind {
            JoinKind::Inner | JoinKind::Semi => {
                require_value(conditions, column) || has_no_nulls(column, left) || has_no_nulls(column, right)
            }
            JoinKind::Right | JoinKind::Full => false,
            _ => has_no_nulls(column, left),
        },
        _ => row_subset_of(plan).is_some_and(|input| has_no_nulls(column, input)),
    }
}

/// Whether a table vouches that a field has no NULL.
pub fn is_complete(table: &dyn Table, field: usize) -> bool {
    field < table.fields().len() && table.exact_summary(field).values == Some(table.row_count() as u64)
}

/// Whether a plan reads a table of so many rows, or shared rows, which may be as many.
pub fn scans_at_least(plan: &Plan, rows: f64) -> bool {
    plan.any(&|node| match node {
        Plan::Scan(scan) => scan.table.row_count() >= rows,
        other => matches!(other, Plan::SharedScan(_)),
    })
}

/// The input of a node that outputs some of that input's rows, each at most once and unchanged.
fn row_subset_of(plan: &Plan) -> Option<&Plan> {
    match plan {
        Plan::Filter(Filter { input, .. })
        | Plan::Sort(Sort { input, .. })
        | Plan::Limit(Limit { input, .. })
        | Plan::Window(Window { input, .. })
        | Plan::Hint(Hint { input, .. })
        | Plan::With(With { body: input, .. }) => Some(input),
        _ => None,
    }
}

/// Whether no two rows agree on all of `columns`. With no columns, whether there is at most one row.
pub fn is_unique(plan: &Plan, columns: &ColumnSet) -> bool {
    match plan {
        Plan::Values(values) => values.rows.len() <= 1,
        Plan::Limit(Limit { limit: Some(0 | 1), .. }) | Plan::Sort(Sort { limit: Some(0 | 1), .. }) => true,
        Plan::Aggregate(aggregate) => aggregate.keys.iter().all(|key| columns.contains(&key.column.id)),
        Plan::Project(project) => {
            let chosen = project.columns.iter().filter(|named| columns.contains(&named.column.id));
            is_unique(&project.input, &chosen.filter_map(|named| Some(named.expr.as_column()?.id)).collect())
        }
        Plan::Join(join) => match join.kind {
            JoinKind::Semi | JoinKind::Anti | JoinKind::Mark(_) | JoinKind::Single => is_unique(&join.left, columns),
            JoinKind::Left => is_unique(&join.left, columns) && matches_once(&join.right, &join.conditions),
            JoinKind::Inner => {
                let columns = with_equals(columns, &join.conditions);
                let decides =
                    |one: &Plan, other: &Plan| is_unique(one, &columns) && matches_once(other, &join.conditions);
                decides(&join.left, &join.right) || decides(&join.right, &join.left)
            }
            JoinKind::Right | JoinKind::Full => false,
        },
        _ => row_subset_of(plan).is_some_and(|input| is_unique(input, columns)),
    }
}

/// These columns, and those that the predicates make equal to them.
fn with_equals(columns: &ColumnSet, predicates: &[Expr]) -> ColumnSet {
    let mut all = columns.clone();
    for (a, b) in predicates.iter().filter_map(equality) {
        if let (Expr::Column(a), Expr::Column(b)) = (a, b)
            && (all.contains(&a.id) || all.contains(&b.id))
        {
            all.extend([a.id, b.id]);
        }
    }
    all
}

/// Whether at most one row of `side` passes the conditions of a join for any row of the other side.
pub fn matches_once(side: &Plan, conditions: &[Expr]) -> bool {
    let own = output_ids(side);
    let keys = conditions.iter().filter(|condition| condition.is_deterministic());
    is_unique(side, &keys.filter_map(|condition| Some(join_key(condition, &own)?.1.as_column()?.id)).collect())
}

pub fn has_exactly_one_row(plan: &Plan) -> bool {
    match plan {
        Plan::Values(values) => values.rows.len() == 1,
        Plan::Aggregate(aggregate) => aggregate.keys.is_empty(),
        Plan::Project(project) => has_exactly_one_row(&project.input),
        Plan::With(with) => has_exactly_one_row(&with.body),
        Plan::Join(join) if join.kind == JoinKind::Single => has_exactly_one_row(&join.left),
        Plan::Join(Join { kind: JoinKind::Inner, conditions, left, right, .. }) => {
            conditions.is_empty() && has_exactly_one_row(left) && has_exactly_one_row(right)
        }
        _ => false,
    }
}

/// Whether a copy of the plan is sure to give the same rows, which it is not if it picks among them by their order.
pub fn is_repeatable(plan: &Plan) -> bool {
    let picks_by_order = |node: &Plan| match node {
        Plan::Limit(_) | Plan::Sort(Sort { limit: Some(_), .. }) | Plan::Window(_) => true,
        // Even a sum of floating-point numbers depends on their order.
        Plan::Aggregate(aggregate) => {
            aggregate.aggregates.iter().any(|call| call.expr.function.order_sensitive || call.column.ty.is_floating())
        }
        _ => false,
    };
    plan.is_deterministic() && !plan.any(&picks_by_order)
}
