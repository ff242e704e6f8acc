//! Parts of tables that other processes can read, with no listing and no inference of their own.

use std::any::Any;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::records::HEAD_BYTES;
use super::{DataFile, Files, Folder, Format, RangeTable, file_table, partitions};
use crate::config::{Config, Inference};
use crate::error::{Error, Result};
use crate::functions::datetime::{require_zone, zone_name};
use crate::plan::{ScanRequest, Table};
use crate::types::Field;

#[derive(Clone, Serialize, Deserialize)]
pub enum Part {
    Range(RangeTable),
    Files(Arc<Description>, Vec<DataFile>),
}

/// What all parts of a table of files have in common.
#[derive(Serialize, Deserialize)]
pub struct Description {
    format: String,
    options: Vec<(String, String)>,
    declared: Option<Vec<Field>>,
    fields: Vec<Field>,
    /// See [`super::FileTable::learned`].
    learned: Vec<u8>,
    time_zone: String,
}

impl Part {
    /// The size of a table's files; `None` unless other processes can read the table.
    pub fn stored_bytes(table: &dyn Table) -> Option<u64> {
        let table: &dyn Any = table;
        match table.downcast_ref::<Folder>() {
            Some(folder) => folder.files.iter().all(DataFile::is_portable).then(|| weight(&folder.files)),
            None => table.is::<RangeTable>().then_some(0),
        }
    }

    /// Cuts what a scan would read into parts, in order, and gives each with its share of the table. `count` says how
    /// many, at most, a share is worth.
    pub fn cut(
        table: &dyn Table,
        request: ScanRequest,
        count: &dyn Fn(f64) -> usize,
        config: &Config,
    ) -> Result<Vec<(Part, f64)>> {
        let table: &dyn Any = table;
        if let Some(range) = table.downcast_ref::<RangeTable>() {
            let count = count(1.0);
            return Ok((0..count).map(|index| (Part::Range(range.part(index, count)), 1.0 / count as f64)).collect());
        }
        let folder: &Folder = table.downcast_ref().ok_or_else(|| Error::internal("the table cannot be cut"))?;
        let Files { format, options, schema, .. } = folder.source.clone();
        let is_set =
            |name: &str| options.iter().any(|(k, v)| k.eq_ignore_ascii_case(name) && v.eq_ignore_ascii_case("true"));
        // A statement is planned again, with a later inference, if a cut proves to lie within a record.
        let cuts_text = config.inference == Inference::Sample && !is_set("multiLine") && folder.table.has_lines();
        let is_parquet = folder.format() == "parquet";
        let can_split =
            |file: &DataFile| is_parquet || cuts_text && !file.is_compressed() && file.size > 2 * HEAD_BYTES as u64;

        let files = folder.files_for(request)?.into_iter().map(|file| folder.files[file].portable());
        let (files, table_bytes) = (files.collect::<Vec<_>>(), weight(&folder.files) as f64);
        let count = count(weight(&files) as f64 / table_bytes);
        let description = Arc::new(Description {
            format: format.unwrap_or_else(|| folder.format().to_owned()),
            options: options.clone(),
            declared: schema,
            fields: folder.fields().to_vec(),
            learned: folder.table.learned()?,
            time_zone: zone_name(&folder.time_zone),
        });
        let part = |files: Vec<DataFile>| {
            let share = weight(&files) as f64 / table_bytes;
            (Part::Files(description.clone(), files), share)
        };
        Ok(equal_runs(files, count, &can_split).into_iter().map(part).collect())
    }

    /// Whether a few of its columns are quicker to read than all.
    pub fn is_columnar(&self) -> bool {
        match self {
            Part::Range(_) => true,
            Part::Files(description, _) => matches!(Format::named(&description.format), Ok(Format::Parquet)),
        }
    }

    /// A table with the fields of the whole.
    pub fn open(&self, config: &Config) -> Result<Arc<dyn Table>> {
        let (description, mut files) = match self {
            Part::Range(range) => return Ok(Arc::new(range.clone())),
            Part::Files(description, files) => (description, files.clone()),
        };
        let Description { format, options, declared, fields, learned, time_zone } = &**description;
        let config = &Config { time_zone: require_zone(time_zone)?, ..config.clone() };
        files.iter_mut().try_for_each(|file| file.check_unchanged().and_then(|()| file.reconnect(config)))?;
        let (format, partitions) = (Format::named(format)?, partitions::columns(&files, fields, config)?);
        let schema = match format {
            Format::Parquet => Some(fields.clone()),
            _ => declared.clone().map(|declared| partitions::stored(declared, &partitions)),
        };
        let table = file_table(format, &files, &options.iter().cloned().collect(), schema, Some(learned), config)?;
        Ok(Arc::new(Folder::new(table, &Files::default(), files, partitions, config)))
    }
}

/// The bytes of these files that are to be read. An empty file counts too.
fn weight(files: &[DataFile]) -> u64 {
    files.iter().map(|file| (file.range().end - file.range().start).max(1)).sum()
}

/// At most `count` runs of files, none empty, with about equal numbers of bytes.
fn equal_runs(files: Vec<DataFile>, count: usize, can_split: &dyn Fn(&DataFile) -> bool) -> Vec<Vec<DataFile>> {
    let (share, mut runs, mut start) = (weight(&files).div_ceil(count as u64).max(1), vec![Vec::new(); count], 0);
    for file in files {
        let end = start + file.size.max(1);
        if file.size > share / 2 && can_split(&file) {
            for run in start / share..end.div_ceil(share) {
                let bytes = (run * share).max(start) - start..((run + 1) * share).min(end) - start;
                runs[run as usize].push(file.clone().only(bytes));
            }
        } else {
            runs[(start.midpoint(end) / share) as usize].push(file);
        }
        start = end;
    }
    runs.retain(|run| !run.is_empty());
    runs
}
