//! Rows as lines of CSV, JSON or plain text.

use std::slice::from_ref;

use arrow::array::{Array, ArrayRef, AsArray, StringViewArray};

use super::pieces::{Pieces, SLACK};
use crate::config::Config;
use crate::error::{Result, bail};
use crate::functions::datetime::{Zone, require_zone};
use crate::functions::semistructured::{Options, csv, json};
use crate::types::{Field, Type};
use crate::vector::{Batch, Native, Vector};

/// Few enough that their text stays in the cache between being written and being put in rows.
const CHUNK_ROWS: usize = 1024;

/// Spark's own defaults would drop spaces and microseconds, and escape quotes in a way that few programs read.
const LOSSLESS: [(&str, &str); 4] = [
    ("ignoreLeadingWhiteSpace", "false"),
    ("ignoreTrailingWhiteSpace", "false"),
    ("timestampFormat", "yyyy-MM-dd'T'HH:mm:ss.SSSSSSXXX"),
    ("timestampNTZFormat", "yyyy-MM-dd'T'HH:mm:ss.SSSSSS"),
];

/// Turns batches into text. Workers can share one.
pub struct RowEncoder {
    fields: Vec<Field>,
    syntax: Syntax,
    options: Options,
    zone: jiff::tz::TimeZone,
    /// What comes before each column's value, with slack after it.
    labels: Vec<Vec<u8>>,
    line_end: String,
    /// The bytes, besides control characters, for which a string may need quotes or escapes.
    specials: [u8; 2],
    /// Whether numbers, dates and plain strings are written in the usual way.
    is_usual: bool,
}

enum Syntax {
    Csv(csv::Settings),
    Json(json::Settings),
    Text,
}

/// The memory that one worker uses again for each batch.
#[derive(Default)]
pub struct EncoderBuffers {
    values: Pieces,
    /// For each column and row, the start and length of the value's text.
    spans: Vec<(u32, u32)>,
    lines: Pieces,
    text: String,
}

/// The start of a value that is left out with its label.
const OMITTED: u32 = u32::MAX;

impl RowEncoder {
    /// `options` are Spark's for writing CSV.
    pub fn csv(fields: &[Field], options: &[(String, String)], config: &Config) -> Result<RowEncoder> {
        let given: Options = options.iter().cloned().collect();
        let escape = [("escape", given.get("quote").unwrap_or("\""))];
        let all = LOSSLESS.into_iter().chain(escape).chain(options.iter().map(|(key, value)| (&**key, &**value)));
        let settings = csv::Settings::new(&all.collect(), &config.time_zone)?;
        let separator = settings.separator.as_bytes();
        let labels =
            (0..fields.len()).map(|column| if column == 0 { Vec::new() } else { separator.to_vec() }).collect();
        let specials = [separator[0], settings.quote.unwrap_or(b'"')];
        let mut is_usual = !separator.iter().any(|byte| byte.is_ascii_alphanumeric() || b"+-.:".contains(byte));
        for key in ["quoteAll", "ignoreLeadingWhiteSpace", "ignoreTrailingWhiteSpace"] {
            is_usual &= !given.flag(key, false)?;
        }
        RowEncoder::new(fields, Syntax::Csv(settings), given, labels, specials, config)
            .map(|it| RowEncoder { is_usual, ..it })
    }

    /// `options` are Spark's for writing JSON Lines.
    pub fn json(fields: &[Field], options: &[(String, String)], config: &Config) -> Result<RowEncoder> {
        let all = LOSSLESS.into_iter().chain(options.iter().map(|(key, value)| (&**key, &**value)));
        let syntax = Syntax::Json(json::Settings::new(&all.collect(), &config.time_zone)?);
        let label = |field: &Field| {
            let mut label = String::from(",");
            json::write_string(&field.name, &mut label);
            (label + ":").into_bytes()
        };
        let labels = fields.iter().map(label).collect();
        RowEncoder::new(fields, syntax, options.iter().cloned().collect(), labels, [b'"', b'\\'], config)
    }

    pub fn text(fields: &[Field], options: &[(String, String)], config: &Config) -> Result<RowEncoder> {
        if !matches!(fields, [only] if only.ty.is_string()) {
            bail!(UNSUPPORTED_DATA_TYPE_FOR_DATASOURCE, "a text file has one column, of type STRING");
        }
        RowEncoder::new(fields, Syntax::Text, options.iter().cloned().collect(), vec![Vec::new()], [0; 2], config)
    }

    fn new(
        fields: &[Field],
        syntax: Syntax,
        options: Options,
        mut labels: Vec<Vec<u8>>,
        specials: [u8; 2],
        config: &Config,
    ) -> Result<RowEncoder> {
        labels.iter_mut().for_each(|label| label.extend([0; SLACK]));
        options.flag("header", true)?;
        Ok(RowEncoder {
            fields: fields.to_vec(),
            zone: options.get("timeZone").map_or(Ok(config.time_zone.clone()), require_zone)?,
            line_end: options.get("lineSep").unwrap_or("\n").to_string(),
            specials,
            is_usual: true,
            syntax,
            options,
            labels,
        })
    }

    /// What starts a file: for CSV the names, unless the option `header` is false.
    pub fn header(&self) -> String {
        let mut line = String::new();
        if let (Syntax::Csv(settings), Ok(true)) = (&self.syntax, self.options.flag("header", true)) {
            for (column, field) in self.fields.iter().enumerate() {
                line.extend((column > 0).then_some(settings.separator.as_str()));
                csv::write_cell(&field.name, settings, &mut line);
            }
            line += &self.line_end;
        }
        line
    }

    /// A line of UTF-8 for each row.
    pub fn encode<'a>(&self, batches: &[Batch], buffers: &'a mut EncoderBuffers) -> Result<&'a [u8]> {
        buffers.lines.clear();
        for chunk in batches.iter().flat_map(|batch| batch.chunks(CHUNK_ROWS)) {
            buffers.values.clear();
            buffers.spans.clear();
            for (column, field) in chunk.columns.iter().zip(&self.fields) {
                self.column(column, field, buffers)?;
            }
            if buffers.values.len() >= OMITTED as usize {
                bail!(UNSUPPORTED_FEATURE, "{CHUNK_ROWS} rows take more than 4 GB of text");
            }
            self.lines(chunk.rows, buffers);
        }
        Ok(buffers.lines.as_slice())
    }

    fn lines(&self, rows: usize, buffers: &mut EncoderBuffers) {
        let (values, mut lines) = (buffers.values.padded(), std::mem::take(&mut buffers.lines));
        let is_json = matches!(self.syntax, Syntax::Json(_));
        let end = [if is_json { "}" } else { "" }.as_bytes(), self.line_end.as_bytes(), &[0; SLACK]].concat();
        for row in 0..rows {
            let first = lines.len();
            for (label, spans) in self.labels.iter().zip(buffers.spans.chunks_exact(rows)) {
                let (start, length) = spans[row];
                if start != OMITTED {
                    lines.push_padded(label, label.len() - SLACK);
                    lines.push_padded(&values[start as usize..], length as usize);
                }
            }
            if is_json {
                lines.push_word([b','], usize::from(lines.len() == first));
                lines.as_mut_slice()[first] = b'{';
            }
            lines.push_padded(&end, end.len() - SLACK);
        }
        buffers.lines = lines;
    }

    /// Appends the spans of a column.
    fn column(&self, column: &Vector, field: &Field, buffers: &mut EncoderBuffers) -> Result<()> {
        let first = buffers.spans.len();
        match column {
            Vector::Constant { value, rows } => {
                self.column(&value.clone().into(), field, buffers)?;
                buffers.spans.resize(first + rows, buffers.spans[first]);
                return Ok(());
            }
            Vector::Coded(coded) if coded.values.len() < coded.codes.len() => {
                self.column(&coded.values.clone().into(), field, buffers)?;
                let entries = buffers.spans.split_off(first);
                buffers.spans.extend(coded.codes.iter().map(|&code| entries[code as usize]));
                return Ok(());
            }
            _ => {}
        }
        match column.to_narrow().filter(|narrow| self.is_usual && (1..=6).contains(&narrow.scale)) {
            // A constant divisor is much quicker.
            Some(narrow) if narrow.scale == 2 => {
                buffers.each(&narrow.values, |out, digits| out.decimal(digits, 2, 100))
            }
            Some(narrow) => {
                let (scale, unit) = (narrow.scale.into(), 10u64.pow(narrow.scale.into()));
                buffers.each(&narrow.values, |out, digits| out.decimal(digits, scale, unit));
            }
            None => self.values(&column.to_array()?, field, buffers),
        }
        if let Some(nulls) = column.nulls() {
            let null = self.null(buffers);
            (!nulls.inner()).set_indices().for_each(|row| buffers.spans[first + row] = null);
        }
        Ok(())
    }

    fn null(&self, buffers: &mut EncoderBuffers) -> (u32, u32) {
        let start = buffers.values.len();
        buffers.text.clear();
        match (&self.syntax, self.options.get("nullValue")) {
            (Syntax::Json(_), _) if self.options.flag("ignoreNullFields", true).is_ok_and(|it| it) => {
                return (OMITTED, 0);
            }
            (Syntax::Json(_), _) => buffers.text += "null",
            (Syntax::Csv(settings), Some(null)) if !null.is_empty() => {
                csv::write_cell(null, settings, &mut buffers.text)
            }
            // Readers skip a blank line.
            (Syntax::Csv(settings), _) if self.fields.len() == 1 => csv::write_cell("", settings, &mut buffers.text),
            _ => {}
        }
        buffers.values.push(buffers.text.as_bytes());
        (start as u32, buffers.text.len() as u32)
    }

    /// What it writes for NULLs is not used.
    fn values(&self, array: &ArrayRef, field: &Field, buffers: &mut EncoderBuffers) {
        let quotes = usize::from(matches!(self.syntax, Syntax::Json(_)));
        let has = |option| self.options.get(option).is_some();
        match field.ty {
            _ if !self.is_usual => self.any_values(array, field, buffers),
            Type::String => self.strings(array.as_string_view(), buffers),
            Type::Boolean => {
                let values: Vec<bool> = array.as_boolean().values().iter().collect();
                buffers.each(&values, |out, value| {
                    out.push_word([*b"false", *b"true "][usize::from(value)], 5 - usize::from(value))
                });
            }
            Type::Int => buffers.each(i32::values(array), |out, value| out.integer(value.into())),
            Type::BigInt => buffers.each(i64::values(array), Pieces::integer),
            Type::Double if quotes == 0 || f64::values(array).iter().all(|value| value.is_finite()) => {
                let mut scratch = String::new();
                buffers.each(f64::values(array), |out, value| out.double(value, &mut scratch));
            }
            Type::Date if !has("dateFormat") => buffers.each(i32::values(array), |out, days| {
                out.push_word([b'"'], quotes);
                out.date(days);
                out.push_word([b'"'], quotes);
            }),
            Type::Timestamp | Type::TimestampNtz if !has("timestampFormat") && !has("timestampNTZFormat") => {
                let zone = (field.ty == Type::Timestamp).then(|| Zone::new(&self.zone));
                buffers.each(i64::values(array), |out, micros| {
                    out.push_word([b'"'], quotes);
                    out.timestamp(micros, zone.as_ref());
                    out.push_word([b'"'], quotes);
                });
            }
            _ => self.any_values(array, field, buffers),
        }
    }

    fn any_values(&self, array: &ArrayRef, field: &Field, buffers: &mut EncoderBuffers) {
        let print = match &self.syntax {
            Syntax::Csv(settings) => csv::writer(from_ref(array), from_ref(field), settings),
            Syntax::Json(settings) => json::writer(array, &field.ty, settings),
            Syntax::Text => Box::new(|row, out: &mut String| out.push_str(array.as_string_view().value(row))),
        };
        for row in 0..array.len() {
            buffers.text.clear();
            print(row, &mut buffers.text);
            buffers.spans.push((buffers.values.len() as u32, buffers.text.len() as u32));
            buffers.values.push(buffers.text.as_bytes());
        }
    }

    fn strings(&self, array: &StringViewArray, buffers: &mut EncoderBuffers) {
        let quotes = usize::from(matches!(self.syntax, Syntax::Json(_)));
        let EncoderBuffers { values, spans, text, .. } = buffers;
        let (first_span, first_byte) = (spans.len(), values.len());
        for (row, &view) in array.views().iter().enumerate() {
            let (start, length) = (values.len(), view as u32 as usize);
            values.push_word([b' '], quotes);
            if length <= 12 {
                values.push_word((view >> 32).to_le_bytes(), length);
            } else {
                values.push(array.value(row).as_bytes());
            }
            values.push_word([b' '], quotes);
            spans.push((start as u32, (length + 2 * quotes) as u32));
        }
        // One pass over all the bytes usually shows that no value needs a closer look.
        let [a, b] = self.specials;
        let is_special = |byte: u8| (byte < 0x20) | (byte == a) | (byte == b);
        let has_special = |bytes: &[u8]| bytes.iter().fold(false, |found, &byte| found | is_special(byte));
        let any_special = has_special(&values.as_slice()[first_byte..]);
        let is_alone = self.fields.len() == 1;
        for (row, span) in spans[first_span..].iter_mut().enumerate() {
            let bytes = &mut values.as_mut_slice()[span.0 as usize..][..span.1 as usize];
            let is_blank = bytes.is_empty() || (is_alone && quotes == 0 && bytes.trim_ascii().is_empty());
            let needs_care = is_blank || (any_special && has_special(bytes));
            if !needs_care {
                if let (1, [first, .., last]) = (quotes, bytes) {
                    (*first, *last) = (b'"', b'"');
                }
                continue;
            }
            text.clear();
            match (&self.syntax, array.value(row)) {
                (Syntax::Csv(csv::Settings { quote: Some(quote), .. }), spaces) if is_blank && !spaces.is_empty() => {
                    *text = format!("{0}{spaces}{0}", char::from(*quote));
                }
                (Syntax::Csv(settings), value) => csv::write_cell(value, settings, text),
                (Syntax::Json(_), value) => json::write_string(value, text),
                (Syntax::Text, _) => continue,
            }
            *span = (values.len() as u32, text.len() as u32);
            values.push(text.as_bytes());
        }
    }
}

impl EncoderBuffers {
    #[inline(never)]
    fn each<T: Copy>(&mut self, values: &[T], mut write: impl FnMut(&mut Pieces, T)) {
        // As a local, its length stays in a register.
        let mut pieces = std::mem::take(&mut self.values);
        self.spans.extend(values.iter().map(|&value| {
            let start = pieces.len();
            write(&mut pieces, value);
            (start as u32, (pieces.len() - start) as u32)
        }));
        self.values = pieces;
    }
}
