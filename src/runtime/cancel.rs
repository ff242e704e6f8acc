//! Stopping a query from outside, or once its time is up.
//!
//! Each thread knows which query it is working for, so any long loop can ask whether to go on.

use std::cell::RefCell;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use super::Progress;
use crate::error::{Result, bail};

thread_local!(static CURRENT: RefCell<Option<Cancellation>> = const { RefCell::new(None) });

/// A switch that stops a running query. Clones share it, and any thread may throw it.
///
/// ```
/// let mut rows = zeolite::Session::new().sql("SELECT max(id % 7) FROM range(1000000000000000)")?.stream()?;
/// let switch = rows.cancellation();
/// std::thread::spawn(move || switch.cancel());
/// assert_eq!(rows.next().unwrap().unwrap_err().class(), "QUERY_CANCELLED");
/// # Ok::<(), zeolite::Error>(())
/// ```
#[derive(Clone, Debug, Default)]
pub struct Cancellation(Arc<Shared>);

/// What a query and those who watch it share.
#[derive(Debug, Default)]
struct Shared {
    is_cancelled: AtomicBool,
    /// When the query runs out of time, and the timeout that says so.
    deadline: Option<(Instant, Duration)>,
    /// The statement that the query is part of.
    outer: Option<Cancellation>,
    progress: Progress,
}

/// Fails if the query that this thread is working for is to stop. It is quick enough for once in a batch. Clean-up
/// must not call it, nor may a task given straight to rayon, which can run inside one of another query.
pub fn check_cancelled() -> Result<()> {
    CURRENT.with_borrow(|current| current.as_ref().map_or(Ok(()), Cancellation::check))
}

impl Cancellation {
    /// Makes the query end with a `QUERY_CANCELLED` error.
    pub fn cancel(&self) {
        self.0.is_cancelled.store(true, Ordering::Relaxed);
    }

    /// One that also stops with the statement that this thread is working for. If there is none, it stops at the end
    /// of `timeout`, of which so much is spent.
    pub(crate) fn for_statement(timeout: Option<Duration>, spent: Duration) -> Cancellation {
        let outer = CURRENT.with_borrow(Option::clone);
        let deadline = |timeout: Duration| Some((Instant::now().checked_add(timeout.saturating_sub(spent))?, timeout));
        let deadline = timeout.filter(|_| outer.is_none()).and_then(deadline);
        Cancellation(Arc::new(Shared { deadline, outer, ..Shared::default() }))
    }

    /// That of the query which this thread is working for, or else one that nobody throws.
    pub(super) fn current() -> Cancellation {
        CURRENT.with_borrow(Option::clone).unwrap_or_default()
    }

    /// Does `work` for this query.
    pub(crate) fn scope<R>(&self, work: impl FnOnce() -> R) -> R {
        struct Outer(Option<Cancellation>);

        impl Drop for Outer {
            fn drop(&mut self) {
                CURRENT.set(self.0.take());
            }
        }

        let _outer = Outer(CURRENT.replace(Some(self.clone())));
        work()
    }

    pub(crate) fn progress(&self) -> &Progress {
        &self.0.progress
    }

    pub(crate) fn check(&self) -> Result<()> {
        if self.0.is_cancelled.load(Ordering::Relaxed) {
            bail!(QUERY_CANCELLED, "the query was cancelled");
        }
        if let Some((_, timeout)) = self.0.deadline.filter(|(deadline, _)| Instant::now() >= *deadline) {
            bail!(QUERY_TIMEOUT, "the query ran longer than the {timeout:?} that zeolite.statementTimeout allows");
        }
        self.0.outer.as_ref().map_or(Ok(()), Cancellation::check)
    }
}
