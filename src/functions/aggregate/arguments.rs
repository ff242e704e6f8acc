//! Checks and conversions of arguments that several aggregates share.

use std::sync::Arc;

use arrow::array::{ArrayRef, Float64Array};
use arrow::buffer::{NullBuffer, ScalarBuffer};
use arrow::compute::SortOptions;
use arrow::datatypes::DataType;

use crate::error::{Error, Result, bail};
use crate::functions::Call;
use crate::functions::numeric::decimal;
use crate::types::Type;
use crate::vector::{Native, Ordinals, Vector};

/// The type of an argument that must be one that can be sorted.
pub fn orderable(call: &Call, index: usize) -> Result<Type> {
    Some(call.ty(index)).filter(Type::is_orderable).ok_or_else(|| call.mismatch(index, "of a type that can be sorted"))
}

/// The type of an argument that must be a number, or of a type that `also` accepts. A string or a NULL becomes a DOUBLE.
pub fn number_or(call: &mut Call, index: usize, also: fn(&Type) -> bool, expected: &str) -> Result<Type> {
    match call.ty(index) {
        Type::String | Type::Null => call.coerce(index, &Type::Double).map(|()| Type::Double),
        ty if ty.is_numeric() || also(&ty) => Ok(ty),
        _ => Err(call.mismatch(index, expected)),
    }
}

/// As [`number_or`], for any type whose values lie on a line.
pub fn number_or_time(call: &mut Call, index: usize) -> Result<Type> {
    use Type::*;
    let is_time = |ty: &Type| matches!(ty, Date | Timestamp | TimestampNtz | Time(_) | YearMonth(..) | DayTime(..));
    number_or(call, index, is_time, "a number, a date, a time, a timestamp or an interval")
}

/// The value of an optional argument that must be a constant true or false.
pub fn flag(call: &Call, index: usize) -> Result<bool> {
    if index >= call.count() {
        return Ok(false);
    }
    call.require_constant(index)?.as_bool().ok_or_else(|| call.mismatch(index, "true or false"))
}

/// Takes the call's IGNORE NULLS or RESPECT NULLS, for which argument `index` may stand.
pub fn ignores_nulls(call: &mut Call, index: usize) -> Result<bool> {
    let flag = flag(call, index)?;
    Ok(call.ignore_nulls.take().unwrap_or(flag))
}

/// The value of an argument that must be a constant integer in `range`.
pub fn integer_in(call: &Call, index: usize, range: std::ops::RangeInclusive<i64>) -> Result<usize> {
    match call.require_constant(index)?.as_i64() {
        Some(value) if range.contains(&value) => Ok(value as usize),
        _ => {
            let (name, (low, high)) = (call.name, range.into_inner());
            bail!(DATATYPE_MISMATCH, "argument {} of `{name}` must be an integer from {low} to {high}", index + 1)
        }
    }
}

/// Takes the call's WITHIN GROUP, if it has one, which must have a single key.
pub fn only_sort_key(call: &mut Call) -> Result<Option<SortOptions>> {
    if call.within_group.len() > 1 {
        bail!(INVALID_WITHIN_GROUP_EXPRESSION, "`{}` takes only one key in WITHIN GROUP", call.name);
    }
    Ok(call.within_group.pop())
}

/// The ordinals of a column whose type is known to have them.
pub fn ordinals(column: &Vector) -> Result<Ordinals> {
    Ordinals::of(column).ok_or_else(|| Error::internal(format!("{} has no ordinals", column.data_type())))
}

/// Numbers as DOUBLEs, and dates, times and intervals as DOUBLEs of their stored units.
pub fn to_doubles(column: &Vector) -> Result<Float64Array> {
    let values = match (column, column.data_type()) {
        (_, DataType::Float64) => f64::values(&column.to_array()?).clone(),
        (_, DataType::Float32) => f32::values(&column.to_array()?).iter().map(|&value| value.into()).collect(),
        (Vector::Narrow(narrow), _) => {
            narrow.values.iter().map(|&digits| decimal::to_double(digits.into(), narrow.scale)).collect()
        }
        (_, DataType::Decimal128(_, scale)) => {
            i128::values(&column.to_array()?).iter().map(|&digits| decimal::to_double(digits, scale as u8)).collect()
        }
        _ => ordinals(column)?.values.iter().map(|&value| value as f64).collect(),
    };
    Ok(Float64Array::new(values, column.nulls()))
}

/// The ordinals of [`to_doubles`], which sort faster than DOUBLEs do.
pub fn double_ordinals(column: &Vector) -> Result<Ordinals> {
    ordinals(&Vector::Flat(Arc::new(to_doubles(column)?)))
}

pub fn doubles_of_ordinals(ordinals: Vec<i64>) -> Result<ScalarBuffer<f64>> {
    let doubles = Ordinals { values: ordinals.into(), nulls: None }.into_vector(&DataType::Float64).to_array()?;
    Ok(f64::values(&doubles).clone())
}

/// The inverse of [`to_doubles`]. Decimals are rounded, and integers truncated.
pub fn from_doubles(values: Vec<f64>, nulls: Option<NullBuffer>, ty: &Type) -> Result<ArrayRef> {
    let layout = ty.to_arrow();
    Ok(match *ty {
        Type::Double => f64::array(values.into(), nulls, &layout),
        Type::Float => f32::array(values.iter().map(|&value| value as f32).collect(), nulls, &layout),
        Type::Decimal(precision, scale) => {
            // The DOUBLE nearest to a decimal may lie just outside its type.
            let largest = |value: f64| (decimal::power(precision) - 1) * value.signum() as i128;
            let digits = |&value: &f64| decimal::from_double(value, precision, scale).unwrap_or_else(|| largest(value));
            i128::array(values.iter().map(digits).collect(), nulls, &layout)
        }
        _ => {
            let values = values.iter().map(|&value| value as i64).collect();
            Ordinals { values, nulls }.into_vector(&layout).to_array()?
        }
    })
}
