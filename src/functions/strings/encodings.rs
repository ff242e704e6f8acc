//! Bytes as text: Base64, Base32 and hexadecimal.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;

use crate::error::{Result, bail};
use crate::functions::Definition::Scalar;
use crate::functions::args::OnFailure;
use crate::functions::{Call, Function, Kernel};
use crate::types::Type;

pub const FUNCTIONS: &[Function] = &[
    Function {
        names: &["base64"],
        params: "bin",
        doc: "Encodes bytes in Base64, with a line break after every 76 characters.",
        examples: &[("base64('zeo!')", "emVvIQ==")],
        definition: Scalar(|call| encoder(call, write_base64)),
    },
    Function {
        names: &["unbase64"],
        params: "str",
        doc: "Decodes Base64, skipping characters outside its alphabet.",
        examples: &[("unbase64('emVvIQ==')", "zeo!")],
        definition: Scalar(|call| decoder(call, "base64", read_base64, OnFailure::Raise)),
    },
    Function {
        names: &["to_base32"],
        params: "bin",
        doc: "Encodes bytes in Base32.",
        examples: &[("to_base32('zeo')", "PJSW6===")],
        definition: Scalar(|call| encoder(call, write_base32)),
    },
    Function {
        names: &["from_base32"],
        params: "str",
        doc: "Decodes Base32, skipping characters outside its alphabet.",
        examples: &[("from_base32('PJSW6===')", "zeo")],
        definition: Scalar(|call| decoder(call, "base32", read_base32, OnFailure::Null)),
    },
    Function {
        names: &["to_binary"],
        params: "str, fmt='hex'",
        doc: "The bytes that a string stands for in `hex`, `base64` or `utf-8`.",
        examples: &[("to_binary('7a65')", "ze"), ("to_binary('emU=', 'base64')", "ze")],
        definition: Scalar(|call| to_binary(call, OnFailure::Raise)),
    },
    Function {
        names: &["try_to_binary"],
        params: "str, fmt='hex'",
        doc: "As `to_binary`, with NULL for malformed text or an unknown format.",
        examples: &[("try_to_binary('7g')", "NULL")],
        definition: Scalar(|call| to_binary(call, OnFailure::Null)),
    },
];

/// Appends what a text stands for, and returns false if it is malformed.
type Read = fn(&str, &mut Vec<u8>) -> bool;

pub(super) fn encoder(call: &mut Call, write: impl Fn(&[u8], &mut String) + Send + Sync + 'static) -> Result<Kernel> {
    call.coerce_to(&[Type::Binary])?;
    let kernel = Kernel::strict(Type::String, move |args| {
        let values = args.binaries(0);
        args.print(|row, out| write(values.at(row), out))
    });
    Ok(kernel.never_fails())
}

fn decoder(call: &mut Call, format: &str, read: Read, on_failure: OnFailure) -> Result<Kernel> {
    call.coerce_to(&[Type::String])?;
    let format = format.to_string();
    let kernel = Kernel::strict(Type::Binary, move |args| {
        let texts = args.strings(0);
        args.write_binaries(|row, out| match read(texts.at(row), out) {
            false if on_failure == OnFailure::Raise => {
                bail!(CONVERSION_INVALID_INPUT, "'{}' is not valid {format}; `try_to_binary` gives NULL", texts.at(row))
            }
            is_read => Ok(is_read),
        })
    });
    Ok(kernel.failing(on_failure))
}

fn to_binary(call: &mut Call, on_failure: OnFailure) -> Result<Kernel> {
    call.coerce(1, &Type::String)?;
    let Some(format) = call.require_constant(1)?.as_str().map(str::to_lowercase) else {
        return Ok(Kernel::null(Type::Binary));
    };
    let read: Read = match format.as_str() {
        "hex" => read_hex,
        "base64" => read_strict_base64,
        "utf-8" | "utf8" => |text, out| {
            out.extend_from_slice(text.as_bytes());
            true
        },
        _ if on_failure == OnFailure::Null => return Ok(Kernel::null(Type::Binary)),
        _ => bail!(DATATYPE_MISMATCH, "the format of `to_binary` must be hex, base64 or utf-8, but is '{format}'"),
    };
    decoder(call, &format, read, on_failure)
}

/// Writes Base64 as MIME does, in lines.
pub fn write_base64(bytes: &[u8], out: &mut String) {
    for (index, line) in bytes.chunks(57).enumerate() {
        out.push_str(if index > 0 { "\r\n" } else { "" });
        STANDARD.encode_string(line, out);
    }
}

/// Packs digits of `width` bits into bytes, and gives the number of digits.
fn pack(digits: impl Iterator<Item = u8>, width: usize, out: &mut Vec<u8>) -> usize {
    let (mut bits, mut count) = (0u16, 0);
    for digit in digits {
        (bits, count) = (bits << width | u16::from(digit), count + 1);
        let spare = count * width % 8;
        if spare < width {
            out.push((bits >> spare) as u8);
        }
    }
    count
}

/// Reads as Java's MIME decoder does: padding is optional, but if present it must be whole and last.
fn read_base64(text: &str, out: &mut Vec<u8>) -> bool {
    if STANDARD.decode_vec(text, out).is_ok() {
        return true;
    }
    out.clear();
    let digit =
        |byte: u8| base64::alphabet::STANDARD.as_str().bytes().position(|known| known == byte).map(|digit| digit as u8);
    let (digits, padding) = text.split_at(text.find('=').unwrap_or(text.len()));
    let last_group = pack(digits.bytes().filter_map(digit), 6, out) % 4;
    let is_padded = last_group >= 2
        && padding.starts_with(&"=="[last_group - 2..])
        && !padding.starts_with(&"==="[last_group - 2..]);
    last_group != 1 && (padding.is_empty() || is_padded) && !padding.bytes().any(|byte| digit(byte).is_some())
}

/// As [`read_base64`], skipping only white space.
fn read_strict_base64(text: &str, out: &mut Vec<u8>) -> bool {
    let is_digit =
        |byte: u8| byte.is_ascii_alphanumeric() || byte.is_ascii_whitespace() || byte == b'+' || byte == b'/';
    text.trim_ascii_end().trim_end_matches('=').bytes().all(is_digit) && read_base64(text, out)
}

/// An odd number of digits starts with half a byte.
fn read_hex(text: &str, out: &mut Vec<u8>) -> bool {
    let digits = text.chars().map_while(|digit| digit.to_digit(16)).map(|digit| digit as u8);
    let padding = text.len() % 2;
    pack(std::iter::repeat_n(0, padding).chain(digits), 4, out) == text.len() + padding
}

const BASE32: &[u8; 32] = b"ABCDEFGHIJKLMNOPQRSTUVWXYZ234567";

fn write_base32(bytes: &[u8], out: &mut String) {
    for group in bytes.chunks(5) {
        let bits = group.iter().fold(0u64, |bits, &byte| bits << 8 | u64::from(byte)) << (8 * (5 - group.len()));
        let digit = |place: usize| {
            if place * 5 < group.len() * 8 { BASE32[(bits >> (35 - 5 * place)) as usize & 31] } else { b'=' }
        };
        out.extend((0..8).map(digit).map(char::from));
    }
}

fn read_base32(text: &str, out: &mut Vec<u8>) -> bool {
    let digit = |byte: u8| BASE32.iter().position(|&known| known == byte.to_ascii_uppercase()).map(|digit| digit as u8);
    pack(text.bytes().take_while(|&byte| byte != b'=').filter_map(digit), 5, out);
    true
}
