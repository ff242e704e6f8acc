//! Rust values into rows.

use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, BooleanArray, Float64Array, Int64Array};
use arrow::buffer::NullBuffer;
use arrow::datatypes::StringViewType;
use serde::ser::{Impossible, Serialize, SerializeStruct, SerializeTuple, SerializeTupleStruct, Serializer};
use serde_arrow::utils::Items;

use super::{Declined, Kind, Plain, Shape, mismatch};
use crate::error::Result;
use crate::formats::conform;
use crate::types::Field;
use crate::vector::{Batch, ViewBuilder};

impl Shape {
    pub fn encode<T: Serialize>(&self, items: &[T]) -> Result<Batch> {
        self.plain_arrays(items)
            .map_or_else(|| self.arrays(items), Ok)
            .and_then(|arrays| self.batch(&arrays, items.len()))
    }

    pub(super) fn batch(&self, arrays: &[ArrayRef], rows: usize) -> Result<Batch> {
        let arrays = arrays.iter().zip(&self.columns).map(|(array, column)| conform(array, &column.ty));
        Ok(Batch::from_arrays(arrays.collect::<Result<Vec<_>>>()?, rows))
    }

    pub(super) fn arrays<T: Serialize>(&self, items: &[T]) -> Result<Vec<ArrayRef>> {
        let arrays = serde_arrow::to_arrow(std::slice::from_ref(&self.item), Items(items)).map_err(mismatch)?;
        Ok(if self.kind == Kind::Value { arrays } else { arrays[0].as_struct().columns().to_vec() })
    }

    pub(super) fn plain_arrays<T: Serialize>(&self, items: &[T]) -> Option<Vec<ArrayRef>> {
        let column = |field| Column::new(field, items.len());
        let mut columns = self.columns.iter().map(column).collect::<Option<Vec<_>>>()?;
        for item in items {
            let mut row = Row(&mut columns);
            item.serialize(&mut row).ok().filter(|()| row.0.is_empty())?;
        }
        Some(columns.into_iter().map(|column| column.finish(items.len())).collect())
    }
}

struct Column<'a> {
    name: &'a str,
    values: Values,
    null_rows: Vec<usize>,
}

enum Values {
    Boolean(Vec<bool>),
    Integer(Vec<i64>),
    Float(Vec<f64>),
    Text(Box<ViewBuilder<StringViewType>>),
}

impl<'a> Column<'a> {
    fn new(field: &'a Field, rows: usize) -> Option<Column<'a>> {
        let values = match Plain::of(&field.ty)? {
            Plain::Boolean => Values::Boolean(Vec::with_capacity(rows)),
            Plain::Integer => Values::Integer(Vec::with_capacity(rows)),
            Plain::Float => Values::Float(Vec::with_capacity(rows)),
            Plain::Text => Values::Text(ViewBuilder::new(rows).into()),
        };
        Some(Column { name: &field.name, values, null_rows: Vec::new() })
    }

    fn push_null(&mut self) {
        fn push<T: Default>(values: &mut Vec<T>, null_rows: &mut Vec<usize>) {
            null_rows.push(values.len());
            values.push(T::default());
        }
        match &mut self.values {
            Values::Boolean(values) => push(values, &mut self.null_rows),
            Values::Integer(values) => push(values, &mut self.null_rows),
            Values::Float(values) => push(values, &mut self.null_rows),
            Values::Text(values) => values.push_null(),
        }
    }

    fn finish(self, rows: usize) -> ArrayRef {
        let nulls = (!self.null_rows.is_empty()).then(|| {
            let mut is_valid = vec![true; rows];
            self.null_rows.iter().for_each(|&row| is_valid[row] = false);
            NullBuffer::from(is_valid)
        });
        match self.values {
            Values::Boolean(values) => Arc::new(BooleanArray::new(values.into(), nulls)),
            Values::Integer(values) => Arc::new(Int64Array::new(values.into(), nulls)),
            Values::Float(values) => Arc::new(Float64Array::new(values.into(), nulls)),
            Values::Text(values) => Arc::new(values.finish()),
        }
    }
}

/// The columns that a value has yet to fill.
struct Row<'r, 'a>(&'r mut [Column<'a>]);

impl Row<'_, '_> {
    #[inline(always)]
    fn next(&mut self) -> Result<&mut Values, Declined> {
        self.0.split_off_first_mut().map(|column| &mut column.values).ok_or(Declined)
    }
}

type Done = Result<(), Declined>;
type Never = Impossible<(), Declined>;

macro_rules! cells {
    ($kind:ident: $($method:ident $type:ty),*) => {$(
        #[inline(always)]
        fn $method(self, value: $type) -> Done {
            let Values::$kind(values) = self.next()? else { return Err(Declined) };
            value.try_into().map(|value| values.push(value)).map_err(|_| Declined)
        }
    )*};
}

macro_rules! declined {
    ($($method:ident($($type:ty),*) -> $result:ty;)*) => {$(
        fn $method(self, $(_: $type),*) -> Result<$result, Declined> {
            Err(Declined)
        }
    )*};
}

impl Serializer for &mut Row<'_, '_> {
    type Ok = ();
    type Error = Declined;
    type SerializeTuple = Self;
    type SerializeTupleStruct = Self;
    type SerializeStruct = Self;
    type SerializeSeq = Never;
    type SerializeMap = Never;
    type SerializeTupleVariant = Never;
    type SerializeStructVariant = Never;

    cells!(Boolean: serialize_bool bool);
    cells!(Float: serialize_f32 f32, serialize_f64 f64);
    cells!(Integer: serialize_i8 i8, serialize_i16 i16, serialize_i32 i32, serialize_i64 i64);
    cells!(Integer: serialize_u8 u8, serialize_u16 u16, serialize_u32 u32, serialize_u64 u64);

    #[inline(always)]
    fn serialize_str(self, value: &str) -> Done {
        match self.next()? {
            Values::Text(values) if value.len() <= i32::MAX as usize => values.push(value),
            _ => return Err(Declined),
        }
        Ok(())
    }

    fn serialize_unit_variant(self, _: &str, _: u32, variant: &str) -> Done {
        self.serialize_str(variant)
    }

    #[inline]
    fn serialize_none(self) -> Done {
        self.0.split_off_first_mut().map(Column::push_null).ok_or(Declined)
    }

    #[inline(always)]
    fn serialize_some<T: Serialize + ?Sized>(self, value: &T) -> Done {
        value.serialize(self)
    }

    #[inline(always)]
    fn serialize_newtype_struct<T: Serialize + ?Sized>(self, _: &str, value: &T) -> Done {
        value.serialize(self)
    }

    #[inline(always)]
    fn serialize_tuple(self, _: usize) -> Result<Self, Declined> {
        Ok(self)
    }

    #[inline(always)]
    fn serialize_tuple_struct(self, _: &str, _: usize) -> Result<Self, Declined> {
        Ok(self)
    }

    #[inline(always)]
    fn serialize_struct(self, _: &str, _: usize) -> Result<Self, Declined> {
        Ok(self)
    }

    fn serialize_newtype_variant<T: Serialize + ?Sized>(self, _: &str, _: u32, _: &str, _: &T) -> Done {
        Err(Declined)
    }

    declined! {
        serialize_char(char) -> ();
        serialize_bytes(&[u8]) -> ();
        serialize_unit() -> ();
        serialize_unit_struct(&str) -> ();
        serialize_seq(Option<usize>) -> Never;
        serialize_map(Option<usize>) -> Never;
        serialize_tuple_variant(&str, u32, &str, usize) -> Never;
        serialize_struct_variant(&str, u32, &str, usize) -> Never;
    }
}

macro_rules! in_order {
    ($($trait:ident $method:ident),*) => {$(
        impl $trait for &mut Row<'_, '_> {
            type Ok = ();
            type Error = Declined;

            #[inline(always)]
            fn $method<T: Serialize + ?Sized>(&mut self, value: &T) -> Done {
                value.serialize(&mut **self)
            }

            #[inline(always)]
            fn end(self) -> Done {
                Ok(())
            }
        }
    )*};
}

in_order!(SerializeTuple serialize_element, SerializeTupleStruct serialize_field);

impl SerializeStruct for &mut Row<'_, '_> {
    type Ok = ();
    type Error = Declined;

    #[inline(always)]
    fn serialize_field<T: Serialize + ?Sized>(&mut self, name: &'static str, value: &T) -> Done {
        self.0.first().filter(|column| name == column.name).ok_or(Declined)?;
        value.serialize(&mut **self)
    }

    #[inline(always)]
    fn end(self) -> Done {
        Ok(())
    }
}
