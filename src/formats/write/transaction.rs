//! A write from its first check to its commit.

use std::io;
use std::path::Path;

use super::encoding::failed;
use super::job::{Job, Place, Shape, Written};
use super::publish::{Staging, move_files, unique_id};
use super::{Destination, SaveMode, naming};
use crate::config::Config;
use crate::error::{Error, Result, bail, error};
use crate::formats::format::Format;
use crate::formats::listing;
use crate::formats::partitions::unescape;
use crate::formats::store::{self, Bucket, DataFile, Kind, Location, Upload};
use crate::types::Field;

/// A write that is under way. Its tasks run the [`Job`]. Dropping it leaves the destination as it was.
pub struct Write {
    job: Job,
    target: Target,
}

enum Target {
    Device,
    Local(Staging),
    Bucket(Bucket, String),
}

impl Write {
    /// `None` if the mode says to write nothing.
    pub fn begin(destination: &Destination, fields: &[Field], config: &Config) -> Result<Option<Write>> {
        Write::prepare(destination, fields, config).map_err(|error| naming(&destination.path, error))
    }

    fn prepare(destination: &Destination, fields: &[Field], config: &Config) -> Result<Option<Write>> {
        let Destination { path: written, mode, .. } = destination;
        let (named, shape) = (DataFile::at(Location::parse(written)?), Shape::new(destination, fields, config)?);
        let write = |id, place, is_one_file, target| {
            Ok(Some(Write { job: Job { destination: destination.clone(), id, place, is_one_file }, target }))
        };
        if let Location::Local(path) = &named.location
            && (path.metadata().is_ok_and(|it| !it.is_file() && !it.is_dir()) || path == Path::new("/dev/stdout"))
        {
            if !shape.keys.is_empty() {
                bail!(INVALID_OPTIONS, "{written} is a device or a pipe, which cannot be partitioned");
            }
            return write(String::new(), Place::Direct(path.clone()), true, Target::Device);
        }
        let appends = *mode == SaveMode::Append;
        let is_one_file = !destination.is_folder && !appends && shape.keys.is_empty() && named.extension().is_some();
        let existing = listing::kind_of(written, config)?;
        match (mode, existing) {
            _ if matches!(named.location, Location::Web(_)) => {}
            (SaveMode::ErrorIfExists, Some(_)) => return Err(exists(written)),
            (SaveMode::Ignore, Some(_)) => return Ok(None),
            (SaveMode::Append, Some(kind)) => check_appendable(written, kind, &shape, config)?,
            _ => {}
        }
        match named.location {
            Location::Local(path) => {
                // Through a link, it is the link's target that changes.
                let target = path.canonicalize().or_else(|_| std::path::absolute(&path)).map_err(failed)?;
                let target: std::path::PathBuf = target.components().collect();
                if *mode == SaveMode::Overwrite && std::env::current_dir().is_ok_and(|it| it.starts_with(&target)) {
                    bail!(UNSUPPORTED_OVERWRITE, "{written} holds the current folder, and cannot be overwritten");
                }
                let staging = Staging::new(&target, appends).map_err(failed)?;
                write(staging.id.clone(), Place::Staging(staging.folder.clone()), is_one_file, Target::Local(staging))
            }
            Location::S3 { bucket, key } => {
                if key.is_empty() && *mode == SaveMode::Overwrite {
                    bail!(UNSUPPORTED_OVERWRITE, "{written} is a whole bucket, and cannot be overwritten");
                }
                if existing.is_some_and(|kind| (kind == Kind::File) != is_one_file) {
                    bail!(UNSUPPORTED_OVERWRITE, "in S3, a file and a folder cannot replace each other: {written}");
                }
                let target = Target::Bucket(Bucket::new(&bucket, config)?, key.clone());
                write(unique_id(), Place::Bucket { bucket, key }, is_one_file, target)
            }
            web => Err(Error::unsupported(format!("writing to a web server ({web})"))),
        }
    }

    pub fn job(&self) -> &Job {
        &self.job
    }

    /// Publishes one attempt of each task, and counts the rows.
    pub fn commit(self, parts: Vec<Written>) -> Result<u64> {
        let Write { job: Job { destination: Destination { path, mode, .. }, is_one_file, .. }, target } = self;
        if parts.is_empty() || (is_one_file && parts.len() > 1) {
            return Err(Error::internal(format!("{} tasks wrote {path}", parts.len())));
        }
        let rows = parts.iter().map(|part| part.rows).sum();
        // A file without rows is kept only to tell the columns.
        let (mut parts, mut spare): (Vec<Written>, Vec<Written>) = parts.into_iter().partition(|part| part.rows > 0);
        if parts.is_empty() {
            parts.extend(spare.pop());
        }
        let uploads = |parts: Vec<Written>| parts.into_iter().flat_map(|part| part.uploads).collect::<Vec<_>>();
        let is_published = match target {
            Target::Device => Ok(true),
            Target::Local(staging) => publish_staged(staging, parts, mode).map_err(failed),
            Target::Bucket(bucket, key) => {
                _ = bucket.abort(&key, &uploads(spare));
                publish_uploads(&bucket, &key, &uploads(parts), is_one_file, mode)
            }
        };
        match is_published.map_err(|error| naming(&path, error))? {
            true => Ok(rows),
            false if mode == SaveMode::Ignore => Ok(0),
            false => Err(exists(&path)),
        }
    }
}

fn exists(path: &str) -> Error {
    error!(PATH_ALREADY_EXISTS, "{path} exists already: set the mode to overwrite or append")
}

/// False if something has taken the path since the write began, and the mode does not allow that.
fn publish_staged(staging: Staging, parts: Vec<Written>, mode: SaveMode) -> io::Result<bool> {
    for (position, part) in parts.into_iter().filter_map(|part| part.staged).enumerate() {
        if position == 0 { std::fs::rename(part, staging.content()) } else { move_files(&part, &staging.content()) }?;
    }
    if mode == SaveMode::Append {
        return staging.append().map(|()| true);
    }
    match staging.publish(mode == SaveMode::Overwrite) {
        Err(cause) if cause.kind() == io::ErrorKind::AlreadyExists => Ok(false),
        other => other.map(|()| true),
    }
}

fn publish_uploads(bucket: &Bucket, key: &str, uploads: &[Upload], is_one_file: bool, mode: SaveMode) -> Result<bool> {
    let outcome = match (is_one_file, mode) {
        (false, _) => store::publish(bucket, key, uploads, mode),
        (true, SaveMode::Overwrite) => bucket.complete(key, uploads).map(|()| true),
        (true, _) => store::create_file(bucket, key, uploads),
    };
    if !matches!(outcome, Ok(true)) {
        _ = bucket.abort(key, uploads);
    }
    outcome
}

/// Refuses an append after which the folder could not be read as one table.
fn check_appendable(written: &str, kind: Kind, shape: &Shape, config: &Config) -> Result<()> {
    if kind == Kind::File {
        bail!(UNSUPPORTED_SAVE_MODE, "{written} is one file, and only a folder can be appended to");
    }
    let files = listing::list(&[written.to_string()], &Default::default(), config)?;
    let Some(file) = files.first() else { return Ok(()) };
    let old_keys: Vec<String> = file.partition.iter().map(|(key, _)| unescape(key).to_lowercase()).collect();
    if !shape.keys.iter().map(|(_, field)| field.name.to_lowercase()).eq(old_keys.iter().cloned()) {
        bail!(CONFLICTING_PARTITION_COLUMN_NAMES, "{written} is partitioned by ({})", old_keys.join(", "));
    }
    match file.extension().and_then(|extension| Format::of_extension(&extension)) {
        Some(old) if old != shape.format => bail!(INVALID_OPTIONS, "{written} holds {} files", old.extension()),
        _ => Ok(()),
    }
}
