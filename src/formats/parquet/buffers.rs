//! Reused buffers for pages. Fresh memory would have to be faulted in and zeroed.

use std::ops::{Deref, DerefMut, Range};
use std::sync::{Arc, Weak};

use bytes::Bytes;
use parking_lot::Mutex;

/// How many bytes after its end a buffer can be read, so that decoders may load whole words and vectors.
pub const PADDING: usize = 64;

/// The most bytes that a pool keeps idle.
const IDLE_BYTES: usize = 32 << 20;

/// Bytes followed by at least [`PADDING`] more, which hold anything.
#[derive(Clone)]
pub struct Padded {
    bytes: Bytes,
    len: usize,
}

impl Padded {
    pub fn with_padding(&self) -> &[u8] {
        &self.bytes
    }

    /// `None` if the range runs past the end.
    pub fn slice(&self, range: Range<usize>) -> Option<Padded> {
        self.get(range.clone())?;
        Some(Padded { bytes: self.bytes.slice(range.start..range.end + PADDING), len: range.len() })
    }

    pub fn after(&self, start: usize) -> Option<Padded> {
        self.slice(start..self.len)
    }

    pub fn into_bytes(self) -> Bytes {
        self.bytes.slice(..self.len)
    }
}

impl Deref for Padded {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        &self.bytes[..self.len]
    }
}

/// The idle buffers of one worker, the most recently used last.
#[derive(Clone, Default)]
pub struct Pool(Arc<Mutex<Vec<Vec<u8>>>>);

impl Pool {
    /// A buffer of `len` bytes that hold anything.
    pub fn take(&self, len: usize) -> Lease {
        let needed = len + PADDING;
        let mut idle = self.0.lock();
        let bytes = match idle.iter().rposition(|bytes| (needed..needed * 2).contains(&bytes.len())) {
            Some(index) => idle.remove(index),
            // The next page of the column is often a little longer.
            None => vec![0; needed + needed / 16],
        };
        Lease { bytes, len, pool: Arc::downgrade(&self.0) }
    }
}

/// A buffer that returns to its pool when its last user is done.
pub struct Lease {
    bytes: Vec<u8>,
    len: usize,
    pool: Weak<Mutex<Vec<Vec<u8>>>>,
}

impl Lease {
    pub fn freeze(self) -> Padded {
        Padded { len: self.len, bytes: Bytes::from_owner(self) }
    }
}

impl Deref for Lease {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        &self.bytes[..self.len]
    }
}

impl DerefMut for Lease {
    fn deref_mut(&mut self) -> &mut [u8] {
        &mut self.bytes[..self.len]
    }
}

impl AsRef<[u8]> for Lease {
    fn as_ref(&self) -> &[u8] {
        &self.bytes[..self.len + PADDING]
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        const IDLE_BUFFERS: usize = 128;
        let Some(pool) = self.pool.upgrade() else { return };
        let mut idle = pool.lock();
        idle.push(std::mem::take(&mut self.bytes));
        while idle.len() > IDLE_BUFFERS || idle.iter().map(Vec::len).sum::<usize>() > IDLE_BYTES {
            idle.remove(0);
        }
    }
}
