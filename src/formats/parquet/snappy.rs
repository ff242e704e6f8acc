//! Snappy decompression.
//!
//! Each element says where the next one starts, so a plain decoder spends its time waiting for loads and recovering
//! from mispredicted branches. Ours first works out, with vector instructions, how long a step would be from each byte
//! of the input. A step is a short literal, if there is one, and the copy after it, and takes no branch.
//! Knowing where each pair of steps ends halves the waiting again.

use std::ops::Range;

use super::thrift::varint;

/// Where the output lies in the input, if it was stored as it is.
pub fn lone_literal(input: &[u8], len: usize) -> Option<Range<usize>> {
    let mut rest = input;
    let (declared, element) = (varint(&mut rest)?, Element::read(rest)?);
    let is_whole = element.offset.is_none() && element.len == len && element.size == rest.len();
    (is_whole && declared == len as u64).then(|| input.len() - len..input.len())
}

/// Fills `output` exactly, or gives `None` if the input is damaged.
#[cfg_attr(target_arch = "x86_64", expect(unsafe_code, reason = "it calls code for AVX2"))]
pub fn decompress(input: &[u8], output: &mut [u8]) -> Option<()> {
    #[cfg(target_arch = "x86_64")]
    if crate::vector::simd_level().as_avx2().is_some() {
        // SAFETY: that level includes BMI1.
        return unsafe { avx2::decompress(input, output) };
    }
    (snap::raw::Decoder::new().decompress(input, output).ok()? == output.len()).then_some(())
}

/// A literal or a copy.
struct Element {
    /// Its bytes in the input.
    size: usize,
    len: usize,
    /// How far back a copy starts.
    offset: Option<usize>,
}

impl Element {
    #[inline(always)]
    fn read(input: &[u8]) -> Option<Element> {
        let tag = usize::from(*input.first()?);
        let number =
            |bytes: usize| Some(input.get(1..=bytes)?.iter().rev().fold(0, |high, &low| high << 8 | usize::from(low)));
        let len = (tag >> 2) + 1;
        Some(match tag & 3 {
            0 if len <= 60 => Element { size: 1 + len, len, offset: None },
            0 => number(len - 60).map(|last| Element { size: len - 58 + last, len: last + 1, offset: None })?,
            1 => Element { size: 2, len: 4 + (tag >> 2 & 7), offset: Some(tag >> 5 << 8 | number(1)?) },
            2 => Element { size: 3, len, offset: Some(number(2)?) },
            _ => Element { size: 5, len, offset: Some(number(4)?) },
        })
    }
}

#[cfg(target_arch = "x86_64")]
#[expect(unsafe_code, reason = "the inner loop moves whole vectors, and checks its bounds once for each step")]
mod avx2 {
    use std::arch::x86_64::*;
    use std::mem::offset_of;

    use bytemuck::cast;

    use super::{Element, varint};

    /// A quick step moves one or two vectors of this size.
    const VECTOR: usize = 16;
    /// After a window with so many steps that would have needed two, so many windows move two.
    const LONG_STEPS: usize = 28;
    const WIDE_WINDOWS: usize = 32;
    /// How many bytes of input steps may start in, after one measuring.
    const WINDOW: usize = 1536;
    /// How many more are measured, for the second step of a pair, and how many more are needed to measure those.
    const OVERLAP: usize = 64;
    const LOOK_AHEAD: usize = 64;
    /// More than a pair of steps writes: a quick one, a short literal, and then a literal or a copy of up to 64 bytes.
    const MARGIN: usize = 128;

    /// For each tag, the bits of the next two bytes that belong to a copy's offset, and what to add to their complement
    /// to get the offset negated. For any other element, that gives zero.
    static OFFSETS: [[isize; 256]; 2] = {
        let (mut offsets, mut tag) = ([[0; 256]; 2], 0);
        while tag < 256 {
            (offsets[0][tag], offsets[1][tag]) = match tag & 3 {
                1 => (0xff, -0xff - (tag >> 5 << 8) as isize),
                2 => (0xffff, -0xffff),
                _ => (0, 0),
            };
            tag += 1;
        }
        offsets
    };

    /// For each offset from 1 to a vector's length, the shuffles that repeat so many bytes for the longest copy.
    static PATTERNS: [[[u8; VECTOR]; 4]; VECTOR] = {
        let (mut patterns, mut at) = ([[[0; VECTOR]; 4]; VECTOR], 0);
        while at < VECTOR * 64 {
            patterns[at / 64][at / VECTOR % 4][at % VECTOR] = (at % 64 % (at / 64 + 1)) as u8;
            at += 1;
        }
        patterns
    };

    type Measures = [u8; WINDOW + OVERLAP];

    /// For each byte of some input, what a step that starts there would be. One pointer reaches it all.
    #[repr(C, align(32))]
    struct Window {
        input: [u8; WINDOW + OVERLAP + LOOK_AHEAD],
        /// The bytes of input that it takes, if it ends in a copy with an offset of one or two bytes.
        size: Measures,
        /// The same with the step after it, if both are quick.
        pair_size: Measures,
        /// Zero if it does not start with a short literal.
        literal_size: Measures,
        /// The tag after that literal, or zero if the two are too long for a quick step.
        copy_tag: Measures,
        /// The bytes of output, negated, which is never zero.
        negated_len: Measures,
    }

    #[inline]
    #[target_feature(enable = "avx2")]
    fn load(bytes: &[u8; 64], from: usize) -> __m256i {
        cast::<[u8; 32], _>(bytes[from..from + 32].try_into().unwrap())
    }

    /// For each of the first 32 bytes, the one that is two bytes on and then `further`, which is up to 16.
    #[inline]
    #[target_feature(enable = "avx2")]
    fn ahead(bytes: &[u8; 64], further: __m256i) -> __m256i {
        let index = _mm256_add_epi8(further, cast(std::array::from_fn::<_, 32, _>(|at| at as u8 % 16)));
        // A shuffle reaches 16 bytes, and gives zero for a negative index.
        let near = _mm256_shuffle_epi8(load(bytes, 2), _mm256_add_epi8(index, _mm256_set1_epi8(0x70)));
        _mm256_or_si256(near, _mm256_shuffle_epi8(load(bytes, 18), _mm256_sub_epi8(index, _mm256_set1_epi8(16))))
    }

    impl Window {
        /// Measures the start of `input` for quick steps of up to `limit` bytes, and gives the number of bytes in which steps may start.
        #[inline]
        #[target_feature(enable = "avx2")]
        fn measure(&mut self, input: &[u8], limit: i8) -> usize {
            let vectors = input.len().saturating_sub(OVERLAP + LOOK_AHEAD).min(WINDOW) / 32;
            // Nothing is gained for a long literal.
            if vectors == 0 || input[0] & 0xf3 == 0xf0 {
                return 0;
            }
            let (all, measured) = (_mm256_set1_epi8, vectors * 32 + OVERLAP);
            let input = &input[..measured + LOOK_AHEAD];
            for index in 0..measured / 32 {
                let bytes: &[u8; 64] = input[index * 32..][..64].try_into().unwrap();
                let store = |to: &mut [u8], vector| to.as_chunks_mut::<32>().0[index] = cast::<__m256i, _>(vector);
                let tags = load(bytes, 0);
                let is_literal = _mm256_cmpeq_epi8(_mm256_and_si256(tags, all(0xc3_u8 as i8)), all(0));
                let last = _mm256_and_si256(_mm256_srli_epi16::<2>(tags), all(15));
                let copy_tags = _mm256_blendv_epi8(tags, ahead(bytes, last), is_literal);
                let literal_len = _mm256_and_si256(_mm256_add_epi8(last, all(1)), is_literal);
                let literal_size = _mm256_sub_epi8(literal_len, is_literal);
                let kind = _mm256_and_si256(copy_tags, all(3));
                let by_kind = |table: [i8; 4]| _mm256_shuffle_epi8(_mm256_set1_epi32(cast(table)), kind);
                let len_bits = _mm256_and_si256(_mm256_srli_epi16::<2>(copy_tags), by_kind([63, 7, 63, 63]));
                let negated_len = _mm256_sub_epi8(_mm256_sub_epi8(by_kind([-1, -4, -1, -1]), literal_len), len_bits);
                // The size of a quick step must stay within the reach of `ahead`.
                let longest = _mm256_min_epi8(negated_len, _mm256_sub_epi8(all(15 - limit), literal_size));
                let is_short = _mm256_cmpgt_epi8(longest, all(-1 - limit));
                store(&mut self.input, tags);
                store(&mut self.size, _mm256_add_epi8(literal_size, _mm256_add_epi8(kind, all(1))));
                store(&mut self.literal_size, literal_size);
                store(&mut self.copy_tag, _mm256_and_si256(copy_tags, is_short));
                store(&mut self.negated_len, negated_len);
            }
            self.input[measured..][..LOOK_AHEAD].copy_from_slice(&input[measured..]);
            for index in 0..vectors {
                let sizes: &[u8; 64] = self.size[index * 32..][..64].try_into().unwrap();
                let next = ahead(sizes, _mm256_sub_epi8(load(sizes, 0), all(2)));
                self.pair_size.as_chunks_mut::<32>().0[index] = cast(_mm256_add_epi8(load(sizes, 0), next));
            }
            vectors * 32
        }

        /// Decodes from `read` and `written` on, until it reaches `count`, the margin of the output or an unusual
        /// element, and gives the place where it stopped. A quick step writes `LIMIT` bytes.
        ///
        /// # Safety
        /// `count` must be no more than `measure` gave for `LIMIT`. The output must have a margin, and `LIMIT / 2` bytes
        /// for each from `read` to `count`. Unless `IS_EARLY`, no two-byte offset may reach before the output.
        #[inline(never)]
        #[target_feature(enable = "avx2,bmi1")]
        unsafe fn take_steps<const LIMIT: usize, const IS_EARLY: bool>(
            &self,
            read: usize,
            count: usize,
            output: &mut [u8],
            written: usize,
            long_steps: &mut usize,
        ) -> (usize, usize) {
            let literal_sizes: __m128i = cast(std::array::from_fn::<_, 16, _>(|at| at as u8 + 1));
            let (first, output) = (std::ptr::from_ref(self).cast::<u8>(), output.as_mut_ptr_range());
            // SAFETY: a quick step reads two bytes or more and writes at most `LIMIT`, so the promise on the output
            // lasts. After any other step it is checked. No copy starts before the output.
            unsafe {
                let load = |from: *const u8| _mm_loadu_si128(from.cast());
                let store = |to: *mut u8, bytes| _mm_storeu_si128(to.cast(), bytes);
                // These loads are volatile so that each stays where it is: the next pair waits for `pair_size` alone.
                let measure = |step: *const u8, offset: usize| step.add(offset).read_volatile();
                let negated_offset = |step: *const u8, tag: u8| {
                    let second = step.add(measure(step, offset_of!(Window, literal_size)).into());
                    let trailer = second.add(1).cast::<u16>().read_unaligned() as isize;
                    (!trailer & OFFSETS[0][usize::from(tag)]) + OFFSETS[1][usize::from(tag)]
                };
                let quick_step = |step: *const u8, write: &mut *mut u8| {
                    let back = negated_offset(step, *step.add(offset_of!(Window, copy_tag)));
                    let negated_len = isize::from(*step.add(offset_of!(Window, negated_len)) as i8);
                    if back > negated_len || (IS_EARLY && back < output.start.offset_from(*write)) {
                        std::hint::cold_path();
                        return false;
                    }
                    // One store for both, since an unaligned store is the dearest part of a step.
                    let literal_size = _mm_set1_epi8(*step.add(offset_of!(Window, literal_size)) as i8);
                    let is_literal = _mm_cmpgt_epi8(literal_size, literal_sizes);
                    let more = (LIMIT > VECTOR).then(|| load(write.offset(back).add(VECTOR)));
                    store(*write, _mm_blendv_epi8(load(write.offset(back)), load(step.add(1)), is_literal));
                    if let Some(more) = more {
                        store(write.add(VECTOR), more);
                    }
                    *write = write.offset(-negated_len);
                    true
                };
                let (mut step, end, mut write) = (first.add(read), first.add(count), output.start.add(written));
                while step < end {
                    let pair_size = measure(step, offset_of!(Window, pair_size));
                    if quick_step(step, &mut write) {
                        let second = step.add(measure(step, offset_of!(Window, size)).into());
                        if quick_step(second, &mut write) {
                            step = step.add(pair_size.into());
                            continue;
                        }
                        step = second;
                    }
                    let literal_size = usize::from(measure(step, offset_of!(Window, literal_size)));
                    let (second, middle) = (step.add(literal_size), write.add(literal_size.saturating_sub(1)));
                    let after = write.add(measure(step, offset_of!(Window, negated_len)).wrapping_neg().into());
                    let (len, back) = (after.offset_from_unsigned(middle), negated_offset(step, *second));
                    store(write, load(step.add(1)));
                    *long_steps += usize::from((VECTOR + 1..=2 * VECTOR).contains(&after.offset_from_unsigned(write)));
                    let move_from = |from: *const u8| {
                        let move_vector = |at: usize| store(middle.add(at * VECTOR), load(from.add(at * VECTOR)));
                        (0..2).for_each(move_vector);
                        if len > 2 * VECTOR {
                            (2..4).for_each(move_vector);
                        }
                    };
                    let mut size = 1 + usize::from(*second & 3);
                    if size == 1 && len <= 60 {
                        size += len;
                        move_from(second.add(1));
                    } else if !(output.start.offset_from(middle)..0).contains(&back) {
                        (step, write) = (second, middle);
                        break;
                    } else if let Some(shuffles) = PATTERNS.get(!back as usize) {
                        let pattern = load(middle.offset(back));
                        for (at, &shuffle) in shuffles.iter().enumerate() {
                            store(middle.add(at * VECTOR), _mm_shuffle_epi8(pattern, cast(shuffle)));
                        }
                    } else {
                        move_from(middle.offset(back));
                    }
                    (step, write) = (second.add(size), after);
                    if output.end.offset_from(write) < end.offset_from(step) * (LIMIT / 2) as isize + MARGIN as isize {
                        break;
                    }
                }
                (step.offset_from_unsigned(first), write.offset_from_unsigned(output.start))
            }
        }
    }

    #[target_feature(enable = "avx2,bmi1")]
    pub fn decompress(mut input: &[u8], output: &mut [u8]) -> Option<()> {
        if varint(&mut input)? != output.len() as u64 {
            return None;
        }
        let ([size, pair_size, literal_size, copy_tag, negated_len], mut written) = ([[0; _]; _], 0);
        let mut window = Window { input: [0; _], size, pair_size, literal_size, copy_tag, negated_len };
        let mut wide_windows = 0usize;
        while !input.is_empty() {
            let limit = if wide_windows > 0 { 2 * VECTOR } else { VECTOR };
            let (count, mut read, mut long_steps) = (window.measure(input, limit as i8), 0, 0);
            while read < count.max(1) {
                let end = count.min(read + (output.len() - written).saturating_sub(MARGIN) / (limit / 2));
                let take_steps = match (limit, written) {
                    (VECTOR, ..=0xffff) => Window::take_steps::<VECTOR, true>,
                    (VECTOR, _) => Window::take_steps::<VECTOR, false>,
                    (_, ..=0xffff) => Window::take_steps::<{ 2 * VECTOR }, true>,
                    _ => Window::take_steps::<{ 2 * VECTOR }, false>,
                };
                // SAFETY: `end` is within what was measured, and leaves the room that the steps need.
                (read, written) = unsafe { take_steps(&window, read, end, output, written, &mut long_steps) };
                if read < count.max(1) {
                    let element = Element::read(&input[read..])?;
                    written += decode_any(&element, &input[read..], output, written)?;
                    read += element.size;
                }
            }
            wide_windows = if long_steps >= LONG_STEPS { WIDE_WINDOWS } else { wide_windows.saturating_sub(1) };
            input = &input[read..];
        }
        (written == output.len()).then_some(())
    }

    /// Decodes the element at the start of `input`, and gives its length.
    #[inline(always)]
    fn decode_any(
        &Element { size, len, offset }: &Element,
        input: &[u8],
        output: &mut [u8],
        written: usize,
    ) -> Option<usize> {
        let end = written + output.get(written..written + len)?.len();
        match offset {
            None => output[written..end].copy_from_slice(input.get(size - len..size)?),
            Some(offset) if offset == 0 || offset > written => return None,
            Some(offset) if output.len() - end >= VECTOR => {
                // Where the copy overlaps itself, each move doubles the pattern, until that fills a vector.
                let (mut distance, mut to) = (offset, written);
                while to < end {
                    output.copy_within(to - distance..to - distance + VECTOR, to);
                    to += distance.min(VECTOR);
                    distance *= if distance < VECTOR { 2 } else { 1 };
                }
            }
            Some(offset) => (written..end).for_each(|at| output[at] = output[at - offset]),
        }
        Some(len)
    }
}

#[cfg(test)]
pub mod tests {
    use super::*;

    /// Literals and repeats of all lengths and distances, mostly short ones.
    pub fn compressible(random: &mut fastrand::Rng) -> Vec<u8> {
        let (mut bytes, len, longest) = (Vec::new(), 1 << random.u32(..18), 2 << random.u32(..8));
        while bytes.len() < len {
            bytes.extend((0..random.usize(1..longest)).map(|_| random.u8(..)));
            for _ in 0..random.usize(..3) {
                let reach = bytes.len().min(1 << random.u32(..14));
                let offset = random.usize(1..=reach);
                (0..random.usize(4..4 + longest)).for_each(|_| bytes.push(bytes[bytes.len() - offset]));
            }
        }
        bytes
    }

    #[test]
    fn sound_and_damaged_input_decodes_as_in_the_library() {
        let mut random = fastrand::Rng::with_seed(1);
        for round in 0..600 {
            let plain = compressible(&mut random);
            let mut stored = snap::raw::Encoder::new().compress_vec(&plain).unwrap();
            let at = random.usize(..stored.len());
            match round % 4 {
                0 => stored.truncate(at),
                1 => stored[at] = random.u8(..),
                _ => {}
            }
            let (mut expected, mut output) = (vec![0; plain.len()], vec![7; plain.len() + 200]);
            let is_sound = snap::raw::Decoder::new().decompress(&stored, &mut expected) == Ok(plain.len());
            assert_eq!(decompress(&stored, &mut output[100..100 + plain.len()]).is_some(), is_sound);
            assert!(!is_sound || output[100..100 + plain.len()] == expected);
            assert!(output[..100] == [7; 100] && output[100 + plain.len()..] == [7; 100]);
            if let Some(range) = lone_literal(&stored, plain.len()) {
                assert!(is_sound && stored[range] == expected);
            }
        }
    }
}
