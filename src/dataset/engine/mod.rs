//! What the operators stand on: how elements flow, how tasks run, and where elements wait.

mod chunks;
mod codec;
mod combine;
mod index;
mod job;
mod keys;
mod lineage;
mod parts;
mod size;
mod store;

pub use chunks::{CHUNK, Chunks, Cursor};
pub use codec::{decode, encode};
pub use combine::Combiner;
pub use index::{Index, Join, Side};
pub use job::{Attempts, Job, check_partitions, failure, parallelism, working_bytes};
pub use keys::{Keys, bucket_of, is_text};
pub use lineage::Lineage;
pub use parts::{Part, Parts, Recipe, parts};
pub use size::bytes_of;
pub use store::{Blocks, Disk, Spare, Stored, Writer};

/// How many ways a partition is cut when it does not fit in memory, and how often its pieces may be cut again.
const FAN_OUT: usize = 16;
const MAX_CUTS: u64 = 4;

/// Runs a step of a recursion along the lineage, which may be of any length.
fn with_room<R>(step: impl FnOnce() -> R) -> R {
    stacker::maybe_grow(64 << 10, 4 << 20, step)
}
