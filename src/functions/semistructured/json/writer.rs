//! Values as JSON text.

use std::fmt::Write;

use arrow::array::{Array, ArrayRef, AsArray};
use base64::Engine;

use super::super::{printers, variant};
use super::parser::string_stops;
use super::{Parsed, Parser, Settings, Syntax, Token, real_value};
use crate::functions::datetime::Zone;
use crate::functions::text::{self, Printer, is_too_long};
use crate::types::{Field, Type};
use crate::vector::Native;

/// Picks the way to write `array` once, for all its rows.
pub fn writer<'a>(array: &'a ArrayRef, ty: &'a Type, settings: &'a Settings) -> Printer<'a> {
    let write = nullable(array, ty, settings);
    if !settings.pretty {
        return write;
    }
    Box::new(move |row, out| {
        let mut compact = String::new();
        write(row, &mut compact);
        let mut parser = Parser::new(&compact, Syntax::default());
        let start = out.len();
        if indent(&mut parser, &compact, 0, out).is_err() {
            // It is nested too deeply to be parsed.
            out.replace_range(start.., &compact);
        }
    })
}

fn nullable<'a>(array: &'a ArrayRef, ty: &'a Type, settings: &'a Settings) -> Printer<'a> {
    let write = present(array, ty, settings);
    match array.logical_nulls() {
        Some(nulls) => {
            Box::new(move |row, out| if nulls.is_null(row) { out.push_str("null") } else { write(row, out) })
        }
        None => write,
    }
}

fn present<'a>(array: &'a ArrayRef, ty: &'a Type, settings: &'a Settings) -> Printer<'a> {
    match ty {
        Type::String | Type::Char(_) | Type::Varchar(_) => {
            let texts = array.as_string_view();
            Box::new(|row, out| write_string(texts.value(row), out))
        }
        Type::Binary => {
            let values = array.as_binary_view();
            Box::new(|row, out| write_base64_string(values.value(row), out))
        }
        Type::Variant => {
            let (values, zone) = (array.as_binary_view(), Zone::new(settings.formats.time_zone()));
            Box::new(move |row, out| variant::write_json(values.value(row), &zone, out))
        }
        Type::Float => {
            let values = f32::values(array);
            Box::new(|row, out| write_floating(values[row], text::write_float, out))
        }
        Type::Double => {
            let values = f64::values(array);
            Box::new(|row, out| write_floating(values[row], text::write_double, out))
        }
        Type::Array(element) => {
            let lists = array.as_list::<i32>();
            let (offsets, element) = (lists.value_offsets(), nullable(lists.values(), element, settings));
            Box::new(move |row, out| {
                write_members(['[', ']'], offsets[row] as usize..offsets[row + 1] as usize, &element, out)
            })
        }
        Type::Map(key, value) => map(array, key, value, settings),
        Type::Struct(fields) => object(array.as_struct().columns(), fields, settings),
        _ if ty.is_numeric() || *ty == Type::Boolean => printers::bare(array, ty, &settings.formats),
        _ => quoted(printers::bare(array, ty, &settings.formats)),
    }
}

fn quoted(print: Printer) -> Printer {
    Box::new(move |row, out| {
        out.push('"');
        let start = out.len();
        print(row, out);
        if string_stops(out, b'"').next(start).is_none() {
            return out.push('"');
        }
        let text = out.split_off(start);
        out.pop();
        write_string(&text, out);
    })
}

#[inline]
pub fn write_members<T>(
    brackets: [char; 2],
    items: impl Iterator<Item = T>,
    write: impl Fn(T, &mut String),
    out: &mut String,
) {
    let start = out.len();
    out.push(brackets[0]);
    for (index, item) in items.enumerate() {
        if is_too_long(out.len() - start) {
            return;
        }
        if index > 0 {
            out.push(',');
        }
        write(item, out);
    }
    out.push(brackets[1]);
}

fn object<'a>(columns: &'a [ArrayRef], fields: &'a [Field], settings: &'a Settings) -> Printer<'a> {
    let mut order: Vec<_> = fields.iter().zip(columns).collect();
    if settings.sorts_keys {
        order.sort_by_key(|(field, _)| &field.name);
    }
    let entry = |(field, column): (&'a Field, &'a ArrayRef)| {
        let mut label = String::new();
        write_string(&field.name, &mut label);
        let omitted = column.logical_nulls().filter(|_| !settings.writes_null_fields);
        (label + ":", omitted, nullable(column, &field.ty, settings))
    };
    let entries: Vec<_> = order.into_iter().map(entry).collect();
    Box::new(move |row, out| {
        let kept = entries.iter().filter(|(_, omitted, _)| omitted.as_ref().is_none_or(|nulls| nulls.is_valid(row)));
        let write = |(label, _, value): &(String, _, Printer), out: &mut String| {
            out.push_str(label);
            value(row, out);
        };
        write_members(['{', '}'], kept, write, out);
    })
}

fn map<'a>(array: &'a ArrayRef, key: &'a Type, value: &'a Type, settings: &'a Settings) -> Printer<'a> {
    let maps = array.as_map();
    let (offsets, value) = (maps.value_offsets(), nullable(maps.values(), value, settings));
    let key = quoted(printers::as_stored(maps.keys(), key));
    Box::new(move |row, out| {
        let entry = |slot: usize, out: &mut String| {
            key(slot, out);
            out.push(':');
            value(slot, out);
        };
        let slots = offsets[row] as usize..offsets[row + 1] as usize;
        if !settings.sorts_keys {
            return write_members(['{', '}'], slots, entry, out);
        }
        let mut slots: Vec<usize> = slots.collect();
        slots.sort_by_cached_key(|&slot| {
            let mut text = String::new();
            key(slot, &mut text);
            text.pop();
            text
        });
        write_members(['{', '}'], slots.into_iter(), entry, out);
    })
}

/// Writes a string in quotes, with the escapes that JSON needs.
pub fn write_string(text: &str, out: &mut String) {
    let (mut stops, mut written) = (string_stops(text, b'"'), 0);
    out.push('"');
    while let Some(stop) = stops.next(written) {
        out.push_str(&text[written..stop]);
        match text.as_bytes()[stop] {
            b'"' => out.push_str("\\\""),
            b'\\' => out.push_str("\\\\"),
            b'\n' => out.push_str("\\n"),
            b'\r' => out.push_str("\\r"),
            b'\t' => out.push_str("\\t"),
            8 => out.push_str("\\b"),
            12 => out.push_str("\\f"),
            control => _ = write!(out, "\\u{control:04X}"),
        }
        written = stop + 1;
    }
    out.push_str(&text[written..]);
    out.push('"');
}

pub fn write_base64_string(bytes: &[u8], out: &mut String) {
    out.push('"');
    base64::engine::general_purpose::STANDARD.encode_string(bytes, out);
    out.push('"');
}

/// Writes a number, in quotes unless it is finite.
pub fn write_floating<T: Copy + Into<f64>>(value: T, write: fn(T, &mut String), out: &mut String) {
    let quote = if value.into().is_finite() { "" } else { "\"" };
    out.push_str(quote);
    write(value, out);
    out.push_str(quote);
}

/// Writes the value that began with `token` again, without spaces and with numbers as Java prints them.
pub(super) fn copy_value(parser: &mut Parser, token: Token, out: &mut String) -> Parsed<()> {
    match token {
        Token::Null => out.push_str("null"),
        Token::Boolean(value) => out.push_str(if value { "true" } else { "false" }),
        Token::Integer(digits) if !digits.trim_start_matches('-').starts_with('0') => out.push_str(digits),
        Token::Integer(digits) => match digits.parse() {
            Ok(value) => text::write_integer(value, out),
            Err(_) => out.push_str(digits),
        },
        Token::Real(number) => write_floating(real_value(number).unwrap_or(f64::NAN), text::write_double, out),
        Token::String(quoted) => write_string(quoted.text(&mut String::new()), out),
        Token::Array => {
            let mut separator = '[';
            while parser.next_element()? {
                out.push(std::mem::replace(&mut separator, ','));
                parser.token().and_then(|token| copy_value(parser, token, out))?;
            }
            out.push_str(if separator == '[' { "[]" } else { "]" });
        }
        Token::Object => {
            let mut separator = '{';
            while let Some(key) = parser.next_key()? {
                out.push(std::mem::replace(&mut separator, ','));
                write_string(key.text(&mut String::new()), out);
                out.push(':');
                parser.token().and_then(|token| copy_value(parser, token, out))?;
            }
            out.push_str(if separator == '{' { "{}" } else { "}" });
        }
    }
    Ok(())
}

/// Lays compact JSON out with a line for each entry of an object.
fn indent(parser: &mut Parser, compact: &str, level: usize, out: &mut String) -> Parsed<()> {
    let (start, mut is_empty) = (parser.position(), true);
    let new_line = |level: usize, out: &mut String| _ = write!(out, "\n{:1$}", "", 2 * level);
    match parser.token()? {
        Token::Array => {
            out.push('[');
            while !is_too_long(out.len()) && parser.next_element()? {
                out.push_str(if std::mem::take(&mut is_empty) { " " } else { ", " });
                indent(parser, compact, level, out)?;
            }
            out.push_str(" ]");
        }
        Token::Object => {
            out.push('{');
            while !is_too_long(out.len())
                && let Some(key) = parser.next_key()?
            {
                out.push_str(if std::mem::take(&mut is_empty) { "" } else { "," });
                new_line(level + 1, out);
                write_string(key.text(&mut String::new()), out);
                out.push_str(" : ");
                indent(parser, compact, level + 1, out)?;
            }
            if is_empty {
                out.push(' ')
            } else {
                new_line(level, out)
            }
            out.push('}');
        }
        _ => out.push_str(&compact[start..parser.position()]),
    }
    Ok(())
}
