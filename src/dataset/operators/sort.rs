//! Sorting: the elements are kept and sampled, dealt into ranges that each fit in memory, and sorted there.

use std::sync::Arc;

use super::random;
use super::shuffle::deal;
use crate::dataset::engine::{Blocks, Chunks, Disk, Job, Parts, Writer, bytes_of, parallelism};
use crate::dataset::{Data, Dataset};
use crate::error::Result;
use crate::runtime::Reservation;

/// About how many bytes of elements one sampled key stands for, if memory is plentiful.
const SAMPLE_BYTES: usize = 64 << 10;

/// A key with the partition and the position of its element. That makes all different, so a range can end among equal
/// keys.
type Place<K> = (K, usize, usize);

impl<T: Data> Dataset<T> {
    /// The elements in the order of their keys. Those with equal keys keep their order. [`Reverse`](std::cmp::Reverse)
    /// makes a key descend, and [`Float`](crate::dataset::Float) makes one of an `f64`.
    pub fn sort_by<K: Ord + Send + Sync>(&self, key: impl Fn(&T) -> K + Send + Sync + 'static) -> Dataset<T> {
        let (key, most_ranges) = (Arc::new(key), parallelism(&self.session));
        let range_key = key.clone();
        let ranges =
            self.stage("shuffle by range", move |job, parts| into_ranges(job, parts, &*range_key, most_ranges));
        ranges.transform("sort_by", move |_, chunks| {
            let (mut items, mut memory) = (Vec::new(), Reservation::new("sorting a dataset"));
            chunks.for_each(|chunk| memory.grow(bytes_of(chunk)).map(|()| items.append(chunk)))?;
            if std::mem::needs_drop::<K>() {
                items.sort_by_cached_key(&*key);
            } else {
                items.sort_by_key(&*key);
            }
            Ok(Chunks::of(items.into_iter()).holding(memory))
        })
    }
}

impl<K: Data + Ord, V: Data> Dataset<(K, V)> {
    /// The pairs in the order of their keys. Those with equal keys keep their order.
    pub fn sort_by_key(&self) -> Dataset<(K, V)> {
        self.sort_by(|(key, _)| key.clone())
    }
}

fn into_ranges<T: Data, K: Ord + Send + Sync>(
    job: &Job,
    parts: Parts<T>,
    key: &(impl Fn(&T) -> K + Sync),
    most_ranges: usize,
) -> Result<(Blocks<T>, usize)> {
    let (blocks, mut samples) = sampled(job, parts, key)?;
    samples.sort_unstable();
    // More than were asked for if memory needs it. A range that is cut by so few samples may be twice the mean.
    let ranges = (samples.len() / 8).min(most_ranges).max(2 * blocks.bytes() / job.working_bytes().max(1));
    let ranges = ranges.min(samples.len()).max(1);
    let ends: Vec<&Place<K>> = (1..ranges).map(|range| &samples[range * samples.len() / ranges]).collect();
    let dealt = deal(job, blocks.by_blocks(1), ranges, &|partition, writer, chunks| {
        let mut position = 0;
        writer.write(chunks, |item| {
            let place = (key(item), partition, position);
            position += 1;
            ends.partition_point(|end| **end <= place)
        })
    });
    Ok((dealt?, ranges))
}

/// Keeps each partition as a block, and picks elements with a chance that follows their size.
fn sampled<T: Data, K: Send>(
    job: &Job,
    parts: Parts<T>,
    key: &(dyn Fn(&T) -> K + Sync),
) -> Result<(Blocks<T>, Vec<Place<K>>)> {
    let (disk, stride) = (Disk::default(), (job.working_bytes() / 32).clamp(256, SAMPLE_BYTES));
    let written = job.run(parts, &|partition, chunks| {
        let (mut writer, mut samples) = (Writer::new(1, &disk, job.working_bytes()), Vec::new());
        let mut random = random(0, partition);
        let (mut bytes_to_skip, mut position) = (random.usize(..stride), 0);
        chunks.for_each(|chunk| {
            for item in chunk.iter() {
                bytes_to_skip = bytes_to_skip.checked_sub(bytes_of(std::slice::from_ref(item))).unwrap_or_else(|| {
                    samples.push((key(item), partition, position));
                    random.usize(..2 * stride)
                });
                position += 1;
            }
            writer.add(chunk, |_| 0)
        })?;
        Ok((writer.finish()?, samples))
    })?;
    let (blocks, samples): (Vec<_>, Vec<_>) = written.into_iter().unzip();
    Ok((Blocks::new(blocks), samples.into_iter().flatten().collect()))
}
