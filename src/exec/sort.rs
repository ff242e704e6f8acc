//! Sorting all rows.

use std::sync::Arc;

use arrow::compute::SortOptions;

use super::held::{Held, MORSEL_BATCHES};
use super::inputs::Inputs;
use super::pipeline::{morsels, single};
use super::{Context, Pipelines};
use crate::error::Result;
use crate::physical::Plan;
use crate::plan::SortKey;
use crate::vector::{Batch, sort_order};

/// Sort keys as positions in a batch.
#[derive(Clone, Default)]
pub struct Keys(pub Vec<(usize, SortOptions)>);

impl Keys {
    pub fn new(keys: &[SortKey], inputs: &mut Inputs) -> Keys {
        Keys(
            keys.iter().map(|key| (inputs.add(&key.expr), SortOptions::new(key.descending, key.nulls_first))).collect(),
        )
    }

    pub fn then_by(mut self, position: usize) -> Keys {
        self.0.push((position, SortOptions::default()));
        self
    }

    /// The rows of `batch` in order, with ties as they stand.
    pub fn order(&self, batch: &Batch, cx: &Context) -> Result<Vec<u32>> {
        let keys: Vec<_> =
            self.0.iter().map(|&(position, options)| (batch.columns[position].clone(), options)).collect();
        cx.on_pool(batch.rows, || sort_order(&keys, batch.rows))
    }
}

pub fn open(plan: &Plan, keys: &[SortKey], cx: &Context) -> Result<Pipelines> {
    let mut inputs = Inputs::of_columns(&plan.output);
    let keys = Keys::new(keys, &mut inputs);
    let held = Held::collect(inputs.open(&plan.inputs[0], cx)?, "a sort", cx)?;
    let (mut rows, memory) = held.into_batch(inputs.types(), cx)?;
    let order = keys.order(&rows, cx)?;
    rows.columns.truncate(plan.output.len());
    let (batch_rows, morsel_rows) = (cx.config.batch_rows, cx.batches(MORSEL_BATCHES));
    let sorted = Arc::new((rows, order, memory));
    Ok(single(morsels(sorted.1.len().div_ceil(morsel_rows), move |morsel| {
        let (sorted, start) = (sorted.clone(), morsel * morsel_rows);
        let end = sorted.1.len().min(start + morsel_rows);
        let batch = move |start: usize| sorted.0.take(&sorted.1[start..end.min(start + batch_rows)]);
        Ok(Box::new((start..end).step_by(batch_rows).map(batch)))
    })))
}
