//! The text of values, written a column at a time.

use crate::functions::datetime::Zone;
use crate::functions::datetime::calendar::{Civil, SECOND};
use crate::functions::text;

/// The bytes that may be read or written past the end of a piece.
pub const SLACK: usize = 32;

/// A buffer in which short copies are done whole words at a time.
#[derive(Default)]
pub struct Pieces {
    /// Longer than `length`.
    bytes: Vec<u8>,
    length: usize,
}

/// The eight digits of a number below 10^8, as values from 0 to 9 with the first in the lowest byte.
#[inline(always)]
fn eight_digits(value: u64) -> u64 {
    let fours = (value / 10_000) | (value % 10_000) << 32;
    let hundreds = ((fours * 10_486) >> 20) & 0x0000_007f_0000_007f;
    let pairs = hundreds | (fours - hundreds * 100) << 16;
    let tens = ((pairs * 103) >> 10) & 0x000f_000f_000f_000f;
    tens | (pairs - tens * 10) << 8
}

const ZEROS: u64 = u64::from_le_bytes([b'0'; 8]);

impl Pieces {
    pub fn clear(&mut self) {
        self.length = 0;
    }

    #[inline(always)]
    pub fn len(&self) -> usize {
        self.length
    }

    pub fn as_slice(&self) -> &[u8] {
        &self.bytes[..self.length]
    }

    pub fn as_mut_slice(&mut self) -> &mut [u8] {
        &mut self.bytes[..self.length]
    }

    /// The bytes, with slack after them.
    pub fn padded(&mut self) -> &[u8] {
        self.room(SLACK);
        &self.bytes
    }

    #[inline(always)]
    fn room(&mut self, bytes: usize) -> &mut [u8] {
        if self.bytes.len() < self.length + bytes {
            self.grow(bytes);
        }
        &mut self.bytes[self.length..][..bytes]
    }

    #[cold]
    fn grow(&mut self, bytes: usize) {
        self.bytes.resize((self.length + bytes).max(2 * self.length).max(4096), 0);
    }

    #[inline(always)]
    pub fn push(&mut self, bytes: &[u8]) {
        self.room(bytes.len()).copy_from_slice(bytes);
        self.length += bytes.len();
    }

    /// Appends the first `length` bytes of a word.
    #[inline(always)]
    pub fn push_word<const N: usize>(&mut self, word: [u8; N], length: usize) {
        self.room(N).copy_from_slice(&word);
        self.length += length;
    }

    /// Appends the first `length` bytes of `source`. It is quickest if `source` has slack after them.
    #[inline(always)]
    pub fn push_padded(&mut self, source: &[u8], length: usize) {
        match source.first_chunk::<SLACK>() {
            Some(&word) if length <= SLACK => self.push_word(word, length),
            _ => self.push_long(source, length),
        }
    }

    /// Inlined, it would be merged with the short case into one call of `memcpy`.
    #[inline(never)]
    fn push_long(&mut self, source: &[u8], length: usize) {
        self.push(&source[..length]);
    }

    /// The last `count` digits of a number below 10^8.
    #[inline(always)]
    fn digits(&mut self, value: u64, count: usize) {
        self.push_word(((eight_digits(value) | ZEROS) >> (64 - 8 * count)).to_le_bytes(), count);
    }

    #[inline(always)]
    fn magnitude(&mut self, value: u64) {
        const EIGHT: u64 = 100_000_000;
        let mut leading = |value: u64| {
            let digits = eight_digits(value);
            let zeros = (digits | 1 << 56).trailing_zeros() as usize / 8;
            self.push_word(((digits | ZEROS) >> (8 * zeros)).to_le_bytes(), 8 - zeros);
        };
        if value < EIGHT {
            return leading(value);
        }
        if value < EIGHT * EIGHT {
            leading(value / EIGHT);
        } else {
            leading(value / EIGHT / EIGHT);
            self.digits(value / EIGHT % EIGHT, 8);
        }
        self.digits(value % EIGHT, 8);
    }

    #[inline(always)]
    pub fn integer(&mut self, value: i64) {
        self.push_word([b'-'], usize::from(value < 0));
        self.magnitude(value.unsigned_abs());
    }

    /// `scale` is from 1 to 8, and `unit` is 10 to that power.
    #[inline(always)]
    pub fn decimal(&mut self, digits: i64, scale: usize, unit: u64) {
        self.push_word([b'-'], usize::from(digits < 0));
        self.magnitude(digits.unsigned_abs() / unit);
        self.push(b".");
        self.digits(digits.unsigned_abs() % unit, scale);
    }

    /// Writes a DOUBLE as Java does.
    #[inline(always)]
    pub fn double(&mut self, value: f64, scratch: &mut String) {
        let millionths = (value.abs() * 1e6 + 0.5) as i64;
        // No two numbers of up to 15 digits share a DOUBLE, so these digits are the shortest.
        if (1000..10_000_000_000_000).contains(&millionths) && millionths as f64 / 1e6 == value.abs() {
            self.push_word([b'-'], usize::from(value < 0.0));
            self.magnitude(millionths as u64 / 1_000_000);
            let fraction = eight_digits(millionths as u64 % 1_000_000) >> 16;
            let places = 8 - (fraction | 1).leading_zeros() as usize / 8;
            return self.push_word(((fraction | ZEROS) << 8 | u64::from(b'.')).to_le_bytes(), 1 + places);
        }
        scratch.clear();
        text::write_double(value, scratch);
        self.push(scratch.as_bytes());
    }

    #[inline(always)]
    pub fn date(&mut self, days: i32) {
        let Civil { year, month, day } = Civil::from_days(days);
        if !(0..10_000).contains(&year) {
            let mut text = String::new();
            text::write_date(days, &mut text);
            return self.push(text.as_bytes());
        }
        let d = (eight_digits((year * 10_000 + month * 100 + day) as u64) | ZEROS).to_le_bytes();
        self.push(&[d[0], d[1], d[2], d[3], b'-', d[4], d[5], b'-', d[6], d[7]]);
    }

    /// Writes ISO 8601 as Spark does, but with microseconds if there are any. Without a zone there is no offset.
    #[inline(always)]
    pub fn timestamp(&mut self, micros: i64, zone: Option<&Zone>) {
        let (days, time) = zone.unwrap_or(&Zone::UTC).split(micros);
        self.date(days);
        self.clock(b'T', (time / SECOND) as u64, 9);
        self.push(b".");
        match (time % SECOND) as u64 {
            fraction if fraction % 1000 == 0 => self.digits(fraction / 1000, 3),
            fraction => self.digits(fraction, 6),
        }
        match zone.map(|zone| zone.offset(micros) / SECOND) {
            None => {}
            Some(0) => self.push(b"Z"),
            Some(offset) => self.clock(
                if offset < 0 { b'-' } else { b'+' },
                offset.unsigned_abs(),
                if offset % 60 == 0 { 6 } else { 9 },
            ),
        }
    }

    /// The first `length` bytes of `first` and `HH:mm:ss`.
    #[inline(always)]
    fn clock(&mut self, first: u8, seconds: u64, length: usize) {
        let d = (eight_digits(seconds / 3600 * 10_000 + seconds / 60 % 60 * 100 + seconds % 60) | ZEROS).to_le_bytes();
        self.push_word([first, d[2], d[3], b':', d[4], d[5], b':', d[6], d[7]], length);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn pieces_agree_with_casts() {
        let mut random = fastrand::Rng::with_seed(1);
        let zone = Zone::new(&jiff::tz::TimeZone::get("America/St_Johns").unwrap());
        for _ in 0..50_000 {
            let (mut pieces, mut expected) = (Pieces::default(), String::new());
            let (number, scale) = (random.i64(..) >> random.u32(..64), random.u8(1..=8));
            let double = number as f64 / 10f64.powi(scale.into());
            pieces.integer(number);
            text::write_integer(number, &mut expected);
            pieces.decimal(number, scale.into(), 10u64.pow(scale.into()));
            text::write_decimal(number.into(), scale, &mut expected);
            pieces.double(double, &mut String::new());
            text::write_double(double, &mut expected);
            pieces.date(number as i32 / 2);
            text::write_date(number as i32 / 2, &mut expected);
            assert_eq!(str::from_utf8(pieces.as_slice()).unwrap(), expected);

            pieces.clear();
            pieces.timestamp(number / 4, Some(&zone));
            assert_eq!(text::parse_timestamp(str::from_utf8(pieces.as_slice()).unwrap(), &Zone::UTC), Some(number / 4));
        }
    }
}
