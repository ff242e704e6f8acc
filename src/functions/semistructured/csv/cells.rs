//! The text of cells as typed values.

use arrow::array::ArrayRef;

use super::super::column::{Leaves, Value, holds};
use super::super::formats::Temporal;
use super::super::schema::{self, written_decimal};
use super::Settings;
use crate::functions::text;
use crate::types::Type;

/// Builds a column from cells that have lost their quotes.
pub struct Cells<'a> {
    ty: Type,
    settings: &'a Settings,
    temporal: Temporal,
    values: Leaves,
}

impl<'a> Cells<'a> {
    /// See [`Cells::reads`] for the types.
    pub fn new(ty: &Type, settings: &'a Settings) -> Cells<'a> {
        Cells { ty: ty.clone(), settings, temporal: settings.formats.of(ty), values: Leaves::new(ty) }
    }

    pub fn reads(ty: &Type) -> bool {
        !ty.is_nested() && !matches!(ty, Type::Variant | Type::CalendarInterval)
    }

    /// Appends a cell, which is NULL if it equals `nullValue`. If the type has no such value, it appends NULL and
    /// returns false.
    #[inline]
    pub fn push(&mut self, cell: &str) -> bool {
        let is_null = cell == self.settings.null;
        let value = if is_null { None } else { self.value(cell) };
        match value {
            Some(value) => self.values.push(value),
            None => self.values.push_null(),
        }
        is_null || value.is_some()
    }

    #[inline(always)]
    fn value<'b>(&self, cell: &'b str) -> Option<Value<'b>> {
        match self.ty {
            Type::String | Type::Char(_) | Type::Varchar(_) => Some(Value::Text(cell)),
            Type::Binary => Some(Value::Bytes(cell.as_bytes())),
            Type::TinyInt | Type::SmallInt | Type::Int | Type::BigInt => {
                cell.parse().ok().filter(|&value| holds(&self.ty, value)).map(Value::Integer)
            }
            Type::Double => floating(cell, text::parse_double(cell), self.settings).map(Value::Floating),
            Type::Float => floating(cell, text::parse_float(cell).map(f64::from), self.settings).map(Value::Floating),
            Type::Decimal(precision, scale) => text::parse_decimal(cell, precision, scale)
                .or_else(|| text::parse_decimal(&cell.replace(',', ""), precision, scale))
                .map(Value::Decimal),
            Type::Boolean => boolean(cell).map(|value| Value::Integer(value.into())),
            _ => self.temporal.parse(cell).map(Value::Integer),
        }
    }

    pub fn push_null(&mut self) {
        self.values.push_null();
    }

    pub fn finish(self) -> ArrayRef {
        self.values.finish()
    }
}

fn boolean(cell: &str) -> Option<bool> {
    let is_true = cell.eq_ignore_ascii_case("true");
    (is_true || cell.eq_ignore_ascii_case("false")).then_some(is_true)
}

/// `parsed` is what `CAST` makes of the cell, which knows more words for what is not finite than CSV does.
#[inline]
fn floating(cell: &str, parsed: Option<f64>, settings: &Settings) -> Option<f64> {
    let is_java_word = || matches!(cell.trim().trim_start_matches(['+', '-']), "NaN" | "Infinity");
    match parsed {
        _ if cell == settings.nan => Some(f64::NAN),
        _ if cell == settings.positive_infinity => Some(f64::INFINITY),
        _ if cell == settings.negative_infinity => Some(f64::NEG_INFINITY),
        _ => parsed
            .filter(|value| value.is_finite() || is_java_word() || cell.contains(|next: char| next.is_ascii_digit())),
    }
}

/// The least type that holds two inferred ones. A column that is still VOID at the end is a STRING.
pub fn merge(left: &Type, right: &Type) -> Type {
    schema::merge(left, right, &Type::String)
}

/// Infers types from cells.
pub struct Inference<'a> {
    settings: &'a Settings,
    date: Temporal,
    timestamp: Temporal,
}

impl<'a> Inference<'a> {
    pub fn new(settings: &'a Settings) -> Inference<'a> {
        Inference { settings, date: settings.formats.of(&Type::Date), timestamp: settings.formats.of(&Type::Timestamp) }
    }

    /// The type of a column after one more cell. It starts as VOID.
    pub fn widen(&self, so_far: &Type, cell: &str) -> Type {
        if cell.is_empty() || cell == self.settings.null || *so_far == Type::String {
            return so_far.clone();
        }
        merge(so_far, &self.type_of(cell))
    }

    fn type_of(&self, cell: &str) -> Type {
        let is_whole_date =
            || self.date.has_pattern() || matches!(cell.as_bytes(), [_, _, _, _, b'-', _, _, b'-', _, _]);
        if let Ok(integer) = cell.parse::<i64>() {
            if holds(&Type::Int, integer) { Type::Int } else { Type::BigInt }
        } else if let Some((precision, 0)) = written_decimal(cell) {
            Type::Decimal(precision, 0)
        } else if floating(cell, text::parse_double(cell), self.settings).is_some() {
            Type::Double
        } else if self.settings.prefers_date && is_whole_date() && self.date.parse(cell).is_some() {
            Type::Date
        } else if text::parse_time(cell).is_some() {
            Type::Time(6)
        } else if self.timestamp.parse(cell).is_some() {
            Type::Timestamp
        } else if boolean(cell).is_some() {
            Type::Boolean
        } else {
            Type::String
        }
    }
}
