//! The operators that remember rows from one batch to the next.

mod aggregate;
mod rows;
mod sessions;
mod states;

pub use aggregate::{Aggregate, Grouping};
pub use rows::{Deduplicate, Limit};
pub use sessions::Sessions;
pub use states::States;

use super::Store;
use crate::error::Result;
use crate::vector::Batch;

pub trait Operator: Send {
    fn store(&mut self) -> &mut Store;

    /// Takes some of a batch's input, and adds any output that is ready.
    fn push(&mut self, input: Batch, output: &mut Vec<Batch>) -> Result<()>;

    /// Ends a batch, and closes the state that `watermark` has passed.
    fn finish(&mut self, watermark: Option<i64>, output: &mut Vec<Batch>) -> Result<()>;

    /// Whether it will never give another row.
    fn is_exhausted(&self) -> bool {
        false
    }
}
