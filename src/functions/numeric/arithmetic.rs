//! Arithmetic on integers and floating-point numbers. A loop without branches runs first; only a batch in which it
//! meets an overflow or a zero divisor, perhaps under a NULL, is computed again row by row.

use std::fmt::Display;
use std::ops::{Add, Div, Mul, Rem, Sub};

use arrow::buffer::BooleanBuffer;

use super::lanes;
use super::operators::{Operator, divided_by_zero, overflow};
use crate::functions::args::OnFailure;
use crate::functions::{Args, Kernel};
use crate::types::Type;
use crate::vector::Native;

/// A signed integer. Each operation gives its result and whether it failed.
pub trait Integer: Native + Ord + Display + Into<i64> {
    fn low_bits(value: i64) -> Self;
    fn plus(self, other: Self) -> (Self, bool);
    fn minus(self, other: Self) -> (Self, bool);
    fn times(self, other: Self) -> (Self, bool);
    fn quotient(self, other: Self) -> (Self, bool);
    fn remainder(self, other: Self) -> (Self, bool);
}

macro_rules! integer {
    ($($t:ty),*) => {$(
        // Compilers turn these tests of sign bits into SIMD code, but not `overflowing_add`.
        impl Integer for $t {
            #[inline(always)]
            fn low_bits(value: i64) -> $t {
                value as $t
            }

            #[inline(always)]
            fn plus(self, other: $t) -> ($t, bool) {
                let sum = self.wrapping_add(other);
                (sum, (self ^ sum) & (other ^ sum) < 0)
            }

            #[inline(always)]
            fn minus(self, other: $t) -> ($t, bool) {
                let difference = self.wrapping_sub(other);
                (difference, (self ^ other) & (self ^ difference) < 0)
            }

            #[inline(always)]
            fn times(self, other: $t) -> ($t, bool) {
                if <$t>::BITS == 64 {
                    return self.overflowing_mul(other);
                }
                let product = i64::from(self) * i64::from(other);
                (product as $t, product != i64::from(product as $t))
            }

            #[inline(always)]
            fn quotient(self, other: $t) -> ($t, bool) {
                self.checked_div(other).map_or((0, true), |quotient| (quotient, false))
            }

            #[inline(always)]
            fn remainder(self, other: $t) -> ($t, bool) {
                (self.checked_rem(other).unwrap_or(0), other == 0)
            }
        }
    )*};
}

integer!(i8, i16, i32, i64);

/// Expands `$body` with `$t` naming the integer in which an integer, year-month or day-time type is stored.
macro_rules! with_integer {
    ($ty:expr, $t:ident => $body:expr) => {
        match $ty {
            Type::TinyInt => {
                type $t = i8;
                $body
            }
            Type::SmallInt => {
                type $t = i16;
                $body
            }
            Type::Int | Type::Date | Type::YearMonth(..) => {
                type $t = i32;
                $body
            }
            _ => {
                type $t = i64;
                $body
            }
        }
    };
}

pub(in crate::functions) use with_integer;

/// The kernel for two operands of `ty`, which is an integer, floating-point, year-month or day-time type.
pub fn kernel(operator: Operator, ty: Type, on_failure: OnFailure) -> Kernel {
    let operation = Operation { operator, ty, on_failure };
    match operation.ty {
        Type::Float => operation.floating::<f32>(),
        Type::Double => operation.floating::<f64>(),
        _ => with_integer!(operation.ty, T => operation.integer::<T>()),
    }
}

struct Operation {
    operator: Operator,
    ty: Type,
    on_failure: OnFailure,
}

impl Operation {
    fn integer<T: Integer>(self) -> Kernel {
        match self.operator {
            Operator::Add => self.kernel(T::plus),
            Operator::Subtract => self.kernel(T::minus),
            Operator::Multiply => self.kernel(T::times),
            Operator::Divide | Operator::Quotient => self.two_step_kernel(
                |a: T, b: T| {
                    let (quotient, _, failed) = lanes::div_rem(a.into(), b.into());
                    (T::low_bits(quotient), failed)
                },
                T::quotient,
            ),
            Operator::Remainder => self.two_step_kernel(
                |a: T, b: T| {
                    let (_, remainder, failed) = lanes::div_rem(a.into(), b.into());
                    (T::low_bits(remainder), failed)
                },
                T::remainder,
            ),
            Operator::Modulus => self.two_step_kernel(
                |a: T, b: T| {
                    let (_, remainder, failed) = lanes::div_rem(a.into(), b.into());
                    (T::low_bits(remainder.wrapping_add(b.into().max(0) & (remainder >> 63))), failed)
                },
                |a: T, b: T| match a.remainder(b) {
                    (negative, false) if negative < T::default() => negative.plus(b.max(T::default())),
                    other => other,
                },
            ),
        }
    }

    fn floating<T>(self) -> Kernel
    where
        T: Native + Display + Add<Output = T> + Sub<Output = T> + Mul<Output = T> + Div<Output = T> + Rem<Output = T>,
    {
        match self.operator {
            Operator::Add => self.kernel(|a: T, b| (a + b, false)).never_fails(),
            Operator::Subtract => self.kernel(|a: T, b| (a - b, false)).never_fails(),
            Operator::Multiply => self.kernel(|a: T, b| (a * b, false)).never_fails(),
            Operator::Divide | Operator::Quotient => self.kernel(|a: T, b| (a / b, b == T::default())),
            Operator::Remainder => self.kernel(|a: T, b| (a % b, b == T::default())),
            Operator::Modulus => self.kernel(|a: T, b| {
                let remainder = a % b;
                (if remainder < T::default() { (remainder + b) % b } else { remainder }, b == T::default())
            }),
        }
    }

    fn kernel<T: Native + Display>(self, compute: impl Fn(T, T) -> (T, bool) + Copy + Send + Sync + 'static) -> Kernel {
        self.two_step_kernel(compute, compute)
    }

    /// `attempt` may also fail where `compute` does not.
    fn two_step_kernel<T: Native + Display>(
        self,
        attempt: impl Fn(T, T) -> (T, bool) + Copy + Send + Sync + 'static,
        compute: impl Fn(T, T) -> (T, bool) + Send + Sync + 'static,
    ) -> Kernel {
        let Operation { operator, ty, on_failure } = self;
        let run = move |args: &Args| {
            let (left, right) = (args.numbers::<T>(0).slots(), args.numbers::<T>(1).slots());
            // Narrow types are too rare to deserve loops of their own.
            if const { size_of::<T>() >= 4 }
                && let Some(values) = left.zip(right, args.rows(), attempt)
            {
                return Ok(args.column(values));
            }
            let mut values = vec![T::default(); args.rows()];
            let valid = BooleanBuffer::collect_bool(args.rows(), |row| {
                let (value, failed) = compute(left.at(row), right.at(row));
                values[row] = value;
                !failed
            });
            args.checked_column(values, valid, on_failure, &|row| match (left.at(row), right.at(row)) {
                (_, right) if operator.divides() && right == T::default() => divided_by_zero(operator),
                (left, right) => overflow(format_args!("{left} {operator} {right}"), args.layout()),
            })
        };
        Kernel::strict(ty, run).failing(on_failure)
    }
}
