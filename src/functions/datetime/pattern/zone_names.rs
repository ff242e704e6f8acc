//! The English names of the best-known time zones, for the letter `z`.

use jiff::Timestamp;
use jiff::tz::TimeZone;

use super::write::write_gmt_offset;
use crate::functions::datetime::{parse_zone, zone_name};
use crate::functions::text::Cursor;

/// An abbreviation, its minutes ahead of UTC, its name without the final " Time", and the zone that it is read as.
const NAMES: &[(&str, i32, &str, &str)] = &[
    ("UTC", 0, "Coordinated Universal", "UTC"),
    ("GMT", 0, "Greenwich Mean", "UTC"),
    ("HST", -600, "Hawaii-Aleutian Standard", "Pacific/Honolulu"),
    ("AKST", -540, "Alaska Standard", "America/Anchorage"),
    ("AKDT", -480, "Alaska Daylight", "America/Anchorage"),
    ("PST", -480, "Pacific Standard", "America/Los_Angeles"),
    ("PDT", -420, "Pacific Daylight", "America/Los_Angeles"),
    ("MST", -420, "Mountain Standard", "America/Denver"),
    ("MDT", -360, "Mountain Daylight", "America/Denver"),
    ("CST", -360, "Central Standard", "America/Chicago"),
    ("CDT", -300, "Central Daylight", "America/Chicago"),
    ("EST", -300, "Eastern Standard", "America/New_York"),
    ("EDT", -240, "Eastern Daylight", "America/New_York"),
    ("AST", -240, "Atlantic Standard", "America/Halifax"),
    ("ADT", -180, "Atlantic Daylight", "America/Halifax"),
    ("BST", 60, "British Summer", "Europe/London"),
    ("WET", 0, "Western European Standard", "Europe/Lisbon"),
    ("WEST", 60, "Western European Summer", "Europe/Lisbon"),
    ("CET", 60, "Central European Standard", "Europe/Paris"),
    ("CEST", 120, "Central European Summer", "Europe/Paris"),
    ("EET", 120, "Eastern European Standard", "Europe/Bucharest"),
    ("EEST", 180, "Eastern European Summer", "Europe/Bucharest"),
    ("SAST", 120, "South Africa Standard", "Africa/Johannesburg"),
    ("MSK", 180, "Moscow Standard", "Europe/Moscow"),
    ("IST", 330, "India Standard", "Asia/Kolkata"),
    ("CST", 480, "China Standard", "Asia/Shanghai"),
    ("HKT", 480, "Hong Kong Standard", "Asia/Hong_Kong"),
    ("JST", 540, "Japan Standard", "Asia/Tokyo"),
    ("KST", 540, "Korean Standard", "Asia/Seoul"),
    ("AEST", 600, "Australian Eastern Standard", "Australia/Sydney"),
    ("AEDT", 660, "Australian Eastern Daylight", "Australia/Sydney"),
    ("NZST", 720, "New Zealand Standard", "Pacific/Auckland"),
    ("NZDT", 780, "New Zealand Daylight", "Pacific/Auckland"),
];

/// A zone that has no name here is written as its offset from GMT, as Java writes those that it has no name for.
pub fn write(zone: &TimeZone, micros: i64, full: bool, out: &mut String) {
    if zone.iana_name().is_none() {
        return out.push_str(&zone_name(zone));
    }
    let at = Timestamp::from_microsecond(micros).unwrap_or(Timestamp::UNIX_EPOCH);
    let offset = zone.to_offset(at).seconds();
    // Java has no name for the local mean time that came before standard time.
    let is_mean_time = zone.to_offset_info(at).abbreviation() == "LMT";
    let standard = zone.following(at).next().filter(|_| is_mean_time).map_or(at, |change| change.timestamp());
    let info = zone.to_offset_info(standard);
    let short = info.abbreviation();
    match NAMES.iter().find(|name| name.0 == short && name.1 * 60 == info.offset().seconds()) {
        Some((_, _, name, _)) if full => out.extend([name, " Time"]),
        _ if !full && short.starts_with(char::is_alphabetic) => out.push_str(short),
        _ => write_gmt_offset(offset, true, out),
    }
}

pub fn read(cursor: &mut Cursor, full: bool) -> Option<TimeZone> {
    NAMES.iter().find_map(|&(short, _, name, zone)| {
        let mut ahead = *cursor;
        let found = if full { ahead.eat_word(name) && ahead.eat_word(" Time") } else { ahead.eat_word(short) };
        // `GMT+1` and `EST5EDT` only start as names do.
        (found && !ahead.rest.starts_with(|next: char| next.is_ascii_alphanumeric() || "+-".contains(next)))
            .then_some(())?;
        *cursor = ahead;
        parse_zone(zone)
    })
}
