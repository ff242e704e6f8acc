//! Operators that look at one element at a time. A chain of them runs in one pass, and keeps the order.

use std::sync::Arc;

use crate::dataset::engine::{Chunks, Cursor, failure};
use crate::dataset::{Dataset, Failure};
use crate::error::Result;

/// Takes the elements that the closure of [`Dataset::flat_map_into`] makes.
pub struct Collector<'a, T>(&'a mut Vec<T>);

impl<T> Collector<'_, T> {
    /// Adds an element to the result.
    pub fn push(&mut self, item: T) {
        self.0.push(item);
    }
}

impl<T> Extend<T> for Collector<'_, T> {
    fn extend<I: IntoIterator<Item = T>>(&mut self, items: I) {
        self.0.extend(items);
    }
}

impl<T: Send + 'static> Dataset<T> {
    /// What `f` makes of each element.
    pub fn map<U: Send + 'static>(&self, f: impl Fn(T) -> U + Send + Sync + 'static) -> Dataset<U> {
        self.map_as("map", f)
    }

    pub(in crate::dataset) fn map_as<U: Send + 'static>(
        &self,
        name: &'static str,
        f: impl Fn(T) -> U + Send + Sync + 'static,
    ) -> Dataset<U> {
        self.map_chunks(name, move |input, output| {
            output.extend(input.drain(..).map(&f));
            Ok(())
        })
    }

    /// As [`map`](Self::map), with a closure whose error fails the task.
    ///
    /// ```
    /// let numbers = zeolite::Session::new().parallelize(["1", "2", "x"]).try_map(str::parse::<i32>);
    /// assert_eq!(numbers.take(2)?, [1, 2]);
    /// assert_eq!(numbers.count().unwrap_err().class(), "TASK_FAILED");
    /// # Ok::<(), zeolite::Error>(())
    /// ```
    pub fn try_map<U: Send + 'static, E: Into<Failure>>(
        &self,
        f: impl Fn(T) -> Result<U, E> + Send + Sync + 'static,
    ) -> Dataset<U> {
        self.map_chunks("try_map", move |input, output| {
            input.drain(..).try_for_each(|item| f(item).map(|item| output.push(item))).map_err(failure)
        })
    }

    /// The elements that `keep` accepts.
    pub fn filter(&self, keep: impl Fn(&T) -> bool + Send + Sync + 'static) -> Dataset<T> {
        let filtered = self.map_chunks("filter", move |input, output| {
            input.retain(&keep);
            std::mem::swap(input, output);
            Ok(())
        });
        filtered.hashed_into(self.hashed_into)
    }

    /// As [`filter`](Self::filter), with a closure whose error fails the task.
    pub fn try_filter<E: Into<Failure>>(
        &self,
        keep: impl Fn(&T) -> Result<bool, E> + Send + Sync + 'static,
    ) -> Dataset<T> {
        let filtered = self.map_chunks("try_filter", move |input, output| {
            input
                .drain(..)
                .try_for_each(|item| keep(&item).map(|kept| output.extend(kept.then_some(item))))
                .map_err(failure)
        });
        filtered.hashed_into(self.hashed_into)
    }

    /// What `f` makes of each element, where it makes anything.
    pub fn filter_map<U: Send + 'static>(&self, f: impl Fn(T) -> Option<U> + Send + Sync + 'static) -> Dataset<U> {
        self.map_chunks("filter_map", move |input, output| {
            output.extend(input.drain(..).filter_map(&f));
            Ok(())
        })
    }

    /// The same elements, each of which `look` sees as it passes.
    pub fn inspect(&self, look: impl Fn(&T) + Send + Sync + 'static) -> Dataset<T> {
        let inspected = self.map_chunks("inspect", move |input, output| {
            input.iter().for_each(&look);
            std::mem::swap(input, output);
            Ok(())
        });
        inspected.hashed_into(self.hashed_into)
    }

    /// All that `f` makes of each element. An iterator is read only as far as the action needs.
    pub fn flat_map<I>(&self, f: impl Fn(T) -> I + Send + Sync + 'static) -> Dataset<I::Item>
    where
        I: IntoIterator<Item: Send + 'static, IntoIter: Send + 'static>,
    {
        self.flat_map_as("flat_map", move |item| Ok(f(item).into_iter()))
    }

    /// As [`flat_map`](Self::flat_map), with a closure whose error fails the task.
    pub fn try_flat_map<I, E>(&self, f: impl Fn(T) -> Result<I, E> + Send + Sync + 'static) -> Dataset<I::Item>
    where
        I: IntoIterator<Item: Send + 'static, IntoIter: Send + 'static>,
        E: Into<Failure>,
    {
        self.flat_map_as("try_flat_map", move |item| f(item).map(I::into_iter).map_err(failure))
    }

    fn flat_map_as<I: Iterator<Item: Send + 'static> + Send + 'static>(
        &self,
        name: &'static str,
        f: impl Fn(T) -> Result<I> + Send + Sync + 'static,
    ) -> Dataset<I::Item> {
        let f = Arc::new(f);
        self.transform(name, move |_, input| {
            let (f, mut input, mut unfinished) = (f.clone(), Cursor::new(input), None::<I>);
            Ok(Chunks::new(move |output, wanted| {
                if let Some(items) = unfinished.take() {
                    unfinished = pour(items, output, wanted);
                } else if !input.advance(wanted)? {
                    return Ok(false);
                }
                while output.len() < wanted
                    && let Some(item) = input.ready.pop_front()
                {
                    if let Some(rest) = pour(f(item)?, output, wanted) {
                        unfinished = Some(rest);
                    }
                }
                Ok(true)
            }))
        })
    }

    /// All that `f` gives the collector for each element. Unlike an iterator that [`flat_map`](Self::flat_map) gets,
    /// the closure can borrow from the element, and so needs no vector in between.
    ///
    /// ```
    /// let lines = zeolite::Session::new().parallelize(["to be".to_owned(), "or not".to_owned()]);
    /// let lengths = lines.flat_map_into(|line, lengths| lengths.extend(line.split(' ').map(str::len)));
    /// assert_eq!(lengths.collect()?, [2, 2, 2, 3]);
    /// # Ok::<(), zeolite::Error>(())
    /// ```
    pub fn flat_map_into<U: Send + 'static>(
        &self,
        f: impl Fn(T, &mut Collector<U>) + Send + Sync + 'static,
    ) -> Dataset<U> {
        let f = Arc::new(f);
        self.transform("flat_map_into", move |_, input| {
            let (f, mut input) = (f.clone(), Cursor::new(input));
            Ok(Chunks::new(move |output, wanted| {
                let has_more = input.advance(wanted)?;
                while output.len() < wanted
                    && let Some(item) = input.ready.pop_front()
                {
                    f(item, &mut Collector(output));
                }
                Ok(has_more)
            }))
        })
    }

    /// Each element in a pair, after its key.
    pub fn key_by<K: Send + 'static>(&self, key: impl Fn(&T) -> K + Send + Sync + 'static) -> Dataset<(K, T)> {
        self.map_as("key_by", move |item| (key(&item), item))
    }

    /// Each element with the chance `fraction`. The same seed and partitions give the same sample.
    pub fn sample(&self, fraction: f64, seed: u64) -> Dataset<T> {
        if !(0.0..=1.0).contains(&fraction) {
            return self.invalid("sample", format!("a fraction from 0 to 1, not {fraction}"));
        }
        let sampled = self.transform("sample", move |partition, chunks| {
            let mut random = random(seed, partition);
            Ok(chunks.edit(move |chunk| chunk.retain(|_| random.f64() < fraction)))
        });
        sampled.hashed_into(self.hashed_into)
    }

    /// Each element a number of times that has a Poisson distribution, with the mean `fraction`.
    pub fn sample_with_replacement(&self, fraction: f64, seed: u64) -> Dataset<T>
    where
        T: Clone,
    {
        if !(0.0..=1e9).contains(&fraction) {
            return self.invalid("sample_with_replacement", format!("a fraction from 0 to 1e9, not {fraction}"));
        }
        let counted = self.transform("sample_with_replacement", move |partition, chunks: Chunks<T>| {
            let mut random = random(seed, partition);
            // Each element is a stretch of time, `fraction` long, and is drawn at each event of a Poisson process.
            let mut wait = move || -(1.0 - random.f64()).ln();
            let mut next_draw = wait();
            Ok(chunks.map(move |input, output| {
                for item in input.drain(..) {
                    let mut draws = 0;
                    while next_draw < fraction {
                        (draws, next_draw) = (draws + 1, next_draw + wait());
                    }
                    next_draw -= fraction;
                    output.push((item, draws));
                }
                Ok(())
            }))
        });
        counted.flat_map(|(item, draws)| std::iter::repeat_n(item, draws)).hashed_into(self.hashed_into)
    }
}

/// Adds items until the output has about so many. If any may be left, it has that many and they are given back.
#[inline(always)]
fn pour<I: Iterator>(mut items: I, output: &mut Vec<I::Item>, wanted: usize) -> Option<I> {
    if items.size_hint().1.is_some_and(|most| most <= wanted) {
        output.extend(items);
        return None;
    }
    output.extend(items.by_ref().take(wanted - output.len()));
    (output.len() == wanted).then_some(items)
}

/// The random numbers of one partition.
pub(in crate::dataset) fn random(seed: u64, partition: usize) -> fastrand::Rng {
    let mixed = fastrand::Rng::with_seed(seed).u64(..);
    fastrand::Rng::with_seed(mixed.wrapping_add(partition as u64)).fork()
}

impl<K: Send + 'static, V: Send + 'static> Dataset<(K, V)> {
    /// What `f` makes of each value, with its key. Unlike after [`map`](Self::map), pairs that were partitioned by key
    /// still are.
    pub fn map_values<U: Send + 'static>(&self, f: impl Fn(V) -> U + Send + Sync + 'static) -> Dataset<(K, U)> {
        self.map_as("map_values", move |(key, value)| (key, f(value))).hashed_into(self.hashed_into)
    }

    /// As [`map_values`](Self::map_values), with a closure whose error fails the task.
    pub fn try_map_values<U: Send + 'static, E: Into<Failure>>(
        &self,
        f: impl Fn(V) -> Result<U, E> + Send + Sync + 'static,
    ) -> Dataset<(K, U)> {
        self.try_map(move |(key, value)| f(value).map(|value| (key, value))).hashed_into(self.hashed_into)
    }

    /// All that `f` makes of each value, each with its key.
    pub fn flat_map_values<I>(&self, f: impl Fn(V) -> I + Send + Sync + 'static) -> Dataset<(K, I::Item)>
    where
        K: Clone,
        I: IntoIterator<Item: Send + 'static, IntoIter: Send + 'static>,
    {
        let pairs = move |(key, value): (K, V)| Ok(std::iter::repeat(key).zip(f(value)));
        self.flat_map_as("flat_map_values", pairs).hashed_into(self.hashed_into)
    }

    /// The first of each pair.
    pub fn keys(&self) -> Dataset<K> {
        self.map_as("keys", |(key, _)| key)
    }

    /// The second of each pair.
    pub fn values(&self) -> Dataset<V> {
        self.map_as("values", |(_, value)| value)
    }
}
