//! Arrow's views of the strings in a page.

use std::hint::select_unpredictable;

use super::buffers::Padded;
use super::file::damaged;
use crate::error::{Error, Result};
use crate::vector::INLINE_BYTES;

/// A string's length and first 12 bytes, as PLAIN stores them, are nearly its view. For each length, this has the
/// bits of them to keep: a longer string keeps 4 bytes, and its offset follows.
static KEPT_BITS: [u128; INLINE_BYTES + 2] = {
    let (mut kept, mut len) = ([u64::MAX as u128; INLINE_BYTES + 2], 0);
    while len <= INLINE_BYTES {
        kept[len] = u128::MAX >> ((INLINE_BYTES - len) * 8);
        len += 1;
    }
    kept
};

/// `head` is the length of the string at `offset`, and the 12 bytes there.
#[inline(always)]
fn view(head: u128, offset: usize) -> u128 {
    let len = head as u32 as usize;
    let offset = select_unpredictable(len > INLINE_BYTES, offset, 0);
    head & KEPT_BITS[len.min(INLINE_BYTES + 1)] | (offset as u128) << 96
}

/// Views of strings that lie end to end, and an empty view after them.
pub fn packed_views(page: &Padded, lengths: &[[u8; 4]], is_text: bool) -> Result<Vec<u128>> {
    let (bytes, page_len) = (page.with_padding(), page.len());
    let (mut views, mut end, mut splits_character) = (Vec::with_capacity(lengths.len() + 1), 0, false);
    views.extend(lengths.iter().map(|&len| {
        let (at, len) = (end.min(page_len), u32::from_le_bytes(len));
        let start = u128::from_le_bytes(bytes[at..at + 16].try_into().unwrap());
        end += len as usize;
        splits_character |= (len > 0) & (start as u8 & 0xc0 == 0x80);
        view(start << 32 | u128::from(len), at)
    }));
    if end > page_len {
        return Err(damaged("a string runs past the end of its page"));
    }
    if is_text {
        check_text(if splits_character { &[0x80] } else { &bytes[..end] })?;
    }
    views.push(0);
    Ok(views)
}

/// Views of `count` strings that each follow their length, and an empty view after them.
pub fn plain_views(page: &Padded, count: usize, is_text: bool) -> Result<Vec<u128>> {
    let (bytes, page_len) = (page.with_padding(), page.len());
    let (mut views, mut end, mut length_bits) = (Vec::with_capacity(count + 1), 0, 0);
    views.extend((0..count).map(|_| {
        // Each string waits for the length of the one before it, and a branch adds nothing to that wait.
        let (at, Some(head)) = (end, bytes.get(end..end + 16)) else { return 0 };
        let head = u128::from_le_bytes(head.try_into().unwrap());
        let len = head as u32 as usize;
        (end, length_bits) = (end + 4 + len, length_bits | len);
        view(head, at + 4)
    }));
    if end > page_len {
        return Err(damaged("a string runs past the end of its page"));
    }
    if is_text {
        // Lengths whose bytes are ASCII separate the strings, so one check serves all that lie between other lengths.
        let is_ascii = |len: usize| len & 0x8080_8080 == 0;
        let (mut unchecked, mut at) = (0, 0);
        for len in views.iter().map(|&view| view as u32 as usize).take_while(|_| !is_ascii(length_bits)) {
            if !is_ascii(len) {
                check_text(&bytes[unchecked..at])?;
                unchecked = at + 4;
            }
            at += 4 + len;
        }
        check_text(&bytes[unchecked..end])?;
    }
    views.push(0);
    Ok(views)
}

fn check_text(bytes: &[u8]) -> Result<()> {
    match simdutf8::basic::from_utf8(bytes) {
        Ok(_) => Ok(()),
        Err(_) => {
            Err(Error::new("FAILED_READ_FILE", "a string is not valid UTF-8; declare the column BINARY to read it"))
        }
    }
}
