//! Columns in fewer bytes, for the disk and the network.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, DictionaryArray, Int64Array, PrimitiveArray};
use arrow::buffer::{NullBuffer, ScalarBuffer};
use arrow::datatypes::{
    ArrowDictionaryKeyType, ArrowNativeType, ArrowPrimitiveType, DataType, Int64Type, UInt8Type, UInt16Type, UInt32Type,
};

use super::{Coded, Narrow, Native, Vector, detach, simd, take, with_native};
use crate::error::{Error, Result};

/// Fewer rows would save less than it takes to describe them.
const LEAST_ROWS: usize = 64;

/// A dictionary is written with each batch, so it must serve so many rows for each of its values.
const ROWS_PER_VALUE: usize = 4;

/// An array that shares no buffer with other rows, which would be written with it.
pub struct Packed {
    pub array: ArrayRef,
    /// For integers that are written as their distances from the least: that one, and their layout. Else it is empty.
    pub label: String,
    /// How many more bytes the column takes once it is unpacked.
    pub saved: usize,
}

pub fn pack(column: &Vector) -> Result<Packed> {
    let (rows, layout) = (column.len(), column.data_type());
    let numbers = |base: i64, array: ArrayRef, width: usize| {
        let saved = rows * (width - array.data_type().primitive_width().unwrap_or(width));
        Packed { array, label: format!("{base} {layout}"), saved }
    };
    if let Vector::Narrow(Narrow { values, nulls, .. }) = column {
        let whole = || (0, Arc::new(Int64Array::new(values.clone(), nulls.clone())) as ArrayRef);
        let (base, array) = distances(values, nulls.clone()).unwrap_or_else(whole);
        return Ok(numbers(base, array, size_of::<i64>()));
    }
    let array = match column {
        Vector::Coded(Coded { codes, values }) if rows >= LEAST_ROWS.max(values.len() * ROWS_PER_VALUE) => {
            let (array, width) = match (values.len(), standalone(values)?) {
                (..=0x100, values) => (dictionary::<UInt8Type>(codes, values)?, 1),
                (..=0x10000, values) => (dictionary::<UInt16Type>(codes, values)?, 2),
                (_, values) => (dictionary::<UInt32Type>(codes, values)?, 4),
            };
            return Ok(Packed { array, label: String::new(), saved: rows * (size_of::<u32>() - width) });
        }
        _ => column.to_array()?,
    };
    let (nulls, width) = (array.nulls().cloned(), layout.primitive_width().unwrap_or(0));
    let packed = with_native!(integers &layout, T => distances(T::values(&array), nulls), _ => None);
    match packed {
        Some((base, array)) => Ok(numbers(base, array, width)),
        None => Ok(Packed { array: standalone(&array)?, label: String::new(), saved: 0 }),
    }
}

/// The inverse of [`pack`].
pub fn unpack(array: &ArrayRef, label: &str) -> Result<Vector> {
    let damaged = || Error::internal("a packed column is damaged");
    if let Some(coded) = array.as_any_dictionary_opt() {
        let codes = widened::<u32>(coded.keys(), 0).ok_or_else(damaged)?;
        return Ok(Vector::Coded(Coded { codes, values: coded.values().clone() }));
    }
    let Some((base, layout)) = label.split_once(' ') else { return Ok(Vector::Flat(array.clone())) };
    let (base, nulls) = (base.parse().map_err(|_| damaged())?, array.nulls().cloned());
    let column = match layout.parse()? {
        DataType::Decimal128(precision, scale) => {
            let digits = array.as_primitive_opt::<Int64Type>().map(|whole| whole.values().clone());
            digits
                .or_else(|| widened(array, base))
                .map(|digits| Vector::Narrow(Narrow::new(digits, nulls, precision, scale as u8)))
        }
        layout => with_native!(integers &layout,
            T => widened::<T>(array, base).map(|values| Vector::Flat(T::array(values, nulls, &layout))),
            _ => None),
    };
    column.ok_or_else(damaged)
}

fn standalone(array: &ArrayRef) -> Result<ArrayRef> {
    match array.data_type().is_nested() {
        true => detach(take(array, &(0..array.len() as u32).collect::<Vec<_>>())?),
        false => detach(array.clone()),
    }
}

fn dictionary<K: ArrowDictionaryKeyType>(codes: &[u32], values: ArrayRef) -> Result<ArrayRef> {
    let keys = PrimitiveArray::<K>::new(codes.iter().map(|&code| K::Native::usize_as(code as usize)).collect(), None);
    Ok(Arc::new(DictionaryArray::try_new(keys, values)?))
}

/// The least value, and how far each is from it, if that fits in a narrower type.
fn distances<T: ArrowNativeType + Ord>(values: &[T], nulls: Option<NullBuffer>) -> Option<(i64, ArrayRef)> {
    fn narrowed<T: ArrowNativeType, U: ArrowPrimitiveType>(
        values: &[T],
        least: T,
        nulls: Option<NullBuffer>,
    ) -> ArrayRef {
        let distance = |value: &T| U::Native::usize_as(value.as_usize().wrapping_sub(least.as_usize()));
        let distances = simd(
            #[inline(always)]
            || values.iter().map(distance).collect::<Vec<_>>(),
        );
        Arc::new(PrimitiveArray::<U>::new(distances.into(), nulls))
    }
    let first = *values.first().filter(|_| values.len() >= LEAST_ROWS && size_of::<T>() <= size_of::<usize>())?;
    let (least, most) = simd(
        #[inline(always)]
        || values.iter().fold((first, first), |(least, most), &value| (least.min(value), most.max(value))),
    );
    let array = match (most.to_i64()?.abs_diff(least.to_i64()?), size_of::<T>()) {
        (..=0xff, 2..) => narrowed::<T, UInt8Type>(values, least, nulls),
        (..=0xffff, 4..) => narrowed::<T, UInt16Type>(values, least, nulls),
        (..=0xffff_ffff, 8..) => narrowed::<T, UInt32Type>(values, least, nulls),
        _ => return None,
    };
    Some((least.to_i64()?, array))
}

fn widened<T: ArrowNativeType>(distances: &dyn Array, base: i64) -> Option<ScalarBuffer<T>> {
    fn add<T: ArrowNativeType, U: ArrowNativeType>(distances: &[U], base: i64) -> ScalarBuffer<T> {
        let value = |distance: &U| T::usize_as((base as usize).wrapping_add(distance.as_usize()));
        let values = simd(
            #[inline(always)]
            || distances.iter().map(value).collect::<Vec<_>>(),
        );
        values.into()
    }
    Some(match distances.data_type() {
        DataType::UInt8 => add(distances.as_primitive::<UInt8Type>().values(), base),
        DataType::UInt16 => add(distances.as_primitive::<UInt16Type>().values(), base),
        DataType::UInt32 => add(distances.as_primitive::<UInt32Type>().values(), base),
        _ => return None,
    })
}
