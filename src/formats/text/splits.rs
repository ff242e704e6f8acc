//! Text files in splits that can each be read on their own, any number of times.
//!
//! A split has a range of a file's bytes. It reads from the first start of a record that it can tell at or after the
//! start of its range, to that which the next split can tell.

use std::io::{self, Cursor, Read};
use std::ops::Range;
use std::sync::Arc;

use memchr::memmem;

use super::{OPTIONS, Text};
use crate::config::{self, Config};
use crate::error::{Result, error};
use crate::formats::records::{self, BLOCK_BYTES, Fault, Inputs, MAX_RECORD_BYTES, RecordFormat, Rest};
use crate::formats::store::Contents;
use crate::formats::{Files, listing};
use crate::options::{Options, check_options};

const SIZE_OPTION: &str = "maxPartitionBytes";

/// By default each worker has a few splits, of a size in this range.
const SPLITS_PER_THREAD: u64 = 4;
const SPLIT_BYTES: Range<u64> = 1 << 20..128 << 20;

/// Enough of a file to tell whether it is plain text.
const HEAD_BYTES: usize = 16;

pub struct TextSplits {
    inputs: Inputs,
    text: Text,
    /// A split has a part of a large file, or several small files.
    splits: Vec<Vec<Piece>>,
}

struct Piece {
    file: usize,
    bytes: Range<u64>,
}

impl TextSplits {
    pub fn new(files: &Files, config: &Config) -> Result<TextSplits> {
        check_options(&files.options, &[listing::OPTIONS, records::OPTIONS, OPTIONS, &[SIZE_OPTION]], "reading text")?;
        let options: Options = files.options.iter().cloned().collect();
        let (text, found) =
            (Text::new(&options, files.schema.clone())?, listing::list(&files.paths, &options, config)?);
        let share = found.iter().map(|file| file.size).sum::<u64>().div_ceil(SPLITS_PER_THREAD * config.threads as u64);
        let size =
            options.get(SIZE_OPTION).map_or(Ok(share.clamp(SPLIT_BYTES.start, SPLIT_BYTES.end)), config::bytes)?;
        if size == 0 {
            return Err(error!(INVALID_OPTIONS, "the option `{SIZE_OPTION}` cannot be 0"));
        }
        let (mut splits, mut room) = (Vec::<Vec<Piece>>::new(), 0);
        for (index, file) in found.iter().enumerate() {
            let pieces = if file.is_compressed() || text.is_one_record { 1 } else { file.size.div_ceil(size).max(1) };
            let length = file.size.div_ceil(pieces);
            for bytes in (0..pieces).map(|piece| piece * length..file.size.min((piece + 1) * length)) {
                let piece = Piece { file: index, bytes };
                match splits.last_mut().filter(|_| length <= room) {
                    Some(split) => split.push(piece),
                    None => {
                        splits.push(vec![piece]);
                        room = size;
                    }
                }
                room = room.saturating_sub(length);
            }
        }
        Ok(TextSplits { inputs: Inputs::new(found, &options)?, text, splits })
    }

    pub fn count(&self) -> usize {
        self.splits.len()
    }

    pub fn bytes(&self, split: usize) -> usize {
        self.splits[split].iter().map(|piece| piece.bytes.end.saturating_sub(piece.bytes.start) as usize).sum()
    }

    pub fn read(self: Arc<Self>, split: usize) -> SplitReader {
        let (source, unfinished, block) = Default::default();
        SplitReader { splits: self, split, opened: 0, source, offset: 0, unfinished, block, position: 0 }
    }

    /// The text of a piece, and its offset in the file's.
    fn open(&self, Piece { file, bytes }: &Piece) -> Result<(Box<dyn Read + Send>, u64)> {
        Ok(match self.inputs.open(*file, HEAD_BYTES)? {
            (head, Rest::Plain { file: contents, from, size }) => {
                // A byte order mark is no part of the text.
                let text = from - head.len() as u64..size;
                let edge = |at| match at {
                    0 => Ok(text.start),
                    _ if at >= self.inputs.files[*file].size => Ok(text.end),
                    _ => self.record_start(&contents, at.max(text.start)..text.end),
                };
                let edges = edge(bytes.start).and_then(|start| Ok(start..edge(bytes.end)?));
                let own = edges.map_err(|cause| self.inputs.unreadable(*file, cause))?;
                let reader = contents.expecting([own.clone()]).into_reader(own.start);
                (Box::new(reader.take(own.end.saturating_sub(own.start))), own.start - text.start)
            }
            // Text that is compressed or transcoded can only be read from its start, which the first piece does.
            _ if bytes.start > 0 => (Box::new(io::empty()), 0),
            (head, Rest::Stream(rest)) => (Box::new(Cursor::new(head).chain(rest)), 0),
            (head, Rest::Nothing) => (Box::new(Cursor::new(head)), 0),
        })
    }

    /// The first place within `rest` at which a record is sure to start, or else its end.
    fn record_start(&self, contents: &Contents, rest: Range<u64>) -> io::Result<u64> {
        let mut window = Vec::new();
        while (window.len() as u64) < rest.end.saturating_sub(rest.start) {
            if window.len() > MAX_RECORD_BYTES {
                return Err(io::Error::other(too_long()));
            }
            window.resize((rest.end - rest.start).min(4096 + 2 * window.len() as u64) as usize, 0);
            contents.read_exact_at(rest.start, &mut window)?;
            let found = match self.text.separator.as_deref().map(str::as_bytes) {
                None => Some(self.text.line(&window, 0).1),
                Some(separator) => sure_separator(&window, separator).map(|at| at + separator.len()),
            };
            // At the very end, a line feed might follow.
            if let Some(start) = found.filter(|&start| start < window.len()) {
                return Ok(rest.start + start as u64);
            }
        }
        Ok(rest.end)
    }
}

/// The first separator that no earlier one overlaps. Of three line feeds, only reading from the start can tell which
/// two are the separator `\n\n`, unless the first is in sight.
fn sure_separator(bytes: &[u8], separator: &[u8]) -> Option<usize> {
    let (finder, mut from, mut clear_from) = (memmem::Finder::new(separator), 0, separator.len() - 1);
    loop {
        let at = from + finder.find(&bytes[from..])?;
        if at >= clear_from {
            return Some(at);
        }
        (from, clear_from) = (at + 1, at + separator.len());
    }
}

fn too_long() -> String {
    format!("a record is longer than {} MB", MAX_RECORD_BYTES >> 20)
}

/// The records of one split.
pub struct SplitReader {
    splits: Arc<TextSplits>,
    split: usize,
    /// How many of the split's pieces.
    opened: usize,
    source: Option<Box<dyn Read + Send>>,
    /// Where `unfinished` starts in the file's text.
    offset: u64,
    unfinished: Vec<u8>,
    /// Whole records, of which those from `position` on are still to be given.
    block: String,
    position: usize,
}

impl SplitReader {
    /// Adds up to so many records. At the end it gives false.
    pub fn next(&mut self, records: &mut Vec<String>, most: usize) -> Result<bool> {
        while self.position >= self.block.len() {
            if !self.read_block()? {
                return Ok(false);
            }
        }
        while records.len() < most && self.position < self.block.len() {
            let (end, next) = self.splits.text.line(self.block.as_bytes(), self.position);
            records.push(self.block[std::mem::replace(&mut self.position, next)..end].to_owned());
        }
        Ok(true)
    }

    fn read_block(&mut self) -> Result<bool> {
        let TextSplits { inputs, text, splits } = &*self.splits;
        let Some(source) = &mut self.source else {
            let Some(piece) = splits[self.split].get(self.opened) else { return Ok(false) };
            let (source, offset) = self.splits.open(piece)?;
            (self.source, self.offset, self.opened) = (Some(source), offset, self.opened + 1);
            return Ok(true);
        };
        let file = splits[self.split][self.opened - 1].file;
        // A long record is looked at again only when its length has doubled.
        let (kept, wanted) = (self.unfinished.len(), BLOCK_BYTES.max(self.unfinished.len()));
        self.unfinished.resize(kept + wanted, 0);
        let read =
            records::fill(source, &mut self.unfinished[kept..]).map_err(|cause| inputs.unreadable(file, cause))?;
        self.unfinished.truncate(kept + read);
        self.source.take_if(|_| read < wanted);
        let whole = if read < wanted { self.unfinished.len() } else { text.cut(&(), &self.unfinished) };
        let failed = |fault| inputs.error(file, self.offset, fault, false);
        if self.unfinished.len() - whole > MAX_RECORD_BYTES {
            return Err(failed(Fault::malformed(whole, too_long())));
        }
        let valid = simdutf8::compat::from_utf8(&self.unfinished[..whole]);
        valid.map_err(|error| failed(Fault::not_utf8(error.valid_up_to())))?.clone_into(&mut self.block);
        self.unfinished.drain(..whole);
        (self.offset, self.position) = (self.offset + whole as u64, 0);
        Ok(true)
    }
}
