//! DESCRIBE.

use super::definitions::is_view;
use super::listing::Listing;
use super::show::{column_sql, type_sql};
use super::tables::position;
use crate::api::snapshot::Snapshot;
use crate::api::{FunctionInfo, builtin_functions};
use crate::catalog::*;
use crate::error::{Result, did_you_mean, error};
use crate::formats;
use crate::plan::unresolved::*;
use crate::types::Field;

const COLUMN_HEADINGS: [&str; 3] = ["col_name", "data_type", "comment"];

type Row = [Option<String>; 3];

impl Snapshot {
    pub(super) fn describe(&self, describe: Describe) -> Result<Listing> {
        match describe {
            Describe::Query(query) => {
                Ok(Listing::of(COLUMN_HEADINGS, self.query_columns(&query)?.iter().map(column_row)))
            }
            Describe::Table { table, column: None, extended } => self.describe_table(&table, extended),
            Describe::Table { table, column: Some(name), .. } => {
                let columns = self.columns_of(&table)?;
                let facts = COLUMN_HEADINGS.into_iter().zip(column_row(&columns[position(&columns, &name)?]));
                Ok(Listing::of(["info_name", "info_value"], facts.map(|(name, value)| [Some(name.to_owned()), value])))
            }
            Describe::Function { name, extended } => {
                let lines = self.describe_function(&name, extended)?;
                Ok(Listing::of(["function_desc"], lines.into_iter().map(|line| [line])))
            }
            Describe::Database { name: target, extended } => {
                let name = Catalog::database_name(&self.name(&target)?)?;
                let Database { comment, properties } =
                    self.catalog.database(&name).map_err(|error| error.at(target.span))?;
                let mut facts = vec![("Catalog Name", CATALOG.to_owned()), ("Namespace Name", name.clone())];
                facts.push(("Comment", comment.clone().unwrap_or_default()));
                facts.extend(extended.then(|| ("Properties", pairs(properties))));
                Ok(Listing::of(
                    ["info_name", "info_value"],
                    facts.into_iter().map(|(name, value)| [name.to_owned(), value]),
                ))
            }
        }
    }

    fn query_columns(&self, query: &Relation) -> Result<Vec<ColumnDefinition>> {
        if let Relation::Files(files) = query {
            let column = |(field, comment): (Field, _)| ColumnDefinition {
                comment,
                ..ColumnDefinition::new(field.name, field.ty)
            };
            return Ok(formats::describe(files, self.config())?.into_iter().map(column).collect());
        }
        let analysis = self.analyzer().analyze(query)?;
        Ok(analysis.columns().iter().map(|column| ColumnDefinition::new(&*column.name, column.ty.clone())).collect())
    }

    /// The columns that a table, view or file has now, with what was declared about them.
    pub(super) fn columns_of(&self, target: &Target) -> Result<Vec<ColumnDefinition>> {
        let entry = self.catalog.find_table(&self.name(target)?, self.catalog.current_database());
        let declared = match entry.map(|(_, entry)| &entry.kind) {
            Some(EntryKind::Table(table)) => return Ok(table.columns.clone()),
            Some(EntryKind::View(view)) => &view.columns[..],
            _ => &[],
        };
        let mut columns = self.query_columns(&Relation::Table { name: target.name.clone(), span: target.span })?;
        for (column, declared) in columns.iter_mut().zip(declared).filter(|(now, then)| now.name == then.name) {
            column.comment.clone_from(&declared.comment);
        }
        Ok(columns)
    }

    fn describe_table(&self, target: &Target, extended: bool) -> Result<Listing> {
        let columns = self.columns_of(target)?;
        let mut rows: Vec<Row> = columns.iter().map(column_row).collect();
        let text = |row: [&str; 3]| row.map(|cell| Some(cell.to_owned()));
        if let Some((key, entry)) = self.catalog.find_table(&self.name(target)?, self.catalog.current_database()) {
            if let EntryKind::Table(table) = &entry.kind
                && !table.partition_by.is_empty()
            {
                rows.extend([["# Partition Information", "", ""], ["# col_name", "data_type", "comment"]].map(text));
                rows.extend(columns[columns.len() - table.partition_by.len()..].iter().map(column_row));
            }
            if extended {
                rows.extend([["", "", ""], ["# Detailed Table Information", "", ""]].map(text));
                rows.extend(details(key, entry).iter().map(|(name, value)| text([name, value, ""])));
            }
        }
        Ok(Listing::of(COLUMN_HEADINGS, rows))
    }

    fn describe_function(&self, target: &Target, extended: bool) -> Result<Vec<String>> {
        let name = self.name(target)?;
        let lower = name.join(".").to_lowercase();
        let builtin = builtin_functions().find(|function| function.names.contains(&lower.as_str()));
        match (self.catalog.find_function(&name, self.catalog.current_database()), builtin) {
            (Some((key, function)), builtin) if key.is_temporary() || builtin.is_none() => {
                Ok(describe_defined(key, function, extended))
            }
            (_, Some(function)) => Ok(describe_builtin(&lower, &function, extended)),
            _ => {
                let advice = did_you_mean(&lower, builtin_functions().flat_map(|function| function.names).copied());
                Err(error!(UNRESOLVED_ROUTINE, "there is no function {}{advice}", quoted(&name)).at(target.span))
            }
        }
    }
}

fn column_row(column: &ColumnDefinition) -> Row {
    [Some(column.name.clone()), Some(column.ty.to_string()), column.comment.clone()]
}

fn list(items: impl IntoIterator<Item = impl ToString>) -> String {
    items.into_iter().map(|item| item.to_string()).collect::<Vec<_>>().join(", ")
}

fn pairs<'a>(pairs: impl IntoIterator<Item = (&'a String, &'a String)>) -> String {
    format!("[{}]", list(pairs.into_iter().map(|(key, value)| format!("{key}={value}"))))
}

fn details(key: &Key, entry: &Entry) -> Vec<(&'static str, String)> {
    let mut details: Vec<_> = ["Table", "Database", "Catalog"].into_iter().zip(key.parts().into_iter().rev()).collect();
    details.reverse();
    let kind = match &entry.kind {
        _ if is_view(key, entry) => "VIEW",
        EntryKind::Files(_) => "EXTERNAL",
        _ => "MANAGED",
    };
    details.push(("Type", kind.to_owned()));
    details.extend(entry.comment.clone().map(|comment| ("Comment", comment)));
    match &entry.kind {
        EntryKind::Table(table) => {
            details.extend(table.format.clone().map(|format| ("Provider", format)));
            details.push(("Statistics", format!("{} rows", table.rows.count())));
        }
        EntryKind::Files(files) => {
            details.extend(files.format.clone().map(|format| ("Provider", format)));
            details.push(("Location", crate::config::shown_paths(&files.paths)));
            details.push(("Storage Properties", pairs(files.options.iter().map(|(key, value)| (key, value)))));
        }
        EntryKind::View(view) => details.push(("View Text", view.text.clone())),
        EntryKind::Frame(_) => {}
    }
    details.extend((!entry.properties.is_empty()).then(|| ("Table Properties", pairs(&entry.properties))));
    details
}

fn describe_builtin(name: &str, function: &FunctionInfo, extended: bool) -> Vec<String> {
    let mut lines =
        vec![format!("Function: {name}"), format!("Usage: {} - {}", function.usage(), function.description)];
    if extended {
        lines.extend((function.names.len() > 1).then(|| format!("Names: {}", list(function.names))));
        lines.push("Examples:".to_owned());
        for (query, result) in function.examples {
            lines.push(format!("  > SELECT {query};"));
            lines.extend(result.lines().map(|line| format!("   {line}")));
        }
    }
    lines
}

fn describe_defined(key: &Key, function: &SqlFunction, extended: bool) -> Vec<String> {
    let columns = |columns: &[ColumnDefinition]| list(columns.iter().map(|column| column_sql(column, true)));
    let (kind, returns) = match &function.returns {
        Returns::Scalar(ty) => ("SCALAR", ty.as_ref().map(type_sql).unwrap_or_default()),
        Returns::Table(results) => ("TABLE", columns(results)),
    };
    let mut lines = vec![format!("Function: {}", key.parts().join(".")), format!("Type: {kind}")];
    lines.extend([format!("Input: {}", columns(&function.parameters)), format!("Returns: {returns}")]);
    if extended {
        lines.extend(function.comment.iter().map(|comment| format!("Comment: {comment}")));
        lines.push(format!("Body: {}", function.body));
    }
    lines
}
