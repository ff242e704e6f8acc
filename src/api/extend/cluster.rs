//! Giving a session a cluster, and running a cluster's tasks.

use std::sync::Arc;

use arrow::buffer::Buffer;

use crate::api::Session;
use crate::api::snapshot::Parameters;
use crate::api::stack::guarded;
use crate::cluster::{self, Cluster, Task};
use crate::config::Config;
use crate::error::{Error, Result, bail};
use crate::runtime::Cancellation;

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
