//! The tests that use Zeolite from outside, in one binary.

mod analyzer;
mod cancellation;
mod cli;
mod cluster;
mod common;
mod datasets;
mod explain;
mod extensions;
mod files;
mod functions;
mod generated;
mod layering;
mod library;
mod limits;
mod mangled;
mod manual;
mod operators;
mod optimizer;
mod parquet_files;
#[cfg(unix)]
mod shell;
mod slt;
mod spill;
mod streaming;
