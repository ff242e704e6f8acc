//! Tables over files and memory: Parquet, CSV, JSON and text, in and out.

mod conform;
mod csv;
mod folder;
mod format;
mod json;
mod listing;
mod memory;
pub mod parquet;
mod partitions;
mod range;
mod records;
mod text;
mod write;

use std::fmt::Debug;
use std::path::PathBuf;
use std::sync::Arc;

pub use conform::conform;
use folder::Folder;
pub use format::Format;
use listing::DataFile;
pub use listing::{PARTITION_COLUMNS, absolute_path, local_path, vacant_folder};
pub use memory::MemoryTable;
pub use range::RangeTable;
use records::Inputs;
pub use write::{Destination, EncoderBuffers, RowEncoder, SaveMode, locked, unique_id, write, write_parquet};

use crate::config::{Config, Inference};
use crate::error::{Error, Result, bail};
use crate::functions::semistructured::Options;
pub use crate::plan::unresolved::Files;
use crate::plan::{ScanRequest, Source, Table};
use crate::types::Field;

/// A list of files in one format. Partition columns and file names are added around it.
pub trait FileTable: Table {
    /// Scans only the files at these positions, which ascend. `Reader::file` gives a position in the whole list.
    fn scan_files(self: Arc<Self>, request: ScanRequest, files: Vec<usize>) -> Result<Arc<dyn Source>>;

    /// What was detected about a field besides its type. The first field's note also tells the layout of the files.
    fn note(&self, _field: usize) -> Option<String> {
        None
    }
}

/// Lists the files and finds their columns.
pub fn open(files: &Files, config: &Config) -> Result<Arc<dyn Table>> {
    open_folder(files, config).map(|folder| Arc::new(folder) as _).map_err(|error| error.at(files.span))
}

/// The columns of some files, each with a note on what was detected.
pub fn describe(files: &Files, config: &Config) -> Result<Vec<(Field, Option<String>)>> {
    let folder = open_folder(files, config).map_err(|error| error.at(files.span))?;
    Ok(folder.fields().iter().enumerate().map(|(position, field)| (field.clone(), folder.note(position))).collect())
}

/// Parquet files that are known to exist for as long as `guard` does.
pub fn open_parquet(
    paths: Vec<PathBuf>,
    fields: Vec<Field>,
    guard: Arc<dyn Debug + Send + Sync>,
    config: &Config,
) -> Result<Arc<dyn Table>> {
    let files = paths.iter().cloned().map(|path| DataFile::new(path, 0)).collect();
    let table = Arc::new(parquet::ParquetTable::open(paths, Some(fields), config)?);
    Ok(Arc::new(Folder::new(table, files, Vec::new()).holding(guard)))
}

/// How to add rows to a table of files, so that they read back with its options; and the table's columns.
pub fn destination_of(files: &Files, config: &Config) -> Result<(Destination, Vec<Field>)> {
    let folder = open_folder(files, config)?;
    let [path] = &files.paths[..] else { return Err(Error::unsupported("writing to a table of several paths")) };
    if !local_path(path)?.exists() {
        return Err(Error::unsupported("writing to a table whose path is a glob"));
    }
    let format = files.format.as_deref().map_or_else(|| Format::named(folder.format()), Format::named)?;
    let declared = Options::from_iter(files.options.iter().cloned());
    let partition_by = match declared.get(PARTITION_COLUMNS) {
        Some(names) => names.split(',').map(String::from).collect(),
        None => folder.partition_columns(),
    };
    let is_folder = local_path(path)?.is_dir();
    let destination =
        Destination { path: path.clone(), partition_by, is_folder, ..Destination::of_reader(format, &files.options) };
    Ok((destination, folder.fields().to_vec()))
}

/// If a statement failed with `error` only because a schema was inferred from a sample, it will succeed with this.
pub fn retry_with(error: &Error) -> Option<Inference> {
    match error.class().split('.').next()? {
        "UNRESOLVED_COLUMN" | "UNRESOLVED_USING_COLUMN_FOR_JOIN" => Some(Inference::Names),
        "FIELD_NOT_FOUND" | "INVALID_EXTRACT_BASE_FIELD_TYPE" => Some(Inference::Names),
        records::WRONG_GUESS | "DATATYPE_MISMATCH" | "CAST_INVALID_INPUT" => Some(Inference::All),
        _ => None,
    }
}

fn open_folder(files: &Files, config: &Config) -> Result<Folder> {
    let options: Options = files.options.iter().cloned().collect();
    let named = files.format.as_deref().map(Format::named).transpose()?;
    let found = listing::list(&files.paths, &options)?;
    let format = named.map_or_else(|| Format::of_files(&found), Ok)?;
    let known: &[&[&str]] = match format {
        Format::Parquet => &[listing::OPTIONS, &["mergeSchema", "compression"]],
        Format::Csv | Format::Tsv => &[listing::OPTIONS, records::OPTIONS, csv::OPTIONS],
        Format::Json => &[listing::OPTIONS, records::OPTIONS, json::OPTIONS],
        Format::Text => &[listing::OPTIONS, records::OPTIONS, text::OPTIONS],
    };
    format::check_options(&files.options, known, &format!("reading {}", format.extension()))?;
    if found.is_empty() && files.schema.is_none() {
        return Err(format::no_files());
    }
    let partitions = partitions::columns(&found, files.schema.as_deref().unwrap_or_default(), config)?;
    let is_stored = |field: &Field| partitions.iter().all(|(partition, _)| partition != field);
    let schema = files.schema.clone().map(|fields| fields.into_iter().filter(is_stored).collect());
    let inputs = || Inputs::new(found.clone(), &options);
    let table = match format {
        Format::Parquet => {
            let paths = found.iter().map(|file| file.path.clone()).collect();
            Arc::new(parquet::ParquetTable::open(paths, schema, config)?)
        }
        Format::Csv | Format::Tsv => {
            let (inputs, separator) = (inputs()?, if format == Format::Tsv { b'\t' } else { b',' });
            records::open(csv::Csv::new(&inputs, separator, options.clone(), schema, config)?, inputs, config)?
        }
        Format::Json => records::open(json::Json::new(&options, schema, config)?, inputs()?, config)?,
        Format::Text => records::open(text::Text::new(&options, schema)?, inputs()?, config)?,
    };
    if table.fields().is_empty() && partitions.is_empty() {
        bail!(UNABLE_TO_INFER_SCHEMA, "{} has no rows to take the columns from", files.paths.join(", "));
    }
    Ok(Folder::new(table, found, partitions))
}
