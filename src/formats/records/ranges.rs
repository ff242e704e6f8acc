//! Reading only a range of a file's bytes, as one of several tasks.
//!
//! Ranges meet at line ends, on the guess that no record spans one. The reader of each range checks that at its end: the
//! first range starts with a record, so if all pass, all do.

use std::io;
use std::ops::Range;

use super::RecordFormat;
use crate::error::{Error, error};
use crate::formats::store::DataFile;

/// The class of the error with which a scan rejects the end of its range.
pub const WRONG_CUT: &str = "RECORD_SPANS_TASKS";

const SEARCH_BYTES: usize = 16 << 10;

/// How many line ends at the start of a file are tried.
const TRIED_LINES: usize = 64;

/// The bytes to read after the head, which ends at `head_end` and belongs to the first range.
pub fn whole_lines_of(file: &DataFile, head_end: u64) -> io::Result<Range<u64>> {
    let Range { start, end } = file.range();
    let next_line = |from: u64| {
        let (contents, mut bytes) = (file.open()?, vec![0; SEARCH_BYTES]);
        for position in (from.max(head_end)..file.size).step_by(SEARCH_BYTES) {
            let length = contents.fill_at(position, &mut bytes)?;
            if let Some(at) = memchr::memchr(b'\n', &bytes[..length]) {
                return Ok(position + at as u64 + 1);
            }
        }
        io::Result::Ok(file.size)
    };
    Ok(if start == 0 { head_end } else { next_line(start)? }..next_line(end)?)
}

/// Whether a record ends at each of the first line ends in `text`, which starts with one.
pub fn has_lines<F: RecordFormat>(format: &F, layout: &F::Layout, text: &[u8]) -> bool {
    let mut ends = memchr::memchr_iter(b'\n', text).take(TRIED_LINES).peekable();
    ends.peek().is_some() && ends.all(|end| is_whole(format, layout, &text[..=end]))
}

/// Whether `text`, which starts with a record, ends with one too.
pub fn is_whole<F: RecordFormat>(format: &F, layout: &F::Layout, mut text: &[u8]) -> bool {
    while let length @ 1.. = format.cut(layout, text) {
        text = &text[length..];
    }
    F::is_filler(text)
}

pub fn wrong_cut(file: &DataFile) -> Error {
    error!(RECORD_SPANS_TASKS, "{} has a record of several lines: read it with the option `multiLine`", file.name)
}
