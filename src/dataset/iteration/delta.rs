//! Loops whose rounds change only part of their result.

use std::sync::Arc;

use parking_lot::RwLock;

use super::invariants::Loop;
use crate::dataset::engine::{Chunks, Job, Keys, Lineage, Part, bytes_of, parallelism, parts};
use crate::dataset::{Data, Dataset, Key};
use crate::error::Result;
use crate::runtime::Reservation;

/// The result of [`Dataset::iterate_delta`] so far: an index in memory, with one element for each key. Datasets that
/// look elements up in it are for the round in which they are made.
pub struct Solution<K, S> {
    shards: Arc<[RwLock<Shard<K, S>>]>,
    lineage: Arc<Lineage>,
}

/// The keys of one partition.
struct Shard<K, S> {
    keys: Keys<K>,
    elements: Vec<S>,
    memory: Reservation,
}

impl<K: Key, S: Data> Shard<K, S> {
    /// Doing it again changes nothing, so a task can be retried.
    fn put(&mut self, pairs: &mut Vec<(K, S)>) -> Result<()> {
        let size = |element: &S| bytes_of(std::slice::from_ref(element));
        let (mut bytes, numbers) = (self.memory.bytes(), self.keys.find_all(pairs, &self.elements));
        bytes = bytes.saturating_sub(self.keys.bytes());
        for ((key, element), found) in pairs.drain(..).zip(numbers) {
            bytes += size(&element);
            match self.elements.get_mut(self.keys.number_found(key, found)) {
                Some(old) => bytes = bytes.saturating_sub(size(&std::mem::replace(old, element))),
                None => self.elements.push(element),
            }
        }
        self.memory.resize(bytes + self.keys.bytes())
    }
}

impl<K: Key, S: Data> Solution<K, S> {
    fn new(partitions: usize) -> Solution<K, S> {
        let memory = || Reservation::new("the solution of `iterate_delta`");
        let shard = |_| RwLock::new(Shard { keys: Keys::with_capacity(0), elements: Vec::new(), memory: memory() });
        Solution { shards: (0..partitions).map(shard).collect(), lineage: Arc::new(Lineage::new("solution", [])) }
    }

    /// Each pair whose key the solution has, with the solution's element. It costs one look-up for each pair.
    pub fn join<V: Data>(&self, pairs: &Dataset<(K, V)>) -> Dataset<(K, (V, S))> {
        self.look_up(pairs, |value, found| Some((value, found?.clone())))
    }

    /// Each pair, with the solution's element for its key if there is one.
    pub fn get<V: Data>(&self, pairs: &Dataset<(K, V)>) -> Dataset<(K, (V, Option<S>))> {
        self.look_up(pairs, |value, found| Some((value, found.cloned())))
    }

    fn look_up<V: Data, O: Send + 'static>(
        &self,
        pairs: &Dataset<(K, V)>,
        combine: impl Fn(V, Option<&S>) -> Option<O> + Copy + Send + Sync + 'static,
    ) -> Dataset<(K, O)> {
        let (pairs, shards) = (pairs.partition_by_key(self.shards.len()), self.shards.clone());
        let found = pairs.transform("look up", move |number, chunks: Chunks<(K, V)>| {
            let shards = shards.clone();
            Ok(chunks.map(move |input, output| {
                let shard = shards[number].read();
                let numbers = shard.keys.find_all(input, &shard.elements);
                output.extend(input.drain(..).zip(numbers).filter_map(|((key, value), number)| {
                    Some((key, combine(value, shard.elements.get(number as usize))?))
                }));
                Ok(())
            }))
        });
        let lineage = Lineage::new("look up", [&pairs.lineage, &self.lineage]);
        Dataset::new(&pairs.session, lineage, move |job| found.open(job)).hashed_into(pairs.hashed_into)
    }

    fn put(&self, job: &Job, pairs: &Dataset<(K, S)>) -> Result<()> {
        let parts = pairs.partition_by_key(self.shards.len()).open(job)?;
        job.run(parts, &|number, chunks| chunks.for_each(|pairs| self.shards[number].write().put(pairs))).map(drop)
    }

    fn read(shards: &Arc<[RwLock<Shard<K, S>>]>, number: usize) -> Part<S> {
        let shards = shards.clone();
        let bytes = shards[number].read().memory.bytes();
        Part::new(bytes, move || {
            let (shards, mut next) = (shards.clone(), 0);
            Ok(Chunks::new(move |chunk, wanted| {
                chunk.extend(shards[number].read().elements[next..].iter().take(wanted).cloned());
                next += chunk.len();
                Ok(!chunk.is_empty())
            }))
        })
    }
}

impl<S: Data> Dataset<S> {
    /// Improves a solution, which starts as this dataset, until there is no more work or `most_rounds` have run. The
    /// loop runs now, and gives the solution's elements.
    ///
    /// `step` gets the solution and the workset, and gives the changes and the next workset. After the round, each
    /// change replaces the element that has its `key`, or is added. Nothing else of the solution is read or copied, so
    /// a round costs what its workset costs. Invariants are as in [`iterate`](Self::iterate).
    ///
    /// ```
    /// use zeolite::Dataset;
    ///
    /// // How many roads lead from town 0 to each other?
    /// let session = zeolite::Session::new();
    /// let roads = session.parallelize([(0, 1), (1, 2), (0, 2), (2, 3)]);
    /// let start = session.parallelize([(0, 0)]);
    /// let distances = Dataset::iterate_delta(&start, &start, |(town, _)| *town, 100, |known, reached| {
    ///     let next = reached.join(&roads).map(|(_, (distance, town))| (town, distance + 1)).reduce_by_key(i32::min);
    ///     let new = known.get(&next).filter(|(_, (_, old))| old.is_none()).map_values(|(distance, _)| distance);
    ///     Ok((new.clone(), new))
    /// })?;
    /// assert_eq!(distances.sort_by_key().collect()?, [(0, 0), (1, 1), (2, 1), (3, 2)]);
    /// # Ok::<(), zeolite::Error>(())
    /// ```
    pub fn iterate_delta<K: Key, W: Data>(
        &self,
        workset: &Dataset<W>,
        key: impl Fn(&S) -> K + Send + Sync + 'static,
        most_rounds: usize,
        mut step: impl FnMut(&Solution<K, S>, &Dataset<W>) -> Result<(Dataset<S>, Dataset<W>)>,
    ) -> Result<Dataset<S>> {
        let key = Arc::new(key);
        let keyed = |elements: &Dataset<S>| {
            let key = key.clone();
            elements.key_by(move |element| key(element))
        };
        let (solution, mut round) = (Solution::new(workset.hashed_into.unwrap_or(parallelism(&self.session))), 0);
        Job::start(&self.session, |job| {
            let _scope = Loop::enter();
            // The changes are computed only once, though the workset is often made from them, and both see the solution
            // as it was.
            let advance = |changes: &Dataset<S>, next: &Dataset<W>, round| {
                let kept = changes.store(job)?;
                let kept =
                    Dataset::new(&self.session, Lineage::new("changes", []), move |_| Ok(kept.clone().by_blocks(1)));
                let reusing = job.with_stand_in(changes.lineage.number, Arc::new(kept.clone()));
                let next = next.kept_as(&reusing, "workset", round)?;
                solution.put(job, &keyed(&kept)).map(|()| next)
            };
            let (mut workset, mut work) = advance(self, workset, round)?;
            while work > 0 && round < most_rounds {
                round += 1;
                let (changes, next) = step(&solution, &workset)?;
                (workset, work) = advance(&changes, &next, round)?;
            }
            Ok(())
        })?;
        let shards = solution.shards;
        Ok(Dataset::new(&self.session, Lineage::new(format!("iterate_delta, after round {round}"), []), move |_| {
            let shards = shards.clone();
            Ok(parts((0..shards.len()).map(move |number| Solution::read(&shards, number))))
        }))
    }
}
