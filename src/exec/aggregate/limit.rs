//! Dropping, ahead of an aggregate under a limit, the rows of groups that the limit has no room for.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use arrow::compute::SortOptions;

use crate::error::Result;
use crate::eval::Evaluator;
use crate::exec::pipeline::{Transform, transformed, wrap_readers};
use crate::exec::{Context, Pipelines};
use crate::physical::Aggregate;
use crate::plan::{Column, Expr, Reader, SortBound};
use crate::types::Scalar;
use crate::vector::{Batch, KeyTable, Vector, sort_order};

/// A bound that has let most of so many batches in a row pass is given up.
const PATIENCE: usize = 32;

/// `rows` start with the aggregate's keys.
pub fn apply(rows: Pipelines, aggregate: &Aggregate, cx: &Context) -> Pipelines {
    let Some(limit) = &aggregate.limit else { return rows };
    let groups = limit.groups;
    let Some(order) = limit.order else {
        let (keys, enough) = (aggregate.keys.len(), Arc::<AtomicBool>::default());
        return wrap_readers(rows, move |input| {
            Box::new(UntilEnough { input, keys, groups, seen: None, enough: enough.clone() })
        });
    };
    let options = SortOptions::new(order.descending, order.nulls_first);
    let shared = order.filter.and_then(|id| cx.sort_bounds.lock().get(&id).cloned());
    let bound = shared.unwrap_or_else(|| Arc::new(SortBound::new(options)));
    let key = (order.key, aggregate.keys[order.key].column.clone());
    transformed(rows, FirstValues { key, options, groups, bound, test: None, best: None, patience: PATIENCE }, cx)
}

/// Adds rows to a table of distinct keys, and gives its size.
fn remember(table: &mut Option<KeyTable>, keys: &[Vector]) -> Result<usize> {
    let table = table.get_or_insert_with(|| KeyTable::new(keys.iter().map(Vector::data_type)));
    table.insert(keys)?;
    Ok(table.len())
}

/// Ends the input of a DISTINCT for all workers once one has seen enough keys.
struct UntilEnough {
    input: Box<dyn Reader>,
    keys: usize,
    groups: usize,
    seen: Option<KeyTable>,
    enough: Arc<AtomicBool>,
}

impl Reader for UntilEnough {
    fn claim(&mut self) -> Result<Option<usize>> {
        if self.enough.load(Relaxed) { Ok(None) } else { self.input.claim() }
    }

    fn next_batch(&mut self) -> Result<Option<Batch>> {
        if self.enough.load(Relaxed) {
            return Ok(None);
        }
        let batch = self.input.next_batch()?;
        let Some(rows) = batch.as_ref().filter(|batch| batch.rows > 0) else { return Ok(batch) };
        let known = self.seen.as_ref().map_or(0, KeyTable::len);
        let count = remember(&mut self.seen, &rows.columns[..self.keys])?;
        self.enough.fetch_or(count >= self.groups, Relaxed);
        Ok(Some(if count > known { rows.clone() } else { rows.slice(0, 0) }))
    }
}

/// Passes the rows whose key may be among the first distinct values. Later groups miss rows, but the top-k drops them.
struct FirstValues {
    key: (usize, Column),
    options: SortOptions,
    groups: usize,
    bound: Arc<SortBound>,
    /// The latest predicate of the bound.
    test: Option<(Expr, Evaluator)>,
    best: Option<KeyTable>,
    patience: usize,
}

impl Clone for FirstValues {
    fn clone(&self) -> FirstValues {
        FirstValues { key: self.key.clone(), bound: self.bound.clone(), test: None, best: None, ..*self }
    }
}

impl Transform for FirstValues {
    fn start(&mut self, mut batch: Batch) -> Result<Batch> {
        if self.patience == 0 {
            return Ok(batch);
        }
        let ((position, column), before) = (&self.key, batch.rows);
        if let Some(latest) = self.bound.predicate(column)
            && self.test.as_ref().is_none_or(|(known, _)| *known != latest)
        {
            self.test = Some((latest.clone(), Evaluator::new([&latest], &[column.id])?));
        }
        if let Some((_, test)) = &self.test {
            let kept = test.select(&batch.project(&[*position]))?;
            batch = batch.keep(&kept)?;
        }
        self.patience = if batch.rows * 2 > before { self.patience - 1 } else { PATIENCE };
        if batch.rows > 0
            && remember(&mut self.best, &batch.columns[*position..=*position])? >= 2 * self.groups
            && let Some(table) = self.best.take()
        {
            let values = table.into_columns()?.remove(0);
            let order = sort_order(&[(values.clone(), self.options)], values.len())?;
            let best = values.take(&order[..self.groups])?;
            self.bound.tighten(Scalar::at(column.ty.clone(), &best.to_array()?, self.groups - 1))?;
            remember(&mut self.best, &[best])?;
        }
        Ok(batch)
    }
}
