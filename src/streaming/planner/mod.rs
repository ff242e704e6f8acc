//! Decides whether a query can run incrementally, and cuts it into stages.

mod lineage;
mod shapes;
mod stateful;

use hashbrown::HashSet;
use lineage::{Lineage, Timing};

use super::pipeline::{Input, Pipeline, Stage};
use super::watermark::Watermark;
use super::{Engine, OutputMode};
use crate::analyzer::Unbounded;
use crate::error::{Error, Result};
use crate::plan::{ColumnId, Expr, JoinKind, Plan, Query};

/// The class of a refusal that another output mode might avoid.
pub const WRONG_MODE: &str = "STREAMING_OUTPUT_MODE";

/// What the rows of a node in one batch mean.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Flow {
    /// All its rows, which no stream affects.
    Static,
    /// All its rows, as they are after this batch.
    Complete,
    /// Rows that are new, and final.
    Appends,
    /// Rows that may replace earlier ones.
    Updates,
}

struct Planner<'a> {
    mode: OutputMode,
    engine: &'a Engine,
    inputs: &'a mut Vec<Input>,
    stages: Vec<Stage>,
    watermark: Watermark,
    signature: Vec<String>,
    lineage: Lineage,
    /// The window functions of which only rows with 1 are used.
    first_rows: HashSet<ColumnId>,
    /// How many aggregates stand above the node that is being planned.
    aggregates_above: usize,
    top: Option<usize>,
}

fn refusal(what: &str) -> Error {
    Error::new("UNSUPPORTED_STREAMING_QUERY", format!("this query cannot run incrementally: {what}"))
}

fn wrong_mode(what: &str) -> Error {
    Error::new(WRONG_MODE, what)
}

pub fn plan(mut query: Query, mode: OutputMode, engine: &Engine, inputs: &mut Vec<Input>) -> Result<Pipeline> {
    shapes::inline_ctes(&mut query.plan, engine.ids)?;
    // A static table's columns must not turn out to be others once the stream runs.
    query.plan.walk_down(&mut |node| if let Plan::Scan(scan) = node { scan.table.verify() } else { Ok(()) })?;
    let mut planner = Planner {
        mode,
        engine,
        inputs,
        stages: Vec::new(),
        watermark: Watermark::new(),
        signature: Vec::new(),
        lineage: Lineage::default(),
        first_rows: HashSet::new(),
        aggregates_above: 0,
        top: None,
    };
    match planner.node(&mut query.plan)? {
        Flow::Static => return Err(Error::new("WRITE_STREAM_NOT_ALLOWED", "the query reads no stream")),
        Flow::Appends if mode == OutputMode::Complete => {
            return Err(wrong_mode("complete output needs an aggregate, or it would have to keep every row"));
        }
        _ => {}
    }
    let Planner { stages, watermark, mut signature, top, .. } = planner;
    signature.push(format!("{mode:?} output").to_lowercase());
    Ok(Pipeline { mode, stages, last: query, watermark, signature, top })
}

impl Planner<'_> {
    /// Rewrites a node to give the rows of one batch.
    fn node(&mut self, plan: &mut Plan) -> Result<Flow> {
        for subquery in plan.subqueries_mut() {
            subquery.walk_down(&mut |node| match node {
                Plan::Scan(scan) if Unbounded::of(scan).is_some() => {
                    Err(refusal("a subquery in an expression reads a stream, so its value would keep changing"))
                }
                _ => Ok(()),
            })?;
        }
        match plan {
            Plan::Aggregate(_) => return self.aggregate(plan),
            Plan::Filter(filter) => {
                shapes::filter_before_watermark(filter);
                self.first_rows.extend(shapes::first_rows(filter));
                if filter.predicates.is_empty() {
                    *plan = filter.input.take();
                    return self.node(plan);
                }
            }
            _ => {}
        }
        let watermarks = self.watermark.column_count();
        let flows = plan.inputs_mut().into_iter().map(|input| self.node(input)).collect::<Result<Vec<_>>>()?;
        let flow = flows.iter().copied().max().unwrap_or(Flow::Static);
        self.lineage.learn(plan, &self.engine.context.config);
        match plan {
            Plan::Scan(scan) => {
                let Some(source) = Unbounded::of(scan) else { return Ok(Flow::Static) };
                let known = self.inputs.iter().position(|input| input.source.is_same(source));
                let position = known.unwrap_or(self.inputs.len());
                self.inputs.extend(known.is_none().then(|| Input::new(source)));
                scan.table = self.inputs[position].slot.clone();
                Ok(Flow::Appends)
            }
            Plan::Filter(filter) if let Some((time, delay)) = shapes::watermark(filter) => {
                if flow != Flow::Appends || self.watermark.column_count() > watermarks {
                    return Err(refusal("a stream has one watermark, which comes before its aggregates"));
                }
                self.signature.push(format!("watermark on {}", self.lineage.describe(&time)));
                time.as_column().into_iter().for_each(|column| self.lineage.set(column, Timing::Instant));
                filter.predicates = vec![self.watermark.observe(time, delay)];
                Ok(flow)
            }
            Plan::Recursive(_) if flow != Flow::Static => Err(refusal("a recursive CTE reads a stream")),
            // Over all of their rows, all operators are those of a batch query.
            _ if flow <= Flow::Complete => Ok(flow),
            Plan::Join(join) => check_join(&join.kind, join.lateral, flows[0], flows[1]).map(|()| flow),
            Plan::Union(_) if flows.iter().any(|&branch| branch <= Flow::Complete) => {
                Err(refusal("a union of a stream and a table would repeat the table in each batch"))
            }
            Plan::Union(_) => {
                self.top = None;
                Ok(flow)
            }
            Plan::Sort(_) if self.mode == OutputMode::Complete => {
                Err(refusal("only the result of an aggregate can be sorted"))
            }
            Plan::Sort(_) => Err(refusal("ORDER BY needs all rows, so it needs an aggregate and complete output")),
            Plan::Limit(_) | Plan::Window(_) if flow == Flow::Updates => {
                Err(wrong_mode("LIMIT and window functions over an aggregate need complete output"))
            }
            Plan::Limit(_) => self.limit(plan).map(|()| flow),
            Plan::Window(window) if shapes::arrival_number(window).is_some_and(|id| self.first_rows.contains(&id)) => {
                self.first_of_each_key(plan).map(|()| flow)
            }
            Plan::Window(_) => Err(refusal(
                "a window function needs all rows of its partition; group by window(time, …), or to drop duplicates \
                 write QUALIFY row_number() OVER (PARTITION BY keys ORDER BY true) = 1",
            )),
            _ => Ok(flow),
        }
    }

    /// Drops the rows of `plan` whose state, which closes at `time`, is closed.
    fn drop_late(&mut self, plan: &mut Plan, time: Expr) {
        *plan = plan.take().filter(vec![self.watermark.on_time(time)]);
    }
}

fn check_join(kind: &JoinKind, is_lateral: bool, left: Flow, right: Flow) -> Result<()> {
    let keeps_table = match kind {
        _ if left != Flow::Static && right != Flow::Static => {
            return Err(refusal("it joins two streams, and a stream can only be joined to a table"));
        }
        JoinKind::Inner => is_lateral && left == Flow::Static,
        JoinKind::Full => true,
        JoinKind::Right => left != Flow::Static,
        _ => left == Flow::Static,
    };
    match keeps_table {
        true => Err(refusal("what its join gives for a row of the table depends on all of the stream")),
        false => Ok(()),
    }
}
