//! Rows into Rust values.

use std::ops::Range;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, StringViewArray, StructArray};
use arrow::buffer::{BooleanBuffer, NullBuffer, ScalarBuffer};
use arrow::datatypes::{Field as ArrowField, Fields, Float64Type, Int64Type};
use serde::de::{DeserializeOwned, DeserializeSeed, Deserializer, IntoDeserializer, SeqAccess, Visitor};
use serde_arrow::utils::Item;

use super::{Declined, Kind, Plain, Shape, mismatch};
use crate::error::Result;
use crate::formats::conform;
use crate::types::{Field, Type};
use crate::vector::{Batch, Coded, Vector};

/// How the rows of some columns become values of one type.
pub struct Decoder {
    fields: Fields,
    /// Whether a value is made from the only column, rather than from the row.
    is_value: bool,
    /// If the type has nothing but plain values and a column for each, those columns in its order.
    plain: Option<Vec<(usize, Plain)>>,
}

impl Decoder {
    /// A type without a `shape` takes whole rows.
    pub fn new(found: &[Field], shape: Option<&Shape>) -> Decoder {
        let plain = shape.filter(|shape| shape.columns.len() == found.len()).and_then(|shape| {
            let column = |(order, wanted): (usize, &Field)| {
                let by_name = || found.iter().position(|field| field.name == wanted.name);
                let position = if shape.kind == Kind::Struct { by_name()? } else { order };
                let plain = Plain::of(&wanted.ty)?;
                (Plain::of(&found[position].ty)? == plain).then_some((position, plain))
            };
            shape.columns.iter().enumerate().map(column).collect()
        });
        let is_value = shape.is_some_and(|shape| shape.kind == Kind::Value);
        Decoder { fields: found.iter().map(Field::to_arrow).collect(), is_value, plain }
    }

    pub fn rows(&self, batch: &Batch) -> Result<Rows> {
        let column = |&(position, plain): &(usize, Plain)| Column::new(&batch.columns[position], plain);
        let plain = self.plain.as_ref().map(|plain| plain.iter().map(column).collect::<Result<_>>()).transpose()?;
        Ok(Rows { batch: batch.clone(), fields: self.fields.clone(), plain, is_value: self.is_value, next: 0 })
    }
}

/// The rows of a batch that are yet to be decoded.
pub struct Rows {
    batch: Batch,
    fields: Fields,
    plain: Option<Vec<Column>>,
    is_value: bool,
    next: usize,
}

impl Rows {
    /// Appends up to so many values, and tells whether any were left.
    pub fn decode<T: DeserializeOwned>(&mut self, most: usize, values: &mut Vec<T>) -> Result<bool> {
        let mut rows = self.next..self.batch.rows.min(self.next.saturating_add(most));
        let has_rows = !rows.is_empty();
        self.next = rows.end;
        if let Some(columns) = &self.plain {
            rows.start += match self.is_value {
                true => push_all(rows.clone().map(|row| Cell(&columns[0], row)), values),
                false => push_all(rows.clone().map(|row| Row(columns, row)), values),
            };
        }
        if !rows.is_empty() {
            self.plain = None;
            let items = self.items(rows)?;
            let field = Arc::new(ArrowField::new("item", items.data_type().clone(), self.is_value));
            let items = serde_arrow::from_arrow::<Vec<Item<T>>, _>(&[field], &[items]);
            values.extend(items.map_err(mismatch)?.into_iter().map(|Item(item)| item));
        }
        Ok(has_rows)
    }

    /// These rows as the library takes them.
    fn items(&self, rows: Range<usize>) -> Result<ArrayRef> {
        let mut arrays = self.batch.slice(rows.start, rows.len()).to_arrays()?;
        Ok(match self.is_value {
            true => arrays.swap_remove(0),
            false => Arc::new(StructArray::try_new_with_length(self.fields.clone(), arrays, None, rows.len())?),
        })
    }
}

/// Tells how many it took before one was declined. `extend` would move each value once more, which costs half as much again.
fn push_all<'de, T: DeserializeOwned>(rows: impl Iterator<Item: Deserializer<'de>>, values: &mut Vec<T>) -> usize {
    let before = values.len();
    values.reserve(rows.size_hint().0);
    for row in rows {
        match T::deserialize(row) {
            Ok(value) => values.push(value),
            Err(_) => break,
        }
    }
    values.len() - before
}

struct Column {
    values: Values,
    nulls: Option<NullBuffer>,
}

enum Values {
    Boolean(BooleanBuffer),
    Integer(ScalarBuffer<i64>),
    Float(ScalarBuffer<f64>),
    /// With the position in it of each row, if it is a dictionary.
    Text(StringViewArray, Option<ScalarBuffer<u32>>),
}

impl Column {
    fn new(column: &Vector, plain: Plain) -> Result<Column> {
        let as_type = |ty: Type| conform(&column.to_array()?, &ty);
        let values = match (plain, column) {
            (Plain::Boolean, _) => Values::Boolean(column.to_array()?.as_boolean().values().clone()),
            (Plain::Integer, _) => Values::Integer(as_type(Type::BigInt)?.as_primitive::<Int64Type>().values().clone()),
            (Plain::Float, _) => Values::Float(as_type(Type::Double)?.as_primitive::<Float64Type>().values().clone()),
            (Plain::Text, Vector::Coded(Coded { codes, values })) => {
                Values::Text(values.as_string_view().clone(), Some(codes.clone()))
            }
            (Plain::Text, _) => Values::Text(column.to_array()?.as_string_view().clone(), None),
        };
        Ok(Column { values, nulls: column.nulls() })
    }
}

/// The cells of a row that have not been read.
struct Row<'a>(&'a [Column], usize);

impl<'de> Deserializer<'de> for Row<'_> {
    type Error = Declined;

    #[inline(always)]
    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Declined> {
        visitor.visit_seq(self)
    }

    #[inline(always)]
    fn deserialize_newtype_struct<V: Visitor<'de>>(self, _: &str, visitor: V) -> Result<V::Value, Declined> {
        visitor.visit_newtype_struct(self)
    }

    serde::forward_to_deserialize_any! {
        bool i8 i16 i32 i64 u8 u16 u32 u64 f32 f64 char str string bytes byte_buf option unit unit_struct seq tuple
        tuple_struct map struct enum identifier ignored_any
    }
}

impl<'de> SeqAccess<'de> for Row<'_> {
    type Error = Declined;

    #[inline(always)]
    fn next_element_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<Option<S::Value>, Declined> {
        self.0.split_off_first().map(|column| seed.deserialize(Cell(column, self.1))).transpose()
    }
}

#[derive(Clone, Copy)]
struct Cell<'a>(&'a Column, usize);

impl<'a> Cell<'a> {
    #[inline(always)]
    fn is_null(self) -> bool {
        self.0.nulls.as_ref().is_some_and(|nulls| nulls.is_null(self.1))
    }

    #[inline(always)]
    fn text(self) -> Option<&'a str> {
        match &self.0.values {
            Values::Text(values, codes) if !self.is_null() => {
                Some(values.value(codes.as_ref().map_or(self.1, |codes| codes[self.1] as usize)))
            }
            _ => None,
        }
    }
}

/// Methods for the types that one kind of column gives. Each has a single case, so that it is small enough to inline.
macro_rules! cells {
    ($kind:ident, |$values:ident, $row:ident, $visitor:ident| $visit:expr; $($method:ident)*) => {$(
        #[inline(always)]
        fn $method<V: Visitor<'de>>(self, $visitor: V) -> Result<V::Value, Declined> {
            match (&self.0.values, self.1) {
                (Values::$kind($values), $row) if !self.is_null() => $visit,
                _ => Err(Declined),
            }
        }
    )*};
}

impl<'de> Deserializer<'de> for Cell<'_> {
    type Error = Declined;

    cells!(Boolean, |values, row, visitor| visitor.visit_bool(values.value(row)); deserialize_bool);
    cells!(Float, |values, row, visitor| visitor.visit_f64(values[row]); deserialize_f32 deserialize_f64);
    cells!(Integer, |values, row, visitor| visitor.visit_i64(values[row]);
        deserialize_i8 deserialize_i16 deserialize_i32 deserialize_i64
        deserialize_u8 deserialize_u16 deserialize_u32 deserialize_u64);

    #[inline(always)]
    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Declined> {
        if self.is_null() { visitor.visit_none() } else { visitor.visit_some(self) }
    }

    #[inline(always)]
    fn deserialize_newtype_struct<V: Visitor<'de>>(self, _: &str, visitor: V) -> Result<V::Value, Declined> {
        visitor.visit_newtype_struct(self)
    }

    fn deserialize_enum<V: Visitor<'de>>(self, _: &str, _: &[&str], visitor: V) -> Result<V::Value, Declined> {
        visitor.visit_enum(self.text().ok_or(Declined)?.into_deserializer())
    }

    #[inline(always)]
    fn deserialize_str<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Declined> {
        visitor.visit_str(self.text().ok_or(Declined)?)
    }

    #[inline(always)]
    fn deserialize_string<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Declined> {
        self.deserialize_str(visitor)
    }

    fn deserialize_any<V: Visitor<'de>>(self, _: V) -> Result<V::Value, Declined> {
        Err(Declined)
    }

    serde::forward_to_deserialize_any! {
        char bytes byte_buf unit unit_struct seq tuple tuple_struct map struct identifier ignored_any
    }
}
