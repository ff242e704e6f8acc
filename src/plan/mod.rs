//! Unresolved and logical plans, their expressions, and the tables that they read.

mod display;
mod expr;
mod expr_display;
mod logical;
mod reading;
mod sort_bound;
mod table;
mod traversal;
mod tree;
pub mod unresolved;
mod walk;

pub use expr::*;
pub use expr_display::list;
pub use logical::*;
pub use reading::Reading;
pub use sort_bound::SortBound;
pub use table::*;
pub use tree::{Amount, Metric, Tree};
