//! Elements that wait for a later task: in memory while there is room, and else on disk.

use std::ops::Range;
use std::sync::Arc;

use parking_lot::Mutex;

use super::{Chunks, Part, Parts, bytes_of, decode, encode, parts};
use crate::dataset::Data;
use crate::dataset::persist::make_room;
use crate::error::Result;
use crate::runtime::{Reservation, SpillFile, Spilled};
use crate::vector::prefetch;

/// About how many bytes of elements are written and read back at once.
const PAGE_BYTES: usize = 128 << 10;

/// The most that a task gathers between spills when memory is short.
const BUFFER_BYTES: usize = 32 << 20;

/// How large a run grows, unless its buckets would then have fewer than so many elements each.
const RUN_BYTES: usize = 1 << 20;
const LEAST_BUCKET_ROWS: usize = 16;

/// A spill file that the tasks of a stage share, as there may be more tasks than a process may open files.
#[derive(Clone, Default)]
pub struct Disk(Arc<Mutex<SpillFile>>);

/// What one task wrote, in buckets that each keep their order: first its pages, and then its part of each run.
pub struct Stored<T> {
    buckets: usize,
    /// For each bucket, once any was spilled.
    pages: Vec<Vec<Page>>,
    runs: Vec<Run<T>>,
    /// The latest elements of each bucket. These vectors are used again and again, so they stay in the cache.
    dealt: Vec<Vec<T>>,
    dealt_rows: usize,
    rows: usize,
    bytes: usize,
    memory: Reservation,
}

struct Page {
    bytes: Spilled,
    rows: usize,
}

/// Elements in the order of their buckets, in one allocation.
struct Run<T> {
    items: Vec<T>,
    /// Where each bucket starts, and where the last ends.
    starts: Vec<u32>,
}

impl<T> Run<T> {
    fn bucket(&self, bucket: usize) -> &[T] {
        &self.items[self.starts[bucket] as usize..self.starts[bucket + 1] as usize]
    }
}

impl<T: Data> Stored<T> {
    pub fn new(buckets: usize) -> Stored<T> {
        let (pages, runs, dealt) = Default::default();
        Stored { buckets, pages, runs, dealt, dealt_rows: 0, rows: 0, bytes: 0, memory: Reservation::new("a dataset") }
    }

    pub fn bytes_in_memory(&self) -> usize {
        self.memory.bytes()
    }

    /// Takes the elements of a chunk, each into the bucket that `route` names.
    pub fn add(&mut self, chunk: &mut Vec<T>, mut route: impl FnMut(&T) -> usize) {
        let bytes = bytes_of(chunk);
        (self.rows, self.bytes) = (self.rows + chunk.len(), self.bytes + bytes);
        self.dealt_rows += chunk.len();
        self.memory.grow_to_spill(bytes);
        // Were they all of one size, a power of two, their ends would compete for the same few places in the cache.
        self.dealt.extend((self.dealt.len()..self.buckets).map(|bucket| Vec::with_capacity(4 + bucket % 4)));
        match &mut self.dealt[..] {
            [only] => only.append(chunk),
            buckets => chunk.drain(..).for_each(|item| buckets[route(&item)].push(item)),
        }
        if self.dealt_rows >= self.run_rows() {
            self.end_run();
        }
    }

    fn run_rows(&self) -> usize {
        (RUN_BYTES / size_of::<T>().max(1)).max(LEAST_BUCKET_ROWS * self.buckets)
    }

    fn end_run(&mut self) {
        if self.dealt_rows == 0 {
            return;
        }
        let (mut items, share) = (Vec::with_capacity(self.dealt_rows), self.run_rows() / self.buckets);
        let ends = self.dealt.iter_mut().map(|bucket| {
            items.append(bucket);
            // Or input that fills one bucket after another would leave each as large as a run.
            bucket.shrink_to(4 * share);
            u32::try_from(items.len()).expect("a chunk has fewer than 2^32 elements")
        });
        let starts = std::iter::once(0).chain(ends).collect();
        self.runs.push(Run { items, starts });
        self.dealt_rows = 0;
    }

    /// Makes all elements readable, and gives the empty vectors that they were dealt into.
    pub fn seal(&mut self) -> Vec<Vec<T>> {
        self.end_run();
        std::mem::take(&mut self.dealt)
    }

    pub fn spill(&mut self, disk: &Disk) -> Result<()> {
        self.end_run();
        let (page_rows, mut page) = ((PAGE_BYTES / self.row_bytes().max(1)).max(1), Vec::new());
        self.pages.resize_with(self.buckets, Vec::new);
        let runs = std::mem::take(&mut self.runs);
        for (bucket, pages) in self.pages.iter_mut().enumerate() {
            let mut remaining = runs.iter().flat_map(|run| run.bucket(bucket)).peekable();
            while remaining.peek().is_some() {
                let items: Vec<&T> = remaining.by_ref().take(page_rows).collect();
                page.clear();
                page = encode(&items, page)?;
                pages.push(Page { bytes: disk.0.lock().append(&page)?, rows: items.len() });
            }
        }
        self.memory.resize(0)
    }

    fn pages(&self, bucket: usize) -> &[Page] {
        self.pages.get(bucket).map_or(&[], Vec::as_slice)
    }

    fn bytes_in(&self, bucket: usize) -> usize {
        let (spilled, held) = (self.pages(bucket).iter(), self.runs.iter());
        spilled.map(|page| page.rows).chain(held.map(|run| run.bucket(bucket).len())).sum::<usize>() * self.row_bytes()
    }

    fn row_bytes(&self) -> usize {
        self.bytes / self.rows.max(1)
    }
}

/// The empty buckets that the tasks of a stage hand on to each other.
pub type Spare<T> = Arc<Mutex<Vec<Vec<Vec<T>>>>>;

/// Fills a [`Stored`], and spills it whenever memory is short.
pub struct Writer<T> {
    stored: Stored<T>,
    disk: Disk,
    buffer_bytes: usize,
    spare: Spare<T>,
}

impl<T: Data> Writer<T> {
    pub fn new(buckets: usize, disk: &Disk, working_bytes: usize) -> Writer<T> {
        let buffer_bytes = BUFFER_BYTES.min(working_bytes / 2);
        Writer { stored: Stored::new(buckets), disk: disk.clone(), buffer_bytes, spare: Spare::default() }
    }

    pub fn sharing(mut self, spare: &Spare<T>) -> Writer<T> {
        self.stored.dealt = spare.lock().pop().unwrap_or_default();
        Writer { spare: spare.clone(), ..self }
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
        let buckets = self.stored.seal();
        self.spare.lock().push(buckets);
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
        let bytes = self.0[blocks.clone()].iter().map(|block| block.bytes_in(bucket)).sum();
        let all = self.clone();
        Part::new(bytes, move || Ok(all.read(blocks.clone(), bucket)))
    }

    pub fn read(&self, mut blocks: Range<usize>, bucket: usize) -> Chunks<T> {
        let (all, mut pages_read, mut runs_read, mut items_read) = (self.0.clone(), 0, 0, 0);
        let (mut bytes, mut decoded) = (Vec::new(), Vec::new().into_iter());
        Chunks::new(move |chunk, wanted| {
            while chunk.len() < wanted && !blocks.is_empty() {
                let (block, room) = (&all[blocks.start], wanted - chunk.len());
                if decoded.len() > 0 {
                    chunk.extend(decoded.by_ref().take(room));
                } else if let Some(Page { bytes: page, .. }) = block.pages(bucket).get(pages_read) {
                    bytes.resize(page.bytes(), 0);
                    page.read(&mut bytes)?;
                    decoded = decode::<Vec<T>>(&bytes)?.into_iter();
                    pages_read += 1;
                } else if let Some(run) = block.runs.get(runs_read) {
                    let items = &run.bucket(bucket)[items_read..];
                    chunk.extend_from_slice(&items[..room.min(items.len())]);
                    (runs_read, items_read) =
                        if room < items.len() { (runs_read, items_read + room) } else { (runs_read + 1, 0) };
                } else {
                    (blocks.start, pages_read, runs_read) = (blocks.start + 1, 0, 0);
                    // The buckets of a shuffle are short and lie far apart.
                    if let Some(run) = all[blocks.clone()].get(1).and_then(|block| block.runs.first()) {
                        let step = (64 / size_of::<T>().max(1)).max(1);
                        (0..8).for_each(|line| prefetch(run.bucket(bucket), line * step));
                    }
                }
            }
            Ok(!chunk.is_empty())
        })
    }
}
