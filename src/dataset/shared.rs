//! Values that all tasks add to, and values that all tasks read.

use std::any::Any;
use std::cell::RefCell;
use std::fmt;
use std::ops::{AddAssign, Deref};
use std::sync::Arc;

use parking_lot::Mutex;

use crate::api::Session;

/// A total that closures add to. What a task adds counts once it succeeds, so a task that is retried counts once.
/// Clones share the total.
///
/// ```
/// let session = zeolite::Session::new();
/// let blanks = session.accumulator(0);
/// let counter = blanks.clone();
/// let lines = session.parallelize(["a", "", "b"]).inspect(move |line| counter.add(u32::from(line.is_empty())));
/// assert_eq!((lines.count()?, blanks.value()), (3, 1));
/// # Ok::<(), zeolite::Error>(())
/// ```
pub struct Accumulator<T>(Arc<Total<T>>);

type Merge<T> = dyn Fn(&mut T, T) + Send + Sync;

struct Total<T> {
    value: Mutex<T>,
    merge: Box<Merge<T>>,
}

impl<T: Send + 'static> Accumulator<T> {
    /// Adds to the total: at the end of the task that calls it, or at once outside of a task.
    pub fn add(&self, amount: T) {
        RECORDING.with_borrow_mut(|updates| {
            let Some(Updates(updates)) = updates else { return (self.0.merge)(&mut self.0.value.lock(), amount) };
            let mut subtotals = updates.iter_mut().filter_map(|update| (&mut **update as &mut dyn Any).downcast_mut());
            let is_own = |subtotal: &&mut Subtotal<T>| Arc::ptr_eq(&subtotal.total, &self.0);
            match subtotals.find(is_own) {
                Some(subtotal) => (self.0.merge)(&mut subtotal.value, amount),
                None => updates.push(Box::new(Subtotal { total: self.0.clone(), value: amount })),
            }
        });
    }

    /// The total of the tasks that have ended.
    pub fn value(&self) -> T
    where
        T: Clone,
    {
        self.0.value.lock().clone()
    }
}

impl<T> Clone for Accumulator<T> {
    fn clone(&self) -> Accumulator<T> {
        Accumulator(self.0.clone())
    }
}

impl<T: fmt::Debug> fmt::Debug for Accumulator<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Accumulator").field(&*self.0.value.lock()).finish()
    }
}

thread_local!(static RECORDING: RefCell<Option<Updates>> = const { RefCell::new(None) });

/// What one attempt at a task has added to accumulators.
#[derive(Default)]
pub(super) struct Updates(Vec<Box<dyn Update>>);

trait Update: Any + Send {
    fn commit(self: Box<Self>);
}

struct Subtotal<T> {
    total: Arc<Total<T>>,
    value: T,
}

impl<T: Send + 'static> Update for Subtotal<T> {
    fn commit(self: Box<Self>) {
        (self.total.merge)(&mut self.total.value.lock(), self.value);
    }
}

impl Updates {
    /// Takes in what this thread adds during `work`. If that unwinds, the recording around this one sets things right.
    pub fn record<R>(&mut self, work: impl FnOnce() -> R) -> R {
        let outer = RECORDING.replace(Some(std::mem::take(self)));
        let result = work();
        *self = RECORDING.replace(outer).unwrap_or_default();
        result
    }

    /// For work that is counted at another time.
    pub fn ignoring<R>(work: impl FnOnce() -> R) -> R {
        Updates::default().record(work)
    }

    pub fn commit(self) {
        self.0.into_iter().for_each(Update::commit);
    }
}

/// A value that closures read without copying it. Clones share it.
#[derive(Debug)]
pub struct Broadcast<T>(Arc<T>);

impl<T> Clone for Broadcast<T> {
    fn clone(&self) -> Broadcast<T> {
        Broadcast(self.0.clone())
    }
}

impl<T> Deref for Broadcast<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.0
    }
}

impl Session {
    /// A total that starts at `initial`, and is added to with `+=`.
    pub fn accumulator<T: AddAssign + Send + 'static>(&self, initial: T) -> Accumulator<T> {
        self.accumulator_with(initial, T::add_assign)
    }

    /// A total that `merge` adds to. Tasks end in any order, so it should be commutative and associative.
    pub fn accumulator_with<T>(&self, initial: T, merge: impl Fn(&mut T, T) + Send + Sync + 'static) -> Accumulator<T> {
        Accumulator(Arc::new(Total { value: Mutex::new(initial), merge: Box::new(merge) }))
    }

    /// Shares a value, such as a table to look things up in, with any number of closures.
    pub fn broadcast<T: Send + Sync>(&self, value: T) -> Broadcast<T> {
        Broadcast(Arc::new(value))
    }
}
