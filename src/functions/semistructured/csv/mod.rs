//! CSV as Spark reads and writes it.

mod cells;
mod functions;
mod line;
mod writer;

pub use cells::{Cells, Inference};
pub(super) use functions::FUNCTIONS;
use jiff::tz::TimeZone;
pub use writer::{write_cell, writer};

use super::Formats;
use crate::error::Result;
use crate::options::{Options, invalid};

/// The options that say how CSV is read and written.
#[derive(Clone)]
pub struct Settings {
    pub separator: String,
    pub quote: Option<u8>,
    /// What comes before a quote inside quotes.
    pub escape: Option<u8>,
    pub formats: Formats,
    null: String,
    /// What stands for an empty string, if not `""`.
    empty: Option<String>,
    nan: String,
    positive_infinity: String,
    negative_infinity: String,
    /// Whether white space is dropped before and after a cell. The default is to keep it when reading only.
    trims: [Option<bool>; 2],
    prefers_date: bool,
    quotes_all: bool,
    escapes_quotes: bool,
}

impl Settings {
    pub fn new(options: &Options, session_zone: &TimeZone) -> Result<Settings> {
        options.require("unescapedQuoteHandling", &["STOP_AT_DELIMITER"])?;
        let text = |key, default: &str| options.get(key).unwrap_or(default).to_string();
        let trims = |key| options.get(key).map(|_| options.flag(key, false)).transpose();
        Ok(Settings {
            separator: separator(options.get("sep").or(options.get("delimiter")).unwrap_or(","))?,
            quote: options.character("quote", Some(b'"'))?,
            escape: options.character("escape", Some(b'\\'))?,
            formats: Formats::new(options, session_zone)?,
            null: text("nullValue", ""),
            empty: options.get("emptyValue").map(String::from),
            nan: text("nanValue", "NaN"),
            positive_infinity: text("positiveInf", "Inf"),
            negative_infinity: text("negativeInf", "-Inf"),
            trims: [trims("ignoreLeadingWhiteSpace")?, trims("ignoreTrailingWhiteSpace")?],
            prefers_date: options.flag("preferDate", true)?,
            quotes_all: options.flag("quoteAll", false)?,
            escapes_quotes: options.flag("escapeQuotes", true)?,
        })
    }

    /// Drops the white space that the options name; `by_default` is for those that are not set.
    pub fn trimmed<'a>(&self, cell: &'a str, by_default: bool) -> &'a str {
        let [leading, trailing] = self.trims.map(|trims| trims.unwrap_or(by_default));
        let cell = if leading { cell.trim_start_matches(|next| next <= ' ') } else { cell };
        if trailing { cell.trim_end_matches(|next| next <= ' ') } else { cell }
    }
}

/// Reads a separator, in which a tab may be written as `\t`.
fn separator(written: &str) -> Result<String> {
    let (mut separator, mut chars) = (String::new(), written.chars());
    while let Some(next) = chars.next() {
        separator.push(match (next == '\\').then(|| chars.next()) {
            None => next,
            Some(Some('t')) => '\t',
            Some(Some('r')) => '\r',
            Some(Some('b')) => '\u{8}',
            Some(Some('f')) => '\u{c}',
            Some(Some(literal @ ('"' | '\'' | '\\'))) => literal,
            Some(_) => return Err(invalid("sep", written, "free of stray backslashes")),
        });
    }
    if separator.is_empty() { Err(invalid("sep", written, "at least one character")) } else { Ok(separator) }
}
