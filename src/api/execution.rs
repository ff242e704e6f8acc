//! A running query, which can be interrupted and can run out of time.

use std::sync::Arc;
use std::time::Duration;

use super::Session;
use super::snapshot::Snapshot;
use super::stack::{Deep, guarded};
use crate::cluster::{self, Driver};
use crate::config::Config;
use crate::error::Result;
use crate::exec::{self, BatchStream};
use crate::formats::{Destination, MemoryTable, Write};
use crate::physical;
use crate::plan::unresolved::Relation;
use crate::plan::{Plan, Query, Table, Tree, fields};
use crate::runtime::Cancellation;
use crate::types::Field;
use crate::vector::Batch;

pub struct Execution {
    pub fields: Vec<Field>,
    /// The scanned tables whose columns may have been inferred from a sample.
    guesses: Vec<Arc<dyn Table>>,
    held: std::vec::IntoIter<Batch>,
    stream: Deep<Rows>,
    /// While it is held, the session can interrupt the query.
    cancellation: Arc<Cancellation>,
}

/// The rows of a query, wherever it runs.
enum Rows {
    Here(BatchStream),
    OnCluster(Box<cluster::Rows>),
}

impl Iterator for Rows {
    type Item = Result<Batch>;

    fn next(&mut self) -> Option<Result<Batch>> {
        match self {
            Rows::Here(rows) => rows.next(),
            Rows::OnCluster(rows) => rows.next(),
        }
    }
}

impl Rows {
    /// As [`crate::formats::write`]. The tasks of a cluster write a folder themselves.
    fn write(&mut self, destination: &Destination, fields: &[Field], config: &Config) -> Result<u64> {
        let Some(write) = Write::begin(destination, fields, config)? else { return Ok(0) };
        let written = match self {
            Rows::OnCluster(rows) if !write.job().is_one_file() => rows.write(write.job().clone(), fields.to_vec())?,
            rows => vec![write.job().write(0, fields, rows, config)?],
        };
        write.commit(written)
    }
}

impl Snapshot {
    pub fn execute(&self, query: Query) -> Result<Execution> {
        let (cancellation, fields) = (self.session.start_statement(Duration::ZERO), fields(&query.output));
        let (query, mut guesses) = (cancellation.scope(|| self.optimize(query, None))?, Vec::new());
        query.plan.visit(&mut |node| match node {
            Plan::Scan(scan) if matches!(scan.table.format(), "csv" | "json") => guesses.push(scan.table.clone()),
            _ => {}
        });
        let plan = physical::plan(&query, self.config())?;
        let stream = Deep::new(self.rows(plan, Cancellation::clone(&cancellation))?);
        Ok(Execution { fields, guesses, held: Default::default(), stream, cancellation })
    }

    /// Runs a plan, and gives it with what each operator did.
    pub fn profile(&self, plan: physical::Plan) -> Result<Tree> {
        let cancellation = self.session.start_statement(Duration::ZERO);
        match self.driver(&plan, Cancellation::clone(&cancellation))? {
            Some(driver) => driver.explain(plan, true),
            None => exec::analyze(plan, self.context.config.clone(), Cancellation::clone(&cancellation)),
        }
    }

    /// A plan as it would run.
    pub fn planned_tree(&self, plan: physical::Plan) -> Result<Tree> {
        match self.driver(&plan, Cancellation::default())? {
            Some(driver) => driver.explain(plan, false),
            None => Ok(plan.tree()),
        }
    }

    /// Runs a plan as far as its rows are read.
    fn rows(&self, plan: physical::Plan, cancellation: Cancellation) -> Result<Rows> {
        Ok(match self.driver(&plan, cancellation.clone())? {
            Some(driver) => Rows::OnCluster(Box::new(driver.rows(plan))),
            None => Rows::Here(exec::execute(plan, self.context.config.clone(), cancellation)),
        })
    }

    /// `None` if the plan is to run in this process.
    fn driver(&self, plan: &physical::Plan, cancellation: Cancellation) -> Result<Option<Driver>> {
        let Some(cluster) = self.session.extensions().cluster else { return Ok(None) };
        Driver::new(cluster, plan, self.context.config.clone(), cancellation)
    }
}

impl Execution {
    /// Makes sure that no later row can contradict an inferred schema: by running to the end, or once so many bytes of
    /// rows wait, by verifying the schemas.
    pub fn settled(mut self, most_bytes: usize) -> Result<Execution> {
        let (mut held, mut bytes) = (Vec::new(), 0usize);
        while self.has_guesses()
            && let Some(batch) = self.next().transpose()?
        {
            // A batch of constants takes no bytes for its rows, but an endless run of them must not be held either.
            bytes = bytes.saturating_add(batch.bytes().max(batch.rows));
            held.push(batch);
            if bytes > most_bytes {
                self.guesses.drain(..).try_for_each(|table| table.verify())?;
            }
        }
        Ok(Execution { held: held.into_iter(), ..self })
    }

    /// The columns and all the rows, fit to be kept.
    pub fn into_rows(self) -> Result<(Vec<Field>, Vec<Batch>)> {
        Ok((self.fields.clone(), self.map(|batch| batch.map(Batch::compacted)).collect::<Result<_>>()?))
    }

    /// All the rows as a table, which spills those that do not fit.
    pub fn into_cached(mut self) -> Result<Arc<Relation>> {
        let table = Arc::new(MemoryTable::collect(self.fields.clone(), &mut self)?);
        Ok(Arc::new(Relation::Provided { name: "local".to_owned(), table }))
    }

    /// Writes all the rows, of which none has been read, under the names of `fields`, and counts them.
    pub fn write(&mut self, destination: &Destination, fields: &[Field], config: &Config) -> Result<u64> {
        guarded(|| self.stream.write(destination, fields, config))
    }

    /// As [`Execution::write`], for so many rows, with a task for each of their equal parts.
    pub fn write_parts(
        &mut self,
        destination: &Destination,
        rows: usize,
        parts: usize,
        config: &Config,
    ) -> Result<u64> {
        let fields = self.fields.clone();
        let Some(write) = Write::begin(destination, &fields, config)? else { return Ok(0) };
        let (parts, mut rest) = (if write.job().is_one_file() { 1 } else { parts.min(rows).max(1) }, None);
        let write_part = |part| {
            let mut wanted = rows / parts + usize::from(part < rows % parts);
            let mut batches = std::iter::from_fn(|| {
                let batch = (wanted > 0).then(|| rest.take().map(Ok).or_else(|| self.next()))??;
                Some(batch.map(|batch: Batch| {
                    let taken = batch.rows.min(wanted);
                    rest = (taken < batch.rows).then(|| batch.slice(taken, batch.rows - taken));
                    wanted -= taken;
                    batch.slice(0, taken)
                }))
            });
            write.job().write(part, &fields, &mut batches, config)
        };
        let written = (0..parts).map(write_part).collect::<Result<_>>()?;
        write.commit(written)
    }

    pub fn has_guesses(&self) -> bool {
        !self.guesses.is_empty()
    }

    pub fn cancellation(&self) -> Cancellation {
        Cancellation::clone(&self.cancellation)
    }
}

impl Iterator for Execution {
    type Item = Result<Batch>;

    fn next(&mut self) -> Option<Result<Batch>> {
        self.held.next().map(Ok).or_else(|| guarded(|| self.stream.next().transpose()).transpose())
    }
}

impl Session {
    /// Runs the engine for a caller, as a statement that can be interrupted and can run out of time. What starts
    /// inside it is part of it.
    pub(super) fn watched<T>(&self, work: impl FnOnce() -> Result<T>) -> Result<T> {
        self.watched_after(Duration::ZERO, work)
    }

    /// As [`Session::watched`], for the rest of a statement that has taken so long already.
    pub(super) fn watched_after<T>(&self, spent: Duration, work: impl FnOnce() -> Result<T>) -> Result<T> {
        let statement = self.start_statement(spent);
        // A step that may fail harmlessly can take the cancellation for that, and lead to another error.
        guarded(|| statement.scope(work)).map_err(|error| statement.check().err().unwrap_or(error))
    }
}
