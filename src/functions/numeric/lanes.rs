//! Integers as DOUBLEs. SIMD has no integer division, and before AVX-512 no 64-bit conversions either; but below
//! [`EXACT`] a DOUBLE's quotient has the right whole part, and a conversion is two additions.

/// Integers of a smaller magnitude can pass through this module.
pub const EXACT: u64 = 1 << 51;

/// Added to a small whole number, this leaves it in the low bits of the mantissa.
const SHIFT: f64 = (3 * EXACT) as f64;

#[inline(always)]
pub fn is_exact(value: i64) -> bool {
    (value as u64).wrapping_add(EXACT) < 2 * EXACT
}

/// Whether a DOUBLE, once rounded to a whole number, can become an integer here.
#[inline(always)]
pub fn holds(value: f64) -> bool {
    value.abs() < (EXACT - 1) as f64
}

#[inline(always)]
pub fn to_double(value: i64) -> f64 {
    f64::from_bits(SHIFT.to_bits().wrapping_add(value as u64)) - SHIFT
}

/// `value` is a whole number.
#[inline(always)]
pub fn to_integer(value: f64) -> i64 {
    (value + SHIFT).to_bits().wrapping_sub(SHIFT.to_bits()) as i64
}

/// The quotient and the remainder, and whether the operands are beyond this method, as a zero divisor is.
#[inline(always)]
pub fn div_rem(dividend: i64, divisor: i64) -> (i64, i64, bool) {
    let (a, b) = (to_double(dividend), to_double(divisor));
    let quotient = (a / b).trunc();
    (to_integer(quotient), to_integer(a - quotient * b), !is_exact(dividend) | !is_exact(divisor) | (divisor == 0))
}

/// A positive divisor whose factors of two are shifted out first, which lets a timestamp be divided by a day.
#[derive(Clone, Copy)]
pub struct Divisor {
    shift: u32,
    odd: f64,
}

impl Divisor {
    /// `divisor` is below [`EXACT`].
    pub const fn new(divisor: i64) -> Divisor {
        Divisor { shift: divisor.trailing_zeros(), odd: (divisor >> divisor.trailing_zeros()) as f64 }
    }

    /// The quotient rounded down and the remainder, and whether the dividend is too large for this method.
    #[inline(always)]
    pub fn div_rem(self, dividend: i64) -> (i64, i64, bool) {
        let (high, low) = (dividend >> self.shift, dividend & ((1 << self.shift) - 1));
        let quotient = (to_double(high) / self.odd).floor();
        (to_integer(quotient), to_integer(to_double(high) - quotient * self.odd) << self.shift | low, !is_exact(high))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn division_agrees_with_that_of_integers() {
        let mut random = fastrand::Rng::with_seed(5);
        for _ in 0..100_000 {
            let [factor, divisor] = [(); 2].map(|()| random.i64(..) >> random.u32(11..64));
            let dividend = factor.checked_mul(divisor).unwrap_or(factor).saturating_add(random.i64(-1..=1));
            if let (quotient, remainder, false) = div_rem(dividend, divisor) {
                assert_eq!((quotient, remainder), (dividend / divisor, dividend % divisor));
            }
            if (1..EXACT as i64).contains(&divisor)
                && let (quotient, remainder, false) = Divisor::new(divisor).div_rem(dividend)
            {
                assert_eq!((quotient, remainder), (dividend.div_euclid(divisor), dividend.rem_euclid(divisor)));
            }
        }
    }
}
