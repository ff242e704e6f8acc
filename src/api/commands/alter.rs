//! ALTER TABLE and ALTER VIEW.

use super::definitions::{already_exists, require_kind};
use super::tables::position;
use crate::analyzer::{Analyzer, Matching};
use crate::api::snapshot::Snapshot;
use crate::catalog::*;
use crate::error::{Error, Result, bail};
use crate::plan::unresolved::*;

impl Snapshot {
    pub(super) fn alter(&self, catalog: &mut Catalog, kind: ObjectKind, target: &Target, change: Change) -> Result<()> {
        let (key, entry) = self.table(target)?;
        // ALTER TABLE also renames a view.
        if kind == ObjectKind::View || !matches!(change, Change::Rename(_)) {
            require_kind(key, entry, kind).map_err(|error| error.at(target.span))?;
        }
        let mut entry = Entry::clone(entry);
        match (change, &mut entry.kind) {
            (Change::Rename(to), _) => return self.rename(catalog, key, &to, entry).map_err(|error| error.at(to.span)),
            (Change::SetComment(comment), _) => entry.comment = comment,
            (Change::SetProperties(properties), _) => entry.properties.extend(properties),
            (Change::UnsetProperties(keys), _) => entry.properties.retain(|key, _| !keys.contains(key)),
            (Change::Query(query), old) => {
                let binding = if let EntryKind::View(view) = old { view.binding } else { query.binding };
                *old = EntryKind::View(self.view(key, &ViewQuery { binding, ..query }, target)?);
            }
            (Change::Binding(binding), EntryKind::View(view)) if !key.is_temporary() => view.binding = binding,
            (Change::AddColumns(columns), EntryKind::Table(table)) => {
                self.add_columns(table, columns).map_err(|error| error.moved_to(target.span))?;
            }
            (Change::Column { name, change }, EntryKind::Table(table)) => {
                self.change_column(table, &name, change).map_err(|error| error.moved_to(target.span))?;
            }
            (Change::DropPartitions(partitions), EntryKind::Table(table)) => {
                if partitions.iter().flatten().any(|(_, value)| value.is_none()) {
                    bail!(INVALID_SQL_SYNTAX, "DROP PARTITION needs a value for each column that it names");
                }
                partitions.iter().try_for_each(|partition| self.delete_partition(table, partition))?;
            }
            _ => {
                let what = "this change to a temporary view, or to a table that has a location,";
                return Err(Error::unsupported(what).at(target.span));
            }
        }
        catalog.put_table(key.clone(), entry)
    }

    fn rename(&self, catalog: &mut Catalog, from: &Key, to: &Target, entry: Entry) -> Result<()> {
        let to = match &self.name(to)?[..] {
            [name] => Key::new(from.place.clone(), name),
            name => Key::in_database(name, catalog.current_database())?,
        };
        if to.place != from.place {
            return Err(Error::unsupported("renaming into another database"));
        }
        if catalog.table(&to).is_some() {
            return Err(already_exists(&to));
        }
        catalog.remove_table(from);
        catalog.put_table(to, entry)
    }

    /// Rows that exist take each new column's default.
    fn add_columns(&self, table: &mut StoredTable, columns: Vec<ColumnDefinition>) -> Result<()> {
        if columns.iter().any(|column| column.not_null) {
            return Err(Error::unsupported("adding a NOT NULL column"));
        }
        // A column that a file lacks is NULL.
        let keeps_rows = self.catalog.warehouse().is_some() && columns.iter().all(|column| column.default.is_none());
        let (old, names) = (self.rows_of(table)?, Vec::from_iter(table.columns.iter().map(|it| it.name.clone())));
        let place = table.columns.len() - table.partition_by.len();
        table.columns.splice(place..place, columns);
        self.check_columns(&table.columns)?;
        if !keeps_rows {
            let fill = |analyzer: Analyzer| analyzer.insertion(&old, &table.columns, Matching::Listed(&names), &[]);
            table.rows = self.store(fill, Some(&table.fields()))?;
        }
        Ok(())
    }

    fn change_column(&self, table: &mut StoredTable, name: &str, change: ColumnChange) -> Result<()> {
        let place = position(&table.columns, name)?;
        let column = &mut table.columns[place];
        if let Some(ty) = change.ty.filter(|ty| *ty != column.ty) {
            bail!(NOT_SUPPORTED_CHANGE_COLUMN, "the type of `{name}` cannot change from {} to {ty}", column.ty);
        }
        column.comment = change.comment.or(column.comment.take());
        column.default = change.default.unwrap_or(column.default.take());
        column.not_null &= !change.drop_not_null;
        self.check_columns(&table.columns)
    }
}
