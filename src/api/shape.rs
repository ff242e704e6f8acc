//! How a Rust type lies in columns.

use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, RecordBatch, StructArray};
use arrow::datatypes::{DataType, Field as ArrowField, FieldRef};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_arrow::schema::{SchemaLike, TracingOptions};
use serde_arrow::utils::{Item, Items};

use crate::error::{Error, Result, bail, error};
use crate::formats::conform;
use crate::types::{Field, Type};
use crate::vector::Batch;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    /// Its fields are found by name.
    Struct,
    /// Its fields are found by position.
    Tuple,
    /// It is one column.
    Value,
}

pub struct Shape {
    pub kind: Kind,
    pub columns: Vec<Field>,
    /// The whole element as one Arrow value.
    item: FieldRef,
}

pub(super) fn mismatch(cause: serde_arrow::Error) -> Error {
    error!(SCHEMA_MISMATCH, "cannot convert between rows and Rust values: {cause}")
}

impl Shape {
    pub fn of<T: DeserializeOwned>() -> Result<Shape> {
        let options = TracingOptions::default().enums_without_data_as_strings(true).map_as_struct(false);
        let options = options.sequence_as_large_list(false).allow_null_fields(true);
        Shape::new(&Vec::<FieldRef>::from_type::<Item<T>>(options).map_err(mismatch)?[0])
    }

    fn new(item: &FieldRef) -> Result<Shape> {
        let item = signed(item);
        let (kind, columns) = match Type::from_arrow(item.data_type())? {
            Type::Struct(fields) if !item.is_nullable() && fields.first().is_some_and(|first| first.name == "0") => {
                let numbered =
                    fields.iter().zip(1..).map(|(field, number)| Field::new(format!("_{number}"), field.ty.clone()));
                (Kind::Tuple, numbered.collect())
            }
            Type::Struct(fields) if !item.is_nullable() => (Kind::Struct, fields.to_vec()),
            ty => (Kind::Value, vec![Field::new("value", ty)]),
        };
        Ok(Shape { kind, columns, item })
    }

    pub fn encode<T: Serialize>(&self, items: &[T]) -> Result<Batch> {
        self.batch(&serde_arrow::to_arrow(std::slice::from_ref(&self.item), Items(items)).map_err(mismatch)?[0])
    }

    fn batch(&self, items: &ArrayRef) -> Result<Batch> {
        let arrays = if self.kind == Kind::Value { std::slice::from_ref(items) } else { items.as_struct().columns() };
        let arrays = arrays.iter().zip(&self.columns).map(|(array, column)| conform(array, &column.ty));
        Ok(Batch::from_arrays(arrays.collect::<Result<Vec<_>>>()?, items.len()))
    }

    /// For each of its columns, the position among `found` of the one that it is read from.
    pub fn positions(&self, found: &[Field]) -> Result<Vec<Option<usize>>> {
        if self.kind == Kind::Struct {
            let exact = |name: &str| found.iter().position(|field| field.name == name);
            let loose = |name: &str| found.iter().position(|field| field.name.to_lowercase() == name.to_lowercase());
            return Ok(self.columns.iter().map(|column| exact(&column.name).or_else(|| loose(&column.name))).collect());
        }
        if found.len() != self.columns.len() {
            bail!(SCHEMA_MISMATCH, "the rows have {} columns, but the type takes {}", found.len(), self.columns.len());
        }
        Ok((0..found.len()).map(Some).collect())
    }
}

/// `u64` and `usize` are what Rust counts with, so they become BIGINT, and the rare value past its range is an error.
fn signed(field: &FieldRef) -> FieldRef {
    let data_type = match field.data_type() {
        DataType::UInt64 => DataType::Int64,
        DataType::List(element) => DataType::List(signed(element)),
        DataType::Map(entries, is_sorted) => DataType::Map(signed(entries), *is_sorted),
        DataType::Struct(fields) => DataType::Struct(fields.iter().map(signed).collect()),
        other => other.clone(),
    };
    Arc::new(ArrowField::clone(field).with_data_type(data_type))
}

/// The rows of a batch as Rust values: each from one column, or from all.
pub fn decode<T: DeserializeOwned>(batch: &RecordBatch, is_value: bool) -> Result<impl Iterator<Item = T> + use<T>> {
    let items: ArrayRef = if is_value { batch.column(0).clone() } else { Arc::new(StructArray::from(batch.clone())) };
    let field = Arc::new(ArrowField::new("item", items.data_type().clone(), is_value));
    let items: Vec<Item<T>> = serde_arrow::from_arrow(&[field], &[items]).map_err(mismatch)?;
    Ok(items.into_iter().map(|Item(item)| item))
}
