//! Parquet's mixture of repeated and bit-packed runs, which holds dictionary codes, booleans and definition levels.

use std::ops::Range;

use arrow::array::BooleanBufferBuilder;
use arrow::buffer::BooleanBuffer;

use super::buffers::Padded;
use super::kernels::{Kernels, OVERRUN, packed_value, repeat};
use super::thrift::varint;
use crate::vector::simd;

/// Runs that are shorter than this on average are quicker to expand at once than to search.
const SHORT_RUN: usize = 48;

#[derive(Clone, Copy)]
pub struct Run {
    start: u32,
    end: u32,
    is_packed: bool,
    /// The offset of the packed bytes, or the repeated value.
    content: u32,
}

impl Run {
    fn len(&self) -> usize {
        (self.end - self.start) as usize
    }
}

/// Reads the runs of `count` values one by one.
struct Runs<'a> {
    bytes: &'a Padded,
    rest: &'a [u8],
    width: usize,
    done: usize,
    count: usize,
}

impl<'a> Runs<'a> {
    fn new(bytes: &'a Padded, width: usize, count: usize) -> Runs<'a> {
        Runs { bytes, rest: bytes, width, done: 0, count }
    }

    fn is_done(&self) -> bool {
        self.done == self.count
    }

    /// `None` if the bytes end early.
    #[inline(always)]
    fn read(&mut self) -> Option<Run> {
        let head = varint(&mut self.rest)? as u32 as usize;
        let (is_packed, offset) = (head & 1 == 1, self.bytes.len() - self.rest.len());
        let len = if is_packed { head / 2 * 8 } else { head / 2 }.min(self.count - self.done);
        // The last run need not be stored beyond its last value.
        self.rest.split_off(..(if is_packed { len } else { 1 } * self.width).div_ceil(8))?;
        let content =
            if is_packed { offset as u32 } else { packed_value(&self.bytes.with_padding()[offset..], self.width, 0) };
        self.done += len;
        Some(Run { start: (self.done - len) as u32, end: self.done as u32, is_packed, content })
    }
}

/// The codes of a page, to be read in any order.
pub enum Codes {
    Indexed { bytes: Padded, width: usize, runs: Vec<Run> },
    Expanded(Vec<u32>),
}

impl Codes {
    /// `None` if the bytes do not hold `count` values.
    pub fn new(bytes: Padded, width: usize, count: usize) -> Option<Codes> {
        let (mut reader, mut runs) = (Runs::new(&bytes, width, count), Vec::with_capacity(64));
        while !reader.is_done() {
            runs.push(reader.read()?);
            if runs.len() > 16 + reader.done / SHORT_RUN && count / SHORT_RUN < bytes.len() {
                return Codes::expand(&bytes, width, count).map(Codes::Expanded);
            }
        }
        Some(Codes::Indexed { bytes, width, runs })
    }

    /// Bits with no runs, as plain booleans are.
    pub fn bits(bytes: Padded, count: usize) -> Option<Codes> {
        let runs = vec![Run { start: 0, end: count as u32, is_packed: true, content: 0 }];
        (count <= bytes.len() * 8).then_some(Codes::Indexed { bytes, width: 1, runs })
    }

    fn expand(bytes: &Padded, width: usize, count: usize) -> Option<Vec<u32>> {
        simd(
            #[inline(always)]
            || {
                let (mut reader, kernels) = (Runs::new(bytes, width, count), Kernels::best());
                let mut codes = Vec::with_capacity(count + OVERRUN);
                while !reader.is_done() {
                    let run = reader.read()?;
                    if run.is_packed {
                        kernels.unpack(&bytes.with_padding()[run.content as usize..], width, 0, run.len(), &mut codes);
                    } else {
                        repeat(run.content, run.len(), &mut codes);
                    }
                }
                Some(codes)
            },
        )
    }

    /// Appends the codes in `range`.
    pub fn read(&self, range: Range<usize>, out: &mut Vec<u32>) {
        match self {
            Codes::Expanded(codes) => out.extend_from_slice(&codes[range]),
            Codes::Indexed { bytes, width, runs } => simd(
                #[inline(always)]
                || {
                    let (bytes, kernels) = (bytes.with_padding(), Kernels::best());
                    let first = runs.partition_point(|run| run.end as usize <= range.start);
                    for run in runs[first..].iter().take_while(|run| (run.start as usize) < range.end) {
                        let skip = range.start.saturating_sub(run.start as usize);
                        let count = range.end.min(run.end as usize) - run.start as usize - skip;
                        if run.is_packed {
                            kernels.unpack(&bytes[run.content as usize..], *width, skip, count, out);
                        } else {
                            repeat(run.content, count, out);
                        }
                    }
                },
            ),
        }
    }

    /// Replaces each index by its code. The indexes must not descend.
    pub fn pick(&self, indexes: &mut [u32]) {
        match self {
            Codes::Expanded(codes) => indexes.iter_mut().for_each(|index| *index = codes[*index as usize]),
            Codes::Indexed { bytes, width, runs } => simd(
                #[inline(always)]
                || {
                    let (bytes, width, mut rest) = (bytes.with_padding(), *width, indexes);
                    let mut runs =
                        &runs[runs.partition_point(|run| rest.first().is_none_or(|&first| run.end <= first))..];
                    while let (Some(&Run { start, end, is_packed, content }), false) =
                        (runs.split_off_first(), rest.is_empty())
                    {
                        let mut done = 0;
                        if is_packed {
                            let packed = &bytes[content as usize..];
                            while let Some(index) = rest.get_mut(done).filter(|index| **index < end) {
                                (*index, done) = (packed_value(packed, width, (*index - start) as usize), done + 1);
                            }
                        } else {
                            while let Some(index) = rest.get_mut(done).filter(|index| **index < end) {
                                (*index, done) = (content, done + 1);
                            }
                        }
                        rest = &mut rest[done..];
                    }
                },
            ),
        }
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
        let mut reader = Runs::new(levels, 1, rows);
        let mut run = reader.read()?;
        if reader.is_done() && !run.is_packed && run.content == 1 {
            return Some(None);
        }
        let mut bits = BooleanBufferBuilder::new(rows);
        loop {
            if run.is_packed {
                bits.append_packed_range(0..run.len(), &levels[run.content as usize..]);
            } else {
                bits.append_n(run.len(), run.content == 1);
            }
            if reader.is_done() {
                break;
            }
            run = reader.read()?;
        }
        let (bits, mut values) = (bits.finish(), 0);
        let with_rank = |word: u64| {
            values += word.count_ones();
            (word, values - word.count_ones())
        };
        let words = bits.bit_chunks().iter_padded().chain([0]).map(with_rank).collect();
        Some((values as usize != rows).then_some(Validity { bits, words }))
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
