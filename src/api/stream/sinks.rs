//! The sinks that take each batch as a DataFrame or as a table.

use std::io::Write;
use std::ops::DerefMut;
use std::sync::Arc;

use parking_lot::Mutex;

use crate::api::{DataFrame, Format, Printer, Session};
use crate::error::{Error, Result, bail};
use crate::formats::MemoryTable;
use crate::plan::{ScanRequest, Source, Table};
use crate::streaming::sinks::Start;
use crate::streaming::{BatchInfo, OutputMode, Rows, Sink, StreamingQueryProgress};
use crate::types::Field;
use crate::vector::Batch;

pub type Callback = Box<dyn FnMut(DataFrame, u64) -> Result<()> + Send>;

pub struct CallbackSink {
    pub session: Session,
    pub callback: Callback,
}

impl Sink for CallbackSink {
    fn signature(&self) -> String {
        "a callback".to_owned()
    }

    fn write(&mut self, batch: BatchInfo, outputs: Vec<Rows>) -> Result<()> {
        let snapshot = self.session.snapshot(Default::default());
        let frame = |rows: Rows| snapshot.local(rows.fields.clone(), rows.collect()?);
        outputs.into_iter().try_for_each(|rows| (self.callback)(frame(rows)?, batch.id))
    }
}

/// Prints each batch. The formats for people get a line of its progress below it.
pub struct ConsoleSink<W> {
    session: Session,
    printer: Printer,
    out: W,
    pub rows: u64,
}

impl<W> ConsoleSink<W> {
    pub fn new(session: &Session, printer: Printer, out: W) -> Result<ConsoleSink<W>> {
        if printer.format == Format::Arrow {
            return Err(Error::unsupported("printing a stream in the Arrow format"));
        }
        Ok(ConsoleSink { session: session.clone(), printer, out, rows: 0 })
    }

    fn is_for_people(&self) -> bool {
        !matches!(self.printer.format, Format::Csv | Format::Tsv | Format::Json)
    }
}

impl<W: DerefMut<Target: Write>> Sink for ConsoleSink<W> {
    fn signature(&self) -> String {
        "the console".to_owned()
    }

    fn write(&mut self, _: BatchInfo, outputs: Vec<Rows>) -> Result<()> {
        for rows in outputs {
            let (fields, batches) = (rows.fields.clone(), rows.collect()?);
            if !batches.is_empty() {
                let frame = self.session.snapshot(Default::default()).local(fields, batches)?;
                self.rows += self.printer.print(&frame, &mut &mut *self.out)?.unwrap_or(0);
                self.printer.header &= self.is_for_people();
            }
        }
        self.out.flush().map_err(Printer::write_error)
    }

    fn report(&mut self, progress: &StreamingQueryProgress) -> Result<()> {
        let line = if self.is_for_people() { format!("{progress}\n") } else { String::new() };
        self.out.write_all(line.as_bytes()).and_then(|()| self.out.flush()).map_err(Printer::write_error)
    }
}

/// A table that a stream fills. Each scan sees whole batches.
#[derive(Debug)]
pub struct GrowingTable {
    fields: Vec<Field>,
    batches: Mutex<Vec<Batch>>,
}

impl GrowingTable {
    pub fn new(fields: Vec<Field>) -> Arc<GrowingTable> {
        Arc::new(GrowingTable { fields, batches: Mutex::default() })
    }
}

impl Table for GrowingTable {
    fn format(&self) -> &'static str {
        "memory"
    }

    fn fields(&self) -> &[Field] {
        &self.fields
    }

    fn row_count(&self) -> f64 {
        self.batches.lock().iter().map(|batch| batch.rows as f64).sum()
    }

    fn scan(self: Arc<Self>, request: ScanRequest) -> Result<Arc<dyn Source>> {
        Arc::new(MemoryTable::new(self.fields.clone(), self.batches.lock().clone())).scan(request)
    }
}

pub struct MemorySink {
    pub table: Arc<GrowingTable>,
    pub mode: OutputMode,
}

impl Sink for MemorySink {
    fn signature(&self) -> String {
        "a memory table".to_owned()
    }

    fn open(&mut self, start: &Start) -> Result<()> {
        if start.next_batch > 0 && self.mode != OutputMode::Complete {
            bail!(
                CHECKPOINT_INCOMPATIBLE,
                "a memory table has lost its earlier rows, and can go on only with complete output"
            );
        }
        Ok(())
    }

    fn write(&mut self, _: BatchInfo, outputs: Vec<Rows>) -> Result<()> {
        for rows in outputs {
            let (rows, mut batches) = (rows.collect()?, self.table.batches.lock());
            if self.mode == OutputMode::Complete {
                batches.clear();
            }
            batches.extend(rows);
        }
        Ok(())
    }
}
