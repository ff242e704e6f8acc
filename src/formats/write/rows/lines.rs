//! Putting the pieces of columns together as lines.

#![expect(unsafe_code, reason = "checking the bounds of each move takes longer than the move")]

use std::hint::select_unpredictable;
use std::ptr::copy_nonoverlapping;

use crate::formats::write::pieces::{SLACK, Span};
use crate::vector::simd;

/// The bytes of one move. Wider stores that are not aligned cost more than they save.
const MOVE: usize = 16;

/// What surrounds the values of a line.
pub struct Frame {
    /// What comes before each column's value.
    pub labels: Vec<String>,
    pub end: String,
    /// Whether a line is a JSON object: its first comma becomes a brace, and a value without text takes no label.
    pub is_object: bool,
}

/// A buffer that is zeroed only as it grows.
#[derive(Default)]
pub struct Lines {
    bytes: Vec<u8>,
    len: usize,
}

/// Text that is the same in each line.
struct Label<'a> {
    head: [[u8; MOVE]; 2],
    text: &'a [u8],
}

impl Label<'_> {
    fn new(text: &str) -> Label<'_> {
        let (mut head, len) = ([[0; MOVE]; 2], text.len().min(2 * MOVE));
        head.as_flattened_mut()[..len].copy_from_slice(&text.as_bytes()[..len]);
        Label { head, text: text.as_bytes() }
    }

    /// # Safety
    /// There must be room for the text and [`SLACK`].
    #[inline(always)]
    unsafe fn write(&self, to: *mut u8) {
        // SAFETY: the caller's promise.
        unsafe {
            to.cast::<[u8; MOVE]>().write(self.head[0]);
            if self.text.len() > MOVE {
                to.add(MOVE).cast::<[u8; MOVE]>().write(self.head[1]);
                if self.text.len() > 2 * MOVE {
                    copy_nonoverlapping(self.text.as_ptr(), to, self.text.len());
                }
            }
        }
    }
}

struct Column<'a> {
    label: Label<'a>,
    spans: &'a [Span],
    /// Its longest value. Chosen for a whole column, the number of moves is predictable.
    longest: usize,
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
        let (mut size, mut columns) = (rows * (frame.end.len() + 1) + SLACK, Vec::with_capacity(frame.labels.len()));
        for (label, spans) in frame.labels.iter().zip(spans.chunks_exact(rows)) {
            let (total, longest, reach) = measure(spans);
            assert!(reach + SLACK <= text.len());
            size += rows * label.len() + total;
            columns.push(Column { label: Label::new(label), spans, longest });
        }
        self.bytes.resize(self.bytes.len().max(self.len + size), 0);
        let join = if frame.is_object { join::<true> } else { join::<false> };
        // SAFETY: the spans were checked, and the room was measured.
        self.len += unsafe { join(&columns, &Label::new(&frame.end), text, rows, &mut self.bytes[self.len..]) };
    }
}

/// The total length, the greatest, and how far the spans reach.
fn measure(spans: &[Span]) -> (usize, usize, usize) {
    simd(
        #[inline(always)]
        || {
            let (mut total, mut longest, mut reach) = (0, 0, 0);
            for &Span { start, len } in spans {
                (total, longest, reach) =
                    (total + len as usize, len.max(longest), start.saturating_add(len).max(reach));
            }
            (total, longest as usize, if reach == u32::MAX { usize::MAX - SLACK } else { reach as usize })
        },
    )
}

/// Gives the number of bytes written.
///
/// # Safety
/// Each column must have `rows` spans, each with [`SLACK`] after it in `text`. `out` must have room for the lines, for a
/// byte more in each, and for slack.
#[inline(never)]
unsafe fn join<const IS_OBJECT: bool>(
    columns: &[Column],
    end: &Label,
    text: &[u8],
    rows: usize,
    out: &mut [u8],
) -> usize {
    let start = out.as_mut_ptr();
    let mut to = start;
    // SAFETY: the caller's promises. No move reaches further than the slack, unless it is of an exact length.
    unsafe {
        for row in 0..rows {
            let first = to;
            for Column { label, spans, longest } in columns {
                let span = *spans.get_unchecked(row);
                let (from, len) = (text.as_ptr().add(span.start as usize), span.len as usize);
                label.write(to);
                to = to.add(select_unpredictable(IS_OBJECT && len == 0, 0, label.text.len()));
                copy_nonoverlapping(from, to, MOVE);
                if *longest > MOVE {
                    copy_nonoverlapping(from.add(MOVE), to.add(MOVE), 2 * MOVE);
                    if *longest > 3 * MOVE {
                        copy_nonoverlapping(from.add(3 * MOVE), to.add(3 * MOVE), SLACK - 3 * MOVE);
                        if len > SLACK {
                            copy_nonoverlapping(from, to, len);
                        }
                    }
                }
                to = to.add(len);
            }
            if IS_OBJECT {
                (*first, to) = (b'{', to.max(first.add(1)));
            }
            end.write(to);
            to = to.add(end.text.len());
        }
        to.offset_from_unsigned(start)
    }
}
