//! Operators that match the elements of two datasets.

use std::sync::{Arc, OnceLock};

use crate::dataset::engine::{CHUNK, Chunks, Index, Join, Lineage, Part, Side, parallelism, parts};
use crate::dataset::{Data, Dataset, Key};
use crate::error::Result;

/// The index of each partition of a loop's invariant.
type Indexes<K, V> = Arc<[OnceLock<Arc<Index<K, V>>>]>;

fn present<T>(value: Option<T>) -> T {
    value.expect("a value is missing only where the other side is outer")
}

impl<K: Key, V: Data> Dataset<(K, V)> {
    /// Each value of this dataset with each of the other that has the same key. The smaller side is indexed, or else
    /// the one that a loop does not change.
    pub fn join<W: Data>(&self, other: &Dataset<(K, W)>) -> Dataset<(K, (V, W))> {
        self.join_as("join", other, [false, false], |left, right| (present(left), present(right)))
    }

    /// As [`join`](Self::join), and also the values of this dataset that have no match.
    pub fn left_outer_join<W: Data>(&self, other: &Dataset<(K, W)>) -> Dataset<(K, (V, Option<W>))> {
        self.join_as("left_outer_join", other, [true, false], |left, right| (present(left), right))
    }

    /// As [`join`](Self::join), and also the values of the other dataset that have no match.
    pub fn right_outer_join<W: Data>(&self, other: &Dataset<(K, W)>) -> Dataset<(K, (Option<V>, W))> {
        self.join_as("right_outer_join", other, [false, true], |left, right| (left, present(right)))
    }

    /// As [`join`](Self::join), and also the values of either dataset that have no match.
    #[allow(clippy::type_complexity, reason = "an alias would hide the shape that callers match on")]
    pub fn full_outer_join<W: Data>(&self, other: &Dataset<(K, W)>) -> Dataset<(K, (Option<V>, Option<W>))> {
        self.join_as("full_outer_join", other, [true, true], |left, right| (left, right))
    }

    /// Each key of either dataset, with its values in this one and in the other.
    #[allow(clippy::type_complexity, reason = "an alias would hide the shape that callers match on")]
    pub fn cogroup<W: Data>(&self, other: &Dataset<(K, W)>) -> Dataset<(K, (Vec<V>, Vec<W>))> {
        let partitions = self.partitions_to_meet(other);
        let left = self.derived_once("groups", partitions, || self.partition_by_key(partitions).group_by_key());
        let right = other.derived_once("groups", partitions, || other.partition_by_key(partitions).group_by_key());
        left.join_as("cogroup", &right, [true, true], |left, right| {
            (left.unwrap_or_default(), right.unwrap_or_default())
        })
    }

    fn partitions_to_meet<W>(&self, other: &Dataset<(K, W)>) -> usize {
        self.hashed_into.max(other.hashed_into).unwrap_or_else(|| parallelism(&self.session))
    }

    fn indexes(&self, partitions: usize) -> Option<Indexes<K, V>> {
        self.once_per_loop("indexes", partitions, || (0..partitions).map(|_| OnceLock::new()).collect())
    }

    fn join_as<W: Data, O: Send + 'static>(
        &self,
        name: &'static str,
        other: &Dataset<(K, W)>,
        [is_left_outer, is_right_outer]: [bool; 2],
        pair: impl Fn(Option<V>, Option<W>) -> O + Copy + Send + Sync + 'static,
    ) -> Dataset<(K, O)> {
        let partitions = self.partitions_to_meet(other);
        let (left, right) = (self.partition_by_key(partitions), other.partition_by_key(partitions));
        let (left_kept, right_kept) = (left.indexes(partitions), right.indexes(partitions));
        let joined = Dataset::new(&self.session, Lineage::new(name, [&left.lineage, &right.lineage]), move |job| {
            let working_bytes = job.working_bytes();
            let (as_is, flipped) = (move |key, v, w| (key, pair(v, w)), move |key, w, v| (key, pair(v, w)));
            let as_is =
                Join { pair: as_is, is_probe_outer: is_left_outer, is_index_outer: is_right_outer, working_bytes };
            let flipped =
                Join { pair: flipped, is_probe_outer: is_right_outer, is_index_outer: is_left_outer, working_bytes };
            let lefts = left.open(job)?.collect::<Result<Vec<_>>>()?;
            let rights = right.open(job)?.collect::<Result<Vec<_>>>()?;
            let (left_kept, right_kept) = (left_kept.clone(), right_kept.clone());
            Ok(parts(lefts.into_iter().zip(rights).enumerate().map(move |(number, (left, right))| {
                let (left_kept, right_kept) = (left_kept.clone(), right_kept.clone());
                Part::new(left.bytes + right.bytes, move || {
                    if (right_kept.is_none(), right.bytes) <= (left_kept.is_none(), left.bytes) {
                        as_is.run(left.start()?, side(&|| right.start(), &right_kept, number), 1)
                    } else {
                        flipped.run(right.start()?, side(&|| left.start(), &left_kept, number), 1)
                    }
                })
            })))
        });
        joined.hashed_into(Some(partitions))
    }
}

fn side<'a, K, V>(
    start: &'a dyn Fn() -> Result<Chunks<(K, V)>>,
    kept: &'a Option<Indexes<K, V>>,
    partition: usize,
) -> Side<'a, K, V> {
    Side { start, kept: kept.as_ref().map(|kept| &kept[partition]) }
}

impl<T: Data> Dataset<T> {
    /// As [`join`](Self::join), for elements whose keys functions give.
    pub fn join_by<U: Data, K: Key>(
        &self,
        other: &Dataset<U>,
        key: impl Fn(&T) -> K + Send + Sync + 'static,
        other_key: impl Fn(&U) -> K + Send + Sync + 'static,
    ) -> Dataset<(T, U)> {
        self.keyed_once(key).join(&other.keyed_once(other_key)).values()
    }

    /// As [`cogroup`](Self::cogroup), for elements whose keys functions give.
    #[allow(clippy::type_complexity, reason = "an alias would hide the shape that callers match on")]
    pub fn cogroup_by<U: Data, K: Key>(
        &self,
        other: &Dataset<U>,
        key: impl Fn(&T) -> K + Send + Sync + 'static,
        other_key: impl Fn(&U) -> K + Send + Sync + 'static,
    ) -> Dataset<(K, (Vec<T>, Vec<U>))> {
        self.keyed_once(key).cogroup(&other.keyed_once(other_key))
    }

    /// Each element of this dataset with each of the other, in as many partitions as this one has.
    pub fn cartesian<U: Data>(&self, other: &Dataset<U>) -> Dataset<(T, U)> {
        let (left, right) = (self.kept_by_loop(), other.gathered());
        Dataset::new(&self.session, Lineage::new("cartesian", [&left.lineage, &right.lineage]), move |job| {
            let right: Arc<[Part<U>]> = right.open(job)?.collect::<Result<_>>()?;
            left.transform("cartesian", move |_, left| Ok(product(left, right.clone()))).open(job)
        })
    }
}

/// Reads the one partition on the right once for each chunk on the left.
fn product<T: Data, U: Data>(mut left: Chunks<T>, right: Arc<[Part<U>]>) -> Chunks<(T, U)> {
    let (mut lefts, mut rights, mut rest, mut paired) = (Vec::<T>::new(), Vec::<U>::new(), Chunks::empty(), 0);
    Chunks::new(move |output, _| {
        if let Some(first) = lefts.get(paired) {
            output.extend(rights.iter().map(|second| (first.clone(), second.clone())));
            paired += 1;
        } else if rest.fill(&mut rights, CHUNK)? {
            paired = 0;
        } else if left.fill(&mut lefts, CHUNK)? {
            (rest, paired) = (right[0].start()?, lefts.len());
        } else {
            return Ok(false);
        }
        Ok(true)
    })
}
