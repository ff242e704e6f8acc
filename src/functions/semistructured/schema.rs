//! Types that are inferred from values, and their SQL text.

use std::collections::BTreeMap;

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
