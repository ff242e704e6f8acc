//! Rows to and from Rust values, through serde.

use arrow::datatypes::FieldRef;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_arrow::schema::{SchemaLike, TracingOptions};

use super::{DataFrame, Session};
use crate::error::{Error, Result, error};

impl Session {
    /// A row for each struct, with a column for each of its fields.
    ///
    /// ```
    /// #[derive(Debug, PartialEq, serde::Serialize, serde::Deserialize)]
    /// struct Tree {
    ///     name: String,
    ///     height: Option<f64>,
    /// }
    ///
    /// let trees = [Tree { name: "ash".into(), height: Some(20.5) }, Tree { name: "elm".into(), height: None }];
    /// let measured = zeolite::Session::new().from_rows(&trees)?.na().drop_any()?;
    /// assert_eq!(measured.collect_as::<Tree>()?, trees[..1]);
    /// # Ok::<(), zeolite::Error>(())
    /// ```
    pub fn from_rows<T: Serialize + DeserializeOwned>(&self, rows: &[T]) -> Result<DataFrame> {
        let options = TracingOptions::default().enums_without_data_as_strings(true).map_as_struct(false);
        let fields = Vec::<FieldRef>::from_type::<T>(options).map_err(mismatch)?;
        self.create_data_frame([serde_arrow::to_record_batch(&fields, &rows).map_err(mismatch)?])
    }
}

impl DataFrame {
    /// Runs the query, and gives each row as a struct whose fields have the names of the columns, or as a tuple.
    pub fn collect_as<T: DeserializeOwned>(&self) -> Result<Vec<T>> {
        let mut rows = Vec::new();
        for batch in self.stream()? {
            rows.extend(serde_arrow::from_record_batch::<Vec<T>>(&batch?).map_err(mismatch)?);
        }
        Ok(rows)
    }
}

fn mismatch(cause: serde_arrow::Error) -> Error {
    error!(SCHEMA_MISMATCH, "cannot convert between rows and Rust values: {cause}")
}
