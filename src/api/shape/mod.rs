//! How a Rust type lies in columns.
//!
//! `serde_arrow` converts any type, at tens of nanoseconds for each field. So types that have only booleans, numbers and
//! strings take a shortcut, which leaves to the library whatever it does not expect, every error included.

mod decode;
mod encode;
#[cfg(test)]
mod tests;

use std::fmt;
use std::sync::Arc;

use arrow::datatypes::{DataType, Field as ArrowField, FieldRef};
pub use decode::Decoder;
use serde::de::DeserializeOwned;
use serde_arrow::schema::{SchemaLike, TracingOptions};
use serde_arrow::utils::Item;

use crate::error::{Error, Result, bail, error};
use crate::types::{Field, Type};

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

fn mismatch(cause: serde_arrow::Error) -> Error {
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

/// The kinds of column that the shortcuts take.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Plain {
    Boolean,
    Integer,
    Float,
    Text,
}

impl Plain {
    fn of(ty: &Type) -> Option<Plain> {
        match ty {
            Type::Boolean => Some(Plain::Boolean),
            Type::String => Some(Plain::Text),
            _ if ty.is_integer() => Some(Plain::Integer),
            _ => ty.is_floating().then_some(Plain::Float),
        }
    }
}

/// A shortcut's only error.
#[derive(Debug)]
struct Declined;

impl fmt::Display for Declined {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("not a plain value")
    }
}

impl std::error::Error for Declined {}

impl serde::de::Error for Declined {
    fn custom<T>(_: T) -> Declined {
        Declined
    }
}

impl serde::ser::Error for Declined {
    fn custom<T>(_: T) -> Declined {
        Declined
    }
}
