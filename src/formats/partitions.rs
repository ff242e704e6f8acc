//! The columns that Hive-style folder names such as `year=2024` stand for.

use std::sync::Arc;

use arrow::array::{ArrayRef, StringViewArray};

use super::store::DataFile;
use crate::config::Config;
use crate::error::{Result, bail};
use crate::functions::{cast, text};
use crate::types::{Field, Type};

/// The folder name of NULL.
pub const NULL_PARTITION: &str = "__HIVE_DEFAULT_PARTITION__";

/// Each partition column, with its value for each file. `declared` gives the types of those that it names.
pub fn columns(files: &[DataFile], declared: &[Field], config: &Config) -> Result<Vec<(Field, ArrayRef)>> {
    let Some(first) = files.first() else { return Ok(Vec::new()) };
    let keys = |file: &DataFile| file.partition.iter().map(|(key, _)| key.to_lowercase()).collect::<Vec<_>>();
    let expected = keys(first);
    if let Some(other) = files.iter().find(|file| keys(file) != expected) {
        bail!(CONFLICTING_PARTITION_COLUMN_NAMES, "{} and {} are not partitioned alike", first.name, other.name);
    }
    let column = |position: usize| {
        let name = unescape(&first.partition[position].0);
        let values = files.iter().map(|file| &file.partition[position].1);
        let values: StringViewArray = values.map(|value| (value != NULL_PARTITION).then(|| unescape(value))).collect();
        let declared = declared.iter().find(|field| field.name.to_lowercase() == name.to_lowercase());
        let field = declared.cloned().unwrap_or_else(|| Field::new(name, inferred_type(&values)));
        let values = vec![(Arc::new(values) as ArrayRef).into()];
        let values = cast::bind(&Type::String, &field.ty, false, config)?.apply(values, files.len())?;
        Ok((field, values.to_array()?))
    };
    (0..expected.len()).map(column).collect()
}

/// Those of the `declared` fields that the files themselves hold.
pub fn stored(mut declared: Vec<Field>, partitions: &[(Field, ArrayRef)]) -> Vec<Field> {
    declared.retain(|field| partitions.iter().all(|(partition, _)| partition != field));
    declared
}

pub fn unescape(text: &str) -> String {
    percent_encoding::percent_decode_str(text).decode_utf8_lossy().into_owned()
}

/// The first type that prints every value just as it is written, so that `007` stays text.
fn inferred_type(values: &StringViewArray) -> Type {
    fn prints_alike<T>(text: &str, value: Option<T>, write: impl Fn(T, &mut String)) -> bool {
        let mut printed = String::new();
        value.is_some_and(|value| {
            write(value, &mut printed);
            printed == text
        })
    }
    let zone = crate::functions::datetime::Zone::UTC;
    let fits = |ty: &Type, value: &str| match ty {
        Type::Int => prints_alike(value, value.parse::<i32>().ok().map(i64::from), text::write_integer),
        Type::BigInt => prints_alike(value, value.parse().ok(), text::write_integer),
        Type::Double => prints_alike(value, value.parse().ok(), text::write_double),
        Type::Date => prints_alike(value, text::parse_date(value), text::write_date),
        _ => prints_alike(value, text::parse_timestamp(value, &zone), |it, out| text::write_timestamp(it, &zone, out)),
    };
    let holds_all = |ty: &Type| values.iter().flatten().all(|value| fits(ty, value));
    let types = [Type::Int, Type::BigInt, Type::Double, Type::Date, Type::Timestamp];
    types.into_iter().find(holds_all).filter(|_| values.iter().flatten().next().is_some()).unwrap_or(Type::String)
}

/// A key or a value as part of a folder's name, which can then name no other folder.
pub fn escape(text: &str, out: &mut String) {
    for next in text.chars() {
        match next {
            ..' ' | '\x7f' | '"' | '#' | '%' | '\'' | '*' | '/' | ':' | '=' | '?' | '\\' | '{' | '[' | ']' | '^' => {
                out.push_str(percent_encoding::percent_encode_byte(next as u8));
            }
            _ => out.push(next),
        }
    }
}
