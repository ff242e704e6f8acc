//! Snappy decompression.
//!
//! Each element says where the next one starts, so a plain decoder spends its time waiting for loads and recovering
//! from mispredicted branches. Ours first works out, with vector instructions, how long a step would be from each byte
//! of the input. A step is a short literal, if there is one, and the copy after it, and takes no branch.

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
    if fearless_simd::Level::new().as_avx2().is_some() {
        // SAFETY: the processor has AVX2.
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

    use bytemuck::cast;

    use super::{Element, varint};

    /// The longest literal or copy that moves as one vector.
    const SHORT: usize = 16;
    /// How many bytes of input are measured at once.
    const WINDOW: usize = 1024;
    /// More than a step reads or writes: a short literal, and then a literal or a copy of up to 64 bytes.
    const MARGIN: usize = 96;

    /// For each tag, which bits of the next two bytes belong to a copy's offset, and the bits of it that the tag holds.
    static OFFSETS: [[u32; 2]; 256] = {
        let (mut offsets, mut tag) = ([[0; 2]; 256], 0);
        while tag < 256 {
            offsets[tag as usize] = match tag & 3 {
                1 => [0xff, tag >> 5 << 8],
                2 => [0xffff, 0],
                _ => [0, 0],
            };
            tag += 1;
        }
        offsets
    };

    /// For each byte of a window, what a step that starts there would be.
    #[repr(C, align(32))]
    struct Steps {
        /// The bytes of input that it takes, if its second element is a copy with an offset of one or two bytes.
        size: [u8; WINDOW],
        /// Zero if it does not start with a short literal.
        literal_size: [u8; WINDOW],
        /// The bytes of output, which is never zero.
        len: [u8; WINDOW],
    }

    impl Steps {
        /// Measures all but the last [`MARGIN`] bytes of `input`, or a window of them. Gives how many it did.
        #[inline]
        #[target_feature(enable = "avx2")]
        fn measure(&mut self, input: &[u8]) -> usize {
            let count = input.len().saturating_sub(MARGIN).min(WINDOW);
            let (all, lanes) = (_mm256_set1_epi8, cast(std::array::from_fn::<_, 32, _>(|at| at as u8 % 16)));
            for at in (0..count).step_by(32) {
                let bytes: &[u8; 64] = input[at..at + 64].try_into().unwrap();
                let load = |from: usize| cast::<[u8; 32], __m256i>(bytes[from..from + 32].try_into().unwrap());
                let tags = load(0);
                let is_literal = _mm256_cmpeq_epi8(_mm256_and_si256(tags, all(0xc3_u8 as i8)), all(0));
                let last = _mm256_and_si256(_mm256_srli_epi16::<2>(tags), all(15));
                // The tag after a literal is in one of the next two vectors. A shuffle gives zero for a negative index.
                let index = _mm256_add_epi8(last, lanes);
                let near = _mm256_shuffle_epi8(load(2), _mm256_add_epi8(index, all(0x70)));
                let far = _mm256_shuffle_epi8(load(18), _mm256_sub_epi8(index, all(16)));
                let copy_tags = _mm256_blendv_epi8(tags, _mm256_or_si256(near, far), is_literal);
                let literal_len = _mm256_and_si256(_mm256_add_epi8(last, all(1)), is_literal);
                let literal_size = _mm256_sub_epi8(literal_len, is_literal);
                let kind = _mm256_and_si256(copy_tags, all(3));
                let copy_size = _mm256_add_epi8(kind, all(1));
                let by_kind = |table: [u8; 4]| _mm256_shuffle_epi8(_mm256_set1_epi32(cast(table)), kind);
                let len_bits = _mm256_and_si256(_mm256_srli_epi16::<2>(copy_tags), by_kind([63, 7, 63, 63]));
                let copy_len = _mm256_add_epi8(len_bits, by_kind([1, 4, 1, 1]));
                self.size.as_chunks_mut::<32>().0[at / 32] = cast(_mm256_add_epi8(literal_size, copy_size));
                self.literal_size.as_chunks_mut::<32>().0[at / 32] = cast(literal_size);
                self.len.as_chunks_mut::<32>().0[at / 32] = cast(_mm256_add_epi8(literal_len, copy_len));
            }
            count
        }
    }

    #[target_feature(enable = "avx2")]
    pub fn decompress(mut input: &[u8], output: &mut [u8]) -> Option<()> {
        if varint(&mut input)? != output.len() as u64 {
            return None;
        }
        let mut steps = Steps { size: [0; WINDOW], literal_size: [0; WINDOW], len: [0; WINDOW] };
        let mut written = 0;
        while !input.is_empty() {
            let (count, mut read) = (steps.measure(input), 0);
            loop {
                // SAFETY: `count` is what `measure` gave for this input.
                (read, written) = unsafe { take_steps(&steps, count, input, read, output, written) };
                if read < count || count == 0 {
                    let element = Element::read(&input[read..])?;
                    written += decode_any(&element, &input[read..], output, written)?;
                    read += element.size;
                }
                if read >= count {
                    break;
                }
            }
            input = &input[read..];
        }
        (written == output.len()).then_some(())
    }

    /// Decodes from `read` and `written` on, up to the end of the window, the margin of the output, or an unusual
    /// element. Gives the place where it stopped.
    ///
    /// # Safety
    /// `steps` must have measured `count` bytes of `input`.
    #[inline(never)]
    #[target_feature(enable = "avx2")]
    unsafe fn take_steps(
        steps: &Steps,
        count: usize,
        input: &[u8],
        read: usize,
        output: &mut [u8],
        mut written: usize,
    ) -> (usize, usize) {
        let (limit, output) = (output.len().saturating_sub(MARGIN), output.as_mut_ptr());
        let literal_sizes: __m128i = cast(std::array::from_fn::<_, 16, _>(|at| at as u8 + 1));
        // SAFETY: both have a margin left at the start of a step, and no copy starts before the output.
        unsafe {
            let load = |from: *const u8| _mm_loadu_si128(from.cast());
            let store = |at: usize, bytes| _mm_storeu_si128(output.add(at).cast(), bytes);
            let (first, mut read) = (input.as_ptr(), read);
            while read < count && written < limit {
                // The next step waits for this load alone, so it must not sink below the others.
                let size = usize::from(steps.size.as_ptr().add(read).read_volatile());
                let (literal, literal_size) = (load(first.add(read + 1)), steps.literal_size.get_unchecked(read));
                let second = first.add(read).add(usize::from(*literal_size));
                let (tag, trailer) = (usize::from(*second), second.add(1).cast::<u16>().read_unaligned());
                let offset = ((u32::from(trailer) & OFFSETS[tag][0]) + OFFSETS[tag][1]) as usize;
                let len = usize::from(*steps.len.get_unchecked(read));
                if len <= SHORT
                    && len <= offset
                    && let Some(from) = written.checked_sub(offset)
                {
                    // One store for both, since an unaligned store is the dearest part of a step.
                    let is_literal = _mm_cmpgt_epi8(_mm_set1_epi8(*literal_size as i8), literal_sizes);
                    store(written, _mm_blendv_epi8(load(output.add(from)), literal, is_literal));
                    (read, written) = (read + size, written + len);
                    continue;
                }
                std::hint::cold_path();
                store(written, literal);
                let literal_len = usize::from(literal_size.saturating_sub(1));
                let (middle, len) = (written + literal_len, len - literal_len);
                read += usize::from(*literal_size);
                let (from, size) = match tag & 3 {
                    0 if len <= 60 => (second.add(1), 1 + len),
                    kind if (len.min(SHORT)..=middle).contains(&offset) => {
                        (output.add(middle - offset).cast_const(), 1 + kind)
                    }
                    _ => return (read, middle),
                };
                let move_vector = |index: usize| store(middle + index * SHORT, load(from.add(index * SHORT)));
                (0..2).for_each(move_vector);
                if len > 2 * SHORT {
                    (2..4).for_each(move_vector);
                }
                (read, written) = (read + size, middle + len);
            }
            (read, written)
        }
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
            Some(offset) if output.len() - end >= SHORT => {
                // Where the copy overlaps itself, each move doubles the pattern, until that fills a vector.
                let (mut distance, mut to) = (offset, written);
                while to < end {
                    output.copy_within(to - distance..to - distance + SHORT, to);
                    to += distance.min(SHORT);
                    distance *= if distance < SHORT { 2 } else { 1 };
                }
            }
            Some(offset) => (written..end).for_each(|at| output[at] = output[at - offset]),
        }
        Some(len)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Literals and repeats of all lengths and distances, mostly short ones.
    fn compressible(random: &mut fastrand::Rng) -> Vec<u8> {
        let (mut bytes, len, longest) = (Vec::new(), 1 << random.u32(..15), 2 << random.u32(..8));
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
        for round in 0..1500 {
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
