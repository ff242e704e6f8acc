//! The encodings of pages that we write.

use arrow::buffer::BooleanBuffer;

use crate::formats::parquet::rows::mask_bytes;
use crate::vector::simd;

/// The shortest repeat of a code that gets a run of its own.
const SHORTEST_REPEAT: usize = 16;
const DELTA_BLOCK: usize = 256;
const DELTA_MINIBLOCK: usize = 64;

pub fn varint(mut value: u64, out: &mut Vec<u8>) {
    while value >= 0x80 {
        out.push(value as u8 | 0x80);
        value >>= 7;
    }
    out.push(value as u8);
}

fn zigzag(value: i64, out: &mut Vec<u8>) {
    varint((value << 1 ^ value >> 63) as u64, out);
}

/// Appends `slots` values of `width` bits: those given, and then zeros. `slots` is a multiple of eight.
#[inline(always)]
fn pack<T: Copy + Into<u64>>(values: &[T], slots: usize, width: usize, out: &mut Vec<u8>) {
    let (start, len) = (out.len(), slots * width / 8);
    out.resize(start + len + 16, 0);
    if width <= 16 && values.len() == slots {
        let (packed, join) = (&mut out[start..], |low: u64, high: u64, values: usize| low | high << (values * width));
        for (index, group) in values.as_chunks::<8>().0.iter().enumerate() {
            let pair = |at: usize| join(group[at].into(), group[at + 1].into(), 1);
            let (low, high) = (join(pair(0), pair(2), 2), join(pair(4), pair(6), 2));
            let word = u128::from(low) | u128::from(high) << (4 * width);
            packed[index * width..][..16].copy_from_slice(&word.to_le_bytes());
        }
        return out.truncate(start + len);
    }
    let (mut words, mut word, mut used) = (out[start..].as_chunks_mut::<8>().0.iter_mut(), 0u64, 0);
    let mut emit = |word: u64| *words.next().expect("there is room for a word more") = word.to_le_bytes();
    for &value in values {
        word |= value.into() << used;
        used += width;
        if used >= 64 {
            emit(word);
            used -= 64;
            word = value.into() >> 1 >> (width - used - 1);
        }
    }
    emit(word);
    out.truncate(start + len);
}

/// PLAIN, for numbers that are stored in `bytes` bytes.
pub fn plain(values: &[i64], bytes: usize, out: &mut Vec<u8>) {
    match bytes {
        4 => out.extend(values.iter().flat_map(|&value| (value as u32).to_le_bytes())),
        _ => out.extend(values.iter().flat_map(|value| value.to_le_bytes())),
    }
}

/// The definition levels of an optional column, after their length.
pub fn levels(validity: &BooleanBuffer, out: &mut Vec<u8>) {
    let mut run = Vec::new();
    if validity.has_true() && validity.has_false() {
        varint((validity.len().div_ceil(8) * 2 + 1) as u64, &mut run);
        run.extend(&mask_bytes(validity)[..validity.len().div_ceil(8)]);
    } else {
        varint(validity.len() as u64 * 2, &mut run);
        run.push(validity.has_true().into());
    }
    out.extend((run.len() as u32).to_le_bytes());
    out.extend(run);
}

/// Positions in a dictionary, as repeated and bit-packed runs.
pub fn codes(mut codes: &[u32], entries: usize, out: &mut Vec<u8>) {
    let width = entries.next_power_of_two().ilog2().max(1) as usize;
    out.push(width as u8);
    let starts_repeat = |codes: &[u32]| {
        codes
            .first_chunk::<SHORTEST_REPEAT>()
            .is_some_and(|next| next.iter().fold(0, |bits, code| bits | code ^ next[0]) == 0)
    };
    simd(
        #[inline(always)]
        || {
            while !codes.is_empty() {
                let len = if starts_repeat(codes) {
                    let len = codes.iter().take_while(|&&code| code == codes[0]).count();
                    varint(len as u64 * 2, out);
                    out.extend(&codes[0].to_le_bytes()[..width.div_ceil(8)]);
                    len
                } else {
                    let len =
                        (8..codes.len()).step_by(8).find(|&at| starts_repeat(&codes[at..])).unwrap_or(codes.len());
                    varint((len.div_ceil(8) * 2 + 1) as u64, out);
                    let (groups, rest) = codes[..len].split_at(len / 8 * 8);
                    pack(groups, groups.len(), width, out);
                    pack(rest, rest.len().next_multiple_of(8), width, out);
                    len
                };
                codes = &codes[len..];
            }
        },
    );
}

/// DELTA_BINARY_PACKED, for integers that are stored in `bytes` bytes.
pub fn deltas(values: &[i64], bytes: usize, out: &mut Vec<u8>) {
    [DELTA_BLOCK, DELTA_BLOCK / DELTA_MINIBLOCK, values.len()].into_iter().for_each(|size| varint(size as u64, out));
    zigzag(values.first().copied().unwrap_or(0), out);
    // Differences wrap around in the width of the type.
    let unused = 64 - bytes * 8;
    simd(
        #[inline(always)]
        || {
            for start in (1..values.len()).step_by(DELTA_BLOCK) {
                let (mut block, len) = ([0u64; DELTA_BLOCK], DELTA_BLOCK.min(values.len() - start));
                for (delta, (value, previous)) in block.iter_mut().zip(values[start..].iter().zip(&values[start - 1..]))
                {
                    *delta = (value.wrapping_sub(*previous) << unused >> unused) as u64;
                }
                let least = block[..len].iter().fold(i64::MAX, |least, &delta| least.min(delta as i64));
                block[..len].iter_mut().for_each(|delta| *delta = delta.wrapping_sub(least as u64));
                zigzag(least, out);
                let width =
                    |part: &[u64]| 64 - part.iter().fold(0, |bits, delta| bits | delta).leading_zeros() as usize;
                out.extend(block.chunks(DELTA_MINIBLOCK).map(|part| width(part) as u8));
                for part in block[..len].chunks(DELTA_MINIBLOCK) {
                    pack(part, DELTA_MINIBLOCK, width(part), out);
                }
            }
        },
    );
}
