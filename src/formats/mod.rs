//! Tables over files and memory: Parquet, CSV, JSON and text, in and out.

mod conform;
mod memory;
pub mod parquet;
mod range;

use std::sync::Arc;

pub use conform::conform;
pub use memory::MemoryTable;
pub use range::RangeTable;

use crate::config::Config;
use crate::error::{Error, Result};
pub use crate::plan::unresolved::Files;
use crate::plan::{ScanRequest, Source, Table};

/// A list of files in one format. Partition columns and file names are added around it.
pub trait FileTable: Table {
    /// Scans only the files at these positions, which ascend. `Reader::file` gives a position in the whole list.
    fn scan_files(self: Arc<Self>, request: ScanRequest, files: Vec<usize>) -> Result<Arc<dyn Source>>;
}

/// Lists the files and finds their columns.
pub fn open(files: &Files, _config: &Config) -> Result<Arc<dyn Table>> {
    Err(Error::unsupported("reading files").at(files.span))
}
