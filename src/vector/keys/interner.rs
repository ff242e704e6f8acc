//! Numbering the distinct values of a type that has no ordinals, by their bytes.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, BinaryViewArray, ByteView};
use arrow::buffer::Buffer;
use arrow::datatypes::DataType;
use arrow::row::{RowConverter, SortField};

use super::index::{BLOCK_ROWS, absent_rows};
use super::slots::{Room, Slots};
use crate::error::Result;
use crate::vector::hash::hash_views;
use crate::vector::prefetch;
use crate::vector::views::{INLINE_BYTES, comparable_bytes};

const LARGEST_BLOCK: usize = 4 << 20;

/// Keeps a copy of each distinct value, in Arrow's view layout.
#[derive(Default)]
pub struct Interner {
    slots: Slots,
    views: Vec<u128>,
    blocks: Vec<Vec<u8>>,
    block_bytes: usize,
    /// Whether a value came from anything but an array of strings.
    has_binary: bool,
}

impl Interner {
    pub fn len(&self) -> usize {
        self.views.len()
    }

    pub fn bytes(&self) -> usize {
        self.slots.bytes() + self.views.capacity() * 16 + self.block_bytes
    }

    /// The number of each value, with new ones added; 0 for a NULL. The values are the first of `rows_left` rows.
    pub fn insert(&mut self, values: &ArrayRef, rows_left: usize) -> Result<Vec<u32>> {
        self.has_binary |= *values.data_type() != DataType::Utf8View;
        let (strings, mut all_ids) = (comparable_bytes(values)?, Vec::with_capacity(values.len()));
        for start in (0..strings.len()).step_by(BLOCK_ROWS) {
            let block = strings.slice(start, BLOCK_ROWS.min(strings.len() - start));
            let expected = (self.len() * 4).min(self.len() + rows_left.saturating_sub(start));
            self.slots.reserve(block.len(), Room { keys: self.len(), expected });
            let hashes = hash_views(&block);
            let mut ids = self.find_hashed(&block, &hashes);
            block.nulls().iter().for_each(|nulls| (!nulls.inner()).set_indices().for_each(|row| ids[row] = 0));
            for row in absent_rows(&ids).into_iter().map(|row| row as usize) {
                ids[row] = self.slots.probe(hashes[row], |id| self.equals(&block, row, id)).unwrap_or_else(|vacant| {
                    let id = self.push(&block, row);
                    self.slots.fill(vacant, hashes[row], id)
                });
            }
            all_ids.extend(ids);
        }
        Ok(all_ids)
    }

    /// The number of each value, or [`super::ABSENT`].
    pub fn find(&self, values: &ArrayRef) -> Result<Vec<u32>> {
        let strings = comparable_bytes(values)?;
        Ok(self.find_hashed(&strings, &hash_views(&strings)))
    }

    fn find_hashed(&self, strings: &BinaryViewArray, hashes: &[u64]) -> Vec<u32> {
        let is_large = self.len() > 1 << 12;
        let fetch = |ids: &[u32]| {
            ids.iter().take_while(|_| is_large).for_each(|&id| prefetch(&self.views, id as usize));
            for &id in ids.iter().take_while(|_| is_large && !self.blocks.is_empty()) {
                let ByteView { length, buffer_index, offset, .. } = self.views[id as usize].into();
                // What a short string's view has in these places leads nowhere, which does no harm.
                let block = &self.blocks[(buffer_index as usize).min(self.blocks.len() - 1)];
                prefetch(block, offset as usize);
                prefetch(block, offset as usize + length as usize);
            }
        };
        self.slots.find(hashes, fetch, |row, id| self.equals(strings, row, id))
    }

    #[inline(always)]
    fn equals(&self, strings: &BinaryViewArray, row: usize, id: u32) -> bool {
        let (view, known) = (strings.views()[row], self.views[id as usize]);
        if view as u32 as usize <= INLINE_BYTES {
            return known == view;
        }
        let ByteView { length, buffer_index, offset, .. } = known.into();
        known as u64 == view as u64
            && self.blocks[buffer_index as usize][offset as usize..][..length as usize] == *strings.value(row)
    }

    #[inline(always)]
    fn push(&mut self, strings: &BinaryViewArray, row: usize) -> u32 {
        let mut view = strings.views()[row];
        if view as u32 as usize > INLINE_BYTES {
            let bytes = strings.value(row);
            if self.blocks.last().is_none_or(|block| block.capacity() - block.len() < bytes.len()) {
                let size = (self.block_bytes / 2).clamp(1024, LARGEST_BLOCK).max(bytes.len());
                self.blocks.push(Vec::with_capacity(size));
                self.block_bytes += size;
            }
            let index = self.blocks.len() - 1;
            let block = &mut self.blocks[index];
            view = ByteView::from(view).with_buffer_index(index as u32).with_offset(block.len() as u32).as_u128();
            block.extend_from_slice(bytes);
        }
        self.views.push(view);
        self.views.len() as u32 - 1
    }

    /// The values in the order of their numbers.
    #[expect(unsafe_code, reason = "checking each string's UTF-8 again costs as much as interning it")]
    pub fn into_array(self, layout: &DataType) -> Result<ArrayRef> {
        let buffers: Vec<Buffer> = self.blocks.into_iter().map(Buffer::from_vec).collect();
        let bytes = BinaryViewArray::try_new(self.views.into(), buffers, None)?;
        Ok(match layout {
            // SAFETY: each value is a whole value of an array of strings, so it is UTF-8.
            DataType::Utf8View if !self.has_binary => Arc::new(unsafe { bytes.to_string_view_unchecked() }),
            DataType::BinaryView => Arc::new(bytes),
            _ => {
                let converter = RowConverter::new(vec![SortField::new(layout.clone())])?;
                let parser = converter.parser();
                converter.convert_rows(bytes.bytes_iter().map(|row| parser.parse(row)))?.remove(0)
            }
        })
    }
}
