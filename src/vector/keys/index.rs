//! From packed keys to ids.

use super::ABSENT;
use super::interner::Slots;
use super::packing::{Packing, Words};
use crate::vector::hash::mix;
use crate::vector::prefetch;

/// How many rows to index at a time when there are many, so that the working arrays stay in the cache.
pub const BLOCK_ROWS: usize = 4096;

/// How many rows ahead a probe asks for its slot.
pub const LOOKAHEAD: usize = 16;

/// An array may have this many entries for each row seen, and at most this many bits in its index.
const DIRECT_ENTRIES_PER_ROW: usize = 64;
const DIRECT_BITS: u32 = 25;

/// Ids are stored plus one, so that zeroed memory is an empty table.
pub enum Index {
    /// An entry for every possible key.
    Direct(Vec<u32>),
    /// Open addressing over keys of one word.
    Word(WordTable),
    /// Longer keys lie end to end in the order of their ids.
    Words { slots: Slots, keys: Vec<u64> },
}

fn suits_array(packing: &Packing, rows_seen: usize) -> bool {
    packing.bits() <= DIRECT_BITS && 1 << packing.bits() <= (rows_seen + 64) * DIRECT_ENTRIES_PER_ROW
}

impl Index {
    /// An empty index for keys of this packing.
    pub fn suiting(packing: &mut Packing, rows_seen: usize) -> Index {
        if suits_array(packing, rows_seen) {
            return Index::Direct(vec![0; 1 << packing.bits()]);
        }
        if packing.width() > 1 {
            return Index::Words { slots: Slots::default(), keys: Vec::new() };
        }
        if packing.bits() > DIRECT_BITS {
            packing.use_spare_bits();
        }
        Index::Word(WordTable::default())
    }

    pub fn should_become_direct(&self, packing: &Packing, rows_seen: usize) -> bool {
        !matches!(self, Index::Direct(_)) && suits_array(packing, rows_seen)
    }

    pub fn bytes(&self) -> usize {
        match self {
            Index::Direct(ids) => size_of_val(&ids[..]),
            Index::Word(table) => size_of_val(&table.slots[..]),
            Index::Words { slots, keys } => slots.bytes() + keys.capacity() * 8,
        }
    }

    /// The id of each row, and the rows that brought new keys. There are `known` keys so far.
    pub fn insert(&mut self, words: &Words, known: usize) -> (Vec<u32>, Vec<u32>) {
        let mut new_rows = Vec::new();
        let mut add = |row: usize| {
            new_rows.push(row as u32);
            (known + new_rows.len()) as u32
        };
        let ids = match self {
            Index::Direct(entries) => {
                let entries = &mut entries[..];
                let mut ids: Vec<u32> = words[0].iter().map(|&key| entries[key as usize].wrapping_sub(1)).collect();
                // Looking first and adding after lets the loads of the common pass overlap.
                if ids.contains(&ABSENT) {
                    for (row, (id, &key)) in ids.iter_mut().zip(&words[0]).enumerate().filter(|row| *row.1.0 == ABSENT)
                    {
                        let entry = &mut entries[key as usize];
                        if *entry == 0 {
                            *entry = add(row);
                        }
                        *id = *entry - 1;
                    }
                }
                ids
            }
            Index::Word(table) => table.insert(&words[0], known, add),
            Index::Words { slots, keys } => {
                let hashes = hash_words(words);
                slots.reserve(known + hashes.len());
                let id = |row: usize| {
                    slots.probe(&hashes, row, |id| equals(keys, id, words, row)).unwrap_or_else(|vacant| {
                        keys.extend(words.iter().map(|column| column[row]));
                        slots.fill(vacant, hashes[row], add(row) - 1)
                    })
                };
                (0..hashes.len()).map(id).collect()
            }
        };
        (ids, new_rows)
    }

    pub fn find(&self, words: &Words) -> Vec<u32> {
        match self {
            Index::Direct(entries) => words[0].iter().map(|&key| entries[key as usize].wrapping_sub(1)).collect(),
            Index::Word(table) => {
                (0..words[0].len()).map(|row| table.slots[table.position(&words[0], row)].id.wrapping_sub(1)).collect()
            }
            Index::Words { slots, keys } => {
                let hashes = hash_words(words);
                let id = |row| slots.probe(&hashes, row, |id| equals(keys, id, words, row)).unwrap_or(ABSENT);
                (0..hashes.len()).map(id).collect()
            }
        }
    }
}

fn hash_words(words: &Words) -> Vec<u64> {
    let mut hashes = vec![0; words[0].len()];
    for column in words {
        hashes.iter_mut().zip(column).for_each(|(hash, &word)| *hash = mix(word, *hash));
    }
    hashes
}

#[inline(always)]
fn equals(keys: &[u64], id: u32, words: &Words, row: usize) -> bool {
    keys[id as usize * words.len()..].iter().zip(words).all(|(&known, column)| known == column[row])
}

#[derive(Clone, Copy, Default)]
#[repr(C, packed(4))]
struct Slot {
    key: u64,
    id: u32,
}

pub struct WordTable {
    /// A power of two of them, at most half full.
    slots: Vec<Slot>,
}

impl Default for WordTable {
    fn default() -> WordTable {
        WordTable { slots: vec![Slot::default(); 2] }
    }
}

impl WordTable {
    #[inline(always)]
    fn home(&self, key: u64) -> usize {
        (mix(key, 0) >> (64 - self.slots.len().trailing_zeros())) as usize
    }

    /// The slot that holds `keys[row]`, or the empty one where it belongs.
    #[inline(always)]
    fn position(&self, keys: &[u64], row: usize) -> usize {
        if let Some(&ahead) = keys.get(row + LOOKAHEAD) {
            prefetch(&self.slots, self.home(ahead));
        }
        let mut position = self.home(keys[row]);
        while (self.slots[position].key != keys[row]) & (self.slots[position].id != 0) {
            position = (position + 1) & (self.slots.len() - 1);
        }
        position
    }

    fn insert(&mut self, keys: &[u64], known: usize, mut add: impl FnMut(usize) -> u32) -> Vec<u32> {
        if (known + keys.len()) * 2 > self.slots.len() {
            let larger = vec![Slot::default(); ((known + keys.len()) * 3).next_power_of_two()];
            for slot in std::mem::replace(&mut self.slots, larger).into_iter().filter(|slot| slot.id != 0) {
                let position = self.position(&[slot.key], 0);
                self.slots[position] = slot;
            }
        }
        let id = |row: usize| {
            let position = self.position(keys, row);
            let slot = &mut self.slots[position];
            if slot.id == 0 {
                *slot = Slot { key: keys[row], id: add(row) };
            }
            slot.id - 1
        };
        (0..keys.len()).map(id).collect()
    }
}
