//! The loop of a stream: wait, take input, log it, run, commit, publish.

use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::{Duration, Instant};

use super::checkpoint::{Checkpoint, Planned, Recovered};
use super::clock::micros;
use super::control::Request;
use super::sinks::Start;
use super::sources::{self, Source, Taken};
use super::{BatchInfo, Clock, Control, Job, Rows, Sink, Store, StreamingQueryProgress, Trigger};
use crate::error::Result;

/// How long to wait before looking for input again, without an interval to say so.
const POLL: Duration = Duration::from_millis(5);
/// How long a cancellation may go unnoticed.
const LONGEST_SLEEP: Duration = Duration::from_millis(50);

pub type Listener = Box<dyn FnMut(&StreamingQueryProgress) -> Result<()> + Send>;

/// When batches run, and what is kept of them.
#[derive(Default)]
pub struct Schedule {
    pub trigger: Trigger,
    pub checkpoint: Option<PathBuf>,
    pub clock: Clock,
    pub listeners: Vec<Listener>,
}

pub struct Driver {
    job: Job,
    /// For each input of the job.
    sources: Vec<Box<dyn Source>>,
    checkpoint: Option<Checkpoint>,
    schedule: Schedule,
    /// A batch that the last run started and did not commit.
    pending: Option<Planned>,
    next_batch: u64,
    /// The time of the last batch.
    last_time: i64,
}

/// What came of looking for input.
#[derive(PartialEq)]
enum Step {
    Idle,
    Ran,
    /// It left input behind only to bound its size.
    RanInPart,
}

impl Driver {
    /// Opens the checkpoint, the sources and the sink.
    pub fn start(mut job: Job, schedule: Schedule, sink: &mut dyn Sink) -> Result<Driver> {
        let create = |input: &super::pipeline::Input| sources::create(&input.source, &job.engine, &schedule.clock);
        let mut sources = job.inputs.iter().map(create).collect::<Result<Vec<_>>>()?;
        let (checkpoint, Recovered { committed, pending }) = match &schedule.checkpoint {
            Some(folder) => {
                let pipelines = job.pipelines.iter().flat_map(|pipeline| pipeline.signature.iter().cloned());
                let signature =
                    sources.iter().map(|source| source.signature()).chain(pipelines).chain([sink.signature()]);
                let signature = signature.collect();
                let (checkpoint, recovered) =
                    Checkpoint::open(folder, signature, &mut stores(&mut job, &mut sources, sink))?;
                (Some(checkpoint), recovered)
            }
            None => (None, Recovered::default()),
        };
        let marks = committed.iter().flat_map(|committed| &committed.watermarks);
        job.pipelines.iter().zip(marks).for_each(|(pipeline, marks)| pipeline.watermark.restore(marks));
        let last = committed.map(|committed| committed.batch);
        let start = Start {
            checkpoint: checkpoint.as_ref().map(|checkpoint| (checkpoint.folder.as_path(), checkpoint.id.as_str())),
            next_batch: last.as_ref().map_or(0, |last| last.id + 1),
        };
        sink.open(&start)?;
        for (position, source) in sources.iter_mut().enumerate() {
            source.open(&start, pending.as_ref().or(last.as_ref()).and_then(|batch| batch.offsets.get(position)))?;
        }
        let (next_batch, last_time) = (start.next_batch, last.map_or(i64::MIN, |last| last.time));
        Ok(Driver { job, sources, checkpoint, schedule, pending, next_batch, last_time })
    }

    /// Runs batches until the trigger or `control` ends the stream. `opened` is the time at which it was started.
    pub fn run(mut self, sink: &mut dyn Sink, control: &Control, opened: i64) -> Result<()> {
        if let Some(batch) = self.pending.take() {
            let taken = self.sources.iter_mut().zip(&batch.offsets).map(|(source, offsets)| source.take_again(offsets));
            let taken = taken.collect::<Result<_>>()?;
            self.run_batch(batch, taken, sink, control)?;
        }
        let interval = match self.schedule.trigger {
            Trigger::AvailableNow => return self.drain(sink, control, 0),
            Trigger::ProcessingTime(interval) => micros(interval),
        };
        let every_tick = sink.runs_every_tick() && interval > 0;
        let mut due = if every_tick { next_multiple(opened.max(self.last_time), interval) } else { i64::MIN };
        let mut pause = Duration::ZERO;
        while !self.is_exhausted() {
            match self.wait(control, due, std::mem::take(&mut pause))? {
                Some(Request::Stop) => break,
                Some(Request::Drain(request)) => {
                    self.drain(sink, control, if every_tick { interval } else { 0 })?;
                    due = if every_tick { due.max(self.last_time + interval) } else { due };
                    control.drained(request);
                }
                None => {
                    let (now, looking) = (self.schedule.clock.now(), Instant::now());
                    self.sources.iter_mut().try_for_each(|source| source.look(false))?;
                    match self.step(if every_tick { due } else { now }, every_tick, sink, control)? {
                        _ if every_tick => due += interval,
                        Step::RanInPart => {}
                        _ if interval > 0 => due = next_multiple(now, interval),
                        // Listing a large folder over and over must not take up a core.
                        Step::Idle => pause = POLL.max(looking.elapsed() * 4),
                        Step::Ran => {}
                    }
                }
            }
        }
        Ok(())
    }

    /// Waits until it is `due` and `pause` has passed, or for a request.
    fn wait(&self, control: &Control, due: i64, pause: Duration) -> Result<Option<Request>> {
        let paused = Instant::now();
        loop {
            self.job.engine.cancellation.check()?;
            let left = self.schedule.clock.until(due).unwrap_or(pause.saturating_sub(paused.elapsed()));
            let request = control.sleep(left.min(LONGEST_SLEEP), Some(if pause.is_zero() { due } else { i64::MAX }));
            if request.is_some() || left.is_zero() {
                control.wake();
                return Ok(request);
            }
        }
    }

    fn is_exhausted(&self) -> bool {
        self.job.pipelines.iter().all(|pipeline| pipeline.is_exhausted())
    }

    /// Works off the input that is there now. With an `interval`, each batch takes the time of the next tick.
    fn drain(&mut self, sink: &mut dyn Sink, control: &Control, interval: i64) -> Result<()> {
        self.sources.iter_mut().try_for_each(|source| source.look(true))?;
        while !control.is_stopping() && !self.is_exhausted() {
            self.job.engine.cancellation.check()?;
            let now = self.schedule.clock.now();
            let time = if interval > 0 { next_multiple(now.max(self.last_time), interval) } else { now };
            let step = self.step(time, false, sink, control)?;
            if self.sources.iter().all(|source| source.backlog() == 0) {
                // One more batch closes the windows that the last input has moved the watermark past.
                if step != Step::Idle && self.has_moved() {
                    self.step(time + interval, false, sink, control)?;
                }
                break;
            }
            if step == Step::Idle {
                std::thread::sleep(POLL);
            }
        }
        Ok(())
    }

    fn has_moved(&self) -> bool {
        self.job.pipelines.iter().any(|pipeline| pipeline.watermark.has_moved())
    }

    /// Runs a batch of the input that the sources have found, if there is a reason to.
    fn step(&mut self, time: i64, is_forced: bool, sink: &mut dyn Sink, control: &Control) -> Result<Step> {
        let taken = self.sources.iter_mut().map(|source| source.take()).collect::<Result<Vec<_>>>()?;
        if !is_forced && !self.has_moved() && taken.iter().all(|taken| taken.table.is_none()) {
            return Ok(Step::Idle);
        }
        let step = if taken.iter().any(|taken| taken.is_cut_short) { Step::RanInPart } else { Step::Ran };
        let batch =
            Planned { id: self.next_batch, time, offsets: taken.iter().map(|taken| taken.offsets.clone()).collect() };
        self.run_batch(batch, taken, sink, control).map(|()| step)
    }

    fn run_batch(&mut self, batch: Planned, taken: Vec<Taken>, sink: &mut dyn Sink, control: &Control) -> Result<()> {
        let (started, info) = (Instant::now(), BatchInfo { id: batch.id, time: batch.time });
        if let Some(checkpoint) = &mut self.checkpoint {
            checkpoint.plan(&batch, &stores(&mut self.job, &mut self.sources, sink))?;
        }
        let arrived = taken.iter().filter_map(|taken| taken.arrived).min();
        self.job.inputs.iter().zip(taken).for_each(|(input, taken)| input.slot.fill(taken.table));
        let mut progress = self.compute(info, sink)?;
        self.sources.iter_mut().try_for_each(|source| source.prepare(info))?;

        let marks = self.job.pipelines.iter().map(|pipeline| pipeline.watermark.marks()).collect();
        let mut stores = stores(&mut self.job, &mut self.sources, sink);
        let written = stores.iter_mut().map(|store| store.tidy()).sum::<Result<usize>>()?;
        match &mut self.checkpoint {
            Some(checkpoint) => progress.checkpoint_bytes = checkpoint.commit(batch, marks, &mut stores, written)?,
            None => stores.iter_mut().for_each(|store| _ = store.take_changes()),
        }
        sink.publish()?;
        self.sources.iter_mut().try_for_each(|source| source.publish())?;
        (self.next_batch, self.last_time) = (info.id + 1, info.time);

        for store in self::stores(&mut self.job, &mut [], sink) {
            progress.state_rows += store.len() as u64;
            progress.state_bytes += store.bytes() as u64;
        }
        let lag = arrived.map_or(0, |arrived| self.schedule.clock.now().saturating_sub(arrived).max(0));
        (progress.duration, progress.lag) = (started.elapsed(), Duration::from_micros(lag.unsigned_abs()));
        progress.backlog = self.sources.iter().map(|source| source.backlog()).sum();
        control.report(progress.clone());
        sink.report(&progress)?;
        self.schedule.listeners.iter_mut().try_for_each(|listener| listener(&progress))
    }

    /// Runs the pipelines over their filled inputs, into the sink.
    fn compute(&mut self, info: BatchInfo, sink: &mut dyn Sink) -> Result<StreamingQueryProgress> {
        let Job { engine, inputs, pipelines } = &mut self.job;
        engine.context.now = info.time;
        let watermarks: Vec<Option<i64>> = pipelines.iter().map(|pipeline| pipeline.watermark.next()).collect();
        let (output_rows, mut outputs) = (Arc::new(AtomicU64::new(0)), Vec::new());
        for (pipeline, &watermark) in pipelines.iter_mut().zip(&watermarks) {
            let (Rows { fields, batches }, count) = (pipeline.run(engine, watermark)?, output_rows.clone());
            let counted = batches
                .inspect(move |batch| _ = batch.as_ref().map(|batch| count.fetch_add(batch.rows as u64, Relaxed)));
            outputs.push(Rows { fields, batches: Box::new(counted) });
        }
        sink.write(info, outputs)?;
        pipelines.iter().flat_map(|pipeline| &pipeline.stages).for_each(|stage| _ = stage.output.clear());
        Ok(StreamingQueryProgress {
            batch_id: info.id,
            timestamp: info.time,
            input_rows: inputs.iter().map(|input| input.slot.clear()).sum(),
            output_rows: output_rows.load(Relaxed),
            late_rows: pipelines.iter().zip(&watermarks).map(|(pipeline, &time)| pipeline.watermark.finish(time)).sum(),
            watermark: watermarks.into_iter().flatten().min(),
            ..StreamingQueryProgress::default()
        })
    }
}

fn next_multiple(time: i64, interval: i64) -> i64 {
    time - time.rem_euclid(interval) + interval
}

/// All state, in the order in which a checkpoint numbers it.
fn stores<'a>(job: &'a mut Job, sources: &'a mut [Box<dyn Source>], sink: &'a mut dyn Sink) -> Vec<&'a mut Store> {
    let stages = job.pipelines.iter_mut().flat_map(|pipeline| &mut pipeline.stages);
    let of_sources = sources.iter_mut().filter_map(|source| source.store());
    of_sources.chain(stages.map(|stage| stage.operator.store())).chain(sink.stores()).collect()
}
