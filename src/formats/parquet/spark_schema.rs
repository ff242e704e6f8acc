//! The schema that Spark notes in a footer. Only intervals need it, since Parquet stores them as bare integers.

use parquet::file::metadata::KeyValue;
use serde_json::{Value, json};

use crate::types::{Field, IntervalField, Type};

const KEY: &str = "org.apache.spark.sql.parquet.row.metadata";

/// The note for a file with these fields, if it needs one.
pub fn describe(fields: &[Field]) -> Option<KeyValue> {
    let has_interval = fields.iter().any(|field| matches!(field.ty, Type::YearMonth(..) | Type::DayTime(..)));
    has_interval.then(|| KeyValue::new(KEY.into(), to_json(&Type::Struct(fields.into())).to_string()))
}

fn to_json(ty: &Type) -> Value {
    let field =
        |field: &Field| json!({"name": field.name, "type": to_json(&field.ty), "nullable": true, "metadata": {}});
    match ty {
        Type::TinyInt => "byte".into(),
        Type::SmallInt => "short".into(),
        Type::Int => "integer".into(),
        Type::BigInt => "long".into(),
        Type::Char(_) | Type::Varchar(_) => to_json(&Type::String),
        Type::Array(element) => json!({"type": "array", "elementType": to_json(element), "containsNull": true}),
        Type::Map(key, value) => {
            json!({"type": "map", "keyType": to_json(key), "valueType": to_json(value), "valueContainsNull": true})
        }
        Type::Struct(fields) => json!({"type": "struct", "fields": Vec::from_iter(fields.iter().map(field))}),
        other => other.to_string().into(),
    }
}

/// Whether an entry of a footer's key-value metadata is a note that is worth reading.
pub fn names_an_interval(key: &[u8], text: &[u8]) -> bool {
    key == KEY.as_bytes() && memchr::memmem::find(text, b"\"interval ").is_some()
}

/// The top-level columns that a note says are intervals.
pub fn intervals(note: &str) -> Vec<Field> {
    use IntervalField::*;
    let Ok(schema) = serde_json::from_str::<Value>(note) else { return Vec::new() };
    let Some(fields) = schema["fields"].as_array() else { return Vec::new() };
    let units = [Year, Month, Day, Hour, Minute, Second];
    let types = units.into_iter().flat_map(|first| {
        let kind = if first <= Month { Type::YearMonth } else { Type::DayTime };
        units
            .into_iter()
            .filter(move |&last| first <= last && (first <= Month) == (last <= Month))
            .map(move |last| kind(first, last))
    });
    let interval = |field: &Value| {
        let (name, text) = (field["name"].as_str()?, field["type"].as_str()?);
        Some(Field::new(name, types.clone().find(|ty| ty.to_string() == text)?))
    };
    fields.iter().filter_map(interval).collect()
}
