//! Writing a DataFrame to files or to a table.

use std::path::Path;

use super::DataFrame;
use super::reader::path_text;
use crate::error::{Result, Span, bail};
use crate::formats::{Destination, SaveMode};
use crate::plan::unresolved::*;
use crate::sql;

/// Describes where and how rows are written. A write that fails leaves what was there as it was.
///
/// ```
/// use zeolite::SaveMode;
/// use zeolite::dsl::col;
///
/// # let folder = tempfile::tempdir().unwrap();
/// # let path = folder.path().join("numbers");
/// let session = zeolite::Session::new();
/// let numbers = session.range(0..100)?.with_column("digit", col("id") % 10)?;
/// numbers.write().mode(SaveMode::Overwrite).partition_by(["digit"]).parquet(&path)?;
/// assert_eq!(session.read().parquet(&path)?.filter(col("digit").eq(7))?.count()?, 10);
/// # Ok::<(), zeolite::Error>(())
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct DataFrameWriter {
    frame: DataFrame,
    destination: Destination,
}

impl DataFrame {
    /// Starts to describe a write.
    pub fn write(&self) -> DataFrameWriter {
        DataFrameWriter { frame: self.clone(), destination: Destination { is_folder: true, ..Destination::default() } }
    }

    pub(super) fn write_to(&self, destination: &Destination) -> Result<()> {
        // Equal parts need the number of rows first.
        let frame = if self.parts.is_some() { self.cache()? } else { self.clone() };
        let cut = self.parts.map(|parts| frame.count().map(|rows| (rows as usize, parts))).transpose()?;
        let written = frame.planned(|snapshot, query| {
            let mut execution = snapshot.execute(query)?;
            let written = match cut {
                Some((rows, parts)) => execution.write_parts(destination, rows, parts, snapshot.config()),
                None => execution.write(destination, &execution.fields.clone(), snapshot.config()),
            };
            // Only a failure that a guessed schema could explain is worth another attempt.
            if execution.has_guesses() { written.map(Ok) } else { Ok(written) }
        })?;
        if matches!(destination.mode, SaveMode::Overwrite | SaveMode::Append) {
            *self.session().cache() = Default::default();
        }
        written.map(drop)
    }
}

impl DataFrameWriter {
    /// Says what to do if the path or the table exists. By default that is an error.
    pub fn mode(mut self, mode: SaveMode) -> DataFrameWriter {
        self.destination.mode = mode;
        self
    }

    /// Names the format: `parquet`, `csv`, `json` or `text`. Without it the path's extension decides, or it is Parquet.
    pub fn format(mut self, format: &str) -> DataFrameWriter {
        self.destination.format = Some(format.to_lowercase());
        self
    }

    /// Sets one of Spark's writer options, such as `compression` or `sep`.
    pub fn option(mut self, key: &str, value: impl ToString) -> DataFrameWriter {
        self.destination.options.retain(|(known, _)| !known.eq_ignore_ascii_case(key));
        self.destination.options.push((key.to_owned(), value.to_string()));
        self
    }

    /// Puts the rows that have the same values in these columns in a folder of their own.
    pub fn partition_by<'a>(mut self, columns: impl IntoIterator<Item = &'a str>) -> DataFrameWriter {
        self.destination.partition_by = columns.into_iter().map(str::to_owned).collect();
        self
    }

    /// Writes a folder of files, as Spark does.
    pub fn save(self, folder: impl AsRef<Path>) -> Result<()> {
        self.frame.write_to(&Destination { path: path_text(folder.as_ref())?, ..self.destination })
    }

    /// Writes one file, whose name has an extension, as `COPY … TO` does.
    pub fn save_file(mut self, file: impl AsRef<Path>) -> Result<()> {
        self.destination.is_folder = false;
        self.save(file)
    }

    /// Writes a folder of Parquet.
    pub fn parquet(self, folder: impl AsRef<Path>) -> Result<()> {
        self.format("parquet").save(folder)
    }

    /// Writes a folder of CSV.
    pub fn csv(self, folder: impl AsRef<Path>) -> Result<()> {
        self.format("csv").save(folder)
    }

    /// Writes a folder of JSON Lines.
    pub fn json(self, folder: impl AsRef<Path>) -> Result<()> {
        self.format("json").save(folder)
    }

    /// Writes a folder of text, from one column of strings.
    pub fn text(self, folder: impl AsRef<Path>) -> Result<()> {
        self.format("text").save(folder)
    }

    /// Makes a table of the rows. Appending to one that exists matches the columns by name.
    pub fn save_as_table(self, name: &str) -> Result<()> {
        let Destination { format, options, partition_by, mode, .. } = self.destination.clone();
        let if_exists = match mode {
            SaveMode::Ignore => IfExists::Keep,
            SaveMode::Overwrite => IfExists::Replace,
            SaveMode::ErrorIfExists | SaveMode::Append => IfExists::Fail,
        };
        let (paths, options): (Properties, _) =
            options.into_iter().partition(|(key, _)| key.eq_ignore_ascii_case("path"));
        let created = self.run(Statement::CreateTable(Box::new(CreateTable {
            target: target(name)?,
            if_exists,
            columns: Vec::new(),
            like: None,
            query: Some(self.frame.input()),
            files: Files {
                paths: paths.into_iter().map(|(_, path)| path).collect(),
                format,
                options,
                ..Files::default()
            },
            partition_by,
            comment: None,
            properties: Vec::new(),
        })));
        match created {
            Err(error) if mode == SaveMode::Append && error.class() == "TABLE_OR_VIEW_ALREADY_EXISTS" => {
                self.insert(name, true)
            }
            created => created,
        }
    }

    /// Adds the rows to a table, or with [`SaveMode::Overwrite`] replaces its rows, matching the columns by position.
    pub fn insert_into(self, name: &str) -> Result<()> {
        if !self.destination.partition_by.is_empty() {
            bail!(INVALID_PARTITION_OPERATION, "a table that exists has its partitions: leave out `partition_by`");
        }
        self.insert(name, false)
    }

    fn insert(&self, name: &str, by_name: bool) -> Result<()> {
        self.run(Statement::Insert(vec![Insert {
            target: target(name)?,
            overwrite: self.destination.mode == SaveMode::Overwrite,
            partition: Vec::new(),
            columns: Vec::new(),
            by_name,
            query: self.frame.input(),
        }]))
    }

    fn run(&self, statement: Statement) -> Result<()> {
        let session = self.frame.session();
        session.watched(|| session.snapshot(Default::default()).run(statement)).map(drop)
    }
}

fn target(name: &str) -> Result<Target> {
    Ok(Target { name: Name::Parts(sql::parse_name(name)?), span: Span::default() })
}
