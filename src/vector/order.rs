//! Spark's order and equality for values of any type: NULL first, -0.0 equal to 0.0, and one NaN above all numbers.

use std::sync::Arc;

use arrow::array::*;
use arrow::compute::SortOptions;
use arrow::datatypes::{DataType, Float32Type, Float64Type};
use arrow::row::{RowConverter, Rows, SortField};

use super::views::check_repeated_strings;
use crate::error::Result;

/// Replaces -0.0 by 0.0 and each NaN by the same one, at any depth, so that equal values have equal bits.
pub fn normalize_floats(array: &ArrayRef) -> Result<ArrayRef> {
    Ok(match array.data_type() {
        DataType::Float32 => Arc::new(
            array
                .as_primitive::<Float32Type>()
                .unary::<_, Float32Type>(|x| if x.is_nan() { f32::NAN } else { x + 0.0 }),
        ),
        DataType::Float64 => Arc::new(
            array
                .as_primitive::<Float64Type>()
                .unary::<_, Float64Type>(|x| if x.is_nan() { f64::NAN } else { x + 0.0 }),
        ),
        DataType::List(_) | DataType::Struct(_) | DataType::Map(..) => {
            let data = array.to_data();
            let children =
                data.child_data().iter().map(|child| Ok(normalize_floats(&make_array(child.clone()))?.to_data()));
            let children = children.collect::<Result<_>>()?;
            make_array(data.into_builder().child_data(children).build()?)
        }
        _ => array.clone(),
    })
}

/// Compares a row of `left` with a row of `right`, ascending.
pub fn comparator(left: &ArrayRef, right: &ArrayRef) -> Result<DynComparator> {
    Ok(make_comparator(&normalize_floats(left)?, &normalize_floats(right)?, SortOptions::default())?)
}

/// A byte string for each row that orders and equals as the row does, ascending. Those of separate calls on the same
/// types can be compared with each other.
pub fn comparable_rows(columns: &[ArrayRef]) -> Result<Rows> {
    columns.iter().try_for_each(|column| check_repeated_strings(column, 0..column.len()))?;
    let converter =
        RowConverter::new(columns.iter().map(|column| SortField::new(column.data_type().clone())).collect())?;
    Ok(converter.convert_columns(&columns.iter().map(normalize_floats).collect::<Result<Vec<_>>>()?)?)
}
