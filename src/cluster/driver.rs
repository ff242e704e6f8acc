//! A query on a cluster, from the side of the process that planned it.

use std::sync::Arc;

use hashbrown::HashMap;

use super::explain::Log;
use super::filters::Filters;
use super::local::is_local;
use super::output::Output;
use super::sizing::Sizing;
use super::stage::{Running, Stage};
use super::worker::Settings;
use super::{Block, Cluster, block};
use crate::config::Config;
use crate::error::{Error, Result};
use crate::formats::{Job, Written};
use crate::physical::Plan;
use crate::plan::{ColumnId, Tree};
use crate::runtime::Cancellation;
use crate::types::Field;
use crate::vector::Batch;

pub struct Driver {
    pub(super) cluster: Arc<dyn Cluster>,
    pub(super) config: Arc<Config>,
    pub(super) cancellation: Cancellation,
    pub(super) sizing: Sizing,
    pub(super) settings: Settings,
    /// Whether it only pretends to run tasks, for EXPLAIN.
    pub(super) is_dry: bool,
    pub(super) log: Option<Log>,
    pub(super) filters: Filters,
    /// The rows of each common table expression.
    pub(super) shared: HashMap<ColumnId, Stage>,
    /// No task can rebuild the blocks that the driver put, so they stay for as long as the query.
    pub(super) put: Vec<Block>,
    /// How many it has numbered.
    pub(super) stages: usize,
    pub(super) blocks: usize,
    pub(super) columns: u64,
}

impl Driver {
    /// `None` for a plan that reads so little that it had best run here.
    pub fn new(
        cluster: Arc<dyn Cluster>,
        plan: &Plan,
        config: Arc<Config>,
        cancellation: Cancellation,
    ) -> Result<Option<Driver>> {
        let task_rows = cluster.task_rows().max(1);
        if is_local(plan, task_rows) {
            return Ok(None);
        }
        let capacity = cluster.capacity()?;
        let sizing = Sizing::new(capacity, task_rows);
        let driver = Driver {
            settings: Settings::new(&config, capacity.slot_memory.map(|_| sizing.memory)),
            cluster,
            config,
            cancellation,
            sizing,
            is_dry: false,
            log: None,
            filters: Filters::default(),
            shared: HashMap::new(),
            put: Vec::new(),
            stages: 0,
            blocks: 0,
            columns: 0,
        };
        driver.cancellation.progress().expect(driver.input_size(plan).rows as u64);
        Ok(Some(driver))
    }

    /// The rows of a plan. Nothing runs until the first is asked for, and the last stage no further ahead than needed.
    pub fn rows(self, plan: Plan) -> Rows {
        Rows { driver: self, plan: Some(Arc::new(plan)), last_stage: None, ready: Box::new(std::iter::empty()) }
    }

    /// The stages of a plan: as they ran, if it `runs`, and else as they would for guessed sizes.
    pub fn explain(mut self, plan: Plan, runs: bool) -> Result<Tree> {
        (self.is_dry, self.log) = (!runs, Some(Log::default()));
        let rows = self.cut(&Arc::new(plan))?;
        self.run(rows.tasks, Output::Rows)?;
        Ok(self.log.unwrap_or_default().tree(runs, self.sizing.slots))
    }
}

/// Dropping it stops the query.
pub struct Rows {
    /// Until the query starts.
    plan: Option<Arc<Plan>>,
    last_stage: Option<Running>,
    ready: Box<dyn Iterator<Item = Result<Batch>> + Send>,
    driver: Driver,
}

impl Rows {
    /// In place of reading the rows, has the tasks write them. Gives what the attempts that count have written.
    pub fn write(&mut self, job: Job, fields: Vec<Field>) -> Result<Vec<Written>> {
        let plan = self.plan.take().ok_or_else(|| Error::internal("rows are written after some were read"))?;
        let rows = self.driver.cut(&plan)?;
        let (mut stage, mut written) = (self.driver.start(rows.tasks, Output::Files(job, fields))?, Vec::new());
        while let Some((report, _)) = self.driver.next_task(&mut stage, usize::MAX)? {
            written.extend(report.written);
        }
        Ok(written)
    }

    fn next_batch(&mut self) -> Result<Option<Batch>> {
        let driver = &mut self.driver;
        if let Some(plan) = self.plan.take() {
            let rows = driver.cut(&plan)?;
            self.last_stage = Some(driver.start(rows.tasks, Output::Rows)?);
        }
        loop {
            driver.cancellation.check()?;
            let stage = match (self.ready.next(), &mut self.last_stage) {
                (None, Some(stage)) => stage,
                (batch, _) => return batch.transpose(),
            };
            let Some((_, blocks)) = driver.next_task(stage, driver.sizing.slots * 2)? else { return Ok(None) };
            let (batches, batch_rows) = (block::batches(&driver.fetch(&blocks[0])?)?, driver.config.batch_rows);
            self.ready = Box::new(batches.flat_map(move |batch| match batch {
                Ok(batch) => batch.chunks(batch_rows).map(Ok).collect(),
                error => vec![error],
            }));
        }
    }
}

impl Iterator for Rows {
    type Item = Result<Batch>;

    fn next(&mut self) -> Option<Result<Batch>> {
        if self.plan.is_none() && self.last_stage.is_none() {
            return None;
        }
        self.next_batch().inspect_err(|_| self.last_stage = None).transpose()
    }
}
