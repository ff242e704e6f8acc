//! How far a running query has come.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

/// The rows that a query's scans have passed, and about how many there are.
#[derive(Debug, Default)]
pub struct Progress {
    passed: AtomicU64,
    expected: AtomicU64,
}

impl Progress {
    pub fn expect(&self, rows: u64) {
        self.expected.store(rows, Relaxed);
    }

    pub fn advance(&self, rows: u64) {
        self.passed.fetch_add(rows, Relaxed);
    }

    /// From 0 to 1; `None` for a query that scans nothing.
    pub fn fraction(&self) -> Option<f64> {
        let expected = self.expected.load(Relaxed);
        (expected > 0).then(|| (self.passed.load(Relaxed) as f64 / expected as f64).min(1.0))
    }
}
