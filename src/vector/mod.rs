//! Columns in flight, and the kernels that move, compare and hash them.

mod batch;
mod bits;
mod compare;
mod concat;
mod deal;
mod dictionary_cache;
mod gather;
mod hash;
mod ipc;
mod key_filter;
mod keys;
mod native;
mod order;
mod ordinals;
mod packing;
mod scalars;
mod simd;
mod sort;
#[cfg(test)]
pub mod testing;
mod view_builder;
mod views;

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, Decimal128Array};
use arrow::buffer::{NullBuffer, ScalarBuffer};
use arrow::datatypes::DataType;
pub use batch::Batch;
pub use bits::{filled, mask, mask_pairs, set_rows};
pub use compare::{Comparison, compare};
pub use concat::concat;
pub use deal::deal;
pub use dictionary_cache::{DictionaryCache, same_array};
pub use gather::{gather, take, take_or_null};
pub use hash::hash_rows;
pub use key_filter::KeyFilter;
pub use keys::{ABSENT, DenseKeys, KeyCaches, KeyTable};
pub use native::Native;
pub(crate) use native::with_native;
pub use order::{comparable_rows, comparator, normalize_floats};
pub use ordinals::{Ordinals, float_ordinal, has_ordinals};
pub use simd::{prefetch, simd, simd_level};
pub use sort::{count_bounds, sort_by_id, sort_order};
pub use view_builder::{ViewBuilder, ascii_case, concat_strings};
pub use views::{INLINE_BYTES, bytes_onward, comparable_bytes, detach, is_bytes};

use crate::error::Result;
use crate::types::Scalar;

/// A column of a batch. Every form stands for a plain Arrow array in the layout of its SQL type, which
/// [`Vector::to_array`] gives; code that knows a compact form uses it to do less work.
#[derive(Clone, Debug)]
pub enum Vector {
    Flat(ArrayRef),
    /// The one row of `value`, repeated.
    Constant {
        value: ArrayRef,
        rows: usize,
    },
    Coded(Coded),
    Narrow(Narrow),
}

/// Positions in a short array of values. A NULL is one of the values, never a missing code.
#[derive(Clone, Debug)]
pub struct Coded {
    pub codes: ScalarBuffer<u32>,
    /// May repeat a value, or hold some that no code names. Batches share it, so work on it can be cached.
    pub values: ArrayRef,
}

/// Decimals, of any declared precision, whose digits happen to fit in 64 bits.
#[derive(Clone, Debug)]
pub struct Narrow {
    pub values: ScalarBuffer<i64>,
    pub nulls: Option<NullBuffer>,
    /// No slot, NULL or not, has a larger magnitude. It lets arithmetic rule out overflow once per batch.
    pub bound: u64,
    pub precision: u8,
    pub scale: u8,
}

impl Narrow {
    /// Wraps digits, measuring their bound.
    pub fn new(values: ScalarBuffer<i64>, nulls: Option<NullBuffer>, precision: u8, scale: u8) -> Narrow {
        Narrow { bound: magnitude_bound(&values), values, nulls, precision, scale }
    }

    /// Narrows an array of decimals if every slot fits.
    pub fn from_wide(array: &Decimal128Array) -> Option<Narrow> {
        let fits = array.values().iter().fold(true, |fits, &value| fits & (value as i64 as i128 == value));
        let values = || array.values().iter().map(|&value| value as i64).collect();
        fits.then(|| Narrow::new(values(), array.nulls().cloned(), array.precision(), array.scale() as u8))
    }

    fn widen(&self) -> ArrayRef {
        let values = self.values.iter().map(|&value| i128::from(value)).collect();
        let layout = DataType::Decimal128(self.precision, self.scale as i8);
        Arc::new(Decimal128Array::new(values, self.nulls.clone()).with_data_type(layout))
    }
}

/// A number that no magnitude in `values` exceeds, and that is at most twice the largest, plus one.
pub fn magnitude_bound(values: &[i64]) -> u64 {
    simd(
        #[inline(always)]
        || values.iter().fold(0, |bits, &value| bits | (value ^ (value >> 63))) as u64 + 1,
    )
}

impl Vector {
    pub fn constant(value: &Scalar, rows: usize) -> Vector {
        Vector::Constant { value: value.array().clone(), rows }
    }

    pub fn len(&self) -> usize {
        match self {
            Vector::Flat(array) => array.len(),
            Vector::Constant { rows, .. } => *rows,
            Vector::Coded(coded) => coded.codes.len(),
            Vector::Narrow(narrow) => narrow.values.len(),
        }
    }

    /// The type of the array that this stands for.
    pub fn data_type(&self) -> DataType {
        match self {
            Vector::Flat(array) | Vector::Constant { value: array, .. } => array.data_type().clone(),
            Vector::Coded(coded) => coded.values.data_type().clone(),
            Vector::Narrow(narrow) => DataType::Decimal128(narrow.precision, narrow.scale as i8),
        }
    }

    /// The plain array that this stands for.
    pub fn to_array(&self) -> Result<ArrayRef> {
        match self {
            Vector::Flat(array) | Vector::Constant { value: array, rows: 1 } => Ok(array.clone()),
            Vector::Constant { value, rows } => take(value, &vec![0; *rows]),
            Vector::Coded(coded) => take(&coded.values, &coded.codes),
            Vector::Narrow(narrow) => Ok(narrow.widen()),
        }
    }

    pub fn as_coded(&self) -> Option<&Coded> {
        if let Vector::Coded(coded) = self { Some(coded) } else { None }
    }

    /// The column as narrow decimals, if it is one of decimals that fit.
    pub fn to_narrow(&self) -> Option<Narrow> {
        match self {
            Vector::Narrow(narrow) => Some(narrow.clone()),
            _ if self.data_type().is_decimal() => Narrow::from_wide(self.to_array().ok()?.as_primitive()),
            _ => None,
        }
    }

    /// The same column, fit to be kept for long: it holds on to little memory beyond what its rows use.
    pub fn compacted(self) -> Vector {
        if let Vector::Flat(array) = &self { Vector::Flat(views::release_unused_bytes(array)) } else { self }
    }

    /// About how much memory the rows take, leaving aside a dictionary, which is shared.
    pub fn bytes(&self) -> usize {
        match self {
            Vector::Flat(array) => match array.data_type().primitive_width() {
                Some(width) => width * array.len(),
                None => array.get_buffer_memory_size(),
            },
            Vector::Constant { .. } => 0,
            Vector::Coded(coded) => size_of_val(&coded.codes[..]),
            Vector::Narrow(narrow) => size_of_val(&narrow.values[..]),
        }
    }

    /// The same column as `Flat` or `Constant`.
    pub fn into_plain(self) -> Result<Vector> {
        match self {
            Vector::Flat(_) | Vector::Constant { .. } => Ok(self),
            _ => self.to_array().map(Vector::Flat),
        }
    }

    /// Which rows hold a value; `None` if all do.
    pub fn nulls(&self) -> Option<NullBuffer> {
        let nulls = match self {
            Vector::Flat(array) => array.logical_nulls(),
            Vector::Constant { value, rows } => (value.logical_null_count() > 0).then(|| NullBuffer::new_null(*rows)),
            Vector::Coded(coded) => gather::take_nulls(coded.values.logical_nulls().as_ref(), &coded.codes),
            Vector::Narrow(narrow) => narrow.nulls.clone(),
        };
        nulls.filter(|nulls| nulls.null_count() > 0)
    }

    /// The rows at `rows`, in that order, in the same form.
    pub fn take(&self, rows: &[u32]) -> Result<Vector> {
        Ok(match self {
            Vector::Flat(array) => Vector::Flat(take(array, rows)?),
            Vector::Constant { value, .. } => Vector::Constant { value: value.clone(), rows: rows.len() },
            Vector::Coded(coded) => {
                Vector::Coded(Coded { codes: gather(&coded.codes, rows).into(), values: coded.values.clone() })
            }
            Vector::Narrow(narrow) => Vector::Narrow(Narrow {
                values: gather(&narrow.values, rows).into(),
                nulls: gather::take_nulls(narrow.nulls.as_ref(), rows),
                ..*narrow
            }),
        })
    }

    pub fn slice(&self, start: usize, rows: usize) -> Vector {
        match self {
            Vector::Flat(array) => Vector::Flat(array.slice(start, rows)),
            Vector::Constant { value, .. } => Vector::Constant { value: value.clone(), rows },
            Vector::Coded(coded) => {
                Vector::Coded(Coded { codes: coded.codes.slice(start, rows), values: coded.values.clone() })
            }
            Vector::Narrow(narrow) => Vector::Narrow(Narrow {
                values: narrow.values.slice(start, rows),
                nulls: narrow.nulls.as_ref().map(|nulls| nulls.slice(start, rows)),
                ..*narrow
            }),
        }
    }
}

impl From<ArrayRef> for Vector {
    fn from(array: ArrayRef) -> Vector {
        Vector::Flat(array)
    }
}
