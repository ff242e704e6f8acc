//! The partitions of a dataset, as one job sees them.

use super::{Chunks, Job, with_room};
use crate::error::Result;

/// A partition, which a task can start again after a failure.
pub struct Part<T> {
    start: Box<dyn Fn() -> Result<Chunks<T>> + Send + Sync>,
    /// The size of what it is computed from.
    pub bytes: usize,
    /// Whether those bytes were read for this part and stay in memory until it is dropped, so that few should wait.
    pub is_loaded: bool,
}

/// The partitions in order. A query's result is cut up as it arrives, so their number may be known only at the end.
pub type Parts<T> = Box<dyn Iterator<Item = Result<Part<T>>> + Send>;

pub fn parts<T: 'static>(parts: impl Iterator<Item = Part<T>> + Send + 'static) -> Parts<T> {
    Box::new(parts.map(Ok))
}

impl<T: 'static> Part<T> {
    pub fn new(bytes: usize, start: impl Fn() -> Result<Chunks<T>> + Send + Sync + 'static) -> Part<T> {
        Part { start: Box::new(start), bytes, is_loaded: false }
    }

    pub fn loaded(self) -> Part<T> {
        Part { is_loaded: true, ..self }
    }

    pub fn start(&self) -> Result<Chunks<T>> {
        (self.start)()
    }

    pub fn then<U>(self, transform: impl Fn(Chunks<T>) -> Result<Chunks<U>> + Send + Sync + 'static) -> Part<U> {
        let Part { start, bytes, is_loaded } = self;
        Part { start: Box::new(move || transform(start()?)), bytes, is_loaded }
    }
}

type Open<T> = dyn Fn(&Job) -> Result<Parts<T>> + Send + Sync;

/// How to come by the partitions. It holds the recipes of its inputs, so both opening and dropping it recurse.
pub struct Recipe<T>(Option<Box<Open<T>>>);

impl<T> Recipe<T> {
    pub fn new(open: Box<Open<T>>) -> Recipe<T> {
        Recipe(Some(open))
    }

    pub fn open(&self, job: &Job) -> Result<Parts<T>> {
        with_room(|| self.0.as_ref().expect("only dropping takes the closure")(job))
    }
}

impl<T> Drop for Recipe<T> {
    fn drop(&mut self) {
        with_room(|| self.0 = None);
    }
}
