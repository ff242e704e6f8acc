//! One Parquet file: its footer, and positional reads of the rest.

use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::SystemTime;

use super::footer::Footer;
use crate::error::{Error, Result, error};

/// The first read from the end of a file, which covers the footer of a small one.
const TAIL_BYTES: u64 = 16 << 10;

/// What is wrong with a file, which [`blame`] will name.
pub fn damaged(what: impl std::fmt::Display) -> Error {
    error!(FAILED_READ_FILE, "the file is damaged: {what}")
}

pub fn blame(path: &Path, cause: Error) -> Error {
    Error::new(cause.class(), format!("cannot read {}: {}", path.display(), cause.message()))
}

fn io_error(cause: io::Error) -> Error {
    match cause.kind() {
        io::ErrorKind::UnexpectedEof => error!(FAILED_READ_FILE, "the file became shorter while it was read"),
        _ => error!(FAILED_READ_FILE, "{cause}"),
    }
}

/// An open file. It is read, never mapped: a mapping would crash the process if the file were truncated.
#[derive(Clone)]
pub struct Input {
    file: Arc<File>,
    version: Version,
}

/// The length and the time of the last change.
type Version = (u64, Option<SystemTime>);

impl Input {
    fn open(path: &Path) -> Result<Input> {
        let file = File::open(path).map_err(io_error)?;
        let metadata = file.metadata().map_err(io_error)?;
        Ok(Input { file: Arc::new(file), version: (metadata.len(), metadata.modified().ok()) })
    }

    pub fn len(&self) -> u64 {
        self.version.0
    }

    #[cfg(unix)]
    pub fn read_at(&self, offset: u64, bytes: &mut [u8]) -> Result<()> {
        std::os::unix::fs::FileExt::read_exact_at(&*self.file, bytes, offset).map_err(io_error)
    }

    /// Each worker opens the file for itself, so none moves another's position.
    #[cfg(not(unix))]
    pub fn read_at(&self, offset: u64, bytes: &mut [u8]) -> Result<()> {
        use io::{Read, Seek};
        (&*self.file).seek(io::SeekFrom::Start(offset)).and_then(|_| (&*self.file).read_exact(bytes)).map_err(io_error)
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
    pub path: PathBuf,
    pub footer: Footer,
    version: Version,
}

impl ParquetFile {
    pub fn read_footer(path: PathBuf) -> Result<ParquetFile> {
        let read = || {
            let input = Input::open(&path)?;
            Ok((find_footer(&input)?, input.version))
        };
        let (footer, version) = read().map_err(|cause| blame(&path, cause))?;
        Ok(ParquetFile { path, footer, version })
    }

    /// Opens the file again, since a table may have more files than a process can keep open.
    pub fn open(&self) -> Result<Input> {
        let input = Input::open(&self.path)?;
        if input.version != self.version {
            return Err(error!(FAILED_READ_FILE, "the file changed after the query was planned"));
        }
        Ok(input)
    }
}

fn find_footer(input: &Input) -> Result<Footer> {
    let tail_bytes = input.len().min(TAIL_BYTES);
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
