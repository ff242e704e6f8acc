//! The conditions of a join by which its table can be searched for a range of rows.

use serde::{Deserialize, Serialize};

use super::FilterId;
use crate::plan::{Comparison, Expr};
use crate::types::{Scalar, Type};
use crate::vector::has_ordinals;

/// Every pair that matches meets it. Both sides are stored alike.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Inequality {
    pub probe: Expr,
    pub build: Expr,
    pub build_is_less: bool,
    pub slack: Slack,
    /// Under which scans know the bound that the build side puts on a column, and that column's type.
    pub filter: Option<(FilterId, Type)>,
}

/// How far the build side's value may go past the probe side's.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub enum Slack {
    /// In the least steps of the type. It is -1 for `<`.
    Steps(i64),
    /// For DOUBLE, as far as a rounded subtraction tells.
    Distance(f64),
}

/// Whether an expression reads only the probe side, or with `false` only the build side.
pub type IsFrom<'a> = &'a dyn Fn(&Expr, bool) -> bool;

/// At most two: those that fence in one value, as a BETWEEN does; else two of opposite directions; else any.
pub fn find(conditions: &[Expr], is_from: IsFrom) -> Vec<Inequality> {
    let mut all: Vec<Inequality> = conditions.iter().filter_map(|test| implied_by(test, is_from)).flatten().collect();
    let shares_columns = |a: &Expr, b: &Expr| a.columns().iter().any(|column| b.columns().contains(column));
    let pairs = (0..all.len()).flat_map(|second| (0..second).map(move |first| (first, second)));
    let best = pairs.filter(|&(a, b)| all[a].build_is_less != all[b].build_is_less).min_by_key(|&(a, b)| {
        !shares_columns(&all[a].probe, &all[b].probe) && !shares_columns(&all[a].build, &all[b].build)
    });
    if let Some((first, second)) = best {
        return vec![all[first].clone(), all[second].clone()];
    }
    all.truncate(2);
    all
}

/// From `a < b`, `a - b < constant` or `abs(a - b) < constant`.
fn implied_by(condition: &Expr, is_from: IsFrom) -> Option<Vec<Inequality>> {
    use Comparison::{Gt, GtEq, Lt, LtEq};
    let Expr::Compare { op: op @ (Lt | LtEq | Gt | GtEq), left, right } = condition else { return None };
    condition.is_deterministic().then_some(())?;
    let (is_less, strict) = (matches!(op, Lt | LtEq), i128::from(matches!(op, Lt | Gt)));
    let steps = |steps: i128| i64::try_from(steps - strict).ok().map(Slack::Steps);
    // Says that `lesser` goes past `greater` by no more than the slack.
    let below = |lesser: &Expr, greater: &Expr, slack: Slack| {
        let orders = [(greater, lesser, true), (lesser, greater, false)];
        let (probe, build, build_is_less) =
            orders.into_iter().find(|(probe, build, _)| is_from(probe, true) && is_from(build, false))?;
        (!probe.is_constant() && !build.is_constant() && !probe.ty().is_nested()).then(|| Inequality {
            probe: probe.clone(),
            build: build.clone(),
            build_is_less,
            slack,
            filter: None,
        })
    };
    let Expr::Literal(limit) = &**right else {
        return Some(vec![if is_less { below(left, right, steps(0)?) } else { below(right, left, steps(0)?) }?]);
    };
    if let Expr::Call { function, args } = &**left
        && &*function.name == "abs"
        && is_less
    {
        let (a, b) = difference(&args[0], limit)?;
        let slack = match limit.stored_integer() {
            Some(limit) => steps(limit)?,
            None => Slack::Distance(limit.as_f64().filter(|limit| limit.is_finite())?),
        };
        return Some(vec![below(&a, &b, slack)?, below(&b, &a, slack)?]);
    }
    let ((a, b), limit) = (difference(left, limit)?, limit.stored_integer()?);
    Some(vec![if is_less { below(&a, &b, steps(limit)?) } else { below(&b, &a, steps(-limit)?) }?])
}

/// The operands of a subtraction, if they can count in the same steps as `limit`.
fn difference(expr: &Expr, limit: &Scalar) -> Option<(Expr, Expr)> {
    let Expr::Call { function, args } = expr else { return None };
    let is_alike = |operand: &Expr| match (&*function.name, operand.ty(), limit.ty()) {
        ("-", Type::Decimal(_, scale), Type::Decimal(_, other)) => {
            scale == other && has_ordinals(&operand.ty().to_arrow())
        }
        ("-", own, other) => own == other && (own.is_integer() || *own == Type::Double),
        ("datediff", Type::Date, Type::Int) => true,
        _ => false,
    };
    // The subtraction goes by the clock of a time zone, so it also measures each point from a common one.
    let since_epoch = |point: &Expr| {
        matches!(point.ty(), Type::Date | Type::Timestamp | Type::TimestampNtz).then_some(())?;
        let epoch = Expr::Literal(Scalar::integer(point.ty().clone(), 0)?);
        Some(Expr::Call { function: function.clone(), args: vec![point.clone(), epoch] })
    };
    match &args[..] {
        [a, b] if is_alike(a) && is_alike(b) => Some((a.clone(), b.clone())),
        [a, b] if &*function.name == "-" && matches!(limit.ty(), Type::DayTime(..)) => {
            since_epoch(a).zip(since_epoch(b))
        }
        _ => None,
    }
}
