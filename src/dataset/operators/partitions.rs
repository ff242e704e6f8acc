//! Operators that work on whole partitions, and move no element to another.

use std::sync::{Arc, OnceLock};

use crate::dataset::engine::{CHUNK, Chunks, Cursor, Lineage, Part, failure};
use crate::dataset::shared::Updates;
use crate::dataset::{Data, Dataset, Failure};
use crate::error::{Error, Result};

/// The elements of one partition, which are computed as they are read.
pub struct Elements<T> {
    input: Cursor<T>,
    partition: usize,
    /// The iterator just ends at a failure, which fails the task once the closure returns.
    failure: Arc<OnceLock<Error>>,
}

impl<T: Send + 'static> Elements<T> {
    /// The number of the partition, from 0.
    pub fn partition_number(&self) -> usize {
        self.partition
    }

    /// Gives a partition to `f`; and with its result, the place in which a failure to compute the elements appears.
    pub(in crate::dataset) fn lend<R, E: Into<Failure>>(
        partition: usize,
        chunks: Chunks<T>,
        f: impl FnOnce(Elements<T>) -> Result<R, E>,
    ) -> Result<(R, Arc<OnceLock<Error>>)> {
        let failed = Arc::new(OnceLock::new());
        let result = f(Elements { input: Cursor::new(chunks), partition, failure: failed.clone() });
        failed.get().cloned().map_or(Ok(()), Err)?;
        Ok((result.map_err(failure)?, failed))
    }
}

impl<T: Send + 'static> Iterator for Elements<T> {
    type Item = T;

    #[inline]
    fn next(&mut self) -> Option<T> {
        if self.input.ready.is_empty()
            && let Err(error) = self.input.advance(CHUNK)
        {
            _ = self.failure.set(error);
            self.input = Cursor::new(Chunks::empty());
        }
        self.input.ready.pop_front()
    }
}

impl<T: Send + 'static> Dataset<T> {
    /// All that `f` makes of each partition. It suits work that needs setting up, or that carries state along.
    ///
    /// ```
    /// let numbers = zeolite::Session::new().parallelize_into(1..=6, 2);
    /// let sums = numbers.map_partitions(|numbers| [(numbers.partition_number(), numbers.sum::<i32>())]);
    /// assert_eq!(sums.collect()?, [(0, 6), (1, 15)]);
    /// # Ok::<(), zeolite::Error>(())
    /// ```
    pub fn map_partitions<I>(&self, f: impl Fn(Elements<T>) -> I + Send + Sync + 'static) -> Dataset<I::Item>
    where
        I: IntoIterator<Item: Send + 'static, IntoIter: Send + 'static>,
    {
        self.try_map_partitions(move |elements| Ok::<_, Error>(f(elements)))
    }

    /// As [`map_partitions`](Self::map_partitions), with a closure whose error fails the task.
    pub fn try_map_partitions<I, E>(
        &self,
        f: impl Fn(Elements<T>) -> Result<I, E> + Send + Sync + 'static,
    ) -> Dataset<I::Item>
    where
        I: IntoIterator<Item: Send + 'static, IntoIter: Send + 'static>,
        E: Into<Failure>,
    {
        self.transform("map_partitions", move |partition, chunks| {
            let (items, failed) = Elements::lend(partition, chunks, &f)?;
            let mut items = items.into_iter().fuse();
            Ok(Chunks::new(move |output, wanted| {
                output.extend(items.by_ref().take(wanted));
                failed.get().cloned().map_or(Ok(!output.is_empty()), Err)
            }))
        })
    }

    /// Each element with its position, from 0. As in Spark, the partitions are first computed once to count them.
    pub fn zip_with_index(&self) -> Dataset<(T, u64)> {
        let input = self.clone();
        Dataset::new(&self.session, Lineage::new("zip_with_index", [&self.lineage]), move |job| {
            let (mut parts, job, mut numbered, mut rows) = (input.open(job)?, job.clone(), 0, 0);
            let mut next_wave = move || {
                let wave = job.next_wave(&mut parts, job.threads())?;
                let counters: Vec<_> = wave.into_iter().map(Arc::new).collect();
                let uncounted: Vec<_> = counters.iter().cloned().map(counting).collect();
                let counts = job.run_wave(numbered, &uncounted, &|_, chunks| chunks.fold(0, |_, count| count))?;
                drop(uncounted);
                numbered += counts.len();
                let numbering = counters.into_iter().filter_map(Arc::into_inner).zip(counts).map(|(part, count)| {
                    rows += count;
                    numbering(part, rows - count)
                });
                Ok(numbering.collect::<Vec<_>>())
            };
            let mut ready = Vec::new().into_iter();
            Ok(Box::new(std::iter::from_fn(move || {
                if ready.len() == 0 {
                    match next_wave() {
                        Ok(wave) => ready = wave.into_iter(),
                        Err(error) => return Some(Err(error)),
                    }
                }
                ready.next().map(Ok)
            })))
        })
    }
}

/// A partition whose one element is the length of another. Accumulators count that when it is read in earnest.
fn counting<T: Send + 'static>(part: Arc<Part<T>>) -> Part<u64> {
    Part::new(0, move || Ok(Chunks::of(std::iter::once(Updates::ignoring(|| part.start()?.count())?))))
}

fn numbering<T: Send + 'static>(part: Part<T>, first: u64) -> Part<(T, u64)> {
    part.then(move |chunks| {
        let mut positions = first..;
        Ok(chunks.map(move |input, output| {
            output.extend(input.drain(..).zip(&mut positions));
            Ok(())
        }))
    })
}

impl<T: Data> Dataset<T> {
    /// The partitions of this dataset, and then those of the other.
    pub fn union(&self, other: &Dataset<T>) -> Dataset<T> {
        let (first, second) = (self.kept_by_loop(), other.kept_by_loop());
        Dataset::new(&self.session, Lineage::new("union", [&first.lineage, &second.lineage]), move |job| {
            Ok(Box::new(first.open(job)?.chain(second.open(job)?)))
        })
    }

    /// What `f` makes of each element and all of a small dataset, which is computed first. This is how the elements of
    /// a loop's invariant meet those that the loop changes, as points meet centroids.
    ///
    /// ```
    /// let numbers = zeolite::Session::new().parallelize([1, 2, 3]);
    /// let shares = numbers.map_with(&numbers, |number, all| (number, all.iter().sum::<i32>()));
    /// assert_eq!(shares.collect()?, [(1, 6), (2, 6), (3, 6)]);
    /// # Ok::<(), zeolite::Error>(())
    /// ```
    pub fn map_with<S: Data, U: Send + 'static>(
        &self,
        side: &Dataset<S>,
        f: impl Fn(T, &[S]) -> U + Send + Sync + 'static,
    ) -> Dataset<U> {
        let (input, side, f) = (self.kept_by_loop(), side.gathered(), Arc::new(f));
        Dataset::new(&self.session, Lineage::new("map_with", [&input.lineage, &side.lineage]), move |job| {
            let all = side.open(job)?.map(|part| part?.start()?.take(usize::MAX)).collect::<Result<Vec<_>>>()?;
            let (all, f): (Vec<S>, _) = (all.into_iter().flatten().collect(), f.clone());
            input.map(move |item| f(item, &all)).open(job)
        })
    }
}
