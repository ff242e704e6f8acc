//! Hashing keys, to deal them out and to number them.

use std::any::{Any, TypeId};
use std::hash::{BuildHasher, Hasher};
use std::mem::needs_drop;

use foldhash::fast::RandomState;
use foldhash::quality::FixedState;

use super::bytes_of;
use crate::dataset::Key;
use crate::vector::{ABSENT, prefetch};

/// A table with fewer slots fits in a core's cache, where empty slots cost less than collisions.
const CACHED_SLOTS: usize = 1 << 15;

/// What [`packed`] gives for a key that must itself be compared.
const UNPACKED: u128 = u128::MAX;

/// Which of so many buckets a key belongs in. A shuffle is cut 0, and each further cut deals independently of the
/// others.
#[inline]
pub fn bucket_of<K: Key>(key: &K, buckets: usize, cut: u64) -> usize {
    (((FixedState::with_seed(cut).hash_one(key) >> 32) * buckets as u64) >> 32) as usize
}

#[inline(always)]
pub fn is_text<K: Key>() -> bool {
    TypeId::of::<K>() == TypeId::of::<String>()
}

/// A string of up to 15 bytes as a number that no other has, which is hashed and compared without a call or a pointer.
#[inline(always)]
fn packed<K: Key>(key: &K) -> u128 {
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
    u128::from(high & !0xff | length as u64) << 64 | u128::from(low)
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

/// Numbers keys in the order in which they first come. So no result depends on the table's hash, and frequent keys,
/// which come early, lie close together and are found at the first try.
pub struct Keys<K> {
    /// A power of two of them. Each has a key's number plus one in as many low bits as a position takes, and more of
    /// its hash in the others; or is zero.
    slots: Vec<u32>,
    keys: Vec<K>,
    /// Of each key, if they are strings.
    packed: Vec<u128>,
    key_bytes: usize,
    hasher: RandomState,
}

fn slots_for(keys: usize) -> usize {
    let slots = (4 * keys).min(CACHED_SLOTS).max(2 * keys).max(8).next_power_of_two();
    u32::try_from(slots).expect("a partition has at most 2^30 keys") as usize
}

pub struct TextGuess {
    packed: u128,
    /// Until the table is looked at, the hash.
    number: u64,
}

/// A number that is most likely that of the key with this hash, if it has one. It takes no branch.
#[inline(always)]
fn guess(slots: &[u32], hash: u64) -> u32 {
    let mask = slots.len() - 1;
    let tag = ((hash >> 32) as usize & !mask) as u32;
    let number = |position: usize| (slots[position & mask] ^ tag).wrapping_sub(1);
    number(hash as usize).min(number(hash.wrapping_add(1) as usize))
}

impl<K: Key> Keys<K> {
    pub fn with_capacity(keys: usize) -> Keys<K> {
        let (slots, keys) = (vec![0; slots_for(keys)], Vec::with_capacity(keys));
        Keys { slots, keys, packed: Vec::new(), key_bytes: 0, hasher: RandomState::default() }
    }

    #[inline(always)]
    fn hash(&self, key: &K, packed: u128) -> u64 {
        if packed == UNPACKED { self.hasher.hash_one(key) } else { self.hasher.hash_one(packed) }
    }

    #[inline(always)]
    fn is_at(&self, number: usize, key: &K, packed: u128) -> bool {
        if packed == UNPACKED { self.keys[number] == *key } else { self.packed[number] == packed }
    }

    /// The first number with a hash like this one that `is_sought` accepts, or else the position of a free slot.
    #[inline(always)]
    fn probe(&self, hash: u64, is_sought: impl Fn(usize) -> bool) -> Result<usize, usize> {
        let (mask, mut position, mut step) = (self.slots.len() - 1, hash as usize, 0);
        let tag = (hash >> 32) as usize & !mask;
        loop {
            position = (position + step) & mask;
            let slot = self.slots[position] as usize;
            let number = (slot ^ tag).wrapping_sub(1);
            if number < self.keys.len() && is_sought(number) {
                return Ok(number);
            }
            if slot == 0 {
                return Err(position);
            }
            step += 1;
        }
    }

    #[inline(always)]
    fn fill(&mut self, position: usize, hash: u64, number: usize) {
        self.slots[position] = ((hash >> 32) as usize & !(self.slots.len() - 1) | (number + 1)) as u32;
    }

    /// The number of the key of each pair, or [`ABSENT`]. Each step is taken for all of them before the next, so that
    /// their cache misses overlap. `beside` has an entry for each number, which it starts loading too.
    pub fn find_all<V, B>(&self, pairs: &[(K, V)], beside: &[B]) -> Vec<u32> {
        if is_text::<K>() {
            let find = |(guess, (key, _)): (&TextGuess, &(K, V))| match self.confirms(guess) {
                true => guess.number as u32,
                false => self.find(self.hash(key, guess.packed), key, guess.packed),
            };
            return self.guess_texts(pairs, beside).iter().zip(pairs).map(find).collect();
        }
        let hashes: Vec<u64> = pairs.iter().map(|(key, _)| self.hash_ahead(key, UNPACKED)).collect();
        let guesses = hashes.iter().map(|&hash| {
            let Ok(number) = self.probe(hash, |_| true) else { return ABSENT };
            prefetch(&self.keys, number);
            prefetch(beside, number);
            number as u32
        });
        let mut numbers: Vec<u32> = guesses.collect();
        if needs_drop::<K>() {
            numbers.iter().for_each(|&number| self.prefetch_owned(number));
        }
        for ((number, hash), (key, _)) in numbers.iter_mut().zip(hashes).zip(pairs) {
            if *number != ABSENT && self.keys[*number as usize] != *key {
                *number = self.find(hash, key, UNPACKED);
            }
        }
        numbers
    }

    /// As [`Keys::guess_all`], for strings in a table of any size. `beside` is as in [`Keys::find_all`].
    pub fn guess_texts<V, B>(&self, pairs: &[(K, V)], beside: &[B]) -> Vec<TextGuess> {
        let hashed = pairs.iter().map(|(key, _)| {
            let packed = packed(key);
            TextGuess { packed, number: self.hash_ahead(key, packed) }
        });
        let (mut guesses, slots, mut has_long): (Vec<_>, _, _) = (hashed.collect(), &self.slots[..], false);
        for TextGuess { packed, number } in &mut guesses {
            *number = guess(slots, *number).into();
            prefetch(&self.packed, *number as usize & (slots.len() - 1));
            prefetch(beside, *number as usize & (slots.len() - 1));
            has_long |= *packed as u64 == u64::MAX;
        }
        if has_long {
            guesses.iter().filter(|it| it.packed == UNPACKED).for_each(|it| self.prefetch_owned(it.number as u32));
        }
        guesses
    }

    #[inline(always)]
    fn confirms(&self, guess: &TextGuess) -> bool {
        self.packed.get(guess.number as usize) == Some(&guess.packed) && guess.packed != UNPACKED
    }

    /// As [`Keys::number`], with what [`Keys::guess_texts`] gave.
    #[inline(always)]
    pub fn number_text(&mut self, key: K, guess: &TextGuess) -> usize {
        if self.confirms(guess) { guess.number as usize } else { self.number(key) }
    }

    /// It starts loading the key's slot.
    #[inline(always)]
    fn hash_ahead(&self, key: &K, packed: u128) -> u64 {
        let hash = self.hash(key, packed);
        prefetch(&self.slots, hash as usize & (self.slots.len() - 1));
        hash
    }

    /// Starts loading what the key with this number, if there is one, holds on the heap.
    #[inline(always)]
    fn prefetch_owned(&self, number: u32) {
        self.keys.get(number as usize).inspect(|key| key.hash(&mut Prefetcher));
    }

    #[inline(always)]
    fn find(&self, hash: u64, key: &K, packed: u128) -> u32 {
        self.probe(hash, |number| self.is_at(number, key, packed)).map_or(ABSENT, |number| number as u32)
    }

    /// A [`guess`] for the key of each pair. In a table that fits in the cache, their loads overlap.
    pub fn guess_all<V>(&self, pairs: &[(K, V)]) -> Vec<u32> {
        let slots = &self.slots[..];
        pairs.iter().map(|(key, _)| guess(slots, self.hasher.hash_one(key))).collect()
    }

    /// As [`Keys::number`], with what [`Keys::guess_all`] gave.
    #[inline(always)]
    pub fn number_guessed(&mut self, key: K, guess: u32) -> usize {
        if self.keys.get(guess as usize) == Some(&key) { guess as usize } else { self.number(key) }
    }

    /// As [`Keys::number`], for a key of which [`Keys::find_all`] has said `found`.
    #[inline(always)]
    pub fn number_found(&mut self, key: K, found: u32) -> usize {
        if found == ABSENT { self.number(key) } else { found as usize }
    }

    /// The number of a key, which is the next one if the key is new.
    #[inline(always)]
    pub fn number(&mut self, key: K) -> usize {
        let packed = packed(&key);
        let hash = self.hash(&key, packed);
        self.probe(hash, |number| self.is_at(number, &key, packed)).unwrap_or_else(|free| {
            let number = self.keys.len();
            self.fill(free, hash, number);
            self.key_bytes += bytes_of(std::slice::from_ref(&key));
            self.keys.push(key);
            self.packed.extend(is_text::<K>().then_some(packed));
            if self.keys.len() > self.slots.len() / if self.slots.len() < CACHED_SLOTS { 4 } else { 2 } {
                self.grow();
            }
            number
        })
    }

    #[cold]
    fn grow(&mut self) {
        self.slots = vec![0; slots_for(if self.slots.len() < CACHED_SLOTS / 2 { 2 } else { 1 } * self.keys.len())];
        for number in 0..self.keys.len() {
            let hash = self.hash(&self.keys[number], if is_text::<K>() { self.packed[number] } else { UNPACKED });
            let (Ok(free) | Err(free)) = self.probe(hash, |_| false);
            self.fill(free, hash, number);
        }
    }

    pub fn as_slice(&self) -> &[K] {
        &self.keys
    }

    pub fn into_vec(self) -> Vec<K> {
        self.keys
    }

    /// It leaves out spare capacity, so that it depends on the keys alone.
    pub fn bytes(&self) -> usize {
        self.key_bytes + size_of_val(&self.packed[..]) + self.keys.len() * 3 * size_of::<u32>()
    }
}
