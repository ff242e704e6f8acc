//! Changing a folder of a bucket all at once, without a rename or a lock.
//!
//! The object `_commit` in the folder is empty, or describes the one write whose turn it is. It changes only by
//! conditional requests. While that write completes its uploads, readers leave out its files. One request then marks it
//! as done, and from then on they leave out the files that it replaces. If the writer dies, the next one undoes or
//! finishes its work.

use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};

use super::bucket::Note;
use super::network::to_the_end;
use super::{Bucket, SUCCESS, Upload, object_kind};
use crate::error::{Error, Result, bail, error};
use crate::formats::{SaveMode, is_hidden, unique_id};
use crate::runtime::check_cancelled;

pub const COMMIT: &str = "_commit";
const VERSION: u32 = 1;
const LEASE: Duration = Duration::from_secs(10);
const LEASE_PER_FILE: Duration = Duration::from_millis(20);
/// S3 refuses requests from a clock that is further off.
const CLOCK_ERROR_SECONDS: i64 = 15 * 60;

/// A write that has the turn. Names are relative to the folder.
#[derive(Default, Serialize, Deserialize)]
pub struct Commit {
    version: u32,
    /// Whoever wrote this last.
    holder: String,
    /// After so long, others may take the holder for dead. If it is not, its write fails.
    lease_seconds: u64,
    adds: Vec<Upload>,
    replaces: Vec<String>,
    is_done: bool,
    had_success: bool,
}

impl Commit {
    /// `None` if no write has the turn.
    pub fn parse(note: &Note) -> Result<Option<Commit>> {
        let parse = || serde_json::from_slice(&note.text).ok().filter(|commit: &Commit| commit.version == VERSION);
        let unknown = || error!(FAILED_READ_FILE, "the folder's `{COMMIT}` is damaged, or from a later Zeolite");
        (!note.text.is_empty()).then(|| parse().ok_or_else(unknown)).transpose()
    }

    /// The files that are not part of the table.
    pub fn into_hidden(self) -> Vec<String> {
        if self.is_done { self.replaces } else { self.adds.into_iter().map(|upload| upload.key).collect() }
    }
}

pub fn join(folder: &str, name: &str) -> String {
    if folder.is_empty() { name.to_owned() } else { format!("{folder}/{name}") }
}

/// The rest of a key that lies below `folder`.
pub fn inside<'a>(folder: &str, key: &'a str) -> Option<&'a str> {
    if folder.is_empty() { Some(key) } else { key.strip_prefix(folder)?.strip_prefix('/') }
}

/// Makes a folder that has no files yet.
pub fn make_folder(bucket: &Bucket, folder: &str) -> Result<()> {
    bucket.swap_note(&join(folder, COMMIT), None, Vec::new()).map(drop)
}

/// Makes the uploads the folder's files, or more of them. False if the folder has files, and the mode does not allow it.
pub fn publish(bucket: &Bucket, folder: &str, uploads: &[Upload], mode: SaveMode) -> Result<bool> {
    let relative = |upload: &Upload| {
        Some(Upload { key: inside(folder, &upload.key)?.to_owned(), id: upload.id.clone(), parts: Vec::new() })
    };
    let adds = uploads.iter().filter_map(relative).collect();
    let (folder, holder) = (Folder { bucket, key: folder }, unique_id());
    let mut commit = Commit { version: VERSION, holder: holder.clone(), adds, ..Commit::default() };
    let version = folder.take_turn(&mut commit)?;
    to_the_end(|| {
        let outcome = folder.change(commit, &version, uploads, mode);
        // The answer to a request may have been lost, so only the bucket knows how far the write got.
        let ended = folder.read().and_then(|found| match found {
            Some((note, Some(commit))) if commit.holder == holder => folder.end(commit, &note.version),
            _ => Ok(false),
        });
        if ended.unwrap_or(false) { Ok(true) } else { outcome }
    })
}

/// Makes an upload a file, unless there is one at its key. The `object_store` crate cannot complete an upload on that
/// condition, so writers take turns through a hidden folder beside the file.
pub fn create_file(bucket: &Bucket, key: &str, uploads: &[Upload]) -> Result<bool> {
    let (parent, name) = key.rsplit_once('/').unwrap_or(("", key));
    let turn = Folder { bucket, key: &join(parent, &format!(".{name}.new")) };
    turn.take_turn(&mut Commit { version: VERSION, holder: unique_id(), ..Commit::default() })?;
    to_the_end(|| {
        let create = || match object_kind(bucket, key)? {
            Some(_) => Ok(false),
            None => bucket.complete(key, uploads).map(|()| true),
        };
        let outcome = create();
        _ = bucket.delete(key, vec![join(turn.key, COMMIT)]);
        outcome
    })
}

struct Folder<'a> {
    bucket: &'a Bucket,
    key: &'a str,
}

impl Folder<'_> {
    fn read(&self) -> Result<Option<(Note, Option<Commit>)>> {
        let note = self.bucket.read_note(&join(self.key, COMMIT))?;
        note.map(|note| Commit::parse(&note).map(|commit| (note, commit))).transpose()
    }

    fn write(&self, commit: &mut Commit, old: Option<&str>) -> Result<Option<String>> {
        commit.lease_seconds = (LEASE + LEASE_PER_FILE * (commit.adds.len() + commit.replaces.len()) as u32).as_secs();
        let text = serde_json::to_vec(commit).map_err(Error::internal)?;
        self.bucket.swap_note(&join(self.key, COMMIT), old, text)
    }

    /// Waits until no other write has the turn, and gives the version of the note that takes it.
    fn take_turn(&self, commit: &mut Commit) -> Result<String> {
        let mut watched = (String::new(), Instant::now());
        loop {
            match self.read()? {
                Some((note, Some(other))) if other.holder == commit.holder => return Ok(note.version),
                Some((note, Some(other))) => {
                    if watched.0 != note.version {
                        watched = (note.version.clone(), Instant::now());
                    }
                    let least_age = jiff::Timestamp::now().as_second() - note.written - CLOCK_ERROR_SECONDS;
                    if watched.1.elapsed().as_secs().max(least_age.max(0) as u64) >= other.lease_seconds {
                        self.end(other, &note.version)?;
                    } else {
                        check_cancelled()?;
                        std::thread::sleep(Duration::from_millis(fastrand::u64(10..100)));
                    }
                }
                free => {
                    commit.had_success = self.bucket.head(&join(self.key, SUCCESS))?.is_some();
                    let old = free.map(|(note, _)| note.version);
                    if let Some(version) = self.write(commit, old.as_deref())? {
                        return Ok(version);
                    }
                }
            }
        }
    }

    /// Everything up to the request that commits.
    fn change(&self, mut commit: Commit, version: &str, uploads: &[Upload], mode: SaveMode) -> Result<bool> {
        if mode != SaveMode::Append {
            let listed = self.bucket.list(self.key)?;
            let names = listed.iter().filter_map(|object| inside(self.key, object.location.as_ref()));
            commit.replaces = names.filter(|name| ![COMMIT, SUCCESS].contains(name)).map(String::from).collect();
            let has_files = commit.replaces.iter().any(|name| !name.split('/').any(is_hidden));
            match mode {
                SaveMode::Overwrite => {}
                _ if has_files => return Ok(false),
                _ => commit.replaces.clear(),
            }
        }
        // Other readers can tell from its absence that files are on their way.
        self.bucket.delete(self.key, vec![join(self.key, SUCCESS)])?;
        self.bucket.complete(self.key, uploads)?;
        commit.is_done = true;
        if self.write(&mut commit, Some(version))?.is_none() {
            bail!(TASK_WRITE_FAILED, "it took so long that another write went ahead");
        }
        Ok(true)
    }

    /// Finishes a write that is done, or undoes one that is not, and frees the turn. Tells whether it was done.
    fn end(&self, mut commit: Commit, version: &str) -> Result<bool> {
        let mut version = version.to_owned();
        let (is_done, had_success) = (commit.is_done, commit.had_success);
        if !is_done {
            // Its writer may be alive: from now on it can neither commit nor make a file appear.
            commit.holder = unique_id();
            let Some(taken) = self.write(&mut commit, Some(&version))? else { return Ok(false) };
            version = taken;
            let whole = |upload: &Upload| Upload { key: join(self.key, &upload.key), ..upload.clone() };
            self.bucket.abort(self.key, &commit.adds.iter().map(whole).collect::<Vec<_>>())?;
        }
        self.bucket.delete(self.key, commit.into_hidden().iter().map(|name| join(self.key, name)).collect())?;
        if is_done || had_success {
            self.bucket.put_empty(&join(self.key, SUCCESS))?;
        }
        self.bucket.swap_note(&join(self.key, COMMIT), Some(&version), Vec::new())?;
        Ok(is_done)
    }
}
