//! The first rows of a sort, without keeping the others.

use std::sync::Arc;

use arrow::buffer::BooleanBuffer;

use super::held::{concat, pipeline_of};
use super::inputs::Inputs;
use super::sink::{Sink, drain, numbered};
use super::sort::Keys;
use super::{Context, Pipelines, sort, stream, working_bytes};
use crate::error::Result;
use crate::physical::{self, Plan};
use crate::plan::{Comparison, SortBound};
use crate::runtime::Reservation;
use crate::types::{Scalar, Type};
use crate::vector::{Batch, Vector, compare, filled, set_rows};

/// A guess at the memory that a value of a candidate takes, with its share of the sort.
const BYTES_PER_VALUE: usize = 128;

pub fn open(plan: &Plan, top: &physical::Top, cx: &Context) -> Result<Pipelines> {
    let limit = top.limit;
    if limit == 0 {
        return Ok(Box::new(std::iter::empty()));
    }
    // A whole sort can spill.
    if limit.saturating_mul((plan.output.len() + 1) * BYTES_PER_VALUE) > working_bytes(cx.config.threads) {
        return Ok(stream::limit(sort::open(plan, &top.keys, cx)?, 0, Some(limit), cx));
    }
    let mut inputs = Inputs::of_columns(&plan.output);
    let keys = Keys::new(&top.keys, &mut inputs);
    let bound = top.filter.map(|id| {
        let bound = Arc::new(SortBound::new(keys.0[0].1));
        cx.sort_bounds.lock().insert(id, bound.clone());
        (bound, top.keys[0].expr.ty())
    });
    let new_sink = || Top {
        keys: &keys,
        limit,
        candidates: Vec::new(),
        rows: 0,
        last: None,
        bound: bound.clone(),
        memory: memory(),
        cx,
    };
    let sinks = drain(inputs.open(&plan.inputs[0], cx)?, cx, new_sink)?;
    let candidates: Vec<Batch> = sinks.into_iter().flat_map(|sink| sink.candidates).collect();
    if candidates.is_empty() {
        return Ok(Box::new(std::iter::empty()));
    }
    let mut best = first_rows(candidates, &keys.then_by(inputs.types().count()), limit, cx)?;
    best.columns.truncate(plan.output.len());
    Ok(pipeline_of([best], cx))
}

fn memory() -> Reservation {
    Reservation::new("a sort with a limit")
}

fn first_rows(batches: Vec<Batch>, keys: &Keys, limit: usize, cx: &Context) -> Result<Batch> {
    let all = concat(batches, std::iter::empty(), cx)?;
    all.take(&keys.order(&all, cx)?[..limit.min(all.rows)])
}

struct Top<'a> {
    keys: &'a Keys,
    limit: usize,
    candidates: Vec<Batch>,
    rows: usize,
    /// A row that at least `limit` candidates do not sort after.
    last: Option<Batch>,
    /// With the type of the first key.
    bound: Option<(Arc<SortBound>, &'a Type)>,
    memory: Reservation,
    cx: &'a Context,
}

impl Top<'_> {
    /// The rows of `batch` that sort before `last`.
    fn before(&self, batch: &Batch, last: &Batch) -> Result<BooleanBuffer> {
        let (mut before, mut tied) = (filled(batch.rows, false), filled(batch.rows, true));
        for &(position, options) in &self.keys.0 {
            let column = &batch.columns[position];
            let bound = Vector::Constant { value: last.columns[position].to_array()?, rows: batch.rows };
            let is_valid = column.nulls().map_or(filled(batch.rows, true), |nulls| nulls.into_inner());
            let op = if options.descending { Comparison::Gt } else { Comparison::Lt };
            let earlier = match (bound.nulls().is_some(), options.nulls_first) {
                (true, true) => filled(batch.rows, false),
                (true, false) => is_valid,
                (false, true) => &compare(op, column, &bound)?.rows_that_are(true) | &!&is_valid,
                (false, false) => compare(op, column, &bound)?.rows_that_are(true),
            };
            before = &before | &(&tied & &earlier);
            tied = &tied & &compare(Comparison::NullSafeEq, column, &bound)?.rows_that_are(true);
            if tied.count_set_bits() == 0 {
                break;
            }
        }
        Ok(before)
    }
}

impl Sink for Top<'_> {
    fn push(&mut self, mut batch: Batch, morsel: usize) -> Result<()> {
        if let Some(last) = &self.last {
            let rows = set_rows(&self.before(&batch, last)?);
            if rows.is_empty() {
                return Ok(());
            }
            batch = batch.keep(&rows)?;
        }
        let batch = numbered(batch, morsel).compacted();
        self.rows += batch.rows;
        self.memory.grow(batch.bytes())?;
        self.candidates.push(batch);
        if self.rows / 2 >= self.limit {
            let best = first_rows(std::mem::take(&mut self.candidates), self.keys, self.limit, self.cx)?.compacted();
            self.memory.resize(best.bytes())?;
            let last = best.slice(best.rows - 1, 1);
            if let Some((bound, ty)) = &self.bound {
                bound.tighten(Scalar::at((*ty).clone(), &last.columns[self.keys.0[0].0].to_array()?, 0))?;
            }
            (self.rows, self.last) = (best.rows, Some(last));
            self.candidates.push(best);
        }
        Ok(())
    }
}
