//! Aggregate functions.

mod accumulator;
mod average;
mod count;
mod extremes;
mod fold;
mod keys;
mod ordinals;
mod pick;
mod state;
mod sum;
mod totals;

pub use accumulator::{Accumulator, Aggregator, Groups};
pub use fold::Frames;

pub const FAMILY: super::Family =
    &[count::FUNCTIONS, sum::FUNCTIONS, average::FUNCTIONS, extremes::FUNCTIONS, pick::FUNCTIONS];
