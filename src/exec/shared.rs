//! Rows that are computed once and read again: common table expressions, recursive ones too.

use std::sync::Arc;

use super::held::Held;
use super::pipeline::{single, transformed};
use super::{Context, Pipelines, open};
use crate::error::{Error, Result, bail};
use crate::physical::{Plan, Shared};
use crate::vector::Batch;

fn share(definition: &Arc<Plan>, shared: &Shared, cx: &Context) -> Result<Arc<Held>> {
    let rows = Arc::new(Held::collect(open(definition, cx), "a common table expression", cx)?);
    cx.shared_rows.lock().insert(shared.id, rows.clone());
    Ok(rows)
}

pub fn with(plan: &Plan, shared: &Shared, cx: &Context) -> Result<Pipelines> {
    share(&plan.inputs[0], shared, cx)?;
    Ok(open(&plan.inputs[1], cx))
}

/// A pipeline for each level, which is computed only once the one before has been read.
pub fn recursive(plan: &Arc<Plan>, shared: &Shared, max_depth: usize, cx: &Context) -> Pipelines {
    let (plan, shared, cx) = (plan.clone(), shared.clone(), cx.clone());
    let level = move |depth: usize| {
        if depth > max_depth {
            bail!(
                RECURSION_LEVEL_LIMIT_EXCEEDED,
                "the recursion of `{}` has not ended after {max_depth} levels; MAX RECURSION LEVEL allows more",
                shared.name
            );
        }
        let rows = share(&plan.inputs[depth.min(1)], &shared, &cx)?;
        Ok((rows.rows() > 0).then(|| rows.source(&cx)))
    };
    Box::new((0..).map_while(move |depth| level(depth).transpose()).fuse())
}

pub fn scan(shared: &Shared, positions: &[usize], cx: &Context) -> Result<Pipelines> {
    let rows = cx.shared_rows.lock().get(&shared.id).cloned();
    let rows = rows.ok_or_else(|| Error::internal(format!("{} is read before it is computed", shared.name)))?;
    let positions = positions.to_vec();
    Ok(transformed(single(rows.source(cx)), move |batch: Batch| Ok(batch.project(&positions)), cx))
}
