//! Arrow arrays from outside, in our layouts.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, ListArray, MapArray, StructArray, new_null_array};
use arrow::compute::{CastOptions, cast_with_options};
use arrow::datatypes::{DataType, Int64Type, TimeUnit};

use crate::error::{Result, bail, error};
use crate::types::{Field, Type};

/// `array` in the layout of `ty`, which may be wider than its own type. The fields of a struct match by name, and those
/// that it lacks are NULL. A value that does not fit is an error.
pub fn conform(array: &ArrayRef, ty: &Type) -> Result<ArrayRef> {
    let layout = ty.to_arrow();
    Ok(match (array.data_type(), ty, &layout) {
        (from, ..) if *from == layout => array.clone(),
        (DataType::Null, ..) => new_null_array(&layout, array.len()),
        (DataType::Dictionary(..), ..) => {
            let dictionary = array.as_any_dictionary();
            arrow::compute::take(&conform(dictionary.values(), ty)?, dictionary.keys(), None)?
        }
        (DataType::LargeList(element) | DataType::FixedSizeList(element, _), Type::Array(_), _) => {
            conform(&cast(array, &DataType::List(element.clone()))?, ty)?
        }
        (DataType::List(_), Type::Array(element), DataType::List(field)) => {
            let list = array.as_list::<i32>();
            let values = conform(list.values(), element)?;
            Arc::new(ListArray::try_new(field.clone(), list.offsets().clone(), values, list.nulls().cloned())?)
        }
        (DataType::Map(..), Type::Map(key, value), DataType::Map(field, _)) => {
            let (map, DataType::Struct(pair)) = (array.as_map(), field.data_type()) else { unreachable!() };
            let columns = vec![conform(map.keys(), key)?, conform(map.values(), value)?];
            let entries = StructArray::try_new(pair.clone(), columns, None)?;
            Arc::new(MapArray::try_new(field.clone(), map.offsets().clone(), entries, map.nulls().cloned(), false)?)
        }
        (DataType::Struct(_), Type::Struct(fields), DataType::Struct(layouts)) => {
            let columns = struct_columns(array.as_struct(), fields)?;
            Arc::new(StructArray::try_new_with_length(layouts.clone(), columns, array.nulls().cloned(), array.len())?)
        }
        (DataType::Int64, Type::Double, _) => {
            let mut integers = array.as_primitive::<Int64Type>().iter().flatten();
            if let Some(value) = integers.find(|&value| value as f64 as i128 != value.into()) {
                bail!(CAST_INVALID_INPUT, "cannot read {value} as DOUBLE without changing it");
            }
            cast(array, &layout)?
        }
        // The library would round instants before 1970 up, and look up the zone, which does not change them.
        (DataType::Timestamp(unit, _), Type::Timestamp | Type::TimestampNtz, _) => {
            let mut ticks = cast(array, &DataType::Int64)?;
            if *unit == TimeUnit::Nanosecond {
                ticks = Arc::new(ticks.as_primitive::<Int64Type>().unary::<_, Int64Type>(|ns| ns.div_euclid(1000)));
            }
            cast(&cast(&ticks, &DataType::Timestamp((*unit).min(TimeUnit::Microsecond), None))?, &layout)?
        }
        _ => cast(array, &layout)?,
    })
}

fn struct_columns(array: &StructArray, fields: &[Field]) -> Result<Vec<ArrayRef>> {
    let names = array.column_names();
    let column = |(index, field): (usize, &Field)| {
        let in_place = (names.get(index) == Some(&field.name.as_str())).then_some(index);
        let by_name = || names.iter().position(|name| name.to_lowercase() == field.name.to_lowercase());
        match in_place.or_else(by_name) {
            Some(position) => conform(array.column(position), &field.ty),
            None => Ok(new_null_array(&field.ty.to_arrow(), array.len())),
        }
    };
    fields.iter().enumerate().map(column).collect()
}

fn cast(array: &ArrayRef, layout: &DataType) -> Result<ArrayRef> {
    cast_with_options(array, layout, &CastOptions { safe: false, ..CastOptions::default() })
        .map_err(|cause| error!(CAST_INVALID_INPUT, "cannot read {} as {layout}: {cause}", array.data_type()))
}
