//! Functions that turn each row into any number of rows.

mod semistructured;
mod unnest;

use std::fmt;
use std::sync::Arc;

use arrow::array::ArrayRef;

use crate::error::Result;
use crate::types::Field;

pub const FAMILY: super::Family = &[unnest::FUNCTIONS, semistructured::FUNCTIONS];

/// The rows that a generator made from a batch.
pub struct Generated {
    /// The input row that each output row came from, ascending.
    pub owners: Vec<u32>,
    pub columns: Vec<ArrayRef>,
}

type Run = dyn Fn(&[ArrayRef], usize) -> Result<Generated> + Send + Sync;

/// A generator bound to its argument types.
#[derive(Clone)]
pub struct Generator {
    /// The columns that it makes, under their default names.
    pub fields: Vec<Field>,
    /// An input row that makes no rows gives one of NULLs, as with `explode_outer`.
    pub outer: bool,
    /// Takes the arguments and their number of rows.
    pub run: Arc<Run>,
}

impl Generator {
    pub(super) fn new(
        fields: Vec<Field>,
        run: impl Fn(&[ArrayRef], usize) -> Result<Generated> + Send + Sync + 'static,
    ) -> Generator {
        Generator { fields, outer: false, run: Arc::new(run) }
    }

    fn outer(self) -> Generator {
        Generator { outer: true, ..self }
    }
}

impl fmt::Debug for Generator {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Generator({:?})", self.fields)
    }
}
