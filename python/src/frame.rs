//! A query that has not run yet.

use std::path::PathBuf;

use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::types::PyCapsule;
use zeolite::arrow::array::{RecordBatch, RecordBatchIterator};
use zeolite::arrow::error::ArrowError;
use zeolite::{DataFrame, DataFrameWriter, Error, ExplainFormat, ExplainMode, Format, Printer, Result};

use crate::exchange::{Batches, export};
use crate::session::Session;
use crate::waiting::{Task, wait};

#[pyclass(frozen, module = "zeolite_sql._native")]
pub struct Frame {
    pub frame: DataFrame,
    /// The text in which its errors have their places.
    pub statement: Option<String>,
}

/// The mode, the format, the partition columns and the options of a write.
type Writing = (String, Option<String>, Vec<String>, Vec<(String, String)>);

#[pymethods]
impl Frame {
    fn schema(&self) -> Vec<(String, String)> {
        self.frame.schema().into_iter().map(|field| (field.name, field.ty.to_string())).collect()
    }

    fn collect(&self, py: Python<'_>) -> PyResult<Batches> {
        self.run(py, |frame| {
            let batches = frame.stream()?;
            Ok(Batches { schema: batches.schema(), batches: batches.collect::<Result<_>>()? })
        })
    }

    fn count(&self, py: Python<'_>) -> PyResult<u64> {
        self.run(py, DataFrame::count)
    }

    fn stream<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyCapsule>> {
        let mut batches = self.run(py, DataFrame::stream)?;
        let (schema, query) = (batches.schema(), batches.cancellation());
        let task = Task::start(self.frame.session(), move |results| {
            _ = batches.try_for_each(|batch| results.send(batch));
        })?;
        export(py, RecordBatchIterator::new(Stream(task.with_query(query)), schema))
    }

    fn render(&self, py: Python<'_>, rows: usize, html: bool) -> PyResult<String> {
        self.run(py, move |frame| {
            let (mut printer, mut text) = (Printer::default(), Vec::new());
            printer.format = if html { Format::Html } else { Format::Table };
            printer.print_first(frame, rows, &mut text).map(|()| String::from_utf8_lossy(&text).into_owned())
        })
    }

    fn explain(&self, py: Python<'_>, mode: &str, format: &str) -> PyResult<String> {
        let mode = match mode {
            "simple" => ExplainMode::Simple,
            "extended" => ExplainMode::Extended,
            "cost" => ExplainMode::Cost,
            "rules" => ExplainMode::Rules,
            "analyze" => ExplainMode::Analyze,
            _ => return Err(PyValueError::new_err("the mode must be simple, extended, cost, rules or analyze")),
        };
        let format = match format {
            "text" => ExplainFormat::Text,
            "json" => ExplainFormat::Json,
            "html" => ExplainFormat::Html,
            _ => return Err(PyValueError::new_err("the format must be text, json or html")),
        };
        self.run(py, move |frame| frame.explain_as(mode, format))
    }

    fn write(&self, py: Python<'_>, path: PathBuf, writing: Writing) -> PyResult<()> {
        self.run(py, |frame| writer(frame, writing)?.save_file(path))
    }

    fn write_table(&self, py: Python<'_>, name: String, writing: Writing) -> PyResult<()> {
        self.run(py, move |frame| writer(frame, writing)?.save_as_table(&name))
    }

    fn belongs_to(&self, session: &Session) -> bool {
        *self.frame.session() == session.0
    }

    fn create_view(&self, py: Python<'_>, name: String) -> PyResult<()> {
        let frame = self.frame.clone();
        wait(py, self.frame.session(), None, move || frame.create_or_replace_temp_view(&name))
    }
}

impl Frame {
    fn run<T: Send + 'static>(
        &self,
        py: Python<'_>,
        work: impl FnOnce(&DataFrame) -> Result<T> + Send + 'static,
    ) -> PyResult<T> {
        let frame = self.frame.clone();
        wait(py, self.frame.session(), self.statement.as_deref(), move || work(&frame))
    }
}

fn writer(frame: &DataFrame, (mode, format, partition_by, options): Writing) -> Result<DataFrameWriter> {
    let writer = frame.write().mode(mode.parse()?).partition_by(partition_by.iter().map(String::as_str));
    let writer = format.iter().fold(writer, |writer, format| writer.format(format));
    Ok(options.iter().fold(writer, |writer, (key, value)| writer.option(key, value)))
}

/// The rows of a running query, for a consumer that may hold the GIL, which the query's Python functions need.
struct Stream(Task<Result<RecordBatch>>);

impl Iterator for Stream {
    type Item = Result<RecordBatch, ArrowError>;

    fn next(&mut self) -> Option<Self::Item> {
        let batch = match Python::try_attach(|py| self.0.next(py).ok()).flatten() {
            Some(batch) => batch?,
            None => Err(Error::new("QUERY_CANCELLED", "the query was interrupted")),
        };
        // The protocol's messages are C strings.
        Some(batch.map_err(|error| ArrowError::ExternalError(error.to_string().replace('\0', "\\0").into())))
    }
}

impl Drop for Stream {
    fn drop(&mut self) {
        self.0.interrupt();
    }
}
