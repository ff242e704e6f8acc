//! The engine's cluster trait over `zeolite_sql._ray`, and the tasks that Ray's workers run.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use zeolite::arrow::array::{ArrayRef, AsArray, RecordBatch, UInt8Array};
use zeolite::arrow::buffer::Buffer;
use zeolite::arrow::datatypes::UInt8Type;
use zeolite::extend::{Block, Capacity, Cluster, Task};
use zeolite::{Error, Result};

use crate::exchange::{self, Batches};
use crate::session::Session;
use crate::waiting::wait;

/// A Ray task costs some milliseconds, and so do about this many rows.
const TASK_ROWS: usize = 1 << 17;

#[derive(Debug)]
struct Ray(Py<PyAny>);

/// Joins the cluster that the environment names. `functions` are the session's, by name.
pub fn join(functions: &Py<PyAny>) -> Result<Arc<dyn Cluster>> {
    let module = Python::attach(|py| py.import("zeolite_sql._ray").map(Bound::unbind)).map_err(|cause| {
        Error::new("CLUSTER_FAILED", format!("the master `ray` needs `pip install 'zeolite-sql[ray]'`: {cause}"))
    })?;
    Ok(Arc::new(Ray(attached(|py| module.call_method1(py, "Cluster", (functions,)))?)))
}

fn attached<T>(work: impl FnOnce(Python<'_>) -> PyResult<T>) -> Result<T> {
    Python::attach(work).map_err(|cause| Error::new("CLUSTER_FAILED", format!("Ray failed: {cause}")))
}

fn reference(block: &Block) -> PyResult<&Py<PyAny>> {
    block.downcast_ref().ok_or_else(|| PyValueError::new_err("the block is not Ray's"))
}

fn export(bytes: Buffer) -> PyResult<Batches> {
    let column: ArrayRef = Arc::new(UInt8Array::new(bytes.into(), None));
    let batch = RecordBatch::try_from_iter([("bytes", column)]).map_err(|it| PyValueError::new_err(it.to_string()))?;
    Ok(Batches { schema: batch.schema(), batches: vec![batch] })
}

fn import(block: &Bound<'_, PyAny>) -> PyResult<Buffer> {
    let batch = exchange::import(block)?.next().and_then(Result::ok);
    let bytes =
        batch.and_then(|it| Some(it.columns().first()?.as_primitive_opt::<UInt8Type>()?.values().inner().clone()));
    bytes.ok_or_else(|| PyValueError::new_err("a block must be a column of bytes"))
}

impl Cluster for Ray {
    fn task_rows(&self) -> usize {
        TASK_ROWS
    }

    fn capacity(&self) -> Result<Capacity> {
        let (slots, slot_memory) = attached(|py| self.0.call_method0(py, "capacity")?.extract(py))?;
        Ok(Capacity { slots, slot_memory })
    }

    fn put(&self, bytes: Buffer) -> Result<Block> {
        attached(|py| Ok(Arc::new(self.0.call_method1(py, "put", (export(bytes)?,))?) as Block))
    }

    fn submit(&self, task: Task<Block>) -> Result<Vec<Block>> {
        attached(|py| {
            let inputs = task.inputs.iter().map(reference).collect::<PyResult<Vec<_>>>()?;
            let arguments = (&task.plan[..], &task.settings[..], inputs, task.outputs, &task.functions);
            let blocks: Vec<Py<PyAny>> = self.0.call_method1(py, "submit", arguments)?.extract(py)?;
            Ok(blocks.into_iter().map(|block| Arc::new(block) as Block).collect())
        })
    }

    fn get(&self, block: &Block, patience: Duration) -> Result<Option<Buffer>> {
        attached(|py| {
            let bytes = self.0.bind(py).call_method1("get", (reference(block)?, patience.as_secs_f64()))?;
            (!bytes.is_none()).then(|| import(&bytes)).transpose()
        })
    }

    fn cancel(&self, block: &Block) {
        // A query may be dropped while the interpreter ends, and its tasks then end with the driver.
        Python::try_attach(|py| _ = reference(block).and_then(|block| self.0.call_method1(py, "cancel", (block,))));
    }
}

/// The blocks that a task gives.
#[pyclass(frozen, module = "zeolite_sql._native")]
pub struct Blocks(Mutex<Box<dyn Iterator<Item = Buffer> + Send>>);

#[pymethods]
impl Blocks {
    fn __iter__(this: Bound<'_, Self>) -> Bound<'_, Self> {
        this
    }

    fn __next__(&self, py: Python<'_>) -> PyResult<Option<Batches>> {
        py.detach(|| self.0.lock().ok()?.next()).map(export).transpose()
    }
}

/// Ray cancels a task as Ctrl-C would.
#[pyfunction]
pub fn run_task(
    py: Python<'_>,
    session: &Session,
    plan: &[u8],
    settings: &[u8],
    inputs: Vec<Bound<'_, PyAny>>,
    outputs: usize,
) -> PyResult<Blocks> {
    let inputs = inputs.iter().map(import).collect::<PyResult<_>>()?;
    let task = Task { plan: plan.to_vec(), settings: settings.to_vec(), inputs, outputs, functions: Vec::new() };
    let worker = session.0.clone();
    wait(py, &session.0, None, move || Ok(Blocks(Mutex::new(worker.run_task(task)))))
}
