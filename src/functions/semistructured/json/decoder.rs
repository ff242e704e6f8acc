//! JSON values into a column of a given type.

use arrow::array::{ArrayRef, NullBufferBuilder};
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use hashbrown::HashMap;

use super::super::column::{Leaves, Value, holds};
use super::super::formats::Temporal;
use super::super::variant;
use super::infer::double_keeps;
use super::writer::copy_value;
use super::{Malformed, Parsed, Parser, Settings, Token, real_value};
use crate::error::Result;
use crate::functions::collections::{Rows, check_elements, element_layout, has_room, struct_array};
use crate::functions::text;
use crate::types::{Field, Type};

/// How well a value fitted its type, from best to worst.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Outcome {
    Exact,
    /// The value, or a part of it, is of another type, and became NULL.
    Mismatch,
    /// The text is not JSON. The value became NULL, and the parser can go no further.
    Malformed,
}

/// Builds a column from JSON values. Keys that the type lacks are skipped.
pub struct Decoder {
    column: Column,
    scratch: Scratch,
}

#[derive(Default)]
struct Scratch {
    text: String,
    bytes: Vec<u8>,
    skipped_key: bool,
    keeps_digits: bool,
    /// How many values a column had when they became too many.
    excess: usize,
}

impl Decoder {
    /// The keys of any map in `ty` must be strings. See [`Decoder::reads`].
    pub fn new(ty: &Type, settings: &Settings) -> Decoder {
        let scratch = Scratch { keeps_digits: settings.keeps_digits, ..Scratch::default() };
        Decoder { column: Column::new(ty, settings), scratch }
    }

    pub fn reads(ty: &Type) -> bool {
        !ty.contains(&|ty| matches!(ty, Type::Map(key, _) if !key.is_string()))
    }

    /// Appends one row for the parser's next value. The fields of a NULL struct are NULL too.
    #[inline]
    pub fn push(&mut self, parser: &mut Parser) -> Outcome {
        let rows = self.column.rows;
        let token = parser.token();
        let read = token.and_then(|token| match (&mut self.column.parts, token) {
            // Spark takes a lone object for an array of one.
            (Parts::Array(ends, elements), Token::Object) if matches!(elements.parts, Parts::Struct(_)) => {
                let fit = elements.read_rest(parser, token, &mut self.scratch)?;
                ends.push((elements.rows, true));
                self.column.rows += 1;
                Ok(fit)
            }
            _ => self.column.read_rest(parser, token, &mut self.scratch),
        });
        match read {
            Ok(Fit::Exact) => Outcome::Exact,
            Ok(_) => Outcome::Mismatch,
            Err(_) => {
                self.column.truncate(rows);
                self.column.push_null();
                Outcome::Malformed
            }
        }
    }

    pub fn push_null(&mut self) {
        self.column.push_null();
    }

    /// Whether any object so far had a key that its struct lacks.
    pub fn has_skipped_key(&self) -> bool {
        self.scratch.skipped_key
    }

    pub fn finish(self) -> Result<ArrayRef> {
        check_elements(self.scratch.excess)?;
        self.column.finish()
    }
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Fit {
    Exact,
    /// A field of a struct in the value became NULL.
    Partial,
    /// The value became NULL, and so does an array or a map that holds it.
    Misfit,
}

struct Column {
    ty: Type,
    /// Complete rows. After malformed text the parts may hold more, until they are truncated.
    rows: usize,
    /// How many values each row takes, even if its text is only `{}`.
    width: usize,
    parts: Parts,
}

#[expect(clippy::large_enum_variant, reason = "there is one for each column, and a box would slow each value")]
enum Parts {
    Leaves(Leaves, Temporal),
    Array(Ends, Box<Column>),
    Map(Ends, Leaves, Box<Column>),
    Struct(Fields),
}

/// For each row, the number of elements up to its end, and whether it is not NULL.
type Ends = Vec<(usize, bool)>;

struct Fields {
    columns: Vec<Column>,
    positions: HashMap<String, usize>,
    /// The keys of an earlier object, in order, with their fields. Most objects repeat them, which saves hashing.
    layout: Vec<(String, Option<usize>)>,
    nulls: NullBufferBuilder,
}

impl Column {
    fn new(ty: &Type, settings: &Settings) -> Column {
        let parts = match ty {
            Type::Array(element) => Parts::Array(Vec::new(), Box::new(Column::new(element, settings))),
            Type::Map(_, value) => {
                Parts::Map(Vec::new(), Leaves::new(&Type::String), Box::new(Column::new(value, settings)))
            }
            Type::Struct(fields) => Parts::Struct(Fields::new(fields, settings)),
            _ => Parts::Leaves(Leaves::new(ty), settings.formats.of(ty)),
        };
        let width = match &parts {
            Parts::Struct(fields) => fields.columns.iter().map(|column| column.width).sum(),
            _ => 1,
        };
        Column { ty: ty.clone(), rows: 0, width, parts }
    }

    /// As [`Column::read`] for an element of an array or a map, of which a row can have any number.
    #[inline(always)]
    fn read_element(&mut self, parser: &mut Parser, scratch: &mut Scratch) -> Parsed<Fit> {
        if !has_room(self.rows * self.width) {
            scratch.excess = self.rows * self.width;
            return Err(Malformed);
        }
        self.read(parser, scratch)
    }

    #[inline(always)]
    fn read(&mut self, parser: &mut Parser, scratch: &mut Scratch) -> Parsed<Fit> {
        let token = parser.token()?;
        self.read_rest(parser, token, scratch)
    }

    #[inline(always)]
    fn read_rest(&mut self, parser: &mut Parser, token: Token, scratch: &mut Scratch) -> Parsed<Fit> {
        let common = match (&self.ty, token) {
            (Type::String, Token::String(quoted)) => Some(Value::Text(quoted.text(&mut scratch.text))),
            (Type::BigInt, Token::Integer(digits)) => digits.parse().ok().map(Value::Integer),
            (Type::Double, Token::Real(number)) => real_value(number).map(Value::Floating),
            _ => None,
        };
        if let (Some(value), Parts::Leaves(leaves, _)) = (common, &mut self.parts) {
            leaves.push(value);
            self.rows += 1;
            return Ok(Fit::Exact);
        }
        self.read_any(parser, token, scratch)
    }

    fn read_any(&mut self, parser: &mut Parser, token: Token, scratch: &mut Scratch) -> Parsed<Fit> {
        let (row, mut fit) = (self.rows, Fit::Exact);
        match (&mut self.parts, token) {
            (_, Token::Null) if self.ty != Type::Variant => {
                self.push_null();
                return Ok(Fit::Exact);
            }
            (Parts::Leaves(leaves, temporal), _) => match leaf(&self.ty, temporal, parser, token, scratch)? {
                Some(value) => leaves.push(value),
                None => fit = Fit::Misfit,
            },
            (Parts::Struct(fields), Token::Object) => fit = fields.read(parser, row, scratch)?,
            (Parts::Array(ends, elements), Token::Array) => {
                while parser.next_element()? {
                    fit = fit.max(elements.read_element(parser, scratch)?);
                }
                ends.push((elements.rows, true));
            }
            (Parts::Map(ends, keys, values), Token::Object) => {
                while let Some(key) = parser.next_key()? {
                    keys.push(Value::Text(key.text(&mut scratch.text)));
                    fit = fit.max(values.read_element(parser, scratch)?);
                }
                ends.push((values.rows, true));
            }
            _ => {
                parser.skip_rest(token)?;
                fit = Fit::Misfit;
            }
        }
        if fit == Fit::Misfit {
            self.truncate(row);
            self.push_null();
        } else {
            self.rows += 1;
        }
        Ok(fit)
    }

    fn push_null(&mut self) {
        self.rows += 1;
        match &mut self.parts {
            Parts::Leaves(leaves, _) => leaves.push_null(),
            Parts::Array(ends, elements) | Parts::Map(ends, _, elements) => ends.push((elements.rows, false)),
            Parts::Struct(fields) => {
                fields.nulls.append_null();
                fields.columns.iter_mut().for_each(Column::push_null);
            }
        }
    }

    fn truncate(&mut self, rows: usize) {
        self.rows = rows;
        let kept_elements = |ends: &mut Ends| {
            ends.truncate(rows);
            ends.last().map_or(0, |&(end, _)| end)
        };
        match &mut self.parts {
            Parts::Leaves(leaves, _) => leaves.truncate(rows),
            Parts::Array(ends, elements) => elements.truncate(kept_elements(ends)),
            Parts::Map(ends, keys, values) => {
                values.truncate(kept_elements(ends));
                keys.truncate(values.rows);
            }
            Parts::Struct(fields) => {
                fields.nulls.truncate(rows);
                fields.columns.iter_mut().for_each(|column| column.truncate(rows));
            }
        }
    }

    fn finish(self) -> Result<ArrayRef> {
        let layout = self.ty.to_arrow();
        let rows = |ends: Ends| Rows::from_ends(ends.len(), |row| Ok(ends[row].1.then_some(ends[row].0)));
        match self.parts {
            Parts::Leaves(leaves, _) => Ok(leaves.finish()),
            Parts::Array(ends, elements) => rows(ends)?.into_array(elements.finish()?, &layout),
            Parts::Map(ends, keys, values) => {
                let (count, columns) = (values.rows, vec![keys.finish(), values.finish()?]);
                rows(ends)?.into_array(struct_array(element_layout(&layout), columns, None, count)?, &layout)
            }
            Parts::Struct(mut fields) => {
                let columns = fields.columns.into_iter().map(Column::finish).collect::<Result<_>>()?;
                struct_array(&layout, columns, fields.nulls.finish(), self.rows)
            }
        }
    }
}

impl Fields {
    fn new(fields: &[Field], settings: &Settings) -> Fields {
        Fields {
            columns: fields.iter().map(|field| Column::new(&field.ty, settings)).collect(),
            positions: fields.iter().zip(0..).map(|(field, position)| (field.name.clone(), position)).collect(),
            layout: Vec::new(),
            nulls: NullBufferBuilder::new(0),
        }
    }

    #[inline(always)]
    fn position(&mut self, place: usize, key: &str) -> Option<usize> {
        match self.layout.get(place) {
            Some((known, position)) if known == key => *position,
            _ => self.learn(place, key),
        }
    }

    fn learn(&mut self, place: usize, key: &str) -> Option<usize> {
        if place == self.layout.len() {
            self.layout.push(Default::default());
        }
        let (known, position) = &mut self.layout[place];
        key.clone_into(known);
        *position = self.positions.get(key).copied();
        *position
    }

    fn read(&mut self, parser: &mut Parser, row: usize, scratch: &mut Scratch) -> Parsed<Fit> {
        let (mut fit, mut place, mut filled) = (Fit::Exact, 0, 0);
        while let Some(key) = parser.next_key()? {
            let position = self.position(place, key.text(&mut scratch.text));
            place += 1;
            let Some(column) = position.map(|position| &mut self.columns[position]) else {
                scratch.skipped_key = true;
                parser.skip()?;
                continue;
            };
            if column.rows > row {
                // The last of equal keys counts.
                column.truncate(row);
            } else {
                filled += 1;
            }
            fit = fit.max(column.read(parser, scratch)?);
        }
        if filled < self.columns.len() {
            self.columns.iter_mut().filter(|column| column.rows == row).for_each(Column::push_null);
        }
        self.nulls.append_non_null();
        Ok(fit.min(Fit::Partial))
    }
}

/// Reads the rest of a value for a type that is not nested; `None` if it does not fit.
fn leaf<'a>(
    ty: &Type,
    temporal: &Temporal,
    parser: &mut Parser,
    token: Token<'a>,
    scratch: &'a mut Scratch,
) -> Parsed<Option<Value<'a>>> {
    Ok(match (ty, token) {
        (Type::Variant, _) => {
            scratch.bytes.clear();
            variant::from_json(parser, token, &mut scratch.bytes)?;
            Some(Value::Bytes(&scratch.bytes))
        }
        (_, Token::String(quoted)) => from_string(ty, temporal, quoted.text(&mut scratch.text), &mut scratch.bytes),
        _ if ty.is_string() => {
            scratch.text.clear();
            copy_value(parser, token, &mut scratch.text)?;
            Some(Value::Text(&scratch.text))
        }
        (Type::Boolean, Token::Boolean(value)) => Some(Value::Integer(value.into())),
        (_, Token::Integer(digits)) if ty.is_integer() => {
            digits.parse().ok().filter(|&value| holds(ty, value)).map(Value::Integer)
        }
        (Type::Double, Token::Integer(digits)) if scratch.keeps_digits && !double_keeps(digits) => None,
        (Type::Timestamp, Token::Integer(seconds)) => {
            seconds.parse().ok().and_then(|seconds: i64| seconds.checked_mul(1_000_000)).map(Value::Integer)
        }
        (_, Token::Integer(number) | Token::Real(number)) => from_number(ty, number),
        _ => parser.skip_rest(token).map(|()| None)?,
    })
}

fn from_number(ty: &Type, number: &str) -> Option<Value<'static>> {
    match *ty {
        Type::Float => real_value::<f32>(number).map(|value| Value::Floating(value.into())),
        Type::Double => real_value(number).map(Value::Floating),
        Type::Decimal(precision, scale) => text::parse_decimal(number, precision, scale).map(Value::Decimal),
        _ => None,
    }
}

fn from_string<'a>(ty: &Type, temporal: &Temporal, text: &'a str, bytes: &'a mut Vec<u8>) -> Option<Value<'a>> {
    match ty {
        _ if ty.is_string() => Some(Value::Text(text)),
        Type::Binary => {
            bytes.clear();
            STANDARD.decode_vec(text.trim(), bytes).ok().map(|()| Value::Bytes(bytes))
        }
        Type::Float | Type::Double => matches!(text, "NaN" | "Infinity" | "+Infinity" | "-Infinity" | "+INF" | "-INF")
            .then(|| from_number(ty, text))?,
        Type::Decimal(..) => from_number(ty, &text.replace(',', "")),
        Type::CalendarInterval => text::parse_calendar_interval(text).map(Value::Calendar),
        _ => temporal.parse(text).map(Value::Integer),
    }
}
