//! The folder from which a stream goes on after a stop or a crash.
//!
//! `checkpoint.json` says which query it belongs to. The log has, for each batch, its offsets, the changes that it made
//! to the state, and its commit. Once the log is twice the size of the state, each batch also writes a few of the oldest
//! live rows again, so that old files can go and no batch ever has to write the whole state.

mod log;
mod record;

use std::collections::VecDeque;
use std::fs::{self, File, TryLockError};
use std::io::{self, ErrorKind, Write};
use std::path::{Path, PathBuf};

use log::{Log, Replay, SEGMENT_BYTES, damaged};
use record::Record;
pub use record::{Committed, Planned};
use serde::{Deserialize, Serialize};

use super::Store;
use super::watermark::Marks;
use crate::error::{Error, Result, bail, error};
use crate::formats::unique_id;

const VERSION: u64 = 1;
const MANIFEST: &str = "checkpoint.json";
const DRAFT: &str = "checkpoint.json.new";
const LOCK: &str = "lock";

#[derive(Serialize, Deserialize)]
struct Manifest {
    version: u64,
    id: String,
    /// A line for each source, stateful operator and sink.
    query: Vec<String>,
}

pub struct Checkpoint {
    pub folder: PathBuf,
    pub id: String,
    log: Log,
    /// For each file of the log but the last, the serial number that each store's next chunk had at its end.
    segment_ends: VecDeque<Vec<u64>>,
    /// The last run has logged the offsets of the next batch.
    is_planned: bool,
    _lock: Lock,
}

/// Where the last run left off.
#[derive(Default)]
pub struct Recovered {
    pub committed: Option<Committed>,
    /// A batch that was started and not committed.
    pub pending: Option<Planned>,
}

struct Lock(File);

impl Drop for Lock {
    fn drop(&mut self) {
        // Closing is not enough while a child process that is being started shares the file.
        _ = self.0.unlock();
    }
}

impl Checkpoint {
    /// Takes the folder for a query, and fills its empty `stores`.
    pub fn open(folder: &Path, query: Vec<String>, stores: &mut [&mut Store]) -> Result<(Checkpoint, Recovered)> {
        let failed = |cause| failure(folder, cause);
        fs::create_dir_all(folder).map_err(failed)?;
        refuse_foreign(folder)?;
        let lock = File::create(folder.join(LOCK)).map_err(failed)?;
        match lock.try_lock() {
            Ok(()) => {}
            Err(TryLockError::WouldBlock) => bail!(CHECKPOINT_IN_USE, "another query is using {}", folder.display()),
            Err(TryLockError::Error(cause)) => return Err(failed(cause)),
        }
        let lock = Lock(lock);
        let has_batches = log::has_records(folder).map_err(failed)?;
        let manifest = match read_manifest(folder)? {
            Some(manifest) if manifest.query == query => manifest,
            Some(manifest) if has_batches => return Err(incompatible(folder, &manifest.query, &query)),
            None if has_batches => return Err(failed(damaged(format!("`{MANIFEST}` is missing")))),
            _ => create(folder, query).map_err(failed)?,
        };
        let (log, segment_ends, recovered) = replay(folder, &manifest, stores)?;
        let is_planned = recovered.pending.is_some();
        Ok((
            Checkpoint { folder: folder.to_owned(), id: manifest.id, log, segment_ends, is_planned, _lock: lock },
            recovered,
        ))
    }

    /// Logs what a batch will read.
    pub fn plan(&mut self, batch: &Planned, stores: &[&mut Store]) -> Result<()> {
        if std::mem::take(&mut self.is_planned) {
            return Ok(());
        }
        let mut write = || {
            if self.log.roll()? {
                self.segment_ends.push_back(next_serials(stores));
            }
            self.log.append(&Record::Planned(batch.clone()).encode()?)?;
            self.log.sync()
        };
        write().map_err(|cause| failure(&self.folder, cause))
    }

    /// Ends a batch that wrote so many bytes to `stores`, and gives the bytes that the log took.
    pub fn commit(
        &mut self,
        batch: Planned,
        watermarks: Vec<Marks>,
        stores: &mut [&mut Store],
        written: usize,
    ) -> Result<u64> {
        let live: usize = stores.iter().map(|store| store.live_bytes()).sum();
        if self.log.bytes() > 2 * (live as u64 + SEGMENT_BYTES) {
            // At least half of the log is dead, so this frees more than the batch and its own writing add.
            let mut budget = 2 * written + (16 << 10);
            let mut ends = self.segment_ends.iter();
            while let Some(ends) = ends.next().filter(|_| budget > 0) {
                for (store, &end) in stores.iter_mut().zip(ends) {
                    budget = budget.saturating_sub(store.renew(end, budget)?);
                }
            }
        }
        let is_dead = |ends: &&Vec<u64>| stores.iter().zip(*ends).all(|(store, &end)| store.serials().start >= end);
        let dead = self.segment_ends.iter().take_while(is_dead).count();
        let committed = Committed { batch, watermarks, first_segment: self.log.first() + dead as u64 };
        self.write(committed, stores, dead).map_err(|cause| failure(&self.folder, cause))
    }

    fn write(&mut self, committed: Committed, stores: &mut [&mut Store], dead_segments: usize) -> io::Result<u64> {
        let before = self.log.bytes();
        for (position, store) in stores.iter_mut().enumerate() {
            for change in store.take_changes() {
                self.log.append(&Record::Change(position, change).encode()?)?;
            }
        }
        self.log.append(&Record::Committed(committed).encode()?)?;
        self.log.sync()?;
        let written = self.log.bytes() - before;
        self.segment_ends.drain(..dead_segments).try_for_each(|_| self.log.remove_first())?;
        Ok(written)
    }
}

fn next_serials(stores: &[&mut Store]) -> Vec<u64> {
    stores.iter().map(|store| store.serials().end).collect()
}

fn seed(manifest: &Manifest) -> u32 {
    crc32fast::hash(manifest.id.as_bytes())
}

fn failure(folder: &Path, cause: io::Error) -> Error {
    match cause.kind() {
        ErrorKind::InvalidData | ErrorKind::UnexpectedEof => {
            error!(CHECKPOINT_DAMAGED, "the checkpoint {} is damaged: {cause}", folder.display())
        }
        _ => error!(CHECKPOINT_FAILED, "cannot use the checkpoint {}: {cause}", folder.display()),
    }
}

fn incompatible(folder: &Path, old: &[String], new: &[String]) -> Error {
    let differs = (0..).find(|&line| old.get(line) != new.get(line)).unwrap_or(0);
    let [old, new] = [old, new].map(|lines| lines.get(differs).map_or("nothing more", String::as_str));
    let folder = folder.display();
    error!(
        CHECKPOINT_INCOMPATIBLE,
        "the checkpoint {folder} is that of another query: it has `{old}` where this has `{new}`"
    )
}

/// Refuses a folder that was made for something else.
fn refuse_foreign(folder: &Path) -> Result<()> {
    let entries = folder.read_dir().map_err(|cause| failure(folder, cause))?.flatten();
    let names: Vec<String> = entries.map(|entry| entry.file_name().to_string_lossy().into_owned()).collect();
    match names.iter().find(|name| !name.starts_with('.')) {
        Some(name) if !names.iter().any(|name| [LOCK, MANIFEST, log::HEAD].contains(&name.as_str())) => {
            bail!(CHECKPOINT_INCOMPATIBLE, "{} holds `{name}`, and is no checkpoint of Zeolite's", folder.display())
        }
        _ => Ok(()),
    }
}

fn read_manifest(folder: &Path) -> Result<Option<Manifest>> {
    let unreadable = |cause| failure(folder, damaged(format!("`{MANIFEST}` cannot be understood: {cause}")));
    let json: serde_json::Value = match fs::read(folder.join(MANIFEST)) {
        Err(cause) if cause.kind() == ErrorKind::NotFound => return Ok(None),
        bytes => serde_json::from_slice(&bytes.map_err(|cause| failure(folder, cause))?).map_err(unreadable)?,
    };
    if let Some(version) = json["version"].as_u64().filter(|&version| version != VERSION) {
        let folder = folder.display();
        bail!(
            CHECKPOINT_INCOMPATIBLE,
            "the checkpoint {folder} has version {version}, and this Zeolite reads {VERSION}"
        );
    }
    serde_json::from_value(json).map(Some).map_err(unreadable)
}

/// The manifest comes last, so a crash leaves a folder that counts as new.
fn create(folder: &Path, query: Vec<String>) -> io::Result<Manifest> {
    let manifest = Manifest { version: VERSION, id: unique_id(), query };
    _ = fs::remove_file(folder.join(MANIFEST));
    Log::create(folder, seed(&manifest))?;
    let mut draft = File::create(folder.join(DRAFT))?;
    draft.write_all(&serde_json::to_vec_pretty(&manifest)?)?;
    draft.sync_all()?;
    fs::rename(folder.join(DRAFT), folder.join(MANIFEST))?;
    File::open(folder)?.sync_all()?;
    Ok(manifest)
}

fn replay(
    folder: &Path,
    manifest: &Manifest,
    stores: &mut [&mut Store],
) -> Result<(Log, VecDeque<Vec<u64>>, Recovered)> {
    let failed = |cause| failure(folder, cause);
    let mut log = Replay::new(folder, seed(manifest)).map_err(failed)?;
    let (mut recovered, mut segment_ends) = (Recovered::default(), VecDeque::new());
    let (mut changes, mut kept) = (Vec::new(), log.position);
    loop {
        let record = log.next().map_err(failed)?;
        segment_ends.resize_with((log.position.0 - log.first) as usize, || next_serials(stores));
        let Some(record) = record else { break };
        let last_id = recovered.committed.as_ref().map(|last| last.batch.id);
        match (Record::decode(&record, stores).map_err(failed)?, &recovered.pending) {
            (Record::Planned(batch), None) if last_id.is_none_or(|last| last + 1 == batch.id) => {
                recovered.pending = Some(batch)
            }
            (Record::Change(store, change), Some(_)) => {
                changes.push((store, change));
                continue;
            }
            (Record::Committed(committed), Some(batch)) if committed.batch.id == batch.id => {
                changes.drain(..).try_for_each(|(store, change)| stores[store].apply(change))?;
                stores.iter_mut().try_for_each(|store| store.forget_changes())?;
                recovered = Recovered { committed: Some(committed), pending: None };
            }
            _ => return Err(failed(damaged("a batch is missing from the log"))),
        }
        kept = log.position;
    }
    if log.first > recovered.committed.as_ref().map_or(0, |last| last.first_segment) {
        return Err(failed(damaged("an old file of the log is missing")));
    }
    Ok((log.finish(kept).map_err(failed)?, segment_ends, recovered))
}
