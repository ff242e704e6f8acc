//! The one Arrow layout of each SQL type.

use std::sync::Arc;

use arrow::datatypes::{DataType, Field as ArrowField, FieldRef, Fields, IntervalUnit, TimeUnit};

use super::{Field, MAX_PRECISION, Type};
use crate::error::{Error, Result};

impl Type {
    /// The Arrow type in which Zeolite holds and returns values of this type.
    pub fn to_arrow(&self) -> DataType {
        match self {
            Type::Null => DataType::Null,
            Type::Boolean => DataType::Boolean,
            Type::TinyInt => DataType::Int8,
            Type::SmallInt => DataType::Int16,
            Type::Int => DataType::Int32,
            Type::BigInt => DataType::Int64,
            Type::Float => DataType::Float32,
            Type::Double => DataType::Float64,
            Type::Decimal(precision, scale) => DataType::Decimal128(*precision, *scale as i8),
            Type::String | Type::Char(_) | Type::Varchar(_) => DataType::Utf8View,
            Type::Binary | Type::Variant => DataType::BinaryView,
            Type::Date => DataType::Date32,
            Type::Timestamp => DataType::Timestamp(TimeUnit::Microsecond, Some("+00:00".into())),
            Type::TimestampNtz => DataType::Timestamp(TimeUnit::Microsecond, None),
            Type::Time(_) => DataType::Time64(TimeUnit::Nanosecond),
            Type::YearMonth(..) => DataType::Interval(IntervalUnit::YearMonth),
            Type::DayTime(..) => DataType::Duration(TimeUnit::Microsecond),
            Type::CalendarInterval => DataType::Interval(IntervalUnit::MonthDayNano),
            Type::Array(element) => DataType::List(Arc::new(ArrowField::new_list_field(element.to_arrow(), true))),
            Type::Map(key, value) => {
                let pair =
                    [ArrowField::new("key", key.to_arrow(), false), ArrowField::new("value", value.to_arrow(), true)];
                let entries = ArrowField::new("entries", DataType::Struct(Fields::from_iter(pair)), false);
                DataType::Map(Arc::new(entries), false)
            }
            Type::Struct(fields) => DataType::Struct(fields.iter().map(Field::to_arrow).collect()),
        }
    }

    /// The SQL type that holds every value of an Arrow type.
    pub fn from_arrow(data_type: &DataType) -> Result<Type> {
        use DataType::*;
        let of = |field: &FieldRef| Type::from_arrow(field.data_type());
        Ok(match data_type {
            Null => Type::Null,
            Boolean => Type::Boolean,
            Int8 => Type::TinyInt,
            Int16 | UInt8 => Type::SmallInt,
            Int32 | UInt16 => Type::Int,
            Int64 | UInt32 => Type::BigInt,
            UInt64 => Type::Decimal(20, 0),
            Float16 | Float32 => Type::Float,
            Float64 => Type::Double,
            &(Decimal32(precision, scale) | Decimal64(precision, scale) | Decimal128(precision, scale))
            | &Decimal256(precision, scale)
                if precision <= MAX_PRECISION && scale >= 0 =>
            {
                Type::Decimal(precision, scale as u8)
            }
            Utf8 | LargeUtf8 | Utf8View => Type::String,
            Binary | LargeBinary | BinaryView | FixedSizeBinary(_) => Type::Binary,
            Date32 | Date64 => Type::Date,
            Timestamp(_, Some(_)) => Type::Timestamp,
            Timestamp(_, None) => Type::TimestampNtz,
            Time32(_) | Time64(_) => Type::Time(6),
            Duration(_) => Type::DAY_TIME,
            Interval(IntervalUnit::YearMonth) => Type::YEAR_MONTH,
            Interval(_) => Type::CalendarInterval,
            List(element) | LargeList(element) | FixedSizeList(element, _) => Type::array(of(element)?),
            Map(entries, _) => match entries.data_type() {
                Struct(pair) if pair.len() == 2 => Type::map(of(&pair[0])?, of(&pair[1])?),
                _ => return Err(Error::unsupported(format!("the Arrow type {data_type}"))),
            },
            Struct(fields) => Type::Struct(
                fields.iter().map(|field| Ok(Field::new(field.name(), of(field)?))).collect::<Result<_>>()?,
            ),
            Dictionary(_, values) => Type::from_arrow(values)?,
            _ => return Err(Error::unsupported(format!("the Arrow type {data_type}"))),
        })
    }
}

impl Field {
    /// The Arrow field in which Zeolite holds and returns this column.
    pub fn to_arrow(&self) -> ArrowField {
        ArrowField::new(&self.name, self.ty.to_arrow(), true)
    }
}
