//! Tables, functions and settings, and the start of queries.

use std::path::PathBuf;

use pyo3::prelude::*;
use pyo3::types::PyBytes;
use zeolite::{Error, Result, Scalar, Type};

use crate::errors::exception;
use crate::frame::Frame;
use crate::waiting::wait;
use crate::{cluster, exchange, functions};

#[pyclass(frozen, module = "zeolite_sql._native")]
pub struct Session(pub zeolite::Session);

/// The value of a parameter.
#[derive(FromPyObject)]
enum Value {
    Boolean(bool),
    Int(i32),
    BigInt(i64),
    Double(f64),
    String(String),
    Binary(#[pyo3(from_py_with = bytes)] Vec<u8>),
    /// SQL for any other value, with a `?` for each of its parts.
    Expression(String, Vec<Value>),
}

fn bytes(value: &Bound<'_, PyAny>) -> PyResult<Vec<u8>> {
    Ok(value.cast::<PyBytes>()?.as_bytes().to_vec())
}

impl Value {
    fn evaluate(self, session: &zeolite::Session) -> Result<Scalar> {
        Ok(match self {
            Value::Boolean(value) => value.into(),
            Value::Int(value) => value.into(),
            Value::BigInt(value) => value.into(),
            Value::Double(value) => value.into(),
            Value::String(value) => value.into(),
            Value::Binary(value) => value.as_slice().into(),
            Value::Expression(sql, parts) => {
                let parts = parts.into_iter().map(|part| part.evaluate(session)).collect::<Result<Vec<_>>>()?;
                let rows = session.sql_with(&format!("SELECT {sql}"), parts).and_then(|row| row.collect());
                // Its place is not in the user's statement.
                let rows = rows.map_err(|error| Error::new(error.class(), error.message()))?;
                Scalar::try_from(rows[0].column(0))?
            }
        })
    }
}

#[pymethods]
impl Session {
    #[new]
    fn new(py: Python<'_>, warehouse: Option<PathBuf>) -> PyResult<Session> {
        let session = py.detach(|| warehouse.map(zeolite::Session::with_warehouse).transpose());
        Ok(Session(session.map_err(|error| exception(py, &error, None))?.unwrap_or_default()))
    }

    /// The values are for `?` in turn, unless they have names.
    fn sql(&self, py: Python<'_>, statement: String, values: Vec<Value>, names: Vec<String>) -> PyResult<Frame> {
        let (session, text) = (self.0.clone(), statement.clone());
        let frame = wait(py, &self.0, Some(&statement), move || {
            let values = values.into_iter().map(|value| value.evaluate(&session)).collect::<Result<Vec<_>>>()?;
            match names.is_empty() {
                true => session.sql_with(&text, values),
                false => session.sql_with_named(&text, names.iter().map(String::as_str).zip(values)),
            }
        })?;
        Ok(Frame { frame, statement: Some(statement) })
    }

    fn read(
        &self,
        py: Python<'_>,
        paths: Vec<PathBuf>,
        format: Option<String>,
        schema: Option<String>,
        options: Vec<(String, String)>,
    ) -> PyResult<Frame> {
        let reader = options.iter().fold(self.0.read(), |reader, (key, value)| reader.option(key, value));
        let reader = format.iter().fold(reader, |reader, format| reader.format(format));
        let reader = schema.iter().fold(reader, |reader, schema| reader.schema(schema));
        let frame = wait(py, &self.0, None, move || reader.load_all(paths))?;
        Ok(Frame { frame, statement: None })
    }

    /// The stream is read on the caller's thread, to which the Python code behind it may be tied.
    fn read_arrow(&self, py: Python<'_>, rows: &Bound<'_, PyAny>) -> PyResult<Frame> {
        let reader = exchange::import(rows)?;
        let frame = py.detach(|| self.0.read_arrow(reader)).map_err(|error| exception(py, &error, None))?;
        Ok(Frame { frame, statement: None })
    }

    fn register_folder(&self, py: Python<'_>, folder: PathBuf) -> PyResult<()> {
        let session = self.0.clone();
        wait(py, &self.0, None, move || session.register_folder(folder))
    }

    fn register_function(
        &self,
        py: Python<'_>,
        name: String,
        function: Py<PyAny>,
        parameters: Vec<String>,
        returns: &str,
    ) -> PyResult<()> {
        let parse = |text: &str| text.parse::<Type>().map_err(|error| exception(py, &error, Some(text)));
        let (parameters, label) = (parameters.iter().map(|text| parse(text)).collect::<PyResult<_>>()?, name.clone());
        let registered = self.0.register_batch_function(&name, parameters, parse(returns)?, move |arguments| {
            functions::call(&label, &function, arguments)
        });
        registered.map_err(|error| exception(py, &error, None))
    }

    fn set(&self, py: Python<'_>, key: &str, value: &str) -> PyResult<()> {
        self.0.set(key, value).map_err(|error| exception(py, &error, None))
    }

    /// `functions` are those that tasks may need, by name.
    fn set_master(&self, py: Python<'_>, master: &str, functions: Py<PyAny>) -> PyResult<()> {
        self.0.set_master(master, || cluster::join(&functions)).map_err(|error| exception(py, &error, None))
    }

    fn interrupt_all(&self) {
        self.0.interrupt_all();
    }
}
