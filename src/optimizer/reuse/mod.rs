//! Rules that compute once what a query asks for several times.

mod common;
mod ctes;
mod fuse;
mod scalars;
mod windows;

pub use common::REUSE_COMMON_SUBPLANS;
pub use ctes::{INLINE_CHEAP_CTE, INLINE_CTE, PUSH_PREDICATES_INTO_CTE, inline_if_cheap};
pub use scalars::MERGE_SCALAR_AGGREGATES;
pub use windows::AGGREGATE_TO_WINDOW;
