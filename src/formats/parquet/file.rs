//! One Parquet file: its footer, and positional reads of the rest.

use std::io;
use std::iter::once;

use super::footer::Footer;
use crate::error::{Error, Result, error};
use crate::formats::store::{CHANGED, Contents, DataFile};
use crate::runtime::map_in_parallel;

/// The first read from the end of a file, which covers the footer of a small one.
const TAIL_BYTES: u64 = 16 << 10;
const REMOTE_TAIL_BYTES: u64 = 128 << 10;
const REMOTE_FOOTERS_AT_ONCE: usize = 256;

/// What is wrong with a file, which [`blame`] will name.
pub fn damaged(what: impl std::fmt::Display) -> Error {
    error!(FAILED_READ_FILE, "the file is damaged: {what}")
}

pub fn blame(file: &DataFile, cause: Error) -> Error {
    Error::new(cause.class(), format!("cannot read {}: {}", file.name, cause.message()))
}

fn io_error(cause: io::Error) -> Error {
    error!(FAILED_READ_FILE, "{cause}")
}

/// An open file.
#[derive(Clone)]
pub struct Input(pub Contents);

impl Input {
    pub fn len(&self) -> u64 {
        self.0.len()
    }

    pub fn read_at(&self, offset: u64, bytes: &mut [u8]) -> Result<()> {
        self.0.read_exact_at(offset, bytes).map_err(io_error)
    }

    pub fn read(&self, offset: u64, len: usize) -> Result<Vec<u8>> {
        if offset.saturating_add(len as u64) > self.len() {
            return Err(damaged("it refers to bytes past its end"));
        }
        let mut bytes = vec![0; len];
        self.read_at(offset, &mut bytes)?;
        Ok(bytes)
    }
}

pub struct ParquetFile {
    pub source: DataFile,
    pub footer: Footer,
    version: (u64, i64),
}

impl ParquetFile {
    pub fn read_footers(files: &[DataFile], threads: usize) -> Result<Vec<ParquetFile>> {
        let at_once = if files.iter().any(DataFile::is_remote) { REMOTE_FOOTERS_AT_ONCE } else { usize::MAX };
        let mut read = Vec::with_capacity(files.len());
        for files in files.chunks(at_once) {
            let tail = |file: &DataFile| file.fetch(once(file.size.saturating_sub(REMOTE_TAIL_BYTES)..file.size));
            let requests = files.iter().map(|file| (file, tail(file))).collect();
            read.extend(map_in_parallel(threads, requests, |(file, tail)| {
                ParquetFile::read_footer(file, tail).map_err(|cause| blame(file, cause))
            })?);
        }
        Ok(read)
    }

    fn read_footer(file: &DataFile, fetched: Option<Contents>) -> Result<ParquetFile> {
        let tail_bytes = if fetched.is_some() { REMOTE_TAIL_BYTES } else { TAIL_BYTES };
        let input = Input(fetched.map_or_else(|| file.open(), Ok).map_err(io_error)?);
        Ok(ParquetFile { footer: find_footer(&input, tail_bytes)?, source: file.clone(), version: input.0.version() })
    }

    /// Opens the file again, since a table may have more files than a process can keep open.
    pub fn open(&self) -> Result<Input> {
        let contents = self.source.open().map_err(io_error)?;
        if contents.version() != self.version {
            return Err(error!(FAILED_READ_FILE, "{CHANGED}"));
        }
        Ok(Input(contents))
    }

    /// Begins to fetch these leaf columns of a row group, if the file is remote.
    pub fn fetch_chunks(&self, group: usize, leaves: impl Iterator<Item = usize>) -> Option<Contents> {
        let chunks = leaves.filter_map(|leaf| Some(self.footer.chunk(group, leaf).ok()?.range));
        self.source.fetch(chunks)
    }
}

fn find_footer(input: &Input, tail_bytes: u64) -> Result<Footer> {
    let tail_bytes = input.len().min(tail_bytes);
    let tail = input.read(input.len() - tail_bytes, tail_bytes as usize)?;
    let (tail, footer_bytes) = match tail.split_last_chunk() {
        Some((rest, &[a, b, c, d, b'P', b'A', b'R', b'1'])) => (rest, u32::from_le_bytes([a, b, c, d]) as usize),
        Some((_, [.., b'P', b'A', b'R', b'E'])) => return Err(Error::unsupported("encrypted Parquet")),
        _ if input.read(0, 4).is_ok_and(|magic| magic == b"PAR1") => {
            return Err(error!(
                FAILED_READ_FILE,
                "the file has no Parquet footer: it is truncated or still being written"
            ));
        }
        _ if input.len() == 0 => return Err(error!(FAILED_READ_FILE, "the file is empty")),
        _ => return Err(error!(FAILED_READ_FILE, "it is not a Parquet file")),
    };
    let Some(offset) = (input.len() - 8).checked_sub(footer_bytes as u64) else {
        return Err(damaged("its footer is longer than the file"));
    };
    Footer::parse(match tail.len().checked_sub(footer_bytes) {
        Some(start) => tail[start..].to_vec(),
        None => input.read(offset, footer_bytes)?,
    })
}
