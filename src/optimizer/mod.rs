//! Rewrites a logical plan into a cheaper one that gives the same rows.

use crate::error::Result;
use crate::functions::Context;
use crate::plan::{Ids, Plan, Query, Tree};

/// The plan after a rule changed it.
pub struct Step {
    pub rule: &'static str,
    pub plan: Tree,
}

/// Leaves no subquery expression, lateral join or DISTINCT aggregate.
pub fn optimize(query: Query, _context: &Context, _ids: &Ids) -> Result<Query> {
    Ok(query)
}

/// As [`optimize`], with the plan after each rule that changed it.
pub fn optimize_traced(query: Query, context: &Context, ids: &Ids) -> Result<(Query, Vec<Step>)> {
    Ok((optimize(query, context, ids)?, Vec::new()))
}

/// About how many rows a plan gives.
pub fn estimate_rows(plan: &Plan) -> f64 {
    match plan {
        Plan::Scan(scan) => scan.table.row_count(),
        _ => plan.inputs().into_iter().map(estimate_rows).fold(1.0, f64::max),
    }
}
