//! Cutting dates and times down to the start of a unit or a bucket.

use super::calendar::{Civil, DAY, SECOND, weekday};
use super::unit::{Unit, time_unit};
use super::{Zone, out_of_range, session_zone, time_argument, timestamp_argument};
use crate::error::{Result, bail};
use crate::functions::Definition::Scalar;
use crate::functions::args::Slots;
use crate::functions::numeric::lanes::Divisor;
use crate::functions::strings::Pattern;
use crate::functions::{Args, Call, Function, Kernel};
use crate::types::Type;
use crate::vector::Vector;

pub const FUNCTIONS: &[Function] = &[
    Function {
        names: &["trunc"],
        params: "date, unit",
        doc: "The first day of a date's 'year', 'quarter', 'month' or 'week', which starts on Monday; NULL for any \
              other unit.",
        examples: &[("trunc(DATE '2024-08-17', 'quarter')", "2024-07-01")],
        definition: Scalar(truncate_date),
    },
    Function {
        names: &["date_trunc"],
        params: "unit, timestamp",
        doc: "The start of the unit, from 'microsecond' to 'year', in which a timestamp lies; NULL for an unknown unit.",
        examples: &[("date_trunc('week', TIMESTAMP '2024-08-17 10:20:30')", "2024-08-12 00:00:00")],
        definition: Scalar(truncate_timestamp),
    },
    Function {
        names: &["time_trunc"],
        params: "unit, time",
        doc: "The start of the unit, from 'microsecond' to 'hour', in which a time of day lies.",
        examples: &[("time_trunc('minute', TIME '10:20:30.4')", "10:20:00")],
        definition: Scalar(|call| {
            call.coerce(0, &Type::String)?;
            let (ty, unit) = (time_argument(call, 1)?, Pattern::new(call, 0, time_unit));
            Ok(Kernel::strict(ty, move |args| {
                let (mut units, times) = (unit.reader(args), args.numbers::<i64>(1));
                args.map(|row| Ok(times.at(row) - times.at(row) % units.at(row)?))
            }))
        }),
    },
    Function {
        names: &["time_bucket"],
        params: "width, timestamp, origin?",
        doc: "The start of the bucket in which a timestamp lies. Buckets have a constant width, and one starts at the \
              origin, by default 1970-01-01 00:00:00.",
        examples: &[("time_bucket(INTERVAL 10 MINUTES, TIMESTAMP '2024-08-17 10:27:30')", "2024-08-17 10:20:00")],
        definition: Scalar(time_bucket),
    },
];

/// The first day of the unit that holds a date. The unit is a day or longer.
#[inline(always)]
fn first_day(days: i32, unit: Unit) -> i32 {
    let date = Civil::from_days(days);
    days.saturating_sub(match unit {
        Unit::Days(7) => weekday(days),
        Unit::Months(1) => date.day - 1,
        Unit::Months(3) => date.day_of_year() - Civil { month: date.quarter() * 3 - 2, day: 1, ..date }.day_of_year(),
        Unit::Months(_) => date.day_of_year() - 1,
        _ => 0,
    })
}

/// Each unit has a loop of its own, which then has no branches.
fn first_days(dates: Slots<i32>, unit: Unit, rows: usize) -> Vec<i32> {
    match unit {
        Unit::Months(1) => dates.map(rows, |days| (first_day(days, Unit::Months(1)), false)),
        Unit::Months(3) => dates.map(rows, |days| (first_day(days, Unit::Months(3)), false)),
        Unit::Months(_) => dates.map(rows, |days| (first_day(days, Unit::Months(12)), false)),
        _ => dates.map(rows, |days| (first_day(days, Unit::Days(7)), false)),
    }
    .unwrap_or_default()
}

fn truncate_date(call: &mut Call) -> Result<Kernel> {
    call.coerce_to(&[Type::Date, Type::String])?;
    let is_longer_than_day = |unit: &Unit| unit.micros().is_none_or(|micros| micros > DAY);
    let unit = Pattern::new(call, 1, move |name| Ok(Unit::abbreviated(name).filter(is_longer_than_day)));
    let run = move |args: &Args| {
        let (dates, mut units) = (args.numbers(0), unit.reader(args));
        match unit.constant() {
            Some(&Some(unit)) => Ok(args.column(first_days(dates.slots(), unit, args.rows()))),
            _ => args.map(|row| Ok(units.at(row)?.map(|unit| first_day(dates.at(row), unit)))),
        }
    };
    Ok(Kernel::strict(Type::Date, run).never_fails())
}

fn truncate_timestamp(call: &mut Call) -> Result<Kernel> {
    call.coerce_to(&[Type::String, Type::Timestamp])?;
    let (zone, unit) = (session_zone(call), Pattern::new(call, 0, |name| Ok(Unit::abbreviated(name))));
    Ok(Kernel::strict(Type::Timestamp, move |args| {
        let (zone, mut units, instants) = (Zone::new(&zone), unit.reader(args), args.numbers::<i64>(1));
        if let (Some(&Some(unit)), Some(offset)) = (unit.constant(), zone.fixed_offset())
            && let Some(result) = truncate_at_fixed_offset(args, unit, offset)
        {
            return Ok(result);
        }
        args.map(|row| {
            let Some(unit) = *units.at(row)? else { return Ok(None) };
            let (days, time) = zone.split(instants.at(row));
            let start = match unit {
                Unit::Micros(length) => zone.instant_near(days, time - time % length, instants.at(row)),
                Unit::Days(1) => zone.instant_near(days, 0, instants.at(row)),
                _ => zone.instant(first_day(days, unit), 0),
            };
            start.map(Some).ok_or_else(out_of_range)
        })
    }))
}

/// Without changes of offset, the way to the wall clock and back is an addition. `None` near the ends of the range.
fn truncate_at_fixed_offset(args: &Args, unit: Unit, offset: i64) -> Option<Vector> {
    let (instants, rows) = (args.numbers::<i64>(1).slots(), args.rows());
    let is_extreme = |instant: i64| instant.unsigned_abs() > 1 << 62;
    let starts = match unit {
        Unit::Micros(length @ ..SECOND) => {
            instants.map(rows, move |at| (at.wrapping_sub(at.rem_euclid(length)), is_extreme(at)))?
        }
        Unit::Micros(_) | Unit::Days(1) => {
            let length = Divisor::new(unit.micros()?);
            instants.map(rows, move |instant| {
                let (_, passed, failed) = length.div_rem(instant.wrapping_add(offset));
                (instant.wrapping_sub(passed), failed | is_extreme(instant))
            })?
        }
        _ => {
            const DAYS: Divisor = Divisor::new(DAY);
            let days =
                instants.map(rows, move |at| (DAYS.div_rem(at.wrapping_add(offset)).0 as i32, is_extreme(at)))?;
            first_days(Slots::Column(&days), unit, rows)
                .into_iter()
                .map(|days| i64::from(days) * DAY - offset)
                .collect()
        }
    };
    Some(args.column(starts))
}

fn time_bucket(call: &mut Call) -> Result<Kernel> {
    let in_months = match call.ty(0) {
        Type::YearMonth(..) => true,
        Type::DayTime(..) | Type::Null => false,
        _ => return Err(call.mismatch(0, "a year-month or day-time interval")),
    };
    if call.count() > 2 && call.ty(1) == Type::Null {
        call.unify(1..3)?;
    }
    if !matches!(call.ty(1), Type::Timestamp | Type::TimestampNtz | Type::Null) {
        return Err(call.mismatch(1, "TIMESTAMP or TIMESTAMP_NTZ"));
    }
    let (zone, ty) = (timestamp_argument(call, 1)?, call.ty(1));
    let origin = match call.types().get(2) {
        None => Zone::new(&zone).instant(0, 0),
        Some(other) if *other != ty && *other != Type::Null => {
            return Err(call.mismatch(2, "of the same type as argument 2"));
        }
        Some(_) => call.require_constant(2)?.stored_integer().map(|micros| micros as i64),
    };
    let width = call.require_constant(0)?.stored_integer().map(|width| width as i64);
    let (Some(width), Some(origin)) = (width, origin) else { return Ok(Kernel::null(ty)) };
    if width <= 0 {
        bail!(DATATYPE_MISMATCH, "the width of a bucket must be positive");
    }
    Ok(Kernel::strict(ty, move |args| {
        let (zone, instants) = (Zone::new(&zone), args.numbers::<i64>(1));
        args.map(|row| bucket_start(&zone, instants.at(row), origin, width, in_months).ok_or_else(out_of_range))
    }))
}

fn bucket_start(zone: &Zone, instant: i64, origin: i64, width: i64, in_months: bool) -> Option<i64> {
    if !in_months && (width < DAY || zone.fixed_offset().is_some()) {
        return instant.checked_sub(instant.checked_sub(origin)?.rem_euclid(width));
    }
    let month = |instant| Civil::from_days(zone.split(instant).0).months();
    let distance = if in_months { month(instant) - month(origin) } else { instant.checked_sub(origin)? };
    let start = |bucket: i64| match in_months {
        true => zone.shift(origin, bucket.checked_mul(width)?, 0, 0),
        false => bucket.checked_mul(width).and_then(|length| zone.shift(origin, 0, length / DAY, length % DAY)),
    };
    // Days and months vary in length, so the estimate may be one off.
    let estimate = distance.div_euclid(width);
    (estimate - 1..=estimate + 1).rev().filter_map(start).find(|&start| start <= instant)
}
