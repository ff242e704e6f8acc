//! Rows to and from Rust values, through serde.

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::shape::{Decoder, Kind, Shape};
use super::stack::guarded;
use super::{DataFrame, Session};
use crate::error::Result;

impl Session {
    /// A row for each value. The columns are the fields of a struct, `_1` and so on for a tuple, and else the one column
    /// `value`. `u64` and `usize` become BIGINT, and a value past its range is an error.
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
        let shape = Shape::of::<T>()?;
        guarded(|| self.snapshot(Default::default()).local(shape.columns.clone(), vec![shape.encode(rows)?]))
    }
}

impl DataFrame {
    /// Runs the query, and gives each row as a struct whose fields have the names of the columns, or as a tuple.
    pub fn collect_as<T: DeserializeOwned>(&self) -> Result<Vec<T>> {
        let (mut batches, mut rows) = (self.stream()?, Vec::new());
        let shape = Shape::of::<T>().ok().filter(|shape| shape.kind != Kind::Value);
        let decoder = Decoder::new(batches.fields(), shape.as_ref());
        while let Some(batch) = batches.next_batch() {
            decoder.rows(&batch?)?.decode(usize::MAX, &mut rows)?;
        }
        Ok(rows)
    }
}
