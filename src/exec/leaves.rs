//! Operators without an input.

use super::held::pipeline_of;
use super::pipeline::single;
use super::{Context, Pipelines, rowwise};
use crate::error::Result;
use crate::eval;
use crate::physical::{Plan, Scan};
use crate::plan::{Column, Expr, ScanRequest};
use crate::vector::{Batch, concat};

pub fn scan(plan: &Plan, scan: &Scan, cx: &Context) -> Result<Pipelines> {
    let filters = || scan.runtime_filters.iter();
    let bound = |(id, column): &(_, Column)| Some((column.clone(), cx.sort_bounds.lock().get(id)?.clone()));
    let mut bounds: Vec<_> = filters().filter_map(bound).collect();
    // Only a top-k's bound, which comes last, still changes. Those of joins serve as plain filters.
    let sort_bound = bounds.pop();
    let settled = bounds.iter().filter_map(|(column, bound)| bound.predicate(column));
    let request = ScanRequest {
        columns: scan.columns.clone(),
        output_width: plan.output.len(),
        filters: scan.filters.iter().cloned().chain(settled).collect(),
        key_filters: filters().filter_map(|(id, c)| Some((c.id, cx.key_filters.lock().get(id)?.clone()))).collect(),
        sort_bound,
        batch_rows: cx.config.batch_rows,
    };
    let rows = single(scan.table.clone().scan(request)?);
    if scan.table.applies_filters() || scan.filters.is_empty() {
        return Ok(rows);
    }
    let layout: Vec<_> = scan.columns.iter().map(|(_, column)| column.clone()).collect();
    rowwise::filter(rows, &layout, &scan.filters, &plan.output, cx)
}

pub fn values(plan: &Plan, rows: &[Vec<Expr>], cx: &Context) -> Result<Pipelines> {
    let columns = plan.output.iter().enumerate().map(|(position, column)| {
        let values = rows.iter().map(|row| Ok(eval::constant(&row[position])?.array().clone()));
        concat(&values.collect::<Result<Vec<_>>>()?, &column.ty.to_arrow())
    });
    let batch = Batch::from_arrays(columns.collect::<Result<Vec<_>>>()?, rows.len());
    Ok(pipeline_of([batch], cx))
}
