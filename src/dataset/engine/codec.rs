//! Elements as bytes that do not describe themselves. A type that would not come back from them as it was is refused.

use std::fmt::Display;

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::size::skips_a_field;
use crate::error::{Error, Result, error};

/// Appends to `bytes`.
pub fn encode<T: Serialize + ?Sized>(value: &T, bytes: Vec<u8>) -> Result<Vec<u8>> {
    if skips_a_field(value) {
        return Err(unfit::<T>("it leaves out a field"));
    }
    postcard::to_extend(value, bytes).map_err(unfit::<T>)
}

pub fn decode<T: DeserializeOwned>(bytes: &[u8]) -> Result<T> {
    match postcard::take_from_bytes(bytes).map_err(unfit::<T>)? {
        (value, []) => Ok(value),
        _ => Err(unfit::<T>("it reads less than it writes")),
    }
}

fn unfit<T: ?Sized>(cause: impl Display) -> Error {
    let advice = "its serde form must not use `flatten`, `untagged` or `skip_serializing_if`";
    error!(SPILL_FAILED, "cannot keep a {} on disk: {cause}; {advice}", std::any::type_name::<T>())
}
