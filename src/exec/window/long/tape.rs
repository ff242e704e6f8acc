//! Columns that are kept on disk and read by position.

use std::ops::Range;

use crate::error::Result;
use crate::exec::piece::Piece;
use crate::runtime::SpillFile;
use crate::vector::Batch;

#[derive(Default)]
pub struct Tape {
    blocks: Vec<Piece>,
    /// One past the last row of each block.
    ends: Vec<usize>,
}

impl Tape {
    pub fn push(&mut self, batch: Batch, file: &mut SpillFile) -> Result<()> {
        if batch.rows > 0 {
            self.ends.push(self.rows() + batch.rows);
            let mut block = Piece::from(batch);
            block.spill(file)?;
            self.blocks.push(block);
        }
        Ok(())
    }

    pub fn rows(&self) -> usize {
        self.ends.last().copied().unwrap_or(0)
    }

    pub fn blocks(&self) -> usize {
        self.blocks.len()
    }

    pub fn bytes_per_row(&self) -> usize {
        self.blocks.first().map_or(0, |block| block.bytes / block.rows)
    }

    /// The block that has `row`. The last one also has the end.
    pub fn block_of(&self, row: usize) -> usize {
        self.ends.partition_point(|&end| end <= row).min(self.blocks.len() - 1)
    }

    pub fn rows_of(&self, block: usize) -> Range<usize> {
        self.ends[block] - self.blocks[block].rows..self.ends[block]
    }

    pub fn load(&self, block: usize) -> Result<Batch> {
        self.blocks[block].clone().load()
    }

    /// One or more rows.
    pub fn read(&self, rows: Range<usize>) -> Result<Batch> {
        let part = |block| {
            let Range { start, end } = self.rows_of(block);
            let first = rows.start.max(start);
            Ok(self.load(block)?.slice(first - start, rows.end.min(end) - first))
        };
        Batch::concat(&(self.block_of(rows.start)..=self.block_of(rows.end - 1)).map(part).collect::<Result<Vec<_>>>()?)
    }

    /// One or more rows, at positions that do not descend.
    pub fn take(&self, mut rows: &[usize]) -> Result<Batch> {
        let mut parts = Vec::new();
        while let Some(&first) = rows.first() {
            let block = self.block_of(first);
            let Range { start, end } = self.rows_of(block);
            let (here, later) = rows.split_at(rows.partition_point(|&row| row < end));
            let here: Vec<u32> = here.iter().map(|row| (row - start) as u32).collect();
            parts.push(self.load(block)?.take(&here)?.compacted());
            rows = later;
        }
        Batch::concat(&parts)
    }
}
