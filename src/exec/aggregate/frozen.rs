//! A table that has stopped growing, because it would outgrow the cache. It keeps the common keys, which came early,
//! and the other rows go straight to the exchange for as long as their keys seldom repeat.

use super::GroupTable;
use crate::error::Result;
use crate::exec::exchange::Scatter;
use crate::exec::partitioning::PARTITIONS;
use crate::vector::{Batch, KeyCaches, KeyTable};

/// With this many rows for each key, even a table that misses the cache is quicker than an exchange.
pub const ROWS_PER_KEY: usize = 4;

/// A table that has the keys of less than one row in so many is not asked about the next batches.
const RARE_HITS: usize = 6;
const SKIPPED_BATCHES: usize = 15;

pub struct Frozen {
    caches: KeyCaches,
    batches_to_skip: usize,
    /// The keys of one partition of the exchange, which stand for those of all.
    sample: KeyTable,
    sampled_pieces: usize,
    earlier_rows: usize,
}

impl Frozen {
    pub fn new(table: &GroupTable, rest: &Scatter) -> Frozen {
        let (caches, sample) = (KeyCaches::default(), KeyTable::new(table.key_layouts().iter().cloned()));
        Frozen {
            caches,
            batches_to_skip: 0,
            sample,
            sampled_pieces: rest.first_partition().len(),
            earlier_rows: rest.rows(),
        }
    }

    /// Shares out a batch between the table and `rest`, and says whether the table should stay frozen.
    pub fn push(&mut self, mut batch: Batch, table: &mut GroupTable, rest: &mut Scatter) -> Result<bool> {
        if self.batches_to_skip > 0 {
            self.batches_to_skip -= 1;
        } else {
            let missed = table.update_known(&batch, &mut self.caches)?;
            if (batch.rows - missed.len()) * RARE_HITS < batch.rows {
                self.batches_to_skip = SKIPPED_BATCHES;
            }
            batch = batch.keep(&missed)?;
        }
        rest.add(batch)?;
        if !rest.has_just_cut() {
            return Ok(true);
        }
        for piece in &rest.first_partition()[self.sampled_pieces..] {
            self.sample.insert(&piece.clone().load()?.columns[..table.key_layouts().len()])?;
            self.sampled_pieces += 1;
        }
        Ok(rest.rows() - self.earlier_rows <= self.sample.len() * PARTITIONS * ROWS_PER_KEY)
    }
}
