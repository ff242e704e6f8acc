//! Hash joins, and range and nested-loop joins as the case without keys.

mod existence;
mod matcher;
mod output;
mod probe;
mod range;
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
use super::stream::spread;
use super::{Context, Pipelines};
use crate::error::Result;
use crate::physical::{Join, JoinFilter, Plan, Rule};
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
    join.filters.iter().for_each(|filter| _ = cx.key_filters.lock().remove(&filter.id));
    join.filter_ids().for_each(|id| _ = cx.sort_bounds.lock().remove(&id));
    let build = super::open(&joiner.build, cx);
    if join.strategy == JoinStrategy::Shuffle {
        return shuffled::open(joiner, build, None);
    }
    let mut held = Held::collect(build, OPERATOR, cx)?;
    if held.rows() == 0 && join.drops_unmatched_probe_rows() {
        return Ok(Box::new(std::iter::empty()));
    }
    if held.try_reserve_index() {
        return joiner.broadcast(held);
    }
    let held = Arc::new(held);
    let probe = join.membership.as_ref().map(|test| unknown::flagged_probe(test, &joiner, &held)).transpose()?;
    shuffled::open(joiner, single(held.source(cx)), probe)
}

impl Joiner {
    fn broadcast(self: Arc<Self>, held: Held) -> Result<Pipelines> {
        let cx = &self.cx;
        let (rows, memory) = held.into_batch(self.build.output.iter().map(|column| &column.ty), cx)?;
        let keys = self.matcher.build_keys(&rows)?;
        self.publish_bounds(&rows)?;
        let unknowns = self.join.membership.as_ref().map(|membership| Unknowns::new(membership, &self, &rows));
        let (count, filter_keys) = (rows.rows, keys.clone());
        let (built, published) = cx.both(
            count,
            || Built::new(&self, rows, keys, memory),
            || self.publish_filters(count, move |key| Ok(vec![filter_keys[key].clone()])),
        );
        let built = Arc::new(published.and(built)?);
        let prober = Prober::new(self.clone(), built.clone(), self.join.rules().0, unknowns.transpose()?);
        let mut probe = super::open(&self.probe, cx);
        if cx.config.threads > 1 && built.table.rows_per_key() > cx.batches(1) / 4 {
            probe = spread(probe, cx);
        }
        let pairs = transformed(probe, prober, cx);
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
        let publish = |filter: &JoinFilter| {
            if (rows as f64) < filter.scanned_rows {
                let keys = Arc::new(KeyFilter::new(&parts(filter.key)?)?);
                self.cx.key_filters.lock().insert(filter.id, keys);
            }
            Ok(())
        };
        self.cx.map(rows, self.join.filters.iter().collect(), publish).map(drop)
    }
}
