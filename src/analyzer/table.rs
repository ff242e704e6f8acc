//! What a name after FROM means: a CTE, a table, a view or a file.

use std::sync::Arc;

use hashbrown::HashMap;

use super::bind::shown;
use super::relation::projected;
use super::resolver::{Resolved, Resolver, Routine};
use super::scope::{Scope, repeated};
use crate::catalog::{Entry, EntryKind, Key, StoredTable, View};
use crate::config::{shown_paths, without_credentials};
use crate::error::{Result, Span, bail, error};
use crate::formats;
use crate::functions::coercion;
use crate::plan::unresolved::{Files, Name, SchemaBinding, plain_type};
use crate::plan::{Column, Plan, Scan, Table};
use crate::types::Type;

const FILE_FORMATS: &[&str] = &["parquet", "csv", "json", "text"];

impl<'a> Resolver<'a> {
    pub fn table(&mut self, name: &Name, span: Span) -> Result<Resolved> {
        let name = self.name(name)?;
        if let Some(resolved) = self.cte(&name)? {
            return Ok(resolved.map_plan(|plan| self.hinted(plan, &name)));
        }
        let Some((key, entry)) = self.find_table(&name) else {
            if let Some(files) = files_by_name(&name, span) {
                return self.files(&files, name.to_vec());
            }
            return Err(self.catalog.no_such_table(&name, self.text.ctes.iter().map(|cte| cte.name.as_str())));
        };
        self.reads_table = true;
        if key.is_temporary() {
            self.use_temporary("view", &key.name)?;
        }
        let resolved = match &entry.kind {
            EntryKind::Table(table) => self.stored(table, key),
            EntryKind::View(view) => self.view(key, view),
            EntryKind::Frame(relation) => self.relation(relation),
            EntryKind::Files(files) => self.files(files, key.parts()),
        };
        let Resolved { mut plan, scope } = resolved.map_err(|error| error.moved_to(span))?;
        if let (EntryKind::Table(_), Plan::Scan(scan)) = (&entry.kind, &mut plan) {
            scan.table = self.opened.entry(key.parts().join(".")).or_insert(scan.table.clone()).clone();
        }
        Ok(Resolved { plan: self.hinted(plan, &key.parts()), scope: Scope::qualified(scope.columns(), key.parts()) })
    }

    pub fn find_table(&self, name: &[String]) -> Option<(&'a Key, &'a Arc<Entry>)> {
        let (catalog, database) = (self.catalog, &self.text.database);
        let (key, entry) = catalog.find_table(name, database)?;
        // A temporary view may read the table that it shadows, which it meant when it was made.
        let is_replaced = self.is_defining && self.expanding.first().is_some_and(|(_, new)| new == key);
        if key.is_temporary() && (self.text.is_lasting || self.is_expanding(Routine::View, key) && !is_replaced) {
            return catalog.find_table(&Key::in_database(name, database).ok()?.parts(), database);
        }
        Some((key, entry))
    }

    pub fn files(&mut self, files: &Files, qualifier: Vec<String>) -> Result<Resolved> {
        self.reads_table = true;
        let name = qualifier.last().map_or_else(|| shown_paths(&files.paths), |name| without_credentials(name));
        let config = &self.context.config;
        let source = format!("{:?}", (Files { span: Span::default(), ..files.clone() }, &config.time_zone));
        let table = match self.opened.get(&source) {
            Some(table) => table.clone(),
            None => self.opened.entry(source).or_insert(formats::open(files, config)?).clone(),
        };
        Ok(self.scan(table, &name, qualifier))
    }

    pub fn scan(&self, table: Arc<dyn Table>, name: &str, qualifier: Vec<String>) -> Resolved {
        let columns: Vec<Column> =
            table.fields().iter().map(|field| self.ids.column(&field.name, field.ty.clone())).collect();
        let scope = Scope::qualified(columns.iter().cloned(), qualifier);
        let columns = columns.into_iter().enumerate().collect();
        Resolved { plan: Plan::Scan(Scan { table, name: name.to_owned(), columns, filters: Vec::new() }), scope }
    }

    fn stored(&mut self, table: &StoredTable, key: &Key) -> Result<Resolved> {
        let resolved = self.scan(self.catalog.open(table, &self.context.config)?, &key.name, Vec::new());
        for (entry, definition) in resolved.scope.entries().iter().zip(&table.columns) {
            if let Type::Char(length) = definition.ty {
                self.char_lengths.insert(entry.column.id, length);
            }
        }
        Ok(resolved)
    }

    pub fn view_query(&mut self, key: &Key, view: &View) -> Result<Resolved> {
        self.in_definition(Routine::View, key, &view.origin, |resolver| {
            resolver.relation(&*crate::sql::parse_query(&view.text)?)
        })
    }

    /// The query of a view, with its columns as they were when the view was made.
    fn view(&mut self, key: &Key, view: &View) -> Result<Resolved> {
        let query = self.view_query(key, view)?;
        let found: Scope = query.scope.columns().into_iter().collect();
        if view.binding == SchemaBinding::Evolution {
            if let Some(name) = repeated(found.entries().iter().map(|entry| &*entry.column.name)) {
                bail!(COLUMN_ALREADY_EXISTS, "the query of the view `{}` now has two columns `{name}`", key.name);
            }
            return Ok(query);
        }
        let mut seen: HashMap<String, usize> = HashMap::new();
        let mut columns = Vec::new();
        for (definition, source) in view.columns.iter().zip(&view.query_columns) {
            let earlier = seen.entry(source.to_lowercase()).or_default();
            let position = found.positions(source).get(*earlier).ok_or_else(|| {
                error!(
                    INCOMPATIBLE_VIEW_SCHEMA_CHANGE,
                    "the query of the view `{}` has lost its column `{source}`", key.name
                )
            })?;
            *earlier += 1;
            let (column, ty) = (found.entries()[*position].column.clone(), plain_type(&definition.ty));
            let length = self.char_lengths.get(&column.id).copied();
            let value = match view.binding {
                SchemaBinding::TypeEvolution => column.into(),
                SchemaBinding::Binding if !loses_nothing(&column.ty, &ty) => {
                    let (now, then) = (shown(&column.ty), shown(&ty));
                    bail!(CANNOT_UP_CAST_DATATYPE, "`{source}` is now {now}, which the view's {then} cannot hold");
                }
                _ => self.cast(column.into(), &ty)?,
            };
            let named = self.define(&definition.name, value);
            self.char_lengths.extend(length.map(|length| (named.column.id, length)));
            columns.push(named);
        }
        Ok(projected(query.plan, columns))
    }
}

/// The files that a name such as ``parquet.`path` `` means.
pub(super) fn files_by_name(name: &[String], span: Span) -> Option<Files> {
    let [format, path] = name else { return None };
    let format = FILE_FORMATS.iter().find(|known| format.eq_ignore_ascii_case(known))?;
    Some(Files { paths: vec![path.clone()], format: Some(format.to_string()), span, ..Files::default() })
}

fn loses_nothing(from: &Type, to: &Type) -> bool {
    if from.is_string() || to.is_string() {
        return to.is_string() && !from.is_nested();
    }
    coercion::common_type(&[from.clone(), to.clone()]).as_ref() == Some(to)
}
