//! Text as bytes in a character set, and checks of UTF-8.

use super::Pattern;
use crate::error::{Result, bail, error};
use crate::functions::Definition::Scalar;
use crate::functions::args::OnFailure;
use crate::functions::{Call, Function, Kernel};
use crate::types::Type;

pub const FUNCTIONS: &[Function] = &[
    Function {
        names: &["encode"],
        params: "str, charset",
        doc: "The bytes of a string in US-ASCII, ISO-8859-1, UTF-8, UTF-16, UTF-16BE, UTF-16LE or UTF-32.",
        examples: &[("hex(encode('né', 'ISO-8859-1'))", "6EE9")],
        definition: Scalar(encode),
    },
    Function {
        names: &["decode_charset"],
        params: "bin, charset",
        doc: "",
        examples: &[("decode(x'6EE9', 'ISO-8859-1')", "né")],
        definition: Scalar(decode),
    },
    Function {
        names: &["is_valid_utf8"],
        params: "str",
        doc: "Tests whether bytes are valid UTF-8. A STRING always is.",
        examples: &[("is_valid_utf8(x'6EE9')", "false")],
        definition: Scalar(is_valid_utf8),
    },
    Function {
        names: &["make_valid_utf8"],
        params: "str",
        doc: "Reads bytes as UTF-8, with U+FFFD in place of each malformed sequence.",
        examples: &[("make_valid_utf8(x'6EE9')", "n\u{FFFD}")],
        definition: Scalar(|call| call.coerce_to(&[Type::String]).map(|()| Kernel::identity(Type::String))),
    },
    Function {
        names: &["validate_utf8"],
        params: "str",
        doc: "Reads bytes as UTF-8, and fails if they are malformed.",
        examples: &[("validate_utf8(x'6EC3A9')", "né")],
        definition: Scalar(|call| validate_utf8(call, OnFailure::Raise)),
    },
    Function {
        names: &["try_validate_utf8"],
        params: "str",
        doc: "As `validate_utf8`, with NULL for malformed bytes.",
        examples: &[("try_validate_utf8(x'6EE9')", "NULL")],
        definition: Scalar(|call| validate_utf8(call, OnFailure::Null)),
    },
];

#[derive(Clone, Copy, PartialEq)]
enum Charset {
    /// The code points below a limit, each as one byte.
    Bytes(u32),
    Utf8,
    /// Big-endian, unless a byte order mark says otherwise.
    Utf16,
    Utf16Be,
    Utf16Le,
    Utf32,
}

impl Charset {
    fn named(name: &str) -> Result<Charset> {
        Ok(match name.to_ascii_lowercase().as_str() {
            "us-ascii" => Charset::Bytes(128),
            "iso-8859-1" => Charset::Bytes(256),
            "utf-8" => Charset::Utf8,
            "utf-16" => Charset::Utf16,
            "utf-16be" => Charset::Utf16Be,
            "utf-16le" => Charset::Utf16Le,
            "utf-32" => Charset::Utf32,
            _ => bail!(
                INVALID_PARAMETER_VALUE,
                "'{name}' is none of US-ASCII, ISO-8859-1, UTF-8, UTF-16, UTF-16BE, UTF-16LE and UTF-32"
            ),
        })
    }

    fn encode(self, text: &str, out: &mut Vec<u8>) -> Option<()> {
        match self {
            Charset::Bytes(limit) if text.chars().any(|next| u32::from(next) >= limit) => return None,
            Charset::Bytes(_) => out.extend(text.chars().map(|next| next as u8)),
            Charset::Utf8 => out.extend_from_slice(text.as_bytes()),
            Charset::Utf16 if text.is_empty() => {}
            Charset::Utf16 => out.extend([0xFEFF].into_iter().chain(text.encode_utf16()).flat_map(u16::to_be_bytes)),
            Charset::Utf16Be => out.extend(text.encode_utf16().flat_map(u16::to_be_bytes)),
            Charset::Utf16Le => out.extend(text.encode_utf16().flat_map(u16::to_le_bytes)),
            Charset::Utf32 => out.extend(text.chars().flat_map(|next| u32::from(next).to_be_bytes())),
        }
        Some(())
    }

    fn decode(self, bytes: &[u8], out: &mut String) -> Option<()> {
        match (self, bytes) {
            (Charset::Bytes(limit), _) if bytes.iter().any(|&byte| u32::from(byte) >= limit) => return None,
            (Charset::Bytes(_), _) => out.extend(bytes.iter().map(|&byte| char::from(byte))),
            (Charset::Utf8, _) => out.push_str(str::from_utf8(bytes).ok()?),
            (Charset::Utf16, [0xFF, 0xFE, rest @ ..]) | (Charset::Utf16Le, rest) => {
                utf16(rest, u16::from_le_bytes, out)?
            }
            (Charset::Utf16, [0xFE, 0xFF, rest @ ..] | rest) | (Charset::Utf16Be, rest) => {
                utf16(rest, u16::from_be_bytes, out)?
            }
            (Charset::Utf32, [0xFF, 0xFE, 0, 0, rest @ ..]) => utf32(rest, u32::from_le_bytes, out)?,
            (Charset::Utf32, [0, 0, 0xFE, 0xFF, rest @ ..] | rest) => utf32(rest, u32::from_be_bytes, out)?,
        }
        Some(())
    }
}

fn utf16(bytes: &[u8], unit: fn([u8; 2]) -> u16, out: &mut String) -> Option<()> {
    let (units, []) = bytes.as_chunks() else { return None };
    char::decode_utf16(units.iter().copied().map(unit)).try_for_each(|next| next.ok().map(|next| out.push(next)))
}

fn utf32(bytes: &[u8], unit: fn([u8; 4]) -> u32, out: &mut String) -> Option<()> {
    let (units, []) = bytes.as_chunks() else { return None };
    units.iter().try_for_each(|&next| char::from_u32(unit(next)).map(|next| out.push(next)))
}

fn encode(call: &mut Call) -> Result<Kernel> {
    call.coerce_to(&[Type::String])?;
    let charset = Pattern::new(call, 1, Charset::named);
    Ok(Kernel::strict(Type::Binary, move |args| {
        let (texts, mut charsets) = (args.strings(0), charset.reader(args));
        args.write_binaries(|row, out| match charsets.at(row)?.encode(texts.at(row), out) {
            Some(()) => Ok(true),
            None => bail!(
                MALFORMED_CHARACTER_CODING,
                "'{}' cannot be encoded in {}",
                texts.at(row),
                args.strings(1).at(row)
            ),
        })
    }))
}

fn decode(call: &mut Call) -> Result<Kernel> {
    call.coerce_to(&[Type::Binary, Type::String])?;
    let charset = Pattern::new(call, 1, Charset::named);
    Ok(Kernel::strict(Type::String, move |args| {
        let (values, mut charsets) = (args.binaries(0), charset.reader(args));
        args.write_strings(|row, out| match charsets.at(row)?.decode(values.at(row), out) {
            Some(()) => Ok(true),
            None => bail!(MALFORMED_CHARACTER_CODING, "the bytes are not valid {}", args.strings(1).at(row)),
        })
    }))
}

/// Casts an argument to the bytes of its text, unless it is a BINARY.
fn text_bytes(call: &mut Call) -> Result<()> {
    call.coerce_to(&[super::text_type(call, [0])])?;
    call.coerce_to(&[Type::Binary])
}

fn is_valid_utf8(call: &mut Call) -> Result<Kernel> {
    text_bytes(call)?;
    let kernel = Kernel::strict(Type::Boolean, |args| {
        let values = args.binaries(0);
        args.map(|row| Ok(str::from_utf8(values.at(row)).is_ok()))
    });
    Ok(kernel.never_fails())
}

fn validate_utf8(call: &mut Call, on_failure: OnFailure) -> Result<Kernel> {
    text_bytes(call)?;
    let kernel = Kernel::strict(Type::String, move |args| {
        let values = args.binaries(0);
        let malformed = |row| error!(INVALID_UTF8_STRING, "'{}' is not valid UTF-8", values.at(row).escape_ascii());
        args.try_map(on_failure, |row| str::from_utf8(values.at(row)).ok(), malformed)
    });
    Ok(kernel.failing(on_failure))
}
