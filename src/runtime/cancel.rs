//! Stopping a query from outside.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use super::Progress;
use crate::error::{Result, bail};

/// A switch that stops a running query. Clones share it, and any thread may throw it.
#[derive(Clone, Debug, Default)]
pub struct Cancellation(Arc<Shared>);

/// What a query and those who watch it share.
#[derive(Debug, Default)]
struct Shared {
    is_cancelled: AtomicBool,
    progress: Progress,
}

impl Cancellation {
    /// Makes the query end with a `QUERY_CANCELLED` error once its workers finish their current batch.
    pub fn cancel(&self) {
        self.0.is_cancelled.store(true, Ordering::Relaxed);
    }

    pub(crate) fn progress(&self) -> &Progress {
        &self.0.progress
    }

    pub(crate) fn check(&self) -> Result<()> {
        if self.0.is_cancelled.load(Ordering::Relaxed) {
            bail!(QUERY_CANCELLED, "the query was cancelled");
        }
        Ok(())
    }
}
