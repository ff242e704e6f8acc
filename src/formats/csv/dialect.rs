//! The grammar of CSV, a record at a time. This is the definition; `grid` has a faster way for regular text.
//!
//! A quote opens a field only at its start. Inside, a quote is doubled or escaped, or closes the field. Any other is a
//! stray, as in `"a "b" c"`, and the field then runs to the next separator. A stray that is more likely the start of a
//! later field, because this one was never closed, is an error.

use serde::{Deserialize, Serialize};

use memchr::{memchr, memchr2, memchr3, memrchr};

use crate::formats::records::{line_end, whole_lines};

/// Stands in for the quote of a dialect that has none: UTF-8 never has this byte.
pub const NO_QUOTE: u8 = 0xff;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Dialect {
    pub separator: Vec<u8>,
    pub quote: Option<u8>,
    /// What may stand before a quote in a quoted field, besides another quote.
    pub escape: Option<u8>,
    pub comment: Option<u8>,
    /// Whether white space is dropped before and after a field.
    pub trims: [bool; 2],
}

/// The place of a field's text, without its quotes.
#[derive(Clone, Copy, Debug)]
pub struct RawField {
    pub start: usize,
    pub end: usize,
    pub is_quoted: bool,
}

/// How a record ended.
#[derive(Clone, Copy, Debug)]
pub struct Ending {
    /// The position of its line break, or the end of the text.
    pub end: usize,
    pub quotes: Quotes,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Quotes {
    Regular,
    Stray,
    /// A field's closing quote is missing. The record is taken to end with the line of the opening one.
    Unmatched,
    /// The same, but more text might bring the quote.
    Open,
}

fn is_line_break(byte: u8) -> bool {
    byte == b'\n' || byte == b'\r'
}

impl Dialect {
    /// As Spark writes by default.
    pub fn with_backslash(&self) -> Dialect {
        Dialect { escape: Some(b'\\'), ..self.clone() }
    }

    /// Passes blank lines and comments.
    pub fn skip_blank_lines(&self, text: &[u8], mut at: usize) -> usize {
        loop {
            let indent = text[at..].iter().take_while(|&&byte| self.is_space(byte)).count();
            match text.get(at + indent) {
                None => return text.len(),
                // The mark with which DOS ends a file.
                Some(0x1a) if at + indent + 1 == text.len() => return text.len(),
                Some(&byte) if is_line_break(byte) => at += indent + 1,
                Some(&byte) if indent == 0 && Some(byte) == self.comment => at = line_end(text, at),
                Some(_) => return at,
            }
        }
    }

    fn is_space(&self, byte: u8) -> bool {
        (byte == b' ' || byte == b'\t') && byte != self.separator[0]
    }

    fn skip_spaces(&self, text: &[u8], at: usize) -> usize {
        at + text[at..].iter().take_while(|&&byte| self.is_space(byte)).count()
    }

    fn ends_field(&self, text: &[u8], at: usize) -> bool {
        text.get(at).is_none_or(|&byte| is_line_break(byte) || text[at..].starts_with(&self.separator))
    }

    /// The position of the next separator or line break.
    #[inline]
    fn field_end(&self, text: &[u8], mut at: usize) -> usize {
        while let Some(length) = memchr3(self.separator[0], b'\n', b'\r', &text[at..]) {
            at += length;
            if self.separator.len() == 1 || self.ends_field(text, at) {
                return at;
            }
            at += 1;
        }
        text.len()
    }

    /// Reads the record, or the rest of one, whose next field starts at `at`.
    pub fn record(&self, text: &[u8], mut at: usize, fields: &mut Vec<RawField>) -> Ending {
        fields.clear();
        let mut quotes = Quotes::Regular;
        loop {
            if self.trims[0] {
                at = self.skip_spaces(text, at);
            }
            let (field, end) = if self.quote.is_some() && text.get(at).copied() == self.quote {
                match self.quoted_field(text, at, &mut quotes) {
                    Some(read) => read,
                    None => {
                        let end = line_end(text, at);
                        fields.push(RawField { start: at, end, is_quoted: false });
                        return Ending { end, quotes };
                    }
                }
            } else {
                let end = self.field_end(text, at);
                let spaces = text[at..end].iter().rev().take_while(|&&byte| self.trims[1] && self.is_space(byte));
                (RawField { start: at, end: end - spaces.count(), is_quoted: false }, end)
            };
            fields.push(field);
            if text.get(end).is_none_or(|&byte| is_line_break(byte)) {
                return Ending { end, quotes };
            }
            at = end + self.separator.len();
        }
    }

    /// The field whose quote is at `open`, and the position after it; `None` if it is not closed.
    fn quoted_field(&self, text: &[u8], open: usize, quotes: &mut Quotes) -> Option<(RawField, usize)> {
        let (quote, mut at) = (text[open], open + 1);
        loop {
            let Some(length) = memchr2(quote, self.escape.unwrap_or(quote), &text[at..]) else {
                *quotes = Quotes::Open;
                return None;
            };
            at += length;
            let next = text.get(at + 1).copied();
            if next == Some(quote) || (text[at] != quote && next == self.escape) {
                at += 2;
            } else if text[at] != quote {
                at += 1;
            } else {
                break;
            }
        }
        let after = self.skip_spaces(text, at + 1);
        if self.ends_field(text, after) {
            return Some((RawField { start: open + 1, end: at, is_quoted: true }, after));
        }
        if text[open + 1..at].ends_with(&self.separator) || line_end(&text[..at], open) < at {
            *quotes = Quotes::Unmatched;
            return None;
        }
        *quotes = Quotes::Stray;
        let end = self.field_end(text, at);
        let is_quoted = text[end - 1] == quote;
        Some((RawField { start: open + usize::from(is_quoted), end: end - usize::from(is_quoted), is_quoted }, end))
    }

    /// Appends the value of a field.
    pub fn write_value(&self, text: &[u8], field: RawField, out: &mut Vec<u8>) {
        let mut rest = &text[field.start..field.end];
        if let (true, Some(quote)) = (field.is_quoted, self.quote) {
            while let Some(at) = memchr2(quote, self.escape.unwrap_or(quote), rest) {
                let is_pair = rest.get(at + 1).is_some_and(|&next| next == quote || next == rest[at]);
                let kept = at + usize::from(is_pair);
                out.extend_from_slice(&rest[..at]);
                out.push(rest[kept]);
                rest = &rest[kept + 1..];
            }
        }
        out.extend_from_slice(rest);
    }

    /// The length of the whole records in `text`. It seldom needs to look at more than the last few.
    pub fn cut(&self, text: &[u8]) -> usize {
        let Some(quote) = self.quote.filter(|&quote| memrchr(quote, text).is_some()) else { return whole_lines(text) };
        let mut before = text.len();
        loop {
            let start = self.sure_field_start(&text[..before], quote);
            match self.last_record_end(text, start, quote) {
                Some(end) => return end,
                None if start == 0 => return 0,
                None => before = start.saturating_sub(text.len() - start),
            }
        }
    }

    /// The last quote that must open a field, since within one it would be an error; or else 0.
    fn sure_field_start(&self, text: &[u8], quote: u8) -> usize {
        let (&[separator], None) = (&self.separator[..], self.comment) else { return 0 };
        let is_boundary = |byte: u8| byte == separator || is_line_break(byte);
        let is_ordinary = |&byte: &u8| byte != quote && !is_boundary(byte) && !self.is_space(byte);
        let opens = |&at: &usize| at > 1 && is_boundary(text[at - 1]) && text.get(at + 1).is_some_and(is_ordinary);
        memchr::memrchr_iter(quote, text).find(opens).unwrap_or(0)
    }

    fn last_record_end(&self, text: &[u8], mut at: usize, quote: u8) -> Option<usize> {
        let (mut last, mut fields) = (None, Vec::new());
        loop {
            let unquoted = &text[at..memchr(quote, &text[at..]).map_or(text.len(), |length| at + length)];
            if let lines @ 1.. = whole_lines(unquoted) {
                at += lines;
                last = Some(at);
            }
            let is_comment = self.comment.is_some() && text.get(at).copied() == self.comment;
            let ending = if is_comment {
                Ending { end: line_end(text, at), quotes: Quotes::Regular }
            } else {
                self.record(text, at, &mut fields)
            };
            if ending.end == text.len() || ending.quotes == Quotes::Open {
                return last;
            }
            at = ending.end + 1;
            last = Some(at);
        }
    }
}
