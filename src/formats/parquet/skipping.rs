//! The optional structures that rule out rows without reading their pages: page indexes and Bloom filters.

use std::ops::Range;

use twox_hash::XxHash64;

use super::Member;
use super::bounds::Bounds;
use super::file::Input;
use super::filter::Filter;
use super::footer::{ChunkSummary, Statistics};
use super::schema::Storage;
use super::thrift::Value;
use crate::types::{Scalar, Type};

/// Each value costs a read of the Bloom filter.
const MAX_PROBES: usize = 64;
/// Fewer row numbers than this are tested one by one.
const SHORTEST_SKIP: usize = 256;

/// Ranges of rows of a row group that cannot pass a filter on one field, which has the type `ty`.
pub fn ruled_out(
    member: &Member,
    input: &Input,
    group: usize,
    (field, ty): (usize, &Type),
    filter: &Filter,
) -> Option<Vec<Range<usize>>> {
    let ((column, chunk), rows) = (member.flat_chunk(group, field)?, member.file.footer.groups[group].rows);
    let values = filter.wanted_values().filter(|values| values.len() <= MAX_PROBES && column.field.ty == *ty);
    let values = values.filter(|_| !member.file.footer.julian.applies_to(column));
    if values.and_then(|values| lacks_all(input, &chunk, column.storage?, &values)) == Some(true) {
        return Some(std::iter::once(0..rows).collect());
    }
    let index = PageIndex::read(input, &chunk)?;
    let pages = index.pages(rows)?.into_iter();
    let fails = |(rows, statistics): &(Range<usize>, _)| {
        !filter.may_pass(Bounds::new(member, column, ty, *statistics, rows.len()))
    };
    Some(pages.filter(fails).map(|page| page.0).collect())
}

/// Ranges of `rows` that cannot pass a filter on their numbers in the table, which are greater by `first`.
pub fn unwanted_rows(rows: &Range<usize>, first: usize, filter: &Filter) -> Vec<Range<usize>> {
    let (mut unwanted, mut undecided) = (Vec::new(), vec![rows.clone()]);
    while let Some(Range { start, end }) = undecided.pop() {
        if !filter.may_pass(Bounds::of_row_numbers(first + start..first + end)) {
            unwanted.push(start..end);
        } else if end - start > SHORTEST_SKIP {
            undecided.extend([start..start.midpoint(end), start.midpoint(end)..end]);
        }
    }
    unwanted
}

/// The first row and the statistics of each page of a chunk.
struct PageIndex {
    first_rows: Vec<usize>,
    columns: Vec<u8>,
}

impl PageIndex {
    /// `None` unless the chunk has one, and more than one page.
    fn read(input: &Input, chunk: &ChunkSummary) -> Option<PageIndex> {
        let read = |range: &Range<u64>| input.read(range.start, (range.end - range.start) as usize).ok();
        if chunk.offset_index.is_empty() || chunk.column_index.is_empty() {
            return None;
        }
        let mut first_rows = Vec::new();
        Value::root(&mut &read(&chunk.offset_index)?[..]).fields(|id, field| match id {
            1 => field.items(|page| {
                page.fields(|id, field| match id {
                    3 => field.count()?.map(|row| first_rows.push(row as usize)),
                    _ => field.skip(),
                })
            }),
            _ => field.skip(),
        })?;
        let is_useful = first_rows.len() > 1 && first_rows[0] == 0 && first_rows.is_sorted();
        is_useful.then(|| read(&chunk.column_index))?.map(|columns| PageIndex { first_rows, columns })
    }

    /// The rows and statistics of each page, in a row group of so many rows.
    fn pages(&self, rows: usize) -> Option<Vec<(Range<usize>, Statistics<'_>)>> {
        let ends = self.first_rows[1..].iter().copied().chain([rows]);
        let mut pages: Vec<_> =
            self.first_rows.iter().zip(ends).map(|(&start, end)| (start..end, Statistics::default())).collect();
        let mut only_nulls = Vec::new();
        Value::root(&mut &self.columns[..]).fields(|id, field| {
            let mut pages = pages.iter_mut().map(|page| &mut page.1);
            match id {
                1 => field.items(|flag| flag.flag().map(|flag| only_nulls.push(flag))),
                2 => field.items(|min| min.bytes().zip(pages.next()).map(|(min, page)| page.min = Some(min))),
                3 => field.items(|max| max.bytes().zip(pages.next()).map(|(max, page)| page.max = Some(max))),
                5 => field.items(|nulls| nulls.count().zip(pages.next()).map(|(nulls, page)| page.nulls = nulls)),
                _ => field.skip(),
            }
        })?;
        // The bounds of such a page mean nothing. Some writers also flag a page for which they have none.
        for ((_, page), _) in pages.iter_mut().zip(&only_nulls).filter(|(_, only_nulls)| **only_nulls) {
            (page.min, page.max) = (None, None);
        }
        (only_nulls.len() == pages.len()).then_some(pages)
    }
}

/// Whether a chunk's Bloom filter proves that it has none of these values, which have the type that it stores.
fn lacks_all(input: &Input, chunk: &ChunkSummary, storage: Storage, values: &[&Scalar]) -> Option<bool> {
    const BLOCK_BYTES: usize = 32;
    const SALTS: [u32; 8] =
        [0x47b6137b, 0x44974d91, 0x8824ad5b, 0xa2b7289d, 0x705495c7, 0x2df1424b, 0x9efc4947, 0x5c6bfb31];
    let header = input.read(chunk.bloom_filter?, BLOCK_BYTES).ok()?;
    let (mut rest, mut blocks) = (&header[..], 0);
    Value::root(&mut rest).fields(|id, field| match id {
        1 => field.size().map(|bytes| blocks = bytes / BLOCK_BYTES),
        // The first choice of each: split blocks, xxHash and no compression.
        2..=4 => field.fields(|choice, details| details.skip().filter(|()| choice == 1)),
        _ => None,
    })?;
    let start = chunk.bloom_filter.filter(|_| blocks > 0)? + (header.len() - rest.len()) as u64;
    for value in values {
        let hash = match storage {
            Storage::Bytes => XxHash64::oneshot(0, value.as_str().map(str::as_bytes).or(value.as_bytes())?),
            Storage::Number(width) => XxHash64::oneshot(0, &value.stored_integer()?.to_le_bytes()[..width]),
            _ => return None,
        };
        let block =
            input.read(start + (((hash >> 32) * blocks as u64) >> 32) * BLOCK_BYTES as u64, BLOCK_BYTES).ok()?;
        let is_set = |(&word, salt)| u32::from_le_bytes(word) >> ((hash as u32).wrapping_mul(salt) >> 27) & 1 == 1;
        if block.as_chunks().0.iter().zip(SALTS).all(is_set) {
            return Some(false);
        }
    }
    Some(true)
}
