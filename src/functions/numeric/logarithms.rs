//! `ln`, `log10` and `exp` by the methods and coefficients of fdlibm, which Java's `StrictMath` prescribes, so the last
//! digit is Spark's. They have no branches, for SIMD. Each also says whether its argument is one that it cannot take.

use std::f64::consts::{LOG2_E, LOG10_E};

use super::lanes::{to_double, to_integer};

/// The logarithm of two in two parts, of which the first times an exponent is exact.
const LN_2: (f64, f64) = (0.6931471803691238, 1.9082149292705877e-10);
const LOG10_2: (f64, f64) = (0.30102999566361177, 3.694239077158931e-13);

#[inline(always)]
fn polynomial<const N: usize>(x: f64, coefficients: [f64; N]) -> f64 {
    coefficients[..N - 1].iter().rev().fold(coefficients[N - 1], |sum, coefficient| coefficient + x * sum)
}

#[inline(always)]
fn exponent(x: f64) -> i64 {
    (x.to_bits() >> 52) as i64 - 1023
}

#[inline(always)]
fn times_power_of_two(x: f64, exponent: i64) -> f64 {
    f64::from_bits(x.to_bits().wrapping_add((exponent << 52) as u64))
}

/// The result for zero or less is arbitrary.
#[inline(always)]
pub fn ln(x: f64) -> (f64, bool) {
    const ODD: [f64; 4] = [0.6666666666666735, 0.2857142874366239, 0.1818357216161805, 0.14798198605116586];
    const EVEN: [f64; 3] = [0.3999999999940942, 0.22222198432149784, 0.15313837699209373];
    // With x = 2^k (1 + f), where 1 + f is within a factor of √2 of 1.
    let top = (x.to_bits() >> 32 & 0xf_ffff) as i64;
    let k = exponent(x) + ((top + 0x9_5f64) >> 20);
    let (f, k) = (times_power_of_two(x, -k) - 1.0, to_double(k));
    let (s, half_square, low) = (f / (2.0 + f), 0.5 * f * f, k * LN_2.1);
    let (s2, s4) = (s * s, (s * s) * (s * s));
    let rest = s2 * polynomial(s4, ODD) + s4 * polynomial(s4, EVEN);
    let near_one = f * f * (0.5 - f * (1.0 / 3.0)) - low;
    let (far_from_one, between) = (half_square - (s * (half_square + rest) + low), s * (f - rest) - low);
    let correction = if (0x6_147a..=0x6_b851).contains(&top) { far_from_one } else { between };
    let correction = if (top + 2) & 0xf_ffff < 3 { near_one } else { correction };
    (k * LN_2.0 - (correction - f), is_unusual(x))
}

#[inline(always)]
pub fn log10(x: f64) -> (f64, bool) {
    let k = exponent(x) + i64::from(exponent(x) < 0);
    let (rest, k) = (ln(times_power_of_two(x, -k)).0, to_double(k));
    (k * LOG10_2.1 + LOG10_E * rest + k * LOG10_2.0, is_unusual(x))
}

#[inline(always)]
fn is_unusual(x: f64) -> bool {
    x.is_nan() | (x == f64::INFINITY) | ((x > 0.0) & (x < f64::MIN_POSITIVE))
}

#[inline(always)]
pub fn exp(x: f64) -> (f64, bool) {
    const TERMS: [f64; 5] = [
        0.16666666666666602,
        -0.0027777777777015593,
        6.613756321437934e-5,
        -1.6533902205465252e-6,
        4.1381367970572385e-8,
    ];
    const HALF_LN_2: f64 = f64::from_bits(0x3fd6_2e43 << 32);
    const NEGLIGIBLE_SQUARE: f64 = 1.0 / (1 << 28) as f64;
    // With x = k ln 2 + r.
    let k = if x.abs() < HALF_LN_2 { 0.0 } else { (LOG2_E * x + 0.5f64.copysign(x)).trunc() };
    let (high, low) = (x - k * LN_2.0, k * LN_2.1);
    let r = high - low;
    let c = r - r * r * polynomial(r * r, TERMS);
    let result = times_power_of_two(1.0 - ((low - r * c / (2.0 - c)) - high), to_integer(k));
    (if x.abs() < NEGLIGIBLE_SQUARE { 1.0 + x } else { result }, x.is_nan() | (x.abs() > 700.0))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn results_are_within_two_steps_of_the_library() {
        let mut random = fastrand::Rng::with_seed(7);
        for _ in 0..100_000 {
            let small = (random.f64() - 0.5) * 0.5f64.powi(random.i32(-10..40));
            let positive = if random.bool() { f64::from_bits(random.u64(1..1 << 63)) } else { (1.0 + small).abs() };
            for ((actual, refused), expected) in
                [(ln(positive), positive.ln()), (log10(positive), positive.log10()), (exp(small), small.exp())]
            {
                assert!(refused || actual.to_bits().abs_diff(expected.to_bits()) <= 2, "{positive:e} {small:e}");
            }
        }
    }
}
