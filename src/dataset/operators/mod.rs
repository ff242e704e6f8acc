//! The methods that make one dataset of others.

mod joins;
mod keyed;
mod narrow;
mod partitions;
mod shuffle;
mod sort;

use std::sync::Arc;

pub use narrow::Collector;
pub(super) use narrow::random;
pub use partitions::Elements;

use super::engine::Lineage;
use super::{Chunks, Dataset};
use crate::error::{Error, Result};

impl<T: Send + 'static> Dataset<T> {
    /// Stands for the result of an operator that got a wrong argument, which any action reports.
    fn invalid<U: Send + 'static>(&self, name: &'static str, rule: String) -> Dataset<U> {
        self.failing(name, Error::new("INVALID_PARAMETER_VALUE", format!("`{name}` needs {rule}")))
    }

    fn failing<U: Send + 'static>(&self, name: &'static str, error: Error) -> Dataset<U> {
        Dataset::new(&self.session, Lineage::new(name, [&self.lineage]), move |_| Err(error.clone()))
    }

    /// Turns each chunk into another.
    fn map_chunks<U: Send + 'static>(
        &self,
        name: &'static str,
        step: impl Fn(&mut Vec<T>, &mut Vec<U>) -> Result<()> + Send + Sync + 'static,
    ) -> Dataset<U> {
        self.map_chunks_dyn(name, Arc::new(step))
    }

    fn map_chunks_dyn<U: Send + 'static>(&self, name: &'static str, step: Arc<Step<T, U>>) -> Dataset<U> {
        self.transform(name, move |_, chunks: Chunks<T>| {
            let step = step.clone();
            Ok(chunks.map(move |input, output| step(input, output)))
        })
    }
}

/// All that most operators compile anew for each closure.
type Step<T, U> = dyn Fn(&mut Vec<T>, &mut Vec<U>) -> Result<()> + Send + Sync;
