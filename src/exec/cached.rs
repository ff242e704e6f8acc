//! The rows of a cached table or DataFrame: in memory as far as the caches' share of it goes, and on disk beyond that.

use std::fmt;
use std::sync::Arc;

use super::piece::{self, Piece};
use super::pipeline::{morsels, slices};
use crate::error::Result;
use crate::formats::MemoryTable;
use crate::plan::{ScanRequest, Source, Table};
use crate::runtime::{CacheShare, SpillFile};
use crate::types::Field;
use crate::vector::Batch;

/// How many pieces a sample is drawn from, if some must be read from disk.
const SAMPLED_PIECES: usize = 8;

pub struct CachedTable {
    fields: Vec<Field>,
    pieces: Vec<Piece>,
    _memory: CacheShare,
}

impl CachedTable {
    pub fn collect(fields: Vec<Field>, batches: impl Iterator<Item = Result<Batch>>) -> Result<CachedTable> {
        let (mut pieces, mut file, mut memory) = (Vec::new(), SpillFile::default(), CacheShare::default());
        for batch in batches {
            let mut piece = Piece::from(batch?.compacted());
            if !memory.try_grow(piece.bytes) {
                piece.spill(&mut file)?;
            }
            pieces.push(piece);
        }
        Ok(CachedTable { fields, pieces, _memory: memory })
    }
}

impl Table for CachedTable {
    fn format(&self) -> &'static str {
        "memory"
    }

    fn fields(&self) -> &[Field] {
        &self.fields
    }

    fn row_count(&self) -> f64 {
        self.pieces.iter().map(|piece| piece.rows as f64).sum()
    }

    fn sample(&self, fields: &[usize]) -> Option<Batch> {
        let step =
            if self.pieces.iter().any(Piece::is_spilled) { self.pieces.len().div_ceil(SAMPLED_PIECES) } else { 1 };
        let batches = piece::load_all(self.pieces.iter().step_by(step).cloned().collect()).ok()?;
        MemoryTable::new(self.fields.clone(), batches).sample(fields)
    }

    fn scan(self: Arc<Self>, request: ScanRequest) -> Result<Arc<dyn Source>> {
        let (fields, batch_rows): (Vec<usize>, _) =
            (request.columns.iter().map(|(field, _)| *field).collect(), request.batch_rows);
        Ok(morsels(self.pieces.len(), move |piece| {
            Ok(slices(self.pieces[piece].clone().load()?.project(&fields), batch_rows))
        }))
    }
}

impl fmt::Debug for CachedTable {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "CachedTable({} rows)", self.row_count())
    }
}
