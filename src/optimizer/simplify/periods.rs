//! Turns a test of a column's year or day into a range of its values, by which a scan can skip row groups.

use crate::config::Config;
use crate::functions::cast;
use crate::optimizer::driver::Rule;
use crate::plan::{Comparison, Expr};
use crate::types::{Scalar, Type};

const MICROS_PER_DAY: i128 = 86_400_000_000;

/// `year(d) = 2024` is `d >= DATE '2024-01-01' AND d < DATE '2025-01-01'`, and likewise `CAST(t AS DATE) = day`.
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

/// The column that `part` is a part of, its first value for which that is `constant`, and the first after those.
fn period<'a>(part: &'a Expr, constant: &Expr, config: &Config) -> Option<(&'a Expr, [Scalar; 2])> {
    let constant = constant.as_literal()?;
    let (value, days) = match part {
        Expr::Call { function, args } if &*function.name == "year" => {
            let year = constant.as_i64().filter(|year| (1..9999).contains(year))?;
            let first_day = |year: i64| {
                cast::scalar(&format!("{year:04}-01-01").into(), &Type::Date, config).ok()?.stored_integer()
            };
            (args.first()?, [first_day(year)?, first_day(year + 1)?])
        }
        Expr::Cast { to: Type::Date, .. } => (part, constant.stored_integer().map(|day| [day, day + 1])?),
        _ => return None,
    };
    let value = if let Expr::Cast { input, to: Type::Date, .. } = value { input } else { value };
    let ty = &value.as_column()?.ty;
    Some((value, [start_of(days[0], ty, config)?, start_of(days[1], ty, config)?]))
}

fn start_of(day: i128, ty: &Type, config: &Config) -> Option<Scalar> {
    let midnight = |day: i128| cast::scalar(&Scalar::integer(Type::Date, day)?, ty, config).ok();
    match ty {
        Type::Date => Scalar::integer(Type::Date, day),
        Type::Timestamp | Type::TimestampNtz => {
            // Where clocks are set back around midnight, a day can begin twice.
            let span = midnight(day + 1)?.stored_integer()? - midnight(day - 1)?.stored_integer()?;
            midnight(day).filter(|_| span == 2 * MICROS_PER_DAY)
        }
        _ => None,
    }
}
