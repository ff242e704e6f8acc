//! The options of JSON and CSV, for functions and files alike.

use arrow::array::AsArray;

use crate::error::{Error, Result, bail, error};
use crate::functions::Call;
use crate::functions::collections::Lists;
use crate::types::Type;

/// Keys and values. Keys ignore case, and the last of equal keys counts.
#[derive(Clone, Debug, Default)]
pub struct Options(Vec<(String, String)>);

impl<K: Into<String>, V: Into<String>> FromIterator<(K, V)> for Options {
    fn from_iter<I: IntoIterator<Item = (K, V)>>(pairs: I) -> Options {
        Options(pairs.into_iter().map(|(key, value)| (key.into(), value.into())).collect())
    }
}

impl Options {
    /// Reads an optional argument, which must be a constant map of strings.
    pub(super) fn of_argument(call: &Call, index: usize) -> Result<Options> {
        if index >= call.count() {
            return Ok(Options::default());
        }
        let is_map = call.ty(index) == Type::map(Type::String, Type::String);
        let Some(map) = call.constant(index).filter(|map| is_map && !map.is_null()) else {
            bail!(INVALID_OPTIONS, "the options of `{}` must be a constant `map` of strings", call.name);
        };
        let map = Lists::flat(map.array());
        let (keys, values) = map.entries();
        Ok(keys
            .as_string_view()
            .iter()
            .zip(values.as_string_view())
            .filter_map(|(key, value)| key.zip(value))
            .collect())
    }

    pub fn get(&self, key: &str) -> Option<&str> {
        self.0.iter().rev().find(|(known, _)| known.eq_ignore_ascii_case(key)).map(|(_, value)| value.as_str())
    }

    pub fn flag(&self, key: &str, default: bool) -> Result<bool> {
        self.get(key).map_or(Ok(default), |value| {
            value.to_ascii_lowercase().parse().map_err(|_| invalid(key, value, "true or false"))
        })
    }

    /// One ASCII character; `None` if the value is empty, which switches the feature off.
    pub fn character(&self, key: &str, default: Option<u8>) -> Result<Option<u8>> {
        match self.get(key).map(|value| (value, value.as_bytes())) {
            None => Ok(default),
            Some((_, [] | [0])) => Ok(None),
            Some((_, &[byte])) => Ok(Some(byte)),
            Some((value, _)) => Err(invalid(key, value, "one ASCII character")),
        }
    }

    /// Refuses an option that Spark has, unless it is absent or has one of the `supported` values.
    pub fn require(&self, key: &str, supported: &[&str]) -> Result<()> {
        match self.get(key) {
            Some(value) if !supported.iter().any(|known| known.eq_ignore_ascii_case(value)) => {
                Err(Error::unsupported(format!("the value '{value}' of the option `{key}`")))
            }
            _ => Ok(()),
        }
    }
}

pub(super) fn invalid(key: &str, value: &str, expected: &str) -> Error {
    error!(INVALID_OPTIONS, "the option `{key}` must be {expected}, but is '{value}'")
}
