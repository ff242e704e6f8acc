//! Queries over data without an end, run as a series of small batches.
//!
//! The [`planner`] cuts a query at each operator that must remember rows. The pieces are ordinary queries, which go
//! through the optimizer and `exec` for each batch, and the [`operators`] between them keep their rows in [`Store`]s. The
//! [`Driver`] takes input from the sources, runs the pieces into a [`Sink`], and logs all that to a checkpoint.

mod checkpoint;
mod clock;
mod control;
mod driver;
mod engine;
#[cfg(feature = "kafka")]
mod kafka;
mod operators;
mod pipeline;
mod planner;
mod progress;
pub mod sinks;
mod sources;
mod store;
mod tables;
mod watermark;

pub use clock::{Clock, Trigger};
pub use control::Control;
pub use driver::{Driver, Schedule};
pub use engine::{Engine, Rows};
pub use pipeline::{Job, OutputMode};
pub use progress::StreamingQueryProgress;
pub use sinks::{BatchInfo, Sink};
pub use store::Store;

#[cfg(not(feature = "kafka"))]
fn without_kafka() -> crate::error::Error {
    crate::error::error!(DATA_SOURCE_NOT_FOUND, "this Zeolite was built without the cargo feature `kafka`")
}
