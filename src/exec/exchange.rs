//! Bringing equal keys together, by cutting rows into partitions that are small enough for the caches.

use std::sync::Arc;

use super::held::Held;
use super::pipeline::{Batches, morsels, single, slices};
use super::{Context, Pipelines};
use crate::error::Result;
use crate::runtime::Reservation;
use crate::vector::{Batch, Vector, hash_rows, sort_by_id};

const PARTITION_BITS: u32 = 7;
const PARTITIONS: usize = 1 << PARTITION_BITS;

/// How many batches are cut up together, so that each partition's piece is long enough to work on.
const PAGE_BATCHES: usize = 32;

/// Fewer batches than this stay in one partition.
const SMALL_BATCHES: usize = 8;

/// One worker's side of an exchange.
pub struct Scatter {
    pending: Vec<Batch>,
    /// The partition of each pending row.
    partitions: Vec<u32>,
    pages: Vec<Page>,
    page_rows: usize,
    rows: usize,
    memory: Reservation,
}

/// Rows in the order of their partitions.
struct Page {
    rows: Batch,
    starts: Vec<u32>,
}

impl Scatter {
    pub fn new(operator: &'static str, cx: &Context) -> Scatter {
        let (page_rows, memory) = (cx.batches(PAGE_BATCHES), Reservation::new(operator));
        Scatter { pending: Vec::new(), partitions: Vec::new(), pages: Vec::new(), page_rows, rows: 0, memory }
    }

    pub fn rows(&self) -> usize {
        self.rows
    }

    /// All rows so far, in no particular order.
    pub fn batches(&self) -> impl Iterator<Item = &Batch> {
        self.pages.iter().map(|page| &page.rows).chain(&self.pending)
    }

    pub fn push(&mut self, batch: Batch, keys: &[Vector]) -> Result<()> {
        let batch = batch.compacted();
        self.memory.grow(batch.bytes())?;
        self.rows += batch.rows;
        for start in (0..batch.rows).step_by(self.page_rows) {
            let rows = self.page_rows.min(batch.rows - start);
            let hashes = hash_rows(&keys.iter().map(|key| key.slice(start, rows)).collect::<Vec<_>>(), rows)?;
            self.partitions.extend(hashes.into_iter().map(|hash| (hash >> (64 - PARTITION_BITS)) as u32));
            self.pending.push(batch.slice(start, rows));
            if self.partitions.len() >= self.page_rows && !keys.is_empty() {
                self.cut()?;
            }
        }
        Ok(())
    }

    fn cut(&mut self) -> Result<()> {
        if !self.pending.is_empty() {
            let (order, starts) = sort_by_id(&self.partitions, PARTITIONS);
            self.pages.push(Page { rows: Batch::concat(&std::mem::take(&mut self.pending))?.take(&order)?, starts });
            self.partitions.clear();
        }
        Ok(())
    }
}

/// The rows that all workers have scattered.
pub struct Exchange {
    scatters: Vec<Scatter>,
    is_cut: bool,
}

impl Exchange {
    /// Whether so many rows are worth cutting up. Exchanges that are read side by side must agree on that.
    pub fn should_cut<'a>(scatters: impl IntoIterator<Item = &'a Scatter>, cx: &Context) -> bool {
        scatters.into_iter().map(Scatter::rows).sum::<usize>() > cx.batches(SMALL_BATCHES)
    }

    pub fn new(mut scatters: Vec<Scatter>, is_cut: bool, cx: &Context) -> Result<Exchange> {
        if is_cut {
            cx.map(
                scatters.iter().map(|scatter| scatter.partitions.len()).sum(),
                scatters.iter_mut().collect(),
                Scatter::cut,
            )?;
        }
        Ok(Exchange { scatters, is_cut })
    }

    pub fn partitions(&self) -> usize {
        if self.is_cut { PARTITIONS } else { 1 }
    }

    /// The pieces of a partition. Those of each worker are in the order in which it pushed them.
    pub fn partition(&self, partition: usize) -> Vec<Batch> {
        if !self.is_cut {
            return self.scatters.iter().flat_map(|scatter| scatter.pending.clone()).collect();
        }
        let piece = |page: &Page| {
            let (start, end) = (page.starts[partition] as usize, page.starts[partition + 1] as usize);
            (start < end).then(|| page.rows.slice(start, end - start))
        };
        self.scatters.iter().flat_map(|scatter| &scatter.pages).filter_map(piece).collect()
    }
}

/// The rows that `compute` makes for each of so many partitions, which workers take one at a time. The rows of a lone
/// partition are shared out instead.
pub fn by_partition(
    partitions: usize,
    cx: &Context,
    compute: impl Fn(usize) -> Result<Batch> + Send + Sync + 'static,
) -> Result<Pipelines> {
    if partitions == 1 {
        return Ok(single(Arc::new(Held::new(vec![compute(0)?])).source(cx)));
    }
    let batch_rows = cx.config.batch_rows;
    Ok(single(morsels(partitions, move |partition| -> Result<Batches> { Ok(slices(compute(partition)?, batch_rows)) })))
}
