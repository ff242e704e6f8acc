//! The patterns of Java's `DecimalFormat`, such as `#,##0.00;(#)`.

use std::iter::repeat_n;

use super::decimal::{POWERS, Rounding, shortest_digits};
use crate::error::{Result, error};
use crate::functions::text::{Cursor, write_padded};

#[derive(Clone, Default)]
pub struct DecimalFormat {
    /// What stands before and after a positive number.
    positive: [String; 2],
    negative: [String; 2],
    /// Two for a percentage, and three for per mille.
    shift: i32,
    least_whole: usize,
    /// The number of `#` and `0` before the point, which matters only with an exponent.
    most_whole: usize,
    least_fraction: usize,
    most_fraction: usize,
    /// Zero for no thousands separators.
    group: usize,
    always_point: bool,
    exponent_digits: Option<usize>,
}

impl DecimalFormat {
    /// Thousands separators and exactly so many decimal places.
    pub fn with_places(places: usize) -> DecimalFormat {
        let negative = ["-".into(), String::new()];
        let (least_fraction, most_fraction) = (places, places);
        DecimalFormat { negative, least_whole: 1, least_fraction, most_fraction, group: 3, ..DecimalFormat::default() }
    }

    pub fn new(pattern: &str) -> Result<DecimalFormat> {
        if pattern.is_empty() {
            return Ok(DecimalFormat::with_places(0));
        }
        DecimalFormat::read(pattern).ok_or_else(|| error!(INVALID_FORMAT, "'{pattern}' is not a valid number pattern"))
    }

    fn read(pattern: &str) -> Option<DecimalFormat> {
        let mut cursor = Cursor { rest: pattern };
        let mut format = DecimalFormat::default();
        let prefix = affix(&mut cursor, &mut format.shift)?;
        let whole = cursor.take_while(usize::MAX, |byte| b"#0,".contains(&byte));
        let has_point = cursor.eat(b'.');
        let fraction = cursor.take_while(usize::MAX, |byte| b"#0".contains(&byte));
        if cursor.eat(b'E') {
            format.exponent_digits = Some(cursor.take_while(usize::MAX, |byte| byte == b'0').len());
        }
        format.positive = [prefix, affix(&mut cursor, &mut format.shift)?];
        format.negative = [format!("-{}", format.positive[0]), format.positive[1].clone()];
        if cursor.eat(b';') && !cursor.is_done() {
            let prefix = affix(&mut cursor, &mut 0)?;
            cursor.take_while(usize::MAX, |byte| b"#0,.E".contains(&byte));
            let affixes = [prefix, affix(&mut cursor, &mut 0)?];
            if affixes != format.positive {
                format.negative = affixes;
            }
        }
        (format.least_whole, format.most_whole) = (whole.matches('0').count(), whole.matches(['0', '#']).count());
        (format.least_fraction, format.most_fraction) = (fraction.matches('0').count(), fraction.len());
        if has_point && format.least_whole + format.least_fraction == 0 {
            // Without any `0`, the digit next to the point counts as one.
            format.least_whole = format.most_whole.min(1);
            format.least_fraction = format.most_fraction.min(1 - format.least_whole);
        }
        format.group = whole.rsplit_once(',').map_or(0, |(_, last)| last.len());
        format.always_point = has_point && (whole.is_empty() || fraction.is_empty());
        let is_ordered = !whole.replace(',', "").contains("0#") && !fraction.contains("#0") && !whole.ends_with(',');
        (cursor.is_done() && is_ordered && format.exponent_digits != Some(0)).then_some(format)
    }

    pub fn write_exact(&self, digits: i128, scale: u8, out: &mut String) {
        self.write(digits < 0, digits.abs(), i32::from(scale) - self.shift, None, out);
    }

    pub fn write_double(&self, value: f64, out: &mut String) {
        let magnitude = value.abs() * 10f64.powi(self.shift);
        let [prefix, suffix] = if value.is_sign_negative() { &self.negative } else { &self.positive };
        if value.is_nan() {
            out.push_str("NaN");
        } else if magnitude.is_infinite() {
            out.extend([prefix, "∞", suffix]);
        } else {
            let (digits, scale) = shortest_digits(magnitude);
            self.write(value.is_sign_negative(), digits.into(), scale, Some(magnitude), out);
        }
    }

    /// `binary` is the DOUBLE of which the digits are only the shortest text.
    fn write(&self, negative: bool, digits: i128, mut scale: i32, binary: Option<f64>, out: &mut String) {
        let [prefix, suffix] = if negative { &self.negative } else { &self.positive };
        out.push_str(prefix);
        let Some(exponent_digits) = self.exponent_digits else {
            let dropped = (scale - self.most_fraction as i32).max(0);
            self.write_plain(shorten(digits, dropped, binary), scale - dropped, self.least_whole, out);
            return out.push_str(suffix);
        };
        let length = |digits: i128| digits.checked_ilog10().map_or(0, |log| log as i32 + 1);
        let dropped = (length(digits) - (self.most_whole + self.most_fraction).max(1) as i32).max(0);
        let digits = shorten(digits, dropped, binary);
        scale -= dropped;
        // With `##0E0` the exponent is a multiple of three.
        let step = if self.most_whole > self.least_whole.max(1) { self.most_whole as i32 } else { 0 };
        let exponent = match (digits, step) {
            (0, _) => 0,
            (_, 0) => length(digits) - scale - self.least_whole as i32,
            _ => (length(digits) - scale - 1).div_euclid(step) * step,
        };
        self.write_plain(digits, scale + exponent, if step > 0 { 1 } else { self.least_whole }, out);
        out.push_str(if exponent < 0 { "E-" } else { "E" });
        write_padded(exponent.unsigned_abs().into(), exponent_digits, out);
        out.push_str(suffix);
    }

    fn write_plain(&self, digits: i128, scale: i32, least_whole: usize, out: &mut String) {
        let mut buffer = itoa::Buffer::new();
        let text = if digits == 0 { "" } else { buffer.format(digits) };
        let (places, whole_zeros) = (scale.max(0) as usize, if digits == 0 { 0 } else { (-scale).max(0) as usize });
        let (whole, fraction) = text.split_at(text.len().saturating_sub(places));
        let (fraction_zeros, fraction) = (places - fraction.len(), fraction.trim_end_matches('0'));
        let shown_places =
            if fraction.is_empty() { 0 } else { fraction_zeros + fraction.len() }.max(self.least_fraction);
        let width = (whole.len() + whole_zeros).max(least_whole).max(usize::from(shown_places == 0));
        let padded =
            repeat_n('0', width - whole.len() - whole_zeros).chain(whole.chars()).chain(repeat_n('0', whole_zeros));
        for (digit, following) in padded.zip((0..width).rev()) {
            out.push(digit);
            if following > 0 && following.checked_rem(self.group) == Some(0) {
                out.push(',');
            }
        }
        if shown_places > 0 || self.always_point {
            out.push('.');
        }
        out.extend(
            repeat_n('0', fraction_zeros).chain(fraction.chars()).chain(std::iter::repeat('0')).take(shown_places),
        );
    }
}

/// Rounds off the last digits, half to even. What looks like a half may not be one in `binary`, which then decides.
fn shorten(digits: i128, dropped: i32, binary: Option<f64>) -> i128 {
    let Some(&divisor) = POWERS.get(dropped as usize) else { return 0 };
    match binary {
        Some(binary) if digits % divisor * 2 == divisor => {
            let exact = format!("{binary:.36e}").replace('.', "");
            let exact: i128 = exact[..37].parse().unwrap_or_default();
            Rounding::HalfEven.divide(exact, POWERS[36 - digits.ilog10() as usize] * divisor)
        }
        _ => Rounding::HalfEven.divide(digits, divisor),
    }
}

/// Reads the text before or after the digits of a pattern. A `%` or `‰` in it sets `shift`.
fn affix(cursor: &mut Cursor, shift: &mut i32) -> Option<String> {
    let (mut text, mut quoted) = (String::new(), false);
    while let Some(next) = cursor.rest.chars().next().filter(|&next| quoted || !"#0,.;".contains(next)) {
        cursor.rest = &cursor.rest[next.len_utf8()..];
        match next {
            '\'' if !cursor.eat(b'\'') => quoted = !quoted,
            '¤' if !quoted => text.push('$'),
            '%' | '‰' if !quoted => {
                *shift = (*shift == 0).then_some(if next == '%' { 2 } else { 3 })?;
                text.push(next);
            }
            _ => text.push(next),
        }
    }
    (!quoted).then_some(text)
}
