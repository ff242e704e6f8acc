//! Columns, literals and every built-in function, for use with DataFrames.
//!
//! Among the arguments a string names a column, so a string value needs [`lit`]. Each function here takes the required
//! arguments of its SQL namesake; [`Column::arg`] adds the optional ones.
//!
//! ```
//! use zeolite::dsl::{col, concat, lit, round, sqrt};
//!
//! let root = round(sqrt("id")).arg(2);
//! let labels = zeolite::Session::new().range(2..3)?.select([concat([lit("√2 = "), root]).alias("label")])?;
//! assert_eq!(labels.filter(col("label").eq("√2 = 1.41"))?.count()?, 1);
//! # Ok::<(), zeolite::Error>(())
//! ```

macro_rules! functions {
    ($($name:ident($($arg:ident),* $(; $rest:ident)?))*) => {$(
        #[doc = concat!("SQL's `", stringify!($name), "`, which `DESCRIBE FUNCTION` and `docs/functions.md` explain.")]
        pub fn $name($($arg: impl Into<Column>,)* $($rest: impl IntoIterator<Item = impl Into<Column>>)?) -> Column {
            let args = [$($arg.into()),*].into_iter()$(.chain(columns($rest)))?;
            Column::call(stringify!($name).trim_start_matches("r#"), args.collect())
        }
    )*};
}

mod builtin;

use std::sync::atomic::{AtomicU64, Ordering};

pub use builtin::*;

use super::column::{Column, Operand, columns};
use crate::plan::unresolved::{Call, ExprKind, Name};
use crate::sql;
use crate::types::{Scalar, Type};

/// The column of this name, such as `price`, `orders.price`, `point.x` or `*`.
pub fn col(name: &str) -> Column {
    Column::named(name)
}

/// The same value in every row.
pub fn lit(value: impl Into<Scalar>) -> Column {
    value.into().into_column()
}

/// The NULL of no particular type.
pub fn null() -> Column {
    lit(Scalar::null(Type::Null))
}

/// An expression written in SQL, such as `price * (1 - discount) AS net`.
pub fn expr(sql: &str) -> Column {
    Column::parse(sql)
}

/// Begins a CASE, which [`Column::when`] and [`Column::otherwise`] continue.
pub fn when(condition: Column, value: impl Operand) -> Column {
    Column::leaf(ExprKind::Case { operand: None, branches: Vec::new(), otherwise: None }).when(condition, value)
}

/// Calls any function by name: a built-in one, one defined in SQL, or one that the program registered.
pub fn call_function(name: &str, args: impl IntoIterator<Item = impl Into<Column>>) -> Column {
    Column::over_all(columns(args), |args| {
        Ok(ExprKind::Call(Box::new(Call { name: Name::Parts(sql::parse_name(name)?), ..Call::new("", args) })))
    })
}

/// Counts the values that are not NULL; `count("*")` counts rows.
pub fn count(value: impl Into<Column>) -> Column {
    Column::call("count", vec![value.into()])
}

/// Counts the distinct combinations of values in which none is NULL.
pub fn count_distinct(values: impl IntoIterator<Item = impl Into<Column>>) -> Column {
    Column::call("count", columns(values)).distinct()
}

/// A function of `N` parameters, for `transform`, `filter`, `aggregate` and their kin.
///
/// ```
/// use zeolite::dsl::{array, lambda, lit, transform};
///
/// let doubled = transform(array([lit(1), lit(2)]), lambda(|[x]| x * 2));
/// zeolite::Session::new().range(0..1)?.select([doubled])?.show()?;
/// # Ok::<(), zeolite::Error>(())
/// ```
pub fn lambda<const N: usize>(body: impl FnOnce([Column; N]) -> Column) -> Column {
    // Each parameter has a name of its own, so that an inner lambda hides none of an outer one's.
    static NEXT: AtomicU64 = AtomicU64::new(0);
    let parameters: [String; N] = std::array::from_fn(|_| format!("x_{}", NEXT.fetch_add(1, Ordering::Relaxed)));
    let body = body(parameters.each_ref().map(|name| col(name)));
    Column::over_all(vec![body], |mut body| {
        Ok(ExprKind::Lambda { parameters: parameters.into(), body: Box::new(body.remove(0)) })
    })
}
