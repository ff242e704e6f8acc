//! A dataset as a table. The workers of the query that scans it compute its partitions, a batch at a time.

use std::fmt;
use std::iter::Enumerate;
use std::sync::Arc;

use parking_lot::Mutex;

use crate::dataset::Dataset;
use crate::dataset::engine::{Attempts, Chunks, Cursor, Job, Part, Parts};
use crate::dataset::shared::Updates;
use crate::error::Result;
use crate::plan::{Reader, ScanRequest, Source, Table};
use crate::types::Field;
use crate::vector::Batch;

/// What the optimizer assumes, as nothing can be known of what closures make.
const UNKNOWN_ROWS: f64 = 1e6;

pub struct DatasetTable {
    pub fields: Vec<Field>,
    pub batches: Dataset<Batch>,
}

impl fmt::Debug for DatasetTable {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("DatasetTable").field(&self.fields).finish()
    }
}

impl Table for DatasetTable {
    fn format(&self) -> &'static str {
        "dataset"
    }

    fn fields(&self) -> &[Field] {
        &self.fields
    }

    fn row_count(&self) -> f64 {
        UNKNOWN_ROWS
    }

    fn scan(self: Arc<Self>, request: ScanRequest) -> Result<Arc<dyn Source>> {
        let job = Job::for_workers(&self.batches.session);
        let parts = self.batches.open(&job)?;
        Ok(Arc::new(Scan {
            most_parts: parts.size_hint().1.unwrap_or(usize::MAX),
            parts: Mutex::new(Some(parts.enumerate())),
            columns: request.columns.iter().map(|(field, _)| *field).collect(),
            batch_rows: request.batch_rows,
            job,
        }))
    }
}

struct Scan {
    /// `None` after the last.
    parts: Mutex<Option<Enumerate<Parts<Batch>>>>,
    most_parts: usize,
    columns: Vec<usize>,
    batch_rows: usize,
    job: Job,
}

impl Source for Scan {
    fn morsels(&self) -> usize {
        self.most_parts
    }

    fn reader(self: Arc<Self>) -> Result<Box<dyn Reader>> {
        Ok(Box::new(ScanReader { scan: self, task: None }))
    }
}

struct ScanReader {
    scan: Arc<Scan>,
    task: Option<Task>,
}

struct Task {
    number: usize,
    part: Part<Batch>,
    attempts: Attempts,
    attempt: Option<Cursor<Batch>>,
    updates: Updates,
    /// The query has these already, so another attempt passes over them.
    rows_given: usize,
}

impl Reader for ScanReader {
    fn claim(&mut self) -> Result<Option<usize>> {
        self.task = None;
        let mut parts = self.scan.parts.lock();
        let Some((number, part)) = parts.as_mut().and_then(Iterator::next) else {
            *parts = None;
            return Ok(None);
        };
        let (attempts, updates) = (self.scan.job.attempts(), Updates::default());
        self.task = Some(Task { number, part: part?, attempts, attempt: None, updates, rows_given: 0 });
        Ok(Some(number))
    }

    fn next_batch(&mut self) -> Result<Option<Batch>> {
        while let Some(task) = &mut self.task {
            let step = || {
                let attempt = match &mut task.attempt {
                    Some(attempt) => attempt,
                    None => task.attempt.insert(Cursor::new(without_first(task.rows_given, task.part.start()?))),
                };
                next_rows(attempt, self.scan.batch_rows)
            };
            match Attempts::step(&mut task.updates, step) {
                Ok(Some(batch)) => {
                    task.rows_given += batch.rows;
                    return Ok(Some(batch.project(&self.scan.columns)));
                }
                Ok(None) => self.task.take().into_iter().for_each(|task| task.updates.commit()),
                Err(error) => {
                    (task.attempt, task.updates) = Default::default();
                    task.attempts.fail(task.number, error)?;
                }
            }
        }
        Ok(None)
    }
}

fn without_first(mut rows: usize, batches: Chunks<Batch>) -> Chunks<Batch> {
    batches.edit(move |batches| {
        batches.retain_mut(|batch| {
            let skipped = rows.min(batch.rows);
            (*batch, rows) = (batch.slice(skipped, batch.rows - skipped), rows - skipped);
            batch.rows > 0
        });
    })
}

fn next_rows(batches: &mut Cursor<Batch>, most: usize) -> Result<Option<Batch>> {
    batches.advance(1)?;
    Ok(batches.ready.pop_front().map(|batch| {
        if batch.rows > most {
            batches.ready.push_front(batch.slice(most, batch.rows - most));
        }
        batch.slice(0, most.min(batch.rows))
    }))
}
