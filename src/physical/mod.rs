//! Physical plans: which operators run, and which columns pass between them.

mod display;
mod inequality;
mod join;
mod planner;
mod runtime_filters;

use std::sync::Arc;

use serde::{Deserialize, Serialize};

pub use inequality::{Inequality, Slack};
pub use join::{Condition, Join, JoinKey, Membership, Rule};
pub use planner::{plan, plan_with_estimates};
pub use runtime_filters::{FilterId, JoinFilter};

use crate::functions::Generator;
use crate::plan::{AggregateCall, Bound, Column, ColumnId, Expr, Named, SortKey, Table, WindowCall};

#[derive(Clone, Debug)]
pub struct Plan {
    pub operator: Operator,
    pub inputs: Vec<Arc<Plan>>,
    /// The column at each position of the batches that come out.
    pub output: Vec<Column>,
    /// Only [`plan_with_estimates`] gives it. It does not count on runtime filters.
    pub estimated_rows: Option<f64>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Operator {
    Values(Vec<Vec<Expr>>),
    /// An expression for each output column.
    Project(Vec<Expr>),
    Filter(Vec<Expr>),
    /// Its inputs are the left side and the right side.
    Join(Join),
    /// Runs as a partial aggregate, an exchange by the keys and a final aggregate.
    Aggregate(Aggregate),
    Expand(Vec<Vec<Expr>>),
    /// Runs as an exchange by the partition keys, a sort and the functions.
    Window(Window),
    Generate(Generate),
    Sort(Vec<SortKey>),
    Top(Top),
    Limit {
        offset: usize,
        limit: Option<usize>,
    },
    /// Its inputs line up with the output by position.
    Union,
    /// Its inputs are the definition and the body.
    With(Shared),
    /// Its inputs are the anchor and the step, and it runs the step at most so often.
    Recursive(Shared, usize),
    /// Reads these positions of shared rows.
    SharedScan(Shared, Vec<usize>),
    /// A table travels in parts. This stays last, since serde numbers the variants after a skipped one wrongly.
    #[serde(skip)]
    Scan(Scan),
}

#[derive(Clone, Debug)]
pub struct Scan {
    pub table: Arc<dyn Table>,
    pub name: String,
    /// The output columns, and then those that only `filters` use.
    pub columns: Vec<(usize, Column)>,
    pub filters: Vec<Expr>,
    /// What the joins and the top-k above it will learn about these columns.
    pub runtime_filters: Vec<(FilterId, Column)>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Aggregate {
    pub keys: Vec<Named>,
    pub aggregates: Vec<Named<AggregateCall>>,
    pub limit: Option<GroupLimit>,
}

/// Only so many of an aggregate's groups are read. Any others may be left out, or be computed from some of their rows.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct GroupLimit {
    pub groups: usize,
    /// Which come first. Without it any will do, and the aggregate has no calls.
    pub order: Option<GroupOrder>,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct GroupOrder {
    /// The position of a key.
    pub key: usize,
    pub descending: bool,
    pub nulls_first: bool,
    /// Under which scans know a bound on that key.
    pub filter: Option<FilterId>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Window {
    pub partition: Vec<Expr>,
    pub order: Vec<SortKey>,
    pub functions: Vec<Named<WindowCall>>,
    /// The functions are all rankings, and rows whose rank is greater than this are not needed.
    pub limit: Option<usize>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Generate {
    pub function: Bound<Generator>,
    pub args: Vec<Expr>,
    pub columns: Vec<Column>,
    pub outer: bool,
}

/// The first rows of a sort.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Top {
    pub keys: Vec<SortKey>,
    pub limit: usize,
    /// Under which scans know its bound on the first key.
    pub filter: Option<FilterId>,
}

/// Rows that are computed once and read several times.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Shared {
    pub id: ColumnId,
    pub name: String,
}

impl Plan {
    fn new(operator: Operator, inputs: impl IntoIterator<Item = Plan>, output: Vec<Column>) -> Plan {
        Plan { operator, inputs: inputs.into_iter().map(Arc::new).collect(), output, estimated_rows: None }
    }

    pub fn layout(&self) -> Vec<ColumnId> {
        self.output.iter().map(|column| column.id).collect()
    }
}

/// Where each of `columns` stands in `layout`; `None` if one is missing.
pub fn positions(columns: &[Column], layout: &[Column]) -> Option<Vec<usize>> {
    let positions: hashbrown::HashMap<ColumnId, usize> = layout.iter().map(|column| column.id).zip(0..).collect();
    columns.iter().map(|column| positions.get(&column.id).copied()).collect()
}
