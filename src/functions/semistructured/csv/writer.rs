//! Rows as lines of CSV.

use arrow::array::ArrayRef;

use super::super::printers;
use super::Settings;
use crate::functions::strings::find;
use crate::functions::text::Printer;
use crate::types::Field;

/// Picks the way to write the rows of some columns once. A line has no line break at its end.
pub fn writer<'a>(columns: &'a [ArrayRef], fields: &'a [Field], settings: &'a Settings) -> Printer<'a> {
    let cell = |(column, field): (&'a ArrayRef, &'a Field)| {
        (column.logical_nulls(), printers::bare(column, &field.ty, &settings.formats))
    };
    let cells: Vec<_> = columns.iter().zip(fields).map(cell).collect();
    let scratch = std::cell::RefCell::new(String::new());
    Box::new(move |row, out| {
        let text = &mut *scratch.borrow_mut();
        for (position, (nulls, print)) in cells.iter().enumerate() {
            if position > 0 {
                out.push_str(&settings.separator);
            }
            if nulls.as_ref().is_some_and(|nulls| nulls.is_null(row)) {
                if !settings.null.is_empty() || settings.quotes_all {
                    write_cell(&settings.null, settings, out);
                }
                continue;
            }
            text.clear();
            print(row, text);
            write_cell(text, settings, out);
        }
    })
}

/// Writes a cell that is not NULL, in quotes if it needs them.
pub fn write_cell(text: &str, settings: &Settings, out: &mut String) {
    let text = settings.trimmed(text, true);
    if text.is_empty() {
        return out.push_str(settings.empty.as_deref().unwrap_or("\"\""));
    }
    let Some(quote) = settings.quote else { return out.push_str(text) };
    let is_special = |byte: u8| byte == b'\n' || byte == b'\r' || (byte == quote && settings.escapes_quotes);
    let needs_quotes = settings.quotes_all
        || text.as_bytes()[0] == quote
        || text.bytes().any(is_special)
        || find(text.as_bytes(), settings.separator.as_bytes()).is_some();
    if !needs_quotes {
        return out.push_str(text);
    }
    let (quote, escape) = (char::from(quote), char::from(settings.escape.unwrap_or(quote)));
    out.push(quote);
    for next in text.chars() {
        if next == quote || next == escape {
            out.push(escape);
        }
        out.push(next);
    }
    out.push(quote);
}
