//! The rows of a query, or of files, as a dataset.

use std::path::Path;
use std::sync::Arc;

use serde::de::DeserializeOwned;

use crate::api::shape::{Decoder, Kind, Shape};
use crate::api::{Batches, Column, DataFrame, DataFrameReader};
use crate::dataset::Dataset;
use crate::dataset::engine::{Chunks, Lineage, Part};
use crate::error::{Result, bail};
use crate::types::{Field, Type};
use crate::vector::Batch;

const PARTITION_ROWS: usize = 64 << 10;

impl DataFrame {
    /// The rows as Rust values: structs by the names of their fields, tuples by position, and other types from the only
    /// column. The query runs for each action, reads only the columns that the type has, and stops when the action
    /// does.
    pub fn to_dataset<T: DeserializeOwned + Send + 'static>(&self) -> Result<Dataset<T>> {
        typed(self, false)
    }
}

impl DataFrameReader {
    /// Reads CSV as Rust values, whose fields give the types of the columns. The fields of a struct are found by name
    /// if the files have a header, and else in order.
    ///
    /// ```
    /// #[derive(serde::Deserialize)]
    /// struct Airport {
    ///     faa: String,
    ///     alt: i32,
    /// }
    ///
    /// let airports = zeolite::Session::new().read().csv_as::<Airport>("data/airports.csv")?;
    /// assert_eq!(airports.max_by(|airport| airport.alt)?.unwrap().faa, "TEX");
    /// # Ok::<(), zeolite::Error>(())
    /// ```
    pub fn csv_as<T: DeserializeOwned + Send + 'static>(self, path: impl AsRef<Path>) -> Result<Dataset<T>> {
        typed(&self.read_csv(path.as_ref(), &Shape::of::<T>()?)?, true)
    }

    /// Reads JSON as Rust structs, whose fields give the names and the types to look for.
    pub fn json_as<T: DeserializeOwned + Send + 'static>(self, path: impl AsRef<Path>) -> Result<Dataset<T>> {
        typed(&self.read_json(path.as_ref(), Shape::of::<T>()?)?, true)
    }

    /// Reads Parquet as Rust values, as [`DataFrame::to_dataset`] does.
    pub fn parquet_as<T: DeserializeOwned + Send + 'static>(self, path: impl AsRef<Path>) -> Result<Dataset<T>> {
        typed(&self.parquet(path)?, true)
    }

    fn read_json(self, path: &Path, shape: Shape) -> Result<DataFrame> {
        if shape.kind != Kind::Struct {
            bail!(SCHEMA_MISMATCH, "JSON records have names, so they are read as structs");
        }
        let (session, mut files) = self.format("json").into_files(path)?;
        files.schema.get_or_insert(shape.columns);
        session.read_files(files)
    }

    fn read_csv(self, path: &Path, shape: &Shape) -> Result<DataFrame> {
        let (session, mut files) = self.format("csv").into_files(path)?;
        let found = session.read_files(files.clone())?;
        if files.schema.is_some() {
            return Ok(found);
        }
        let mut columns = found.schema();
        let has_header = columns.iter().enumerate().any(|(position, column)| column.name != format!("_c{position}"));
        let positions = shape.positions(&columns)?;
        let is_in_order = !has_header && positions.iter().all(Option::is_none);
        columns.iter_mut().for_each(|column| column.ty = Type::String);
        for (order, (field, position)) in shape.columns.iter().zip(positions).enumerate() {
            match (position, columns.get_mut(position.unwrap_or(order))) {
                (Some(_), Some(column)) => column.ty = field.ty.clone(),
                (None, Some(column)) if is_in_order => *column = field.clone(),
                _ => {}
            }
        }
        // Declared columns are taken in order, so a file whose header has another order must be refused.
        let defaults = [("header", has_header), ("enforceSchema", !has_header || path.is_file())];
        files.options.splice(..0, defaults.map(|(key, value)| (key.to_owned(), value.to_string())));
        files.schema = Some(columns);
        session.read_files(files)
    }
}

/// `is_scan` says that the rows are just those of files with declared columns, and so the same each time.
pub fn typed<T: DeserializeOwned + Send + 'static>(frame: &DataFrame, is_scan: bool) -> Result<Dataset<T>> {
    let shape = Arc::new(Shape::of::<T>().ok());
    Ok(batches(columns_for::<T>(frame)?, is_scan).transform("to_dataset", move |_, batches| {
        let mut batches = batches.take(usize::MAX)?.into_iter().peekable();
        let Some((fields, _)) = batches.peek() else { return Ok(Chunks::empty()) };
        let decoder = Decoder::new(fields, Option::as_ref(&shape));
        Ok(Chunks::concat(batches.map(move |(_, batch)| {
            let mut rows = decoder.rows(&batch)?;
            Ok(Chunks::new(move |values, wanted| rows.decode(wanted, values)))
        })))
    }))
}

/// A type that serde cannot trace, such as a struct with aliases, takes the rows as they are.
pub fn columns_for<T: DeserializeOwned>(frame: &DataFrame) -> Result<DataFrame> {
    Shape::of::<T>().map_or(Ok(frame.clone()), |shape| fitted(frame, &shape))
}

/// The columns that a type has, by its names, and with the conversions between numbers that serde would refuse.
fn fitted(frame: &DataFrame, shape: &Shape) -> Result<DataFrame> {
    let found = frame.schema();
    let fit = |(field, position): (&Field, Option<usize>)| {
        let column = frame.column_at(position?);
        let column = match (&found[position?].ty, &field.ty) {
            (from, Type::Float | Type::Double) if from.is_numeric() => column.cast(Type::Double),
            (Type::Decimal(_, 0), Type::TinyInt | Type::SmallInt | Type::Int | Type::BigInt) => {
                column.cast(Type::BigInt)
            }
            _ => column,
        };
        Some(column.alias(&field.name))
    };
    let columns: Vec<Column> = shape.columns.iter().zip(shape.positions(&found)?).filter_map(fit).collect();
    if columns.is_empty() {
        bail!(SCHEMA_MISMATCH, "the type has none of the columns {}", frame.columns().join(", "));
    }
    frame.select(columns)
}

/// Rows with their columns, whose types may be wider in a run than those that were guessed from a sample.
type TypedBatch = (Arc<[Field]>, Batch);

fn batches(frame: DataFrame, is_scan: bool) -> Dataset<TypedBatch> {
    let (session, lineage) = (frame.session().clone(), Lineage::new(format!("{frame:?}"), []).repeatable(is_scan));
    Dataset::new(&session, lineage, move |job| {
        // A worker that reads a query must not wait for other workers.
        let threads = if rayon::current_thread_index().is_some() { 1 } else { job.threads() };
        let batches = frame.stream_on(threads, is_scan)?;
        let mut rows = Rows { fields: batches.fields().into(), batches: Some(batches), rest: None };
        Ok(Box::new(std::iter::from_fn(move || rows.next_part().transpose())))
    })
}

/// Cuts a query's result by the numbers of its rows, however they come in batches.
struct Rows {
    fields: Arc<[Field]>,
    /// `None` after the last.
    batches: Option<Batches>,
    rest: Option<Batch>,
}

impl Rows {
    fn next_batch(&mut self) -> Result<Option<Batch>> {
        let batch = self.rest.take().map(Ok).or_else(|| self.batches.as_mut()?.next_batch());
        self.batches.take_if(|_| batch.is_none());
        batch.transpose()
    }

    fn next_part(&mut self) -> Result<Option<Part<TypedBatch>>> {
        let (mut batches, mut room) = (Vec::new(), PARTITION_ROWS);
        while room > 0
            && let Some(batch) = self.next_batch()?
        {
            let rows = room.min(batch.rows);
            self.rest = (rows < batch.rows).then(|| batch.slice(rows, batch.rows - rows));
            batches.push((self.fields.clone(), batch.slice(0, rows)));
            room -= rows;
        }
        let bytes = batches.iter().map(|(_, batch)| batch.bytes()).sum();
        let start = move || Ok(Chunks::of(batches.clone().into_iter()));
        Ok((room < PARTITION_ROWS).then(|| Part::new(bytes, start).loaded()))
    }
}
