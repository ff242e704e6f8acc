//! The lasting part of a catalog as JSON. `tests/files/warehouse-v1` is a sample that every later release must read.

use std::collections::BTreeMap;

use super::document::Node;
use super::*;
use crate::error::{Result, bail, error};
use crate::functions::datetime::{require_zone, zone_name};
use crate::plan::unresolved::{ColumnDefinition, Files, Returns, SchemaBinding};
use crate::types::{Field, Type};

/// Raised by any change that an earlier release would misread, or would drop when it commits.
const VERSION: u32 = 1;

const BINDINGS: [(&str, SchemaBinding); 4] = [
    ("binding", SchemaBinding::Binding),
    ("compensation", SchemaBinding::Compensation),
    ("type evolution", SchemaBinding::TypeEvolution),
    ("evolution", SchemaBinding::Evolution),
];

pub fn write(catalog: &Catalog) -> String {
    let database = |(name, database): (&String, &Database)| {
        let is_here = |key: &Key| key.place == Place::Database(name.clone());
        let tables = catalog.tables().filter(|(key, entry)| is_here(key) && !entry.is_registered);
        let functions = catalog.functions().filter(|(key, _)| is_here(key));
        Node::object([
            ("name", Node::text(name)),
            ("comment", Node::optional(&database.comment)),
            ("properties", pairs(&database.properties)),
            ("tables", Node::List(tables.filter_map(|(key, entry)| write_entry(key, entry)).collect())),
            ("functions", Node::list(functions, |(key, function)| write_function(key, function))),
        ])
    };
    let mut text = String::new();
    Node::object([("version", Node::word(VERSION)), ("databases", Node::list(&catalog.databases, database))])
        .write(0, &mut text);
    text + "\n"
}

pub fn read(text: &str) -> Result<Catalog> {
    let (root, mut catalog) = (Node::parse(text)?, Catalog::default());
    let version: u32 = root.get("version").to_word()?;
    if version > VERSION {
        bail!(WAREHOUSE_UNAVAILABLE, "it has version {version}, and needs a later release of Zeolite");
    }
    root.get("databases").to_list(|node| {
        let (name, comment) = (node.get("name").to_text()?, node.get("comment").if_present(Node::to_text)?);
        catalog.put_database(&name, Database { comment, properties: node.get("properties").to_pairs()? })?;
        let key = |node: &Node| Result::<_>::Ok(Key::new(Place::Database(name.clone()), &node.get("name").to_text()?));
        node.get("tables").to_list(|table| catalog.put_table(key(table)?, read_entry(table)?))?;
        node.get("functions").to_list(|function| catalog.put_function(key(function)?, read_function(function)?))
    })?;
    Ok(catalog)
}

fn pairs(pairs: &BTreeMap<String, String>) -> Node {
    Node::object(pairs.iter().map(|(key, value)| (key, Node::text(value))))
}

fn write_entry(key: &Key, entry: &Entry) -> Option<Node> {
    let file = |(name, rows): &(String, u64)| Node::object([("name", Node::text(name)), ("rows", Node::word(rows))]);
    let (kind, details) = match &entry.kind {
        EntryKind::Table(table) => (
            "managed",
            vec![
                ("format", Node::optional(&table.format)),
                ("columns", Node::list(&table.columns, write_column)),
                ("partitionBy", Node::list(&table.partition_by, Node::text)),
                ("files", Node::list(&table.rows.files, file)),
            ],
        ),
        EntryKind::Files(files) => (
            "external",
            vec![
                ("format", Node::optional(&files.format)),
                ("options", Node::object(files.options.iter().map(|(key, value)| (key, Node::text(value))))),
                ("paths", Node::list(&files.paths, Node::text)),
                ("columns", files.schema.as_ref().map_or(Node::Null, |fields| Node::list(fields, write_field))),
            ],
        ),
        EntryKind::View(view) => (
            "view",
            vec![
                ("text", Node::text(&view.text)),
                ("origin", write_origin(&view.origin)),
                ("binding", Node::text(BINDINGS.iter().find(|(_, binding)| *binding == view.binding)?.0)),
                ("columns", Node::list(&view.columns, write_column)),
                ("queryColumns", Node::list(&view.query_columns, Node::text)),
            ],
        ),
        // Only temporary views are of this kind.
        EntryKind::Frame(_) => return None,
    };
    let common = [
        ("name", Node::text(&key.name)),
        ("kind", Node::text(kind)),
        ("comment", Node::optional(&entry.comment)),
        ("properties", pairs(&entry.properties)),
    ];
    Some(Node::object(common.into_iter().chain(details)))
}

fn read_entry(node: &Node) -> Result<Entry> {
    let unknown = |what: &str| error!(WAREHOUSE_UNAVAILABLE, "it is damaged: `{what}` is not known");
    let format = node.get("format").if_present(Node::to_text)?;
    let kind = match node.get("kind").to_text()?.as_str() {
        "managed" => {
            let mut rows = Rows::default();
            rows.files =
                node.get("files").to_list(|file| Ok((file.get("name").to_text()?, file.get("rows").to_word()?)))?;
            let columns = node.get("columns").to_list(read_column)?;
            EntryKind::Table(StoredTable {
                columns,
                partition_by: node.get("partitionBy").to_list(Node::to_text)?,
                format,
                rows,
            })
        }
        "external" => EntryKind::Files(Files {
            paths: node.get("paths").to_list(Node::to_text)?,
            options: node.get("options").to_pairs()?,
            schema: node.get("columns").if_present(|columns| columns.to_list(read_field))?,
            format,
            ..Files::default()
        }),
        "view" => {
            let binding = node.get("binding").to_text()?;
            EntryKind::View(View {
                text: node.get("text").to_text()?,
                origin: read_origin(node.get("origin"))?,
                columns: node.get("columns").to_list(read_column)?,
                query_columns: node.get("queryColumns").to_list(Node::to_text)?,
                binding: BINDINGS.iter().find(|(name, _)| *name == binding).ok_or_else(|| unknown(&binding))?.1,
            })
        }
        other => return Err(unknown(other)),
    };
    let comment = node.get("comment").if_present(Node::to_text)?;
    Ok(Entry { comment, properties: node.get("properties").to_pairs()?, ..kind.into() })
}

fn write_function(key: &Key, function: &SqlFunction) -> Node {
    let returns = match &function.returns {
        Returns::Scalar(ty) => ("returns", ty.as_ref().map_or(Node::Null, write_type)),
        Returns::Table(columns) => ("columns", Node::list(columns, write_column)),
    };
    Node::object([
        ("name", Node::text(&key.name)),
        ("comment", Node::optional(&function.comment)),
        ("body", Node::text(&function.body)),
        ("isQuery", Node::word(function.is_query)),
        ("origin", write_origin(&function.origin)),
        ("parameters", Node::list(&function.parameters, write_column)),
        returns,
    ])
}

fn read_function(node: &Node) -> Result<SqlFunction> {
    Ok(SqlFunction {
        parameters: node.get("parameters").to_list(read_column)?,
        returns: match node.get("columns").if_present(|columns| columns.to_list(read_column))? {
            Some(columns) => Returns::Table(columns),
            None => Returns::Scalar(node.get("returns").if_present(read_type)?),
        },
        body: node.get("body").to_text()?,
        is_query: node.get("isQuery").to_word()?,
        origin: read_origin(node.get("origin"))?,
        comment: node.get("comment").if_present(Node::to_text)?,
    })
}

fn write_origin(origin: &Origin) -> Node {
    Node::object([("database", Node::text(&origin.database)), ("timeZone", Node::text(zone_name(&origin.time_zone)))])
}

fn read_origin(node: &Node) -> Result<Origin> {
    Ok(Origin { database: node.get("database").to_text()?, time_zone: require_zone(&node.get("timeZone").to_text()?)? })
}

fn write_column(column: &ColumnDefinition) -> Node {
    Node::object([
        ("name", Node::text(&column.name)),
        ("type", write_type(&column.ty)),
        ("notNull", if column.not_null { Node::word(true) } else { Node::Null }),
        ("default", Node::optional(&column.default)),
        ("comment", Node::optional(&column.comment)),
    ])
}

fn read_column(node: &Node) -> Result<ColumnDefinition> {
    let Field { name, ty } = read_field(node)?;
    Ok(ColumnDefinition {
        not_null: node.get("notNull").if_present(Node::to_word)?.unwrap_or(false),
        default: node.get("default").if_present(Node::to_text)?,
        comment: node.get("comment").if_present(Node::to_text)?,
        ..ColumnDefinition::new(name, ty)
    })
}

fn write_field(field: &Field) -> Node {
    Node::object([("name", Node::text(&field.name)), ("type", write_type(&field.ty))])
}

fn read_field(node: &Node) -> Result<Field> {
    Ok(Field::new(node.get("name").to_text()?, read_type(node.get("type"))?))
}

fn write_type(ty: &Type) -> Node {
    match ty {
        Type::Array(element) => Node::object([("element", write_type(element))]),
        Type::Map(key, value) => Node::object([("key", write_type(key)), ("value", write_type(value))]),
        Type::Struct(fields) => Node::list(fields.iter(), write_field),
        _ => Node::text(ty.to_string()),
    }
}

fn read_type(node: &Node) -> Result<Type> {
    Ok(match (node, node.get("element").if_present(read_type)?) {
        (_, Some(element)) => Type::array(element),
        (Node::Object(_), _) => Type::map(read_type(node.get("key"))?, read_type(node.get("value"))?),
        (Node::List(_), _) => Type::Struct(node.to_list(read_field)?.into()),
        _ => crate::sql::parse_type(&node.to_text()?)?,
    })
}
