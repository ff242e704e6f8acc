//! Where a session's queries run.

use std::sync::Arc;

use arrow::buffer::Buffer;

use crate::api::Session;
use crate::api::snapshot::{Parameters, Snapshot};
use crate::api::stack::guarded;
use crate::cluster::{self, Cluster, Driver, Task};
use crate::config::Config;
use crate::error::{Error, Result, bail};
use crate::exec::{self, BatchStream};
use crate::formats::{Destination, Write};
use crate::functions::Context;
use crate::physical;
use crate::runtime::Cancellation;
use crate::types::Field;
use crate::vector::Batch;

/// It numbers the rows of a whole table, of which a task has only a part.
const RULE_FOR_ONE_MACHINE: &str = "FetchWinnersLate";

impl Session {
    /// Runs queries on `cluster` from now on, or in this process again.
    pub fn set_cluster(&self, cluster: Option<Arc<dyn Cluster>>) {
        self.change_extensions(|extensions| extensions.cluster = cluster);
    }

    /// Chooses where queries run, as `--master` does: `local[N]` on so many threads, `local[*]` on all cores, `local` on
    /// one, or `ray` on the cluster that `join_ray` gives.
    pub fn set_master(&self, master: &str, join_ray: impl FnOnce() -> Result<Arc<dyn Cluster>>) -> Result<()> {
        let threads = match (master, master.strip_prefix("local[").and_then(|rest| rest.strip_suffix(']'))) {
            ("ray", _) => return join_ray().map(|cluster| self.set_cluster(Some(cluster))),
            ("local", _) => "1".to_owned(),
            (_, Some("*")) => Config::default().threads.to_string(),
            (_, Some(threads)) => threads.to_owned(),
            _ => bail!(INVALID_MASTER, "the master must be local, local[N], local[*] or ray, not `{master}`"),
        };
        self.set("zeolite.threads", &threads).map(|()| self.set_cluster(None))
    }

    /// Fails if queries run on a cluster, which `what` cannot.
    pub(in crate::api) fn refuse_cluster(&self, what: &str) -> Result<()> {
        self.extensions().cluster.map_or(Ok(()), |_| Err(Error::unsupported(format!("running {what} on a cluster"))))
    }

    /// Runs a task of a [`Cluster`] now, on this thread, and gives its `outputs` blocks.
    ///
    /// If the task fails, the blocks hold the error, which the driver then raises. The task sets the memory limit of the
    /// process to its share, and [`Session::interrupt_all`] stops it.
    pub fn run_task(&self, task: Task<Buffer>) -> Box<dyn Iterator<Item = Buffer> + Send> {
        let (outputs, cancellation) = (task.outputs, self.watch(Cancellation::default()));
        let context = self.snapshot(Parameters::new()).context;
        let mut blocks =
            guarded(|| cancellation.scope(|| cluster::run(task, &context, Cancellation::clone(&cancellation))));
        Box::new((0..outputs).map(move |_| {
            let block = blocks
                .as_mut()
                .map_err(|error| error.clone())
                .and_then(|blocks| blocks.next().unwrap_or_else(|| Err(Error::internal("a task has too few blocks"))));
            block.unwrap_or_else(|error| cluster::of_failure(&error))
        }))
    }
}

/// The rows of a query, wherever it runs.
pub(in crate::api) enum Rows {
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
    pub fn write(&mut self, destination: &Destination, fields: &[Field], config: &Config) -> Result<u64> {
        let Some(write) = Write::begin(destination, fields, config)? else { return Ok(0) };
        let written = match self {
            Rows::OnCluster(rows) if !write.job().is_one_file() => rows.write(write.job().clone(), fields.to_vec())?,
            rows => vec![write.job().write(0, fields, rows, config)?],
        };
        write.commit(written)
    }
}

impl Snapshot {
    /// Runs a plan as far as its rows are read.
    pub(in crate::api) fn rows(&self, plan: physical::Plan, cancellation: Cancellation) -> Result<Rows> {
        Ok(match self.driver(&plan, cancellation.clone())? {
            Some(driver) => Rows::OnCluster(Box::new(driver.rows(plan))),
            None => Rows::Here(exec::execute(plan, self.context.config.clone(), cancellation)),
        })
    }

    /// `None` if the plan is to run in this process.
    pub(in crate::api) fn driver(&self, plan: &physical::Plan, cancellation: Cancellation) -> Result<Option<Driver>> {
        let Some(cluster) = self.session.extensions().cluster else { return Ok(None) };
        Driver::new(cluster, plan, self.context.config.clone(), cancellation)
    }

    /// Switches off what would make a plan unfit for the session's cluster, if it has one.
    pub(in crate::api) fn for_optimizer(&self) -> Context {
        let mut context = self.context.clone();
        if self.session.extensions().cluster.is_some() {
            Arc::make_mut(&mut context.config).excluded_rules.push(RULE_FOR_ONE_MACHINE.to_owned());
        }
        context
    }
}
