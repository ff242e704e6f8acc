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
mod parts;
mod range;
mod records;
mod store;
mod text;
mod write;

use std::fmt::Debug;
use std::path::PathBuf;
use std::sync::Arc;

pub use conform::conform;
use folder::Folder;
pub use format::Format;
pub use listing::{PARTITION_COLUMNS, absolute_path, is_hidden, is_vacant_folder, kind_of, make_folder};
pub use memory::MemoryTable;
pub use parts::Part;
pub use range::RangeTable;
use records::Inputs;
pub use store::{DataFile, local_path};
use store::{Kind, Location};
pub use text::TextSplits;
pub use write::{Destination, EncoderBuffers, RowEncoder, SaveMode, locked, unique_id, write_folder, write_parquet};
pub use write::{Job, Write, Written};

use crate::config::{Config, Inference, shown_paths};
use crate::error::{Error, Result, bail};
use crate::options::{Options, check_options};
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

    /// What opening it found out besides the fields. With that, any of its files can be read without the others.
    fn learned(&self) -> Result<Vec<u8>> {
        Ok(Vec::new())
    }

    /// Whether its files seem to be text with a record on each line.
    fn has_lines(&self) -> bool {
        false
    }
}

/// Lists the files and finds their columns.
pub fn open(files: &Files, config: &Config) -> Result<Arc<dyn Table>> {
    open_folder(files, config).map(|folder| Arc::new(folder) as _).map_err(|error| error.at(files.span))
}

/// The files that [`open`] would read.
pub fn list(files: &Files, config: &Config) -> Result<Vec<DataFile>> {
    listing::list(&files.paths, &files.options.iter().cloned().collect(), config)
}

/// As [`open`], for some files that [`list`] gave, perhaps in another process.
pub fn open_listed(files: &Files, mut listed: Vec<DataFile>, config: &Config) -> Result<Arc<dyn Table>> {
    listed.iter_mut().try_for_each(|file| file.reconnect(config))?;
    Ok(Arc::new(folder_of(files, listed, config)?))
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
    let found = |path: PathBuf| match path.metadata() {
        Ok(metadata) => DataFile::local(path, &metadata),
        Err(_) => DataFile::at(Location::Local(path)),
    };
    let files: Vec<DataFile> = paths.into_iter().map(found).collect();
    let table = Arc::new(parquet::ParquetTable::open(&files, Some(fields.clone()), config)?);
    let source = Files { format: Some("parquet".to_owned()), schema: Some(fields), ..Files::default() };
    Ok(Arc::new(Folder::new(table, &source, files, Vec::new(), config).holding(guard)))
}

/// How to add rows to a table of files, so that they read back with its options; and the table's columns.
pub fn destination_of(files: &Files, config: &Config) -> Result<(Destination, Vec<Field>)> {
    let folder = open_folder(files, config)?;
    let [path] = &files.paths[..] else { return Err(Error::unsupported("writing to a table of several paths")) };
    let kind = kind_of(path, config)?;
    if kind.is_none() && path.contains(listing::WILDCARDS) {
        return Err(Error::unsupported("writing to a table whose path is a glob"));
    }
    let format = files.format.as_deref().map_or_else(|| Format::named(folder.format()), Format::named)?;
    let declared = Options::from_iter(files.options.iter().cloned());
    let partition_by = match declared.get(PARTITION_COLUMNS) {
        Some(names) => names.split(',').map(String::from).collect(),
        None => folder.partition_columns(),
    };
    let is_folder = kind != Some(Kind::File);
    let destination =
        Destination { path: path.clone(), partition_by, is_folder, ..Destination::of_reader(format, &files.options) };
    Ok((destination, folder.fields().to_vec()))
}

/// If a statement failed with `error` only because a schema was inferred from a sample, it will succeed with this.
pub fn retry_with(error: &Error) -> Option<Inference> {
    match error.class().split('.').next()? {
        "UNRESOLVED_COLUMN" | "UNRESOLVED_USING_COLUMN_FOR_JOIN" => Some(Inference::Names),
        "FIELD_NOT_FOUND" | "INVALID_EXTRACT_BASE_FIELD_TYPE" => Some(Inference::Names),
        records::WRONG_CUT => Some(Inference::Names),
        records::WRONG_GUESS | "DATATYPE_MISMATCH" | "CAST_INVALID_INPUT" => Some(Inference::All),
        _ => None,
    }
}

fn open_folder(files: &Files, config: &Config) -> Result<Folder> {
    files.format.as_deref().map(Format::named).transpose()?;
    folder_of(files, list(files, config)?, config)
}

fn folder_of(files: &Files, found: Vec<DataFile>, config: &Config) -> Result<Folder> {
    let options: Options = files.options.iter().cloned().collect();
    let named = files.format.as_deref().map(Format::named).transpose()?;
    let format = named.map_or_else(|| Format::of_files(&found), Ok)?;
    let known: &[&[&str]] = match format {
        Format::Parquet => &[listing::OPTIONS, &["mergeSchema", "compression"]],
        Format::Csv | Format::Tsv => &[listing::OPTIONS, records::OPTIONS, csv::OPTIONS],
        Format::Json => &[listing::OPTIONS, records::OPTIONS, json::OPTIONS],
        Format::Text => &[listing::OPTIONS, records::OPTIONS, text::OPTIONS],
    };
    check_options(&files.options, known, &format!("reading {}", format.extension()))?;
    if found.is_empty() && files.schema.is_none() {
        return Err(format::no_files());
    }
    let partitions = partitions::columns(&found, files.schema.as_deref().unwrap_or_default(), config)?;
    let schema = files.schema.clone().map(|declared| partitions::stored(declared, &partitions));
    let table = file_table(format, &found, &options, schema, None, config)?;
    if table.fields().is_empty() && partitions.is_empty() {
        bail!(UNABLE_TO_INFER_SCHEMA, "{} has no rows to take the columns from", shown_paths(&files.paths));
    }
    let source = Files { format: Some(format.extension().to_owned()), ..files.clone() };
    Ok(Folder::new(table, &source, found, partitions, config))
}

/// With what the table of all the files has `learned`, these may be only some of them.
fn file_table(
    format: Format,
    files: &[DataFile],
    options: &Options,
    schema: Option<Vec<Field>>,
    learned: Option<&[u8]>,
    config: &Config,
) -> Result<Arc<dyn FileTable>> {
    let inputs = || Inputs::new(files.to_vec(), options);
    match format {
        Format::Parquet => {
            let (table, ranges) =
                (parquet::ParquetTable::open(files, schema, config)?, files.iter().map(DataFile::range));
            Ok(Arc::new(if learned.is_some() { table.within(ranges.collect()) } else { table }))
        }
        Format::Csv | Format::Tsv => {
            let examined = if learned.is_some() { Inputs::new(Vec::new(), options) } else { inputs() };
            let separator = if format == Format::Tsv { b'\t' } else { b',' };
            let csv = csv::Csv::new(&examined?, separator, options.clone(), schema, config)?;
            records::open(csv, inputs()?, learned, config)
        }
        Format::Json => records::open(json::Json::new(options, schema, config)?, inputs()?, learned, config),
        Format::Text => records::open(text::Text::new(options, schema)?, inputs()?, learned, config),
    }
}
