//! Snappy decompression.

use std::ops::Range;

use super::thrift::varint;

/// Where the output lies in the input, if it was stored as it is.
pub fn lone_literal(input: &[u8], len: usize) -> Option<Range<usize>> {
    let mut rest = input;
    let (declared, tag) = (varint(&mut rest)?, *rest.split_off_first()?);
    let extra = rest.split_off(..usize::from(tag >> 2).saturating_sub(59))?;
    let last = extra.iter().rev().map(|&byte| usize::from(byte)).reduce(|high, low| high << 8 | low);
    let is_whole = tag & 3 == 0 && last.unwrap_or(usize::from(tag >> 2)) + 1 == len && rest.len() == len;
    (is_whole && declared == len as u64).then(|| input.len() - len..input.len())
}

/// Fills `output` exactly, or gives `None` if the input is damaged.
pub fn decompress(input: &[u8], output: &mut [u8]) -> Option<()> {
    (snap::raw::Decoder::new().decompress(input, output).ok()? == output.len()).then_some(())
}
