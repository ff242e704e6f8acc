//! The footer of a file. Most of it describes column chunks that a query never touches, so each chunk is only located
//! at first, and parsed when it is asked for.

use std::ops::Range;

use parquet::basic::CompressionCodec;

use super::file::damaged;
use super::julian::Julian;
use super::pages::Encoding;
use super::spark_schema;
use super::thrift::Value;
use crate::error::{Error, Result};

#[derive(Default)]
pub struct Footer {
    pub bytes: Vec<u8>,
    schema: Range<usize>,
    spark_note: Option<String>,
    pub julian: Julian,
    /// For each leaf column, whether its statistics are in the order of its type. Empty in old files.
    has_typed_order: Vec<bool>,
    pub groups: Vec<GroupSummary>,
}

pub struct GroupSummary {
    pub rows: usize,
    /// Where the description of each chunk starts.
    chunks: Vec<u32>,
}

#[derive(Clone, Default)]
pub struct ChunkSummary<'a> {
    /// Where its pages are in the file.
    pub range: Range<u64>,
    pub plain_bytes: u64,
    pub values: u64,
    codec: usize,
    /// A bit for each encoding in use, by its number.
    encodings: u32,
    /// Whether some data pages are known not to use the dictionary.
    pub outgrew_dictionary: bool,
    pub statistics: Statistics<'a>,
    pub bloom_filter: Option<u64>,
    pub offset_index: Range<u64>,
    pub column_index: Range<u64>,
    is_elsewhere: bool,
}

#[derive(Clone, Copy, Default)]
pub struct Statistics<'a> {
    pub min: Option<&'a [u8]>,
    pub max: Option<&'a [u8]>,
    /// They come from the old fields, for which all values compare as signed.
    pub is_deprecated: bool,
    /// Whether the file says of each that it is a value of the column, and not just a bound.
    pub are_exact: [bool; 2],
    pub nulls: Option<u64>,
    pub nans: Option<u64>,
    pub distinct: Option<u64>,
}

impl Footer {
    pub fn parse(bytes: Vec<u8>) -> Result<Footer> {
        let (mut footer, end) = (Footer::default(), bytes.len());
        let parsed = Value::root(&mut &bytes[..]).fields(|id, field| match id {
            2 => {
                let start = end - field.bytes_left();
                field.raw().map(|schema| footer.schema = start..start + schema.len())
            }
            4 => field.items(|group| GroupSummary::parse(group, end).map(|group| footer.groups.push(group))),
            5 => field.items(|entry| footer.parse_note(entry)),
            7 => field.items(|order| {
                // The second kind is IEEE 754's total order, which agrees with the first except on NaN and zeros.
                let mut is_typed = false;
                order.fields(|kind, details| details.skip().map(|()| is_typed = matches!(kind, 1 | 2)))?;
                footer.has_typed_order.push(is_typed);
                Some(())
            }),
            _ => field.skip(),
        });
        parsed.map(|()| Footer { bytes, ..footer }).ok_or_else(|| damaged("its footer is invalid"))
    }

    fn parse_note(&mut self, entry: Value) -> Option<()> {
        let (mut key, mut text) = (&[][..], &[][..]);
        entry.fields(|id, field| match id {
            1 => field.bytes().map(|bytes| key = bytes),
            2 => field.bytes().map(|bytes| text = bytes),
            _ => field.skip(),
        })?;
        self.julian.note(key, text);
        if spark_schema::names_an_interval(key, text) {
            self.spark_note = Some(String::from_utf8_lossy(text).into_owned());
        }
        Some(())
    }

    /// Files for which this is equal have the same columns.
    pub fn schema_key(&self) -> (&[u8], Option<&str>) {
        (&self.bytes[self.schema.clone()], self.spark_note.as_deref())
    }

    /// `None` if the file is too old to say.
    pub fn has_typed_order(&self, leaf: usize) -> Option<bool> {
        self.has_typed_order.get(leaf).copied()
    }

    pub fn chunk(&self, group: usize, leaf: usize) -> Result<ChunkSummary<'_>> {
        let start = self.groups[group].chunks.get(leaf);
        match start.and_then(|&start| ChunkSummary::parse(&self.bytes[start as usize..])) {
            Some(chunk) if chunk.is_elsewhere => {
                Err(Error::unsupported("a column that is encrypted or lies in another file"))
            }
            Some(chunk) => Ok(chunk),
            None => Err(damaged("the description of a column is invalid or missing")),
        }
    }
}

impl GroupSummary {
    fn parse(group: Value, end: usize) -> Option<GroupSummary> {
        let (mut rows, mut chunks) = (None, Vec::new());
        group.fields(|id, field| match id {
            1 => field.items(|chunk| {
                chunks.push((end - chunk.bytes_left()) as u32);
                chunk.skip()
            }),
            3 => field.count().map(|count| rows = count),
            _ => field.skip(),
        })?;
        Some(GroupSummary { rows: i32::try_from(rows?).ok()? as usize, chunks })
    }
}

impl<'a> ChunkSummary<'a> {
    fn parse(mut bytes: &'a [u8]) -> Option<ChunkSummary<'a>> {
        let (mut chunk, mut indexes, mut has_details) = (ChunkSummary::default(), [None; 4], false);
        Value::root(&mut bytes).fields(|id, field| match id {
            1 => field.bytes().map(|path| chunk.is_elsewhere |= !path.is_empty()),
            3 => chunk.parse_details(field).map(|()| has_details = true),
            4..=7 => field.count().map(|number| indexes[id as usize - 4] = number),
            8 => field.skip().map(|()| chunk.is_elsewhere = true),
            _ => field.skip(),
        })?;
        let range =
            |start: Option<u64>, len: Option<u64>| start.zip(len).map_or(0..0, |(start, len)| start..start + len);
        (chunk.offset_index, chunk.column_index) = (range(indexes[0], indexes[1]), range(indexes[2], indexes[3]));
        (has_details || chunk.is_elsewhere).then_some(chunk)
    }

    fn parse_details(&mut self, details: Value<'_, 'a>) -> Option<()> {
        let (mut stored_bytes, mut data_offset, mut dictionary_offset) = (None, None, None);
        details.fields(|id, field| {
            match id {
                2 => field.items(|encoding| encoding.size().map(|number| self.encodings |= 1 << number.min(31)))?,
                4 => self.codec = field.size()?,
                5 => self.values = field.count()??,
                6 => self.plain_bytes = field.count()??,
                7 => stored_bytes = field.count()?,
                9 => data_offset = field.count()?,
                11 => dictionary_offset = field.count()?,
                12 => self.statistics = Statistics::parse(field)?,
                13 => field.items(|pages| {
                    let mut numbers = [0; 3];
                    pages.fields(|id, field| match id {
                        1..=3 => field.size().map(|number| numbers[id as usize - 1] = number),
                        _ => field.skip(),
                    })?;
                    let is_data = matches!(numbers, [0 | 3, _, (1..)]);
                    self.outgrew_dictionary |= is_data && Encoding::numbered(numbers[1]) != Encoding::Dictionary;
                    Some(())
                })?,
                14 => self.bloom_filter = field.count()?,
                _ => field.skip()?,
            }
            Some(())
        })?;
        // Some writers give an offset of zero for a page that is absent.
        let start = dictionary_offset.filter(|&offset| offset > 0).or(data_offset)?;
        self.range = start..start + stored_bytes?;
        Some(())
    }

    pub fn codec(&self) -> Result<CompressionCodec> {
        use CompressionCodec::*;
        match [UNCOMPRESSED, SNAPPY, GZIP, LZO, BROTLI, LZ4, ZSTD, LZ4_RAW].get(self.codec) {
            Some(LZO) => Err(Error::unsupported("Parquet compressed with LZO")),
            Some(&codec) => Ok(codec),
            None => Err(Error::unsupported(format!("the Parquet codec numbered {}", self.codec))),
        }
    }

    pub fn encodings(&self) -> impl Iterator<Item = Encoding> {
        (0..32).filter(|number| self.encodings >> number & 1 == 1).map(Encoding::numbered)
    }
}

impl<'a> Statistics<'a> {
    fn parse(statistics: Value<'_, 'a>) -> Option<Statistics<'a>> {
        let (mut found, mut old) = (Statistics::default(), (None, None));
        statistics.fields(|id, field| {
            match id {
                1 => old.1 = Some(field.bytes()?),
                2 => old.0 = Some(field.bytes()?),
                3 => found.nulls = field.count()?,
                4 => found.distinct = field.count()?,
                5 => found.max = Some(field.bytes()?),
                6 => found.min = Some(field.bytes()?),
                7 | 8 => found.are_exact[id as usize - 7] = field.bool()?,
                9 => found.nans = field.count()?,
                _ => field.skip()?,
            }
            Some(())
        })?;
        if (found.min, found.max) == (None, None) {
            found = Statistics { min: old.0, max: old.1, is_deprecated: true, are_exact: [false; 2], ..found };
        }
        Some(found)
    }
}
