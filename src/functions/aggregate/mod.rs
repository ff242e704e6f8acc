//! Aggregate functions.

mod accumulator;
mod arguments;
mod average;
mod bag;
mod bitwise;
mod cardinality;
mod collect;
mod count;
mod extremes;
mod fractions;
mod frame_tree;
mod frames;
mod grouped;
mod halves;
mod histogram;
mod keys;
mod moments;
mod percentile;
mod pick;
mod quantiles;
mod ranked;
mod scatter;
mod sketches;
mod state;
mod statistics;
mod sum;
mod summary;
mod tally;
mod totals;
mod vectors;

pub use accumulator::{Accumulator, Aggregator, Groups};
pub(super) use arguments::ignores_nulls;
pub use frames::{Frames, Kept};
pub use halves::{Half, state_type};

pub const FAMILY: super::Family = &[
    count::FUNCTIONS,
    sum::FUNCTIONS,
    average::FUNCTIONS,
    extremes::FUNCTIONS,
    pick::FUNCTIONS,
    statistics::FUNCTIONS,
    percentile::FUNCTIONS,
    quantiles::FUNCTIONS,
    histogram::FUNCTIONS,
    cardinality::FUNCTIONS,
    collect::FUNCTIONS,
    tally::FUNCTIONS,
    bitwise::FUNCTIONS,
    vectors::FUNCTIONS,
    sketches::FUNCTIONS,
];
