//! Resolved expressions: every name is a column id, and every cast is explicit.

use std::hash::{Hash, Hasher};
use std::ops::Deref;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use serde::{Deserialize, Serialize};

use super::Plan;
use crate::error::Result;
use crate::functions::aggregate::Half;
use crate::functions::{Aggregator, Kernel, Recipe, WindowKernel};
use crate::types::{Field, Scalar, Type};
pub use crate::vector::Comparison;

/// The identity of a column, or of a shared subplan. Only one node of a plan defines it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct ColumnId(pub u64);

/// Hands out the ids of a session.
#[derive(Debug, Default)]
pub struct Ids(AtomicU64);

impl Ids {
    pub fn next(&self) -> ColumnId {
        ColumnId(self.0.fetch_add(1, Ordering::Relaxed))
    }

    pub fn column(&self, name: &str, ty: Type) -> Column {
        Column { id: self.next(), name: name.into(), ty }
    }
}

/// A column, printed `name#12`. Its name is only for people: columns are equal if their ids are.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Column {
    pub id: ColumnId,
    pub name: Arc<str>,
    pub ty: Type,
}

/// These columns as those of a table or a result.
pub fn fields(columns: &[Column]) -> Vec<Field> {
    columns.iter().map(|column| Field::new(&*column.name, column.ty.clone())).collect()
}

impl PartialEq for Column {
    fn eq(&self, other: &Column) -> bool {
        self.id == other.id
    }
}

impl Eq for Column {}

impl Hash for Column {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.id.hash(state);
    }
}

/// A function bound to its arguments. Binding is a function of the name and the arguments, so names decide equality.
#[derive(Debug)]
pub struct Bound<T> {
    /// The function's name, with any clause that binding took, such as IGNORE NULLS.
    pub name: Arc<str>,
    pub implementation: Arc<T>,
    /// `None` for a function that no other process can bind.
    pub(crate) recipe: Option<Arc<Recipe>>,
}

impl<T> Bound<T> {
    pub fn new(name: &str, implementation: T) -> Bound<T> {
        Bound { name: name.into(), implementation: Arc::new(implementation), recipe: None }
    }

    pub(crate) fn with_recipe(name: &str, implementation: T, recipe: Recipe) -> Bound<T> {
        Bound { recipe: Some(Arc::new(recipe)), ..Bound::new(name, implementation) }
    }
}

impl Bound<Kernel> {
    /// For a kernel that no declared function gives.
    pub(crate) fn of(name: &str, recipe: Recipe) -> Result<Bound<Kernel>> {
        Ok(Bound::with_recipe(name, recipe.kernel()?, recipe))
    }
}

impl Bound<Aggregator> {
    pub(crate) fn half(&self, half: Half) -> Bound<Aggregator> {
        let prefix = match half {
            Half::Partial => "state_of",
            Half::Final => "result_of",
        };
        Bound::new(&format!("{prefix}_{}", self.name), half.of(self.implementation.clone()))
    }
}

impl<T> Clone for Bound<T> {
    fn clone(&self) -> Bound<T> {
        Bound { name: self.name.clone(), implementation: self.implementation.clone(), recipe: self.recipe.clone() }
    }
}

impl<T> Deref for Bound<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.implementation
    }
}

impl<T> PartialEq for Bound<T> {
    fn eq(&self, other: &Bound<T>) -> bool {
        self.name == other.name
    }
}

impl<T> Eq for Bound<T> {}

impl<T> Hash for Bound<T> {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.name.hash(state);
    }
}

/// Equal expressions give equal values, if they are deterministic.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Expr {
    /// A column of the node's input, of an enclosing query, or a lambda's parameter.
    Column(Column),
    Literal(Scalar),
    Call {
        function: Bound<Kernel>,
        args: Vec<Expr>,
    },
    /// The kernel is named `cast` or `try_cast`.
    Cast {
        input: Box<Expr>,
        to: Type,
        kernel: Bound<Kernel>,
    },
    /// Both sides have the same type.
    Compare {
        op: Comparison,
        left: Box<Expr>,
        right: Box<Expr>,
    },
    /// Like `Or`, `Case` and `Coalesce`, it raises no error from an operand for rows that earlier ones decide.
    And(Vec<Expr>),
    Or(Vec<Expr>),
    Not(Box<Expr>),
    IsNull(Box<Expr>),
    /// All items have the type of `value`.
    InList {
        value: Box<Expr>,
        list: Vec<Expr>,
    },
    /// Conditions with their results. All results have the type of `otherwise`.
    Case {
        branches: Vec<(Expr, Expr)>,
        otherwise: Box<Expr>,
    },
    /// One or more operands of one type.
    Coalesce(Vec<Expr>),
    /// Only as an argument of a call.
    Lambda {
        parameters: Vec<Column>,
        body: Box<Expr>,
    },
    /// The optimizer turns each one into a join.
    #[serde(skip)]
    Subquery(Box<Subquery>),
}

/// A query inside an expression. It is correlated if it uses columns that it does not define.
#[derive(Clone, Debug)]
pub struct Subquery {
    /// Tells subqueries apart, since plans are not compared.
    pub id: ColumnId,
    pub plan: Plan,
    pub kind: SubqueryKind,
}

#[derive(Clone, Debug)]
pub enum SubqueryKind {
    /// This column of the only row: NULL for no rows, and an error for several.
    Scalar(Column),
    Exists,
    /// Whether the outer `values` equal the `columns` of some row, pair by pair and with the same types.
    In {
        values: Vec<Expr>,
        columns: Vec<Column>,
    },
}

impl PartialEq for Subquery {
    fn eq(&self, other: &Subquery) -> bool {
        self.id == other.id
    }
}

impl Eq for Subquery {}

impl Hash for Subquery {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.id.hash(state);
    }
}

/// A column with its definition. It passes an input column through, under the same id, if `expr` is that column.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Named<T = Expr> {
    pub column: Column,
    pub expr: T,
}

impl From<Column> for Named {
    fn from(column: Column) -> Named {
        Named { expr: Expr::Column(column.clone()), column }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct SortKey {
    pub expr: Expr,
    pub descending: bool,
    pub nulls_first: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct AggregateCall {
    pub function: Bound<Aggregator>,
    /// Empty for `count(*)`.
    pub args: Vec<Expr>,
    pub distinct: bool,
    pub filter: Option<Expr>,
}

impl AggregateCall {
    /// Keeps the arguments from failing for rows that the FILTER rejects. Each that may fail gets a `copy` of that.
    pub(crate) fn guard_args(&mut self, copy: impl Fn(&Expr) -> Expr) {
        let Some(filter) = &self.filter else { return };
        for arg in self.args.iter_mut().filter(|arg| arg.may_fail()) {
            let otherwise = Box::new(Expr::null(arg.ty().clone()));
            *arg = Expr::Case { branches: vec![(copy(filter), arg.take())], otherwise };
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct WindowCall {
    pub function: WindowFunction,
    pub frame: Frame,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum WindowFunction {
    Aggregate(AggregateCall),
    Builtin { function: Bound<WindowKernel>, args: Vec<Expr> },
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Frame {
    pub start: FrameBound,
    pub end: FrameBound,
}

/// One end of a window frame, inclusive.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum FrameBound {
    /// That end of the partition.
    Unbounded,
    /// So many rows after the current one; negative for before.
    Rows(i64),
    /// That end of the rows that tie with the current one: CURRENT ROW in a RANGE frame.
    Peers,
    /// Where `limit`, which is the current row's sort key plus or minus an offset, falls among the values of `key`.
    /// `key` is the only sort key, cast to the type of `limit`.
    Range { key: Expr, limit: Expr },
}

impl From<Column> for Expr {
    fn from(column: Column) -> Expr {
        Expr::Column(column)
    }
}

impl Expr {
    pub fn literal(value: impl Into<Scalar>) -> Expr {
        Expr::Literal(value.into())
    }

    pub fn null(ty: Type) -> Expr {
        Expr::Literal(Scalar::null(ty))
    }

    pub fn compare(self, op: Comparison, right: Expr) -> Expr {
        Expr::Compare { op, left: Box::new(self), right: Box::new(right) }
    }

    pub fn negated(self) -> Expr {
        Expr::Not(Box::new(self))
    }

    /// The conjunction of any number of predicates.
    pub fn all(mut predicates: Vec<Expr>) -> Expr {
        match predicates.len() {
            0 => Expr::literal(true),
            1 => predicates.remove(0),
            _ => Expr::And(predicates),
        }
    }

    /// The inverse of [`Expr::all`].
    pub fn conjuncts(self) -> Vec<Expr> {
        match self {
            Expr::And(operands) => operands.into_iter().flat_map(Expr::conjuncts).collect(),
            other => vec![other],
        }
    }

    /// Moves the expression out, leaving a NULL.
    pub fn take(&mut self) -> Expr {
        std::mem::replace(self, Expr::null(Type::Null))
    }

    pub fn ty(&self) -> &Type {
        match self {
            Expr::Column(column) => &column.ty,
            Expr::Literal(value) => value.ty(),
            Expr::Call { function, .. } => &function.ty,
            Expr::Cast { to, .. } => to,
            Expr::Case { otherwise: result, .. } | Expr::Lambda { body: result, .. } => result.ty(),
            Expr::Coalesce(operands) => operands[0].ty(),
            Expr::Subquery(subquery) => match &subquery.kind {
                SubqueryKind::Scalar(column) => &column.ty,
                _ => &Type::Boolean,
            },
            Expr::Compare { .. }
            | Expr::And(_)
            | Expr::Or(_)
            | Expr::Not(_)
            | Expr::IsNull(_)
            | Expr::InList { .. } => &Type::Boolean,
        }
    }

    pub fn as_column(&self) -> Option<&Column> {
        if let Expr::Column(column) = self { Some(column) } else { None }
    }

    pub fn as_literal(&self) -> Option<&Scalar> {
        if let Expr::Literal(value) = self { Some(value) } else { None }
    }

    /// Whether `test` holds for this expression or one inside it, leaving the plans of subqueries aside.
    pub fn any(&self, test: &mut dyn FnMut(&Expr) -> bool) -> bool {
        test(self) || self.children().into_iter().any(|child| child.any(test))
    }

    pub fn has_subquery(&self) -> bool {
        self.any(&mut |expr| matches!(expr, Expr::Subquery(_)))
    }

    pub fn is_deterministic(&self) -> bool {
        !self.any(&mut |expr| match expr {
            Expr::Call { function, .. } => !function.deterministic,
            Expr::Subquery(subquery) => !subquery.plan.is_deterministic(),
            _ => false,
        })
    }

    pub fn may_fail(&self) -> bool {
        self.any(&mut |expr| match expr {
            Expr::Call { function: kernel, .. } | Expr::Cast { kernel, .. } => kernel.may_fail,
            Expr::Subquery(_) => true,
            _ => false,
        })
    }

    /// The columns that this reads and does not define itself, those that its subqueries read too, each once.
    pub fn columns(&self) -> Vec<Column> {
        let mut free = super::traversal::FreeColumns::default();
        free.add_expr(self);
        free.finish()
    }

    /// Whether the value is the same for all rows and can be computed without running a query.
    pub fn is_constant(&self) -> bool {
        !self.has_subquery() && self.is_deterministic() && self.columns().is_empty()
    }
}
