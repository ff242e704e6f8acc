//! Dropping, ahead of a window's sort, rows that cannot be among the first few of their partition.

use arrow::compute::SortOptions;

use crate::error::Result;
use crate::exec::pipeline::Transform;
use crate::vector::{Batch, KeyTable, Ordinals, Vector};

/// Past this many partitions or remembered values, which have outgrown the cache, rows just pass.
const MAX_PARTITIONS: usize = 1 << 17;
const MAX_VALUES: usize = 1 << 22;

/// Keeping a longer list in order costs more than sorting the rows.
pub const MAX_LIMIT: usize = 128;

/// Passes the rows whose first sort key is among the `limit` best distinct ones that this worker has seen in their
/// partition. That includes all whose row number, rank or dense rank is at most `limit`.
pub struct RankLimit {
    partition: Vec<usize>,
    key: (usize, SortOptions),
    limit: usize,
    partitions: Option<KeyTable>,
    /// For each partition, `limit` values in ascending order, padded with the greatest.
    best: Vec<i64>,
}

impl RankLimit {
    pub fn new(partition: Vec<usize>, key: (usize, SortOptions), limit: usize) -> RankLimit {
        RankLimit { partition, key, limit, partitions: None, best: Vec::new() }
    }

    /// Integers that are less for the rows that sort earlier, and never greater.
    fn ranks(&self, column: &Vector) -> Option<Vec<i64>> {
        let narrow = || column.to_narrow().map(|narrow| Ordinals { values: narrow.values, nulls: narrow.nulls });
        let (Ordinals { values, nulls }, options) = (Ordinals::of(column).or_else(narrow)?, self.key.1);
        let mut ranks: Vec<i64> = values.iter().map(|value| value ^ -i64::from(options.descending)).collect();
        let null = if options.nulls_first { i64::MIN } else { i64::MAX };
        nulls.iter().for_each(|nulls| (!nulls.inner()).set_indices().for_each(|row| ranks[row] = null));
        Some(ranks)
    }
}

impl Clone for RankLimit {
    fn clone(&self) -> RankLimit {
        RankLimit::new(self.partition.clone(), self.key, self.limit)
    }
}

impl Transform for RankLimit {
    fn start(&mut self, batch: Batch) -> Result<Batch> {
        if self.best.len() > MAX_VALUES.min(MAX_PARTITIONS * self.limit) {
            return Ok(batch);
        }
        let Some(ranks) = self.ranks(&batch.columns[self.key.0]) else { return Ok(batch) };
        let (keys, mut ids, mut partitions) = (batch.project(&self.partition).columns, vec![0; batch.rows], 1);
        if !keys.is_empty() {
            let table = self.partitions.get_or_insert_with(|| KeyTable::new(keys.iter().map(Vector::data_type)));
            ids = table.insert(&keys)?;
            partitions = table.len();
        }
        self.best.resize(partitions * self.limit, i64::MAX);
        let mut kept = Vec::new();
        for (row, (id, rank)) in (0..).zip(ids.into_iter().zip(ranks)) {
            let best = &mut self.best[id as usize * self.limit..][..self.limit];
            if rank <= best[self.limit - 1] {
                kept.push(row);
                if let Err(position) = best.binary_search(&rank) {
                    best[position..].rotate_right(1);
                    best[position] = rank;
                }
            }
        }
        batch.keep(&kept)
    }
}
