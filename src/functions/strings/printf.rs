//! `format_string`, which follows `java.util.Formatter`.

use std::fmt::Write;
use std::iter::repeat_n;

use arrow::array::{Array, ArrayRef, AsArray};

use super::substring::{advance, char_count};
use super::{Pattern, check_length};
use crate::error::{Error, Result, bail, error};
use crate::functions::Definition::Scalar;
use crate::functions::semistructured::as_stored;
use crate::functions::text::{Cursor, Printer};
use crate::functions::{Call, Function, Kernel};
use crate::types::Type;
use crate::vector::Native;

pub const FUNCTIONS: &[Function] = &[Function {
    names: &["format_string", "printf"],
    params: "strfmt, values...",
    doc: "Fills a Java format: `%s` for any value, `%d`, `%x`, `%o` and `%c` for integers, `%f`, `%e` and `%g` for FLOAT \
          and DOUBLE, `%b`, `%n` and `%%`, with positions, flags, widths and precisions.",
    examples: &[
        ("format_string('%-4s|%03d|%,.1f', 'ab', 7, 1234.56D)", "ab  |007|1,234.6"),
        ("printf('%2$s%1$s', 1, 2)", "21"),
    ],
    definition: Scalar(format_string),
}];

enum Piece {
    Literal(String),
    Slot(Slot),
}

/// `%[argument$][flags][width][.precision]conversion`
struct Slot {
    argument: usize,
    flags: Flags,
    width: usize,
    precision: Option<usize>,
    /// In lower case.
    conversion: u8,
    upper: bool,
}

/// A bit for each ASCII character.
#[derive(Clone, Copy)]
struct Flags(u128);

impl Flags {
    fn of(flags: &str) -> Flags {
        Flags(flags.bytes().fold(0, |bits, flag| bits | 1 << flag))
    }

    fn has(self, flag: u8) -> bool {
        self.0 >> flag & 1 == 1
    }
}

fn compile(format: &str, arguments: usize) -> Result<Vec<Piece>> {
    let (mut pieces, mut rest, mut next_argument, mut previous) = (Vec::new(), format, 0.., None);
    while let Some((literal, after)) = rest.split_once('%') {
        pieces.push(Piece::Literal(literal.to_string()));
        let mut cursor = Cursor { rest: after };
        let mut numbered = cursor;
        let number = numbered.number(1, 9).filter(|_| numbered.eat(b'$')).inspect(|_| cursor = numbered);
        let mut slot = slot(&mut cursor).ok_or_else(|| invalid(format, "has a malformed specifier"))?;
        rest = cursor.rest;
        match slot.conversion {
            b'%' | b'n' => {
                let mut literal = String::from(if slot.conversion == b'%' { "%" } else { "\n" });
                slot.justify(0, &mut literal);
                pieces.push(Piece::Literal(literal));
                continue;
            }
            b'a' | b'h' | b't' => {
                return Err(Error::unsupported(format!("`%{}` in a format", char::from(slot.conversion))));
            }
            _ if slot.flags.has(b'<') => {}
            _ => previous = number.map_or_else(|| next_argument.next(), |number| (number as usize).checked_sub(1)),
        }
        slot.argument = previous
            .filter(|&argument| argument < arguments)
            .ok_or_else(|| invalid(format, "names a missing argument"))?;
        pieces.push(Piece::Slot(slot));
    }
    pieces.push(Piece::Literal(rest.to_string()));
    pieces.retain(|piece| !matches!(piece, Piece::Literal(literal) if literal.is_empty()));
    Ok(pieces)
}

fn slot(cursor: &mut Cursor) -> Option<Slot> {
    let flags = Flags::of(cursor.take_while(usize::MAX, |byte| b"-#+ 0,(<".contains(&byte)));
    let width = cursor.number(0, 8)? as usize;
    let precision = if cursor.eat(b'.') { Some(cursor.number(1, 8)? as usize) } else { None };
    let letter = cursor.take_while(1, |byte| b"sSbBcCdoxXeEfgGaAhHtT%n".contains(&byte)).bytes().next()?;
    let conversion = letter.to_ascii_lowercase();
    let allowed = match conversion {
        b'd' | b'g' => "-<+ 0,(",
        b'o' | b'x' => "-<#0",
        b'e' | b'a' => "-<#+ 0(",
        b'f' => "-<#+ 0,(",
        _ => "-<",
    };
    let both = |first, second| flags.has(first) && flags.has(second);
    let is_sound = flags.0 & !Flags::of(allowed).0 == 0
        && !(both(b'+', b' ') || both(b'-', b'0'))
        && (width > 0 || !(flags.has(b'-') || flags.has(b'0')))
        && (precision.is_none() || !b"cdox%n".contains(&conversion));
    is_sound.then_some(Slot { argument: 0, flags, width, precision, conversion, upper: letter != conversion })
}

fn invalid(format: &str, fault: &str) -> Error {
    error!(INVALID_PARAMETER_VALUE, "the format '{format}' {fault}")
}

/// A column of values to format.
struct Argument<'a> {
    array: &'a ArrayRef,
    ty: &'a Type,
    print: Printer<'a>,
}

impl Argument<'_> {
    /// The value of an integer, and its number of bits.
    fn integer(&self, row: usize) -> Option<(i64, u32)> {
        match self.ty {
            Type::TinyInt => Some((i8::values(self.array)[row].into(), 8)),
            Type::SmallInt => Some((i16::values(self.array)[row].into(), 16)),
            Type::Int => Some((i32::values(self.array)[row].into(), 32)),
            Type::BigInt => Some((i64::values(self.array)[row], 64)),
            _ => None,
        }
    }

    fn floating(&self, row: usize) -> Option<f64> {
        match self.ty {
            Type::Float => Some(f32::values(self.array)[row].into()),
            Type::Double => Some(f64::values(self.array)[row]),
            _ => None,
        }
    }
}

impl Slot {
    /// Appends a value; `None` if its type does not fit the conversion.
    fn write(&self, argument: &Argument, row: usize, scratch: &mut String, out: &mut String) -> Option<()> {
        let (start, is_null) = (out.len(), *argument.ty == Type::Null || argument.array.is_null(row));
        scratch.clear();
        match self.conversion {
            b'b' if is_null => out.push_str("false"),
            b'b' if argument.array.as_boolean_opt().is_none() => out.push_str("true"),
            _ if is_null => out.push_str("null"),
            b's' | b'b' => (argument.print)(row, out),
            b'c' => out.push(char::from_u32(argument.integer(row)?.0.try_into().ok()?)?),
            b'd' => {
                let (value, _) = argument.integer(row)?;
                self.write_number(value < 0, "", itoa::Buffer::new().format(value.unsigned_abs()), out);
            }
            b'o' | b'x' => {
                let (value, bits) = argument.integer(row)?;
                let (value, is_octal) = (value as u64 & (u64::MAX >> (64 - bits)), self.conversion == b'o');
                _ = if is_octal { write!(scratch, "{value:o}") } else { write!(scratch, "{value:x}") };
                self.write_number(
                    false,
                    if !self.flags.has(b'#') {
                        ""
                    } else if is_octal {
                        "0"
                    } else {
                        "0x"
                    },
                    scratch,
                    out,
                );
            }
            _ => self.write_floating(argument.floating(row)?, scratch, out),
        }
        if let Some(precision) = self.precision.filter(|_| is_null || matches!(self.conversion, b's' | b'b')) {
            out.truncate(start + advance(&out[start..], precision));
        }
        if self.upper {
            let capitals = out[start..].to_uppercase();
            out.replace_range(start.., &capitals);
        }
        self.justify(start, out);
        Some(())
    }

    /// Pads what was written from `start` on.
    fn justify(&self, start: usize, out: &mut String) {
        let missing = if self.width == 0 { 0 } else { self.width.saturating_sub(char_count(&out[start..])) };
        if missing > 0 {
            out.insert_str(if self.flags.has(b'-') { out.len() } else { start }, &" ".repeat(missing));
        }
    }

    fn signs(&self, is_negative: bool) -> [&'static str; 2] {
        match is_negative {
            true if self.flags.has(b'(') => ["(", ")"],
            true => ["-", ""],
            false if self.flags.has(b'+') => ["+", ""],
            false if self.flags.has(b' ') => [" ", ""],
            false => ["", ""],
        }
    }

    fn write_number(&self, is_negative: bool, prefix: &str, magnitude: &str, out: &mut String) {
        let [before, after] = self.signs(is_negative);
        let grouped = if self.flags.has(b',') { magnitude.bytes().take_while(u8::is_ascii_digit).count() } else { 0 };
        let length = before.len() + prefix.len() + magnitude.len() + grouped.saturating_sub(1) / 3 + after.len();
        out.extend([before, prefix]);
        out.extend(repeat_n('0', if self.flags.has(b'0') { self.width.saturating_sub(length) } else { 0 }));
        for (place, digit) in magnitude[..grouped].chars().enumerate() {
            out.extend((place > 0 && (grouped - place) % 3 == 0).then_some(','));
            out.push(digit);
        }
        out.extend([&magnitude[grouped..], after]);
    }

    fn write_floating(&self, value: f64, scratch: &mut String, out: &mut String) {
        if !value.is_finite() {
            let [before, after] = self.signs(value < 0.0);
            return out.extend(if value.is_nan() { ["", "NaN", ""] } else { [before, "Infinity", after] });
        }
        let (mut digits, precision) = (Digits::of(value), self.precision.unwrap_or(6) as i32);
        let significant = if self.conversion == b'e' { precision + 1 } else { precision.max(1) };
        digits.round(if self.conversion == b'f' { digits.point + precision } else { significant });
        let exponent = digits.point - 1;
        match self.conversion {
            b'f' => digits.write(digits.point, precision, self.flags.has(b'#'), scratch),
            b'g' if (-4..significant).contains(&exponent) => {
                digits.write(digits.point, significant - digits.point, false, scratch)
            }
            _ => {
                digits.write(1, significant - 1, self.flags.has(b'#'), scratch);
                _ = write!(scratch, "e{exponent:+03}");
            }
        }
        self.write_number(value.is_sign_negative(), "", scratch, out);
    }
}

/// The shortest decimal digits of a magnitude. Java rounds these half up, not the exact binary value.
struct Digits {
    value: u64,
    count: i32,
    /// How many digits stand before the point.
    point: i32,
}

impl Digits {
    fn of(number: f64) -> Digits {
        let mut buffer = ryu::Buffer::new();
        let text = buffer.format_finite(number.abs());
        let (mantissa, exponent) = text.split_once('e').unwrap_or((text, "0"));
        let places = mantissa.find('.').map_or(0, |point| mantissa.len() - point - 1) as i32;
        let value =
            mantissa.bytes().filter(u8::is_ascii_digit).fold(0u64, |value, digit| value * 10 + u64::from(digit - b'0'));
        let count = value.checked_ilog10().unwrap_or(0) as i32 + 1;
        Digits { value, count, point: if value == 0 { 1 } else { count - places + exponent.parse().unwrap_or(0) } }
    }

    fn round(&mut self, kept: i32) {
        if kept < self.count {
            let unit = 10u64.checked_pow((self.count - kept) as u32);
            self.value = unit.map_or(0, |unit| (self.value + unit / 2) / unit);
            self.count = self.value.checked_ilog10().unwrap_or(0) as i32 + 1;
            self.point += self.count - kept;
        }
    }

    fn write(&self, point: i32, places: i32, always_point: bool, out: &mut String) {
        let mut buffer = itoa::Buffer::new();
        let digits = buffer.format(self.value).as_bytes();
        let digit = |index: i32| char::from(*digits.get(index as usize).unwrap_or(&b'0'));
        out.extend((0.min(point - 1)..point).map(digit));
        out.extend((places > 0 || always_point).then_some('.'));
        out.extend((point..point + places).map(digit));
    }
}

fn format_string(call: &mut Call) -> Result<Kernel> {
    call.coerce(0, &Type::String)?;
    let types = call.types().split_off(1);
    let count = types.len();
    let format = Pattern::new(call, 0, move |format| compile(format, count));
    Ok(Kernel::lenient(Type::String, move |args| {
        let arrays = (1..=count).map(|index| args.array(index)).collect::<Result<Vec<_>>>()?;
        let argument = |(array, ty)| Argument { array, ty, print: as_stored(array, ty) };
        let arguments: Vec<Argument> = arrays.iter().zip(&types).map(argument).collect();
        let (texts, mut formats, mut scratch) = (args.strings(0), format.reader(args), String::new());
        args.write_strings(|row, out| {
            if texts.is_null(row) {
                return Ok(false);
            }
            for piece in formats.at(row)? {
                match piece {
                    Piece::Literal(literal) => out.push_str(literal),
                    Piece::Slot(slot) if slot.write(&arguments[slot.argument], row, &mut scratch, out).is_some() => {}
                    Piece::Slot(slot) => {
                        let (conversion, ty) = (char::from(slot.conversion), &types[slot.argument]);
                        bail!(INVALID_PARAMETER_VALUE, "`%{conversion}` cannot format a value of type {ty}");
                    }
                }
                check_length(out.len())?;
            }
            Ok(true)
        })
    }))
}
