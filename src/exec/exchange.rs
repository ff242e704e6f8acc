//! Bringing rows that belong together into partitions that are small enough for the caches, or at least for memory.

use std::mem;
use std::sync::Arc;

use parking_lot::Mutex;

use super::held::{bytes_to_index, pipeline_of};
use super::partitioning::{PARTITIONS, Partitioning};
use super::piece::{self, Piece};
use super::pipeline::{Batches, lazily, morsels, single};
use super::sink::{Sink, drain, numbered};
use super::{Context, Pipelines, working_bytes};
use crate::error::Result;
use crate::runtime::{Reservation, SpillFile, memory_is_tight};
use crate::vector::{Batch, sort_by_id};

/// How many batches are cut up together, so that each partition's piece is long enough to work on.
const PAGE_BATCHES: usize = 32;
const PAGE_BYTES: usize = 16 << 20;

/// Fewer batches than this stay in one partition.
const SMALL_BATCHES: usize = 8;

/// One worker's side of an exchange.
pub struct Scatter {
    partitioning: Partitioning,
    pending: Vec<Batch>,
    pending_rows: usize,
    pending_bytes: usize,
    /// Empty until the first rows are cut up.
    partitions: Vec<Vec<Piece>>,
    rows: usize,
    file: SpillFile,
    memory: Reservation,
    cx: Context,
}

impl Scatter {
    pub fn new(partitioning: Partitioning, operator: &'static str, cx: &Context) -> Scatter {
        Scatter {
            partitioning,
            pending: Vec::new(),
            pending_rows: 0,
            pending_bytes: 0,
            partitions: Vec::new(),
            rows: 0,
            file: SpillFile::default(),
            memory: Reservation::new(operator),
            cx: cx.clone(),
        }
    }

    pub fn rows(&self) -> usize {
        self.rows
    }

    /// Whether all rows so far are in partitions.
    pub fn has_just_cut(&self) -> bool {
        self.pending.is_empty()
    }

    pub fn first_partition(&self) -> &[Piece] {
        self.partitions.first().map_or(&[], Vec::as_slice)
    }

    /// All rows so far, in no particular order, unless some are on disk.
    pub fn rows_in_memory(&self) -> Option<Vec<Batch>> {
        let cut =
            self.partitions.iter().flatten().map(|piece| (!piece.is_spilled()).then(|| piece.clone().load().ok())?);
        cut.chain(self.pending.iter().cloned().map(Some)).collect()
    }

    pub fn add(&mut self, batch: Batch) -> Result<()> {
        let page_rows = self.cx.batches(PAGE_BATCHES);
        for batch in batch.chunks(page_rows).map(Batch::compacted) {
            let bytes = batch.bytes();
            self.memory.grow(bytes)?;
            self.rows += batch.rows;
            self.pending_rows += batch.rows;
            self.pending_bytes += bytes;
            self.pending.push(batch);
            if self.pending_rows >= page_rows
                || self.pending_bytes >= PAGE_BYTES.min(working_bytes(4 * self.cx.config.threads))
            {
                self.cut()?;
            }
        }
        Ok(())
    }

    fn cut(&mut self) -> Result<()> {
        self.partitions.resize_with(PARTITIONS, Vec::new);
        let (pending, bytes) = (mem::take(&mut self.pending), mem::take(&mut self.pending_bytes));
        if let Partitioning::Single = self.partitioning {
            self.partitions[0].extend(pending.into_iter().map(Piece::from));
        } else if !pending.is_empty() {
            let mut partitions = Vec::with_capacity(self.pending_rows);
            for batch in &pending {
                partitions.extend(self.partitioning.assign(batch)?);
            }
            let (order, starts) = sort_by_id(&partitions, PARTITIONS);
            let page = Batch::concat(&pending)?;
            drop(pending);
            let page = page.take(&order)?;
            for (pieces, bounds) in self.partitions.iter_mut().zip(starts.windows(2)) {
                let (start, rows) = (bounds[0] as usize, (bounds[1] - bounds[0]) as usize);
                pieces.extend((rows > 0).then(|| Piece::slice(&page, bytes, start, rows)));
            }
        }
        self.pending_rows = 0;
        if memory_is_tight() { self.spill() } else { Ok(()) }
    }

    fn spill(&mut self) -> Result<()> {
        for pieces in &mut self.partitions {
            self.cx.check()?;
            let mut in_memory = pieces.iter_mut().rev().take_while(|piece| !piece.is_spilled());
            in_memory.try_for_each(|piece| piece.spill(&mut self.file))?;
        }
        self.memory.resize(0)
    }
}

struct Scatterer {
    scatter: Scatter,
    numbers_morsels: bool,
}

impl Sink for Scatterer {
    fn push(&mut self, batch: Batch, morsel: usize) -> Result<()> {
        self.scatter.add(if self.numbers_morsels { numbered(batch, morsel) } else { batch })
    }
}

/// Scatters all rows, each [`numbered`] with its morsel if `numbers_morsels`.
pub fn scatter(
    rows: Pipelines,
    partitioning: &Partitioning,
    numbers_morsels: bool,
    operator: &'static str,
    cx: &Context,
) -> Result<Vec<Scatter>> {
    let new_sink = || Scatterer { scatter: Scatter::new(partitioning.clone(), operator, cx), numbers_morsels };
    Ok(drain(rows, cx, new_sink)?.into_iter().map(|sink| sink.scatter).collect())
}

/// The pieces of one partition, for each side of an exchange. Each worker's are in the order in which it added them.
pub type Partition = Vec<Vec<Piece>>;

type Compute = dyn Fn(Partition) -> Result<Batches> + Send + Sync;

/// What an operator does with each partition.
#[derive(Clone)]
pub struct Consumer {
    pub operator: &'static str,
    /// How many of the first sides it may hold in memory. The others only pass by.
    pub held_sides: usize,
    pub compute: Arc<Compute>,
}

/// The rows that workers have scattered alike, from one or more sides.
pub struct Exchange {
    partitions: Vec<Mutex<Partition>>,
    partitionings: Vec<Partitioning>,
    consumer: Consumer,
    _memory: Reservation,
    cx: Context,
}

impl Exchange {
    pub fn new(mut sides: Vec<Vec<Scatter>>, consumer: Consumer, cx: &Context) -> Result<Arc<Exchange>> {
        let all = || sides.iter().flatten();
        let is_cut = all().any(|scatter| !scatter.partitions.is_empty())
            || all().map(Scatter::rows).sum::<usize>() > cx.batches(SMALL_BATCHES);
        let partitionings: Vec<_> = sides.iter().map(|scatters| scatters[0].partitioning.clone()).collect();
        if is_cut {
            cx.map(
                all().map(|scatter| scatter.pending_rows).sum(),
                sides.iter_mut().flatten().collect(),
                Scatter::cut,
            )?;
        }
        let count = if is_cut && !matches!(partitionings[0], Partitioning::Single) { PARTITIONS } else { 1 };
        let (mut partitions, mut memory) =
            (vec![vec![Vec::new(); sides.len()]; count], Reservation::new(consumer.operator));
        for (side, scatters) in sides.into_iter().enumerate() {
            for scatter in scatters {
                partitions[0][side].extend(scatter.pending.into_iter().map(Piece::from));
                partitions.iter_mut().zip(scatter.partitions).for_each(|(all, pieces)| all[side].extend(pieces));
                memory.absorb(scatter.memory);
            }
        }
        let partitions = partitions.into_iter().map(Mutex::new).collect();
        Ok(Arc::new(Exchange { partitions, partitionings, consumer, _memory: memory, cx: cx.clone() }))
    }

    /// The consumer's output, with a morsel for each partition.
    pub fn into_pipeline(self: Arc<Self>) -> Pipelines {
        single(morsels(self.partitions.len(), move |partition| self.read(partition, usize::MAX)))
    }

    /// For a consumer that computes a partition's output at once: that of a lone partition is shared out to workers.
    pub fn into_shared_pipeline(self: Arc<Self>) -> Result<Pipelines> {
        if self.partitions.len() > 1 {
            return Ok(self.into_pipeline());
        }
        Ok(pipeline_of(self.read(0, usize::MAX)?.collect::<Result<Vec<_>>>()?, &self.cx))
    }

    /// A partition that is too large is cut again, unless it has most of the `earlier_rows` that it was cut from.
    fn read(&self, partition: usize, earlier_rows: usize) -> Result<Batches> {
        self.cx.check()?;
        let sides = mem::take(&mut *self.partitions[partition].lock());
        let held = &sides[..self.consumer.held_sides];
        let rows: usize = held.iter().flatten().map(|piece| piece.rows).sum();
        let fits =
            held.iter().map(|pieces| bytes_to_index(pieces)).sum::<usize>() <= working_bytes(self.cx.config.threads);
        if !fits && rows < earlier_rows - earlier_rows / 8 {
            let finer = self.partitionings.iter().zip(&sides).map(|(partitioning, pieces)| partitioning.finer(pieces));
            if let Some(finer) = finer.collect::<Result<Option<Vec<_>>>>()? {
                return self.cut_again(sides, finer, rows);
            }
        }
        (self.consumer.compute)(sides)
    }

    fn cut_again(&self, sides: Partition, finer: Vec<Partitioning>, rows: usize) -> Result<Batches> {
        let scatter = |(pieces, partitioning)| {
            let mut scatter = Scatter::new(partitioning, self.consumer.operator, &self.cx);
            piece::read(pieces, usize::MAX).try_for_each(|batch| scatter.add(batch?))?;
            scatter.cut()?;
            scatter.spill().map(|()| vec![scatter])
        };
        let sides = sides.into_iter().zip(finer).map(scatter).collect::<Result<_>>()?;
        let exchange = Exchange::new(sides, self.consumer.clone(), &self.cx)?;
        Ok(Box::new((0..exchange.partitions.len()).flat_map(move |partition| {
            let exchange = exchange.clone();
            lazily(move || exchange.read(partition, rows))
        })))
    }
}
