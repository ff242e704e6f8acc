//! Ruling out the strings that lack a literal.

use arrow::array::{ByteView, StringViewArray};
use memchr::memmem::Finder;

use crate::vector::INLINE_BYTES;

/// Searches runs of strings that lie side by side in a buffer as one text, which SIMD does far faster than short rows.
pub struct Sweep<'a> {
    texts: &'a StringViewArray,
    finder: &'a Finder<'a>,
    /// The first row after the run.
    run_end: usize,
    /// The run's buffer, up to the end of its last string.
    bytes: &'a [u8],
    /// The first occurrence at or after the start of the last row asked about.
    next_hit: usize,
}

impl<'a> Sweep<'a> {
    /// Longer gaps come from filtered rows, which are not worth reading.
    const MAX_GAP: u32 = 128;

    pub fn new(texts: &'a StringViewArray, finder: &'a Finder<'a>) -> Sweep<'a> {
        Sweep { texts, finder, run_end: 0, bytes: &[], next_hit: 0 }
    }

    /// False only if the row lacks the needle. Rows must be asked about in order.
    #[inline]
    pub fn may_hold(&mut self, row: usize) -> bool {
        let view = ByteView::from(self.texts.views()[row]);
        let (start, length, needle) = (view.offset as usize, view.length as usize, self.finder.needle().len());
        if length <= INLINE_BYTES {
            return length >= needle;
        }
        if row >= self.run_end {
            self.start_run(row, view);
            self.search_from(start);
        } else if self.next_hit < start {
            self.search_from(start);
        }
        self.next_hit + needle <= start + length
    }

    fn search_from(&mut self, start: usize) {
        self.next_hit = self.finder.find(&self.bytes[start..]).map_or(self.bytes.len(), |hit| start + hit);
    }

    fn start_run(&mut self, row: usize, first: ByteView) {
        let mut end = first.offset + first.length;
        let followers = self.texts.views()[row + 1..].iter().map(|&view| ByteView::from(view)).take_while(|view| {
            if view.length as usize <= INLINE_BYTES {
                return true;
            }
            let follows = view.buffer_index == first.buffer_index && view.offset.wrapping_sub(end) <= Self::MAX_GAP;
            if follows {
                end = view.offset + view.length;
            }
            follows
        });
        self.run_end = row + 1 + followers.count();
        self.bytes = &self.texts.data_buffers()[first.buffer_index as usize][..end as usize];
    }
}
