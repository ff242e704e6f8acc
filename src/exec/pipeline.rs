//! Sources, and the transforms that each worker passes their batches through.

use std::iter;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use super::Context;
use crate::error::Result;
use crate::plan::{Reader, Source};
use crate::vector::Batch;

/// The output of an operator, in order. Each source is read to its end before the next is asked for.
pub type Pipelines = Box<dyn Iterator<Item = Result<Arc<dyn Source>>> + Send>;

/// The rows of one morsel.
pub type Batches = Box<dyn Iterator<Item = Result<Batch>> + Send>;

/// The items that `start` gives once the first is asked for, or else its error.
pub fn lazily<T: Send + 'static>(
    start: impl FnOnce() -> Result<Box<dyn Iterator<Item = Result<T>> + Send>> + Send + 'static,
) -> Box<dyn Iterator<Item = Result<T>> + Send> {
    Box::new(iter::once_with(start).flat_map(|items| items.unwrap_or_else(|error| Box::new(iter::once(Err(error))))))
}

pub fn single(source: Arc<dyn Source>) -> Pipelines {
    Box::new(iter::once(Ok(source)))
}

/// `batch` in slices of at most so many rows.
pub fn slices(batch: Batch, rows: usize) -> Batches {
    Box::new((0..batch.rows).step_by(rows).map(move |start| Ok(batch.slice(start, rows.min(batch.rows - start)))))
}

/// A source of so many morsels, each of which `read` is asked for once.
pub fn morsels(count: usize, read: impl Fn(usize) -> Result<Batches> + Send + Sync + 'static) -> Arc<dyn Source> {
    Arc::new(Morsels { count, claimed: AtomicUsize::new(0), read: Box::new(read) })
}

struct Morsels {
    count: usize,
    claimed: AtomicUsize,
    read: Box<dyn Fn(usize) -> Result<Batches> + Send + Sync>,
}

impl Source for Morsels {
    fn morsels(&self) -> usize {
        self.count
    }

    fn reader(self: Arc<Self>) -> Result<Box<dyn Reader>> {
        Ok(Box::new(MorselReader { source: self, batches: None }))
    }
}

struct MorselReader {
    source: Arc<Morsels>,
    batches: Option<Batches>,
}

impl Reader for MorselReader {
    fn claim(&mut self) -> Result<Option<usize>> {
        self.batches = None;
        let morsel = Some(self.source.claimed.fetch_add(1, Ordering::Relaxed)).filter(|&next| next < self.source.count);
        self.batches = morsel.map(&self.source.read).transpose()?;
        Ok(morsel)
    }

    fn next_batch(&mut self) -> Result<Option<Batch>> {
        self.batches.as_mut().and_then(Iterator::next).transpose()
    }
}

type Wrap = dyn Fn(Box<dyn Reader>) -> Box<dyn Reader> + Send + Sync;

pub fn wrap_readers(
    pipelines: Pipelines,
    wrap: impl Fn(Box<dyn Reader>) -> Box<dyn Reader> + Send + Sync + 'static,
) -> Pipelines {
    let wrap: Arc<Wrap> = Arc::new(wrap);
    Box::new(pipelines.map(move |input| Ok(Arc::new(Wrapped { input: input?, wrap: wrap.clone() }) as Arc<dyn Source>)))
}

struct Wrapped {
    input: Arc<dyn Source>,
    wrap: Arc<Wrap>,
}

impl Source for Wrapped {
    fn morsels(&self) -> usize {
        self.input.morsels()
    }

    fn reader(self: Arc<Self>) -> Result<Box<dyn Reader>> {
        self.input.clone().reader().map(&*self.wrap)
    }
}

/// Turns each batch into any number of batches. Each worker has its own.
pub trait Transform: Send {
    /// Takes a batch and gives the first of its output, which may have no rows.
    fn start(&mut self, batch: Batch) -> Result<Batch>;

    /// The rest of the latest batch's output, a batch at a time.
    fn resume(&mut self) -> Result<Option<Batch>> {
        Ok(None)
    }
}

impl<F: FnMut(Batch) -> Result<Batch> + Send> Transform for F {
    fn start(&mut self, batch: Batch) -> Result<Batch> {
        self(batch)
    }
}

/// Passes every batch through a clone of `transform`.
pub fn transformed(
    pipelines: Pipelines,
    transform: impl Transform + Clone + Sync + 'static,
    cx: &Context,
) -> Pipelines {
    let cx = cx.clone();
    wrap_readers(pipelines, move |input| Box::new(Transformed { input, step: Step::new(transform.clone(), &cx) }))
}

struct Transformed {
    input: Box<dyn Reader>,
    step: Step,
}

impl Reader for Transformed {
    fn claim(&mut self) -> Result<Option<usize>> {
        self.input.claim()
    }

    fn next_batch(&mut self) -> Result<Option<Batch>> {
        self.step.next(&mut || self.input.next_batch())
    }
}

/// Drives a transform, and puts its output together where that comes in small batches, which are slow to work on.
pub struct Step {
    transform: Box<dyn Transform>,
    /// What goes out next: a full batch that came after small ones, or the end of the input.
    deferred: Option<Option<Batch>>,
    cx: Context,
}

impl Step {
    pub fn new(transform: impl Transform + 'static, cx: &Context) -> Step {
        Step { transform: Box::new(transform), deferred: None, cx: cx.clone() }
    }

    pub fn next(&mut self, input: &mut dyn FnMut() -> Result<Option<Batch>>) -> Result<Option<Batch>> {
        if let Some(deferred) = self.deferred.take() {
            return Ok(deferred);
        }
        let (full, mut small, mut rows) = (self.cx.config.batch_rows, Vec::new(), 0);
        while rows * 2 < full {
            self.cx.check()?;
            let output = match self.transform.resume()? {
                None => match input()? {
                    Some(batch) if batch.rows > 0 => Some(self.transform.start(batch)?),
                    empty_or_end => empty_or_end,
                },
                more => more,
            };
            match output {
                Some(batch) if batch.rows == 0 => {}
                Some(batch) if batch.rows * 8 < full => {
                    rows += batch.rows;
                    small.push(batch);
                }
                output if small.is_empty() => return Ok(output),
                output => {
                    self.deferred = Some(output);
                    break;
                }
            }
        }
        Batch::concat(&small).map(Some)
    }
}
