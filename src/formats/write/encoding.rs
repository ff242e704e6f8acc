//! One way to write every format: workers encode runs of rows, and each file takes its runs in order.

use std::borrow::Cow;
use std::fs::File;
use std::io::{self, Write};

use super::rows::{EncoderBuffers, RowEncoder};
use crate::config::Config;
use crate::error::{Error, Result, bail, error};
use crate::formats::format::Format;
use crate::formats::parquet;
use crate::formats::records::Codec;
use crate::options::{Options, check_options};
use crate::types::{Field, Type};
use crate::vector::Batch;

const TEXT_OPTIONS: &[&str] = &["compression", "codec", "lineSep", "encoding", "charset"];
const DATE_OPTIONS: &[&str] = &["dateFormat", "timestampFormat", "timestampNTZFormat", "timeFormat", "timeZone"];
#[rustfmt::skip]
const CSV_OPTIONS: &[&str] = &[
    "sep", "delimiter", "quote", "escape", "header", "quoteAll", "escapeQuotes", "nullValue", "emptyValue",
    "ignoreLeadingWhiteSpace", "ignoreTrailingWhiteSpace",
];

pub fn known_options(format: Format) -> &'static [&'static [&'static str]] {
    match format {
        Format::Parquet => &[&["compression"]],
        Format::Csv | Format::Tsv => &[TEXT_OPTIONS, DATE_OPTIONS, CSV_OPTIONS],
        Format::Json => &[TEXT_OPTIONS, DATE_OPTIONS, &["ignoreNullFields"]],
        Format::Text => &[TEXT_OPTIONS],
    }
}

pub enum Encoding {
    Parquet(parquet::Encoder),
    Lines(Box<RowEncoder>, Option<Codec>),
}

/// Encoded rows.
pub enum Run<'a> {
    RowGroup(parquet::RowGroup),
    Bytes(Cow<'a, [u8]>),
}

/// A file that is being written.
pub enum Sink {
    Parquet(Box<parquet::FileWriter>),
    /// With whether its last row is all NULL.
    Lines(File, bool),
}

impl Encoding {
    /// `codec` is the compression that the path's name suggests.
    pub fn new(
        format: Format,
        codec: Option<Codec>,
        fields: &[Field],
        given: &[(String, String)],
        config: &Config,
    ) -> Result<Encoding> {
        check_options(given, known_options(format), &format!("writing {}", format.extension()))?;
        let options: Options = given.iter().cloned().collect();
        let compression = options.get("compression").or(options.get("codec")).map(str::to_lowercase);
        let encoder = match format {
            Format::Parquet if codec.is_some() => bail!(INVALID_OPTIONS, "Parquet takes the option `compression`"),
            Format::Parquet => return parquet::Encoder::new(fields, compression.as_deref()).map(Encoding::Parquet),
            Format::Csv | Format::Tsv => {
                let is_lossy = |ty: &Type| ty.is_nested() || matches!(ty, Type::Binary | Type::Variant);
                if let Some(Field { name, ty }) = fields.iter().find(|field| is_lossy(&field.ty)) {
                    bail!(UNSUPPORTED_DATA_TYPE_FOR_DATASOURCE, "CSV cannot hold `{name}`, of type {ty}");
                }
                let tabs = (format == Format::Tsv).then(|| ("delimiter".to_string(), "\t".to_string()));
                RowEncoder::csv(fields, &[tabs.as_slice(), given].concat(), config)?
            }
            Format::Json => RowEncoder::json(fields, given, config)?,
            Format::Text => RowEncoder::text(fields, given, config)?,
        };
        ["encoding", "charset"].iter().try_for_each(|key| options.require(key, &["UTF-8", "UTF8"]))?;
        let codec = match compression.as_deref() {
            None => codec,
            Some("none" | "uncompressed") => None,
            Some(name) => Some(Codec::of_extension(name).ok_or_else(|| {
                error!(CODEC_NOT_AVAILABLE, "text can be compressed with gzip or zstd, but not with `{name}`")
            })?),
        };
        Ok(Encoding::Lines(Box::new(encoder), codec))
    }

    /// What follows the format's own extension.
    pub fn suffix(&self) -> &'static str {
        match self {
            Encoding::Lines(_, Some(Codec::Gzip)) => ".gz",
            Encoding::Lines(_, Some(Codec::Zstd)) => ".zst",
            _ => "",
        }
    }

    /// The most rows and bytes of a run.
    pub fn run_size(&self) -> (usize, usize) {
        match self {
            Encoding::Parquet(_) => (128 << 10, 64 << 20),
            Encoding::Lines(_, None) => (4 << 10, 8 << 20),
            Encoding::Lines(_, Some(_)) => (32 << 10, 8 << 20),
        }
    }

    pub fn encode<'a>(&self, batches: &[Batch], buffers: &'a mut EncoderBuffers) -> Result<Run<'a>> {
        match self {
            Encoding::Parquet(encoder) => encoder.encode(batches).map(Run::RowGroup),
            Encoding::Lines(encoder, codec) => compress(encoder.encode(batches, buffers)?, *codec).map(Run::Bytes),
        }
    }

    pub fn start(&self, mut file: File) -> Result<Sink> {
        match self {
            Encoding::Parquet(encoder) => Ok(Sink::Parquet(Box::new(encoder.file(file)?))),
            Encoding::Lines(encoder, codec) => {
                file.write_all(&compress(encoder.header().as_bytes(), *codec)?).map_err(failed)?;
                Ok(Sink::Lines(file, false))
            }
        }
    }
}

/// Both formats let a file be a series of parts that were compressed apart.
fn compress(text: &[u8], codec: Option<Codec>) -> Result<Cow<'_, [u8]>> {
    let compressed = match codec {
        None => return Ok(text.into()),
        Some(Codec::Zstd) => zstd::bulk::compress(text, zstd::DEFAULT_COMPRESSION_LEVEL),
        Some(Codec::Gzip) => {
            let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::default());
            encoder.write_all(text).and_then(|()| encoder.finish())
        }
    };
    compressed.map(Cow::Owned).map_err(failed)
}

impl Sink {
    pub fn append(&mut self, run: Run) -> Result<()> {
        match (self, run) {
            (Sink::Parquet(writer), Run::RowGroup(group)) => writer.append(group),
            (Sink::Lines(file, ends_in_nulls), Run::Bytes(bytes)) => {
                let last = bytes.strip_suffix(b"\n").and_then(|lines| lines.rsplit(|&byte| byte == b'\n').next());
                let is_bare = |line: &[u8]| line.ends_with(b"\r") && line.iter().all(|byte| b",;\t|\r".contains(byte));
                *ends_in_nulls = matches!(bytes, Cow::Borrowed(_)) && last.is_some_and(is_bare);
                file.write_all(&bytes).map_err(failed)
            }
            _ => Err(Error::internal("rows were encoded for another format")),
        }
    }

    pub fn finish(self) -> Result<File> {
        match self {
            Sink::Parquet(writer) => writer.finish(),
            // Without a last line break, such rows are not taken for the blank ones that spreadsheets leave.
            Sink::Lines(file, true) if let Some(metadata) = file.metadata().ok().filter(|it| it.is_file()) => {
                file.set_len(metadata.len() - 1).map(|()| file).map_err(failed)
            }
            Sink::Lines(file, _) => Ok(file),
        }
    }
}

pub const FAILED_WRITE: &str = "TASK_WRITE_FAILED";

pub fn failed(cause: io::Error) -> Error {
    Error::new(FAILED_WRITE, cause.to_string())
}
