//! Rounding numbers to a decimal place.

use super::arithmetic::with_integer;
use super::decimal::{self, Digits, POWERS, Rounding, exact_divisor, fits, narrow_bound, narrow_column, round_scaled};
use super::lanes;
use super::operators::{numeric_argument, overflow};
use crate::error::Result;
use crate::functions::Definition::Scalar;
use crate::functions::args::OnFailure;
use crate::functions::{Args, Call, Function, Kernel, cast, coercion};
use crate::types::{MAX_PRECISION, Type};
use crate::vector::Native;

pub const FUNCTIONS: &[Function] = &[
    Function {
        names: &["round"],
        params: "x, places=0",
        doc: "Rounds to so many decimal places, which may be negative. A half goes away from zero.",
        examples: &[("round(-0.125, 2)", "-0.13"), ("round(1250, -2)", "1300")],
        definition: Scalar(|call| round(call, Rounding::HalfUp)),
    },
    Function {
        names: &["bround"],
        params: "x, places=0",
        doc: "As `round`, but a half goes to the even neighbour.",
        examples: &[("bround(-0.125, 2)", "-0.12"), ("bround(1250, -2)", "1200")],
        definition: Scalar(|call| round(call, Rounding::HalfEven)),
    },
    Function {
        names: &["ceil", "ceiling"],
        params: "x, places?",
        doc: "Rounds up to a whole number, or to a DECIMAL with so many places.",
        examples: &[("ceil(-1.5)", "-1"), ("ceil(2.718, 1)", "2.8")],
        definition: Scalar(|call| toward_infinity(call, Rounding::Ceiling)),
    },
    Function {
        names: &["floor"],
        params: "x, places?",
        doc: "Rounds down to a whole number, or to a DECIMAL with so many places.",
        examples: &[("floor(-1.5)", "-2"), ("floor(2718, -2)", "2700")],
        definition: Scalar(|call| toward_infinity(call, Rounding::Floor)),
    },
];

/// No DOUBLE has a digit further from the point.
const MOST_PLACES: i64 = 400;

fn places(call: &mut Call) -> Result<Option<i32>> {
    call.coerce(1, &Type::Int)?;
    Ok(call.require_constant(1)?.as_i64().map(|places| places.clamp(-MOST_PLACES, MOST_PLACES) as i32))
}

fn round(call: &mut Call, rounding: Rounding) -> Result<Kernel> {
    let ty = numeric_argument(call, 0)?;
    let Some(places) = places(call)? else {
        return Ok(Kernel::null(if let Type::Decimal(p, s) = ty { round_decimal(p, s, 0, rounding).ty } else { ty }));
    };
    Ok(match ty {
        Type::Decimal(precision, scale) => round_decimal(precision, scale, places, rounding),
        Type::Double => round_doubles(places, rounding),
        Type::Float => Kernel::unary(ty, move |x: f32| round_double(x.into(), places, rounding) as f32),
        _ if places >= 0 => Kernel::identity(ty),
        _ => with_integer!(ty, T => Kernel::strict(ty, move |args| {
            let values = args.numbers::<T>(0);
            args.try_map(
                OnFailure::Raise,
                |row| T::try_from(round_digits(values.at(row).into(), 0, places, rounding)?).ok(),
                |row| overflow(format_args!("rounding {}", values.at(row)), args.layout()),
            )
        })),
    })
}

fn toward_infinity(call: &mut Call, rounding: Rounding) -> Result<Kernel> {
    if call.count() == 1 {
        return Ok(match numeric_argument(call, 0)? {
            ty @ Type::Decimal(_, 0) => Kernel::identity(ty),
            Type::Decimal(precision, scale) => round_decimal(precision, scale, 0, rounding),
            ty if ty.is_integer() => call.coerce(0, &Type::BigInt).map(|()| Kernel::identity(Type::BigInt))?,
            _ => call.coerce(0, &Type::Double).map(|()| whole_bigint(rounding))?,
        });
    }
    let places = if call.ty(1) == Type::Int { places(call)? } else { None };
    let places = places.ok_or_else(|| call.mismatch(1, "a constant INT"))?;
    let (precision, scale) = decimal_argument(call, 0)?;
    Ok(round_decimal(precision, scale, places, rounding))
}

/// Casts an argument as Spark does for a parameter that takes any DECIMAL, and gives its precision and scale.
pub fn decimal_argument(call: &mut Call, index: usize) -> Result<(u8, u8)> {
    let (precision, scale) = match call.ty(index) {
        Type::Float => (14, 7),
        Type::Double => (30, 15),
        ty => coercion::precision_and_scale(&ty).unwrap_or((MAX_PRECISION, 18)),
    };
    call.coerce(index, &Type::Decimal(precision, scale))?;
    Ok((precision, scale))
}

fn whole_bigint(rounding: Rounding) -> Kernel {
    Kernel::strict(Type::BigInt, move |args| {
        let values = args.numbers::<f64>(0);
        // Rounding up is rounding the negation down, so one loop does both.
        let sign = if rounding == Rounding::Floor { 1.0 } else { -1.0 };
        let whole = move |x: f64| (x * sign).floor() * sign;
        let in_lanes = move |x: f64| (lanes::to_integer(whole(x)), !lanes::holds(x));
        if let Some(results) = values.slots().map(args.rows(), in_lanes) {
            return Ok(args.column(results));
        }
        args.try_map(
            OnFailure::Raise,
            |row| Some(whole(values.at(row))).and_then(|x| if x.is_nan() { Some(0) } else { cast::truncate(x) }),
            |row| overflow(format_args!("rounding {:e}", values.at(row)), args.layout()),
        )
    })
}

/// Rounds digits of some scale, giving them at the scale of `places`, or as a whole number if that is negative.
fn round_digits(digits: i128, scale: i32, places: i32, rounding: Rounding) -> Option<i128> {
    let kept = match POWERS.get((scale - places) as usize) {
        Some(&divisor) => rounding.divide(digits, divisor),
        None => rounding.divide(digits.signum(), 10),
    };
    if places >= 0 || kept == 0 { Some(kept) } else { kept.checked_mul(*POWERS.get(-places as usize)?) }
}

fn round_decimal(from_precision: u8, from_scale: u8, places: i32, rounding: Rounding) -> Kernel {
    let places = places.min(from_scale.into());
    let scale = places.max(0) as u8;
    // Rounding may carry into one more whole digit.
    let needed = (i32::from(from_precision - from_scale) + i32::from(scale)).max(-places) + 1;
    let precision = needed.min(MAX_PRECISION.into()) as u8;
    let ty = Type::Decimal(precision, scale);
    let kernel = Kernel::strict(ty.clone(), move |args| {
        if places >= 0
            && let Some(digits) = Digits::of(&args.vectors()[0])?
            && let Some((values, bound)) = digits.shortened(from_scale - scale, rounding, args.rows())
            && let Some(bound) = narrow_bound(bound.into(), precision)
        {
            return Ok(narrow_column(args, values, bound, precision, scale));
        }
        let array = args.array(0)?;
        let values = i128::values(&array);
        args.try_map(
            OnFailure::Raise,
            |row| round_digits(values[row], from_scale.into(), places, rounding).filter(|&x| fits(x, precision)),
            |_| decimal::out_of_range("the rounded number", &ty),
        )
    });
    if places >= 0 || needed <= MAX_PRECISION.into() { kernel.never_fails() } else { kernel }.takes_compact()
}

fn round_doubles(places: i32, rounding: Rounding) -> Kernel {
    let factor = places.try_into().ok().and_then(|places| exact_divisor(0, places));
    let run = move |args: &Args| {
        let values = args.numbers::<f64>(0);
        if let Some(factor) = factor.filter(|_| rounding == Rounding::HalfUp) {
            let round = move |x| {
                let (digits, inexact) = round_scaled(x, factor, Rounding::HalfUp);
                (digits / factor, inexact)
            };
            if let Some(results) = values.slots().map(args.rows(), round) {
                return Ok(args.column(results));
            }
        }
        args.map(|row| Ok(round_double(values.at(row), places, rounding)))
    };
    Kernel::strict(Type::Double, run).never_fails()
}

/// Rounds the shortest decimal text of a DOUBLE, so 2.675 counts as a half though its binary value is less.
fn round_double(x: f64, places: i32, rounding: Rounding) -> f64 {
    if let Some(factor) = places.try_into().ok().and_then(|places| exact_divisor(0, places))
        && let (digits, false) = round_scaled(x, factor, rounding)
    {
        return digits / factor;
    }
    if !x.is_finite() {
        return x;
    }
    match decimal::shortest_digits(x) {
        (_, scale) if scale <= places => x + 0.0,
        (digits, scale) => {
            let kept = round_digits(digits.into(), scale - places, 0, rounding).unwrap_or(0);
            decimal::scaled_double(kept, -places)
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn doubles_round_as_their_text_does() {
        let mut random = fastrand::Rng::with_seed(6);
        for _ in 0..50_000 {
            let (digits, scale) =
                (random.i64(-99_999_999_999_999..99_999_999_999_999) >> random.u32(..47), random.i32(0..9));
            let (places, rounding) = (random.i32(-3..9), [Rounding::HalfUp, Rounding::HalfEven][random.usize(..2)]);
            let number = |digits: i128, scale: i32| format!("{digits}e{}", -scale).parse::<f64>().unwrap();
            let kept = places.min(scale);
            let expected = number(rounding.divide(digits.into(), 10i128.pow((scale - kept) as u32)), kept);
            let actual = round_double(number(digits.into(), scale), places, rounding);
            assert_eq!(actual.to_bits(), expected.to_bits(), "{digits}e-{scale} to {places}");
        }
    }
}
