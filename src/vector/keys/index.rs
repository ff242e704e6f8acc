//! From packed keys to ids.

use std::ops::Range;

use super::ABSENT;
use super::packing::{Packing, Words};
use super::slots::{Room, Slots};
use super::word_table::WordTable;
use crate::vector::hash::mix;
use crate::vector::{mask, prefetch, set_rows};

/// How many rows to index at a time when there are many, so that the working arrays stay in the cache.
pub const BLOCK_ROWS: usize = 4096;

/// Fewer rows than this are not worth sharing out.
pub const SHARED_ROWS: usize = 32 * BLOCK_ROWS;

/// An array may have this many entries for each row seen, and at most this many bits in its index.
const DIRECT_ENTRIES_PER_ROW: usize = 12;
const DIRECT_BITS: u32 = 25;
/// The entries of a longer array are asked for so many rows before their turn.
const CACHED_ENTRIES: usize = 1 << 18;
const LOOKAHEAD: usize = 96;

/// Ids are stored plus one, so that zeroed memory is an empty table.
pub enum Index {
    /// An entry for every possible key.
    Direct(Vec<u32>),
    OneWord(WordTable<1, 5>),
    TwoWords(WordTable<2, 3>),
    /// Longer keys lie end to end in the order of their ids.
    Words {
        slots: Slots,
        keys: Vec<u64>,
    },
}

fn suits_array(packing: &Packing, rows_seen: usize) -> bool {
    packing.bits() <= DIRECT_BITS && 1 << packing.bits() <= (rows_seen + 512) * DIRECT_ENTRIES_PER_ROW
}

impl Index {
    /// An empty index for keys of this packing.
    pub fn suiting(packing: &mut Packing, rows_seen: usize) -> Index {
        if suits_array(packing, rows_seen) {
            return Index::Direct(vec![0; 1 << packing.bits()]);
        }
        if packing.bits() > DIRECT_BITS {
            packing.use_spare_bits();
        }
        match packing.width() {
            1 => Index::OneWord(WordTable::default()),
            2 => Index::TwoWords(WordTable::default()),
            _ => Index::Words { slots: Slots::default(), keys: Vec::new() },
        }
    }

    /// In place of this empty index, one of so many rows that many threads make, if it can be: see
    /// [`WordTable::of_distinct`].
    pub fn of_distinct(&self, rows: usize, words_of: &(dyn Fn(Range<usize>) -> Words + Sync)) -> Option<Index> {
        match self {
            _ if rows < SHARED_ROWS || rayon::current_thread_index().is_none() => None,
            Index::OneWord(_) => WordTable::of_distinct(rows, words_of).map(Index::OneWord),
            Index::TwoWords(_) => WordTable::of_distinct(rows, words_of).map(Index::TwoWords),
            _ => None,
        }
    }

    pub fn should_become_direct(&self, packing: &Packing, rows_seen: usize) -> bool {
        !matches!(self, Index::Direct(_)) && suits_array(packing, rows_seen)
    }

    pub fn is_or_soon_direct(&self, packing: &Packing, rows_seen: usize) -> bool {
        matches!(self, Index::Direct(_)) || suits_array(packing, rows_seen * 4)
    }

    pub fn bytes(&self) -> usize {
        match self {
            Index::Direct(ids) => size_of_val(&ids[..]),
            Index::OneWord(table) => table.bytes(),
            Index::TwoWords(table) => table.bytes(),
            Index::Words { slots, keys } => slots.bytes() + keys.capacity() * 8,
        }
    }

    /// The id of each row, and the rows that brought new keys.
    pub fn insert(&mut self, words: &Words, room: Room) -> (Vec<u32>, Vec<u32>) {
        match self {
            Index::Direct(entries) => insert_direct(entries, &words[0], room.keys),
            Index::OneWord(table) => table.insert(words, room),
            Index::TwoWords(table) => table.insert(words, room),
            Index::Words { slots, keys } => {
                let (hashes, mut new_rows) = (hash_words(words), Vec::new());
                slots.reserve(hashes.len(), room);
                let mut ids = find_words(slots, keys, words, &hashes);
                for row in absent_rows(&ids).into_iter().map(|row| row as usize) {
                    ids[row] = slots.probe(hashes[row], |id| equals(keys, id, words, row)).unwrap_or_else(|vacant| {
                        keys.extend(words.iter().map(|column| column[row]));
                        new_rows.push(row as u32);
                        slots.fill(vacant, hashes[row], (room.keys + new_rows.len() - 1) as u32)
                    });
                }
                (ids, new_rows)
            }
        }
    }

    pub fn find(&self, words: &Words) -> Vec<u32> {
        match self {
            Index::Direct(entries) => find_direct(entries, &words[0]),
            Index::OneWord(table) => table.find(words),
            Index::TwoWords(table) => table.find(words),
            Index::Words { slots, keys } => find_words(slots, keys, words, &hash_words(words)),
        }
    }
}

pub fn absent_rows(ids: &[u32]) -> Vec<u32> {
    if ids.contains(&ABSENT) { set_rows(&mask(ids, |id| id == ABSENT)) } else { Vec::new() }
}

fn find_direct(entries: &[u32], keys: &[u64]) -> Vec<u32> {
    let id = |key: u64| entries[key as usize].wrapping_sub(1);
    if entries.len() <= CACHED_ENTRIES {
        return keys.iter().map(|&key| id(key)).collect();
    }
    let later = |row: usize| keys.get(row + LOOKAHEAD).map_or(0, |&key| key as usize);
    let id_ahead = |(row, &key): (usize, &u64)| {
        prefetch(entries, later(row));
        id(key)
    };
    keys.iter().enumerate().map(id_ahead).collect()
}

/// Looking first and adding after lets the loads of the common pass overlap.
fn insert_direct(entries: &mut [u32], keys: &[u64], known: usize) -> (Vec<u32>, Vec<u32>) {
    let mut ids = find_direct(entries, keys);
    let (mut new_rows, mut added) = (absent_rows(&ids), 0);
    for position in 0..new_rows.len() {
        let row = new_rows[position];
        let entry = &mut entries[keys[row as usize] as usize];
        let is_new = *entry == 0;
        new_rows[added] = row;
        added += usize::from(is_new);
        *entry = std::hint::select_unpredictable(is_new, (known + added) as u32, *entry);
        ids[row as usize] = *entry - 1;
    }
    new_rows.truncate(added);
    (ids, new_rows)
}

fn find_words(slots: &Slots, keys: &[u64], words: &Words, hashes: &[u64]) -> Vec<u32> {
    let fetch = |ids: &[u32]| ids.iter().for_each(|&id| prefetch(keys, id as usize * words.len()));
    slots.find(hashes, fetch, |row, id| equals(keys, id, words, row))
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
