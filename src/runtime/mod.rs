//! What running queries share: workers, cancellation, progress, memory and spill files.

mod cancel;
mod memory;
mod pool;
mod progress;
mod spill;
mod usage;

pub use cancel::Cancellation;
pub use memory::{Reservation, memory_is_tight, memory_limit, set_memory_limit};
pub use pool::{in_background, install, map_in_parallel, take_turns};
pub use progress::Progress;
pub use spill::{SpillFile, Spilled};
pub use usage::{Tally, Usage};
