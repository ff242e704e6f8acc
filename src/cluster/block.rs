//! The bytes that tasks exchange: frames that each hold an Arrow IPC stream, a message or an error.
//!
//! A failed task puts its error in each of its blocks. So a cluster sees nothing to retry, and a block whose rebuilding
//! failed is never taken for an empty one.

use std::collections::BTreeSet;

use arrow::buffer::{Buffer, MutableBuffer};
use parking_lot::Mutex;
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::work::Size;
use crate::error::{Error, Result, Span};
use crate::runtime::{SpillFile, Spilled};
use crate::vector::Batch;

/// A frame starts with its kind, its number of rows and its length, and is padded so that the widest values stay aligned.
/// Failures must be framed alike in all versions, since that is how a worker refuses a driver.
const HEADER_BYTES: usize = 16;
const CONTENT: u32 = 1;
const FAILURE: u32 = 2;

/// The frames of a block that is being made, each with its number of rows.
#[derive(Default)]
pub struct Frames {
    on_disk: Vec<(Spilled, usize)>,
    in_memory: Vec<(Vec<u8>, usize)>,
    /// That of the rows once they are decoded.
    pub size: Size,
    /// The length of the block.
    pub bytes: usize,
}

impl Frames {
    /// Gives the memory that the rows now take.
    pub fn add(&mut self, batch: &Batch) -> Result<usize> {
        let ipc = batch.to_ipc()?;
        let memory = ipc.bytes.capacity();
        self.size = self.size + Size { rows: batch.rows as f64, bytes: ipc.memory as f64 };
        self.bytes += framed_bytes(ipc.bytes.len());
        self.in_memory.push((ipc.bytes, batch.rows));
        Ok(memory)
    }

    pub fn spill(&mut self, file: &mut SpillFile) -> Result<()> {
        for (content, rows) in self.in_memory.drain(..) {
            self.on_disk.push((file.append(&content)?, rows));
        }
        Ok(())
    }

    pub fn finish(self) -> Result<Buffer> {
        let mut block = MutableBuffer::with_capacity(self.bytes);
        for (spilled, rows) in self.on_disk {
            frame(CONTENT, rows, &spilled.to_buffer()?, &mut block);
        }
        self.in_memory.into_iter().for_each(|(content, rows)| frame(CONTENT, rows, &content, &mut block));
        Ok(block.into())
    }
}

fn framed_bytes(content_bytes: usize) -> usize {
    HEADER_BYTES + content_bytes.next_multiple_of(HEADER_BYTES)
}

fn frame(kind: u32, rows: usize, content: &[u8], block: &mut MutableBuffer) {
    block.extend_from_slice(
        [u64::from(kind) | (rows as u64) << 32, content.len() as u64].map(u64::to_le_bytes).as_flattened(),
    );
    block.extend_from_slice(content);
    block.resize(block.len().next_multiple_of(HEADER_BYTES), 0);
}

fn one_frame(kind: u32, content: &[u8]) -> Buffer {
    let mut block = MutableBuffer::with_capacity(framed_bytes(content.len()));
    frame(kind, 0, content, &mut block);
    block.into()
}

pub fn of_message(message: &impl Serialize) -> Result<Buffer> {
    Ok(one_frame(CONTENT, &postcard::to_stdvec(message).map_err(Error::internal)?))
}

pub fn of_failure(error: &Error) -> Buffer {
    let Span { start, end } = error.span().unwrap_or_default();
    one_frame(FAILURE, serde_json::json!([error.class(), error.message(), start, end]).to_string().as_bytes())
}

fn failure(content: &[u8]) -> Error {
    static CLASSES: Mutex<BTreeSet<&str>> = Mutex::new(BTreeSet::new());
    let Ok((class, message, start, end)) = serde_json::from_slice::<(String, String, _, _)>(content) else {
        return damaged();
    };
    let mut classes = CLASSES.lock();
    let class = classes.get(class.as_str()).copied().unwrap_or_else(|| class.leak());
    classes.insert(class);
    Error::new(class, message).at(Span { start, end })
}

fn damaged() -> Error {
    Error::internal("a block of the cluster is damaged")
}

/// The content of each frame, which shares the block's memory, and its number of rows. Zeros may follow the last.
pub fn contents(block: &Buffer) -> Result<Vec<(Buffer, usize)>> {
    let (mut contents, mut start) = (Vec::new(), 0);
    while let Some((&[head, length, ..], _)) = block.get(start..).map(<[u8]>::as_chunks::<8>) {
        let (head, length) = (u64::from_le_bytes(head), u64::from_le_bytes(length));
        let length = usize::try_from(length).map_err(|_| damaged())?;
        let content = block[start + HEADER_BYTES..].get(..length).ok_or_else(damaged)?;
        match head as u32 {
            0 => break,
            CONTENT => contents.push((block.slice_with_length(start + HEADER_BYTES, length), (head >> 32) as usize)),
            FAILURE => return Err(failure(content)),
            _ => return Err(damaged()),
        }
        start += framed_bytes(length);
    }
    Ok(contents)
}

/// The rows, each batch of which is decoded when its turn comes.
pub fn batches(block: &Buffer) -> Result<impl Iterator<Item = Result<Batch>> + use<>> {
    Ok(contents(block)?.into_iter().map(|(content, _)| Batch::from_ipc(content)))
}

pub fn message<T: DeserializeOwned>(block: &Buffer) -> Result<T> {
    postcard::from_bytes(&contents(block)?.first().ok_or_else(damaged)?.0).map_err(Error::internal)
}
