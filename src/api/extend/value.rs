//! Rust values as SQL values.

use std::sync::Arc;

use arrow::array::*;
use arrow::datatypes::*;

use crate::types::Type;

/// A Rust type that stands for a SQL type. Only an `Option` can be NULL.
pub trait Value: Sized + Send + 'static {
    /// The SQL type.
    fn ty() -> Type;

    /// Each row of an array in the layout of [`Type::to_arrow`]; `None` for a NULL that this type cannot hold.
    fn read(array: &ArrayRef) -> impl Iterator<Item = Option<Self>>;

    /// An array in that layout, with NULL for each `None`.
    fn write(values: impl Iterator<Item = Option<Self>>) -> ArrayRef;
}

macro_rules! values {
    ($($native:ty: $ty:ident in $array:ty, |$name:ident| $typed:expr;)*) => {$(
        impl Value for $native {
            fn ty() -> Type {
                Type::$ty
            }

            fn read($name: &ArrayRef) -> impl Iterator<Item = Option<Self>> {
                $typed.iter().map(|value| value.map(Self::from))
            }

            fn write(values: impl Iterator<Item = Option<Self>>) -> ArrayRef {
                Arc::new(<$array>::from_iter(values))
            }
        }
    )*};
}

values! {
    bool: Boolean in BooleanArray, |array| array.as_boolean();
    i8: TinyInt in Int8Array, |array| array.as_primitive::<Int8Type>();
    i16: SmallInt in Int16Array, |array| array.as_primitive::<Int16Type>();
    i32: Int in Int32Array, |array| array.as_primitive::<Int32Type>();
    i64: BigInt in Int64Array, |array| array.as_primitive::<Int64Type>();
    f32: Float in Float32Array, |array| array.as_primitive::<Float32Type>();
    f64: Double in Float64Array, |array| array.as_primitive::<Float64Type>();
    String: String in StringViewArray, |array| array.as_string_view();
    Vec<u8>: Binary in BinaryViewArray, |array| array.as_binary_view();
}

impl<T: Value> Value for Option<T> {
    fn ty() -> Type {
        T::ty()
    }

    fn read(array: &ArrayRef) -> impl Iterator<Item = Option<Self>> {
        T::read(array).map(Some)
    }

    fn write(values: impl Iterator<Item = Option<Self>>) -> ArrayRef {
        T::write(values.map(Option::flatten))
    }
}

/// A [`Value`], or a tuple of up to six, with a column for each.
pub trait Values: Sized + Send + 'static {
    /// The type of each column.
    fn types() -> Vec<Type>;

    /// Each row; `None` for one with a NULL that its type cannot hold.
    fn read_rows(columns: &[ArrayRef]) -> impl Iterator<Item = Option<Self>>;

    /// The columns of these rows.
    fn write_rows(rows: Vec<Self>) -> Vec<ArrayRef>;
}

impl<T: Value> Values for T {
    fn types() -> Vec<Type> {
        vec![T::ty()]
    }

    fn read_rows(columns: &[ArrayRef]) -> impl Iterator<Item = Option<T>> {
        T::read(&columns[0])
    }

    fn write_rows(rows: Vec<T>) -> Vec<ArrayRef> {
        vec![T::write(rows.into_iter().map(Some))]
    }
}

/// Calls a macro for each size of tuple, with a name and a position for each of its parts.
macro_rules! for_each_tuple {
    ($implement:ident) => {
        $implement!(A 0);
        $implement!(A 0, B 1);
        $implement!(A 0, B 1, C 2);
        $implement!(A 0, B 1, C 2, D 3);
        $implement!(A 0, B 1, C 2, D 3, E 4);
        $implement!(A 0, B 1, C 2, D 3, E 4, F 5);
    };
}

pub(super) use for_each_tuple;

macro_rules! tuple_values {
    ($($part:ident $index:tt),*) => {
        impl<$($part: Value),*> Values for ($($part,)*) {
            fn types() -> Vec<Type> {
                vec![$($part::ty()),*]
            }

            fn read_rows(columns: &[ArrayRef]) -> impl Iterator<Item = Option<Self>> {
                let mut readers = ($($part::read(&columns[$index]),)*);
                (0..columns[0].len()).map(move |_| {
                    // Each reader must move on, even if an earlier value is NULL.
                    let row = ($(readers.$index.next().flatten(),)*);
                    Some(($(row.$index?,)*))
                })
            }

            fn write_rows(rows: Vec<Self>) -> Vec<ArrayRef> {
                let columns: ($(Vec<$part>,)*) = rows.into_iter().collect();
                vec![$($part::write(columns.$index.into_iter().map(Some))),*]
            }
        }
    };
}

for_each_tuple!(tuple_values);
