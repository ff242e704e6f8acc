//! Cutting one record into cells.

use super::Settings;
use crate::functions::strings::find;

/// Calls `visit` with each cell, or with `None` for one that has no characters at all.
pub fn split(line: &str, settings: &Settings, scratch: &mut String, mut visit: impl FnMut(Option<&str>)) {
    let mut rest = line;
    loop {
        if settings.trims[0] == Some(true) {
            rest = rest.trim_start_matches(|next| next <= ' ' && !settings.separator.starts_with(next));
        }
        let end = cell(rest, settings, scratch, &mut visit);
        match rest[end..].strip_prefix(&settings.separator) {
            Some(after) => rest = after,
            None => return,
        }
    }
}

/// Visits the cell at the start of `text`, and gives its length.
fn cell(text: &str, settings: &Settings, scratch: &mut String, visit: &mut impl FnMut(Option<&str>)) -> usize {
    let next_separator =
        |from: usize| find(&text.as_bytes()[from..], settings.separator.as_bytes()).map_or(text.len(), |at| from + at);
    let Some(quote) = settings.quote.filter(|quote| text.as_bytes().first() == Some(quote)) else {
        let end = next_separator(0);
        visit(Some(settings.trimmed(&text[..end], false)).filter(|cell| !cell.is_empty()));
        return end;
    };
    scratch.clear();
    let closed = unquote(text, quote, settings.escape, scratch);
    let end = next_separator(closed);
    if !text[closed..end].trim_ascii().is_empty() {
        // Text after the closing quote makes the quotes ordinary characters.
        visit(Some(&text[..end]));
    } else if scratch.is_empty() {
        visit(Some(settings.empty.as_deref().unwrap_or_default()));
    } else {
        visit(Some(scratch));
    }
    end
}

/// Writes what stands in the quotes at the start of `text`, and gives the offset after them.
fn unquote(text: &str, quote: u8, escape: Option<u8>, out: &mut String) -> usize {
    let (bytes, mut start) = (text.as_bytes(), 1);
    while let Some(at) = memchr::memchr2(quote, escape.unwrap_or(quote), &bytes[start..]).map(|at| start + at) {
        out.push_str(&text[start..at]);
        match bytes.get(at + 1) {
            Some(&next) if Some(bytes[at]) == escape && (next == quote || Some(next) == escape) => {
                out.push(next.into());
                start = at + 2;
            }
            _ if bytes[at] == quote => return at + 1,
            _ => {
                out.push(bytes[at].into());
                start = at + 1;
            }
        }
    }
    out.push_str(&text[start..]);
    text.len()
}
