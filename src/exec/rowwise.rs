//! Operators that work on each row by itself.

use std::sync::Arc;

use arrow::array::UInt32Array;

use super::inputs::positions;
use super::pipeline::{Transform, transformed};
use super::{Context, Pipelines, open};
use crate::error::Result;
use crate::eval::Evaluator;
use crate::functions::Generator;
use crate::physical::{Generate, Plan};
use crate::plan::{Bound, Column, Expr};
use crate::vector::{Batch, Vector, take_or_null};

pub fn project(input: &Arc<Plan>, exprs: &[Expr], cx: &Context) -> Result<Pipelines> {
    if exprs.iter().map(Expr::as_column).eq(input.output.iter().map(Some)) {
        return Ok(open(input, cx));
    }
    let evaluator = Evaluator::new(exprs, &input.layout())?;
    Ok(transformed(open(input, cx), move |batch: Batch| Ok(Batch::new(evaluator.evaluate(&batch)?, batch.rows)), cx))
}

pub fn filter(
    input: Pipelines,
    layout: &[Column],
    predicates: &[Expr],
    output: &[Column],
    cx: &Context,
) -> Result<Pipelines> {
    let evaluator = Evaluator::new(predicates, &layout.iter().map(|column| column.id).collect::<Vec<_>>())?;
    let output = positions(output, layout)?;
    Ok(transformed(input, move |batch: Batch| batch.project(&output).keep(&evaluator.select(&batch)?), cx))
}

pub fn expand(plan: &Plan, projections: &[Vec<Expr>], cx: &Context) -> Result<Pipelines> {
    let layout = plan.inputs[0].layout();
    let projections = projections.iter().map(|exprs| Evaluator::new(exprs, &layout)).collect::<Result<Vec<_>>>()?;
    let expander = Expander { next: projections.len(), projections, batch: Batch::default() };
    Ok(transformed(open(&plan.inputs[0], cx), expander, cx))
}

#[derive(Clone)]
struct Expander {
    projections: Vec<Evaluator>,
    batch: Batch,
    next: usize,
}

impl Transform for Expander {
    fn start(&mut self, batch: Batch) -> Result<Batch> {
        (self.batch, self.next) = (batch, 0);
        Ok(Batch::default())
    }

    fn resume(&mut self) -> Result<Option<Batch>> {
        let Some(projection) = self.projections.get(self.next) else { return Ok(None) };
        self.next += 1;
        Ok(Some(Batch::new(projection.evaluate(&self.batch)?, self.batch.rows)))
    }
}

pub fn generate(plan: &Plan, generate: &Generate, cx: &Context) -> Result<Pipelines> {
    let input = &plan.inputs[0];
    let (made, passed): (Vec<_>, Vec<_>) = plan.output.iter().cloned().partition(|c| generate.columns.contains(c));
    let unnester = Unnester {
        function: generate.function.clone(),
        args: Evaluator::new(&generate.args, &input.layout())?,
        outer: generate.outer,
        passed: positions(&passed, &input.output)?,
        made: positions(&made, &generate.columns)?,
        batch_rows: cx.config.batch_rows,
        pending: Pending::default(),
    };
    Ok(transformed(open(input, cx), unnester, cx))
}

#[derive(Clone)]
struct Unnester {
    function: Bound<Generator>,
    args: Evaluator,
    outer: bool,
    /// The output is these columns of the input, and then these of the generator.
    passed: Vec<usize>,
    made: Vec<usize>,
    batch_rows: usize,
    pending: Pending,
}

#[derive(Clone, Default)]
struct Pending {
    input: Batch,
    made: Batch,
    /// The input row of each row made.
    owners: Vec<u32>,
    next: usize,
}

impl Transform for Unnester {
    fn start(&mut self, batch: Batch) -> Result<Batch> {
        let args = self.args.evaluate(&batch)?.iter().map(Vector::to_array).collect::<Result<Vec<_>>>()?;
        let generated = (self.function.run)(&args, batch.rows)?;
        let mut columns: Vec<_> = self.made.iter().map(|&position| generated.columns[position].clone()).collect();
        let mut owners = generated.owners;
        if self.outer {
            let rows;
            (owners, rows) = with_every_owner(&owners, batch.rows);
            columns = columns.iter().map(|column| take_or_null(column, &rows)).collect::<Result<_>>()?;
        }
        let made = Batch::from_arrays(columns, owners.len());
        self.pending = Pending { input: batch.project(&self.passed), made, owners, next: 0 };
        Ok(Batch::default())
    }

    fn resume(&mut self) -> Result<Option<Batch>> {
        let Pending { input, made, owners, next } = &mut self.pending;
        let rows = self.batch_rows.min(owners.len() - *next);
        if rows == 0 {
            return Ok(None);
        }
        let mut output = input.take(&owners[*next..][..rows])?;
        output.columns.extend(made.slice(*next, rows).columns);
        *next += rows;
        Ok(Some(output))
    }
}

/// Adds the input rows that made nothing. Gives the new owners, and for each the row that it made or NULL.
fn with_every_owner(owners: &[u32], rows: usize) -> (Vec<u32>, UInt32Array) {
    let (mut made, mut all) = ((0..).zip(owners).peekable(), (Vec::new(), Vec::new()));
    for row in 0..rows as u32 {
        if made.peek().is_none_or(|(_, owner)| **owner != row) {
            all.extend([(row, None)]);
        }
        while let Some((position, _)) = made.next_if(|(_, owner)| **owner == row) {
            all.extend([(row, Some(position))]);
        }
    }
    (all.0, UInt32Array::from(all.1))
}
