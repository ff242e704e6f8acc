//! Python functions that SQL calls.

use std::cell::Cell;
use std::sync::{PoisonError, RwLock};

use pyo3::exceptions::PyRuntimeError;
use pyo3::prelude::*;
use zeolite::arrow::array::{ArrayRef, RecordBatch};
use zeolite::{Error, Result};

use crate::exchange::{Batches, import};

/// Read for the length of each call, since Python aborts if it ends while a worker is inside it.
static PYTHON_IS_EXITING: RwLock<bool> = RwLock::new(false);

thread_local! {
    static IS_IN_CALL: Cell<bool> = const { Cell::new(false) };
}

/// A worker that waited for another query could wait for itself.
pub fn refuse_within_call() -> PyResult<()> {
    if IS_IN_CALL.get() { Err(PyRuntimeError::new_err("a function that SQL calls cannot run a query")) } else { Ok(()) }
}

/// Waits for the calls that are under way, and refuses any more.
#[pyfunction]
pub fn end_calls(py: Python<'_>) {
    py.detach(|| *PYTHON_IS_EXITING.write().unwrap_or_else(PoisonError::into_inner) = true);
}

/// Calls `function`, which takes a stream of one batch with the arguments and gives one with the result.
pub fn call(name: &str, function: &Py<PyAny>, arguments: &[ArrayRef]) -> Result<ArrayRef> {
    let failed = |reason: &str| Error::new("FAILED_EXECUTE_UDF", format!("`{name}` failed: {reason}"));
    let batch = RecordBatch::try_from_iter((0..).map(|position: usize| position.to_string()).zip(arguments.to_vec()))?;
    let arguments = Batches { schema: batch.schema(), batches: vec![batch] };
    let is_exiting = PYTHON_IS_EXITING.read().unwrap_or_else(PoisonError::into_inner);
    if *is_exiting {
        return Err(failed("Python is exiting"));
    }
    let result = Python::attach(|py| {
        IS_IN_CALL.set(true);
        let result = function.bind(py).call1((arguments,)).and_then(|result| import(&result));
        IS_IN_CALL.set(false);
        result.map(|mut result| result.next()).map_err(|exception| {
            let traceback = exception.traceback(py).and_then(|traceback| traceback.format().ok());
            failed(format!("{exception}\n{}", traceback.unwrap_or_default()).trim_end())
        })
    });
    let batch = result?.transpose()?;
    batch.and_then(|batch| batch.columns().first().cloned()).ok_or_else(|| failed("it gave no rows"))
}
