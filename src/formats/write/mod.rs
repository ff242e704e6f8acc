//! Writing files.

mod pieces;
mod rows;

pub use rows::{EncoderBuffers, RowEncoder};
