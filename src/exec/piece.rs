//! Rows that an operator keeps for later, in memory or on disk.

use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, Int64Array, RecordBatch, RecordBatchOptions};
use arrow::buffer::{Buffer, MutableBuffer};
use arrow::datatypes::{DataType, Field, Int64Type, Schema};
use arrow::ipc::reader::StreamDecoder;
use arrow::ipc::writer::StreamWriter;

use super::pipeline::{Batches, lazily, slices};
use crate::error::{Error, Result};
use crate::runtime::{SpillFile, Spilled};
use crate::vector::{Batch, Narrow, Vector, detach, take};

#[derive(Clone)]
pub struct Piece {
    pub rows: usize,
    /// About how much memory the rows take when they are in it.
    pub bytes: usize,
    /// The morsel that the rows came from, where their order matters.
    pub morsel: usize,
    place: Place,
}

#[derive(Clone)]
enum Place {
    Memory(Batch),
    /// An Arrow stream, and the layout of each column: narrow decimals are written as their digits.
    Disk(Spilled, Vec<DataType>),
}

impl From<Batch> for Piece {
    fn from(batch: Batch) -> Piece {
        Piece { rows: batch.rows, bytes: batch.bytes(), morsel: 0, place: Place::Memory(batch) }
    }
}

impl Piece {
    pub fn is_spilled(&self) -> bool {
        matches!(self.place, Place::Disk(..))
    }

    pub fn of_morsel(batch: Batch, morsel: usize) -> Piece {
        Piece { morsel, ..batch.into() }
    }

    /// Some rows of a batch that takes `bytes`, with their share of those.
    pub fn slice(batch: &Batch, bytes: usize, morsel: usize, start: usize, rows: usize) -> Piece {
        Piece { rows, bytes: bytes * rows / batch.rows, morsel, place: Place::Memory(batch.slice(start, rows)) }
    }

    pub fn spill(&mut self, file: &mut SpillFile) -> Result<()> {
        let Place::Memory(batch) = &self.place else { return Ok(()) };
        let columns = batch.columns.iter().map(standalone).collect::<Result<Vec<_>>>()?;
        let fields: Vec<_> = columns.iter().map(|column| Field::new("", column.data_type().clone(), true)).collect();
        let options = RecordBatchOptions::new().with_row_count(Some(self.rows));
        let record = RecordBatch::try_new_with_options(Arc::new(Schema::new(fields)), columns, &options)?;
        let mut writer = StreamWriter::try_new(Vec::with_capacity(self.bytes + 1024), record.schema_ref())?;
        writer.write(&record)?;
        let spilled = file.append(&writer.into_inner()?)?;
        self.bytes = spilled.bytes();
        self.place = Place::Disk(spilled, batch.columns.iter().map(Vector::data_type).collect());
        Ok(())
    }

    pub fn load(self) -> Result<Batch> {
        let (spilled, layouts) = match self.place {
            Place::Memory(batch) => return Ok(batch),
            Place::Disk(spilled, layouts) => (spilled, layouts),
        };
        let mut bytes = MutableBuffer::from_len_zeroed(spilled.bytes());
        spilled.read(&mut bytes)?;
        let record = StreamDecoder::new().decode(&mut Buffer::from(bytes))?;
        let record = record.ok_or_else(|| Error::internal("a spill file is incomplete"))?;
        let column = |(array, layout): (&ArrayRef, DataType)| match (array.as_primitive_opt::<Int64Type>(), layout) {
            (Some(digits), DataType::Decimal128(precision, scale)) => {
                let (_, values, nulls) = digits.clone().into_parts();
                Vector::Narrow(Narrow::new(values, nulls, precision, scale as u8))
            }
            _ => Vector::Flat(array.clone()),
        };
        Ok(Batch::new(record.columns().iter().zip(layouts).map(column).collect(), self.rows))
    }
}

/// An array that shares no buffer with other rows, which would be written with it.
fn standalone(column: &Vector) -> Result<ArrayRef> {
    match column {
        Vector::Narrow(narrow) => Ok(Arc::new(Int64Array::new(narrow.values.clone(), narrow.nulls.clone()))),
        Vector::Flat(array) if array.data_type().is_nested() => {
            detach(take(array, &(0..column.len() as u32).collect::<Vec<_>>())?)
        }
        _ => detach(column.to_array()?),
    }
}

pub fn load_all(pieces: Vec<Piece>) -> Result<Vec<Batch>> {
    pieces.into_iter().map(Piece::load).collect()
}

/// The rows in batches of at most so many. A piece is loaded only when its turn comes.
pub fn read(pieces: Vec<Piece>, batch_rows: usize) -> Batches {
    Box::new(pieces.into_iter().flat_map(move |piece| lazily(move || Ok(slices(piece.load()?, batch_rows)))))
}
