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
        }
    }
}
