//! Making tables, and changing their rows.

use std::sync::Arc;

use super::definitions::require_kind;
use crate::analyzer::{Analyzer, Matching};
use crate::api::snapshot::Snapshot;
use crate::catalog::*;
use crate::error::{Error, Result, bail, did_you_mean, error};
use crate::plan::unresolved::*;
use crate::plan::{Comparison, Query, fields};
use crate::types::{Field, Type};

/// What USING may name for a table that Zeolite stores itself, where the format changes no answer.
const FORMATS: &[&str] = &["parquet", "csv", "json", "text", "orc", "avro", "delta", "iceberg", "hive", "textfile"];

impl Snapshot {
    pub(super) fn create_table(&self, catalog: &mut Catalog, create: &CreateTable) -> Result<()> {
        let key = self.new_key(&create.target, Lifetime::Lasting)?;
        if !self.may_create(&key, create.if_exists, &create.target)? {
            return Ok(());
        }
        if let Some(existing) = catalog.table(&key) {
            require_kind(&key, existing, ObjectKind::Table)?;
        }
        let kind = match create.files.paths.is_empty() {
            true => EntryKind::Table(self.stored_table(create)?),
            false => EntryKind::Files(self.external_table(create)?),
        };
        let properties = create.properties.iter().cloned().collect();
        catalog.put_table(key, Entry { comment: create.comment.clone(), properties, ..kind.into() })
    }

    fn stored_table(&self, create: &CreateTable) -> Result<StoredTable> {
        let mut table = StoredTable {
            columns: create.columns.clone(),
            partition_by: create.partition_by.clone(),
            format: create.files.format.clone(),
            rows: Rows::default(),
        };
        if let Some(format) = table.format.as_deref().filter(|format| !FORMATS.contains(format)) {
            bail!(DATA_SOURCE_NOT_FOUND, "there is no format `{format}`: use parquet, csv, json or text");
        }
        if let Some(model) = &create.like {
            table.columns = self.columns_of(model)?;
            if let EntryKind::Table(model) = &self.table(model)?.1.kind {
                table.partition_by.clone_from(&model.partition_by);
            }
        }
        let arrange = |table: &mut StoredTable| {
            let order = self.check_columns(&table.columns).and_then(|()| move_partitions_last(table));
            order.map_err(|error| error.moved_to(create.target.span))
        };
        let Some(source) = &create.query else { return arrange(&mut table).map(|_| table) };
        table.rows = self.store(
            |analyzer| {
                let mut query = analyzer.query(source)?;
                table.columns = query.output.iter().map(|it| ColumnDefinition::new(&*it.name, it.ty.clone())).collect();
                query.output = arrange(&mut table)?.into_iter().map(|column| query.output[column].clone()).collect();
                Ok(query)
            },
            None,
        )?;
        Ok(table)
    }

    /// Keeps the rows of a query for a table, under the names of `columns` or else its own.
    pub(super) fn store(
        &self,
        mut analyze: impl FnMut(Analyzer) -> Result<Query>,
        columns: Option<&[Field]>,
    ) -> Result<Rows> {
        self.replanning(|snapshot| {
            let query = analyze(snapshot.analyzer())?;
            let fields = columns.map_or_else(|| fields(&query.output), <[Field]>::to_vec);
            self.catalog.store(&fields, &mut snapshot.execute(query)?, self.config())
        })
    }

    pub(super) fn rows_of(&self, table: &StoredTable) -> Result<Arc<Relation>> {
        Ok(Arc::new(Relation::Provided { name: "table".to_owned(), table: self.catalog.open(table, self.config())? }))
    }

    pub(super) fn check_columns(&self, columns: &[ColumnDefinition]) -> Result<()> {
        if columns.is_empty() {
            bail!(UNABLE_TO_INFER_SCHEMA, "a table needs columns, a query or a location");
        }
        let mut names = hashbrown::HashSet::new();
        for column in columns {
            if !names.insert(column.name.to_lowercase()) {
                bail!(COLUMN_ALREADY_EXISTS, "the table has two columns named `{}`", column.name);
            }
            if column.ty.contains(&|ty| matches!(ty, Type::Null | Type::CalendarInterval)) {
                bail!(
                    UNSUPPORTED_DATA_TYPE_FOR_DATASOURCE,
                    "a table cannot hold `{}`, of type {}",
                    column.name,
                    column.ty
                );
            }
            if column.default.is_some() {
                self.analyzer().default_value(column)?;
            }
        }
        Ok(())
    }

    pub(super) fn insert(&self, catalog: &mut Catalog, insert: &Insert) -> Result<()> {
        let entry = self.table(&insert.target)?;
        if let EntryKind::Files(files) = &entry.1.kind
            && !entry.0.is_temporary()
            && !entry.1.is_registered
        {
            return self.insert_external(files, insert);
        }
        self.change_table(catalog, &insert.target, |table| {
            let rows = self.store(|analyzer| insertion(analyzer, insert, table), Some(&table.fields()))?;
            if insert.overwrite {
                self.delete_partition(table, &insert.partition)?;
            }
            table.rows.append(rows, self.config().batch_rows)
        })
    }

    pub(super) fn truncate(&self, catalog: &mut Catalog, target: &Target, partition: &Partition) -> Result<()> {
        self.change_table(catalog, target, |table| self.delete_partition(table, partition))
    }

    pub(super) fn change_table(
        &self,
        catalog: &mut Catalog,
        target: &Target,
        change: impl FnOnce(&mut StoredTable) -> Result<()>,
    ) -> Result<()> {
        let (key, entry) = self.table(target)?;
        require_kind(key, entry, ObjectKind::Table).map_err(|error| error.at(target.span))?;
        let mut entry = Entry::clone(entry);
        let EntryKind::Table(table) = &mut entry.kind else {
            return Err(Error::unsupported("this change to a table of files").at(target.span));
        };
        change(table)?;
        catalog.put_table(key.clone(), entry)
    }

    /// Removes the rows that have the values which `partition` gives: all rows, if it gives none.
    pub(super) fn delete_partition(&self, table: &mut StoredTable, partition: &Partition) -> Result<()> {
        table.rows = match in_partition(table, partition)? {
            Some(matches) => {
                let predicate = ExprKind::Not(Box::new(matches)).into();
                let others = Relation::Filter { input: self.rows_of(table)?, predicate };
                self.store(|analyzer| analyzer.query(&others), Some(&table.fields()))?
            }
            None => Rows::default(),
        };
        Ok(())
    }
}

/// The rows that an INSERT adds, with the columns of the table.
pub fn insertion(analyzer: Analyzer, insert: &Insert, table: &StoredTable) -> Result<Query> {
    let matching = match &insert.columns[..] {
        _ if insert.by_name => Matching::ByName,
        [] => Matching::ByPosition,
        columns => Matching::Listed(columns),
    };
    analyzer.insertion(&insert.query, &table.columns, matching, &partition_values(table, &insert.partition)?)
}

pub fn position(columns: &[ColumnDefinition], name: &str) -> Result<usize> {
    columns.iter().position(|column| column.name.to_lowercase() == name.to_lowercase()).ok_or_else(|| {
        let advice = did_you_mean(name, columns.iter().map(|column| column.name.as_str()));
        error!(UNRESOLVED_COLUMN, "the table has no column `{name}`{advice}")
    })
}

/// The test for the rows that have the values which `partition` gives, if it gives any.
pub fn in_partition(table: &StoredTable, partition: &Partition) -> Result<Option<Expr>> {
    let test = |(name, value): (String, Expr)| {
        let to = table.columns[position(&table.columns, &name)?].field().ty;
        let value = ExprKind::Cast { expr: Box::new(value), to, null_on_failure: false };
        Ok(ExprKind::compare(Comparison::NullSafeEq, ExprKind::Name(Name::Parts(vec![name])).into(), value.into())
            .into())
    };
    let mut tests = partition_values(table, partition)?.into_iter().map(test).collect::<Result<Vec<Expr>>>()?;
    Ok(if tests.len() > 1 { Some(ExprKind::And(tests).into()) } else { tests.pop() })
}

fn partition_values(table: &StoredTable, partition: &Partition) -> Result<Vec<(String, Expr)>> {
    for (index, (name, _)) in partition.iter().enumerate() {
        if !table.partition_by.iter().any(|column| column.eq_ignore_ascii_case(name)) {
            bail!(NON_PARTITION_COLUMN, "the table is not partitioned by `{name}`");
        }
        if partition[..index].iter().any(|(earlier, _)| earlier.eq_ignore_ascii_case(name)) {
            bail!(DUPLICATE_KEY, "PARTITION names `{name}` twice");
        }
    }
    Ok(partition.iter().filter_map(|(name, value)| Some((name.clone(), value.clone()?))).collect())
}

/// Gives the old position of each column.
pub fn move_partitions_last(table: &mut StoredTable) -> Result<Vec<usize>> {
    let last = table.partition_by.iter().map(|name| position(&table.columns, name)).collect::<Result<Vec<_>>>()?;
    let order: Vec<usize> =
        (0..table.columns.len()).filter(|index| !last.contains(index)).chain(last.clone()).collect();
    if order.len() > table.columns.len() {
        bail!(COLUMN_ALREADY_EXISTS, "PARTITIONED BY names a column twice");
    }
    if last.len() == table.columns.len() {
        bail!(ALL_PARTITION_COLUMNS_NOT_ALLOWED, "a table cannot be partitioned by all of its columns");
    }
    table.columns = order.iter().map(|&index| table.columns[index].clone()).collect();
    Ok(order)
}
