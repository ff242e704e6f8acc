//! What running queries share: workers, cancellation and memory.

mod cancel;
mod memory;
mod pool;

pub use cancel::Cancellation;
pub use memory::Reservation;
pub use pool::{install, map_in_parallel, take_turns};
