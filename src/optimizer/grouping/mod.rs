//! Rules about aggregates.

pub mod calls;
pub mod distinct;
pub mod eager;
pub mod fan_out;
pub mod partitions;
pub mod redundant;
pub mod sets;
mod two_phase;

pub use partitions::window_to_aggregate;
