//! A cluster within the test's own process. Tasks and blocks cross to its workers as bytes alone.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use zeolite::arrow::buffer::Buffer;
use zeolite::extend::{Block, Capacity, Cluster, Task};
use zeolite::{Result, Session};

#[derive(Debug, Default)]
pub struct InProcess {
    pub slots: usize,
    pub task_rows: usize,
    /// Runs each task twice, and takes its blocks from the two attempts by turns, as if some had been lost.
    pub retries: bool,
    /// Never ends a task.
    pub stalls: bool,
    /// What the workers see in place of the driver's version.
    pub version: Option<String>,
    pub seen: Mutex<Seen>,
}

#[derive(Debug, Default)]
pub struct Seen {
    pub plans: Vec<Vec<u8>>,
    pub cancelled: usize,
    pub fetched_bytes: usize,
}

impl InProcess {
    pub fn new(slots: usize, task_rows: usize) -> InProcess {
        InProcess { slots, task_rows, ..InProcess::default() }
    }

    pub fn serve(self, session: &Session) -> Arc<InProcess> {
        let cluster = Arc::new(self);
        session.set_cluster(Some(cluster.clone()));
        cluster
    }

    /// What it has seen since it was last asked.
    pub fn take_seen(&self) -> Seen {
        std::mem::take(&mut self.seen.lock().unwrap())
    }
}

fn bytes(block: &Block) -> Buffer {
    block.downcast_ref::<Buffer>().unwrap().clone()
}

impl Cluster for InProcess {
    fn task_rows(&self) -> usize {
        self.task_rows
    }

    fn capacity(&self) -> Result<Capacity> {
        Ok(Capacity { slots: self.slots, slot_memory: None })
    }

    fn put(&self, bytes: Buffer) -> Result<Block> {
        Ok(Arc::new(bytes))
    }

    fn submit(&self, task: Task<Block>) -> Result<Vec<Block>> {
        let Task { plan, mut settings, inputs, outputs, .. } = task;
        self.seen.lock().unwrap().plans.push(plan.clone());
        if let Some(version) = &self.version {
            settings.splice(..=usize::from(settings[0]), [version.len() as u8].into_iter().chain(version.bytes()));
        }
        let task = Task { plan, settings, inputs: inputs.iter().map(bytes).collect(), outputs, functions: Vec::new() };
        let attempt = || Session::new().run_task(task.clone()).collect::<Vec<_>>();
        let attempts: Vec<_> = (0..=usize::from(self.retries)).map(|_| attempt()).collect();
        (0..outputs).map(|output| self.put(attempts[output % attempts.len()][output].clone())).collect()
    }

    fn get(&self, block: &Block, patience: Duration) -> Result<Option<Buffer>> {
        if self.stalls {
            std::thread::sleep(patience);
            return Ok(None);
        }
        self.seen.lock().unwrap().fetched_bytes += bytes(block).len();
        Ok(Some(bytes(block)))
    }

    fn cancel(&self, _: &Block) {
        self.seen.lock().unwrap().cancelled += 1;
    }
}
