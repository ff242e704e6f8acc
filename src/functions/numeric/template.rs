//! The templates of `to_number` and `to_char`, such as `S$9,990.00`.

use std::iter::repeat_n;

use crate::error::{Result, error};
use crate::functions::text::Cursor;
use crate::types::{MAX_PRECISION, Type};

/// `[S|MI] [$] digits[,digits…] [.digits] [S|MI] [PR]`
pub struct Template {
    leading_sign: Option<Sign>,
    dollar: bool,
    groups: Vec<Group>,
    point: bool,
    scale: usize,
    trailing_sign: Option<Sign>,
    /// Negative numbers stand in angle brackets.
    brackets: bool,
}

#[derive(Clone, Copy, PartialEq)]
enum Sign {
    Always,
    OnlyMinus,
}

/// Digits before the point, between thousands separators.
struct Group {
    width: usize,
    /// It starts with `0`, so it has all its digits.
    is_padded: bool,
}

impl Template {
    pub fn new(text: &str) -> Result<Template> {
        Template::read(&text.to_ascii_uppercase()).ok_or_else(|| {
            error!(
                INVALID_FORMAT,
                "'{text}' is not a number format: it takes 1 to {MAX_PRECISION} of the digits 0 and 9, as in \
                 [S|MI] [$] 9,999 [.99] [S|MI] [PR]"
            )
        })
    }

    fn read(text: &str) -> Option<Template> {
        let mut cursor = Cursor { rest: text };
        let sign = |cursor: &mut Cursor| match cursor.eat(b'S') {
            true => Some(Sign::Always),
            false => cursor.eat_word("MI").then_some(Sign::OnlyMinus),
        };
        let (leading_sign, dollar) = (sign(&mut cursor), cursor.eat(b'$'));
        let whole = cursor.take_while(usize::MAX, |byte| b"09,G".contains(&byte));
        let group = |digits: &str| Group { width: digits.len(), is_padded: digits.starts_with('0') };
        let groups: Vec<Group> =
            if whole.is_empty() { Vec::new() } else { whole.split([',', 'G']).map(group).collect() };
        let point = cursor.eat(b'.') || cursor.eat(b'D');
        let scale = cursor.take_while(usize::MAX, |byte| b"09".contains(&byte)).len();
        let (trailing_sign, brackets) = (sign(&mut cursor), cursor.eat_word("PR"));
        let template = Template { leading_sign, dollar, groups, point, scale, trailing_sign, brackets };
        let is_valid = cursor.is_done()
            && template.groups.iter().all(|group| group.width > 0)
            && (leading_sign.is_none() || leading_sign != trailing_sign)
            && (1..=MAX_PRECISION.into()).contains(&(template.whole_digits() + scale));
        is_valid.then_some(template)
    }

    fn whole_digits(&self) -> usize {
        self.groups.iter().map(|group| group.width).sum()
    }

    /// The DECIMAL that holds whatever the template matches.
    pub fn ty(&self) -> Type {
        Type::Decimal((self.whole_digits() + self.scale) as u8, self.scale as u8)
    }

    /// The digits of the number, in the template's type.
    pub fn parse(&self, text: &str) -> Option<i128> {
        let mut cursor = Cursor { rest: text };
        let is_minus = |cursor: &mut Cursor, sign| match sign {
            Some(Sign::Always) => cursor.sign() < 0,
            Some(Sign::OnlyMinus) => cursor.eat(b'-'),
            None => false,
        };
        let bracketed = self.brackets && cursor.eat(b'<');
        let mut negative = is_minus(&mut cursor, self.leading_sign);
        (!self.dollar || cursor.eat(b'$')).then_some(())?;
        let is_part = |byte: u8| byte.is_ascii_digit() || byte == b',' || byte.is_ascii_whitespace();
        let whole = cursor.take_while(if self.groups.is_empty() { 0 } else { usize::MAX }, is_part);
        let has_point = self.point && cursor.eat(b'.');
        let fraction = cursor.take_while(if has_point && self.scale > 0 { usize::MAX } else { 0 }, is_part);
        negative ^= is_minus(&mut cursor, self.trailing_sign);
        (!bracketed || cursor.eat(b'>')).then_some(())?;

        let count = |text: &str| text.bytes().filter(u8::is_ascii_digit).count();
        let mut widths = whole.rsplit(',').map(count).take(if self.groups.is_empty() { 0 } else { usize::MAX });
        let groups_match = self.groups.iter().rev().all(|group| {
            let width = widths.next().unwrap_or(0);
            width == group.width || (width < group.width && !group.is_padded)
        });
        let missing = self.scale.checked_sub(count(fraction)).filter(|_| !fraction.contains(','))?;
        (cursor.is_done() && groups_match && widths.next().is_none() && count(whole) + count(fraction) > 0).then(|| {
            let digits =
                whole.bytes().chain(fraction.bytes()).filter(u8::is_ascii_digit).chain(repeat_n(b'0', missing));
            let value = digits.fold(0, |value, digit| value * 10 + i128::from(digit - b'0'));
            if negative != bracketed { -value } else { value }
        })
    }

    /// Writes a number that is given in plain digits to an empty buffer. One that does not fit shows as `#` signs.
    pub fn write(&self, number: &str, out: &mut String) {
        let negative = number.starts_with('-');
        let (whole, fraction) = number.split_once('.').unwrap_or((number, ""));
        let (whole, fraction) = (whole.trim_start_matches(['-', '0']), fraction.trim_end_matches('0'));
        let fits = whole.len() <= self.whole_digits() && fraction.len() <= self.scale;
        let shown = |digit| if fits { digit } else { '#' };

        out.extend((self.brackets && negative).then_some('<'));
        write_sign(self.leading_sign, negative, out);
        out.extend(self.dollar.then_some('$'));
        let mut digits = repeat_n(' ', self.whole_digits().saturating_sub(whole.len())).chain(whole.chars()).map(shown);
        for (index, group) in self.groups.iter().enumerate() {
            if index > 0 {
                write_or_blank(if out.ends_with(|last: char| last.is_ascii_digit()) { ',' } else { ' ' }, out);
            }
            for digit in digits.by_ref().take(group.width) {
                write_or_blank(if digit == ' ' && group.is_padded { '0' } else { digit }, out);
            }
        }
        if self.point {
            if out.ends_with(' ') {
                out.replace_range(out.len() - 1.., "0");
            }
            out.push(if self.scale > 0 { '.' } else { ' ' });
            out.extend(fraction.chars().chain(repeat_n('0', self.scale)).take(self.scale).map(shown));
        }
        write_sign(self.trailing_sign, negative, out);
        match (self.brackets, negative) {
            (true, true) => write_before_blanks('>', out),
            (true, false) => out.push_str("  "),
            _ => (),
        }
    }
}

fn write_sign(sign: Option<Sign>, negative: bool, out: &mut String) {
    match (sign, negative) {
        (None, _) => (),
        (_, true) => write_before_blanks('-', out),
        (Some(Sign::Always), false) => write_before_blanks('+', out),
        (Some(Sign::OnlyMinus), false) => out.push(' '),
    }
}

/// A blank goes before the signs, so that they stay next to the first digit.
fn write_or_blank(next: char, out: &mut String) {
    out.insert(if next == ' ' { out.trim_end_matches(['+', '-', '<']).len() } else { out.len() }, next);
}

fn write_before_blanks(next: char, out: &mut String) {
    out.insert(out.trim_end_matches(' ').len(), next);
}
