//! The options of formats, sources and sinks, and of the functions on JSON and CSV.

use crate::error::{Error, Result, bail, did_you_mean, error};

/// Keys and values. Keys ignore case, and the last of equal keys counts.
#[derive(Clone, Debug, Default)]
pub struct Options(Vec<(String, String)>);

impl<K: Into<String>, V: Into<String>> FromIterator<(K, V)> for Options {
    fn from_iter<I: IntoIterator<Item = (K, V)>>(pairs: I) -> Options {
        Options(pairs.into_iter().map(|(key, value)| (key.into(), value.into())).collect())
    }
}

impl Options {
    pub fn get(&self, key: &str) -> Option<&str> {
        self.0.iter().rev().find(|(known, _)| known.eq_ignore_ascii_case(key)).map(|(_, value)| value.as_str())
    }

    pub fn flag(&self, key: &str, default: bool) -> Result<bool> {
        self.get(key).map_or(Ok(default), |value| {
            value.to_ascii_lowercase().parse().map_err(|_| invalid(key, value, "true or false"))
        })
    }

    pub fn positive(&self, key: &str) -> Result<Option<u64>> {
        let parse = |value: &str| {
            value
                .parse()
                .ok()
                .filter(|&number| number > 0)
                .ok_or_else(|| invalid(key, value, "a positive whole number"))
        };
        self.get(key).map(parse).transpose()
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

pub fn invalid(key: &str, value: &str, expected: &str) -> Error {
    error!(INVALID_OPTIONS, "the option `{key}` must be {expected}, but is '{value}'")
}

/// Refuses an option that is in none of the `known` lists. `purpose` is such as "reading csv".
pub fn check_options(options: &[(String, String)], known: &[&[&str]], purpose: &str) -> Result<()> {
    let known = || known.iter().copied().flatten();
    let Some((unknown, _)) = options.iter().find(|(key, _)| !known().any(|name| name.eq_ignore_ascii_case(key))) else {
        return Ok(());
    };
    let advice = did_you_mean(unknown, known().copied());
    bail!(INVALID_OPTIONS, "there is no option `{unknown}` for {purpose}{advice}")
}
