//! Finding the fields of a block.

use arrow::buffer::Buffer;
use fearless_simd::prelude::*;
use fearless_simd::{Level, dispatch, u8x64};

use super::dialect::{Dialect, NO_QUOTE, Quotes};
use crate::formats::records::{Block, Fault, PADDING, between_quotes, excerpt, line_end};
use crate::vector::simd_level;

/// Where each field of a block ends. Irregular text is first written again in a regular form.
#[derive(Default)]
pub struct Grid {
    /// Before the first field, and after each: a field starts one byte past the entry before it. It has spare entries.
    ends: Vec<u32>,
    pub rows: usize,
    pub width: usize,
    /// Whether the last field of a row may end in the first half of a line break.
    has_returns: bool,
    /// Whether quoted fields may hold doubled quotes.
    pub has_escapes: bool,
    /// The regular form, in which the quotes around a field hold its very value.
    pub rewritten: Option<Buffer>,
    /// With it, the place of each row in the block.
    origins: Vec<(usize, usize)>,
    pub malformed: Vec<u32>,
    /// Whether quotes were out of place in text that has `\"`, which is how Spark writes a quote.
    pub suspects_backslash: bool,
}

impl Grid {
    /// The start and end of a column's field in each row.
    #[inline(always)]
    pub fn column<'a>(&'a self, text: &'a [u8], column: usize) -> impl ExactSizeIterator<Item = (usize, usize)> + 'a {
        (0..self.rows).map(move |row| self.span(text, column, row))
    }

    #[inline(always)]
    pub fn span(&self, text: &[u8], column: usize, row: usize) -> (usize, usize) {
        let trims = self.has_returns && column + 1 == self.width;
        let &[before, end] = self.ends[row * self.width + column..].first_chunk().expect("each field has an end");
        let (start, end) = (before.wrapping_add(1) as usize, end as usize);
        (start, end - usize::from(trims && end > start && text[end - 1] == b'\r'))
    }

    /// The place of a row in the block.
    pub fn origin(&self, row: usize) -> (usize, usize) {
        if self.rewritten.is_some() {
            return self.origins[row];
        }
        (self.ends[row * self.width].wrapping_add(1) as usize, self.ends[(row + 1) * self.width] as usize)
    }

    /// Takes text in which each line has `width` fields and quotes follow RFC 4180; returns false for any other.
    pub fn read_regular(&mut self, block: &Block, dialect: &Dialect, width: usize) -> bool {
        self.read_regular_at(simd_level(), block, dialect, width)
    }

    fn read_regular_at(&mut self, level: Level, block: &Block, dialect: &Dialect, width: usize) -> bool {
        let text = block.text.as_bytes();
        let is_absent = |byte: Option<u8>| byte.is_none_or(|byte| memchr::memchr(byte, text).is_none());
        let (&[separator], [false, false]) = (&dialect.separator[..], dialect.trims) else { return false };
        if separator == 0 || !is_absent(dialect.escape) || !is_absent(dialect.comment) {
            return false;
        }
        if self.ends.len() < text.len() + 2 * PADDING {
            self.ends = vec![0; text.len() + text.len() / 8 + 2 * PADDING];
        }
        let (chunks, quote) =
            (&block.padded().as_chunks().0[..text.len().div_ceil(64)], dialect.quote.unwrap_or(NO_QUOTE));
        let ends = &mut self.ends[..];
        let Some(found) = dispatch!(level, simd => mark_fields(simd, chunks, text.len(), separator, quote, ends))
        else {
            return false;
        };
        let (mut fields, mut rows) = (found.fields, found.lines);
        if text.last().is_some_and(|&last| last != b'\n') {
            (fields, rows) = (fields + 1, rows + 1);
            self.ends[fields] = text.len() as u32;
        }
        (self.ends[0], self.rows, self.width, self.rewritten) = (u32::MAX, rows, width, None);
        (self.has_returns, self.has_escapes, self.suspects_backslash) = (found.has_returns, found.has_escapes, false);
        self.malformed.clear();
        let ends_line = |&end: &u32| text.get(end as usize).is_none_or(|&byte| byte == b'\n');
        let is_blank = |(start, end)| text[start..end].trim_ascii().is_empty();
        fields == rows * width
            && self.ends[..=fields].iter().step_by(width).skip(1).all(ends_line)
            && (width > 1 || !self.column(text, 0).any(is_blank))
    }

    fn set_end(&mut self, field: usize, end: u32) {
        match self.ends.get_mut(field) {
            Some(slot) => *slot = end,
            None => self.ends.push(end),
        }
    }

    /// Takes any text, and gives the fault of the first malformed row. Such rows are left empty, unless it `keeps`
    /// their fields. If `spare` is true, a row may lack its last field.
    pub fn read_any(
        &mut self,
        block: &Block,
        dialect: &Dialect,
        (width, spare): (usize, bool),
        keeps: bool,
    ) -> Option<Fault> {
        let (text, mut first_fault) = (block.text.as_bytes(), None);
        let (mut out, mut fields) = (Vec::with_capacity(text.len() + PADDING), Vec::new());
        (self.rows, self.width, self.has_returns, self.has_escapes) = (0, width, false, false);
        let has_backslash = std::cell::LazyCell::new(|| memchr::memmem::find(text, b"\\\"").is_some());
        self.suspects_backslash = false;
        self.origins.clear();
        self.malformed.clear();
        self.set_end(0, u32::MAX);
        let mut start = dialect.skip_blank_lines(text, 0);
        while start < text.len() {
            let ending = dialect.record(text, start, &mut fields);
            self.suspects_backslash |= ending.quotes != Quotes::Regular && dialect.escape.is_none() && *has_backslash;
            let is_unmatched = matches!(ending.quotes, Quotes::Unmatched | Quotes::Open);
            if is_unmatched || (fields.len() != width && fields.len() + usize::from(spare) != width) {
                let fault = || malformed(block.text, start, is_unmatched, fields.len(), width - usize::from(spare));
                first_fault.get_or_insert_with(fault);
                self.malformed.push(self.rows as u32);
                if !keeps {
                    fields.clear();
                }
            }
            for column in 0..width {
                if let Some(&field) = fields.get(column) {
                    let needs_quotes = field.is_quoted || text.get(field.start).copied() == dialect.quote;
                    let quote = dialect.quote.filter(|_| needs_quotes);
                    if let Some(quote) = quote {
                        out.push(quote);
                        dialect.write_value(text, field, &mut out);
                        out.push(quote);
                    } else {
                        out.extend_from_slice(&text[field.start..field.end]);
                    }
                }
                self.set_end(self.rows * width + column + 1, out.len() as u32);
                out.push(b'\n');
            }
            self.origins.push((start, ending.end));
            self.rows += 1;
            start = dialect.skip_blank_lines(text, ending.end);
        }
        out.extend([0; PADDING]);
        self.rewritten = Some(Buffer::from_vec(out));
        first_fault
    }
}

fn malformed(text: &str, start: usize, is_unmatched: bool, found: usize, expected: usize) -> Fault {
    let cause = match found {
        _ if is_unmatched => "a quoted field is not closed".to_string(),
        1 => format!("there is 1 field instead of {expected}"),
        _ => format!("there are {found} fields instead of {expected}"),
    };
    let line = &text[start..line_end(text.as_bytes(), start)];
    let advice = match is_unmatched {
        true => "the option `quote` '' makes quotes ordinary characters, and `mode` can skip such rows",
        false => "the option `mode` can skip or pad such rows, and `skipRows` passes rows above the header",
    };
    Fault::malformed(start, format!("{cause}, in `{}`; {advice}", excerpt(line)))
}

struct Found {
    fields: usize,
    lines: usize,
    has_returns: bool,
    has_escapes: bool,
}

/// Writes the position of each separator and line feed outside quotes to `ends[1..]`, looking at 64 bytes at a time.
/// `None` if a quote or a carriage return is out of place.
#[inline(always)]
fn mark_fields<S: Simd>(
    simd: S,
    chunks: &[[u8; 64]],
    length: usize,
    separator: u8,
    quote: u8,
    ends: &mut [u32],
) -> Option<Found> {
    let (mut fields, mut lines, mut faults, mut all_returns, mut escapes) = (0, 0, 0, 0, 0);
    // The state after the last byte of the chunk before.
    let (mut was_inside, mut after_end, mut after_close, mut after_return) = (0u64, 1, 0, 0);
    for (index, chunk) in chunks.iter().enumerate() {
        let bytes = u8x64::from_slice(simd, chunk);
        let quotes = bytes.simd_eq(quote).to_bitmask();
        let mut feeds = bytes.simd_eq(b'\n').to_bitmask();
        let mut returns = bytes.simd_eq(b'\r').to_bitmask();
        let mut marks = bytes.simd_eq(separator).to_bitmask() | feeds;
        if quotes | was_inside | after_close != 0 {
            let inside = between_quotes(quotes, &mut was_inside);
            (feeds, returns, marks) = (feeds & !inside, returns & !inside, marks & !inside);
            let (opens, closes) = (quotes & inside, quotes & !inside);
            let follow_close = closes << 1 | after_close;
            let past_end = u64::MAX.unbounded_shl((length - index * 64).min(64) as u32);
            faults |= opens & !(marks << 1 | after_end | follow_close);
            faults |= follow_close & !(marks | returns | opens | past_end);
            escapes |= opens & follow_close;
            after_close = closes >> 63;
        }
        faults |= (returns << 1 | after_return) & !feeds;
        (after_end, after_return) = (marks >> 63, returns >> 63);
        all_returns |= returns;
        lines += feeds.count_ones() as usize;

        let count = marks.count_ones() as usize;
        let slots: &mut [u32; 64] = ends[1 + fields..].first_chunk_mut()?;
        fields += count;
        // Writing a few too many is cheaper than a branch for each.
        for (group, slots) in slots.as_chunks_mut::<4>().0.iter_mut().enumerate() {
            if group > 1 && group * 4 >= count {
                break;
            }
            for slot in slots {
                *slot = index as u32 * 64 + marks.trailing_zeros();
                marks &= marks.wrapping_sub(1);
            }
        }
    }
    let is_regular = faults | was_inside | after_return == 0;
    is_regular.then_some(Found { fields, lines, has_returns: all_returns != 0, has_escapes: escapes != 0 })
}

#[cfg(test)]
mod tests {
    use super::super::dialect::RawField;
    use super::*;

    fn values(grid: &Grid, text: &[u8], dialect: &Dialect) -> Vec<Vec<u8>> {
        let text = grid.rewritten.as_deref().unwrap_or(text);
        let value = |(start, end)| {
            let (quotes, mut value) = (usize::from(start < end && text[start] == b'"'), Vec::new());
            let is_quoted = quotes == 1 && grid.has_escapes;
            dialect.write_value(text, RawField { start: start + quotes, end: end - quotes, is_quoted }, &mut value);
            value
        };
        (0..grid.width).flat_map(|column| grid.column(text, column).map(value)).collect()
    }

    #[test]
    fn every_simd_level_agrees_with_the_grammar() {
        let dialect =
            Dialect { separator: vec![b','], quote: Some(b'"'), escape: None, comment: None, trims: [false; 2] };
        let cells = ["", "a", "some longer text", "\"\"", "\"a,\r\nb\"", "\"\"\"x\"\"\"", " "];
        let noise = ["\"", ",", "\n", "\r", " "];
        let (mut random, mut regular) = (fastrand::Rng::with_seed(1), 0);
        let levels = crate::vector::testing::simd_levels();
        for _ in 0..3000 {
            let (width, mut text) = (random.usize(1..5), String::new());
            for field in 1..=width * random.usize(..20) {
                text += cells[random.usize(..cells.len())];
                text += if random.u8(..80) == 0 { noise[random.usize(..noise.len())] } else { "" };
                text += if field % width > 0 { "," } else { ["\n", "\r\n"][random.usize(..2)] };
            }
            text.truncate(text.len().saturating_sub(random.usize(..3)));
            let buffer = [text.as_bytes(), &[0; PADDING]].concat().into();
            let (block, mut quick, mut plain) =
                (Block::new(&buffer, 0, true).unwrap(), Grid::default(), Grid::default());
            plain.read_any(&block, &dialect, (width, false), false);
            for &level in &levels {
                if quick.read_regular_at(level, &block, &dialect, width) {
                    assert_eq!(values(&quick, &buffer, &dialect), values(&plain, &buffer, &dialect), "{text:?}");
                    regular += 1;
                }
            }
        }
        assert!(regular > 1000 * levels.len());
    }
}
