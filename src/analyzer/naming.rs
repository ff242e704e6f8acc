//! The names that Spark gives to columns without an alias, such as `(a + 1)` and `count(1)`.

use std::fmt::{self, Display, Formatter};

use crate::plan::unresolved::{Call, Expr, ExprKind, Name, SortKey};
use crate::plan::{Comparison, list};
use crate::types::{Scalar, Type};

/// The name of the column, field or alias that an expression is, if it is one.
pub(super) fn given_name(expr: &Expr) -> Option<String> {
    match &expr.kind {
        ExprKind::Name(Name::Parts(names)) | ExprKind::Alias { names, .. } => names.last().cloned(),
        ExprKind::Resolved(column) => Some(column.name.to_string()),
        ExprKind::Call(call) if call.name.is_any(super::implicit::TIME_WINDOWS) => {
            Some(call.name.to_string().to_lowercase())
        }
        _ => None,
    }
}

pub(super) fn column_name(expr: &Expr) -> String {
    let mut uncast = expr;
    while let ExprKind::Cast { expr, .. } = &uncast.kind {
        uncast = expr;
    }
    given_name(uncast).unwrap_or_else(|| Shown(expr).to_string())
}

struct Shown<'a, T>(&'a T);

fn all<'a>(exprs: impl IntoIterator<Item = &'a Expr>) -> String {
    list(exprs.into_iter().map(Shown))
}

impl Display for Shown<'_, Expr> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match &self.0.kind {
            ExprKind::Name(Name::Parts(parts)) => f.write_str(parts.last().map_or("", String::as_str)),
            ExprKind::Resolved(column) => f.write_str(&column.name),
            ExprKind::Literal(value) => Shown(value).fmt(f),
            ExprKind::TypedLiteral { ty, text } => write!(f, "{} '{text}'", upper(ty)),
            ExprKind::Alias { expr, names } => write!(f, "{} AS {}", Shown(&**expr), list(names)),
            ExprKind::Call(call) => Shown(&**call).fmt(f),
            ExprKind::Cast { expr, to, null_on_failure } => {
                write!(f, "{}CAST({} AS {})", if *null_on_failure { "TRY_" } else { "" }, Shown(&**expr), upper(to))
            }
            ExprKind::Compare { op: Comparison::NotEq, left, right } => {
                write!(f, "(NOT ({} = {}))", Shown(&**left), Shown(&**right))
            }
            ExprKind::Compare { op, left, right } => write!(f, "({} {op} {})", Shown(&**left), Shown(&**right)),
            ExprKind::And(operands) => chain(f, operands, "AND"),
            ExprKind::Or(operands) => chain(f, operands, "OR"),
            ExprKind::Not(operand) => match &operand.kind {
                ExprKind::IsNull(value) => write!(f, "({} IS NOT NULL)", Shown(&**value)),
                _ => write!(f, "(NOT {})", Shown(&**operand)),
            },
            ExprKind::IsNull(value) => write!(f, "({} IS NULL)", Shown(&**value)),
            ExprKind::Between { .. } => write!(f, "between({})", all(self.0.children())),
            ExprKind::InList { value, list } => write!(f, "({} IN ({}))", Shown(&**value), all(list)),
            ExprKind::Case { operand, branches, otherwise } => {
                f.write_str("CASE")?;
                for (when, then) in branches {
                    match operand {
                        Some(operand) => write!(f, " WHEN ({} = {})", Shown(&**operand), Shown(when))?,
                        None => write!(f, " WHEN {}", Shown(when))?,
                    }
                    write!(f, " THEN {}", Shown(then))?;
                }
                otherwise.iter().try_for_each(|result| write!(f, " ELSE {}", Shown(&**result)))?;
                f.write_str(" END")
            }
            ExprKind::Extract { value, key } => write!(f, "{}[{}]", Shown(&**value), Shown(&**key)),
            ExprKind::Lambda { parameters, body } => {
                write!(f, "lambdafunction({}, {})", Shown(&**body), list(parameters))
            }
            ExprKind::ScalarSubquery(_) => f.write_str("scalarsubquery()"),
            ExprKind::Exists(_) => f.write_str("exists()"),
            ExprKind::InSubquery { values, .. } => write!(f, "({} IN (listquery()))", all(values)),
            ExprKind::Name(_) | ExprKind::Star { .. } | ExprKind::Parameter(_) => self.0.fmt(f),
        }
    }
}

fn chain(f: &mut Formatter<'_>, operands: &[Expr], word: &str) -> fmt::Result {
    let Some((first, rest)) = operands.split_first() else { return Ok(()) };
    write!(f, "{}{}", "(".repeat(rest.len()), Shown(first))?;
    rest.iter().try_for_each(|operand| write!(f, " {word} {})", Shown(operand)))
}

fn upper(ty: &Type) -> String {
    ty.to_string().to_uppercase()
}

impl Display for Shown<'_, Scalar> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match self.0.as_str() {
            Some(text) => f.write_str(text),
            None => self.0.fmt(f),
        }
    }
}

impl Display for Shown<'_, SortKey> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let SortKey { expr, descending, nulls_first } = self.0;
        let (direction, nulls) =
            (if *descending { "DESC" } else { "ASC" }, if *nulls_first { "FIRST" } else { "LAST" });
        write!(f, "{} {direction} NULLS {nulls}", Shown(expr))
    }
}

impl Display for Shown<'_, Call> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let call = self.0;
        let name = call.name.to_string().to_lowercase();
        match (name.as_str(), &call.args[..]) {
            ("negative", [operand]) => write!(f, "(- {})", Shown(operand))?,
            ("positive", [operand]) => write!(f, "(+ {})", Shown(operand))?,
            ("~", [operand]) => write!(f, "~{}", Shown(operand))?,
            ("like", [left, right]) => write!(f, "{} LIKE {}", Shown(left), Shown(right))?,
            ("count", [Expr { kind: ExprKind::Star { .. }, .. }]) if !call.distinct => f.write_str("count(1)")?,
            ("if", args) => write!(f, "(IF({}))", all(args))?,
            ("extract", [field, source]) => write!(f, "extract({} FROM {})", Shown(field), Shown(source))?,
            (_, [left, right]) if name == "div" || !name.contains(char::is_alphabetic) => {
                write!(f, "({} {name} {})", Shown(left), Shown(right))?;
            }
            (_, args) => {
                let args = all(args.iter().chain(call.named_args.iter().map(|(_, value)| value)));
                write!(f, "{name}({}{args})", if call.distinct { "DISTINCT " } else { "" })?;
            }
        }
        if !call.within_group.is_empty() {
            write!(f, " WITHIN GROUP (ORDER BY {})", list(call.within_group.iter().map(Shown)))?;
        }
        call.filter.iter().try_for_each(|filter| write!(f, " FILTER (WHERE {})", Shown(filter)))?;
        let Some(over) = &call.over else { return Ok(()) };
        let partition = (!over.partition.is_empty()).then(|| format!("PARTITION BY {}", all(&over.partition)));
        let order = (!over.order.is_empty()).then(|| format!("ORDER BY {}", list(over.order.iter().map(Shown))));
        let frame = over.frame.as_ref().map(|frame| {
            format!("{} BETWEEN {} AND {}", if frame.is_range { "RANGE" } else { "ROWS" }, frame.start, frame.end)
        });
        let parts: Vec<String> = [over.name.clone(), partition, order, frame].into_iter().flatten().collect();
        write!(f, " OVER ({})", parts.join(" "))
    }
}
