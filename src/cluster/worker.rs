//! Running one task, with the operators of one machine and on one thread, so that it always gives the same rows.

use std::sync::Arc;
use std::time::Instant;

use arrow::buffer::Buffer;
use hashbrown::HashMap;
use serde::{Deserialize, Serialize};

use super::output::{Blocks, Output, Report};
use super::work::{Step, Work};
use super::{Task, block, phases, travel};
use crate::config::{Config, S3Settings};
use crate::error::{Error, Result, bail};
use crate::exec;
use crate::formats::MemoryTable;
use crate::functions::datetime::{require_zone, zone_name};
use crate::functions::{Context, TaskSeeds};
use crate::physical::{FilterId, Operator, Plan, Scan};
use crate::plan::{JoinStrategy, fields};
use crate::runtime::{Cancellation, set_memory_limit};

const VERSION: &str = env!("CARGO_PKG_VERSION");

/// [`Task::plan`].
#[derive(Serialize, Deserialize)]
pub struct Assignment {
    pub work: Arc<Work>,
    pub output: Arc<Output>,
    /// The id of each of the task's inputs.
    pub inputs: Vec<usize>,
    /// Which of those are join filters from other stages.
    pub filters: Vec<(FilterId, usize)>,
}

/// [`Task::settings`]. The version stays first, where any other version can read it.
#[derive(Clone, Serialize, Deserialize)]
pub struct Settings {
    version: String,
    time_zone: String,
    batch_rows: usize,
    memory: Option<usize>,
    s3: S3Settings,
    /// The task's place in its stage.
    pub index: usize,
    pub seed: u64,
}

impl Settings {
    pub fn new(config: &Config, memory: Option<usize>) -> Settings {
        let (version, time_zone) = (VERSION.to_owned(), zone_name(&config.time_zone));
        Settings { version, time_zone, batch_rows: config.batch_rows, memory, s3: config.s3.clone(), index: 0, seed: 0 }
    }

    fn read(bytes: &[u8]) -> Result<Settings> {
        let (version, _): (&str, _) = postcard::take_from_bytes(bytes).map_err(Error::internal)?;
        if version != VERSION {
            bail!(
                CLUSTER_VERSION_MISMATCH,
                "a worker has Zeolite {VERSION}, but the driver has {version}: install the same version on every node"
            );
        }
        postcard::from_bytes(bytes).map_err(Error::internal)
    }
}

/// The task's report, and then its other blocks. `context` is that of the worker's session.
pub fn run(task: Task<Buffer>, context: &Context, cancellation: Cancellation) -> Result<Blocks> {
    let started = Instant::now();
    let Settings { time_zone, batch_rows, memory, s3, index, seed, .. } = Settings::read(&task.settings)?;
    memory.into_iter().for_each(set_memory_limit);
    let time_zone = require_zone(&time_zone)?;
    let config = Arc::new(Config { threads: 1, time_zone, batch_rows, s3, ..Config::clone(&context.config) });
    let seeds = TaskSeeds { index: index as i64, seed };
    let context = Context { config: config.clone(), task: Some(seeds), ..context.clone() };
    let Assignment { work, output, inputs, filters } = travel::unpack(&task.plan, context)?;

    let leaves = Leaves { blocks: inputs.into_iter().zip(task.inputs).collect(), config: &config };
    let filter = |(filter, id)| Ok((filter, Arc::new(block::message(leaves.block(id)?)?)));
    let (filters, plan) = (filters.into_iter().map(filter).collect::<Result<Vec<_>>>()?, leaves.plan(&work)?);
    let layout = plan.layout();
    let mut rows = exec::execute_part(plan, filters, config.clone(), cancellation);
    let (report, blocks) = output.take(&mut rows, &layout, index, &config)?;
    let report = block::of_message(&Report { time: started.elapsed(), ..report });
    Ok(Box::new(std::iter::once(report).chain(blocks)))
}

struct Leaves<'a> {
    blocks: HashMap<usize, Buffer>,
    config: &'a Config,
}

impl Leaves<'_> {
    fn block(&self, id: usize) -> Result<&Buffer> {
        self.blocks.get(&id).ok_or_else(|| Error::internal("a task lacks one of its inputs"))
    }

    fn plan(&self, work: &Work) -> Result<Plan> {
        let scan = |table, columns| Scan {
            table,
            name: String::new(),
            columns,
            filters: Vec::new(),
            runtime_filters: Vec::new(),
        };
        let mut operator = match &work.step {
            Step::Run(operator) => operator.clone(),
            Step::PartialAggregate(aggregate) => Operator::Aggregate(phases::partial(aggregate)),
            Step::FinalAggregate(aggregate) => Operator::Aggregate(phases::merging(aggregate)),
            Step::Scan(own) => {
                let (filters, runtime_filters) = (own.filters.clone(), own.runtime_filters.clone());
                Operator::Scan(Scan {
                    filters,
                    runtime_filters,
                    ..scan(own.part.open(self.config)?, own.columns.clone())
                })
            }
            Step::Read(read) => {
                let mut frames = Vec::new();
                for stored in &read.blocks {
                    frames.extend(block::contents(self.block(stored.id)?)?);
                }
                let columns = read.positions.iter().copied().zip(work.output.iter().cloned()).collect();
                Operator::Scan(scan(Arc::new(MemoryTable::encoded(fields(&read.columns), frames)), columns))
            }
        };
        // A shuffle has made the sides as small as they need be. If memory is short, the join cuts them again itself.
        if let Operator::Join(join) = &mut operator {
            join.strategy = JoinStrategy::Broadcast;
        }
        let inputs = work.inputs.iter().map(|input| self.plan(input).map(Arc::new)).collect::<Result<_>>()?;
        Ok(Plan { operator, inputs, output: work.output.clone(), estimated_rows: None })
    }
}
