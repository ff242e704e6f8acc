//! Which partition each row belongs to.

use std::sync::Arc;

use super::piece::Piece;
use super::sort::Keys;
use crate::error::Result;
use crate::vector::{Batch, Vector, hash_rows};

const BITS: u32 = 7;
pub const PARTITIONS: usize = 1 << BITS;

/// How many pieces are sampled for the bounds of ranges, and about how many rows in all.
const SAMPLED_PIECES: usize = 256;
const SAMPLED_ROWS: usize = PARTITIONS * 16;

type ComputeKeys = dyn Fn(&Batch) -> Result<Vec<Vector>> + Send + Sync;

#[derive(Clone)]
pub enum Partitioning {
    /// All rows stay together.
    Single,
    /// By the bits of the keys' hash that come after so many.
    Hash(Arc<ComputeKeys>, u32),
    /// By how many of some rows, which have only the key columns, sort before a row or tie with it.
    Range(Keys, Batch),
}

impl Partitioning {
    pub fn by_hash(keys: impl Fn(&Batch) -> Result<Vec<Vector>> + Send + Sync + 'static) -> Partitioning {
        Partitioning::Hash(Arc::new(keys), 0)
    }

    pub fn by_columns(positions: Vec<usize>) -> Partitioning {
        if positions.is_empty() {
            return Partitioning::Single;
        }
        Partitioning::by_hash(move |batch| Ok(batch.project(&positions).columns))
    }

    /// Ranges that would cut these rows about evenly. `prepare` gives a piece the columns that rows will have.
    pub fn by_range(keys: &Keys, pieces: &[Piece], prepare: impl Fn(Batch, usize) -> Batch) -> Result<Partitioning> {
        let step = pieces.len().div_ceil(SAMPLED_PIECES);
        let row_step = (pieces.iter().step_by(step).map(|piece| piece.rows).sum::<usize>() / SAMPLED_ROWS).max(1);
        let sample = pieces.iter().enumerate().step_by(step).map(|(position, piece)| {
            let rows: Vec<u32> = (0..piece.rows as u32).step_by(row_step).collect();
            Ok(keys.columns(&prepare(piece.clone().load()?, position)).take(&rows)?.compacted())
        });
        let sample = Batch::concat(&sample.collect::<Result<Vec<_>>>()?)?;
        let order = keys.order_of_columns(&sample)?;
        let bounds: Vec<u32> = (1..PARTITIONS).map(|part| order[order.len() * part / PARTITIONS]).collect();
        Ok(Partitioning::Range(keys.clone(), sample.take(&bounds)?))
    }

    /// One that cuts up these rows, which this one keeps together, unless that cannot be done.
    pub fn finer(&self, pieces: &[Piece]) -> Result<Option<Partitioning>> {
        Ok(match self {
            Partitioning::Hash(keys, used) if used + 2 * BITS <= 64 => {
                Some(Partitioning::Hash(keys.clone(), used + BITS))
            }
            Partitioning::Range(keys, _) => Some(Partitioning::by_range(keys, pieces, |batch, _| batch)?),
            _ => None,
        })
    }

    pub fn assign(&self, batch: &Batch) -> Result<Vec<u32>> {
        Ok(match self {
            Partitioning::Single => vec![0; batch.rows],
            Partitioning::Hash(keys, used) => {
                let hashes = hash_rows(&keys(batch)?, batch.rows)?;
                hashes.into_iter().map(|hash| (hash << used >> (64 - BITS)) as u32).collect()
            }
            Partitioning::Range(keys, bounds) => keys.count_bounds(bounds, batch)?,
        })
    }
}
