//! Java's date and time patterns, such as `yyyy-MM-dd HH:mm`, with Spark's restrictions.

mod layout;
mod read;
mod write;
mod zone_names;

use std::iter::Peekable;
use std::str::Chars;

use layout::Layout;

use super::calendar::{DAY_NAMES, MONTH_NAMES};
use crate::error::{Result, error};

/// A compiled pattern.
#[derive(Clone, Debug)]
pub struct Pattern {
    items: Vec<Item>,
    layout: Option<Layout>,
}

#[derive(Clone, Debug)]
enum Item {
    Literal(String),
    Number(Number),
    /// Two digits of a year, which are read as one from 2000 on.
    ShortYear(Field),
    Name {
        field: Field,
        full: bool,
    },
    /// Digits of the part of a second. Fewer may be read.
    Fraction(usize),
    /// The number of letters, from 1 for `+01` to 5 for `+01:00:30`, and the text for no offset if it is not digits.
    Offset {
        letters: usize,
        zero: Option<&'static str>,
    },
    /// `GMT+1`, or in full `GMT+01:00`.
    GmtOffset {
        full: bool,
    },
    ZoneName {
        full: bool,
    },
    ZoneId,
    /// What stands in square brackets may be missing from the text that is read.
    Optional(Vec<Item>),
}

#[derive(Clone, Copy, Debug)]
struct Number {
    field: Field,
    least: usize,
    most: usize,
    /// A number longer than `least` has a `+`.
    marks_excess: bool,
    /// How many digits to leave for the fixed-width numbers that follow without a separator.
    reserved: usize,
}

/// Those before `Afternoon` belong to the date.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Field {
    Era,
    Year,
    YearOfEra,
    Quarter,
    Month,
    Day,
    DayOfYear,
    /// 1 for the first, eighth, … day of a month, up to 7.
    AlignedDay,
    Weekday,
    Afternoon,
    Hour,
    HourFromOne,
    HalfDayHour,
    HalfDayHourFromOne,
    Minute,
    Second,
    Nanos,
}

const MOST_DIGITS: usize = 18;
const MOST_NESTING: usize = 32;

impl Field {
    /// The name of a value. Months and quarters count from 1, and the others from 0.
    fn name(self, value: i64, full: bool) -> Option<&'static str> {
        let index = usize::try_from(value - i64::from(matches!(self, Field::Month | Field::Quarter))).ok()?;
        let names: &[&str] = match (self, full) {
            (Field::Era, false) => &["BC", "AD"],
            (Field::Era, true) => &["Before Christ", "Anno Domini"],
            (Field::Quarter, false) => &["Q1", "Q2", "Q3", "Q4"],
            (Field::Quarter, true) => &["1st quarter", "2nd quarter", "3rd quarter", "4th quarter"],
            (Field::Month, _) => &MONTH_NAMES,
            (Field::Weekday, _) => &DAY_NAMES,
            _ => &["AM", "PM"],
        };
        names.get(index).map(|name| if full { name } else { &name[..name.len().min(3)] })
    }
}

impl Pattern {
    pub fn for_writing(text: &str) -> Result<Pattern> {
        Pattern::compile(text, "")
    }

    pub fn for_parsing(text: &str) -> Result<Pattern> {
        let mut pattern = Pattern::compile(text, "EFQq")?;
        // Java cannot read all that has fixed places: in `yyyyMMddSSS`, the year takes the digits of the fraction.
        if let Some(layout) = pattern.layout.take() {
            let mut sample = String::new();
            pattern.write_date(0, &mut sample);
            pattern.layout = pattern.parse_date(&sample).map(|_| layout);
        }
        Ok(pattern)
    }

    fn compile(text: &str, refused: &'static str) -> Result<Pattern> {
        let has_era = text.split('\'').step_by(2).any(|unquoted| unquoted.contains('G'));
        let items = Compiler { rest: text.chars().peekable(), has_era, refused }.section(0);
        let invalid = |reason| error!(INVALID_DATETIME_PATTERN, "'{text}' is not a valid date pattern: {reason}");
        items.map(|items| Pattern { layout: Layout::of(&items), items }).map_err(invalid)
    }

    /// Whether a TIME has all that the pattern shows.
    pub fn fits_time(&self) -> bool {
        self.items.iter().all(|item| matches!(item, Item::Optional(_)) || item.fits_time())
    }
}

impl Item {
    fn fits_time(&self) -> bool {
        match self {
            Item::Literal(_) | Item::Fraction(_) => true,
            Item::Number(Number { field, .. }) | Item::Name { field, .. } => *field >= Field::Afternoon,
            Item::Optional(items) => items.iter().all(Item::fits_time),
            _ => false,
        }
    }

    /// The width of a number that always has the same.
    fn fixed_width(&self) -> Option<usize> {
        match self {
            Item::Number(number) => (number.least == number.most).then_some(number.most),
            Item::ShortYear(_) => Some(2),
            _ => None,
        }
    }
}

struct Compiler<'a> {
    rest: Peekable<Chars<'a>>,
    has_era: bool,
    refused: &'static str,
}

impl Compiler<'_> {
    /// The items up to the end of the pattern or of the brackets.
    fn section(&mut self, depth: usize) -> Result<Vec<Item>, String> {
        let mut items = Vec::new();
        while let Some(next) = self.rest.next() {
            let item = match next {
                '[' if depth < MOST_NESTING => Item::Optional(self.section(depth + 1)?),
                ']' if depth > 0 => break,
                '[' | ']' | '{' | '}' | '#' => return Err(format!("`{next}` is out of place")),
                '\'' => Item::Literal(self.quoted()?),
                'a'..='z' | 'A'..='Z' => {
                    let count = 1 + std::iter::from_fn(|| self.rest.next_if_eq(&next)).count();
                    self.letters(next, count).ok_or_else(|| self.refusal(next, count))?
                }
                other => Item::Literal(other.into()),
            };
            match (items.last_mut(), item) {
                (Some(Item::Literal(text)), Item::Literal(more)) => text.push_str(&more),
                (_, item) => items.push(item),
            }
        }
        reserve_digits(&mut items);
        Ok(items)
    }

    fn quoted(&mut self) -> Result<String, String> {
        let mut text = String::new();
        loop {
            match self.rest.next().ok_or("a quote is not closed")? {
                '\'' if self.rest.next_if_eq(&'\'').is_none() => break,
                other => text.push(other),
            }
        }
        Ok(if text.is_empty() { "'".into() } else { text })
    }

    fn letters(&self, letter: char, count: usize) -> Option<Item> {
        let year = if self.has_era { Field::YearOfEra } else { Field::Year };
        let number =
            |field, most| Item::Number(Number { field, least: count, most, marks_excess: count >= 4, reserved: 0 });
        let small = |field| number(field, if count == 1 { MOST_DIGITS } else { 2 });
        let full = count == 4;
        Some(match (letter, count) {
            _ if self.refused.contains(letter) => return None,
            ('G', 1..=4) => Item::Name { field: Field::Era, full },
            ('y', 2) => Item::ShortYear(year),
            ('y', 1..=6) => number(year, MOST_DIGITS),
            ('Q' | 'q', 1..=2) => small(Field::Quarter),
            ('Q' | 'q', 3..=4) => Item::Name { field: Field::Quarter, full },
            ('M' | 'L', 1..=2) => small(Field::Month),
            ('M' | 'L', 3..=4) => Item::Name { field: Field::Month, full },
            ('d', 1..=2) => small(Field::Day),
            ('D', 1) => small(Field::DayOfYear),
            ('D', 2..=3) => number(Field::DayOfYear, 3),
            ('F', 1) => small(Field::AlignedDay),
            ('E', 1..=4) => Item::Name { field: Field::Weekday, full },
            ('a', 1) => Item::Name { field: Field::Afternoon, full },
            ('H', 1..=2) => small(Field::Hour),
            ('k', 1..=2) => small(Field::HourFromOne),
            ('K', 1..=2) => small(Field::HalfDayHour),
            ('h', 1..=2) => small(Field::HalfDayHourFromOne),
            ('m', 1..=2) => small(Field::Minute),
            ('s', 1..=2) => small(Field::Second),
            ('S', 1..=9) => Item::Fraction(count),
            ('V', 2) => Item::ZoneId,
            ('z', 1..=4) => Item::ZoneName { full },
            ('O', 1 | 4) | ('Z', 4) => Item::GmtOffset { full },
            ('X', 1..=5) | ('Z', 5) => Item::Offset { letters: count, zero: Some("Z") },
            ('x', 1..=5) => Item::Offset { letters: count, zero: None },
            ('Z', 1..=3) => Item::Offset { letters: 2, zero: None },
            _ => return None,
        })
    }

    fn refusal(&self, letter: char, count: usize) -> String {
        let letters = letter.to_string().repeat(count);
        match letter {
            'Y' | 'W' | 'w' | 'u' | 'e' | 'c' => format!("`{letters}` is week-based; use `extract` instead"),
            _ if self.refused.contains(letter) => format!("`{letters}` can be written but not parsed"),
            _ => format!("`{letters}` is no field; put plain text in single quotes"),
        }
    }
}

/// Lets `yyyyMMdd` be read: the first number of a run leaves digits for the others, if all of those have a fixed width.
fn reserve_digits(items: &mut [Item]) {
    let mut following = Some(0);
    for item in items.iter_mut().rev() {
        following = match (item.fixed_width(), item) {
            (Some(width), _) => following.map(|digits| digits + width),
            (None, Item::Number(number)) => {
                number.reserved = following.unwrap_or(0);
                None
            }
            _ => Some(0),
        };
    }
}
