//! A folder of files, in which each row appears exactly once.
//!
//! A batch's files are written out of sight, and moved into the folder only after its commit. A restart finishes the
//! moves of a committed batch, and discards the files of any other. So no reader needs a list of which files count.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::{BatchInfo, Sink, Start, describe};
use crate::config::Config;
use crate::error::{Error, Result, bail, error};
use crate::formats::{self, Destination, SaveMode};
use crate::streaming::Rows;
use crate::types::Field;
use crate::vector::Batch;

pub struct FileSink {
    destination: Destination,
    fields: Vec<Field>,
    config: Arc<Config>,
    target: PathBuf,
    /// It has a folder for each batch that is on its way, named by its number.
    staging: PathBuf,
    staged: Option<u64>,
}

impl FileSink {
    pub fn new(mut destination: Destination, fields: Vec<Field>, config: Arc<Config>) -> Result<FileSink> {
        if matches!(destination.mode, SaveMode::Overwrite | SaveMode::Ignore) {
            bail!(UNSUPPORTED_SAVE_MODE, "a stream only adds files, so its mode can only be append");
        }
        let target = formats::local_path(&destination.path)?;
        let target = std::path::absolute(&target).map_err(|cause| failure(&destination, cause))?;
        // The folder's name may tell the format.
        destination.path = target.components().as_path().to_string_lossy().into_owned();
        Ok(FileSink { destination, fields, config, target, staging: PathBuf::new(), staged: None })
    }

    /// Finishes what the last run left. `name` tells this sink from the others of the query.
    pub fn recover(&mut self, start: &Start, name: &str) -> Result<()> {
        let id = start.checkpoint.map_or_else(formats::unique_id, |(_, id)| id.to_owned());
        let inside = self.target.join(format!("_staging-{name}-{id}"));
        let outside = start.checkpoint.map(|(folder, _)| folder.join(format!("staging-{name}")));
        let recover = || {
            fs::create_dir_all(&self.target)?;
            for staging in outside.iter().chain([&inside]).filter(|staging| staging.exists()) {
                for entry in staging.read_dir()?.collect::<io::Result<Vec<_>>>()? {
                    let batch = entry.file_name().to_str().and_then(|name| name.parse().ok());
                    if let Some(batch) = batch.filter(|&batch| batch < start.next_batch) {
                        self.move_batch(staging, batch)?;
                    }
                }
                fs::remove_dir_all(staging)?;
            }
            // Some programs read even the hidden subfolders of a table, so files wait elsewhere if a rename can bring them.
            let is_near = |staging: &PathBuf| {
                let is_near = fs::create_dir(staging).and_then(|()| fs::rename(staging, &inside)).is_ok();
                _ = fs::remove_dir(if is_near { &inside } else { staging });
                is_near
            };
            Ok(outside.clone().filter(is_near).unwrap_or(inside.clone()))
        };
        self.staging = recover().map_err(|cause| failure(&self.destination, cause))?;
        Ok(())
    }

    /// Writes the files of a batch out of sight, and makes them last.
    pub fn stage(&mut self, batch: u64, rows: &mut dyn Iterator<Item = Result<Batch>>) -> Result<()> {
        let mut rows = rows.peekable();
        if rows.peek().is_none() {
            return Ok(());
        }
        let (folder, failed) = (self.staging.join(batch.to_string()), |cause| failure(&self.destination, cause));
        let content = folder.join("files");
        fs::create_dir_all(&folder).map_err(failed)?;
        formats::write_folder(&content, &self.destination, &self.fields, &mut rows, &self.config)
            .inspect_err(|_| _ = fs::remove_dir_all(&folder))?;
        self.staged = Some(batch);
        visit(&content, &mut |path, _| File::open(path)?.sync_all()).map_err(failed)?;
        content.ancestors().take(4).try_for_each(|folder| File::open(folder)?.sync_all()).map_err(failed)
    }

    fn move_batch(&self, staging: &Path, batch: u64) -> io::Result<()> {
        let folder = staging.join(batch.to_string());
        // Zeolite's own readers wait for this lock, and so see all files of a batch or none.
        let _turn = formats::locked(&self.target)?;
        for content in folder.read_dir()? {
            let content = content?.path();
            visit(&content, &mut |path, is_file| {
                let Some(name) = path.file_name().filter(|_| is_file) else { return Ok(()) };
                let partition = path.strip_prefix(&content).ok().and_then(Path::parent).unwrap_or(Path::new(""));
                fs::create_dir_all(self.target.join(partition))?;
                fs::rename(path, self.target.join(partition).join(format!("batch-{batch:010}-{}", name.display())))
            })?;
        }
        fs::remove_dir_all(folder)
    }
}

/// Visits each file and folder in `folder`, with whether it is a file.
fn visit(folder: &Path, visitor: &mut dyn FnMut(&Path, bool) -> io::Result<()>) -> io::Result<()> {
    for entry in folder.read_dir()?.collect::<io::Result<Vec<_>>>()? {
        let (path, is_file) = (entry.path(), entry.file_type()?.is_file());
        if !is_file {
            visit(&path, visitor)?;
        }
        visitor(&path, is_file)?;
    }
    Ok(())
}

fn failure(destination: &Destination, cause: io::Error) -> Error {
    error!(TASK_WRITE_FAILED, "cannot write {}: {cause}", destination.path)
}

impl Sink for FileSink {
    fn signature(&self) -> String {
        let Destination { format, partition_by, .. } = &self.destination;
        let (format, columns) = (format.as_deref().unwrap_or("parquet"), describe(&self.fields));
        format!("{format} files of ({columns}) partitioned by ({})", partition_by.join(", ").to_lowercase())
    }

    fn open(&mut self, start: &Start) -> Result<()> {
        let path = &self.destination.path;
        let is_taken = self.target.exists() && !formats::is_vacant_folder(path, &self.config)?;
        if start.next_batch == 0 && is_taken && self.destination.mode != SaveMode::Append {
            bail!(
                PATH_ALREADY_EXISTS,
                "{path} has files that this checkpoint did not write, so rows could repeat: set the mode to append to \
                 add to them"
            );
        }
        self.destination.check(&self.fields, &self.config)?;
        self.recover(start, "output")
    }

    fn write(&mut self, batch: BatchInfo, outputs: Vec<Rows>) -> Result<()> {
        outputs.into_iter().try_for_each(|mut rows| self.stage(batch.id, &mut rows.batches))
    }

    fn publish(&mut self) -> Result<()> {
        let moved = self.staged.take().map_or(Ok(()), |batch| self.move_batch(&self.staging, batch));
        moved.map_err(|cause| failure(&self.destination, cause))
    }
}

impl Drop for FileSink {
    fn drop(&mut self) {
        // It goes only if it is empty.
        _ = fs::remove_dir(&self.staging);
    }
}
