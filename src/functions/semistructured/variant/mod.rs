//! VARIANT: values that carry their own types.

mod casts;
mod edits;
mod functions;
mod json;
mod node;
mod path;

pub use casts::{cast, variants};
pub(super) use edits::FUNCTIONS as EDITS;
pub(super) use functions::FUNCTIONS;
pub(super) use json::from_json;
pub use json::write_json;
pub use node::Node;

use crate::error::Result;
use crate::functions::Call;
use crate::types::Type;

/// Requires the first argument to be a VARIANT: nothing becomes one implicitly.
pub fn require(call: &mut Call) -> Result<()> {
    match call.ty(0) {
        Type::Variant | Type::Null => call.args.cast(0, &Type::Variant),
        _ => Err(call.mismatch(0, "a VARIANT")),
    }
}
