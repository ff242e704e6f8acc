//! Measuring what each operator does.

use std::cell::Cell;
use std::collections::BTreeMap;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

use hashbrown::HashMap;
use parking_lot::Mutex;

use super::pipeline::{Pipelines, wrap_readers};
use crate::error::Result;
use crate::physical::{FilterId, Operator, Plan};
use crate::plan::{Amount, Metric, Reader};
use crate::runtime::{Tally, Usage};
use crate::vector::{Batch, KeyFilter};

/// The counters of each operator that has been opened, by its address.
#[derive(Default)]
pub struct Profile(Mutex<HashMap<usize, Arc<Counters>>>);

#[derive(Default)]
pub struct Counters {
    rows: AtomicU64,
    /// Added up over the workers, without the time of the operator's inputs.
    nanos: AtomicU64,
    usage: Arc<Usage>,
    /// Those that a scan was given. They are known by their addresses, which no other takes while these are held.
    join_filters: Mutex<Vec<(FilterId, Weak<KeyFilter>)>>,
}

impl Profile {
    /// The counters of an operator that is about to run, once the joins above it have made these filters.
    pub(super) fn open(&self, plan: &Plan, filters: &HashMap<FilterId, Arc<KeyFilter>>) -> Arc<Counters> {
        let counters = self.counters(plan);
        if let Operator::Scan(scan) = &plan.operator {
            let made = scan.runtime_filters.iter().filter_map(|(id, _)| Some((*id, Arc::downgrade(filters.get(id)?))));
            counters.join_filters.lock().extend(made);
        }
        counters
    }

    fn counters(&self, plan: &Plan) -> Arc<Counters> {
        self.0.lock().entry(std::ptr::from_ref(plan).addr()).or_default().clone()
    }

    pub(super) fn metrics(&self, plan: &Plan) -> Vec<Metric> {
        let Counters { rows, nanos, usage, join_filters } = &*self.counters(plan);
        let mut metrics = vec![Metric::new("rows", Amount::Count(rows.load(Relaxed)))];
        metrics.extend(plan.estimated_rows.map(|rows| Metric::new("estimated", Amount::Count(rows.round() as u64))));
        metrics.push(Metric::new("time", Amount::Time(Duration::from_nanos(nanos.load(Relaxed)))));
        for (name, bytes) in [("memory", usage.peak_bytes()), ("spilled", usage.spilled_bytes())] {
            metrics.extend((bytes > 0).then(|| Metric::new(name, Amount::Bytes(bytes as u64))));
        }
        let mut tallies = BTreeMap::<(String, Tally), u64>::new();
        let join_filters = join_filters.lock();
        let filters = join_filters.iter().map(|(id, filter)| (format!("{id}."), Some(filter.as_ptr().addr())));
        for (prefix, filter) in filters.chain([(String::new(), None)]) {
            for (tally, count) in usage.tallies(filter) {
                *tallies.entry((prefix.clone(), tally)).or_default() += count;
            }
        }
        let metric =
            |((prefix, tally), count): ((String, _), _)| Metric::new(prefix + name(tally), Amount::Count(count));
        metrics.extend(tallies.into_iter().map(metric));
        metrics
    }
}

fn name(tally: Tally) -> &'static str {
    match tally {
        Tally::Files => "files",
        Tally::FilesSkipped => "filesSkipped",
        Tally::RowGroups => "rowGroups",
        Tally::RowGroupsSkipped => "rowGroupsSkipped",
        Tally::RowsSkipped => "rowsSkipped",
    }
}

/// Adds the time and the usage of `work` to the counters, less those of the calls to `timed` inside it.
pub fn timed<R>(counters: Option<&Counters>, work: impl FnOnce() -> R) -> R {
    thread_local!(static NESTED: Cell<Duration> = const { Cell::new(Duration::ZERO) });
    let Some(counters) = counters else { return work() };
    let (start, outer) = (Instant::now(), NESTED.take());
    let result = counters.usage.charge(work);
    let elapsed = start.elapsed();
    let own = elapsed.saturating_sub(NESTED.replace(outer + elapsed));
    counters.nanos.fetch_add(own.as_nanos() as u64, Relaxed);
    result
}

pub fn measured(mut pipelines: Pipelines, counters: Arc<Counters>) -> Pipelines {
    let opening = counters.clone();
    let pipelines = Box::new(std::iter::from_fn(move || timed(Some(&opening), || pipelines.next())));
    wrap_readers(pipelines, move |input| Box::new(Measured { input, counters: counters.clone() }))
}

struct Measured {
    input: Box<dyn Reader>,
    counters: Arc<Counters>,
}

impl Reader for Measured {
    fn claim(&mut self) -> Result<Option<usize>> {
        timed(Some(&self.counters), || self.input.claim())
    }

    fn next_batch(&mut self) -> Result<Option<Batch>> {
        let batch = timed(Some(&self.counters), || self.input.next_batch())?;
        self.counters.rows.fetch_add(batch.as_ref().map_or(0, |batch| batch.rows as u64), Relaxed);
        Ok(batch)
    }
}
