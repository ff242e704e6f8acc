//! The bytes that tasks exchange: frames that each hold an Arrow IPC stream, a message or an error.
//!
//! A failed task puts its error in each of its blocks. So a cluster sees nothing to retry, and a block whose rebuilding
//! failed is never taken for an empty one.

use std::collections::BTreeSet;

use arrow::buffer::{Buffer, MutableBuffer};
use parking_lot::Mutex;
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::error::{Error, Result, Span};
use crate::runtime::{SpillFile, Spilled};
use crate::vector::Batch;

/// A frame starts with its kind and its length, and is padded so that the widest values stay aligned. Failures must
/// be framed alike in all versions, since that is how a worker refuses a driver.
const HEADER_BYTES: usize = 16;
const CONTENT: u64 = 1;
const FAILURE: u64 = 2;

/// The frames of a block that is being made.
#[derive(Default)]
pub struct Frames {
    on_disk: Vec<Spilled>,
    in_memory: Vec<Vec<u8>>,
    pub rows: usize,
    pub bytes: usize,
}

impl Frames {
    /// Gives the memory that the rows now take.
    pub fn add(&mut self, batch: &Batch) -> Result<usize> {
        let content = batch.to_ipc()?;
        let memory = content.capacity();
        (self.rows, self.bytes) = (self.rows + batch.rows, self.bytes + framed_bytes(content.len()));
        self.in_memory.push(content);
        Ok(memory)
    }

    pub fn spill(&mut self, file: &mut SpillFile) -> Result<()> {
        for content in self.in_memory.drain(..) {
            self.on_disk.push(file.append(&content)?);
        }
        Ok(())
    }

    pub fn finish(self) -> Result<Buffer> {
        let mut block = MutableBuffer::with_capacity(self.bytes);
        for spilled in self.on_disk {
            let mut content = vec![0; spilled.bytes()];
            spilled.read(&mut content)?;
            frame(CONTENT, &content, &mut block);
        }
        self.in_memory.into_iter().for_each(|content| frame(CONTENT, &content, &mut block));
        Ok(block.into())
    }
}

fn framed_bytes(content_bytes: usize) -> usize {
    HEADER_BYTES + content_bytes.next_multiple_of(HEADER_BYTES)
}

fn frame(kind: u64, content: &[u8], block: &mut MutableBuffer) {
    block.extend_from_slice([kind.to_le_bytes(), (content.len() as u64).to_le_bytes()].as_flattened());
    block.extend_from_slice(content);
    block.resize(block.len().next_multiple_of(HEADER_BYTES), 0);
}

fn one_frame(kind: u64, content: &[u8]) -> Buffer {
    let mut block = MutableBuffer::with_capacity(framed_bytes(content.len()));
    frame(kind, content, &mut block);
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

/// Zeros may follow the last frame.
fn contents(block: &Buffer) -> Result<Vec<Buffer>> {
    let (mut contents, mut start) = (Vec::new(), 0);
    while let Some(([kind, length, ..], _)) = block.get(start..).map(<[u8]>::as_chunks::<8>) {
        let length = usize::try_from(u64::from_le_bytes(*length)).map_err(|_| damaged())?;
        let content = block[start + HEADER_BYTES..].get(..length).ok_or_else(damaged)?;
        match u64::from_le_bytes(*kind) {
            0 => break,
            CONTENT => contents.push(block.slice_with_length(start + HEADER_BYTES, length)),
            FAILURE => return Err(failure(content)),
            _ => return Err(damaged()),
        }
        start += framed_bytes(length);
    }
    Ok(contents)
}

/// The rows, which share the block's memory.
pub fn batches(block: &Buffer) -> Result<Vec<Batch>> {
    contents(block)?.into_iter().map(Batch::from_ipc).collect()
}

pub fn message<T: DeserializeOwned>(block: &Buffer) -> Result<T> {
    postcard::from_bytes(contents(block)?.first().ok_or_else(damaged)?).map_err(Error::internal)
}
