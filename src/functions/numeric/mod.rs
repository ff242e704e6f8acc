//! Arithmetic and mathematical functions.

pub(super) mod arithmetic;
pub mod decimal;
mod decimal_arithmetic;
pub(super) mod operators;

pub const FAMILY: super::Family = &[operators::FUNCTIONS];
