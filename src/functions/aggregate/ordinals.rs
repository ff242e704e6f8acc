//! Fixed-width values as 64-bit integers that keep their order, so that one loop serves every such type.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, BooleanArray};
use arrow::buffer::{NullBuffer, ScalarBuffer};
use arrow::datatypes::DataType;

use crate::error::{Error, Result};
use crate::vector::{Narrow, Native, Vector, gather, with_native};

/// Whether every value of `layout` has an ordinal.
pub fn exist_for(layout: &DataType) -> bool {
    match layout {
        DataType::Boolean => true,
        DataType::Decimal128(precision, _) => *precision <= 18,
        _ => with_native!(layout, T => size_of::<T>() <= 8, _ => false),
    }
}

/// The ordinal of each row; that of a NULL is arbitrary. Integers and the digits of decimals stand for themselves.
pub fn encode(vector: &Vector) -> Result<ScalarBuffer<i64>> {
    Ok(match vector {
        Vector::Narrow(narrow) => narrow.values.clone(),
        Vector::Constant { value, rows } => vec![encode_array(value)?[0]; *rows].into(),
        Vector::Coded(coded) if coded.values.len() < coded.codes.len() => {
            gather(&encode_array(&coded.values)?, &coded.codes).into()
        }
        _ => encode_array(&vector.to_array()?)?,
    })
}

pub fn encode_array(array: &ArrayRef) -> Result<ScalarBuffer<i64>> {
    Ok(match array.data_type() {
        DataType::Boolean => array.as_boolean().values().iter().map(i64::from).collect(),
        DataType::Float32 => f32::values(array).iter().map(|&value| from_double(value.into())).collect(),
        DataType::Float64 => f64::values(array).iter().map(|&value| from_double(value)).collect(),
        DataType::Int64 | DataType::Timestamp(..) | DataType::Time64(_) | DataType::Duration(_) => {
            i64::values(array).clone()
        }
        layout => with_native!(integers layout,
            T => T::values(array).iter().map(|&value| i128::from(value) as i64).collect(),
            _ => return Err(no_ordinals(layout))),
    })
}

/// The inverse of [`encode`].
pub fn decode(ordinals: Vec<i64>, nulls: Option<NullBuffer>, layout: &DataType) -> Result<Vector> {
    let each = ordinals.iter().copied();
    Ok(Vector::Flat(match layout {
        DataType::Boolean => Arc::new(BooleanArray::new(each.map(|value| value != 0).collect(), nulls)),
        DataType::Float32 => f32::array(each.map(|value| to_double(value) as f32).collect(), nulls, layout),
        DataType::Float64 => f64::array(each.map(to_double).collect(), nulls, layout),
        DataType::Int64 | DataType::Timestamp(..) | DataType::Time64(_) | DataType::Duration(_) => {
            i64::array(ordinals.into(), nulls, layout)
        }
        &DataType::Decimal128(precision, scale) => {
            return Ok(Vector::Narrow(Narrow::new(ordinals.into(), nulls, precision, scale as u8)));
        }
        _ => with_native!(integers layout,
            T => T::array(each.map(|value| i128::from(value) as T).collect(), nulls, layout),
            _ => return Err(no_ordinals(layout))),
    }))
}

/// Every NaN has the same ordinal, above that of infinity.
#[inline]
pub fn from_double(value: f64) -> i64 {
    flip_negative(if value.is_nan() { f64::NAN.abs() } else { value }.to_bits() as i64)
}

#[inline]
pub fn to_double(ordinal: i64) -> f64 {
    f64::from_bits(flip_negative(ordinal) as u64)
}

/// Turns a sign and a magnitude into two's complement order, and back.
#[inline]
fn flip_negative(bits: i64) -> i64 {
    bits ^ ((bits >> 63) & i64::MAX)
}

fn no_ordinals(layout: &DataType) -> Error {
    Error::internal(format!("{layout} has no ordinals"))
}
