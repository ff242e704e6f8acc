//! The strings of a column chunk.

use std::ops::Range;

use parquet::data_type::ByteArray;
use parquet::file::statistics::Statistics;

use super::flat::statistics_of;
use crate::error::Result;
use crate::vector::{Vector, bytes_onward, comparable_bytes, simd};

/// Statistics keep no more of a string.
const STATISTIC_BYTES: usize = 64;
/// A string up to this long is moved as a whole block.
const BLOCK: usize = 64;

/// Strings end to end.
pub struct Strings {
    /// There is a block more than the strings take.
    bytes: Vec<u8>,
    /// Where each starts, and where the last ends.
    starts: Vec<usize>,
}

/// Inlined, it would be merged with the short case into one call of `memcpy`.
#[inline(never)]
fn append_long(bytes: &[u8], out: &mut Vec<u8>) {
    out.extend_from_slice(bytes);
}

/// Appends the first `len` bytes of `source`.
#[inline(always)]
fn append(source: &[u8], len: usize, out: &mut Vec<u8>) {
    let end = out.len() + len;
    match source.first_chunk::<BLOCK>() {
        Some(block) if len <= BLOCK => out.extend_from_slice(block),
        _ => append_long(&source[..len], out),
    }
    out.truncate(end);
}

impl Strings {
    /// No part has NULLs.
    pub fn new(parts: &[Vector]) -> Result<Strings> {
        let arrays = parts.iter().map(|part| comparable_bytes(&part.to_array()?)).collect::<Result<Vec<_>>>()?;
        let (mut starts, mut end) = (Vec::with_capacity(parts.iter().map(Vector::len).sum::<usize>() + 1), 0);
        starts.push(0);
        for array in &arrays {
            starts.extend(array.views().iter().map(|&view| {
                end += view as u32 as usize;
                end
            }));
        }
        let bytes = simd(
            #[inline(always)]
            || {
                let mut bytes = Vec::with_capacity(end + BLOCK);
                for (views, buffers) in arrays.iter().map(|array| (array.views(), array.data_buffers())) {
                    for (row, &view) in views.iter().enumerate() {
                        append(bytes_onward(views, buffers, row), view as u32 as usize, &mut bytes);
                    }
                }
                bytes.extend([0; BLOCK]);
                bytes
            },
        );
        Ok(Strings { bytes, starts })
    }

    pub fn len(&self) -> usize {
        self.starts.len() - 1
    }

    pub fn bytes(&self, strings: &Range<usize>) -> &[u8] {
        &self.bytes[self.starts[strings.start]..self.starts[strings.end]]
    }

    pub fn lengths(&self, strings: &Range<usize>) -> Vec<i64> {
        self.starts[strings.start..=strings.end].array_windows().map(|[start, end]| (end - start) as i64).collect()
    }

    /// Appends each after its length.
    pub fn write_plain(&self, out: &mut Vec<u8>) {
        out.reserve(self.bytes.len() + 4 * self.len());
        for &[start, end] in self.starts.array_windows() {
            out.extend_from_slice(&((end - start) as u32).to_le_bytes());
            append(&self.bytes[start..], end - start, out);
        }
    }

    /// The least and the greatest. Their first 16 bytes, as a number, rule out nearly all others.
    fn extremes(&self) -> Option<(&[u8], &[u8])> {
        let mut strings = self.starts.array_windows().map(|&[start, end]| {
            let head = u128::from_be_bytes(self.bytes[start..start + 16].try_into().unwrap());
            (if end - start < 16 { head & !(u128::MAX >> (8 * (end - start))) } else { head }, &self.bytes[start..end])
        });
        let first = strings.next()?;
        let (mut least, mut greatest) = (first, first);
        for string in strings {
            if string.0 <= least.0 || string.0 >= greatest.0 {
                std::hint::cold_path();
                (least, greatest) = (least.min(string), greatest.max(string));
            }
        }
        Some((least.1, greatest.1))
    }

    pub fn statistics(&self, nulls: u64) -> Statistics {
        let range = self.extremes();
        let is_exact = range.is_some_and(|(min, max)| min.len().max(max.len()) <= STATISTIC_BYTES);
        let range = range.and_then(|(min, max)| Some((shorten(min, 0)?, shorten(max, 1)?)));
        Statistics::ByteArray(statistics_of(range, nulls).with_min_is_exact(is_exact).with_max_is_exact(is_exact))
    }
}

/// A short bound for a string: a lower one, or with `raise` 1 an upper one. It ends in ASCII, so text stays valid.
fn shorten(string: &[u8], raise: u8) -> Option<ByteArray> {
    if string.len() <= STATISTIC_BYTES {
        return Some(string.to_vec().into());
    }
    let last = string[..STATISTIC_BYTES].iter().rposition(|&byte| byte < 0x7f)?;
    Some([&string[..last], &[string[last] + raise]].concat().into())
}
