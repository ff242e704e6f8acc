//! The process's budget for rows that operators hold.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, LazyLock};

use super::Usage;
use crate::error::{Result, bail};

static RESERVED: AtomicUsize = AtomicUsize::new(0);

/// By default 80% of the machine's memory or of the container's, whichever is less; unlimited where neither is known.
static LIMIT: LazyLock<AtomicUsize> = LazyLock::new(|| {
    let read = |path| std::fs::read_to_string(path).unwrap_or_default();
    let machine = read("/proc/meminfo").split_whitespace().nth(1).and_then(|kib| kib.parse::<usize>().ok());
    let containers = ["/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes"];
    let containers = containers.into_iter().filter_map(|path| read(path).trim().parse().ok());
    containers.chain(machine.map(|kib| kib << 10)).min().map_or(usize::MAX, |bytes| bytes / 5 * 4).into()
});

/// How many bytes the operators of all queries in this process may hold.
pub fn memory_limit() -> usize {
    LIMIT.load(Relaxed)
}

pub fn set_memory_limit(bytes: usize) {
    LIMIT.store(bytes, Relaxed);
}

/// Whether rows that can go to disk should, to leave room for the tables and buffers that cannot.
pub fn memory_is_tight() -> bool {
    RESERVED.load(Relaxed) > memory_limit() / 2
}

/// Memory that an operator holds. Dropping it gives the memory back.
#[derive(Debug)]
pub struct Reservation {
    operator: &'static str,
    bytes: usize,
    /// Whom EXPLAIN ANALYZE shows it under.
    usage: Option<Arc<Usage>>,
}

impl Reservation {
    pub fn new(operator: &'static str) -> Reservation {
        Reservation { operator, bytes: 0, usage: None }
    }

    pub fn bytes(&self) -> usize {
        self.bytes
    }

    pub fn grow(&mut self, bytes: usize) -> Result<()> {
        self.resize(self.bytes + bytes)
    }

    /// Grows only if that leaves a quarter of the budget to others. For work that can be done in parts instead.
    pub fn try_grow(&mut self, bytes: usize) -> bool {
        RESERVED.load(Relaxed) + bytes <= memory_limit() / 4 * 3 && self.grow(bytes).is_ok()
    }

    pub fn resize(&mut self, bytes: usize) -> Result<()> {
        let change = self.record(bytes);
        let total = RESERVED.fetch_add(change, Relaxed).wrapping_add(change);
        if change.cast_signed() > 0 && total > memory_limit() {
            bail!(
                OUT_OF_MEMORY,
                "{} cannot do with the {} MB that queries may use; raise --memory-limit or zeolite.memoryLimit",
                self.operator,
                memory_limit() >> 20
            );
        }
        Ok(())
    }

    /// Takes over the memory of `other`.
    pub fn absorb(&mut self, mut other: Reservation) {
        let bytes = self.bytes + other.bytes;
        other.record(0);
        self.record(bytes);
    }

    /// Takes on a new size, and gives the change, which wraps around if it is negative.
    fn record(&mut self, bytes: usize) -> usize {
        if self.bytes == 0 {
            self.usage = Usage::current();
        }
        let change = bytes.wrapping_sub(std::mem::replace(&mut self.bytes, bytes));
        self.usage.iter().for_each(|usage| usage.hold(change));
        change
    }
}

impl Drop for Reservation {
    fn drop(&mut self) {
        RESERVED.fetch_add(self.record(0), Relaxed);
    }
}
