//! Compressing pages and laying them out as a column chunk.

use std::io::Write;

use arrow::buffer::BooleanBuffer;
use bytes::Bytes;
use parquet::basic::{Compression, Encoding};
use parquet::column::page::{CompressedPage, Page, PageWriter};
use parquet::column::writer::ColumnCloseResult;
use parquet::errors::ParquetError;
use parquet::file::metadata::ColumnChunkMetaData;
use parquet::file::statistics::Statistics;
use parquet::file::writer::{SerializedPageWriter, TrackedWrite};
use parquet::schema::types::ColumnDescPtr;

use super::{encodings, failed, snappy};
use crate::error::Result;

pub struct Compressor {
    codec: Compression,
    snappy: Option<snappy::Compressor>,
    zstd: Option<zstd::bulk::Compressor<'static>>,
}

impl Compressor {
    pub fn new(codec: Compression) -> Compressor {
        Compressor { codec, snappy: None, zstd: None }
    }

    pub fn supports(codec: Compression) -> bool {
        matches!(codec, Compression::UNCOMPRESSED | Compression::SNAPPY | Compression::ZSTD(_) | Compression::GZIP(_))
    }

    fn compress(&mut self, plain: &[u8]) -> Result<Bytes, ParquetError> {
        Ok(match self.codec {
            Compression::SNAPPY => {
                let mut stored = Vec::with_capacity(plain.len() + 16);
                self.snappy.get_or_insert_default().compress(plain, &mut stored);
                stored.into()
            }
            Compression::ZSTD(level) => match &mut self.zstd {
                Some(context) => context,
                none => none.insert(zstd::bulk::Compressor::new(level.compression_level())?),
            }
            .compress(plain)?
            .into(),
            Compression::GZIP(_) => {
                let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::default());
                encoder.write_all(plain)?;
                encoder.finish()?.into()
            }
            _ => Bytes::copy_from_slice(plain),
        })
    }
}

pub struct ChunkWriter<'a> {
    pub column: ColumnDescPtr,
    compressor: &'a mut Compressor,
    sink: TrackedWrite<Vec<u8>>,
    /// The page that is being put together.
    page: Vec<u8>,
    encodings: Vec<Encoding>,
    dictionary_bytes: usize,
    plain_bytes: usize,
    rows: usize,
}

impl<'a> ChunkWriter<'a> {
    pub fn new(column: ColumnDescPtr, compressor: &'a mut Compressor) -> ChunkWriter<'a> {
        let (sink, encodings) = (TrackedWrite::new(Vec::new()), vec![Encoding::RLE]);
        ChunkWriter {
            column,
            compressor,
            sink,
            page: Vec::new(),
            encodings,
            dictionary_bytes: 0,
            plain_bytes: 0,
            rows: 0,
        }
    }

    /// `fill` appends the plain entries.
    pub fn dictionary(&mut self, entries: usize, fill: impl FnOnce(&mut Vec<u8>)) -> Result<()> {
        let encoding = Encoding::PLAIN;
        fill(&mut self.page);
        self.write(encoding, |buf| Page::DictionaryPage {
            buf,
            num_values: entries as u32,
            encoding,
            is_sorted: false,
        })?;
        self.dictionary_bytes = self.sink.bytes_written();
        Ok(())
    }

    /// `fill` appends the values of the rows that are valid.
    pub fn data(
        &mut self,
        validity: &BooleanBuffer,
        encoding: Encoding,
        fill: impl FnOnce(&mut Vec<u8>),
    ) -> Result<()> {
        encodings::levels(validity, &mut self.page);
        fill(&mut self.page);
        self.rows += validity.len();
        let (num_values, def_level_encoding, rep_level_encoding) =
            (validity.len() as u32, Encoding::RLE, Encoding::RLE);
        self.write(encoding, |buf| Page::DataPage {
            buf,
            num_values,
            encoding,
            def_level_encoding,
            rep_level_encoding,
            statistics: None,
        })
    }

    fn write(&mut self, encoding: Encoding, page: impl FnOnce(Bytes) -> Page) -> Result<()> {
        let stored = self.compressor.compress(&self.page).map_err(failed)?;
        let page = CompressedPage::new(page(stored), self.page.len());
        self.plain_bytes +=
            SerializedPageWriter::new(&mut self.sink).write_page(page).map_err(failed)?.uncompressed_size;
        self.encodings.push(encoding);
        self.page.clear();
        Ok(())
    }

    pub fn finish(self, statistics: Statistics) -> Result<(Bytes, ColumnCloseResult)> {
        let bytes = Bytes::from(self.sink.into_inner().map_err(failed)?);
        let metadata = ColumnChunkMetaData::builder(self.column)
            .set_compression(self.compressor.codec)
            .set_encodings(self.encodings)
            .set_num_values(self.rows as i64)
            .set_total_compressed_size(bytes.len() as i64)
            .set_total_uncompressed_size(self.plain_bytes as i64)
            .set_dictionary_page_offset((self.dictionary_bytes > 0).then_some(0))
            .set_data_page_offset(self.dictionary_bytes as i64)
            .set_statistics(statistics)
            .build()
            .map_err(failed)?;
        let (bytes_written, rows_written) = (bytes.len() as u64, self.rows as u64);
        let (bloom_filter, column_index, offset_index) = (None, None, None);
        Ok((
            bytes,
            ColumnCloseResult { bytes_written, rows_written, metadata, bloom_filter, column_index, offset_index },
        ))
    }
}
