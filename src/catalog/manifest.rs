//! The lasting part of a catalog as JSON. `tests/files/warehouse-v1` is a sample that every later release must read.
//!
//! The records here are the format, so that the engine's own types can change without changing it.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::*;
use crate::error::{Error, Result, bail, error};
use crate::functions::datetime::{require_zone, zone_name};
use crate::plan::unresolved::{ColumnDefinition, Files, Returns, SchemaBinding};
use crate::types::{Field, Type};

/// Raised by any change that an earlier release would misread, or would drop when it commits.
const VERSION: u32 = 1;

type Pairs = BTreeMap<String, String>;

#[derive(Serialize, Deserialize)]
struct Manifest<D> {
    version: u32,
    databases: D,
}

#[derive(Serialize, Deserialize)]
struct DatabaseRecord {
    name: String,
    comment: Option<String>,
    properties: Pairs,
    tables: Vec<TableRecord>,
    functions: Vec<FunctionRecord>,
}

#[derive(Serialize, Deserialize)]
struct TableRecord {
    name: String,
    comment: Option<String>,
    properties: Pairs,
    #[serde(flatten)]
    kind: KindRecord,
}

#[derive(Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "camelCase", rename_all_fields = "camelCase")]
enum KindRecord {
    Managed {
        format: Option<String>,
        columns: Vec<ColumnRecord>,
        partition_by: Vec<String>,
        files: Vec<FileRecord>,
    },
    External {
        format: Option<String>,
        options: Pairs,
        paths: Vec<String>,
        columns: Option<Vec<ColumnRecord>>,
    },
    View {
        text: String,
        origin: OriginRecord,
        #[serde(with = "BindingRecord")]
        binding: SchemaBinding,
        columns: Vec<ColumnRecord>,
        query_columns: Vec<String>,
    },
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "SchemaBinding", rename_all = "lowercase")]
enum BindingRecord {
    Binding,
    Compensation,
    #[serde(rename = "type evolution")]
    TypeEvolution,
    Evolution,
}

#[derive(Serialize, Deserialize)]
struct FileRecord {
    name: String,
    rows: u64,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct FunctionRecord {
    name: String,
    comment: Option<String>,
    body: String,
    is_query: bool,
    origin: OriginRecord,
    parameters: Vec<ColumnRecord>,
    returns: Option<TypeRecord>,
    /// Those of a function that returns a table.
    columns: Option<Vec<ColumnRecord>>,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct OriginRecord {
    database: String,
    time_zone: String,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct ColumnRecord {
    name: String,
    r#type: TypeRecord,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    not_null: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    default: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    comment: Option<String>,
}

#[derive(Serialize, Deserialize)]
#[serde(untagged)]
enum TypeRecord {
    Named(String),
    Struct(Vec<ColumnRecord>),
    Array { element: Box<TypeRecord> },
    Map { key: Box<TypeRecord>, value: Box<TypeRecord> },
}

pub fn write(catalog: &Catalog) -> String {
    let database = |(name, database): (&String, &Database)| {
        let is_here = |key: &Key| key.place == Place::Database(name.clone());
        let tables = catalog.tables().filter(|(key, entry)| is_here(key) && !entry.is_registered);
        let functions = catalog.functions().filter(|(key, _)| is_here(key));
        DatabaseRecord {
            name: name.clone(),
            comment: database.comment.clone(),
            properties: database.properties.clone(),
            tables: tables.filter_map(|(key, entry)| write_entry(key, entry)).collect(),
            functions: functions.map(|(key, function)| write_function(key, function)).collect(),
        }
    };
    let manifest = Manifest { version: VERSION, databases: Vec::from_iter(catalog.databases.iter().map(database)) };
    serde_json::to_string_pretty(&manifest).expect("all keys are strings") + "\n"
}

pub fn read(text: &str) -> Result<Catalog> {
    let damaged = |cause: serde_json::Error| -> Error { error!(WAREHOUSE_UNAVAILABLE, "it is damaged: {cause}") };
    let Manifest::<Option<serde::de::IgnoredAny>> { version, .. } = serde_json::from_str(text).map_err(damaged)?;
    if version > VERSION {
        bail!(WAREHOUSE_UNAVAILABLE, "it has version {version}, and needs a later release of Zeolite");
    }
    let Manifest::<Vec<DatabaseRecord>> { databases, .. } = serde_json::from_str(text).map_err(damaged)?;
    let mut catalog = Catalog::default();
    for DatabaseRecord { name, comment, properties, tables, functions } in databases {
        catalog.put_database(&name, Database { comment, properties })?;
        let key = |member: &str| Key::new(Place::Database(name.clone()), member);
        for table in tables {
            catalog.put_table(key(&table.name), read_entry(table)?)?;
        }
        for function in functions {
            catalog.put_function(key(&function.name), read_function(function)?)?;
        }
    }
    Ok(catalog)
}

fn write_entry(key: &Key, entry: &Entry) -> Option<TableRecord> {
    let kind = match &entry.kind {
        EntryKind::Table(table) => KindRecord::Managed {
            format: table.format.clone(),
            columns: write_columns(&table.columns),
            partition_by: table.partition_by.clone(),
            files: table.rows.files.iter().cloned().map(|(name, rows)| FileRecord { name, rows }).collect(),
        },
        EntryKind::Files(files) => {
            // Of keys that differ only in case, the last counts.
            let last = BTreeMap::from_iter(files.options.iter().map(|option| (option.0.to_lowercase(), option)));
            KindRecord::External {
                format: files.format.clone(),
                options: last.into_values().cloned().collect(),
                paths: files.paths.clone(),
                columns: files.schema.as_deref().map(write_fields),
            }
        }
        EntryKind::View(view) => KindRecord::View {
            text: view.text.clone(),
            origin: write_origin(&view.origin),
            binding: view.binding,
            columns: write_columns(&view.columns),
            query_columns: view.query_columns.clone(),
        },
        // Only temporary views are of this kind.
        EntryKind::Frame(_) => return None,
    };
    Some(TableRecord {
        name: key.name.clone(),
        comment: entry.comment.clone(),
        properties: entry.properties.clone(),
        kind,
    })
}

fn read_entry(TableRecord { comment, properties, kind, .. }: TableRecord) -> Result<Entry> {
    let kind = match kind {
        KindRecord::Managed { format, columns, partition_by, files } => {
            let mut rows = Rows::default();
            rows.files = files.into_iter().map(|file| (file.name, file.rows)).collect();
            EntryKind::Table(StoredTable { columns: read_columns(columns)?, partition_by, format, rows })
        }
        KindRecord::External { format, options, paths, columns } => {
            let (options, schema) = (options.into_iter().collect(), columns.map(read_fields).transpose()?);
            EntryKind::Files(Files { paths, options, schema, format, ..Files::default() })
        }
        KindRecord::View { text, origin, binding, columns, query_columns } => {
            let (origin, columns) = (read_origin(origin)?, read_columns(columns)?);
            EntryKind::View(View { text, origin, columns, query_columns, binding })
        }
    };
    Ok(Entry { comment, properties, ..kind.into() })
}

fn write_function(key: &Key, function: &SqlFunction) -> FunctionRecord {
    let (returns, columns) = match &function.returns {
        Returns::Scalar(ty) => (ty.as_ref().map(write_type), None),
        Returns::Table(columns) => (None, Some(write_columns(columns))),
    };
    FunctionRecord {
        name: key.name.clone(),
        comment: function.comment.clone(),
        body: function.body.clone(),
        is_query: function.is_query,
        origin: write_origin(&function.origin),
        parameters: write_columns(&function.parameters),
        returns,
        columns,
    }
}

fn read_function(record: FunctionRecord) -> Result<SqlFunction> {
    let FunctionRecord { comment, body, is_query, origin, parameters, returns, columns, .. } = record;
    let returns = match columns {
        Some(columns) => Returns::Table(read_columns(columns)?),
        None => Returns::Scalar(returns.map(read_type).transpose()?),
    };
    Ok(SqlFunction {
        parameters: read_columns(parameters)?,
        returns,
        body,
        is_query,
        origin: read_origin(origin)?,
        comment,
    })
}

fn write_origin(origin: &Origin) -> OriginRecord {
    OriginRecord { database: origin.database.clone(), time_zone: zone_name(&origin.time_zone) }
}

fn read_origin(OriginRecord { database, time_zone }: OriginRecord) -> Result<Origin> {
    Ok(Origin { database, time_zone: require_zone(&time_zone)? })
}

fn write_columns(columns: &[ColumnDefinition]) -> Vec<ColumnRecord> {
    let record = |ColumnDefinition { name, ty, not_null, default, comment, .. }| ColumnRecord {
        name,
        r#type: write_type(&ty),
        not_null,
        default,
        comment,
    };
    columns.iter().cloned().map(record).collect()
}

fn read_columns(records: Vec<ColumnRecord>) -> Result<Vec<ColumnDefinition>> {
    let column = |ColumnRecord { name, r#type, not_null, default, comment }| {
        Ok(ColumnDefinition { not_null, default, comment, ..ColumnDefinition::new(name, read_type(r#type)?) })
    };
    records.into_iter().map(column).collect()
}

fn write_fields(fields: &[Field]) -> Vec<ColumnRecord> {
    write_columns(&Vec::from_iter(fields.iter().map(|field| ColumnDefinition::new(&field.name, field.ty.clone()))))
}

fn read_fields(records: Vec<ColumnRecord>) -> Result<Vec<Field>> {
    records.into_iter().map(|record| Ok(Field::new(record.name, read_type(record.r#type)?))).collect()
}

fn write_type(ty: &Type) -> TypeRecord {
    match ty {
        Type::Array(element) => TypeRecord::Array { element: write_type(element).into() },
        Type::Map(key, value) => TypeRecord::Map { key: write_type(key).into(), value: write_type(value).into() },
        Type::Struct(fields) => TypeRecord::Struct(write_fields(fields)),
        _ => TypeRecord::Named(ty.to_string()),
    }
}

fn read_type(record: TypeRecord) -> Result<Type> {
    Ok(match record {
        TypeRecord::Named(name) => crate::sql::parse_type(&name)?,
        TypeRecord::Struct(fields) => Type::Struct(read_fields(fields)?.into()),
        TypeRecord::Array { element } => Type::array(read_type(*element)?),
        TypeRecord::Map { key, value } => Type::map(read_type(*key)?, read_type(*value)?),
    })
}
