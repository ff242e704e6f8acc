//! Aggregate functions.

mod accumulator;

pub use accumulator::{Accumulator, Aggregator, Groups};

pub const FAMILY: super::Family = &[];
