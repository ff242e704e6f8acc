//! The table over files of records, and its scan.

use std::fmt;
use std::sync::{Arc, OnceLock};

use super::blocks::{BLOCK_BYTES, Blocks, Cursor};
use super::survey::{all_records, survey};
use super::{Block, Inputs, RecordFormat, ranges};
use crate::config::Config;
use crate::error::{Error, Result};
use crate::formats::FileTable;
use crate::plan::{Reader, ScanRequest, Source, Table};
use crate::runtime::take_turns;
use crate::types::Field;
use crate::vector::Batch;

/// The class of the error with which a scan rejects a schema that was inferred from a sample.
pub const WRONG_GUESS: &str = "INFERRED_SCHEMA_CONTRADICTED";

/// A guess at how much text a compressed byte holds.
const COMPRESSION_RATIO: f64 = 5.0;

struct RecordTable<F> {
    format: F,
    inputs: Arc<Inputs>,
    is_guess: bool,
    threads: usize,
    /// From the start of the largest file: the bytes of a record, and the first block.
    preview: OnceLock<Option<(f64, Batch)>>,
}

/// Infers the columns, if none were declared and no other table has `learned` them.
pub fn open<F: RecordFormat>(
    mut format: F,
    inputs: Inputs,
    learned: Option<&[u8]>,
    config: &Config,
) -> Result<Arc<dyn FileTable>> {
    let (inputs, mut is_guess) = (Arc::new(inputs), false);
    if let Some(learned) = learned {
        let of_format;
        (is_guess, of_format) = postcard::from_bytes(learned).map_err(Error::internal)?;
        format.learn(of_format).map_err(Error::internal)?;
    }
    while format.infers() {
        let (mut evidence, mut is_complete) = survey(&format, &inputs, config)?;
        if format.conclude(evidence, !is_complete)? && format.fields().is_empty() && !is_complete {
            // The sampled files are empty, or their first records are longer than the sample.
            (evidence, is_complete) = (all_records(&format, &inputs, config.threads)?, true);
            format.conclude(evidence, false)?;
        }
        is_guess = !is_complete;
    }
    let table = RecordTable { format, inputs, is_guess, threads: config.threads, preview: OnceLock::new() };
    if table.fields().is_empty() {
        // Malformed records may be the reason.
        table.read_all()?;
    }
    Ok(Arc::new(table))
}

impl<F: RecordFormat> RecordTable<F> {
    fn all_fields(&self) -> Vec<usize> {
        (0..self.format.fields().len()).collect()
    }

    fn read_all(&self) -> Result<()> {
        let blocks = Blocks::new(self.inputs.clone(), (0..self.inputs.files.len()).collect(), self.threads);
        let (format, fields) = (&self.format, self.all_fields());
        let mut workers: Vec<(Cursor<F>, F::Scratch)> = (0..self.threads).map(|_| Default::default()).collect();
        take_turns(self.threads, &mut workers, |(cursor, scratch)| {
            let decode = |layout: &F::Layout, block: &Block| format.decode(layout, block, &fields, scratch);
            Ok(blocks.next(format, cursor, self.is_guess, decode)?.is_some() || blocks.claim(format, cursor)?.is_some())
        })
    }

    fn largest_file(&self) -> Option<usize> {
        (0..self.inputs.files.len()).max_by_key(|&file| self.inputs.files[file].size)
    }

    fn preview(&self) -> Option<&(f64, Batch)> {
        let read = || {
            let file = self.largest_file()?;
            let (head, rest) = self.inputs.open(file, BLOCK_BYTES / 4).ok()?;
            let is_whole = rest.is_nothing();
            let (layout, start) = self.format.layout(&head, is_whole).ok()?;
            let length = if is_whole { head.len() - start } else { self.format.cut(&layout, &head[start..]) };
            let buffer = [&head[start..][..length], &[0; super::PADDING]].concat().into();
            let block = Block::new(&buffer, file, is_whole).ok()?;
            let batch = self.format.decode(&layout, &block, &self.all_fields(), &mut Default::default()).ok()?;
            (batch.rows > 0).then(|| ((start + length) as f64 / batch.rows as f64, batch))
        };
        self.preview.get_or_init(read).as_ref()
    }
}

impl<F: RecordFormat> fmt::Debug for RecordTable<F> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {} files", self.inputs.files.len(), F::NAME)
    }
}

impl<F: RecordFormat> Table for RecordTable<F> {
    fn format(&self) -> &'static str {
        F::NAME
    }

    fn fields(&self) -> &[Field] {
        self.format.fields()
    }

    fn row_count(&self) -> f64 {
        let files = self.inputs.files.iter();
        let bytes = files.map(|file| file.size as f64 * if file.is_compressed() { COMPRESSION_RATIO } else { 1.0 });
        (bytes.sum::<f64>() / self.preview().map_or(100.0, |(record_bytes, _)| *record_bytes)).ceil()
    }

    fn sample(&self, fields: &[usize]) -> Option<Batch> {
        self.preview().map(|(_, batch)| batch.project(fields))
    }

    fn verify(&self) -> Result<()> {
        if self.is_guess { self.read_all() } else { Ok(()) }
    }

    fn scan(self: Arc<Self>, request: ScanRequest) -> Result<Arc<dyn Source>> {
        let files = (0..self.inputs.files.len()).collect();
        self.scan_files(request, files)
    }
}

impl<F: RecordFormat> FileTable for RecordTable<F> {
    fn note(&self, field: usize) -> Option<String> {
        self.format.note(field)
    }

    fn learned(&self) -> Result<Vec<u8>> {
        self.format
            .learned()
            .and_then(|learned| postcard::to_stdvec(&(self.is_guess, learned)))
            .map_err(Error::internal)
    }

    fn has_lines(&self) -> bool {
        let examine = || {
            let (head, rest) = self.inputs.open(self.largest_file()?, BLOCK_BYTES / 4).ok()?;
            let (layout, start) = self.format.layout(&head, rest.is_nothing()).ok()?;
            Some(ranges::has_lines(&self.format, &layout, &head[start..]))
        };
        examine().unwrap_or(false)
    }

    fn scan_files(self: Arc<Self>, request: ScanRequest, files: Vec<usize>) -> Result<Arc<dyn Source>> {
        let blocks_of = |&file: &usize| match &self.inputs.files[file] {
            file if file.is_compressed() => 1 + file.size as usize / 256,
            file => 1 + file.size as usize / BLOCK_BYTES,
        };
        Ok(Arc::new(RecordScan {
            morsels: files.iter().map(blocks_of).sum(),
            blocks: Blocks::new(self.inputs.clone(), files, self.threads),
            fields: request.columns.iter().map(|(field, _)| *field).collect(),
            batch_rows: request.batch_rows,
            table: self,
        }))
    }
}

struct RecordScan<F: RecordFormat> {
    table: Arc<RecordTable<F>>,
    blocks: Blocks<F>,
    morsels: usize,
    fields: Vec<usize>,
    batch_rows: usize,
}

impl<F: RecordFormat> Source for RecordScan<F> {
    fn morsels(&self) -> usize {
        self.morsels
    }

    fn reader(self: Arc<Self>) -> Result<Box<dyn Reader>> {
        let (cursor, scratch, decoded) = Default::default();
        Ok(Box::new(RecordReader { scan: self, cursor, scratch, file: 0, decoded }))
    }
}

struct RecordReader<F: RecordFormat> {
    scan: Arc<RecordScan<F>>,
    cursor: Cursor<F>,
    scratch: F::Scratch,
    file: usize,
    /// The rows of the current block that have not been given out.
    decoded: Batch,
}

impl<F: RecordFormat> Reader for RecordReader<F> {
    fn claim(&mut self) -> Result<Option<usize>> {
        self.decoded = Batch::default();
        let claimed = self.scan.blocks.claim(&self.scan.table.format, &mut self.cursor)?;
        self.file = claimed.map_or(0, |(_, file)| file);
        Ok(claimed.map(|(morsel, _)| morsel))
    }

    fn next_batch(&mut self) -> Result<Option<Batch>> {
        let RecordScan { table, blocks, fields, batch_rows, .. } = &*self.scan;
        while self.decoded.rows == 0 {
            let decode =
                |layout: &F::Layout, block: &Block| table.format.decode(layout, block, fields, &mut self.scratch);
            let Some(batch) = blocks.next(&table.format, &mut self.cursor, table.is_guess, decode)? else {
                return Ok(None);
            };
            self.decoded = batch;
        }
        let batch = std::mem::take(&mut self.decoded);
        if batch.rows <= *batch_rows {
            return Ok(Some(batch));
        }
        self.decoded = batch.slice(*batch_rows, batch.rows - batch_rows);
        Ok(Some(batch.slice(0, *batch_rows)))
    }

    fn file(&self) -> usize {
        self.file
    }
}
