//! A running query, which can be interrupted and can run out of time.

use std::sync::Arc;
use std::sync::mpsc::{RecvTimeoutError, Sender, channel};
use std::time::{Duration, Instant};

use super::snapshot::Snapshot;
use crate::error::{Error, Result, error};
use crate::exec::{self, BatchStream};
use crate::physical;
use crate::plan::{Query, Tree};
use crate::runtime::Cancellation;
use crate::vector::Batch;

pub struct Execution {
    stream: BatchStream,
    watch: Watch,
}

impl Snapshot {
    pub fn execute(&self, query: Query) -> Result<Execution> {
        let watch = Watch::start(self);
        let plan = physical::plan(&self.optimize(query)?, self.config())?;
        Ok(Execution { stream: exec::execute(plan, self.context.config.clone(), watch.cancellation()), watch })
    }

    /// Runs a plan, and gives it with what each operator did.
    pub fn profile(&self, plan: physical::Plan) -> Result<Tree> {
        let watch = Watch::start(self);
        exec::analyze(plan, self.context.config.clone(), watch.cancellation()).map_err(|error| watch.explain(error))
    }
}

impl Execution {
    pub fn cancellation(&self) -> Cancellation {
        self.watch.cancellation()
    }
}

impl Iterator for Execution {
    type Item = Result<Batch>;

    fn next(&mut self) -> Option<Result<Batch>> {
        Some(self.stream.next()?.map_err(|error| self.watch.explain(error)))
    }
}

/// While it lives, the session can interrupt a query, and the statement timeout applies to it.
struct Watch {
    cancellation: Arc<Cancellation>,
    started: Instant,
    /// With the sender whose dropping ends the thread that waits for it.
    timeout: Option<(Duration, Sender<()>)>,
}

impl Watch {
    fn start(snapshot: &Snapshot) -> Watch {
        let (cancellation, started) = (snapshot.session.start_query(), Instant::now());
        let timeout = snapshot.config().statement_timeout.map(|timeout| {
            let (cancellation, (alive, dropped)) = (cancellation.clone(), channel());
            std::thread::spawn(move || {
                if dropped.recv_timeout(timeout) == Err(RecvTimeoutError::Timeout) {
                    cancellation.cancel();
                }
            });
            (timeout, alive)
        });
        Watch { cancellation, started, timeout }
    }

    fn cancellation(&self) -> Cancellation {
        Cancellation::clone(&self.cancellation)
    }

    fn explain(&self, error: Error) -> Error {
        match self.timeout {
            Some((timeout, _)) if error.class() == "QUERY_CANCELLED" && self.started.elapsed() >= timeout => {
                error!(QUERY_TIMEOUT, "the query ran longer than the {timeout:?} that zeolite.statementTimeout allows")
            }
            _ => error,
        }
    }
}
