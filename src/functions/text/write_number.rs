//! Numbers as Java prints them.

use std::iter::repeat_n;

pub fn write_integer(value: i64, out: &mut String) {
    out.push_str(itoa::Buffer::new().format(value));
}

/// Writes at least `width` digits.
#[inline]
pub fn write_padded(value: u64, width: usize, out: &mut String) {
    let pair = |value: u64| &DIGIT_PAIRS[value as usize * 2..][..2];
    match (width, value) {
        (2, ..100) => out.push_str(pair(value)),
        (4, ..10_000) => out.extend([pair(value / 100), pair(value % 100)]),
        _ => write_any_padded(value, width, out),
    }
}

/// `00` to `99`.
pub const DIGIT_PAIRS: &str = "00010203040506070809101112131415161718192021222324252627282930313233343536373839\
                           40414243444546474849505152535455565758596061626364656667686970717273747576777879\
                           8081828384858687888990919293949596979899";

fn write_any_padded(value: u64, width: usize, out: &mut String) {
    let mut buffer = itoa::Buffer::new();
    let digits = buffer.format(value);
    out.extend(repeat_n('0', width.saturating_sub(digits.len())));
    out.push_str(digits);
}

/// Writes every digit of the scale, and never an exponent.
pub fn write_decimal(digits: i128, scale: u8, out: &mut String) {
    if digits < 0 {
        out.push('-');
    }
    let mut buffer = itoa::Buffer::new();
    let text = match u64::try_from(digits.unsigned_abs()) {
        Ok(small) => buffer.format(small),
        Err(_) => buffer.format(digits.unsigned_abs()),
    };
    let (whole, fraction) = text.split_at(text.len().saturating_sub(scale.into()));
    out.push_str(if whole.is_empty() { "0" } else { whole });
    if scale > 0 {
        out.push('.');
        out.extend(repeat_n('0', usize::from(scale) - fraction.len()));
        out.push_str(fraction);
    }
}

pub fn write_double(value: f64, out: &mut String) {
    write_floating(value, ryu::Buffer::new().format(value), value.is_subnormal(), out);
}

pub fn write_float(value: f32, out: &mut String) {
    write_floating(value.into(), ryu::Buffer::new().format(value), value.is_subnormal(), out);
}

/// Lays out the `shortest` text that reads back as `value`: plainly from 0.001 up to 10^7, and otherwise as `1.0E7`.
fn write_floating(value: f64, shortest: &str, subnormal: bool, out: &mut String) {
    if value.is_infinite() {
        return out.push_str(if value < 0.0 { "-Infinity" } else { "Infinity" });
    }
    if value.is_nan() || value == 0.0 || (1e-3..1e7).contains(&value.abs()) {
        return out.push_str(shortest);
    }
    if subnormal && !shortest.contains('.') {
        // Java prints two digits anyway, so it picks the closest two.
        return out.push_str(&format!("{value:.1E}"));
    }
    if value < 0.0 {
        out.push('-');
    }
    let unsigned = shortest.trim_start_matches('-');
    let (mantissa, exponent) = unsigned.split_once('e').unwrap_or((unsigned, "0"));
    let (whole, fraction) = mantissa.split_once('.').unwrap_or((mantissa, ""));
    let digits = || whole.chars().chain(fraction.chars());
    let zeros = digits().take_while(|&digit| digit == '0').count();
    out.extend(digits().nth(zeros));
    out.push('.');
    out.extend(digits().skip(zeros + 1));
    out.truncate(out.trim_end_matches('0').len());
    out.push_str(if out.ends_with('.') { "0E" } else { "E" });
    write_integer(exponent.parse().unwrap_or(0) + whole.len() as i64 - 1 - zeros as i64, out);
}
