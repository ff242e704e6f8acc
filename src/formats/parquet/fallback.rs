//! Nested columns and rare types and encodings, which the `parquet` crate's Arrow reader decodes.

use std::collections::VecDeque;
use std::io::{self, BufReader, Read};
use std::ops::Range;
use std::sync::Arc;

use arrow::array::ArrayRef;
use bytes::Bytes;
use parking_lot::Mutex;
use parquet::arrow::arrow_reader::{ParquetRecordBatchReader, RowGroups, RowSelection, RowSelector};
use parquet::arrow::{ProjectionMask, parquet_to_arrow_field_levels};
use parquet::column::page::{PageIterator, PageReader};
use parquet::errors::ParquetError;
use parquet::file::metadata::{ColumnChunkMetaData, FileMetaData, ParquetMetaData, RowGroupMetaData};
use parquet::file::reader::{ChunkReader, Length};
use parquet::file::serialized_reader::SerializedPageReader;

use super::Member;
use super::column::Morsel;
use super::file::{Input, damaged};
use super::library::guarded;
use super::pages::{Pages, Workspace};
use super::rows::Rows;
use super::schema::{StoredColumn, StoredSchema};
use crate::error::Result;
use crate::formats::conform;
use crate::types::Type;
use crate::vector::Vector;

const ROWS_AT_ONCE: usize = 4096;

pub struct Fallback {
    member: Arc<Member>,
    input: Input,
    workspace: Arc<Workspace>,
    group: usize,
    leaves: Range<usize>,
    ty: Type,
    /// It starts at the first row that is asked for, or might be.
    reader: Option<ParquetRecordBatchReader>,
    /// The parts that have been decoded and not released.
    decoded: VecDeque<(Range<usize>, ArrayRef)>,
    undecoded: Range<usize>,
    released_rows: usize,
}

impl Fallback {
    /// Reads `column` as `ty`.
    pub fn new(
        member: &Arc<Member>,
        input: &Input,
        morsel: &Morsel,
        column: &StoredColumn,
        ty: Type,
        workspace: &Arc<Workspace>,
    ) -> Fallback {
        Fallback {
            member: member.clone(),
            input: input.clone(),
            workspace: workspace.clone(),
            group: morsel.group,
            leaves: column.leaves.clone(),
            ty,
            reader: None,
            decoded: VecDeque::new(),
            undecoded: morsel.rows.start..member.file.footer.groups[morsel.group].rows,
            released_rows: 0,
        }
    }

    fn open(&self) -> Result<ParquetRecordBatchReader> {
        let (StoredSchema { arrow, parquet: schema, .. }, rows) = (&self.member.layout.stored, &self.undecoded);
        let footer = &self.member.file.footer;
        let metadata = ParquetMetaData::new(FileMetaData::new(1, 0, None, None, schema.clone(), None), Vec::new());
        let describe = |leaf| {
            let chunk = footer.chunk(self.group, leaf)?;
            let pages = Mutex::new(Pages::new(self.input.clone(), &chunk, self.workspace.clone())?);
            let builder = ColumnChunkMetaData::builder(schema.column(leaf))
                .set_compression_codec(chunk.codec()?)
                .set_num_values(chunk.values as i64)
                .set_data_page_offset(chunk.range.start as i64)
                .set_total_compressed_size((chunk.range.end - chunk.range.start) as i64)
                .set_total_uncompressed_size(chunk.plain_bytes as i64);
            Ok((guarded(|| builder.build())?, Arc::new(CheckedPages { input: self.input.clone(), pages })))
        };
        let chunks = self.leaves.clone().map(describe).collect::<Result<_>>()?;
        let group = Group { metadata, first_leaf: self.leaves.start, chunks, rows: footer.groups[self.group].rows };
        guarded(|| {
            let leaves = ProjectionMask::leaves(schema, self.leaves.clone());
            let levels = parquet_to_arrow_field_levels(schema, leaves, Some(arrow))?;
            let selection = (rows.start > 0)
                .then(|| RowSelection::from(vec![RowSelector::skip(rows.start), RowSelector::select(rows.len())]));
            ParquetRecordBatchReader::try_new_with_row_groups(&levels, &group, ROWS_AT_ONCE.min(rows.len()), selection)
        })
    }

    pub fn release_before(&mut self, row: usize) {
        self.released_rows = row;
        while self.decoded.pop_front_if(|(rows, _)| rows.end <= row).is_some() {}
    }

    pub fn read(&mut self, rows: &Rows) -> Result<Vector> {
        let span = rows.span();
        if self.reader.is_none() {
            self.undecoded.start = self.undecoded.start.max(self.released_rows);
            self.reader = Some(self.open()?);
        }
        while self.undecoded.start < span.end {
            let batch = guarded(|| Ok(self.reader.as_mut().and_then(Iterator::next).transpose()?))?;
            let batch = batch.filter(|batch| batch.num_columns() == 1);
            let batch = batch.ok_or_else(|| damaged("a column has fewer values than its row group has rows"))?;
            let part = self.undecoded.start..self.undecoded.start + batch.num_rows();
            self.undecoded.start = part.end;
            if part.end > self.released_rows {
                self.decoded.push_back((part, conform(batch.column(0), &self.ty)?));
            }
        }
        let overlapping = self.decoded.iter().filter(|(part, _)| part.start < span.end && span.start < part.end);
        let pick = |(part, array): &(Range<usize>, ArrayRef)| match rows.within(part) {
            Rows::Range(range) => Ok(Vector::Flat(array.slice(range.start - part.start, range.len()))),
            rows => Vector::Flat(array.clone()).take(&rows.to_list(part.start)),
        };
        let parts = overlapping.map(pick).collect::<Result<Vec<_>>>()?;
        Vector::concat(&parts.iter().collect::<Vec<_>>())
    }
}

/// Some chunks of one row group, as the Arrow reader wants them.
struct Group {
    /// Only the schema.
    metadata: ParquetMetaData,
    first_leaf: usize,
    chunks: Vec<(ColumnChunkMetaData, Arc<CheckedPages>)>,
    rows: usize,
}

impl RowGroups for Group {
    fn num_rows(&self) -> usize {
        self.rows
    }

    fn column_chunks(&self, leaf: usize) -> Result<Box<dyn PageIterator>, ParquetError> {
        let (chunk, pages) = &self.chunks[leaf - self.first_leaf];
        let pages = SerializedPageReader::new(pages.clone(), chunk, self.rows, None)?;
        Ok(Box::new(OneChunk(Some(Box::new(pages)))))
    }

    /// They are needed only to number rows.
    fn row_groups(&self) -> Box<dyn Iterator<Item = &RowGroupMetaData> + '_> {
        Box::new(std::iter::empty())
    }

    fn metadata(&self) -> &ParquetMetaData {
        &self.metadata
    }
}

struct OneChunk(Option<Box<dyn PageReader>>);

impl Iterator for OneChunk {
    type Item = Result<Box<dyn PageReader>, ParquetError>;

    fn next(&mut self) -> Option<Self::Item> {
        self.0.take().map(Ok)
    }
}

impl PageIterator for OneChunk {}

/// A chunk as the crate reads it: each header as a stream, and each body whole. Our own walk keeps step with that, and
/// verifies the checksums.
struct CheckedPages {
    input: Input,
    pages: Mutex<Pages>,
}

impl Length for CheckedPages {
    fn len(&self) -> u64 {
        self.input.len()
    }
}

impl ChunkReader for CheckedPages {
    type T = BufReader<Cursor>;

    fn get_read(&self, offset: u64) -> Result<Self::T, ParquetError> {
        Ok(BufReader::with_capacity(512, Cursor { input: self.input.clone(), offset }))
    }

    fn get_bytes(&self, offset: u64, _len: usize) -> Result<Bytes, ParquetError> {
        let stored = self.pages.lock().stored_at(offset);
        stored.map(|stored| stored.into_bytes()).map_err(|cause| ParquetError::General(cause.message().into()))
    }
}

struct Cursor {
    input: Input,
    offset: u64,
}

impl Read for Cursor {
    fn read(&mut self, bytes: &mut [u8]) -> io::Result<usize> {
        let len = bytes.len().min(self.input.len().saturating_sub(self.offset) as usize);
        self.input.read_at(self.offset, &mut bytes[..len]).map_err(io::Error::other)?;
        self.offset += len as u64;
        Ok(len)
    }
}
