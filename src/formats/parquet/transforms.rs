//! The encodings that store a page's values in some other form than one after another. `None` means damage.

use super::buffers::{Padded, Pool};
use super::kernels::{Kernels, OVERRUN, Packed};
use super::thrift::{varint, zigzag};
use crate::vector::simd;

/// Far more values than any writer puts in a block.
const MAX_BLOCK: u64 = 1 << 16;

/// Reads `count` integers in DELTA_BINARY_PACKED as little-endian numbers of `N` bytes. Also gives the rest of the page.
pub fn undo_deltas<const N: usize>(page: &Padded, count: usize, pool: &Pool) -> Option<(Padded, Padded)> {
    let mut rest = &page[..];
    let (block, miniblocks, declared) = (varint(&mut rest)?, varint(&mut rest)?, varint(&mut rest)?);
    let (mut value, miniblock) = (zigzag(&mut rest)?, block.checked_div(miniblocks)? as usize);
    let is_sane = block <= MAX_BLOCK && miniblock > 0 && miniblock % 8 == 0 && declared == count as u64;
    if !is_sane || count / block as usize > page.len() {
        return None;
    }
    let mut numbers = pool.take(count * N);
    let mut slots = numbers.as_chunks_mut::<N>().0;
    let stored = |value: i64| -> [u8; N] { value.to_le_bytes()[..N].try_into().unwrap() };
    slots.split_off_first_mut().into_iter().for_each(|slot| *slot = stored(value));
    let (kernels, mut deltas) = (Kernels::best(), Vec::with_capacity(miniblock + OVERRUN));
    simd(
        #[inline(always)]
        || {
            while !slots.is_empty() {
                let (least, widths) = (zigzag(&mut rest)?, rest.split_off(..miniblocks as usize)?);
                for width in widths.iter().map(|&width| usize::from(width)) {
                    let Some(part) = slots.split_off_mut(..miniblock.min(slots.len())).filter(|part| !part.is_empty())
                    else {
                        break;
                    };
                    if width > 64 || (part.len() * width).div_ceil(8) > rest.len() {
                        return None;
                    }
                    let packed = &page.with_padding()[page.len() - rest.len()..];
                    let mut add = |slot: &mut [u8; N], delta: u64| {
                        value = value.wrapping_add(least.wrapping_add(delta as i64));
                        *slot = stored(value);
                    };
                    if width <= 32 {
                        deltas.clear();
                        kernels.unpack(Packed { bytes: packed, width, stride: width }, 0, part.len(), &mut deltas);
                        part.iter_mut().zip(&deltas).for_each(|(slot, &delta)| add(slot, delta.into()));
                    } else {
                        for (bit, slot) in (0..).step_by(width).zip(part) {
                            let word = u128::from_le_bytes(*packed[bit / 8..].first_chunk()?);
                            add(slot, (word >> (bit % 8)) as u64 & u64::MAX >> (64 - width));
                        }
                    }
                    rest = &rest[rest.len().min(miniblock / 8 * width)..];
                }
            }
            Some(())
        },
    )?;
    Some((numbers.freeze(), page.after(page.len() - rest.len())?))
}

/// Reads DELTA_BYTE_ARRAY, in which a string starts with some bytes of the one before it. Gives the lengths of the
/// strings, in four bytes each, and the strings end to end.
pub fn undo_prefixes(page: &Padded, count: usize, pool: &Pool) -> Option<(Padded, Padded)> {
    let (shared, rest) = undo_deltas::<4>(page, count, pool)?;
    let (added, suffixes) = undo_deltas::<4>(&rest, count, pool)?;
    let number = |bytes: &[u8; 4]| u32::from_le_bytes(*bytes) as usize;
    let parts = || shared.as_chunks().0.iter().map(number).zip(added.as_chunks().0.iter().map(number));
    let (mut lengths, mut previous, mut total) = (pool.take(count * 4), 0, 0);
    for (slot, (shared, added)) in lengths.as_chunks_mut().0.iter_mut().zip(parts()) {
        previous = (shared <= previous && added <= suffixes.len()).then_some(shared + added)?;
        (*slot, total) = ((previous as u32).to_le_bytes(), total + previous);
    }
    let mut strings = pool.take(i32::try_from(total).ok()? as usize);
    let (mut suffixes, mut start, mut end) = (&suffixes[..], 0, 0);
    for (shared, added) in parts() {
        strings.copy_within(start..start + shared, end);
        strings[end + shared..][..added].copy_from_slice(suffixes.split_off(..added)?);
        (start, end) = (end, end + shared + added);
    }
    Some((lengths.freeze(), strings.freeze()))
}

/// Turns BYTE_STREAM_SPLIT, in which the first bytes of all values come first, into PLAIN.
pub fn join_streams<const N: usize>(page: &Padded, count: usize, pool: &Pool) -> Option<Padded> {
    if page.len() != count * N {
        return None;
    }
    let mut plain = pool.take(page.len());
    simd(
        #[inline(always)]
        || {
            let streams: [&[u8]; N] = std::array::from_fn(|byte| &page[byte * count..][..count]);
            let values = &mut plain.as_chunks_mut::<N>().0[..count];
            for index in 0..count {
                values[index] = std::array::from_fn(|byte| streams[byte][index]);
            }
        },
    );
    Some(plain.freeze())
}
