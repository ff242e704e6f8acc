//! Reading dates and times by a pattern, as strictly as Java does.

use jiff::tz::TimeZone;

use super::{Field, Item, Number, Pattern, zone_names};
use crate::functions::datetime::calendar::{Civil, SECOND, days_from_civil, time_of_day};
use crate::functions::datetime::{Zone, parse_zone};
use crate::functions::numeric::decimal::power;
use crate::functions::text::Cursor;

/// What a text has said so far.
#[derive(Clone, Default)]
struct Parsed {
    values: [i32; Field::Nanos as usize + 1],
    /// A bit for each field that has a value.
    present: u32,
    /// In seconds.
    offset: Option<i64>,
    zone: Option<TimeZone>,
}

impl Pattern {
    /// Missing fields are those of 1970-01-01 00:00:00 in `zone`.
    pub fn parse_timestamp(&self, text: &str, zone: &Zone) -> Option<i64> {
        if let Some((days, time)) = self.read_by_layout(text) {
            return zone.instant(days, time);
        }
        let mut parsed = Parsed::default();
        let (days, time) = parsed.read_all(&self.items, text)?;
        match (&parsed.zone, parsed.offset) {
            (Some(zone), _) => Zone::new(zone).instant(days, time),
            (None, Some(offset)) => Zone::fixed(offset * SECOND).instant(days, time),
            (None, None) => zone.instant(days, time),
        }
    }

    /// Any zone in the text is ignored.
    pub fn parse_timestamp_ntz(&self, text: &str) -> Option<i64> {
        let (days, time) = self.read_wall_clock(text)?;
        Zone::UTC.instant(days, time)
    }

    pub fn parse_date(&self, text: &str) -> Option<i32> {
        Some(self.read_wall_clock(text)?.0)
    }

    /// Gives nanoseconds that make whole microseconds.
    pub fn parse_time(&self, text: &str) -> Option<i64> {
        Some(self.read_wall_clock(text)?.1 * 1000)
    }

    #[inline]
    fn read_by_layout(&self, text: &str) -> Option<(i32, i64)> {
        self.layout.as_ref()?.read(text.as_bytes())
    }

    fn read_wall_clock(&self, text: &str) -> Option<(i32, i64)> {
        self.read_by_layout(text).or_else(|| Parsed::default().read_all(&self.items, text))
    }
}

impl Parsed {
    /// The date and the microseconds since midnight, if the items match the whole text.
    fn read_all(&mut self, items: &[Item], text: &str) -> Option<(i32, i64)> {
        let mut cursor = Cursor { rest: text };
        self.read(items, &mut cursor).filter(|()| cursor.is_done())?;
        self.date().zip(self.time())
    }

    #[inline]
    fn get(&self, field: Field) -> Option<i64> {
        (self.present >> field as u32 & 1 == 1).then(|| self.values[field as usize].into())
    }

    /// Fails if the field has another value already.
    #[inline]
    fn set(&mut self, field: Field, value: i64) -> Option<()> {
        self.get(field).is_none_or(|known| known == value).then_some(())?;
        self.values[field as usize] = value.try_into().ok()?;
        self.present |= 1 << field as u32;
        Some(())
    }

    fn read(&mut self, items: &[Item], cursor: &mut Cursor) -> Option<()> {
        for item in items {
            match *item {
                Item::Literal(ref text) => cursor.eat_word(text).then_some(())?,
                Item::Number(number) => self.set(number.field, read_number(number, cursor)?)?,
                Item::ShortYear(field) => self.set(field, 2000 + cursor.number(2, 2)?)?,
                Item::Name { field, full } => {
                    let value =
                        (0..=12).find(|&value| field.name(value, full).is_some_and(|name| cursor.eat_word(name)));
                    self.set(field, value?)?;
                }
                Item::Fraction(most) => {
                    let before = cursor.rest.len();
                    let digits = cursor.number(1, most)?;
                    self.set(Field::Nanos, digits * power((9 + cursor.rest.len() - before) as u8) as i64)?;
                }
                Item::Offset { zero: Some(zero), .. } if cursor.eat_word(zero) => self.offset = Some(0),
                Item::Offset { letters, .. } => {
                    let (colons, parts) = (letters == 3 || letters == 5, 2 + usize::from(letters > 3));
                    self.offset = Some(read_offset(cursor, 2, 1 + usize::from(letters > 1), parts, colons)?);
                }
                Item::GmtOffset { full } => {
                    cursor.eat_word("GMT").then_some(())?;
                    let (signed, least) = (cursor.rest.starts_with(['+', '-']), 1 + usize::from(full));
                    self.offset = Some(if signed { read_offset(cursor, least, least, 3, true)? } else { 0 });
                }
                Item::ZoneName { full } => {
                    self.zone = Some(zone_names::read(cursor, full).or_else(|| read_zone(cursor))?)
                }
                Item::ZoneId => self.zone = Some(read_zone(cursor)?),
                Item::Optional(ref items) => {
                    let before = (self.clone(), *cursor);
                    if self.read(items, cursor).is_none() {
                        (*self, *cursor) = before;
                    }
                }
            }
        }
        Some(())
    }

    #[inline]
    fn date(&self) -> Option<i32> {
        let year = match (self.get(Field::YearOfEra), self.get(Field::Era)) {
            (Some(..=0), _) => return None,
            (Some(year), Some(0)) => 1 - year,
            (year, _) => year.or(self.get(Field::Year)).unwrap_or(1970),
        };
        let (month, day) = (self.get(Field::Month), self.get(Field::Day));
        let Some(day_of_year) = self.get(Field::DayOfYear) else {
            return days_from_civil(year, month.unwrap_or(1), day.unwrap_or(1));
        };
        let days = (i64::from(days_from_civil(year, 1, 1)?) + day_of_year - 1).try_into().ok()?;
        let date = Civil::from_days(days);
        let agrees = |stated: Option<i64>, actual: i32| stated.is_none_or(|stated| stated == i64::from(actual));
        (agrees(Some(year), date.year) && agrees(month, date.month) && agrees(day, date.day)).then_some(days)
    }

    #[inline]
    fn time(&mut self) -> Option<i64> {
        for (from_one, from_zero, hours) in
            [(Field::HourFromOne, Field::Hour, 24), (Field::HalfDayHourFromOne, Field::HalfDayHour, 12)]
        {
            if let Some(hour) = self.get(from_one) {
                self.set(from_zero, (1..=hours).contains(&hour).then_some(hour % hours)?)?;
            }
        }
        // The hour of the day, if it is given, must agree with the other ways to give it.
        if let Some(hour) = self.get(Field::Hour) {
            self.set(Field::Afternoon, hour / 12)?;
            self.set(Field::HalfDayHour, hour % 12)?;
        }
        let value = |field| self.get(field).unwrap_or(0);
        let hour =
            Some(value(Field::HalfDayHour)).filter(|hour| (0..12).contains(hour))? + 12 * value(Field::Afternoon);
        Some(time_of_day(hour, value(Field::Minute), value(Field::Second))? + value(Field::Nanos) / 1000)
    }
}

#[inline]
fn read_number(number: Number, cursor: &mut Cursor) -> Option<i64> {
    let Number { least, most, marks_excess, reserved, .. } = number;
    if most <= 3 {
        return cursor.number(least, most);
    }
    let negative = cursor.eat(b'-');
    let marked = !negative && marks_excess && cursor.eat(b'+');
    let length = { *cursor }.digits().len().saturating_sub(reserved).clamp(least, most);
    let value = cursor.number(length, length)?;
    if negative {
        return (value != 0).then_some(-value);
    }
    (!marks_excess || marked == (length > least)).then_some(value)
}

/// Reads a sign, then hours of at least `hour_digits`, and then minutes and seconds, for `least` to `most` parts in all.
fn read_offset(cursor: &mut Cursor, hour_digits: usize, least: usize, most: usize, colons: bool) -> Option<i64> {
    let sign = cursor.rest.starts_with(['+', '-']).then(|| cursor.sign())?;
    let mut seconds = cursor.number(hour_digits, 2)? * 3600;
    for (part, length) in (2..=most).zip([60, 1]) {
        let mut ahead = *cursor;
        match (!colons || ahead.eat(b':')).then(|| ahead.number(2, 2)).flatten() {
            Some(count @ ..60) => (seconds, *cursor) = (seconds + count * length, ahead),
            _ if part > least => break,
            _ => return None,
        }
    }
    (seconds <= 18 * 3600).then_some(sign * seconds)
}

/// Reads the longest text that names a region or an offset.
fn read_zone(cursor: &mut Cursor) -> Option<TimeZone> {
    const LONGEST: usize = 40;
    let name = { *cursor }.take_while(LONGEST, |byte| byte.is_ascii_alphanumeric() || b"/_+-:".contains(&byte));
    let (length, zone) = (1..=name.len()).rev().find_map(|length| Some((length, parse_zone(&name[..length])?)))?;
    cursor.rest = &cursor.rest[length..];
    Some(zone)
}
