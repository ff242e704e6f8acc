//! Rows that a session holds: in memory as far as the tables' share of it goes, and on disk beyond that.

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use arrow::buffer::Buffer;

use crate::error::Result;
use crate::plan::{Reader, ScanRequest, Source, Table};
use crate::runtime::{SpillFile, Spilled, TableShare};
use crate::types::Field;
use crate::vector::Batch;

const SAMPLE_ROWS: usize = 2048;

/// So many bytes of a statement's rows always stay in memory, or each small insert would hold a file open.
const FEW_BYTES: usize = 1 << 20;

/// Operators that keep the order cut up each morsel by itself, so one has up to so many batches, if that leaves enough.
const MORSEL_BATCHES: usize = 32;
const LEAST_MORSELS: usize = 64;

/// A table of batches whose columns are in the layouts of its fields.
#[derive(Clone, Debug, Default)]
pub struct MemoryTable {
    fields: Vec<Field>,
    parts: Vec<Part>,
}

#[derive(Clone, Debug)]
enum Part {
    Memory { batch: Batch, _share: Option<Arc<TableShare>> },
    Encoded { bytes: Buffer, rows: usize },
    Disk { bytes: Spilled, rows: usize },
}

impl Part {
    fn in_memory(batch: Batch) -> Part {
        Part::Memory { _share: TableShare::new(batch.bytes()).map(Arc::new), batch }
    }

    fn rows(&self) -> usize {
        match self {
            Part::Memory { batch, .. } => batch.rows,
            Part::Encoded { rows, .. } | Part::Disk { rows, .. } => *rows,
        }
    }

    fn read(&self, fields: &[usize]) -> Result<Batch> {
        match self {
            Part::Memory { batch, .. } => Ok(batch.project(fields)),
            Part::Encoded { bytes, .. } => Ok(Batch::from_ipc(bytes.clone())?.project(fields)),
            Part::Disk { bytes, .. } => Ok(Batch::from_ipc(bytes.to_buffer()?)?.project(fields)),
        }
    }
}

impl MemoryTable {
    /// For batches that the caller has in memory anyway. They do not count towards the limit.
    pub fn new(fields: Vec<Field>, batches: Vec<Batch>) -> MemoryTable {
        MemoryTable { fields, parts: batches.into_iter().map(|batch| Part::Memory { batch, _share: None }).collect() }
    }

    /// As [`MemoryTable::new`], for what [`Batch::to_ipc`] made of so many rows. Each is decoded when it is read.
    pub fn encoded(fields: Vec<Field>, batches: Vec<(Buffer, usize)>) -> MemoryTable {
        MemoryTable { fields, parts: batches.into_iter().map(|(bytes, rows)| Part::Encoded { bytes, rows }).collect() }
    }

    /// Keeps the rows of a query, and spills those that do not fit.
    pub fn collect(fields: Vec<Field>, batches: &mut dyn Iterator<Item = Result<Batch>>) -> Result<MemoryTable> {
        let (mut parts, mut file, mut bytes) = (Vec::new(), SpillFile::default(), 0);
        for batch in batches {
            let batch = batch?.compacted();
            bytes += batch.bytes();
            parts.push(match Part::in_memory(batch) {
                Part::Memory { batch, _share: None } if bytes > FEW_BYTES => {
                    Part::Disk { bytes: file.append(&batch.to_ipc()?.bytes)?, rows: batch.rows }
                }
                part => part,
            });
        }
        Ok(MemoryTable { fields, parts })
    }

    /// The same rows under other names.
    pub fn with_fields(&self, fields: Vec<Field>) -> MemoryTable {
        MemoryTable { fields, parts: self.parts.clone() }
    }

    pub fn rows(&self) -> usize {
        self.parts.iter().map(Part::rows).sum()
    }

    /// Small batches merge as a binary counter carries, so that many small inserts leave few and copy little.
    pub fn append(&mut self, more: MemoryTable, batch_rows: usize) -> Result<()> {
        for mut part in more.parts {
            while let (Some(Part::Memory { batch: last, .. }), Part::Memory { batch, .. }) = (self.parts.last(), &part)
                && last.rows <= batch.rows
                && last.rows + batch.rows <= batch_rows
            {
                part = Part::in_memory(Batch::concat(&[last.clone(), batch.clone()])?);
                self.parts.pop();
            }
            self.parts.push(part);
        }
        Ok(())
    }
}

impl Table for MemoryTable {
    fn format(&self) -> &'static str {
        "memory"
    }

    fn fields(&self) -> &[Field] {
        &self.fields
    }

    fn row_count(&self) -> f64 {
        self.rows() as f64
    }

    fn sample(&self, fields: &[usize]) -> Option<Batch> {
        let step = (self.rows() / SAMPLE_ROWS).max(1);
        let spread = |part: &Part| {
            let rows: Vec<u32> = (0..part.rows() as u32).step_by(step).collect();
            part.read(fields).and_then(|batch| batch.keep(&rows)).ok()
        };
        let parts = self.parts.iter().step_by(self.parts.len() / 64 + 1).map(spread).collect::<Option<Vec<_>>>()?;
        if parts.is_empty() { None } else { Batch::concat(&parts).ok() }
    }

    fn scan(self: Arc<Self>, request: ScanRequest) -> Result<Arc<dyn Source>> {
        let fields = request.columns.iter().map(|(field, _)| *field).collect();
        let starts =
            |(place, part): (usize, &Part)| (0..part.rows()).step_by(request.batch_rows).map(move |row| (place, row));
        let batches: Vec<_> = self.parts.iter().enumerate().flat_map(starts).collect();
        Ok(Arc::new(MemoryScan {
            table: self,
            fields,
            morsel_batches: (batches.len() / LEAST_MORSELS).clamp(1, MORSEL_BATCHES),
            batches,
            batch_rows: request.batch_rows,
            next: AtomicUsize::new(0),
        }))
    }
}

struct MemoryScan {
    table: Arc<MemoryTable>,
    fields: Vec<usize>,
    /// A part, and a row in it.
    batches: Vec<(usize, usize)>,
    morsel_batches: usize,
    batch_rows: usize,
    next: AtomicUsize,
}

impl Source for MemoryScan {
    fn morsels(&self) -> usize {
        self.batches.len().div_ceil(self.morsel_batches)
    }

    fn reader(self: Arc<Self>) -> Result<Box<dyn Reader>> {
        Ok(Box::new(MemoryReader { scan: self, claimed: 0..0, last_part: None }))
    }
}

struct MemoryReader {
    scan: Arc<MemoryScan>,
    claimed: Range<usize>,
    /// It may have more batches, and need not be decoded again for those.
    last_part: Option<(usize, Batch)>,
}

impl Reader for MemoryReader {
    fn claim(&mut self) -> Result<Option<usize>> {
        let (morsel, count) = (self.scan.next.fetch_add(1, Ordering::Relaxed), self.scan.morsel_batches);
        self.claimed = morsel * count..self.scan.batches.len().min((morsel + 1) * count);
        Ok((!self.claimed.is_empty()).then_some(morsel))
    }

    fn next_batch(&mut self) -> Result<Option<Batch>> {
        let Some((part, start)) = self.claimed.next().map(|batch| self.scan.batches[batch]) else { return Ok(None) };
        let batch = match &mut self.last_part {
            Some((last, batch)) if *last == part => batch,
            other => &other.insert((part, self.scan.table.parts[part].read(&self.scan.fields)?)).1,
        };
        Ok(Some(batch.slice(start, self.scan.batch_rows.min(batch.rows - start))))
    }
}
