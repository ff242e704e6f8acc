//! Rust values in the Arrow rows of a stream's stores.

use std::sync::Arc;

use arrow::array::{AsArray, BinaryViewArray};
use arrow::datatypes::{DataType, FieldRef};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_arrow::schema::{SchemaLike, TracingOptions};
use serde_arrow::utils::Item;

use crate::dataset::engine;
pub use crate::dataset::engine::decode;
use crate::error::Result;
use crate::streaming::Store;
use crate::vector::{Batch, Vector};

/// Of an encoded value for each encoded key.
pub fn byte_store() -> Store {
    Store::new(vec![DataType::BinaryView], vec![DataType::BinaryView])
}

pub fn encode<T: Serialize + ?Sized>(value: &T) -> Result<Vec<u8>> {
    engine::encode(value, Vec::new())
}

pub fn column<'a>(values: impl IntoIterator<Item = &'a Vec<u8>>) -> Vector {
    Vector::Flat(Arc::new(BinaryViewArray::from_iter_values(values)))
}

pub fn bytes_in(batch: &Batch, column: usize) -> Result<BinaryViewArray> {
    Ok(batch.project(&[column]).to_arrays()?[0].as_binary_view().clone())
}

/// The structure of a type, by which a checkpoint that was written with another is refused; its name if serde cannot
/// tell.
pub fn describe<T: DeserializeOwned>() -> String {
    let options = TracingOptions::default().map_as_struct(false).allow_null_fields(true);
    Vec::<FieldRef>::from_type::<Item<T>>(options)
        .map_or(std::any::type_name::<T>().to_owned(), |item| structure(&item[0]))
}

fn structure(field: &FieldRef) -> String {
    let members =
        |fields: Vec<&FieldRef>| Vec::from_iter(fields.iter().map(|it| format!("{}: {}", it.name(), structure(it))));
    let structure = match field.data_type() {
        DataType::Struct(fields) => format!("{{{}}}", members(fields.iter().collect()).join(", ")),
        DataType::Union(variants, _) => {
            format!("({})", members(variants.iter().map(|(_, it)| it).collect()).join(" | "))
        }
        DataType::LargeList(element) | DataType::Map(element, _) => format!("[{}]", structure(element)),
        DataType::LargeUtf8 => "String".to_owned(),
        other => other.to_string(),
    };
    if field.is_nullable() { structure + "?" } else { structure }
}
