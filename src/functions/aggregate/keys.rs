//! Values of any orderable type, in a form that is quick to compare.

use arrow::array::{ArrayRef, AsArray, BinaryViewArray};
use arrow::buffer::ScalarBuffer;
use arrow::datatypes::DataType;
use arrow::row::Rows;

use crate::error::Result;
use crate::vector::{Ordinals, comparable_rows};

pub enum Keys {
    Ordinals(ScalarBuffer<i64>),
    Bytes(BinaryViewArray),
    Rows(Rows),
}

/// Keys of one type order and equal as their values do. That of a NULL is arbitrary.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Key<'a> {
    Ordinal(i64),
    Bytes(&'a [u8]),
}

impl Keys {
    pub fn of(array: &ArrayRef) -> Result<Keys> {
        Ok(match array.data_type() {
            DataType::Utf8View => Keys::Bytes(array.as_string_view().clone().to_binary_view()),
            DataType::BinaryView => Keys::Bytes(array.as_binary_view().clone()),
            _ => match Ordinals::of(&array.clone().into()) {
                Some(ordinals) => Keys::Ordinals(ordinals.values),
                None => Keys::Rows(comparable_rows(std::slice::from_ref(array))?),
            },
        })
    }

    #[inline]
    fn at(&self, row: usize) -> Key<'_> {
        match self {
            Keys::Ordinals(ordinals) => Key::Ordinal(ordinals[row]),
            Keys::Bytes(bytes) => Key::Bytes(bytes.value(row)),
            Keys::Rows(rows) => Key::Bytes(rows.row(row).data()),
        }
    }

    /// How row `row` compares with row `other_row` of `other`.
    #[inline]
    pub fn compare(&self, row: usize, other: &Keys, other_row: usize) -> std::cmp::Ordering {
        if let (Keys::Bytes(left), Keys::Bytes(right)) = (self, other) {
            // A view holds the first four bytes, padded with zeros, after the length.
            let prefix = |view: u128| ((view >> 32) as u32).swap_bytes();
            let (view, other_view) = (left.views()[row], right.views()[other_row]);
            if prefix(view) != prefix(other_view) {
                return prefix(view).cmp(&prefix(other_view));
            }
            if view as u32 <= 12 && other_view as u32 <= 12 {
                return BinaryViewArray::inline_key_fast(view).cmp(&BinaryViewArray::inline_key_fast(other_view));
            }
        }
        self.at(row).cmp(&other.at(other_row))
    }
}
