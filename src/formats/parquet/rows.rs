//! Sets of rows of a row group.

use std::borrow::Cow;
use std::ops::Range;

use arrow::buffer::{BooleanBuffer, Buffer};

use super::kernels::Kernels;
use crate::vector::{set_rows, simd};

/// With fewer than one row in so many, it is quicker to unpack each by itself than to unpack all and drop the rest.
const SPARSE: usize = 8;

/// Rows in ascending order, in the form that suits how many of their span they are.
#[derive(Clone)]
pub enum Rows<'a> {
    Range(Range<usize>),
    /// A bit for each row from `start` on.
    Marked {
        start: usize,
        bits: BooleanBuffer,
    },
    Listed(Cow<'a, [u32]>),
}

impl Rows<'_> {
    pub fn marked(start: usize, bits: BooleanBuffer) -> Rows<'static> {
        if bits.has_false() { Rows::Marked { start, bits } } else { Rows::Range(start..start + bits.len()) }
    }

    pub fn count(&self) -> usize {
        match self {
            Rows::Range(range) => range.len(),
            Rows::Marked { bits, .. } => simd(
                #[inline(always)]
                || bits.bit_chunks().iter_padded().map(|word| word.count_ones() as usize).sum(),
            ),
            Rows::Listed(rows) => rows.len(),
        }
    }

    pub fn is_empty(&self) -> bool {
        if let Rows::Marked { bits, .. } = self { !bits.has_true() } else { self.count() == 0 }
    }

    /// A range that holds all the rows.
    pub fn span(&self) -> Range<usize> {
        match self {
            Rows::Range(range) => range.clone(),
            Rows::Marked { start, bits } => *start..start + bits.len(),
            Rows::Listed(rows) => rows.first().map_or(0..0, |&first| first as usize..rows[rows.len() - 1] as usize + 1),
        }
    }

    /// Those in `limits`, which must overlap the span.
    pub fn within(&self, limits: &Range<usize>) -> Rows<'_> {
        let span = self.span();
        let (from, to) = (span.start.max(limits.start), span.end.min(limits.end));
        match self {
            Rows::Range(_) => Rows::Range(from..to),
            Rows::Marked { start, bits } => Rows::Marked { start: from, bits: bits.slice(from - start, to - from) },
            Rows::Listed(rows) => {
                let position = |limit| rows.partition_point(|&row| (row as usize) < limit);
                Rows::Listed(Cow::Borrowed(&rows[position(from)..position(to)]))
            }
        }
    }

    /// At most `limit` rows, the first that are not before `from`, and where the next ones start.
    pub fn piece(&self, from: usize, limit: usize) -> (Rows<'_>, usize) {
        let end = match self {
            Rows::Range(_) => from + limit,
            Rows::Marked { start, bits } => {
                let (rest, mut count) = (bits.slice(from - start, bits.len() - (from - start)), 0);
                let fits = |word: &u64| {
                    count += word.count_ones() as usize;
                    count <= limit
                };
                from + (rest.bit_chunks().iter_padded().take_while(fits).count() * 64).max(limit)
            }
            Rows::Listed(rows) => {
                let first = rows.partition_point(|&row| (row as usize) < from);
                rows.get(first + limit).map_or(usize::MAX, |&row| row as usize)
            }
        };
        (self.within(&(from..end)), end)
    }

    /// The number of each row, counted from `origin`.
    pub fn to_list(&self, origin: usize) -> Vec<u32> {
        match self {
            Rows::Range(range) => ((range.start - origin) as u32..(range.end - origin) as u32).collect(),
            Rows::Marked { start, bits } => {
                let (mut rows, shift) = (set_rows(bits), (start - origin) as u32);
                rows.iter_mut().for_each(|row| *row += shift);
                rows
            }
            Rows::Listed(rows) => rows.iter().map(|row| row - origin as u32).collect(),
        }
    }

    /// The same rows, as a list if they are few.
    pub fn thinned(self) -> Self {
        match self {
            Rows::Marked { ref bits, .. } if self.count() * SPARSE < bits.len() => Rows::Listed(self.to_list(0).into()),
            _ => self,
        }
    }
}

/// `places` with each set bit replaced by the next of `bits`.
pub fn deposit(bits: &BooleanBuffer, places: &BooleanBuffer) -> BooleanBuffer {
    let mut words = mask_words(places);
    Kernels::best().deposit(&mask_words(bits), &mut words);
    words.iter_mut().for_each(|word| *word = word.to_le());
    BooleanBuffer::new(Buffer::from_vec(words), 0, places.len())
}

/// The words of a mask, from its first bit on. They end with at least one clear bit.
fn mask_words(bits: &BooleanBuffer) -> Vec<u64> {
    let chunks = bits.bit_chunks();
    let mut words = Vec::with_capacity(chunks.chunk_len() + 1);
    words.extend(chunks.iter());
    words.push(chunks.remainder_bits());
    words
}

/// As [`mask_words`], in bytes.
pub fn mask_bytes(bits: &BooleanBuffer) -> Vec<u8> {
    let chunks = bits.bit_chunks();
    let mut bytes = vec![[0; 8]; chunks.chunk_len() + 1];
    bytes.iter_mut().zip(chunks.iter()).for_each(|(bytes, word)| *bytes = word.to_le_bytes());
    bytes[chunks.chunk_len()] = chunks.remainder_bits().to_le_bytes();
    bytes.into_flattened()
}
