//! The tests that use Zeolite from outside, in one binary.

mod analyzer;
mod common;
mod examples;
mod files;
mod functions;
mod layering;
mod operators;
mod parquet_files;
mod slt;
mod spill;
