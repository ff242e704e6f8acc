//! What running queries share: workers, cancellation, progress, memory and spill files.

mod cancel;
mod memory;
mod panics;
mod pool;
mod progress;
mod spill;
mod usage;

pub use cancel::{Cancellation, check_cancelled};
pub use memory::{
    QueryShare, Reservation, SMALL_VALUE_BYTES, TableShare, batch_limit, exceeded_batch_limit, memory_is_tight,
    memory_limit, operator_memory, set_memory_limit,
};
pub use panics::catch_panic;
pub use pool::{in_background, install, interruptibly, map_in_parallel, on_own_thread, receive, take_turns};
pub use progress::Progress;
pub use spill::{SpillFile, Spilled};
pub use usage::{Tally, Usage};
