//! The text of values, written a column at a time.
//!
//! Each number gets a slot of its own, with its digits at the right end and leading zeros before them. No value then
//! waits for the length of the one before it, and the digits are worked out with vector instructions.

use std::hint::select_unpredictable;

use crate::functions::datetime::Zone;
use crate::functions::datetime::calendar::{Civil, SECOND};
use crate::functions::text;
use crate::vector::{magnitude_bound, simd};

/// The bytes that may be read or written past the end of a piece.
pub const SLACK: usize = 96;
/// The most decimal places of a number.
pub const MAX_SCALE: u8 = 6;

const EIGHT: u64 = 100_000_000;
const ZEROS: u64 = u64::from_le_bytes([b'0'; 8]);
const DATE_BYTES: usize = 10;

/// Where the text of a value lies.
#[derive(Clone, Copy, Default)]
pub struct Span {
    pub start: u32,
    pub len: u32,
}

impl Span {
    #[inline(always)]
    pub fn new(start: usize, len: usize) -> Span {
        Span { start: start as u32, len: len as u32 }
    }
}

/// A span for each value, in the order in which they were added, and the bytes that the spans lie in.
#[derive(Default)]
pub struct Pieces {
    pub spans: Vec<Span>,
    bytes: Vec<u8>,
    used: usize,
}

/// The eight digits of a number below 10^8, as values from 0 to 9 with the first in the lowest byte.
#[inline(always)]
fn eight_digits(value: u64) -> u64 {
    let value = u64::from(value as u32);
    let high = (value * 109_951_163) >> 40;
    let fours = high | (value - high * 10_000) << 32;
    let hundreds = ((fours * 10_486) >> 20) & 0x0000_007f_0000_007f;
    let pairs = hundreds | (fours - hundreds * 100) << 16;
    let tens = ((pairs * 103) >> 10) & 0x000f_000f_000f_000f;
    tens | (pairs - tens * 10) << 8
}

#[inline(never)]
fn to_digits(numbers: &mut [u64]) {
    simd(
        #[inline(always)]
        || numbers.iter_mut().for_each(|number| *number = eight_digits(*number)),
    )
}

/// The digits of `yyyyMMdd`, or zero for a year that does not have four.
fn date_digits(days: &[i32]) -> Vec<u64> {
    let mut numbers = vec![0; days.len()];
    simd(
        #[inline(always)]
        || {
            for (number, &days) in numbers.iter_mut().zip(days) {
                let Civil { year, month, day } = Civil::from_days(days);
                let digits = year.wrapping_mul(10_000).wrapping_add(month * 100 + day) as u32;
                *number = if (0..10_000).contains(&year) { digits.into() } else { 0 };
            }
        },
    );
    to_digits(&mut numbers);
    numbers
}

/// Writes a quote and `yyyy-MM-dd`.
#[inline(always)]
fn put_date(digits: u64, slot: &mut [u8]) {
    let text = digits | ZEROS;
    let head = u64::from_le_bytes(*b"\"\0\0\0\0-\0\0") | (text & 0xffff_ffff) << 8 | text >> 32 << 48;
    slot[..8].copy_from_slice(&head.to_le_bytes());
    slot[8..12].copy_from_slice(&(u32::from_le_bytes(*b"-\0\0\"") | ((text >> 48) as u32) << 8).to_le_bytes());
}

impl Pieces {
    pub fn used(&self) -> usize {
        self.used
    }

    /// Drops the spans, and all bytes but the first so many.
    pub fn clear_after(&mut self, bytes: usize) {
        self.spans.clear();
        self.used = bytes;
    }

    /// The bytes with slack after them, unless they are too many for spans.
    pub fn padded(&self) -> Option<&[u8]> {
        u32::try_from(self.used).ok().map(|_| &self.bytes[..])
    }

    /// Adds room for `bytes` and spans for `values`. Gives where the room starts, the room with its slack, and the spans.
    pub fn extend(&mut self, bytes: usize, values: usize) -> (usize, &mut [u8], &mut [Span]) {
        let (start, first) = (self.used, self.spans.len());
        self.used += bytes;
        if self.bytes.len() < self.used + SLACK {
            self.bytes.resize((self.used + SLACK).next_multiple_of(4096), 0);
        }
        self.spans.resize(first + values, Span::default());
        (start, &mut self.bytes[start..], &mut self.spans[first..])
    }

    /// Adds bytes, and leaves it to the caller to use their span.
    pub fn text(&mut self, text: &str) -> Span {
        let (start, room, _) = self.extend(text.len(), 0);
        room[..text.len()].copy_from_slice(text.as_bytes());
        Span::new(start, text.len())
    }

    /// Adds a slot of `SIZE` bytes for each item, in which `write` puts the text and says where.
    #[inline(always)]
    fn slots<const SIZE: usize, T>(
        &mut self,
        items: impl ExactSizeIterator<Item = T>,
        write: impl Fn(T, &mut [u8]) -> Span,
    ) {
        let (start, room, spans) = self.extend(SIZE * items.len(), items.len());
        simd(
            #[inline(always)]
            move || {
                // As locals, these are known not to change when a slot is written.
                let (write, mut start) = (write, start as u32);
                for ((item, slot), span) in items.zip(room.as_chunks_mut::<SIZE>().0).zip(spans) {
                    let within = write(item, slot);
                    *span = Span { start: within.start.wrapping_add(start), len: within.len };
                    start = start.wrapping_add(SIZE as u32);
                }
            },
        )
    }

    /// Integers, with a point before their last `scale` digits if there are any.
    pub fn numbers(&mut self, values: &[i64], scale: u8) {
        assert!(scale <= MAX_SCALE);
        // The first digit must be a zero, which makes room for a sign.
        match magnitude_bound(values).saturating_mul(10) {
            bound if bound < EIGHT => self.numbers_in::<1, 16>(values, scale, |value| [value]),
            bound if bound < EIGHT * EIGHT => {
                self.numbers_in::<2, 24>(values, scale, |value| [value / EIGHT, value % EIGHT])
            }
            _ => self.numbers_in::<3, 32>(values, scale, |value| {
                [value / EIGHT / EIGHT, value / EIGHT % EIGHT, value % EIGHT]
            }),
        }
    }

    /// `split` cuts a magnitude into groups of eight digits. A slot has a word for each, and one for the digit that the
    /// point pushes out.
    #[inline(never)]
    fn numbers_in<const GROUPS: usize, const SIZE: usize>(
        &mut self,
        values: &[i64],
        scale: u8,
        split: impl Fn(u64) -> [u64; GROUPS],
    ) {
        let mut groups = vec![[0; GROUPS]; values.len()];
        simd(
            #[inline(always)]
            || groups.iter_mut().zip(values).for_each(|(groups, value)| *groups = split(value.unsigned_abs())),
        );
        to_digits(groups.as_flattened_mut());
        let whole = u64::MAX >> (8 * scale);
        let (units, point) = (whole / 256 + 1, whole.wrapping_add(1).wrapping_mul(b'.'.into()));
        let end = 8 * GROUPS + usize::from(scale > 0);
        self.slots::<SIZE, _>(
            groups.iter().zip(values),
            #[inline(always)]
            move |(groups, &value), slot| {
                // Every leading zero becomes a minus sign, and the span takes in the last of those or none.
                let (words, mut zeros, mut leading) = (slot.as_chunks_mut().0, 0, 0x8080_8080_8080_8080);
                for (index, &group) in groups.iter().enumerate() {
                    let is_last = index == GROUPS - 1;
                    let shown = if is_last { group | units } else { group };
                    let flags = (leading & !shown & shown.wrapping_sub(1)) >> 7;
                    let text = (group | ZEROS) - 3 * flags;
                    words[index] =
                        (if is_last { text & whole | point | (text & !whole) << 8 } else { text }).to_le_bytes();
                    words[GROUPS] = (text >> 56).to_le_bytes();
                    (zeros, leading) = (zeros + flags.count_ones() as usize, if group == 0 { leading } else { 0 });
                }
                let start = zeros - usize::from(value < 0);
                Span::new(start, end - start)
            },
        );
    }

    /// DOUBLEs as Java writes them.
    pub fn doubles(&mut self, values: &[f64]) {
        const ROUNDER: f64 = (1u64 << 52) as f64;
        let (mut millionths, first) = (vec![0; values.len()], self.spans.len());
        simd(
            #[inline(always)]
            || {
                for (millionths, value) in millionths.iter_mut().zip(values) {
                    let sum = value.abs() * 1e6 + ROUNDER;
                    let (rounded, digits) = (sum - ROUNDER, (sum.to_bits() & ((1 << 52) - 1)) as i64);
                    // No two numbers of up to 15 digits share a DOUBLE, so these digits are the shortest.
                    let is_short = (1e3..1e13).contains(&rounded) & (rounded / 1e6 == value.abs());
                    *millionths = if is_short { digits } else { 0 } * if *value < 0.0 { -1 } else { 1 };
                }
            },
        );
        self.numbers(&millionths, 6);
        let mut text = String::new();
        for (row, (&millionths, &value)) in millionths.iter().zip(values).enumerate() {
            let Span { start, len } = self.spans[first + row];
            self.spans[first + row] = if (millionths == 0) & (value.to_bits() != 0) {
                text.clear();
                text::write_double(value, &mut text);
                self.text(&text)
            } else {
                let tail = self.bytes[start as usize..][..len as usize]
                    .last_chunk()
                    .map_or(0, |tail| u64::from_le_bytes(*tail));
                Span { start, len: len - ((tail ^ ZEROS) | 1 << 16).leading_zeros() / 8 }
            };
        }
    }

    /// With `quotes`, which is 0 or 1, on each side.
    pub fn dates(&mut self, days: &[i32], quotes: usize) {
        let digits = date_digits(days);
        self.slots::<16, _>(
            digits.iter(),
            #[inline(always)]
            |&digits, slot| {
                put_date(digits, slot);
                Span::new(1 - quotes, DATE_BYTES + 2 * quotes)
            },
        );
        self.rewrite_far_dates(days, &digits, quotes);
    }

    /// ISO 8601 as Spark writes it, but with microseconds if there are any. Without a zone there is no offset.
    pub fn timestamps(&mut self, values: &[i64], zone: Option<&Zone>, quotes: usize) {
        let clock = |seconds: u64| seconds / 3600 * 10_000 + seconds / 60 % 60 * 100 + seconds % 60;
        let utc = Zone::UTC;
        let split = |&micros: &i64| {
            let (days, time) = zone.unwrap_or(&utc).split(micros);
            (days, [clock((time / SECOND) as u64), (time % SECOND) as u64])
        };
        let (days, mut times): (Vec<i32>, Vec<[u64; 2]>) = values.iter().map(split).unzip();
        let dates = date_digits(&days);
        to_digits(times.as_flattened_mut());
        self.slots::<48, _>(
            dates.iter().zip(&times).zip(values),
            #[inline(always)]
            |((&date, &[time, fraction]), &micros), slot| {
                put_date(date, slot);
                put_clock(b'T', time, &mut slot[11..]);
                slot[20..28].copy_from_slice(&((fraction | ZEROS) >> 16 << 8 | u64::from(b'.')).to_le_bytes());
                let mut end = select_unpredictable(fraction >> 40 == 0, 24, 27);
                match zone.map(|zone| zone.offset(micros) / SECOND) {
                    None => {}
                    Some(0) => (slot[end], end) = (b'Z', end + 1),
                    Some(offset) => {
                        let digits = eight_digits(clock(offset.unsigned_abs()));
                        put_clock(if offset < 0 { b'-' } else { b'+' }, digits, &mut slot[end..]);
                        end += if offset % 60 == 0 { 6 } else { 9 };
                    }
                }
                slot[end] = b'"';
                Span::new(1 - quotes, end - 1 + 2 * quotes)
            },
        );
        self.rewrite_far_dates(&days, &dates, quotes);
    }

    /// Mends those of the latest values whose date had no digits.
    fn rewrite_far_dates(&mut self, days: &[i32], digits: &[u64], quotes: usize) {
        if !digits.contains(&0) {
            return;
        }
        let first = self.spans.len() - days.len();
        for row in (0..days.len()).filter(|&row| digits[row] == 0) {
            let (Span { start, len }, mut text) = (self.spans[first + row], "\"".repeat(quotes));
            text::write_date(days[row], &mut text);
            let rest = &self.bytes[start as usize..][quotes + DATE_BYTES..len as usize];
            text.extend(rest.iter().copied().map(char::from));
            self.spans[first + row] = self.text(&text);
        }
    }
}

/// Writes `first` and `HH:mm:ss`.
#[inline(always)]
fn put_clock(first: u8, digits: u64, slot: &mut [u8]) {
    let [_, _, a, b, c, d, e, f] = (digits | ZEROS).to_le_bytes();
    slot[..9].copy_from_slice(&[first, a, b, b':', c, d, b':', e, f]);
}

#[cfg(test)]
mod tests {
    use super::*;

    fn texts(write: impl FnOnce(&mut Pieces)) -> Vec<String> {
        let mut pieces = Pieces::default();
        write(&mut pieces);
        let text = |span: &Span| pieces.bytes[span.start as usize..][..span.len as usize].to_vec();
        pieces.spans.iter().map(|span| String::from_utf8(text(span)).unwrap()).collect()
    }

    fn plainly<T: Copy>(values: &[T], write: impl Fn(T, &mut String)) -> Vec<String> {
        let mut texts = vec![String::new(); values.len()];
        values.iter().zip(&mut texts).for_each(|(&value, text)| write(value, text));
        texts
    }

    #[test]
    fn pieces_agree_with_casts() {
        let mut random = fastrand::Rng::with_seed(1);
        let zone = Zone::new(&jiff::tz::TimeZone::get("America/St_Johns").unwrap());
        for _ in 0..2000 {
            let (least_shift, scale) = (random.u32(..64), random.u8(..=MAX_SCALE));
            let mut number = || match random.u8(..8) {
                0 => random.choice([i64::MIN, i64::MAX]).unwrap() >> least_shift,
                1 => (10i64.pow(random.u32(..19)) - random.i64(0..2)).min(i64::MAX >> least_shift),
                _ => random.i64(..) >> random.u32(least_shift..64),
            };
            let numbers: Vec<i64> = (0..20).map(|_| number()).collect();
            let decimals = plainly(&numbers, |digits, out| text::write_decimal(digits.into(), scale, out));
            assert_eq!(texts(|pieces| pieces.numbers(&numbers, scale)), decimals);

            let doubles = numbers.iter().map(|&number| number as f64 / 10f64.powi(i32::from(scale) + 1));
            let doubles: Vec<f64> = doubles.chain([-0.0, f64::NAN, f64::INFINITY, 1e7, 0.001, 5e-324]).collect();
            assert_eq!(texts(|pieces| pieces.doubles(&doubles)), plainly(&doubles, text::write_double));

            let days: Vec<i32> = numbers.iter().map(|&number| number as i32).collect();
            assert_eq!(texts(|pieces| pieces.dates(&days, 0)), plainly(&days, text::write_date));

            let instants: Vec<i64> = numbers.iter().map(|number| number / 4).collect();
            for (text, &micros) in texts(|pieces| pieces.timestamps(&instants, Some(&zone), 1)).iter().zip(&instants) {
                let text = text.strip_prefix('"').and_then(|text| text.strip_suffix('"')).unwrap();
                assert_eq!(text::parse_timestamp(text, &Zone::UTC), Some(micros));
            }
        }
    }
}
