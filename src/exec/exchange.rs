//! Bringing rows that belong together into partitions that are small enough for the caches, or at least for memory.

use std::mem;
use std::sync::Arc;

use parking_lot::Mutex;

use super::held::{bytes_to_index, pipeline_of};
use super::partitioning::{PARTITIONS, Partitioning};
use super::piece::{self, Piece};
use super::pipeline::{Batches, lazily, morsels, single};
use super::sink::{Sink, drain};
use super::{Context, Pipelines, working_bytes};
use crate::error::Result;
use crate::runtime::{Reservation, SpillFile, memory_is_tight};
use crate::vector::{Batch, deal};

/// How many batches are cut up together, so that each partition's piece is long enough to work on.
const PAGE_BATCHES: usize = 32;
const PAGE_BYTES: usize = 16 << 20;

/// Fewer batches than this stay in one partition.
const SMALL_BATCHES: usize = 8;

/// One worker's side of an exchange.
pub struct Scatter {
    partitioning: Partitioning,
    /// Each run of two to the power of this many partitions goes to the first of them.
    merged_bits: u32,
    pending: Vec<Piece>,
    pending_rows: usize,
    pending_bytes: usize,
    /// Empty until the first rows are cut up.
    partitions: Vec<Vec<Piece>>,
    rows: usize,
    spilled_bytes: usize,
    file: SpillFile,
    memory: Reservation,
    cx: Context,
}

impl Scatter {
    pub fn new(partitioning: Partitioning, operator: &'static str, cx: &Context) -> Scatter {
        Scatter {
            partitioning,
            merged_bits: 0,
            pending: Vec::new(),
            pending_rows: 0,
            pending_bytes: 0,
            partitions: Vec::new(),
            rows: 0,
            spilled_bytes: 0,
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
        let pieces = self.partitions.iter().flatten().chain(&self.pending);
        pieces.map(|piece| (!piece.is_spilled()).then(|| piece.clone().load().ok())?).collect()
    }

    /// Adds rows whose order does not matter.
    pub fn add(&mut self, batch: Batch) -> Result<()> {
        self.add_in_order(batch, 0)
    }

    /// Adds rows that each partition will have after those of earlier morsels.
    pub fn add_in_order(&mut self, batch: Batch, morsel: usize) -> Result<()> {
        let page_rows = self.cx.batches(PAGE_BATCHES);
        let page_bytes = PAGE_BYTES.min(working_bytes(4 * self.cx.config.threads));
        for piece in batch.chunks(page_rows).map(|batch| Piece::of_morsel(batch.compacted(), morsel)) {
            self.memory.grow_to_spill(piece.bytes);
            self.rows += piece.rows;
            self.pending_rows += piece.rows;
            self.pending_bytes += piece.bytes;
            self.pending.push(piece);
            if self.pending_rows >= page_rows || self.pending_bytes >= page_bytes {
                self.cut()?;
            }
        }
        Ok(())
    }

    fn cut(&mut self) -> Result<()> {
        self.partitions.resize_with(PARTITIONS, Vec::new);
        (self.pending_rows, self.pending_bytes) = (0, 0);
        let mut pending = mem::take(&mut self.pending);
        if let Partitioning::Single = self.partitioning {
            self.partitions[0].append(&mut pending);
        }
        while let Some(first) = pending.first() {
            let rest = pending.split_off(pending.partition_point(|piece| piece.morsel == first.morsel));
            self.cut_page(mem::replace(&mut pending, rest))?;
        }
        // A few pages at least go to disk together, since short pieces are slow to write and read.
        let is_worth_writing = self.memory.bytes() >= working_bytes(2 * self.cx.config.threads);
        if memory_is_tight() && is_worth_writing { self.spill() } else { Ok(()) }
    }

    /// Cuts up pieces of one morsel.
    fn cut_page(&mut self, pieces: Vec<Piece>) -> Result<()> {
        let (morsel, bytes) = (pieces[0].morsel, pieces.iter().map(|piece| piece.bytes).sum());
        let (batches, mut partitions) = (piece::load_all(pieces)?, Vec::new());
        partitions.reserve(batches.iter().map(|batch| batch.rows).sum());
        for batch in &batches {
            partitions.extend(self.partitioning.assign(batch)?);
        }
        if self.merged_bits > 0 {
            partitions.iter_mut().for_each(|partition| *partition &= !0 << self.merged_bits);
        }
        let (page, starts) = deal(&batches, partitions, PARTITIONS)?;
        for (pieces, bounds) in self.partitions.iter_mut().zip(starts.windows(2)) {
            let (start, rows) = (bounds[0] as usize, (bounds[1] - bounds[0]) as usize);
            pieces.extend((rows > 0).then(|| Piece::slice(&page, bytes, morsel, start, rows)));
        }
        Ok(())
    }

    fn spill(&mut self) -> Result<()> {
        for (partition, pieces) in self.partitions.iter_mut().enumerate() {
            self.cx.check()?;
            // Those who sample the first partition keep their place by counting its pieces.
            let rows = if partition == 0 { 0 } else { self.cx.config.batch_rows };
            let in_memory = pieces.split_off(pieces.partition_point(Piece::is_spilled));
            for run in piece::short_runs(&in_memory, rows) {
                let mut piece = Piece::of_morsel(Batch::concat(&piece::load_all(run.to_vec())?)?, run[0].morsel);
                piece.spill(&mut self.file)?;
                pieces.push(piece);
            }
        }
        self.spilled_bytes += self.memory.bytes();
        self.memory.resize(0)
    }
}

struct Scatterer {
    scatter: Scatter,
    keeps_order: bool,
}

impl Sink for Scatterer {
    fn push(&mut self, batch: Batch, morsel: usize) -> Result<()> {
        self.scatter.add_in_order(batch, if self.keeps_order { morsel } else { 0 })
    }
}

/// Scatters all rows, so that each partition has them in their order if `keeps_order`.
pub fn scatter(
    rows: Pipelines,
    partitioning: &Partitioning,
    keeps_order: bool,
    operator: &'static str,
    cx: &Context,
) -> Result<Vec<Scatter>> {
    let new_sink = || Scatterer { scatter: Scatter::new(partitioning.clone(), operator, cx), keeps_order };
    let mut scatters: Vec<Scatter> = drain(rows, cx, new_sink)?.into_iter().map(|sink| sink.scatter).collect();
    // Where most rows are on disk, the memory of the rest is of more use to the operators that come next.
    let mostly_spilled = scatters.iter_mut().filter(|scatter| scatter.spilled_bytes > 2 * scatter.memory.bytes());
    cx.map(usize::MAX, mostly_spilled.collect(), |scatter| scatter.cut().and_then(|()| scatter.spill()))?;
    Ok(scatters)
}

/// The pieces of one partition, for each side of an exchange.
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
    /// If the rows were cut, only those that have some.
    partitions: Vec<Mutex<Partition>>,
    is_whole: bool,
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
                partitions[0][side].extend(scatter.pending);
                partitions.iter_mut().zip(scatter.partitions).for_each(|(all, pieces)| all[side].extend(pieces));
                memory.absorb(scatter.memory);
            }
        }
        let is_whole = count == 1;
        partitions.retain(|sides| is_whole || sides.iter().any(|pieces| !pieces.is_empty()));
        let partitions = partitions.into_iter().map(Mutex::new).collect();
        Ok(Arc::new(Exchange { partitions, is_whole, partitionings, consumer, _memory: memory, cx: cx.clone() }))
    }

    /// The consumer's output, with a morsel for each partition.
    pub fn into_pipeline(self: Arc<Self>) -> Pipelines {
        single(morsels(self.partitions.len(), move |partition| self.read(partition, usize::MAX)))
    }

    /// For a consumer that computes a partition's output at once: that of a lone partition is shared out to workers.
    pub fn into_shared_pipeline(self: Arc<Self>) -> Result<Pipelines> {
        if !self.is_whole {
            return Ok(self.into_pipeline());
        }
        Ok(pipeline_of(self.read(0, usize::MAX)?.collect::<Result<Vec<_>>>()?, &self.cx))
    }

    /// A partition that is too large is cut again, unless it has most of the `earlier_rows` that it was cut from.
    fn read(&self, partition: usize, earlier_rows: usize) -> Result<Batches> {
        self.cx.check()?;
        let mut sides = mem::take(&mut *self.partitions[partition].lock());
        sides.iter_mut().for_each(|pieces| pieces.sort_by_key(|piece| piece.morsel));
        let held = &sides[..self.consumer.held_sides];
        let rows: usize = held.iter().flatten().map(|piece| piece.rows).sum();
        let bytes: usize = held.iter().map(|pieces| bytes_to_index(pieces)).sum();
        let parts = bytes.div_ceil(working_bytes(self.cx.config.threads));
        if parts > 1 && rows > 1 && rows < earlier_rows - earlier_rows / 8 {
            let finer = self.partitionings.iter().zip(&sides).map(|(partitioning, pieces)| partitioning.finer(pieces));
            if let Some(finer) = finer.collect::<Result<Option<Vec<_>>>>()? {
                return self.cut_again(sides, finer, rows, parts);
            }
        }
        (self.consumer.compute)(sides)
    }

    /// Makes twice the `parts` that would just fit, and no more, so that the pieces stay long.
    fn cut_again(&self, sides: Partition, finer: Vec<Partitioning>, rows: usize, parts: usize) -> Result<Batches> {
        let merged_bits = (PARTITIONS / (2 * parts).clamp(4, PARTITIONS)).ilog2();
        let scatter = |(pieces, partitioning)| {
            let mut scatter = Scatter { merged_bits, ..Scatter::new(partitioning, self.consumer.operator, &self.cx) };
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
