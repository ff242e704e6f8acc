//! Dates and timestamps as counts since 1970, and times as counts since midnight.

use super::calendar::{DAY, SECOND};
use super::{out_of_range, time_argument};
use crate::error::{Result, bail, error};
use crate::functions::Definition::Scalar;
use crate::functions::numeric::bits::integer_argument;
use crate::functions::numeric::decimal::{div_rem, power};
use crate::functions::{Args, Call, Function, Kernel, coercion};
use crate::types::{MAX_PRECISION, Type};

pub const FUNCTIONS: &[Function] = &[
    Function {
        names: &["unix_date"],
        params: "date",
        doc: "The days since 1970-01-01.",
        examples: &[("unix_date(DATE '1971-01-01')", "365")],
        definition: Scalar(|call| match call.ty(0) {
            Type::Date | Type::Null => retyped_days(call, Type::Date, Type::Int),
            _ => Err(call.mismatch(0, "DATE")),
        }),
    },
    Function {
        names: &["date_from_unix_date"],
        params: "days",
        doc: "The date so many days after 1970-01-01.",
        examples: &[("date_from_unix_date(-1)", "1969-12-31")],
        definition: Scalar(|call| retyped_days(call, Type::Int, Type::Date)),
    },
    Function {
        names: &["unix_seconds"],
        params: "timestamp",
        doc: "The whole seconds since 1970-01-01 00:00:00 UTC.",
        examples: &[("unix_seconds(TIMESTAMP '1970-01-01 01:00:00.9')", "3600")],
        definition: Scalar(since_epoch::<SECOND>),
    },
    Function {
        names: &["unix_millis"],
        params: "timestamp",
        doc: "The whole milliseconds since 1970-01-01 00:00:00 UTC.",
        examples: &[("unix_millis(TIMESTAMP '1969-12-31 23:59:59.9995')", "-1")],
        definition: Scalar(since_epoch::<1000>),
    },
    Function {
        names: &["unix_micros"],
        params: "timestamp",
        doc: "The microseconds since 1970-01-01 00:00:00 UTC.",
        examples: &[("unix_micros(TIMESTAMP '1970-01-01 00:00:02.5')", "2500000")],
        definition: Scalar(since_epoch::<1>),
    },
    Function {
        names: &["timestamp_seconds"],
        params: "seconds",
        doc: "The instant so many seconds, perhaps with a fraction, after 1970-01-01 00:00:00 UTC.",
        examples: &[("timestamp_seconds(1700000000.25)", "2023-11-14 22:13:20.25")],
        definition: Scalar(|call| match call.ty(0) {
            Type::Decimal(..) | Type::Float | Type::Double => fractional_seconds(call, true),
            _ => whole_units(call, SECOND),
        }),
    },
    Function {
        names: &["timestamp_millis"],
        params: "milliseconds",
        doc: "The instant so many milliseconds after 1970-01-01 00:00:00 UTC.",
        examples: &[("timestamp_millis(-1)", "1969-12-31 23:59:59.999")],
        definition: Scalar(|call| whole_units(call, 1000)),
    },
    Function {
        names: &["timestamp_micros"],
        params: "microseconds",
        doc: "The instant so many microseconds after 1970-01-01 00:00:00 UTC.",
        examples: &[("timestamp_micros(1000001)", "1970-01-01 00:00:01.000001")],
        definition: Scalar(|call| whole_units(call, 1)),
    },
    Function {
        names: &["time_to_seconds"],
        params: "time",
        doc: "The seconds since midnight, with their fraction.",
        examples: &[("time_to_seconds(TIME '00:01:01.5')", "61.500000")],
        definition: Scalar(|call| {
            time_argument(call, 0)?;
            Ok(Kernel::unary(Type::Decimal(14, 6), |nanos: i64| i128::from(nanos / 1000)))
        }),
    },
    Function {
        names: &["time_to_millis"],
        params: "time",
        doc: "The whole milliseconds since midnight.",
        examples: &[("time_to_millis(TIME '00:01:01.5')", "61500")],
        definition: Scalar(|call| since_midnight(call, 1000)),
    },
    Function {
        names: &["time_to_micros"],
        params: "time",
        doc: "The microseconds since midnight.",
        examples: &[("time_to_micros(TIME '00:00:01.5')", "1500000")],
        definition: Scalar(|call| since_midnight(call, 1)),
    },
    Function {
        names: &["time_from_seconds"],
        params: "seconds",
        doc: "The time so many seconds, perhaps with a fraction, after midnight.",
        examples: &[("time_from_seconds(3661.5)", "01:01:01.5")],
        definition: Scalar(|call| fractional_seconds(call, false).map(as_time)),
    },
    Function {
        names: &["time_from_millis"],
        params: "milliseconds",
        doc: "The time so many milliseconds after midnight.",
        examples: &[("time_from_millis(61001)", "00:01:01.001")],
        definition: Scalar(|call| whole_units(call, 1000).map(as_time)),
    },
    Function {
        names: &["time_from_micros"],
        params: "microseconds",
        doc: "The time so many microseconds after midnight.",
        examples: &[("time_from_micros(5)", "00:00:00.000005")],
        definition: Scalar(|call| whole_units(call, 1).map(as_time)),
    },
];

fn retyped_days(call: &mut Call, from: Type, to: Type) -> Result<Kernel> {
    call.coerce(0, &from)?;
    Ok(Kernel::total(to, |days: i32| days))
}

fn since_epoch<const UNIT: i64>(call: &mut Call) -> Result<Kernel> {
    match call.ty(0) {
        Type::Timestamp | Type::TimestampNtz => (),
        Type::Null => call.coerce(0, &Type::Timestamp)?,
        _ => return Err(call.mismatch(0, "TIMESTAMP")),
    }
    Ok(Kernel::total(Type::BigInt, |micros: i64| micros.div_euclid(UNIT)))
}

fn since_midnight(call: &mut Call, unit: i64) -> Result<Kernel> {
    time_argument(call, 0)?;
    Ok(Kernel::unary(Type::BigInt, move |nanos: i64| nanos / (unit * 1000)))
}

/// The TIMESTAMP that is so many units of this many microseconds.
fn whole_units(call: &mut Call, unit: i64) -> Result<Kernel> {
    integer_argument(call, 0)?;
    call.coerce(0, &Type::BigInt)?;
    Ok(instants_of_units(unit))
}

pub fn instants_of_units(unit: i64) -> Kernel {
    Kernel::strict(Type::Timestamp, move |args| {
        let counts = args.numbers::<i64>(0);
        match counts.slots().map(args.rows(), move |count| count.overflowing_mul(unit)) {
            Some(micros) => Ok(args.column(micros)),
            None => args.map(|row| counts.at(row).checked_mul(unit).ok_or_else(out_of_range)),
        }
    })
}

/// The TIMESTAMP that is so many seconds. If it must be `exact`, a DECIMAL may hold nothing below a microsecond.
fn fractional_seconds(call: &mut Call, exact: bool) -> Result<Kernel> {
    if !call.ty(0).is_numeric() && call.ty(0) != Type::Null {
        return Err(call.mismatch(0, "a number"));
    }
    let Some((_, scale)) = coercion::precision_and_scale(&call.ty(0)) else {
        call.coerce(0, &Type::Double)?;
        return Ok(Kernel::unary(Type::Timestamp, |x: f64| x.is_finite().then_some((x * SECOND as f64) as i64)));
    };
    call.coerce(0, &Type::Decimal(MAX_PRECISION, scale))?;
    let (factor, divisor) = (power(6u8.saturating_sub(scale)), power(scale.saturating_sub(6)));
    Ok(Kernel::strict(Type::Timestamp, move |args| {
        let seconds = args.numbers::<i128>(0);
        args.map(|row| {
            let (micros, rest) = div_rem(seconds.at(row).saturating_mul(factor), divisor);
            if exact && rest != 0 {
                bail!(DATETIME_OVERFLOW, "a TIMESTAMP holds nothing below a microsecond; round the seconds first");
            }
            i64::try_from(micros).map_err(|_| out_of_range())
        })
    }))
}

/// Takes the microseconds that a kernel gives as those since midnight.
fn as_time(micros: Kernel) -> Kernel {
    micros.then(Kernel::strict(Type::Time(6), |args: &Args| {
        let micros = args.numbers::<i64>(0);
        args.map(|row| match micros.at(row) {
            micros @ 0..DAY => Ok(micros * 1000),
            _ => Err(error!(DATETIME_FIELD_OUT_OF_BOUNDS, "a TIME must be from 00:00:00 to 23:59:59.999999")),
        })
    }))
}
