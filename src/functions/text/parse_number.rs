//! Numbers and booleans from text, as `CAST` reads them.

use std::ops::Neg;

use fast_float2::FastFloat;

use super::{Cursor, trim};
use crate::functions::numeric::decimal::{POWERS, fits};
use crate::types::MAX_PRECISION;

pub fn parse_boolean(text: &str) -> Option<bool> {
    let is_among = |words: [&str; 5]| words.iter().any(|word| word.eq_ignore_ascii_case(trim(text)));
    let is_true = is_among(["true", "t", "yes", "y", "1"]);
    (is_true || is_among(["false", "f", "no", "n", "0"])).then_some(is_true)
}

#[inline]
pub fn parse_integer(text: &str) -> Option<i64> {
    trim(text).parse().ok()
}

#[inline]
pub fn parse_double(text: &str) -> Option<f64> {
    parse_floating(text, |wide| wide)
}

#[inline]
pub fn parse_float(text: &str) -> Option<f32> {
    parse_floating(text, |wide| wide as f32)
}

#[inline]
fn parse_floating<T: FastFloat + Neg<Output = T>>(text: &str, narrow: fn(f64) -> T) -> Option<T> {
    let text = trim(text);
    let ends_as_number = |text: &str| text.ends_with(|last: char| last.is_ascii_digit() || last == '.');
    // Java lets a letter for the type follow.
    let number = text.strip_suffix(['d', 'D', 'f', 'F']).unwrap_or(text);
    let mut cursor = Cursor { rest: number };
    let sign = cursor.sign() as f64;
    if ends_as_number(number) {
        return fast_float2::parse(number)
            .ok()
            .or_else(|| cursor.eat_word("0x").then(|| parse_hexadecimal(cursor.rest))?.map(|x| narrow(sign * x)));
    }
    let word = &text[number.len() - cursor.rest.len()..];
    if word.eq_ignore_ascii_case("inf") || word.eq_ignore_ascii_case("infinity") {
        return Some(narrow(sign * f64::INFINITY));
    }
    (word == "NaN" || text.eq_ignore_ascii_case("nan")).then(|| narrow(f64::NAN))
}

/// Reads what follows `0x` in a number such as `0x1.8p3`.
fn parse_hexadecimal(text: &str) -> Option<f64> {
    let (mantissa, exponent) = text.split_once(['p', 'P'])?;
    let (whole, fraction) = mantissa.split_once('.').unwrap_or((mantissa, ""));
    let digits = u128::from_str_radix(&format!("{whole}{fraction}"), 16).ok().filter(|_| !whole.starts_with('+'))?;
    Some(libm::scalbn(digits as f64, exponent.parse::<i32>().ok()?.saturating_sub(4 * fraction.len().min(1000) as i32)))
}

/// The digits of a DECIMAL, rounded half up to `scale`. `None` if the text is no number, or one too large.
pub fn parse_decimal(text: &str, precision: u8, scale: u8) -> Option<i128> {
    let mut cursor = Cursor { rest: trim(text) };
    let sign = cursor.sign();
    let whole = cursor.digits();
    let fraction = if cursor.eat(b'.') { cursor.digits() } else { "" };
    let exponent: i32 = match cursor.rest.strip_prefix(['e', 'E']) {
        Some(exponent) => exponent.parse().ok()?,
        None => cursor.is_done().then_some(0)?,
    };
    if whole.is_empty() && fraction.is_empty() {
        return None;
    }
    // How many digits stand before the point once it has moved `scale` places to the right.
    let kept = whole.len() as i64 + i64::from(exponent) + i64::from(scale);
    let mut digits = whole.bytes().chain(fraction.bytes()).map(|digit| i128::from(digit - b'0'));
    let mut value = 0;
    for digit in digits.by_ref().take(kept.max(0) as usize) {
        value = (value < POWERS[usize::from(MAX_PRECISION) - 1]).then(|| value * 10 + digit)?;
    }
    let missing = kept - (whole.len() + fraction.len()) as i64;
    if missing > 0 && value != 0 {
        value = value.checked_mul(*POWERS.get(missing as usize)?)?;
    } else if kept >= 0 && digits.next() >= Some(5) {
        value += 1;
    }
    fits(value, precision).then(|| value * i128::from(sign))
}
