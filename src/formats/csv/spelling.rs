//! The ways in which people write numbers and dates. Nothing here accepts text whose reading would lose something:
//! a leading zero, the plus of a telephone number, or a digit.

use std::borrow::Cow;

use serde::{Deserialize, Serialize};

use crate::functions::datetime::Zone;
use crate::functions::datetime::calendar::{MONTH_NAMES, days_from_civil};
use crate::functions::text;

/// Words for a missing value in a column that is not text.
pub fn is_null_word(text: &str) -> bool {
    text.len() <= 4
        && ["NA", "N/A", "#N/A", "<NA>", "NULL", "None", "\\N"].iter().any(|word| word.eq_ignore_ascii_case(text))
}

/// Whether a cell is a value, and no name for a column.
pub fn is_typed(text: &str) -> bool {
    let orders = [Order::Evident, Order::DayFirst, Order::MonthFirst];
    if !text.contains(|next: char| next.is_ascii_digit()) {
        return boolean(text).is_some();
    }
    text.bytes().all(|byte| byte.is_ascii_digit())
        || [Notation::Plain, Notation::Grouped, Notation::DecimalComma].iter().any(|style| style.plain(text).is_some())
        || orders.iter().any(|&order| timestamp(text, order, &Zone::UTC).is_some())
}

pub fn boolean(text: &str) -> Option<bool> {
    let is_true = text.eq_ignore_ascii_case("true");
    (is_true || text.eq_ignore_ascii_case("false")).then_some(is_true)
}

/// How a column writes its numbers.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Notation {
    /// `1234.5`
    Plain,
    /// `1,234.5`
    Grouped,
    /// `1234,5`, `1.234,5` or `1 234,5`
    DecimalComma,
}

/// A number in plain notation, with the counts of its digits.
pub struct Number<'a> {
    pub text: Cow<'a, str>,
    pub whole: usize,
    /// `None` without a point.
    pub places: Option<usize>,
    pub has_exponent: bool,
}

impl Notation {
    pub fn plain(self, text: &str) -> Option<Number<'_>> {
        if self == Notation::Plain
            && let Some(number) = Number::new(text.into())
        {
            return Some(number);
        }
        let (point, marks): (char, &[char]) = match self {
            Notation::Plain => ('.', &[]),
            Notation::Grouped => ('.', &[',']),
            Notation::DecimalComma => (',', &['.', ' ', '\u{a0}', '\u{202f}']),
        };
        // Without a fraction, `(1)` and `1-` are as likely to be labels as amounts.
        let as_accountants = || text.strip_suffix('-').or_else(|| text.strip_prefix('(')?.strip_suffix(')'));
        let negative = text.strip_prefix(['-', '−']).or_else(|| as_accountants().filter(|rest| rest.contains(point)));
        let magnitude = negative.unwrap_or(text);
        let (whole, fraction) = magnitude.split_once(point).map_or((magnitude, None), |(a, b)| (a, Some(b)));
        // These are an IP address and a telephone number.
        if fraction.is_none() && (whole.matches('.').count() > 2 || whole.contains(' ')) {
            return None;
        }
        let mut plain = String::from(if negative.is_some() { "-" } else { "" });
        for (index, group) in whole.split(marks).enumerate() {
            let fits = if index == 0 {
                group.len() == whole.len() || (1..=3).contains(&group.len())
            } else {
                group.len() == 3
            };
            plain += fits.then_some(group)?;
        }
        plain.extend(fraction.into_iter().flat_map(|fraction| [".", fraction]));
        Number::new(plain.into())
    }
}

impl<'a> Number<'a> {
    fn new(text: Cow<'a, str>) -> Option<Number<'a>> {
        let digits = |bytes: &[u8]| bytes.iter().take_while(|byte| byte.is_ascii_digit()).count();
        let unsigned = text.strip_prefix(['-', '+']).unwrap_or(&text).as_bytes();
        let whole = digits(unsigned);
        let places = unsigned[whole..].strip_prefix(b".").map(digits);
        let has_exponent = match &unsigned[whole + places.map_or(0, |places| places + 1)..] {
            [] => false,
            [b'e' | b'E', b'+' | b'-', power @ ..] | [b'e' | b'E', power @ ..] => {
                ((1..=3).contains(&power.len()) && digits(power) == power.len()).then_some(true)?
            }
            _ => return None,
        };
        // `12E345` is more likely a code than a number.
        let is_code = whole > 1
            && (unsigned[0] == b'0' || (has_exponent && places.is_none() && unsigned[whole + 1].is_ascii_digit()));
        let is_telephone = whole > 6 && text.starts_with('+');
        let has_digits = whole + places.unwrap_or(0) > 0;
        (has_digits && !is_code && !is_telephone).then_some(Number { text, whole, places, has_exponent })
    }

    pub fn integer(&self) -> Option<i64> {
        self.text.parse().ok()
    }

    /// The DOUBLE, if it keeps the digits, or if they can only have come from printing one.
    pub fn double(&self) -> Option<f64> {
        let value = fast_float2::parse(&*self.text).ok().filter(|value: &f64| value.is_finite())?;
        let places = self.places.unwrap_or(0);
        if self.has_exponent {
            let is_zero = || self.text.bytes().take_while(|byte| byte | 0x20 != b'e').all(|byte| byte <= b'0');
            return (value != 0.0 || is_zero()).then_some(value);
        }
        let zeros = || self.text.bytes().take_while(|&byte| byte <= b'0').filter(|&byte| byte == b'0').count();
        let is_kept = self.whole + places <= 15
            || (self.whole <= 9 && self.whole + places <= 17 + zeros())
            || self.keeps_digits(value, places);
        is_kept.then_some(value)
    }

    #[cold]
    fn keeps_digits(&self, value: f64, places: usize) -> bool {
        let written = self.text.trim_start_matches(['+', '-']);
        let shortest = if places > 0 { written.trim_end_matches('0').trim_end_matches('.') } else { written };
        // A long whole number is an identifier, which must not turn into `1.0E19`.
        (self.places.is_some() || self.whole <= 16)
            && (value.abs().to_string() == shortest || format!("{:.places$}", value.abs()) == written)
    }
}

/// The words for what is not finite, as Java, Python and R print them.
pub fn non_finite(text: &str) -> Option<f64> {
    match text {
        "NaN" | "nan" => Some(f64::NAN),
        "Inf" | "inf" | "Infinity" | "+Inf" | "+Infinity" => Some(f64::INFINITY),
        "-Inf" | "-inf" | "-Infinity" => Some(f64::NEG_INFINITY),
        _ => None,
    }
}

/// Which part of a date comes first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Order {
    /// The year leads, or the month is a word.
    Evident,
    DayFirst,
    MonthFirst,
}

/// Reads a date with a year of four digits, and gives what follows it.
fn leading_date(text: &str, order: Order) -> Option<(i32, &str)> {
    let mut rest = text;
    let mut part = |is_last: bool| {
        let is_word = rest.starts_with(|next: char| next.is_ascii_alphabetic());
        let length =
            rest.bytes().take_while(|byte| if is_word { byte.is_ascii_alphabetic() } else { byte.is_ascii_digit() });
        let (part, after) = rest.split_at(length.count());
        let separator = [", ", "-", "/", ".", " "].into_iter().find(|separator| after.starts_with(separator));
        let separator = if is_last { "" } else { separator? };
        rest = &after[separator.len()..];
        Some((part, separator))
    };
    let ((first, separator), (second, other), (third, _)) = (part(false)?, part(false)?, part(true)?);
    let month_name = |word: &str| {
        let is_named = |name: &&str| name.eq_ignore_ascii_case(word) || name[..3].eq_ignore_ascii_case(word);
        MONTH_NAMES.iter().position(is_named).map(|month| month as i64 + 1)
    };
    let small = |digits: &str| digits.parse::<i64>().ok().filter(|_| digits.len() <= 2);
    let is_numeric = separator == other && !separator.ends_with(' ');
    let (year, month, day) = match order {
        Order::Evident if let Some(month) = month_name(first) => (third, month, second),
        Order::Evident if let Some(month) = month_name(second) => (third, month, first),
        // `2024.1.2` is as likely to be a version.
        Order::Evident if is_numeric && separator != "." => (first, small(second)?, third),
        Order::DayFirst if is_numeric => (third, small(second)?, first),
        Order::MonthFirst if is_numeric => (third, small(first)?, second),
        _ => return None,
    };
    Some((days_from_civil(year.parse().ok().filter(|_| year.len() == 4)?, month, small(day)?)?, rest))
}

pub fn date(text: &str, order: Order) -> Option<i32> {
    leading_date(text, order).and_then(|(days, rest)| rest.is_empty().then_some(days))
}

/// A date, and perhaps a time that has no digits below a microsecond.
pub fn timestamp(text: &str, order: Order, zone: &Zone) -> Option<i64> {
    let (days, rest) = leading_date(text, order)?;
    if rest.is_empty() {
        return zone.instant(days, 0);
    }
    let time = rest.strip_prefix([' ', 'T']).filter(|time| time.contains(':'))?;
    let fraction = time.split_once('.').map_or("", |(_, fraction)| fraction).bytes();
    if fraction.take_while(u8::is_ascii_digit).skip(6).any(|digit| digit != b'0') {
        return None;
    }
    if let Some(nanos) = text::parse_time(time) {
        return zone.instant(days, nanos / 1000);
    }
    let mut standard = String::new();
    text::write_date(days, &mut standard);
    standard.extend([" ", time]);
    text::parse_timestamp(&standard, zone)
}
