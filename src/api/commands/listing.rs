//! The small tables with which commands answer.

use std::sync::Arc;

use arrow::array::{ArrayRef, BooleanArray, StringViewArray};

use crate::api::DataFrame;
use crate::api::snapshot::Snapshot;
use crate::error::Result;
use crate::types::{Field, Type};
use crate::vector::Batch;

#[derive(Default)]
pub struct Listing {
    fields: Vec<Field>,
    columns: Vec<ArrayRef>,
}

impl Listing {
    /// Rows of strings.
    pub fn of<const N: usize>(
        names: [&str; N],
        rows: impl IntoIterator<Item = [impl Into<Option<String>>; N]>,
    ) -> Listing {
        let rows: Vec<[Option<String>; N]> = rows.into_iter().map(|row| row.map(Into::into)).collect();
        let column = |index: usize| {
            Arc::new(StringViewArray::from_iter(rows.iter().map(|row| row[index].as_deref()))) as ArrayRef
        };
        let fields = names.iter().map(|&name| Field::new(name, Type::String)).collect();
        Listing { fields, columns: (0..N).map(column).collect() }
    }

    pub fn with_flags(mut self, name: &str, flags: Vec<bool>) -> Listing {
        self.fields.push(Field::new(name, Type::Boolean));
        self.columns.push(Arc::new(BooleanArray::from(flags)));
        self
    }

    pub fn into_frame(self, snapshot: &Snapshot) -> Result<DataFrame> {
        let rows = self.columns.first().map_or(0, |column| column.len());
        snapshot.local(self.fields, (rows > 0).then(|| Batch::from_arrays(self.columns, rows)).into_iter().collect())
    }
}
