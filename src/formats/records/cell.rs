//! Quick readers for the usual spellings of values. Each gives `None` for anything else, which a general one then reads.

use crate::functions::datetime::Zone;
use crate::functions::datetime::calendar::{MINUTE, days_from_civil, time_of_day};

const ONES: u64 = u64::from_le_bytes([1; 8]);
const POWERS: [u64; 9] = [1, 10, 100, 1000, 10_000, 100_000, 1_000_000, 10_000_000, 100_000_000];

/// The text of one value in a padded block, from which words can be loaded without regard to its end.
#[derive(Clone, Copy)]
pub struct Cell<'a> {
    window: &'a [u8; 40],
    length: usize,
}

/// The number that the first `count` bytes of `word` spell, and whether they are all digits. `count` is at most 8.
#[inline(always)]
fn digits(word: u64, count: usize) -> (u64, bool) {
    let word = (word ^ (ONES * 0x30)).unbounded_shl(64u32.wrapping_sub(8 * count as u32));
    let are_digits = (word.wrapping_add(ONES * 0x76) | word) & (ONES << 7) == 0;
    let pairs = (word.wrapping_mul(10 << 8 | 1) >> 8) & 0x00ff_00ff_00ff_00ff;
    let quads = (pairs.wrapping_mul(100 << 16 | 1) >> 16) & 0x0000_ffff_0000_ffff;
    (quads.wrapping_mul(10_000 << 32 | 1) >> 32, are_digits)
}

impl<'a> Cell<'a> {
    #[inline(always)]
    pub fn new(padded: &'a [u8], start: usize, end: usize) -> Cell<'a> {
        Cell { window: padded[start..].first_chunk().expect("blocks are padded"), length: end - start }
    }

    #[inline(always)]
    fn word(self, at: usize) -> u64 {
        u64::from_le_bytes(*self.window[at & 31..].first_chunk().expect("the window is 8 bytes longer"))
    }

    /// An integer of up to 16 digits, with no leading zero.
    #[inline(always)]
    pub fn integer(self) -> Option<i64> {
        let sign = usize::from(self.window[0] == b'-');
        let (count, first) = (self.length.wrapping_sub(sign), self.word(sign));
        let (value, are_digits) = if count.wrapping_sub(1) < 8 {
            digits(first, count)
        } else if count.wrapping_sub(9) < 8 {
            let (high, low) = (digits(first, count - 8), digits(self.word(self.length - 8), 8));
            (high.0.wrapping_mul(POWERS[8]).wrapping_add(low.0), high.1 & low.1)
        } else {
            return None;
        };
        let is_plain = are_digits & ((first as u8 != b'0') | (count == 1));
        is_plain.then_some(if sign == 1 { (value as i64).wrapping_neg() } else { value as i64 })
    }

    /// Whether a number is negative, its digits, and how many of them follow the point: up to 7 before it and 8 after.
    #[inline(always)]
    fn fixed_point(self) -> Option<(bool, u64, usize)> {
        let sign = usize::from(self.window[0] == b'-');
        let (count, first) = (self.length.wrapping_sub(sign), self.word(sign));
        // Of the bytes that can be in a number, only the digits have this bit.
        let whole = ((!first & (ONES << 4)).trailing_zeros() as usize / 8).min(count);
        let places = count.saturating_sub(whole + 1);
        if (whole.wrapping_sub(1) > 6) | (places > 8) {
            return None;
        }
        let (before, after) = (digits(first, whole), digits(self.word(sign + whole + 1), places));
        let has_point = (self.window[sign + whole] == b'.') & (places > 0);
        let is_plain = before.1 & after.1 & (has_point | (whole == count)) & ((first as u8 != b'0') | (whole == 1));
        is_plain.then_some((sign == 1, before.0.wrapping_mul(POWERS[places]).wrapping_add(after.0), places))
    }

    #[inline(always)]
    pub fn double(self) -> Option<f64> {
        let (is_negative, digits, places) = self.fixed_point()?;
        // Both operands are exact, so the quotient is rounded correctly.
        let magnitude = digits as i64 as f64 / POWERS[places] as i64 as f64;
        Some(f64::from_bits(magnitude.to_bits() | u64::from(is_negative) << 63))
    }

    /// The digits of a DECIMAL that needs no rounding. `scale` is at most 8.
    #[inline(always)]
    pub fn decimal(self, scale: usize) -> Option<i64> {
        let (is_negative, digits, places) = self.fixed_point()?;
        let magnitude = (digits * POWERS.get(scale.checked_sub(places)?)?) as i64;
        Some(if is_negative { -magnitude } else { magnitude })
    }

    /// `true` or `false`, in lower case.
    #[inline(always)]
    pub fn boolean(self) -> Option<bool> {
        let is_true = (self.length == 4) & (self.window[..4] == *b"true");
        (is_true | ((self.length == 5) & (self.window[..5] == *b"false"))).then_some(is_true)
    }

    /// Three numbers of two digits, with `separator` between them.
    #[inline(always)]
    fn three_pairs(self, at: usize, separator: u8) -> Option<[i64; 3]> {
        let word = self.word(at) ^ u64::from_le_bytes([b'0', b'0', separator, b'0', b'0', separator, b'0', b'0']);
        let excess = u64::from_le_bytes([0x76, 0x76, 0x7f, 0x76, 0x76, 0x7f, 0x76, 0x76]);
        let pairs = word.wrapping_mul(10).wrapping_add(word >> 8);
        ((word.wrapping_add(excess) | word) & (ONES << 7) == 0)
            .then(|| [0, 24, 48].map(|at| (pairs >> at & 255) as i64))
    }

    #[inline(always)]
    fn leading_date(self) -> Option<i32> {
        let ((century, are_digits), [year, month, day]) = (digits(self.word(0), 2), self.three_pairs(2, b'-')?);
        are_digits.then(|| days_from_civil(century as i64 * 100 + year, month, day))?
    }

    /// `yyyy-MM-dd`.
    #[inline(always)]
    pub fn date(self) -> Option<i32> {
        (self.length == 10).then(|| self.leading_date())?
    }

    /// `yyyy-MM-dd HH:mm:ss`, with `T` or a space, up to 6 more digits, and perhaps `Z` or `+HH:mm`.
    #[inline(always)]
    pub fn timestamp(self, zone: &Zone) -> Option<i64> {
        if !(19..=32).contains(&self.length) || !matches!(self.window[10], b' ' | b'T') {
            return None;
        }
        let (days, [hour, minute, second]) = (self.leading_date()?, self.three_pairs(11, b':')?);
        let (mut time, mut end) = (time_of_day(hour, minute, second)?, 19);
        if self.length > 20 && self.window[19] == b'.' {
            let count = self.window[20..self.length].iter().take(6).take_while(|byte| byte.is_ascii_digit()).count();
            (time, end) = (time + (digits(self.word(20), count).0 * POWERS[6 - count]) as i64, 20 + count);
        }
        match self.window[end..self.length] {
            [] => zone.instant(days, time),
            [b'Z'] => Zone::UTC.instant(days, time),
            [sign @ (b'+' | b'-'), h1, h2, b':', m1, m2] => {
                let (offset, are_digits) = digits(u32::from_le_bytes([h1, h2, m1, m2]).into(), 4);
                let minutes = (offset / 100 * 60 + offset % 100) as i64 * if sign == b'+' { 1 } else { -1 };
                let instant = Zone::UTC.instant(days, time)?;
                (are_digits && offset <= 1800 && offset % 100 < 60).then(|| instant - minutes * MINUTE)
            }
            _ => None,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::functions::text;

    /// Whatever a quick reader accepts, the general one reads alike.
    #[test]
    fn quick_readers_agree_with_casts() {
        let mut random = fastrand::Rng::with_seed(1);
        let patterns = ["#", "-####", "############", "#.#", "-#####.##", "#######.########", "1###-0#-1#"];
        let timestamps = ["2###-0#-2# 1#:3#:4#", "1###-1#-0#T0#:5#:0#.###Z", "####-0#-1# 2#:0#:0#.######-0#:3#"];
        let mut accepted = 0;
        for _ in 0..100_000 {
            let pattern = random.choice(patterns.iter().chain(&timestamps).collect::<Vec<_>>()).unwrap();
            let mut byte = |byte| match (random.u8(..30), byte) {
                (0, _) => random.u8(..128),
                (_, b'#') => random.u8(b'0'..=b'9'),
                _ => byte,
            };
            let padded: Vec<u8> = pattern.bytes().chain([b'#'; 64]).map(&mut byte).collect();
            let length = if random.bool() { pattern.len() } else { random.usize(..pattern.len() + 9) };
            let (cell, text) = (Cell::new(&padded, 0, length), str::from_utf8(&padded[..length]).unwrap());
            let agreements = [
                cell.integer().map(|value| text::parse_integer(text) == Some(value)),
                cell.double().map(|value| text::parse_double(text).map(f64::to_bits) == Some(value.to_bits())),
                cell.decimal(4).map(|value| text::parse_decimal(text, 18, 4) == Some(value.into())),
                cell.date().map(|value| text::parse_date(text) == Some(value)),
                cell.timestamp(&Zone::UTC).map(|value| text::parse_timestamp(text, &Zone::UTC) == Some(value)),
            ];
            assert!(!agreements.contains(&Some(false)), "{text:?}: {agreements:?}");
            accepted += agreements.iter().flatten().count();
        }
        assert!(accepted > 50_000);
    }
}
