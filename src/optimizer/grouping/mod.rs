//! Rules about aggregates.

mod calls;
mod distinct;
mod eager;
mod fan_out;
mod partitions;
mod redundant;
mod sets;
mod two_phase;

pub use calls::{AGGREGATE_FROM_STATISTICS, FACTOR_SHIFTED_SUMS};
pub use distinct::REWRITE_DISTINCT_AGGREGATES;
pub use eager::PUSH_AGGREGATE_THROUGH_JOIN;
pub use fan_out::COLLAPSE_FAN_OUT;
pub use partitions::{WINDOW_TO_AGGREGATE, window_to_aggregate};
pub use redundant::{REMOVE_REDUNDANT_AGGREGATES, REMOVE_REDUNDANT_GROUP_KEYS};
pub use sets::CASCADE_GROUPING_SETS;
