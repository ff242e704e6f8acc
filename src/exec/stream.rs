//! Reading pipelines in order and no further than needed: for results, and for LIMIT.
//!
//! The workers run in rounds, each of which ends once enough rows are ready, so that none ever waits for the consumer.

use std::collections::VecDeque;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::mpsc::Receiver;

use parking_lot::Mutex;

use super::held::pipeline_of;
use super::{Context, Pipelines, working_bytes};
use crate::error::{Error, Result};
use crate::plan::Reader;
use crate::runtime::in_background;
use crate::vector::Batch;

/// The most batches for each worker, and the most bytes, that a round makes ready.
const ROUND_BATCHES: usize = 16;
const ROUND_BYTES: usize = 64 << 20;

/// Workers that are ahead of the first unfinished morsel pause once their batches take this much memory.
const EARLY_BYTES: usize = 128 << 20;

/// The rows of a query. They are computed as they are read, and dropping the stream stops the query.
pub struct BatchStream {
    ready: std::vec::IntoIter<Batch>,
    next: Next,
    wanted_rows: usize,
    cx: Context,
}

enum Next {
    Idle(Box<Rounds>),
    /// Once a result proves long, its next round runs while the consumer works on the last.
    Running(Receiver<(Box<Rounds>, Result<Vec<Batch>>)>),
    Ended,
}

impl BatchStream {
    pub(super) fn new(pipelines: Pipelines, cx: Context) -> BatchStream {
        let next = Next::Idle(Box::new(Rounds::new(pipelines, cx.clone())));
        BatchStream { ready: Vec::new().into_iter(), next, wanted_rows: 1, cx }
    }
}

fn run_round(mut rounds: Box<Rounds>, rows: usize) -> (Box<Rounds>, Result<Vec<Batch>>) {
    let batches = catch_unwind(AssertUnwindSafe(|| rounds.next(rows))).unwrap_or_else(|panic| {
        let message = panic.downcast_ref::<String>().map(String::as_str).or(panic.downcast_ref().copied());
        Err(Error::internal(format!("the query panicked: {}", message.unwrap_or("no message"))))
    });
    (rounds, batches)
}

impl Iterator for BatchStream {
    type Item = Result<Batch>;

    fn next(&mut self) -> Option<Result<Batch>> {
        if let Some(batch) = self.ready.next() {
            return Some(Ok(batch));
        }
        let (rounds, batches) = match std::mem::replace(&mut self.next, Next::Ended) {
            Next::Idle(rounds) => run_round(rounds, self.wanted_rows),
            Next::Running(round) => round.recv().ok()?,
            Next::Ended => return None,
        };
        match batches {
            Ok(batches) => self.ready = batches.into_iter(),
            Err(error) => return Some(Err(error)),
        }
        let (first, threads) = (self.ready.next()?, self.cx.config.threads);
        let rows = self.wanted_rows.saturating_mul(8).max(self.cx.batches(2));
        self.wanted_rows = rows;
        self.next = match threads > 1 && rows > self.cx.batches(ROUND_BATCHES) {
            true => Next::Running(in_background(threads, move || run_round(rounds, rows))),
            false => Next::Idle(rounds),
        };
        Some(Ok(first))
    }
}

impl Drop for BatchStream {
    fn drop(&mut self) {
        if let Next::Running(_) = self.next {
            self.cx.cancel();
        }
    }
}

pub(super) fn limit(input: Pipelines, offset: usize, limit: Option<usize>, cx: &Context) -> Pipelines {
    let mut rounds = Rounds::new(input, cx.clone());
    let (mut to_skip, mut to_keep) = (offset, limit.unwrap_or(usize::MAX));
    let mut next = move || {
        let batches = if to_keep == 0 { Vec::new() } else { rounds.next(to_skip.saturating_add(to_keep))? };
        let kept = batches.iter().map(|batch| {
            let skipped = to_skip.min(batch.rows);
            let kept = to_keep.min(batch.rows - skipped);
            (to_skip, to_keep) = (to_skip - skipped, to_keep - kept);
            batch.slice(skipped, kept)
        });
        if batches.is_empty() { Ok(None) } else { pipeline_of(kept, &rounds.cx).next().transpose() }
    };
    Box::new(std::iter::from_fn(move || next().transpose()))
}

struct Rounds {
    pipelines: Pipelines,
    /// Those of the current pipeline that have not run out of morsels.
    workers: Vec<Worker>,
    queue: Mutex<Queue>,
    cx: Context,
}

struct Worker {
    reader: Box<dyn Reader>,
    morsel: Option<usize>,
    is_done: bool,
}

#[derive(Default)]
struct Queue {
    ready: Vec<Batch>,
    ready_rows: usize,
    ready_bytes: usize,
    /// The first morsel that has not ended.
    head: usize,
    /// From that one on, the batches of each morsel that are not ready yet, and whether it has ended.
    early: VecDeque<(Vec<Batch>, bool)>,
    early_bytes: usize,
}

impl Rounds {
    fn new(pipelines: Pipelines, cx: Context) -> Rounds {
        Rounds { pipelines, workers: Vec::new(), queue: Mutex::default(), cx }
    }

    /// The next batches, with about so many rows if that is not too many. There are none only at the end.
    fn next(&mut self, rows: usize) -> Result<Vec<Batch>> {
        let rows = rows.min(self.cx.batches(ROUND_BATCHES * self.cx.config.threads));
        while self.queue.get_mut().ready.is_empty() {
            self.workers.retain(|worker| !worker.is_done);
            if self.workers.is_empty() {
                let Some(source) = self.pipelines.next().transpose()? else { break };
                for _ in 0..source.morsels().clamp(1, self.cx.config.threads) {
                    self.workers.push(Worker { reader: source.clone().reader()?, morsel: None, is_done: false });
                }
                self.queue = Mutex::default();
            }
            self.cx.take_turns(&mut self.workers, |worker| {
                self.cx.check().and_then(|()| worker.step(&self.queue, rows))
            })?;
        }
        let queue = self.queue.get_mut();
        (queue.ready_rows, queue.ready_bytes) = (0, 0);
        Ok(std::mem::take(&mut queue.ready))
    }
}

impl Worker {
    /// Reads one batch, unless the round is over for this worker.
    fn step(&mut self, queue: &Mutex<Queue>, wanted_rows: usize) -> Result<bool> {
        if !queue.lock().wants_more_from(self.morsel, wanted_rows) {
            return Ok(false);
        }
        if self.morsel.is_none() {
            self.morsel = self.reader.claim()?;
        }
        let Some(morsel) = self.morsel else {
            self.is_done = true;
            return Ok(false);
        };
        let batch = self.reader.next_batch()?;
        self.morsel = self.morsel.filter(|_| batch.is_some());
        queue.lock().add(morsel, batch);
        Ok(true)
    }
}

impl Queue {
    fn wants_more_from(&self, morsel: Option<usize>, wanted_rows: usize) -> bool {
        self.ready_rows < wanted_rows
            && self.ready_bytes < ROUND_BYTES.min(working_bytes(4))
            && (morsel == Some(self.head) || self.early_bytes < EARLY_BYTES.min(working_bytes(2)))
    }

    /// Takes a batch of a morsel, or its end.
    fn add(&mut self, morsel: usize, batch: Option<Batch>) {
        let position = morsel - self.head;
        self.early.resize_with(self.early.len().max(position + 1), Default::default);
        match batch {
            Some(batch) if batch.rows == 0 => {}
            Some(batch) => {
                self.early_bytes += batch.bytes();
                self.early[position].0.push(batch);
            }
            None => self.early[position].1 = true,
        }
        while let Some((batches, has_ended)) = self.early.front_mut() {
            for batch in batches.drain(..) {
                let bytes = batch.bytes();
                self.early_bytes -= bytes;
                self.ready_bytes += bytes;
                self.ready_rows += batch.rows;
                self.ready.push(batch);
            }
            if !*has_ended {
                break;
            }
            self.early.pop_front();
            self.head += 1;
        }
    }
}
