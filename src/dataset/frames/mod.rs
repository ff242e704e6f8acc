//! Between datasets and DataFrames, and so to and from every format of files.

mod read;
mod scan;

use std::fmt::Display;
use std::path::Path;
use std::sync::Arc;

pub use read::{columns_for, typed};
use scan::DatasetTable;
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::Dataset;
use super::engine::{CHUNK, Chunks};
use crate::api::shape::Shape;
use crate::api::{DataFrame, DataFrameWriter};
use crate::error::Result;

impl<T: Serialize + DeserializeOwned + Send + 'static> Dataset<T> {
    /// A DataFrame with a row for each element, which computes this dataset whenever a query reads it. The columns are
    /// the fields of a struct, `_1` and so on for a tuple, and else the one column `value`.
    ///
    /// ```
    /// let session = zeolite::Session::new();
    /// session.parallelize(1..=4).map(|n| (n % 2, n)).to_data_frame()?.create_temp_view("pairs")?;
    /// let sums = session.sql("SELECT _1, sum(_2) FROM pairs GROUP BY _1 ORDER BY _1")?;
    /// assert_eq!(sums.to_dataset::<(i32, i64)>()?.collect()?, [(0, 6), (1, 4)]);
    /// # Ok::<(), zeolite::Error>(())
    /// ```
    pub fn to_data_frame(&self) -> Result<DataFrame> {
        let shape = Arc::new(Shape::of::<T>()?);
        let (fields, rows) = (shape.columns.clone(), self.session.settings().batch_rows);
        let batches = self.transform("to_data_frame", move |_, mut input| {
            let (shape, mut items, mut chunk) = (shape.clone(), Vec::new(), Vec::new());
            Ok(Chunks::new(move |batches, _| {
                while items.len() < rows && input.fill(&mut chunk, CHUNK.min(rows - items.len()))? {
                    items.append(&mut chunk);
                }
                batches.extend((!items.is_empty()).then(|| shape.encode(&items)).transpose()?);
                items.clear();
                Ok(!batches.is_empty())
            }))
        });
        self.session.read_table("dataset", Arc::new(DatasetTable { fields, batches }))
    }

    /// Starts to describe a write of Parquet, CSV or JSON, with the columns of [`to_data_frame`](Self::to_data_frame).
    pub fn write(&self) -> Result<DataFrameWriter> {
        Ok(self.to_data_frame()?.write())
    }
}

impl<T: Display + Send + 'static> Dataset<T> {
    /// Writes a line for each element into a new folder, which appears only once it is complete. For options such as
    /// compression or overwriting, map to strings and use [`write`](Self::write).
    pub fn save_as_text_file(&self, folder: impl AsRef<Path>) -> Result<()> {
        self.map_as("to_string", |item| item.to_string()).write()?.text(folder)
    }
}
