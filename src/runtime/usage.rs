//! What an operator used and what a scan left out, for EXPLAIN ANALYZE.
//!
//! A profiled run tells each thread which operator it is working for, so code that reserves, spills or skips need not
//! know. In any other run these calls do nothing.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use parking_lot::Mutex;

thread_local!(static CURRENT: RefCell<Option<Arc<Usage>>> = const { RefCell::new(None) });

/// The account of one operator.
#[derive(Debug, Default)]
pub struct Usage {
    bytes: AtomicUsize,
    peak_bytes: AtomicUsize,
    spilled_bytes: AtomicUsize,
    /// By the address of the join filter that is responsible, if one is.
    tallies: Mutex<BTreeMap<(Option<usize>, Tally), u64>>,
}

/// What a scan counts. `Files` and `RowGroups` include those that are skipped.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Tally {
    Files,
    FilesSkipped,
    RowGroups,
    RowGroupsSkipped,
    RowsSkipped,
}

impl Tally {
    pub fn add(self, count: usize) {
        self.add_under(None, count);
    }

    /// Also gives the credit to a join's filter, if there is one.
    pub fn add_for<F>(self, filter: Option<&Arc<F>>, count: usize) {
        self.add(count);
        filter.into_iter().for_each(|filter| self.add_under(Some(Arc::as_ptr(filter).addr()), count));
    }

    fn add_under(self, filter: Option<usize>, count: usize) {
        if let Some(usage) = Usage::current() {
            *usage.tallies.lock().entry((filter, self)).or_default() += count as u64;
        }
    }
}

impl Usage {
    /// Charges what this thread does in `work` to this account.
    pub fn charge<R>(self: &Arc<Self>, work: impl FnOnce() -> R) -> R {
        struct Outer(Option<Arc<Usage>>);

        impl Drop for Outer {
            fn drop(&mut self) {
                CURRENT.set(self.0.take());
            }
        }

        let _outer = Outer(CURRENT.replace(Some(self.clone())));
        work()
    }

    pub(super) fn current() -> Option<Arc<Usage>> {
        CURRENT.with_borrow(Option::clone)
    }

    /// `change` wraps around for memory that is given back.
    pub(super) fn hold(&self, change: usize) {
        self.peak_bytes.fetch_max(self.bytes.fetch_add(change, Relaxed).wrapping_add(change), Relaxed);
    }

    pub(super) fn spill(bytes: usize) {
        Usage::current().inspect(|usage| _ = usage.spilled_bytes.fetch_add(bytes, Relaxed));
    }

    pub fn peak_bytes(&self) -> usize {
        self.peak_bytes.load(Relaxed)
    }

    pub fn spilled_bytes(&self) -> usize {
        self.spilled_bytes.load(Relaxed)
    }

    /// The counts of the whole scan, or of the join filter at this address.
    pub fn tallies(&self, filter: Option<usize>) -> Vec<(Tally, u64)> {
        let tallies = self.tallies.lock();
        tallies.iter().filter(|((by, _), _)| *by == filter).map(|(&(_, tally), &count)| (tally, count)).collect()
    }
}
