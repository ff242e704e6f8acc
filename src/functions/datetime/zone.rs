//! Time zones: their names, and the way between instants and wall clocks.

use std::cell::{Cell, RefCell};
use std::ops::RangeInclusive;

use jiff::Timestamp;
use jiff::tz::{Offset, TimeZone};

use super::calendar::{DAY, DAYS_PER_ERA, SECOND, add_months};
use crate::error::{Result, error};
use crate::functions::args::Slots;
use crate::functions::numeric::arithmetic::Integer;
use crate::functions::numeric::lanes::Divisor;
use crate::functions::text::{Cursor, write_padded};
use crate::types::Type;
use crate::vector::Native;

/// A time zone that remembers the offsets that it has looked up. Make one for each batch.
pub struct Zone {
    /// `None` for a bare offset.
    source: Option<TimeZone>,
    offsets: Offsets,
}

enum Offsets {
    /// In microseconds.
    Fixed(i64),
    Changing {
        latest: Cell<Period>,
        known: RefCell<Vec<Period>>,
    },
}

/// Seconds since 1970 over which the offset stays the same.
#[derive(Clone, Copy, Default)]
struct Period {
    start: i64,
    end: i64,
    offset: i64,
}

/// About 7,900 years either side of 1970, in seconds: as far as `jiff` goes.
const LOOKUP_RANGE: i64 = 250_000_000_000;
const MOST_KNOWN_PERIODS: usize = 512;

impl Zone {
    pub const UTC: Zone = Zone::fixed(0);

    pub fn new(zone: &TimeZone) -> Zone {
        let offsets = match zone.following(Timestamp::MIN).next() {
            None => Offsets::Fixed(i64::from(zone.to_offset(Timestamp::UNIX_EPOCH).seconds()) * SECOND),
            Some(_) => Offsets::Changing { latest: Cell::default(), known: RefCell::default() },
        };
        Zone { source: Some(zone.clone()), offsets }
    }

    /// The zone that is always so many microseconds ahead of UTC.
    pub const fn fixed(offset: i64) -> Zone {
        Zone { source: None, offsets: Offsets::Fixed(offset) }
    }

    pub(super) fn rules(&self) -> TimeZone {
        let fixed = || Offset::from_seconds((self.offset(0) / SECOND) as i32).map_or(TimeZone::UTC, TimeZone::fixed);
        self.source.clone().unwrap_or_else(fixed)
    }

    /// The offset, if it never changes.
    #[inline]
    pub fn fixed_offset(&self) -> Option<i64> {
        if let Offsets::Fixed(offset) = self.offsets { Some(offset) } else { None }
    }

    /// The zone in which values of a type are seen: that of the session for TIMESTAMP, and otherwise none.
    pub fn of(ty: &Type, session: &TimeZone) -> Zone {
        if *ty == Type::Timestamp { Zone::new(session) } else { Zone::UTC }
    }

    /// How many microseconds the wall clock is ahead of UTC at an instant.
    #[inline]
    pub fn offset(&self, micros: i64) -> i64 {
        match &self.offsets {
            Offsets::Fixed(offset) => *offset,
            Offsets::Changing { latest, known } => {
                let second = micros.div_euclid(SECOND);
                if !(latest.get().start..latest.get().end).contains(&second) {
                    latest.set(self.find_period(&mut known.borrow_mut(), second));
                }
                latest.get().offset
            }
        }
    }

    /// The date, and the microseconds since midnight, that the wall clock shows at an instant.
    #[inline]
    pub fn split(&self, micros: i64) -> (i32, i64) {
        let offset = self.offset(micros);
        // Within a day of the ends of the range, the offset is added after the division.
        let (days, local) =
            micros.checked_add(offset).map_or_else(|| (micros / DAY, micros % DAY + offset), |at| (0, at));
        ((days + local.div_euclid(DAY)) as i32, local.rem_euclid(DAY))
    }

    /// The dates of [`Zone::split`] for a column.
    pub fn dates(&self, instants: Slots<i64>, rows: usize) -> Vec<i32> {
        self.split_all(instants, rows, |days, _| days)
    }

    /// The times of [`Zone::split`] for a column.
    pub fn times(&self, instants: Slots<i64>, rows: usize) -> Vec<i64> {
        self.split_all(instants, rows, |_, time| time)
    }

    fn split_all<R: Native>(&self, instants: Slots<i64>, rows: usize, keep: impl Fn(i32, i64) -> R + Copy) -> Vec<R> {
        const DAYS: Divisor = Divisor::new(DAY);
        let in_lanes = |offset| {
            instants.map(rows, move |instant| {
                let (local, overflowed) = instant.plus(offset);
                let (days, time, _) = DAYS.div_rem(local);
                (keep(days as i32, time), overflowed)
            })
        };
        let by_row =
            || (0..rows).map(|row| self.split(instants.at(row))).map(|(days, time)| keep(days, time)).collect();
        self.fixed_offset().and_then(in_lanes).unwrap_or_else(by_row)
    }

    /// The instant at which the wall clock shows a date and time: the first if there are two, and for a time that a
    /// change skips, the one by the offset before the change. `None` if it is out of range.
    #[inline]
    pub fn instant(&self, days: i32, time: i64) -> Option<i64> {
        let local = wall_clock(days, time);
        let offset = match &self.offsets {
            Offsets::Fixed(offset) => *offset,
            Offsets::Changing { .. } => self.offset_of_local(local.clamp(i64::MIN.into(), i64::MAX.into()) as i64),
        };
        (local - i128::from(offset)).try_into().ok()
    }

    fn offset_of_local(&self, local: i64) -> i64 {
        let (before, after) = (self.offset(local.saturating_sub(DAY)), self.offset(local.saturating_add(DAY)));
        let holds = |offset| self.offset(local.saturating_sub(offset)) == offset;
        if before == after || holds(before) || !holds(after) { before } else { after }
    }

    /// As [`Zone::instant`], but of two instants it takes the one that has the offset of `origin`.
    #[inline]
    pub fn instant_near(&self, days: i32, time: i64, origin: i64) -> Option<i64> {
        let offset = self.offset(origin);
        let same_offset = i64::try_from(wall_clock(days, time) - i128::from(offset)).ok();
        same_offset.filter(|&instant| self.offset(instant) == offset).or_else(|| self.instant(days, time))
    }

    /// Moves the wall clock by months and then by days, and then lets `micros` pass.
    #[inline]
    pub fn shift(&self, mut instant: i64, months: i64, days: i64, micros: i64) -> Option<i64> {
        if let (0, Offsets::Fixed(_)) = (months, &self.offsets) {
            return (i128::from(instant) + wall_clock(days.try_into().ok()?, micros)).try_into().ok();
        }
        if months != 0 {
            let (date, time) = self.split(instant);
            instant = self.instant_near(add_months(date, months)?, time, instant)?;
        }
        if days != 0 {
            let (date, time) = self.split(instant);
            instant = self.instant_near(days.checked_add(date.into())?.try_into().ok()?, time, instant)?;
        }
        instant.checked_add(micros)
    }

    /// The microseconds between what the wall clock shows at two instants, so every day has 24 hours.
    #[inline]
    pub fn between(&self, start: i64, end: i64) -> Option<i64> {
        end.checked_sub(start)?.checked_add(self.offset(end) - self.offset(start))
    }

    /// What the wall clock shows at an instant, as a TIMESTAMP_NTZ.
    #[inline]
    pub fn local(&self, micros: i64) -> Option<i64> {
        micros.checked_add(self.offset(micros))
    }

    /// The instant at which the wall clock shows a TIMESTAMP_NTZ.
    #[inline]
    pub fn instant_of_local(&self, local: i64) -> Option<i64> {
        let (days, time) = Zone::UTC.split(local);
        self.instant(days, time)
    }

    /// Finds the period of an instant among the sorted `known` ones, or adds it.
    fn find_period(&self, known: &mut Vec<Period>, second: i64) -> Period {
        let position = known.partition_point(|period| period.end <= second);
        if let Some(&period) = known.get(position).filter(|period| period.start <= second) {
            return period;
        }
        let period = look_up_period(&self.rules(), second);
        if known.len() < MOST_KNOWN_PERIODS {
            known.insert(position, period);
        }
        period
    }
}

fn wall_clock(days: i32, time: i64) -> i128 {
    i128::from(days) * i128::from(DAY) + i128::from(time)
}

fn look_up_period(zone: &TimeZone, second: i64) -> Period {
    // Nothing changed in the far past, and the far future repeats with the calendar.
    let era = DAYS_PER_ERA * DAY / SECOND;
    let within = if second > LOOKUP_RANGE { LOOKUP_RANGE - (LOOKUP_RANGE - second).rem_euclid(era) } else { second };
    let at = |second: i64| Timestamp::from_second(second.max(-LOOKUP_RANGE)).unwrap_or(Timestamp::UNIX_EPOCH);
    let offset = i64::from(zone.to_offset(at(within)).seconds()) * SECOND;
    if second.abs() > LOOKUP_RANGE {
        return Period { start: second, end: second + 1, offset };
    }
    let start = zone.preceding(at(second + 1)).next().map_or(-LOOKUP_RANGE, |change| change.timestamp().as_second());
    let end = zone.following(at(second)).next().map_or(LOOKUP_RANGE + 1, |change| change.timestamp().as_second());
    Period { start, end, offset }
}

/// The abbreviations that Java accepts, with their zones.
#[rustfmt::skip]
const SHORT_NAMES: [(&str, &str); 28] = [
    ("ACT", "Australia/Darwin"), ("AET", "Australia/Sydney"), ("AGT", "America/Argentina/Buenos_Aires"),
    ("ART", "Africa/Cairo"), ("AST", "America/Anchorage"), ("BET", "America/Sao_Paulo"), ("BST", "Asia/Dhaka"),
    ("CAT", "Africa/Harare"), ("CNT", "America/St_Johns"), ("CST", "America/Chicago"), ("CTT", "Asia/Shanghai"),
    ("EAT", "Africa/Addis_Ababa"), ("ECT", "Europe/Paris"), ("EST", "-05:00"), ("HST", "-10:00"),
    ("IET", "America/Indiana/Indianapolis"), ("IST", "Asia/Kolkata"), ("JST", "Asia/Tokyo"), ("MIT", "Pacific/Apia"),
    ("MST", "-07:00"), ("NET", "Asia/Yerevan"), ("NST", "Pacific/Auckland"), ("PLT", "Asia/Karachi"),
    ("PNT", "America/Phoenix"), ("PRT", "America/Puerto_Rico"), ("PST", "America/Los_Angeles"),
    ("SST", "Pacific/Guadalcanal"), ("VST", "Asia/Ho_Chi_Minh"),
];

/// The seconds ahead of UTC of a zone that is written as `Z`, `UTC`, `+05:30` or `GMT-8`.
pub fn parse_offset(name: &str) -> Option<i64> {
    let unprefixed = ["UTC", "GMT", "UT"].iter().find_map(|prefix| name.strip_prefix(prefix));
    if name == "Z" || unprefixed == Some("") {
        return Some(0);
    }
    let mut cursor = Cursor { rest: unprefixed.unwrap_or(name) };
    let sign = cursor.rest.starts_with(['+', '-']).then(|| cursor.sign())?;
    let hours = cursor.number(1, 2)?;
    let colons = cursor.rest.starts_with(':');
    let mut part = || match colons {
        _ if cursor.is_done() => Some(0),
        true => cursor.expect(b':').and_then(|()| cursor.number(1, 2)).filter(|&part| part < 60),
        false => cursor.number(2, 2).filter(|&part| part < 60),
    };
    let seconds = hours * 3600 + part()? * 60 + part()?;
    (cursor.is_done() && seconds <= 18 * 3600).then_some(sign * seconds)
}

/// Reads a zone as Spark does: a region, an abbreviation such as `PST`, or an offset.
pub fn parse_zone(name: &str) -> Option<TimeZone> {
    if let Some(seconds) = parse_offset(name) {
        return Offset::from_seconds(seconds as i32).ok().map(TimeZone::fixed);
    }
    match SHORT_NAMES.iter().find(|(short, _)| *short == name) {
        Some((_, name)) => parse_zone(name),
        None => TimeZone::get(name).ok().filter(|zone| zone.iana_name() == Some(name)),
    }
}

/// As [`parse_zone`], with Spark's error.
pub fn require_zone(name: &str) -> Result<TimeZone> {
    parse_zone(name).ok_or_else(|| {
        error!(INVALID_TIMEZONE, "'{name}' is neither a region such as 'Europe/Paris' nor an offset such as '+01:00'")
    })
}

/// The region of a zone, or else its offset.
pub fn zone_name(zone: &TimeZone) -> String {
    let mut name = zone.iana_name().unwrap_or_default().to_owned();
    if name.is_empty() {
        write_offset(zone.to_offset(Timestamp::UNIX_EPOCH).seconds(), 2, 2..=3, ":", &mut name);
    }
    name
}

/// Writes a sign, the hours, and then minutes and seconds: as few of these `parts` as show the offset.
pub(super) fn write_offset(
    seconds: i32,
    hour_digits: usize,
    parts: RangeInclusive<usize>,
    separator: &str,
    out: &mut String,
) {
    let length = u64::from(seconds.unsigned_abs());
    let values = [length / 3600, length / 60 % 60, length % 60];
    let needed = values[..*parts.end()].iter().rposition(|&value| value > 0).map_or(0, |last| last + 1);
    out.push(if seconds < 0 { '-' } else { '+' });
    write_padded(values[0], hour_digits, out);
    for &value in &values[1..needed.max(*parts.start())] {
        out.push_str(separator);
        write_padded(value, 2, out);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn agrees_with_jiff_around_changes() {
        let mut random = fastrand::Rng::with_seed(3);
        for name in ["America/Los_Angeles", "Australia/Lord_Howe", "Pacific/Apia", "Europe/Dublin"] {
            let rules = TimeZone::get(name).unwrap();
            let zone = Zone::new(&rules);
            for _ in 0..2000 {
                let from = Timestamp::from_second(random.i64(-3_000_000_000..4_000_000_000)).unwrap();
                let change = rules.following(from).next().map_or(from, |change| change.timestamp());
                let at = Timestamp::from_second(change.as_second() + random.i64(-100..100) * 600).unwrap();
                assert_eq!(zone.offset(at.as_microsecond()), i64::from(rules.to_offset(at).seconds()) * SECOND);
                let instant = rules.to_timestamp(TimeZone::UTC.to_datetime(at)).unwrap();
                assert_eq!(zone.instant_of_local(at.as_microsecond()), Some(instant.as_microsecond()), "{name} {at}");
            }
        }
    }
}
