//! The inner loops over 32-bit codes, in AVX2 and in a portable form.

#![expect(unsafe_code, reason = "vector loads and stores that overrun into padding and spare capacity")]

/// How many values a kernel may write after those that it keeps.
pub const OVERRUN: usize = 32;

/// The instructions to use. Holding one that says AVX2 proves that the processor has it.
#[derive(Clone, Copy)]
pub struct Kernels {
    #[cfg_attr(not(target_arch = "x86_64"), expect(dead_code))]
    has_avx2: bool,
}

/// Values of `width` bits, at most 32, in bytes that are padded.
#[derive(Clone, Copy)]
pub struct Packed<'a> {
    pub bytes: &'a [u8],
    pub width: usize,
    /// The width, or zero for one value that repeats.
    pub stride: usize,
}

impl Packed<'_> {
    #[inline(always)]
    pub fn value(self, index: usize) -> u32 {
        let bit = index * self.stride;
        let word = u64::from_le_bytes(self.bytes[bit / 8..bit / 8 + 8].try_into().unwrap());
        (word >> (bit % 8) & ((1 << self.width) - 1)) as u32
    }
}

#[inline(always)]
fn is_set(bits: &[u8], index: usize) -> bool {
    bits[index / 8] >> (index % 8) & 1 == 1
}

#[inline(always)]
fn deposit_with(bits: &[u64], mask: &mut [u64], deposit: impl Fn(u64, u64) -> u64) {
    let mut used = 0;
    for word in mask {
        let pair = u128::from(bits[(used / 64 + 1).min(bits.len() - 1)]) << 64 | u128::from(bits[used / 64]);
        (*word, used) = (deposit((pair >> (used % 64)) as u64, *word), used + word.count_ones() as usize);
    }
}

/// Converts the slot at each position. Checking them all first lets the loop be unrolled.
#[inline(always)]
pub fn gather<S: Copy, T>(slots: &[S], positions: &[u32], convert: impl Fn(S) -> T) -> Vec<T> {
    assert!(positions.is_empty() || (Kernels::best().highest(positions) as usize) < slots.len());
    let mut values = Vec::with_capacity(positions.len());
    for (value, &position) in values.spare_capacity_mut().iter_mut().zip(positions) {
        // SAFETY: no position is past the last slot.
        value.write(convert(unsafe { *slots.get_unchecked(position as usize) }));
    }
    // SAFETY: a value was written for each position.
    unsafe { values.set_len(positions.len()) };
    values
}

impl Kernels {
    #[inline(always)]
    pub fn best() -> Kernels {
        #[cfg(target_arch = "x86_64")]
        return Kernels { has_avx2: crate::vector::simd_level().as_avx2().is_some() };
        #[cfg(not(target_arch = "x86_64"))]
        Kernels { has_avx2: false }
    }

    /// Appends `count` values, from the one at `first` on.
    #[inline(always)]
    pub fn unpack(self, mut packed: Packed, first: usize, mut count: usize, out: &mut Vec<u32>) {
        #[cfg(target_arch = "x86_64")]
        if self.has_avx2 && packed.width <= avx2::MAX_WIDTH {
            if first > 0 {
                let head = (first.wrapping_neg() % 8).min(count);
                (first..first + head).for_each(|index| out.push(packed.value(index)));
                (packed.bytes, count) = (&packed.bytes[(first + head) / 8 * packed.stride..], count - head);
            }
            // SAFETY: the processor has AVX2.
            return unsafe { avx2::unpack(packed, count, out) };
        }
        out.extend((first..first + count).map(|index| packed.value(index)));
    }

    /// Keeps, of the codes from `start` on, those whose bit is set. Bits past the last code must be clear.
    pub fn compress(self, codes: &mut Vec<u32>, start: usize, bits: &[u8]) {
        #[cfg(target_arch = "x86_64")]
        if self.has_avx2 {
            // SAFETY: the processor has AVX2.
            return unsafe { avx2::compress(codes, start, bits) };
        }
        let mut kept = start;
        for index in 0..codes.len() - start {
            codes[kept] = codes[start + index];
            kept += usize::from(is_set(bits, index));
        }
        codes.truncate(kept);
    }

    /// Appends `count` codes: the next of `present` where a bit is set, and `absent` elsewhere. `present` must hold
    /// eight more than are used, and bits past `count` must be clear.
    pub fn spread(self, present: &[u32], bits: &[u8], count: usize, absent: u32, out: &mut Vec<u32>) {
        #[cfg(target_arch = "x86_64")]
        if self.has_avx2 {
            // SAFETY: the processor has AVX2.
            return unsafe { avx2::spread(present, bits, count, absent, out) };
        }
        let mut next = 0;
        out.extend((0..count).map(|index| {
            let code = std::hint::select_unpredictable(is_set(bits, index), present[next], absent);
            next += usize::from(is_set(bits, index));
            code
        }));
    }

    /// Replaces each set bit of `mask` by the next of `bits`, which has more than enough.
    pub fn deposit(self, bits: &[u64], mask: &mut [u64]) {
        #[cfg(target_arch = "x86_64")]
        if self.has_avx2 {
            // SAFETY: that level includes BMI2.
            return unsafe { avx2::deposit(bits, mask) };
        }
        deposit_with(bits, mask, |mut source, mut places| {
            let mut word = 0;
            while places != 0 {
                word |= (source & 1) << places.trailing_zeros();
                (source, places) = (source >> 1, places & (places - 1));
            }
            word
        });
    }

    /// For each code, its bit of `table`.
    pub fn look_up(self, table: &BitTable, codes: &[u32]) -> Vec<u8> {
        let ((groups, rest), flags) = (codes.as_chunks::<8>(), &table.flags[..]);
        let mut bits = vec![0; codes.len().div_ceil(8)];
        bits[groups.len()..].fill(rest.iter().rev().fold(0, |byte, &code| byte << 1 | flags[code as usize]));
        #[cfg(target_arch = "x86_64")]
        if let (Some(words), true) = (table.short, self.has_avx2) {
            // SAFETY: the processor has AVX2.
            unsafe { avx2::look_up(words, groups, &mut bits) };
            return bits;
        }
        // Plain loads beat the gather instruction on many processors.
        assert!((self.highest(codes) as usize) < flags.len());
        for (byte, group) in bits.iter_mut().zip(groups) {
            // SAFETY: no code is past the last flag.
            *byte = group.iter().rev().fold(0, |byte, &code| byte * 2 + unsafe { flags.get_unchecked(code as usize) });
        }
        bits
    }

    pub fn highest(self, codes: &[u32]) -> u32 {
        #[cfg(target_arch = "x86_64")]
        if self.has_avx2 {
            // SAFETY: the processor has AVX2.
            return unsafe { avx2::highest(codes) };
        }
        codes.iter().copied().max().unwrap_or(0)
    }
}

/// A bit for each code.
#[derive(Clone)]
pub struct BitTable {
    /// Each is zero or one.
    flags: Vec<u8>,
    /// The same bits, if they fit in a register.
    short: Option<[u32; 8]>,
}

impl BitTable {
    pub fn new(bytes: &[u8], len: usize) -> BitTable {
        // The first product copies the byte eight times, and the sum carries each copy's own bit to its top.
        let spread = |byte: u8| {
            (((u64::from(byte) * 0x0101_0101_0101_0101) & 0x8040_2010_0804_0201) + 0x7f7f_7f7f_7f7f_7f7f) >> 7
        };
        let flags: Vec<_> = bytes.iter().map(|&byte| (spread(byte) & 0x0101_0101_0101_0101).to_le_bytes()).collect();
        let word = |index: usize| {
            u32::from_le_bytes(std::array::from_fn(|at| bytes.get(index * 4 + at).map_or(0, |&byte| byte)))
        };
        BitTable { flags: flags.into_flattened(), short: (len <= 256).then(|| std::array::from_fn(word)) }
    }

    pub fn flags(&self) -> &[u8] {
        &self.flags
    }

    pub fn is_short(&self) -> bool {
        self.short.is_some()
    }
}

#[cfg(target_arch = "x86_64")]
mod avx2 {
    use std::arch::x86_64::*;

    use bytemuck::cast;

    use super::Packed;

    /// A wider value may straddle five bytes.
    pub const MAX_WIDTH: usize = 25;

    /// For each width, the bytes that hold each of eight values, and how far into them it starts. The second half of
    /// a vector is loaded from the byte in which the fifth value starts.
    static LAYOUTS: [([u8; 32], [u32; 8]); MAX_WIDTH + 1] = {
        let mut layouts = [([0; 32], [0; 8]); MAX_WIDTH + 1];
        let mut at = 0;
        while at < layouts.len() * 32 {
            let (width, byte) = (at / 32, at % 32);
            let bit = byte / 4 * width - byte / 16 * (width / 2 * 8);
            layouts[width].0[byte] = (bit / 8 + byte % 4) as u8;
            layouts[width].1[byte / 4] = (bit % 8) as u32;
            at += 1;
        }
        layouts
    };

    /// For each byte, the positions of its set bits; and for each bit, how many below it are set, or -1 if it is clear.
    static MOVES: ([[i8; 8]; 256], [[i8; 8]; 256]) = {
        let (mut positions, mut ranks) = ([[0; 8]; 256], [[-1; 8]; 256]);
        let mut at = 0;
        while at < 256 * 8 {
            let (byte, bit) = (at / 8, at % 8);
            if byte >> bit & 1 == 1 {
                let rank = usize::count_ones(byte & ((1 << bit) - 1));
                (positions[byte][rank as usize], ranks[byte][bit]) = (bit as i8, rank as i8);
            }
            at += 1;
        }
        (positions, ranks)
    };

    #[inline]
    #[target_feature(enable = "avx2")]
    fn widen(lanes: [i8; 8]) -> __m256i {
        _mm256_cvtepi8_epi32(_mm_cvtsi64_si128(cast(lanes)))
    }

    #[inline]
    #[target_feature(enable = "avx2")]
    pub fn unpack(Packed { bytes, width, stride }: Packed, count: usize, out: &mut Vec<u32>) {
        let (shuffle, shifts) = (cast(LAYOUTS[stride].0), cast(LAYOUTS[stride].1));
        let (mask, pairs) = (_mm256_set1_epi32((1 << width) - 1), count.div_ceil(16));
        assert!(pairs * 2 * stride + 16 <= bytes.len());
        out.reserve(pairs * 16);
        // SAFETY: the last load ends within 16 bytes of the last group, and the stores fill the reserved room.
        unsafe {
            let (mut from, mut to) = (bytes.as_ptr(), out.as_mut_ptr().add(out.len()));
            for _ in 0..pairs {
                for _ in 0..2 {
                    let halves = _mm256_loadu2_m128i(from.add(stride / 2).cast(), from.cast());
                    let values = _mm256_srlv_epi32(_mm256_shuffle_epi8(halves, shuffle), shifts);
                    _mm256_storeu_si256(to.cast(), _mm256_and_si256(values, mask));
                    (from, to) = (from.add(stride), to.add(8));
                }
            }
            out.set_len(out.len() + count);
        }
    }

    #[target_feature(enable = "avx2,popcnt")]
    pub fn compress(codes: &mut Vec<u32>, start: usize, bits: &[u8]) {
        let bits = &bits[..(codes.len() - start).div_ceil(8)];
        codes.resize(start + bits.len() * 8, 0);
        let (all, mut kept) = (codes.as_mut_ptr(), start);
        for (group, &byte) in bits.iter().enumerate() {
            // SAFETY: each byte has a whole group, and the store starts no later than the load.
            unsafe {
                let eight = _mm256_loadu_si256(all.add(start + group * 8).cast());
                let chosen = _mm256_permutevar8x32_epi32(eight, widen(MOVES.0[usize::from(byte)]));
                _mm256_storeu_si256(all.add(kept).cast(), chosen);
            }
            kept += byte.count_ones() as usize;
        }
        codes.truncate(kept);
    }

    #[target_feature(enable = "avx2,popcnt")]
    pub fn spread(present: &[u32], bits: &[u8], count: usize, absent: u32, out: &mut Vec<u32>) {
        let (bits, absent, mut next) = (&bits[..count.div_ceil(8)], _mm256_set1_epi32(absent as i32), 0);
        out.reserve(bits.len() * 8);
        let (len, spare) = (out.len(), out.spare_capacity_mut().as_chunks_mut::<8>().0);
        for (group, &byte) in spare.iter_mut().zip(bits) {
            let eight: [u32; 8] = present[next..next + 8].try_into().unwrap();
            let ranks = widen(MOVES.1[usize::from(byte)]);
            let codes = _mm256_blendv_epi8(_mm256_permutevar8x32_epi32(cast(eight), ranks), absent, ranks);
            *group = cast::<_, [u32; 8]>(codes).map(std::mem::MaybeUninit::new);
            next += byte.count_ones() as usize;
        }
        // SAFETY: a group was written for each byte, and they cover `count` values.
        unsafe { out.set_len(len + count) };
    }

    #[target_feature(enable = "bmi2,popcnt")]
    pub fn deposit(bits: &[u64], mask: &mut [u64]) {
        super::deposit_with(bits, mask, |source, places| _pdep_u64(source, places));
    }

    #[target_feature(enable = "avx2")]
    pub fn look_up(table: [u32; 8], groups: &[[u32; 8]], bits: &mut [u8]) {
        for (byte, &codes) in bits.iter_mut().zip(groups) {
            let words = _mm256_permutevar8x32_epi32(cast(table), _mm256_srli_epi32::<5>(cast(codes)));
            let to_sign = _mm256_andnot_si256(cast(codes), _mm256_set1_epi32(31));
            *byte = _mm256_movemask_ps(_mm256_castsi256_ps(_mm256_sllv_epi32(words, to_sign))) as u8;
        }
    }

    #[target_feature(enable = "avx2")]
    pub fn highest(codes: &[u32]) -> u32 {
        codes.iter().fold(0, |highest, &code| code.max(highest))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn for_each_level(test: impl Fn(Kernels, &mut fastrand::Rng)) {
        for kernels in [Kernels { has_avx2: false }, Kernels::best()] {
            let mut random = fastrand::Rng::with_seed(1);
            (0..500).for_each(|_| test(kernels, &mut random));
        }
    }

    #[test]
    fn unpacking_agrees_with_reading_bit_by_bit() {
        for_each_level(|kernels, random| {
            let (width, first, count) = (random.usize(..=32), random.usize(..40), random.usize(..100));
            let bytes: Vec<u8> = (0..((first + count) * width).div_ceil(8) + 64).map(|_| random.u8(..)).collect();
            let stride = if random.bool() { width } else { 0 };
            let value = |index| (0..width).map(|bit| u32::from(is_set(&bytes, index * stride + bit)) << bit).sum();
            let mut out = vec![7];
            kernels.unpack(Packed { bytes: &bytes, width, stride }, first, count, &mut out);
            assert_eq!(out[1..], (first..first + count).map(value).collect::<Vec<u32>>());
        });
    }

    #[test]
    fn bits_are_deposited_in_order() {
        for_each_level(|kernels, random| {
            let mask: Vec<u64> =
                (0..4).map(|_| random.choice([0, u64::MAX, random.clone().u64(..)]).unwrap()).collect();
            let (bits, mut result): (Vec<u64>, _) = ((0..5).map(|_| random.u64(..)).collect(), mask.clone());
            kernels.deposit(&bits, &mut result);
            let (bit, mut next) = (|words: &[u64], at: usize| words[at / 64] >> (at % 64) & 1 == 1, 0..);
            assert!((0..256).all(|at| bit(&result, at) == (bit(&mask, at) && bit(&bits, next.next().unwrap()))));
        });
    }

    #[test]
    fn codes_are_looked_up_compressed_and_spread() {
        for_each_level(|kernels, random| {
            let table: Vec<u8> = (0..random.usize(1..60)).map(|_| random.u8(..)).collect();
            let codes: Vec<u32> = (0..random.usize(..100)).map(|_| random.u32(..table.len() as u32 * 8)).collect();
            let passes = |code: u32| is_set(&table, code as usize);
            let bits = kernels.look_up(&BitTable::new(&table, table.len() * 8), &codes);

            let mut kept = [&[7], &codes[..]].concat();
            kernels.compress(&mut kept, 1, &bits);
            assert_eq!(kept[1..], codes.iter().copied().filter(|&code| passes(code)).collect::<Vec<_>>());

            let mut spread = vec![7];
            kept.extend([0; 8]);
            kernels.spread(&kept[1..], &bits, codes.len(), 999, &mut spread);
            let expected: Vec<u32> = codes.iter().map(|&code| if passes(code) { code } else { 999 }).collect();
            assert_eq!(spread[1..], expected);
        });
    }
}
