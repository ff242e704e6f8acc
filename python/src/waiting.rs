//! Waiting for the engine without the GIL.
//!
//! Python handles a signal only when its main thread asks, so the engine works on another thread while this one does.

use std::sync::mpsc::{Receiver, RecvTimeoutError, SyncSender, sync_channel};
use std::thread::{self, ThreadId};
use std::time::Duration;

use pyo3::prelude::*;
use zeolite::{Cancellation, Error, Result, Session};

use crate::errors::exception;

/// How long Ctrl-C may go unnoticed.
const TICK: Duration = Duration::from_millis(20);
/// How many results a task may be ahead of its reader.
const AHEAD: usize = 8;

/// Does `work` with `session`. Its error, whose place is in `statement`, becomes an exception.
pub fn wait<T: Send + 'static>(
    py: Python<'_>,
    session: &Session,
    statement: Option<&str>,
    work: impl FnOnce() -> Result<T> + Send + 'static,
) -> PyResult<T> {
    let outcome = Task::start(session, |results| _ = results.send(work()))?.next(py)?;
    let outcome = outcome.unwrap_or_else(|| Err(Error::new("INTERNAL_ERROR", "the statement panicked")));
    outcome.map_err(|error| exception(py, &error, statement))
}

/// A thread that runs queries and sends results.
pub struct Task<T> {
    session: Session,
    thread: ThreadId,
    query: Option<Cancellation>,
    results: Receiver<T>,
}

impl<T: Send + 'static> Task<T> {
    pub fn start(session: &Session, work: impl FnOnce(SyncSender<T>) + Send + 'static) -> PyResult<Task<T>> {
        crate::functions::refuse_within_call()?;
        let (sender, results) = sync_channel(AHEAD);
        let thread = thread::Builder::new().spawn(|| work(sender))?.thread().id();
        Ok(Task { session: session.clone(), thread, query: None, results })
    }

    /// For a task that reads a query which another thread started.
    pub fn with_query(self, query: Cancellation) -> Task<T> {
        Task { query: Some(query), ..self }
    }

    /// `None` once the task has ended. If a signal's handler raises, the task is stopped.
    pub fn next(&mut self, py: Python<'_>) -> PyResult<Option<T>> {
        loop {
            match self.poll(py) {
                Ok(result) => return Ok(Some(result)),
                Err(RecvTimeoutError::Disconnected) => return Ok(None),
                Err(RecvTimeoutError::Timeout) => {}
            }
            if let Err(interruption) = py.check_signals() {
                // A write cleans up as it ends, which only a second signal leaves to the background.
                self.interrupt();
                while !matches!(self.poll(py), Err(RecvTimeoutError::Disconnected)) {
                    py.check_signals()?;
                    self.interrupt();
                }
                return Err(interruption);
            }
        }
    }

    pub fn interrupt(&self) {
        self.session.interrupt_thread(self.thread);
        self.query.iter().for_each(Cancellation::cancel);
    }

    fn poll(&mut self, py: Python<'_>) -> Result<T, RecvTimeoutError> {
        let results = &mut self.results;
        py.detach(move || results.recv_timeout(TICK))
    }
}
