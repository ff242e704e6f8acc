//! Keeping a dataset's partitions from one action to the next.

use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Weak};

use parking_lot::Mutex;

use super::engine::{Blocks, Chunks, Disk, Job, Lineage, Part, Parts, Stored, parts};
use super::shared::Updates;
use super::{Data, Dataset};
use crate::error::{Result, error};
use crate::runtime::memory_is_tight;

/// How much of a partition that goes to disk is gathered first.
const SPILL_BYTES: usize = 1 << 20;

/// Where [`Dataset::persist`] keeps partitions.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Storage {
    /// A partition that does not fit, or is evicted, is computed again when it is needed.
    Memory,
    /// In a temporary file.
    Disk,
    /// A partition that does not fit, or is evicted, goes to disk.
    MemoryAndDisk,
}

impl<T: Data> Dataset<T> {
    /// The same elements, with each partition kept once an action has computed all of it. They are kept for as long as
    /// the result, or a dataset made from it, is held. When memory runs short, the dataset that was used least recently
    /// gives up its partitions first.
    pub fn persist(&self, storage: Storage) -> Dataset<T> {
        let cache = Arc::new(Cache { input: self.clone(), storage, state: Mutex::default(), last_use: 0.into() });
        let evictable: Arc<dyn Evict> = cache.clone();
        let mut caches = CACHES.lock();
        caches.retain(|cache| cache.strong_count() > 0);
        caches.push(Arc::downgrade(&evictable));
        let lineage = Lineage::new(format!("persist in {storage:?}"), [&self.lineage]);
        let persisted = Dataset::new(&self.session, lineage, move |job| cache.open(job));
        Dataset { cache: Some(evictable), hashed_into: self.hashed_into, ..persisted }
    }

    /// Short for `persist(Storage::Memory)`.
    pub fn cache(&self) -> Dataset<T> {
        self.persist(Storage::Memory)
    }

    /// Drops the partitions that this dataset, which [`persist`](Self::persist) gave, has kept. A later action computes
    /// and keeps them again.
    pub fn unpersist(&self) {
        self.cache.iter().for_each(|cache| cache.discard(None));
    }

    /// As [`unpersist`](Self::unpersist), for one partition.
    pub fn evict(&self, partition: usize) {
        self.cache.iter().for_each(|cache| cache.discard(Some(partition)));
    }
}

static CACHES: Mutex<Vec<Weak<dyn Evict>>> = Mutex::new(Vec::new());

/// Evicts partitions for as long as memory is short, and says whether there is room then.
pub fn make_room() -> bool {
    if !memory_is_tight() {
        return true;
    }
    let mut caches: Vec<_> = CACHES.lock().iter().filter_map(Weak::upgrade).collect();
    caches.sort_by_cached_key(|cache| cache.last_use());
    caches.iter().for_each(|cache| cache.relieve());
    !memory_is_tight()
}

pub trait Evict: Send + Sync {
    fn last_use(&self) -> u64;

    /// Takes partitions out of memory for as long as that is short.
    fn relieve(&self);

    /// Drops one partition, or all.
    fn discard(&self, partition: Option<usize>);
}

struct Cache<T> {
    input: Dataset<T>,
    storage: Storage,
    /// A job that uses the partitions holds a clone.
    state: Mutex<Arc<Mutex<Partitions<T>>>>,
    last_use: AtomicU64,
}

struct Partitions<T> {
    slots: Vec<Slot<T>>,
    /// Whether there is a slot for every partition.
    is_counted: bool,
}

impl<T> Default for Partitions<T> {
    fn default() -> Partitions<T> {
        Partitions { slots: Vec::new(), is_counted: false }
    }
}

struct Slot<T> {
    kept: Option<Blocks<T>>,
    /// If so, accumulators have counted it.
    was_kept: bool,
}

impl<T: Data> Cache<T> {
    fn open(&self, job: &Job) -> Result<Parts<T>> {
        self.last_use.store(Lineage::next_number(), Relaxed);
        let mut state = self.state.lock();
        let all = state.lock().all_kept();
        if all.is_none() && !self.input.lineage.is_repeatable {
            // The input may be cut differently this time.
            *state = Arc::default();
        }
        let (partitions, input) = (state.clone(), self.input.clone());
        drop(state);
        let keeper = Arc::new(Keeper { partitions, input, storage: self.storage, disk: Disk::default() });
        if let Some(all) = all {
            return Ok(parts(
                all.into_iter().enumerate().map(move |(number, kept)| keeper.clone().reading(number, kept)),
            ));
        }
        let mut input = self.input.open(job)?.enumerate();
        Ok(Box::new(std::iter::from_fn(move || {
            let (next, keeper) = (input.next(), keeper.clone());
            let kept = keeper.partitions.lock().note(next.as_ref().map(|(number, _)| *number));
            let (number, part) = next?;
            Some(part.map(|part| match kept {
                Some(kept) => keeper.reading(number, kept),
                None => part.then(move |chunks| Ok(keeper.clone().keeping(number, chunks))),
            }))
        })))
    }
}

impl<T: Data> Partitions<T> {
    fn all_kept(&self) -> Option<Vec<Blocks<T>>> {
        self.is_counted.then(|| self.slots.iter().map(|slot| slot.kept.clone()).collect())?
    }

    /// Learns of the input's next partition, or of its end, and gives what is kept of it.
    fn note(&mut self, number: Option<usize>) -> Option<Blocks<T>> {
        self.is_counted |= number.is_none();
        if number? == self.slots.len() {
            self.slots.push(Slot { kept: None, was_kept: false });
        }
        self.slots[number?].kept.clone()
    }
}

/// A cache as the tasks of one job use it.
struct Keeper<T> {
    partitions: Arc<Mutex<Partitions<T>>>,
    input: Dataset<T>,
    storage: Storage,
    disk: Disk,
}

impl<T: Data> Keeper<T> {
    /// If the disk has lost the partition, the task's next attempt rebuilds it.
    fn reading(self: Arc<Self>, number: usize, kept: Blocks<T>) -> Part<T> {
        let is_lost = Arc::new(AtomicBool::new(false));
        Part::new(kept.bytes(), move || {
            if is_lost.load(Relaxed) && self.input.lineage.is_repeatable {
                let part = self.input.open(&Job::for_workers(&self.input.session))?.nth(number);
                let part = part.ok_or_else(|| error!(SPILL_FAILED, "the input of a lost partition has changed"))??;
                return Ok(self.clone().keeping(number, part.start()?));
            }
            let (mut chunks, keeper, is_lost) = (kept.read(0..1, 0), self.clone(), is_lost.clone());
            Ok(Chunks::new(move |chunk, wanted| {
                chunks.fill(chunk, wanted).inspect_err(|error| {
                    if error.class() == "SPILL_FAILED" {
                        is_lost.store(true, Relaxed);
                        keeper.partitions.lock().slots[number].forget();
                    }
                })
            }))
        })
    }

    /// Copies the elements as they pass, and keeps them if all do.
    fn keeping(self: Arc<Self>, number: usize, mut input: Chunks<T>) -> Chunks<T> {
        let is_rebuilt = self.partitions.lock().slots[number].was_kept;
        let mut copy = Some(Stored::new(1));
        Chunks::new(move |chunk, wanted| {
            let mut fill = || input.fill(chunk, wanted);
            let has_more = if is_rebuilt { Updates::ignoring(fill)? } else { fill()? };
            let Some(stored) = &mut copy else { return Ok(has_more) };
            stored.add(&mut chunk.clone(), |_| 0);
            match self.storage {
                Storage::Memory if !make_room() => copy = None,
                Storage::MemoryAndDisk if !make_room() => stored.spill(&self.disk)?,
                Storage::Disk if !has_more || stored.bytes_in_memory() > SPILL_BYTES || memory_is_tight() => {
                    stored.spill(&self.disk)?;
                }
                _ => {}
            }
            if let Some(mut stored) = copy.take_if(|_| !has_more) {
                stored.seal();
                self.partitions.lock().slots[number].kept = Some(Blocks::new(vec![stored]));
            }
            Ok(has_more)
        })
    }
}

impl<T: Data> Evict for Cache<T> {
    fn last_use(&self) -> u64 {
        self.last_use.load(Relaxed)
    }

    fn relieve(&self) {
        let mut state = self.state.lock();
        // A dataset in use keeps what it has, or each partition would push out the one that is needed next.
        let Some(partitions) = Arc::get_mut(&mut state) else { return };
        let disk = Disk::default();
        for slot in partitions.get_mut().slots.iter_mut().take_while(|_| memory_is_tight()) {
            let Some([stored]) = slot.kept.as_mut().and_then(Blocks::get_mut) else { continue };
            if self.storage == Storage::Memory || stored.spill(&disk).is_err() {
                slot.forget();
            }
        }
    }

    fn discard(&self, partition: Option<usize>) {
        let mut state = self.state.lock();
        match partition {
            Some(number) => state.lock().slots.get_mut(number).into_iter().for_each(Slot::forget),
            None => *state = Arc::default(),
        }
    }
}

impl<T> Slot<T> {
    fn forget(&mut self) {
        self.was_kept |= self.kept.take().is_some();
    }
}
