//! Building a column of any type, a value at a time.

use std::sync::Arc;

use arrow::array::{ArrayRef, BooleanArray, NullArray, NullBufferBuilder};
use arrow::datatypes::{BinaryViewType, DataType, IntervalMonthDayNano, StringViewType};

use crate::types::Type;
use crate::vector::{Native, ViewBuilder};

/// A value of a type that is not nested.
#[derive(Clone, Copy)]
pub enum Value<'a> {
    /// An integer of any width, a BOOLEAN, or the stored form of a date, a time or an interval.
    Integer(i64),
    Decimal(i128),
    Floating(f64),
    Calendar(IntervalMonthDayNano),
    Text(&'a str),
    Bytes(&'a [u8]),
}

/// A column of a type that is not nested.
pub struct Leaves {
    layout: DataType,
    values: Values,
    /// Unused by strings and binaries, whose builders have their own.
    nulls: NullBufferBuilder,
}

enum Values {
    Integers(Vec<i64>),
    Decimals(Vec<i128>),
    Floating(Vec<f64>),
    Calendar(Vec<IntervalMonthDayNano>),
    Texts(ViewBuilder<StringViewType>),
    Bytes(ViewBuilder<BinaryViewType>),
}

impl Leaves {
    pub fn new(ty: &Type) -> Leaves {
        let values = match ty {
            Type::Decimal(..) => Values::Decimals(Vec::new()),
            Type::Float | Type::Double => Values::Floating(Vec::new()),
            Type::CalendarInterval => Values::Calendar(Vec::new()),
            Type::Binary | Type::Variant => Values::Bytes(ViewBuilder::new(0)),
            _ if ty.is_string() => Values::Texts(ViewBuilder::new(0)),
            _ => Values::Integers(Vec::new()),
        };
        Leaves { layout: ty.to_arrow(), values, nulls: NullBufferBuilder::new(0) }
    }

    /// Appends a value, which must be of the column's kind and in the range of its type.
    #[inline(always)]
    pub fn push(&mut self, value: Value) {
        match (&mut self.values, value) {
            (Values::Texts(texts), Value::Text(text)) => return texts.push(text),
            (Values::Bytes(values), Value::Bytes(value)) => return values.push(value),
            (Values::Integers(values), Value::Integer(value)) => values.push(value),
            (Values::Decimals(values), Value::Decimal(value)) => values.push(value),
            (Values::Floating(values), Value::Floating(value)) => values.push(value),
            (Values::Calendar(values), Value::Calendar(value)) => values.push(value),
            _ => unreachable!("a value of another kind than its column"),
        }
        self.nulls.append_non_null();
    }

    pub fn push_null(&mut self) {
        match &mut self.values {
            Values::Texts(texts) => return texts.push_null(),
            Values::Bytes(values) => return values.push_null(),
            Values::Integers(values) => values.push(0),
            Values::Decimals(values) => values.push(0),
            Values::Floating(values) => values.push(0.0),
            Values::Calendar(values) => values.push(IntervalMonthDayNano::ZERO),
        }
        self.nulls.append_null();
    }

    pub fn truncate(&mut self, rows: usize) {
        match &mut self.values {
            Values::Texts(texts) => return texts.truncate(rows),
            Values::Bytes(values) => return values.truncate(rows),
            Values::Integers(values) => values.truncate(rows),
            Values::Decimals(values) => values.truncate(rows),
            Values::Floating(values) => values.truncate(rows),
            Values::Calendar(values) => values.truncate(rows),
        }
        self.nulls.truncate(rows);
    }

    pub fn finish(mut self) -> ArrayRef {
        let (layout, nulls) = (&self.layout, self.nulls.finish());
        match self.values {
            Values::Texts(texts) => Arc::new(texts.finish()),
            Values::Bytes(values) => Arc::new(values.finish()),
            Values::Decimals(values) => i128::array(values.into(), nulls, layout),
            Values::Calendar(values) => IntervalMonthDayNano::array(values.into(), nulls, layout),
            Values::Floating(values) if *layout == DataType::Float64 => f64::array(values.into(), nulls, layout),
            Values::Floating(values) => f32::array(values.iter().map(|&value| value as f32).collect(), nulls, layout),
            Values::Integers(values) => match layout.primitive_width() {
                Some(1) => i8::array(values.iter().map(|&value| value as i8).collect(), nulls, layout),
                Some(2) => i16::array(values.iter().map(|&value| value as i16).collect(), nulls, layout),
                Some(4) => i32::array(values.iter().map(|&value| value as i32).collect(), nulls, layout),
                Some(_) => i64::array(values.into(), nulls, layout),
                None if layout.is_null() => Arc::new(NullArray::new(values.len())),
                None => Arc::new(BooleanArray::new(values.iter().map(|&value| value != 0).collect(), nulls)),
            },
        }
    }
}

/// Whether an integer type holds a value.
#[inline]
pub fn holds(ty: &Type, value: i64) -> bool {
    match ty {
        Type::TinyInt => i8::try_from(value).is_ok(),
        Type::SmallInt => i16::try_from(value).is_ok(),
        Type::Int => i32::try_from(value).is_ok(),
        _ => true,
    }
}
