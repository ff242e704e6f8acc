//! Dates, timestamps, times and intervals.

mod arithmetic;
pub mod calendar;
mod constructors;
mod current;
mod epoch;
mod fields;
mod formatting;
mod operators;
mod pattern;
mod truncation;
mod unit;
mod zone;
mod zone_shifts;

use jiff::tz::TimeZone;

pub use super::text::interval_literal;
pub(super) use formatting::date_format;
pub(super) use operators::{negate_calendar_interval, operator};
pub use pattern::Pattern;
pub use zone::{Zone, parse_offset, parse_zone, require_zone, zone_name};

use super::{Call, Context};
use crate::error::{Error, Result, error};
use crate::types::{Scalar, Type};

pub const FAMILY: super::Family = &[
    current::FUNCTIONS,
    fields::FUNCTIONS,
    constructors::FUNCTIONS,
    arithmetic::FUNCTIONS,
    truncation::FUNCTIONS,
    formatting::FUNCTIONS,
    epoch::FUNCTIONS,
    zone_shifts::FUNCTIONS,
];

/// The DATE or timestamp that `epoch`, `now`, `today`, `yesterday` or `tomorrow` stands for. Spark knows these words
/// only in typed literals and in casts of constants.
pub fn special_value(text: &str, ty: &Type, context: &Context) -> Option<Scalar> {
    let text = text.trim();
    let (word, rest) = text.split_at(text.find(|letter: char| !letter.is_ascii_alphabetic()).unwrap_or(text.len()));
    // A zone may follow, and is ignored.
    if !rest.is_empty() && (word.is_empty() || word.eq_ignore_ascii_case("now") || parse_zone(rest.trim()).is_none()) {
        return None;
    }
    let (today, time) = Zone::new(&context.config.time_zone).split(context.now);
    let zone = Zone::of(ty, &context.config.time_zone);
    let (days, micros) = match word.to_lowercase().as_str() {
        "epoch" => (0, Some(0)),
        "now" => (today, zone.instant_near(today, time, context.now)),
        "today" => (today, zone.instant(today, 0)),
        "yesterday" => (today - 1, zone.instant(today - 1, 0)),
        "tomorrow" => (today + 1, zone.instant(today + 1, 0)),
        _ => return None,
    };
    match ty {
        Type::Date => Scalar::integer(Type::Date, days.into()),
        Type::Timestamp | Type::TimestampNtz => Scalar::integer(ty.clone(), micros?.into()),
        _ => None,
    }
}

/// Makes an argument a TIMESTAMP unless it is a TIMESTAMP_NTZ, and gives the zone in which to see it.
fn timestamp_argument(call: &mut Call, index: usize) -> Result<TimeZone> {
    if call.ty(index) == Type::TimestampNtz {
        return Ok(TimeZone::UTC);
    }
    call.coerce(index, &Type::Timestamp)?;
    Ok(session_zone(call))
}

/// Makes an argument a TIME, and gives its type.
fn time_argument(call: &mut Call, index: usize) -> Result<Type> {
    if !matches!(call.ty(index), Type::Time(_)) {
        call.coerce(index, &Type::Time(6))?;
    }
    Ok(call.ty(index))
}

fn session_zone(call: &Call) -> TimeZone {
    call.context.config.time_zone.clone()
}

fn out_of_range() -> Error {
    error!(DATETIME_OVERFLOW, "the resulting date or time is out of range")
}

fn interval_out_of_range() -> Error {
    error!(INTERVAL_ARITHMETIC_OVERFLOW, "the resulting interval is out of range")
}
