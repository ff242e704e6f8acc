//! The methods that run a dataset, and give what came of it.

use std::cmp::Ordering;
use std::collections::HashMap;
use std::hash::Hash;

use super::engine::{Chunks, Job, failure};
use super::operators::random;
use super::{Dataset, Elements, Failure, Key};
use crate::error::{Error, Result, bail};
use crate::runtime::memory_limit;

impl<T: Send + 'static> Dataset<T> {
    /// All the elements, in order.
    pub fn collect(&self) -> Result<Vec<T>> {
        self.collect_partitions().map(concat)
    }

    /// The elements of each partition.
    pub fn collect_partitions(&self) -> Result<Vec<Vec<T>>> {
        self.run(|_, chunks| chunks.take(usize::MAX))
    }

    /// How many partitions there are. It runs any shuffles and queries that lead to them.
    pub fn num_partitions(&self) -> Result<usize> {
        Job::start(&self.session, |job| self.open(job)?.try_fold(0, |count, part| part.map(|_| count + 1)))
    }

    /// How many elements there are.
    pub fn count(&self) -> Result<u64> {
        Ok(self.run(|_, chunks| chunks.count())?.into_iter().sum())
    }

    /// The first so many elements. It stops reading once it has them.
    pub fn take(&self, count: usize) -> Result<Vec<T>> {
        Job::start(&self.session, |job| {
            let (mut parts, mut items, mut read) = (self.open(job)?, Vec::new(), 0);
            while items.len() < count {
                // The more partitions fall short, the more are tried at once.
                let wave = job.next_wave(&mut parts, (read / 4).clamp(1, job.threads()))?;
                if wave.is_empty() {
                    break;
                }
                let missing = count - items.len();
                items.extend(
                    job.run_wave(read, &wave, &|_, chunks| chunks.take(missing))?.into_iter().flatten().take(missing),
                );
                read += wave.len();
            }
            Ok(items)
        })
    }

    /// The first element, if there is any.
    pub fn first(&self) -> Result<Option<T>> {
        Ok(self.take(1)?.pop())
    }

    /// Whether there are no elements.
    pub fn is_empty(&self) -> Result<bool> {
        Ok(self.first()?.is_none())
    }

    /// What `reduce`, which must be associative, makes of all elements in their order; `None` if there are none.
    pub fn reduce(&self, reduce: impl Fn(T, T) -> T + Sync) -> Result<Option<T>> {
        let add = |sum: Option<T>, item| match sum {
            Some(sum) => Some(reduce(sum, item)),
            None => Some(item),
        };
        self.run_then(|_, chunks| chunks.fold(None, add), |sums| sums.into_iter().flatten().reduce(&reduce))
    }

    /// As [`reduce`](Self::reduce), starting from `zero` in each partition, so that must change nothing.
    pub fn fold(&self, zero: T, fold: impl Fn(T, T) -> T + Sync) -> Result<T>
    where
        T: Clone + Sync,
    {
        self.aggregate(zero, &fold, &fold)
    }

    /// A state for each partition starts as `zero`, `add` puts each element into it, and `merge` joins the states in
    /// order.
    pub fn aggregate<S: Clone + Send + Sync>(
        &self,
        zero: S,
        add: impl Fn(S, T) -> S + Sync,
        merge: impl Fn(S, S) -> S,
    ) -> Result<S> {
        let state = self.run_then(|_, chunks| chunks.fold(zero.clone(), &add), |all| all.into_iter().reduce(merge))?;
        Ok(state.unwrap_or(zero))
    }

    /// The first of the elements with the least key.
    pub fn min_by<K: Ord>(&self, key: impl Fn(&T) -> K + Sync) -> Result<Option<T>> {
        self.reduce(|best, next| if key(&next) < key(&best) { next } else { best })
    }

    /// The first of the elements with the greatest key.
    pub fn max_by<K: Ord>(&self, key: impl Fn(&T) -> K + Sync) -> Result<Option<T>> {
        self.reduce(|best, next| if key(&next) > key(&best) { next } else { best })
    }

    /// The so many elements with the least keys, ascending. Those with equal keys keep their order.
    pub fn take_ordered_by<K: Ord>(&self, count: usize, key: impl Fn(&T) -> K + Sync) -> Result<Vec<T>> {
        self.least(count, |a, b| key(a).cmp(&key(b)))
    }

    /// The so many elements with the greatest keys, descending. Those with equal keys keep their order.
    pub fn top_by<K: Ord>(&self, count: usize, key: impl Fn(&T) -> K + Sync) -> Result<Vec<T>> {
        self.least(count, |a, b| key(b).cmp(&key(a)))
    }

    fn least(&self, count: usize, compare: impl Fn(&T, &T) -> Ordering + Sync) -> Result<Vec<T>> {
        let keep_least = |items: &mut Vec<T>| {
            items.sort_by(&compare);
            items.truncate(count);
        };
        let least_of_partition = |_, chunks: Chunks<T>| {
            // Once it is full, the first `count` of the candidates are in order.
            let (mut candidates, mut is_full) = (Vec::new(), false);
            chunks.for_each(|chunk| {
                if is_full {
                    chunk.retain(|item| candidates[..count].last().is_some_and(|worst| compare(item, worst).is_lt()));
                }
                candidates.append(chunk);
                if candidates.len() / 2 >= count {
                    keep_least(&mut candidates);
                    is_full = true;
                }
                Ok(())
            })?;
            keep_least(&mut candidates);
            Ok(candidates)
        };
        self.run_then(least_of_partition, |candidates| {
            let mut all = concat(candidates);
            keep_least(&mut all);
            all
        })
    }

    /// So many different elements, or all if there are fewer, picked at random and in random order.
    pub fn take_sample(&self, count: usize, seed: u64) -> Result<Vec<T>> {
        let lots = self.transform("take_sample", move |partition, chunks: Chunks<T>| {
            let mut random = random(seed, partition);
            Ok(chunks.map(move |items, lots| {
                lots.extend(items.drain(..).map(|item| (random.u64(..), item)));
                Ok(())
            }))
        });
        Ok(lots.take_ordered_by(count, |(lot, _)| *lot)?.into_iter().map(|(_, item)| item).collect())
    }

    /// So many elements, each picked at random from all; none if there are none.
    pub fn take_sample_with_replacement(&self, count: usize, seed: u64) -> Result<Vec<T>>
    where
        T: Clone,
    {
        let total = self.session.accumulator(0);
        let counter = total.clone();
        let different = self.inspect(move |_| counter.add(1usize)).take_sample(count, seed)?;
        let (total, mut random, mut used) = (total.value(), random(seed, usize::MAX), 0);
        // A draw either repeats one of the elements that were drawn before, or is any new one.
        let mut draw = || {
            let position = random.usize(..total).min(used);
            used = used.max(position + 1);
            different[position].clone()
        };
        let (mut drawn, count) = (Vec::new(), if total == 0 { 0 } else { count });
        if count.saturating_mul(size_of::<T>().max(1)) > memory_limit() || drawn.try_reserve_exact(count).is_err() {
            bail!(OUT_OF_MEMORY, "a sample of {count} elements is larger than the memory limit");
        }
        drawn.extend((0..count).map(|_| draw()));
        Ok(drawn)
    }

    /// Calls `f` on each element, from many threads. A task that is retried calls it again.
    pub fn for_each(&self, f: impl Fn(T) + Sync) -> Result<()> {
        self.run(|_, chunks| chunks.fold((), |(), item| f(item))).map(drop)
    }

    /// As [`for_each`](Self::for_each), with a closure whose error fails the task.
    pub fn try_for_each<E: Into<Failure>>(&self, f: impl Fn(T) -> Result<(), E> + Sync) -> Result<()> {
        self.run(|_, chunks| chunks.for_each(|chunk| chunk.drain(..).try_for_each(&f).map_err(failure))).map(drop)
    }

    /// Calls `f` on each partition, from many threads.
    pub fn for_each_partition(&self, f: impl Fn(Elements<T>) + Sync) -> Result<()> {
        self.try_for_each_partition(|elements| {
            f(elements);
            Ok::<_, Error>(())
        })
    }

    /// As [`for_each_partition`](Self::for_each_partition), with a closure whose error fails the task.
    pub fn try_for_each_partition<E: Into<Failure>>(
        &self,
        f: impl Fn(Elements<T>) -> Result<(), E> + Sync,
    ) -> Result<()> {
        self.run(|partition, chunks| Elements::lend(partition, chunks, &f).map(drop)).map(drop)
    }
}

fn concat<T>(parts: Vec<Vec<T>>) -> Vec<T> {
    let mut all = Vec::with_capacity(parts.iter().map(Vec::len).sum());
    parts.into_iter().for_each(|part| all.extend(part));
    all
}

impl<T: Ord + Send + 'static> Dataset<T> {
    /// The least element, if there is any.
    pub fn min(&self) -> Result<Option<T>> {
        self.reduce(T::min)
    }

    /// The greatest element, if there is any.
    pub fn max(&self) -> Result<Option<T>> {
        self.reduce(T::max)
    }

    /// The so many least elements, ascending.
    pub fn take_ordered(&self, count: usize) -> Result<Vec<T>> {
        self.least(count, T::cmp)
    }

    /// The so many greatest elements, descending.
    pub fn top(&self, count: usize) -> Result<Vec<T>> {
        self.least(count, |a, b| b.cmp(a))
    }
}

impl<T: Key> Dataset<T> {
    /// How often each element occurs.
    pub fn count_by_value(&self) -> Result<HashMap<T, u64>> {
        self.map(|item| (item, 1)).reduce_by_key(|a, b| a + b).collect_as_map()
    }
}

impl<K: Hash + Eq + Send + 'static, V: Send + 'static> Dataset<(K, V)> {
    /// Each key with the last of its values.
    pub fn collect_as_map(&self) -> Result<HashMap<K, V>> {
        self.collect().map(HashMap::from_iter)
    }

    /// How many values each key has.
    pub fn count_by_key(&self) -> Result<HashMap<K, u64>>
    where
        K: Key,
    {
        self.keys().count_by_value()
    }
}
