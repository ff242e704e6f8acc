//! Our own encoder for columns of numbers and strings.

use std::ops::Range;

use arrow::array::BooleanBufferBuilder;
use arrow::buffer::BooleanBuffer;
use arrow::datatypes::{DataType, TimeUnit};
use bytes::Bytes;
use parquet::basic::{Encoding, Type as Physical};
use parquet::column::writer::ColumnCloseResult;
use parquet::file::statistics::ValueStatistics;

use super::dictionary::Dictionary;
use super::numbers::Numbers;
use super::pages::ChunkWriter;
use super::strings::Strings;
use super::{dictionary, encodings};
use crate::error::{Result, bail};
use crate::types::Type;
use crate::vector::{Native, Vector, has_ordinals, is_bytes, set_rows};

const PAGE_ROWS: usize = 32 << 10;
const PAGE_BYTES: usize = 1 << 20;
const DICTIONARY_BYTES: usize = 12 << 20;

pub fn can_encode(ty: &Type) -> bool {
    let layout = ty.to_arrow();
    is_bytes(&layout) || (layout.is_primitive() && has_ordinals(&layout))
}

/// Times in microseconds, and intervals as plain integers.
pub fn as_stored(column: &Vector) -> Result<Vector> {
    let array = || column.to_array();
    Ok(Vector::Flat(match column.data_type() {
        DataType::Time64(_) => arrow::compute::cast(&array()?, &DataType::Time64(TimeUnit::Microsecond))?,
        DataType::Interval(_) => i32::array(i32::values(&array()?).clone(), column.nulls(), &DataType::Int32),
        DataType::Duration(_) => i64::array(i64::values(&array()?).clone(), column.nulls(), &DataType::Int64),
        _ => return Ok(column.clone()),
    }))
}

pub fn encode(parts: &[&Vector], mut writer: ChunkWriter) -> Result<(Bytes, ColumnCloseResult)> {
    let (mut validity, mut values) = (BooleanBufferBuilder::new(0), Vec::new());
    for &part in parts {
        values.push(match part.nulls() {
            Some(nulls) => {
                validity.append_buffer(nulls.inner());
                part.take(&set_rows(nulls.inner()))?
            }
            None => {
                validity.append_n(part.len(), true);
                part.clone()
            }
        });
    }
    values.retain(|part| part.len() > 0);
    let validity = validity.finish();
    let nulls = (validity.len() - validity.count_set_bits()) as u64;
    let statistics = match writer.column.physical_type() {
        Physical::BYTE_ARRAY => encode_strings(&values, &validity, &mut writer)?.statistics(nulls),
        physical => {
            let numbers = Numbers::new(&values, physical)?;
            encode_numbers(&numbers, &validity, &mut writer)?;
            numbers.statistics(nulls)
        }
    };
    writer.finish(statistics)
}

fn encode_numbers(numbers: &Numbers, validity: &BooleanBuffer, writer: &mut ChunkWriter) -> Result<()> {
    if let Some(Dictionary { entries, codes }) = dictionary::of_numbers(numbers)? {
        writer.dictionary(entries.len(), |out| encodings::plain(&entries, numbers.width(), out))?;
        return encode_codes(&codes, entries.len(), validity, writer);
    }
    let (values, width) = (numbers.parts.iter().map(|part| &part[..]).collect::<Vec<_>>().concat(), numbers.width());
    paginate(validity, |_| true).into_iter().try_for_each(|(rows, range)| match numbers.are_floats() {
        true => writer.data(&rows, Encoding::PLAIN, |out| encodings::plain(&values[range], width, out)),
        false => writer.data(&rows, Encoding::DELTA_BINARY_PACKED, |out| encodings::deltas(&values[range], width, out)),
    })
}

/// Gives strings that have the same extremes as the column.
fn encode_strings(parts: &[Vector], validity: &BooleanBuffer, writer: &mut ChunkWriter) -> Result<Strings> {
    if let Some(Dictionary { entries, codes }) = dictionary::of_strings(parts, DICTIONARY_BYTES)? {
        let entries = Strings::new(&[entries])?;
        writer.dictionary(entries.len(), |out| entries.write_plain(out))?;
        return encode_codes(&codes, entries.len(), validity, writer).map(|()| entries);
    }
    let strings = Strings::new(parts)?;
    for (rows, range) in paginate(validity, |range| strings.bytes(range).len() <= PAGE_BYTES) {
        if strings.bytes(&range).len() > 1 << 30 {
            bail!(LIMIT_EXCEEDED, "a value of over 1 GiB cannot be written as Parquet");
        }
        // Without lengths between them, strings are quicker to compress and to read.
        writer.data(&rows, Encoding::DELTA_LENGTH_BYTE_ARRAY, |out| {
            encodings::deltas(&strings.lengths(&range), 4, out);
            out.extend_from_slice(strings.bytes(&range));
        })?;
    }
    Ok(strings)
}

fn encode_codes(codes: &[u32], entries: usize, validity: &BooleanBuffer, writer: &mut ChunkWriter) -> Result<()> {
    paginate(validity, |_| true).into_iter().try_for_each(|(rows, range)| {
        writer.data(&rows, Encoding::RLE_DICTIONARY, |out| encodings::codes(&codes[range], entries, out))
    })
}

/// The validity of the rows of each page, and the range of its values, which `fits` unless it is of one row.
fn paginate(validity: &BooleanBuffer, fits: impl Fn(&Range<usize>) -> bool) -> Vec<(BooleanBuffer, Range<usize>)> {
    let (mut pages, mut row, mut value) = (Vec::new(), 0, 0);
    while row < validity.len() {
        let page = |len: usize| (validity.slice(row, len), value..value + validity.slice(row, len).count_set_bits());
        let mut len = PAGE_ROWS.min(validity.len() - row);
        while len > 1 && !fits(&page(len).1) {
            len /= 2;
        }
        pages.push(page(len));
        (row, value) = (row + len, pages[pages.len() - 1].1.end);
    }
    pages
}

pub fn statistics_of<T>(range: Option<(T, T)>, nulls: u64) -> ValueStatistics<T> {
    let (min, max) = range.unzip();
    ValueStatistics::new(min, max, None, Some(nulls), false)
}
