//! Typed streams: a dataset for each interval. To the driver of all streams, they are one sink with state.

mod context;
mod encoding;
mod state;
mod windows;

use std::any::Any;
use std::collections::HashMap;
use std::fmt::{self, Debug};
use std::io::Write;
use std::sync::Arc;

use context::Registry;
pub use context::StreamingContext;

use super::engine::{Lineage, failure};
use super::{Data, Dataset, Failure, Key};
use crate::api::DataFrame;
use crate::error::Result;
use crate::streaming::Store;

/// How many elements of each batch [`DStream::print`] shows.
const PRINTED: usize = 10;

/// Which interval a dataset belongs to. A batch that is run again after a crash has the same.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct BatchTime {
    /// The number of the batch, from 0. It goes on counting after a restart from a checkpoint.
    pub id: u64,
    /// The end of the interval, in microseconds since 1970 UTC.
    pub micros: i64,
}

/// A [`Dataset`] for each interval, as Spark's `DStream`. A [`StreamingContext`] makes one, and runs it.
#[must_use = "a stream does nothing without an output, such as `print` or `for_each_batch`"]
pub struct DStream<T> {
    context: Registry,
    number: u64,
    /// It has a dataset for every so many batches.
    slide: u64,
    compute: Arc<Compute<T>>,
}

type Compute<T> = dyn Fn(&mut Tick) -> Result<Option<Dataset<T>>> + Send + Sync;

/// What streams are computed from in one batch.
struct Tick<'a> {
    time: BatchTime,
    /// The new rows of each source.
    inputs: Vec<DataFrame>,
    states: &'a mut [State],
    /// By the number of the stream, so that each updates its state once.
    computed: HashMap<u64, Box<dyn Any>>,
}

/// What an operator remembers.
struct State {
    store: Store,
    /// What it has made of the store, and can make again after a restart.
    derived: Option<Box<dyn Any + Send>>,
}

impl<T: Send + 'static> DStream<T> {
    fn new(
        context: &Registry,
        slide: u64,
        compute: impl Fn(&mut Tick) -> Result<Option<Dataset<T>>> + Send + Sync + 'static,
    ) -> DStream<T> {
        DStream { context: context.clone(), number: Lineage::next_number(), slide, compute: Arc::new(compute) }
    }

    fn at(&self, tick: &mut Tick) -> Result<Option<Dataset<T>>> {
        if let Some(known) = tick.computed.get(&self.number).and_then(|known| known.downcast_ref()) {
            return Ok(Option::clone(known));
        }
        let dataset = (self.compute)(tick)?;
        tick.computed.insert(self.number, Box::new(dataset.clone()));
        Ok(dataset)
    }

    /// What `f` makes of each interval's dataset. This gives a stream every operator and action of datasets, such as a
    /// sort, or a join with one that does not change.
    pub fn transform<U: Send + 'static>(
        &self,
        f: impl Fn(&Dataset<T>) -> Result<Dataset<U>> + Send + Sync + 'static,
    ) -> DStream<U> {
        let input = self.clone();
        DStream::new(&self.context, self.slide, move |tick| input.at(tick)?.as_ref().map(&f).transpose())
    }

    /// As [`transform`](Self::transform), with the datasets that two streams of the same slide have for an interval.
    pub fn transform_with<S: Send + 'static, U: Send + 'static>(
        &self,
        other: &DStream<S>,
        f: impl Fn(&Dataset<T>, &Dataset<S>) -> Result<Dataset<U>> + Send + Sync + 'static,
    ) -> DStream<U> {
        self.context.require(self.context.is(&other.context), "streams that meet must have the same context");
        self.context.require(self.slide == other.slide, "streams that meet must have the same slide");
        let (left, right) = (self.clone(), other.clone());
        DStream::new(&self.context, self.slide, move |tick| {
            left.at(tick)?.zip(right.at(tick)?).map(|(left, right)| f(&left, &right)).transpose()
        })
    }

    /// Gives an operator a share of the closure `f` for each batch.
    fn apply<F: Send + Sync + 'static, U: Send + 'static>(
        &self,
        f: F,
        operator: fn(&Dataset<T>, Arc<F>) -> Dataset<U>,
    ) -> DStream<U> {
        let f = Arc::new(f);
        self.transform(move |batch| Ok(operator(batch, f.clone())))
    }

    /// See [`Dataset::map`].
    pub fn map<U: Send + 'static>(&self, f: impl Fn(T) -> U + Send + Sync + 'static) -> DStream<U> {
        self.apply(f, |batch, f| batch.map(move |item| f(item)))
    }

    /// See [`Dataset::try_map`]. A task that keeps failing ends the stream.
    pub fn try_map<U: Send + 'static, E: Into<Failure>>(
        &self,
        f: impl Fn(T) -> Result<U, E> + Send + Sync + 'static,
    ) -> DStream<U> {
        self.apply(f, |batch, f| batch.try_map(move |item| f(item)))
    }

    /// See [`Dataset::filter`].
    pub fn filter(&self, keep: impl Fn(&T) -> bool + Send + Sync + 'static) -> DStream<T> {
        self.apply(keep, |batch, keep| batch.filter(move |item| keep(item)))
    }

    /// See [`Dataset::flat_map`].
    pub fn flat_map<I>(&self, f: impl Fn(T) -> I + Send + Sync + 'static) -> DStream<I::Item>
    where
        I: IntoIterator<Item: Send + 'static, IntoIter: Send + 'static>,
    {
        self.apply(f, |batch, f| batch.flat_map(move |item| f(item)))
    }

    /// For each interval, the number of its elements.
    pub fn count(&self) -> DStream<u64> {
        self.transform(|batch| Ok(batch.session.parallelize([batch.count()?])))
    }

    /// For each interval that has elements, the one that `reduce` makes of them.
    pub fn reduce(&self, reduce: impl Fn(T, T) -> T + Send + Sync + 'static) -> DStream<T>
    where
        T: Clone + Sync,
    {
        self.transform(move |batch| Ok(batch.session.parallelize(batch.reduce(&reduce)?)))
    }

    /// Calls `f` with each interval's dataset, on the stream's thread. An error ends the stream. After a crash, the
    /// last batch may come again, with the same [`BatchTime`].
    ///
    /// It fails with `INVALID_STREAM` if the context has been started or dropped.
    pub fn for_each_batch(
        &self,
        mut f: impl FnMut(&Dataset<T>, BatchTime) -> Result<(), Failure> + Send + 'static,
    ) -> Result<()> {
        let input = self.clone();
        self.context.add_output(Box::new(move |tick| {
            input.at(tick)?.map_or(Ok(()), |batch| f(&batch, tick.time).map_err(failure))
        }))
    }

    /// Prints the first ten elements of each interval on standard output. It fails as
    /// [`for_each_batch`](Self::for_each_batch) does.
    pub fn print(&self) -> Result<()>
    where
        T: Debug,
    {
        self.for_each_batch(|batch, time| {
            let (items, mut out) = (batch.take(PRINTED + 1)?, std::io::stdout().lock());
            writeln!(out, "Batch {} at {}", time.id, jiff::Timestamp::from_microsecond(time.micros)?)?;
            items.iter().take(PRINTED).try_for_each(|item| writeln!(out, "{item:?}"))?;
            Ok(writeln!(out, "{}", if items.len() > PRINTED { "...\n" } else { "" })?)
        })
    }
}

impl<T: Data> DStream<T> {
    /// See [`Dataset::union`].
    pub fn union(&self, other: &DStream<T>) -> DStream<T> {
        self.transform_with(other, |first, second| Ok(first.union(second)))
    }

    /// The same datasets, each of which is computed once however many streams and outputs read it.
    pub fn cache(&self) -> DStream<T> {
        self.transform(|batch| Ok(batch.cache()))
    }
}

impl<K: Key, V: Data> DStream<(K, V)> {
    /// See [`Dataset::map_values`].
    pub fn map_values<U: Send + 'static>(&self, f: impl Fn(V) -> U + Send + Sync + 'static) -> DStream<(K, U)> {
        self.apply(f, |batch, f| batch.map_values(move |value| f(value)))
    }

    /// See [`Dataset::reduce_by_key`].
    pub fn reduce_by_key(&self, reduce: impl Fn(V, V) -> V + Send + Sync + 'static) -> DStream<(K, V)> {
        self.apply(reduce, |batch, reduce| batch.reduce_by_key(move |a, b| reduce(a, b)))
    }

    /// Joins the pairs of each interval with those that the other stream has for it.
    pub fn join<W: Data>(&self, other: &DStream<(K, W)>) -> DStream<(K, (V, W))> {
        self.transform_with(other, |left, right| Ok(left.join(right)))
    }
}

impl<T> Clone for DStream<T> {
    fn clone(&self) -> DStream<T> {
        DStream { context: self.context.clone(), compute: self.compute.clone(), ..*self }
    }
}

impl<T> Debug for DStream<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "DStream<{}>", std::any::type_name::<T>())
    }
}
