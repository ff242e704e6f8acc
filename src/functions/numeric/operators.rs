//! The arithmetic operators: which types they take, and which kernel computes them.

use std::fmt;

use arrow::datatypes::DataType;

use super::arithmetic::{self, Integer, with_integer};
use super::decimal::{Digits, narrow_bound, narrow_column};
use super::decimal_arithmetic;
use crate::error::{Error, Result, error};
use crate::functions::Definition::Scalar;
use crate::functions::args::OnFailure;
use crate::functions::{Call, Function, Kernel, cast, coercion, datetime};
use crate::types::Type;
use crate::vector::Native;

pub const FUNCTIONS: &[Function] = &[
    Function {
        names: &["+"],
        params: "left, right",
        doc: "Adds numbers or intervals, or moves a date or time by an interval or a date by days.",
        examples: &[("2 + 3.5", "5.5"), ("DATE '2024-02-28' + 2", "2024-03-01")],
        definition: Scalar(|call| bind(call, Operator::Add, OnFailure::Raise)),
    },
    Function {
        names: &["-"],
        params: "left, right",
        doc: "Subtracts. The difference of two dates, timestamps or times is an interval.",
        examples: &[("2 - 5", "-3"), ("DATE '2024-03-01' - DATE '2024-02-01'", "29 00:00:00.000000000")],
        definition: Scalar(|call| bind(call, Operator::Subtract, OnFailure::Raise)),
    },
    Function {
        names: &["*"],
        params: "left, right",
        doc: "Multiplies two numbers, or an interval and a number.",
        examples: &[("1.5 * 0.25", "0.375"), ("INTERVAL 5 MONTHS * 3", "1-3")],
        definition: Scalar(|call| bind(call, Operator::Multiply, OnFailure::Raise)),
    },
    Function {
        names: &["/"],
        params: "left, right",
        doc: "Divides a number or an interval by a number. Integers give a DOUBLE.",
        examples: &[("7 / 2", "3.5"), ("1.0 / 3", "0.333333")],
        definition: Scalar(|call| bind(call, Operator::Divide, OnFailure::Raise)),
    },
    Function {
        names: &["%", "mod"],
        params: "left, right",
        doc: "The remainder of a division, with the sign of the dividend.",
        examples: &[("-7 % 3", "-1"), ("mod(5.5, 2)", "1.5")],
        definition: Scalar(|call| bind(call, Operator::Remainder, OnFailure::Raise)),
    },
    Function {
        names: &["pmod"],
        params: "left, right",
        doc: "The remainder of a division, never negative if the divisor is positive.",
        examples: &[("pmod(-7, 3)", "2")],
        definition: Scalar(|call| bind(call, Operator::Modulus, OnFailure::Raise)),
    },
    Function {
        names: &["div"],
        params: "left, right",
        doc: "Divides exact numbers or intervals, dropping the fraction, and gives a BIGINT.",
        examples: &[("7 div 2", "3"), ("INTERVAL 1 DAY div INTERVAL 5 HOURS", "4")],
        definition: Scalar(|call| bind(call, Operator::Quotient, OnFailure::Raise)),
    },
    Function {
        names: &["try_add"],
        params: "left, right",
        doc: "As `+`, but NULL on overflow.",
        examples: &[("try_add(127Y, 1Y)", "NULL")],
        definition: Scalar(|call| bind(call, Operator::Add, OnFailure::Null)),
    },
    Function {
        names: &["try_subtract"],
        params: "left, right",
        doc: "As `-`, but NULL on overflow.",
        examples: &[("try_subtract(-100Y, 100Y)", "NULL")],
        definition: Scalar(|call| bind(call, Operator::Subtract, OnFailure::Null)),
    },
    Function {
        names: &["try_multiply"],
        params: "left, right",
        doc: "As `*`, but NULL on overflow.",
        examples: &[("try_multiply(65536, 65536)", "NULL")],
        definition: Scalar(|call| bind(call, Operator::Multiply, OnFailure::Null)),
    },
    Function {
        names: &["try_divide"],
        params: "left, right",
        doc: "As `/`, but NULL on overflow or a zero divisor.",
        examples: &[("try_divide(9, 0)", "NULL"), ("try_divide(9, 2)", "4.5")],
        definition: Scalar(|call| bind(call, Operator::Divide, OnFailure::Null)),
    },
    Function {
        names: &["try_mod"],
        params: "left, right",
        doc: "As `%`, but NULL for a zero divisor.",
        examples: &[("try_mod(9, 0)", "NULL")],
        definition: Scalar(|call| bind(call, Operator::Remainder, OnFailure::Null)),
    },
    Function {
        names: &["negative"],
        params: "value",
        doc: "Changes the sign of a number or an interval, as a leading `-` does.",
        examples: &[("negative(2.5)", "-2.5")],
        definition: Scalar(|call| change_sign(call, true)),
    },
    Function {
        names: &["positive"],
        params: "value",
        doc: "A number or an interval unchanged, as after a leading `+`.",
        examples: &[("positive(-4)", "-4")],
        definition: Scalar(|call| signed_argument(call).map(Kernel::identity)),
    },
    Function {
        names: &["abs"],
        params: "value",
        doc: "A number or an interval without its sign.",
        examples: &[("abs(-2.50)", "2.50")],
        definition: Scalar(|call| change_sign(call, false)),
    },
];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Operator {
    Add,
    Subtract,
    Multiply,
    Divide,
    Quotient,
    Remainder,
    Modulus,
}

impl Operator {
    pub fn divides(self) -> bool {
        !matches!(self, Operator::Add | Operator::Subtract | Operator::Multiply)
    }
}

impl fmt::Display for Operator {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(["+", "-", "*", "/", "div", "%", "pmod"][*self as usize])
    }
}

pub fn divided_by_zero(operator: Operator) -> Error {
    match operator {
        Operator::Divide | Operator::Quotient => error!(DIVIDE_BY_ZERO, "division by zero; `try_divide` gives NULL"),
        _ => error!(REMAINDER_BY_ZERO, "remainder of a division by zero; `try_mod` gives NULL"),
    }
}

/// The error for a calculation whose result does not fit in its layout.
pub fn overflow(calculation: impl fmt::Display, layout: &DataType) -> Error {
    match Type::from_arrow(layout) {
        Ok(ty) if ty.is_numeric() => {
            error!(ARITHMETIC_OVERFLOW, "{calculation} overflows {}", ty.to_string().to_uppercase())
        }
        Ok(Type::Date) => error!(DATETIME_OVERFLOW, "the resulting date is out of range"),
        _ => error!(INTERVAL_ARITHMETIC_OVERFLOW, "the resulting interval is out of range"),
    }
}

/// The error for operands that an operator does not take.
pub fn wrong_operands(call: &Call) -> Error {
    let [left, right] = [0, 1].map(|index| call.ty(index).to_string().to_uppercase());
    error!(DATATYPE_MISMATCH, "`{}` cannot be applied to {left} and {right}", call.name)
}

fn bind(call: &mut Call, operator: Operator, on_failure: OnFailure) -> Result<Kernel> {
    let types = call.types();
    if !types.iter().all(|ty| ty.is_numeric() || ty.is_string() || *ty == Type::Null) {
        let kernel = datetime::operator(call, operator)?;
        return Ok(if on_failure == OnFailure::Null { kernel.or_null() } else { kernel });
    }
    let ty = match (operator, coercion::common_type(&types).ok_or_else(|| wrong_operands(call))?) {
        (_, common @ Type::Decimal(..)) => {
            let (left, right) = (decimal_operand(call, 0, &common)?, decimal_operand(call, 1, &common)?);
            let nonzero_right = constant_divisor(call).is_some_and(|divisor| divisor != 0.0);
            return Ok(decimal_arithmetic::kernel(operator, left, right, nonzero_right, on_failure));
        }
        (_, ty) if ty.is_string() => return Err(wrong_operands(call)),
        (Operator::Quotient, ty) if ty.is_floating() => return Err(wrong_operands(call)),
        (Operator::Quotient, _) => Type::BigInt,
        (Operator::Divide, _) | (_, Type::Null) => Type::Double,
        (_, ty) => ty,
    };
    // The `try_` forms give NULL for text that is no number, too.
    let lenient_text = types.iter().position(Type::is_string).filter(|_| on_failure == OnFailure::Null);
    (0..2).filter(|&index| Some(index) != lenient_text).try_for_each(|index| call.args.cast(index, &ty))?;
    // Of the constant divisors only 0 fails, and -1 for the least BIGINT.
    let safe = operator.divides() && constant_divisor(call).is_some_and(|divisor| divisor != 0.0 && divisor != -1.0);
    let mut kernel = arithmetic::kernel(operator, ty.clone(), on_failure);
    if let Some(index) = lenient_text {
        kernel = kernel.after(index, cast::bind(&Type::String, &ty, true, &call.context.config)?);
    }
    Ok(if safe { kernel.never_fails() } else { kernel })
}

fn constant_divisor(call: &Call) -> Option<f64> {
    call.constant(1)?.as_f64()
}

/// Makes an operand a DECIMAL, and gives its precision and scale. A bare NULL takes the type `common`.
fn decimal_operand(call: &mut Call, index: usize, common: &Type) -> Result<(u8, u8)> {
    let literal = call.args.is_literal(index).then(|| call.constant(index)).flatten();
    let ty = coercion::decimal_operand(&call.ty(index), literal.as_ref()).unwrap_or_else(|| common.clone());
    call.args.cast(index, &ty)?;
    coercion::precision_and_scale(&ty).ok_or_else(|| wrong_operands(call))
}

/// Checks that an argument is a number, reading text as a DOUBLE, and gives its type.
pub fn numeric_argument(call: &mut Call, index: usize) -> Result<Type> {
    match call.ty(index) {
        ty if ty.is_numeric() => Ok(ty),
        Type::Null | Type::String => call.coerce(index, &Type::Double).map(|()| Type::Double),
        _ => Err(call.mismatch(index, "a number")),
    }
}

fn signed_argument(call: &mut Call) -> Result<Type> {
    match call.ty(0) {
        ty @ (Type::YearMonth(..) | Type::DayTime(..) | Type::CalendarInterval) => Ok(ty),
        _ => numeric_argument(call, 0),
    }
}

/// Negates every value, or without `always` only the negative ones.
fn change_sign(call: &mut Call, always: bool) -> Result<Kernel> {
    let ty = signed_argument(call)?;
    Ok(match ty {
        Type::Float => Kernel::total(ty, move |x: f32| if always { -x } else { x.abs() }),
        Type::Double => Kernel::total(ty, move |x: f64| if always { -x } else { x.abs() }),
        Type::Decimal(precision, scale) => change_decimal_sign(precision, scale, always),
        Type::CalendarInterval if always => datetime::negate_calendar_interval(),
        Type::CalendarInterval => return Err(call.mismatch(0, "a number")),
        _ => with_integer!(ty, T => Kernel::strict(ty, move |args| {
            let values = args.numbers::<T>(0);
            let change = move |x: T| if always || x < 0 { Integer::minus(0, x) } else { (x, false) };
            match values.slots().map(args.rows(), change) {
                Some(results) => Ok(args.column(results)),
                None => args.try_map(
                    OnFailure::Raise,
                    |row| Some(change(values.at(row))).filter(|(_, failed)| !failed).map(|(result, _)| result),
                    |row| overflow(format_args!("the negation of {}", values.at(row)), args.layout()),
                ),
            }
        })),
    })
}

fn change_decimal_sign(precision: u8, scale: u8, always: bool) -> Kernel {
    Kernel::strict(Type::Decimal(precision, scale), move |args| {
        let change = move |x: i64| (if always { -x } else { x.abs() }, false);
        if let Some(digits) = Digits::of(&args.vectors()[0])?
            && let Some(bound) = narrow_bound(digits.bound.into(), crate::types::MAX_PRECISION)
            && let Some(values) = digits.slots().map(args.rows(), change)
        {
            return Ok(narrow_column(args, values, bound, precision, scale));
        }
        let array = args.array(0)?;
        let values = i128::values(&array).iter().map(|x| if always { x.wrapping_neg() } else { x.wrapping_abs() });
        Ok(args.column(values.collect()))
    })
    .takes_compact()
    .never_fails()
}
