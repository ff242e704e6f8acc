//! Inferring how to read a column: every reading starts as a candidate, and each value rules some out.

use serde::{Deserialize, Serialize};

use super::spelling::{self, Notation, Order};
use crate::formats::records::Cell;
use crate::functions::datetime::Zone;
use crate::functions::semistructured::csv::{Cells, Settings};
use crate::types::{MAX_PRECISION, Type};

/// How the text of a column becomes values.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Reading {
    Int,
    BigInt(Notation),
    Double(Notation),
    Decimal(u8, u8),
    Boolean,
    Date(Order),
    Timestamp(Order),
    /// By the option `dateFormat`.
    PatternDate,
    /// By the option `timestampFormat`.
    PatternTimestamp,
    Text,
}

/// In order of preference. A candidate is a bit at its position here.
const READINGS: [Reading; 15] = [
    Reading::PatternDate,
    Reading::PatternTimestamp,
    Reading::Int,
    Reading::BigInt(Notation::Plain),
    Reading::Double(Notation::Plain),
    Reading::Decimal(MAX_PRECISION, 0),
    Reading::Double(Notation::Grouped),
    Reading::Double(Notation::DecimalComma),
    Reading::Boolean,
    Reading::Date(Order::Evident),
    Reading::Date(Order::DayFirst),
    Reading::Date(Order::MonthFirst),
    Reading::Timestamp(Order::Evident),
    Reading::Timestamp(Order::DayFirst),
    Reading::Timestamp(Order::MonthFirst),
];
const PATTERN_DATE: u16 = 1;
const PATTERN_TIMESTAMP: u16 = 1 << 1;
const INT: u16 = 1 << 2;
const BIGINT: u16 = 1 << 3;
const DOUBLE: u16 = 1 << 4;
const DECIMAL: u16 = 1 << 5;
const GROUPED: u16 = 1 << 6;
const DECIMAL_COMMA: u16 = 1 << 7;
const DATES: u16 = 0b111 << 9;
const TIMESTAMPS: u16 = 0b111 << 12;
const EVIDENT: u16 = 1 << 9 | 1 << 12;

impl Reading {
    pub fn note(self) -> Option<&'static str> {
        match self {
            Reading::Double(Notation::Grouped) | Reading::BigInt(Notation::Grouped) => Some("commas between thousands"),
            Reading::Double(Notation::DecimalComma) => Some("decimal comma"),
            Reading::BigInt(Notation::DecimalComma) => Some("points or spaces between thousands"),
            Reading::Date(Order::DayFirst) | Reading::Timestamp(Order::DayFirst) => Some("day first"),
            Reading::Date(Order::MonthFirst) | Reading::Timestamp(Order::MonthFirst) => Some("month first"),
            _ => None,
        }
    }

    pub fn ty(self) -> Type {
        match self {
            Reading::Int => Type::Int,
            Reading::BigInt(_) => Type::BigInt,
            Reading::Double(_) => Type::Double,
            Reading::Decimal(precision, scale) => Type::Decimal(precision, scale),
            Reading::Boolean => Type::Boolean,
            Reading::Date(_) | Reading::PatternDate => Type::Date,
            Reading::Timestamp(_) | Reading::PatternTimestamp => Type::Timestamp,
            Reading::Text => Type::String,
        }
    }
}

/// What the values of a column have in common.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Evidence {
    candidates: u16,
    /// Whether any field holds anything, and whether any holds more than a word for NULL.
    pub has_text: bool,
    has_values: bool,
    /// The candidates under which some value is no integer.
    fractional: u16,
    /// The most digits before and after a point.
    whole: usize,
    places: usize,
}

impl Evidence {
    /// `infers` is the option `inferSchema`. Programs that set it get Spark's INT; otherwise integers are BIGINT, in
    /// which arithmetic seldom overflows.
    pub fn new(infers: Option<bool>, [date_pattern, timestamp_pattern]: [bool; 2], prefers_dates: bool) -> Evidence {
        let mut candidates = match infers {
            Some(false) => 0,
            Some(true) => (1 << READINGS.len()) - 1,
            None => (1 << READINGS.len()) - 1 - INT,
        };
        candidates &= !if date_pattern { DATES } else { PATTERN_DATE };
        candidates &= !if timestamp_pattern { TIMESTAMPS } else { PATTERN_TIMESTAMP };
        candidates &= !if prefers_dates { 0 } else { DATES | PATTERN_DATE };
        Evidence { candidates, has_text: false, has_values: false, fractional: 0, whole: 0, places: 0 }
    }

    /// Whether no further value can change the outcome.
    pub fn is_text(&self) -> bool {
        self.candidates == 0 && self.has_text
    }

    pub fn merge(&mut self, other: &Evidence) {
        (self.candidates, self.fractional) = (self.candidates & other.candidates, self.fractional | other.fractional);
        (self.has_text, self.has_values) = (self.has_text | other.has_text, self.has_values | other.has_values);
        (self.whole, self.places) = (self.whole.max(other.whole), self.places.max(other.places));
    }

    /// Takes in a value that is not empty.
    pub fn add(&mut self, cell: Cell, text: &str, judge: &Judge) {
        self.has_text = true;
        // The usual spellings need not be tried in every way.
        let fits = match cell.integer() {
            _ if self.candidates & (PATTERN_DATE | PATTERN_TIMESTAMP) != 0 => None,
            Some(value) if text.len() <= 15 => {
                let int = if i32::try_from(value).is_ok() { INT } else { 0 };
                self.whole = self.whole.max(text.len());
                Some(int | BIGINT | DOUBLE | DECIMAL | GROUPED | DECIMAL_COMMA)
            }
            _ if self.candidates & DECIMAL_COMMA == 0 && cell.double().is_some() => {
                let whole = text.bytes().take_while(|&byte| byte != b'.').count();
                (self.whole, self.places) = (self.whole.max(whole), self.places.max(text.len() - whole - 1));
                self.fractional |= GROUPED;
                Some(DOUBLE | DECIMAL | GROUPED)
            }
            _ if cell.date().is_some() => Some(EVIDENT),
            _ => cell.timestamp(&Zone::UTC).map(|_| EVIDENT & TIMESTAMPS),
        };
        if let Some(fits) = fits {
            (self.candidates, self.has_values) = (self.candidates & fits, true);
            return;
        }
        let text = text.trim();
        if text.is_empty() || spelling::is_null_word(text) {
            return;
        }
        self.has_values = true;
        for (bit, &reading) in READINGS.iter().enumerate() {
            if self.candidates >> bit & 1 == 1 && !self.fits(text, reading, judge) {
                self.candidates ^= 1 << bit;
            }
        }
    }

    fn fits(&mut self, text: &str, reading: Reading, judge: &Judge) -> bool {
        let integer = || Notation::Plain.plain(text)?.integer();
        match reading {
            Reading::Int => integer().is_some_and(|value| i32::try_from(value).is_ok()),
            Reading::BigInt(_) => integer().is_some(),
            Reading::Double(notation) => {
                if notation != Notation::Plain && notation.plain(text).and_then(|number| number.integer()).is_none() {
                    self.fractional |= if notation == Notation::Grouped { GROUPED } else { DECIMAL_COMMA };
                }
                judge.double(text, notation).is_some()
            }
            Reading::Decimal(..) => Notation::Plain.plain(text).is_some_and(|number| {
                (self.whole, self.places) = (self.whole.max(number.whole), self.places.max(number.places.unwrap_or(0)));
                !number.has_exponent
            }),
            Reading::Boolean => spelling::boolean(text).is_some(),
            Reading::Date(order) => spelling::date(text, order).is_some(),
            Reading::Timestamp(order) => spelling::timestamp(text, order, &Zone::UTC).is_some(),
            Reading::PatternDate | Reading::PatternTimestamp => Cells::new(&reading.ty(), judge.settings).push(text),
            Reading::Text => true,
        }
    }

    /// The best candidate, or text if the values could mean two things.
    pub fn reading(&self, habits: Habits) -> Reading {
        let mut candidates = if self.has_values { self.candidates } else { 0 };
        if self.whole + self.places > MAX_PRECISION.into() {
            candidates &= !DECIMAL;
        }
        let Some(&best) = READINGS.get(candidates.trailing_zeros() as usize) else { return Reading::Text };
        let has_rival = candidates & 2 << candidates.trailing_zeros() != 0;
        let number = |notation, bit| match self.fractional & bit {
            0 => Reading::BigInt(notation),
            _ => Reading::Double(notation),
        };
        match (best, habits.point) {
            (Reading::Decimal(precision, _), _) => Reading::Decimal(precision, self.places as u8),
            (Reading::Double(Notation::DecimalComma), _) if habits.commas_part_fields => Reading::Text,
            (Reading::Double(Notation::DecimalComma), None | Some('.')) if self.fractional & DECIMAL_COMMA == 0 => {
                Reading::Text
            }
            (Reading::Double(_), Some(',')) | (Reading::Double(Notation::DecimalComma), _)
                if candidates & DECIMAL_COMMA != 0 =>
            {
                number(Notation::DecimalComma, DECIMAL_COMMA)
            }
            (Reading::Double(Notation::Grouped), None) if has_rival => Reading::Text,
            (Reading::Double(Notation::Grouped), _) => number(Notation::Grouped, GROUPED),
            (Reading::Date(Order::DayFirst) | Reading::Timestamp(Order::DayFirst), _) if has_rival => Reading::Text,
            _ => best,
        }
    }
}

/// What a table as a whole says about `1,234` and `1.234`.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Habits {
    /// The mark before fractions, if some columns prove it and none proves the other.
    point: Option<char>,
    /// Then `1,2` may as well be a list.
    commas_part_fields: bool,
}

impl Habits {
    pub fn new<'a>(columns: impl Iterator<Item = &'a Evidence> + Clone, commas_part_fields: bool) -> Habits {
        let only = |bit| {
            columns.clone().any(|it| it.fractional & bit != 0 && it.candidates & (GROUPED | DECIMAL_COMMA) == bit)
        };
        let point = match (only(GROUPED), only(DECIMAL_COMMA) && !commas_part_fields) {
            (true, false) => Some('.'),
            (false, true) => Some(','),
            _ => None,
        };
        Habits { point, commas_part_fields }
    }
}

/// The options that bear on what a value is.
pub struct Judge<'a> {
    pub settings: &'a Settings,
    /// From `nanValue`, `positiveInf` and `negativeInf`.
    pub words: &'a [(String, f64)],
}

impl Judge<'_> {
    pub fn double(&self, text: &str, notation: Notation) -> Option<f64> {
        let named = self.words.iter().find(|(word, _)| word == text).map(|(_, value)| *value);
        named.or_else(|| notation.plain(text)?.double()).or_else(|| spelling::non_finite(text))
    }
}
