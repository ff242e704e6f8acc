//! Files for what does not fit in memory.

use std::fs::{File, Permissions};
use std::io;
use std::os::unix::fs::{FileExt, PermissionsExt};
use std::sync::Arc;

use arrow::buffer::{Buffer, MutableBuffer};

use super::Usage;
use crate::error::{Error, Result, error};

/// A file in the system's temporary folder, made on first use. It has no name, so no other user can open it and it
/// is gone once it is closed, even by a kill.
#[derive(Default)]
pub struct SpillFile {
    file: Option<Arc<File>>,
    len: u64,
}

/// Bytes in a [`SpillFile`], which stays open for as long as any of them are kept.
#[derive(Clone, Debug)]
pub struct Spilled {
    file: Arc<File>,
    start: u64,
    len: usize,
}

fn failed(cause: io::Error) -> Error {
    let folder = std::env::temp_dir();
    error!(SPILL_FAILED, "cannot keep rows in {}, which TMPDIR can change: {cause}", folder.display())
}

fn create() -> io::Result<Arc<File>> {
    let file = tempfile::tempfile()?;
    file.set_permissions(Permissions::from_mode(0o600))?;
    Ok(Arc::new(file))
}

impl SpillFile {
    pub fn append(&mut self, bytes: &[u8]) -> Result<Spilled> {
        let (file, start) = (self.file.clone().map_or_else(create, Ok).map_err(failed)?, self.len);
        file.write_all_at(bytes, start).map_err(failed)?;
        (self.file, self.len) = (Some(file.clone()), start + bytes.len() as u64);
        Usage::spill(bytes.len());
        Ok(Spilled { file, start, len: bytes.len() })
    }
}

impl Spilled {
    pub fn read(&self, into: &mut [u8]) -> Result<()> {
        self.file.read_exact_at(into, self.start).map_err(failed)
    }

    /// The bytes, aligned for any array.
    pub fn to_buffer(&self) -> Result<Buffer> {
        let mut bytes = MutableBuffer::from_len_zeroed(self.len);
        self.read(&mut bytes)?;
        Ok(bytes.into())
    }

    pub fn bytes(&self) -> usize {
        self.len
    }
}
