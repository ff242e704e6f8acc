//! Dates and times from text, as `CAST` reads them.

use super::{Cursor, fraction_micros, trim};
use crate::functions::datetime::calendar::{HOUR, SECOND, days_from_civil, time_of_day};
use crate::functions::datetime::{Zone, parse_offset, parse_zone};

/// Reads `[+-]yyyy[-m[-d]]`. After a day, a space or a `T` may be followed by anything.
pub fn parse_date(text: &str) -> Option<i32> {
    if let Some((days, [] | [b' ' | b'T', ..])) = plain_date(text.as_bytes()) {
        return Some(days);
    }
    let mut cursor = Cursor { rest: trim(text) };
    let days = date(&mut cursor, 7)?;
    (cursor.is_done() || cursor.eat(b' ') || cursor.eat(b'T')).then_some(days)
}

/// Reads a date, a time or both, in the zone that follows them or else in `zone`. A time alone is today's.
pub fn parse_timestamp(text: &str, zone: &Zone) -> Option<i64> {
    let (days, time, zone_name) = timestamp(text)?;
    let instant = |zone: &Zone| {
        let today = || zone.split(jiff::Timestamp::now().as_microsecond()).0;
        zone.instant(days.unwrap_or_else(today), time)
    };
    match zone_name {
        "" => instant(zone),
        name => instant(
            &parse_offset(name)
                .map(|seconds| Zone::fixed(seconds * SECOND))
                .or_else(|| Some(Zone::new(&parse_zone(name)?)))?,
        ),
    }
}

/// Reads a date with or without a time, and ignores any zone after them.
pub fn parse_timestamp_ntz(text: &str) -> Option<i64> {
    let (days, time, zone_name) = timestamp(text)?;
    Zone::UTC.instant(days?, time).filter(|_| zone_name.is_empty() || parse_zone(zone_name).is_some())
}

/// Reads `h:m[:s[.fraction]]` with an optional `AM` or `PM`, giving nanoseconds that make whole microseconds.
pub fn parse_time(text: &str) -> Option<i64> {
    let text = trim(text);
    let (clock, suffix) = text.split_at_checked(text.len().checked_sub(2)?)?;
    let afternoon = suffix.eq_ignore_ascii_case("pm");
    let twelve_hours = afternoon || suffix.eq_ignore_ascii_case("am");
    let (None, mut time, "") = timestamp(if twelve_hours { clock } else { text })? else { return None };
    if twelve_hours {
        time = (HOUR..13 * HOUR).contains(&time).then(|| time % (12 * HOUR) + i64::from(afternoon) * 12 * HOUR)?;
    }
    Some(time * 1000)
}

/// Leaves the cursor at the end of the text, unless there was a day.
#[inline]
fn date(cursor: &mut Cursor, year_digits: usize) -> Option<i32> {
    let year = cursor.sign() * cursor.number(4, year_digits)?;
    let mut part = || if cursor.is_done() { Some(1) } else { cursor.expect(b'-').and_then(|()| cursor.number(1, 2)) };
    days_from_civil(year, part()?, part()?)
}

/// The number that two digits make.
#[inline(always)]
fn pair(tens: u8, ones: u8) -> Option<i64> {
    (tens.is_ascii_digit() & ones.is_ascii_digit()).then(|| i64::from((tens & 15) * 10 + (ones & 15)))
}

/// Reads the usual `yyyy-mm-dd` by position, and gives what follows it too.
#[inline(always)]
fn plain_date(text: &[u8]) -> Option<(i32, &[u8])> {
    let &[y1, y2, y3, y4, b'-', m1, m2, b'-', d1, d2, ref rest @ ..] = text else { return None };
    Some((days_from_civil(pair(y1, y2)? * 100 + pair(y3, y4)?, pair(m1, m2)?, pair(d1, d2)?)?, rest))
}

/// Reads the usual `yyyy-mm-dd hh:mm:ss` by position, and gives what follows it too.
#[inline(always)]
fn plain_timestamp(text: &str) -> Option<(i32, i64, &str)> {
    let (days, &[b' ' | b'T', h1, h2, b':', m1, m2, b':', s1, s2, ref rest @ ..]) = plain_date(text.as_bytes())? else {
        return None;
    };
    Some((days, time_of_day(pair(h1, h2)?, pair(m1, m2)?, pair(s1, s2)?)?, &text[text.len() - rest.len()..]))
}

/// The day if there is one, the microseconds since midnight, and the name of the zone.
#[inline]
fn timestamp(text: &str) -> Option<(Option<i32>, i64, &str)> {
    let (days, time, rest) = match plain_timestamp(text) {
        Some((days, time, "")) => return Some((Some(days), time, "")),
        Some((days, time, rest)) => (Some(days), time, rest),
        None => whole_seconds(text)?,
    };
    let mut cursor = Cursor { rest };
    let fraction = if cursor.eat(b'.') { fraction_micros(cursor.digits()) } else { 0 };
    Some((days, time + fraction, trim(cursor.rest)))
}

/// As [`timestamp`] up to the fraction, with the rest of the text.
fn whole_seconds(text: &str) -> Option<(Option<i32>, i64, &str)> {
    let mut cursor = Cursor { rest: trim(text) };
    let mut days = None;
    if !cursor.eat(b'T') && !cursor.rest.bytes().take(3).any(|byte| byte == b':') {
        days = Some(date(&mut cursor, 6)?);
        if cursor.is_done() {
            return Some((days, 0, ""));
        }
        (cursor.eat(b' ') || cursor.eat(b'T')).then_some(())?;
    }
    let hour = cursor.number(1, 2)?;
    let mut part = || if cursor.is_done() { Some(0) } else { cursor.expect(b':').and_then(|()| cursor.number(1, 2)) };
    let time = time_of_day(hour, part()?, part()?)?;
    Some((days, time, cursor.rest))
}
