//! Typed, partitioned collections that ordinary closures transform: Spark's RDDs and Stratosphere's data flows.
//!
//! ```
//! let counts = zeolite::Session::new()
//!     .text_file("data/_datasets/words.txt")?
//!     .flat_map(|line: String| line.split(' ').map(|word| (word.to_owned(), 1u64)).collect::<Vec<_>>())
//!     .reduce_by_key(|a, b| a + b)
//!     .collect_as_map()?;
//! assert_eq!(counts["the"], 12);
//! # Ok::<(), zeolite::Error>(())
//! ```

mod actions;
mod engine;
mod float;
mod frames;
mod iteration;
mod operators;
mod persist;
mod shared;
mod sink;
mod sources;
mod stream;

use std::fmt;
use std::hash::Hash;
use std::sync::Arc;

use engine::{Chunks, Job, Lineage, Parts, Recipe};
pub use float::Float;
pub use iteration::Solution;
pub use operators::{Collector, Elements};
pub use persist::Storage;
use serde::Serialize;
use serde::de::DeserializeOwned;
pub use shared::{Accumulator, Broadcast};
pub use sink::Sink;
pub use stream::{BatchTime, DStream, StreamingContext};

use crate::api::Session;
use crate::error::Result;

/// An element that can be shuffled or kept, and so may go to disk. `#[derive(Clone, Serialize, Deserialize)]` makes
/// one.
///
/// The form on disk does not describe itself, which rules out serde's `flatten`, `untagged` and `skip_serializing_if`.
pub trait Data: Clone + Send + Sync + Serialize + DeserializeOwned + 'static {}

impl<T: Clone + Send + Sync + Serialize + DeserializeOwned + 'static> Data for T {}

/// What elements can be grouped or joined by.
pub trait Key: Data + Hash + Eq {}

impl<T: Data + Hash + Eq> Key for T {}

/// What a closure may fail with: any error type, or a message.
pub type Failure = Box<dyn std::error::Error + Send + Sync>;

/// A recipe for elements, in partitions that workers compute side by side. Operators such as [`map`](Self::map) give
/// another recipe, and nothing runs until an action such as [`collect`](Self::collect) asks. Clones are cheap.
#[must_use = "a dataset does nothing until an action runs"]
pub struct Dataset<T> {
    session: Session,
    lineage: Arc<Lineage>,
    recipe: Arc<Recipe<T>>,
    /// If the elements are pairs that were dealt out by the hash of their key, into how many partitions.
    hashed_into: Option<usize>,
    cache: Option<Arc<dyn persist::Evict>>,
    /// The number of the lineage with which this became known. To a loop that starts later, it is an invariant.
    known_since: u64,
}

impl<T: Send + 'static> Dataset<T> {
    /// `open` runs the stages that must come first, and gives the partitions.
    fn new(
        session: &Session,
        lineage: Lineage,
        open: impl Fn(&Job) -> Result<Parts<T>> + Send + Sync + 'static,
    ) -> Dataset<T> {
        Dataset {
            session: session.clone(),
            known_since: lineage.number,
            lineage: Arc::new(lineage),
            recipe: Arc::new(Recipe::new(Box::new(open))),
            hashed_into: None,
            cache: None,
        }
    }

    fn open(&self, job: &Job) -> Result<Parts<T>> {
        job.stand_in::<Dataset<T>>(self.lineage.number).unwrap_or(self).recipe.open(job)
    }

    /// Passes each partition, with its number, through `transform`.
    fn transform<U: Send + 'static>(
        &self,
        name: &'static str,
        transform: impl Fn(usize, Chunks<T>) -> Result<Chunks<U>> + Send + Sync + 'static,
    ) -> Dataset<U> {
        self.transform_dyn(name, Arc::new(transform))
    }

    fn transform_dyn<U: Send + 'static>(&self, name: &'static str, transform: Arc<Transform<T, U>>) -> Dataset<U> {
        let input = self.clone();
        Dataset::new(&self.session, Lineage::new(name, [&self.lineage]), move |job| {
            let transform = transform.clone();
            Ok(Box::new(input.open(job)?.enumerate().map(move |(number, part)| {
                let transform = transform.clone();
                Ok(part?.then(move |chunks| transform(number, chunks)))
            })))
        })
    }

    /// Runs an action: `task` gets each partition with its number, and the results come in order.
    fn run<R: Send>(&self, task: impl Fn(usize, Chunks<T>) -> Result<R> + Sync) -> Result<Vec<R>> {
        self.run_then(task, |results| results)
    }

    /// As [`Dataset::run`]. `finish` is part of the action, so a closure that panics in it gives an error too.
    fn run_then<R: Send, O>(
        &self,
        task: impl Fn(usize, Chunks<T>) -> Result<R> + Sync,
        finish: impl FnOnce(Vec<R>) -> O,
    ) -> Result<O> {
        Job::start(&self.session, |job| job.run(self.open(job)?, &task).map(finish))
    }

    fn hashed_into(self, partitions: Option<usize>) -> Dataset<T> {
        Dataset { hashed_into: partitions, ..self }
    }

    /// The session that made this dataset.
    pub fn session(&self) -> &Session {
        &self.session
    }

    /// The lineage as text: each step with those that it reads, under the stage that runs it.
    pub fn explain(&self) -> String {
        self.lineage.explain()
    }
}

type Transform<T, U> = dyn Fn(usize, Chunks<T>) -> Result<Chunks<U>> + Send + Sync;

impl<T> Clone for Dataset<T> {
    fn clone(&self) -> Dataset<T> {
        Dataset {
            session: self.session.clone(),
            lineage: self.lineage.clone(),
            recipe: self.recipe.clone(),
            cache: self.cache.clone(),
            ..*self
        }
    }
}

impl<T> fmt::Debug for Dataset<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Dataset<{}>[{}]", std::any::type_name::<T>(), self.lineage.name)
    }
}
