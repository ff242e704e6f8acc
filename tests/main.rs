//! The tests that use Zeolite from outside, in one binary.

mod common;
mod examples;
mod layering;
mod slt;
