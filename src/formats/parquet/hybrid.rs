//! Parquet's mixture of repeated and bit-packed runs, which holds dictionary codes, booleans and definition levels.

use std::hint::select_unpredictable;
use std::ops::Range;

use arrow::buffer::{BooleanBuffer, Buffer};

use super::buffers::Padded;
use super::kernels::{Kernels, Packed};
use super::thrift::varint;
use crate::vector::simd;

/// A repeated run is read as a packed one whose values all lie in the same place, so neither needs a branch.
#[derive(Clone, Copy)]
struct Run {
    start: u32,
    end: u32,
    offset: u32,
    /// How many bits there are from one value to the next.
    stride: u32,
}

/// Visits the runs of `count` values of `width` bits. `None` if the bytes end early. If the two kinds mostly
/// `TAKE_TURNS`, as in levels, a branch predicts them, and the next header is found sooner.
#[inline(always)]
fn for_each_run<const TAKE_TURNS: bool>(
    page: &Padded,
    width: usize,
    count: usize,
    mut visit: impl FnMut(Run),
) -> Option<()> {
    let (bytes, page_len, mut at, mut done) = (page.with_padding(), page.len(), 0, 0);
    while done < count {
        let (mut head, mut offset) = (usize::from(*bytes.get(at)?), at + 1);
        if head >= 0x80 {
            let mut rest = &bytes[at..];
            (head, offset) = (varint(&mut rest)? as u32 as usize, bytes.len() - rest.len());
        }
        let (is_packed, number) = (head & 1 == 1, head / 2);
        let (packed, repeated) = ((number * 8, width, number * width), (number, 0, width.div_ceil(8)));
        let (len, stride, size) = match (TAKE_TURNS, is_packed) {
            (true, true) => packed,
            (true, false) => repeated,
            (false, _) => (
                select_unpredictable(is_packed, packed.0, repeated.0),
                select_unpredictable(is_packed, packed.1, repeated.1),
                select_unpredictable(is_packed, packed.2, repeated.2),
            ),
        };
        let len = len.min(count - done);
        at = offset + size;
        // The last run need not be stored beyond its last value.
        if at > page_len && (!is_packed || offset + (len * width).div_ceil(8) > page_len) {
            return None;
        }
        visit(Run { start: done as u32, end: (done + len) as u32, offset: offset as u32, stride: stride as u32 });
        done += len;
    }
    Some(())
}

/// The codes of a page, to be read in any order.
pub struct Codes {
    bytes: Padded,
    width: usize,
    runs: Vec<Run>,
}

impl Codes {
    /// `None` if the bytes do not hold `count` values.
    pub fn new(bytes: Padded, width: usize, count: usize) -> Option<Codes> {
        let mut runs = Vec::with_capacity(bytes.len().min(count / 16));
        for_each_run::<false>(&bytes, width, count, |run| runs.push(run))?;
        Some(Codes { bytes, width, runs })
    }

    /// Bits with no runs, as plain booleans are.
    pub fn bits(bytes: Padded, count: usize) -> Option<Codes> {
        let runs = vec![Run { start: 0, end: count as u32, offset: 0, stride: 1 }];
        (count <= bytes.len() * 8).then_some(Codes { bytes, width: 1, runs })
    }

    /// Appends the codes in `range`.
    pub fn read(&self, range: Range<usize>, out: &mut Vec<u32>) {
        let (bytes, width, kernels) = (self.bytes.with_padding(), self.width, Kernels::best());
        let runs = &self.runs[self.runs.partition_point(|run| run.end as usize <= range.start)..];
        simd(
            #[inline(always)]
            || {
                let (mut next, mut codes) = (range.start, std::mem::take(out));
                for run in runs {
                    let packed = Packed { bytes: &bytes[run.offset as usize..], width, stride: run.stride as usize };
                    let end = range.end.min(run.end as usize);
                    kernels.unpack(packed, next - run.start as usize, end - next, &mut codes);
                    next = end;
                    if end == range.end {
                        break;
                    }
                }
                *out = codes;
            },
        )
    }

    /// Replaces each index by its code. The indexes must not descend.
    pub fn pick(&self, indexes: &mut [u32]) {
        let Some(&first) = indexes.first() else { return };
        let (bytes, width) = (self.bytes.with_padding(), self.width);
        let mut runs = self.runs[self.runs.partition_point(|run| run.end <= first)..].iter();
        simd(
            #[inline(always)]
            || {
                let (mut start, mut end, mut packed) = (0, 0, Packed { bytes, width, stride: 0 });
                for index in indexes {
                    if *index >= end {
                        let run = runs.find(|run| *index < run.end).expect("the index is in the page");
                        (start, end) = (run.start, run.end);
                        packed = Packed { bytes: &bytes[run.offset as usize..], width, stride: run.stride as usize };
                    }
                    *index = packed.value((*index - start) as usize);
                }
            },
        )
    }
}

/// Which rows of a page hold a value.
pub struct Validity {
    pub bits: BooleanBuffer,
    /// For each 64 rows, and one more, their bits and how many values come before them.
    words: Vec<(u64, u32)>,
}

impl Validity {
    /// Reads definition levels of one bit. `Some(None)` if no row is NULL, and `None` if they are damaged.
    pub fn new(levels: &Padded, rows: usize) -> Option<Option<Validity>> {
        let (bytes, mut words) = (levels.with_padding(), Vec::new());
        simd(
            #[inline(always)]
            || {
                for_each_run::<true>(
                    levels,
                    1,
                    rows,
                    #[inline(always)]
                    |run| clear_nulls(run, bytes, rows, &mut words),
                )?;
                let (count, mut values) = (words.len(), 0);
                let mut ranked = vec![(0, 0); count];
                for (ranked, &word) in ranked.iter_mut().zip(&words) {
                    (*ranked, values) = ((word, values), values + word.count_ones());
                }
                let has_nulls = values as usize != count * 64;
                words.iter_mut().for_each(|word| *word = word.to_le());
                Some(
                    has_nulls.then(|| Validity {
                        bits: BooleanBuffer::new(Buffer::from_vec(words), 0, rows),
                        words: ranked,
                    }),
                )
            },
        )
    }

    /// How many values come before a row.
    #[inline(always)]
    pub fn rank(&self, row: usize) -> usize {
        let (word, before) = self.words[row / 64];
        (before + (word & !(u64::MAX << (row % 64))).count_ones()) as usize
    }

    #[inline(always)]
    pub fn is_valid(&self, row: usize) -> bool {
        self.words[row / 64].0 >> (row % 64) & 1 == 1
    }
}

/// Clears the bits of the NULLs in a run of levels. `words` stays empty until there may be one.
#[inline(always)]
fn clear_nulls(run: Run, levels: &[u8], rows: usize, words: &mut Vec<u64>) {
    let (offset, is_packed) = (run.offset as usize, run.stride != 0);
    if !is_packed && levels[offset] & 1 == 1 {
        return;
    }
    if words.is_empty() {
        *words = vec![u64::MAX; rows / 64 + 2];
    }
    let (mut row, mut at) = (run.start as usize, offset);
    while row < run.end as usize {
        let valid = if is_packed { u64::from_le_bytes(levels[at..at + 8].try_into().unwrap()) } else { 0 };
        let nulls = !valid & u64::MAX >> 64usize.saturating_sub(run.end as usize - row);
        words[row / 64] &= !(nulls << (row % 64));
        words[row / 64 + 1] &= !(nulls >> 1 >> (63 - row % 64));
        (row, at) = (row + 64, at + 8);
    }
}
