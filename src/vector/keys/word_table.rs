//! Open addressing over keys of one or two words, which lie in the slots so that a probe touches one cache line.

use super::packing::Words;
use super::slots::{LOOKAHEAD, Room, home, next_slot};
use crate::vector::prefetch;

#[derive(Clone, Copy)]
#[repr(C, packed(4))]
struct Slot<const W: usize> {
    key: [u64; W],
    /// The id plus one; zero in an empty slot.
    id: u32,
}

pub struct WordTable<const W: usize> {
    slots: Vec<Slot<W>>,
}

impl<const W: usize> Slot<W> {
    const EMPTY: Slot<W> = Slot { key: [0; W], id: 0 };
}

impl<const W: usize> Default for WordTable<W> {
    fn default() -> Self {
        WordTable { slots: vec![Slot::EMPTY] }
    }
}

#[inline(always)]
fn hash<const W: usize>(key: [u64; W]) -> u64 {
    key.into_iter().fold(0, |hash, word| {
        let product = u128::from(hash ^ word ^ 0x2545_f491_4f6c_dd1d) * 0x9e37_79b9_7f4a_7c15;
        product as u64 ^ (product >> 64) as u64
    })
}

/// The slot from `position` on that holds `key`, or the empty one where it belongs.
#[inline(always)]
fn seek<const W: usize>(slots: &[Slot<W>], mut position: usize, key: [u64; W]) -> usize {
    loop {
        let Slot { key: known, id } = slots[position];
        let difference = (0..W).fold(0, |difference, word| difference | (known[word] ^ key[word]));
        // One test for both outcomes, since only a collision is rare enough to be predicted.
        if difference.min(id.into()) == 0 {
            return position;
        }
        position = next_slot(position, slots.len());
    }
}

impl<const W: usize> WordTable<W> {
    pub fn bytes(&self) -> usize {
        size_of_val(&self.slots[..])
    }

    /// A way to get each row's key, and each row's first slot, followed by some for looking ahead.
    #[inline(always)]
    fn prepare<'a>(&self, words: &'a Words) -> (impl Fn(usize) -> [u64; W] + use<'a, W>, Vec<u32>) {
        let rows = words[0].len();
        let columns: [&[u64]; W] = std::array::from_fn(|word| &words[word][..rows]);
        let key = move |row: usize| columns.map(|column| column[row]);
        let mut homes = Vec::with_capacity(rows + LOOKAHEAD);
        homes.extend((0..rows).map(|row| home(hash(key(row)), self.slots.len()) as u32));
        homes.extend([0; LOOKAHEAD]);
        (key, homes)
    }

    pub fn find(&self, words: &Words) -> Vec<u32> {
        let ((key, homes), slots) = (self.prepare(words), &self.slots[..]);
        let id = |(row, (&home, &ahead)): (usize, (&u32, &u32))| {
            prefetch(slots, ahead as usize);
            slots[seek(slots, home as usize, key(row))].id.wrapping_sub(1)
        };
        homes.iter().zip(&homes[LOOKAHEAD..]).enumerate().map(id).collect()
    }

    /// The id of each row, and the rows that brought new keys.
    pub fn insert(&mut self, words: &Words, room: Room) -> (Vec<u32>, Vec<u32>) {
        let rows = words[0].len();
        if let Some(size) = room.slots_for(rows, self.slots.len()) {
            self.resize(size);
        }
        let ((key, homes), slots) = (self.prepare(words), &mut self.slots[..]);
        let (mut ids, mut new_rows, mut added) = (vec![0; rows], vec![0; rows], 0);
        for (row, (id, (&home, &ahead))) in ids.iter_mut().zip(homes.iter().zip(&homes[LOOKAHEAD..])).enumerate() {
            prefetch(slots, ahead as usize);
            let position = seek(slots, home as usize, key(row));
            let found = slots[position].id;
            *id = std::hint::select_unpredictable(found == 0, (room.keys + added) as u32, found.wrapping_sub(1));
            slots[position] = Slot { key: key(row), id: *id + 1 };
            new_rows[added] = row as u32;
            added += usize::from(found == 0);
        }
        new_rows.truncate(added);
        (ids, new_rows)
    }

    fn resize(&mut self, size: usize) {
        let old = std::mem::replace(&mut self.slots, vec![Slot::EMPTY; size]);
        super::slots::for_each_used(
            &old,
            |slot| slot.id != 0,
            |slot| {
                let position = seek(&self.slots, home(hash(slot.key), size), slot.key);
                self.slots[position] = slot;
            },
        );
    }
}
