//! Our own encoder for columns of numbers and strings.

use std::ops::Range;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, BinaryViewArray, BooleanBufferBuilder};
use arrow::buffer::{BooleanBuffer, ScalarBuffer};
use arrow::datatypes::{DataType, TimeUnit};
use bytes::Bytes;
use parquet::basic::{Encoding, Type as Physical};
use parquet::column::writer::ColumnCloseResult;
use parquet::data_type::ByteArray;
use parquet::file::statistics::{Statistics, ValueStatistics};

use super::encodings;
use super::pages::ChunkWriter;
use crate::error::{Result, bail};
use crate::formats::parquet::statistics::distinct_draws;
use crate::types::Type;
use crate::vector::{KeyTable, Native, Ordinals, Vector, has_ordinals, is_bytes, set_rows};

const PAGE_ROWS: usize = 32 << 10;
const PAGE_BYTES: usize = 1 << 20;
/// A column gets a dictionary if it has so many values for each entry, and the entries are not too long together.
const VALUES_PER_ENTRY: usize = 4;
const DICTIONARY_BYTES: usize = 8 << 20;
/// Statistics keep no more of a string.
const STATISTIC_BYTES: usize = 64;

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

/// Strings as they are, and numbers as BIGINT: floats by their bits, so that each keeps its sign and payload.
fn as_keys(values: Vector) -> Result<Vector> {
    let integers: ScalarBuffer<i64> = match values.data_type() {
        DataType::Float32 => f32::values(&values.to_array()?).iter().map(|value| value.to_bits().into()).collect(),
        DataType::Float64 => f64::values(&values.to_array()?).inner().clone().into(),
        DataType::Time64(_) => i64::values(&values.to_array()?).iter().map(|nanos| nanos / 1000).collect(),
        _ => match Ordinals::of(&values) {
            Some(ordinals) => ordinals.values,
            None => return Ok(values),
        },
    };
    Ok(i64::array(integers, None, &DataType::Int64).into())
}

pub fn encode(parts: &[&Vector], ty: &Type, mut writer: ChunkWriter) -> Result<(Bytes, ColumnCloseResult)> {
    let (mut validity, mut values) = (BooleanBufferBuilder::new(0), Vec::new());
    for &part in parts {
        values.push(as_keys(match part.nulls() {
            Some(nulls) => {
                validity.append_buffer(nulls.inner());
                part.take(&set_rows(nulls.inner()))?
            }
            None => {
                validity.append_n(part.len(), true);
                part.clone()
            }
        })?);
    }
    let (validity, physical) = (validity.finish(), writer.column.physical_type());
    let layout = if physical == Physical::BYTE_ARRAY { ty.to_arrow() } else { DataType::Int64 };
    let nulls = (validity.len() - validity.count_set_bits()) as u64;
    if let Some((entries, codes)) = dictionary(&values, &layout)? {
        let entries = Plain::new(&[entries], physical)?;
        if entries.bytes_before(entries.len()) <= DICTIONARY_BYTES {
            writer.dictionary(entries.len(), |out| entries.write(0..entries.len(), out))?;
            for (rows, range) in paginate(&validity, |_| true) {
                writer
                    .data(&rows, Encoding::RLE_DICTIONARY, |out| encodings::codes(&codes[range], entries.len(), out))?;
            }
            return writer.finish(entries.statistics(nulls));
        }
    }
    let values = Plain::new(&values, physical)?;
    let bytes = |range: &Range<usize>| values.bytes_before(range.end) - values.bytes_before(range.start);
    for (rows, range) in paginate(&validity, |range| bytes(range) <= PAGE_BYTES) {
        match &values {
            Plain::Numbers(numbers, Physical::INT32 | Physical::INT64) => {
                let write = |out: &mut _| encodings::deltas(&numbers[range], width(physical), out);
                writer.data(&rows, Encoding::DELTA_BINARY_PACKED, write)?
            }
            _ if bytes(&range) > 1 << 30 => bail!(LIMIT_EXCEEDED, "a value of over 1 GiB cannot be written as Parquet"),
            // Without lengths between them, strings are quicker to compress and to read.
            Plain::Strings(strings, _) => writer.data(&rows, Encoding::DELTA_LENGTH_BYTE_ARRAY, |out| {
                let strings = strings.slice(range.start, range.len());
                encodings::deltas(&strings.lengths().map(i64::from).collect::<Vec<_>>(), 4, out);
                strings.bytes_iter().for_each(|string| out.extend_from_slice(string));
            })?,
            _ => writer.data(&rows, Encoding::PLAIN, |out| values.write(range, out))?,
        }
    }
    writer.finish(values.statistics(nulls))
}

/// The distinct values and the position of each value among them, if they are few.
fn dictionary(parts: &[Vector], layout: &DataType) -> Result<Option<(Vector, Vec<u32>)>> {
    let count: usize = parts.iter().map(Vector::len).sum();
    let (mut table, mut codes) = (KeyTable::new([layout.clone()]), Vec::with_capacity(count));
    for part in parts.iter().filter(|part| part.len() > 0) {
        codes.extend(table.insert(std::slice::from_ref(part))?);
        let (limit, entries) = ((count / VALUES_PER_ENTRY) as f64, table.len() as f64);
        // Strings are dear to hash, so those that hardly repeat at first are given up early.
        if entries > limit || (is_bytes(layout) && entries > distinct_draws(limit, codes.len() as f64).max(limit / 8.0))
        {
            return Ok(None);
        }
    }
    Ok(table.into_columns()?.pop().filter(|_| count > 0).map(|entries| (entries, codes)))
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

fn width(physical: Physical) -> usize {
    if matches!(physical, Physical::INT32 | Physical::FLOAT) { 4 } else { 8 }
}

/// Values without NULLs.
enum Plain {
    Numbers(Vec<i64>, Physical),
    /// With the size of the PLAIN encoding up to each one.
    Strings(BinaryViewArray, Vec<usize>),
}

impl Plain {
    fn new(parts: &[Vector], physical: Physical) -> Result<Plain> {
        let arrays = parts.iter().map(Vector::to_array).collect::<Result<Vec<_>>>()?;
        if physical != Physical::BYTE_ARRAY {
            let numbers: Vec<&[i64]> = arrays.iter().map(|array| &i64::values(array)[..]).collect();
            return Ok(Plain::Numbers(numbers.concat(), physical));
        }
        let as_bytes = |array: ArrayRef| match array.as_string_view_opt() {
            Some(text) => Arc::new(text.clone().to_binary_view()),
            None => array,
        };
        let arrays: Vec<ArrayRef> = arrays.into_iter().map(as_bytes).collect();
        let (strings, mut size) = (crate::vector::concat(&arrays, &DataType::BinaryView)?.as_binary_view().clone(), 0);
        let grow = |len: u32| {
            size += 4 + len as usize;
            size
        };
        let sizes = [0].into_iter().chain(strings.lengths().map(grow)).collect();
        Ok(Plain::Strings(strings, sizes))
    }

    fn len(&self) -> usize {
        match self {
            Plain::Numbers(numbers, _) => numbers.len(),
            Plain::Strings(strings, _) => strings.len(),
        }
    }

    fn bytes_before(&self, index: usize) -> usize {
        match self {
            Plain::Numbers(_, physical) => index * width(*physical),
            Plain::Strings(_, sizes) => sizes[index],
        }
    }

    fn write(&self, range: Range<usize>, out: &mut Vec<u8>) {
        out.reserve(self.bytes_before(range.end) - self.bytes_before(range.start));
        match self {
            Plain::Numbers(numbers, physical) if width(*physical) == 4 => {
                out.extend(numbers[range].iter().flat_map(|&number| (number as u32).to_le_bytes()))
            }
            Plain::Numbers(numbers, _) => out.extend(numbers[range].iter().flat_map(|number| number.to_le_bytes())),
            Plain::Strings(strings, _) => {
                for string in range.map(|index| strings.value(index)) {
                    out.extend((string.len() as u32).to_le_bytes());
                    out.extend_from_slice(string);
                }
            }
        }
    }

    fn statistics(&self, nulls: u64) -> Statistics {
        fn of<T>(range: Option<(T, T)>, nulls: u64) -> ValueStatistics<T> {
            let (min, max) = range.unzip();
            ValueStatistics::new(min, max, None, Some(nulls), false)
        }
        let (numbers, physical) = match self {
            Plain::Numbers(numbers, physical) => (numbers, *physical),
            Plain::Strings(strings, _) => {
                let range = extremes(strings);
                let is_exact = range.is_some_and(|(min, max)| min.len().max(max.len()) <= STATISTIC_BYTES);
                let range = range.and_then(|(min, max)| Some((shorten(min, 0)?, shorten(max, 1)?)));
                return Statistics::ByteArray(of(range, nulls).with_min_is_exact(is_exact).with_max_is_exact(is_exact));
            }
        };
        if let Physical::INT32 | Physical::INT64 = physical {
            let range = numbers.iter().copied().min().zip(numbers.iter().copied().max());
            return match physical {
                Physical::INT32 => Statistics::Int32(of(range.map(|(min, max)| (min as i32, max as i32)), nulls)),
                _ => Statistics::Int64(of(range, nulls)),
            };
        }
        let float = |&bits: &i64| {
            if physical == Physical::FLOAT { f32::from_bits(bits as u32).into() } else { f64::from_bits(bits as u64) }
        };
        let floats = || numbers.iter().map(float);
        // Readers disagree on where NaN sorts, and the format wants either zero to stand for both.
        let range = floats().reduce(f64::min).zip(floats().reduce(f64::max)).filter(|_| !floats().any(f64::is_nan));
        let (range, nans) = (range.map(|(min, max)| (-(0.0 - min), max + 0.0)), range.map(|_| 0));
        match physical {
            Physical::FLOAT => {
                Statistics::Float(of(range.map(|(min, max)| (min as f32, max as f32)), nulls).with_nan_count(nans))
            }
            _ => Statistics::Double(of(range, nulls).with_nan_count(nans)),
        }
    }
}

/// The least and the greatest string. The first four bytes, which are in the view, rule out nearly all others.
fn extremes(strings: &BinaryViewArray) -> Option<(&[u8], &[u8])> {
    let prefix = |view: &u128| ((view >> 32) as u32).swap_bytes();
    let prefixes = || strings.views().iter().map(prefix);
    let having = |wanted| prefixes().enumerate().filter(move |row| row.1 == wanted).map(|row| strings.value(row.0));
    having(prefixes().min()?).min().zip(having(prefixes().max()?).max())
}

/// A short bound for a string: a lower one, or with `raise` 1 an upper one. It ends in ASCII, so text stays valid.
fn shorten(string: &[u8], raise: u8) -> Option<ByteArray> {
    if string.len() <= STATISTIC_BYTES {
        return Some(string.to_vec().into());
    }
    let last = string[..STATISTIC_BYTES].iter().rposition(|&byte| byte < 0x7f)?;
    Some([&string[..last], &[string[last] + raise]].concat().into())
}
