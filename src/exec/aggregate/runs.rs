//! States whose one key ascends, as it does over sorted files. Cutting them by ranges needs no hashing and no copy.

use arrow::buffer::ScalarBuffer;

use crate::exec::Context;
use crate::exec::piece::Piece;
use crate::runtime::Reservation;
use crate::vector::{Batch, Ordinals};

/// About how many batches of states make a partition.
const PARTITION_BATCHES: usize = 8;

pub struct Runs {
    /// Each with its keys, in the order of their first keys.
    runs: Vec<(ScalarBuffer<i64>, Batch)>,
    /// The least key of each partition but the first.
    bounds: Vec<i64>,
    _memory: Vec<Reservation>,
}

impl Runs {
    pub fn new(parts: impl Iterator<Item = (Vec<Batch>, Reservation)>, cx: &Context) -> Runs {
        let (runs, memory): (Vec<_>, _) = parts.unzip();
        let with_keys = |run: Batch| Some((Ordinals::of(&run.columns[0])?.values, run));
        let mut runs: Vec<_> = runs.into_iter().flatten().filter_map(with_keys).collect();
        runs.sort_by_key(|(keys, _)| keys[0]);
        let every_batch = runs.iter().flat_map(|(keys, _)| keys.iter().copied().step_by(cx.config.batch_rows));
        let mut sample: Vec<i64> = every_batch.collect();
        sample.sort_unstable();
        let bounds = sample.into_iter().step_by(PARTITION_BATCHES).skip(1).collect();
        Runs { runs, bounds, _memory: memory }
    }

    pub fn partitions(&self) -> usize {
        self.bounds.len() + 1
    }

    pub fn partition(&self, partition: usize) -> Vec<Piece> {
        let low = partition.checked_sub(1).map_or(i64::MIN, |before| self.bounds[before]);
        let is_below_end = |key: i64| self.bounds.get(partition).is_none_or(|&end| key < end);
        let started = self.runs.iter().take_while(|(keys, _)| is_below_end(keys[0]));
        let piece = |(keys, run): &(ScalarBuffer<i64>, Batch)| {
            let (start, end) = (keys.partition_point(|&key| key < low), keys.partition_point(|&key| is_below_end(key)));
            (start < end).then(|| run.slice(start, end - start).into())
        };
        started.filter(|(keys, _)| keys[keys.len() - 1] >= low).filter_map(piece).collect()
    }
}
