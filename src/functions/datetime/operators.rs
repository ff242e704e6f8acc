//! The arithmetic operators on dates, timestamps, times and intervals.

use arrow::datatypes::{IntervalMonthDayNano, i256};
use jiff::tz::TimeZone;

use super::calendar::{DAY, add_months, add_near_months, calendar_interval};
use super::{Zone, interval_out_of_range, out_of_range, timestamp_argument};
use crate::error::{Result, bail, error};
use crate::functions::args::OnFailure;
use crate::functions::numeric::arithmetic::{self, Integer};
use crate::functions::numeric::decimal::{divide_wide_half_up, power};
use crate::functions::numeric::operators::{Operator, divided_by_zero, numeric_argument, wrong_operands};
use crate::functions::{Args, Call, Kernel, coercion};
use crate::types::{IntervalField, MAX_PRECISION, Type};
use crate::vector::{Native, Vector};

const DAYS: Type = Type::DayTime(IntervalField::Day, IntervalField::Day);

/// Binds an operator of which an operand is no number.
pub fn operator(call: &mut Call, operator: Operator) -> Result<Kernel> {
    match operator {
        Operator::Add | Operator::Subtract => add_or_subtract(call, operator),
        Operator::Multiply | Operator::Divide if is_interval(&call.ty(0)) => scale(call, 0, operator),
        Operator::Multiply if is_interval(&call.ty(1)) => scale(call, 1, operator),
        Operator::Quotient => quotient(call),
        _ => Err(wrong_operands(call)),
    }
}

fn is_interval(ty: &Type) -> bool {
    matches!(ty, Type::YearMonth(..) | Type::DayTime(..) | Type::CalendarInterval)
}

fn add_or_subtract(call: &mut Call, operator: Operator) -> Result<Kernel> {
    use Type::*;
    let adds = operator == Operator::Add;
    let sign = if adds { 1 } else { -1 };
    match (call.ty(0), call.ty(1)) {
        (CalendarInterval, CalendarInterval) => Ok(add_calendar_intervals(sign)),
        (YearMonth(..), YearMonth(..) | Null)
        | (Null, YearMonth(..) | DayTime(..))
        | (DayTime(..), DayTime(..) | Null) => Ok(arithmetic::kernel(operator, call.unify(0..2)?, OnFailure::Raise)),
        (CalendarInterval, Null) if !adds => Ok(Kernel::null(CalendarInterval)),
        (_, right) if is_interval(&right) => shift(call, 0, sign),
        (left, _) if adds && is_interval(&left) => shift(call, 1, sign),
        (Date | Timestamp | TimestampNtz | Time(_), Null) if adds => {
            call.coerce(1, &Type::DAY_TIME).and_then(|()| shift(call, 0, sign))
        }
        (Null, Date | Timestamp | TimestampNtz | Time(_)) if adds => {
            call.coerce(0, &Type::DAY_TIME).and_then(|()| shift(call, 1, sign))
        }
        (Date, TinyInt | SmallInt | Int) => add_days(call, 0, sign),
        (TinyInt | SmallInt | Int, Date) if adds => add_days(call, 1, sign),
        _ if adds => Err(wrong_operands(call)),
        _ => difference(call),
    }
}

/// Moves the DATE at `date` by the number of days in the other argument.
pub fn add_days(call: &mut Call, date: usize, sign: i64) -> Result<Kernel> {
    call.coerce(date, &Type::Date)?;
    call.coerce(1 - date, &Type::Int)?;
    let operator = if sign > 0 { Operator::Add } else { Operator::Subtract };
    Ok(arithmetic::kernel(operator, Type::Date, OnFailure::Raise))
}

/// An interval of any type as months, days and microseconds.
enum Amount {
    Months,
    DayTime,
    Calendar,
}

impl Amount {
    /// Computes each row from the point in time at `point`, and the interval beside it times `sign`.
    fn apply<T: Native + crate::functions::Output>(
        &self,
        args: &Args,
        point: usize,
        sign: i64,
        compute: impl Fn(T, i64, i64, i64) -> Result<T>,
    ) -> Result<Vector> {
        let points = args.numbers::<T>(point);
        let signed = |row, months: i64, days: i64, micros: i64| {
            compute(points.at(row), sign * months, sign * days, sign * micros)
        };
        match self {
            Amount::Months => {
                let months = args.numbers::<i32>(1 - point);
                args.map(|row| signed(row, months.at(row).into(), 0, 0))
            }
            Amount::DayTime => {
                let micros = args.numbers::<i64>(1 - point);
                args.map(|row| signed(row, 0, micros.at(row) / DAY, micros.at(row) % DAY))
            }
            Amount::Calendar => {
                let intervals = args.numbers::<IntervalMonthDayNano>(1 - point);
                args.map(|row| {
                    let interval = intervals.at(row);
                    signed(row, interval.months.into(), interval.days.into(), interval.nanoseconds / 1000)
                })
            }
        }
    }
}

/// Moves the argument at `point` by the interval in the other.
fn shift(call: &mut Call, point: usize, sign: i64) -> Result<Kernel> {
    let interval = call.ty(1 - point);
    let amount = match interval {
        Type::YearMonth(..) => Amount::Months,
        Type::DayTime(..) => Amount::DayTime,
        _ => Amount::Calendar,
    };
    match (call.ty(point), &amount) {
        (Type::Date, Amount::Months) => Ok(move_by_months(point, sign as i32)),
        (Type::Date, _) if !matches!(amount, Amount::DayTime) || interval == DAYS => {
            Ok(Kernel::strict(Type::Date, move |args| amount.apply(args, point, sign, shift_date)))
        }
        (Type::Time(precision), Amount::DayTime) => {
            let has_seconds = matches!(interval, Type::DayTime(_, IntervalField::Second));
            let ty = Type::Time(if has_seconds { precision.max(6) } else { precision });
            Ok(Kernel::strict(ty, move |args| amount.apply(args, point, sign, shift_time)))
        }
        (ty @ (Type::Date | Type::Timestamp | Type::TimestampNtz), _)
        | (ty @ Type::String, Amount::DayTime | Amount::Calendar) => {
            let zone = timestamp_argument(call, point)?;
            let kernel = shift_timestamp(call.ty(point), zone, amount, point, sign);
            if ty != Type::String {
                return Ok(kernel);
            }
            let to_text = crate::functions::cast::bind(&Type::Timestamp, &ty, false, &call.context.config)?;
            Ok(kernel.then(to_text))
        }
        _ => Err(wrong_operands(call)),
    }
}

/// Moves the DATE at `date` by the months in the other argument times `sign`.
pub fn move_by_months(date: usize, sign: i32) -> Kernel {
    Kernel::strict(Type::Date, move |args| {
        let (dates, months) = (args.numbers::<i32>(date), args.numbers::<i32>(1 - date));
        match dates
            .slots()
            .zip(months.slots(), args.rows(), move |days, months| add_near_months(days, months.wrapping_mul(sign)))
        {
            Some(moved) => Ok(args.column(moved)),
            None => args.map(|row| shift_date(dates.at(row), i64::from(months.at(row)) * i64::from(sign), 0, 0)),
        }
    })
}

fn shift_date(date: i32, months: i64, days: i64, micros: i64) -> Result<i32> {
    if micros != 0 {
        bail!(INVALID_INTERVAL_WITH_MICROSECONDS_ADDITION, "an interval with a time cannot be added to a DATE");
    }
    let date = if months == 0 { date } else { add_months(date, months).ok_or_else(out_of_range)? };
    (i64::from(date) + days).try_into().map_err(|_| out_of_range())
}

fn shift_time(nanos: i64, _: i64, days: i64, micros: i64) -> Result<i64> {
    Some(nanos + micros * 1000).filter(|nanos| days == 0 && (0..DAY * 1000).contains(nanos)).ok_or_else(out_of_range)
}

fn shift_timestamp(ty: Type, zone: TimeZone, amount: Amount, point: usize, sign: i64) -> Kernel {
    Kernel::strict(ty, move |args| {
        let zone = Zone::new(&zone);
        if let (Amount::DayTime, Some(_)) = (&amount, zone.fixed_offset())
            && let Some(moved) = sums(args, point, sign)
        {
            return Ok(moved);
        }
        amount.apply(args, point, sign, |at, months, days, micros| {
            zone.shift(at, months, days, micros).ok_or_else(out_of_range)
        })
    })
}

/// The microseconds at `first` plus those in the other argument times `sign`, unless some slot overflows.
fn sums(args: &Args, first: usize, sign: i64) -> Option<Vector> {
    let (left, right) = (args.numbers::<i64>(first).slots(), args.numbers::<i64>(1 - first).slots());
    let sums =
        if sign > 0 { left.zip(right, args.rows(), i64::plus) } else { left.zip(right, args.rows(), i64::minus) };
    sums.map(|sums| args.column(sums))
}

/// The interval between two dates, timestamps or times.
fn difference(call: &mut Call) -> Result<Kernel> {
    let ty = match coercion::common_type(&call.types()).ok_or_else(|| wrong_operands(call))? {
        Type::Timestamp if call.types().contains(&Type::TimestampNtz) => Type::TimestampNtz,
        common => common,
    };
    (0..2).try_for_each(|index| call.args.cast(index, &ty))?;
    match ty {
        Type::Date => Ok(Kernel::binary(DAYS, |end: i32, start: i32| {
            (i64::from(end) - i64::from(start)).checked_mul(DAY).ok_or_else(interval_out_of_range)
        })),
        Type::Time(_) => {
            let ty = Type::DayTime(IntervalField::Hour, IntervalField::Second);
            Ok(Kernel::binary(ty, |end: i64, start: i64| Ok((end - start) / 1000)).never_fails())
        }
        Type::Timestamp | Type::TimestampNtz => {
            let zone = timestamp_argument(call, 0)?;
            Ok(Kernel::strict(Type::DAY_TIME, move |args| {
                let (zone, ends, starts) = (Zone::new(&zone), args.numbers::<i64>(0), args.numbers::<i64>(1));
                if let Some(elapsed) = zone.fixed_offset().and_then(|_| sums(args, 0, -1)) {
                    return Ok(elapsed);
                }
                args.map(|row| zone.between(starts.at(row), ends.at(row)).ok_or_else(interval_out_of_range))
            }))
        }
        _ => Err(wrong_operands(call)),
    }
}

fn combine(left: IntervalMonthDayNano, right: IntervalMonthDayNano, sign: i64) -> Result<IntervalMonthDayNano> {
    (if sign > 0 { left.checked_add(right) } else { left.checked_sub(right) }).ok_or_else(interval_out_of_range)
}

fn add_calendar_intervals(sign: i64) -> Kernel {
    Kernel::binary(Type::CalendarInterval, move |left, right| combine(left, right, sign))
}

pub fn negate_calendar_interval() -> Kernel {
    Kernel::strict(Type::CalendarInterval, |args| {
        let intervals = args.numbers(0);
        args.map(|row| combine(IntervalMonthDayNano::ZERO, intervals.at(row), -1))
    })
}

/// Reads the months or microseconds of an argument.
fn lengths<'a>(args: &Args<'a>, index: usize, in_months: bool) -> Box<dyn Fn(usize) -> i64 + 'a> {
    if in_months {
        let months = args.numbers::<i32>(index);
        Box::new(move |row| months.at(row).into())
    } else {
        let micros = args.numbers::<i64>(index);
        Box::new(move |row| micros.at(row))
    }
}

fn quotient(call: &mut Call) -> Result<Kernel> {
    let in_months = match coercion::common_type(&call.types()) {
        Some(Type::YearMonth(..) | Type::DayTime(..)) => matches!(call.unify(0..2)?, Type::YearMonth(..)),
        _ => return Err(wrong_operands(call)),
    };
    Ok(Kernel::strict(Type::BigInt, move |args| {
        let (left, right) = (lengths(args, 0, in_months), lengths(args, 1, in_months));
        args.map(|row| match right(row) {
            0 => Err(divided_by_zero(Operator::Quotient)),
            divisor => left(row).checked_div(divisor).ok_or_else(interval_out_of_range),
        })
    }))
}

fn nonzero_divisor(operator: Operator, is_zero: bool) -> Result<()> {
    if operator == Operator::Divide && is_zero {
        return Err(error!(INTERVAL_DIVIDED_BY_ZERO, "division of an interval by zero; `try_divide` gives NULL"));
    }
    Ok(())
}

/// Multiplies or divides the argument at `interval` by the number in the other, rounding half up.
fn scale(call: &mut Call, interval: usize, operator: Operator) -> Result<Kernel> {
    let number = 1 - interval;
    let exact_scale = coercion::precision_and_scale(&numeric_argument(call, number)?).map(|(_, scale)| scale);
    if call.ty(interval) == Type::CalendarInterval {
        call.coerce(number, &Type::Double)?;
        return Ok(scale_calendar_interval(interval, operator));
    }
    call.coerce(number, &exact_scale.map_or(Type::Double, |scale| Type::Decimal(MAX_PRECISION, scale)))?;
    let in_months = matches!(call.ty(interval), Type::YearMonth(..));
    Ok(Kernel::strict(if in_months { Type::YEAR_MONTH } else { Type::DAY_TIME }, move |args| {
        let length = lengths(args, interval, in_months);
        let scaled: Box<dyn Fn(usize) -> Result<Option<i128>>> = match exact_scale {
            Some(scale) => {
                let numbers = args.numbers::<i128>(number);
                Box::new(move |row| {
                    nonzero_divisor(operator, numbers.at(row) == 0)?;
                    let [length, number, one] =
                        [length(row).into(), numbers.at(row), power(scale)].map(i256::from_i128);
                    let (factor, divisor) = if operator == Operator::Divide { (one, number) } else { (number, one) };
                    Ok(divide_wide_half_up(length.wrapping_mul(factor), divisor))
                })
            }
            None => {
                let numbers = args.numbers::<f64>(number);
                Box::new(move |row| {
                    let scaled = scale_double(length(row) as f64, numbers.at(row), operator)?;
                    Ok(scaled.is_finite().then(|| scaled.round() as i128))
                })
            }
        };
        if in_months {
            args.map(|row| scaled(row)?.and_then(|x| i32::try_from(x).ok()).ok_or_else(interval_out_of_range))
        } else {
            args.map(|row| scaled(row)?.and_then(|x| i64::try_from(x).ok()).ok_or_else(interval_out_of_range))
        }
    }))
}

fn scale_double(length: f64, number: f64, operator: Operator) -> Result<f64> {
    nonzero_divisor(operator, number == 0.0)?;
    Ok(if operator == Operator::Divide { length / number } else { length * number })
}

/// Part of a month is dropped, and part of a day becomes time.
fn scale_calendar_interval(interval: usize, operator: Operator) -> Kernel {
    Kernel::strict(Type::CalendarInterval, move |args| {
        let (intervals, numbers) = (args.numbers::<IntervalMonthDayNano>(interval), args.numbers::<f64>(1 - interval));
        args.map(|row| {
            let (interval, scaled) = (intervals.at(row), |length| scale_double(length, numbers.at(row), operator));
            let (months, days) = (scaled(interval.months.into())?, scaled(interval.days.into())?);
            let micros = scaled((interval.nanoseconds / 1000) as f64)? + days.fract() * DAY as f64;
            let whole = |count: f64| i32::try_from(count as i64).map_err(|_| interval_out_of_range());
            calendar_interval(whole(months)?, whole(days)?, (micros + 0.5).floor() as i64)
                .ok_or_else(interval_out_of_range)
        })
    })
}
