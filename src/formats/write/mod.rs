//! Writing files.

mod encoding;
mod outputs;
mod pieces;
mod publish;
mod rows;

use std::io;
use std::path::{Path, PathBuf};

use encoding::{Encoding, FAILED_WRITE, failed};
use outputs::Outputs;
use publish::Staging;
pub use publish::{locked, unique_id};
pub use rows::{EncoderBuffers, RowEncoder};

use super::format::Format;
use super::listing::{self, DataFile, local_path};
use super::partitions::unescape;
use super::records::Codec;
use crate::config::Config;
use crate::error::{Error, Result, bail, error};
use crate::types::{Field, Type};
use crate::vector::Batch;

/// What a write does if its path exists.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum SaveMode {
    /// Fails.
    #[default]
    ErrorIfExists,
    /// Writes nothing.
    Ignore,
    /// Replaces all that is there, once the new data is complete.
    Overwrite,
    /// Adds files to the folder.
    Append,
}

impl SaveMode {
    pub(crate) fn named(name: &str) -> Result<SaveMode> {
        Ok(match name.to_lowercase().as_str() {
            "error" | "errorifexists" | "default" => SaveMode::ErrorIfExists,
            "ignore" => SaveMode::Ignore,
            "overwrite" => SaveMode::Overwrite,
            "append" => SaveMode::Append,
            _ => bail!(INVALID_SAVE_MODE, "the mode must be error, ignore, overwrite or append, not `{name}`"),
        })
    }
}

/// Where and how rows are written.
#[derive(Clone, Debug, Default)]
pub struct Destination {
    pub path: String,
    /// If absent, that of the path's extension, or else Parquet.
    pub format: Option<String>,
    pub options: Vec<(String, String)>,
    pub partition_by: Vec<String>,
    pub mode: SaveMode,
    /// Otherwise a path with an extension becomes one file, unless there are partitions or the write appends.
    pub is_folder: bool,
}

impl Destination {
    /// An append, with those of a reader's options that bear on writing.
    pub fn of_reader(format: Format, options: &[(String, String)]) -> Destination {
        let known = || encoding::known_options(format).iter().copied().flatten();
        let options = options.iter().filter(|(key, _)| known().any(|name| name.eq_ignore_ascii_case(key)));
        Destination {
            format: Some(format.extension().into()),
            options: options.cloned().collect(),
            mode: SaveMode::Append,
            ..Destination::default()
        }
    }
}

/// Writes the rows, and counts them. Nothing changes at the destination unless all goes well.
pub fn write(
    destination: &Destination,
    fields: &[Field],
    batches: &mut dyn Iterator<Item = Result<Batch>>,
    config: &Config,
) -> Result<u64> {
    write_files(destination, fields, batches, config).map_err(|error| naming(&destination.path, error))
}

/// Writes one Parquet file in place, for a caller that publishes it in its own way.
pub fn write_parquet(
    path: &Path,
    fields: &[Field],
    batches: &mut dyn Iterator<Item = Result<Batch>>,
    config: &Config,
) -> Result<u64> {
    let encoding = &Encoding::new(Format::Parquet, None, fields, &[], config)?;
    let outputs = Outputs { encoding, path: &|_, _| path.to_owned(), stored: Vec::new(), keys: Vec::new(), config };
    outputs.write(batches).map_err(|error| naming(&path.to_string_lossy(), error))
}

fn naming(path: &str, error: Error) -> Error {
    match error.class() {
        FAILED_WRITE => Error::new(FAILED_WRITE, format!("cannot write {path}: {}", error.message())),
        _ => error,
    }
}

fn write_files(
    destination: &Destination,
    fields: &[Field],
    batches: &mut dyn Iterator<Item = Result<Batch>>,
    config: &Config,
) -> Result<u64> {
    let Destination { path: written, mode, .. } = destination;
    let named = DataFile::new(local_path(written)?, 0);
    let by_name = named.extension().and_then(|extension| Format::of_extension(&extension));
    let format = match (&destination.format, named.extension().as_deref()) {
        (Some(name), _) if Format::named(name)? == Format::Csv && by_name == Some(Format::Tsv) => Format::Tsv,
        (Some(name), _) => Format::named(name)?,
        (None, Some(other @ ("xlsx" | "xls" | "orc" | "avro" | "arrow" | "xml" | "bz2" | "zip"))) => {
            Format::named(other)?
        }
        (None, _) => by_name.unwrap_or(Format::Parquet),
    };
    let codec = named.path.extension().and_then(|extension| Codec::of_extension(&extension.to_string_lossy()));
    let keys = partition_keys(fields, &destination.partition_by)?;
    let stored: Vec<usize> = (0..fields.len()).filter(|field| keys.iter().all(|(key, _)| key != field)).collect();
    let stored_fields: Vec<Field> = stored.iter().map(|&field| fields[field].clone()).collect();
    let encoding = &Encoding::new(format, codec, &stored_fields, &destination.options, config)?;
    let mut write = |path: &(dyn Fn(&str, usize) -> PathBuf + Sync)| {
        Outputs { encoding, path, stored: stored.clone(), keys: keys.clone(), config }.write(batches)
    };

    let existing = std::fs::metadata(&named.path).ok();
    if existing.as_ref().is_some_and(|it| !it.is_file() && !it.is_dir()) || named.path == Path::new("/dev/stdout") {
        if !keys.is_empty() {
            bail!(INVALID_OPTIONS, "{written} is a device or a pipe, which cannot be partitioned");
        }
        return write(&|_, _| named.path.clone());
    }
    // Through a link, it is the link's target that changes.
    let target = named.path.canonicalize().or_else(|_| std::path::absolute(&named.path)).map_err(failed)?;
    let target: PathBuf = target.components().collect();
    let exists = || error!(PATH_ALREADY_EXISTS, "{written} exists already: set the mode to overwrite or append");
    match (mode, &existing) {
        (SaveMode::ErrorIfExists, Some(_)) => return Err(exists()),
        (SaveMode::Ignore, Some(_)) => return Ok(0),
        (SaveMode::Append, Some(_)) => check_appendable(&target, written, format, &keys)?,
        (SaveMode::Overwrite, _) if std::env::current_dir().is_ok_and(|current| current.starts_with(&target)) => {
            bail!(UNSUPPORTED_OVERWRITE, "{written} holds the current folder, and cannot be overwritten")
        }
        _ => {}
    }
    let appends = *mode == SaveMode::Append;
    let is_file = !destination.is_folder && !appends && keys.is_empty() && named.extension().is_some();
    let staging = Staging::new(&target, appends).map_err(failed)?;
    let (content, ending) = (staging.content(), format!("{}.{}{}", staging.id, format.extension(), encoding.suffix()));
    let rows = if is_file {
        write(&|_, _| content.clone())?
    } else {
        std::fs::create_dir(&content).map_err(failed)?;
        write(&|partition, number| content.join(format!("{partition}part-{number:05}-{ending}")))?
    };
    match if appends { staging.append() } else { staging.publish(*mode == SaveMode::Overwrite) } {
        Err(cause) if cause.kind() != io::ErrorKind::AlreadyExists || appends => Err(failed(cause)),
        Err(_) if *mode == SaveMode::Ignore => Ok(0),
        Err(_) => Err(exists()),
        Ok(()) => Ok(rows),
    }
}

fn partition_keys(fields: &[Field], names: &[String]) -> Result<Vec<(usize, Field)>> {
    let mut seen = hashbrown::HashSet::new();
    if let Some(field) = fields.iter().find(|field| !seen.insert(field.name.to_lowercase())) {
        bail!(COLUMN_ALREADY_EXISTS, "two columns are named `{}`: rename one to write them", field.name);
    }
    let key = |name: &String| {
        let Some(position) = fields.iter().position(|field| field.name.to_lowercase() == name.to_lowercase()) else {
            bail!(PARTITION_COLUMN_NOT_FOUND_IN_SCHEMA, "there is no column `{name}` to partition by");
        };
        let ty = &fields[position].ty;
        if ty.is_nested() || matches!(ty, Type::Binary | Type::Variant | Type::CalendarInterval) || name.is_empty() {
            bail!(INVALID_PARTITION_COLUMN_DATA_TYPE, "`{name}`, of type {ty}, cannot be the name of a folder");
        }
        if !seen.remove(&name.to_lowercase()) {
            bail!(COLUMN_ALREADY_EXISTS, "`{name}` is listed twice as a partition column");
        }
        Ok((position, fields[position].clone()))
    };
    let keys = names.iter().map(key).collect::<Result<Vec<_>>>()?;
    if keys.len() == fields.len() {
        bail!(ALL_PARTITION_COLUMNS_NOT_ALLOWED, "the files need a column that is not a partition column");
    }
    Ok(keys)
}

/// Refuses an append after which the folder could not be read as one table.
fn check_appendable(target: &Path, written: &str, format: Format, keys: &[(usize, Field)]) -> Result<()> {
    if !target.is_dir() {
        bail!(UNSUPPORTED_SAVE_MODE, "{written} is one file, and only a folder can be appended to");
    }
    let files = listing::list(&[written.to_string()], &Default::default())?;
    let Some(file) = files.first() else { return Ok(()) };
    let old_keys: Vec<String> = file.partition.iter().map(|(key, _)| unescape(key).to_lowercase()).collect();
    if !keys.iter().map(|(_, field)| field.name.to_lowercase()).eq(old_keys.iter().cloned()) {
        bail!(CONFLICTING_PARTITION_COLUMN_NAMES, "{written} is partitioned by ({})", old_keys.join(", "));
    }
    match file.extension().and_then(|extension| Format::of_extension(&extension)) {
        Some(old) if old != format => bail!(INVALID_OPTIONS, "{written} holds {} files", old.extension()),
        _ => Ok(()),
    }
}
