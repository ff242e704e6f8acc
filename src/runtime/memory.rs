//! The process's budget for rows that operators hold.

use std::cell::Cell;
use std::path::Path;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, LazyLock};

use rustix::process::{Resource, getrlimit};

use super::Usage;
use crate::error::{Result, bail};

/// No operator fails while all of them hold less than this. A lower limit only makes them spill sooner.
const LEAST_LIMIT: usize = 8 << 20;

const LEAST_BATCH_LIMIT: usize = 256 << 20;

/// No function takes long over values of this size.
pub const SMALL_VALUE_BYTES: usize = 8 << 20;

/// A result that nobody reads counts as a query, so many of them must not starve the one that runs.
const MOST_SHARES: usize = 8;

static RESERVED: AtomicUsize = AtomicUsize::new(0);
static IN_TABLES: AtomicUsize = AtomicUsize::new(0);
static QUERIES: AtomicUsize = AtomicUsize::new(0);

// Inside `if_small`, whether a value has been refused.
thread_local!(static HAS_REFUSED: Cell<Option<bool>> = const { Cell::new(None) });

/// By default 80% of the memory that there is; unlimited where that is not known.
static LIMIT: LazyLock<AtomicUsize> = LazyLock::new(|| {
    // Stacks and the allocator map far more than they use, and `ulimit` counts it all.
    let caps = [Resource::As, Resource::Data].map(|cap| usize::try_from(getrlimit(cap).current? / 2).ok());
    let available = caps.into_iter().chain([available_memory(Path::new("/"))]).flatten().min();
    available.map_or(usize::MAX, |bytes| bytes / 5 * 4).into()
});

/// The least of the machine's memory and the limits of the control groups that the process is in.
fn available_memory(root: &Path) -> Option<usize> {
    let read = |path: &Path| std::fs::read_to_string(root.join(path)).unwrap_or_default();
    let machine = read("proc/meminfo".as_ref()).split_whitespace().nth(1).and_then(|kib| kib.parse::<usize>().ok());
    let mut limits = Vec::from_iter(machine.map(|kib| kib << 10));
    for line in read("proc/self/cgroup".as_ref()).lines() {
        let (folder, file, group) = match line.splitn(3, ':').collect::<Vec<_>>()[..] {
            [_, "", group] => ("sys/fs/cgroup", "memory.max", group),
            [_, "memory", group] => ("sys/fs/cgroup/memory", "memory.limit_in_bytes", group),
            _ => continue,
        };
        let groups = Path::new(group.trim_start_matches('/')).ancestors();
        limits.extend(groups.flat_map(|group| read(&Path::new(folder).join(group).join(file)).trim().parse::<usize>()));
    }
    limits.into_iter().min()
}

/// How many bytes the operators and the tables of all sessions in this process may hold.
pub fn memory_limit() -> usize {
    LIMIT.load(Relaxed)
}

pub fn set_memory_limit(bytes: usize) {
    LIMIT.store(bytes, Relaxed);
}

/// What tables leave of the limit. It is at least half, even if the limit was lowered after they were made.
fn left_by_tables() -> usize {
    let limit = memory_limit();
    limit - IN_TABLES.load(Relaxed).min(limit / 2)
}

/// The part of the limit by which one query sizes its buffers and hash tables.
pub fn operator_memory() -> usize {
    left_by_tables() / QUERIES.load(Relaxed).clamp(1, MOST_SHARES)
}

/// While it lives, other queries make do with smaller buffers.
pub struct QueryShare(());

impl Default for QueryShare {
    fn default() -> QueryShare {
        QUERIES.fetch_add(1, Relaxed);
        QueryShare(())
    }
}

impl Drop for QueryShare {
    fn drop(&mut self) {
        QUERIES.fetch_sub(1, Relaxed);
    }
}

/// The most bytes that a function makes for one batch. They are not reserved, and a buffer that grows takes three times
/// its size for a moment.
pub fn batch_limit() -> usize {
    (memory_limit() / 4).clamp(LEAST_BATCH_LIMIT, 1 << 30)
}

/// That limit, if `bytes` pass it.
#[inline]
pub fn exceeded_batch_limit(bytes: usize) -> Option<usize> {
    #[cold]
    fn for_large(bytes: usize) -> Option<usize> {
        if HAS_REFUSED.get().is_none() {
            return Some(batch_limit()).filter(|&limit| bytes > limit);
        }
        HAS_REFUSED.set(Some(true));
        Some(SMALL_VALUE_BYTES)
    }
    if bytes > SMALL_VALUE_BYTES { for_large(bytes) } else { None }
}

/// Does `work` under a batch limit of [`SMALL_VALUE_BYTES`], and gives its result unless it met that.
pub(super) fn if_small<R>(work: impl FnOnce() -> R) -> Option<R> {
    struct Outer(Option<bool>);

    impl Drop for Outer {
        fn drop(&mut self) {
            HAS_REFUSED.set(self.0);
        }
    }

    let _outer = Outer(HAS_REFUSED.replace(Some(false)));
    // The result does not tell, since a function such as `try_cast` takes a refusal for NULL.
    Some(work()).filter(|_| HAS_REFUSED.get() == Some(false))
}

/// Whether rows that can go to disk should, to leave room for the tables and buffers that cannot.
pub fn memory_is_tight() -> bool {
    RESERVED.load(Relaxed) > left_by_tables() / 2
}

/// Memory that a table holds. Dropping it gives the memory back.
#[derive(Debug)]
pub struct TableShare(usize);

impl TableShare {
    /// `None` if all tables would then have more than half of the limit.
    pub fn new(bytes: usize) -> Option<TableShare> {
        let grown = |held: usize| Some(held + bytes).filter(|&held| held <= memory_limit() / 2);
        IN_TABLES.try_update(Relaxed, Relaxed, grown).ok().map(|_| TableShare(bytes))
    }
}

impl Drop for TableShare {
    fn drop(&mut self) {
        IN_TABLES.fetch_sub(self.0, Relaxed);
    }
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

    /// Grows whatever others hold, for rows that go to disk as soon as there are enough of them to write.
    pub fn grow_to_spill(&mut self, bytes: usize) {
        RESERVED.fetch_add(self.record(self.bytes + bytes), Relaxed);
    }

    /// Grows only if that leaves a quarter of the budget to others. For work that can be done in parts instead.
    pub fn try_grow(&mut self, bytes: usize) -> bool {
        RESERVED.load(Relaxed) + bytes <= left_by_tables() / 4 * 3 && self.grow(bytes).is_ok()
    }

    pub fn resize(&mut self, bytes: usize) -> Result<()> {
        let change = self.record(bytes);
        let total = RESERVED.fetch_add(change, Relaxed).wrapping_add(change);
        let limit = left_by_tables().max(LEAST_LIMIT);
        // A small share is a buffer or a table that is bounded, and does not fail for the rows that others hold.
        if change.cast_signed() > 0 && total > if bytes > limit / 4 { limit } else { limit.saturating_mul(2) } {
            bail!(
                OUT_OF_MEMORY,
                "{} cannot do with the {} MB that queries may use; raise --memory-limit or zeolite.memoryLimit",
                self.operator,
                limit >> 20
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_tightest_group_around_the_process_decides() {
        let root = tempfile::tempdir().unwrap();
        let write = |path: &str, text: &str| {
            let path = root.path().join(path);
            std::fs::create_dir_all(path.parent().unwrap()).and_then(|()| std::fs::write(path, text)).unwrap();
            available_memory(root.path())
        };
        assert_eq!(write("proc/self/cgroup", "4:memory:/old\n0::/jobs/one\n"), None);
        assert_eq!(write("proc/meminfo", "MemTotal: 8 kB\n"), Some(8192));
        assert_eq!(write("sys/fs/cgroup/jobs/one/memory.max", "max\n"), Some(8192));
        assert_eq!(write("sys/fs/cgroup/jobs/memory.max", "5000\n"), Some(5000));
        assert_eq!(write("sys/fs/cgroup/others/memory.max", "10\n"), Some(5000));
        assert_eq!(write("sys/fs/cgroup/memory/memory.limit_in_bytes", "4000\n"), Some(4000));
    }
}
