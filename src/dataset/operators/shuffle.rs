//! Moving elements between partitions.

use std::borrow::Cow;
use std::sync::OnceLock;

use crate::dataset::engine::{
    Blocks, Chunks, Disk, Job, Lineage, Parts, Spare, Stored, Writer, bucket_of, check_partitions, parallelism,
};
use crate::dataset::{Data, Dataset, Key};
use crate::error::Result;

impl<T: Data> Dataset<T> {
    /// Ends a stage. `write` gives the blocks and the number of their buckets, which are the new partitions. As in
    /// Spark, they serve all later actions too.
    pub(super) fn stage(
        &self,
        name: impl Into<Cow<'static, str>>,
        write: impl Fn(&Job, Parts<T>) -> Result<(Blocks<T>, usize)> + Send + Sync + 'static,
    ) -> Dataset<T> {
        let (input, written) = (self.clone(), OnceLock::new());
        Dataset::new(&self.session, Lineage::new(name, [&self.lineage]).ending_stage(), move |job| {
            let (blocks, buckets) = match written.get() {
                Some(written) => written,
                // No lock is held meanwhile: a worker that waits for tasks takes on others, which might ask for it.
                None => {
                    let job = job.earlier_stage();
                    let fresh = write(&job, input.open(&job)?)?;
                    written.get_or_init(|| fresh)
                }
            };
            Ok(blocks.clone().by_bucket(*buckets))
        })
    }

    /// `write` deals the elements of a partition, whose number it gets, into so many others.
    fn shuffle(
        &self,
        name: String,
        partitions: usize,
        write: impl Fn(usize, Writer<T>, Chunks<T>) -> Result<Stored<T>> + Send + Sync + 'static,
    ) -> Dataset<T> {
        self.stage(name, move |job, parts| Ok((deal(job, parts, partitions, &write)?, partitions)))
    }

    /// The same elements, spread evenly over so many partitions.
    pub fn repartition(&self, partitions: usize) -> Dataset<T> {
        self.check_partitions("repartition", partitions).unwrap_or_else(|| {
            self.shuffle(format!("shuffle evenly into {partitions}"), partitions, move |number, writer, chunks| {
                let mut turn = number;
                writer.write(chunks, |_| {
                    turn += 1;
                    (turn - 1) % partitions
                })
            })
        })
    }

    /// The same elements in order, in one partition.
    pub(super) fn gathered(&self) -> Dataset<T> {
        self.derived_once("gathered", 1, || {
            self.shuffle("gather".to_owned(), 1, |_, writer, chunks| writer.write(chunks, |_| 0))
        })
    }

    fn check_partitions(&self, name: &'static str, partitions: usize) -> Option<Dataset<T>> {
        check_partitions(name, partitions).err().map(|error| self.failing(name, error))
    }

    /// Computes all partitions now, each into a block.
    pub(in crate::dataset) fn store(&self, job: &Job) -> Result<Blocks<T>> {
        deal(job, self.open(job)?, 1, &|_, writer, chunks| writer.write(chunks, |_| 0))
    }
}

type Write<'a, T> = dyn Fn(usize, Writer<T>, Chunks<T>) -> Result<Stored<T>> + Sync + 'a;

/// Runs a task for each partition, which writes it into so many buckets.
pub(super) fn deal<T: Data>(job: &Job, parts: Parts<T>, buckets: usize, write: &Write<T>) -> Result<Blocks<T>> {
    let (disk, spare, working_bytes) = (Disk::default(), Spare::default(), job.working_bytes());
    let writer = || Writer::new(buckets, &disk, working_bytes).sharing(&spare);
    job.run(parts, &|number, chunks| write(number, writer(), chunks)).map(Blocks::new)
}

impl<K: Key, V: Data> Dataset<(K, V)> {
    /// The same pairs in so many partitions, with all those of a key in one, and in their order. Operators that work by
    /// key take such pairs as they are.
    pub fn partition_by_key(&self, partitions: usize) -> Dataset<(K, V)> {
        if self.hashed_into == Some(partitions) {
            return self.clone();
        }
        self.check_partitions("partition_by_key", partitions).unwrap_or_else(|| {
            self.derived_once("partition_by_key", partitions, || {
                let shuffled =
                    self.shuffle(format!("shuffle by key into {partitions}"), partitions, move |_, writer, chunks| {
                        writer.write(chunks, |(key, _)| bucket_of(key, partitions, 0))
                    });
                shuffled.hashed_into(Some(partitions))
            })
        })
    }

    /// Partitioned by key in any way.
    pub(in crate::dataset) fn by_key(&self) -> Dataset<(K, V)> {
        self.partition_by_key(self.hashed_into.unwrap_or_else(|| parallelism(&self.session)))
    }
}
