//! Measuring the rows and the time of each operator.

use std::cell::Cell;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::{Duration, Instant};

use hashbrown::HashMap;
use parking_lot::Mutex;

use super::pipeline::{Pipelines, wrap_readers};
use crate::error::Result;
use crate::physical::Plan;
use crate::plan::Reader;
use crate::vector::Batch;

/// The counters of each operator that has been opened, by its address.
#[derive(Default)]
pub struct Profile(Mutex<HashMap<usize, Arc<Counters>>>);

#[derive(Default)]
pub struct Counters {
    rows: AtomicU64,
    /// Added up over the workers, without the time of the operator's inputs.
    nanos: AtomicU64,
}

impl Profile {
    pub(super) fn counters(&self, plan: &Plan) -> Arc<Counters> {
        self.0.lock().entry(std::ptr::from_ref(plan).addr()).or_default().clone()
    }

    pub(super) fn note(&self, plan: &Plan) -> String {
        let counters = self.counters(plan);
        let millis = counters.nanos.load(Relaxed) as f64 / 1e6;
        format!("  (rows={}, time={millis:.1} ms)", counters.rows.load(Relaxed))
    }
}

/// Adds the time of `work` to the counters, less that of the calls to `timed` inside it.
pub fn timed<R>(counters: Option<&Counters>, work: impl FnOnce() -> R) -> R {
    thread_local!(static NESTED: Cell<Duration> = const { Cell::new(Duration::ZERO) });
    let Some(counters) = counters else { return work() };
    let (start, outer) = (Instant::now(), NESTED.take());
    let result = work();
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
