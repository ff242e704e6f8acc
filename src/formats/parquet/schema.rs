//! From the columns of files to the fields of a table.

use std::ops::Range;
use std::sync::Arc;

use arrow::datatypes::{DataType, FieldRef, Fields, TimeUnit};
use hashbrown::HashMap;
use parquet::arrow::parquet_to_arrow_schema;
use parquet::basic::{ConvertedType, Type as Physical};
use parquet::file::metadata::ParquetMetaDataReader;
use parquet::schema::types::{ColumnDescPtr, ColumnDescriptor, SchemaDescPtr};

use super::footer::Footer;
use super::library::guarded;
use super::spark_schema;
use crate::error::{Result, bail, error};
use crate::functions::coercion::common_type;
use crate::types::{Field, Type};

/// How the values of a column that our own decoder reads are stored.
#[derive(Clone, Copy, PartialEq)]
pub enum Storage {
    Boolean,
    /// Little-endian in so many bytes.
    Number(usize),
    /// The digits of a decimal in so many bytes.
    BigEndian(usize),
    Int96,
    Milliseconds,
    Nanoseconds,
    Bytes,
}

impl Storage {
    fn of(column: &ColumnDescriptor, layout: &DataType) -> Option<Storage> {
        use {DataType::*, Physical::*};
        Some(match (column.physical_type(), layout) {
            _ if column.max_rep_level() > 0 => return None,
            (BOOLEAN, Boolean) => Storage::Boolean,
            (INT32, Int8 | Int16 | Int32 | Date32 | Decimal128(..)) | (FLOAT, Float32) => Storage::Number(4),
            (INT64, Timestamp(TimeUnit::Millisecond, _)) => Storage::Milliseconds,
            (INT64, Timestamp(TimeUnit::Nanosecond, _)) => Storage::Nanoseconds,
            (INT64, Int64 | Timestamp(..) | Decimal128(..)) | (DOUBLE, Float64) => Storage::Number(8),
            (INT96, Timestamp(..)) => Storage::Int96,
            (FIXED_LEN_BYTE_ARRAY, Decimal128(..)) => Storage::BigEndian(column.type_length() as usize),
            (BYTE_ARRAY, Utf8View | BinaryView) => Storage::Bytes,
            _ => return None,
        })
    }

    /// Whether the values are stored in 4 or 8 bytes that may be read as an integer.
    pub fn is_word(self) -> bool {
        matches!(self, Storage::Number(_) | Storage::Milliseconds | Storage::Nanoseconds)
    }

    /// The bytes of each value, if that is a fixed, whole number.
    pub fn width(self) -> Option<usize> {
        match self {
            Storage::Number(width) | Storage::BigEndian(width) => Some(width),
            Storage::Milliseconds | Storage::Nanoseconds => Some(8),
            Storage::Int96 => Some(12),
            Storage::Boolean | Storage::Bytes => None,
        }
    }
}

/// A top-level column of a file.
#[derive(Clone)]
pub struct StoredColumn {
    pub field: Field,
    /// The chunks of a row group that hold it.
    pub leaves: Range<usize>,
    /// Whether its first leaf has definition levels.
    pub is_optional: bool,
    /// `None` if only the Arrow reader can decode it.
    pub storage: Option<Storage>,
}

pub struct StoredSchema {
    pub columns: Vec<StoredColumn>,
    /// What to ask of the Arrow reader.
    pub arrow: Fields,
    pub parquet: SchemaDescPtr,
}

impl StoredSchema {
    /// As in Spark, the Parquet types decide, whatever Arrow types the writer noted beside them.
    pub fn new(footer: &Footer) -> Result<StoredSchema> {
        let schema = &guarded(|| ParquetMetaDataReader::decode_schema(&footer.bytes))?;
        let intervals = footer.schema_key().1.map_or(Vec::new(), spark_schema::intervals);
        let plain = guarded(|| parquet_to_arrow_schema(schema, None))?;
        let (mut leaves, mut columns, mut arrow) = (schema.columns().iter(), Vec::new(), Vec::new());
        for field in plain.fields() {
            let first = schema.num_columns() - leaves.len();
            let field = as_spark_reads(field, &mut leaves);
            let leaves = first..schema.num_columns() - leaves.len();
            let storage = schema.columns().get(first).and_then(|leaf| Storage::of(leaf, field.data_type()));
            let stored = Type::from_arrow(field.data_type())?;
            let interval =
                intervals.iter().find(|noted| noted.name == *field.name() && is_stored_as(&noted.ty, &stored));
            let ty = interval.map_or(stored, |noted| noted.ty.clone());
            let is_optional = schema.columns().get(first).is_none_or(|leaf| leaf.max_def_level() > 0);
            columns.push(StoredColumn { field: Field::new(field.name(), ty), leaves, is_optional, storage });
            arrow.push(field);
        }
        Ok(StoredSchema { columns, arrow: arrow.into(), parquet: schema.clone() })
    }

    /// The column that holds each field, if one does, with the type in which it is decoded.
    pub fn resolve(&self, fields: &[Field]) -> Vec<Option<StoredColumn>> {
        let names = Names::new(self.columns.iter().map(|column| &column.field));
        let resolve = |(position, field): (usize, &Field)| {
            let mut column =
                Some(&self.columns[names.find(field, position)?]).filter(|column| !column.leaves.is_empty())?.clone();
            if is_stored_as(&field.ty, &column.field.ty) {
                column.field.ty = field.ty.clone();
            }
            Some(column)
        };
        fields.iter().enumerate().map(resolve).collect()
    }
}

/// Whether values of `ty` are those of `stored`, which lacks an annotation to say so.
fn is_stored_as(ty: &Type, stored: &Type) -> bool {
    matches!(
        (ty, stored),
        (Type::YearMonth(..), Type::Int) | (Type::DayTime(..), Type::BigInt) | (Type::String, Type::Binary)
    )
}

/// Makes INT96 an instant in microseconds, an enumeration text, and all strings views.
fn as_spark_reads(field: &FieldRef, leaves: &mut std::slice::Iter<ColumnDescPtr>) -> FieldRef {
    let layout = match field.data_type() {
        DataType::List(element) => DataType::List(as_spark_reads(element, leaves)),
        DataType::Map(entries, sorted) => DataType::Map(as_spark_reads(entries, leaves), *sorted),
        DataType::Struct(fields) => {
            DataType::Struct(fields.iter().map(|field| as_spark_reads(field, leaves)).collect())
        }
        layout => match (layout, leaves.next()) {
            (DataType::Timestamp(..), Some(leaf)) if leaf.physical_type() == Physical::INT96 => {
                Type::Timestamp.to_arrow()
            }
            (DataType::Binary, Some(leaf)) if leaf.converted_type() == ConvertedType::ENUM => DataType::Utf8View,
            (DataType::Binary, _) => DataType::BinaryView,
            (DataType::Utf8, _) => DataType::Utf8View,
            _ => layout.clone(),
        },
    };
    Arc::new(field.as_ref().clone().with_data_type(layout))
}

/// Finds fields by name, ignoring case unless that leaves a choice.
struct Names(HashMap<String, Vec<(String, usize)>>);

impl Names {
    fn new<'a>(fields: impl IntoIterator<Item = &'a Field>) -> Names {
        let mut names = HashMap::<_, Vec<_>>::new();
        for (position, field) in fields.into_iter().enumerate() {
            names.entry(field.name.to_lowercase()).or_default().push((field.name.clone(), position));
        }
        Names(names)
    }

    /// Among equal names, that at `position` comes first.
    fn find(&self, field: &Field, position: usize) -> Option<usize> {
        let choices = self.0.get(&field.name.to_lowercase())?;
        choices.iter().min_by_key(|(name, at)| (*name != field.name, *at != position)).map(|choice| choice.1)
    }
}

/// Adds the fields of `more` to `fields`, widening the types of those that both have.
pub fn merge(fields: &mut Vec<Field>, more: &[Field]) -> Result<()> {
    let names = Names::new(&*fields);
    for (position, field) in more.iter().enumerate() {
        match names.find(field, position) {
            Some(known) => fields[known].ty = widen(&field.name, &fields[known].ty, &field.ty)?,
            None => fields.push(field.clone()),
        }
    }
    Ok(())
}

fn widen(name: &str, known: &Type, new: &Type) -> Result<Type> {
    let conflict = || error!(CANNOT_MERGE_SCHEMAS, "`{name}` is {new} in this file, but {known} in an earlier one");
    Ok(match (known, new) {
        (Type::Array(known), Type::Array(new)) => Type::array(widen(name, known, new)?),
        (Type::Map(key, value), Type::Map(new_key, new_value)) => {
            Type::map(widen(name, key, new_key)?, widen(name, value, new_value)?)
        }
        (Type::Struct(known), Type::Struct(new)) => {
            let mut fields = known.to_vec();
            merge(&mut fields, new)?;
            Type::Struct(fields.into())
        }
        _ if known == new => known.clone(),
        (Type::String, Type::Binary) | (Type::Binary, Type::String) => Type::Binary,
        // One is an instant and the other is not, and no zone is known to relate them.
        (Type::Timestamp, Type::TimestampNtz) | (Type::TimestampNtz, Type::Timestamp) => return Err(conflict()),
        _ => {
            let wider = common_type(&[known.clone(), new.clone()]);
            wider.filter(|wider| can_read(known, wider) && can_read(new, wider)).ok_or_else(conflict)?
        }
    })
}

/// Whether a column of one type can be read as another. No digits after the point are lost to a decimal, and a value
/// that is too large is an error.
fn can_read(stored: &Type, wanted: &Type) -> bool {
    match (stored, wanted) {
        (Type::Null, _) => true,
        (Type::Array(stored), Type::Array(wanted)) => can_read(stored, wanted),
        (Type::Map(key, value), Type::Map(wanted_key, wanted_value)) => {
            can_read(key, wanted_key) && can_read(value, wanted_value)
        }
        (Type::Struct(stored), Type::Struct(wanted)) => {
            let names = Names::new(&stored[..]);
            let fits = |(at, field): (usize, &Field)| {
                names.find(field, at).is_none_or(|at| can_read(&stored[at].ty, &field.ty))
            };
            wanted.iter().enumerate().all(fits)
        }
        (Type::Decimal(_, scale), Type::Decimal(_, wanted_scale)) => scale <= wanted_scale,
        (Type::String | Type::Binary, _) => wanted.is_string() || *wanted == Type::Binary,
        (Type::YearMonth(..), Type::YearMonth(..)) | (Type::DayTime(..), Type::DayTime(..)) => true,
        (Type::Date, Type::TimestampNtz) | (Type::Time(_), Type::Time(_)) => true,
        (Type::Timestamp | Type::TimestampNtz, Type::Timestamp | Type::TimestampNtz) => true,
        _ if stored.is_integer() => wanted.is_numeric() && *wanted != Type::Float,
        _ => stored == wanted || (stored.is_numeric() && *wanted == Type::Double),
    }
}

/// Refuses a declared type that does not suit the column.
pub fn check_readable(column: &StoredColumn, field: &Field) -> Result<()> {
    if !can_read(&column.field.ty, &field.ty) && column.field.ty != field.ty {
        bail!(
            FAILED_READ_FILE,
            "`{}` is stored as {}, which cannot be read as {}",
            field.name,
            column.field.ty,
            field.ty
        );
    }
    Ok(())
}
