//! Strings, and values of any other wide type, as bytes.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, BinaryViewArray, make_array};
use arrow::datatypes::DataType;

use super::comparable_rows;
use crate::error::Result;

/// The longest string that lies in its view.
pub const INLINE_BYTES: usize = 12;

pub fn is_bytes(layout: &DataType) -> bool {
    matches!(layout, DataType::Utf8View | DataType::BinaryView)
}

/// Bytes that are equal and ordered as the values are, with the same NULLs. Those of strings are not copied.
pub fn comparable_bytes(array: &ArrayRef) -> Result<BinaryViewArray> {
    Ok(match array.data_type() {
        DataType::Utf8View => array.as_string_view().clone().to_binary_view(),
        DataType::BinaryView => array.as_binary_view().clone(),
        _ => {
            let rows = comparable_rows(std::slice::from_ref(array))?;
            let nulls = array.logical_nulls();
            let is_valid = |row| nulls.as_ref().is_none_or(|nulls| nulls.is_valid(row));
            rows.iter().enumerate().map(|(row, bytes)| is_valid(row).then(|| bytes.data())).collect()
        }
    })
}

/// Copies strings out of buffers that they use little of, so that keeping a few rows does not keep whole pages.
pub fn release_unused_bytes(array: &ArrayRef) -> ArrayRef {
    let is_sparse = |used: usize| used * 2 < array.get_buffer_memory_size().saturating_sub(array.len() * 16);
    match array.data_type() {
        DataType::Utf8View if is_sparse(array.as_string_view().total_buffer_bytes_used()) => {
            Arc::new(array.as_string_view().gc())
        }
        DataType::BinaryView if is_sparse(array.as_binary_view().total_buffer_bytes_used()) => {
            Arc::new(array.as_binary_view().gc())
        }
        _ => array.clone(),
    }
}

/// The same values without the bytes of any other strings, so that holding a few does not hold their whole pages.
pub fn detach(array: ArrayRef) -> Result<ArrayRef> {
    Ok(match array.data_type() {
        DataType::Utf8View => Arc::new(array.as_string_view().gc()),
        DataType::BinaryView => Arc::new(array.as_binary_view().gc()),
        DataType::List(_) | DataType::Struct(_) | DataType::Map(..) => {
            let data = array.to_data();
            let children = data.child_data().iter().map(|child| Ok(detach(make_array(child.clone()))?.to_data()));
            let children = children.collect::<Result<_>>()?;
            make_array(data.into_builder().child_data(children).build()?)
        }
        _ => array,
    })
}
