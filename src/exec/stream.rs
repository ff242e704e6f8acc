//! Reading pipelines in order and no further than needed: for results, and for LIMIT.
//!
//! The workers run in rounds, each of which ends once enough rows are ready, so that none ever waits for the consumer.
//! A consumer that keeps up is handed rows as they come, and the round goes on.

use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::mpsc::{Receiver, Sender, channel};

use parking_lot::Mutex;

use super::held::pipeline_of;
use super::pipeline::{morsels, single, slices};
use super::{Context, Pipelines, working_bytes};
use crate::error::{Error, Result};
use crate::physical::{Operator, Plan};
use crate::plan::Reader;
use crate::runtime::{self, catch_panic, in_background, on_own_thread};
use crate::vector::Batch;

/// The most batches for each worker, and the most bytes, that a round makes ready.
const ROUND_BATCHES: usize = 16;
const ROUND_BYTES: usize = 64 << 20;

/// Workers that are ahead of the first unfinished morsel pause once their batches take this much memory.
const EARLY_BYTES: usize = 128 << 20;

/// No step over fewer rows than this takes long.
const MANY_ROWS: f64 = 250_000.0;

/// The rows of a query. They are computed as they are read, and dropping the stream stops the query.
pub struct BatchStream {
    ready: std::vec::IntoIter<Batch>,
    next: Next,
    wanted_rows: usize,
    has_long_steps: bool,
    cx: Context,
}

enum Next {
    Idle(Box<Rounds>),
    /// Once a result proves long, its next round runs while the consumer works on the last.
    Running(Receiver<Result<Delivery>>, Arc<AtomicUsize>),
    Ended,
}

/// Rows, and with the last of a round, the way to run the next.
type Delivery = (Option<Box<Rounds>>, Vec<Batch>);

/// The way from a round in the background to the consumer.
struct Outlet {
    deliveries: Sender<Result<Delivery>>,
    /// How many the consumer has yet to take.
    waiting: Arc<AtomicUsize>,
}

impl BatchStream {
    pub(super) fn new(pipelines: Pipelines, cx: Context) -> BatchStream {
        let next = Next::Idle(Box::new(Rounds::new(pipelines, cx.clone())));
        BatchStream { ready: Vec::new().into_iter(), next, wanted_rows: 1, has_long_steps: false, cx }
    }

    /// Some steps, such as building a large hash table, cannot be left halfway. So a plan that may have them runs on a
    /// thread of its own, and once it is cancelled the reader does not wait for them.
    pub(super) fn of_plan(plan: &Arc<Plan>, cx: Context) -> BatchStream {
        let mut stream = BatchStream::new(super::open(plan, &cx), cx);
        stream.has_long_steps = most_rows(plan) >= MANY_ROWS;
        stream
    }

    fn after(&mut self, mut rounds: Box<Rounds>) -> Next {
        let (rows, threads) = (self.wanted_rows.saturating_mul(8).max(self.cx.batches(2)), self.cx.config.threads);
        self.wanted_rows = rows;
        if threads == 1 || rows <= self.cx.batches(ROUND_BATCHES) {
            return Next::Idle(rounds);
        }
        let ((sender, deliveries), waiting) = (channel(), Arc::<AtomicUsize>::default());
        rounds.outlet = Some(Outlet { deliveries: sender.clone(), waiting: waiting.clone() });
        in_background(threads, move || _ = sender.send(run_round(rounds, rows)));
        Next::Running(deliveries, waiting)
    }

    fn next_delivery(&mut self) -> Option<Result<Delivery>> {
        let rows = self.wanted_rows;
        Some(match std::mem::replace(&mut self.next, Next::Ended) {
            // A worker that reads a query is itself not waited for.
            Next::Idle(rounds) if self.has_long_steps && rayon::current_thread_index().is_none() => {
                runtime::receive(&on_own_thread(move || run_round(rounds, rows)), self.cx.cancellation()).flatten()
            }
            Next::Idle(rounds) => run_round(rounds, rows),
            Next::Running(deliveries, waiting) => {
                let delivery = runtime::receive(&deliveries, self.cx.cancellation()).flatten();
                if let Ok((None, _)) = delivery {
                    waiting.fetch_sub(1, Relaxed);
                    self.next = Next::Running(deliveries, waiting);
                }
                delivery
            }
            Next::Ended => return None,
        })
    }
}

/// At most about how many rows an operator of the plan handles.
fn most_rows(plan: &Plan) -> f64 {
    let inputs = plan.inputs.iter().map(|input| most_rows(input).max(1.0));
    match &plan.operator {
        Operator::Scan(scan) => scan.table.row_count(),
        Operator::Join(_) => inputs.product(),
        Operator::Generate(_) | Operator::Recursive(..) => f64::INFINITY,
        _ => inputs.sum(),
    }
}

fn run_round(mut rounds: Box<Rounds>, rows: usize) -> Result<Delivery> {
    let cancellation = rounds.cx.cancellation().clone();
    let round = || cancellation.scope(|| rounds.next(rows));
    let batches = catch_panic(round, |message| Error::internal(format!("the query panicked: {message}")));
    // A function such as `try_cast` may have taken the cancellation for a failure of its own.
    cancellation.check()?;
    Ok((Some(rounds), batches?))
}

impl Iterator for BatchStream {
    type Item = Result<Batch>;

    fn next(&mut self) -> Option<Result<Batch>> {
        if let Some(batch) = self.ready.next() {
            return Some(Ok(batch));
        }
        let (rounds, batches) = match self.next_delivery()? {
            Ok(round) => round,
            Err(error) => return Some(Err(error)),
        };
        self.ready = batches.into_iter();
        let first = self.ready.next()?;
        if let Some(rounds) = rounds {
            self.next = self.after(rounds);
        }
        Some(Ok(first))
    }
}

impl Drop for BatchStream {
    fn drop(&mut self) {
        if let Next::Running(..) = self.next {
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

/// The same rows in enough morsels for all workers, for an operator that has much to do for each row.
pub(super) fn spread(input: Pipelines, cx: &Context) -> Pipelines {
    let (cx, wanted) = (cx.clone(), 4 * cx.config.threads);
    Box::new(input.flat_map(move |source| -> Pipelines {
        let mut rounds = match source {
            Ok(source) if source.morsels() < wanted => Rounds::new(single(source), cx.clone()),
            other => return Box::new(std::iter::once(other)),
        };
        let mut next = move || {
            let batches = rounds.next(usize::MAX)?;
            let rows: usize = batches.iter().map(|batch| batch.rows).sum();
            let share = rows.div_ceil(wanted).max(rounds.cx.batches(1).div_ceil(16));
            let parts: Vec<Batch> = batches.iter().flat_map(|batch| batch.chunks(share)).collect();
            Ok((rows > 0).then(|| morsels(parts.len(), move |part| Ok(slices(parts[part].clone(), usize::MAX)))))
        };
        Box::new(std::iter::from_fn(move || next().transpose()))
    }))
}

struct Rounds {
    pipelines: Pipelines,
    /// Those of the current pipeline that have not run out of morsels.
    workers: Vec<Worker>,
    queue: Mutex<Queue>,
    outlet: Option<Outlet>,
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
    /// Whether a worker has left this round, which must then end for it to go on.
    has_paused: bool,
}

impl Rounds {
    fn new(pipelines: Pipelines, cx: Context) -> Rounds {
        Rounds { pipelines, workers: Vec::new(), queue: Mutex::default(), outlet: None, cx }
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
                self.cx.check()?;
                self.outlet.iter().for_each(|outlet| self.queue.lock().hand_over(outlet, rows));
                worker.step(&self.queue, rows)
            })?;
        }
        self.queue.get_mut().has_paused = false;
        Ok(self.queue.get_mut().take_ready())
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
    fn is_full(&self, wanted_rows: usize, share: usize) -> bool {
        self.ready_rows * share >= wanted_rows || self.ready_bytes * share >= ROUND_BYTES.min(working_bytes(4))
    }

    fn wants_more_from(&mut self, morsel: Option<usize>, wanted_rows: usize) -> bool {
        let wants = !self.is_full(wanted_rows, 1)
            && (morsel == Some(self.head) || self.early_bytes < EARLY_BYTES.min(working_bytes(2)));
        self.has_paused |= !wants;
        wants
    }

    fn take_ready(&mut self) -> Vec<Batch> {
        (self.ready_rows, self.ready_bytes) = (0, 0);
        std::mem::take(&mut self.ready)
    }

    /// Sends the ready rows ahead, if they are worth waking the consumer for and it keeps up.
    fn hand_over(&mut self, outlet: &Outlet, wanted_rows: usize) {
        if self.is_full(wanted_rows, 2) && !self.has_paused && outlet.waiting.load(Relaxed) < 2 {
            outlet.waiting.fetch_add(1, Relaxed);
            _ = outlet.deliveries.send(Ok((None, self.take_ready())));
        }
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
