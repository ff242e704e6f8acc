//! The files of one batch, as a table with the columns that the stream started with.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use arrow::array::AsArray;
use parking_lot::Mutex;

use crate::analyzer::Unbounded;
use crate::config::{Config, Inference};
use crate::error::{Error, Result, bail};
use crate::formats::{self, DataFile, Files};
use crate::plan::{Column, ColumnId, Reading, ScanRequest, Source, Table};
use crate::streaming::sinks::describe;
use crate::streaming::tables::mapped;
use crate::types::{Field, Type};
use crate::vector::{Batch, detach, set_rows};

const CORRUPT_COLUMN: &str = "__zeolite_rejected";

/// The malformed records of a batch.
#[derive(Clone, Debug, Default)]
pub struct Rejects(Arc<Mutex<Vec<Batch>>>);

impl Rejects {
    pub fn fields() -> Vec<Field> {
        ["record", "path"].map(|name| Field::new(name, Type::String)).into()
    }

    pub fn take(&self) -> Vec<Batch> {
        std::mem::take(&mut self.0.lock())
    }
}

#[derive(Debug)]
pub struct Listed {
    table: Arc<dyn Table>,
    fields: Vec<Field>,
    /// Where the table has each of `fields`, then any column of malformed records, and then the name of the file.
    positions: Vec<usize>,
    rejects: Option<Rejects>,
    was_scanned: AtomicBool,
}

impl Listed {
    pub fn open(
        source: &Unbounded,
        listed: Vec<DataFile>,
        rejects: Option<Rejects>,
        config: &Config,
    ) -> Result<Listed> {
        let (mut files, mut schema) = (source.files.clone(), source.fields.clone());
        if rejects.is_some() {
            schema.push(Field::new(CORRUPT_COLUMN, Type::String));
            let options = [("mode", "PERMISSIVE"), ("columnNameOfCorruptRecord", CORRUPT_COLUMN)];
            files.options.extend(options.map(|(key, value)| (key.to_owned(), value.to_owned())));
        }
        let table = formats::open_listed(&Files { schema: Some(schema.clone()), ..files }, listed, config)?;
        // Partition columns come last, wherever they were declared.
        let position = |field: &Field| table.fields().iter().position(|other| other == field);
        let positions = schema.iter().map(position).chain([table.file_name_field()]).collect::<Option<_>>();
        let positions = positions.ok_or_else(|| Error::internal("files do not have the columns that were declared"))?;
        Ok(Listed { table, fields: source.fields.clone(), positions, rejects, was_scanned: false.into() })
    }
}

impl Table for Listed {
    fn format(&self) -> &'static str {
        self.table.format()
    }

    fn fields(&self) -> &[Field] {
        &self.fields
    }

    fn row_count(&self) -> f64 {
        self.table.row_count()
    }

    fn scan(self: Arc<Self>, mut request: ScanRequest) -> Result<Arc<dyn Source>> {
        let (width, last) = (self.fields.len(), self.positions.len() - 1);
        let wanted: Vec<usize> =
            request.columns.iter().map(|&(field, _)| if field == width { last } else { field }).collect();
        let Some(rejects) = self.rejects.clone() else {
            request.columns.iter_mut().zip(wanted).for_each(|((field, _), wanted)| *field = self.positions[wanted]);
            return self.table.clone().scan(request);
        };
        // Whether a record is malformed must not depend on which columns a scan uses.
        let types = self.fields.iter().map(|field| field.ty.clone()).chain([Type::String, Type::String]);
        let columns = (0..).zip(types).map(|(id, ty)| Column { id: ColumnId(id), name: "".into(), ty });
        request.columns = self.positions.iter().copied().zip(columns).collect();
        request.output_width = request.columns.len();
        let is_first = !self.was_scanned.swap(true, Relaxed);
        Ok(mapped(self.table.clone().scan(request)?, move |batch| {
            let nulls = batch.columns[width].nulls();
            let is_bad = nulls.map_or_else(|| crate::vector::filled(batch.rows, true), |nulls| nulls.into_inner());
            let bad = batch.project(&[width, last]).take(&set_rows(&is_bad))?;
            if is_first && bad.rows > 0 {
                let columns = bad.to_arrays()?.into_iter().map(detach).collect::<Result<Vec<_>>>()?;
                rejects.0.lock().push(Batch::from_arrays(columns, bad.rows));
            }
            batch.project(&wanted).keep(&set_rows(&!&is_bad))
        }))
    }
}

/// Refuses a file that has other columns than those which the stream inferred, and so would be read in part or wrongly.
/// A value of another type fails when it is read.
pub fn check_columns(source: &Unbounded, file: &DataFile, skips_malformed: bool, config: &Config) -> Result<()> {
    let mut files = source.files.clone();
    files.options.extend(skips_malformed.then(|| ("mode".to_owned(), "DROPMALFORMED".to_owned())));
    let config = Config { inference: Inference::All, ..config.clone() };
    let table = match formats::open_listed(&files, vec![file.clone()], &config) {
        Err(error) if error.class() == "UNABLE_TO_INFER_SCHEMA" => return Ok(()),
        table => table?,
    };
    let (found, known) = (table.fields(), &source.fields);
    let is_positional = table.format() == "csv";
    let lines_up = found.len() == known.len() && found.iter().zip(known).all(|(a, b)| a.name == b.name);
    if !covers(known, found) || is_positional && !lines_up {
        let (name, found, known) = (&file.name, describe(found), describe(known));
        bail!(
            STREAM_SCHEMA_CHANGED,
            "{name} has the columns ({found}), but the stream inferred ({known}): declare its columns"
        );
    }
    for (position, field) in found.iter().enumerate().filter(|_| is_positional) {
        if field.ty == Type::String && known[position].ty.is_numeric() && has_leading_zeros(&table, position)? {
            let (name, column) = (&file.name, &field.name);
            bail!(
                STREAM_SCHEMA_CHANGED,
                "{name} has leading zeros in `{column}`, which the stream inferred to be a number: declare its columns"
            );
        }
    }
    Ok(())
}

/// Whether a column of text has a value such as `007`, which a number would not keep.
fn has_leading_zeros(table: &Arc<dyn Table>, field: usize) -> Result<bool> {
    let columns = vec![(field, Column { id: ColumnId(0), name: "".into(), ty: Type::String })];
    let mut reading = Reading::new(table, columns, 1, Vec::new())?;
    while let Some(batch) = reading.next_batch()? {
        let is_padded = |text: &str| matches!(text.trim().as_bytes(), [b'0', b'0'..=b'9', ..]);
        if batch.columns[0].to_array()?.as_string_view().iter().flatten().any(is_padded) {
            return Ok(true);
        }
    }
    Ok(false)
}

/// Whether `known` has each field of `found`, at any depth.
fn covers(known: &[Field], found: &[Field]) -> bool {
    fn holds(known: &Type, found: &Type) -> bool {
        match (known, found) {
            (Type::Struct(known), Type::Struct(found)) => covers(known, found),
            (Type::Array(known), Type::Array(found)) | (Type::Map(_, known), Type::Map(_, found)) => {
                holds(known, found)
            }
            _ => true,
        }
    }
    found.iter().all(|found| known.iter().any(|known| known.name == found.name && holds(&known.ty, &found.ty)))
}
