//! A running query, which can be interrupted and can run out of time.

use std::sync::Arc;
use std::sync::mpsc::{RecvTimeoutError, Sender, channel};
use std::time::{Duration, Instant};

use super::snapshot::{Snapshot, fields};
use super::stack::{Deep, guarded};
use crate::error::{Error, Result, error};
use crate::exec::{self, BatchStream};
use crate::physical;
use crate::plan::{Plan, Query, Table, Tree};
use crate::runtime::Cancellation;
use crate::types::Field;
use crate::vector::Batch;

pub struct Execution {
    pub fields: Vec<Field>,
    /// The scanned tables whose columns may have been inferred from a sample.
    guesses: Vec<Arc<dyn Table>>,
    held: std::vec::IntoIter<Batch>,
    stream: Deep<BatchStream>,
    watch: Watch,
}

impl Snapshot {
    pub fn execute(&self, query: Query) -> Result<Execution> {
        let (watch, fields) = (Watch::start(self), fields(&query.output));
        let (query, mut guesses) = (self.optimize(query, None)?, Vec::new());
        add_guesses(&query.plan, &mut guesses);
        let plan = physical::plan(&query, self.config())?;
        let stream = Deep::new(exec::execute(plan, self.context.config.clone(), watch.cancellation()));
        Ok(Execution { fields, guesses, held: Default::default(), stream, watch })
    }

    /// Runs a plan, and gives it with what each operator did.
    pub fn profile(&self, plan: physical::Plan) -> Result<Tree> {
        let watch = Watch::start(self);
        exec::analyze(plan, self.context.config.clone(), watch.cancellation()).map_err(|error| watch.explain(error))
    }
}

fn add_guesses(plan: &Plan, guesses: &mut Vec<Arc<dyn Table>>) {
    if let Plan::Scan(scan) = plan
        && matches!(scan.table.format(), "csv" | "json")
    {
        guesses.push(scan.table.clone());
    }
    plan.inputs().into_iter().for_each(|input| add_guesses(input, guesses));
}

impl Execution {
    /// Makes sure that no later row can contradict an inferred schema: by running to the end, or once so many bytes of
    /// rows wait, by verifying the schemas.
    pub fn settled(mut self, most_bytes: usize) -> Result<Execution> {
        let (mut held, mut bytes) = (Vec::new(), 0usize);
        while self.has_guesses()
            && let Some(batch) = self.next().transpose()?
        {
            // A batch of constants takes no bytes for its rows, but an endless run of them must not be held either.
            bytes = bytes.saturating_add(batch.bytes().max(batch.rows));
            held.push(batch);
            if bytes > most_bytes {
                self.guesses.drain(..).try_for_each(|table| table.verify())?;
            }
        }
        Ok(Execution { held: held.into_iter(), ..self })
    }

    /// The columns and all the rows, fit to be kept.
    pub fn into_rows(self) -> Result<(Vec<Field>, Vec<Batch>)> {
        Ok((self.fields.clone(), self.map(|batch| batch.map(Batch::compacted)).collect::<Result<_>>()?))
    }

    pub fn has_guesses(&self) -> bool {
        !self.guesses.is_empty()
    }

    pub fn cancellation(&self) -> Cancellation {
        self.watch.cancellation()
    }
}

impl Iterator for Execution {
    type Item = Result<Batch>;

    fn next(&mut self) -> Option<Result<Batch>> {
        let batch = self.held.next().map(Ok).or_else(|| guarded(|| self.stream.next().transpose()).transpose())?;
        Some(batch.map_err(|error| self.watch.explain(error)))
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
