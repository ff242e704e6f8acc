//! What typed datasets, which stand on this module, need of its insides.

use std::path::Path;
use std::sync::Arc;

use super::frame::UNVERIFIED_BYTES;
use super::{Batches, Column, DataFrame, DataFrameReader, Session};
use crate::config::Config;
use crate::error::Result;
use crate::plan::Table;
use crate::plan::unresolved::{Files, Relation};

const CLOSURES: &str = "the Rust closures of a dataset";

impl Session {
    pub(crate) fn settings(&self) -> Arc<Config> {
        self.config()
    }

    /// An action is interrupted, and runs out of time, as a statement does.
    pub(crate) fn run_action<R>(&self, action: impl FnOnce() -> Result<R>) -> Result<R> {
        self.refuse_cluster(CLOSURES)?;
        self.watched(action)
    }

    pub(crate) fn read_table(&self, name: &str, table: Arc<dyn Table>) -> Result<DataFrame> {
        self.refuse_cluster(CLOSURES)?;
        self.frame(Relation::Provided { name: name.to_owned(), table })
    }

    pub(crate) fn read_files(&self, files: Files) -> Result<DataFrame> {
        self.frame(Relation::Files(files))
    }
}

impl DataFrameReader {
    pub(crate) fn into_files(self, path: &Path) -> Result<(Session, Files)> {
        Ok((self.session.clone(), self.files([path])?))
    }
}

impl DataFrame {
    pub(crate) fn column_at(&self, position: usize) -> Column {
        self.outputs().nth(position).expect("the position is that of a column").1
    }

    /// As [`DataFrame::stream`], on so many threads. If all schemas are declared, no rows need wait for them to hold.
    pub(crate) fn stream_on(&self, threads: usize, is_declared: bool) -> Result<Batches> {
        let execution = self.planned(|snapshot, query| {
            let mut snapshot = snapshot.clone();
            Arc::make_mut(&mut snapshot.context.config).threads = threads;
            let execution = snapshot.execute(query)?;
            if is_declared { Ok(execution) } else { execution.settled(UNVERIFIED_BYTES) }
        });
        execution.map(Batches::new)
    }
}
