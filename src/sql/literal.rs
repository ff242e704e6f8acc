//! Numbers, strings, binaries and intervals.

use std::iter::Peekable;
use std::str::{Chars, FromStr};

use super::lexer::Kind;
use super::parser::Parser;
use crate::error::{Error, Result, bail, error};
use crate::functions::datetime::interval_literal;
use crate::types::{MAX_PRECISION, Scalar, Type};

const INTERVAL_UNITS: &[&str] =
    &["YEAR", "MONTH", "WEEK", "DAY", "HOUR", "MINUTE", "SECOND", "MILLISECOND", "MICROSECOND", "NANOSECOND"];

impl Parser<'_> {
    /// A number, with the minus sign that belongs to it: `-2147483648` is an INT.
    pub fn number(&mut self) -> Result<Scalar> {
        let start = self.peek().start;
        let sign = if self.eat("-") { "-" } else { "" };
        if self.peek().kind != Kind::Number {
            return Err(self.expected("a number"));
        }
        let text = format!("{sign}{}", self.next().text).to_ascii_uppercase();
        number(&text).map_err(|error| error.at(self.since(start)))
    }

    /// Plain digits, as a length or a precision is written.
    pub fn integer<T: FromStr>(&mut self) -> Result<T> {
        let marked = self.marked_value(0).and_then(|(value, _)| value.as_i64()).map(|value| value.to_string());
        let value = marked.as_deref().unwrap_or(self.peek().text).parse();
        let value = value.map_err(|_| self.expected("a whole number of a valid size"))?;
        match marked {
            Some(_) => _ = self.parameter()?,
            None => _ = self.next(),
        }
        Ok(value)
    }

    /// One or more strings side by side, joined.
    pub fn string(&mut self) -> Result<String> {
        let mut value = self.one_string()?;
        while self.past_string(0).is_some() {
            value += &self.one_string()?;
        }
        Ok(value)
    }

    pub fn optional_string(&mut self) -> Result<Option<String>> {
        self.past_string(0).map(|_| self.string()).transpose()
    }

    pub fn one_string(&mut self) -> Result<String> {
        if let Some(value) = self.marked_value(0).and_then(|(value, _)| value.as_str()) {
            return self.parameter().map(|_| value.to_owned());
        }
        let mut value = String::new();
        match self.peek().text.split_at_checked(1).filter(|_| self.peek().kind == Kind::String) {
            Some(("r" | "R", quoted)) => value.push_str(&quoted[1..quoted.len() - 1]),
            Some((quote @ ("'" | "\""), rest)) => unescape(&rest[..rest.len() - 1], quote, &mut value),
            _ => return Err(self.expected("a string")),
        }
        self.next();
        Ok(value)
    }

    pub fn binary(&mut self) -> Result<Scalar> {
        let token = self.next();
        let digits =
            if token.kind == Kind::Binary { token.text[2..token.text.len() - 1].to_owned() } else { self.string()? };
        let nibbles: Option<Vec<u32>> = digits.chars().map(|digit| digit.to_digit(16)).collect();
        let nibbles =
            nibbles.ok_or_else(|| error!(INVALID_TYPED_LITERAL, "'{digits}' is not hexadecimal").at(token.span()))?;
        let byte = |pair: &[u32]| pair.iter().fold(0, |byte, &nibble| byte << 4 | nibble as u8);
        Ok(Scalar::from(&nibbles.rchunks(2).rev().map(byte).collect::<Vec<u8>>()[..]))
    }

    /// Whether INTERVAL comes next as the start of a literal, not as a column's name.
    pub fn at_interval(&self) -> bool {
        self.at("INTERVAL") && (self.past_string(1).is_some() || self.at_interval_part(1))
    }

    /// Whether a value and a unit stand at `offset`.
    fn at_interval_part(&self, offset: usize) -> bool {
        let value = offset + usize::from(self.ahead(offset).is_any(&["-", "+"]));
        let number = || (self.ahead(value).kind == Kind::Number).then_some(value + 1);
        self.past_string(value).or_else(number).is_some_and(|next| {
            let unit = self.ahead(next).text.to_ascii_uppercase();
            INTERVAL_UNITS.contains(&unit.strip_suffix('S').unwrap_or(&unit))
        })
    }

    /// `INTERVAL '1 day'`, `INTERVAL 1 DAY 2 HOURS` or `INTERVAL '1-2' YEAR TO MONTH`.
    pub fn interval(&mut self) -> Result<Scalar> {
        self.expect("INTERVAL")?;
        if !self.at_interval_part(0) {
            return interval_literal(&self.string()?, None);
        }
        let mut parts = Vec::new();
        while self.at_interval_part(0) {
            let negative = self.choose(&[("-", true), ("+", false)]).unwrap_or(false);
            let quoted = self.past_string(0).is_some();
            let value = if quoted { self.string()? } else { self.next().text.to_owned() };
            if value.contains(char::is_alphabetic) {
                bail!(INVALID_INTERVAL_FORMAT, "'{value}' must hold only numbers when a unit follows it");
            }
            let value = if negative { negated(&value) } else { value };
            if self.ahead(1).is("TO") {
                if !quoted || !parts.is_empty() {
                    bail!(INVALID_INTERVAL_FORMAT, "an interval with TO takes one string as its value");
                }
                let (first, last) = self.interval_fields()?;
                return interval_literal(&value, Some((first, last)));
            }
            parts.push(format!("{value} {}", self.next().text));
        }
        interval_literal(&parts.join(" "), None)
    }
}

fn negated(value: &str) -> String {
    let value = value.trim();
    value.strip_prefix('-').map_or_else(|| format!("-{}", value.trim_start_matches('+')), str::to_owned)
}

/// `text` is in upper case.
fn number(text: &str) -> Result<Scalar> {
    let digits = text.trim_end_matches(char::is_alphabetic);
    let suffix = &text[digits.len()..];
    let value = match suffix {
        "Y" => digits.parse::<i8>().ok().map(Scalar::from),
        "S" => digits.parse::<i16>().ok().map(Scalar::from),
        "L" => digits.parse::<i64>().ok().map(Scalar::from),
        "F" => digits.parse::<f32>().ok().filter(|value| value.is_finite()).map(Scalar::from),
        "BD" => return decimal(digits),
        _ if suffix == "D" || digits.contains('E') => {
            digits.parse::<f64>().ok().filter(|value| value.is_finite()).map(Scalar::from)
        }
        _ => match digits.parse::<i64>() {
            Ok(value) => Some(i32::try_from(value).map_or_else(|_| Scalar::from(value), Scalar::from)),
            Err(_) => return decimal(digits),
        },
    };
    value.ok_or_else(|| error!(INVALID_NUMERIC_LITERAL_RANGE, "{text} does not fit its type"))
}

fn decimal(text: &str) -> Result<Scalar> {
    let too_long = || too_precise(text);
    let (mantissa, exponent) = text.split_once('E').unwrap_or((text, "0"));
    let (whole, fraction) = mantissa.split_once('.').unwrap_or((mantissa, ""));
    let digits: i128 = format!("{whole}{fraction}").parse().map_err(|_| too_long())?;
    let scale = fraction.len() as i64 - i64::from(exponent.parse::<i16>().map_err(|_| too_long())?);
    let digits =
        10i128.checked_pow((-scale).max(0) as u32).and_then(|zeros| digits.checked_mul(zeros)).ok_or_else(too_long)?;
    let precision = i64::from(digits.unsigned_abs().checked_ilog10().unwrap_or(0) + 1).max(scale);
    if precision > i64::from(MAX_PRECISION) {
        return Err(too_long());
    }
    Scalar::integer(Type::Decimal(precision as u8, scale.max(0) as u8), digits).ok_or_else(too_long)
}

pub fn too_precise(what: &str) -> Error {
    error!(DECIMAL_PRECISION_EXCEEDS_MAX_PRECISION, "{what} needs more than the {MAX_PRECISION} digits of a DECIMAL")
}

fn unescape(body: &str, quote: &str, out: &mut String) {
    let mut rest = body.chars().peekable();
    while let Some(ch) = rest.next() {
        if ch != '\\' {
            out.push(ch);
            // A quote inside the string is written twice.
            rest.next_if(|_| quote.starts_with(ch));
        } else if let Some(coded) = character_code(&mut rest) {
            out.push(coded);
        } else {
            match rest.next() {
                Some('0') => out.push('\0'),
                Some('b') => out.push('\x08'),
                Some('n') => out.push('\n'),
                Some('r') => out.push('\r'),
                Some('t') => out.push('\t'),
                Some('Z') => out.push('\x1a'),
                // These keep their backslash, so that LIKE sees it.
                Some(wildcard @ ('%' | '_')) => out.extend(['\\', wildcard]),
                other => out.extend(other),
            }
        }
    }
}

/// Reads `u0041`, `U00000041` or `101` after a backslash. Half a surrogate pair becomes `?`, as in Java.
fn character_code(rest: &mut Peekable<Chars>) -> Option<char> {
    fn code(rest: &mut Peekable<Chars>, prefix: &str, digits: usize, radix: u32) -> Option<u32> {
        let mut ahead = rest.clone();
        prefix.chars().try_for_each(|expected| ahead.next_if_eq(&expected).map(drop))?;
        let value = (0..digits).try_fold(0, |value, _| Some(value * radix + ahead.next()?.to_digit(radix)?))?;
        *rest = ahead;
        Some(value)
    }
    let value = match rest.peek()? {
        'u' => code(rest, "u", 4, 16)?,
        'U' => code(rest, "U", 8, 16)?,
        '0' | '1' => code(rest, "", 3, 8)?,
        _ => return None,
    };
    if (0xD800..0xDC00).contains(&value)
        && let Some(low) = code(rest, "\\u", 4, 16)
    {
        return char::decode_utf16([value as u16, low as u16]).next().map(|decoded| decoded.unwrap_or('?'));
    }
    Some(char::from_u32(value).unwrap_or('?'))
}
