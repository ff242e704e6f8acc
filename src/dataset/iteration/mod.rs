//! Loops. Each round is computed and kept, and the next starts from that with no lineage behind it.

mod delta;
mod invariants;

pub use delta::Solution;
use invariants::Loop;

use super::engine::{Blocks, Job, Lineage, parallelism};
use super::{Data, Dataset};
use crate::error::Result;

impl<T: Data> Dataset<T> {
    /// Applies `step` so many times, starting from this dataset. The loop runs now, and gives the last round's
    /// elements.
    ///
    /// A dataset that was made before the loop is an invariant. Where `step` joins one, or hands it to any other
    /// operator of two datasets, it is computed, shuffled and indexed only once.
    ///
    /// ```
    /// let powers = zeolite::Session::new().parallelize([1, 3]).iterate(10, |numbers| Ok(numbers.map(|n| 2 * n)))?;
    /// assert_eq!(powers.collect()?, [1024, 3072]);
    /// # Ok::<(), zeolite::Error>(())
    /// ```
    pub fn iterate(&self, rounds: usize, step: impl FnMut(&Dataset<T>) -> Result<Dataset<T>>) -> Result<Dataset<T>> {
        self.iterate_until(rounds, step, |_, _| Ok(false))
    }

    /// As [`iterate`](Self::iterate), but ends early once `has_converged` accepts a round's input and result.
    pub fn iterate_until(
        &self,
        most_rounds: usize,
        mut step: impl FnMut(&Dataset<T>) -> Result<Dataset<T>>,
        mut has_converged: impl FnMut(&Dataset<T>, &Dataset<T>) -> Result<bool>,
    ) -> Result<Dataset<T>> {
        Job::start(&self.session, |job| {
            let _scope = Loop::enter();
            let mut current = self.kept_as(job, "iterate", 0)?.0;
            for round in 1..=most_rounds {
                let next = step(&current)?.kept_as(job, "iterate", round)?.0;
                if has_converged(&std::mem::replace(&mut current, next), &current)? {
                    break;
                }
            }
            Ok(current)
        })
    }

    /// Computes the elements now, and gives a dataset of them that has no lineage: they stay in memory or on disk for
    /// as long as that is held.
    pub fn checkpoint(&self) -> Result<Dataset<T>> {
        Job::start(&self.session, |job| Ok(self.of_blocks("checkpoint".to_owned(), self.store(job)?)))
    }

    /// A checkpoint in a loop, and the number of its elements.
    fn kept_as(&self, job: &Job, name: &str, round: usize) -> Result<(Dataset<T>, usize)> {
        let blocks = self.store(job)?;
        Ok((self.of_blocks(format!("{name}, after round {round}"), blocks.clone()), blocks.rows()))
    }

    fn of_blocks(&self, name: String, blocks: Blocks<T>) -> Dataset<T> {
        // Unions would add partitions with each round.
        let together = if self.hashed_into.is_some() { 1 } else { blocks.count().div_ceil(parallelism(&self.session)) };
        Dataset::new(&self.session, Lineage::new(name, []), move |_| Ok(blocks.clone().by_blocks(together.max(1))))
            .hashed_into(self.hashed_into)
    }
}
