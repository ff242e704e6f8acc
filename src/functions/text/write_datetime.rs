//! Dates, times and intervals as Spark prints them.

use arrow::datatypes::IntervalMonthDayNano;

use super::{Style, write_integer, write_padded};
use crate::functions::datetime::Zone;
use crate::functions::datetime::calendar::{Civil, HOUR, MINUTE, SECOND, field_length, fields_between, separator};
use crate::types::{IntervalField, Type};

/// Writes at least four digits, with a sign if the year is negative or has more.
pub fn write_year(year: i32, out: &mut String) {
    match year {
        ..0 => out.push('-'),
        10_000.. => out.push('+'),
        _ => (),
    }
    write_padded(year.unsigned_abs().into(), 4, out);
}

pub fn write_date(days: i32, out: &mut String) {
    let date = Civil::from_days(days);
    write_year(date.year, out);
    for part in [date.month, date.day] {
        out.push('-');
        write_padded(part as u64, 2, out);
    }
}

pub fn write_timestamp(micros: i64, zone: &Zone, out: &mut String) {
    let (days, time) = zone.split(micros);
    write_date(days, out);
    out.push(' ');
    write_time(time * 1000, out);
}

pub fn write_time(nanos: i64, out: &mut String) {
    let seconds = nanos.unsigned_abs() / 1_000_000_000;
    write_padded(seconds / 3600, 2, out);
    for part in [seconds / 60 % 60, seconds % 60] {
        out.push(':');
        write_padded(part, 2, out);
    }
    write_fraction(nanos.unsigned_abs() % 1_000_000_000, out);
}

/// Writes the part of a second, if there is one, without trailing zeros.
fn write_fraction(nanos: u64, out: &mut String) {
    if nanos > 0 {
        out.push('.');
        write_padded(nanos, 9, out);
        out.truncate(out.trim_end_matches('0').len());
    }
}

/// Writes the months of a year-month interval, or the microseconds of a day-time one.
pub fn write_interval(value: i64, ty: &Type, style: Style, out: &mut String) {
    use IntervalField::*;
    let (first, last) = match (style, ty) {
        (Style::Cast, &(Type::YearMonth(first, last) | Type::DayTime(first, last))) => (first, last),
        (_, Type::YearMonth(..)) => (Year, Month),
        _ => (Day, Second),
    };
    if style == Style::Cast {
        out.push_str("INTERVAL '");
    }
    if value < 0 {
        out.push('-');
    }
    let mut rest = value.unsigned_abs();
    for field in fields_between(first, last) {
        if field != first {
            out.push(separator(field).into());
        }
        write_padded(rest / field_length(field) as u64, if field >= Hour { 2 } else { 1 }, out);
        rest %= field_length(field) as u64;
    }
    match (style, last) {
        (Style::Shell, Second) => {
            out.push('.');
            write_padded(rest * 1000, 9, out);
        }
        (Style::Cast, Second) => write_fraction(rest * 1000, out),
        _ => (),
    }
    if style == Style::Cast {
        out.push('\'');
        out.push_str(&ty.to_string().to_uppercase()["INTERVAL".len()..]);
    }
}

pub fn write_calendar_interval(interval: IntervalMonthDayNano, out: &mut String) {
    let start = out.len();
    let (months, micros) = (i64::from(interval.months), interval.nanoseconds / 1000);
    let parts = [
        (months / 12, " years "),
        (months % 12, " months "),
        (interval.days.into(), " days "),
        (micros / HOUR, " hours "),
        (micros % HOUR / MINUTE, " minutes "),
    ];
    for (count, unit) in parts.into_iter().filter(|&(count, _)| count != 0) {
        write_integer(count, out);
        out.push_str(unit);
    }
    let micros = micros % MINUTE;
    if micros != 0 || out.len() == start {
        if micros < 0 {
            out.push('-');
        }
        write_integer(micros.abs() / SECOND, out);
        write_fraction((micros % SECOND).unsigned_abs() * 1000, out);
        out.push_str(" seconds ");
    }
    out.pop();
}
