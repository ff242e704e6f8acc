//! Text files: a row for each line.

mod splits;

use memchr::memmem;
pub use splits::TextSplits;

use super::records::{Block, Fault, RecordFormat, Strings, line_end, whole_lines};
use crate::error::{Result, bail};
use crate::options::Options;
use crate::types::{Field, Type};
use crate::vector::Batch;

pub const OPTIONS: &[&str] = &["wholeText", "lineSep"];

pub struct Text {
    fields: Vec<Field>,
    is_one_record: bool,
    /// If absent, any usual line end.
    separator: Option<String>,
}

impl Text {
    pub fn new(options: &Options, schema: Option<Vec<Field>>) -> Result<Text> {
        let fields = schema.unwrap_or_else(|| vec![Field::new("value", Type::String)]);
        if !matches!(&fields[..], [only] if only.ty == Type::String) {
            bail!(UNSUPPORTED_DATA_TYPE_FOR_DATASOURCE, "a text file has one column, of type STRING");
        }
        if options.get("lineSep") == Some("") {
            bail!(INVALID_OPTIONS, "the option `lineSep` cannot be empty");
        }
        let separator = options.get("lineSep").map(String::from);
        Ok(Text { fields, is_one_record: options.flag("wholeText", false)?, separator })
    }

    /// Where the line at `start` ends, and where the next starts.
    fn line(&self, text: &[u8], start: usize) -> (usize, usize) {
        match &self.separator {
            _ if self.is_one_record => (text.len(), text.len()),
            Some(separator) => {
                let end =
                    memmem::find(&text[start..], separator.as_bytes()).map_or(text.len(), |length| start + length);
                (end, end + separator.len())
            }
            None => {
                let end = line_end(text, start);
                (end, end + 1 + usize::from(text[end..].starts_with(b"\r\n")))
            }
        }
    }
}

impl RecordFormat for Text {
    const NAME: &'static str = "text";
    type Layout = ();
    type Evidence = ();
    type Scratch = Vec<(usize, usize)>;

    fn layout(&self, _: &[u8], _: bool) -> Result<((), usize), Fault> {
        Ok(((), 0))
    }

    fn cut(&self, _: &(), bytes: &[u8]) -> usize {
        match &self.separator {
            _ if self.is_one_record => 0,
            Some(separator) => memmem::find_iter(bytes, separator).last().map_or(0, |last| last + separator.len()),
            // A line feed may follow.
            None => whole_lines(bytes.strip_suffix(b"\r").unwrap_or(bytes)),
        }
    }

    fn infers(&self) -> bool {
        false
    }

    fn observe(&self, _: &(), _: &Block, _: &mut Self::Scratch, _: &mut ()) {}

    fn conclude(&mut self, _: Vec<()>, _: bool) -> Result<bool> {
        Ok(true)
    }

    fn fields(&self) -> &[Field] {
        &self.fields
    }

    fn decode(&self, _: &(), block: &Block, fields: &[usize], lines: &mut Self::Scratch) -> Result<Batch, Fault> {
        lines.clear();
        let mut start = 0;
        while start < block.text.len() {
            let (end, next) = self.line(block.text.as_bytes(), start);
            lines.push((start, end));
            start = next;
        }
        let column = |_| {
            let mut strings = Strings::new(block, lines.len());
            lines.iter().for_each(|&(start, end)| strings.push_span(start, end));
            strings.finish()
        };
        Ok(Batch::from_arrays(fields.iter().map(column), lines.len()))
    }
}
