//! Turns a test of a column's year, month or day into a range of its values, by which a scan can skip row groups.

use crate::config::Config;
use crate::eval;
use crate::functions::cast;
use crate::optimizer::columns::Substitution;
use crate::optimizer::driver::Rule;
use crate::plan::{Comparison, Expr};
use crate::types::{Scalar, Type};

const MICROS_PER_DAY: i128 = 86_400_000_000;
const WHOLE_DAYS: &[&str] = &["year", "yyyy", "yy", "quarter", "month", "mon", "mm", "week", "day", "dd"];

/// `year(d) = 2024` is `d >= DATE '2024-01-01' AND d < DATE '2025-01-01'`, and likewise for a cast to DATE, `trunc`
/// and `date_trunc`.
pub const UNWRAP_PERIOD_IN_COMPARISON: Rule = Rule::exprs("UnwrapPeriodInComparison", |expr, env| {
    let Expr::Compare { op, left, right } = &*expr else { return Ok(false) };
    let Some((value, [start, end])) = period(left, right, &env.context.config) else { return Ok(false) };
    let test = |op: Comparison, limit: &Scalar| value.clone().compare(op, Expr::Literal(limit.clone()));
    *expr = match op {
        Comparison::Eq => Expr::And(vec![test(Comparison::GtEq, &start), test(Comparison::Lt, &end)]),
        Comparison::Lt => test(Comparison::Lt, &start),
        Comparison::LtEq => test(Comparison::Lt, &end),
        Comparison::Gt => test(Comparison::GtEq, &end),
        Comparison::GtEq => test(Comparison::GtEq, &start),
        Comparison::NotEq | Comparison::NullSafeEq => return Ok(false),
    };
    Ok(true)
});

/// The column that `part` is a part of, its first value for which that is at least `constant`, and the first for which
/// it is more.
fn period<'a>(part: &'a Expr, constant: &Expr, config: &Config) -> Option<(&'a Expr, [Scalar; 2])> {
    let constant = constant.as_literal()?;
    let is_days = |unit: &Expr| {
        let unit = unit.as_literal().and_then(Scalar::as_str);
        unit.is_some_and(|unit| WHOLE_DAYS.iter().any(|known| known.eq_ignore_ascii_case(unit)))
    };
    let (value, is_year) = match part {
        Expr::Cast { input, to: Type::Date, .. } => (&**input, false),
        Expr::Call { function, args } => match (&*function.name, &args[..]) {
            (name @ ("year" | "to_date"), [value]) => (value, name == "year"),
            ("trunc", [value, unit]) | ("date_trunc", [unit, value]) if is_days(unit) => (value, false),
            _ => return None,
        },
        _ => return None,
    };
    let is_temporal = |expr: &Expr| matches!(expr.ty(), Type::Date | Type::Timestamp | Type::TimestampNtz);
    let value = if let Expr::Cast { input, .. } = value { input } else { value };
    let column = value.as_column().filter(|_| is_temporal(value))?;
    let near = match is_year {
        true => i128::from(constant.as_i64().filter(|year| (1..9999).contains(year))? - 1970) * 146_097 / 400,
        false => cast::scalar(constant, &Type::Date, config).ok()?.stored_integer()?,
    };
    // The part is the same all day and never falls, so a search among the days around finds where it gets past.
    let first_day = |op: Comparison| {
        let is_past = |day: i128| {
            let mut at = Substitution::default();
            at.insert(column, Expr::Literal(midnight(day, &column.ty, config)?));
            eval::constant(&at.applied(part).compare(op, Expr::Literal(constant.clone()))).ok()?.as_bool()
        };
        // Most periods start on the day itself, or on the next.
        let (mut before, mut past, mut guesses) = (near - 3, near + 370, [near - 1, near, near + 1].into_iter());
        while past - before > 1 {
            let day = guesses.find(|&day| before < day && day < past).unwrap_or(before.midpoint(past));
            (before, past) = if is_past(day)? { (before, day) } else { (day, past) };
        }
        start_of(past, &column.ty, config).filter(|_| is_past(before) == Some(false) && is_past(past) == Some(true))
    };
    Some((value, [first_day(Comparison::GtEq)?, first_day(Comparison::Gt)?]))
}

fn midnight(day: i128, ty: &Type, config: &Config) -> Option<Scalar> {
    cast::scalar(&Scalar::integer(Type::Date, day)?, ty, config).ok()
}

/// `None` around a change of the clocks: where they are set back at midnight, a day begins twice.
fn start_of(day: i128, ty: &Type, config: &Config) -> Option<Scalar> {
    let stored = |day: i128| midnight(day, ty, config)?.stored_integer();
    let is_plain = *ty == Type::Date || stored(day + 1)? - stored(day - 1)? == 2 * MICROS_PER_DAY;
    midnight(day, ty, config).filter(|_| is_plain)
}
