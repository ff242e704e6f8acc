//! Values as text, and text as values.

mod parse_datetime;
mod parse_interval;
mod parse_number;
mod write_datetime;
mod write_number;

use arrow::array::{Array, ArrayRef, AsArray};
use arrow::datatypes::IntervalMonthDayNano;
use jiff::tz::TimeZone;

pub use parse_datetime::{parse_date, parse_time, parse_timestamp, parse_timestamp_ntz};
pub use parse_interval::{interval_literal, parse_calendar_interval, parse_interval};
pub use parse_number::{parse_boolean, parse_decimal, parse_double, parse_float, parse_integer};
pub use write_datetime::{write_calendar_interval, write_date, write_interval, write_time, write_timestamp};
pub use write_number::{DIGIT_PAIRS, write_decimal, write_double, write_float, write_integer, write_padded};

use super::args::check_length;
use super::datetime::Zone;
use super::semistructured::variant;
use crate::error::Result;
use crate::runtime::exceeded_batch_limit;
use crate::types::{Field, Type};
use crate::vector::Native;

/// Spark prints values in two ways, which differ for nested values and intervals.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Style {
    /// As `CAST(… AS STRING)` does.
    Cast,
    /// As the `spark-sql` shell does.
    Shell,
}

/// Appends the text of a row to a buffer. A NULL row is `NULL`. A nested value is left unfinished once it is too long
/// for a batch, so its text must pass [`check_printed`] or become the result of a function.
pub type Printer<'a> = Box<dyn Fn(usize, &mut String) + 'a>;

/// Refuses a value of which a [`Printer`] wrote so many bytes, if it may have given up.
#[inline]
pub fn check_printed(ty: &Type, bytes: usize) -> Result<()> {
    check_length(bytes).or_else(|error| if ty.is_nested() || *ty == Type::Variant { Err(error) } else { Ok(()) })
}

/// Whether a printer is to give up after so many bytes of one value.
#[inline]
pub(super) fn is_too_long(bytes: usize) -> bool {
    exceeded_batch_limit(bytes).is_some()
}

/// Picks the way to print `array` once, for all its rows.
pub fn printer<'a>(array: &'a ArrayRef, ty: &'a Type, style: Style, zone: &'a TimeZone) -> Printer<'a> {
    or_null(array, "NULL", Printers { style, zone }.value(array, ty))
}

fn or_null<'a>(array: &ArrayRef, null: &'static str, print: Printer<'a>) -> Printer<'a> {
    match array.logical_nulls() {
        Some(nulls) => Box::new(move |row, out| if nulls.is_null(row) { out.push_str(null) } else { print(row, out) }),
        None => print,
    }
}

fn slots<'a, T: Native>(array: &'a ArrayRef, write: impl Fn(T, &mut String) + 'a) -> Printer<'a> {
    let values = T::values(array);
    Box::new(move |row, out| write(values[row], out))
}

#[derive(Clone, Copy)]
struct Printers<'a> {
    style: Style,
    zone: &'a TimeZone,
}

impl<'a> Printers<'a> {
    /// Prints rows that are not NULL.
    fn value(self, array: &'a ArrayRef, ty: &'a Type) -> Printer<'a> {
        let style = self.style;
        match ty {
            Type::Null => Box::new(|_, _| ()),
            Type::Boolean => {
                let values = array.as_boolean();
                Box::new(|row, out| out.push_str(if values.value(row) { "true" } else { "false" }))
            }
            Type::TinyInt => slots(array, |value: i8, out| write_integer(value.into(), out)),
            Type::SmallInt => slots(array, |value: i16, out| write_integer(value.into(), out)),
            Type::Int => slots(array, |value: i32, out| write_integer(value.into(), out)),
            Type::BigInt => slots(array, write_integer),
            Type::Float => slots(array, write_float),
            Type::Double => slots(array, write_double),
            &Type::Decimal(_, scale) => slots(array, move |digits, out| write_decimal(digits, scale, out)),
            Type::String | Type::Char(_) | Type::Varchar(_) => {
                let values = array.as_string_view();
                Box::new(|row, out| out.push_str(values.value(row)))
            }
            Type::Binary => {
                let values = array.as_binary_view();
                Box::new(|row, out| out.push_str(&String::from_utf8_lossy(values.value(row))))
            }
            Type::Variant => {
                let (values, zone) = (array.as_binary_view(), Zone::new(self.zone));
                Box::new(move |row, out| variant::write_json(values.value(row), &zone, out))
            }
            Type::Date => slots(array, write_date),
            Type::Timestamp | Type::TimestampNtz => {
                let zone = Zone::of(ty, self.zone);
                slots(array, move |micros, out| write_timestamp(micros, &zone, out))
            }
            Type::Time(_) => slots(array, write_time),
            Type::YearMonth(..) => slots(array, move |months: i32, out| write_interval(months.into(), ty, style, out)),
            Type::DayTime(..) => slots(array, move |micros, out| write_interval(micros, ty, style, out)),
            Type::CalendarInterval => slots::<IntervalMonthDayNano>(array, write_calendar_interval),
            Type::Array(element) => {
                let list = array.as_list::<i32>();
                self.sequence(list.value_offsets(), ['[', ']'], self.inner(list.values(), element))
            }
            Type::Map(key, value) => {
                let map = array.as_map();
                let (key, value) = (self.inner(map.keys(), key), self.inner(map.values(), value));
                let entry = move |row, out: &mut String| {
                    key(row, out);
                    out.push_str(if style == Style::Cast { " -> " } else { ":" });
                    value(row, out);
                };
                match style {
                    Style::Cast => self.sequence(map.value_offsets(), ['{', '}'], Box::new(entry)),
                    Style::Shell => sorted_entries(map.value_offsets(), Box::new(entry)),
                }
            }
            Type::Struct(fields) => self.fields(array.as_struct().columns(), fields),
        }
    }

    /// Prints the parts of a nested value.
    fn inner(self, array: &'a ArrayRef, ty: &'a Type) -> Printer<'a> {
        let print = self.value(array, ty);
        if self.style == Style::Cast || !ty.is_string() {
            return or_null(array, "null", print);
        }
        let quoted = move |row, out: &mut String| {
            out.push('"');
            print(row, out);
            out.push('"');
        };
        or_null(array, "null", Box::new(quoted))
    }

    fn comma(self) -> &'static str {
        if self.style == Style::Cast { ", " } else { "," }
    }

    fn sequence(self, offsets: &'a [i32], [open, close]: [char; 2], item: Printer<'a>) -> Printer<'a> {
        Box::new(move |row, out| {
            let start = out.len();
            out.push(open);
            for position in offsets[row]..offsets[row + 1] {
                if is_too_long(out.len() - start) {
                    return;
                }
                if position > offsets[row] {
                    out.push_str(self.comma());
                }
                item(position as usize, out);
            }
            out.push(close);
        })
    }

    fn fields(self, columns: &'a [ArrayRef], fields: &'a [Field]) -> Printer<'a> {
        let printers: Vec<_> =
            columns.iter().zip(fields).map(|(column, field)| self.inner(column, &field.ty)).collect();
        Box::new(move |row, out| {
            out.push('{');
            for (position, (print, field)) in printers.iter().zip(fields).enumerate() {
                if position > 0 {
                    out.push_str(self.comma());
                }
                if self.style == Style::Shell {
                    out.extend(["\"", &field.name, "\":"]);
                }
                print(row, out);
            }
            out.push('}');
        })
    }
}

/// The shell sorts the entries of a map by their text.
fn sorted_entries<'a>(offsets: &'a [i32], entry: Printer<'a>) -> Printer<'a> {
    Box::new(move |row, out| {
        let mut bytes = 0;
        let text = |position| {
            let mut text = (!is_too_long(bytes)).then(String::new)?;
            entry(position as usize, &mut text);
            bytes += text.len();
            Some(text)
        };
        let mut entries: Vec<String> = (offsets[row]..offsets[row + 1]).map_while(text).collect();
        entries.sort_unstable();
        out.extend(["{", &entries.join(","), "}"]);
    })
}

/// Drops the white space and control characters that Spark ignores around a value.
fn trim(text: &str) -> &str {
    let visible = |byte: u8| byte > b' ' && byte != 0x7f;
    let start = text.bytes().position(visible).unwrap_or(text.len());
    &text[start..text.bytes().rposition(visible).map_or(start, |last| last + 1)]
}

/// Reads text from left to right.
#[derive(Clone, Copy)]
pub(super) struct Cursor<'a> {
    pub rest: &'a str,
}

impl<'a> Cursor<'a> {
    pub fn is_done(self) -> bool {
        self.rest.is_empty()
    }

    /// Passes an ASCII character if it is next.
    #[inline]
    pub fn eat(&mut self, byte: u8) -> bool {
        let found = self.rest.as_bytes().first() == Some(&byte);
        self.rest = &self.rest[usize::from(found)..];
        found
    }

    #[inline]
    pub fn expect(&mut self, byte: u8) -> Option<()> {
        self.eat(byte).then_some(())
    }

    /// Passes a word if it is next, in any case.
    pub fn eat_word(&mut self, word: &str) -> bool {
        let found = self.rest.get(..word.len()).is_some_and(|start| start.eq_ignore_ascii_case(word));
        self.rest = &self.rest[if found { word.len() } else { 0 }..];
        found
    }

    /// Passes white space, and says whether there was any.
    pub fn skip_space(&mut self) -> bool {
        !self.take_while(usize::MAX, |byte| byte <= b' ').is_empty()
    }

    /// Passes an optional `+` or `-`, and gives 1 or -1.
    #[inline]
    pub fn sign(&mut self) -> i64 {
        if !self.eat(b'+') && self.eat(b'-') { -1 } else { 1 }
    }

    /// Passes up to `most` ASCII characters for which `test` holds.
    #[inline]
    pub fn take_while(&mut self, most: usize, test: impl Fn(u8) -> bool) -> &'a str {
        let length = self.rest.bytes().take(most).take_while(|&byte| test(byte)).count();
        let (taken, rest) = self.rest.split_at(length);
        self.rest = rest;
        taken
    }

    #[inline]
    pub fn digits(&mut self) -> &'a str {
        self.take_while(usize::MAX, |byte| byte.is_ascii_digit())
    }

    /// Passes a number of `least` to `most` digits, at most 18.
    #[inline]
    pub fn number(&mut self, least: usize, most: usize) -> Option<i64> {
        let digits = self.take_while(most, |byte| byte.is_ascii_digit());
        (digits.len() >= least).then(|| digits.bytes().fold(0, |value, digit| value * 10 + i64::from(digit - b'0')))
    }
}

/// The microseconds that the digits after a second's point stand for.
pub(super) fn fraction_micros(digits: &str) -> i64 {
    (0..6)
        .fold(0, |micros, place| micros * 10 + digits.as_bytes().get(place).map_or(0, |digit| i64::from(digit - b'0')))
}
