//! Reading files into DataFrames.

use std::path::Path;

use super::stack::guarded;
use super::{DataFrame, Session};
use crate::error::{Result, bail, error};
use crate::plan::unresolved::{Files, Relation};
use crate::sql;
use crate::types::Type;

/// Describes files to read. A path may be a file, a folder or a glob.
///
/// ```
/// let session = zeolite::Session::new();
/// let airports = session.read().option("header", true).csv("data/airports.csv")?;
/// assert_eq!(airports.columns()[0], "faa");
/// # Ok::<(), zeolite::Error>(())
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct DataFrameReader {
    pub(super) session: Session,
    files: Files,
    schema: Option<String>,
}

impl DataFrameReader {
    pub(super) fn new(session: Session) -> DataFrameReader {
        DataFrameReader { session, files: Files::default(), schema: None }
    }

    /// Names the format: `parquet`, `csv`, `json` or `text`. Without it, the files' names decide.
    pub fn format(mut self, format: &str) -> DataFrameReader {
        self.files.format = Some(format.to_lowercase());
        self
    }

    /// Sets one of Spark's reader options, such as `sep` or `dateFormat`.
    pub fn option(mut self, key: &str, value: impl ToString) -> DataFrameReader {
        self.files.options.retain(|(known, _)| !known.eq_ignore_ascii_case(key));
        self.files.options.push((key.to_owned(), value.to_string()));
        self
    }

    /// Declares the columns, as in `id INT, name STRING`, in place of inferring them.
    pub fn schema(self, columns: &str) -> DataFrameReader {
        DataFrameReader { schema: Some(columns.to_owned()), ..self }
    }

    /// Reads one path.
    pub fn load(self, path: impl AsRef<Path>) -> Result<DataFrame> {
        self.load_all([path])
    }

    /// Reads several paths as one table.
    pub fn load_all(self, paths: impl IntoIterator<Item = impl AsRef<Path>>) -> Result<DataFrame> {
        self.session.clone().frame(Relation::Files(self.files(paths)?))
    }

    pub(super) fn files(mut self, paths: impl IntoIterator<Item = impl AsRef<Path>>) -> Result<Files> {
        self.files.paths = paths.into_iter().map(|path| path_text(path.as_ref())).collect::<Result<_>>()?;
        if let Some(columns) = &self.schema {
            let Type::Struct(fields) = guarded(|| sql::parse_type(columns))? else {
                bail!(INVALID_SCHEMA, "'{columns}' is not a list of columns such as 'id INT, name STRING'");
            };
            self.files.schema = Some(fields.to_vec());
        }
        Ok(self.files)
    }

    /// Reads Parquet.
    pub fn parquet(self, path: impl AsRef<Path>) -> Result<DataFrame> {
        self.format("parquet").load(path)
    }

    /// Reads CSV.
    pub fn csv(self, path: impl AsRef<Path>) -> Result<DataFrame> {
        self.format("csv").load(path)
    }

    /// Reads JSON.
    pub fn json(self, path: impl AsRef<Path>) -> Result<DataFrame> {
        self.format("json").load(path)
    }

    /// Reads a row for each line, in one column named `value`.
    pub fn text(self, path: impl AsRef<Path>) -> Result<DataFrame> {
        self.format("text").load(path)
    }
}

pub(super) fn path_text(path: &Path) -> Result<String> {
    path.to_str().map(str::to_owned).ok_or_else(|| error!(INVALID_PATH, "the path {} is not UTF-8", path.display()))
}
