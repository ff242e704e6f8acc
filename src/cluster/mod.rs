//! Running queries on several machines.
//!
//! The driver, which is the process of the [`Session`](crate::Session), cuts each plan into stages of tasks. A
//! [`Cluster`] takes those to workers, and moves the blocks between them. The Python package has one for Ray.

mod block;
mod boundary;
mod cut;
mod driver;
mod explain;
mod filters;
mod joins;
mod leaves;
mod local;
mod order;
mod output;
mod phases;
mod sizing;
mod stage;
mod travel;
mod work;
mod worker;

pub use block::of_failure;
pub use boundary::{Block, Capacity, Cluster, Task};
pub use driver::{Driver, Rows};
pub use worker::run;
