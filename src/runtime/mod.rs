//! What running queries share: workers, cancellation, memory and spill files.

mod cancel;
mod memory;
mod pool;
mod spill;

pub use cancel::Cancellation;
pub use memory::{Reservation, memory_is_tight, memory_limit, set_memory_limit};
pub use pool::{in_background, install, map_in_parallel, take_turns};
pub use spill::{SpillFile, Spilled};
