//! Hashing keys, to deal them out and to number them.

use std::hash::{BuildHasher, Hasher};

use foldhash::fast::RandomState;
use foldhash::quality::FixedState;
use hashbrown::HashTable;

use super::bytes_of;
use crate::dataset::Key;
use crate::vector::prefetch;

/// Which of so many buckets a key belongs in. A shuffle is cut 0, and each further cut deals independently of the
/// others.
#[inline]
pub fn bucket_of<K: Key>(key: &K, buckets: usize, cut: u64) -> usize {
    (((FixedState::with_seed(cut).hash_one(key) >> 32) * buckets as u64) >> 32) as usize
}

/// Numbers keys in the order in which they first come. So no result depends on the table's hash, and frequent keys,
/// which come early, lie close together.
pub struct Keys<K> {
    numbers: HashTable<u32>,
    keys: Vec<K>,
    hasher: RandomState,
}

impl<K> Default for Keys<K> {
    fn default() -> Keys<K> {
        Keys { numbers: HashTable::new(), keys: Vec::new(), hasher: RandomState::default() }
    }
}

/// A key's hash, and the number of a key whose hash looks alike, if there is one.
#[derive(Clone, Copy)]
pub struct Guess {
    hash: u64,
    pub number: usize,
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

impl<K: Key> Keys<K> {
    pub fn with_capacity(keys: usize) -> Keys<K> {
        Keys { numbers: HashTable::with_capacity(keys), keys: Vec::with_capacity(keys), ..Keys::default() }
    }

    /// Starts loading what these keys will be compared with. In a table that has outgrown the cache, their misses then
    /// overlap.
    pub fn guess<'a>(&self, keys: impl Iterator<Item = &'a K>) -> Vec<Guess> {
        let mut guesses: Vec<_> = keys.map(|key| Guess { hash: self.hasher.hash_one(key), number: 0 }).collect();
        for Guess { hash, number } in &mut guesses {
            *number = self.numbers.find(*hash, |_| true).map_or(usize::MAX, |&number| number as usize);
            prefetch(&self.keys, *number);
        }
        if std::mem::needs_drop::<K>() {
            guesses.iter().filter_map(|guess| self.keys.get(guess.number)).for_each(|key| key.hash(&mut Prefetcher));
        }
        guesses
    }

    /// As [`Keys::number`].
    #[inline]
    pub fn number_guessed(&mut self, key: K, Guess { hash, number }: Guess) -> usize {
        if self.keys.get(number) == Some(&key) {
            return number;
        }
        self.find_hashed(&key, hash).unwrap_or_else(|| self.insert(key, hash))
    }

    #[inline]
    pub fn find(&self, key: &K) -> Option<usize> {
        self.find_hashed(key, self.hasher.hash_one(key))
    }

    #[inline]
    fn find_hashed(&self, key: &K, hash: u64) -> Option<usize> {
        self.numbers.find(hash, |&number| self.keys[number as usize] == *key).map(|&number| number as usize)
    }

    /// The number of a key, which is the next one if the key is new.
    #[inline]
    pub fn number(&mut self, key: K) -> usize {
        let hash = self.hasher.hash_one(&key);
        self.find_hashed(&key, hash).unwrap_or_else(|| self.insert(key, hash))
    }

    fn insert(&mut self, key: K, hash: u64) -> usize {
        let number = u32::try_from(self.keys.len()).expect("a partition has fewer than 2^32 keys");
        self.numbers.insert_unique(hash, number, |&number| self.hasher.hash_one(&self.keys[number as usize]));
        self.keys.push(key);
        number as usize
    }

    pub fn as_slice(&self) -> &[K] {
        &self.keys
    }

    pub fn into_vec(self) -> Vec<K> {
        self.keys
    }

    /// It leaves out spare capacity, so that it depends on the keys alone.
    pub fn bytes(&self) -> usize {
        bytes_of(&self.keys) + self.keys.len() * size_of::<u64>()
    }
}
