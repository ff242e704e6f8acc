//! What the hash tables share: their size and order of probing, and a table of ids whose keys lie elsewhere.

use fearless_simd::prelude::*;
use fearless_simd::{Level, dispatch, u32x4};

use super::ABSENT;
use crate::vector::prefetch;

/// How many rows ahead a probe asks for its line.
pub const LOOKAHEAD: usize = 24;

/// How full a table is and will be.
#[derive(Clone, Copy, Default)]
pub struct Room {
    pub keys: usize,
    /// How many keys it is likely to get in all; 0 if nothing is known.
    pub expected: usize,
}

impl Room {
    /// The size to grow to before adding so many rows, if `slots` are too few. While a table fits in the cache, empty
    /// slots cost less than full lines, each of which is a mispredicted branch.
    pub fn slots_for(self, rows: usize, slots: usize) -> Option<usize> {
        let size = |keys: usize| (keys * 3).min(1 << 15).max(keys * 7 / 4) + 1;
        let needed = self.keys + rows;
        let planned = if self.expected >= needed { self.expected } else { needed + self.keys };
        (size(needed) > slots).then(|| size(planned).min(u32::MAX as usize))
    }
}

/// It ascends with the hash, so that moving to a larger table writes in order.
#[inline(always)]
pub fn home(hash: u64, lines: usize) -> usize {
    (((hash >> 32) * lines as u64) >> 32) as usize
}

#[inline(always)]
pub fn next_line(position: usize, lines: usize) -> usize {
    if position + 1 == lines { 0 } else { position + 1 }
}

/// Visits the entries of `lines` whose id is not zero, without a branch for each empty slot.
#[inline(always)]
pub fn for_each_used<L, K: Copy, const N: usize>(
    lines: &[L],
    entries: impl Fn(&L) -> [(K, u32); N],
    mut visit: impl FnMut((K, u32)),
) {
    const BLOCK: usize = 256;
    for block in lines.chunks(BLOCK / N) {
        let (mut used, mut count) = ([entries(&block[0])[0]; BLOCK], 0);
        for line in block {
            for entry in entries(line) {
                used[count % BLOCK] = entry;
                count += usize::from(entry.1 != 0);
            }
        }
        used[..count].iter().copied().for_each(&mut visit);
    }
}

const LINE_SLOTS: usize = 8;

/// A cache line of slots, filled from the first. An empty one is all zeros.
#[derive(Clone, Copy, Default)]
#[repr(C, align(64))]
struct Line {
    tags: [u32; LINE_SLOTS],
    /// Each id plus one.
    ids: [u32; LINE_SLOTS],
}

/// The top half of a hash, and never zero.
#[inline(always)]
fn tag(hash: u64) -> u32 {
    (hash >> 32) as u32 | 1
}

impl Line {
    /// A bit for each slot that has the tag or is empty.
    #[inline(always)]
    fn stops(&self, tag: u32) -> u32 {
        dispatch!(Level::baseline(), simd => {
            let (low, high) = (u32x4::from_slice(simd, &self.tags[..4]), u32x4::from_slice(simd, &self.tags[4..]));
            let (low, high) = (low.simd_eq(tag) | low.simd_eq(0), high.simd_eq(tag) | high.simd_eq(0));
            (low.to_bitmask() | high.to_bitmask() << 4) as u32
        })
    }
}

pub struct Slots(Vec<Line>);

impl Default for Slots {
    fn default() -> Slots {
        Slots(vec![Line::default()])
    }
}

impl Slots {
    pub fn bytes(&self) -> usize {
        size_of_val(&self.0[..])
    }

    #[inline(always)]
    fn home(&self, hash: u64) -> usize {
        home(u64::from(tag(hash)) << 32, self.0.len())
    }

    /// Makes room for so many more ids.
    pub fn reserve(&mut self, rows: usize, room: Room) {
        let Some(size) = room.slots_for(rows, self.0.len() * LINE_SLOTS) else { return };
        let old = std::mem::replace(&mut self.0, vec![Line::default(); size.div_ceil(LINE_SLOTS)]);
        let entries = |line: &Line| std::array::from_fn::<_, LINE_SLOTS, _>(|slot| (line.tags[slot], line.ids[slot]));
        for_each_used(&old, entries, |(tag, id)| {
            let hash = u64::from(tag) << 32;
            if let Err(vacant) = self.probe(hash, |_| false) {
                self.fill(vacant, hash, id - 1);
            }
        });
    }

    /// For each hash, the first id that has it, or [`ABSENT`]. That id's key is nearly always the one sought, and
    /// checking all of them in a pass of its own lets their cache misses overlap.
    fn candidates(&self, hashes: &[u64]) -> Vec<u32> {
        let (lines, mut ids) = (&self.0[..], vec![0; hashes.len()]);
        for (row, (id, &hash)) in ids.iter_mut().zip(hashes).enumerate() {
            prefetch(lines, self.home(hashes[(row + LOOKAHEAD).min(hashes.len() - 1)]));
            let mut position = self.home(hash);
            *id = loop {
                match lines[position].stops(tag(hash)) {
                    0 => position = next_line(position, lines.len()),
                    stops => break lines[position].ids[stops.trailing_zeros() as usize % LINE_SLOTS].wrapping_sub(1),
                }
            };
        }
        ids
    }

    /// The id with this hash that `is_equal` accepts, or else the vacant slot where it belongs.
    #[inline(always)]
    pub fn probe(&self, hash: u64, is_equal: impl Fn(u32) -> bool) -> Result<u32, usize> {
        let mut position = self.home(hash);
        loop {
            let mut stops = self.0[position].stops(tag(hash));
            while stops != 0 {
                let slot = stops.trailing_zeros() as usize % LINE_SLOTS;
                match self.0[position].ids[slot] {
                    0 => return Err(position * LINE_SLOTS + slot),
                    id if is_equal(id - 1) => return Ok(id - 1),
                    _ => stops &= stops - 1,
                }
            }
            position = next_line(position, self.0.len());
        }
    }

    #[inline(always)]
    pub fn fill(&mut self, vacant: usize, hash: u64, id: u32) -> u32 {
        let line = &mut self.0[vacant / LINE_SLOTS];
        (line.tags[vacant % LINE_SLOTS], line.ids[vacant % LINE_SLOTS]) = (tag(hash), id + 1);
        id
    }

    /// The id of each hash whose key `is_equal` finds among those of the table, or [`ABSENT`].
    #[inline(always)]
    pub fn find(&self, hashes: &[u64], fetch: impl Fn(&[u32]), is_equal: impl Fn(usize, u32) -> bool) -> Vec<u32> {
        const BLOCK: usize = 256;
        let mut ids = self.candidates(hashes);
        for (start, ids) in (0..).step_by(BLOCK).zip(ids.chunks_mut(BLOCK)) {
            let (mut rows, mut found, mut count) = ([0; BLOCK], [0; BLOCK], 0);
            for (row, &id) in ids.iter().enumerate() {
                (rows[count % BLOCK], found[count % BLOCK]) = (row, id);
                count += usize::from(id != ABSENT);
            }
            fetch(&found[..count]);
            for &row in &rows[..count] {
                if !is_equal(start + row, ids[row]) {
                    ids[row] = self.probe(hashes[start + row], |id| is_equal(start + row, id)).unwrap_or(ABSENT);
                }
            }
        }
        ids
    }
}
