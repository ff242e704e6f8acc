//! Finding the values of the wanted keys in a block of JSON objects.
//!
//! Most records repeat the keys of the one before, in the same order and spelling. So the text between one value and
//! the next is learned once, by the general parser, and from then on only compared.

use fearless_simd::prelude::*;
use fearless_simd::{Level, dispatch, u8x16, u8x32};
use hashbrown::HashMap;

use super::brackets::nested_end;
use crate::formats::records::Block;
use crate::functions::semistructured::json::{Malformed, Parsed, Parser, Syntax, Token};

/// Bounds the memory that files with ever new keys take.
const MAX_LEADS: usize = 4096;

/// The place of a value in its block. That of a missing one is empty.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Span {
    pub start: u32,
    /// The top bit marks a string that may have escapes.
    end: u32,
}

const ESCAPED: u32 = 1 << 31;

impl Span {
    #[inline(always)]
    pub fn range(self) -> (usize, usize) {
        (self.start as usize, (self.end & !ESCAPED) as usize)
    }

    #[inline(always)]
    pub fn has_escapes(self) -> bool {
        self.end & ESCAPED != 0
    }
}

/// The text before a value, such as `, "name": `.
struct Lead {
    text: Box<[u8]>,
    /// Its start, and a bit for each byte of that.
    start: [u8; 32],
    mask: u32,
    slot: usize,
    /// The lead that came after it last time.
    next: usize,
}

pub struct Walker {
    syntax: Syntax,
    /// For each key of the table, where its value goes. The last slot takes those that are not wanted.
    slots: HashMap<String, usize>,
    /// The first stands for the start of a record, and matches no text.
    leads: Vec<Lead>,
    by_text: HashMap<Box<[u8]>, usize>,
    /// For each record, a value for each slot.
    pub spans: Vec<Span>,
    pub width: usize,
    /// The first key that the table lacks, with its place.
    pub unknown_key: Option<(String, usize)>,
}

impl Walker {
    pub fn new(syntax: Syntax, slots: HashMap<String, usize>, width: usize) -> Walker {
        let leads = vec![Lead { text: Box::default(), start: [0xff; 32], mask: 1, slot: 0, next: 0 }];
        Walker { syntax, slots, leads, by_text: HashMap::new(), spans: Vec::new(), width, unknown_key: None }
    }

    /// Adds the record that starts at `start`, and gives its end. That of a malformed one has no values.
    #[inline]
    pub fn record(&mut self, level: Level, block: &Block, start: usize) -> Parsed<usize> {
        let row = self.spans.len();
        self.spans.resize(row + self.width, Span::default());
        match dispatch!(level, simd => self.familiar_record(simd, block, start, row)) {
            Some(end) => Ok(end),
            None => {
                self.spans[row..].fill(Span::default());
                self.any_record(block.text, start, row).inspect_err(|_| self.spans[row..].fill(Span::default()))
            }
        }
    }

    /// Reads a record whose leads have all been seen. The zeros after the block end every loop.
    #[inline(always)]
    fn familiar_record<S: Simd>(&mut self, simd: S, block: &Block, mut at: usize, row: usize) -> Option<usize> {
        let (text, mut current) = (block.padded(), 0);
        loop {
            let mut next = self.leads[current].next;
            let lead = &self.leads[next];
            let same = u8x32::from_slice(simd, &text[at..at + 32]).simd_eq(u8x32::from_slice(simd, &lead.start));
            if !(same.to_bitmask() as u32) & lead.mask != 0
                || (lead.text.len() > 32 && !text[at..].starts_with(&lead.text))
            {
                let close = at + text[at..].iter().take_while(|byte| b" \t\r\n".contains(byte)).count();
                if text[close] == b'}' && current != 0 {
                    return Some(close + 1);
                }
                next = self.find_lead(text, at, current)?;
            }
            current = next;
            let start = at + self.leads[current].text.len();
            let end = match text[start] {
                b'"' => string_end(simd, text, start).or_else(|| self.other_end(block.text, start))?,
                b'-' | b'0'..=b'9' => number_end(simd, text, start)?,
                b't' if text[start..].starts_with(b"true") => start as u32 + 4,
                b'f' if text[start..].starts_with(b"false") => start as u32 + 5,
                b'n' if text[start..].starts_with(b"null") => start as u32 + 4,
                b'{' | b'[' => match nested_end(simd, text, start) {
                    Some(end) => end as u32,
                    None => self.other_end(block.text, start)?,
                },
                _ => return None,
            };
            self.spans[row + self.leads[current].slot] = Span { start: start as u32, end };
            at = (end & !ESCAPED) as usize;
            if text[at] == b'}' {
                return Some(at + 1);
            }
        }
    }

    #[inline(never)]
    fn find_lead(&mut self, text: &[u8], at: usize, current: usize) -> Option<usize> {
        let colon = at + memchr::memchr(b':', &text[at..text.len().min(at + 1024)])?;
        let end = colon + 1 + text[colon + 1..].iter().take_while(|&&byte| byte == b' ').count();
        let found = *self.by_text.get(&text[at..end]).filter(|_| (text[at] == b'{') == (current == 0))?;
        self.leads[current].next = found;
        Some(found)
    }

    #[inline(never)]
    fn other_end(&self, text: &str, start: usize) -> Option<u32> {
        let mut parser = Parser::new(&text[start..], self.syntax);
        parser.skip().ok().map(|()| (start + parser.position()) as u32 | ESCAPED)
    }

    #[inline(never)]
    fn any_record(&mut self, text: &str, start: usize, row: usize) -> Parsed<usize> {
        let (mut parser, mut scratch, mut current) = (Parser::new(&text[start..], self.syntax), String::new(), 0);
        let Token::Object = parser.token()? else { return Err(Malformed) };
        let mut at = start;
        while let Some(key) = parser.next_key()? {
            let key = key.text(&mut scratch);
            let slot = self.slots.get(key).copied();
            if slot.is_none() && self.unknown_key.is_none() {
                self.unknown_key = Some((key.to_string(), start));
            }
            parser.peek();
            let (slot, value) = (slot.unwrap_or(self.width - 1), start + parser.position());
            current = self.learn(&text.as_bytes()[at..value], slot, current);
            parser.skip()?;
            at = start + parser.position();
            self.spans[row + slot] = Span { start: value as u32, end: at as u32 | ESCAPED };
        }
        Ok(start + parser.position())
    }

    /// Notes that `text` follows the lead `current`, and gives its own number.
    fn learn(&mut self, text: &[u8], slot: usize, current: usize) -> usize {
        let known = self.by_text.get(text).copied();
        if (known.is_none() && self.leads.len() == MAX_LEADS) || text.contains(&0) {
            return 0;
        }
        let found = known.unwrap_or_else(|| {
            let (length, mut start) = (text.len().min(32), [0; 32]);
            start[..length].copy_from_slice(&text[..length]);
            self.leads.push(Lead { text: text.into(), start, mask: u32::MAX >> (32 - length), slot, next: 0 });
            self.by_text.insert(text.into(), self.leads.len() - 1);
            self.leads.len() - 1
        });
        if (text[0] == b'{') == (current == 0) {
            self.leads[current].next = found;
        }
        found
    }
}

/// The end of a string that has no escapes.
#[inline(always)]
fn string_end<S: Simd>(simd: S, text: &[u8], start: usize) -> Option<u32> {
    let mut at = start + 1;
    loop {
        let bytes = u8x32::from_slice(simd, &text[at..at + 32]);
        let quotes = bytes.simd_eq(b'"').to_bitmask();
        let others = (bytes.simd_eq(b'\\') | bytes.simd_lt(b' ')).to_bitmask();
        if quotes | others != 0 {
            let length = quotes.trailing_zeros();
            return (length < others.trailing_zeros()).then_some(at as u32 + length + 1);
        }
        at += 32;
    }
}

/// The end of a run of the characters that make up numbers. Whoever reads the value checks their order.
#[inline(always)]
fn number_end<S: Simd>(simd: S, text: &[u8], start: usize) -> Option<u32> {
    let bytes = u8x16::from_slice(simd, &text[start..start + 16]);
    // From the minus to the nine.
    let mut end = start + (bytes - u8x16::splat(simd, b'-')).simd_lt(13).to_bitmask().trailing_ones() as usize;
    while matches!(text[end], b'0'..=b'9' | b'.' | b'-' | b'+' | b'e' | b'E') {
        end += 1;
    }
    text[end - 1].is_ascii_digit().then_some(end as u32)
}
