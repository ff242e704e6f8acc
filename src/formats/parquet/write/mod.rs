//! Writing Parquet. Workers encode whole row groups side by side, and a file only has to append them.

mod dictionary;
mod encodings;
mod flat;
mod numbers;
mod pages;
mod snappy;
mod strings;

use std::fs::File;
use std::io::BufWriter;
use std::sync::Arc;

use arrow::datatypes::{DataType, Field as ArrowField, Schema, SchemaRef, TimeUnit};
use bytes::Bytes;
use parquet::arrow::ArrowSchemaConverter;
use parquet::arrow::arrow_writer::{ArrowColumnChunk, ArrowRowGroupWriterFactory, compute_leaves};
use parquet::basic::Compression;
use parquet::column::writer::ColumnCloseResult;
use parquet::errors::ParquetError;
use parquet::file::properties::{EnabledStatistics, WriterProperties};
use parquet::file::writer::SerializedFileWriter;
use parquet::schema::types::SchemaDescriptor;

use super::spark_schema;
use crate::error::{Error, Result, bail, error};
use crate::types::{Field, Type};
use crate::vector::{Batch, Vector};

/// The crate would write 8 KB at a time, which costs the kernel twice as much.
const WRITE_BYTES: usize = 512 << 10;

/// Encodes rows of one schema. Workers share it.
pub struct Encoder {
    fields: Vec<Field>,
    arrow: SchemaRef,
    schema: SchemaDescriptor,
    properties: Arc<WriterProperties>,
    compression: Compression,
    library_writers: ArrowRowGroupWriterFactory,
}

/// Encoded rows, which any file of their encoder can take.
pub struct RowGroup(Vec<EncodedChunk>);

enum EncodedChunk {
    Own(Bytes, ColumnCloseResult),
    Library(ArrowColumnChunk),
}

pub struct FileWriter(SerializedFileWriter<BufWriter<File>>);

fn failed(cause: ParquetError) -> Error {
    match cause {
        ParquetError::External(cause) => error!(TASK_WRITE_FAILED, "{cause}"),
        other => error!(TASK_WRITE_FAILED, "{other}"),
    }
}

/// The Arrow type that stands for the Parquet type in which Spark stores a column.
fn stored_layout(field: &Field) -> Result<DataType> {
    let has_no_annotation = |ty: &Type| match ty {
        Type::Struct(fields) => fields.is_empty(),
        _ => matches!(ty, Type::YearMonth(..) | Type::DayTime(..) | Type::CalendarInterval | Type::Variant),
    };
    Ok(match &field.ty {
        Type::YearMonth(..) => DataType::Int32,
        Type::DayTime(..) => DataType::Int64,
        Type::Time(_) => DataType::Time64(TimeUnit::Microsecond),
        ty if ty.contains(&has_no_annotation) => {
            return Err(Error::unsupported(format!("writing `{}`, which is {ty}, as Parquet", field.name)));
        }
        ty => ty.to_arrow(),
    })
}

impl Encoder {
    /// `compression` is a codec as Spark names it; the default is Snappy.
    pub fn new(fields: &[Field], compression: Option<&str>) -> Result<Encoder> {
        let compression = match compression.unwrap_or("snappy").to_lowercase().as_str() {
            "none" | "uncompressed" => Compression::UNCOMPRESSED,
            "snappy" => Compression::SNAPPY,
            "zstd" => Compression::ZSTD(Default::default()),
            "gzip" => Compression::GZIP(Default::default()),
            "brotli" => Compression::BROTLI(Default::default()),
            "lz4" => Compression::LZ4,
            "lz4_raw" => Compression::LZ4_RAW,
            other => bail!(
                CODEC_NOT_AVAILABLE,
                "Parquet has no codec `{other}`: use snappy, zstd, gzip, brotli, lz4, lz4_raw or none"
            ),
        };
        let stored = fields.iter().map(|field| Ok(ArrowField::new(&field.name, stored_layout(field)?, true)));
        let arrow = Arc::new(Schema::new(stored.collect::<Result<Vec<_>>>()?));
        let schema = ArrowSchemaConverter::new().with_coerce_types(true).convert(&arrow).map_err(failed)?;
        let properties = WriterProperties::builder()
            .set_compression(compression)
            .set_created_by(concat!("zeolite version ", env!("CARGO_PKG_VERSION"), " (build release)").into())
            .set_statistics_enabled(EnabledStatistics::Chunk)
            .set_offset_index_disabled(true)
            .set_key_value_metadata(spark_schema::describe(fields).map(|entry| vec![entry]));
        let properties = Arc::new(properties.build());
        let template = SerializedFileWriter::new(std::io::sink(), schema.root_schema_ptr(), properties.clone());
        let library_writers = template
            .and_then(|template| ArrowRowGroupWriterFactory::try_new(&template, arrow.clone()))
            .map_err(failed)?;
        Ok(Encoder { fields: fields.to_vec(), arrow, schema, properties, compression, library_writers })
    }

    /// Makes one row group of the batches.
    pub fn encode(&self, batches: &[Batch]) -> Result<RowGroup> {
        let mut writers =
            self.library_writers.create_column_writers(0).map_err(failed)?.into_iter().enumerate().peekable();
        let (mut chunks, mut compressor) = (Vec::new(), pages::Compressor::new(self.compression));
        for (position, field) in self.fields.iter().enumerate() {
            let is_ours = |(leaf, _): &(usize, _)| self.schema.get_column_root_idx(*leaf) == position;
            let mut leaves: Vec<_> = std::iter::from_fn(|| writers.next_if(is_ours)).collect();
            let parts: Vec<&Vector> = batches.iter().map(|batch| &batch.columns[position]).collect();
            if flat::can_encode(&field.ty) && pages::Compressor::supports(self.compression) {
                let pages = pages::ChunkWriter::new(self.schema.column(leaves[0].0), &mut compressor);
                let (bytes, summary) = flat::encode(&parts, pages)?;
                chunks.push(EncodedChunk::Own(bytes, summary));
                continue;
            }
            for part in parts {
                let columns =
                    compute_leaves(self.arrow.field(position), &flat::as_stored(part)?.to_array()?).map_err(failed)?;
                leaves
                    .iter_mut()
                    .zip(&columns)
                    .try_for_each(|((_, writer), column)| writer.write(column))
                    .map_err(failed)?;
            }
            for (_, writer) in leaves {
                chunks.push(EncodedChunk::Library(writer.close().map_err(failed)?));
            }
        }
        Ok(RowGroup(chunks))
    }

    pub fn file(&self, file: File) -> Result<FileWriter> {
        let file = BufWriter::with_capacity(WRITE_BYTES, file);
        SerializedFileWriter::new(file, self.schema.root_schema_ptr(), self.properties.clone())
            .map(FileWriter)
            .map_err(failed)
    }
}

impl FileWriter {
    pub fn append(&mut self, group: RowGroup) -> Result<()> {
        let mut writer = self.0.next_row_group().map_err(failed)?;
        for chunk in group.0 {
            match chunk {
                EncodedChunk::Own(bytes, summary) => writer.append_column(&bytes, summary),
                EncodedChunk::Library(chunk) => chunk.append_to_row_group(&mut writer),
            }
            .map_err(failed)?;
        }
        writer.close().map(drop).map_err(failed)
    }

    /// Writes the footer.
    pub fn finish(self) -> Result<File> {
        self.0.into_inner().map_err(failed)?.into_inner().map_err(|cause| failed(cause.into_error().into()))
    }
}
