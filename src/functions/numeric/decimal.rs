//! The digits of decimals: their range, rounding, and 64-bit form.

use arrow::buffer::ScalarBuffer;
use arrow::datatypes::{DataType, i256};

use super::lanes;
use crate::error::{Error, Result, error};
use crate::functions::args::{Args, Slots};
use crate::functions::text;
use crate::types::{MAX_PRECISION, Type};
use crate::vector::{Narrow, Native, Vector, gather, magnitude_bound};

/// Ten to the power of 0 through 38.
pub const POWERS: [i128; 39] = {
    let mut powers = [1; 39];
    let mut exponent = 1;
    while exponent < powers.len() {
        powers[exponent] = powers[exponent - 1] * 10;
        exponent += 1;
    }
    powers
};

/// The largest power of ten that a DOUBLE holds exactly.
const EXACT_DOUBLE_POWER: u8 = 22;

#[inline]
pub fn power(exponent: u8) -> i128 {
    POWERS[usize::from(exponent)]
}

/// Ten to a power of at most 76.
pub fn wide_power(exponent: u8) -> i256 {
    i256::from_i128(power(exponent / 2)).wrapping_mul(i256::from_i128(power(exponent - exponent / 2)))
}

#[inline]
pub fn fits(digits: i128, precision: u8) -> bool {
    digits.unsigned_abs() < power(precision) as u128
}

/// The type of a result that needs so many digits. Past 38 the fraction gives way, down to six digits.
pub fn adjusted(precision: u8, scale: u8) -> (u8, u8) {
    match precision.checked_sub(MAX_PRECISION) {
        Some(excess) => (MAX_PRECISION, scale.saturating_sub(excess).max(scale.min(6))),
        None => (precision, scale),
    }
}

/// The product if it fits, which needs no check for factors of 64 bits.
#[inline(always)]
pub fn multiply(left: i128, right: i128) -> Option<i128> {
    match (i64::try_from(left), i64::try_from(right)) {
        (Ok(left), Ok(right)) => Some(i128::from(left) * i128::from(right)),
        _ => left.checked_mul(right),
    }
}

/// Quotient and remainder, in 64 bits if possible, which is several times faster. The divisor is not zero.
#[inline]
pub fn div_rem(dividend: i128, divisor: i128) -> (i128, i128) {
    match (i64::try_from(dividend), i64::try_from(divisor)) {
        (Ok(dividend), Ok(divisor)) if divisor > 0 => ((dividend / divisor).into(), (dividend % divisor).into()),
        _ => {
            let quotient = dividend.wrapping_div(divisor);
            (quotient, dividend.wrapping_sub(quotient.wrapping_mul(divisor)))
        }
    }
}

/// Divides, rounding halves away from zero. The divisor is not zero.
#[inline]
pub fn divide_half_up(dividend: i128, divisor: i128) -> i128 {
    let (quotient, remainder) = div_rem(dividend, divisor);
    let away = remainder.unsigned_abs() * 2 >= divisor.unsigned_abs();
    quotient + i128::from(away) * if (dividend < 0) == (divisor < 0) { 1 } else { -1 }
}

/// Where a number between two others goes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Rounding {
    /// To the nearer, and a half away from zero.
    HalfUp,
    HalfEven,
    Ceiling,
    Floor,
}

impl Rounding {
    /// The divisor is positive.
    #[inline]
    pub fn divide(self, dividend: i128, divisor: i128) -> i128 {
        let (quotient, remainder) = div_rem(dividend, divisor);
        let beside_half = (remainder.unsigned_abs() * 2).cmp(&divisor.unsigned_abs());
        let away = match self {
            Rounding::HalfUp => beside_half.is_ge(),
            Rounding::HalfEven => beside_half.then((quotient & 1).cmp(&0)).is_gt(),
            Rounding::Ceiling => remainder > 0,
            Rounding::Floor => remainder < 0,
        };
        quotient + i128::from(away) * dividend.signum()
    }
}

/// As [`divide_half_up`]; `None` if the result needs more than 128 bits.
pub fn divide_wide_half_up(dividend: i256, divisor: i256) -> Option<i128> {
    let (quotient, remainder) = dividend.checked_div_rem(divisor)?;
    let away = remainder.wrapping_abs() >= divisor.wrapping_abs().wrapping_sub(remainder.wrapping_abs());
    let step = if dividend.is_negative() == divisor.is_negative() { 1 } else { -1 };
    quotient.to_i128()?.checked_add(i128::from(away) * step)
}

/// Digits of scale `from` as those of a DECIMAL, rounded half up, if they fit.
#[inline]
pub fn rescale(digits: i128, from: u8, precision: u8, scale: u8) -> Option<i128> {
    let digits = match scale.checked_sub(from) {
        Some(more) => multiply(digits, power(more))?,
        None => divide_half_up(digits, power(from - scale)),
    };
    fits(digits, precision).then_some(digits)
}

/// The DOUBLE nearest to a decimal.
#[inline]
pub fn to_double(digits: i128, scale: u8) -> f64 {
    match exact_divisor(digits.unsigned_abs(), scale) {
        Some(divisor) => digits as i64 as f64 / divisor,
        None => scaled_double(digits, -i32::from(scale)),
    }
}

/// The DOUBLE nearest to `digits` times ten to the `exponent`.
pub fn scaled_double(digits: i128, exponent: i32) -> f64 {
    let (mut text, mut length) = ([0; 64], 0);
    for part in [itoa::Buffer::new().format(digits), "e", itoa::Buffer::new().format(exponent)] {
        text[length..][..part.len()].copy_from_slice(part.as_bytes());
        length += part.len();
    }
    fast_float2::parse(&text[..length]).unwrap_or(f64::NAN)
}

/// The digits of the shortest text that reads back as a finite DOUBLE, and their scale, which may be negative.
pub fn shortest_digits(value: f64) -> (i64, i32) {
    let mut buffer = ryu::Buffer::new();
    let text = buffer.format_finite(value.abs());
    let (mantissa, exponent) = text.split_once('e').unwrap_or((text, "0"));
    let (whole, fraction) = mantissa.split_once('.').unwrap_or((mantissa, ""));
    let digits = whole.bytes().chain(fraction.bytes()).fold(0, |digits, digit| digits * 10 + i64::from(digit - b'0'));
    (if value < 0.0 { -digits } else { digits }, fraction.len() as i32 - exponent.parse().unwrap_or(0))
}

/// Ten to the `scale`, if a DOUBLE holds both it and digits up to `bound` exactly, so that one division rounds once.
#[inline]
pub fn exact_divisor(bound: u128, scale: u8) -> Option<f64> {
    const DOUBLE_POWERS: [f64; EXACT_DOUBLE_POWER as usize + 1] = {
        let mut powers = [1.0; EXACT_DOUBLE_POWER as usize + 1];
        let mut exponent = 1;
        while exponent < powers.len() {
            powers[exponent] = powers[exponent - 1] * 10.0;
            exponent += 1;
        }
        powers
    };
    DOUBLE_POWERS.get(usize::from(scale)).copied().filter(|_| bound <= 1 << f64::MANTISSA_DIGITS)
}

/// Rounds the shortest text of `value`, times an exact power of ten, to the nearest whole number; and says whether
/// that is too large for this method. The text is a half just if `value` is the DOUBLE nearest to that half.
#[inline(always)]
pub fn round_scaled(value: f64, factor: f64, rounding: Rounding) -> (f64, bool) {
    let below = (value.abs() * factor).floor();
    let half = (below + 0.5) / factor;
    let half_goes_up = rounding == Rounding::HalfUp || below % 2.0 == 1.0;
    let up = if half_goes_up { value.abs() >= half } else { value.abs() > half };
    // Adding zero turns -0.0 into 0.0. Fifteen digits always survive as the shortest text.
    ((below + f64::from(u8::from(up))).copysign(value) + 0.0, below >= 1e14 || below.is_nan())
}

/// Rounds the shortest decimal text of a finite DOUBLE, half up.
#[inline]
pub fn from_double(value: f64, precision: u8, scale: u8) -> Option<i128> {
    match exact_divisor(0, scale).map(|factor| round_scaled(value, factor, Rounding::HalfUp)) {
        Some((digits, false)) => Some((digits as i64).into()).filter(|&digits| fits(digits, precision)),
        _ => text::parse_decimal(ryu::Buffer::new().format(value), precision, scale),
    }
}

pub fn out_of_range(what: impl std::fmt::Display, ty: &Type) -> Error {
    error!(NUMERIC_VALUE_OUT_OF_RANGE, "{what} does not fit in {}", ty.to_string().to_uppercase())
}

/// A column or constant of decimals or integers, in any form, whose digits fit in 64 bits.
pub struct Digits {
    values: ScalarBuffer<i64>,
    constant: bool,
    /// No slot has a larger magnitude.
    pub bound: u64,
}

impl Digits {
    pub fn of(vector: &Vector) -> Result<Option<Digits>> {
        let measured = |values: ScalarBuffer<i64>| Digits { bound: magnitude_bound(&values), values, constant: false };
        Ok(match vector {
            Vector::Narrow(narrow) => {
                Some(Digits { values: narrow.values.clone(), constant: false, bound: narrow.bound })
            }
            Vector::Flat(array) => narrowed(array).map(measured),
            Vector::Constant { value, .. } => {
                narrowed(value).map(|values| Digits { bound: values[0].unsigned_abs(), values, constant: true })
            }
            Vector::Coded(coded) if coded.values.len() <= coded.codes.len() => narrowed(&coded.values)
                .map(measured)
                .map(|values| Digits { values: gather(&values.values, &coded.codes).into(), ..values }),
            _ => narrowed(&vector.to_array()?).map(measured),
        })
    }

    pub fn column(values: Vec<i64>, bound: u64) -> Digits {
        Digits { values: values.into(), constant: false, bound }
    }

    pub fn slots(&self) -> Slots<'_, i64> {
        if self.constant { Slots::Constant(self.values[0]) } else { Slots::Column(&self.values) }
    }

    /// The slots with their last digits rounded off, and their bound; `None` if they are too large for SIMD.
    pub fn shortened(&self, dropped: u8, rounding: Rounding, rows: usize) -> Option<(Vec<i64>, u64)> {
        fn divide(digits: &Digits, divisor: f64, rows: usize, round: impl Fn(f64) -> f64) -> Option<Vec<i64>> {
            digits
                .slots()
                .map(rows, move |x| (lanes::to_integer(round(lanes::to_double(x) / divisor)), !lanes::is_exact(x)))
        }
        let divisor = exact_divisor(0, dropped)?;
        let values = match rounding {
            Rounding::HalfUp => divide(self, divisor, rows, f64::round),
            Rounding::HalfEven => divide(self, divisor, rows, f64::round_ties_even),
            Rounding::Ceiling => divide(self, divisor, rows, f64::ceil),
            Rounding::Floor => divide(self, divisor, rows, f64::floor),
        };
        Some((values?, (u128::from(self.bound) / power(dropped) as u128) as u64 + 1))
    }

    /// Replaces a bound that was derived, and may have grown loose, by a measured one.
    pub fn measure(&mut self) {
        self.bound = self.bound.min(magnitude_bound(&self.values));
    }
}

fn narrowed(array: &dyn arrow::array::Array) -> Option<ScalarBuffer<i64>> {
    fn widen<T: Native + Into<i64>>(values: &[T]) -> Option<Vec<i64>> {
        Slots::Column(values).map(values.len(), |value| (value.into(), false))
    }
    let values = match array.data_type() {
        DataType::Int8 => widen(i8::values(array)),
        DataType::Int16 => widen(i16::values(array)),
        DataType::Int32 => widen(i32::values(array)),
        DataType::Int64 => return Some(i64::values(array).clone()),
        _ => Slots::Column(i128::values(array)).map(array.len(), |wide| (wide as i64, i128::from(wide as i64) != wide)),
    };
    values.map(Into::into)
}

/// The decimal result of a kernel, from slots of at most this magnitude.
pub fn narrow_column(args: &Args, values: Vec<i64>, bound: u64, precision: u8, scale: u8) -> Vector {
    Vector::Narrow(Narrow { values: values.into(), nulls: args.live_rows(), bound, precision, scale })
}

/// `bound`, if digits up to it fit both in 64 bits and in `precision` digits.
pub fn narrow_bound(bound: u128, precision: u8) -> Option<u64> {
    (bound <= i64::MAX as u128 && fits(bound as i128, precision)).then_some(bound as u64)
}
