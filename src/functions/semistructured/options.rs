//! The options that a call gives to a function on JSON or CSV.

use arrow::array::AsArray;

use crate::error::{Result, bail};
use crate::functions::Call;
use crate::functions::collections::Lists;
use crate::options::Options;
use crate::types::Type;

/// Reads an optional argument, which must be a constant map of strings.
pub(super) fn options_in(call: &Call, index: usize) -> Result<Options> {
    if index >= call.count() {
        return Ok(Options::default());
    }
    let is_map = call.ty(index) == Type::map(Type::String, Type::String);
    let Some(map) = call.constant(index).filter(|map| is_map && !map.is_null()) else {
        bail!(INVALID_OPTIONS, "the options of `{}` must be a constant `map` of strings", call.name);
    };
    let map = Lists::flat(map.array());
    let (keys, values) = map.entries();
    Ok(keys.as_string_view().iter().zip(values.as_string_view()).filter_map(|(key, value)| key.zip(value)).collect())
}
