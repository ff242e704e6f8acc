//! Functions on STRING and BINARY values.

mod concat;
mod java_regex;
mod like;
mod pattern;
mod regexp;
mod slices;
mod substring;

pub(super) use concat::concat_text;
use java_regex::JavaRegex;
pub(super) use pattern::Pattern;
pub(super) use regexp::Delimiter;
pub(super) use slices::{Slices, write_binaries, write_strings};
pub(super) use substring::find;

use super::Call;
use crate::error::{Result, bail};
use crate::types::Type;

pub const FAMILY: super::Family = &[concat::FUNCTIONS, like::FUNCTIONS, regexp::FUNCTIONS, substring::FUNCTIONS];

/// The longest value that a function builds.
const MAX_BYTES: usize = 1 << 30;

/// Refuses a result that would be too long, before any memory is spent on it.
fn check_length(bytes: usize) -> Result<()> {
    if bytes > MAX_BYTES {
        bail!(EXCEED_LIMIT_LENGTH, "a result of {bytes} bytes is longer than the limit of {MAX_BYTES}");
    }
    Ok(())
}

/// BINARY if all the given arguments that are present have that type, else STRING.
fn text_type(call: &Call, indexes: impl IntoIterator<Item = usize>) -> Type {
    let mut present = indexes.into_iter().filter(|&index| index < call.count()).peekable();
    let binary = present.peek().is_some() && present.all(|index| call.ty(index) == Type::Binary);
    if binary { Type::Binary } else { Type::String }
}
