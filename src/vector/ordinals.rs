//! Values that fit in 64 bits, as integers in the same order. Keys of all such types are hashed, packed and sorted so.

use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, BooleanArray, new_null_array};
use arrow::buffer::{NullBuffer, ScalarBuffer};
use arrow::datatypes::{DataType, IntervalUnit};

use super::{Narrow, Native, Vector, gather, mask, simd, with_native};

/// The most digits of a decimal that always fit in an `i64`.
const NARROW_PRECISION: u8 = 18;

/// The slots of NULL rows hold anything.
#[derive(Clone, Debug)]
pub struct Ordinals {
    pub values: ScalarBuffer<i64>,
    pub nulls: Option<NullBuffer>,
}

/// Whether every value of a layout has an ordinal.
pub fn has_ordinals(layout: &DataType) -> bool {
    match layout {
        DataType::Decimal128(precision, _) => *precision <= NARROW_PRECISION,
        DataType::Interval(unit) => *unit == IntervalUnit::YearMonth,
        other => other.is_primitive() || matches!(other, DataType::Boolean | DataType::Null),
    }
}

/// Makes -0.0 equal 0.0, and all NaNs one value above infinity.
#[inline(always)]
pub fn float_ordinal(value: f64) -> i64 {
    flip_negative(if value.is_nan() { f64::NAN } else { value + 0.0 }.to_bits() as i64)
}

/// Between the bits of a float and an integer in the same order, in either direction.
#[inline(always)]
fn flip_negative(bits: i64) -> i64 {
    bits ^ ((bits >> 63) as u64 >> 1) as i64
}

impl Ordinals {
    /// `None` unless the column's layout [`has_ordinals`].
    pub fn of(column: &Vector) -> Option<Ordinals> {
        if !has_ordinals(&column.data_type()) {
            return None;
        }
        let values = match column {
            Vector::Flat(array) => of_array(array),
            Vector::Constant { value, rows } => vec![of_array(value)[0]; *rows].into(),
            Vector::Coded(coded) => gather(&of_array(&coded.values), &coded.codes).into(),
            Vector::Narrow(narrow) => narrow.values.clone(),
        };
        Some(Ordinals { values, nulls: column.nulls() })
    }

    pub fn slice(&self, start: usize, rows: usize) -> Ordinals {
        let nulls = self.nulls.as_ref().map(|nulls| nulls.slice(start, rows)).filter(|nulls| nulls.null_count() > 0);
        Ordinals { values: self.values.slice(start, rows), nulls }
    }

    /// The least and greatest values that are not NULL.
    pub fn range(&self) -> Option<(i64, i64)> {
        let widen = |(low, high): (i64, i64), value: i64| (low.min(value), high.max(value));
        let (low, high) = match &self.nulls {
            Some(nulls) => nulls.valid_indices().map(|row| self.values[row]).fold((i64::MAX, i64::MIN), widen),
            None => simd(
                #[inline(always)]
                || self.values.iter().copied().fold((i64::MAX, i64::MIN), widen),
            ),
        };
        (low <= high).then_some((low, high))
    }

    /// Visits the values that are not NULL.
    #[inline(always)]
    pub fn for_each(&self, mut visit: impl FnMut(i64)) {
        match &self.nulls {
            Some(nulls) => nulls.valid_indices().for_each(|row| visit(self.values[row])),
            None => self.values.iter().copied().for_each(visit),
        }
    }

    /// The inverse of [`Ordinals::of`].
    pub fn into_vector(self, layout: &DataType) -> Vector {
        let Ordinals { values, nulls } = self;
        let floats = || values.iter().map(|&value| f64::from_bits(flip_negative(value) as u64));
        Vector::Flat(match layout {
            &DataType::Decimal128(precision, scale) => {
                return Vector::Narrow(Narrow::new(values, nulls, precision, scale as u8));
            }
            DataType::Boolean => Arc::new(BooleanArray::new(mask(&values, |value| value != 0), nulls)),
            DataType::Float32 => f32::array(floats().map(|value| value as f32).collect(), nulls, layout),
            DataType::Float64 => f64::array(floats().collect(), nulls, layout),
            _ if layout.primitive_width() == Some(8) => i64::array(values, nulls, layout),
            _ => with_native!(integers layout,
                T => T::array(values.iter().map(|&value| value as T).collect(), nulls, layout),
                _ => new_null_array(layout, values.len())),
        })
    }
}

/// All of an integer that has an ordinal.
#[inline(always)]
fn low_bits(value: impl Into<i128>) -> i64 {
    value.into() as i64
}

fn of_array(array: &ArrayRef) -> ScalarBuffer<i64> {
    simd(
        #[inline(always)]
        || match array.data_type() {
            DataType::Boolean => array.as_boolean().values().iter().map(i64::from).collect(),
            DataType::Float32 => f32::values(array).iter().map(|&value| float_ordinal(value.into())).collect(),
            DataType::Float64 => f64::values(array).iter().map(|&value| float_ordinal(value)).collect(),
            layout if layout.primitive_width() == Some(8) => i64::values(array).clone(),
            layout => with_native!(integers layout,
                T => T::values(array).iter().map(|&value| low_bits(value)).collect(),
                _ => vec![0; array.len()].into()),
        },
    )
}
