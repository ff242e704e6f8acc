//! Casts to and from text.

use std::iter::repeat_n;
use std::sync::{Arc, LazyLock};

use arrow::array::{ArrayRef, AsArray};

use super::Cast;
use super::datetime::truncate_time;
use super::numbers::narrow;
use crate::error::bail;
use crate::functions::args::{OnFailure, Slots, check_length};
use crate::functions::datetime::{Pattern, Zone};
use crate::functions::numeric::arithmetic::with_integer;
use crate::functions::text::{self, Style};
use crate::functions::{Args, Kernel, Output};
use crate::types::Type;

impl Cast {
    pub(super) fn print(self) -> Kernel {
        if self.from.is_string() {
            return Kernel::identity(self.to);
        }
        self.strict(|cast, args| {
            let array = args.array(0)?;
            if cast.from == Type::Binary
                && let Ok(valid) = array.as_binary_view().clone().to_string_view()
            {
                return Ok((Arc::new(valid) as ArrayRef).into());
            }
            if let Some((texts, width)) = cast.print_by_column(args) {
                let is_date = cast.from == Type::Date;
                let shown = |row| &texts[row * width..][..width];
                return args.map(|row| Ok(if is_date { shown(row) } else { without_trailing_zeros(shown(row)) }));
            }
            let print = text::printer(&array, &cast.from, Style::Cast, &cast.zone);
            args.print(print)
        })
        .never_fails()
    }

    /// Dates and timestamps of four-digit years, as [`Pattern::write_column`] gives them.
    fn print_by_column(&self, args: &Args) -> Option<(String, usize)> {
        static DATE: LazyLock<Option<Pattern>> = LazyLock::new(|| Pattern::for_writing("yyyy-MM-dd").ok());
        static TIMESTAMP: LazyLock<Option<Pattern>> =
            LazyLock::new(|| Pattern::for_writing("yyyy-MM-dd HH:mm:ss.SSSSSS").ok());
        match self.from {
            Type::Date => DATE.as_ref()?.write_column(args.numbers(0).slots(), Slots::Constant(0), args.rows()),
            Type::Timestamp | Type::TimestampNtz => TIMESTAMP.as_ref()?.write_instants(
                args.numbers(0).slots(),
                &Zone::of(&self.from, &self.zone),
                args.rows(),
            ),
            _ => None,
        }
    }

    /// Fits text to a CHAR or VARCHAR column. Only spaces may be cut off.
    pub(super) fn limit_length(self, limit: usize) -> Kernel {
        self.strict(move |cast, args| {
            let values = args.strings(0);
            args.write_strings(|row, out| {
                let value = values.at(row);
                let (kept, cut) = value.split_at(value.char_indices().nth(limit).map_or(value.len(), |(end, _)| end));
                if cut.bytes().any(|byte| byte != b' ') {
                    if cast.on_failure == OnFailure::Null {
                        return Ok(false);
                    }
                    bail!(EXCEED_LIMIT_LENGTH, "'{value}' is too long for {}", cast.to.to_string().to_uppercase());
                }
                out.push_str(kept);
                if let Type::Char(_) = cast.to {
                    check_length(limit)?;
                    out.extend(repeat_n(' ', limit - kept.chars().count()));
                }
                Ok(true)
            })
        })
    }

    pub(super) fn parse(self) -> Option<Kernel> {
        Some(match self.to {
            Type::Binary => {
                let bytes = |args: &Args| Ok(Arc::new(args.array(0)?.as_string_view().clone().to_binary_view()));
                self.strict(move |_, args| bytes(args).map(|bytes| (bytes as ArrayRef).into())).never_fails()
            }
            Type::Boolean => self.parse_with(text::parse_boolean),
            Type::TinyInt | Type::SmallInt | Type::Int | Type::BigInt => {
                with_integer!(self.to, T => self.parse_with(|value| narrow::<T>(text::parse_integer(value)?.into())))
            }
            Type::Float => self.parse_with(text::parse_float),
            Type::Double => self.parse_with(text::parse_double),
            Type::Decimal(precision, scale) => {
                self.parse_with(move |value| text::parse_decimal(value, precision, scale))
            }
            Type::Date => self.parse_with(text::parse_date),
            Type::Timestamp => self.strict(|cast, args| {
                let (zone, values) = (Zone::new(&cast.zone), args.strings(0));
                cast.rows(args, |row| text::parse_timestamp(values.at(row), &zone))
            }),
            Type::TimestampNtz => self.parse_with(text::parse_timestamp_ntz),
            Type::Time(precision) => {
                self.parse_with(move |value| Some(truncate_time(text::parse_time(value)?, precision)))
            }
            Type::YearMonth(first, last) => {
                self.parse_with(move |value| text::parse_interval(value, first, last).map(|months| months as i32))
            }
            Type::DayTime(first, last) => self.parse_with(move |value| text::parse_interval(value, first, last)),
            // Even in ANSI mode, other text becomes NULL.
            Type::CalendarInterval => self.parse_with(|value| Some(text::parse_calendar_interval(value))).never_fails(),
            _ => return None,
        })
    }

    fn parse_with<R: Output>(self, parse: impl Fn(&str) -> Option<R> + Send + Sync + 'static) -> Kernel {
        self.strict(move |cast, args| {
            let values = args.strings(0);
            cast.rows(args, |row| parse(values.at(row)))
        })
    }
}

/// Shortens a timestamp that has all six digits of the fraction.
fn without_trailing_zeros(text: &str) -> &str {
    text.strip_suffix(".000000").unwrap_or_else(|| text.trim_end_matches('0'))
}
