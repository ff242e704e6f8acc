//! The proleptic Gregorian calendar on plain integers, since Spark's years run into the millions.

use arrow::datatypes::IntervalMonthDayNano;

use crate::types::IntervalField::{self, *};

// Lengths in microseconds.
pub const SECOND: i64 = 1_000_000;
pub const MINUTE: i64 = 60 * SECOND;
pub const HOUR: i64 = 60 * MINUTE;
pub const DAY: i64 = 24 * HOUR;

/// The calendar repeats every 400 years.
pub const DAYS_PER_ERA: i64 = 146_097;

/// Days from 0000-03-01 to 1970-01-01. Counting years from March puts the leap day last.
const EPOCH: i64 = 719_468;

/// A date by its parts. Year 0 is 1 BC.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Civil {
    pub year: i32,
    pub month: i32,
    pub day: i32,
}

impl Civil {
    /// By the method of Neri and Schneider, after whole eras are set aside so that all steps fit SIMD's 32-bit lanes.
    #[inline(always)]
    pub fn from_days(days: i32) -> Civil {
        const ERA: u32 = DAYS_PER_ERA as u32;
        const ERAS_BEFORE_ZERO: i32 = 14_695;
        const FIRST_DAY: u32 = (EPOCH + i32::MIN as i64 + ERAS_BEFORE_ZERO as i64 * DAYS_PER_ERA) as u32;
        let unsigned = days.wrapping_sub(i32::MIN) as u32;
        let (era, quarters) = ((unsigned / ERA) as i32 - ERAS_BEFORE_ZERO, 4 * (unsigned % ERA + FIRST_DAY) + 3);
        let (century, in_century) = (quarters / ERA, (quarters % ERA) | 3);
        let (year, in_year) = (in_century / 1461, in_century % 1461 / 4);
        let month_and_day = 2141 * in_year + 197_913;
        let next_year = i32::from(in_year >= 306);
        Civil {
            year: 400 * era + 100 * century as i32 + year as i32 + next_year,
            month: (month_and_day >> 16) as i32 - 12 * next_year,
            day: ((month_and_day & 0xffff) / 2141) as i32 + 1,
        }
    }

    /// Days since 1970-01-01.
    #[inline]
    pub fn days(self) -> i64 {
        let year = i64::from(self.year) - i64::from(self.month <= 2);
        let in_year = (153 * ((self.month + 9) % 12) + 2) / 5 + self.day - 1;
        let centuries = year.div_euclid(100);
        year * 365 + (year >> 2) - centuries + (centuries >> 2) + i64::from(in_year) - EPOCH
    }

    #[inline(always)]
    fn leap_days(self) -> i32 {
        i32::from(self.year & (if self.year % 100 == 0 { 15 } else { 3 }) == 0)
    }

    #[inline(always)]
    pub fn month_length(self) -> i32 {
        // Odd months are long until July, and even ones from August on.
        if self.month == 2 { 28 + self.leap_days() } else { 30 + ((self.month ^ (self.month >> 3)) & 1) }
    }

    #[inline]
    pub fn quarter(self) -> i32 {
        (self.month + 2) / 3
    }

    #[inline(always)]
    pub fn day_of_year(self) -> i32 {
        275 * self.month / 9 - 30 + self.day - if self.month > 2 { 2 - self.leap_days() } else { 0 }
    }

    /// Months since the start of year 0.
    #[inline]
    pub fn months(self) -> i64 {
        i64::from(self.year) * 12 + i64::from(self.month) - 1
    }
}

/// The DATE with these parts, if there is one.
#[inline]
pub fn days_from_civil(year: i64, month: i64, day: i64) -> Option<i32> {
    let date = Civil { year: year.try_into().ok()?, month: month.try_into().ok()?, day: day.try_into().ok()? };
    ((1..=12).contains(&month) && (1..=date.month_length()).contains(&date.day)).then(|| date.days().try_into().ok())?
}

/// Microseconds since midnight, if a clock can show these parts.
#[inline]
pub fn time_of_day(hour: i64, minute: i64, second: i64) -> Option<i64> {
    ((0..24).contains(&hour) && (0..60).contains(&minute) && (0..60).contains(&second))
        .then(|| hour * HOUR + minute * MINUTE + second * SECOND)
}

/// Keeps the day of the month, or takes the last day of a month that is too short.
#[inline]
pub fn add_months(days: i32, months: i64) -> Option<i32> {
    let date = Civil::from_days(days);
    let months = date.months().checked_add(months)?;
    let moved = Civil { year: months.div_euclid(12).try_into().ok()?, month: months.rem_euclid(12) as i32 + 1, day: 1 };
    Civil { day: date.day.min(moved.month_length()), ..moved }.days().try_into().ok()
}

/// As [`add_months`] in 32-bit lanes; it fails for dates and distances of hundreds of thousands of years.
#[inline(always)]
pub fn add_near_months(days: i32, months: i32) -> (i32, bool) {
    const ERAS: i32 = 2500;
    let too_far = (days.unsigned_abs() >= 1 << 27) | (months.unsigned_abs() >= 1 << 22);
    let (date, months) = (Civil::from_days(if too_far { 0 } else { days }), if too_far { 0 } else { months });
    // Counted from a March so long ago that nothing is negative.
    let months = ((date.year + 400 * ERAS) * 12 + date.month - 3 + months) as u32;
    let (year, month) = (months / 12, months % 12);
    let moved = Civil { year: (year + u32::from(month >= 10)) as i32, month: ((month + 2) % 12) as i32 + 1, day: 1 };
    let first = year * 365 + year / 4 - year / 100 + year / 400 + (153 * month + 2) / 5;
    (first as i32 + date.day.min(moved.month_length()) - 1 - ERAS * DAYS_PER_ERA as i32 - EPOCH as i32, too_far)
}

/// 0 for Monday to 6 for Sunday.
#[inline(always)]
pub fn weekday(days: i32) -> i32 {
    (days.rem_euclid(7) + 3) % 7
}

/// The Thursday of a date's week, whose year and week are the ISO ones of all its days.
#[inline(always)]
pub fn iso_thursday(days: i32) -> Civil {
    Civil::from_days(days.saturating_add(3 - weekday(days)))
}

pub const MONTH_NAMES: [&str; 12] = [
    "January",
    "February",
    "March",
    "April",
    "May",
    "June",
    "July",
    "August",
    "September",
    "October",
    "November",
    "December",
];

pub const DAY_NAMES: [&str; 7] = ["Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday"];

/// The months or microseconds in one of a field.
pub fn field_length(field: IntervalField) -> i64 {
    [12, 1, DAY, HOUR, MINUTE, SECOND][field as usize]
}

pub fn fields_between(first: IntervalField, last: IntervalField) -> impl Iterator<Item = IntervalField> {
    [Year, Month, Day, Hour, Minute, Second].into_iter().filter(move |field| (first..=last).contains(field))
}

/// What stands before a field in the text of an interval, unless it is the first.
pub fn separator(field: IntervalField) -> u8 {
    match field {
        Month => b'-',
        Hour => b' ',
        _ => b':',
    }
}

/// `None` if the time is too long to be held in nanoseconds.
pub fn calendar_interval(months: i32, days: i32, micros: i64) -> Option<IntervalMonthDayNano> {
    Some(IntervalMonthDayNano::new(months, days, micros.checked_mul(1000)?))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn agrees_with_jiff() {
        let mut random = fastrand::Rng::with_seed(1);
        for days in (-800..800).chain((0..20_000).map(|_| random.i32(-4_000_000..2_900_000))) {
            let instant = jiff::Timestamp::from_second(i64::from(days) * 86_400).unwrap();
            let expected = jiff::tz::TimeZone::UTC.to_datetime(instant).date();
            let date = Civil::from_days(days);
            let parts =
                Civil { year: expected.year().into(), month: expected.month().into(), day: expected.day().into() };
            assert_eq!(date, parts);
            assert_eq!(date.day_of_year(), i32::from(expected.day_of_year()));
            assert_eq!(date.month_length(), i32::from(expected.days_in_month()));
            assert_eq!(weekday(days), i32::from(expected.weekday().to_monday_zero_offset()));
            assert_eq!(iso_thursday(days).year, i32::from(expected.iso_week_date().year()));
        }
    }

    #[test]
    fn every_date_comes_back_from_its_parts() {
        let mut random = fastrand::Rng::with_seed(2);
        for days in [i32::MIN, i32::MAX].into_iter().chain((0..20_000).map(|_| random.i32(..)).collect::<Vec<_>>()) {
            let date = Civil::from_days(days);
            let (near, months) = (days >> random.u32(..8), random.i32(..) >> random.u32(8..32));
            if let (moved, false) = add_near_months(near, months) {
                assert_eq!(Some(moved), add_months(near, months.into()));
            }
            assert_eq!(days_from_civil(date.year.into(), date.month.into(), date.day.into()), Some(days));
        }
    }
}
