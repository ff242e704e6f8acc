//! Resolved expressions as plans print them.

use std::fmt::{self, Display, Formatter};

use jiff::tz::TimeZone;

use super::expr::*;
use crate::functions::text::{self, Style};
use crate::types::{Scalar, Type};

/// How many items of a list a plan prints.
const MAX_ITEMS: usize = 100;

/// Items separated by commas, cut short if they are very many.
pub fn list<T: Display>(items: impl IntoIterator<Item = T>) -> String {
    joined(items, ", ")
}

fn joined<T: Display>(items: impl IntoIterator<Item = T>, separator: &str) -> String {
    let mut items = items.into_iter();
    let mut shown: Vec<String> = items.by_ref().take(MAX_ITEMS).map(|item| item.to_string()).collect();
    if let rest @ 1.. = items.count() {
        shown.push(format!("... {rest} more"));
    }
    shown.join(separator)
}

/// The value as a literal, with instants in UTC.
impl Display for Scalar {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let mut value = String::new();
        text::printer(self.array(), self.ty(), Style::Cast, &TimeZone::UTC)(0, &mut value);
        match self.ty() {
            _ if self.is_null() => f.write_str("NULL"),
            Type::String | Type::Binary => write!(f, "'{}'", value.escape_debug()),
            Type::Timestamp => write!(f, "{value}Z"),
            _ => f.write_str(&value),
        }
    }
}

impl Display for ColumnId {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        write!(f, "#{}", self.0)
    }
}

impl Display for Column {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        write!(f, "{}{}", self.name, self.id)
    }
}

impl Display for Expr {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match self {
            Expr::Column(column) => column.fmt(f),
            Expr::Literal(value) => value.fmt(f),
            Expr::Call { function, args } => match &args[..] {
                [left, right] if !function.name.contains(char::is_alphabetic) => {
                    write!(f, "({left} {} {right})", function.name)
                }
                [value, Expr::Literal(position)]
                    if let ("getfield", Type::Struct(fields)) = (&*function.name, value.ty())
                        && let Some(field) = position.as_i64().and_then(|position| fields.get(position as usize)) =>
                {
                    write!(f, "{value}.{}", field.name)
                }
                _ => write!(f, "{}({})", function.name, list(args)),
            },
            Expr::Cast { input, to, kernel } => write!(f, "{}({input} as {to})", kernel.name),
            Expr::Compare { op, left, right } => write!(f, "({left} {op} {right})"),
            Expr::And(operands) => write!(f, "({})", joined(operands, " AND ")),
            Expr::Or(operands) => write!(f, "({})", joined(operands, " OR ")),
            Expr::Not(operand) => match &**operand {
                Expr::IsNull(value) => write!(f, "isnotnull({value})"),
                _ => write!(f, "NOT {operand}"),
            },
            Expr::IsNull(value) => write!(f, "isnull({value})"),
            Expr::InList { value, list: items } => write!(f, "{value} IN ({})", list(items)),
            Expr::Case { branches, otherwise } => {
                let branches = branches.iter().map(|(condition, result)| format!("WHEN {condition} THEN {result}"));
                write!(f, "CASE {} ELSE {otherwise} END", joined(branches, " "))
            }
            Expr::Coalesce(operands) => write!(f, "coalesce({})", list(operands)),
            Expr::Lambda { parameters, body } => write!(f, "({}) -> {body}", list(parameters)),
            Expr::Subquery(subquery) => match &subquery.kind {
                SubqueryKind::Scalar(_) => write!(f, "scalar-subquery{}", subquery.id),
                SubqueryKind::Exists => write!(f, "exists{}", subquery.id),
                SubqueryKind::In { values, .. } => write!(f, "({}) IN list{}", list(values), subquery.id),
            },
        }
    }
}

impl Display for Named {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match &self.expr {
            Expr::Column(column) if *column == self.column => self.column.fmt(f),
            expr => write!(f, "{expr} AS {}", self.column),
        }
    }
}

impl Display for Named<AggregateCall> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        write!(f, "{} AS {}", self.expr, self.column)
    }
}

impl Display for Named<WindowCall> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match &self.expr.function {
            WindowFunction::Builtin { function, args } if !function.uses_frame => {
                return write!(f, "{}({}) AS {}", function.name, list(args), self.column);
            }
            WindowFunction::Builtin { function, args } => write!(f, "{}({})", function.name, list(args))?,
            WindowFunction::Aggregate(call) => call.fmt(f)?,
        }
        write!(f, " frame({}, {}) AS {}", self.expr.frame.start, self.expr.frame.end, self.column)
    }
}

impl Display for FrameBound {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match self {
            FrameBound::Unbounded => f.write_str("unbounded"),
            FrameBound::Rows(offset) => write!(f, "row {offset:+}"),
            FrameBound::Peers => f.write_str("peers"),
            FrameBound::Range { limit, .. } => limit.fmt(f),
        }
    }
}

impl Display for AggregateCall {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let args = if self.args.is_empty() { "*".to_owned() } else { list(&self.args) };
        write!(f, "{}({}{args})", self.function.name, if self.distinct { "distinct " } else { "" })?;
        self.filter.iter().try_for_each(|filter| write!(f, " FILTER (WHERE {filter})"))
    }
}

impl Display for SortKey {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let direction = if self.descending { "DESC" } else { "ASC" };
        write!(f, "{} {direction} NULLS {}", self.expr, if self.nulls_first { "FIRST" } else { "LAST" })
    }
}
