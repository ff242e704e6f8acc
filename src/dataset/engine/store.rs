//! Elements that wait for a later task: in memory while there is room, and else on disk.

use std::ops::Range;
use std::sync::Arc;

use parking_lot::Mutex;

use super::{Chunks, Part, Parts, bytes_of, parts};
use crate::dataset::Data;
use crate::dataset::persist::make_room;
use crate::error::{Error, Result, error};
use crate::runtime::{Reservation, SpillFile, Spilled};

/// About how many bytes of elements are written and read back at once.
const PAGE_BYTES: usize = 128 << 10;

/// The most that a task gathers between spills when memory is short.
const BUFFER_BYTES: usize = 32 << 20;

/// A spill file that the tasks of a stage share, as there may be more tasks than a process may open files.
#[derive(Clone, Default)]
pub struct Disk(Arc<Mutex<SpillFile>>);

/// What one task wrote, in buckets that each keep their order.
pub struct Stored<T> {
    buckets: Vec<Bucket<T>>,
    rows: usize,
    bytes: usize,
    memory: Reservation,
}

struct Bucket<T> {
    pages: Vec<Spilled>,
    /// They follow those of the pages.
    items: Vec<T>,
    spilled_rows: usize,
}

impl<T: Data> Stored<T> {
    pub fn new(buckets: usize) -> Stored<T> {
        let bucket = |_| Bucket { pages: Vec::new(), items: Vec::new(), spilled_rows: 0 };
        Stored { buckets: (0..buckets).map(bucket).collect(), rows: 0, bytes: 0, memory: Reservation::new("a dataset") }
    }

    pub fn bytes_in_memory(&self) -> usize {
        self.memory.bytes()
    }

    /// Takes the elements of a chunk, each into the bucket that `route` names.
    pub fn add(&mut self, chunk: &mut Vec<T>, mut route: impl FnMut(&T) -> usize) {
        let bytes = bytes_of(chunk);
        (self.rows, self.bytes) = (self.rows + chunk.len(), self.bytes + bytes);
        self.memory.grow_to_spill(bytes);
        match &mut self.buckets[..] {
            [only] => only.items.append(chunk),
            buckets => chunk.drain(..).for_each(|item| buckets[route(&item)].items.push(item)),
        }
    }

    pub fn spill(&mut self, disk: &Disk) -> Result<()> {
        let (page_rows, mut page) = ((PAGE_BYTES / self.row_bytes().max(1)).max(1), Vec::new());
        for bucket in &mut self.buckets {
            for items in std::mem::take(&mut bucket.items).chunks(page_rows) {
                page.clear();
                page = postcard::to_extend(items, page).map_err(unfit::<T>)?;
                bucket.pages.push(disk.0.lock().append(&page)?);
                bucket.spilled_rows += items.len();
            }
        }
        self.memory.resize(0)
    }

    pub fn shrink(&mut self) {
        self.buckets.iter_mut().for_each(|bucket| bucket.items.shrink_to_fit());
    }

    fn row_bytes(&self) -> usize {
        self.bytes / self.rows.max(1)
    }
}

pub fn unfit<T: ?Sized>(cause: postcard::Error) -> Error {
    let advice = "its serde form must not use `flatten`, `untagged` or `skip_serializing_if`";
    error!(SPILL_FAILED, "cannot keep a {} on disk: {cause}; {advice}", std::any::type_name::<T>())
}

/// Fills a [`Stored`], and spills it whenever memory is short.
pub struct Writer<T> {
    stored: Stored<T>,
    disk: Disk,
    buffer_bytes: usize,
}

impl<T: Data> Writer<T> {
    pub fn new(buckets: usize, disk: &Disk, working_bytes: usize) -> Writer<T> {
        Writer { stored: Stored::new(buckets), disk: disk.clone(), buffer_bytes: BUFFER_BYTES.min(working_bytes / 2) }
    }

    pub fn add(&mut self, chunk: &mut Vec<T>, route: impl FnMut(&T) -> usize) -> Result<()> {
        self.stored.add(chunk, route);
        if self.stored.bytes_in_memory() > self.buffer_bytes && !make_room() {
            self.stored.spill(&self.disk)?;
        }
        Ok(())
    }

    /// Takes all the remaining elements, and finishes.
    pub fn write(mut self, chunks: Chunks<T>, mut route: impl FnMut(&T) -> usize) -> Result<Stored<T>> {
        chunks.for_each(|chunk| self.add(chunk, &mut route))?;
        self.finish()
    }

    pub fn finish(mut self) -> Result<Stored<T>> {
        if !make_room() {
            self.stored.spill(&self.disk)?;
        }
        self.stored.shrink();
        Ok(self.stored)
    }
}

/// What the tasks of a stage wrote, in their order.
pub struct Blocks<T>(Arc<[Stored<T>]>);

impl<T> Clone for Blocks<T> {
    fn clone(&self) -> Blocks<T> {
        Blocks(self.0.clone())
    }
}

impl<T: Data> Blocks<T> {
    pub fn new(blocks: Vec<Stored<T>>) -> Blocks<T> {
        Blocks(blocks.into())
    }

    pub fn count(&self) -> usize {
        self.0.len()
    }

    pub fn rows(&self) -> usize {
        self.0.iter().map(|block| block.rows).sum()
    }

    pub fn bytes(&self) -> usize {
        self.0.iter().map(|block| block.bytes).sum()
    }

    /// `None` while anything reads them.
    pub fn get_mut(&mut self) -> Option<&mut [Stored<T>]> {
        Arc::get_mut(&mut self.0)
    }

    /// A partition for each of the first so many buckets, which gathers it from all blocks.
    pub fn by_bucket(self, buckets: usize) -> Parts<T> {
        parts((0..buckets).map(move |bucket| self.part(0..self.count(), bucket)))
    }

    /// A partition for each so many blocks of one bucket.
    pub fn by_blocks(self, together: usize) -> Parts<T> {
        let count = self.count();
        parts((0..count).step_by(together).map(move |first| self.part(first..count.min(first + together), 0)))
    }

    pub fn part(&self, blocks: Range<usize>, bucket: usize) -> Part<T> {
        let rows = |block: &Stored<T>| block.buckets[bucket].spilled_rows + block.buckets[bucket].items.len();
        let bytes = self.0[blocks.clone()].iter().map(|block| rows(block) * block.row_bytes()).sum();
        let all = self.clone();
        Part::new(bytes, move || Ok(all.read(blocks.clone(), bucket)))
    }

    pub fn read(&self, mut blocks: Range<usize>, bucket: usize) -> Chunks<T> {
        let (all, mut pages_read, mut items_read) = (self.0.clone(), 0, 0);
        let (mut bytes, mut decoded) = (Vec::new(), Vec::new().into_iter());
        Chunks::new(move |chunk, wanted| {
            while chunk.len() < wanted && !blocks.is_empty() {
                let (Bucket { pages, items, .. }, room) = (&all[blocks.start].buckets[bucket], wanted - chunk.len());
                if decoded.len() > 0 {
                    chunk.extend(decoded.by_ref().take(room));
                } else if let Some(page) = pages.get(pages_read) {
                    bytes.resize(page.bytes(), 0);
                    page.read(&mut bytes)?;
                    decoded = postcard::from_bytes::<Vec<T>>(&bytes).map_err(unfit::<T>)?.into_iter();
                    pages_read += 1;
                } else if items_read < items.len() {
                    let end = items.len().min(items_read + room);
                    chunk.extend_from_slice(&items[std::mem::replace(&mut items_read, end)..end]);
                } else {
                    (blocks.start, pages_read, items_read) = (blocks.start + 1, 0, 0);
                }
            }
            Ok(!chunk.is_empty())
        })
    }
}
