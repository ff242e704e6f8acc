//! One field of a table in one row group, whichever way it is decoded.

use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use parquet::basic::Encoding;
use parquet::file::metadata::ColumnChunkMetaData;

use super::Member;
use super::chunk::{Chunk, Shape};
use super::fallback::{Fallback, Group};
use super::file::{Input, blame};
use super::pages::{Pages, Workspace, can_decompress};
use super::rows::Rows;
use super::schema::{Storage, check_readable};
use super::values::Positions;
use crate::error::{Error, Result};
use crate::formats::conform;
use crate::types::{Field, Scalar};
use crate::vector::Vector;

/// Consecutive rows of one row group.
#[derive(Clone)]
pub struct Morsel {
    pub file: usize,
    pub group: usize,
    pub rows: Range<usize>,
}

pub struct ColumnReader {
    member: Arc<Member>,
    field: Field,
    decoder: Decoder,
    /// Whether the file has another type than the table.
    needs_widening: bool,
    /// The stored bytes for each row.
    pub weight: f64,
}

#[expect(clippy::large_enum_variant, reason = "the large one is the usual one")]
enum Decoder {
    Own(Chunk),
    Arrow(Fallback),
    /// The file lacks the column.
    Absent,
}

#[expect(deprecated, reason = "old files use BIT_PACKED")]
fn can_decode(chunk: &ColumnChunkMetaData, storage: Storage) -> bool {
    let is_known = |encoding| match encoding {
        Encoding::PLAIN | Encoding::RLE => true,
        Encoding::PLAIN_DICTIONARY | Encoding::RLE_DICTIONARY => storage != Storage::Boolean,
        Encoding::DELTA_BINARY_PACKED | Encoding::BYTE_STREAM_SPLIT => storage.is_word(),
        Encoding::DELTA_LENGTH_BYTE_ARRAY => storage == Storage::Bytes,
        // It is often named for levels that the column does not have.
        Encoding::BIT_PACKED => {
            chunk.column_descr().max_def_level() == 0 || chunk.encodings_mask().is_set(Encoding::RLE)
        }
        _ => false,
    };
    can_decompress(chunk.compression_codec()) && chunk.encodings().all(is_known)
}

impl ColumnReader {
    pub fn new(
        member: &Arc<Member>,
        input: &Input,
        morsel: &Morsel,
        (position, field): (usize, &Field),
        workspace: &Arc<Workspace>,
    ) -> Result<ColumnReader> {
        let mut reader = ColumnReader {
            member: member.clone(),
            field: field.clone(),
            decoder: Decoder::Absent,
            needs_widening: false,
            weight: 0.0,
        };
        let Some(column) = member.layout.columns[position].as_ref().filter(|column| !column.leaves.is_empty()) else {
            return Ok(reader);
        };
        check_readable(column, field)?;
        let (metadata, layout) = (&*member.file.metadata, column.field.ty.to_arrow());
        let group = metadata.row_group(morsel.group);
        let (chunks, rows) = (&group.columns()[column.leaves.clone()], group.num_rows() as usize);
        reader.weight = chunks.iter().map(|chunk| chunk.compressed_size() as f64).sum::<f64>() / rows as f64;
        reader.decoder = match (column.storage, &chunks[0]) {
            (Some(storage), chunk) if can_decode(chunk, storage) => {
                reader.needs_widening = layout != field.ty.to_arrow();
                let is_optional = chunk.column_descr().max_def_level() > 0;
                let expects_nulls =
                    is_optional && chunk.statistics().and_then(|stats| stats.null_count_opt()) != Some(0);
                let pages = Pages::new(input.clone(), chunk, workspace.clone())?;
                Decoder::Own(Chunk::new(pages, Shape { storage, layout, is_optional, expects_nulls, rows }))
            }
            _ => {
                let (group, fields) = (Group { input, metadata, index: morsel.group }, &member.layout.arrow);
                Decoder::Arrow(Fallback::new(
                    group,
                    fields,
                    column.leaves.clone(),
                    morsel.rows.clone(),
                    field.ty.clone(),
                )?)
            }
        };
        Ok(reader)
    }

    /// Frees what holds only earlier rows, which may not be asked for again.
    pub fn release_before(&mut self, row: usize) {
        match &mut self.decoder {
            Decoder::Own(chunk) => chunk.release_before(row),
            Decoder::Arrow(fallback) => fallback.release_before(row),
            Decoder::Absent => {}
        }
    }

    /// The values of one or more rows.
    pub fn read(&mut self, rows: &Rows) -> Result<Vector> {
        let values = match &mut self.decoder {
            Decoder::Own(chunk) => chunk.read(rows),
            Decoder::Arrow(fallback) => fallback.read(rows),
            Decoder::Absent => Ok(self.nulls(rows.count())),
        };
        values.and_then(|values| self.widen(values)).map_err(|cause| self.blame(cause))
    }

    pub fn is_optional(&self) -> bool {
        if let Decoder::Own(chunk) = &self.decoder { chunk.shape.is_optional } else { true }
    }

    pub fn nulls(&self, rows: usize) -> Vector {
        Vector::constant(&Scalar::null(self.field.ty.clone()), rows)
    }

    /// The size of the dictionary, if it has all these rows.
    pub fn entries_for(&mut self, rows: &Rows) -> Result<Option<usize>> {
        let Decoder::Own(chunk) = &mut self.decoder else { return Ok(None) };
        chunk.entries_for(rows).map_err(|cause| self.blame(cause))
    }

    /// Some entries of the dictionary that [`ColumnReader::entries_for`] found.
    pub fn entries(&mut self, range: Range<usize>) -> Result<Vector> {
        let entries = self.chunk().dictionary().map(|values| values.take(Positions::Range(range)));
        entries.and_then(|entries| self.widen(entries)).map_err(|cause| self.blame(cause))
    }

    /// The codes of rows that the dictionary has. That of NULL follows the last entry's.
    pub fn codes(&mut self, rows: &Rows) -> Result<Vec<u32>> {
        self.chunk().codes(rows).map_err(|cause| self.blame(cause))
    }

    /// The time spent so far on reading and decompressing.
    pub fn load_time(&self) -> Duration {
        if let Decoder::Own(chunk) = &self.decoder { chunk.load_time } else { Duration::ZERO }
    }

    fn chunk(&mut self) -> &mut Chunk {
        let Decoder::Own(chunk) = &mut self.decoder else { unreachable!("only our own decoder has dictionaries") };
        chunk
    }

    fn widen(&self, values: Vector) -> Result<Vector> {
        if self.needs_widening { conform(&values.to_array()?, &self.field.ty).map(Vector::Flat) } else { Ok(values) }
    }

    fn blame(&self, cause: Error) -> Error {
        let cause = Error::new(cause.class(), format!("{} (column `{}`)", cause.message(), self.field.name));
        blame(&self.member.file.path, cause)
    }
}
