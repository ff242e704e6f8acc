//! The rows of the tables that Zeolite stores itself.

use std::sync::Arc;

use super::{Catalog, StoredTable};
use crate::config::Config;
use crate::error::Result;
use crate::formats::{self, MemoryTable};
use crate::plan::Table;
use crate::plan::unresolved::ColumnDefinition;
use crate::types::Field;
use crate::vector::Batch;

/// In a warehouse they are in files, and otherwise in memory.
#[derive(Clone, Debug, Default)]
pub struct Rows {
    batches: Vec<Batch>,
    /// The name of each file, and its number of rows. A file never changes.
    pub(super) files: Vec<(String, u64)>,
}

impl Rows {
    pub fn count(&self) -> u64 {
        self.batches.iter().map(|batch| batch.rows as u64).chain(self.files.iter().map(|(_, rows)| *rows)).sum()
    }

    /// Small batches merge as a binary counter carries, so that many small inserts leave few and copy little.
    pub fn append(&mut self, more: Rows, batch_rows: usize) -> Result<()> {
        self.files.extend(more.files);
        for mut batch in more.batches {
            let merges = |last: &Batch, batch: &Batch| last.rows <= batch.rows && last.rows + batch.rows <= batch_rows;
            while let Some(last) = self.batches.pop_if(|last| merges(last, &batch)) {
                batch = Batch::concat(&[last, batch])?;
            }
            self.batches.push(batch);
        }
        Ok(())
    }
}

impl StoredTable {
    pub fn fields(&self) -> Vec<Field> {
        self.columns.iter().map(ColumnDefinition::field).collect()
    }
}

impl Catalog {
    /// Keeps rows for a table. In a warehouse, they last only if a table has them when the change is committed.
    pub fn store(
        &self,
        fields: &[Field],
        batches: &mut dyn Iterator<Item = Result<Batch>>,
        config: &Config,
    ) -> Result<Rows> {
        match &self.warehouse {
            Some(warehouse) => {
                Ok(Rows { files: Vec::from_iter(warehouse.write(fields, batches, config)?), ..Rows::default() })
            }
            None => Ok(Rows {
                batches: batches.map(|batch| batch.map(Batch::compacted)).collect::<Result<_>>()?,
                ..Rows::default()
            }),
        }
    }

    pub fn open(&self, table: &StoredTable, config: &Config) -> Result<Arc<dyn Table>> {
        match self.warehouse.as_ref().filter(|_| !table.rows.files.is_empty()) {
            Some(warehouse) => {
                let paths = table.rows.files.iter().map(|(name, _)| warehouse.data().join(name)).collect();
                formats::open_parquet(paths, table.fields(), warehouse.lease()?, config)
            }
            None => Ok(Arc::new(MemoryTable::new(table.fields(), table.rows.batches.clone()))),
        }
    }
}
