//! Expressions for DataFrames.

use std::{fmt, ops};

use super::Window;
use super::stack::guarded;
use crate::error::{Result, error};
use crate::plan::Comparison;
use crate::plan::unresolved::{Call, Expr, ExprKind, MAX_DEPTH, Name, SortKey, too_deep};
use crate::sql;
use crate::types::{Scalar, Type};

/// An expression over the columns of a DataFrame. Building one never fails: a fault in it is reported by the DataFrame
/// call that takes it.
///
/// Where a method or an operator takes an [`Operand`], a string is a value. Where it takes `impl Into<Column>`, a
/// string is the name of a column.
///
/// ```
/// use zeolite::dsl::col;
///
/// let multiples = (col("id") % 3).eq(0) & !col("id").isin([0, 9]);
/// assert_eq!(zeolite::Session::new().range(0..10)?.filter(multiples)?.count()?, 2);
/// # Ok::<(), zeolite::Error>(())
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct Column {
    expr: Result<Expr>,
    /// How many levels `expr` has.
    height: usize,
    descending: bool,
    nulls_first: bool,
}

/// A [`Column`], or a plain value that stands for a literal.
pub trait Operand {
    /// The column, or the literal.
    fn into_column(self) -> Column;
}

impl Column {
    pub(super) fn leaf(kind: ExprKind) -> Column {
        Column::new(Ok(kind.into()), 1)
    }

    fn new(expr: Result<Expr>, height: usize) -> Column {
        let expr = if height > MAX_DEPTH { Err(too_deep()) } else { expr };
        Column { expr, height, descending: false, nulls_first: true }
    }

    pub(super) fn failed(error: crate::Error) -> Column {
        Column::new(Err(error), 1)
    }

    pub(super) fn parse(text: &str) -> Column {
        fn height(expr: &Expr) -> usize {
            1 + expr.children().into_iter().map(height).max().unwrap_or(0)
        }
        guarded(|| sql::parse_expr(text).map(|expr| (height(&expr), expr)))
            .map_or_else(Column::failed, |(height, expr)| Column::new(Ok(expr), height))
    }

    /// As in Spark, dots separate the parts of a name, and only a part that holds one needs backticks.
    pub(super) fn named(name: &str) -> Column {
        let parts = |name: &str| match name.contains('`') {
            true => sql::parse_name(name),
            false => Ok(name.split('.').map(str::to_owned).collect()),
        };
        let kind = match name.strip_suffix(".*") {
            _ if name == "*" => Ok(ExprKind::Star { qualifier: Vec::new(), except: Vec::new() }),
            Some(qualifier) => parts(qualifier).map(|qualifier| ExprKind::Star { qualifier, except: Vec::new() }),
            None => parts(name).map(|parts| ExprKind::Name(Name::Parts(parts))),
        };
        kind.map_or_else(Column::failed, Column::leaf)
    }

    /// A node over any number of columns.
    pub(super) fn over_all(children: Vec<Column>, node: impl FnOnce(Vec<Expr>) -> Result<ExprKind>) -> Column {
        let height = 1 + children.iter().map(|child| child.height).max().unwrap_or(0);
        Column::new(exprs(children).and_then(node).map(Expr::from), height)
    }

    pub(super) fn call(name: &str, args: Vec<Column>) -> Column {
        Column::over_all(args, |args| Ok(ExprKind::call(name, args)))
    }

    fn wrap(self, node: impl FnOnce(Box<Expr>) -> ExprKind) -> Column {
        Column::new(self.expr.map(|expr| node(Box::new(expr)).into()), self.height + 1)
    }

    fn pair(self, other: impl Operand, node: impl FnOnce(Expr, Expr) -> Result<ExprKind>) -> Column {
        let other = other.into_column();
        let expr = self.expr.and_then(|left| node(left, other.expr?));
        Column::new(expr.map(Expr::from), 1 + self.height.max(other.height))
    }

    fn compare(self, op: Comparison, other: impl Operand) -> Column {
        self.pair(other, |left, right| Ok(ExprKind::compare(op, left, right)))
    }

    /// AND or OR, adding to a chain of the same kind so that a long one stays flat.
    fn chain(mut self, other: Column, is_and: bool) -> Column {
        match (&mut self.expr, other.expr) {
            (Ok(Expr { kind: ExprKind::And(all), .. }), Ok(next)) if is_and => all.push(next),
            (Ok(Expr { kind: ExprKind::Or(all), .. }), Ok(next)) if !is_and => all.push(next),
            (_, expr) => {
                let node = if is_and { ExprKind::And } else { ExprKind::Or };
                return Column::over_all(vec![self, Column { expr, ..other }], |both| Ok(node(both)));
            }
        }
        Column::new(self.expr, self.height.max(other.height + 1))
    }

    /// Adds a clause to a function call.
    pub(super) fn with_clause(
        self,
        clause: &str,
        parts_height: usize,
        add: impl FnOnce(&mut Call) -> Result<()>,
    ) -> Column {
        let expr = self.expr.and_then(|mut expr| match &mut expr.kind {
            ExprKind::Call(call) => add(call).map(|()| expr),
            _ => Err(error!(UNSUPPORTED_EXPR_FOR_OPERATOR, "`{clause}` must follow a function, not {expr}")),
        });
        Column::new(expr, self.height.max(parts_height + 1))
    }

    pub(super) fn height(&self) -> usize {
        self.height
    }

    pub(super) fn into_expr(self) -> Result<Expr> {
        self.expr
    }

    pub(super) fn into_sort_key(self) -> Result<SortKey> {
        Ok(SortKey { expr: self.expr?, descending: self.descending, nulls_first: self.nulls_first })
    }

    /// Names the column.
    pub fn alias(self, name: &str) -> Column {
        self.aliases([name])
    }

    /// Names the columns of a generator, such as the key and value that `explode` makes of a map.
    pub fn aliases<'a>(self, names: impl IntoIterator<Item = &'a str>) -> Column {
        let names = names.into_iter().map(str::to_owned).collect();
        self.wrap(|expr| ExprKind::Alias { expr: Box::new(expr.without_alias()), names })
    }

    /// Converts to another type; a value that does not fit is an error.
    pub fn cast(self, to: Type) -> Column {
        self.wrap(|expr| ExprKind::Cast { expr, to, null_on_failure: false })
    }

    /// Converts to another type; a value that does not fit becomes NULL.
    pub fn try_cast(self, to: Type) -> Column {
        self.wrap(|expr| ExprKind::Cast { expr, to, null_on_failure: true })
    }

    /// Whether the value is NULL.
    pub fn is_null(self) -> Column {
        self.wrap(ExprKind::IsNull)
    }

    /// Whether the value is not NULL.
    pub fn is_not_null(self) -> Column {
        !self.is_null()
    }

    /// Whether the value is NaN.
    pub fn is_nan(self) -> Column {
        Column::call("isnan", vec![self])
    }

    /// Whether the value lies from `low` to `high`, both included.
    pub fn between(self, low: impl Operand, high: impl Operand) -> Column {
        Column::over_all(vec![self, low.into_column(), high.into_column()], |mut parts| {
            let mut next = || Box::new(parts.remove(0));
            Ok(ExprKind::Between { value: next(), low: next(), high: next() })
        })
    }

    /// Whether the value equals one of these.
    pub fn isin(self, values: impl IntoIterator<Item = impl Operand>) -> Column {
        let all = [self].into_iter().chain(values.into_iter().map(Operand::into_column)).collect();
        Column::over_all(all, |mut list| match Box::new(list.remove(0)) {
            _ if list.is_empty() => Ok(ExprKind::Literal(false.into())),
            value => Ok(ExprKind::InList { value, list }),
        })
    }

    /// The `length` characters from position `start`, which counts from 1.
    pub fn substr(self, start: impl Operand, length: impl Operand) -> Column {
        Column::call("substring", vec![self, start.into_column(), length.into_column()])
    }

    /// The element of an array, counting from 0, or the value of a map.
    pub fn get_item(self, key: impl Operand) -> Column {
        self.pair(key, |value, key| Ok(ExprKind::Extract { value: Box::new(value), key: Box::new(key) }))
    }

    /// A field of a struct.
    pub fn get_field(self, name: &str) -> Column {
        self.get_item(name)
    }

    /// Adds a branch to what [`when`](crate::dsl::when) began.
    pub fn when(self, condition: Column, value: impl Operand) -> Column {
        let value = value.into_column();
        self.with_case(condition.height.max(value.height), |branches, _| {
            branches.push((condition.expr?, value.expr?));
            Ok(())
        })
    }

    /// Gives what [`when`](crate::dsl::when) began its value for rows that match no branch.
    pub fn otherwise(self, value: impl Operand) -> Column {
        let value = value.into_column();
        self.with_case(value.height, |_, otherwise| value.expr.map(|value| *otherwise = Some(Box::new(value))))
    }

    fn with_case(
        self,
        parts_height: usize,
        add: impl FnOnce(&mut Vec<(Expr, Expr)>, &mut Option<Box<Expr>>) -> Result<()>,
    ) -> Column {
        let expr = self.expr.and_then(|mut expr| match &mut expr.kind {
            ExprKind::Case { operand: None, branches, otherwise: otherwise @ None } => {
                add(branches, otherwise).map(|()| expr)
            }
            _ => Err(error!(INVALID_WHEN_OTHERWISE, "`when` and `otherwise` must follow `when`, not {expr}")),
        });
        Column::new(expr, self.height.max(parts_height + 1))
    }

    /// Computes an aggregate or a window function over a window.
    pub fn over(self, window: &Window) -> Column {
        self.with_clause("over", window.height(), |call| window.to_spec().map(|spec| call.over = Some(spec)))
    }

    /// Gives a function its next optional argument, as in `round("price").arg(2)`.
    pub fn arg(self, value: impl Operand) -> Column {
        let value = value.into_column();
        self.with_clause("arg", value.height, |call| value.expr.map(|value| call.args.push(value)))
    }

    /// Makes an aggregate count each distinct value once.
    pub fn distinct(self) -> Column {
        self.with_clause("distinct", 0, |call| {
            call.distinct = true;
            Ok(())
        })
    }

    /// Makes an aggregate see only the rows for which `condition` holds.
    pub fn filter(self, condition: Column) -> Column {
        self.with_clause("filter", condition.height, |call| condition.expr.map(|test| call.filter = Some(test)))
    }

    /// Makes `first`, `last`, `lag`, `lead` or `nth_value` pass over NULLs.
    pub fn ignore_nulls(self) -> Column {
        self.with_clause("ignore_nulls", 0, |call| {
            call.ignore_nulls = Some(true);
            Ok(())
        })
    }

    /// Gives an aggregate such as `percentile_cont` or `listagg` its order.
    pub fn within_group(self, order: impl IntoIterator<Item = impl Into<Column>>) -> Column {
        let order = columns(order);
        let height = order.iter().map(Column::height).max().unwrap_or(0);
        self.with_clause("within_group", height, |call| sort_keys(order).map(|keys| call.within_group = keys))
    }
}

pub(super) fn columns(all: impl IntoIterator<Item = impl Into<Column>>) -> Vec<Column> {
    all.into_iter().map(Into::into).collect()
}

pub(super) fn exprs(all: impl IntoIterator<Item = impl Into<Column>>) -> Result<Vec<Expr>> {
    columns(all).into_iter().map(Column::into_expr).collect()
}

pub(super) fn sort_keys(all: impl IntoIterator<Item = impl Into<Column>>) -> Result<Vec<SortKey>> {
    columns(all).into_iter().map(Column::into_sort_key).collect()
}

macro_rules! methods {
    (comparisons: $($name:ident $op:ident $doc:literal),*) => {$(
        #[doc = $doc]
        pub fn $name(self, other: impl Operand) -> Column {
            self.compare(Comparison::$op, other)
        }
    )*};
    (calls: $($name:ident $function:literal $doc:literal),*) => {$(
        #[doc = $doc]
        pub fn $name(self, other: impl Operand) -> Column {
            Column::call($function, vec![self, other.into_column()])
        }
    )*};
    (orders: $($name:ident $descending:literal $nulls_first:literal $doc:literal),*) => {$(
        #[doc = $doc]
        pub fn $name(self) -> Column {
            Column { descending: $descending, nulls_first: $nulls_first, ..self }
        }
    )*};
}

impl Column {
    methods!(comparisons:
        eq Eq "SQL's `=`.",
        ne NotEq "SQL's `<>`.",
        lt Lt "SQL's `<`.",
        le LtEq "SQL's `<=`.",
        gt Gt "SQL's `>`.",
        ge GtEq "SQL's `>=`.",
        eq_null_safe NullSafeEq "SQL's `<=>`, for which NULL equals NULL."
    );
    methods!(calls:
        like "like" "Whether the string matches a pattern of `%` and `_`.",
        ilike "ilike" "As `like`, in any case.",
        rlike "rlike" "Whether a Java regular expression matches a part of the string.",
        contains "contains" "Whether the string holds another.",
        starts_with "startswith" "Whether the string starts with another.",
        ends_with "endswith" "Whether the string ends with another.",
        bitwise_and "&" "The bits that both integers have.",
        bitwise_or "|" "The bits that either integer has.",
        bitwise_xor "^" "The bits that only one of the integers has."
    );
    methods!(orders:
        asc false true "Sorts upwards, with NULLs first.",
        asc_nulls_first false true "The same as `asc`.",
        asc_nulls_last false false "Sorts upwards, with NULLs last.",
        desc true false "Sorts downwards, with NULLs last.",
        desc_nulls_first true true "Sorts downwards, with NULLs first.",
        desc_nulls_last true false "The same as `desc`."
    );
}

macro_rules! operators {
    ($($operator:ident $method:ident $combine:expr;)*) => {$(
        impl<T: Operand> ops::$operator<T> for Column {
            type Output = Column;

            fn $method(self, other: T) -> Column {
                $combine(self, other.into_column())
            }
        }
    )*};
}

operators! {
    Add add |left, right| Column::call("+", vec![left, right]);
    Sub sub |left, right| Column::call("-", vec![left, right]);
    Mul mul |left, right| Column::call("*", vec![left, right]);
    Div div |left, right| Column::call("/", vec![left, right]);
    Rem rem |left, right| Column::call("%", vec![left, right]);
    BitAnd bitand |left, right| Column::chain(left, right, true);
    BitOr bitor |left, right| Column::chain(left, right, false);
}

impl ops::Not for Column {
    type Output = Column;

    fn not(self) -> Column {
        self.wrap(ExprKind::Not)
    }
}

impl ops::Neg for Column {
    type Output = Column;

    fn neg(self) -> Column {
        Column::call("negative", vec![self])
    }
}

impl Operand for Column {
    fn into_column(self) -> Column {
        self
    }
}

impl<T: Into<Scalar>> Operand for T {
    fn into_column(self) -> Column {
        Column::leaf(ExprKind::Literal(self.into()))
    }
}

/// The column of this name.
impl From<&str> for Column {
    fn from(name: &str) -> Column {
        Column::named(name)
    }
}

/// The column of this name.
impl From<&String> for Column {
    fn from(name: &String) -> Column {
        Column::named(name)
    }
}

macro_rules! literals {
    ($($native:ty),*) => {$(
        /// A literal.
        impl From<$native> for Column {
            fn from(value: $native) -> Column {
                value.into_column()
            }
        }
    )*};
}

literals!(bool, i32, i64, f64, Scalar);

impl fmt::Display for Column {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.expr {
            Ok(expr) => expr.fmt(f),
            Err(error) => error.fmt(f),
        }
    }
}
