//! Putting the pieces of columns together as lines.

use std::hint::select_unpredictable;

use crate::formats::write::pieces::{SLACK, Span};
use crate::vector::simd;

/// Text up to this long is moved as one vector.
const SHORT: usize = 32;

/// Text that is the same in each line.
pub struct Label {
    /// At least [`SHORT`] bytes.
    bytes: Vec<u8>,
    len: usize,
}

impl Label {
    pub fn new(text: &str) -> Label {
        Label { bytes: [text.as_bytes(), &[0; SHORT]].concat(), len: text.len() }
    }

    #[inline(always)]
    fn write(&self, out: &mut [u8]) {
        out[..SHORT].copy_from_slice(&self.bytes[..SHORT]);
        if self.len > SHORT {
            copy_long(&self.bytes[..self.len], out);
        }
    }
}

/// What surrounds the values of a line.
pub struct Frame {
    /// What comes before each column's value.
    pub labels: Vec<Label>,
    pub end: Label,
    /// Whether a line is a JSON object: its first comma becomes a brace, and a value without text takes no label.
    pub is_object: bool,
}

/// A buffer that is zeroed only as it grows.
#[derive(Default)]
pub struct Lines {
    bytes: Vec<u8>,
    len: usize,
}

/// Inlined, it would be merged with the short cases into one call of `memcpy`.
#[inline(never)]
fn copy_long(bytes: &[u8], out: &mut [u8]) {
    out[..bytes.len()].copy_from_slice(bytes);
}

impl Lines {
    pub fn clear(&mut self) {
        self.len = 0;
    }

    pub fn as_slice(&self) -> &[u8] {
        &self.bytes[..self.len]
    }

    /// Adds `rows` lines. `spans` holds one column after another, and `text` has slack after each.
    pub fn append(&mut self, frame: &Frame, text: &[u8], spans: &[Span], rows: usize) {
        simd(
            #[inline(always)]
            || {
                let mut size = rows * (frame.end.len + 1) + SLACK;
                let mut columns = Vec::with_capacity(frame.labels.len());
                for (label, spans) in frame.labels.iter().zip(spans.chunks_exact(rows)) {
                    size += rows * label.len + spans.iter().map(|span| span.len as usize).sum::<usize>();
                    // Chosen for a whole column, the width of a move is predictable.
                    let is_wide = spans.iter().fold(0, |longest, span| span.len.max(longest)) as usize > SHORT;
                    columns.push((label, if frame.is_object { 0 } else { label.len }, spans, is_wide));
                }
                self.bytes.resize(self.bytes.len().max(self.len + size), 0);
                let (out, mut at) = (&mut self.bytes[..], self.len);
                for row in 0..rows {
                    let first = at;
                    for &(label, lone_label, spans, is_wide) in &columns {
                        let (start, len) = (spans[row].start as usize, spans[row].len as usize);
                        label.write(&mut out[at..]);
                        at += select_unpredictable(len == 0, lone_label, label.len);
                        let (from, to) = (&text[start..start + SLACK], &mut out[at..at + SLACK]);
                        to[..SHORT].copy_from_slice(&from[..SHORT]);
                        if is_wide {
                            to[SHORT..].copy_from_slice(&from[SHORT..]);
                            if len > SLACK {
                                copy_long(&text[start..start + len], &mut out[at..]);
                            }
                        }
                        at += len;
                    }
                    if frame.is_object {
                        (out[first], at) = (b'{', at.max(first + 1));
                    }
                    frame.end.write(&mut out[at..]);
                    at += frame.end.len;
                }
                self.len = at;
            },
        )
    }
}
