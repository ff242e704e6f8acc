//! Copying strings, and finding in the same pass those that need quotes or escapes.

use std::hint::select_unpredictable;

use arrow::array::StringViewArray;
use fearless_simd::{Level, Simd, SimdBase, SimdMask, dispatch, u8x64};

use crate::formats::write::pieces::{Pieces, Span};
use crate::vector::bytes_onward;

const BLOCK: usize = 64;

/// The bytes that a syntax gives a meaning to, besides control characters.
#[derive(Clone, Copy)]
pub struct Specials {
    pub quote: u8,
    pub escape: u8,
    /// A string with no other special byte needs only quotes around it.
    pub separator: u8,
    pub quotes_all: bool,
}

/// Adds a piece for each string, which is `empty` if the string is. Gives the rows whose pieces are wrong because they
/// have a quote, an escape or a control character.
pub fn copy(level: Level, array: &StringViewArray, specials: Specials, empty: Span, pieces: &mut Pieces) -> Vec<usize> {
    dispatch!(level, simd => copy_with(simd, array, specials, empty, pieces))
}

#[inline(always)]
fn copy_with<S: Simd>(
    simd: S,
    array: &StringViewArray,
    specials: Specials,
    empty: Span,
    pieces: &mut Pieces,
) -> Vec<usize> {
    let (views, buffers) = (array.views(), array.data_buffers());
    let bytes = views.iter().map(|&view| view as u32 as usize + 2).sum();
    let ((start, room, spans), mut at, mut unusual) = (pieces.extend(bytes, views.len()), 0, Vec::new());
    let [quote, escape, separator, space] =
        [specials.quote, specials.escape, specials.separator, b' '].map(|byte| u8x64::splat(simd, byte));
    for (row, (&view, span)) in views.iter().zip(spans).enumerate() {
        let (len, source) = (view as u32 as usize, bytes_onward(views, buffers, row));
        let (mut done, mut escapes, mut separators) = (0, 0, 0);
        room[at] = specials.quote;
        loop {
            let block = match source[done..].first_chunk::<BLOCK>() {
                Some(block) => u8x64::from_slice(simd, block),
                None => u8x64::from_slice(simd, &padded(&source[done..])),
            };
            block.store_slice(&mut room[at + 1 + done..][..BLOCK]);
            let within = u64::MAX >> (BLOCK.saturating_sub(len - done) % BLOCK);
            escapes |= (block.simd_eq(quote) | block.simd_eq(escape) | block.simd_lt(space)).to_bitmask() & within;
            separators |= block.simd_eq(separator).to_bitmask() & within;
            done += BLOCK;
            if done >= len {
                break;
            }
        }
        room[at + 1 + len] = specials.quote;
        let quotes = usize::from(specials.quotes_all | (separators != 0));
        *span = select_unpredictable(len == 0, empty, Span::new(start + at + 1 - quotes, len + 2 * quotes));
        if select_unpredictable(len == 0, 0, escapes) != 0 {
            unusual.push(row);
        }
        at += len + 2;
    }
    unusual
}

#[cold]
fn padded(bytes: &[u8]) -> [u8; BLOCK] {
    let mut block = [0; BLOCK];
    block[..bytes.len()].copy_from_slice(bytes);
    block
}
