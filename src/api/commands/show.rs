//! SHOW.

use std::collections::BTreeSet;
use std::fmt::Write;
use std::sync::Arc;

use super::definitions::is_view;
use super::listing::Listing;
use super::tables::in_partition;
use crate::api::builtin_functions;
use crate::api::snapshot::Snapshot;
use crate::catalog::*;
use crate::error::{Result, bail};
use crate::functions::text::{Style, printer};
use crate::plan::unresolved::*;

impl Snapshot {
    pub(super) fn show(&self, show: Show) -> Result<Listing> {
        Ok(match show {
            Show::Catalogs => Listing::of(["catalog"], [[CATALOG.to_owned()]]),
            Show::CurrentDatabase => {
                Listing::of(["catalog", "namespace"], [[CATALOG, self.catalog.current_database()].map(str::to_owned)])
            }
            Show::Databases { pattern } => {
                let matches = matcher(pattern);
                Listing::of(
                    ["namespace"],
                    self.catalog.databases().filter(|name| matches(name)).map(|name| [name.to_owned()]),
                )
            }
            Show::Tables { only_views, database, pattern } => self.tables(only_views, self.place(database)?, pattern),
            Show::Functions { system, user, database, pattern } => {
                let (place, matches) = (self.place(database)?, matcher(pattern));
                let builtin =
                    builtin_functions().flat_map(|function| function.names).filter(|name| system && matches(name));
                let defined = self.catalog.functions().map(|(key, _)| key);
                let defined =
                    defined.filter(|key| user && (key.is_temporary() || key.place == place) && matches(&key.name));
                let registered =
                    self.context.registered.names().filter(|name| user && matches(name)).map(str::to_owned);
                let names: BTreeSet<_> = builtin
                    .map(|&name| name.to_owned())
                    .chain(registered)
                    .chain(defined.map(|key| key.parts().join(".")))
                    .collect();
                Listing::of(["function"], names.into_iter().map(|name| [name]))
            }
            Show::Columns { mut table, database } => {
                if let (Some(database), [name]) = (database, &self.name(&table)?[..]) {
                    table.name = Name::Parts([self.name(&database)?, vec![name.clone()]].concat());
                }
                Listing::of(["col_name"], self.columns_of(&table)?.into_iter().map(|column| [column.name]))
            }
            Show::Properties { table, key: wanted } => {
                let properties = self.table(&table)?.1.properties.clone().into_iter();
                let chosen = properties.filter(|(key, _)| wanted.as_ref().is_none_or(|wanted| wanted == key));
                Listing::of(["key", "value"], chosen.map(<[String; 2]>::from))
            }
            Show::Partitions { table, partition } => self.partitions(&table, &partition)?,
            Show::CreateTable(table) => Listing::of(["createtab_stmt"], [[self.create_statement(&table)?]]),
        })
    }

    /// The database that `IN name` names, or else the current one.
    fn place(&self, database: Option<Target>) -> Result<Place> {
        let Some(target) = database else { return Ok(Place::Database(self.catalog.current_database().to_owned())) };
        let name = Catalog::database_name(&self.name(&target)?)?;
        if name == GLOBAL_TEMP {
            return Ok(Place::GlobalTemp);
        }
        self.catalog.database(&name).map_err(|error| error.at(target.span))?;
        Ok(Place::Database(name))
    }

    fn tables(&self, only_views: bool, place: Place, pattern: Option<String>) -> Listing {
        let matches = matcher(pattern);
        let at = |place: Place| self.catalog.tables().filter(move |(key, _)| key.place == place);
        let keys: Vec<&Key> = (at(place).chain(at(Place::Temp)))
            .filter(|(key, entry)| matches(&key.name) && (!only_views || is_view(key, entry)))
            .map(|(key, _)| key)
            .collect();
        let row = |key: &&Key| [key.parts().into_iter().nth_back(1).unwrap_or_default(), key.name.clone()];
        Listing::of(["namespace", if only_views { "viewName" } else { "tableName" }], keys.iter().map(row))
            .with_flags("isTemporary", keys.iter().map(|key| key.is_temporary()).collect())
    }

    fn partitions(&self, target: &Target, partition: &Partition) -> Result<Listing> {
        let table = match &self.table(target)?.1.kind {
            EntryKind::Table(table) if !table.partition_by.is_empty() => table,
            _ => bail!(INVALID_PARTITION_OPERATION, "`{}` is not a stored table with partitions", target.name),
        };
        let predicate = in_partition(table, partition)?.unwrap_or_else(|| Expr::literal(true));
        let keys = table.partition_by.iter().map(|name| ExprKind::Name(Name::Parts(vec![name.clone()])).into());
        let chosen = Arc::new(Relation::Filter { input: self.rows_of(table)?, predicate });
        let distinct: Arc<Relation> = Select { distinct: true, ..Select::new(chosen, keys.collect()) }.into();
        let (fields, batches) = self.collect(|analyzer| analyzer.query(&distinct))?;
        let mut paths = BTreeSet::new();
        for batch in batches {
            let mut rows = vec![String::new(); batch.rows];
            for (array, field) in batch.to_arrays()?.iter().zip(&fields) {
                let print = printer(array, &field.ty, Style::Cast, &self.config().time_zone);
                for (row, path) in rows.iter_mut().enumerate() {
                    path.extend([if path.is_empty() { "" } else { "/" }, &field.name, "="]);
                    if array.is_null(row) { path.push_str("__HIVE_DEFAULT_PARTITION__") } else { print(row, path) }
                }
            }
            paths.extend(rows);
        }
        Ok(Listing::of(["partition"], paths.into_iter().map(|path| [path])))
    }

    /// A statement that would make the same table or view, without its rows.
    fn create_statement(&self, target: &Target) -> Result<String> {
        let (key, entry) = self.table(target)?;
        let is_query = matches!(entry.kind, EntryKind::View(_));
        let kind = match &key.place {
            Place::Temp => "TEMPORARY VIEW",
            Place::GlobalTemp => "GLOBAL TEMPORARY VIEW",
            Place::Database(_) => {
                if is_query {
                    "VIEW"
                } else {
                    "TABLE"
                }
            }
        };
        let name = if key.is_temporary() { identifier(&key.name) } else { key.parts()[1..].join(".") };
        let columns: Vec<_> = self.columns_of(target)?.iter().map(|column| column_sql(column, !is_query)).collect();
        let mut sql = format!("CREATE {kind} {name} (\n  {})", columns.join(",\n  "));
        match &entry.kind {
            EntryKind::Table(table) => {
                _ = write!(sql, "\nUSING {}", table.format.as_deref().unwrap_or("parquet"));
                clause(&mut sql, "PARTITIONED BY", table.partition_by.iter().map(|name| identifier(name)));
            }
            EntryKind::Files(files) => {
                let format = crate::formats::open(files, self.config())?.format();
                let paths: Vec<String> =
                    files.paths.iter().map(|path| crate::config::without_credentials(path)).collect();
                let paths = paths.iter().map(|path| ("path", path));
                let options = paths.chain(files.options.iter().map(|(key, value)| (key.as_str(), value)));
                _ = write!(sql, "\nUSING {format}");
                clause(
                    &mut sql,
                    "OPTIONS",
                    options.map(|(key, value)| format!("{} = {}", literal(key), literal(value))),
                );
            }
            EntryKind::View(_) => {}
            EntryKind::Frame(_) => {
                bail!(UNSUPPORTED_SHOW_CREATE_TABLE, "`{}` is a DataFrame, and has no SQL", key.name)
            }
        }
        sql.extend(entry.comment.iter().map(|comment| format!("\nCOMMENT {}", literal(comment))));
        let properties = entry.properties.iter().map(|(key, value)| format!("{} = {}", literal(key), literal(value)));
        clause(&mut sql, "TBLPROPERTIES", properties);
        if let EntryKind::View(view) = &entry.kind {
            sql += match view.binding {
                SchemaBinding::Compensation => "",
                SchemaBinding::Binding => "\nWITH SCHEMA BINDING",
                SchemaBinding::TypeEvolution => "\nWITH SCHEMA TYPE EVOLUTION",
                SchemaBinding::Evolution => "\nWITH SCHEMA EVOLUTION",
            };
            _ = write!(sql, "\nAS {}", view.text);
        }
        Ok(sql)
    }
}

fn clause(sql: &mut String, name: &str, items: impl Iterator<Item = String>) {
    let items: Vec<String> = items.collect();
    if !items.is_empty() {
        _ = write!(sql, "\n{name} ({})", items.join(", "));
    }
}

pub fn column_sql(column: &ColumnDefinition, typed: bool) -> String {
    let mut sql = identifier(&column.name);
    if typed {
        _ = write!(sql, " {}{}", type_sql(&column.ty), if column.not_null { " NOT NULL" } else { "" });
        sql.extend(column.default.iter().map(|default| format!(" DEFAULT {default}")));
    }
    sql.extend(column.comment.iter().map(|comment| format!(" COMMENT {}", literal(comment))));
    sql
}

pub fn type_sql(ty: &crate::types::Type) -> String {
    use crate::types::Type;
    match ty {
        Type::Array(element) => format!("ARRAY<{}>", type_sql(element)),
        Type::Map(key, value) => format!("MAP<{}, {}>", type_sql(key), type_sql(value)),
        Type::Struct(fields) => {
            let fields = fields.iter().map(|field| format!("{}: {}", identifier(&field.name), type_sql(&field.ty)));
            format!("STRUCT<{}>", fields.collect::<Vec<_>>().join(", "))
        }
        _ => ty.to_string().to_uppercase(),
    }
}

fn identifier(name: &str) -> String {
    let is_plain = name.starts_with(|first: char| !first.is_ascii_digit())
        && name.chars().all(|letter| letter.is_ascii_alphanumeric() || letter == '_');
    if is_plain { name.to_owned() } else { format!("`{}`", name.replace('`', "``")) }
}

fn literal(text: &str) -> String {
    format!("'{}'", text.replace('\\', "\\\\").replace('\'', "\\'"))
}

/// In the patterns of SHOW, `*` is any text, `|` separates choices, and the rest is a regular expression in any case.
fn matcher(pattern: Option<String>) -> impl Fn(&str) -> bool {
    let choice = |choice: &str| regex::Regex::new(&format!("(?i)^(?:{})$", choice.replace('*', ".*"))).ok();
    let choices: Option<Vec<_>> = pattern.map(|pattern| pattern.trim().split('|').filter_map(choice).collect());
    move |name| choices.as_ref().is_none_or(|choices| choices.iter().any(|choice| choice.is_match(name)))
}
