//! A table that has no end.

use std::any::Any;
use std::sync::Arc;

use crate::error::{Result, bail};
use crate::plan::unresolved::Files;
use crate::plan::{Scan, ScanRequest, Source, Table};
use crate::types::Field;

/// The leaf of a streaming query. It only describes a source, which a running stream opens.
#[derive(Clone, Debug)]
pub struct Unbounded {
    /// Its format may also be `socket`, `kafka` or `rate`.
    pub files: Files,
    pub fields: Vec<Field>,
    /// The fields are those of the files that were there at the start.
    pub is_inferred: bool,
}

impl Unbounded {
    /// The stream that a scan reads, if it reads one.
    pub fn of(scan: &Scan) -> Option<&Unbounded> {
        (&*scan.table as &dyn Any).downcast_ref()
    }

    pub fn is_same(&self, other: &Unbounded) -> bool {
        let (a, b) = (&self.files, &other.files);
        (&a.paths, &a.format, &a.options, &self.fields) == (&b.paths, &b.format, &b.options, &other.fields)
    }
}

impl Table for Unbounded {
    fn format(&self) -> &'static str {
        "stream"
    }

    fn fields(&self) -> &[Field] {
        &self.fields
    }

    fn row_count(&self) -> f64 {
        1e6
    }

    fn file_name_field(&self) -> Option<usize> {
        (!self.files.paths.is_empty()).then_some(self.fields.len())
    }

    fn scan(self: Arc<Self>, _: ScanRequest) -> Result<Arc<dyn Source>> {
        bail!(UNSUPPORTED_STREAMING_QUERY, "a stream has no end: run it with COPY … TO, or with `write_stream`")
    }
}
