//! Files for what does not fit in memory.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::sync::Arc;

use parking_lot::Mutex;

use super::Usage;
use crate::error::{Error, Result, error};

/// A file in the system's temporary folder, made on first use. It has no name, so no other user can open it and it
/// is gone once it is closed, even by a kill.
#[derive(Default)]
pub struct SpillFile(Option<Arc<Mutex<File>>>);

/// Bytes in a [`SpillFile`], which stays open for as long as any of them are kept.
#[derive(Clone)]
pub struct Spilled {
    file: Arc<Mutex<File>>,
    start: u64,
    len: usize,
}

fn failed(cause: io::Error) -> Error {
    let folder = std::env::temp_dir();
    error!(SPILL_FAILED, "cannot keep rows in {}, which TMPDIR can change: {cause}", folder.display())
}

impl SpillFile {
    pub fn append(&mut self, bytes: &[u8]) -> Result<Spilled> {
        let shared = match &self.0 {
            Some(file) => file,
            None => self.0.insert(Arc::new(Mutex::new(tempfile::tempfile().map_err(failed)?))),
        };
        let mut file = shared.lock();
        let start = file.seek(SeekFrom::End(0)).map_err(failed)?;
        file.write_all(bytes).map_err(failed)?;
        Usage::spill(bytes.len());
        Ok(Spilled { file: shared.clone(), start, len: bytes.len() })
    }
}

impl Spilled {
    pub fn read(&self, into: &mut [u8]) -> Result<()> {
        let mut file = self.file.lock();
        file.seek(SeekFrom::Start(self.start)).and_then(|_| file.read_exact(into)).map_err(failed)
    }

    pub fn bytes(&self) -> usize {
        self.len
    }
}
