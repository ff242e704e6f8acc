//! Relations as they were written.

use std::any::Any;
use std::sync::Arc;

use super::{Call, Expr, Name, SortKey, WindowSpec};
use crate::error::Span;
use crate::types::Field;

/// A node of the unresolved plan. Children are shared, so that a DataFrame call copies nothing.
#[derive(Clone, Debug)]
#[expect(clippy::large_enum_variant, reason = "a relation is always behind an Arc")]
pub enum Relation {
    /// A table, a view or a CTE; or a file, if it is named as in ``parquet.`path` ``.
    Table {
        name: Name,
        span: Span,
    },
    Files(Files),
    /// `STREAM(input) WITH (options)`, of a `Table` or of `Files`.
    Stream {
        input: Arc<Relation>,
        options: Vec<(String, String)>,
        span: Span,
    },
    /// `WATERMARK time DELAY OF delay`.
    Watermark {
        input: Arc<Relation>,
        time: Expr,
        delay: Expr,
    },
    /// Rows that the program handed over.
    Provided {
        name: String,
        table: Arc<dyn crate::plan::Table>,
    },
    /// A DataFrame's plan with its analysis, which the analyzer takes up instead of repeating it.
    Analyzed {
        relation: Arc<Relation>,
        analysis: Arc<dyn Any + Send + Sync>,
    },
    /// What a SELECT without FROM reads.
    OneRow,
    Values {
        rows: Vec<Vec<Expr>>,
        span: Span,
    },
    /// `range(10)`, `explode(…)` or a SQL table function.
    Function {
        call: Call,
        span: Span,
    },
    /// `AS name(columns)`; `columns` may be empty.
    Alias {
        input: Arc<Relation>,
        name: String,
        columns: Vec<String>,
    },
    Filter {
        input: Arc<Relation>,
        predicate: Expr,
    },
    Select(Box<Select>),
    /// Replaces the columns that have these names, and appends the others; without `replace`, appends them all.
    WithColumns {
        input: Arc<Relation>,
        columns: Vec<Expr>,
        replace: bool,
    },
    /// Removes columns. One that is missing is an error only if `strict`.
    DropColumns {
        input: Arc<Relation>,
        columns: Vec<Expr>,
        strict: bool,
    },
    Join(Box<Join>),
    /// Two inputs, or for UNION any number.
    SetOperation {
        op: SetOperator,
        all: bool,
        by_name: bool,
        inputs: Vec<Arc<Relation>>,
        span: Span,
    },
    Distinct {
        input: Arc<Relation>,
    },
    /// Over a `Select`, keys may also use what that could have selected. `ORDER BY ALL` is one key named `all`.
    /// With `ordinals`, an integer literal is a position. Without `global` it is SORT BY.
    Sort {
        input: Arc<Relation>,
        keys: Vec<SortKey>,
        global: bool,
        ordinals: bool,
    },
    /// DISTRIBUTE BY.
    Repartition {
        input: Arc<Relation>,
        keys: Vec<Expr>,
    },
    Limit {
        input: Arc<Relation>,
        limit: Option<Expr>,
        offset: Option<Expr>,
    },
    With {
        ctes: Vec<Cte>,
        recursive: bool,
        body: Arc<Relation>,
    },
    /// LATERAL VIEW.
    Generate {
        input: Arc<Relation>,
        call: Expr,
        outer: bool,
        alias: String,
        columns: Vec<String>,
    },
    Pivot(Box<Pivot>),
    Unpivot(Box<Unpivot>),
    /// TABLESAMPLE of a fraction from 0 to 1. One of so many rows is a `Limit`.
    Sample {
        input: Arc<Relation>,
        fraction: f64,
        seed: Option<i64>,
    },
    /// `/*+ name(args) */`, around the FROM clause of its SELECT.
    Hint {
        input: Arc<Relation>,
        name: String,
        args: Vec<Expr>,
    },
}

/// Files to read, as `FROM 'path'`, `USING csv OPTIONS (…)` and `session.read()` describe them.
#[derive(Clone, Debug, Default)]
pub struct Files {
    /// Files, folders or globs.
    pub paths: Vec<String>,
    /// Taken from the file names if absent.
    pub format: Option<String>,
    pub options: Vec<(String, String)>,
    /// Inferred if absent.
    pub schema: Option<Vec<Field>>,
    pub span: Span,
}

/// The clauses of a query block that share one scope. WHERE is a `Filter` below it.
#[derive(Clone, Debug)]
pub struct Select {
    pub input: Arc<Relation>,
    pub items: Vec<Expr>,
    pub distinct: bool,
    pub group_by: Option<GroupBy>,
    pub having: Option<Expr>,
    pub windows: Vec<(String, WindowSpec)>,
    pub qualify: Option<Expr>,
}

/// `GROUP BY ALL` is one element named `all`. `WITH ROLLUP` and its kin are written as their element.
#[derive(Clone, Debug)]
pub struct GroupBy {
    pub elements: Vec<GroupingElement>,
    /// The `a, b` of `GROUP BY a, b GROUPING SETS (…)`: keys even if no set has them.
    pub declared: Vec<Expr>,
    /// Whether an integer literal is a position in the select list, as it is in SQL but not in DataFrames.
    pub ordinals: bool,
}

#[derive(Clone, Debug)]
pub enum GroupingElement {
    /// One expression, or several in parentheses, or none.
    Keys(Vec<Expr>),
    Rollup(Vec<Vec<Expr>>),
    Cube(Vec<Vec<Expr>>),
    Sets(Vec<GroupingElement>),
}

#[derive(Clone, Debug)]
pub struct Join {
    pub kind: JoinKind,
    pub left: Arc<Relation>,
    pub right: Arc<Relation>,
    pub constraint: JoinConstraint,
    pub lateral: bool,
    pub span: Span,
}

/// Which rows a join gives.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum JoinKind {
    /// The pairs that match.
    Inner,
    /// All pairs, or with a condition those that match.
    Cross,
    /// The pairs that match, and each other left row beside NULLs.
    Left,
    /// The pairs that match, and each other right row beside NULLs.
    Right,
    /// The pairs that match, and each other row of either side beside NULLs.
    Full,
    /// The left rows that have a match.
    Semi,
    /// The left rows that have none.
    Anti,
}

#[derive(Clone, Debug)]
pub enum JoinConstraint {
    None,
    On(Expr),
    Using(Vec<String>),
    Natural,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SetOperator {
    Union,
    Intersect,
    Except,
}

#[derive(Clone, Debug)]
pub struct Cte {
    pub name: String,
    pub columns: Vec<String>,
    pub query: Arc<Relation>,
    /// `MAX RECURSION LEVEL n`.
    pub max_depth: Option<usize>,
    pub span: Span,
}

#[derive(Clone, Debug)]
pub struct Pivot {
    pub input: Arc<Relation>,
    /// In SQL they are absent, and stand for every column that the pivot does not use.
    pub keys: Option<Vec<Expr>>,
    pub aggregates: Vec<Expr>,
    /// One column, or a `struct` of several.
    pub column: Expr,
    /// Each may have an alias.
    pub values: Vec<Expr>,
}

#[derive(Clone, Debug)]
pub struct Unpivot {
    pub input: Arc<Relation>,
    pub include_nulls: bool,
    pub value_columns: Vec<String>,
    pub name_column: String,
    /// For each output row, a source for each value column, and the name if one is given.
    pub sources: Vec<(Vec<Expr>, Option<String>)>,
}

impl Select {
    /// A SELECT list and no other clause.
    pub fn new(input: Arc<Relation>, items: Vec<Expr>) -> Select {
        Select { input, items, distinct: false, group_by: None, having: None, windows: Vec::new(), qualify: None }
    }
}

impl From<Select> for Arc<Relation> {
    fn from(select: Select) -> Arc<Relation> {
        Arc::new(Relation::Select(Box::new(select)))
    }
}

impl From<Join> for Arc<Relation> {
    fn from(join: Join) -> Arc<Relation> {
        Arc::new(Relation::Join(Box::new(join)))
    }
}
