//! Adding functions, aggregates, tables and optimizer rules to a [`Session`].
//!
//! What is added is bound, optimized and run as the built-in kind is. A panic in it fails its own query alone.

mod aggregate;
mod scalar;
mod source;
mod value;

pub use aggregate::Aggregator;
pub use scalar::{Outcome, RowFunction};
pub use source::{Filter, Partition, Selection, TableSource};
pub use value::{Value, Values};

use std::sync::Arc;

use super::Session;
use crate::error::{Result, bail};
use crate::functions::Call;
use crate::functions::registered::Registered;
use crate::types::Type;
pub use crate::vector::Comparison;

/// What has been added to a session.
#[derive(Clone, Debug, Default)]
pub(super) struct Extensions {
    pub functions: Arc<Registered>,
}

/// Checks the number of a call's arguments, and casts them as Spark does implicitly.
fn coerce(call: &mut Call, types: &[Type]) -> Result<()> {
    if call.count() != types.len() {
        bail!(WRONG_NUM_ARGS, "`{}` takes {} arguments, not {}", call.name, types.len(), call.count());
    }
    call.coerce_to(types)
}
