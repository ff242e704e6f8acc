//! Nested columns and rare types, encodings and codecs, which the `parquet` crate's Arrow reader decodes.

use std::collections::VecDeque;
use std::io::{self, BufReader, Read};
use std::ops::Range;

use arrow::array::ArrayRef;
use bytes::Bytes;
use parquet::arrow::arrow_reader::{ParquetRecordBatchReader, RowGroups, RowSelection, RowSelector};
use parquet::arrow::{ProjectionMask, parquet_to_arrow_field_levels};
use parquet::column::page::{PageIterator, PageReader};
use parquet::errors::ParquetError;
use parquet::file::metadata::{ColumnChunkMetaData, FileMetaData, ParquetMetaData, RowGroupMetaData};
use parquet::file::reader::{ChunkReader, Length};
use parquet::file::serialized_reader::SerializedPageReader;

use super::Member;
use super::column::Morsel;
use super::file::{Input, damaged, guarded};
use super::rows::Rows;
use super::schema::StoredSchema;
use crate::error::Result;
use crate::formats::conform;
use crate::types::Type;
use crate::vector::Vector;

const ROWS_AT_ONCE: usize = 4096;

pub struct Fallback {
    reader: ParquetRecordBatchReader,
    ty: Type,
    /// The parts that have been decoded and not released.
    decoded: VecDeque<(Range<usize>, ArrayRef)>,
    decoded_rows: usize,
    released_rows: usize,
}

impl Fallback {
    /// Reads the column that has these leaves as `ty`.
    pub fn new(member: &Member, input: &Input, morsel: &Morsel, leaves: Range<usize>, ty: Type) -> Result<Fallback> {
        let (StoredSchema { arrow, parquet: schema, .. }, rows) = (&member.layout.stored, &morsel.rows);
        let metadata = ParquetMetaData::new(FileMetaData::new(1, 0, None, None, schema.clone(), None), Vec::new());
        let describe = |leaf| {
            let chunk = member.file.footer.chunk(morsel.group, leaf)?;
            if chunk.range.end > input.len() {
                return Err(damaged("a column lies outside the file"));
            }
            let builder = ColumnChunkMetaData::builder(schema.column(leaf))
                .set_compression_codec(chunk.codec()?)
                .set_num_values(chunk.values as i64)
                .set_data_page_offset(chunk.range.start as i64)
                .set_total_compressed_size((chunk.range.end - chunk.range.start) as i64)
                .set_total_uncompressed_size(chunk.plain_bytes as i64);
            guarded(|| builder.build())
        };
        let (chunks, group_rows) =
            (leaves.clone().map(describe).collect::<Result<_>>()?, member.file.footer.groups[morsel.group].rows);
        let group = Group { input, metadata, first_leaf: leaves.start, chunks, rows: group_rows };
        let reader = guarded(|| {
            let levels = parquet_to_arrow_field_levels(schema, ProjectionMask::leaves(schema, leaves), Some(arrow))?;
            let selection = (rows.start > 0)
                .then(|| RowSelection::from(vec![RowSelector::skip(rows.start), RowSelector::select(rows.len())]));
            ParquetRecordBatchReader::try_new_with_row_groups(&levels, &group, ROWS_AT_ONCE.min(rows.len()), selection)
        })?;
        Ok(Fallback { reader, ty, decoded: VecDeque::new(), decoded_rows: rows.start, released_rows: 0 })
    }

    pub fn release_before(&mut self, row: usize) {
        self.released_rows = row;
        while self.decoded.pop_front_if(|(rows, _)| rows.end <= row).is_some() {}
    }

    pub fn read(&mut self, rows: &Rows) -> Result<Vector> {
        let span = rows.span();
        while self.decoded_rows < span.end {
            let batch = guarded(|| Ok(self.reader.next().transpose()?))?.filter(|batch| batch.num_columns() == 1);
            let batch = batch.ok_or_else(|| damaged("a column has fewer values than its row group has rows"))?;
            let part = self.decoded_rows..self.decoded_rows + batch.num_rows();
            self.decoded_rows = part.end;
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
struct Group<'a> {
    input: &'a Input,
    /// Only the schema.
    metadata: ParquetMetaData,
    first_leaf: usize,
    chunks: Vec<ColumnChunkMetaData>,
    rows: usize,
}

impl RowGroups for Group<'_> {
    fn num_rows(&self) -> usize {
        self.rows
    }

    fn column_chunks(&self, leaf: usize) -> Result<Box<dyn PageIterator>, ParquetError> {
        let pages = SerializedPageReader::new(
            self.input.clone().into(),
            &self.chunks[leaf - self.first_leaf],
            self.rows,
            None,
        )?;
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

impl Length for Input {
    fn len(&self) -> u64 {
        Input::len(self)
    }
}

impl ChunkReader for Input {
    type T = BufReader<Cursor>;

    fn get_read(&self, offset: u64) -> Result<Self::T, ParquetError> {
        Ok(BufReader::with_capacity(512, Cursor { input: self.clone(), offset }))
    }

    fn get_bytes(&self, offset: u64, len: usize) -> Result<Bytes, ParquetError> {
        self.read(offset, len).map(Bytes::from).map_err(|cause| ParquetError::General(cause.message().into()))
    }
}

pub struct Cursor {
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
