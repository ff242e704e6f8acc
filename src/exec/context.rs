//! What the operators of one run share.

use std::ops::Deref;
use std::sync::Arc;

use hashbrown::HashMap;
use parking_lot::Mutex;

use super::held::Held;
use super::pipeline::Pipelines;
use super::profile::{self, Counters, Profile};
use crate::config::Config;
use crate::error::Result;
use crate::physical::{FilterId, Plan};
use crate::plan::{ColumnId, SortBound};
use crate::runtime::{self, Cancellation, Progress, QueryShare};
use crate::vector::KeyFilter;

pub struct Run {
    pub config: Arc<Config>,
    cancellation: Cancellation,
    profile: Option<Arc<Profile>>,
    _share: QueryShare,
    /// Operators put their filters here before they open the inputs that use them.
    pub key_filters: Mutex<HashMap<FilterId, Arc<KeyFilter>>>,
    pub sort_bounds: Mutex<HashMap<FilterId, Arc<SortBound>>>,
    pub shared_rows: Mutex<HashMap<ColumnId, Arc<Held>>>,
}

/// A run as one of its operators sees it.
#[derive(Clone)]
pub struct Context {
    run: Arc<Run>,
    counters: Option<Arc<Counters>>,
}

impl Deref for Context {
    type Target = Run;

    fn deref(&self) -> &Run {
        &self.run
    }
}

impl Context {
    pub fn new(config: Arc<Config>, cancellation: Cancellation, profile: Option<Arc<Profile>>) -> Context {
        let run = Run {
            config,
            cancellation,
            profile,
            _share: QueryShare::default(),
            key_filters: Mutex::default(),
            sort_bounds: Mutex::default(),
            shared_rows: Mutex::default(),
        };
        Context { run: Arc::new(run), counters: None }
    }

    pub fn at(&self, plan: &Plan) -> Context {
        let counters = self.profile.as_ref().map(|profile| profile.open(plan, &self.key_filters.lock()));
        Context { run: self.run.clone(), counters }
    }

    pub fn progress(&self) -> &Progress {
        self.cancellation.progress()
    }

    pub fn cancellation(&self) -> &Cancellation {
        &self.cancellation
    }

    pub fn cancel(&self) {
        self.cancellation.cancel();
    }

    pub fn check(&self) -> Result<()> {
        self.cancellation.check()
    }

    /// The rows of so many full batches. Thresholds are given in batches, so that tiny ones reach every path.
    pub fn batches(&self, count: usize) -> usize {
        self.config.batch_rows.saturating_mul(count)
    }

    /// Counts the rows and the time of the operator's pipelines, if the run is profiled.
    pub fn measured(self, pipelines: Pipelines) -> Pipelines {
        match self.counters {
            Some(counters) => profile::measured(pipelines, counters),
            None => pipelines,
        }
    }

    pub fn take_turns<W: Send>(&self, workers: &mut [W], step: impl Fn(&mut W) -> Result<bool> + Sync) -> Result<()> {
        let step = |worker: &mut W| profile::timed(self.counters.as_deref(), || step(worker));
        self.waiting(|| runtime::take_turns(self.config.threads, workers, step))
    }

    /// Maps `items` on the workers if the job, which is over so many rows, is worth waking them.
    pub fn map<T: Send, R: Send>(
        &self,
        rows: usize,
        items: Vec<T>,
        map: impl Fn(T) -> Result<R> + Send + Sync,
    ) -> Result<Vec<R>> {
        let map = |item| profile::timed(self.counters.as_deref(), || map(item));
        self.waiting(|| runtime::map_in_parallel(self.threads_for(rows), items, map))
    }

    /// Runs `work` on the workers' pool, for it to share out, if it is over many rows.
    pub fn on_pool<R: Send>(&self, rows: usize, work: impl FnOnce() -> R + Send) -> R {
        if self.threads_for(rows) > 1 { runtime::install(self.config.threads, work) } else { work() }
    }

    /// Does two jobs, side by side if they are over many rows.
    pub fn both<A: Send, B: Send>(
        &self,
        rows: usize,
        a: impl FnOnce() -> A + Send,
        b: impl FnOnce() -> B + Send,
    ) -> (A, B) {
        let timed_a = || profile::timed(self.counters.as_deref(), a);
        let timed_b = || profile::timed(self.counters.as_deref(), || self.cancellation.scope(b));
        self.waiting(|| match self.threads_for(rows) {
            1 => (timed_a(), timed_b()),
            threads => runtime::install(threads, || rayon::join(timed_a, timed_b)),
        })
    }

    fn threads_for(&self, rows: usize) -> usize {
        if rows > self.batches(8) { self.config.threads } else { 1 }
    }

    /// The workers count their own time, so that of the thread which waits for them goes to no operator.
    fn waiting<R>(&self, work: impl FnOnce() -> R) -> R {
        profile::timed(self.profile.as_ref().map(|_| Counters::default()).as_ref(), work)
    }
}
