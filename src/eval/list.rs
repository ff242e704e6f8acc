//! `IN` with a list of constants, by one lookup for each row.

use std::sync::Arc;

use arrow::array::BooleanArray;
use arrow::buffer::NullBuffer;

use crate::error::Result;
use crate::plan::Expr;
use crate::vector::{ABSENT, KeyCaches, KeyTable, Vector, concat, mask};

/// Comparing with each item is quicker for a list shorter than this.
const FEWEST_ITEMS: usize = 5;

pub struct ConstantList {
    items: KeyTable,
    has_null: bool,
}

impl ConstantList {
    /// `None` for a list that is short or has more than literals.
    pub fn new(list: &[Expr]) -> Result<Option<ConstantList>> {
        let arrays = list.iter().map(|item| Some(item.as_literal()?.array().clone())).collect::<Option<Vec<_>>>();
        let Some(arrays) = arrays.filter(|arrays| arrays.len() >= FEWEST_ITEMS) else { return Ok(None) };
        let items = Vector::Flat(concat(&arrays, arrays[0].data_type())?);
        Ok(Some(ConstantList { has_null: items.nulls().is_some(), items: KeyTable::build(&[items])?.0 }))
    }

    pub fn contains(&self, values: Vector) -> Result<Vector> {
        let nulls = values.nulls();
        let found = mask(&self.items.find(&[values], &mut KeyCaches::default())?, |id| id != ABSENT);
        let unknown_if_absent = self.has_null.then(|| NullBuffer::new(found.clone()));
        Ok(Vector::Flat(Arc::new(BooleanArray::new(
            found,
            NullBuffer::union(nulls.as_ref(), unknown_if_absent.as_ref()),
        ))))
    }
}
