//! Writing files.

mod encoding;
mod job;
mod outputs;
mod pieces;
mod publish;
mod rows;
mod transaction;

use std::path::Path;

use encoding::{Encoding, FAILED_WRITE};
pub use job::{Job, Written};
use job::{Place, Shape};
use outputs::Outputs;
pub use publish::{locked, unique_id};
pub use rows::{EncoderBuffers, RowEncoder};
use serde::{Deserialize, Serialize};
pub use transaction::Write;

use super::format::Format;
use crate::config::Config;
use crate::error::{Error, Result, bail};
use crate::types::Field;
use crate::vector::Batch;

/// What a write does if its path exists.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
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
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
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

    /// Brings out any fault of the options or the columns, without touching a file.
    pub fn check(&self, fields: &[Field], config: &Config) -> Result<()> {
        Shape::new(self, fields, config).map(drop)
    }
}

/// Makes `folder` and writes into it what was meant for `destination`, for a caller that publishes it in its own way.
pub fn write_folder(
    folder: &Path,
    destination: &Destination,
    fields: &[Field],
    batches: &mut dyn Iterator<Item = Result<Batch>>,
    config: &Config,
) -> Result<()> {
    let (destination, place) = (destination.clone(), Place::Direct(folder.to_owned()));
    Job { destination, id: unique_id(), place, is_one_file: false }.write(0, fields, batches, config).map(drop)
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
