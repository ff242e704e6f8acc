//! JSON as Spark reads and writes it.

mod decoder;
mod functions;
mod infer;
mod parser;
mod path;
mod writer;

pub use decoder::{Decoder, Outcome};
pub(super) use functions::FUNCTIONS;
pub use functions::json_tuple;
pub use infer::Inferred;
use jiff::tz::TimeZone;
pub(super) use parser::{MAX_DEPTH, real_value};
pub use parser::{Malformed, Parsed, Parser, Syntax, Token};
pub(super) use writer::{write_base64_string, write_floating, write_members};
pub use writer::{write_string, writer};

use super::Formats;
use crate::error::Result;
use crate::options::Options;

/// The options that say how JSON is read and written.
#[derive(Clone)]
pub struct Settings {
    pub syntax: Syntax,
    pub formats: Formats,
    /// Whether an integer counts as a DOUBLE only if that keeps its digits. Spark rounds it.
    pub keeps_digits: bool,
    primitives_as_string: bool,
    prefers_decimal: bool,
    infers_timestamps: bool,
    drops_null_fields: bool,
    writes_null_fields: bool,
    sorts_keys: bool,
    pretty: bool,
}

impl Settings {
    pub fn new(options: &Options, session_zone: &TimeZone) -> Result<Settings> {
        options.require("writeNonAsciiCharacterAsCodePoint", &["false"])?;
        let syntax = Syntax {
            single_quotes: options.flag("allowSingleQuotes", true)?,
            comments: options.flag("allowComments", false)?,
            unquoted_names: options.flag("allowUnquotedFieldNames", false)?,
            leading_zeros: options.flag("allowNumericLeadingZeros", false)?,
            non_numeric_numbers: options.flag("allowNonNumericNumbers", true)?,
            any_escape: options.flag("allowBackslashEscapingAnyCharacter", false)?,
            control_characters: options.flag("allowUnquotedControlChars", false)?,
        };
        Ok(Settings {
            syntax,
            formats: Formats::new(options, session_zone)?,
            keeps_digits: false,
            primitives_as_string: options.flag("primitivesAsString", false)?,
            prefers_decimal: options.flag("prefersDecimal", false)?,
            infers_timestamps: options.flag("inferTimestamp", false)?,
            drops_null_fields: options.flag("dropFieldIfAllNull", false)?,
            writes_null_fields: !options.flag("ignoreNullFields", true)?,
            sorts_keys: options.flag("sortKeys", false)?,
            pretty: options.flag("pretty", false)?,
        })
    }
}
