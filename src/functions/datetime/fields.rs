//! The parts of dates, times and intervals.

use arrow::datatypes::IntervalMonthDayNano;

use super::calendar::{Civil, DAY, DAY_NAMES, MINUTE, MONTH_NAMES, field_length, iso_thursday, weekday};
use super::{Zone, timestamp_argument};
use crate::error::{Result, error};
use crate::functions::Definition::Scalar;
use crate::functions::args::Slots;
use crate::functions::numeric::lanes::Divisor;
use crate::functions::{Args, Call, Function, Kernel};
use crate::types::IntervalField::{self, *};
use crate::types::Type;
use crate::vector::Vector;

pub const FUNCTIONS: &[Function] = &[
    Function {
        names: &["year"],
        params: "date",
        doc: "The year of a date.",
        examples: &[("year(DATE '1987-06-05')", "1987")],
        definition: Scalar(|call| date_part(call, 0, DatePart::Year)),
    },
    Function {
        names: &["quarter"],
        params: "date",
        doc: "The quarter of a date, from 1 to 4.",
        examples: &[("quarter(DATE '1987-06-05')", "2")],
        definition: Scalar(|call| date_part(call, 0, DatePart::Quarter)),
    },
    Function {
        names: &["month"],
        params: "date",
        doc: "The month of a date, from 1 to 12.",
        examples: &[("month(DATE '1987-06-05')", "6")],
        definition: Scalar(|call| date_part(call, 0, DatePart::Month)),
    },
    Function {
        names: &["day", "dayofmonth"],
        params: "date",
        doc: "The day of the month.",
        examples: &[("day(DATE '1987-06-05')", "5")],
        definition: Scalar(|call| date_part(call, 0, DatePart::Day)),
    },
    Function {
        names: &["dayofyear"],
        params: "date",
        doc: "The day of the year, from 1 to 366.",
        examples: &[("dayofyear(DATE '2024-03-01')", "61")],
        definition: Scalar(|call| date_part(call, 0, DatePart::DayOfYear)),
    },
    Function {
        names: &["dayofweek"],
        params: "date",
        doc: "The day of the week, from 1 for Sunday to 7 for Saturday.",
        examples: &[("dayofweek(DATE '2024-01-01')", "2")],
        definition: Scalar(|call| date_part(call, 0, DatePart::DayFromSunday)),
    },
    Function {
        names: &["weekday"],
        params: "date",
        doc: "The day of the week, from 0 for Monday to 6 for Sunday.",
        examples: &[("weekday(DATE '2024-01-01')", "0")],
        definition: Scalar(|call| date_part(call, 0, DatePart::DayFromMonday(0))),
    },
    Function {
        names: &["weekofyear"],
        params: "date",
        doc: "The ISO week: weeks start on Monday, and the first holds the year's first Thursday.",
        examples: &[("weekofyear(DATE '2021-01-03')", "53")],
        definition: Scalar(|call| date_part(call, 0, DatePart::Week)),
    },
    Function {
        names: &["dayname"],
        params: "date",
        doc: "The first three letters of the day of the week, in English.",
        examples: &[("dayname(DATE '2024-01-01')", "Mon")],
        definition: Scalar(|call| {
            call.coerce(0, &Type::Date)?;
            Ok(Kernel::unary(Type::String, |days| &DAY_NAMES[weekday(days) as usize][..3]))
        }),
    },
    Function {
        names: &["monthname"],
        params: "date",
        doc: "The first three letters of the month, in English.",
        examples: &[("monthname(DATE '2024-08-01')", "Aug")],
        definition: Scalar(|call| {
            call.coerce(0, &Type::Date)?;
            Ok(Kernel::unary(Type::String, |days| &MONTH_NAMES[Civil::from_days(days).month as usize - 1][..3]))
        }),
    },
    Function {
        names: &["hour"],
        params: "time",
        doc: "The hour of a timestamp or a time, from 0 to 23.",
        examples: &[("hour(TIMESTAMP '2024-01-01 17:45:09')", "17")],
        definition: Scalar(|call| clock_part(call, 0, Type::Int, |args, times| whole(args, times, Hour))),
    },
    Function {
        names: &["minute"],
        params: "time",
        doc: "The minute of a timestamp or a time.",
        examples: &[("minute(TIME '17:45:09')", "45")],
        definition: Scalar(|call| clock_part(call, 0, Type::Int, |args, times| whole(args, times, Minute))),
    },
    Function {
        names: &["second"],
        params: "time",
        doc: "The whole second of a timestamp or a time.",
        examples: &[("second(TIMESTAMP '2024-01-01 17:45:09.8')", "9")],
        definition: Scalar(|call| clock_part(call, 0, Type::Int, |args, times| whole(args, times, Second))),
    },
    Function {
        names: &["extract", "date_part", "datepart"],
        params: "field, source",
        doc: "A part of a date, timestamp, time or interval, also written `extract(field FROM source)`. The fields are \
              YEAR, YEAROFWEEK, QUARTER, MONTH, WEEK, DAY, DOW, DOW_ISO, DOY, HOUR, MINUTE and SECOND (with its fraction).",
        examples: &[
            ("extract(DOY FROM DATE '2023-02-01')", "32"),
            ("date_part('second', INTERVAL '1:02.5' MINUTE TO SECOND)", "2.500000"),
        ],
        definition: Scalar(extract),
    },
];

const SECONDS: Type = Type::Decimal(8, 6);

#[derive(Clone, Copy)]
enum DatePart {
    Year,
    YearOfWeek,
    Quarter,
    Month,
    Week,
    Day,
    DayOfYear,
    DayFromSunday,
    /// With the number of Monday.
    DayFromMonday(i32),
}

fn date_part(call: &mut Call, index: usize, part: DatePart) -> Result<Kernel> {
    call.coerce(index, &Type::Date)?;
    let run = move |args: &Args| {
        Ok(match part {
            DatePart::Year => args.map_slots(index, |days| Civil::from_days(days).year),
            DatePart::YearOfWeek => args.map_slots(index, |days| iso_thursday(days).year),
            DatePart::Quarter => args.map_slots(index, |days| Civil::from_days(days).quarter()),
            DatePart::Month => args.map_slots(index, |days| Civil::from_days(days).month),
            DatePart::Week => args.map_slots(index, |days| (iso_thursday(days).day_of_year() + 6) / 7),
            DatePart::Day => args.map_slots(index, |days| Civil::from_days(days).day),
            DatePart::DayOfYear => args.map_slots(index, |days| Civil::from_days(days).day_of_year()),
            DatePart::DayFromSunday => args.map_slots(index, |days| (weekday(days) + 1) % 7 + 1),
            DatePart::DayFromMonday(monday) => args.map_slots(index, |days| weekday(days) + monday),
        })
    };
    Ok(Kernel::strict(Type::Int, run).never_fails())
}

/// Binds a function of the microseconds since midnight of a timestamp or a TIME.
fn clock_part(
    call: &mut Call,
    index: usize,
    ty: Type,
    compute: impl Fn(&Args, &[i64]) -> Vector + Send + Sync + 'static,
) -> Result<Kernel> {
    let zone = if let Type::Time(_) = call.ty(index) { None } else { Some(timestamp_argument(call, index)?) };
    let run = move |args: &Args| {
        let (values, rows) = (args.numbers::<i64>(index).slots(), args.rows());
        let times = match &zone {
            Some(zone) => Zone::new(zone).times(values, rows),
            None => (0..rows).map(|row| values.at(row) / 1000).collect(),
        };
        Ok(compute(args, &times))
    };
    Ok(Kernel::strict(ty, run).never_fails())
}

/// The hours, minutes or whole seconds of times of day.
fn whole(args: &Args, times: &[i64], field: IntervalField) -> Vector {
    let length = Divisor::new(field_length(field));
    let part = move |time| (length.div_rem(time).0 as i32 % 60, false);
    args.column(Slots::Column(times).map(times.len(), part).unwrap_or_default())
}

fn interval_field(name: &str) -> Option<IntervalField> {
    Some(match name {
        "YEAR" | "Y" | "YEARS" | "YR" | "YRS" => Year,
        "MONTH" | "MON" | "MONS" | "MONTHS" => Month,
        "DAY" | "D" | "DAYS" => Day,
        "HOUR" | "H" | "HOURS" | "HR" | "HRS" => Hour,
        "MINUTE" | "M" | "MIN" | "MINS" | "MINUTES" => Minute,
        "SECOND" | "S" | "SEC" | "SECONDS" | "SECS" => Second,
        _ => return None,
    })
}

fn extract(call: &mut Call) -> Result<Kernel> {
    call.coerce(0, &Type::String)?;
    let Some(name) = call.require_constant(0)?.as_str().map(str::to_uppercase) else {
        return Ok(Kernel::null(Type::Double));
    };
    let source = call.ty(1);
    let invalid = || error!(INVALID_EXTRACT_FIELD, "{} has no field {name}", source.to_string().to_uppercase());
    let part = match (&source, interval_field(&name), name.as_str()) {
        (Type::CalendarInterval, field, _) => return Ok(interval_part(source.clone(), field.ok_or_else(invalid)?)),
        (&(Type::YearMonth(first, last) | Type::DayTime(first, last)), field, _) => {
            let field = field.filter(|field| (first..=last).contains(field)).ok_or_else(invalid)?;
            return Ok(interval_part(source.clone(), field));
        }
        (_, Some(Second), _) => {
            let seconds =
                |args: &Args, times: &[i64]| args.column(times.iter().map(|t| i128::from(t % MINUTE)).collect());
            return clock_part(call, 1, SECONDS, seconds);
        }
        (_, Some(field @ (Hour | Minute)), _) => {
            return clock_part(call, 1, Type::Int, move |args, times| whole(args, times, field));
        }
        (Type::Time(_), ..) => return Err(invalid()),
        (_, Some(Year), _) => DatePart::Year,
        (_, Some(Month), _) => DatePart::Month,
        (_, Some(Day), _) => DatePart::Day,
        (.., "YEAROFWEEK") => DatePart::YearOfWeek,
        (.., "QUARTER" | "QTR") => DatePart::Quarter,
        (.., "WEEK" | "W" | "WEEKS") => DatePart::Week,
        (.., "DAYOFWEEK" | "DOW") => DatePart::DayFromSunday,
        (.., "DAYOFWEEK_ISO" | "DOW_ISO") => DatePart::DayFromMonday(1),
        (.., "DOY") => DatePart::DayOfYear,
        _ => return Err(invalid()),
    };
    date_part(call, 1, part)
}

fn interval_part(source: Type, field: IntervalField) -> Kernel {
    let ty = match field {
        Year | Day => Type::Int,
        Month | Hour | Minute => Type::TinyInt,
        Second => SECONDS,
    };
    let part = move |months: i32, days: i32, micros: i64| match field {
        Year => (months / 12).into(),
        Month => (months % 12).into(),
        Day => i64::from(days) + micros / DAY,
        Hour => micros % DAY / field_length(Hour),
        Minute => micros % field_length(Hour) / MINUTE,
        Second => micros % MINUTE,
    };
    let run = move |args: &Args| {
        let at = |row| match source {
            Type::YearMonth(..) => part(args.numbers(1).at(row), 0, 0),
            Type::DayTime(..) => part(0, 0, args.numbers(1).at(row)),
            _ => {
                let interval = args.numbers::<IntervalMonthDayNano>(1).at(row);
                part(interval.months, interval.days, interval.nanoseconds / 1000)
            }
        };
        match field {
            Year | Day => args.map(|row| Ok(at(row) as i32)),
            Month | Hour | Minute => args.map(|row| Ok(at(row) as i8)),
            Second => args.map(|row| Ok(i128::from(at(row)))),
        }
    };
    Kernel::strict(ty, run).never_fails()
}
