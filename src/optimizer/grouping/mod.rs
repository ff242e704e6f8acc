//! Rules about aggregates.

mod distinct;
mod eager;
mod partitions;
mod redundant;
mod sets;
mod two_phase;

pub use distinct::REWRITE_DISTINCT_AGGREGATES;
pub use eager::PUSH_AGGREGATE_THROUGH_JOIN;
pub use partitions::{WINDOW_TO_AGGREGATE, window_to_aggregate};
pub use redundant::{REMOVE_REDUNDANT_AGGREGATES, REMOVE_REDUNDANT_GROUP_KEYS};
pub use sets::CASCADE_GROUPING_SETS;
