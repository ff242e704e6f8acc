//! Expressions as they were written.

use std::sync::Arc;

use super::Relation;
use crate::error::Span;
use crate::plan::Comparison;
use crate::types::{Scalar, Type};

/// A name of one or more parts, such as `db.t` or `t.point.x`, with any `IDENTIFIER(…)` still to be evaluated.
#[derive(Clone, Debug)]
pub enum Name {
    Parts(Vec<String>),
    /// `IDENTIFIER(constant)`.
    Computed(Box<Expr>),
}

#[derive(Clone, Debug)]
pub struct Expr {
    pub kind: ExprKind,
    pub span: Span,
}

#[derive(Clone, Debug)]
pub enum ExprKind {
    /// A column, a struct field, a lambda parameter or a variable.
    Name(Name),
    /// A column of a certain DataFrame, whatever else has its name.
    Resolved(crate::plan::Column),
    /// `*` or `qualifier.*`, without the columns in `except`.
    Star {
        qualifier: Vec<String>,
        except: Vec<Vec<String>>,
    },
    Literal(Scalar),
    /// `DATE '…'`, `TIMESTAMP '…'` and their kin, whose value depends on the session time zone.
    TypedLiteral {
        ty: Type,
        text: String,
    },
    /// `:name`, or `?` with its position from 0.
    Parameter(Parameter),
    /// One name, or one for each column of a generator.
    Alias {
        expr: Box<Expr>,
        names: Vec<String>,
    },
    /// Functions, and operators under their symbols or names: `+`, `div`, `negative`, `like`, `extract`.
    Call(Box<Call>),
    Cast {
        expr: Box<Expr>,
        to: Type,
        null_on_failure: bool,
    },
    Compare {
        op: Comparison,
        left: Box<Expr>,
        right: Box<Expr>,
    },
    And(Vec<Expr>),
    Or(Vec<Expr>),
    Not(Box<Expr>),
    IsNull(Box<Expr>),
    Between {
        value: Box<Expr>,
        low: Box<Expr>,
        high: Box<Expr>,
    },
    InList {
        value: Box<Expr>,
        list: Vec<Expr>,
    },
    Case {
        operand: Option<Box<Expr>>,
        branches: Vec<(Expr, Expr)>,
        otherwise: Option<Box<Expr>>,
    },
    /// `value[key]`, or `value.key` with a string literal: an element, a map's value or a field.
    Extract {
        value: Box<Expr>,
        key: Box<Expr>,
    },
    Lambda {
        parameters: Vec<String>,
        body: Box<Expr>,
    },
    ScalarSubquery(Arc<Relation>),
    Exists(Arc<Relation>),
    InSubquery {
        values: Vec<Expr>,
        query: Arc<Relation>,
    },
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Parameter {
    Named(String),
    Positional(usize),
}

#[derive(Clone, Debug)]
pub struct Call {
    pub name: Name,
    /// `count(*)` has one `Star`. `(a, b)` is a call of `struct`.
    pub args: Vec<Expr>,
    /// `name => value`, after the positional arguments.
    pub named_args: Vec<(String, Expr)>,
    pub distinct: bool,
    pub filter: Option<Expr>,
    pub within_group: Vec<SortKey>,
    pub ignore_nulls: Option<bool>,
    pub over: Option<WindowSpec>,
}

#[derive(Clone, Debug)]
pub struct SortKey {
    pub expr: Expr,
    pub descending: bool,
    pub nulls_first: bool,
}

#[derive(Clone, Debug, Default)]
pub struct WindowSpec {
    /// A window of the WINDOW clause that this one stands for.
    pub name: Option<String>,
    pub partition: Vec<Expr>,
    pub order: Vec<SortKey>,
    pub frame: Option<Frame>,
}

#[derive(Clone, Debug)]
pub struct Frame {
    /// RANGE, not ROWS.
    pub is_range: bool,
    pub start: FrameBound,
    pub end: FrameBound,
}

#[derive(Clone, Debug)]
pub enum FrameBound {
    UnboundedPreceding,
    Preceding(Expr),
    CurrentRow,
    Following(Expr),
    UnboundedFollowing,
}

impl Name {
    /// Whether this is one of these names of one part, in any case.
    pub fn is_any(&self, names: &[&str]) -> bool {
        matches!(self, Name::Parts(parts) if parts.len() == 1 && names.iter().any(|name| parts[0].eq_ignore_ascii_case(name)))
    }
}

impl ExprKind {
    pub fn call(name: &str, args: Vec<Expr>) -> ExprKind {
        ExprKind::Call(Box::new(Call::new(name, args)))
    }

    pub fn compare(op: Comparison, left: Expr, right: Expr) -> ExprKind {
        ExprKind::Compare { op, left: Box::new(left), right: Box::new(right) }
    }
}

impl Expr {
    pub fn literal(value: impl Into<Scalar>) -> Expr {
        ExprKind::Literal(value.into()).into()
    }

    pub fn without_alias(self) -> Expr {
        if let ExprKind::Alias { expr, .. } = self.kind { *expr } else { self }
    }

    /// The values of `(a, b)`, or else this one value.
    pub fn into_row(self) -> Vec<Expr> {
        match self.kind {
            ExprKind::Call(call) if call.name.is_any(&["struct"]) => {
                call.args.into_iter().map(Expr::without_alias).collect()
            }
            _ => vec![self],
        }
    }

    /// The expressions directly inside this one, leaving those of subqueries aside.
    pub fn children(&self) -> Vec<&Expr> {
        match &self.kind {
            ExprKind::Name(Name::Computed(child))
            | ExprKind::Alias { expr: child, .. }
            | ExprKind::Cast { expr: child, .. }
            | ExprKind::Not(child)
            | ExprKind::IsNull(child)
            | ExprKind::Lambda { body: child, .. } => vec![child],
            ExprKind::Compare { left, right, .. } | ExprKind::Extract { value: left, key: right } => vec![left, right],
            ExprKind::And(all) | ExprKind::Or(all) | ExprKind::InSubquery { values: all, .. } => all.iter().collect(),
            ExprKind::Between { value, low, high } => vec![value, low, high],
            ExprKind::InList { value, list } => [&**value].into_iter().chain(list).collect(),
            ExprKind::Case { operand, branches, otherwise } => {
                let branches = branches.iter().flat_map(|(condition, result)| [condition, result]);
                operand.as_deref().into_iter().chain(branches).chain(otherwise.as_deref()).collect()
            }
            ExprKind::Call(call) => {
                let keys = call.within_group.iter().chain(call.over.iter().flat_map(|over| &over.order));
                let partition = call.over.iter().flat_map(|over| &over.partition);
                let args = call.args.iter().chain(call.named_args.iter().map(|(_, value)| value));
                args.chain(&call.filter).chain(partition).chain(keys.map(|key| &key.expr)).collect()
            }
            _ => Vec::new(),
        }
    }

    /// Whether `test` holds for this expression or one inside it, leaving subqueries aside.
    pub fn any(&self, test: &mut dyn FnMut(&Expr) -> bool) -> bool {
        test(self) || self.children().into_iter().any(|child| child.any(test))
    }
}

impl SortKey {
    pub fn ascending(expr: Expr) -> SortKey {
        SortKey { expr, descending: false, nulls_first: true }
    }
}

impl From<ExprKind> for Expr {
    fn from(kind: ExprKind) -> Expr {
        Expr { kind, span: Span::default() }
    }
}

impl Call {
    /// A call with positional arguments and no clauses.
    pub fn new(name: &str, args: Vec<Expr>) -> Call {
        Call {
            name: Name::Parts(vec![name.to_owned()]),
            args,
            named_args: Vec::new(),
            distinct: false,
            filter: None,
            within_group: Vec::new(),
            ignore_nulls: None,
            over: None,
        }
    }
}
