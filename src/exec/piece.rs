//! Rows that an operator keeps for later, in memory or on disk.

use super::pipeline::{Batches, lazily, slices};
use crate::error::Result;
use crate::runtime::{SpillFile, Spilled};
use crate::vector::Batch;

#[derive(Clone)]
pub struct Piece {
    pub rows: usize,
    /// About how much memory the rows take when they are in it.
    pub bytes: usize,
    /// The morsel that the rows came from, where their order matters.
    pub morsel: usize,
    place: Place,
}

#[derive(Clone)]
enum Place {
    Memory(Batch),
    Disk(Spilled),
}

impl From<Batch> for Piece {
    fn from(batch: Batch) -> Piece {
        Piece { rows: batch.rows, bytes: batch.bytes(), morsel: 0, place: Place::Memory(batch) }
    }
}

impl Piece {
    pub fn is_spilled(&self) -> bool {
        matches!(self.place, Place::Disk(..))
    }

    pub fn of_morsel(batch: Batch, morsel: usize) -> Piece {
        Piece { morsel, ..batch.into() }
    }

    /// Some rows of a batch that takes `bytes`, with their share of those.
    pub fn slice(batch: &Batch, bytes: usize, morsel: usize, start: usize, rows: usize) -> Piece {
        Piece { rows, bytes: bytes * rows / batch.rows, morsel, place: Place::Memory(batch.slice(start, rows)) }
    }

    pub fn spill(&mut self, file: &mut SpillFile) -> Result<()> {
        let Place::Memory(batch) = &self.place else { return Ok(()) };
        let ipc = batch.to_ipc()?;
        (self.place, self.bytes) = (Place::Disk(file.append(&ipc.bytes)?), ipc.memory);
        Ok(())
    }

    pub fn load(self) -> Result<Batch> {
        match self.place {
            Place::Memory(batch) => Ok(batch),
            Place::Disk(spilled) => Batch::from_ipc(spilled.to_buffer()?),
        }
    }
}

pub fn load_all(pieces: Vec<Piece>) -> Result<Vec<Batch>> {
    pieces.into_iter().map(Piece::load).collect()
}

/// The rows in batches of at most so many. A piece is loaded only when its turn comes.
pub fn read(pieces: Vec<Piece>, batch_rows: usize) -> Batches {
    Box::new(pieces.into_iter().flat_map(move |piece| lazily(move || Ok(slices(piece.load()?, batch_rows)))))
}

/// Runs of pieces of one morsel, each of which ends once it has so many rows.
pub fn short_runs(pieces: &[Piece], rows: usize) -> impl Iterator<Item = &[Piece]> {
    let mut taken = 0;
    pieces.chunk_by(move |piece, next| {
        taken = if piece.morsel == next.morsel && taken + piece.rows < rows { taken + piece.rows } else { 0 };
        taken > 0
    })
}
