//! Tables whose rows are files at a location of the user's.

use super::tables::{insertion, move_partitions_last};
use crate::api::snapshot::Snapshot;
use crate::catalog::StoredTable;
use crate::config::shown_paths;
use crate::error::{Error, Result, error};
use crate::formats::{self, Destination, Format, PARTITION_COLUMNS, SaveMode};
use crate::plan::fields;
use crate::plan::unresolved::{ColumnDefinition, CreateTable, Files, Insert};

impl Snapshot {
    /// Writes the rows of the table's query, if it has one.
    pub(super) fn external_table(&self, create: &CreateTable) -> Result<Files> {
        let mut files = create.files.clone();
        if self.catalog.warehouse().is_some() {
            // A later session may start in another folder.
            files.paths = files.paths.iter().map(|path| formats::absolute_path(path)).collect::<Result<_>>()?;
        }
        if !create.partition_by.is_empty() {
            files.options.push((PARTITION_COLUMNS.to_owned(), create.partition_by.join(",")));
        }
        let columns =
            create.like.as_ref().map_or_else(|| Ok(create.columns.clone()), |model| self.columns_of(model))?;
        let mut table = StoredTable { columns, partition_by: create.partition_by.clone(), ..StoredTable::default() };
        let is_new = match &files.paths[..] {
            [path] if create.query.is_some() || !table.columns.is_empty() => {
                formats::is_vacant_folder(path, self.config())?
            }
            _ => false,
        };
        if let Some(source) = &create.query {
            let taken = || error!(PATH_ALREADY_EXISTS, "{} must be a new or empty folder", shown_paths(&files.paths));
            if !is_new && (files.paths.len() > 1 || formats::kind_of(&files.paths[0], self.config())?.is_some()) {
                return Err(taken());
            }
            let format = Format::named(files.format.get_or_insert_with(|| "parquet".to_owned()))?;
            let (path, partition_by) = (files.paths[0].clone(), create.partition_by.clone());
            let destination = Destination { path, partition_by, ..Destination::of_reader(format, &files.options) };
            self.replanning(|snapshot| {
                let query = snapshot.analyzer().query(source)?;
                let fields = fields(&query.output);
                table.columns =
                    fields.iter().map(|field| ColumnDefinition::new(&field.name, field.ty.clone())).collect();
                self.check_columns(&table.columns)?;
                snapshot.execute(query)?.write(&destination, &fields, self.config())
            })?;
        } else if is_new {
            files.format.get_or_insert_with(|| "parquet".to_owned());
            formats::make_folder(&files.paths[0], self.config())?;
        }
        if !table.columns.is_empty() {
            move_partitions_last(&mut table)?;
            files.schema = Some(table.fields());
        }
        formats::open(&files, self.config())?;
        Ok(Files { span: Default::default(), ..files })
    }

    pub(super) fn insert_external(&self, files: &Files, insert: &Insert) -> Result<()> {
        let (mut destination, fields) = formats::destination_of(files, self.config())?;
        if insert.overwrite {
            if insert.partition.iter().any(|(_, value)| value.is_some()) {
                return Err(Error::unsupported("overwriting one partition of a table that has a location"));
            }
            destination.mode = SaveMode::Overwrite;
        }
        let columns = fields.iter().map(|field| ColumnDefinition::new(&field.name, field.ty.clone())).collect();
        let table = StoredTable { columns, partition_by: destination.partition_by.clone(), ..StoredTable::default() };
        self.replanning(|snapshot| {
            let mut rows = snapshot.execute(insertion(snapshot.analyzer(), insert, &table)?)?;
            rows.write(&destination, &fields, self.config()).map(drop)
        })
    }
}
