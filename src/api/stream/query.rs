//! Starting a stream, and the handle of one that runs.

use std::sync::Arc;

use crate::api::session::ids;
use crate::api::snapshot::Snapshot;
use crate::api::stack::guarded;
use crate::api::{DataFrame, Session};
use crate::error::{Error, Result};
use crate::plan::Query;
use crate::runtime::Cancellation;
use crate::streaming::{Clock, Control, Driver, Engine, Job, OutputMode, Schedule, Sink, StreamingQueryProgress};

/// A stream that runs on a thread of its own. Dropping this stops it.
#[must_use = "dropping a streaming query stops it"]
pub struct StreamingQuery {
    control: Arc<Control>,
    clock: Clock,
}

impl StreamingQuery {
    /// Waits until the stream ends, and gives the error that ended it, if one did.
    pub fn await_termination(&self) -> Result<()> {
        self.control.await_end()
    }

    /// Ends the stream after the batch that is running, and waits for that.
    pub fn stop(&self) -> Result<()> {
        self.control.stop();
        self.control.await_end()
    }

    /// Processes the input that has arrived, without waiting for the trigger, and returns once that is committed.
    pub fn process_all_available(&self) -> Result<()> {
        self.control.drain()
    }

    /// Waits until the stream has run the batches that are due by its clock. With [`Clock::manual`], a test advances
    /// the clock and then calls this.
    pub fn await_idle(&self) -> Result<()> {
        self.control.await_idle(&self.clock)
    }

    /// Whether the stream has not ended.
    pub fn is_active(&self) -> bool {
        self.control.is_active()
    }

    /// The reports of the last 100 batches, oldest first.
    pub fn recent_progress(&self) -> Vec<StreamingQueryProgress> {
        self.control.recent_progress()
    }

    /// The report of the last batch.
    pub fn last_progress(&self) -> Option<StreamingQueryProgress> {
        self.recent_progress().pop()
    }
}

impl Drop for StreamingQuery {
    fn drop(&mut self) {
        _ = self.stop();
    }
}

/// A stream that is planned, and that its session can interrupt.
pub(super) struct Prepared {
    job: Job,
    running: Arc<Cancellation>,
}

impl Snapshot {
    pub(in crate::api) fn stream_engine(&self, cancellation: Cancellation) -> Engine {
        Engine { context: self.context.clone(), ids: ids(), rules: self.session.extensions().rules, cancellation }
    }
}

impl Prepared {
    /// Without a mode, it takes the first that the query allows.
    pub fn new(frame: &DataFrame, mode: Option<OutputMode>, running: Arc<Cancellation>) -> Result<Prepared> {
        frame.session().refuse_cluster("a stream")?;
        let job = frame.planned(|snapshot, query| {
            let engine = snapshot.stream_engine(Cancellation::clone(&running));
            match mode {
                Some(mode) => Job::plan(vec![query], mode, engine),
                None => Job::plan_in_any_mode(query, engine),
            }
        })?;
        Ok(Prepared { job, running })
    }

    pub fn job(&self) -> &Job {
        &self.job
    }

    /// Runs the stream on this thread.
    pub fn run(self, schedule: Schedule, sink: &mut dyn Sink) -> Result<()> {
        let (Prepared { job, running }, opened) = (self, schedule.clock.now());
        guarded(|| running.scope(|| Driver::start(job, schedule, sink)?.run(sink, &Control::default(), opened)))
    }

    pub fn spawn(self, schedule: Schedule, mut sink: Box<dyn Sink + Send>) -> Result<StreamingQuery> {
        let (clock, control) = (schedule.clock.clone(), Arc::new(Control::default()));
        let (Prepared { job, running }, opened) = (self, clock.now());
        let (driver, shared) = (guarded(|| Driver::start(job, schedule, &mut *sink))?, control.clone());
        let run = move || {
            let outcome = guarded(|| running.scope(|| driver.run(&mut *sink, &shared, opened)));
            // Whoever waits for the end may start the stream again at once.
            drop((sink, running));
            shared.end(outcome);
        };
        std::thread::Builder::new().name("zeolite-stream".to_owned()).spawn(run).map_err(Error::internal)?;
        Ok(StreamingQuery { control, clock })
    }
}

/// Starts a stream whose sink gets the appended rows of each of `inputs`.
pub fn start_query(
    session: &Session,
    inputs: &[DataFrame],
    schedule: Schedule,
    sink: Box<dyn Sink + Send>,
) -> Result<StreamingQuery> {
    session.refuse_cluster("a stream")?;
    let running = session.watch(Cancellation::default());
    let queries = inputs.iter().map(|input| input.planned(|_, query| Ok(query))).collect::<Result<Vec<Query>>>()?;
    let engine = session.snapshot(Default::default()).stream_engine(Cancellation::clone(&running));
    Prepared { job: guarded(|| Job::plan(queries, OutputMode::Append, engine))?, running }.spawn(schedule, sink)
}
