//! The units in which dates and times are cut, counted and moved.

use super::calendar::{DAY, HOUR, MINUTE, SECOND};
use crate::error::{Result, bail};

/// A unit by its length. Days and months are those of the calendar, so they vary in time.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Unit {
    Micros(i64),
    Days(i64),
    Months(i64),
}

impl Unit {
    /// Reads a name such as `hour`, in any case.
    pub fn named(name: &str) -> Option<Unit> {
        const UNITS: [(&str, Unit); 10] = [
            ("year", Unit::Months(12)),
            ("quarter", Unit::Months(3)),
            ("month", Unit::Months(1)),
            ("week", Unit::Days(7)),
            ("day", Unit::Days(1)),
            ("hour", Unit::Micros(HOUR)),
            ("minute", Unit::Micros(MINUTE)),
            ("second", Unit::Micros(SECOND)),
            ("millisecond", Unit::Micros(1000)),
            ("microsecond", Unit::Micros(1)),
        ];
        UNITS.iter().find(|(known, _)| known.eq_ignore_ascii_case(name)).map(|&(_, unit)| unit)
    }

    /// As [`Unit::named`], with the short forms that truncation takes too.
    pub fn abbreviated(name: &str) -> Option<Unit> {
        Unit::named(match name.to_ascii_lowercase().as_str() {
            "yyyy" | "yy" => "year",
            "mm" | "mon" => "month",
            "dd" => "day",
            _ => name,
        })
    }

    /// The length on a wall clock, which a month lacks.
    pub fn micros(self) -> Option<i64> {
        match self {
            Unit::Micros(micros) => Some(micros),
            Unit::Days(days) => Some(days * DAY),
            Unit::Months(_) => None,
        }
    }
}

/// The nanoseconds in a unit that a TIME has.
pub fn time_unit(name: &str) -> Result<i64> {
    match Unit::named(name) {
        Some(Unit::Micros(micros)) => Ok(micros * 1000),
        _ => bail!(INVALID_PARAMETER_VALUE, "'{name}' is not HOUR, MINUTE, SECOND, MILLISECOND or MICROSECOND"),
    }
}
