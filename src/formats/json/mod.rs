//! Reading JSON: objects one after another, on a line each or not, or an array of them.

mod brackets;
mod values;
mod walk;

use brackets::whole_objects;
use values::Values;
use walk::Walker;

use super::conform;
use super::records::{Block, Fault, RecordFormat, Recovery, excerpt, line_end};
use crate::config::{Config, Inference};
use crate::error::{Result, bail};
use crate::functions::semistructured::json::{Decoder, Inferred, Parser, Settings};
use crate::options::Options;
use crate::types::{Field, Type};
use crate::vector::{Batch, Vector, simd_level};

#[rustfmt::skip]
pub const OPTIONS: &[&str] = &[
    "primitivesAsString", "prefersDecimal", "inferTimestamp", "dropFieldIfAllNull", "allowComments",
    "allowUnquotedFieldNames", "allowSingleQuotes", "allowNumericLeadingZeros", "allowNonNumericNumbers",
    "allowBackslashEscapingAnyCharacter", "allowUnquotedControlChars", "dateFormat", "timestampFormat",
    "timestampNTZFormat", "timeFormat", "timeZone", "locale", "mode", "columnNameOfCorruptRecord", "lineSep",
    // What these allow in Spark is always allowed.
    "multiLine", "samplingRatio",
];

/// It starts each record in RFC 7464.
const RECORD_SEPARATOR: u8 = 0x1e;

pub struct Json {
    settings: Settings,
    recovery: Recovery,
    fields: Option<Vec<Field>>,
    /// If the fields come from a sample, each key that it had, with just what it showed: VOID if only NULL.
    sampled: Option<Vec<Field>>,
}

pub struct Layout {
    is_array: bool,
}

#[derive(Default)]
pub struct Scratch {
    walker: Option<Walker>,
    /// The place of each record.
    records: Vec<(usize, usize)>,
}

impl Json {
    pub fn new(options: &Options, schema: Option<Vec<Field>>, config: &Config) -> Result<Json> {
        options.require("lineSep", &["\n", "\r\n", "\r"])?;
        let mut settings = Settings::new(options, &config.time_zone)?;
        settings.keeps_digits = schema.is_none();
        settings.formats.check_readable()?;
        if let Some(field) = schema.iter().flatten().find(|field| !Decoder::reads(&field.ty)) {
            bail!(UNSUPPORTED_DATA_TYPE_FOR_DATASOURCE, "JSON cannot hold `{}`, of type {}", field.name, field.ty);
        }
        Ok(Json { settings, recovery: Recovery::new(options, schema.as_deref())?, fields: schema, sampled: None })
    }

    /// Passes what stands between records.
    #[inline]
    fn next_record(&self, layout: &Layout, text: &str, mut at: usize) -> Option<usize> {
        loop {
            match *text.as_bytes().get(at)? {
                b'{' => return Some(at),
                b' ' | b'\t' | b'\r' | b'\n' | b',' | RECORD_SEPARATOR => at += 1,
                b'[' | b']' if layout.is_array => at += 1,
                _ => {
                    let mut comments = Parser::new(&text[at..], self.settings.syntax);
                    comments.peek();
                    match comments.position() {
                        0 => return Some(at),
                        length => at += length,
                    }
                }
            }
        }
    }

    fn walker(&self, fields: &[usize]) -> Walker {
        let known = self.sampled.as_deref().unwrap_or(self.fields());
        let wanted = fields.iter().enumerate().map(|(slot, &field)| (self.fields()[field].name.clone(), slot));
        let slots = known.iter().map(|field| (field.name.clone(), fields.len())).chain(wanted).collect();
        Walker::new(self.settings.syntax, slots, fields.len() + 1)
    }

    fn column(&self, values: &Values, field: &Field, malformed: &mut Vec<u32>) -> Result<Vector, Fault> {
        if let Some(column) = values.read_quickly(&field.ty) {
            return Ok(column.into());
        }
        let sampled = self.sampled.iter().flatten().find(|sampled| sampled.name == field.name);
        let decoder = values.read(&sampled.unwrap_or(field).ty, |row| {
            let fault = || Fault::misfit(values.value(row).0, values.value(row).1, field);
            if sampled.is_some() { Err(fault()) } else { self.recovery.note(malformed, row, fault) }
        })?;
        if sampled.is_some() && decoder.has_skipped_key() {
            return Err(Fault::contradiction(0, format!("a key within `{}` is new", field.name)));
        }
        Ok(conform(&decoder.finish()?, &field.ty)?.into())
    }

    /// Says what is wrong with the record at `start`, and where.
    fn diagnose(&self, text: &str, start: usize) -> Fault {
        let mut parser = Parser::new(&text[start..], self.settings.syntax);
        if parser.skip().is_ok() {
            return Fault::malformed(start, format!("a record must be an object, not `{}`", excerpt(&text[start..])));
        }
        if let Some(fault) = parser.excess_depth() {
            return Fault::malformed(start, fault);
        }
        let stop = text.floor_char_boundary(start + parser.position());
        // A record that is cut off is noticed only in the next.
        let is_cut_off = text[stop..].trim_ascii().is_empty() || text[..stop].ends_with('\n');
        let place = if is_cut_off { text[..stop].trim_ascii_end().len().max(start) } else { stop };
        let line = text[..place].rfind(['\n', '\r']).map_or(0, |before| before + 1);
        let shown = text.ceil_char_boundary(line.max(place.saturating_sub(30)));
        let shown = excerpt(&text[shown..line_end(text.as_bytes(), shown)]);
        let is_comment = !self.settings.syntax.comments && text[stop..].starts_with('/');
        let advice = if is_comment { "`allowComments` passes comments" } else { "`mode` can skip such records" };
        Fault::malformed(place, format!("this is not valid JSON: `{shown}`; the option {advice}"))
    }
}

impl RecordFormat for Json {
    const NAME: &'static str = "json";
    type Layout = Layout;
    type Evidence = Inferred;
    type Scratch = Scratch;

    fn layout(&self, head: &[u8], _: bool) -> Result<(Layout, usize), Fault> {
        if head.iter().take(2).any(|&byte| byte == 0) {
            return Err(Fault::malformed(0, "this is binary data, or text that needs the option `encoding`"));
        }
        let head = head.trim_ascii_start();
        let examined = if head.starts_with(b"/") { head } else { &head[..head.len().min(1)] };
        let start = examined.utf8_chunks().next().map_or("", |chunk| chunk.valid());
        Ok((Layout { is_array: Parser::new(start, self.settings.syntax).peek() == Some(b'[') }, 0))
    }

    fn cut(&self, layout: &Layout, bytes: &[u8]) -> usize {
        // No value holds two objects with nothing but a line break between them.
        let parts_records =
            |&at: &usize| bytes[at + 1..].starts_with(b"{") && bytes[..at].trim_ascii_end().ends_with(b"}");
        let by_lines = || memchr::memrchr2_iter(b'\n', b'\r', bytes).find(parts_records).map(|at| at + 1);
        (!layout.is_array)
            .then(by_lines)
            .flatten()
            .unwrap_or_else(|| whole_objects(bytes, self.settings.syntax.comments))
    }

    fn is_filler(bytes: &[u8]) -> bool {
        bytes.iter().all(|byte| byte.is_ascii_whitespace() || b",[".contains(byte))
    }

    fn learned(&self) -> postcard::Result<Vec<u8>> {
        postcard::to_stdvec(&(&self.fields, &self.sampled))
    }

    fn learn(&mut self, learned: &[u8]) -> postcard::Result<()> {
        (self.fields, self.sampled) = postcard::from_bytes(learned)?;
        Ok(())
    }

    fn infers(&self) -> bool {
        self.fields.is_none()
    }

    fn needs_all_records(inference: Inference) -> bool {
        inference != Inference::Sample
    }

    fn observe(&self, layout: &Layout, block: &Block, _: &mut Scratch, inferred: &mut Inferred) {
        let (text, syntax, mut at) = (block.text, self.settings.syntax, 0);
        // An excerpt of indented text may start at a nested object.
        if block.is_excerpt && (layout.is_array || !text.contains("}\n{") && !text.contains("}\r\n{")) {
            return;
        }
        if block.is_excerpt {
            at = text.find("}\n{").or_else(|| text.find("}\r\n{")).map_or(0, |end| end + 1);
        }
        while let Some(start) = self.next_record(layout, text, at) {
            let parser = || Parser::new(&text[start..], syntax);
            let (is_lenient, mut reader) = (!self.recovery.fails_fast() || block.is_excerpt, parser());
            let is_object = text[start..].starts_with('{') && (!is_lenient || parser().skip().is_ok());
            at = if is_object && inferred.add(&mut reader, &self.settings).is_ok() {
                start + reader.position()
            } else if block.is_excerpt {
                return;
            } else {
                line_end(text.as_bytes(), start)
            };
        }
    }

    fn conclude(&mut self, evidence: Vec<Inferred>, is_guess: bool) -> Result<bool> {
        let mut inferred = Inferred::Object(Default::default());
        evidence.into_iter().for_each(|other| inferred.merge(other));
        let fields = |ty| if let Type::Struct(fields) = ty { fields.to_vec() } else { Vec::new() };
        self.fields = Some(fields(inferred.finish(&self.settings)));
        self.sampled = is_guess.then(|| fields(as_shown(&inferred)));
        Ok(true)
    }

    fn fields(&self) -> &[Field] {
        self.fields.as_deref().unwrap_or_default()
    }

    fn decode(&self, layout: &Layout, block: &Block, fields: &[usize], scratch: &mut Scratch) -> Result<Batch, Fault> {
        let (walker, records) = (scratch.walker.get_or_insert_with(|| self.walker(fields)), &mut scratch.records);
        let (text, level, mut malformed, mut at) = (block.text, simd_level(), Vec::new(), 0);
        walker.spans.clear();
        records.clear();
        while let Some(start) = self.next_record(layout, text, at) {
            at = match walker.record(level, block, start) {
                Ok(end) => end,
                Err(_) => {
                    self.recovery.note(&mut malformed, records.len(), || self.diagnose(text, start))?;
                    line_end(text.as_bytes(), start)
                }
            };
            records.push((start, at));
        }
        if layout.is_array && block.is_last && self.recovery.fails_fast() && !text[at..].contains(']') {
            return Err(Fault::malformed(at, "the array is not closed, so the file may be cut off"));
        }
        if let Some((key, place)) = walker.unknown_key.take().filter(|_| self.sampled.is_some() && !fields.is_empty()) {
            return Err(Fault::contradiction(place, format!("the key `{key}` is new")));
        }
        let column = |(slot, &field): (usize, &usize)| {
            let slot = fields.iter().rposition(|&other| other == field).unwrap_or(slot);
            let values = Values { block, walker, slot, settings: &self.settings };
            let is_data = Some(field) != self.recovery.corrupt_field;
            is_data.then(|| self.column(&values, &self.fields()[field], &mut malformed)).transpose()
        };
        let columns = fields.iter().enumerate().map(column).collect::<Result<_, _>>()?;
        Ok(self.recovery.finish(columns, records.len(), malformed, |row| &text[records[row].0..records[row].1])?)
    }
}

/// The type that holds the values seen and no others.
fn as_shown(inferred: &Inferred) -> Type {
    match inferred {
        Inferred::Leaf(ty) | Inferred::Digits(ty) => ty.clone(),
        Inferred::Array(element) => Type::array(as_shown(element)),
        Inferred::Object(fields) => {
            Type::Struct(fields.iter().map(|(name, it)| Field::new(name, as_shown(it))).collect())
        }
    }
}
