//! Parquet files as a table.
//!
//! The `parquet` crate reads footers, and decodes nested columns and rare encodings. Flat columns have a decoder of
//! our own, so that filters can work on dictionaries, and rows that they reject are never decoded.

mod bounds;
mod buffers;
mod chunk;
mod column;
mod fallback;
mod file;
mod filter;
mod hybrid;
mod kernels;
mod pages;
mod rows;
mod scan;
mod schema;
mod snappy;
mod spark_schema;
mod statistics;
mod strings;
mod thrift;
mod transforms;
mod values;
mod write;

use std::fmt;
use std::path::PathBuf;
use std::sync::{Arc, OnceLock};

use arrow::datatypes::Fields;
use column::Morsel;
use file::{ParquetFile, blame};
use scan::Scan;
use schema::{StoredColumn, StoredSchema};
pub use write::{Encoder, FileWriter, RowGroup};

use super::FileTable;
use crate::config::Config;
use crate::error::Result;
use crate::plan::{ColumnStatistics, ScanRequest, Source, Table};
use crate::runtime::map_in_parallel;
use crate::types::Field;
use crate::vector::Batch;

pub struct ParquetTable {
    fields: Vec<Field>,
    members: Vec<Arc<Member>>,
    rows: usize,
    threads: usize,
    statistics: Vec<OnceLock<ColumnStatistics>>,
}

/// A file of a table.
struct Member {
    file: ParquetFile,
    layout: Arc<Layout>,
}

/// Where the files with one schema keep the table's fields.
struct Layout {
    columns: Vec<Option<StoredColumn>>,
    arrow: Fields,
}

impl ParquetTable {
    /// Reads the footers. Without a `schema`, the table has the columns of all the files, matched by name, each with
    /// a type that holds its values in all of them. A column is NULL in a file that lacks it.
    pub fn open(paths: Vec<PathBuf>, schema: Option<Vec<Field>>, config: &Config) -> Result<ParquetTable> {
        let files = map_in_parallel(config.threads, paths, ParquetFile::read_footer)?;
        let same_schema = |a: &ParquetFile, b: &ParquetFile| {
            let (a, b) = (a.metadata.file_metadata(), b.metadata.file_metadata());
            a.schema() == b.schema() && spark_schema::note(a) == spark_schema::note(b)
        };
        let (is_declared, mut fields, mut runs) = (schema.is_some(), schema.unwrap_or_default(), Vec::new());
        for run in files.chunk_by(same_schema) {
            let mut read = || {
                let stored = StoredSchema::new(run[0].metadata.file_metadata())?;
                if !is_declared {
                    schema::merge(
                        &mut fields,
                        &stored.columns.iter().map(|column| column.field.clone()).collect::<Vec<_>>(),
                    )?;
                }
                Ok(stored)
            };
            runs.push((read().map_err(|cause| blame(&run[0].path, cause))?, run.len()));
        }
        let layouts = runs.into_iter().flat_map(|(stored, files)| {
            std::iter::repeat_n(Arc::new(Layout { columns: stored.resolve(&fields), arrow: stored.arrow }), files)
        });
        let rows =
            files.iter().flat_map(|file| file.metadata.row_groups()).map(|group| group.num_rows() as usize).sum();
        let members = files.into_iter().zip(layouts).map(|(file, layout)| Arc::new(Member { file, layout })).collect();
        let statistics = vec![OnceLock::new(); fields.len()];
        Ok(ParquetTable { fields, members, rows, threads: config.threads, statistics })
    }

    /// The row groups of a file that have rows.
    fn groups_of(&self, file: usize) -> impl Iterator<Item = Morsel> {
        let groups = self.members[file].file.metadata.row_groups().iter().enumerate();
        groups
            .map(move |(group, metadata)| Morsel { file, group, rows: 0..metadata.num_rows() as usize })
            .filter(|group| !group.rows.is_empty())
    }
}

impl fmt::Debug for ParquetTable {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_list().entries(self.members.iter().map(|member| &member.file.path)).finish()
    }
}

impl Table for ParquetTable {
    fn format(&self) -> &'static str {
        "parquet"
    }

    fn fields(&self) -> &[Field] {
        &self.fields
    }

    fn row_count(&self) -> f64 {
        self.rows as f64
    }

    fn statistics(&self, field: usize) -> ColumnStatistics {
        self.statistics[field].get_or_init(|| self.estimate(field)).clone()
    }

    fn sample(&self, fields: &[usize]) -> Option<Batch> {
        self.read_sample(fields).ok()?
    }

    fn applies_filters(&self) -> bool {
        true
    }

    fn scan(self: Arc<Self>, request: ScanRequest) -> Result<Arc<dyn Source>> {
        let files = (0..self.members.len()).collect();
        self.scan_files(request, files)
    }
}

impl FileTable for ParquetTable {
    fn scan_files(self: Arc<Self>, request: ScanRequest, files: Vec<usize>) -> Result<Arc<dyn Source>> {
        Ok(Arc::new(Scan::new(self, request, files)?))
    }
}
