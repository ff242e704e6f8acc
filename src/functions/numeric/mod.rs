//! Arithmetic and mathematical functions.

pub(super) mod arithmetic;
pub(super) mod bits;
pub mod decimal;
mod decimal_arithmetic;
mod decimal_format;
mod formatting;
mod hash;
pub(super) mod lanes;
mod logarithms;
mod math;
pub(super) mod operators;
mod radix;
mod random;
mod rounding;
mod template;

pub(super) use hash::xxhash64;

pub const FAMILY: super::Family = &[
    operators::FUNCTIONS,
    rounding::FUNCTIONS,
    math::OF_ONE_NUMBER,
    math::FUNCTIONS,
    bits::FUNCTIONS,
    radix::FUNCTIONS,
    formatting::FUNCTIONS,
    hash::FUNCTIONS,
    random::FUNCTIONS,
    super::cast::FUNCTIONS,
];
