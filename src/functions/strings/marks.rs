//! Finding many nearby bytes at the cost of one search, as the delimiters in a short text are.

use fearless_simd::prelude::*;
use fearless_simd::{Level, dispatch, u8x16};

/// The places in a text of two bytes, and of those below a limit. It keeps a bit for each of 64 bytes.
pub struct Marks<'a> {
    bytes: &'a [u8],
    wanted: [u8; 2],
    limit: u8,
    /// Where the bytes that `bits` stands for start.
    window: usize,
    bits: u64,
}

impl<'a> Marks<'a> {
    #[inline]
    pub fn new(bytes: &'a [u8], wanted: [u8; 2], limit: u8) -> Marks<'a> {
        Marks { bytes, wanted, limit, window: usize::MAX / 2, bits: 0 }
    }

    /// The first place at or after `from`.
    #[inline(always)]
    pub fn next(&mut self, mut from: usize) -> Option<usize> {
        loop {
            let offset = from.wrapping_sub(self.window);
            if offset < 64 {
                match self.bits >> offset {
                    0 => from = self.window + 64,
                    bits => return Some(from + bits.trailing_zeros() as usize),
                }
            }
            if from >= self.bytes.len() {
                return None;
            }
            (self.window, self.bits) = (from, window_bits(self.bytes, from, self.wanted, self.limit));
        }
    }
}

fn window_bits(bytes: &[u8], from: usize, [first, second]: [u8; 2], limit: u8) -> u64 {
    let Some(last_load) = bytes.len().checked_sub(16) else {
        let is_marked = |byte: u8| (byte == first) | (byte == second) | (byte < limit);
        return bytes[from..].iter().rev().fold(0, |bits, &byte| bits << 1 | u64::from(is_marked(byte)));
    };
    // The baseline needs no test at run time, which would cost more than wider registers save.
    dispatch!(Level::baseline(), simd => {
        let mut bits = 0;
        for lane in [0, 16, 32, 48] {
            let start = last_load.min(from + lane);
            let loaded = u8x16::from_slice(simd, &bytes[start..start + 16]);
            let marked = (loaded.simd_eq(first) | loaded.simd_eq(second) | loaded.simd_lt(limit)).to_bitmask();
            bits |= marked >> (from + lane - start) << lane;
        }
        bits
    })
}
