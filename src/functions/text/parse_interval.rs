//! Intervals from text: `1 02:03` with known fields, or `1 day 2 hours`.

use arrow::datatypes::IntervalMonthDayNano;

use super::{Cursor, fraction_micros, trim};
use crate::error::{Result, bail, error};
use crate::functions::datetime::calendar::{
    DAY, HOUR, MINUTE, SECOND, calendar_interval, field_length, fields_between, separator,
};
use crate::types::IntervalField::{self, *};
use crate::types::{Scalar, Type};

/// The value of `INTERVAL 'text' first TO last`, or without `fields` that of text that names its own units.
pub fn interval_literal(text: &str, fields: Option<(IntervalField, IntervalField)>) -> Result<Scalar> {
    let invalid = || error!(INVALID_INTERVAL_FORMAT, "'{text}' is not a valid interval, or is out of range");
    let (first, last, value) = match fields {
        Some((first, last)) if first == last => {
            return interval_literal(&format!("{text} {first}"), None).and_then(|value| {
                if text.contains(|letter: char| letter.is_alphabetic()) { Err(invalid()) } else { Ok(value) }
            });
        }
        Some((first, last)) if first > last || (first <= Month) != (last <= Month) => {
            bail!(INVALID_INTERVAL_FORMAT, "there is no interval from {first} to {last}")
        }
        Some((first, last)) => (first, last, parse_interval(text, first, last).ok_or_else(invalid)?.into()),
        None => {
            let Units { months, days, micros, first, last } = parse_units(text).ok_or_else(invalid)?;
            if first <= Month && last > Month {
                bail!(INVALID_INTERVAL_FORMAT, "'{text}' mixes years or months with days or times");
            }
            (first, last, i128::from(months) + i128::from(days) * i128::from(DAY) + i128::from(micros))
        }
    };
    let ty = if first <= Month { Type::YearMonth(first, last) } else { Type::DayTime(first, last) };
    Scalar::integer(ty, value).ok_or_else(invalid)
}

/// The months or microseconds of `1-2`, or of `INTERVAL '1-2' YEAR TO MONTH`, which must have exactly these fields.
pub fn parse_interval(text: &str, first: IntervalField, last: IntervalField) -> Option<i64> {
    let mut cursor = Cursor { rest: trim(text) };
    let spelled_out = cursor.eat_word("interval");
    let mut sign = 1;
    if spelled_out {
        cursor.skip_space().then_some(())?;
        sign = cursor.sign();
        cursor.expect(b'\'')?;
    }
    sign *= cursor.sign();
    let mut value = i128::from(cursor.number(1, 18)?) * i128::from(field_length(first));
    for (larger, field) in fields_between(first, last).zip(fields_between(first, last).skip(1)) {
        cursor.expect(separator(field))?;
        let part = cursor.number(1, 2)? * field_length(field);
        value += i128::from((part < field_length(larger)).then_some(part)?);
    }
    if last == Second && cursor.eat(b'.') {
        value += i128::from(fraction(&mut cursor).filter(|&(digits, _)| digits > 0)?.1);
    }
    if spelled_out {
        cursor.expect(b'\'')?;
        let words = [first.to_string(), "to".to_string(), last.to_string()];
        let expected = &words[..if first == last { 1 } else { 3 }];
        expected.iter().all(|word| cursor.skip_space() && cursor.eat_word(word)).then_some(())?;
    }
    let value = i64::try_from(value * i128::from(sign)).ok()?;
    (cursor.is_done() && (first > Month || i32::try_from(value).is_ok())).then_some(value)
}

/// Reads text such as `1 month -2 days`.
pub fn parse_calendar_interval(text: &str) -> Option<IntervalMonthDayNano> {
    let units = parse_units(text)?;
    calendar_interval(units.months, units.days, units.micros)
}

/// The sums of the amounts in a text, and the largest and smallest fields that it names.
struct Units {
    months: i32,
    days: i32,
    micros: i64,
    first: IntervalField,
    last: IntervalField,
}

/// Each unit, its field, and its length in months, days or microseconds.
const UNITS: [(&str, IntervalField, i64); 9] = [
    ("year", Year, 12),
    ("month", Month, 1),
    ("week", Day, 7),
    ("day", Day, 1),
    ("hour", Hour, HOUR),
    ("minute", Minute, MINUTE),
    ("second", Second, SECOND),
    ("millisecond", Second, 1000),
    ("microsecond", Second, 1),
];

fn parse_units(text: &str) -> Option<Units> {
    let mut cursor = Cursor { rest: trim(text) };
    if cursor.eat_word("interval") {
        cursor.skip_space().then_some(())?;
    }
    let mut units = Units { months: 0, days: 0, micros: 0, first: Second, last: Year };
    loop {
        let sign = cursor.sign();
        cursor.skip_space();
        let whole = cursor.digits();
        let has_point = cursor.eat(b'.');
        let (fraction_digits, fraction) = if has_point { fraction(&mut cursor)? } else { (0, 0) };
        (whole.len() + fraction_digits > 0 && cursor.skip_space()).then_some(())?;
        let &(name, field, length) = UNITS.iter().find(|(name, ..)| cursor.eat_word(name))?;
        cursor.eat_word("s");
        (!has_point || name == "second").then_some(())?;
        let whole: i64 = if whole.is_empty() { 0 } else { whole.parse().ok()? };
        let amount = (sign * whole).checked_mul(length)?.checked_add(sign * fraction)?;
        match field {
            Year | Month => units.months = units.months.checked_add(amount.try_into().ok()?)?,
            Day => units.days = units.days.checked_add(amount.try_into().ok()?)?,
            _ => units.micros = units.micros.checked_add(amount)?,
        }
        (units.first, units.last) = (units.first.min(field), units.last.max(field));
        if !cursor.skip_space() {
            return cursor.is_done().then_some(units);
        }
    }
}

/// The number of digits after a point, at most nine, and their value in microseconds.
fn fraction(cursor: &mut Cursor) -> Option<(usize, i64)> {
    let digits = cursor.digits();
    (digits.len() <= 9).then(|| (digits.len(), fraction_micros(digits)))
}
