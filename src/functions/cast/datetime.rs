//! Casts among dates, times and intervals, and between them and numbers.

use super::Cast;
use super::numbers::truncate;
use crate::error::error;
use crate::functions::Kernel;
use crate::functions::coercion::precision_and_scale;
use crate::functions::datetime::Zone;
use crate::functions::datetime::calendar::{DAY, SECOND, field_length};
use crate::functions::numeric::arithmetic::Integer;
use crate::functions::numeric::decimal::{div_rem, divide_half_up, power, rescale};
use crate::types::{IntervalField, MAX_PRECISION, Type};

/// Every time within so many days of 1970 is a TIMESTAMP, in any zone.
const SAFE_DAYS: u32 = (i64::MAX / DAY) as u32 - 2;

impl Cast {
    pub(super) fn datetime(self) -> Option<Kernel> {
        use Type::*;
        let to = self.to.clone();
        Some(match (self.from.clone(), to.clone()) {
            (Date, Timestamp | TimestampNtz) => self.strict(|cast, args| {
                let (zone, days) = (Zone::of(&cast.to, &cast.zone), args.numbers::<i32>(0));
                let midnight = |offset: i64| {
                    move |days: i32| {
                        (i64::from(days).wrapping_mul(DAY).wrapping_sub(offset), days.unsigned_abs() > SAFE_DAYS)
                    }
                };
                match zone.fixed_offset().and_then(|offset| days.slots().map(args.rows(), midnight(offset))) {
                    Some(instants) => Ok(args.column(instants)),
                    None => cast.rows(args, |row| zone.instant(days.at(row), 0)),
                }
            }),
            (Timestamp | TimestampNtz, Date) => self
                .strict(|cast, args| {
                    Ok(args.column(Zone::of(&cast.from, &cast.zone).dates(args.numbers(0).slots(), args.rows())))
                })
                .never_fails(),
            (Timestamp | TimestampNtz, Time(precision)) => {
                self.of_timestamp(move |zone, at| Some(truncate_time(zone.split(at).1 * 1000, precision))).never_fails()
            }
            (Timestamp, TimestampNtz) => self.of_timestamp(Zone::local),
            (TimestampNtz, Timestamp) => self.strict(|cast, args| {
                let (zone, values) = (Zone::new(&cast.zone), args.numbers::<i64>(0));
                match zone.fixed_offset().and_then(|offset| values.slots().map(args.rows(), move |at| at.minus(offset)))
                {
                    Some(instants) => Ok(args.column(instants)),
                    None => cast.rows(args, |row| zone.instant_of_local(values.at(row))),
                }
            }),
            (Time(_), Time(precision)) => Kernel::total(to, move |nanos| truncate_time(nanos, precision)),
            (YearMonth(..), YearMonth(_, last)) | (DayTime(..), DayTime(_, last)) => {
                let unit = if last == IntervalField::Second { 1 } else { field_length(last).into() };
                self.stored(move |length| Some(length - div_rem(length, unit).1)).never_fails()
            }
            (Timestamp, Double) => Kernel::total(to, |micros: i64| micros as f64 / SECOND as f64),
            (Timestamp, Float) => Kernel::unary(to, |micros: i64| micros as f32 / SECOND as f32),
            (Timestamp, _) => self.seconds_to_exact(6)?,
            (Time(_), _) => self.seconds_to_exact(9)?,
            (YearMonth(_, last) | DayTime(_, last), _) => self.interval_to_exact(last)?,
            (Float, Timestamp) => self.through_double(Cast::double_to_timestamp),
            (Double, Timestamp) => self.double_to_timestamp(),
            (from, Timestamp) => {
                let (_, scale) = precision_and_scale(&from)?;
                self.stored(move |digits| {
                    let micros = match scale.checked_sub(6) {
                        Some(extra) => digits / power(extra),
                        None => digits.saturating_mul(power(6 - scale)),
                    };
                    Some(micros.clamp(i64::MIN.into(), i64::MAX.into()))
                })
            }
            (from, YearMonth(_, last) | DayTime(_, last)) => {
                let (_, scale) = precision_and_scale(&from)?;
                self.stored(move |digits| {
                    let length = i128::from(field_length(last));
                    let (whole, fraction) = div_rem(digits, power(scale));
                    // Twenty digits of the fraction decide the rounding, and leave room to multiply.
                    let fraction = rescale(fraction, scale, MAX_PRECISION, 20)?;
                    let total = whole.checked_mul(length)?.checked_add(divide_half_up(fraction * length, power(20)))?;
                    Some(if last == IntervalField::Second { total } else { total - total % length })
                })
            }
            _ => return None,
        })
    }

    fn of_timestamp(self, convert: impl Fn(&Zone, i64) -> Option<i64> + Send + Sync + 'static) -> Kernel {
        self.strict(move |cast, args| {
            let (zone, values) = (Zone::of(&cast.from, &cast.zone), args.numbers::<i64>(0));
            cast.rows(args, |row| convert(&zone, values.at(row)))
        })
    }

    /// Casts seconds that are stored with `digits` fractional digits to an integer, rounding down, or to a DECIMAL.
    fn seconds_to_exact(self, digits: u8) -> Option<Kernel> {
        match self.to {
            Type::Decimal(precision, scale) => Some(self.stored(move |value| rescale(value, digits, precision, scale))),
            _ => self.to.is_integer().then(|| self.stored(move |value| Some(value.div_euclid(power(digits))))),
        }
    }

    /// An interval counts in its `last` field.
    fn interval_to_exact(self, last: IntervalField) -> Option<Kernel> {
        let length = i128::from(field_length(last));
        match self.to {
            Type::Decimal(..) if last == IntervalField::Second => self.seconds_to_exact(6),
            Type::Decimal(precision, scale) => {
                Some(self.stored(move |value| rescale(value / length, 0, precision, scale)))
            }
            _ => self.to.is_integer().then(|| self.stored(move |value| Some(div_rem(value, length).0))),
        }
    }

    fn double_to_timestamp(self) -> Kernel {
        self.strict(|cast, args| {
            let seconds = args.numbers::<f64>(0);
            let error = |row| match seconds.at(row) {
                finite if finite.is_finite() => cast.error(args, row),
                other => error!(CAST_INVALID_INPUT, "{other} is not a valid TIMESTAMP; `try_cast` gives NULL"),
            };
            args.try_map(cast.on_failure, |row| truncate(seconds.at(row) * SECOND as f64), error)
        })
    }
}

/// Keeps `precision` fractional digits of a TIME.
pub fn truncate_time(nanos: i64, precision: u8) -> i64 {
    nanos - nanos % power(9u8.saturating_sub(precision)) as i64
}
