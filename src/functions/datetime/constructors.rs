//! Dates, times and intervals made from their parts.

use super::calendar::{DAY, HOUR, MINUTE, SECOND, calendar_interval, days_from_civil, time_of_day};
use super::zone_shifts::ZoneArgument;
use super::{Zone, interval_out_of_range, out_of_range, session_zone};
use crate::error::{Error, Result, bail, error};
use crate::functions::Definition::Scalar;
use crate::functions::args::OnFailure::{self, Null, Raise};
use crate::functions::{Args, Call, Function, Kernel};
use crate::types::Type;

const TIMESTAMP_PARTS: &str = "year, month?, day?, hour?, minute?, second?, zone?";
const INTERVAL_PARTS: &str = "years=0, months=0, weeks=0, days=0, hours=0, mins=0, secs=0";

pub const FUNCTIONS: &[Function] = &[
    Function {
        names: &["make_date"],
        params: "year, month, day",
        doc: "The date with these parts.",
        examples: &[("make_date(2024, 2, 29)", "2024-02-29")],
        definition: Scalar(|call| {
            call.coerce_to(&[Type::Int])?;
            Ok(Kernel::strict(Type::Date, |args| {
                let parts = integers::<3>(args, 0);
                args.map(|row| date(parts(row)).ok_or_else(|| no_such_date(parts(row))))
            }))
        }),
    },
    Function {
        names: &["make_time"],
        params: "hour, minute, second",
        doc: "The time of day with these parts.",
        examples: &[("make_time(23, 5, 7.25)", "23:05:07.25")],
        definition: Scalar(|call| {
            call.coerce_to(&[Type::Int, Type::Int, Type::Decimal(16, 6)])?;
            Ok(Kernel::strict(Type::Time(6), |args| {
                let (parts, micros) = (integers::<2>(args, 0), args.numbers::<i128>(2));
                args.map(|row| {
                    let (parts, micros) = (parts(row), micros.at(row) as i64);
                    Ok(1000
                        * time(parts, micros).filter(|_| micros < MINUTE).ok_or_else(|| no_such_time(parts, micros))?)
                })
            }))
        }),
    },
    Function {
        names: &["make_timestamp"],
        params: TIMESTAMP_PARTS,
        doc: "The TIMESTAMP with these six parts, or with a DATE and an optional TIME, in a zone or else in the \
              session's. Second 60 is the start of the next minute.",
        examples: &[
            ("make_timestamp(2024, 7, 1, 12, 0, 1.5, 'Asia/Tokyo')", "2024-07-01 03:00:01.5"),
            ("make_timestamp(DATE '2024-07-01', TIME '12:00:00')", "2024-07-01 12:00:00"),
        ],
        definition: Scalar(|call| make_timestamp(call, Type::Timestamp, 1, Raise)),
    },
    Function {
        names: &["make_timestamp_ltz"],
        params: TIMESTAMP_PARTS,
        doc: "As `make_timestamp`, but a DATE needs a TIME.",
        examples: &[("make_timestamp_ltz(2016, 12, 31, 23, 59, 60)", "2017-01-01 00:00:00")],
        definition: Scalar(|call| make_timestamp(call, Type::Timestamp, 2, Raise)),
    },
    Function {
        names: &["make_timestamp_ntz"],
        params: TIMESTAMP_PARTS,
        doc: "The TIMESTAMP_NTZ with these six parts, or with a DATE and a TIME.",
        examples: &[("make_timestamp_ntz(2024, 7, 1, 12, 0, 0)", "2024-07-01 12:00:00")],
        definition: Scalar(|call| make_timestamp(call, Type::TimestampNtz, 2, Raise)),
    },
    Function {
        names: &["try_make_timestamp"],
        params: TIMESTAMP_PARTS,
        doc: "As `make_timestamp`, but NULL for a part that is out of range.",
        examples: &[("try_make_timestamp(2023, 2, 29, 0, 0, 0)", "NULL")],
        definition: Scalar(|call| make_timestamp(call, Type::Timestamp, 1, Null)),
    },
    Function {
        names: &["try_make_timestamp_ltz"],
        params: TIMESTAMP_PARTS,
        doc: "As `make_timestamp_ltz`, but NULL for a part that is out of range.",
        examples: &[("try_make_timestamp_ltz(2023, 1, 1, 24, 0, 0)", "NULL")],
        definition: Scalar(|call| make_timestamp(call, Type::Timestamp, 2, Null)),
    },
    Function {
        names: &["try_make_timestamp_ntz"],
        params: TIMESTAMP_PARTS,
        doc: "As `make_timestamp_ntz`, but NULL for a part that is out of range.",
        examples: &[("try_make_timestamp_ntz(2023, 1, 1, 0, 0, 61)", "NULL")],
        definition: Scalar(|call| make_timestamp(call, Type::TimestampNtz, 2, Null)),
    },
    Function {
        names: &["make_interval"],
        params: INTERVAL_PARTS,
        doc: "A calendar interval, which counts months, days and time apart.",
        examples: &[("make_interval(1, 2, 1, 0, 0, 90)", "1 years 2 months 7 days 1 hours 30 minutes")],
        definition: Scalar(|call| make_interval(call, Raise)),
    },
    Function {
        names: &["try_make_interval"],
        params: INTERVAL_PARTS,
        doc: "As `make_interval`, but NULL on overflow.",
        examples: &[("try_make_interval(200000000)", "NULL")],
        definition: Scalar(|call| make_interval(call, Null)),
    },
    Function {
        names: &["make_ym_interval"],
        params: "years=0, months=0",
        doc: "A year-month interval.",
        examples: &[("make_ym_interval(1, 14)", "2-2")],
        definition: Scalar(|call| {
            call.coerce_to(&[Type::Int])?;
            Ok(Kernel::binary(Type::YEAR_MONTH, |years: i32, months: i32| {
                i32::try_from(i64::from(years) * 12 + i64::from(months)).map_err(|_| interval_out_of_range())
            }))
        }),
    },
    Function {
        names: &["make_dt_interval"],
        params: "days=0, hours=0, mins=0, secs=0",
        doc: "A day-time interval.",
        examples: &[("make_dt_interval(1, 25, 0, 0.5)", "2 01:00:00.500000000")],
        definition: Scalar(|call| {
            call.coerce_to(&[Type::Int, Type::Int, Type::Int, Type::Decimal(18, 6)])?;
            Ok(Kernel::strict(Type::DAY_TIME, |args| {
                let (parts, micros) = (integers::<3>(args, 0), args.numbers::<i128>(3));
                args.map(|row| duration(parts(row), micros.at(row)).ok_or_else(interval_out_of_range))
            }))
        }),
    },
];

/// Reads `N` INT arguments of a row, from the `first` on.
fn integers<'a, const N: usize>(args: &Args<'a>, first: usize) -> impl Fn(usize) -> [i64; N] + 'a {
    let readers: [_; N] = std::array::from_fn(|index| args.numbers::<i32>(first + index));
    move |row| readers.each_ref().map(|values| values.at(row).into())
}

fn date([year, month, day]: [i64; 3]) -> Option<i32> {
    days_from_civil(year, month, day)
}

/// Microseconds since midnight. The seconds may be exactly 60.
fn time([hour, minute]: [i64; 2], micros: i64) -> Option<i64> {
    time_of_day(hour, minute, 0).filter(|_| (0..=MINUTE).contains(&micros)).map(|start| start + micros)
}

fn duration([days, hours, minutes]: [i64; 3], micros: i128) -> Option<i64> {
    let length = |count: i64, unit: i64| i128::from(count) * i128::from(unit);
    (length(days, DAY) + length(hours, HOUR) + length(minutes, MINUTE) + micros).try_into().ok()
}

fn no_such_date([year, month, day]: [i64; 3]) -> Error {
    error!(DATETIME_FIELD_OUT_OF_BOUNDS, "there is no date {year}-{month:02}-{day:02}")
}

fn no_such_time([hour, minute]: [i64; 2], micros: i64) -> Error {
    error!(DATETIME_FIELD_OUT_OF_BOUNDS, "there is no time {hour}:{minute:02}:{:02}", micros as f64 / SECOND as f64)
}

fn make_timestamp(call: &mut Call, ty: Type, least_arguments: usize, on_failure: OnFailure) -> Result<Kernel> {
    let (count, zones) = (call.count(), usize::from(ty == Type::Timestamp));
    let from_numbers = (6..=6 + zones).contains(&count);
    if from_numbers {
        use Type::Int;
        call.coerce_to(&[Int, Int, Int, Int, Int, Type::Decimal(16, 6), Type::String])?;
    } else if !(least_arguments..=2 + zones).contains(&count) {
        bail!(WRONG_NUM_ARGS, "`{}` takes a DATE and a TIME, or six numbers, but has {count} arguments", call.name);
    } else if !matches!(call.ty(0), Type::Date | Type::Null) {
        return Err(call.mismatch(0, "DATE"));
    } else if count > 1 && !matches!(call.ty(1), Type::Time(_) | Type::Null) {
        return Err(call.mismatch(1, "TIME"));
    } else {
        call.coerce_to(&[Type::Date, Type::Time(6), Type::String])?;
    }
    let default_zone = if ty == Type::Timestamp { session_zone(call) } else { jiff::tz::TimeZone::UTC };
    Ok(Kernel::strict(ty, move |args| {
        let mut zones = ZoneArgument::or(args, if from_numbers { 6 } else { 2 }, Zone::new(&default_zone));
        let wall_clock: &dyn Fn(usize) -> Result<(i32, i64)> = if from_numbers {
            let (dates, times, micros) = (integers::<3>(args, 0), integers::<2>(args, 3), args.numbers::<i128>(5));
            &move |row| {
                let (day, clock, micros) = (dates(row), times(row), micros.at(row) as i64);
                Ok((
                    date(day).ok_or_else(|| no_such_date(day))?,
                    time(clock, micros).ok_or_else(|| no_such_time(clock, micros))?,
                ))
            }
        } else {
            let (dates, times) = (args.numbers::<i32>(0), (count > 1).then(|| args.numbers::<i64>(1)));
            &move |row| Ok((dates.at(row), times.map_or(0, |nanos| nanos.at(row) / 1000)))
        };
        args.map(|row| {
            let zone = zones.at(row)?;
            match wall_clock(row).and_then(|(days, time)| zone.instant(days, time).ok_or_else(out_of_range)) {
                Err(_) if on_failure == Null => Ok(None),
                result => result.map(Some),
            }
        })
    }))
}

fn make_interval(call: &mut Call, on_failure: OnFailure) -> Result<Kernel> {
    (0..6).try_for_each(|index| call.coerce(index, &Type::Int))?;
    call.coerce(6, &Type::Decimal(18, 6))?;
    let run = move |args: &Args| {
        let (parts, micros) = (integers::<6>(args, 0), args.numbers::<i128>(6));
        let interval = |row| {
            let [years, months, weeks, days, hours, minutes] = parts(row);
            let (months, days) = ((years * 12 + months).try_into().ok()?, (weeks * 7 + days).try_into().ok()?);
            calendar_interval(months, days, duration([0, hours, minutes], micros.at(row))?)
        };
        args.try_map(on_failure, interval, |_| interval_out_of_range())
    };
    Ok(Kernel::strict(Type::CalendarInterval, run).failing(on_failure))
}
