//! Reading CSV, TSV and their kin.

mod dialect;
mod evidence;
mod findings;
mod footer;
mod grid;
mod heading;
mod layout;
mod spelling;
mod values;

use std::sync::Arc;

use dialect::Dialect;
use evidence::{Evidence, Habits, Judge, Reading};
use findings::{Finding, Findings};
use grid::Grid;
use hashbrown::HashMap;
use layout::{Given, Layout};
use serde::{Deserialize, Serialize};
use spelling::{Notation, Order};
use values::Values;

use super::records::{Block, Fault, HEAD_BYTES, Inputs, RecordFormat, Recovery};
use crate::config::Config;
use crate::error::{Result, bail, error};
use crate::functions::datetime::{Zone, require_zone};
use crate::functions::semistructured::csv::{Cells, Settings};
use crate::options::Options;
use crate::types::{Field, Scalar, Type};
use crate::vector::{Batch, Vector};

#[rustfmt::skip]
pub const OPTIONS: &[&str] = &[
    "sep", "delimiter", "quote", "escape", "comment", "header", "skipRows", "inferSchema", "preferDate",
    "enforceSchema", "ignoreLeadingWhiteSpace", "ignoreTrailingWhiteSpace", "nullValue", "emptyValue", "nanValue",
    "positiveInf", "negativeInf", "dateFormat", "timestampFormat", "timestampNTZFormat", "timeFormat", "timeZone",
    "locale", "mode", "columnNameOfCorruptRecord", "lineSep", "unescapedQuoteHandling",
    // What these allow in Spark is always allowed.
    "multiLine", "samplingRatio", "maxColumns", "maxCharsPerColumn",
];

pub struct Csv {
    given: Given,
    /// The first file that has rows. Others that start with the same bytes need no detection.
    first: Option<(Arc<Layout>, Vec<u8>)>,
    /// Whether the files may come from a spreadsheet, and nothing says that they must be read to the letter.
    may_be_sheet: bool,
    options: Options,
    settings: Settings,
    zone: jiff::tz::TimeZone,
    words: Vec<(String, f64)>,
    recovery: Recovery,
    /// The evidence of a column without values.
    no_evidence: Evidence,
    fields: Vec<Field>,
    schema: Schema,
}

#[derive(Serialize, Deserialize)]
enum Schema {
    Unknown,
    /// The columns of each file are taken in order.
    Declared,
    /// They match by name.
    Inferred {
        columns: Vec<(Reading, Evidence)>,
        habits: Habits,
        is_guess: bool,
    },
}

#[derive(Default)]
pub struct Scratch {
    grid: Grid,
    /// For the file of the last block, where each field of the table is.
    positions: Option<(Arc<Layout>, Vec<Option<usize>>)>,
}

impl Csv {
    /// `separator` is the one that the name of the files suggests.
    pub fn new(
        inputs: &Inputs,
        separator: u8,
        options: Options,
        schema: Option<Vec<Field>>,
        config: &Config,
    ) -> Result<Csv> {
        options.require("lineSep", &["\n", "\r\n", "\r"])?;
        let settings = Settings::new(&options, &config.time_zone)?;
        settings.formats.check_readable()?;
        if let Some(field) = schema.iter().flatten().find(|field| !Cells::reads(&field.ty)) {
            bail!(UNSUPPORTED_DATA_TYPE_FOR_DATASOURCE, "CSV cannot hold `{}`, of type {}", field.name, field.ty);
        }
        let has = |key| options.get(key).is_some();
        let flag = |key| options.get(key).map(|_| options.flag(key, false)).transpose();
        let trims = [flag("ignoreLeadingWhiteSpace")?, flag("ignoreTrailingWhiteSpace")?];
        let has_separator = has("sep") || has("delimiter");
        let dialect = Dialect {
            separator: if has_separator { settings.separator.clone().into() } else { vec![separator] },
            quote: settings.quote,
            escape: settings.escape.filter(|_| has("escape") && settings.escape != settings.quote),
            comment: options.character("comment", None)?,
            trims: trims.map(|trims| trims == Some(true)),
        };
        if dialect.separator.iter().any(|&byte| byte == b'\n' || byte == b'\r' || Some(byte) == dialect.quote) {
            bail!(INVALID_OPTIONS, "the option `sep` cannot hold a line break or the quote");
        }
        let count =
            |text: &str| text.parse().map_err(|_| error!(INVALID_OPTIONS, "`skipRows` must be a number of lines"));
        let recovery = Recovery::new(&options, schema.as_deref())?;
        let in_files =
            |(index, field): (usize, &Field)| (Some(index) != recovery.corrupt_field).then(|| field.name.clone());
        let given = Given {
            dialect,
            has_separator,
            has_escape: has("escape"),
            has_trims: trims != [None; 2],
            header: flag("header")?,
            skip_rows: options.get("skipRows").map(count).transpose()?,
            names: schema.as_ref().map(|fields| fields.iter().enumerate().filter_map(in_files).collect()),
            checks_names: !options.flag("enforceSchema", true)?,
        };
        let words = [("nanValue", f64::NAN), ("positiveInf", f64::INFINITY), ("negativeInf", f64::NEG_INFINITY)];
        let patterns = [has("dateFormat"), has("timestampFormat")];
        let mut csv = Csv {
            given,
            first: None,
            may_be_sheet: !has("header") && inputs.files.iter().all(|file| !file.is_compressed()),
            zone: options.get("timeZone").map_or(Ok(config.time_zone.clone()), require_zone)?,
            words: words.iter().filter_map(|&(key, value)| Some((options.get(key)?.to_string(), value))).collect(),
            no_evidence: Evidence::new(flag("inferSchema")?, patterns, options.flag("preferDate", true)?),
            schema: if schema.is_some() { Schema::Declared } else { Schema::Unknown },
            fields: schema.unwrap_or_default(),
            recovery,
            settings,
            options,
        };
        for file in 0..inputs.files.len() {
            let (mut head, rest) = inputs.open(file, HEAD_BYTES)?;
            let layout = csv.layout(&head, rest.is_nothing());
            let (layout, preamble) = layout.map_err(|fault| inputs.error(file, 0, fault, false))?;
            if !layout.names.is_empty() {
                head.truncate(preamble);
                csv.first = Some((layout, head));
                break;
            }
        }
        Ok(csv)
    }

    fn values<'a>(&'a self, layout: &'a Layout, grid: &'a Grid, block: &'a Block<'a>) -> Values<'a> {
        let is_lone_column = self.fields().len() == 1 && self.options.get("emptyValue").is_none();
        Values {
            grid,
            block,
            dialect: &layout.dialect,
            judge: Judge { settings: &self.settings, words: &self.words },
            zone: Zone::new(&self.zone),
            // A blank line is no row, so `""` is all that a file of one column has for NULL.
            null: self.options.get("nullValue").or(is_lone_column.then_some("")),
            empty: self.options.get("emptyValue"),
            is_inferred: !matches!(self.schema, Schema::Declared),
        }
    }

    fn is_guess(&self) -> bool {
        matches!(self.schema, Schema::Inferred { is_guess: true, .. })
    }

    /// Fills the grid, or fails with the first malformed row.
    fn split(&self, layout: &Layout, block: &Block, grid: &mut Grid) -> Result<(), Fault> {
        let (dialect, width) = (&layout.dialect, layout.names.len());
        if !grid.read_regular(block, dialect, width) {
            let (shape, keeps) = ((width, layout.has_spare), self.recovery.keeps_malformed());
            let mut fault = grid.read_any(block, dialect, shape, keeps);
            if grid.suspects_backslash && !self.given.has_escape {
                if self.is_guess() {
                    return Err(Fault::contradiction(0, "quotes are escaped with a backslash"));
                }
                fault = grid.read_any(block, &dialect.with_backslash(), shape, keeps);
            }
            fault.filter(|_| self.recovery.fails_fast()).map_or(Ok(()), Err)?;
        }
        if let Some(fault) = self.trim_footer(layout, block, grid) {
            self.recovery.note(&mut grid.malformed, grid.rows - 1, || fault)?;
            grid.rows -= usize::from(!self.recovery.keeps_malformed());
        }
        Ok(())
    }

    /// Gives the fault of a last row that holds totals.
    fn trim_footer(&self, layout: &Layout, block: &Block, grid: &mut Grid) -> Option<Fault> {
        if !(block.is_last && layout.has_header && self.may_be_sheet) {
            return None;
        }
        if layout.is_sheet {
            footer::drop_blank_rows(grid, block, &layout.dialect);
        }
        footer::row_of_totals(grid, block)
    }

    /// Where each field of the table is in a file.
    fn positions(&self, layout: &Layout) -> Result<Vec<Option<usize>>, Fault> {
        let mut names: HashMap<String, usize> = layout.names.iter().map(|name| name.to_lowercase()).zip(0..).collect();
        let positions = match self.schema {
            Schema::Declared => {
                let after_corrupt =
                    |field| usize::from(self.recovery.corrupt_field.is_some_and(|corrupt| corrupt < field));
                return Ok((0..self.fields.len()).map(|field| Some(field - after_corrupt(field))).collect());
            }
            _ => self.fields.iter().map(|field| names.remove(&field.name.to_lowercase())).collect(),
        };
        match names.into_iter().find(|&(_, position)| !layout.has_spare || position + 1 < layout.names.len()) {
            Some((name, _)) => Err(Fault::contradiction(0, format!("the other files have no column `{name}`"))),
            None => Ok(positions),
        }
    }

    /// The strict reading that gives what Spark's does for a declared type, whenever it gives anything.
    fn shortcut(&self, ty: &Type) -> Option<Reading> {
        match *ty {
            Type::Int => Some(Reading::Int),
            Type::BigInt => Some(Reading::BigInt(Notation::Plain)),
            Type::Double => Some(Reading::Double(Notation::Plain)),
            Type::Decimal(precision, scale) => Some(Reading::Decimal(precision, scale)),
            Type::Boolean => Some(Reading::Boolean),
            Type::Date if self.options.get("dateFormat").is_none() => Some(Reading::Date(Order::Evident)),
            Type::Timestamp if self.options.get("timestampFormat").is_none() => {
                Some(Reading::Timestamp(Order::Evident))
            }
            _ => ty.is_string().then_some(Reading::Text),
        }
    }

    fn column(
        &self,
        values: &Values,
        field: usize,
        position: usize,
        malformed: &mut Vec<u32>,
    ) -> Result<Vector, Fault> {
        let misfit = |row| Fault::misfit(values.grid.origin(row).0, values.value(position, row), &self.fields[field]);
        if let Schema::Inferred { columns, habits, is_guess } = &self.schema {
            let (reading, mut evidence) = columns[field];
            if *is_guess && reading == Reading::Text && !evidence.is_text() {
                // The sample had no values, or only such as could mean two things.
                values.observe(position, &mut evidence);
                if evidence.reading(*habits) != Reading::Text {
                    return Err(misfit(0));
                }
            }
            return values.read(position, reading).map_err(misfit);
        }
        let ty = &self.fields[field].ty;
        if let Some(Ok(column)) = self.shortcut(ty).map(|reading| values.read(position, reading)) {
            return Ok(column);
        }
        let (column, misfits) = values.read_as_spark(position, ty);
        misfits.into_iter().try_for_each(|row| self.recovery.note(malformed, row, || misfit(row)))?;
        Ok(column.into())
    }
}

impl RecordFormat for Csv {
    const NAME: &'static str = "csv";
    type Layout = Arc<Layout>;
    type Evidence = Findings;
    type Scratch = Scratch;

    fn layout(&self, head: &[u8], is_whole: bool) -> Result<(Arc<Layout>, usize), Fault> {
        let Some((first, preamble)) = &self.first else {
            return Layout::detect(head, is_whole, &self.given, None).map(|(layout, start)| (layout.into(), start));
        };
        if first.has_header && preamble.ends_with(b"\n") && head.starts_with(preamble) {
            return Ok((first.clone(), preamble.len()));
        }
        Layout::detect(head, is_whole, &self.given, Some(first)).map(|(layout, start)| (layout.into(), start))
    }

    fn cut(&self, layout: &Arc<Layout>, bytes: &[u8]) -> usize {
        layout.dialect.cut(bytes)
    }

    fn learned(&self) -> postcard::Result<Vec<u8>> {
        postcard::to_stdvec(&(self.given.dialect.escape, &self.first, self.may_be_sheet, &self.fields, &self.schema))
    }

    fn learn(&mut self, learned: &[u8]) -> postcard::Result<()> {
        (self.given.dialect.escape, self.first, self.may_be_sheet, self.fields, self.schema) =
            postcard::from_bytes(learned)?;
        Ok(())
    }

    fn infers(&self) -> bool {
        matches!(self.schema, Schema::Unknown)
    }

    fn observe(&self, layout: &Arc<Layout>, block: &Block, scratch: &mut Scratch, findings: &mut Findings) {
        let (grid, width) = (&mut scratch.grid, layout.names.len());
        if width == 0 {
            return;
        }
        if !grid.read_regular(block, &layout.dialect, width) {
            if block.is_excerpt {
                return;
            }
            grid.read_any(block, &layout.dialect, (width, layout.has_spare), self.recovery.keeps_malformed());
            findings.suspects_backslash |= grid.suspects_backslash;
        }
        grid.rows -= usize::from(self.trim_footer(layout, block, grid).is_some() && !self.recovery.keeps_malformed());
        let rewritten = grid.rewritten.as_ref().and_then(|buffer| Block::new(buffer, block.file, false).ok());
        let values = self.values(layout, grid, rewritten.as_ref().unwrap_or(block));
        for (position, name) in layout.names.iter().enumerate() {
            let mut evidence = findings.evidence(name).unwrap_or(self.no_evidence);
            values.observe(position, &mut evidence);
            let is_spare = layout.has_spare && position + 1 == width;
            findings.add(Finding { name: name.clone(), place: (block.file, position), is_spare, evidence });
        }
    }

    fn conclude(&mut self, findings: Vec<Findings>, is_guess: bool) -> Result<bool> {
        let may_escape = !self.given.has_escape && self.given.dialect.escape.is_none();
        if may_escape && findings.iter().any(|findings| findings.suspects_backslash) {
            (self.given.dialect.escape, self.schema) = (Some(b'\\'), Schema::Unknown);
            if let Some((first, _)) = &mut self.first {
                Arc::make_mut(first).dialect.escape = Some(b'\\');
            }
            return Ok(false);
        }
        let found = Findings::columns(findings);
        let commas_part_fields = self.first.as_ref().is_some_and(|(first, _)| first.dialect.separator == b",");
        let habits = Habits::new(found.iter().map(|finding| &finding.evidence), commas_part_fields);
        let columns: Vec<_> =
            found.iter().map(|finding| (finding.evidence.reading(habits), finding.evidence)).collect();
        self.fields =
            found.into_iter().zip(&columns).map(|(it, (reading, _))| Field::new(it.name, reading.ty())).collect();
        self.schema = Schema::Inferred { columns, habits, is_guess };
        Ok(true)
    }

    fn fields(&self) -> &[Field] {
        &self.fields
    }

    fn note(&self, field: usize) -> Option<String> {
        let mut notes = Vec::new();
        if let (0, Some((first, preamble))) = (field, &self.first) {
            notes.push(first.describe(preamble));
        }
        if let Schema::Inferred { columns, .. } = &self.schema {
            notes.extend(columns[field].0.note().map(String::from));
        }
        if let Some((first, _)) = &self.first {
            let unit = first.names.iter().zip(&first.units).find(|(name, _)| **name == self.fields[field].name);
            notes.extend(unit.filter(|(_, unit)| !unit.is_empty()).map(|(_, unit)| format!("unit {unit}")));
        }
        (!notes.is_empty()).then(|| notes.join("; "))
    }

    fn decode(
        &self,
        layout: &Arc<Layout>,
        block: &Block,
        fields: &[usize],
        scratch: &mut Scratch,
    ) -> Result<Batch, Fault> {
        if layout.names.is_empty() {
            return Ok(Batch::default());
        }
        let positions = match scratch.positions.take().filter(|(known, _)| Arc::ptr_eq(known, layout)) {
            Some(known) => known,
            None => (layout.clone(), self.positions(layout)?),
        };
        let positions = &scratch.positions.insert(positions).1;
        self.split(layout, block, &mut scratch.grid)?;
        let grid = &scratch.grid;
        let rewritten = grid.rewritten.as_ref().map(|buffer| Block::new(buffer, block.file, false)).transpose()?;
        let values = self.values(layout, grid, rewritten.as_ref().unwrap_or(block));
        let (mut malformed, last) = (grid.malformed.clone(), layout.names.len() - 1);
        if layout.has_spare
            && !positions.contains(&Some(last))
            && let Some(row) = values.first_filled(last)
        {
            let fault = || Fault::contradiction(grid.origin(row).0, "there is a value after the last column");
            if self.is_guess() {
                return Err(fault());
            }
            self.recovery.note(&mut malformed, row, fault)?;
        }
        let column = |&field: &usize| match positions[field] {
            _ if Some(field) == self.recovery.corrupt_field => Ok(None),
            Some(position) => self.column(&values, field, position, &mut malformed).map(Some),
            None => Ok(Some(Vector::constant(&Scalar::null(self.fields[field].ty.clone()), grid.rows))),
        };
        let columns = fields.iter().map(column).collect::<Result<_, _>>()?;
        let record = |row| block.text[grid.origin(row).0..grid.origin(row).1].trim_end_matches('\r');
        Ok(self.recovery.finish(columns, grid.rows, malformed, record)?)
    }
}
