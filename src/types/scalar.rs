//! A single typed value.

use std::hash::{Hash, Hasher};
use std::sync::Arc;

use arrow::array::*;
use arrow::datatypes::*;

use super::Type;

/// One value of a SQL type, held as a one-row Arrow array so that kernels take it as it is.
///
/// ```
/// use zeolite::{Scalar, Type};
///
/// assert_eq!((Scalar::from(7).ty(), Scalar::from(7).as_i64()), (&Type::Int, Some(7)));
/// assert!(Scalar::null(Type::Date).is_null());
/// ```
#[derive(Clone, Debug)]
pub struct Scalar {
    ty: Type,
    array: ArrayRef,
}

impl Scalar {
    /// Row `row` of an array in the layout of `ty`.
    pub(crate) fn at(ty: Type, array: &ArrayRef, row: usize) -> Scalar {
        debug_assert_eq!(array.data_type(), &ty.to_arrow());
        Scalar { ty, array: if array.len() == 1 { array.clone() } else { array.slice(row, 1) } }
    }

    /// The NULL of a type.
    pub fn null(ty: Type) -> Scalar {
        Scalar { array: new_null_array(&ty.to_arrow(), 1), ty }
    }

    /// The value of `ty` that is stored as `value`: an integer, unscaled decimal digits, days, months, microseconds
    /// or nanoseconds. `None` if the type is not stored as an integer, or the value does not fit its width.
    pub(crate) fn integer(ty: Type, value: i128) -> Option<Scalar> {
        fn one<T: ArrowPrimitiveType<Native: TryFrom<i128>>>(value: i128, layout: DataType) -> Option<ArrayRef> {
            Some(Arc::new(PrimitiveArray::<T>::from_value(value.try_into().ok()?, 1).with_data_type(layout)))
        }
        let layout = ty.to_arrow();
        let array = match ty {
            Type::TinyInt => one::<Int8Type>(value, layout),
            Type::SmallInt => one::<Int16Type>(value, layout),
            Type::Int => one::<Int32Type>(value, layout),
            Type::BigInt => one::<Int64Type>(value, layout),
            Type::Decimal(..) => one::<Decimal128Type>(value, layout),
            Type::Date => one::<Date32Type>(value, layout),
            Type::Timestamp | Type::TimestampNtz => one::<TimestampMicrosecondType>(value, layout),
            Type::Time(_) => one::<Time64NanosecondType>(value, layout),
            Type::YearMonth(..) => one::<IntervalYearMonthType>(value, layout),
            Type::DayTime(..) => one::<DurationMicrosecondType>(value, layout),
            _ => None,
        }?;
        Some(Scalar { ty, array })
    }

    /// The type of the value.
    pub fn ty(&self) -> &Type {
        &self.ty
    }

    /// The value as an array of one row.
    pub fn array(&self) -> &ArrayRef {
        &self.array
    }

    /// Whether the value is NULL.
    pub fn is_null(&self) -> bool {
        self.ty == Type::Null || self.array.is_null(0)
    }

    /// The value of a BOOLEAN that is not NULL.
    pub fn as_bool(&self) -> Option<bool> {
        self.array.as_boolean_opt()?.iter().next()?
    }

    /// The value of a STRING that is not NULL.
    pub fn as_str(&self) -> Option<&str> {
        self.array.as_string_view_opt()?.iter().next()?
    }

    /// The value of a BINARY that is not NULL.
    pub fn as_bytes(&self) -> Option<&[u8]> {
        self.array.as_binary_view_opt()?.iter().next()?
    }

    /// The value of an integer of any width that is not NULL.
    pub fn as_i64(&self) -> Option<i64> {
        self.stored_integer().filter(|_| self.ty.is_integer()).map(|value| value as i64)
    }

    /// The value of a number that is not NULL, rounded to a DOUBLE.
    pub fn as_f64(&self) -> Option<f64> {
        match self.ty {
            Type::Float => self.first::<Float32Type>().map(f64::from),
            Type::Double => self.first::<Float64Type>(),
            Type::Decimal(_, scale) => Some(self.stored_integer()? as f64 / 10f64.powi(scale.into())),
            _ => self.as_i64().map(|value| value as f64),
        }
    }

    /// The inverse of [`Scalar::integer`].
    pub(crate) fn stored_integer(&self) -> Option<i128> {
        match self.ty {
            Type::TinyInt => self.first::<Int8Type>().map(i128::from),
            Type::SmallInt => self.first::<Int16Type>().map(i128::from),
            Type::Int => self.first::<Int32Type>().map(i128::from),
            Type::BigInt => self.first::<Int64Type>().map(i128::from),
            Type::Decimal(..) => self.first::<Decimal128Type>(),
            Type::Date => self.first::<Date32Type>().map(i128::from),
            Type::Timestamp | Type::TimestampNtz => self.first::<TimestampMicrosecondType>().map(i128::from),
            Type::Time(_) => self.first::<Time64NanosecondType>().map(i128::from),
            Type::YearMonth(..) => self.first::<IntervalYearMonthType>().map(i128::from),
            Type::DayTime(..) => self.first::<DurationMicrosecondType>().map(i128::from),
            _ => None,
        }
    }

    fn first<T: ArrowPrimitiveType>(&self) -> Option<T::Native> {
        self.array.as_primitive_opt::<T>()?.iter().next()?
    }
}

/// Identity, not SQL's `=`: NULL equals NULL, and 0.0 differs from -0.0.
impl PartialEq for Scalar {
    fn eq(&self, other: &Scalar) -> bool {
        self.ty == other.ty && self.array == other.array.clone()
    }
}

impl Eq for Scalar {}

impl Hash for Scalar {
    fn hash<H: Hasher>(&self, state: &mut H) {
        const HASHED_ELEMENTS: usize = 16;
        let part = |ty: &Type, array: &ArrayRef, row| Scalar::at(ty.clone(), array, row);
        match &self.ty {
            _ if self.is_null() => {}
            Type::Struct(fields) => {
                let values = fields.iter().zip(self.array.as_struct().columns());
                values.for_each(|(field, value)| part(&field.ty, value, 0).hash(state));
            }
            Type::Array(element) => {
                let values = self.array.as_list::<i32>().value(0);
                (0..values.len().min(HASHED_ELEMENTS)).for_each(|row| part(element, &values, row).hash(state));
            }
            _ => (self.stored_integer(), self.as_str(), self.as_bytes(), self.as_f64().map(f64::to_bits)).hash(state),
        }
    }
}

macro_rules! scalar_from {
    ($($native:ty => $ty:ident in $array:ty),*) => {$(
        impl From<$native> for Scalar {
            fn from(value: $native) -> Scalar {
                Scalar { ty: Type::$ty, array: Arc::new(<$array>::from(vec![value])) }
            }
        }
    )*};
}

scalar_from!(
    bool => Boolean in BooleanArray, i8 => TinyInt in Int8Array, i16 => SmallInt in Int16Array,
    i32 => Int in Int32Array, i64 => BigInt in Int64Array, f32 => Float in Float32Array,
    f64 => Double in Float64Array, &str => String in StringViewArray, String => String in StringViewArray,
    &[u8] => Binary in BinaryViewArray
);
