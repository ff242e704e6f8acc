//! The plan that SQL and DataFrame calls build: names are still text, and nothing has a type.

mod definition;
mod display;
mod expr;
mod relation;
mod statement;

pub use definition::*;
pub use expr::*;
pub use relation::*;
pub use statement::*;

use crate::error::{Error, error};

/// How deeply expressions and relations may nest. Every later pass recurses over them.
pub const MAX_DEPTH: usize = 1000;

pub fn too_deep() -> Error {
    error!(QUERY_TOO_DEEP, "the query nests more than {MAX_DEPTH} levels deep")
}
