//! The files that appear in a folder, each read once, oldest first.

use std::collections::VecDeque;
use std::fs::{self, File};
use std::io::ErrorKind;
use std::path::Path;
use std::sync::Arc;

use arrow::array::StringViewArray;
use arrow::datatypes::DataType;
use hashbrown::HashSet;
use serde_json::{Value, json};

use super::listed::{Listed, Rejects, check_columns};
use super::{BATCH_BYTES, Source, Taken, parse_offsets};
use crate::analyzer::Unbounded;
use crate::config::{self, Config};
use crate::error::{Result, bail, error};
use crate::formats::{self, DataFile, Destination, Files, SaveMode};
use crate::options::Options;
use crate::streaming::sinks::{FileSink, Start, describe};
use crate::streaming::{BatchInfo, Sink, Store};
use crate::vector::{Batch, Native, Vector, mask, set_rows};

/// Even empty or tiny files take memory and time.
const BATCH_FILES: u64 = 10_000;
const KEPT: i64 = i64::MIN;

pub struct Folder {
    source: Unbounded,
    config: Arc<Config>,
    most_files: Option<u64>,
    most_bytes: Option<u64>,
    deletes: bool,
    ignores_changes: bool,
    rejects: Option<(Rejects, FileSink)>,
    /// The name and the size of each file that has been read, and [`KEPT`] or the time of one that is to be deleted.
    seen: Store,
    waiting: VecDeque<DataFile>,
    /// Those of the running batch.
    current: Vec<DataFile>,
}

impl Folder {
    pub fn new(source: &Unbounded, config: Arc<Config>) -> Result<Folder> {
        let options: Options = source.files.options.iter().cloned().collect();
        options.require("cleanSource", &["off", "delete"])?;
        let deletes = options.get("cleanSource").is_some_and(|how| how.eq_ignore_ascii_case("delete"));
        if deletes {
            source.files.paths.iter().try_for_each(|path| formats::local_path(path).map(drop))?;
        }
        let rejects = |path: &str| {
            if !matches!(source.files.format.as_deref(), Some("json" | "jsonl" | "ndjson" | "csv" | "tsv"))
                || options.get("mode").is_some()
            {
                bail!(INVALID_OPTIONS, "`badRecordsPath` is for JSON and CSV, in place of the option `mode`");
            }
            let format = Some("json".to_owned());
            let destination =
                Destination { path: path.to_owned(), format, mode: SaveMode::Append, ..Destination::default() };
            Ok((Rejects::default(), FileSink::new(destination, Rejects::fields(), config.clone())?))
        };
        Ok(Folder {
            most_files: options.positive("maxFilesPerTrigger")?,
            most_bytes: options.get("maxBytesPerTrigger").map(config::bytes).transpose()?,
            deletes,
            ignores_changes: options.flag("ignoreChanges", false)?,
            rejects: options.get("badRecordsPath").map(rejects).transpose()?,
            seen: Store::new(vec![DataType::Utf8View], vec![DataType::Int64; 2]),
            waiting: VecDeque::new(),
            current: Vec::new(),
            source: source.clone(),
            config,
        })
    }

    fn list(&self) -> Result<Vec<DataFile>> {
        match formats::list(&self.source.files, &self.config) {
            // A glob may match nothing yet, and a file may go while the folder is being listed.
            Err(error) if error.class() == "PATH_NOT_FOUND" => Ok(Vec::new()),
            listed => listed,
        }
    }

    fn read(&mut self, files: Vec<DataFile>) -> Result<Taken> {
        let names: Vec<&str> = files.iter().map(|file| file.name.as_str()).collect();
        let mut taken =
            Taken { offsets: json!(names), arrived: files.iter().map(|file| file.modified).min(), ..Taken::default() };
        if !files.is_empty() {
            if self.source.is_inferred {
                files
                    .iter()
                    .try_for_each(|file| check_columns(&self.source, file, self.rejects.is_some(), &self.config))?;
            }
            let rejects = self.rejects.as_ref().map(|(rejects, _)| rejects.clone());
            taken.table = Some(Arc::new(Listed::open(&self.source, files.clone(), rejects, &self.config)?));
        }
        self.current = files;
        Ok(taken)
    }

    /// Those of `files` that have not been read.
    fn unread(&mut self, files: Vec<DataFile>) -> Result<Vec<DataFile>> {
        let (known, values) = self.seen.get(&[names(&files)])?;
        let (values, mut is_read, mut left_over) = (values.to_arrays()?, vec![false; files.len()], Vec::new());
        for ((&position, &size), &stamp) in known.iter().zip(i64::values(&values[0])).zip(i64::values(&values[1])) {
            let file = &files[position as usize];
            if stamp == KEPT && file.size != size as u64 && !self.ignores_changes {
                bail!(
                    STREAM_FILE_CHANGED,
                    "{} has changed since it was read: move whole files into the folder, or set the option \
                     `ignoreChanges` to go on without the change",
                    file.name
                );
            }
            // A file that was to be deleted has either outlived a crash, or made room for another of its name.
            let has_outlived = (file.modified, file.size) == (stamp, size as u64);
            is_read[position as usize] = stamp == KEPT || has_outlived;
            left_over.extend(has_outlived.then(|| file.clone()));
        }
        if self.deletes {
            delete(&left_over)?;
            for rows in self.seen.all()? {
                let is_gone = mask(i64::values(&rows.columns[2].to_array()?), |stamp| stamp != KEPT);
                self.seen.remove(rows.project(&[0]).keep(&set_rows(&is_gone))?)?;
            }
        }
        Ok(files.into_iter().zip(is_read).filter(|(_, is_read)| !is_read).map(|(file, _)| file).collect())
    }
}

/// The deletion is on the disk when this returns, so that the names can be forgotten.
fn delete(files: &[DataFile]) -> Result<()> {
    let failed = |path: &Path, cause| error!(FAILED_DELETE_FILE, "cannot delete from {}: {cause}", path.display());
    let mut folders = HashSet::new();
    for file in files {
        let path = Path::new(".").join(&file.name);
        let folder = path.parent().unwrap_or(&path).to_owned();
        match fs::remove_file(&path) {
            Err(cause) if cause.kind() != ErrorKind::NotFound => return Err(failed(&folder, cause)),
            _ => folders.insert(folder),
        };
    }
    folders
        .iter()
        .try_for_each(|folder| File::open(folder).and_then(|it| it.sync_all()).map_err(|cause| failed(folder, cause)))
}

/// Leaves out empty files, which may be about to be written.
fn oldest_first(mut files: Vec<DataFile>) -> Vec<DataFile> {
    files.retain(|file| file.size > 0);
    files.sort_by(|a, b| (a.modified, &a.name).cmp(&(b.modified, &b.name)));
    files
}

fn names(files: &[DataFile]) -> Vector {
    Vector::Flat(Arc::new(StringViewArray::from_iter_values(files.iter().map(|file| &file.name))))
}

impl Source for Folder {
    fn signature(&self) -> String {
        let Files { paths, format, .. } = &self.source.files;
        let inferred =
            if self.source.is_inferred { format!(" with ({})", describe(&self.source.fields)) } else { String::new() };
        format!("{} files in {}{inferred}", format.as_deref().unwrap_or_default(), config::shown_paths(paths))
    }

    fn store(&mut self) -> Option<&mut Store> {
        Some(&mut self.seen)
    }

    fn open(&mut self, start: &Start, _: Option<&Value>) -> Result<()> {
        let name = format!("rejects-{:08x}", crc32fast::hash(self.signature().as_bytes()));
        self.rejects.iter_mut().try_for_each(|(_, sink)| sink.recover(start, &name))
    }

    fn look(&mut self, is_thorough: bool) -> Result<()> {
        if is_thorough || self.waiting.is_empty() {
            self.waiting = oldest_first(self.unread(self.list()?)?).into();
        }
        Ok(())
    }

    fn backlog(&self) -> u64 {
        self.waiting.len() as u64
    }

    fn take(&mut self) -> Result<Taken> {
        let (mut count, mut bytes) = (0, 0);
        let mut is_cut_short = false;
        for file in &self.waiting {
            bytes += if file.is_compressed() && self.most_bytes.is_none() { file.size * 8 } else { file.size };
            let is_full = count >= self.most_files.unwrap_or(u64::MAX) || bytes > self.most_bytes.unwrap_or(u64::MAX);
            is_cut_short = !is_full
                && (count >= self.most_files.unwrap_or(BATCH_FILES) || bytes > self.most_bytes.unwrap_or(BATCH_BYTES));
            if count > 0 && (is_full || is_cut_short) {
                break;
            }
            count += 1;
        }
        let files = self.waiting.drain(..count as usize).collect();
        Ok(Taken { is_cut_short: is_cut_short && !self.waiting.is_empty(), ..self.read(files)? })
    }

    /// Since nothing of the batch was committed, a file that stopped it may have been mended or removed.
    fn take_again(&mut self, offsets: &Value) -> Result<Taken> {
        let names: HashSet<String> = parse_offsets::<Vec<String>>(offsets)?.into_iter().collect();
        let mut files = self.list()?;
        files.retain(|file| names.contains(&file.name));
        self.read(oldest_first(files))
    }

    fn prepare(&mut self, batch: BatchInfo) -> Result<()> {
        let files = &self.current;
        let sizes = files.iter().map(|file| file.size as i64).collect();
        let stamps = files.iter().map(|file| if self.deletes { file.modified } else { KEPT }).collect();
        let [sizes, stamps] = [sizes, stamps].map(|values| i64::array(values, None, &DataType::Int64).into());
        self.seen.put(Batch::new(vec![names(files), sizes, stamps], files.len()), None)?;
        self.rejects
            .iter_mut()
            .try_for_each(|(rejects, sink)| sink.stage(batch.id, &mut rejects.take().into_iter().map(Ok)))
    }

    fn publish(&mut self) -> Result<()> {
        self.rejects.iter_mut().try_for_each(|(_, sink)| sink.publish())?;
        if self.deletes { delete(&self.current) } else { Ok(()) }
    }
}
