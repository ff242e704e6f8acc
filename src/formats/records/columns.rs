//! Building the columns of a block.
#![expect(unsafe_code, reason = "Arrow would validate each string of a block again")]

use std::sync::Arc;

use arrow::array::builder::make_view;
use arrow::array::{ArrayRef, BooleanBufferBuilder, StringViewArray};
use arrow::buffer::{Buffer, NullBuffer};

use super::Block;

const INLINE_BYTES: usize = 12;

/// The NULLs of a column with a known number of rows. It costs nothing until there is one.
pub struct Nulls {
    rows: usize,
    valid: Option<BooleanBufferBuilder>,
}

impl Nulls {
    pub fn new(rows: usize) -> Nulls {
        Nulls { rows, valid: None }
    }

    #[inline]
    pub fn set(&mut self, row: usize) {
        let all_valid = || {
            let mut valid = BooleanBufferBuilder::new(self.rows);
            valid.append_n(self.rows, true);
            valid
        };
        self.valid.get_or_insert_with(all_valid).set_bit(row, false);
    }

    pub fn finish(self) -> Option<NullBuffer> {
        self.valid.map(|mut valid| NullBuffer::new(valid.finish()))
    }
}

/// A STRING column whose long values stay where they are in the block.
pub struct Strings<'a> {
    block: &'a Block<'a>,
    views: Vec<u128>,
    nulls: Nulls,
    /// Long values that differ from their spelling.
    copies: Vec<u8>,
    longest: usize,
}

impl<'a> Strings<'a> {
    /// Exactly `rows` values must be pushed.
    pub fn new(block: &'a Block<'a>, rows: usize) -> Strings<'a> {
        Strings { block, views: Vec::with_capacity(rows), nulls: Nulls::new(rows), copies: Vec::new(), longest: 0 }
    }

    /// Appends a part of the block's text.
    #[inline(always)]
    pub fn push_span(&mut self, start: usize, end: usize) {
        /// For each length, the bytes of the value that its view holds.
        static KEPT: [u128; INLINE_BYTES + 2] = {
            let (mut kept, mut length) = ([u32::MAX as u128; INLINE_BYTES + 2], 0);
            while length <= INLINE_BYTES {
                kept[length] = (1 << (8 * length)) - 1;
                length += 1;
            }
            kept
        };
        let length = self.block.text[start..end].len();
        let bytes = u128::from_le_bytes(*self.block.padded()[start..].first_chunk().expect("blocks are padded"));
        let offset = std::hint::select_unpredictable(length > INLINE_BYTES, start as u32, 0);
        let head = bytes & KEPT[length.min(INLINE_BYTES + 1)];
        self.views.push(length as u128 | head << 32 | u128::from(offset) << 96);
        self.longest = self.longest.max(length);
    }

    pub fn push_copy(&mut self, text: &str) {
        self.views.push(make_view(text.as_bytes(), 1, self.copies.len() as u32));
        if text.len() > INLINE_BYTES {
            self.copies.extend_from_slice(text.as_bytes());
        }
        self.longest = self.longest.max(text.len());
    }

    #[inline]
    pub fn push_null(&mut self) {
        self.nulls.set(self.views.len());
        self.views.push(0);
    }

    pub fn finish(self) -> ArrayRef {
        assert!(
            self.views.len() == self.nulls.rows && self.block.text.len().max(self.copies.len()) <= i32::MAX as usize
        );
        let mut buffers = Vec::new();
        if self.longest > INLINE_BYTES {
            buffers.push(self.block.buffer.clone());
            buffers.extend((!self.copies.is_empty()).then(|| Buffer::from_vec(self.copies)));
        }
        // SAFETY: each view is that of a `str`, either in the block, whose text starts its buffer, or in `copies`.
        Arc::new(unsafe { StringViewArray::new_unchecked(self.views.into(), buffers.into(), self.nulls.finish()) })
    }
}

#[cfg(test)]
mod tests {
    use arrow::array::{Array, AsArray};

    use super::super::PADDING;
    use super::*;

    #[test]
    fn spans_and_copies_make_a_valid_array() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..200 {
            let text: String = (0..random.usize(..80)).map(|_| ['a', '\0', 'é', '語'][random.usize(..4)]).collect();
            let buffer = [text.as_bytes(), &[0; PADDING]].concat().into();
            let block = Block::new(&buffer, 0, true).unwrap();
            let (mut strings, mut expected) = (Strings::new(&block, 30), Vec::new());
            for _ in 0..30 {
                let start = random.usize(..=text.len());
                let end = start + random.usize(..24);
                match text.get(start..end) {
                    Some(part) if random.bool() => strings.push_copy(part),
                    Some(_) => strings.push_span(start, end),
                    None => strings.push_null(),
                }
                expected.push(text.get(start..end));
            }
            let built = strings.finish();
            built.to_data().validate_full().unwrap();
            assert_eq!(built.as_string_view().iter().collect::<Vec<_>>(), expected);
        }
    }
}
