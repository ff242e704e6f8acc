//! The plan that SQL and DataFrame calls build: names are still text, and nothing has a type.

mod expr;
mod relation;

pub use expr::*;
pub use relation::*;
