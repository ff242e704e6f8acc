//! Reading numbers of up to 8 bytes, 64 at a time. The loops have no branch, so they compile to vector instructions.

use fearless_simd::{Level, dispatch};

pub const LANES: usize = 64;

const ONES: u64 = u64::from_le_bytes([1; 8]);
/// A point, as it is where digits are 0 to 9.
const POINT: u64 = (b'.' ^ b'0') as u64;

/// Reads the fields that it can, and gives a bit for each of the others.
pub type Reader<T> = fn(&Fields, Level, &mut [T; LANES]) -> u64;

/// The first 8 bytes and the length of some fields.
pub struct Fields {
    words: [u64; LANES],
    lengths: [u64; LANES],
}

/// A field without its sign.
struct Unsigned {
    /// All bits or none.
    is_negative: u64,
    /// Its last byte is the highest, and zeros come before its first.
    digits: u64,
    /// The high bit of each byte that is no digit.
    others: u64,
    /// Not zero if it is empty or too long, or starts with a point or a needless zero.
    faults: u64,
}

#[inline(always)]
fn all_if(condition: bool) -> u64 {
    u64::from(condition).wrapping_neg()
}

/// The number that 8 digits spell.
#[inline(always)]
fn value(digits: u64) -> u64 {
    let pairs = (digits << 3).wrapping_add(digits << 1).wrapping_add(digits >> 8) & 0x00ff_00ff_00ff_00ff;
    let four = |pairs: u32| u64::from((pairs & 0xffff) * 100 + (pairs >> 16));
    four(pairs as u32) * 10_000 + four((pairs >> 32) as u32)
}

/// AVX2 has no instruction for this cast.
#[inline(always)]
fn to_double(small: u64) -> f64 {
    const ANCHOR: f64 = (1u64 << 52) as f64;
    f64::from_bits(ANCHOR.to_bits() | small) - ANCHOR
}

impl Fields {
    pub const EMPTY: Fields = Fields { words: [0; LANES], lengths: [0; LANES] };

    #[inline(always)]
    pub fn load(&mut self, padded: &[u8], span: impl Fn(usize) -> (usize, usize)) {
        for lane in 0..LANES {
            let (start, end) = span(lane);
            self.words[lane] = u64::from_le_bytes(*padded[start..].first_chunk().expect("blocks are padded"));
            self.lengths[lane] = (end - start) as u64;
        }
    }

    pub fn integers(&self, level: Level, out: &mut [i64; LANES]) -> u64 {
        dispatch!(level, _simd => self.read(out, integer))
    }

    pub fn doubles(&self, level: Level, out: &mut [f64; LANES]) -> u64 {
        dispatch!(level, _simd => self.read(out, double))
    }

    #[inline(always)]
    fn read<T>(&self, out: &mut [T; LANES], read: impl Fn(Unsigned) -> (T, u64)) -> u64 {
        let (mut faults, mut any) = ([0; LANES], 0);
        for lane in 0..LANES {
            (out[lane], faults[lane]) = read(unsigned(self.words[lane], self.lengths[lane]));
            any |= faults[lane];
        }
        if any == 0 { 0 } else { (0..LANES).fold(0, |bits, lane| bits | u64::from(faults[lane] != 0) << lane) }
    }
}

#[inline(always)]
fn unsigned(word: u64, length: u64) -> Unsigned {
    let is_negative = all_if(word & 0xff == u64::from(b'-'));
    let (word, count) = ((word >> (is_negative & 8)) ^ (ONES * 0x30), length.wrapping_add(is_negative));
    let digits = word << (64u64.wrapping_sub(count << 3) & 63);
    let others = (digits.wrapping_add(ONES * 0x76) | digits) & (ONES << 7);
    let leading_zero = all_if(word & 0xff == 0) & all_if(count != 1) & all_if(word & 0xff00 != POINT << 8);
    let faults = (length.wrapping_sub(1) >> 3) | all_if(count == 0) | leading_zero | (word & 0x10);
    Unsigned { is_negative, digits, others, faults }
}

#[inline(always)]
fn integer(Unsigned { is_negative, digits, others, faults }: Unsigned) -> (i64, u64) {
    ((value(digits) ^ is_negative).wrapping_sub(is_negative).cast_signed(), faults | others)
}

#[inline(always)]
fn double(Unsigned { is_negative, digits, others, faults }: Unsigned) -> (f64, u64) {
    // A digit 1 in the place of the point spells the divisor.
    let point = others >> 7;
    let has_point = all_if(point != 0);
    let (before, place) = (point.wrapping_add(has_point), (point << 8).wrapping_sub(point));
    let joined = ((digits & before) << 8) | (digits & !(before | place));
    // Both operands are exact, so the quotient is rounded correctly.
    let magnitude = to_double(value(joined)) / to_double(value(point) | (!has_point & 1));
    let (has_two, is_other, is_last) = (point & before, (digits ^ (ONES * POINT)) & place, point >> 56);
    (f64::from_bits(magnitude.to_bits() | (is_negative << 63)), faults | has_two | is_other | is_last)
}
