//! Functions of real numbers.

use std::f64::consts::{E, LN_2, PI};
use std::sync::Arc;

use arrow::array::BooleanArray;

use super::logarithms::{self, ln};
use crate::error::Result;
use crate::functions::Definition::{Macro, Scalar};
use crate::functions::args::{OnFailure, Slots};
use crate::functions::{Args, Call, Function, Kernel};
use crate::types::Type;
use crate::vector::{Native, Vector, mask};

/// Declares a function of one DOUBLE, with one example.
macro_rules! real {
    ($names:expr, $doc:literal, $example:literal => $result:literal, $bind:expr) => {
        Function { names: &$names, params: "x", doc: $doc, examples: &[($example, $result)], definition: Scalar($bind) }
    };
}

#[rustfmt::skip]
pub const OF_ONE_NUMBER: &[Function] = &[
    real!(["sqrt"], "The square root.", "sqrt(6.25)" => "2.5", |call| vectorized(call, f64::sqrt)),
    real!(["cbrt"], "The cube root.", "cbrt(-8)" => "-2.0", |call| plain(call, f64::cbrt)),
    real!(["exp"], "e to a power.", "round(exp(2), 3)" => "7.389", exponential),
    real!(["expm1"], "`exp(x) - 1`, accurate near zero.", "expm1(1e-20)" => "1.0E-20", |call| plain(call, libm::expm1)),
    real!(["ln"], "The natural logarithm; NULL unless x is positive.", "ln(e())" => "1.0",
        natural_logarithm),
    real!(["log10"], "The logarithm to base 10; NULL unless x is positive.", "log10(1000)" => "3.0",
        |call| logarithm(call, 0.0, logarithms::log10, f64::log10)),
    real!(["log2"], "The logarithm to base 2; NULL unless x is positive.", "log2(0.25)" => "-2.0",
        |call| logarithm(call, 0.0, |x| (ln(x).0 / LN_2, ln(x).1), f64::log2)),
    real!(["log1p"], "`ln(1 + x)`, accurate near zero.", "log1p(-1)" => "NULL",
        |call| logarithm(call, -1.0, |x| (libm::log1p(x), false), libm::log1p)),
    real!(["sin"], "The sine of an angle in radians.", "sin(pi() / 2)" => "1.0", |call| plain(call, f64::sin)),
    real!(["cos"], "The cosine of an angle in radians.", "cos(pi())" => "-1.0", |call| plain(call, f64::cos)),
    real!(["tan"], "The tangent of an angle in radians.", "round(tan(1), 3)" => "1.557", |call| plain(call, f64::tan)),
    real!(["csc"], "`1 / sin(x)`.", "csc(0)" => "Infinity", |call| plain(call, |x| x.sin().recip())),
    real!(["sec"], "`1 / cos(x)`.", "sec(pi())" => "-1.0", |call| plain(call, |x| x.cos().recip())),
    real!(["cot"], "`1 / tan(x)`.", "round(cot(2), 3)" => "-0.458", |call| plain(call, |x| x.tan().recip())),
    real!(["asin"], "The inverse sine, in radians.", "degrees(asin(1))" => "90.0", |call| plain(call, libm::asin)),
    real!(["acos"], "The inverse cosine, in radians.", "degrees(acos(-1))" => "180.0", |call| plain(call, libm::acos)),
    real!(["atan"], "The inverse tangent, in radians.", "degrees(atan(1))" => "45.0", |call| plain(call, libm::atan)),
    real!(["sinh"], "The hyperbolic sine.", "round(sinh(1), 3)" => "1.175", |call| plain(call, f64::sinh)),
    real!(["cosh"], "The hyperbolic cosine.", "round(cosh(1), 3)" => "1.543", |call| plain(call, f64::cosh)),
    real!(["tanh"], "The hyperbolic tangent.", "tanh(100)" => "1.0", |call| plain(call, f64::tanh)),
    real!(["asinh"], "The inverse hyperbolic sine.", "round(asinh(1), 3)" => "0.881", |call| plain(call, libm::asinh)),
    real!(["acosh"], "The inverse hyperbolic cosine.", "acosh(0.5)" => "NaN", |call| plain(call, inverse_cosh)),
    real!(["atanh"], "The inverse hyperbolic tangent.", "atanh(1)" => "Infinity", |call| plain(call, libm::atanh)),
    real!(["degrees"], "Turns radians into degrees.", "degrees(pi() / 4)" => "45.0", |call| vectorized(call, f64::to_degrees)),
    real!(["radians"], "Turns degrees into radians.", "radians(360) / pi()" => "2.0", |call| vectorized(call, f64::to_radians)),
    real!(["rint"], "The nearest whole DOUBLE; a half goes to the even one.", "rint(4.5)" => "4.0",
        |call| vectorized(call, f64::round_ties_even)),
    real!(["sign", "signum"], "-1, 0 or 1 as a DOUBLE, by the sign of a number or an interval.", "sign(-7)" => "-1.0", sign),
];

pub const FUNCTIONS: &[Function] = &[
    Function {
        names: &["pi"],
        params: "",
        doc: "The ratio of a circle's circumference to its diameter.",
        examples: &[("round(pi(), 4)", "3.1416")],
        definition: Scalar(|_| Ok(Kernel::constant(PI.into()))),
    },
    Function {
        names: &["e"],
        params: "",
        doc: "The base of natural logarithms.",
        examples: &[("round(e(), 4)", "2.7183")],
        definition: Scalar(|_| Ok(Kernel::constant(E.into()))),
    },
    Function {
        names: &["power", "pow"],
        params: "base, exponent",
        doc: "A number raised to a power.",
        examples: &[("power(4, 1.5)", "8.0")],
        definition: Scalar(power),
    },
    Function {
        names: &["log"],
        params: "base, x?",
        doc: "The logarithm of x to a base, or the natural logarithm of a lone argument; NULL unless all are positive.",
        examples: &[("log(2, 16)", "4.0"), ("log(1)", "0.0")],
        definition: Scalar(|call| {
            if call.count() == 1 {
                return natural_logarithm(call);
            }
            call.coerce_to(&[Type::Double])?;
            let log =
                |base: f64, x: f64| Ok(if base <= 0.0 || x <= 0.0 { None } else { Some(any_ln(x) / any_ln(base)) });
            Ok(Kernel::binary(Type::Double, log).never_fails())
        }),
    },
    Function {
        names: &["atan2"],
        params: "y, x",
        doc: "The angle in radians from the x axis to the point (x, y).",
        examples: &[("degrees(atan2(-1, 0))", "-90.0")],
        // Adding zero turns -0.0 into 0.0.
        definition: Scalar(|call| of_two(call, |y, x| libm::atan2(y + 0.0, x + 0.0))),
    },
    Function {
        names: &["hypot"],
        params: "x, y",
        doc: "`sqrt(x * x + y * y)`, without overflow on the way.",
        examples: &[("hypot(5, 12)", "13.0")],
        definition: Scalar(|call| of_two(call, f64::hypot)),
    },
    Function {
        names: &["factorial"],
        params: "n",
        doc: "Multiplies 1 through n; NULL unless n is from 0 to 20.",
        examples: &[("factorial(4)", "24"), ("factorial(21)", "NULL")],
        definition: Scalar(|call| {
            call.coerce(0, &Type::Int)?;
            Ok(Kernel::unary(Type::BigInt, |n: i32| (0..=20).contains(&n).then(|| (1..=n.into()).product::<i64>())))
        }),
    },
    Function {
        names: &["isnan"],
        params: "x",
        doc: "Whether a number is NaN; false for NULL.",
        examples: &[("isnan(sqrt(-1))", "true"), ("isnan(NULL)", "false")],
        definition: Scalar(|call| {
            call.coerce(0, &Type::Double)?;
            let run = |args: &Args| {
                let array = args.array(0)?;
                let is_nan = mask(f64::values(&array), f64::is_nan);
                let is_nan = array.nulls().map_or(is_nan.clone(), |valid| &is_nan & valid.inner());
                Ok(Vector::Flat(Arc::new(BooleanArray::new(is_nan, None))))
            };
            Ok(Kernel::lenient(Type::Boolean, run).never_fails())
        }),
    },
    Function {
        names: &["nanvl"],
        params: "x, other",
        doc: "x, unless it is NaN, and then the other number.",
        examples: &[("nanvl(sqrt(-1), 0)", "0.0")],
        // The product with 1 keeps a FLOAT, and makes every other number a DOUBLE.
        definition: Macro("CASE WHEN isnan(x) THEN other * 1F ELSE x * 1F END"),
    },
    Function {
        names: &["width_bucket"],
        params: "value, start, end, buckets",
        doc: "Which of so many equal parts of a range holds a number or an interval, counting from 1. A value before \
              the range gives 0, and one past it `buckets + 1`.",
        examples: &[("width_bucket(42, 0, 100, 10)", "5"), ("width_bucket(-1, 0, 100, 10)", "0")],
        definition: Scalar(width_bucket),
    },
];

fn vectorized(call: &mut Call, compute: impl Fn(f64) -> f64 + Copy + Send + Sync + 'static) -> Result<Kernel> {
    call.coerce(0, &Type::Double)?;
    Ok(Kernel::total(Type::Double, compute))
}

/// One loop serves all the functions that are a call into the math library anyway.
fn plain(call: &mut Call, compute: fn(f64) -> f64) -> Result<Kernel> {
    vectorized(call, compute)
}

fn of_two(call: &mut Call, compute: fn(f64, f64) -> f64) -> Result<Kernel> {
    call.coerce_to(&[Type::Double])?;
    Ok(Kernel::binary(Type::Double, move |x, y| Ok(compute(x, y))).never_fails())
}

/// Computes every slot by `usual`, and those that it cannot take by `unusual`.
fn mostly_vectorized(values: &[f64], usual: impl Fn(f64) -> (f64, bool) + Copy, unusual: fn(f64) -> f64) -> Vec<f64> {
    let either = |&x: &f64| if let (result, false) = usual(x) { result } else { unusual(x) };
    Slots::Column(values).map(values.len(), usual).unwrap_or_else(|| values.iter().map(either).collect())
}

fn exponential(call: &mut Call) -> Result<Kernel> {
    call.coerce(0, &Type::Double)?;
    let run =
        |args: &Args| Ok(args.column(mostly_vectorized(f64::values(&args.array(0)?), logarithms::exp, libm::exp)));
    Ok(Kernel::strict(Type::Double, run).never_fails())
}

/// A function that is NULL at `pole` and below.
fn logarithm(
    call: &mut Call,
    pole: f64,
    usual: impl Fn(f64) -> (f64, bool) + Copy + Send + Sync + 'static,
    unusual: fn(f64) -> f64,
) -> Result<Kernel> {
    call.coerce(0, &Type::Double)?;
    let run = move |args: &Args| {
        let array = args.array(0)?;
        let values = f64::values(&array);
        let (results, defined) = (mostly_vectorized(values, usual, unusual), !&mask(values, |x| x <= pole));
        args.checked_column(results, defined, OnFailure::Null, &|_| unreachable!("nothing is raised"))
    };
    Ok(Kernel::strict(Type::Double, run).never_fails())
}

fn natural_logarithm(call: &mut Call) -> Result<Kernel> {
    logarithm(call, 0.0, ln, f64::ln)
}

fn any_ln(x: f64) -> f64 {
    if let (result, false) = ln(x) { result } else { x.ln() }
}

fn inverse_cosh(x: f64) -> f64 {
    if x < 1.0 { f64::NAN } else { libm::acosh(x) }
}

fn power(call: &mut Call) -> Result<Kernel> {
    call.coerce_to(&[Type::Double])?;
    if call.constant(1).and_then(|exponent| exponent.as_f64()) == Some(2.0) {
        return Ok(Kernel::total(Type::Double, |x: f64| x * x));
    }
    // Java leaves these undefined, where C gives 1.
    of_two(
        call,
        |base, exponent| if base.abs() == 1.0 && !exponent.is_finite() { f64::NAN } else { base.powf(exponent) },
    )
}

fn sign(call: &mut Call) -> Result<Kernel> {
    match call.ty(0) {
        Type::YearMonth(..) => Ok(Kernel::unary(Type::Double, |months: i32| f64::from(months.signum()))),
        Type::DayTime(..) => Ok(Kernel::unary(Type::Double, |micros: i64| micros.signum() as f64)),
        _ => vectorized(call, |x| if x == 0.0 { x } else { x.signum() }),
    }
}

fn width_bucket(call: &mut Call) -> Result<Kernel> {
    let is_interval = |ty: &Type| matches!(ty, Type::YearMonth(..) | Type::DayTime(..));
    let ty = if call.types()[..3].iter().any(is_interval) { call.unify(0..3)? } else { Type::Double };
    (0..3).try_for_each(|index| call.coerce(index, &ty))?;
    call.coerce(3, &Type::BigInt)?;
    let run = move |args: &Args| match ty {
        Type::YearMonth(..) => buckets(args, |months: i32| months.into()),
        Type::DayTime(..) => buckets(args, |micros: i64| micros as f64),
        _ => buckets(args, |x: f64| x),
    };
    Ok(Kernel::strict(Type::BigInt, run).never_fails())
}

fn buckets<T: Native>(args: &Args, position: impl Fn(T) -> f64) -> Result<Vector> {
    let (readers, counts) = ([0, 1, 2].map(|index| args.numbers::<T>(index)), args.numbers::<i64>(3));
    args.map(|row| Ok(bucket(readers.each_ref().map(|values| position(values.at(row))), counts.at(row))))
}

fn bucket([value, start, end]: [f64; 3], count: i64) -> Option<i64> {
    if !(1..i64::MAX).contains(&count) || value.is_nan() || start == end || !start.is_finite() || !end.is_finite() {
        return None;
    }
    let (before, past) = if start < end { (value < start, value >= end) } else { (value > start, value <= end) };
    let within = || ((count as f64 * (value - start) / (end - start)) as i64).saturating_add(1);
    Some(if before {
        0
    } else if past {
        count + 1
    } else {
        within()
    })
}
