//! The native half of the `zeolite_sql` Python package. `zeolite_sql/_native.pyi` gives its types.

mod cluster;
mod errors;
mod exchange;
mod frame;
mod functions;
mod session;
mod waiting;

use std::ffi::OsString;
use std::io::Write;
use std::process::ExitCode;

use pyo3::prelude::*;
use pyo3::types::PyDict;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// Runs the `zeolite` command, and says whether it succeeded.
#[pyfunction]
fn run_command(py: Python<'_>, args: Vec<OsString>) -> bool {
    let no_functions = PyDict::new(py).into_any().unbind();
    py.detach(|| {
        zeolite::cli::run_with_ray(args, &|| cluster::join(&no_functions)) == ExitCode::SUCCESS
            && std::io::stdout().flush().is_ok()
    })
}

#[pymodule]
fn _native(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add("__version__", env!("CARGO_PKG_VERSION"))?;
    module.add_class::<cluster::Blocks>()?;
    module.add_function(wrap_pyfunction!(cluster::run_task, module)?)?;
    module.add_class::<exchange::Batches>()?;
    module.add_class::<frame::Frame>()?;
    module.add_class::<session::Session>()?;
    module.py().import("atexit")?.call_method1("register", (wrap_pyfunction!(functions::end_calls, module)?,))?;
    module.add_function(wrap_pyfunction!(run_command, module)?)
}
