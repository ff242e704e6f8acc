//! Pipelines and operators.
//!
//! Opening an operator gives its pipelines: sources of morsels, each wrapped in the transforms that the rows pass
//! through. An operator that must see all of its input first drains that into a sink for each worker, and then is the
//! source of a new pipeline.

mod aggregate;
mod context;
mod exchange;
mod held;
mod inputs;
mod join;
mod leaves;
mod partitioning;
mod piece;
mod pipeline;
mod profile;
mod progress;
mod rowwise;
mod shared;
mod sink;
mod sort;
mod stream;
mod top;
mod window;

use std::sync::Arc;

use context::Context;
pub use partitioning::Partitioning;
use pipeline::{Pipelines, lazily};
use profile::Profile;
pub use sort::Keys;
pub use stream::BatchStream;

use crate::config::Config;
use crate::error::Result;
use crate::physical::{FilterId, Operator, Plan};
use crate::plan::Tree;
use crate::runtime::{Cancellation, operator_memory};
use crate::vector::KeyFilter;

/// Runs a plan as far as its result is read.
pub fn execute(plan: Plan, config: Arc<Config>, cancellation: Cancellation) -> BatchStream {
    execute_part(plan, Vec::new(), config, cancellation)
}

/// As [`execute`], for a part of a plan, whose scans can use the filters of joins that run elsewhere.
pub fn execute_part(
    plan: Plan,
    filters: Vec<(FilterId, Arc<KeyFilter>)>,
    config: Arc<Config>,
    cancellation: Cancellation,
) -> BatchStream {
    let cx = Context::new(config, cancellation, None);
    cx.key_filters.lock().extend(filters);
    cx.progress().expect(progress::scanned_rows(&plan));
    BatchStream::of_plan(&Arc::new(plan), cx)
}

/// Runs a plan to its end, and gives it with what each operator did.
pub fn analyze(plan: Plan, config: Arc<Config>, cancellation: Cancellation) -> Result<Tree> {
    let (plan, profile) = (Arc::new(plan), Arc::new(Profile::default()));
    let cx = Context::new(config, cancellation, Some(profile.clone()));
    cx.progress().expect(progress::scanned_rows(&plan));
    BatchStream::of_plan(&plan, cx).try_for_each(|batch| batch.map(drop))?;
    Ok(plan.annotated_tree(&|node| profile.metrics(node)))
}

/// The memory that each of so many buffers or tables, which are in use at once and cannot spill, may take.
fn working_bytes(shares: usize) -> usize {
    (operator_memory() / 5 / shares).max(1)
}

/// Nothing runs until the first pipeline is asked for.
fn open(plan: &Arc<Plan>, cx: &Context) -> Pipelines {
    let (plan, cx) = (plan.clone(), cx.at(plan));
    cx.clone().measured(lazily(move || {
        cx.check()?;
        match &plan.operator {
            Operator::Scan(scan) => Ok(progress::tracked(leaves::scan(&plan, scan, &cx)?, scan, &cx)),
            Operator::Values(rows) => leaves::values(&plan, rows, &cx),
            Operator::Project(exprs) => rowwise::project(&plan.inputs[0], exprs, &cx),
            Operator::Filter(predicates) => {
                rowwise::filter(open(&plan.inputs[0], &cx), &plan.inputs[0].output, predicates, &plan.output, &cx)
            }
            Operator::Join(join) => join::open(&plan, join, &cx),
            Operator::Aggregate(aggregate) => aggregate::open(&plan, aggregate, &cx),
            Operator::Expand(projections) => rowwise::expand(&plan, projections, &cx),
            Operator::Window(window) => window::open(&plan, window, &cx),
            Operator::Generate(generate) => rowwise::generate(&plan, generate, &cx),
            Operator::Sort(keys) => sort::open(&plan, keys, &cx),
            Operator::Top(top) => top::open(&plan, top, &cx),
            Operator::Limit { offset, limit } => Ok(stream::limit(open(&plan.inputs[0], &cx), *offset, *limit, &cx)),
            Operator::Union => {
                let (inputs, cx) = (plan.inputs.clone(), cx.clone());
                Ok(Box::new(inputs.into_iter().flat_map(move |input| open(&input, &cx))))
            }
            Operator::With(shared) => shared::with(&plan, shared, &cx),
            Operator::Recursive(shared, max_depth) => Ok(shared::recursive(&plan, shared, *max_depth, &cx)),
            Operator::SharedScan(shared, positions) => shared::scan(shared, positions, &cx),
        }
    }))
}
