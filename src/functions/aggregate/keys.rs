//! Values of any orderable type, in a form that is quick to compare.

use arrow::array::{Array, ArrayRef, AsArray, BinaryViewArray};
use arrow::buffer::ScalarBuffer;
use arrow::datatypes::DataType;
use arrow::row::Rows;

use crate::error::Result;
use crate::vector::{Native, Ordinals, comparable_rows};

pub enum Keys {
    Ordinals(ScalarBuffer<i64>),
    Decimals(ScalarBuffer<i128>),
    Bytes(BinaryViewArray),
    /// With their coarse keys.
    Rows(Rows, ScalarBuffer<i64>),
}

/// Keys of one type order and equal as their values do. That of a NULL is arbitrary.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Key<'a> {
    Number(i128),
    Bytes(&'a [u8]),
}

impl Keys {
    pub fn of(array: &ArrayRef) -> Result<Keys> {
        Ok(match array.data_type() {
            DataType::Utf8View => Keys::Bytes(array.as_string_view().clone().to_binary_view()),
            DataType::Decimal128(..) => Keys::Decimals(i128::values(array).clone()),
            DataType::BinaryView => Keys::Bytes(array.as_binary_view().clone()),
            _ => match Ordinals::of(&array.clone().into()) {
                Some(ordinals) => Keys::Ordinals(ordinals.values),
                None => Keys::Rows(comparable_rows(std::slice::from_ref(array))?, coarse_of_nested(array)?),
            },
        })
    }

    #[inline]
    fn at(&self, row: usize) -> Key<'_> {
        match self {
            Keys::Ordinals(ordinals) => Key::Number(ordinals[row].into()),
            Keys::Decimals(digits) => Key::Number(digits[row]),
            Keys::Bytes(bytes) => Key::Bytes(bytes.value(row)),
            Keys::Rows(rows, _) => Key::Bytes(rows.row(row).data()),
        }
    }

    /// A number for each row that is never less for a greater key, and that tells most keys apart.
    pub fn coarse(&self) -> ScalarBuffer<i64> {
        match self {
            Keys::Ordinals(ordinals) => ordinals.clone(),
            Keys::Decimals(digits) => {
                digits.iter().map(|&it| it.clamp(i64::MIN.into(), i64::MAX.into()) as i64).collect()
            }
            Keys::Bytes(bytes) => bytes.views().iter().map(|&view| prefix(view).into()).collect(),
            Keys::Rows(_, coarse) => coarse.clone(),
        }
    }

    /// How row `row` compares with row `other_row` of `other`.
    #[inline]
    pub fn compare(&self, row: usize, other: &Keys, other_row: usize) -> std::cmp::Ordering {
        if let (Keys::Bytes(left), Keys::Bytes(right)) = (self, other) {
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

/// That of a struct is that of its first field.
fn coarse_of_nested(array: &ArrayRef) -> Result<ScalarBuffer<i64>> {
    let first = array.as_struct_opt().and_then(|fields| fields.columns().first());
    let Some(first) = first.filter(|first| !first.data_type().is_nested()) else {
        return Ok(vec![0; array.len()].into());
    };
    let mut coarse = Keys::of(first)?.coarse().to_vec();
    first
        .logical_nulls()
        .iter()
        .for_each(|nulls| (!nulls.inner()).set_indices().for_each(|row| coarse[row] = i64::MIN));
    Ok(coarse.into())
}

/// A view holds the first four bytes, padded with zeros, after the length.
#[inline]
fn prefix(view: u128) -> u32 {
    ((view >> 32) as u32).swap_bytes()
}
