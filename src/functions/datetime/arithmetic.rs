//! Moving dates and timestamps, and measuring between them.

use super::calendar::{Civil, DAY, DAY_NAMES, SECOND, weekday};
use super::operators::{add_days, move_by_months};
use super::unit::{Unit, time_unit};
use super::{Zone, out_of_range, session_zone, time_argument, timestamp_argument};
use crate::error::{Result, error};
use crate::functions::Definition::Scalar;
use crate::functions::args::OnFailure;
use crate::functions::numeric::arithmetic::{self, Integer};
use crate::functions::numeric::lanes::Divisor;
use crate::functions::numeric::operators::Operator;
use crate::functions::strings::Pattern;
use crate::functions::{Args, Call, Function, Kernel};
use crate::types::Type;

pub const FUNCTIONS: &[Function] = &[
    Function {
        names: &["date_add", "dateadd"],
        params: "date, days",
        doc: "The date so many days later. With a unit before the other arguments, it is `timestampadd`.",
        examples: &[("date_add(DATE '2024-02-27', 3)", "2024-03-01")],
        definition: Scalar(|call| move_by_days(call, 1)),
    },
    Function {
        names: &["date_sub"],
        params: "date, days",
        doc: "The date so many days earlier.",
        examples: &[("date_sub(DATE '2023-03-01', 3)", "2023-02-26")],
        definition: Scalar(|call| move_by_days(call, -1)),
    },
    Function {
        names: &["datediff", "date_diff"],
        params: "end, start",
        doc: "The number of days from start to end. With a unit before the other arguments, it is `timestampdiff`.",
        examples: &[("datediff(DATE '2025-01-01', DATE '2024-01-01')", "366")],
        definition: Scalar(|call| {
            call.coerce_to(&[Type::Date])?;
            Ok(arithmetic::kernel(Operator::Subtract, Type::Int, OnFailure::Raise))
        }),
    },
    Function {
        names: &["add_months"],
        params: "date, months",
        doc: "The same day so many months later, or the last day of a month that is too short.",
        examples: &[("add_months(DATE '2024-01-31', 1)", "2024-02-29")],
        definition: Scalar(|call| {
            call.coerce_to(&[Type::Date, Type::Int])?;
            Ok(move_by_months(0, 1))
        }),
    },
    Function {
        names: &["months_between"],
        params: "end, start, rounded=true",
        doc: "The months from start to end. They are whole if both fall on the same day of a month, or on its last; \
              otherwise a month counts 31 days. The result is rounded to eight places unless `rounded` is false.",
        examples: &[("months_between(DATE '2024-03-16', DATE '2024-01-01')", "2.48387097")],
        definition: Scalar(bind_months_between),
    },
    Function {
        names: &["last_day"],
        params: "date",
        doc: "The last day of a date's month.",
        examples: &[("last_day(DATE '2100-02-03')", "2100-02-28")],
        definition: Scalar(|call| {
            call.coerce(0, &Type::Date)?;
            Ok(Kernel::total(Type::Date, |days: i32| {
                let date = Civil::from_days(days);
                days.saturating_add(date.month_length() - date.day)
            }))
        }),
    },
    Function {
        names: &["next_day"],
        params: "date, weekday",
        doc: "The first later date that falls on a day of the week, named in full or by two or three letters.",
        examples: &[("next_day(DATE '2024-01-01', 'mon')", "2024-01-08")],
        definition: Scalar(next_day),
    },
    Function {
        names: &["timestampadd"],
        params: "unit, count, timestamp",
        doc: "Moves a timestamp by so many of a unit, from MICROSECOND to YEAR, which is written without quotes.",
        examples: &[("timestampadd(QUARTER, -1, TIMESTAMP '2024-05-31 08:00:00')", "2024-02-29 08:00:00")],
        definition: Scalar(timestamp_add),
    },
    Function {
        names: &["timestampdiff"],
        params: "unit, start, end",
        doc: "The whole units from start to end on the wall clock. The unit is written without quotes.",
        examples: &[("timestampdiff(WEEK, DATE '2024-01-01', DATE '2024-01-21')", "2")],
        definition: Scalar(timestamp_diff),
    },
    Function {
        names: &["time_diff"],
        params: "unit, start, end",
        doc: "The whole units, from 'MICROSECOND' to 'HOUR', between two times of day.",
        examples: &[("time_diff('minute', TIME '09:00:30', TIME '10:00:00')", "59")],
        definition: Scalar(|call| {
            call.coerce(0, &Type::String)?;
            (1..3).try_for_each(|index| time_argument(call, index).map(drop))?;
            let unit = Pattern::new(call, 0, time_unit);
            Ok(Kernel::strict(Type::BigInt, move |args| {
                let (mut units, starts, ends) = (unit.reader(args), args.numbers::<i64>(1), args.numbers::<i64>(2));
                args.map(|row| Ok((ends.at(row) - starts.at(row)) / units.at(row)?))
            }))
        }),
    },
];

fn move_by_days(call: &mut Call, sign: i64) -> Result<Kernel> {
    match call.ty(1) {
        Type::Null | Type::TinyInt | Type::SmallInt | Type::Int | Type::String => add_days(call, 0, sign),
        _ => Err(call.mismatch(1, "INT, SMALLINT or TINYINT")),
    }
}

fn bind_months_between(call: &mut Call) -> Result<Kernel> {
    call.coerce_to(&[Type::Timestamp, Type::Timestamp, Type::Boolean])?;
    let zone = session_zone(call);
    let run = move |args: &Args| {
        let (zone, ends, starts, rounded) = (Zone::new(&zone), args.numbers(0), args.numbers(1), args.booleans(2));
        args.map(|row| {
            let months = months_between(&zone, ends.at(row), starts.at(row));
            Ok(if rounded.at(row) { (months * 1e8 + 0.5).floor() / 1e8 } else { months })
        })
    };
    Ok(Kernel::strict(Type::Double, run).never_fails())
}

fn months_between(zone: &Zone, end: i64, start: i64) -> f64 {
    let [(end, end_seconds), (start, start_seconds)] = [end, start].map(|instant| {
        let (days, time) = zone.split(instant);
        (Civil::from_days(days), zone.instant(days, 0).map_or(time, |midnight| instant - midnight) / SECOND)
    });
    let months = (end.months() - start.months()) as f64;
    if end.day == start.day || (end.day == end.month_length() && start.day == start.month_length()) {
        return months;
    }
    let seconds = i64::from(end.day - start.day) * (DAY / SECOND) + end_seconds - start_seconds;
    months + seconds as f64 / (31 * DAY / SECOND) as f64
}

fn next_day(call: &mut Call) -> Result<Kernel> {
    call.coerce_to(&[Type::Date, Type::String])?;
    let wanted = Pattern::new(call, 1, |text| {
        let is_named = |name: &&str| [&name[..2], &name[..3], name].iter().any(|name| name.eq_ignore_ascii_case(text));
        DAY_NAMES.iter().position(is_named).ok_or_else(|| error!(ILLEGAL_DAY_OF_WEEK, "'{text}' is no day of the week"))
    });
    Ok(Kernel::strict(Type::Date, move |args| {
        let (dates, mut wanted) = (args.numbers::<i32>(0), wanted.reader(args));
        args.map(|row| {
            let ahead = (*wanted.at(row)? as i32 + 6 - weekday(dates.at(row))) % 7 + 1;
            dates.at(row).checked_add(ahead).ok_or_else(out_of_range)
        })
    }))
}

fn constant_unit(call: &Call, other_name_of_day: Option<&str>) -> Result<Unit> {
    let name = call.require_constant(0)?;
    let unit = name.as_str().and_then(|name| Unit::named(if Some(name) == other_name_of_day { "day" } else { name }));
    unit.ok_or_else(|| error!(INVALID_PARAMETER_VALUE, "`{}` does not take this unit", call.name))
}

fn timestamp_add(call: &mut Call) -> Result<Kernel> {
    let unit = constant_unit(call, Some("DAYOFYEAR"))?;
    call.coerce(1, &Type::BigInt)?;
    let zone = timestamp_argument(call, 2)?;
    Ok(Kernel::strict(call.ty(2), move |args| {
        let (zone, counts, instants) = (Zone::new(&zone), args.numbers::<i64>(1), args.numbers(2));
        let moved = |instant, count: i64| match unit {
            Unit::Months(months) => zone.shift(instant, count.checked_mul(months)?, 0, 0),
            Unit::Days(days) => zone.shift(instant, 0, count.checked_mul(days)?, 0),
            Unit::Micros(micros) => instant.checked_add(count.checked_mul(micros)?),
        };
        args.map(|row| moved(instants.at(row), counts.at(row)).ok_or_else(out_of_range))
    }))
}

fn timestamp_diff(call: &mut Call) -> Result<Kernel> {
    let unit = constant_unit(call, None)?;
    if call.ty(1) != call.ty(2) {
        (1..3).try_for_each(|index| call.coerce(index, &Type::Timestamp))?;
    }
    timestamp_argument(call, 1)?;
    let zone = timestamp_argument(call, 2)?;
    Ok(Kernel::strict(Type::BigInt, move |args| {
        let (zone, starts, ends) = (Zone::new(&zone), args.numbers(1), args.numbers(2));
        if let (Some(_), Some(length)) = (zone.fixed_offset(), unit.micros().map(Divisor::new)) {
            let count = move |start: i64, end: i64| {
                let (elapsed, overflowed) = end.minus(start);
                let (below, rest, failed) = length.div_rem(elapsed);
                (below.wrapping_add(i64::from((elapsed < 0) & (rest != 0))), overflowed | failed)
            };
            if let Some(counts) = starts.slots().zip(ends.slots(), args.rows(), count) {
                return Ok(args.column(counts));
            }
        }
        let count = |start, end| match unit {
            Unit::Months(months) => Some(whole_months(zone.split(start), zone.split(end)) / months),
            _ => Some(zone.between(start, end)? / unit.micros()?),
        };
        args.map(|row| count(starts.at(row), ends.at(row)).ok_or_else(out_of_range))
    }))
}

/// The months that have fully passed between two dates with times of day.
fn whole_months((start, start_time): (i32, i64), (end, end_time): (i32, i64)) -> i64 {
    let unfinished = i32::from(end > start && end_time < start_time) - i32::from(end < start && end_time > start_time);
    let [start, end] =
        [start, end - unfinished].map(Civil::from_days).map(|date| date.months() * 32 + i64::from(date.day));
    (end - start) / 32
}
