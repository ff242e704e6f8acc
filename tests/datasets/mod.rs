//! Typed datasets.

mod actions;
mod examples;
mod files;
mod loops;
mod memory;
mod model;
mod resilience;
mod streams;

use std::process::Command;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use zeolite::Dataset;

/// Counts every call, where an accumulator would count only those of tasks that succeed.
#[derive(Clone, Default)]
struct Calls(Arc<AtomicUsize>);

impl Calls {
    /// How many came before.
    fn add(&self) -> usize {
        self.0.fetch_add(1, Relaxed)
    }

    /// How many came since this was last asked.
    fn take(&self) -> usize {
        self.0.swap(0, Relaxed)
    }

    /// The same elements, each of which counts whenever it is computed.
    fn watch<T: Send + 'static>(&self, dataset: &Dataset<T>) -> Dataset<T> {
        let calls = self.clone();
        dataset.inspect(move |_| _ = calls.add())
    }
}

fn sorted<T: Ord>(mut items: Vec<T>) -> Vec<T> {
    items.sort();
    items
}

/// The memory limit is the process's, so a test that lowers it runs in a process of its own.
fn alone(test: impl FnOnce()) {
    const MARK: &str = "ZEOLITE_TEST_IS_ALONE";
    if std::env::var_os(MARK).is_some() {
        return test();
    }
    let thread = std::thread::current();
    let mut command = Command::new(std::env::current_exe().unwrap());
    let output = command.args(["--exact", thread.name().unwrap()]).env(MARK, "1").output().unwrap();
    let printed = String::from_utf8_lossy(&output.stdout);
    assert!(printed.contains(" 1 passed"), "{printed}{}", String::from_utf8_lossy(&output.stderr));
}
