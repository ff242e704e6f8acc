//! Patterns in which every digit has a fixed place, such as `yyyy-MM-dd HH:mm:ss`. They are by far the most common,
//! and need no cursor. A value that does not fit its places is left to the general code.

use super::{Field, Item, Number};
use crate::functions::args::Slots;
use crate::functions::datetime::calendar::{Civil, SECOND, days_from_civil, time_of_day};
use crate::functions::numeric::decimal::power;
use crate::functions::numeric::lanes::Divisor;
use crate::functions::text::DIGIT_PAIRS;

#[derive(Clone, Debug)]
pub struct Layout {
    /// The text with `0` for every digit.
    template: Vec<u8>,
    /// By how much each byte may exceed the template's: 9 for a digit, and otherwise 0.
    slack: Vec<u8>,
    /// The start and width of each of the `FIELDS`. A missing one has no width.
    places: [(usize, usize); FIELDS.len()],
}

const FIELDS: [Field; 7] =
    [Field::Year, Field::Month, Field::Day, Field::Hour, Field::Minute, Field::Second, Field::Nanos];

impl Layout {
    pub fn of(items: &[Item]) -> Option<Layout> {
        let mut layout = Layout { template: Vec::new(), slack: Vec::new(), places: Default::default() };
        for item in items {
            let (field, width) = match *item {
                Item::Literal(ref text) => {
                    layout.template.extend(text.bytes());
                    layout.slack.resize(layout.template.len(), 0);
                    continue;
                }
                Item::Number(Number { field: Field::Year, least: 4, .. }) => (Field::Year, 4),
                Item::Number(Number { field, least: 2, most: 2, .. }) => (field, 2),
                Item::Fraction(digits @ ..=6) => (Field::Nanos, digits),
                _ => return None,
            };
            let place = &mut layout.places[FIELDS.iter().position(|&known| known == field)?];
            *place = (place.1 == 0).then_some((layout.template.len(), width))?;
            layout.template.resize(place.0 + width, b'0');
            layout.slack.resize(place.0 + width, 9);
        }
        (1..=64).contains(&layout.width()).then_some(layout)
    }

    pub fn width(&self) -> usize {
        self.template.len()
    }

    /// The date and the microseconds since midnight.
    #[inline]
    pub fn read(&self, text: &[u8]) -> Option<(i32, i64)> {
        let bytes = text.iter().zip(&self.template).zip(&self.slack);
        let fits = |fits, ((byte, template), &slack): ((&u8, &u8), &u8)| fits & (byte.wrapping_sub(*template) <= slack);
        (text.len() == self.width() && bytes.fold(true, fits)).then_some(())?;
        let digit = |at: usize| i64::from(text[at] - b'0');
        let pair = |at: usize| digit(at) * 10 + digit(at + 1);
        let [year, month, day, hour, minute, second, (fraction, digits)] = self.places;
        let part = |(start, width), missing| if width == 0 { missing } else { pair(start) };
        let year = if year.1 == 0 { 1970 } else { pair(year.0) * 100 + pair(year.0 + 2) };
        let micros =
            (fraction..fraction + digits).fold(0, |value, at| value * 10 + digit(at)) * power(6 - digits as u8) as i64;
        let time = time_of_day(part(hour, 0), part(minute, 0), part(second, 0))?;
        Some((days_from_civil(year, part(month, 1), part(day, 1))?, time + micros))
    }

    /// The texts of all rows, end to end, from their dates and microseconds since midnight. A field at a time keeps
    /// the calendar's arithmetic in SIMD loops.
    pub fn write(&self, dates: Slots<i32>, times: Slots<i64>, rows: usize) -> Option<String> {
        const SECONDS: Divisor = Divisor::new(SECOND);
        let mut text = self.template.repeat(rows);
        let seconds = times.map(rows, |time| (SECONDS.div_rem(time).0 as u32 as i32, false))?;
        let seconds = Slots::Column(&seconds);
        for (field, &(start, width)) in FIELDS.iter().zip(&self.places).filter(|(_, place)| place.1 > 0) {
            let mut values: Vec<i32> = match field {
                Field::Year => dates.map(rows, |days| {
                    let year = Civil::from_days(days).year;
                    (year, year as u32 > 9999)
                }),
                Field::Month => dates.map(rows, |days| (Civil::from_days(days).month, false)),
                Field::Day => dates.map(rows, |days| (Civil::from_days(days).day, false)),
                Field::Hour => seconds.map(rows, |seconds| (seconds / 3600, false)),
                Field::Minute => seconds.map(rows, |seconds| (seconds / 60 % 60, false)),
                Field::Second => seconds.map(rows, |seconds| (seconds % 60, false)),
                _ => times.map(rows, |time| (SECONDS.div_rem(time).1 as i32 / power(6 - width as u8) as i32, false)),
            }?;
            for end in (1..=width).rev().step_by(2) {
                for (row, value) in text.chunks_exact_mut(self.width()).zip(&mut values) {
                    let pair = &DIGIT_PAIRS.as_bytes()[*value as u32 as usize % 100 * 2..][..2];
                    *value /= 100;
                    match end {
                        1 => row[start] = pair[1],
                        _ => row[start + end - 2..start + end].copy_from_slice(pair),
                    }
                }
            }
        }
        String::from_utf8(text).ok()
    }
}
