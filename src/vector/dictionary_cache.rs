//! Work that is done once for a dictionary instead of once for each row.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef};

use super::Coded;

/// Whether two arrays are the very same one.
pub fn same_array(left: &ArrayRef, right: &ArrayRef) -> bool {
    std::ptr::addr_eq(Arc::as_ptr(left), Arc::as_ptr(right))
}

/// What was computed from the latest dictionary.
#[derive(Clone)]
pub struct DictionaryCache<T> {
    dictionary: Option<ArrayRef>,
    rows_seen: usize,
    result: Option<T>,
}

impl<T> Default for DictionaryCache<T> {
    fn default() -> Self {
        DictionaryCache { dictionary: None, rows_seen: 0, result: None }
    }
}

impl<T> DictionaryCache<T> {
    /// The result for the dictionary of `coded`. It is `None` until the dictionary has served half as many rows as it
    /// has values, so that a long one does not cost more than it saves.
    pub fn get(&mut self, coded: &Coded, compute: impl FnOnce(&ArrayRef) -> T) -> Option<&mut T> {
        if !self.dictionary.as_ref().is_some_and(|known| same_array(known, &coded.values)) {
            *self = DictionaryCache { dictionary: Some(coded.values.clone()), rows_seen: 0, result: None };
        }
        self.rows_seen += coded.codes.len();
        (self.rows_seen * 2 >= coded.values.len()).then(|| self.result.get_or_insert_with(|| compute(&coded.values)))
    }
}
