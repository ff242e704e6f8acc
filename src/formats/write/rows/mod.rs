//! Rows as lines of CSV, JSON or plain text.

mod lines;
mod strings;

use std::slice::from_ref;

use arrow::array::{Array, ArrayRef, AsArray, StringViewArray};
use fearless_simd::Level;
use lines::{Frame, Lines};
use strings::Specials;

use super::pieces::{MAX_SCALE, Pieces, Span};
use crate::config::Config;
use crate::error::{Result, bail};
use crate::functions::datetime::{Zone, require_zone};
use crate::functions::semistructured::{csv, json};
use crate::functions::text::check_printed;
use crate::options::Options;
use crate::types::{Field, Type};
use crate::vector::{Batch, Native, Ordinals, Vector, set_rows, simd_level};

/// Few enough that their text stays in the cache between being written and being put in rows. With a power of two,
/// all columns would compete for the same places in it.
const CHUNK_ROWS: usize = 456;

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
    frame: Frame,
    specials: Specials,
    level: Level,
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
    pieces: Pieces,
    lines: Lines,
    text: String,
}

impl RowEncoder {
    /// `options` are Spark's for writing CSV.
    pub fn csv(fields: &[Field], options: &[(String, String)], config: &Config) -> Result<RowEncoder> {
        let given: Options = options.iter().cloned().collect();
        let escape = [("escape", given.get("quote").unwrap_or("\""))];
        let all = LOSSLESS.into_iter().chain(escape).chain(options.iter().map(|(key, value)| (&**key, &**value)));
        let settings = csv::Settings::new(&all.collect(), &config.time_zone)?;
        let separator = settings.separator.as_bytes();
        let label = |column| if column == 0 { String::new() } else { settings.separator.clone() };
        let labels = (0..fields.len()).map(label).collect();
        let specials = match (separator, settings.quote) {
            (&[separator], Some(quote)) => {
                Specials { quote, escape: settings.escape.unwrap_or(quote), separator, quotes_all: false }
            }
            (_, quote) => Specials { quote: quote.unwrap_or(0), escape: separator[0], separator: 0, quotes_all: false },
        };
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
            label + ":"
        };
        let labels = fields.iter().map(label).collect();
        let specials = Specials { quote: b'"', escape: b'\\', separator: 0, quotes_all: true };
        RowEncoder::new(fields, syntax, options.iter().cloned().collect(), labels, specials, config)
    }

    pub fn text(fields: &[Field], options: &[(String, String)], config: &Config) -> Result<RowEncoder> {
        if !matches!(fields, [only] if only.ty.is_string()) {
            bail!(UNSUPPORTED_DATA_TYPE_FOR_DATASOURCE, "a text file has one column, of type STRING");
        }
        // No byte of UTF-8 has this value.
        let specials = Specials { quote: 0xff, escape: 0xff, separator: 0xff, quotes_all: false };
        RowEncoder::new(fields, Syntax::Text, options.iter().cloned().collect(), vec![String::new()], specials, config)
    }

    fn new(
        fields: &[Field],
        syntax: Syntax,
        options: Options,
        labels: Vec<String>,
        specials: Specials,
        config: &Config,
    ) -> Result<RowEncoder> {
        let is_object = matches!(syntax, Syntax::Json(_));
        let end = [if is_object { "}" } else { "" }, options.get("lineSep").unwrap_or("\n")].concat();
        options.flag("header", true)?;
        Ok(RowEncoder {
            fields: fields.to_vec(),
            zone: options.get("timeZone").map_or(Ok(config.time_zone.clone()), require_zone)?,
            frame: Frame { labels, end, is_object },
            level: simd_level(),
            specials,
            is_usual: true,
            syntax,
            options,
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
            line += &self.frame.end;
        }
        line
    }

    /// A line of UTF-8 for each row.
    pub fn encode<'a>(&self, batches: &[Batch], buffers: &'a mut EncoderBuffers) -> Result<&'a [u8]> {
        let EncoderBuffers { pieces, lines, text } = buffers;
        lines.clear();
        for batch in batches {
            pieces.clear_after(0);
            let columns = || batch.columns.iter().zip(&self.fields);
            let entries = columns().map(|(column, field)| self.entries(column, field, pieces, text));
            let (entries, entry_bytes) = (entries.collect::<Result<Vec<_>>>()?, pieces.used());
            for start in (0..batch.rows).step_by(CHUNK_ROWS) {
                let rows = CHUNK_ROWS.min(batch.rows - start);
                pieces.clear_after(entry_bytes);
                for ((column, field), entries) in columns().zip(&entries) {
                    match (column, &entries[..]) {
                        (_, []) => self.column(&column.slice(start, rows), field, pieces, text)?,
                        (Vector::Coded(coded), _) => {
                            pieces.spans.extend(coded.codes[start..][..rows].iter().map(|&code| entries[code as usize]))
                        }
                        (_, &[only, ..]) => pieces.spans.extend(std::iter::repeat_n(only, rows)),
                    }
                }
                let Some(bytes) = pieces.padded() else {
                    bail!(UNSUPPORTED_FEATURE, "{CHUNK_ROWS} rows take more than 4 GB of text");
                };
                lines.append(&self.frame, bytes, &pieces.spans, rows);
            }
        }
        Ok(lines.as_slice())
    }

    /// The pieces of a constant or of a short dictionary, which serve a whole batch. Other columns have none.
    fn entries(&self, column: &Vector, field: &Field, pieces: &mut Pieces, text: &mut String) -> Result<Vec<Span>> {
        let values = match column {
            Vector::Constant { value, .. } => value,
            Vector::Coded(coded) if coded.values.len() < coded.codes.len() => &coded.values,
            _ => return Ok(Vec::new()),
        };
        self.column(&values.clone().into(), field, pieces, text)?;
        Ok(pieces.spans.drain(..).collect())
    }

    /// Adds a piece for each row. `text` is room to work in.
    fn column(&self, column: &Vector, field: &Field, pieces: &mut Pieces, text: &mut String) -> Result<()> {
        let first = pieces.spans.len();
        match column.to_narrow().filter(|narrow| self.is_usual && narrow.scale <= MAX_SCALE) {
            Some(narrow) => pieces.numbers(&narrow.values, narrow.scale),
            None if self.is_usual
                && field.ty.is_integer()
                && let Some(integers) = Ordinals::of(column) =>
            {
                pieces.numbers(&integers.values, 0)
            }
            None => self.values(&column.to_array()?, field, pieces, text)?,
        }
        if let Some(nulls) = column.nulls() {
            let null = self.null(pieces, text);
            set_rows(&!nulls.inner()).into_iter().for_each(|row| pieces.spans[first + row as usize] = null);
        }
        Ok(())
    }

    fn null(&self, pieces: &mut Pieces, text: &mut String) -> Span {
        text.clear();
        match (&self.syntax, self.options.get("nullValue")) {
            (Syntax::Json(_), _) if self.options.flag("ignoreNullFields", true).is_ok_and(|it| it) => {}
            (Syntax::Json(_), _) => *text += "null",
            (Syntax::Csv(settings), Some(null)) if !null.is_empty() => csv::write_cell(null, settings, text),
            // Readers skip a blank line.
            (Syntax::Csv(settings), _) if self.fields.len() == 1 => csv::write_cell("", settings, text),
            _ => {}
        }
        pieces.text(text)
    }

    /// What it writes for NULLs is not used.
    fn values(&self, array: &ArrayRef, field: &Field, pieces: &mut Pieces, text: &mut String) -> Result<()> {
        let quotes = usize::from(self.frame.is_object);
        let has = |option| self.options.get(option).is_some();
        match field.ty {
            _ if !self.is_usual => self.any_values(array, field, pieces, text)?,
            Type::String => self.strings(array.as_string_view(), pieces, text),
            Type::Boolean => {
                let words = ["false", "true"].map(|word| pieces.text(word));
                pieces.spans.extend(array.as_boolean().values().iter().map(|value| words[usize::from(value)]));
            }
            Type::Double if quotes == 0 || f64::values(array).iter().all(|value| value.is_finite()) => {
                pieces.doubles(f64::values(array))
            }
            Type::Date if !has("dateFormat") => pieces.dates(i32::values(array), quotes),
            Type::Timestamp | Type::TimestampNtz if !has("timestampFormat") && !has("timestampNTZFormat") => {
                let zone = (field.ty == Type::Timestamp).then(|| Zone::new(&self.zone));
                pieces.timestamps(i64::values(array), zone.as_ref(), quotes);
            }
            _ => self.any_values(array, field, pieces, text)?,
        }
        Ok(())
    }

    fn any_values(&self, array: &ArrayRef, field: &Field, pieces: &mut Pieces, text: &mut String) -> Result<()> {
        let print = match &self.syntax {
            Syntax::Csv(settings) => csv::writer(from_ref(array), from_ref(field), settings),
            Syntax::Json(settings) => json::writer(array, &field.ty, settings),
            Syntax::Text => Box::new(|row, out: &mut String| out.push_str(array.as_string_view().value(row))),
        };
        for row in 0..array.len() {
            text.clear();
            print(row, text);
            check_printed(&field.ty, text.len())?;
            let span = pieces.text(text);
            pieces.spans.push(span);
        }
        Ok(())
    }

    fn strings(&self, array: &StringViewArray, pieces: &mut Pieces, text: &mut String) {
        let (first, empty) = (pieces.spans.len(), self.string("", pieces, text));
        let mut unusual = strings::copy(self.level, array, self.specials, empty, pieces);
        if self.fields.len() == 1 {
            unusual.extend((0..array.len()).filter(|&row| array.value(row).starts_with(' ')));
        }
        for row in unusual {
            pieces.spans[first + row] = self.string(array.value(row), pieces, text);
        }
    }

    fn string(&self, value: &str, pieces: &mut Pieces, text: &mut String) -> Span {
        text.clear();
        let is_blank_line = self.fields.len() == 1 && !value.is_empty() && value.trim_ascii().is_empty();
        match &self.syntax {
            Syntax::Csv(csv::Settings { quote: Some(quote), .. }) if is_blank_line => {
                *text = format!("{0}{value}{0}", char::from(*quote));
            }
            Syntax::Csv(settings) => csv::write_cell(value, settings, text),
            Syntax::Json(_) => json::write_string(value, text),
            Syntax::Text => *text += value,
        }
        pieces.text(text)
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use super::*;
    use crate::vector::testing::{TYPES, random_column, simd_levels};

    /// Of all lengths around those of vectors, and with few special characters, so that each may be the only one.
    fn strings(random: &mut fastrand::Rng, rows: usize) -> Vector {
        let mut string = || {
            let mut text = "é".repeat(random.usize(..2)) + &"x".repeat(random.usize(..150) >> random.u32(..6));
            for _ in 0..random.usize(..3) {
                let at = text.floor_char_boundary(random.usize(..=text.len()));
                text.insert(at, random.choice([',', ',', ';', '"', '\'', '\\', '\n', '\t', '\0', ' ']).unwrap());
            }
            (random.u8(..9) > 0).then_some(text)
        };
        Vector::Flat(Arc::new((0..rows).map(|_| string()).collect::<StringViewArray>()))
    }

    #[test]
    fn every_level_writes_what_the_plain_path_does() {
        let (mut random, config) = (fastrand::Rng::with_seed(1), Config::default());
        let types: Vec<_> = TYPES.iter().filter(|ty| !ty.is_nested() && !ty.to_arrow().is_temporal()).collect();
        let choices =
            [("sep", ";;"), ("sep", "\t"), ("quote", "'"), ("quote", ""), ("escape", "\\"), ("emptyValue", "")];
        for round in 0..120 {
            let (rows, ty) = (random.choice([1, 9, CHUNK_ROWS + 30]).unwrap(), types[round % types.len()]);
            let fields = [Field::new("n".repeat(random.usize(1..50)), ty.clone()), Field::new("text", Type::String)];
            let batch = [Batch::new(vec![random_column(&mut random, ty, rows), strings(&mut random, rows)], rows)];
            let flat = [Batch::from_arrays(batch[0].to_arrays().unwrap(), rows)];
            let options = choices.iter().filter(|_| random.u8(..4) == 0);
            let options: Vec<_> = options.map(|(key, value)| (key.to_string(), value.to_string())).collect();
            for new in [RowEncoder::csv, RowEncoder::json] {
                let encode = |is_usual, level| {
                    let batch = if is_usual { &batch } else { &flat };
                    let encoder = RowEncoder { is_usual, level, ..new(&fields, &options, &config).unwrap() };
                    String::from_utf8(encoder.encode(batch, &mut Default::default()).unwrap().to_vec()).unwrap()
                };
                let expected = encode(false, simd_level());
                for level in simd_levels() {
                    assert_eq!(encode(true, level), expected, "{options:?}");
                }
            }
        }
    }
}
