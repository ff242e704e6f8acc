//! Rules that compute once what a query asks for several times.

pub mod common;
pub mod ctes;
mod fuse;
pub mod scalars;
pub mod windows;

pub use ctes::inline_if_cheap;
