//! Types that are inferred from values, and their SQL text.

use std::collections::BTreeMap;

use super::json::{Parser, Syntax};
use super::variant::{self, Node};
use crate::error::{Result, error};
use crate::functions::Context;
use crate::functions::coercion::precision_and_scale;
use crate::functions::text::Cursor;
use crate::types::{Field, MAX_PRECISION, Type};

/// The least type that holds two inferred ones, or `fallback` where they have nothing in common.
pub(super) fn merge(left: &Type, right: &Type, fallback: &Type) -> Type {
    use Type::*;
    match (left, right) {
        _ if left == right => left.clone(),
        (Null, other) | (other, Null) => other.clone(),
        (Int, BigInt) | (BigInt, Int) => BigInt,
        (Float, BigInt) | (BigInt, Float) => Float,
        _ if left.is_numeric() && right.is_numeric() => {
            let Some(((p1, s1), (p2, s2))) = precision_and_scale(left).zip(precision_and_scale(right)) else {
                return Double;
            };
            let (whole, scale) = ((p1 - s1).max(p2 - s2), s1.max(s2));
            if whole + scale > MAX_PRECISION { Double } else { Decimal(whole + scale, scale) }
        }
        (Date, TimestampNtz) | (TimestampNtz, Date) => TimestampNtz,
        (Date | Timestamp | TimestampNtz, Date | Timestamp | TimestampNtz) => Timestamp,
        (Array(left), Array(right)) => Type::array(merge(left, right, fallback)),
        (Struct(left), Struct(right)) => {
            let mut fields = BTreeMap::new();
            for field in left.iter().chain(right.iter()) {
                let ty = fields.entry(&field.name).or_insert(Null);
                *ty = merge(ty, &field.ty, fallback);
            }
            Struct(fields.into_iter().map(|(name, ty)| Field::new(name, ty)).collect())
        }
        _ => fallback.clone(),
    }
}

/// The precision and scale that a number without an exponent has as it is written, if a DECIMAL can have them.
pub(super) fn written_decimal(number: &str) -> Option<(u8, u8)> {
    let mut cursor = Cursor { rest: number };
    cursor.sign();
    let whole = cursor.digits();
    let fraction = if cursor.eat(b'.') { cursor.digits() } else { "" };
    let precision = (whole.trim_start_matches('0').len() + fraction.len()).max(1);
    let is_decimal = cursor.is_done() && whole.len() + fraction.len() > 0 && precision <= MAX_PRECISION.into();
    is_decimal.then_some((precision as u8, fraction.len() as u8))
}

/// A type as `schema_of_json` prints it. `record` is the keyword for a struct.
pub(super) fn type_sql(ty: &Type, record: &str) -> String {
    match ty {
        Type::Array(element) => format!("ARRAY<{}>", type_sql(element, record)),
        Type::Struct(fields) => {
            let field = |field: &Field| format!("{}: {}", quoted_if_needed(&field.name), type_sql(&field.ty, record));
            format!("{record}<{}>", fields.iter().map(field).collect::<Vec<_>>().join(", "))
        }
        _ => ty.to_string().to_uppercase(),
    }
}

fn quoted_if_needed(name: &str) -> String {
    let is_word = name.starts_with(|first: char| !first.is_ascii_digit())
        && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_');
    if is_word { name.to_string() } else { format!("`{}`", name.replace('`', "``")) }
}

/// Reads the schema argument of a function: SQL, or the JSON that Spark's `schema.json()` gives.
pub(super) fn parse_schema(text: &str, context: &Context) -> Result<Type> {
    if !text.trim_start().starts_with('{') {
        // The error's place is in `text`, not in the statement.
        return (context.parse_type)(text).map_err(|error| error.moved_to(Default::default()));
    }
    let (mut parser, mut bytes) = (Parser::new(text, Syntax::default()), Vec::new());
    let parsed = parser.token().and_then(|token| variant::from_json(&mut parser, token, &mut bytes));
    let ty = parsed.ok().and_then(|()| described_type(Node::read(&bytes), context));
    ty.ok_or_else(|| error!(INVALID_SCHEMA, "the JSON does not describe a type"))
}

fn described_type(description: Node, context: &Context) -> Option<Type> {
    let entries = match description {
        Node::String(name) => return (context.parse_type)(name).ok(),
        Node::Object(entries) => entries,
        _ => return None,
    };
    let part = |key| described_type(entries.get(key)?, context);
    let field = |field| {
        let Node::Object(field) = field else { return None };
        let Node::String(name) = field.get("name")? else { return None };
        Some(Field::new(name, described_type(field.get("type")?, context)?))
    };
    match (entries.get("type")?, entries.get("fields")) {
        (Node::String("array"), _) => part("elementType").map(Type::array),
        (Node::String("map"), _) => Some(Type::map(part("keyType")?, part("valueType")?)),
        (Node::String("struct"), Some(Node::Array(fields))) => {
            fields.map(field).collect::<Option<_>>().map(Type::Struct)
        }
        _ => None,
    }
}
