//! The logical plan. Nodes name the columns that they use by id, so the order of a node's output never matters.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::{AggregateCall, Column, ColumnId, Expr, Named, SortKey, Table, WindowCall};
use crate::functions::Generator;

/// A whole query: a plan, and which of its columns the user sees, in order and under their final names.
#[derive(Clone, Debug)]
pub struct Query {
    pub plan: Plan,
    pub output: Vec<Column>,
}

#[derive(Clone, Debug)]
pub enum Plan {
    Scan(Scan),
    Values(Values),
    Project(Project),
    Filter(Filter),
    Join(Join),
    Aggregate(Aggregate),
    Expand(Expand),
    Window(Window),
    Generate(Generate),
    Sort(Sort),
    Limit(Limit),
    Union(Union),
    With(With),
    Recursive(Recursive),
    SharedScan(SharedScan),
    /// A DataFrame's or a query's request that a join shares its input or partitions it. It changes no rows.
    Hint(Hint),
}

#[derive(Clone, Debug)]
pub struct Scan {
    pub table: Arc<dyn Table>,
    /// What the query called the table.
    pub name: String,
    /// The fields to read, by their position in the table. They include those that only `filters` use.
    pub columns: Vec<(usize, Column)>,
    /// Only rows that pass all of these come out. One that may fail is guarded by those before it.
    pub filters: Vec<Expr>,
}

/// Rows of expressions that use no input. No rows make the empty relation.
#[derive(Clone, Debug, Default)]
pub struct Values {
    pub columns: Vec<Column>,
    pub rows: Vec<Vec<Expr>>,
}

/// Outputs only `columns`, which cannot use each other.
#[derive(Clone, Debug)]
pub struct Project {
    pub input: Box<Plan>,
    pub columns: Vec<Named>,
}

#[derive(Clone, Debug)]
pub struct Filter {
    pub input: Box<Plan>,
    pub predicates: Vec<Expr>,
}

#[derive(Clone, Debug)]
pub struct Join {
    pub kind: JoinKind,
    pub left: Box<Plan>,
    pub right: Box<Plan>,
    /// A pair of rows matches if all of these are true. None make a cross join.
    pub conditions: Vec<Expr>,
    /// For `Anti` and `Mark`, the equalities of an IN: a further condition whose NULL means "unknown", not "no match".
    /// An unknown pair drops the left row from an anti join, and makes the mark NULL unless another pair matches.
    pub membership: Option<Expr>,
    /// The right side may use columns of the left. The optimizer removes this.
    pub lateral: bool,
    /// The side to hold in memory, which the optimizer picks. `Single` joins and those with `membership` hold the right.
    pub build: Side,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum JoinKind {
    Inner,
    Left,
    Right,
    Full,
    /// The left rows that have a match.
    Semi,
    /// The left rows that have none.
    Anti,
    /// Each left row, with this column saying whether it has a match.
    Mark(Column),
    /// A left join that fails if a left row has several matches: a scalar subquery.
    Single,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Side {
    Left,
    Right,
}

/// Outputs `keys` and `aggregates`. With no keys there is always exactly one row.
#[derive(Clone, Debug)]
pub struct Aggregate {
    pub input: Box<Plan>,
    pub keys: Vec<Named>,
    pub aggregates: Vec<Named<AggregateCall>>,
}

/// A row for each input row and each projection, as grouping sets and UNPIVOT need. All `columns` are new.
#[derive(Clone, Debug)]
pub struct Expand {
    pub input: Box<Plan>,
    pub columns: Vec<Column>,
    pub projections: Vec<Vec<Expr>>,
}

/// Adds `functions` to the input's columns.
#[derive(Clone, Debug)]
pub struct Window {
    pub input: Box<Plan>,
    pub partition: Vec<Expr>,
    pub order: Vec<SortKey>,
    pub functions: Vec<Named<WindowCall>>,
}

/// Repeats each input row beside the `columns` that a generator makes from it.
#[derive(Clone, Debug)]
pub struct Generate {
    pub input: Box<Plan>,
    pub function: super::Bound<Generator>,
    pub args: Vec<Expr>,
    pub columns: Vec<Column>,
    /// A row that makes nothing is kept, beside NULLs.
    pub outer: bool,
}

/// A stable sort. With a `limit`, only that many rows come out: a top-k.
#[derive(Clone, Debug)]
pub struct Sort {
    pub input: Box<Plan>,
    pub keys: Vec<SortKey>,
    pub limit: Option<usize>,
}

#[derive(Clone, Debug)]
pub struct Limit {
    pub input: Box<Plan>,
    pub offset: usize,
    pub limit: Option<usize>,
}

/// A plan with some of its columns in a fixed order, for nodes that line columns up by position.
#[derive(Clone, Debug)]
pub struct Branch {
    pub plan: Plan,
    pub columns: Vec<Column>,
}

/// UNION ALL. All `columns` are new, and each branch has one of the same type for each.
#[derive(Clone, Debug)]
pub struct Union {
    pub branches: Vec<Branch>,
    pub columns: Vec<Column>,
}

/// Computes `definition` once, for the [`SharedScan`]s of `id` in `body`, and outputs what `body` does.
#[derive(Clone, Debug)]
pub struct With {
    pub id: ColumnId,
    pub name: String,
    pub definition: Box<Branch>,
    pub body: Box<Plan>,
}

/// The rows of `anchor`, then those of `step` run on the latest rows, until it makes none. `step` reads the latest
/// rows through a [`SharedScan`] of `id`.
#[derive(Clone, Debug)]
pub struct Recursive {
    pub id: ColumnId,
    pub name: String,
    pub anchor: Box<Branch>,
    pub step: Box<Branch>,
    pub columns: Vec<Column>,
    /// Running `step` more often than this is an error.
    pub max_depth: usize,
}

/// Reads the rows of a [`With`] or a [`Recursive`].
#[derive(Clone, Debug)]
pub struct SharedScan {
    pub id: ColumnId,
    pub name: String,
    /// New columns, each with its position in the shared branch.
    pub columns: Vec<(usize, Column)>,
}

#[derive(Clone, Debug)]
pub struct Hint {
    pub input: Box<Plan>,
    pub strategy: JoinStrategy,
}

/// How a hash join holds its build side.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum JoinStrategy {
    /// In one table that all workers probe.
    Broadcast,
    /// In a table for each partition of both sides.
    Shuffle,
}

impl Plan {
    /// One row of no columns: the input of a SELECT without FROM.
    pub fn one_row() -> Plan {
        Plan::Values(Values { columns: Vec::new(), rows: vec![Vec::new()] })
    }

    /// Moves the plan out, leaving an empty one.
    pub fn take(&mut self) -> Plan {
        std::mem::replace(self, Plan::Values(Values::default()))
    }

    pub fn filter(self, predicates: Vec<Expr>) -> Plan {
        if predicates.is_empty() { self } else { Plan::Filter(Filter { input: Box::new(self), predicates }) }
    }

    pub fn project(self, columns: Vec<Named>) -> Plan {
        Plan::Project(Project { input: Box::new(self), columns })
    }

    pub fn aggregate(self, keys: Vec<Named>, aggregates: Vec<Named<AggregateCall>>) -> Plan {
        Plan::Aggregate(Aggregate { input: Box::new(self), keys, aggregates })
    }

    pub fn join(self, kind: JoinKind, right: Plan, conditions: Vec<Expr>) -> Plan {
        Plan::Join(Join::new(kind, self, right, conditions))
    }

    /// The columns that this node gives to its parent.
    pub fn output(&self) -> Vec<Column> {
        let mut output = match self {
            Plan::Project(project) => return project.columns.iter().map(|named| named.column.clone()).collect(),
            Plan::Aggregate(aggregate) => {
                let keys = aggregate.keys.iter().map(|key| key.column.clone());
                return keys.chain(aggregate.aggregates.iter().map(|call| call.column.clone())).collect();
            }
            Plan::Join(join) if join.kind.outputs_right() => {
                // Not copying the left side's columns keeps a long chain of joins linear.
                let mut both = join.left.output();
                both.append(&mut join.right.output());
                both
            }
            Plan::Join(Join { left: input, .. })
            | Plan::Filter(Filter { input, .. })
            | Plan::Window(Window { input, .. })
            | Plan::Generate(Generate { input, .. })
            | Plan::Sort(Sort { input, .. })
            | Plan::Limit(Limit { input, .. })
            | Plan::Hint(Hint { input, .. })
            | Plan::With(With { body: input, .. }) => input.output(),
            _ => Vec::new(),
        };
        output.extend(self.defined_columns().into_iter().cloned());
        output
    }

    /// Whether every run gives the same rows, as far as expressions decide it.
    pub fn is_deterministic(&self) -> bool {
        self.exprs().into_iter().all(Expr::is_deterministic) && self.inputs().into_iter().all(Plan::is_deterministic)
    }
}

impl Join {
    pub fn new(kind: JoinKind, left: Plan, right: Plan, conditions: Vec<Expr>) -> Join {
        let (left, right) = (Box::new(left), Box::new(right));
        Join { kind, left, right, conditions, membership: None, lateral: false, build: Side::Right }
    }
}

impl JoinKind {
    /// Whether the right side's columns are in the output.
    pub fn outputs_right(&self) -> bool {
        !matches!(self, JoinKind::Semi | JoinKind::Anti | JoinKind::Mark(_))
    }
}
