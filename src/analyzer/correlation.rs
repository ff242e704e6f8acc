//! Where Spark lets a subquery use the columns of the query around it.

use hashbrown::HashSet;

use crate::error::{Result, bail};
use crate::plan::{Column, Expr, JoinKind, Plan};

pub(super) fn check(plan: &Plan) -> Result<()> {
    let outer: HashSet<Column> = plan.outer_columns().into_iter().collect();
    if outer.is_empty() { Ok(()) } else { is_correlated(plan, &outer).map(|_| ()) }
}

fn is_correlated(plan: &Plan, outer: &HashSet<Column>) -> Result<bool> {
    let inputs = plan.inputs().into_iter().map(|input| is_correlated(input, outer));
    let inputs = inputs.collect::<Result<Vec<bool>>>()?;
    let is_outer = |expr: &Expr| expr.as_column().is_some_and(|column| outer.contains(column));
    let is_user = plan.exprs().into_iter().any(|expr| expr.any(&mut |expr| is_outer(expr)));
    let place = match plan {
        Plan::Aggregate(_) | Plan::Expand(_) if is_user => "GROUP BY or an aggregate",
        Plan::Sort(_) if is_user => "ORDER BY",
        Plan::Join(join) => match join.kind {
            JoinKind::Left | JoinKind::Full if inputs[1] && !join.lateral => {
                "the side of an outer join that may be absent"
            }
            JoinKind::Right | JoinKind::Full if inputs[0] => "the side of an outer join that may be absent",
            _ => "",
        },
        _ => "",
    };
    if !place.is_empty() {
        bail!(
            UNSUPPORTED_SUBQUERY_EXPRESSION_CATEGORY,
            "using a column of the outer query in {place} is not supported"
        );
    }
    Ok(is_user || inputs.contains(&true))
}
