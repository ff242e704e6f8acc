//! The process's budget for rows that operators hold.

use std::sync::LazyLock;
use std::sync::atomic::{AtomicUsize, Ordering};

use crate::error::{Result, bail};

static RESERVED: AtomicUsize = AtomicUsize::new(0);

/// Below this, the limit is not even looked up, which keeps start-up quick.
const ALWAYS_ALLOWED: usize = 64 << 20;

/// 80% of the machine's memory or of the container's, whichever is less. Unlimited where neither is known.
static LIMIT: LazyLock<usize> = LazyLock::new(|| {
    let read = |path| std::fs::read_to_string(path).unwrap_or_default();
    let machine = read("/proc/meminfo").split_whitespace().nth(1).and_then(|kib| kib.parse::<usize>().ok());
    let container = read("/sys/fs/cgroup/memory.max").trim().parse().ok();
    [machine.map(|kib| kib << 10), container].into_iter().flatten().min().map_or(usize::MAX, |bytes| bytes / 5 * 4)
});

/// Memory that an operator holds. Dropping it gives the memory back.
#[derive(Debug)]
pub struct Reservation {
    operator: &'static str,
    bytes: usize,
}

impl Reservation {
    pub fn new(operator: &'static str) -> Reservation {
        Reservation { operator, bytes: 0 }
    }

    pub fn grow(&mut self, bytes: usize) -> Result<()> {
        self.resize(self.bytes + bytes)
    }

    pub fn resize(&mut self, bytes: usize) -> Result<()> {
        let change = bytes.wrapping_sub(std::mem::replace(&mut self.bytes, bytes));
        let total = RESERVED.fetch_add(change, Ordering::Relaxed).wrapping_add(change);
        if change.cast_signed() > 0 && total > ALWAYS_ALLOWED && total > *LIMIT {
            bail!(OUT_OF_MEMORY, "{} needs more than the {} MB that queries may use", self.operator, *LIMIT >> 20);
        }
        Ok(())
    }

    /// Takes over the memory of `other`.
    pub fn absorb(&mut self, mut other: Reservation) {
        self.bytes += std::mem::take(&mut other.bytes);
    }
}

impl Drop for Reservation {
    fn drop(&mut self) {
        RESERVED.fetch_sub(self.bytes, Ordering::Relaxed);
    }
}
