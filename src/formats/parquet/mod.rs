//! Parquet files as a table.
//!
//! The `parquet` crate reads schemas, and decodes nested columns and rare encodings. Flat columns have a decoder of
//! our own, so that filters can work on dictionaries, and rows that they reject are never decoded.

mod body;
mod bounds;
mod buffers;
mod chunk;
mod column;
mod fallback;
mod file;
mod filter;
mod footer;
mod hybrid;
mod julian;
mod kernels;
mod large_pages;
mod library;
mod pages;
mod rows;
mod scan;
mod schema;
mod skipping;
mod snappy;
mod spark_schema;
mod statistics;
mod strings;
mod summary;
mod thrift;
mod transforms;
mod values;
mod write;

use std::fmt;
use std::ops::Range;
use std::sync::{Arc, OnceLock};

use column::Morsel;
use file::{ParquetFile, blame};
use footer::ChunkSummary;
use scan::Scan;
use schema::{StoredColumn, StoredSchema};
pub use write::{Encoder, FileWriter, RowGroup};

use super::{DataFile, FileTable};
use crate::config::Config;
use crate::error::Result;
use crate::plan::{ColumnStatistics, ExactSummary, ScanRequest, Source, Table};
use crate::types::Field;
use crate::vector::Batch;

pub struct ParquetTable {
    fields: Vec<Field>,
    members: Vec<Arc<Member>>,
    rows: usize,
    /// For each file, the bytes in which a row group must start to belong to the table. Empty if all do.
    splits: Vec<Range<u64>>,
    threads: usize,
    statistics: Vec<OnceLock<ColumnStatistics>>,
}

/// A file of a table.
struct Member {
    file: ParquetFile,
    layout: Arc<Layout>,
    /// For each row group, how many rows of the table come before it.
    first_rows: Vec<usize>,
}

/// Where the files with one schema keep the table's fields.
struct Layout {
    columns: Vec<Option<StoredColumn>>,
    stored: StoredSchema,
}

impl Member {
    /// The column and the chunk that hold a field of the table, unless it is nested, absent or damaged.
    fn flat_chunk(&self, group: usize, field: usize) -> Option<(&StoredColumn, ChunkSummary<'_>)> {
        let column = self.layout.columns[field].as_ref().filter(|column| !column.field.ty.is_nested())?;
        Some((column, self.file.footer.chunk(group, column.leaves.start).ok()?))
    }
}

impl ParquetTable {
    /// Reads the footers. Without a `schema`, the table has the columns of all the files, matched by name, each with
    /// a type that holds its values in all of them. A column is NULL in a file that lacks it.
    pub fn open(files: &[DataFile], schema: Option<Vec<Field>>, config: &Config) -> Result<ParquetTable> {
        let files = ParquetFile::read_footers(files, config.threads)?;
        let (is_declared, mut fields, mut runs) = (schema.is_some(), schema.unwrap_or_default(), Vec::new());
        for run in files.chunk_by(|a, b| a.footer.schema_key() == b.footer.schema_key()) {
            let mut read = || {
                let stored = StoredSchema::new(&run[0].footer)?;
                if !is_declared {
                    schema::merge(
                        &mut fields,
                        &stored.columns.iter().map(|column| column.field.clone()).collect::<Vec<_>>(),
                    )?;
                }
                Ok(stored)
            };
            runs.push((read().map_err(|cause| blame(&run[0].source, cause))?, run.len()));
        }
        let layouts = runs.into_iter().flat_map(|(stored, files)| {
            std::iter::repeat_n(Arc::new(Layout { columns: stored.resolve(&fields), stored }), files)
        });
        let (mut members, mut rows) = (Vec::with_capacity(files.len()), 0);
        for (file, layout) in files.into_iter().zip(layouts) {
            let mut first_rows = Vec::with_capacity(file.footer.groups.len());
            for group in &file.footer.groups {
                first_rows.push(rows);
                rows += group.rows;
            }
            members.push(Arc::new(Member { file, layout, first_rows }));
        }
        let statistics = vec![OnceLock::new(); fields.len()];
        Ok(ParquetTable { fields, members, rows, splits: Vec::new(), threads: config.threads, statistics })
    }

    /// Keeps only the row groups that start in a range of bytes, of which there is one for each file.
    pub fn within(mut self, splits: Vec<Range<u64>>) -> ParquetTable {
        self.splits = splits;
        self.rows = self.groups().iter().map(|group| group.rows.len()).sum();
        self
    }

    fn groups(&self) -> Vec<Morsel> {
        (0..self.members.len()).flat_map(|file| self.groups_of(file)).collect()
    }

    /// The row groups of a file that have rows.
    fn groups_of(&self, file: usize) -> impl Iterator<Item = Morsel> {
        let (footer, split) = (&self.members[file].file.footer, self.splits.get(file));
        let start = move |group| footer.chunk(group, 0).map_or(0, |chunk| chunk.range.start);
        let groups = footer.groups.iter().enumerate();
        groups.map(move |(group, summary)| Morsel { file, group, rows: 0..summary.rows }).filter(move |group| {
            !group.rows.is_empty() && split.is_none_or(|split| split.contains(&start(group.group)))
        })
    }
}

impl fmt::Debug for ParquetTable {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_list().entries(self.members.iter().map(|member| &member.file.source)).finish()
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

    fn row_number_field(&self) -> Option<usize> {
        self.splits.is_empty().then_some(self.fields.len())
    }

    fn exact_summary(&self, field: usize) -> ExactSummary {
        self.summarize(field)
    }

    fn sample(&self, fields: &[usize]) -> Option<Batch> {
        let is_near = self.members.iter().all(|member| !member.file.source.is_remote());
        is_near.then(|| self.read_sample(fields).ok())??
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
