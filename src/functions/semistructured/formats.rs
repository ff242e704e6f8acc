//! How JSON and CSV spell dates, times and intervals.

use jiff::tz::TimeZone;

use crate::error::Result;
use crate::functions::datetime::{Pattern, Zone, require_zone};
use crate::functions::text::{self, Style};
use crate::options::Options;
use crate::types::Type;

/// The options `dateFormat`, `timestampFormat`, `timestampNTZFormat`, `timeFormat` and `timeZone`.
#[derive(Clone)]
pub struct Formats {
    zone: TimeZone,
    date: Format,
    timestamp: Format,
    timestamp_ntz: Format,
    time: Format,
}

/// A pattern can be fit for writing and not for reading, so each use reports its own error.
#[derive(Clone)]
struct Format {
    /// Without one, text is read as `CAST` reads it.
    reading: Result<Option<Pattern>>,
    writing: Result<Option<Pattern>>,
}

impl Format {
    fn new(pattern: Option<&str>, written_by_default: Option<&str>) -> Format {
        Format {
            reading: pattern.map(Pattern::for_parsing).transpose(),
            writing: pattern.or(written_by_default).map(Pattern::for_writing).transpose(),
        }
    }
}

impl Formats {
    pub fn new(options: &Options, session_zone: &TimeZone) -> Result<Formats> {
        options.require("locale", &["en", "en-US", "en_US"])?;
        let formats = Formats {
            zone: options.get("timeZone").map_or_else(|| Ok(session_zone.clone()), require_zone)?,
            date: Format::new(options.get("dateFormat"), None),
            timestamp: Format::new(options.get("timestampFormat"), Some("yyyy-MM-dd'T'HH:mm:ss.SSSXXX")),
            timestamp_ntz: Format::new(options.get("timestampNTZFormat"), Some("yyyy-MM-dd'T'HH:mm:ss.SSS")),
            time: Format::new(options.get("timeFormat"), None),
        };
        formats.all().try_for_each(|format| format.writing.clone().map(drop))?;
        Ok(formats)
    }

    /// Refuses patterns that can only be written.
    pub fn check_readable(&self) -> Result<()> {
        self.all().try_for_each(|format| format.reading.clone().map(drop))
    }

    fn all(&self) -> impl Iterator<Item = &Format> {
        [&self.date, &self.timestamp, &self.timestamp_ntz, &self.time].into_iter()
    }

    pub(super) fn time_zone(&self) -> &TimeZone {
        &self.zone
    }

    /// Reads and writes the values of one column.
    pub(super) fn of(&self, ty: &Type) -> Temporal {
        let format = match ty {
            Type::Date => Some(&self.date),
            Type::Timestamp => Some(&self.timestamp),
            Type::TimestampNtz => Some(&self.timestamp_ntz),
            Type::Time(_) => Some(&self.time),
            _ => None,
        };
        Temporal {
            ty: ty.clone(),
            zone: Zone::of(ty, &self.zone),
            reading: format.and_then(|format| format.reading.clone().ok()?),
            writing: format.and_then(|format| format.writing.clone().ok()?),
        }
    }
}

/// The text form of a date, time or interval type that is stored as an integer.
pub(super) struct Temporal {
    ty: Type,
    zone: Zone,
    reading: Option<Pattern>,
    writing: Option<Pattern>,
}

impl Temporal {
    pub fn has_pattern(&self) -> bool {
        self.reading.is_some()
    }

    pub fn parse(&self, text: &str) -> Option<i64> {
        match (&self.ty, &self.reading) {
            (Type::Date, Some(pattern)) => pattern.parse_date(text).map(i64::from),
            (Type::Date, None) => text::parse_date(text).map(i64::from),
            (Type::Timestamp, Some(pattern)) => pattern.parse_timestamp(text, &self.zone),
            (Type::Timestamp, None) => text::parse_timestamp(text, &self.zone),
            (Type::TimestampNtz, Some(pattern)) => pattern.parse_timestamp_ntz(text),
            (Type::TimestampNtz, None) => text::parse_timestamp_ntz(text).filter(|_| !names_zone(text)),
            (Type::Time(_), Some(pattern)) => pattern.parse_time(text),
            (Type::Time(_), None) => text::parse_time(text),
            (&(Type::YearMonth(first, last) | Type::DayTime(first, last)), _) => {
                text::parse_interval(text, first, last)
            }
            _ => None,
        }
    }

    pub fn write(&self, value: i64, out: &mut String) {
        match (&self.ty, &self.writing) {
            (Type::Date, Some(pattern)) => pattern.write_date(value as i32, out),
            (Type::Date, None) => text::write_date(value as i32, out),
            (Type::Time(_), Some(pattern)) => pattern.write_time(value, out),
            (Type::Time(_), None) => text::write_time(value, out),
            (_, Some(pattern)) => pattern.write_timestamp(value, &self.zone, out),
            (ty, None) => text::write_interval(value, ty, Style::Cast, out),
        }
    }
}

fn names_zone(timestamp: &str) -> bool {
    timestamp.bytes().skip_while(|&byte| byte != b':').any(|byte| !matches!(byte, b'0'..=b':' | b'.' | b' '))
}
