//! Running a task for each partition, and running it again if it fails.

use std::any::Any;
use std::sync::Arc;

use parking_lot::Mutex;

use super::{Chunks, Part, Parts};
use crate::api::Session;
use crate::config::Config;
use crate::dataset::Failure;
use crate::dataset::shared::Updates;
use crate::error::{Error, Result, bail, error};
use crate::runtime::{catch_panic, map_in_parallel, operator_memory};

/// How much of a query's result may wait for tasks.
const WAVE_BYTES: usize = 16 << 20;

/// Each task that shuffles holds a bucket for each partition.
const MAX_PARTITIONS: usize = 1 << 16;

pub fn check_partitions(operator: &str, partitions: usize) -> Result<()> {
    if !(1..=MAX_PARTITIONS).contains(&partitions) {
        bail!(INVALID_PARAMETER_VALUE, "`{operator}` needs from 1 to {MAX_PARTITIONS} partitions, not {partitions}");
    }
    Ok(())
}

/// Into how many partitions a shuffle cuts. Many small ones keep their tables in a core's cache.
pub fn parallelism(session: &Session) -> usize {
    let config = session.settings();
    config.parallelism.unwrap_or(config.threads.max(16) * 4)
}

/// The memory that each table or buffer of a task may take before it is cut up or spilled.
pub fn working_bytes(session: &Session) -> usize {
    share_of_memory(&session.settings())
}

fn share_of_memory(config: &Config) -> usize {
    operator_memory() / 8 / config.threads
}

/// One run of an action.
#[derive(Clone)]
pub struct Job {
    config: Arc<Config>,
    /// Whether it is workers that ask for the partitions. They must not wait for other workers, who may be waiting for
    /// them.
    is_read_by_workers: bool,
    /// What to read in place of the dataset with this number.
    stand_in: Option<(u64, Arc<dyn Any + Send + Sync>)>,
}

type Task<'a, T, R> = dyn Fn(usize, Chunks<T>) -> Result<R> + Sync + 'a;

impl Job {
    /// Runs an action, which the session can interrupt.
    pub fn start<R>(session: &Session, action: impl FnOnce(&Job) -> Result<R>) -> Result<R> {
        let job = Job { config: session.settings(), is_read_by_workers: false, stand_in: None };
        session.run_action(|| catching(|| action(&job)))
    }

    /// For partitions that workers ask for, as those of a query that scans a dataset do.
    pub fn for_workers(session: &Session) -> Job {
        Job { config: session.settings(), is_read_by_workers: true, stand_in: None }
    }

    /// For a stage that must end before this job's partitions are read.
    pub fn earlier_stage(&self) -> Job {
        Job { is_read_by_workers: false, ..self.clone() }
    }

    pub fn with_stand_in(&self, number: u64, dataset: Arc<dyn Any + Send + Sync>) -> Job {
        Job { stand_in: Some((number, dataset)), ..self.clone() }
    }

    pub fn stand_in<D: Any>(&self, number: u64) -> Option<&D> {
        self.stand_in.as_ref().filter(|(replaced, _)| *replaced == number)?.1.downcast_ref()
    }

    pub fn threads(&self) -> usize {
        if self.is_read_by_workers { 1 } else { self.config.threads }
    }

    /// See [`working_bytes`].
    pub fn working_bytes(&self) -> usize {
        share_of_memory(&self.config)
    }

    pub fn attempts(&self) -> Attempts {
        Attempts { allowed: self.config.task_attempts, failed: 0 }
    }

    /// Gives each partition, with its number, to `task`. The results come in order.
    pub fn run<T: 'static, R: Send>(&self, mut parts: Parts<T>, task: &Task<T, R>) -> Result<Vec<R>> {
        let mut results = Vec::new();
        loop {
            let wave = self.next_wave(&mut parts, usize::MAX)?;
            if wave.is_empty() {
                return Ok(results);
            }
            results.extend(self.run_wave(results.len(), &wave, task)?);
        }
    }

    /// The next partitions, but no more than `most`, nor than can wait in memory. There are none only at the end.
    pub fn next_wave<T: 'static>(&self, parts: &mut Parts<T>, most: usize) -> Result<Vec<Part<T>>> {
        let (mut wave, mut loaded_bytes) = (Vec::new(), 0);
        while wave.len() < most && (wave.len() < self.threads() || loaded_bytes < WAVE_BYTES.min(operator_memory() / 8))
        {
            let Some(part) = parts.next().transpose()? else {
                *parts = Box::new(std::iter::empty());
                break;
            };
            loaded_bytes += if part.is_loaded { part.bytes } else { 0 };
            wave.push(part);
        }
        Ok(wave)
    }

    /// As [`Job::run`], for partitions whose numbers start at `first`.
    pub fn run_wave<T: 'static, R: Send>(&self, first: usize, wave: &[Part<T>], task: &Task<T, R>) -> Result<Vec<R>> {
        let results: Vec<Mutex<Option<R>>> = wave.iter().map(|_| Mutex::new(None)).collect();
        self.run_tasks(first, wave.len(), &|position| {
            let result = task(first + position, wave[position].start()?)?;
            *results[position].lock() = Some(result);
            Ok(())
        })?;
        Ok(results.into_iter().filter_map(Mutex::into_inner).collect())
    }

    fn run_tasks(&self, first: usize, count: usize, task: &(dyn Fn(usize) -> Result<()> + Sync)) -> Result<()> {
        let run = |position| {
            let mut attempts = self.attempts();
            loop {
                let mut updates = Updates::default();
                match Attempts::step(&mut updates, || task(position)) {
                    Ok(()) => break updates.commit(),
                    Err(error) => attempts.fail(first + position, error)?,
                }
            }
            Ok(())
        };
        map_in_parallel(self.threads(), (0..count).collect(), run).map(drop)
    }
}

/// How often a task has failed.
pub struct Attempts {
    allowed: usize,
    failed: usize,
}

impl Attempts {
    /// Does some of an attempt's work. What that adds to accumulators goes to `updates`.
    pub fn step<R>(updates: &mut Updates, work: impl FnOnce() -> Result<R>) -> Result<R> {
        updates.record(|| catching(work))
    }

    /// Counts a failure, and gives an error unless the task may try again.
    pub fn fail(&mut self, partition: usize, error: Error) -> Result<()> {
        self.failed += 1;
        match error.class() {
            "QUERY_CANCELLED" | "QUERY_TIMEOUT" => Err(error),
            _ if self.failed < self.allowed => Ok(()),
            class => {
                let times = if self.failed == 1 { "once".to_owned() } else { format!("{} times", self.failed) };
                Err(Error::new(class, format!("{} (partition {partition} failed {times})", error.message())))
            }
        }
    }
}

fn catching<R>(work: impl FnOnce() -> Result<R>) -> Result<R> {
    catch_panic(work, |message| error!(TASK_FAILED, "a closure panicked: {message}"))
}

/// The error for what a closure failed with, and for its causes.
pub fn failure(cause: impl Into<Failure>) -> Error {
    fn convert(cause: Failure) -> Error {
        cause.downcast::<Error>().map(|own| *own).unwrap_or_else(|cause| {
            let chain = std::iter::successors(Some(&*cause as &dyn std::error::Error), |cause| cause.source());
            Error::new("TASK_FAILED", chain.map(ToString::to_string).collect::<Vec<_>>().join(": "))
        })
    }
    convert(cause.into())
}
