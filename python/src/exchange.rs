//! Rows to and from Python, by the Arrow C stream protocol.

use std::ffi::CStr;

use pyo3::exceptions::PyTypeError;
use pyo3::prelude::*;
use pyo3::types::PyCapsule;
use zeolite::arrow::array::{RecordBatch, RecordBatchIterator, RecordBatchReader};
use zeolite::arrow::datatypes::SchemaRef;
use zeolite::arrow::error::ArrowError;
use zeolite::arrow::ffi_stream::{FFI_ArrowArrayStream, RecordBatchStreamReader};

const CAPSULE_NAME: &CStr = c"arrow_array_stream";

pub fn export(py: Python<'_>, reader: impl RecordBatchReader + Send + 'static) -> PyResult<Bound<'_, PyCapsule>> {
    PyCapsule::new_with_value(py, FFI_ArrowArrayStream::new(Box::new(reader)), CAPSULE_NAME)
}

pub fn import(rows: &Bound<'_, PyAny>) -> PyResult<RecordBatchStreamReader> {
    let capsule = rows.call_method0("__arrow_c_stream__")?.cast_into::<PyCapsule>()?;
    let stream = capsule.pointer_checked(Some(CAPSULE_NAME))?;
    // SAFETY: by the protocol, a capsule of this name holds a stream that its one consumer may move out.
    let reader = unsafe { RecordBatchStreamReader::from_raw(stream.as_ptr().cast()) };
    reader.map_err(|cause| PyTypeError::new_err(format!("the Arrow stream is not a table: {cause}")))
}

/// Rows that are at hand.
#[pyclass(frozen, module = "zeolite_sql._native")]
pub struct Batches {
    pub schema: SchemaRef,
    pub batches: Vec<RecordBatch>,
}

#[pymethods]
impl Batches {
    /// The protocol leaves a producer free to ignore the schema that is asked for.
    #[pyo3(signature = (requested_schema = None))]
    fn __arrow_c_stream__<'py>(
        &self,
        py: Python<'py>,
        requested_schema: Option<Bound<'py, PyAny>>,
    ) -> PyResult<Bound<'py, PyCapsule>> {
        drop(requested_schema);
        let batches = self.batches.clone().into_iter().map(Ok::<_, ArrowError>);
        export(py, RecordBatchIterator::new(batches, self.schema.clone()))
    }
}
