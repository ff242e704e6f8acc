//! The part of a write that tasks do, perhaps in other processes and more than once. None of it shows until it is
//! committed.

use std::fs::DirBuilder;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::encoding::{Encoding, failed};
use super::outputs::Outputs;
use super::publish::{Staging, unique_id, visit_files};
use super::{Destination, naming};
use crate::config::Config;
use crate::error::{Result, bail};
use crate::formats::format::Format;
use crate::formats::records::Codec;
use crate::formats::store::{Bucket, DataFile, Location, Upload};
use crate::types::{Field, Type};
use crate::vector::Batch;

/// What a task needs to know to write its files.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Job {
    pub(super) destination: Destination,
    /// It is part of the name of each file.
    pub(super) id: String,
    pub(super) place: Place,
    pub(super) is_one_file: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) enum Place {
    /// A device, a pipe or a folder that is written where it is.
    Direct(PathBuf),
    /// A staging folder, in which each attempt gets a name of its own.
    Staging(PathBuf),
    Bucket {
        bucket: String,
        key: String,
    },
}

/// What one attempt at a task wrote.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Written {
    pub rows: u64,
    /// A file or a folder.
    pub(super) staged: Option<PathBuf>,
    pub(super) uploads: Vec<Upload>,
}

/// How rows become files.
pub(super) struct Shape {
    pub format: Format,
    pub keys: Vec<(usize, Field)>,
    stored: Vec<usize>,
    encoding: Encoding,
}

impl Job {
    /// If so, the write must have exactly one task.
    pub fn is_one_file(&self) -> bool {
        self.is_one_file
    }

    /// Writes the rows of a task. Files are named so that they sort in the order of their tasks.
    pub fn write(
        &self,
        task: usize,
        fields: &[Field],
        batches: &mut dyn Iterator<Item = Result<Batch>>,
        config: &Config,
    ) -> Result<Written> {
        self.write_task(task, fields, batches, config).map_err(|error| naming(&self.destination.path, error))
    }

    fn write_task(
        &self,
        task: usize,
        fields: &[Field],
        batches: &mut dyn Iterator<Item = Result<Batch>>,
        config: &Config,
    ) -> Result<Written> {
        let Shape { format, keys, stored, encoding } = &Shape::new(&self.destination, fields, config)?;
        let ending = format!("{}{}", format.extension(), encoding.suffix());
        let mut write_to = |target: &Path| {
            let path = |partition: &str, number: usize| match self.is_one_file() {
                true => target.to_owned(),
                false => target.join(format!("{partition}part-{task:05}-{}-c{number:05}.{ending}", self.id)),
            };
            if !self.is_one_file() {
                std::fs::create_dir(target).map_err(failed)?;
            }
            Outputs { encoding, path: &path, stored: stored.clone(), keys: keys.clone(), config }.write(batches)
        };
        match &self.place {
            Place::Direct(path) => Ok(Written { rows: write_to(path)?, ..Written::default() }),
            Place::Staging(folder) => {
                let attempt = folder.join(unique_id());
                Ok(Written { rows: write_to(&attempt)?, staged: Some(attempt), uploads: Vec::new() })
            }
            Place::Bucket { bucket, key } => {
                let staging = Staging::new(&std::env::temp_dir().join("zeolite-upload"), false).map_err(failed)?;
                DirBuilder::new().mode(0o700).create(staging.content()).map_err(failed)?;
                let (local, mut files) = (staging.content().join("files"), Vec::new());
                let rows = write_to(&local)?;
                let mut add = |path: &Path| {
                    let name = path.strip_prefix(&local).unwrap_or(path).to_string_lossy();
                    files.push((format!("{key}/{name}").trim_matches('/').to_owned(), path.to_owned()));
                    Ok(())
                };
                visit_files(&local, &mut add).map_err(failed)?;
                Ok(Written { rows, staged: None, uploads: Bucket::new(bucket, config)?.upload(key, files)? })
            }
        }
    }
}

impl Shape {
    pub fn new(destination: &Destination, fields: &[Field], config: &Config) -> Result<Shape> {
        let named = DataFile::at(Location::parse(&destination.path)?);
        let by_name = named.extension().and_then(|extension| Format::of_extension(&extension));
        let format = match (&destination.format, named.extension().as_deref()) {
            (Some(name), _) if Format::named(name)? == Format::Csv && by_name == Some(Format::Tsv) => Format::Tsv,
            (Some(name), _) => Format::named(name)?,
            (None, Some(other @ ("xlsx" | "xls" | "orc" | "avro" | "arrow" | "xml" | "bz2" | "zip"))) => {
                Format::named(other)?
            }
            (None, _) => by_name.unwrap_or(Format::Parquet),
        };
        let codec = named.file_name().rsplit_once('.').and_then(|(_, extension)| Codec::of_extension(extension));
        let keys = partition_keys(fields, &destination.partition_by)?;
        let stored: Vec<usize> = (0..fields.len()).filter(|field| keys.iter().all(|(key, _)| key != field)).collect();
        let stored_fields: Vec<Field> = stored.iter().map(|&field| fields[field].clone()).collect();
        let encoding = Encoding::new(format, codec, &stored_fields, &destination.options, config)?;
        Ok(Shape { format, keys, stored, encoding })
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
