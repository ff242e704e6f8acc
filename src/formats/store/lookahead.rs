//! Fetching the next morsels of a scan while workers decode the present ones.

use std::collections::BTreeMap;

use super::Contents;
use crate::runtime::memory_limit;

const MORSELS_AHEAD: usize = 64;
const BYTES_AHEAD: usize = 256 << 20;

/// The contents of numbered morsels, which are taken about in order.
#[derive(Default)]
pub struct Lookahead {
    next: usize,
    latest: Option<Contents>,
    waiting: BTreeMap<usize, (Contents, u64)>,
}

impl Lookahead {
    /// The contents for one of `count` morsels. `start` begins to fetch a morsel, or gives `None` if it is local. It is
    /// shown the contents of the morsel before, which it may share.
    pub fn take(
        &mut self,
        number: usize,
        count: usize,
        start: impl Fn(usize, Option<&Contents>) -> Option<Contents>,
    ) -> Option<Contents> {
        // The reach grows with the scan, so that a LIMIT fetches little.
        let reach = count.min(number + 2 + MORSELS_AHEAD.min(4 * number));
        let most_bytes = BYTES_AHEAD.min(memory_limit() / 8) as u64;
        let mut held: u64 = self.waiting.range(number + 1..).map(|(_, (_, bytes))| bytes).sum();
        while self.next <= number || (self.next < reach && held < most_bytes) {
            self.latest = start(self.next, self.latest.as_ref());
            if let Some(contents) = &self.latest {
                let bytes = contents.bytes_held();
                held += if self.next > number { bytes } else { 0 };
                self.waiting.insert(self.next, (contents.clone(), bytes));
            }
            self.next += 1;
        }
        self.waiting.remove(&number).map(|(contents, _)| contents)
    }
}
