//! Sorting rows into files, and writing them in rounds so that little is held in memory.

use std::fs::{self, File};
use std::path::PathBuf;
use std::sync::atomic::{AtomicUsize, Ordering};

use hashbrown::HashMap;
use parking_lot::{Condvar, Mutex};

use super::encoding::{Encoding, Sink, failed};
use super::rows::EncoderBuffers;
use crate::config::Config;
use crate::error::Result;
use crate::formats::partitions::{self, NULL_PARTITION};
use crate::functions::text::{Style, printer};
use crate::runtime::{map_in_parallel, memory_limit, take_turns};
use crate::types::Field;
use crate::vector::{Batch, KeyTable};

/// Partitions beyond these close their file after each round, and so may get several.
const OPEN_FILES: usize = 128;
/// Rows are parted in runs this long, so that even many partitions get useful batches.
const PARTED_ROWS: usize = 64 << 10;
const HELD_BYTES: usize = 512 << 20;

/// The files of one write.
pub struct Outputs<'a> {
    pub encoding: &'a Encoding,
    /// The path of a partition's file with a given number.
    pub path: &'a (dyn Fn(&str, usize) -> PathBuf + Sync),
    /// The positions of the columns that files hold, and the columns that name their folders.
    pub stored: Vec<usize>,
    pub keys: Vec<(usize, Field)>,
    pub config: &'a Config,
}

/// The rows of one folder.
#[derive(Default)]
struct Partition {
    name: String,
    /// Each has its batches, rows and bytes. Only the last may be short.
    runs: Vec<(Vec<Batch>, usize, usize)>,
    file: Mutex<Progress>,
    turn_passed: Condvar,
}

#[derive(Default)]
struct Progress {
    sink: Option<Sink>,
    files: usize,
    /// The run of this round that is to be appended next.
    turn: usize,
}

impl Outputs<'_> {
    /// Writes all the rows, and counts them. Without keys there is exactly one file.
    pub fn write(&self, batches: &mut dyn Iterator<Item = Result<Batch>>) -> Result<u64> {
        let threads = self.config.threads;
        let mut buffers: Vec<EncoderBuffers> = (0..threads).map(|_| EncoderBuffers::default()).collect();
        let (mut partitions, mut positions) = (Vec::<Partition>::new(), HashMap::new());
        let (run_rows, run_bytes) = self.encoding.run_size();
        let most_bytes = HELD_BYTES.min(memory_limit() / 4);
        let run_bytes = run_bytes.min(most_bytes / 2 / threads);
        let (mut batches, mut total) = (Batch::cut_to_write(batches).peekable(), 0);
        if self.keys.is_empty() {
            positions.insert(String::new(), 0);
            partitions.push(Partition::default());
        }
        while batches.peek().is_some() {
            let (mut taken, mut rows, mut bytes) = (Vec::new(), 0, 0);
            while rows < PARTED_ROWS * threads && bytes < run_bytes * threads {
                let Some(batch) = batches.next().transpose()? else { break };
                (rows, bytes) = (rows + batch.rows, bytes + batch.written_bytes());
                taken.push(batch);
            }
            total += rows as u64;
            for (name, batch) in self.part(taken)?.into_iter().filter(|(_, batch)| batch.rows > 0) {
                let position = *positions.entry_ref(&name).or_insert(partitions.len());
                if position == partitions.len() {
                    partitions.push(Partition { name, ..Partition::default() });
                }
                let runs = &mut partitions[position].runs;
                if runs.last().is_none_or(|&(_, rows, bytes)| rows >= run_rows || bytes >= run_bytes) {
                    runs.push(Default::default());
                }
                let (run, rows, bytes) = runs.last_mut().expect("one was added");
                (*rows, *bytes) = (*rows + batch.rows, *bytes + batch.written_bytes());
                run.push(batch);
            }
            let held: usize = partitions.iter().flat_map(|partition| &partition.runs).map(|run| run.2).sum();
            let full: usize = partitions.iter().map(|partition| partition.runs.len().saturating_sub(1)).sum();
            if held > most_bytes || full >= threads {
                self.flush(&mut partitions, held > most_bytes, &mut buffers)?;
            }
        }
        self.flush(&mut partitions, true, &mut buffers)?;
        for partition in partitions {
            let mut file = partition.file.into_inner();
            if file.files == 0 {
                self.sink(&partition.name, &mut file)?;
            }
            file.sink.map(Sink::finish).transpose()?;
        }
        Ok(total)
    }

    /// The rows of each partition, in their order, with the name of its folder.
    fn part(&self, batches: Vec<Batch>) -> Result<Vec<(String, Batch)>> {
        if self.keys.is_empty() {
            return Ok(batches.into_iter().map(|batch| (String::new(), batch)).collect());
        }
        let shares = batches.chunks(batches.len().div_ceil(self.config.threads)).collect();
        let parts = map_in_parallel(self.config.threads, shares, |batches: &[Batch]| {
            let batch = Batch::concat(batches)?;
            let keys: Vec<_> = self.keys.iter().map(|(position, _)| batch.columns[*position].clone()).collect();
            let (table, ids) = KeyTable::build(&keys)?;
            let mut rows = vec![Vec::new(); table.len()];
            ids.iter().zip(0..).for_each(|(&id, row)| rows[id as usize].push(row));
            let (stored, rows) = (batch.project(&self.stored), rows.iter().filter(|rows| !rows.is_empty()));
            rows.map(|rows| Ok((self.folder(&batch, rows[0])?, stored.take(rows)?.compacted())))
                .collect::<Result<Vec<_>>>()
        })?;
        Ok(parts.into_iter().flatten().collect())
    }

    fn folder(&self, batch: &Batch, row: u32) -> Result<String> {
        let (mut folder, mut text) = (String::new(), String::new());
        for (position, field) in &self.keys {
            let value = batch.columns[*position].slice(row as usize, 1).to_array()?;
            text.clear();
            if value.logical_null_count() == 0 {
                printer(&value, &field.ty, Style::Cast, &self.config.time_zone)(0, &mut text);
            }
            // A leading dot would hide the folder.
            let name = field.name.strip_prefix('.').inspect(|_| folder += "%2E").unwrap_or(&field.name);
            partitions::escape(name, &mut folder);
            folder.push('=');
            partitions::escape(if text.is_empty() { NULL_PARTITION } else { &text }, &mut folder);
            folder.push('/');
        }
        Ok(folder)
    }

    /// Writes the runs that are full, or all of them.
    fn flush(&self, partitions: &mut [Partition], all: bool, buffers: &mut [EncoderBuffers]) -> Result<()> {
        let mut work = Vec::new();
        for (position, partition) in partitions.iter_mut().enumerate() {
            let count = partition.runs.len().saturating_sub(usize::from(!all));
            work.extend(
                partition.runs.drain(..count).zip(0..).map(|(run, turn)| (position, turn, turn + 1 == count, run.0)),
            );
            partition.file.get_mut().turn = 0;
        }
        let (next, workers) = (AtomicUsize::new(0), buffers.len().min(work.len()).max(1));
        take_turns(self.config.threads, &mut buffers[..workers], |buffers| {
            let Some((position, turn, is_last, batches)) = work.get(next.fetch_add(1, Ordering::Relaxed)) else {
                return Ok(false);
            };
            let partition = &partitions[*position];
            // The turn must pass even if encoding panics, or the next worker would wait for ever.
            let run = std::panic::catch_unwind(std::panic::AssertUnwindSafe(move || {
                let buffers = buffers;
                self.encoding.encode(batches, buffers)
            }));
            let mut file = partition.file.lock();
            partition.turn_passed.wait_while(&mut file, |file| file.turn < *turn);
            file.turn += 1;
            partition.turn_passed.notify_all();
            let run = run.unwrap_or_else(|panic| std::panic::resume_unwind(panic))?;
            self.sink(&partition.name, &mut file)?.append(run)?;
            file.sink.take_if(|_| *is_last && *position >= OPEN_FILES).map(Sink::finish).transpose()?;
            Ok(true)
        })
    }

    fn sink<'a>(&self, partition: &str, file: &'a mut Progress) -> Result<&'a mut Sink> {
        if let Some(sink) = file.sink.take() {
            return Ok(file.sink.insert(sink));
        }
        let path = (self.path)(partition, file.files);
        file.files += 1;
        path.parent().map_or(Ok(()), fs::create_dir_all).map_err(failed)?;
        Ok(file.sink.insert(self.encoding.start(File::create(path).map_err(failed)?)?))
    }
}
