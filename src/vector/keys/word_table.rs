//! A hash table of keys of one or two words. They lie in its cache lines, and a probe compares all those of a line
//! without a branch: where slots are tried one by one, mispredictions cost more than the rest.

use std::hint::select_unpredictable;
use std::ops::Range;

use rayon::prelude::*;

use super::index::{BLOCK_ROWS, absent_rows};
use super::packing::Words;
use super::slots::{LOOKAHEAD, Room, home, next_line};
use crate::vector::{gather, mask, prefetch, set_rows};

/// Each thread that fills a table looks at all rows, so more would gain little.
const MOST_SHARES: usize = 8;

/// Up to `N` keys of `W` words, filled from the first.
#[derive(Clone, Copy)]
#[repr(C, align(64))]
struct Line<const W: usize, const N: usize> {
    keys: [[u64; W]; N],
    /// Each id plus one; zero in an empty slot.
    ids: [u32; N],
    /// How many slots are used, plus one once a key has had to go on to the next line.
    used: u32,
}

pub struct WordTable<const W: usize, const N: usize> {
    lines: Vec<Line<W, N>>,
    /// The lines come in shares of so many, each of which a probe goes round and round.
    share: usize,
    /// Whether few rows of the latest batch brought new keys.
    keys_repeat: bool,
}

impl<const W: usize, const N: usize> Line<W, N> {
    const EMPTY: Self = Line { keys: [[0; W]; N], ids: [0; N], used: 0 };
    const OVERFLOWED: u32 = N as u32 + 1;

    /// The id plus one, or zero.
    #[inline(always)]
    fn find(&self, key: [u64; W]) -> u32 {
        let mut id = 0;
        // An empty slot may seem to match too, but comes after the used ones.
        for slot in (0..N).rev() {
            let difference = (0..W).fold(0, |difference, word| difference | (self.keys[slot][word] ^ key[word]));
            id = select_unpredictable(difference == 0, self.ids[slot], id);
        }
        id
    }
}

impl<const W: usize, const N: usize> Default for WordTable<W, N> {
    fn default() -> Self {
        WordTable { lines: vec![Line::EMPTY], share: 1, keys_repeat: false }
    }
}

#[inline(always)]
fn hash<const W: usize>(key: [u64; W]) -> u64 {
    key.into_iter().fold(0, |hash, word| {
        let product = u128::from(hash ^ word ^ 0x2545_f491_4f6c_dd1d) * 0x9e37_79b9_7f4a_7c15;
        product as u64 ^ (product >> 64) as u64
    })
}

/// Gives `key` the id `new_id`, unless a line from `position` on has it. Returns the id that it had, or zero; all ids
/// here are plus one. `unused` takes the writes for a known key, which spares a branch.
#[inline(always)]
fn add<const W: usize, const N: usize>(
    lines: &mut [Line<W, N>],
    mut position: usize,
    (key, new_id): ([u64; W], u32),
    unused: &mut Line<W, N>,
) -> u32 {
    let count = lines.len();
    loop {
        let line = &mut lines[position];
        let found = line.find(key);
        if found | u32::from(line.used < N as u32) != 0 {
            let line = select_unpredictable(found == 0, line, unused);
            let slot = (line.used as usize).min(N - 1);
            (line.keys[slot], line.ids[slot], line.used) = (key, new_id, slot as u32 + 1);
            return found;
        }
        line.used = Line::<W, N>::OVERFLOWED;
        position = next_line(position, count);
    }
}

impl<const W: usize, const N: usize> WordTable<W, N> {
    pub fn bytes(&self) -> usize {
        size_of_val(&self.lines[..])
    }

    /// A way to get each row's key, and each row's first of so many lines, followed by some for looking ahead.
    #[inline(always)]
    fn prepare(words: &Words, lines: usize) -> (impl Fn(usize) -> [u64; W], Vec<u32>) {
        let rows = words[0].len();
        let columns: [&[u64]; W] = std::array::from_fn(|word| &words[word][..rows]);
        let key = move |row: usize| columns.map(|column| column[row]);
        let mut homes = Vec::with_capacity(rows + LOOKAHEAD);
        homes.extend((0..rows).map(|row| home(hash(key(row)), lines) as u32));
        homes.extend([0; LOOKAHEAD]);
        (key, homes)
    }

    pub fn find(&self, words: &Words) -> Vec<u32> {
        let ((key, homes), lines) = (Self::prepare(words, self.lines.len()), &self.lines[..]);
        let mut ids = vec![0; words[0].len()];
        for (row, (id, (&home, &ahead))) in ids.iter_mut().zip(homes.iter().zip(&homes[LOOKAHEAD..])).enumerate() {
            prefetch(lines, ahead as usize);
            let (mut position, key) = (home as usize, key(row));
            *id = loop {
                let (found, used) = (lines[position].find(key), lines[position].used);
                // One test for both outcomes, since only an overflow is rare enough to be predicted.
                if found | (used ^ Line::<W, N>::OVERFLOWED) != 0 {
                    break found.wrapping_sub(1);
                }
                position = position - position % self.share + next_line(position % self.share, self.share);
            };
        }
        ids
    }

    /// The id of each row, and the rows that brought new keys.
    pub fn insert(&mut self, words: &Words, room: Room) -> (Vec<u32>, Vec<u32>) {
        // Looking is quicker than adding.
        let (ids, new_rows) = if self.keys_repeat {
            let mut ids = self.find(words);
            let unknown = absent_rows(&ids);
            let words = words.iter().map(|column| gather(column, &unknown)).collect();
            let (added_ids, added) = self.add_all(&words, room);
            unknown.iter().zip(added_ids).for_each(|(&row, id)| ids[row as usize] = id);
            (ids, gather(&unknown, &added))
        } else {
            self.add_all(words, room)
        };
        self.keys_repeat = new_rows.len() * 8 < ids.len();
        (ids, new_rows)
    }

    fn add_all(&mut self, words: &Words, room: Room) -> (Vec<u32>, Vec<u32>) {
        let rows = words[0].len();
        if let Some(slots) = room.slots_for(rows, self.lines.len() * N) {
            self.resize(slots.div_ceil(N));
        }
        let ((key, homes), lines, mut unused) =
            (Self::prepare(words, self.lines.len()), &mut self.lines[..], Line::EMPTY);
        let (mut ids, mut new_rows, mut added) = (vec![0; rows], vec![0; rows], 0);
        for (row, (id, (&home, &ahead))) in ids.iter_mut().zip(homes.iter().zip(&homes[LOOKAHEAD..])).enumerate() {
            prefetch(lines, ahead as usize);
            let new_id = (room.keys + added + 1) as u32;
            let found = add(lines, home as usize, (key(row), new_id), &mut unused);
            *id = select_unpredictable(found == 0, new_id, found) - 1;
            new_rows[added] = row as u32;
            added += usize::from(found == 0);
        }
        new_rows.truncate(added);
        (ids, new_rows)
    }

    /// A table that serves only for [`WordTable::find`], in which the id of each of so many rows is its number; `None`
    /// if a key repeats. Each thread of the current pool fills a share of the lines.
    pub fn of_distinct(rows: usize, words_of: &(dyn Fn(Range<usize>) -> Words + Sync)) -> Option<Self> {
        let first_rows = rows.min(8 * BLOCK_ROWS);
        if Self::default().add_all(&words_of(0..first_rows), Room::default()).1.len() < first_rows {
            return None;
        }
        let threads = rayon::current_num_threads().min(MOST_SHARES);
        let share = Room { keys: 0, expected: rows }.slots_for(rows, 0)?.div_ceil(N * threads);
        let mut lines: Vec<_> = rayon::iter::repeat_n(Line::EMPTY, share * threads).collect();
        let fill = |(number, lines): (usize, &mut [Line<W, N>])| {
            let (mut room, mut unused) = ((share * N) as isize, Line::EMPTY);
            (0..rows).step_by(BLOCK_ROWS).all(|start| {
                let words = words_of(start..rows.min(start + BLOCK_ROWS));
                let (key, mut homes) = Self::prepare(&words, share * threads);
                homes.iter_mut().for_each(|home| *home = home.wrapping_sub((number * share) as u32));
                let own = set_rows(&mask(&homes[..words[0].len()], |home| (home as usize) < share));
                room -= own.len() as isize;
                room > 0
                    && own.iter().enumerate().all(|(at, &row)| {
                        prefetch(lines, homes[own[(at + LOOKAHEAD).min(own.len() - 1)] as usize] as usize);
                        let entry = (key(row as usize), start as u32 + row + 1);
                        add(lines, homes[row as usize] as usize, entry, &mut unused) == 0
                    })
            })
        };
        lines.par_chunks_mut(share).enumerate().all(fill).then_some(WordTable { lines, share, keys_repeat: true })
    }

    fn resize(&mut self, count: usize) {
        let (old, mut unused) = (std::mem::replace(&mut self.lines, vec![Line::EMPTY; count]), Line::EMPTY);
        self.share = count;
        let entries = |line: &Line<W, N>| std::array::from_fn::<_, N, _>(|slot| (line.keys[slot], line.ids[slot]));
        super::slots::for_each_used(&old, entries, |entry| {
            add(&mut self.lines, home(hash(entry.0), count), entry, &mut unused);
        });
    }
}
