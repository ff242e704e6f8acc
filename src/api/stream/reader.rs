//! Describing the source of a stream.

use std::path::Path;
use std::sync::Arc;

use crate::api::{DataFrame, DataFrameReader, Session};
use crate::error::{Result, Span};
use crate::plan::unresolved::Relation;

/// Describes rows that keep coming: the files that appear in a folder, the lines from a socket, the records of Kafka
/// topics, or generated numbers. The DataFrame that it gives is run by [`DataFrame::write_stream`].
#[derive(Clone, Debug)]
#[must_use]
pub struct DataStreamReader {
    session: Session,
    reader: DataFrameReader,
}

impl Session {
    /// Starts to describe a stream to read.
    pub fn read_stream(&self) -> DataStreamReader {
        DataStreamReader { session: self.clone(), reader: self.read() }
    }
}

impl DataStreamReader {
    /// Names the source: `socket`, `kafka`, `rate`, or a format of files.
    pub fn format(self, format: &str) -> DataStreamReader {
        DataStreamReader { reader: self.reader.format(format), ..self }
    }

    /// Sets an option of the source, such as `maxFilesPerTrigger`, `host` or `subscribe`, or one of the format.
    pub fn option(self, key: &str, value: impl ToString) -> DataStreamReader {
        DataStreamReader { reader: self.reader.option(key, value), ..self }
    }

    /// Declares the columns of files, as in `id INT, name STRING`. Otherwise the files that are there now decide them.
    pub fn schema(self, columns: &str) -> DataStreamReader {
        DataStreamReader { reader: self.reader.schema(columns), ..self }
    }

    /// Reads a source that has no path.
    pub fn load(self) -> Result<DataFrame> {
        self.stream(None)
    }

    /// Reads the files that are or will be in a folder, or match a glob.
    pub fn load_path(self, path: impl AsRef<Path>) -> Result<DataFrame> {
        self.stream(Some(path.as_ref()))
    }

    /// Reads a folder of Parquet.
    pub fn parquet(self, path: impl AsRef<Path>) -> Result<DataFrame> {
        self.format("parquet").load_path(path)
    }

    /// Reads a folder of CSV.
    pub fn csv(self, path: impl AsRef<Path>) -> Result<DataFrame> {
        self.format("csv").load_path(path)
    }

    /// Reads a folder of JSON.
    pub fn json(self, path: impl AsRef<Path>) -> Result<DataFrame> {
        self.format("json").load_path(path)
    }

    /// Reads a folder of text, as a row for each line.
    pub fn text(self, path: impl AsRef<Path>) -> Result<DataFrame> {
        self.format("text").load_path(path)
    }

    fn stream(self, path: Option<&Path>) -> Result<DataFrame> {
        let input = Arc::new(Relation::Files(self.reader.files(path)?));
        self.session.frame(Relation::Stream { input, options: Vec::new(), span: Span::default() })
    }
}
