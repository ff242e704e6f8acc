//! The formats of files, and how to tell them apart.

use super::records::{Codec, read_start};
use super::store::DataFile;
use crate::error::{Error, Result, bail, error};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    Parquet,
    Csv,
    Tsv,
    Json,
    Text,
}

impl Format {
    pub fn named(name: &str) -> Result<Format> {
        Format::of_extension(&name.to_lowercase()).ok_or_else(|| {
            error!(DATA_SOURCE_NOT_FOUND, "the format `{name}` is not supported: use parquet, csv, json or text")
        })
    }

    pub fn of_extension(extension: &str) -> Option<Format> {
        match extension {
            "parquet" | "parq" | "pq" => Some(Format::Parquet),
            "csv" => Some(Format::Csv),
            "tsv" | "tab" => Some(Format::Tsv),
            "json" | "jsonl" | "ndjson" => Some(Format::Json),
            "text" | "txt" => Some(Format::Text),
            _ => None,
        }
    }

    pub fn extension(self) -> &'static str {
        ["parquet", "csv", "tsv", "json", "txt"][self as usize]
    }

    /// By the names of the files, or else by the start of the largest.
    pub fn of_files(files: &[DataFile]) -> Result<Format> {
        let by_name = |file: &DataFile| Format::of_extension(&file.extension()?);
        let Some((named, format)) = files.iter().find_map(|file| Some((file, by_name(file)?))) else {
            let largest = files.iter().max_by_key(|file| file.size).ok_or_else(no_files)?;
            return Format::of_content(largest);
        };
        match files.iter().find(|file| file.extension().is_some() && by_name(file) != Some(format)) {
            Some(other) => bail!(
                UNABLE_TO_INFER_SCHEMA,
                "{} and {} differ in format: pick one with a glob such as '*.{}'",
                named.name,
                other.name,
                format.extension()
            ),
            None => Ok(format),
        }
    }

    fn of_content(file: &DataFile) -> Result<Format> {
        let start = read_start(file).map_err(|cause| error!(FAILED_READ_FILE, "cannot read {}: {cause}", file.name))?;
        let refuse = |format| Err(Error::unsupported(format!("the {format} file {}", file.name)));
        match start.trim_ascii_start() {
            [b'P', b'A', b'R', b'1', ..] => Ok(Format::Parquet),
            [b'{', ..] => Ok(Format::Json),
            [b'[', rest @ ..] if matches!(rest.trim_ascii_start(), [b'{' | b']', ..]) => Ok(Format::Json),
            [b'P', b'K', 3, 4, ..] => refuse("ZIP or Excel"),
            [b'O', b'R', b'C', ..=31, ..] => refuse("ORC"),
            [b'O', b'b', b'j', 1, ..] => refuse("Avro"),
            [b'A', b'R', b'R', b'O', b'W', b'1', ..] => refuse("Arrow"),
            [b'B', b'Z', b'h', _, b'1', b'A', ..] => refuse("bzip2"),
            [0xfd, b'7', b'z', ..] => refuse("xz"),
            _ if file.extension().is_some_and(|extension| extension == "log") => Ok(Format::Text),
            _ => Ok(Format::Csv),
        }
    }
}

impl DataFile {
    fn extensions(&self) -> impl Iterator<Item = String> {
        self.file_name().split_once('.').into_iter().flat_map(|(_, all)| all.rsplit('.')).map(str::to_lowercase)
    }

    pub fn is_compressed(&self) -> bool {
        self.extensions().next().is_some_and(|last| Codec::of_extension(&last).is_some())
    }

    /// In lower case, and without that of a compression.
    pub fn extension(&self) -> Option<String> {
        self.extensions().nth(usize::from(self.is_compressed()))
    }
}

pub fn no_files() -> Error {
    error!(UNABLE_TO_INFER_SCHEMA, "there are no data files to take the columns from")
}
