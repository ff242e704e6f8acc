//! What the hash tables share: their size and order of probing, and a table of ids whose keys lie elsewhere.

use super::ABSENT;
use crate::vector::prefetch;

/// How many rows ahead a probe asks for its slot.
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
    /// slots cost less than collisions, each of which is a mispredicted branch.
    pub fn slots_for(self, rows: usize, slots: usize) -> Option<usize> {
        let size = |keys: usize| (keys * 16).min(1 << 14).max((keys * 4).min(1 << 17)).max(keys * 7 / 4) + 1;
        let needed = self.keys + rows;
        let planned = if self.expected >= needed { self.expected } else { needed + self.keys };
        (size(needed) > slots).then(|| size(planned).min(u32::MAX as usize))
    }
}

/// It ascends with the hash, so that moving to a larger table writes in order.
#[inline(always)]
pub fn home(hash: u64, slots: usize) -> usize {
    (((hash >> 32) * slots as u64) >> 32) as usize
}

#[inline(always)]
pub fn next_slot(position: usize, slots: usize) -> usize {
    if position + 1 == slots { 0 } else { position + 1 }
}

/// Visits the used slots, without a branch for each empty one.
#[inline(always)]
pub fn for_each_used<T: Copy>(slots: &[T], is_used: impl Fn(T) -> bool, mut visit: impl FnMut(T)) {
    for block in slots.chunks(256) {
        let (mut used, mut count) = ([block[0]; 256], 0);
        for &slot in block {
            used[count % 256] = slot;
            count += usize::from(is_used(slot));
        }
        used[..count].iter().copied().for_each(&mut visit);
    }
}

/// A slot has the top half of the hash above the id plus one.
pub struct Slots(Vec<u64>);

impl Default for Slots {
    fn default() -> Slots {
        Slots(vec![0])
    }
}

impl Slots {
    pub fn bytes(&self) -> usize {
        size_of_val(&self.0[..])
    }

    /// Makes room for so many more ids.
    pub fn reserve(&mut self, rows: usize, room: Room) {
        let Some(size) = room.slots_for(rows, self.0.len()) else { return };
        let old = std::mem::replace(&mut self.0, vec![0; size]);
        for_each_used(
            &old,
            |slot| slot != 0,
            |slot| {
                if let Err(vacant) = self.probe(slot, |_| false) {
                    self.0[vacant] = slot;
                }
            },
        );
    }

    /// For each hash, the first id that has it, or [`ABSENT`]. That id's key is nearly always the one sought, and
    /// checking all of them in a pass of its own lets their cache misses overlap.
    pub fn candidates(&self, hashes: &[u64]) -> Vec<u32> {
        let slots = &self.0[..];
        let candidate = |(row, &hash): (usize, &u64)| {
            prefetch(slots, home(hashes[(row + LOOKAHEAD).min(hashes.len() - 1)], slots.len()));
            let mut position = home(hash, slots.len());
            while slots[position].min((slots[position] ^ hash) >> 32) != 0 {
                position = next_slot(position, slots.len());
            }
            (slots[position] as u32).wrapping_sub(1)
        };
        hashes.iter().enumerate().map(candidate).collect()
    }

    /// The id with this hash that `is_equal` accepts, or else the vacant slot where it belongs.
    #[inline(always)]
    pub fn probe(&self, hash: u64, is_equal: impl Fn(u32) -> bool) -> Result<u32, usize> {
        let mut position = home(hash, self.0.len());
        loop {
            match self.0[position] {
                0 => return Err(position),
                slot if (slot ^ hash) >> 32 == 0 && is_equal(slot as u32 - 1) => return Ok(slot as u32 - 1),
                _ => position = next_slot(position, self.0.len()),
            }
        }
    }

    #[inline(always)]
    pub fn fill(&mut self, vacant: usize, hash: u64, id: u32) -> u32 {
        self.0[vacant] = hash >> 32 << 32 | u64::from(id + 1);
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
