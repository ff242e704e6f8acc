//! VARIANT from and to JSON text.

use std::fmt::Write;

use super::super::json::{Malformed, Parsed, Parser, Token, real_value};
use super::super::json::{write_base64_string, write_floating, write_members, write_string};
use super::super::schema::written_decimal;
use super::Node;
use super::node::Open;
use crate::functions::datetime::Zone;
use crate::functions::text;

/// Appends the value that began with `token`. An object with two equal keys is malformed.
pub fn from_json(parser: &mut Parser, token: Token, out: &mut Vec<u8>) -> Parsed<()> {
    match token {
        Token::Null => Node::Null.write(out),
        Token::Boolean(value) => Node::Boolean(value).write(out),
        Token::Integer(digits) if let Ok(value) = digits.parse() => Node::Integer(value).write(out),
        Token::Integer(number) | Token::Real(number) => {
            let exact = |(precision, scale)| Some(Node::Decimal(text::parse_decimal(number, precision, scale)?, scale));
            let node = written_decimal(number).and_then(exact).or_else(|| real_value(number).map(Node::Double));
            node.ok_or(Malformed)?.write(out);
        }
        Token::String(quoted) => Node::String(quoted.text(&mut String::new())).write(out),
        Token::Array => {
            let array = Open::array(out);
            while parser.next_element()? {
                parser.token().and_then(|token| from_json(parser, token, out))?;
            }
            array.close(out);
        }
        Token::Object => {
            let object = Open::object(out);
            while let Some(key) = parser.next_key()? {
                Node::String(key.text(&mut String::new())).write(out);
                parser.token().and_then(|token| from_json(parser, token, out))?;
            }
            object.sort_and_close(out).then_some(()).ok_or(Malformed)?;
        }
    }
    Ok(())
}

/// Writes the bytes of a VARIANT as JSON.
pub fn write_json(variant: &[u8], zone: &Zone, out: &mut String) {
    write_node(Node::read(variant), zone, out);
}

pub(super) fn write_node(node: Node, zone: &Zone, out: &mut String) {
    match node {
        Node::Null => out.push_str("null"),
        Node::Boolean(value) => out.push_str(if value { "true" } else { "false" }),
        Node::Integer(value) => text::write_integer(value, out),
        Node::Float(value) => write_floating(value, text::write_float, out),
        Node::Double(value) => write_floating(value, text::write_double, out),
        Node::Decimal(digits, scale) => text::write_decimal(digits, scale, out),
        Node::Date(days) => in_quotes(out, |out| text::write_date(days, out)),
        Node::TimestampNtz(micros) => in_quotes(out, |out| text::write_timestamp(micros, &Zone::UTC, out)),
        Node::Timestamp(micros) => in_quotes(out, |out| {
            text::write_timestamp(micros, zone, out);
            let minutes = zone.offset(micros) / 60_000_000;
            _ = write!(
                out,
                "{}{:02}:{:02}",
                if minutes < 0 { '-' } else { '+' },
                minutes.abs() / 60,
                minutes.abs() % 60
            );
        }),
        Node::String(text) => write_string(text, out),
        Node::Binary(bytes) => write_base64_string(bytes, out),
        Node::Array(elements) => {
            write_members(['[', ']'], elements, |element, out| write_node(element, zone, out), out)
        }
        Node::Object(entries) => {
            let write_entry = |(key, value), out: &mut String| {
                write_string(key, out);
                out.push(':');
                write_node(value, zone, out);
            };
            write_members(['{', '}'], entries, write_entry, out);
        }
    }
}

fn in_quotes(out: &mut String, write: impl FnOnce(&mut String)) {
    out.push('"');
    write(out);
    out.push('"');
}
