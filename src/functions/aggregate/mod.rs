//! Aggregate functions.

mod accumulator;
mod arguments;
mod average;
mod count;
mod extremes;
mod frame_tree;
mod frames;
mod keys;
mod moments;
mod pick;
mod scatter;
mod state;
mod statistics;
mod sum;
mod totals;

pub use accumulator::{Accumulator, Aggregator, Groups};
pub(super) use arguments::ignores_nulls;
pub use frames::{Frames, Kept};

pub const FAMILY: super::Family = &[
    count::FUNCTIONS,
    sum::FUNCTIONS,
    average::FUNCTIONS,
    extremes::FUNCTIONS,
    pick::FUNCTIONS,
    statistics::FUNCTIONS,
];
