//! Hash joins, and nested-loop joins as the case without keys.

mod matcher;
mod output;
mod probe;
mod shuffled;
mod table;
mod unknown;

use std::sync::Arc;

use matcher::Matcher;
use output::Output;
use probe::{Built, Prober};
use unknown::Unknowns;

use super::held::{Held, MORSEL_BATCHES};
use super::pipeline::{morsels, single, transformed};
use super::{Context, Pipelines};
use crate::error::Result;
use crate::physical::{Join, Plan, Rule};
use crate::plan::JoinStrategy;
use crate::vector::{KeyFilter, Vector};

const OPERATOR: &str = "a join";

/// A join, ready to be run on any rows of its two sides.
struct Joiner {
    join: Join,
    probe: Arc<Plan>,
    build: Arc<Plan>,
    matcher: Matcher,
    output: Output,
    cx: Context,
}

pub fn open(plan: &Plan, join: &Join, cx: &Context) -> Result<Pipelines> {
    let (probe, build) = join.build.probe_and_build(plan.inputs[0].clone(), plan.inputs[1].clone());
    let matcher = Matcher::new(&join.condition, &probe, &build, &plan.output)?;
    let output = Output::new(&plan.output, &probe.output, matcher.held_columns());
    let joiner = Arc::new(Joiner { join: join.clone(), probe, build, matcher, output, cx: cx.clone() });
    match join.strategy {
        JoinStrategy::Broadcast => joiner.broadcast(),
        JoinStrategy::Shuffle => shuffled::open(joiner),
    }
}

impl Joiner {
    fn broadcast(self: Arc<Self>) -> Result<Pipelines> {
        let cx = &self.cx;
        let held = Held::collect(super::open(&self.build, cx), OPERATOR, cx)?;
        if held.rows() == 0 && self.join.drops_unmatched_probe_rows() {
            return Ok(Box::new(std::iter::empty()));
        }
        let (rows, memory) = held.into_batch(self.build.output.iter().map(|column| &column.ty), cx)?;
        let keys = self.matcher.build_keys(&rows)?;
        self.publish_filters(rows.rows, |key| Ok(vec![keys[key].clone()]))?;
        let unknowns = self.join.membership.as_ref().map(|membership| Unknowns::new(membership, &self, &rows));
        let built = Arc::new(Built::new(&self, rows, keys, memory)?);
        let prober = Prober::new(self.clone(), built.clone(), unknowns.transpose()?);
        let pairs = transformed(super::open(&self.probe, cx), prober, cx);
        if self.join.rules().1 == Rule::Nothing {
            return Ok(pairs);
        }
        let morsel_rows = cx.batches(MORSEL_BATCHES);
        let count = built.rows().div_ceil(morsel_rows);
        let rest =
            morsels(count, move |morsel| Ok(built.clone().rest(self.clone(), morsel * morsel_rows, morsel_rows)));
        Ok(Box::new(pairs.chain(single(rest))))
    }

    /// Makes the join's filters from the parts of each key, unless the scans that would use them are no larger than
    /// the build side.
    fn publish_filters(&self, rows: usize, parts: impl Fn(usize) -> Result<Vec<Vector>> + Sync) -> Result<()> {
        let publish = |filter: &crate::physical::JoinFilter| {
            self.cx.join_filters.lock().remove(&filter.id);
            if (rows as f64) < filter.scanned_rows {
                let keys = Arc::new(KeyFilter::new(&parts(filter.key)?)?);
                self.cx.join_filters.lock().insert(filter.id, keys);
            }
            Ok(())
        };
        self.cx.map(rows, self.join.filters.iter().collect(), publish).map(drop)
    }
}
