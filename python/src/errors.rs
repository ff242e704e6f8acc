//! The engine's errors as exceptions.

use pyo3::prelude::*;
use zeolite::Error;

/// A `zeolite_sql.Error`, with its place if it has one in `statement`.
pub fn exception(py: Python<'_>, error: &Error, statement: Option<&str>) -> PyErr {
    let characters = |bytes| Some(statement?.get(..bytes)?.chars().count());
    let span = error.span().and_then(|span| characters(span.start).zip(characters(span.end)));
    let arguments = (error.class(), error.message(), statement, span);
    let exception = py.import("zeolite_sql._errors").and_then(|errors| errors.call_method1("Error", arguments));
    exception.map_or_else(|failure| failure, PyErr::from_value)
}
