//! A join that cuts both sides into partitions, and joins each pair with a table of its own.

use std::sync::Arc;

use super::{Built, Joiner, Matcher, OPERATOR, Prober};
use crate::error::Result;
use crate::exec::exchange::{Exchange, Scatter};
use crate::exec::held::concat;
use crate::exec::pipeline::{Batches, Step, morsels, single, slices};
use crate::exec::sink::{Sink, drain};
use crate::exec::{Pipelines, open as open_input};
use crate::physical::Plan;
use crate::runtime::Reservation;
use crate::vector::{Batch, Vector};

type Keys = fn(&Matcher, &Batch) -> Result<Vec<Vector>>;

struct Partitioner {
    scatter: Scatter,
    matcher: Matcher,
    keys: Keys,
}

impl Sink for Partitioner {
    fn push(&mut self, batch: Batch, _morsel: usize) -> Result<()> {
        let keys = (self.keys)(&self.matcher, &batch)?;
        self.scatter.push(batch, &keys)
    }
}

fn scatter(joiner: &Joiner, side: &Arc<Plan>, keys: Keys) -> Result<Vec<Scatter>> {
    let cx = &joiner.cx;
    let new_sink = || Partitioner { scatter: Scatter::new(OPERATOR, cx), matcher: joiner.matcher.clone(), keys };
    Ok(drain(open_input(side, cx), cx, new_sink)?.into_iter().map(|sink| sink.scatter).collect())
}

pub fn open(joiner: Arc<Joiner>) -> Result<Pipelines> {
    let cx = &joiner.cx;
    let build = scatter(&joiner, &joiner.build, Matcher::build_keys)?;
    let build_keys = |key: usize| {
        let batches = build.iter().flat_map(Scatter::batches);
        batches.map(|batch| Ok(joiner.matcher.build_keys(batch)?.swap_remove(key))).collect()
    };
    joiner.publish_filters(build.iter().map(Scatter::rows).sum(), build_keys)?;
    let probe = scatter(&joiner, &joiner.probe, Matcher::probe_keys)?;
    let is_cut = Exchange::should_cut(build.iter().chain(&probe), cx);
    let (build, probe) = (Exchange::new(build, is_cut, cx)?, Exchange::new(probe, is_cut, cx)?);
    let partitions = build.partitions();
    Ok(single(morsels(partitions, move |part| join_partition(&joiner, build.partition(part), probe.partition(part)))))
}

fn join_partition(joiner: &Arc<Joiner>, build: Vec<Batch>, probe: Vec<Batch>) -> Result<Batches> {
    let (cx, batch_rows) = (&joiner.cx, joiner.cx.config.batch_rows);
    let rows = concat(build, joiner.build.output.iter().map(|column| &column.ty), cx)?;
    let keys = joiner.matcher.build_keys(&rows)?;
    let built = Arc::new(Built::new(joiner, rows, keys, Reservation::new(OPERATOR))?);
    let mut step = Step::new(Prober::new(joiner.clone(), built.clone(), None), cx);
    let mut probe = probe.into_iter().flat_map(move |piece| slices(piece, batch_rows));
    let pairs = std::iter::from_fn(move || step.next(&mut || probe.next().transpose()).transpose());
    let rest = built.clone().rest(joiner.clone(), 0, built.rows());
    Ok(Box::new(pairs.chain(rest)))
}
