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
    memory: MemoryTable,
    /// The name of each file, and its number of rows. A file never changes.
    pub(super) files: Vec<(String, u64)>,
}

impl Rows {
    pub fn count(&self) -> u64 {
        self.memory.rows() as u64 + self.files.iter().map(|(_, rows)| rows).sum::<u64>()
    }

    pub fn append(&mut self, more: Rows, batch_rows: usize) -> Result<()> {
        self.files.extend(more.files);
        self.memory.append(more.memory, batch_rows)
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
            None => Ok(Rows { memory: MemoryTable::collect(fields.to_vec(), batches)?, ..Rows::default() }),
        }
    }

    pub fn open(&self, table: &StoredTable, config: &Config) -> Result<Arc<dyn Table>> {
        match self.warehouse.as_ref().filter(|_| !table.rows.files.is_empty()) {
            Some(warehouse) => {
                let paths = table.rows.files.iter().map(|(name, _)| warehouse.data().join(name)).collect();
                formats::open_parquet(paths, table.fields(), warehouse.lease()?, config)
            }
            None => Ok(Arc::new(table.rows.memory.with_fields(table.fields()))),
        }
    }
}
