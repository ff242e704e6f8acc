//! Snappy compression.
//!
//! A plain compressor mispredicts a branch at nearly every repeat that it finds, and otherwise waits for a chain of
//! loads. Ours searches several parts of the input in lock step and without branches, so that their waits overlap. It
//! notes the repeats in lists, and encodes them afterwards.

#![expect(unsafe_code, reason = "checking the bounds of each load and store takes a fifth of the time")]

use std::hint::{cold_path, select_unpredictable};

use fearless_simd::{Level, Simd, SimdBase, SimdMask, dispatch, u8x32};

use super::encodings::varint;
use crate::vector::simd_level;

const LANES: usize = 4;
const SLOTS: usize = 1 << 13;
/// How many bytes choose the slot. More of them find fewer repeats, but longer ones.
const HASHED_BYTES: usize = 5;
/// How far back a repeat may start. It is a power of two that divides the range of a slot.
const REACH: usize = 1 << 15;
const SHORTEST_COPY: usize = 4;
const LONGEST_COPY: usize = 64;
/// How many steps each lane takes before its repeats are encoded.
const ROUND: usize = 128;
/// A lane that finds nothing in a round looks at ever fewer positions, down to one in so many.
const LONGEST_STRIDE: usize = 127;
/// A literal up to this long is moved as one vector.
const SHORT_LITERAL: usize = 16;
/// Input that shrinks by less than one part in so many is stored as one literal, which readers need not copy.
const LEAST_SAVING: usize = 32;

/// What is used again for each input.
pub struct Compressor {
    lanes: Box<[Lane; LANES]>,
}

/// One part of the input.
struct Lane {
    /// For each hash, the low bits of the latest position that had it. That is always before `next`.
    seen: [u16; SLOTS],
    next: usize,
    stride: usize,
    /// The repeats of the latest round, which follow each other and `done`. Their offsets are negated.
    starts: [u32; ROUND],
    offsets: [u32; ROUND],
    lens: [u32; ROUND],
    count: usize,
    /// The input is encoded up to `done`, in the first `written` bytes of `encoded`.
    done: usize,
    end: usize,
    encoded: Vec<u8>,
    written: usize,
}

impl Default for Compressor {
    fn default() -> Compressor {
        let ([starts, offsets, lens], [next, stride, count, done, end, written]) = ([[0; ROUND]; _], [0; _]);
        let lane =
            |_| Lane { seen: [0; _], next, stride, starts, offsets, lens, count, done, end, encoded: vec![], written };
        Compressor { lanes: Box::new(std::array::from_fn(lane)) }
    }
}

impl Compressor {
    /// Appends to `output`. `input` must be shorter than 4 GB.
    pub fn compress(&mut self, input: &[u8], output: &mut Vec<u8>) {
        self.compress_at(simd_level(), input, output)
    }

    fn compress_at(&mut self, level: Level, input: &[u8], output: &mut Vec<u8>) {
        varint(u32::try_from(input.len()).expect("pages are short").into(), output);
        if input.len() >= 2 * LANES * LONGEST_COPY {
            for (number, lane) in self.lanes.iter_mut().enumerate() {
                lane.start(input.len() * number / LANES, input.len() * (number + 1) / LANES);
            }
            dispatch!(level, simd => encode(simd, &mut self.lanes, input));
            let encoded = || self.lanes.iter().map(|lane| &lane.encoded[..lane.written]);
            if encoded().map(<[u8]>::len).sum::<usize>() < input.len() - input.len() / LEAST_SAVING {
                return encoded().for_each(|part| output.extend_from_slice(part));
            }
        }
        let (head, size) = literal_head(input.len());
        output.extend_from_slice(&head[..size]);
        output.extend_from_slice(input);
    }
}

/// The lanes must have been started on `input`.
#[inline(always)]
fn encode<S: Simd>(simd: S, lanes: &mut [Lane; LANES], input: &[u8]) {
    let last = input.len() - LONGEST_COPY;
    while lanes.iter().any(|lane| lane.next < lane.end.min(last)) {
        search(simd, lanes, input);
        for lane in lanes.iter_mut() {
            lane.stride = if lane.count > 1 { 1 } else { (lane.stride * 8 + 7).min(LONGEST_STRIDE) };
            lane.encode_repeats(input, lane.end.min(last));
        }
    }
    for lane in lanes {
        lane.written += literal(&input[lane.done..lane.end], &mut lane.encoded[lane.written..]);
    }
}

/// Takes a round of steps. A lane that is past its end goes on, and what it finds there is dropped later.
#[inline(always)]
fn search<S: Simd>(simd: S, lanes: &mut [Lane; LANES], input: &[u8]) {
    let last = input.len() - LONGEST_COPY;
    // SAFETY: no lane passes `last`. An offset is at most the distance to a position that was seen, since it is that
    // distance, which is never zero, less a multiple of `REACH`.
    let load = |at: usize| unsafe { &*input.as_ptr().add(at).cast::<[u8; LONGEST_COPY]>() };
    let slot = |at: usize| {
        let word = u64::from_le_bytes(load(at).as_chunks().0[0]);
        (word.wrapping_mul(0x9e37_79b1_85eb_ca87 << (64 - 8 * HASHED_BYTES)) >> (64 - SLOTS.ilog2())) as usize
    };
    let (mut next, mut counts) = (lanes.each_ref().map(|lane| lane.next), [0; LANES]);
    for _ in 0..ROUND {
        for number in 0..LANES {
            let (lane, at, count) = (&mut lanes[number], next[number], counts[number]);
            let seen = std::mem::replace(&mut lane.seen[slot(at)], at as u16);
            let negated_offset = usize::from(seen).wrapping_sub(at) | !(REACH - 1);
            let (here, there) = (load(at), load(at.wrapping_add(negated_offset)));
            let mut len = common_bytes(simd, &here[..32], &there[..32]);
            if len == 32 {
                cold_path();
                len += common_bytes(simd, &here[32..], &there[32..]);
            }
            // SAFETY: each step adds at most one.
            unsafe { std::hint::assert_unchecked(count < ROUND) };
            (lane.starts[count], lane.offsets[count], lane.lens[count]) =
                (at as u32, negated_offset as u32, len as u32);
            counts[number] += usize::from(len >= SHORTEST_COPY);
            next[number] = at + select_unpredictable(len >= SHORTEST_COPY, len, lane.stride);
            if next[number] > last {
                cold_path();
                (next[number], lane.seen[slot(last)]) = (last, (last - 1) as u16);
            }
        }
    }
    for (number, lane) in lanes.iter_mut().enumerate() {
        (lane.next, lane.count) = (next[number], counts[number]);
    }
}

/// How many of 32 bytes are equal from the start.
#[inline(always)]
fn common_bytes<S: Simd>(simd: S, left: &[u8], right: &[u8]) -> usize {
    (u8x32::from_slice(simd, left).simd_eq(u8x32::from_slice(simd, right)).to_bitmask() as u32).trailing_ones() as usize
}

impl Lane {
    fn start(&mut self, start: usize, end: usize) {
        (self.next, self.stride, self.done, self.end, self.written) = (start + 1, 1, start, end, 0);
        self.seen.fill(start as u16);
        // A copy saves a byte or more. A literal of over 60 bytes loses up to five, and a shorter one loses one.
        let room = (end - start) * 7 / 6 + 2 * SHORT_LITERAL;
        self.encoded.resize(self.encoded.len().max(room), 0);
    }

    /// Encodes those that end by `limit`, with the literals before them. The input has a copy's length after `limit`.
    #[inline(always)]
    fn encode_repeats(&mut self, input: &[u8], limit: usize) {
        let is_within = |&at: &usize| self.starts[at] as usize + self.lens[at] as usize <= limit;
        let count = (0..self.count.min(ROUND)).rfind(is_within).map_or(0, |last| last + 1);
        let mut copies = [0; ROUND];
        for ((copy, &len), offset) in copies[..count].iter_mut().zip(&self.lens).zip(&self.offsets) {
            let offset = offset.wrapping_neg();
            let near = 1 | len.wrapping_sub(4) << 2 | offset >> 8 << 5 | (offset & 0xff) << 8;
            *copy =
                select_unpredictable((len < 12) & (offset < 2048), near, 2 | len.wrapping_sub(1) << 2 | offset << 8);
        }
        let (mut done, mut written, out) = (self.done, self.written, &mut self.encoded[..]);
        for ((&copy, &start), &len) in copies[..count].iter().zip(&self.starts).zip(&self.lens) {
            let gap = start as usize - done;
            if gap <= SHORT_LITERAL {
                // SAFETY: `done` is before `limit`, and `start` left room for the worst case.
                let (from, to) = unsafe {
                    (
                        input.get_unchecked(done..done + SHORT_LITERAL),
                        out.get_unchecked_mut(written..written + 1 + SHORT_LITERAL),
                    )
                };
                to[0] = (gap as u8).wrapping_sub(1) << 2;
                to[1..].copy_from_slice(from);
                written += gap + usize::from(gap > 0);
            } else {
                cold_path();
                written += literal(&input[done..start as usize], &mut out[written..]);
            }
            // SAFETY: as above.
            unsafe { out.get_unchecked_mut(written..written + 4) }.copy_from_slice(&copy.to_le_bytes());
            // The kind of a copy is also the number of bytes after its tag.
            (done, written) = ((start + len) as usize, written + 1 + (copy & 3) as usize);
        }
        (self.done, self.written) = (done, written);
    }
}

/// What comes before a literal, and how many bytes that is. An empty one is left out.
fn literal_head(len: usize) -> ([u8; 8], usize) {
    let Some(last) = (len as u64).checked_sub(1) else { return ([0; 8], 0) };
    let bytes = if last < 60 { 0 } else { last.ilog2() as usize / 8 + 1 };
    let head = if bytes == 0 { last << 2 } else { (59 + bytes as u64) << 2 | last << 8 };
    (head.to_le_bytes(), 1 + bytes)
}

/// Gives the number of bytes written.
fn literal(bytes: &[u8], out: &mut [u8]) -> usize {
    let (head, size) = literal_head(bytes.len());
    out[..head.len()].copy_from_slice(&head);
    out[size..][..bytes.len()].copy_from_slice(bytes);
    size + bytes.len()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::formats::parquet::snappy::tests::compressible;
    use crate::vector::testing::simd_levels;

    #[test]
    fn the_library_decompresses_what_every_level_compresses() {
        let (mut random, mut compressor) = (fastrand::Rng::with_seed(1), Compressor::default());
        let (mut ours, mut theirs) = (0, 0);
        for round in 0..120 {
            let mut plain = compressible(&mut random);
            let len = plain.len();
            match round % 6 {
                0 => plain.fill(7),
                1 => plain[random.usize(..len)..].fill_with(|| random.u8(..)),
                2 => plain.truncate(random.usize(..700)),
                3 => (REACH..len).for_each(|at| plain[at] = plain[at - REACH]),
                _ => {}
            }
            let mut best = Vec::new();
            compressor.compress(&plain, &mut best);
            assert!(snap::raw::Decoder::new().decompress_vec(&best).unwrap() == plain);
            for level in simd_levels() {
                let mut stored = Vec::new();
                compressor.compress_at(level, &plain, &mut stored);
                assert!(stored == best);
            }
            (ours, theirs) =
                (ours + best.len(), theirs + snap::raw::Encoder::new().compress_vec(&plain).unwrap().len());
        }
        assert!(ours < theirs * 5 / 4, "{ours} bytes, and {theirs} in the library");
    }
}
