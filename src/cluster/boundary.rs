//! All that the engine asks of a cluster manager.

use std::any::Any;
use std::fmt::Debug;
use std::sync::Arc;
use std::time::Duration;

use arrow::buffer::Buffer;

use crate::error::Result;

/// A cluster's own reference to some bytes, which may not have been computed yet. Dropping it frees them.
pub type Block = Arc<dyn Any + Send + Sync>;

/// Something that runs tasks on workers, and moves their blocks between them.
///
/// Tasks are deterministic, so a cluster may run one again, at any time, to replace a block that it has lost.
pub trait Cluster: Debug + Send + Sync {
    /// The fewest rows that are worth what a task costs. A query over fewer may run on the driver.
    fn task_rows(&self) -> usize;

    /// What there is to run the next query on.
    fn capacity(&self) -> Result<Capacity>;

    /// Keeps bytes for tasks to read.
    fn put(&self, bytes: Buffer) -> Result<Block>;

    /// Has a worker call [`Session::run_task`](crate::Session::run_task), and gives a block for each output.
    fn submit(&self, task: Task<Block>) -> Result<Vec<Block>>;

    /// The bytes of a block; `None` if they are not ready within `patience`.
    fn get(&self, block: &Block, patience: Duration) -> Result<Option<Buffer>>;

    /// Stops the task that is to make a block, unless it has ended.
    fn cancel(&self, block: &Block);
}

/// The size of a cluster.
#[derive(Clone, Copy, Debug)]
pub struct Capacity {
    /// How many tasks run at once. Each uses one core.
    pub slots: usize,
    /// The bytes of memory for each slot. `None` if tasks share the driver's process, and so its limit.
    pub slot_memory: Option<usize>,
}

/// One stage of a query over one partition. Its inputs are references on the driver, and bytes on a worker.
#[derive(Clone)]
pub struct Task<Input> {
    /// What to compute.
    pub plan: Vec<u8>,
    /// The driver's version and settings. They may hold credentials, and so belong in no log.
    pub settings: Vec<u8>,
    /// The blocks that it reads.
    pub inputs: Vec<Input>,
    /// How many blocks it gives.
    pub outputs: usize,
    /// The registered functions that it calls, in lower case. A worker whose session lacks one refuses the task.
    pub functions: Vec<String>,
}
