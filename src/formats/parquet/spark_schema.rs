//! The schema that Spark notes in a footer. Only intervals need it, since Parquet stores them as bare integers.

use jiter::JsonValue;
use parquet::file::metadata::KeyValue;

use crate::types::{Field, IntervalField, Type};

const KEY: &str = "org.apache.spark.sql.parquet.row.metadata";

/// The note for a file with these fields, if it needs one.
pub fn describe(fields: &[Field]) -> Option<KeyValue> {
    let has_interval = fields.iter().any(|field| matches!(field.ty, Type::YearMonth(..) | Type::DayTime(..)));
    has_interval.then(|| KeyValue::new(KEY.into(), to_json(&Type::Struct(fields.into()))))
}

fn to_json(ty: &Type) -> String {
    match ty {
        Type::TinyInt => r#""byte""#.into(),
        Type::SmallInt => r#""short""#.into(),
        Type::Int => r#""integer""#.into(),
        Type::BigInt => r#""long""#.into(),
        Type::Char(_) | Type::Varchar(_) => to_json(&Type::String),
        Type::Array(element) => format!(r#"{{"type":"array","elementType":{},"containsNull":true}}"#, to_json(element)),
        Type::Map(key, value) => {
            let (key, value) = (to_json(key), to_json(value));
            format!(r#"{{"type":"map","keyType":{key},"valueType":{value},"valueContainsNull":true}}"#)
        }
        Type::Struct(fields) => {
            let escape =
                |c: char| if c < ' ' || c == '"' || c == '\\' { format!("\\u{:04x}", c as u32) } else { c.into() };
            let field = |field: &Field| {
                let (name, ty) = (field.name.chars().map(escape).collect::<String>(), to_json(&field.ty));
                format!(r#"{{"name":"{name}","type":{ty},"nullable":true,"metadata":{{}}}}"#)
            };
            format!(r#"{{"type":"struct","fields":[{}]}}"#, fields.iter().map(field).collect::<Vec<_>>().join(","))
        }
        other => format!(r#""{other}""#),
    }
}

/// Whether an entry of a footer's key-value metadata is a note that is worth reading.
pub fn names_an_interval(key: &[u8], text: &[u8]) -> bool {
    key == KEY.as_bytes() && memchr::memmem::find(text, b"\"interval ").is_some()
}

fn member<'a, 'j>(object: &'a JsonValue<'j>, name: &str) -> Option<&'a JsonValue<'j>> {
    let JsonValue::Object(members) = object else { return None };
    members.iter().find(|(key, _)| key == name).map(|(_, value)| value)
}

/// The top-level columns that a note says are intervals.
pub fn intervals(note: &str) -> Vec<Field> {
    use IntervalField::*;
    let Ok(schema) = JsonValue::parse(note.as_bytes(), false) else { return Vec::new() };
    let Some(JsonValue::Array(fields)) = member(&schema, "fields") else { return Vec::new() };
    let units = [Year, Month, Day, Hour, Minute, Second];
    let types = units.into_iter().flat_map(|first| {
        let kind = if first <= Month { Type::YearMonth } else { Type::DayTime };
        units
            .into_iter()
            .filter(move |&last| first <= last && (first <= Month) == (last <= Month))
            .map(move |last| kind(first, last))
    });
    let interval = |field| match (member(field, "name")?, member(field, "type")?) {
        (JsonValue::Str(name), JsonValue::Str(text)) => {
            Some(Field::new(&**name, types.clone().find(|ty| ty.to_string() == *text)?))
        }
        _ => None,
    };
    fields.iter().filter_map(interval).collect()
}
