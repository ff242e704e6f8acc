//! The whole output of an operator, in order: in memory as far as it fits, and on disk beyond that.

use std::ops::Range;
use std::sync::Arc;

use arrow::array::new_empty_array;
use parking_lot::Mutex;

use super::piece::{self, Piece};
use super::pipeline::{morsels, single, slices};
use super::sink::{Sink, drain};
use super::{Context, Pipelines};
use crate::error::{Result, bail};
use crate::plan::Source;
use crate::runtime::{Reservation, SpillFile, memory_is_tight};
use crate::types::Type;
use crate::vector::{Batch, Vector};

/// How many batches make a morsel.
pub const MORSEL_BATCHES: usize = 4;

/// Rows are numbered with 32 bits.
const MAX_ROWS_TOGETHER: usize = 1 << 31;

/// About what a row's place in a hash table or a sort takes.
const INDEX_BYTES_PER_ROW: usize = 40;

pub struct Held {
    pieces: Vec<Piece>,
    memory: Reservation,
}

struct Collector {
    pieces: Vec<Piece>,
    file: SpillFile,
    memory: Reservation,
}

impl Sink for Collector {
    fn push(&mut self, batch: Batch, morsel: usize) -> Result<()> {
        let piece = Piece::of_morsel(batch.compacted(), morsel);
        self.memory.grow_to_spill(piece.bytes);
        self.pieces.push(piece);
        if memory_is_tight() && self.memory.bytes() > super::working_bytes(16) {
            let mut in_memory = self.pieces.iter_mut().rev().take_while(|piece| !piece.is_spilled());
            in_memory.try_for_each(|piece| piece.spill(&mut self.file))?;
            self.memory.resize(0)?;
        }
        Ok(())
    }
}

/// About how much memory it takes to sort these rows or to make a hash table of them.
pub fn bytes_to_index(pieces: &[Piece]) -> usize {
    pieces.iter().map(|piece| piece.bytes * 2 + piece.rows * INDEX_BYTES_PER_ROW).sum()
}

/// A pipeline of rows that are at hand.
pub fn pipeline_of(batches: impl IntoIterator<Item = Batch>, cx: &Context) -> Pipelines {
    let pieces = batches.into_iter().flat_map(|batch| batch.chunks(cx.batches(MORSEL_BATCHES)).collect::<Vec<_>>());
    single(Arc::new(Held::of(pieces.map(Piece::from).collect(), "a result")).source(cx))
}

impl Held {
    /// Rows whose memory is accounted for elsewhere.
    pub fn of(pieces: Vec<Piece>, operator: &'static str) -> Held {
        Held { pieces, memory: Reservation::new(operator) }
    }

    /// `operator` says who holds the rows, should they not fit.
    pub fn collect(pipelines: Pipelines, operator: &'static str, cx: &Context) -> Result<Held> {
        let new_sink =
            || Collector { pieces: Vec::new(), file: SpillFile::default(), memory: Reservation::new(operator) };
        let (mut pieces, mut memory) = (Vec::new(), Reservation::new(operator));
        for sink in drain(pipelines, cx, new_sink)? {
            pieces.extend(sink.pieces);
            memory.absorb(sink.memory);
        }
        pieces.sort_by_key(|piece| piece.morsel);
        Ok(Held { pieces, memory })
    }

    pub fn pieces(&self) -> &[Piece] {
        &self.pieces
    }

    pub fn rows(&self) -> usize {
        self.pieces.iter().map(|piece| piece.rows).sum()
    }

    pub fn source(self: Arc<Self>, cx: &Context) -> Arc<dyn Source> {
        let (starts, batch_rows) =
            (group_starts(&self.pieces, cx.batches(MORSEL_BATCHES), |p| p.rows), cx.config.batch_rows);
        morsels(starts.len() - 1, move |morsel| {
            Ok(piece::read(self.pieces[starts[morsel]..starts[morsel + 1]].to_vec(), batch_rows))
        })
    }

    /// A source that frees the rows as they are read. Each piece is a morsel, which `prepare` gets with its number.
    pub fn into_pieces(self, prepare: fn(Batch, usize) -> Batch) -> Arc<dyn Source> {
        let (count, held) = (self.pieces.len(), Mutex::new(self));
        morsels(count, move |position| {
            let mut held = held.lock();
            let piece = std::mem::replace(&mut held.pieces[position], Batch::default().into());
            let left = held.memory.bytes().saturating_sub(if piece.is_spilled() { 0 } else { piece.bytes });
            held.memory.resize(left)?;
            drop(held);
            Ok(slices(prepare(piece.load()?, position), usize::MAX))
        })
    }

    /// Reserves the memory for sorting or indexing the rows all together, if there is enough.
    pub fn try_reserve_index(&mut self) -> bool {
        let more = bytes_to_index(&self.pieces).saturating_sub(self.memory.bytes());
        self.rows() <= MAX_ROWS_TOGETHER && (more < super::working_bytes(16) || self.memory.try_grow(more))
    }

    /// All rows, whose columns have these types, as one batch, with the memory for sorting or indexing it.
    pub fn into_batch<'a>(
        mut self,
        types: impl Iterator<Item = &'a Type>,
        cx: &Context,
    ) -> Result<(Batch, Reservation)> {
        self.memory.resize(self.memory.bytes().max(bytes_to_index(&self.pieces)))?;
        Ok((concat(piece::load_all(self.pieces)?, types, cx)?, self.memory))
    }
}

/// Cuts `pieces` into groups whose sizes just reach `size`. Gives where each starts, and where the last ends.
fn group_starts(pieces: &[Piece], size: usize, size_of: fn(&Piece) -> usize) -> Vec<usize> {
    let (mut starts, mut filled) = (Vec::new(), size);
    for (position, piece) in pieces.iter().enumerate().filter(|(_, piece)| piece.rows > 0) {
        if filled >= size {
            starts.push(position);
            filled = 0;
        }
        filled += size_of(piece);
    }
    starts.push(pieces.len());
    starts
}

/// Cuts `pieces` into groups that take about so much memory to sort or index. Each has rows.
pub fn blocks(pieces: &[Piece], bytes: usize) -> Vec<Range<usize>> {
    let starts = group_starts(pieces, bytes, |piece| bytes_to_index(std::slice::from_ref(piece)));
    starts.windows(2).map(|bounds| bounds[0]..bounds[1]).collect()
}

/// Any number of batches, end to end. The parts of each column are freed as soon as it is done.
pub fn concat<'a>(batches: Vec<Batch>, types: impl Iterator<Item = &'a Type>, cx: &Context) -> Result<Batch> {
    let Some(first) = batches.first() else {
        return Ok(Batch::from_arrays(types.map(|ty| new_empty_array(&ty.to_arrow())), 0));
    };
    let (mut columns, rows) = (vec![Vec::new(); first.columns.len()], batches.iter().map(|batch| batch.rows).sum());
    if rows > MAX_ROWS_TOGETHER {
        bail!(LIMIT_EXCEEDED, "an operator cannot hold more than {MAX_ROWS_TOGETHER} rows together");
    }
    for batch in batches {
        columns.iter_mut().zip(batch.columns).for_each(|(parts, part)| parts.push(part));
    }
    let columns = cx.map(rows, columns, |parts: Vec<Vector>| Vector::concat(&parts.iter().collect::<Vec<_>>()))?;
    Ok(Batch::new(columns, rows))
}

/// As [`Held::into_batch`].
pub fn together<'a>(
    pieces: Vec<Piece>,
    types: impl Iterator<Item = &'a Type>,
    operator: &'static str,
    cx: &Context,
) -> Result<(Batch, Reservation)> {
    Held::of(pieces, operator).into_batch(types, cx)
}

/// The rows of `batch` at `rows`, which do not repeat, a column on each worker.
pub fn permute(batch: Batch, rows: &[u32], cx: &Context) -> Result<Batch> {
    if rows.len() == batch.rows && rows.is_sorted() {
        return Ok(batch);
    }
    Ok(Batch::new(cx.map(rows.len(), batch.columns, |column| column.take(rows))?, rows.len()))
}
