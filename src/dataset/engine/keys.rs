//! Hashing keys, to deal them out and to number them.

use std::any::{Any, TypeId};
use std::hash::{BuildHasher, Hasher};
use std::mem::needs_drop;

use foldhash::fast::RandomState;
use foldhash::quality::FixedState;
use serde::Serialize;

use super::bytes_of;
use crate::dataset::Key;
use crate::vector::{ABSENT, prefetch};

/// A table with fewer slots fits in a core's cache, where empty slots cost less than collisions.
const CACHED_SLOTS: usize = 1 << 15;

/// A table with more keys has outgrown a core's cache.
pub const CACHED_KEYS: usize = 32 << 10;

type Packed = [u64; 2];

/// What [`packed`] gives for a key that must itself be compared.
const UNPACKED: Packed = [u64::MAX; 2];

#[inline(always)]
fn is_packed(packed: Packed) -> bool {
    packed[1] != UNPACKED[1]
}

/// Which of so many buckets a key belongs in. A shuffle is cut 0, and each further cut deals independently of the
/// others.
#[inline]
pub fn bucket_of<K: Key>(key: &K, buckets: usize, cut: u64) -> usize {
    (((FixedState::with_seed(cut).hash_one(key) >> 32) * buckets as u64) >> 32) as usize
}

#[inline(always)]
fn is_text<K: Key>() -> bool {
    TypeId::of::<K>() == TypeId::of::<String>()
}

/// A string of up to 15 bytes as numbers that no other has, which are hashed and compared without a call or a pointer.
#[inline(always)]
fn packed<K: Key>(key: &K) -> Packed {
    let Some(text) = (key as &dyn Any).downcast_ref::<String>().map(String::as_bytes) else { return UNPACKED };
    let (length, byte) = (text.len(), |at: usize| u64::from(text[at]));
    let four = |at: usize| text[at..].first_chunk().map_or(0, |bytes| u64::from(u32::from_le_bytes(*bytes)));
    // The reads overlap, so that most lengths take the same branch. The byte that the length replaces is in `low` too.
    let (low, high) = match length {
        0 => (0, 0),
        1..4 => (byte(0) | byte(length / 2) << 8 | byte(length - 1) << 16, 0),
        4..16 => {
            let step = length / 8 * 4;
            (four(0) | four(step) << 32, four(length - 4 - step) | four(length - 4) << 32)
        }
        _ => return UNPACKED,
    };
    [low, high & !0xff | length as u64]
}

/// Hashing a key with this starts loading what the key holds on the heap.
struct Prefetcher;

impl Hasher for Prefetcher {
    #[inline]
    fn write(&mut self, bytes: &[u8]) {
        prefetch(bytes, 0);
    }

    #[inline]
    fn write_u8(&mut self, _: u8) {}

    fn finish(&self) -> u64 {
        0
    }
}

/// A state for each key. Keys are numbered in the order in which they first come. So no result depends on the table's
/// hash, and frequent keys, which come early, lie close together and are found at the first try.
pub struct Keys<K, S> {
    /// A power of two of them. Each has a key's number plus one in as many low bits as a position takes, and more of
    /// its hash in the others; or is zero.
    slots: Vec<u32>,
    keys: Vec<K>,
    /// The states, unless the keys are strings.
    states: Vec<S>,
    /// If they are, each state with its packed key, so that one cache miss brings both.
    text_states: Vec<(Packed, S)>,
    key_bytes: usize,
    hasher: RandomState,
}

/// For each of some keys, a number that is most likely its own if it has one.
pub struct Guesses {
    numbers: Vec<u32>,
    /// If the keys are strings.
    packed: Vec<Packed>,
}

impl Guesses {
    #[inline(always)]
    fn packed<K: Key>(&self, row: usize) -> Packed {
        if is_text::<K>() { self.packed[row] } else { UNPACKED }
    }
}

fn slots_for(keys: usize) -> usize {
    let slots = (4 * keys).min(CACHED_SLOTS).max(2 * keys).max(8).next_power_of_two();
    u32::try_from(slots).expect("a partition has at most 2^30 keys") as usize
}

impl<K: Key, S> Keys<K, S> {
    pub fn with_capacity(keys: usize) -> Keys<K, S> {
        let (texts, others) = if is_text::<K>() { (keys, 0) } else { (0, keys) };
        Keys {
            slots: vec![0; slots_for(keys)],
            keys: Vec::with_capacity(keys),
            states: Vec::with_capacity(others),
            text_states: Vec::with_capacity(texts),
            key_bytes: 0,
            hasher: RandomState::default(),
        }
    }

    pub fn len(&self) -> usize {
        self.keys.len()
    }

    pub fn key(&self, number: usize) -> &K {
        &self.keys[number]
    }

    #[inline(always)]
    pub fn state(&self, number: usize) -> &S {
        if is_text::<K>() { &self.text_states[number].1 } else { &self.states[number] }
    }

    #[inline(always)]
    pub fn state_mut(&mut self, number: usize) -> &mut S {
        if is_text::<K>() { &mut self.text_states[number].1 } else { &mut self.states[number] }
    }

    #[inline(always)]
    fn hash(&self, key: &K, packed: Packed) -> u64 {
        if is_packed(packed) { self.hasher.hash_one((packed[0], packed[1])) } else { self.hasher.hash_one(key) }
    }

    #[inline(always)]
    fn is_at(&self, number: usize, key: &K, packed: Packed) -> bool {
        match is_packed(packed) {
            true => self.text_states.get(number).is_some_and(|(known, _)| *known == packed),
            false => self.keys.get(number) == Some(key),
        }
    }

    /// The first number with a hash like this one that `is_sought` accepts, or else the position of a free slot.
    #[inline(always)]
    fn probe(slots: &[u32], hash: u64, is_sought: impl Fn(usize) -> bool) -> Result<usize, usize> {
        let (mask, mut position, mut step) = (slots.len() - 1, hash as usize, 0);
        loop {
            position = (position + step) & mask;
            let number = number_in(slots[position], hash, mask) as usize;
            if number < mask && is_sought(number) {
                return Ok(number);
            }
            if slots[position] == 0 {
                return Err(position);
            }
            step += 1;
        }
    }

    /// Guesses for the keys of these pairs, and starts loading what they will be checked with. Each step is taken for
    /// all of them before the next, so that their cache misses overlap.
    pub fn guess<V>(&self, pairs: &[(K, V)]) -> Guesses {
        let (slots, mask) = (&self.slots[..], self.slots.len() - 1);
        let mut all_packed = Vec::with_capacity(if is_text::<K>() { pairs.len() } else { 0 });
        let hashes = pairs.iter().map(|(key, _)| {
            let packed = packed(key);
            if is_text::<K>() {
                all_packed.push(packed);
            }
            let hash = self.hash(key, packed);
            prefetch(slots, hash as usize & mask);
            hash
        });
        let hashes: Vec<u64> = hashes.collect();
        let numbers = hashes.iter().map(|&hash| {
            let Ok(number) = Self::probe(slots, hash, |_| true) else { return ABSENT };
            if is_text::<K>() {
                prefetch(&self.text_states, number);
            } else {
                prefetch(&self.keys, number);
                prefetch(&self.states, number);
            }
            number as u32
        });
        let guesses = Guesses { numbers: numbers.collect(), packed: all_packed };
        if needs_drop::<K>() && !(is_text::<K>() && guesses.packed.iter().all(|&packed| is_packed(packed))) {
            let unpacked = guesses.numbers.iter().enumerate().filter(|(row, _)| !is_packed(guesses.packed::<K>(*row)));
            let keys = unpacked.filter_map(|(_, &number)| self.keys.get(number as usize));
            keys.clone().for_each(|key| prefetch(std::slice::from_ref(key), 0));
            keys.for_each(|key| key.hash(&mut Prefetcher));
        }
        guesses
    }

    /// As [`Keys::guess`], for a table that has just been used. While that fits in the cache, two tries without a branch
    /// cost less.
    pub fn guess_warm<V>(&self, pairs: &[(K, V)]) -> Guesses {
        if needs_drop::<K>() || self.len() > CACHED_KEYS {
            return self.guess(pairs);
        }
        let (slots, mask, hasher) = (&self.slots[..], self.slots.len() - 1, self.hasher.clone());
        let guess = |(key, _): &(K, V)| {
            let hash = hasher.hash_one(key);
            let number = |position: u64| number_in(slots[position as usize & mask], hash, mask);
            number(hash).min(number(hash.wrapping_add(1)))
        };
        Guesses { numbers: pairs.iter().map(guess).collect(), packed: Vec::new() }
    }

    /// The number of the key in this row of the guesses, or else its place.
    #[inline(always)]
    pub fn find(&self, key: &K, guesses: &Guesses, row: usize) -> Result<usize, Vacancy> {
        let (guess, packed) = (guesses.numbers[row] as usize, guesses.packed::<K>(row));
        if self.is_at(guess, key, packed) {
            return Ok(guess);
        }
        let hash = self.hash(key, packed);
        Self::probe(&self.slots, hash, |number| self.is_at(number, key, packed)).map_err(|slot| Vacancy {
            slot,
            hash,
            packed,
        })
    }

    /// Adds the key that was last not found, and gives its number.
    #[inline(always)]
    pub fn insert(&mut self, Vacancy { slot, hash, packed }: Vacancy, key: K, state: S) -> usize {
        let number = self.keys.len();
        self.slots[slot] = slot_of(number, hash, self.slots.len() - 1);
        self.key_bytes += bytes_of(std::slice::from_ref(&key));
        self.keys.push(key);
        if is_text::<K>() {
            self.text_states.push((packed, state))
        } else {
            self.states.push(state)
        }
        if self.keys.len() > self.slots.len() / if self.slots.len() < CACHED_SLOTS { 4 } else { 2 } {
            self.grow();
        }
        number
    }

    #[cold]
    fn grow(&mut self) {
        let mut slots = vec![0; slots_for(if self.slots.len() < CACHED_SLOTS / 2 { 2 } else { 1 } * self.len())];
        for (number, key) in self.keys.iter().enumerate() {
            let hash = self.hash(key, if is_text::<K>() { self.text_states[number].0 } else { UNPACKED });
            let (Ok(free) | Err(free)) = Self::probe(&slots, hash, |_| false);
            slots[free] = slot_of(number, hash, slots.len() - 1);
        }
        self.slots = slots;
    }

    /// In the order of their numbers.
    pub fn into_pairs(self) -> impl Iterator<Item = (K, S)> {
        self.keys.into_iter().zip(self.states.into_iter().chain(self.text_states.into_iter().map(|(_, state)| state)))
    }

    /// Of all but the states. It leaves out spare capacity, so that it depends on the keys alone.
    pub fn bytes(&self) -> usize {
        self.key_bytes + self.text_states.len() * size_of::<Packed>() + self.len() * 3 * size_of::<u32>()
    }

    pub fn state_bytes(&self) -> usize
    where
        S: Serialize,
    {
        bytes_of(&self.states) + bytes_of(&self.text_states) - self.text_states.len() * size_of::<Packed>()
    }
}

/// Where a new key belongs.
pub struct Vacancy {
    slot: usize,
    hash: u64,
    packed: Packed,
}

#[inline(always)]
fn slot_of(number: usize, hash: u64, mask: usize) -> u32 {
    ((hash >> 32) as usize & !mask | (number + 1)) as u32
}

/// It is at least `mask` if the slot is free or is for another hash.
#[inline(always)]
fn number_in(slot: u32, hash: u64, mask: usize) -> u32 {
    (slot ^ ((hash >> 32) as usize & !mask) as u32).wrapping_sub(1)
}
