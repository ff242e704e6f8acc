//! Writing dates and times by a pattern.

use super::{Field, Item, Pattern, zone_names};
use crate::functions::args::Slots;
use crate::functions::datetime::calendar::{Civil, SECOND, weekday};
use crate::functions::datetime::zone::write_offset;
use crate::functions::datetime::{Zone, zone_name};
use crate::functions::numeric::decimal::power;
use crate::functions::text::write_padded;

/// All that a pattern can show.
struct Moment<'a> {
    days: i32,
    date: Civil,
    /// Since midnight.
    seconds: u32,
    nanos: u32,
    /// The instant, which a TIME lacks.
    instant: Option<i64>,
    zone: &'a Zone,
}

impl Pattern {
    pub fn write_timestamp(&self, micros: i64, zone: &Zone, out: &mut String) {
        let (days, time) = zone.split(micros);
        Moment::new(days, time * 1000, Some(micros), zone).write(&self.items, out);
    }

    /// The texts of a column of dates and microseconds since midnight, end to end, and the width of each; `None`
    /// unless they all have the same.
    pub fn write_column(&self, dates: Slots<i32>, times: Slots<i64>, rows: usize) -> Option<(String, usize)> {
        let layout = self.layout.as_ref()?;
        Some((layout.write(dates, times, rows)?, layout.width()))
    }

    /// As [`Pattern::write_column`], for instants.
    pub fn write_instants(&self, instants: Slots<i64>, zone: &Zone, rows: usize) -> Option<(String, usize)> {
        self.layout.as_ref()?;
        self.write_column(Slots::Column(&zone.dates(instants, rows)), Slots::Column(&zone.times(instants, rows)), rows)
    }

    pub fn write_date(&self, days: i32, out: &mut String) {
        Moment::new(days, 0, Some(0), &Zone::UTC).write(&self.items, out);
    }

    pub fn write_time(&self, nanos: i64, out: &mut String) {
        Moment::new(0, nanos, None, &Zone::UTC).write(&self.items, out);
    }
}

impl<'a> Moment<'a> {
    #[inline]
    fn new(days: i32, nanos: i64, instant: Option<i64>, zone: &'a Zone) -> Moment<'a> {
        let (seconds, nanos) = ((nanos / 1_000_000_000) as u32, (nanos % 1_000_000_000) as u32);
        Moment { days, date: Civil::from_days(days), seconds, nanos, instant, zone }
    }

    #[inline]
    fn value(&self, field: Field) -> i32 {
        let (date, seconds) = (self.date, self.seconds as i32);
        let hour = seconds / 3600;
        match field {
            Field::Era => i32::from(date.year > 0),
            Field::Year => date.year,
            Field::YearOfEra => date.year.max(1 - date.year),
            Field::Quarter => date.quarter(),
            Field::Month => date.month,
            Field::Day => date.day,
            Field::DayOfYear => date.day_of_year(),
            Field::AlignedDay => (date.day - 1) % 7 + 1,
            Field::Weekday => weekday(self.days),
            Field::Afternoon => hour / 12,
            Field::Hour => hour,
            Field::HourFromOne => (hour + 23) % 24 + 1,
            Field::HalfDayHour => hour % 12,
            Field::HalfDayHourFromOne => (hour + 11) % 12 + 1,
            Field::Minute => seconds / 60 % 60,
            Field::Second => seconds % 60,
            Field::Nanos => self.nanos as i32,
        }
    }

    fn write(&self, items: &[Item], out: &mut String) {
        let instant = self.instant.unwrap_or(0);
        let offset = || (self.zone.offset(instant) / SECOND) as i32;
        for item in items {
            match *item {
                Item::Literal(ref text) => match text.as_bytes() {
                    &[byte @ ..128] => out.push(byte.into()),
                    _ => out.push_str(text),
                },
                Item::Number(number) => {
                    let value = self.value(number.field);
                    if value < 0 {
                        out.push('-');
                    } else if number.marks_excess && i128::from(value) >= power(number.least as u8) {
                        out.push('+');
                    }
                    write_padded(value.unsigned_abs().into(), number.least, out);
                }
                Item::ShortYear(field) => write_padded((self.value(field).unsigned_abs() % 100).into(), 2, out),
                Item::Name { field, full } => out.extend(field.name(self.value(field).into(), full)),
                Item::Fraction(digits) => {
                    write_padded((self.nanos / power(9 - digits as u8) as u32).into(), digits, out)
                }
                Item::Offset { letters, zero } => match (offset(), zero) {
                    (0, Some(zero)) => out.push_str(zero),
                    (offset, _) => {
                        let parts = if letters == 1 { 1..=2 } else { 2..=2 + usize::from(letters > 3) };
                        write_offset(offset, 2, parts, if letters == 3 || letters == 5 { ":" } else { "" }, out);
                    }
                },
                Item::GmtOffset { full } => write_gmt_offset(offset(), full, out),
                Item::ZoneName { full } => zone_names::write(&self.zone.rules(), instant, full, out),
                Item::ZoneId => out.push_str(&zone_name(&self.zone.rules())),
                Item::Optional(ref items) if self.instant.is_some() || item.fits_time() => self.write(items, out),
                Item::Optional(_) => (),
            }
        }
    }
}

pub(super) fn write_gmt_offset(seconds: i32, full: bool, out: &mut String) {
    out.push_str("GMT");
    if seconds != 0 {
        let least = 1 + usize::from(full);
        write_offset(seconds, least, least..=3, ":", out);
    }
}
