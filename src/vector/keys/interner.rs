//! Numbering distinct byte strings.

use arrow::array::{Array, BinaryViewArray, ByteView};
use arrow::buffer::Buffer;

use super::ABSENT;
use super::index::{BLOCK_ROWS, LOOKAHEAD};
use crate::error::Result;
use crate::vector::hash::hash_view;
use crate::vector::prefetch;
use crate::vector::views::INLINE_BYTES;

const LARGEST_BLOCK: usize = 8 << 20;

/// An open-addressing table of ids whose keys lie elsewhere. A slot has the top half of the hash above the id plus one.
pub struct Slots(Vec<u64>);

impl Default for Slots {
    fn default() -> Slots {
        Slots(vec![0; 2])
    }
}

impl Slots {
    pub fn bytes(&self) -> usize {
        size_of_val(&self.0[..])
    }

    #[inline(always)]
    fn home(&self, hash: u64) -> usize {
        (hash >> 32 << 32 >> (64 - self.0.len().trailing_zeros())) as usize
    }

    /// Makes room for this many ids in all.
    pub fn reserve(&mut self, ids: usize) {
        if ids * 2 > self.0.len() {
            let old = std::mem::replace(&mut self.0, vec![0; (ids * 3).next_power_of_two()]);
            for slot in old.into_iter().filter(|&slot| slot != 0) {
                if let Err(vacant) = self.probe(&[slot], 0, |_| false) {
                    self.0[vacant] = slot;
                }
            }
        }
    }

    /// The id with the hash of `row` that `is_equal` accepts, or else the vacant slot where it belongs.
    #[inline(always)]
    pub fn probe(&self, hashes: &[u64], row: usize, is_equal: impl Fn(u32) -> bool) -> Result<u32, usize> {
        if let Some(&ahead) = hashes.get(row + LOOKAHEAD) {
            prefetch(&self.0, self.home(ahead));
        }
        let mut position = self.home(hashes[row]);
        loop {
            match self.0[position] {
                0 => return Err(position),
                slot if (slot ^ hashes[row]) >> 32 == 0 && is_equal(slot as u32 - 1) => return Ok(slot as u32 - 1),
                _ => position = (position + 1) & (self.0.len() - 1),
            }
        }
    }

    #[inline(always)]
    pub fn fill(&mut self, vacant: usize, hash: u64, id: u32) -> u32 {
        self.0[vacant] = hash >> 32 << 32 | u64::from(id + 1);
        id
    }
}

/// Keeps a copy of each distinct string, in Arrow's view layout.
#[derive(Default)]
pub struct Interner {
    slots: Slots,
    views: Vec<u128>,
    blocks: Vec<Vec<u8>>,
    block_bytes: usize,
}

impl Interner {
    pub fn len(&self) -> usize {
        self.views.len()
    }

    pub fn bytes(&self) -> usize {
        self.slots.bytes() + self.views.capacity() * 16 + self.block_bytes
    }

    /// The number of each string, with new ones added; 0 for a NULL.
    pub fn insert(&mut self, strings: &BinaryViewArray) -> Vec<u32> {
        let mut ids = Vec::with_capacity(strings.len());
        for start in (0..strings.len()).step_by(BLOCK_ROWS) {
            let block = strings.slice(start, BLOCK_ROWS.min(strings.len() - start));
            let hashes = hashes(&block);
            self.slots.reserve(self.len() + block.len());
            ids.extend((0..block.len()).map(|row| {
                if block.is_null(row) {
                    return 0;
                }
                self.probe(&block, &hashes, row).unwrap_or_else(|vacant| {
                    let id = self.push(&block, row);
                    self.slots.fill(vacant, hashes[row], id)
                })
            }));
        }
        ids
    }

    /// The number of each string, or [`ABSENT`].
    pub fn find(&self, strings: &BinaryViewArray) -> Vec<u32> {
        let hashes = hashes(strings);
        (0..strings.len()).map(|row| self.probe(strings, &hashes, row).unwrap_or(ABSENT)).collect()
    }

    #[inline(always)]
    fn probe(&self, strings: &BinaryViewArray, hashes: &[u64], row: usize) -> Result<u32, usize> {
        // By now the slot of this later row has arrived, and says which view to ask for.
        if let Some(&ahead) = hashes.get(row + LOOKAHEAD / 2) {
            prefetch(&self.views, (self.slots.0[self.slots.home(ahead)] as u32 as usize).saturating_sub(1));
        }
        let view = strings.views()[row];
        self.slots.probe(hashes, row, |id| {
            let known = self.views[id as usize];
            if view as u32 as usize <= INLINE_BYTES {
                return known == view;
            }
            let ByteView { length, buffer_index, offset, .. } = known.into();
            known as u64 == view as u64
                && self.blocks[buffer_index as usize][offset as usize..][..length as usize] == *strings.value(row)
        })
    }

    fn push(&mut self, strings: &BinaryViewArray, row: usize) -> u32 {
        let (mut view, bytes) = (strings.views()[row], strings.value(row));
        if bytes.len() > INLINE_BYTES {
            if self.blocks.last().is_none_or(|block| block.capacity() - block.len() < bytes.len()) {
                let size = self.block_bytes.clamp(1024, LARGEST_BLOCK).max(bytes.len());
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

    pub fn into_array(self) -> Result<BinaryViewArray> {
        let buffers: Vec<Buffer> = self.blocks.into_iter().map(Buffer::from_vec).collect();
        Ok(BinaryViewArray::try_new(self.views.into(), buffers, None)?)
    }
}

fn hashes(strings: &BinaryViewArray) -> Vec<u64> {
    (0..strings.len()).map(|row| hash_view(strings, row)).collect()
}
