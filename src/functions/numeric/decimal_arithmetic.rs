//! Arithmetic on decimals: in 64 bits if a batch's bounds prove that safe, else in 128, and in 256 for rows that need it.

use arrow::datatypes::i256;

use super::decimal::{
    Digits, POWERS, Rounding, adjusted, div_rem, divide_half_up, divide_wide_half_up, fits, multiply, narrow_bound,
    narrow_column, out_of_range, power, wide_power,
};
use super::lanes;
use super::operators::{Operator, divided_by_zero};
use crate::error::Result;
use crate::functions::args::{OnFailure, Slots};
use crate::functions::{Args, Kernel};
use crate::types::{MAX_PRECISION, Type};
use crate::vector::{Native, Vector, magnitude_bound};

/// The kernel for operands of these precisions and scales.
pub fn kernel(
    operator: Operator,
    (p1, s1): (u8, u8),
    (p2, s2): (u8, u8),
    nonzero_right: bool,
    on_failure: OnFailure,
) -> Kernel {
    let common = s1.max(s2);
    let aligned = (common - s1, common - s2);
    let (whole, exact_scale) = match operator {
        Operator::Add | Operator::Subtract => ((p1 - s1).max(p2 - s2) + 1, common),
        Operator::Multiply => (p1 - s1 + p2 - s2 + 1, s1 + s2),
        Operator::Divide => (p1 - s1 + s2, (s1 + p2 + 1).max(6)),
        Operator::Remainder | Operator::Modulus => ((p1 - s1).min(p2 - s2), common),
        Operator::Quotient => (p1 - s1 + s2, 0),
    };
    let (precision, scale) = adjusted(whole + exact_scale, exact_scale);
    let (shifts, dropped) = match operator {
        Operator::Multiply => ((0, 0), exact_scale - scale),
        Operator::Divide => ((scale + s2 - s1, 0), 0),
        _ => (aligned, exact_scale - scale),
    };
    let arithmetic = Arithmetic { operator, shifts, dropped, precision, scale, on_failure };
    let kernel = Kernel::strict(arithmetic.ty(), move |args| arithmetic.run(args)).takes_compact();
    // With room for every whole digit, rounding the fraction cannot overflow either.
    let has_room = precision - scale >= whole && operator != Operator::Modulus;
    if has_room && (nonzero_right || !operator.divides()) { kernel.never_fails() } else { kernel.failing(on_failure) }
}

#[derive(Clone, Copy)]
struct Arithmetic {
    operator: Operator,
    /// The powers of ten by which the operands are multiplied first.
    shifts: (u8, u8),
    /// How many digits are rounded off the exact result.
    dropped: u8,
    precision: u8,
    scale: u8,
    on_failure: OnFailure,
}

impl Arithmetic {
    fn ty(self) -> Type {
        if self.operator == Operator::Quotient { Type::BigInt } else { Type::Decimal(self.precision, self.scale) }
    }

    fn run(self, args: &Args) -> Result<Vector> {
        let [left, right] = args.vectors() else { unreachable!("an operator has two operands") };
        if let (Some(mut left), Some(mut right)) = (Digits::of(left)?, Digits::of(right)?) {
            if let Some(result) = self.narrow(args, &left, &right) {
                return Ok(result);
            }
            left.measure();
            right.measure();
            if let Some(result) = self.narrow(args, &left, &right) {
                return Ok(result);
            }
            let (left, right) = (left.slots(), right.slots());
            return self.by_row(args, |row| (left.at(row).into(), right.at(row).into()));
        }
        let (left, right) = (left.to_array()?, right.to_array()?);
        let (left, right) = (i128::values(&left), i128::values(&right));
        self.by_row(args, |row| (left[row], right[row]))
    }

    /// One unchecked loop, if the bounds rule out overflow.
    fn narrow(self, args: &Args, left: &Digits, right: &Digits) -> Option<Vector> {
        let factor = |shift: u8| i64::try_from(*POWERS.get(usize::from(shift))?).ok();
        let (left_factor, right_factor) = (factor(self.shifts.0)?, factor(self.shifts.1)?);
        let left_bound = u128::from(left.bound) * left_factor as u128;
        let right_bound = u128::from(right.bound) * right_factor as u128;
        let bound = match self.operator {
            Operator::Add | Operator::Subtract => left_bound + right_bound,
            Operator::Multiply => left_bound * right_bound,
            Operator::Divide | Operator::Remainder => left_bound,
            _ => return None,
        };
        let has_room = |bound| narrow_bound(bound, MAX_PRECISION);
        let bound = has_room(right_bound).and(has_room(bound))?;
        let right_factor = if self.operator == Operator::Subtract { -right_factor } else { right_factor };
        let rows = args.rows();
        let values = match (self.operator, scaled(left.slots(), left_factor), scaled(right.slots(), right_factor)) {
            // Widening 32-bit products are much faster than 64-bit ones on most processors.
            (Operator::Multiply, (a, _), (b, _)) if left.bound.max(right.bound) <= i32::MAX as u64 => {
                a.zip(b, rows, |a, b| (i64::from(a as i32) * i64::from(b as i32), false))
            }
            (Operator::Multiply, (a, _), (b, _)) => a.zip(b, rows, |a, b| (a * b, false)),
            (Operator::Divide, (a, x), (b, _)) => a.zip(b, rows, move |a, b| {
                let (dividend, divisor) = ((a * x).unsigned_abs(), b.unsigned_abs().max(1));
                let quotient = ((dividend + divisor / 2) / divisor) as i64;
                (if (a ^ b) < 0 { -quotient } else { quotient }, b == 0)
            }),
            (Operator::Remainder, (a, x), (b, y)) => a.zip(b, rows, move |a, b| {
                let (_, remainder, failed) = lanes::div_rem(a * x, b * y);
                (remainder, failed)
            }),
            (_, (a, 1), (b, 1)) => a.zip(b, rows, |a, b| (a + b, false)),
            (_, (a, 1), (b, -1)) => a.zip(b, rows, |a, b| (a - b, false)),
            (_, (a, x), (b, y)) => a.zip(b, rows, move |a, b| (a * x + b * y, false)),
        }?;
        let (values, bound) = match (self.operator, self.dropped) {
            (Operator::Divide | Operator::Remainder, _) => {
                let bound = magnitude_bound(&values);
                (values, bound)
            }
            (_, 0) => (values, bound),
            (_, dropped) => Digits::column(values, bound).shortened(dropped, Rounding::HalfUp, rows)?,
        };
        // A remainder always fits, though its measured bound may not.
        let precision = if self.operator == Operator::Remainder { MAX_PRECISION } else { self.precision };
        Some(narrow_column(args, values, narrow_bound(bound.into(), precision)?, self.precision, self.scale))
    }

    fn by_row(self, args: &Args, operands: impl Fn(usize) -> (i128, i128)) -> Result<Vector> {
        let compute = |row| {
            let (left, right) = operands(row);
            if self.operator.divides() && right == 0 {
                return None;
            }
            self.in_128_bits(left, right).or_else(|| self.in_256_bits(left, right)).filter(|&x| fits(x, self.precision))
        };
        let error = |row| match operands(row) {
            (_, 0) if self.operator.divides() => divided_by_zero(self.operator),
            _ => out_of_range(format_args!("the result of `{}`", self.operator), &self.ty()),
        };
        if self.operator == Operator::Quotient {
            // Spark keeps the low bits of a quotient that is too large for a BIGINT.
            return args.try_map(self.on_failure, |row| compute(row).map(|quotient| quotient as i64), error);
        }
        args.try_map(self.on_failure, compute, error)
    }

    #[inline(always)]
    fn in_128_bits(self, left: i128, right: i128) -> Option<i128> {
        let shifted = |digits: i128, shift: u8| match shift {
            0 => Some(digits),
            _ => multiply(digits, *POWERS.get(usize::from(shift))?),
        };
        let (left, right) = (shifted(left, self.shifts.0)?, shifted(right, self.shifts.1)?);
        let exact = match self.operator {
            Operator::Add => left.checked_add(right)?,
            Operator::Subtract => left.checked_sub(right)?,
            Operator::Multiply => multiply(left, right)?,
            Operator::Divide => divide_half_up(left, right),
            Operator::Quotient => div_rem(left, right).0,
            Operator::Remainder => div_rem(left, right).1,
            Operator::Modulus => match div_rem(left, right).1 {
                negative @ ..0 => negative + right.max(0),
                remainder => remainder,
            },
        };
        match self.dropped {
            0 => Some(exact),
            dropped => (dropped <= MAX_PRECISION).then(|| divide_half_up(exact, power(dropped))),
        }
    }

    #[cold]
    fn in_256_bits(self, left: i128, right: i128) -> Option<i128> {
        let left = i256::from_i128(left).checked_mul(wide_power(self.shifts.0))?;
        let right = i256::from_i128(right).checked_mul(wide_power(self.shifts.1))?;
        let exact = match self.operator {
            Operator::Add => left.checked_add(right)?,
            Operator::Subtract => left.checked_sub(right)?,
            Operator::Multiply => left.checked_mul(right)?,
            Operator::Divide => return divide_wide_half_up(left, right),
            Operator::Quotient => left.checked_div(right)?,
            Operator::Remainder => left.checked_rem(right)?,
            Operator::Modulus => match left.checked_rem(right)? {
                negative if negative.is_negative() => negative.checked_add(right.max(i256::ZERO))?,
                remainder => remainder,
            },
        };
        divide_wide_half_up(exact, wide_power(self.dropped))
    }
}

/// Slots with the factor that they still need: none for a constant, which takes it at once.
fn scaled(slots: Slots<'_, i64>, factor: i64) -> (Slots<'_, i64>, i64) {
    match slots {
        Slots::Constant(value) => (Slots::Constant(value * factor), 1),
        column => (column, factor),
    }
}

#[cfg(test)]
mod tests {
    use arrow::array::AsArray;
    use arrow::datatypes::Decimal128Type;

    use super::*;
    use crate::vector::Narrow;

    /// A column of some form, and its digits.
    fn operand(random: &mut fastrand::Rng, (precision, scale): (u8, u8), rows: usize) -> (Vector, Vec<i128>) {
        let limit = power(random.u8(1..=precision));
        let constant = random.u8(..4) == 0;
        let digits: Vec<i128> = (0..if constant { 1 } else { rows }).map(|_| random.i128(1 - limit..limit)).collect();
        let array = i128::array(digits.clone().into(), None, &Type::Decimal(precision, scale).to_arrow());
        match Narrow::from_wide(array.as_primitive()).filter(|_| random.bool()) {
            _ if constant => (Vector::Constant { value: array, rows }, vec![digits[0]; rows]),
            Some(narrow) => (Vector::Narrow(narrow), digits),
            None => (Vector::Flat(array), digits),
        }
    }

    /// Schoolbook arithmetic on exact fractions, rounded to `scale`.
    fn expected(operator: Operator, (a, s1): (i128, u8), (b, s2): (i128, u8), scale: u8) -> Option<i128> {
        let (a, b, common) = (i256::from_i128(a), i256::from_i128(b), s1.max(s2));
        let (left, right) = (a * wide_power(common - s1), b * wide_power(common - s2));
        match operator {
            Operator::Add => divide_wide_half_up(left + right, wide_power(common - scale)),
            Operator::Subtract => divide_wide_half_up(left - right, wide_power(common - scale)),
            Operator::Multiply => divide_wide_half_up(a * b, wide_power(s1 + s2 - scale)),
            Operator::Divide => divide_wide_half_up(a.checked_mul(wide_power(scale + s2 - s1))?, b),
            _ => left.checked_rem(right)?.to_i128(),
        }
    }

    #[test]
    fn every_width_gives_the_exact_result() {
        use Operator::*;
        let mut random = fastrand::Rng::with_seed(4);
        for _ in 0..4000 {
            let [left_type, right_type] = [random.u8(1..=38), random.u8(1..=38)].map(|p| (p, random.u8(0..=p)));
            let operator = [Add, Subtract, Multiply, Divide, Remainder][random.usize(..5)];
            let ((left, a), (right, b)) = (operand(&mut random, left_type, 9), operand(&mut random, right_type, 9));
            let lenient = kernel(operator, left_type, right_type, false, OnFailure::Null);
            let Type::Decimal(precision, scale) = lenient.ty else { panic!() };
            let result = lenient.apply(vec![left, right], 9).unwrap();
            if let Vector::Narrow(narrow) = &result {
                assert!(narrow.values.iter().all(|value| value.unsigned_abs() <= narrow.bound));
            }
            let may_fail = kernel(operator, left_type, right_type, false, OnFailure::Raise).may_fail;
            for (row, actual) in result.to_array().unwrap().as_primitive::<Decimal128Type>().iter().enumerate() {
                let exact = expected(operator, (a[row], left_type.1), (b[row], right_type.1), scale);
                assert_eq!(actual, exact.filter(|&x| fits(x, precision)), "{} {operator} {}", a[row], b[row]);
                assert!(may_fail || actual.is_some());
            }
        }
    }
}
