//! Fixed-width columns seen by their machine type, so that one kernel serves INT, DATE and year-month intervals alike.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, PrimitiveArray};
use arrow::buffer::{NullBuffer, ScalarBuffer};
use arrow::datatypes::*;

/// A machine type in which one or more SQL types are stored.
pub trait Native: ArrowNativeType {
    /// The slots of an array stored in this type. Those of NULL rows hold anything.
    fn values(array: &dyn Array) -> &ScalarBuffer<Self>;

    /// An array of `layout`, which must be stored in this type.
    fn array(values: ScalarBuffer<Self>, nulls: Option<NullBuffer>, layout: &DataType) -> ArrayRef;
}

macro_rules! native {
    ($native:ty: $usual:ty $(, $pattern:pat => $other:ty)*) => {
        impl Native for $native {
            fn values(array: &dyn Array) -> &ScalarBuffer<Self> {
                match array.data_type() {
                    $($pattern => array.as_primitive::<$other>().values(),)*
                    _ => array.as_primitive::<$usual>().values(),
                }
            }

            fn array(values: ScalarBuffer<Self>, nulls: Option<NullBuffer>, layout: &DataType) -> ArrayRef {
                match layout {
                    $($pattern => Arc::new(PrimitiveArray::<$other>::new(values, nulls).with_data_type(layout.clone())),)*
                    _ => Arc::new(PrimitiveArray::<$usual>::new(values, nulls).with_data_type(layout.clone())),
                }
            }
        }
    };
}

native!(i8: Int8Type);
native!(i16: Int16Type);
native!(i32: Int32Type, DataType::Date32 => Date32Type, DataType::Interval(_) => IntervalYearMonthType);
native!(i64: Int64Type, DataType::Timestamp(..) => TimestampMicrosecondType,
    DataType::Time64(_) => Time64NanosecondType, DataType::Duration(_) => DurationMicrosecondType);
native!(i128: Decimal128Type);
native!(f32: Float32Type);
native!(f64: Float64Type);
native!(IntervalMonthDayNano: IntervalMonthDayNanoType);

/// Expands `$body` with `$t` naming the number type in which `$layout` is stored, or gives `$other` if it is in none.
/// With `integers` first, floating-point layouts go to `$other` too.
macro_rules! with_native {
    (integers $layout:expr, $t:ident => $body:expr, _ => $other:expr) => {{
        use ::arrow::datatypes::{DataType, IntervalUnit};
        match $layout {
            DataType::Int8 => { type $t = i8; $body }
            DataType::Int16 => { type $t = i16; $body }
            DataType::Int32 | DataType::Date32 | DataType::Interval(IntervalUnit::YearMonth) => { type $t = i32; $body }
            DataType::Int64 | DataType::Timestamp(..) | DataType::Time64(_) | DataType::Duration(_) => {
                type $t = i64;
                $body
            }
            DataType::Decimal128(..) => { type $t = i128; $body }
            _ => $other,
        }
    }};
    ($layout:expr, $t:ident => $body:expr, _ => $other:expr) => {
        match $layout {
            ::arrow::datatypes::DataType::Float32 => { type $t = f32; $body }
            ::arrow::datatypes::DataType::Float64 => { type $t = f64; $body }
            layout => $crate::vector::with_native!(integers layout, $t => $body, _ => $other),
        }
    };
}

pub(crate) use with_native;
