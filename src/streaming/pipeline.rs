//! Streaming queries, cut into stages.

use std::str::FromStr;
use std::sync::Arc;

use super::operators::Operator;
use super::tables::Slot;
use super::watermark::Watermark;
use super::{Engine, Rows, planner};
use crate::analyzer::Unbounded;
use crate::error::{Error, Result, bail};
use crate::plan::{AggregateCall, Column, Expr, Named, Query, Tree, fields};
use crate::types::Field;
use crate::vector::Batch;

/// An operator takes its input in parts of about this size, however the engine has cut it.
const PART_ROWS: usize = 32 << 10;

/// Which rows of its result a stream gives to its sink in each batch.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum OutputMode {
    /// Each row once, when it can no longer change.
    #[default]
    Append,
    /// The rows that the batch added or changed.
    Update,
    /// All rows. The query must aggregate, and its state is never freed.
    Complete,
}

/// Reads `append`, `update` or `complete`.
impl FromStr for OutputMode {
    type Err = Error;

    fn from_str(name: &str) -> Result<OutputMode> {
        Ok(match name.to_lowercase().as_str() {
            "append" => OutputMode::Append,
            "update" => OutputMode::Update,
            "complete" => OutputMode::Complete,
            _ => bail!(STREAMING_OUTPUT_MODE, "the output mode must be append, update or complete, not `{name}`"),
        })
    }
}

/// Queries that run in the same batches, over sources that they may share.
pub struct Job {
    pub(super) engine: Engine,
    pub(super) inputs: Vec<Input>,
    pub(super) pipelines: Vec<Pipeline>,
}

pub(super) struct Input {
    pub source: Unbounded,
    pub slot: Arc<Slot>,
}

pub(super) struct Pipeline {
    pub mode: OutputMode,
    /// Each reads only sources and the stages before it.
    pub stages: Vec<Stage>,
    pub last: Query,
    pub watermark: Watermark,
    /// What the state means, which a checkpoint must agree on.
    pub signature: Vec<String>,
    /// The stage that all rows of the result come from, if there is one.
    pub top: Option<usize>,
}

/// A query whose rows go to a stateful operator.
pub(super) struct Stage {
    pub query: Query,
    pub grouping: Option<PartialGrouping>,
    pub operator: Box<dyn Operator>,
    pub output: Arc<Slot>,
    pub label: String,
}

/// An aggregate that gives states in place of results. The optimizer must not see those, so it is put on afterwards.
pub(super) struct PartialGrouping {
    /// How many of the query's columns are keys. With none, a constant is added as one.
    pub keys: usize,
    /// They use the query's other columns.
    pub calls: Vec<Named<AggregateCall>>,
}

impl Job {
    /// Refuses what cannot run incrementally. Nothing is opened yet.
    pub fn plan(queries: Vec<Query>, mode: OutputMode, engine: Engine) -> Result<Job> {
        let mut inputs = Vec::new();
        let pipelines = queries.into_iter().map(|query| planner::plan(query, mode, &engine, &mut inputs));
        Ok(Job { pipelines: pipelines.collect::<Result<_>>()?, engine, inputs })
    }

    /// Plans a query in the first mode that it allows.
    pub fn plan_in_any_mode(query: Query, engine: Engine) -> Result<Job> {
        let plan = |mode| Job::plan(vec![query.clone()], mode, engine.clone());
        plan(OutputMode::Append).or_else(|_| plan(OutputMode::Update)).or_else(|refusal| {
            plan(OutputMode::Complete).map_err(|last| if last.class() == planner::WRONG_MODE { refusal } else { last })
        })
    }

    /// The columns of the first query.
    pub fn fields(&self) -> Vec<Field> {
        self.pipelines[0].fields()
    }

    /// The physical plan of a batch of the first query.
    pub fn tree(&self) -> Result<Tree> {
        let (pipeline, engine) = (&self.pipelines[0], &self.engine);
        let mut stages = Vec::new();
        for stage in &pipeline.stages {
            let input = grafted(engine.physical(&stage.optimized(engine)?)?.tree(), &stages);
            stages.push(Tree::new(&stage.label, vec![input]));
        }
        let last = grafted(engine.physical(&engine.optimize(&pipeline.last)?)?.tree(), &stages);
        Ok(Tree::new(format!("MicroBatch {:?}", pipeline.mode), vec![last]))
    }
}

/// What the scan of a stage's output is called.
pub(super) fn stage_name(stage: usize) -> String {
    format!("<stage {stage}>")
}

fn grafted(tree: Tree, stages: &[Tree]) -> Tree {
    let mut children: Vec<Tree> = tree.children.into_iter().map(|child| grafted(child, stages)).collect();
    let scanned = (0..stages.len()).find(|&stage| children.is_empty() && tree.label.contains(&stage_name(stage)));
    children.extend(scanned.map(|stage| stages[stage].clone()));
    Tree::new(tree.label, children)
}

impl Stage {
    fn optimized(&self, engine: &Engine) -> Result<Query> {
        let Query { plan, output } = engine.optimize(&self.query)?;
        let Some(PartialGrouping { keys, calls }) = &self.grouping else { return Ok(Query { plan, output }) };
        let mut calls = calls.clone();
        for expr in calls.iter_mut().flat_map(|call| call.expr.exprs_mut()) {
            if let Some(position) = self.query.output.iter().position(|column| expr.as_column() == Some(column)) {
                *expr = output[position].clone().into();
            }
        }
        let key = |column: &Column| Named {
            column: engine.ids.column(&column.name, column.ty.clone()),
            expr: Expr::from(column.clone()),
        };
        let plan = plan.aggregate(output[..*keys].iter().map(key).collect(), calls);
        Ok(Query { output: plan.output(), plan })
    }

    fn run(&mut self, engine: &Engine, watermark: Option<i64>) -> Result<()> {
        let mut batches = engine.execute(&self.optimized(engine)?)?.peekable();
        let (mut output, mut parts, mut rows) = (Vec::new(), Vec::new(), 0);
        while let Some(batch) = batches.next().transpose()? {
            rows += batch.rows;
            parts.push(batch);
            if rows >= PART_ROWS || batches.peek().is_none() {
                let mut part = Batch::concat(&std::mem::take(&mut parts))?;
                if self.grouping.as_ref().is_some_and(|grouping| grouping.keys == 0) {
                    part.columns.insert(0, crate::vector::Vector::constant(&true.into(), rows));
                }
                self.operator.push(part, &mut output)?;
                rows = 0;
            }
        }
        self.operator.finish(watermark, &mut output)?;
        output.retain(|batch| batch.rows > 0);
        self.output.fill_with(output);
        Ok(())
    }
}

impl Pipeline {
    /// Runs the stages over the filled sources, closing state by `watermark`.
    pub fn run(&mut self, engine: &Engine, watermark: Option<i64>) -> Result<Rows> {
        self.stages.iter_mut().try_for_each(|stage| stage.run(engine, watermark))?;
        Ok(Rows { fields: self.fields(), batches: Box::new(engine.execute(&engine.optimize(&self.last)?)?) })
    }

    fn fields(&self) -> Vec<Field> {
        fields(&self.last.output)
    }

    pub fn is_exhausted(&self) -> bool {
        self.top.is_some_and(|top| self.stages[top].operator.is_exhausted())
    }
}

impl Input {
    pub fn new(source: &Unbounded) -> Input {
        Input { slot: Slot::new(source.fields.clone()), source: source.clone() }
    }
}
