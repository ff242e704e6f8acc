//! One field of a table in one row group, whichever way it is decoded.

use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use arrow::array::Int64Array;
use arrow::buffer::BooleanBuffer;

use super::chunk::{Chunk, Shape};
use super::fallback::Fallback;
use super::file::{Input, blame};
use super::footer::ChunkSummary;
use super::kernels::BitTable;
use super::pages::{Encoding, Pages, Workspace};
use super::rows::Rows;
use super::schema::{Storage, check_readable};
use super::values::Positions;
use super::{Member, julian};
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
    is_julian: bool,
    /// The stored bytes for each row.
    pub weight: f64,
}

enum Decoder {
    Own(Chunk),
    Arrow(Fallback),
    /// The file lacks the column.
    Absent,
    /// The numbers of the rows in the table, from that of the row group's first.
    RowNumbers(usize),
}

fn can_decode(chunk: &ChunkSummary, storage: Storage, is_optional: bool) -> bool {
    let is_known = |encoding| match encoding {
        Encoding::Plain | Encoding::Rle => true,
        Encoding::Dictionary => storage != Storage::Boolean,
        Encoding::Deltas | Encoding::SplitStreams => storage.is_word(),
        Encoding::DeltaLengths | Encoding::SharedPrefixes => storage == Storage::Bytes,
        // It is often named for levels that the column does not have.
        Encoding::BitPacked => !is_optional || chunk.encodings().any(|encoding| encoding == Encoding::Rle),
        Encoding::Other => false,
    };
    chunk.encodings().all(is_known)
}

impl ColumnReader {
    pub fn new(
        member: &Arc<Member>,
        input: &Input,
        morsel: &Morsel,
        (position, field): (usize, Field),
        workspace: &Arc<Workspace>,
    ) -> Result<ColumnReader> {
        let mut reader = ColumnReader {
            member: member.clone(),
            field,
            decoder: Decoder::Absent,
            needs_widening: false,
            is_julian: false,
            weight: 0.0,
        };
        let column = match member.layout.columns.get(position) {
            Some(Some(column)) => column,
            Some(None) => return Ok(reader),
            None => {
                return Ok(ColumnReader { decoder: Decoder::RowNumbers(member.first_rows[morsel.group]), ..reader });
            }
        };
        let field = &reader.field;
        check_readable(column, field)?;
        let (footer, is_optional) = (&member.file.footer, column.is_optional);
        let (chunk, rows) = (footer.chunk(morsel.group, column.leaves.start)?, footer.groups[morsel.group].rows);
        reader.is_julian = footer.julian.applies_to(column);
        reader.weight = (chunk.range.end - chunk.range.start) as f64 / rows as f64;
        reader.decoder = match column.storage {
            Some(storage) if can_decode(&chunk, storage, is_optional) => {
                let (layout, expects_nulls) =
                    (column.field.ty.to_arrow(), is_optional && chunk.statistics.nulls != Some(0));
                reader.needs_widening = layout != field.ty.to_arrow();
                let pages = Pages::new(input.clone(), &chunk, workspace.clone())?;
                Decoder::Own(Chunk::new(
                    pages,
                    Shape { storage, layout, is_optional, expects_nulls, rows, file: morsel.file },
                ))
            }
            _ => Decoder::Arrow(Fallback::new(member, input, morsel, column, field.ty.clone(), workspace)),
        };
        Ok(reader)
    }

    /// Frees what holds only earlier rows, which may not be asked for again.
    pub fn release_before(&mut self, row: usize) {
        match &mut self.decoder {
            Decoder::Own(chunk) => chunk.release_before(row),
            Decoder::Arrow(fallback) => fallback.release_before(row),
            Decoder::Absent | Decoder::RowNumbers(_) => {}
        }
    }

    /// Workers that share a row group call this for each column that they are about to need. They then read different
    /// large pages side by side, where all would wait for the same one.
    pub fn read_large_page(&mut self, row: usize) -> Result<()> {
        let Decoder::Own(chunk) = &mut self.decoder else { return Ok(()) };
        chunk.read_large_page(row).map_err(|cause| self.blame(cause))
    }

    /// The values of one or more rows.
    pub fn read(&mut self, rows: &Rows) -> Result<Vector> {
        let values = match &mut self.decoder {
            Decoder::Own(chunk) => chunk.read(rows),
            Decoder::Arrow(fallback) => fallback.read(rows),
            Decoder::Absent => Ok(self.nulls(rows.count())),
            &mut Decoder::RowNumbers(first) => {
                let numbers = rows.to_list(0).into_iter().map(|row| first as i64 + i64::from(row));
                Ok(Vector::Flat(Arc::new(Int64Array::from_iter_values(numbers))))
            }
        };
        values.and_then(|values| self.converted(values)).map_err(|cause| self.blame(cause))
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
        entries.and_then(|entries| self.converted(entries)).map_err(|cause| self.blame(cause))
    }

    /// The codes of rows that the dictionary has. That of NULL follows the last entry's.
    pub fn codes(&mut self, rows: &Rows) -> Result<Vec<u32>> {
        self.chunk().codes(rows).map_err(|cause| self.blame(cause))
    }

    /// The bit of `table` for each of some rows that the dictionary has.
    pub fn look_up(&mut self, rows: Range<usize>, table: &BitTable) -> Result<BooleanBuffer> {
        self.chunk().look_up(rows, table).map_err(|cause| self.blame(cause))
    }

    /// Whether the codes around a row that the dictionary has mostly repeat the one before.
    pub fn mostly_repeats(&mut self, row: usize) -> Result<bool> {
        self.chunk().mostly_repeats(row).map_err(|cause| self.blame(cause))
    }

    /// The time spent so far on reading and decompressing.
    pub fn load_time(&self) -> Duration {
        if let Decoder::Own(chunk) = &self.decoder { chunk.load_time } else { Duration::ZERO }
    }

    fn chunk(&mut self) -> &mut Chunk {
        let Decoder::Own(chunk) = &mut self.decoder else { unreachable!("only our own decoder has dictionaries") };
        chunk
    }

    fn converted(&self, values: Vector) -> Result<Vector> {
        let values = if self.is_julian { julian::rebased(&values.to_array()?)?.into() } else { values };
        if self.needs_widening { conform(&values.to_array()?, &self.field.ty).map(Vector::Flat) } else { Ok(values) }
    }

    fn blame(&self, cause: Error) -> Error {
        let cause = Error::new(cause.class(), format!("{} (column `{}`)", cause.message(), self.field.name));
        blame(&self.member.file.source, cause)
    }
}
