//! Spares an aggregate the calls whose results are known, or follow from those of others.

use super::two_phase::add;
use crate::analyzer::bind;
use crate::error::Result;
use crate::optimizer::columns::{extend, is_not_null, when};
use crate::optimizer::driver::{Env, Rule};
use crate::plan::{AggregateCall, Expr, Named, Plan, Scan};
use crate::types::Type;

/// The calls that take the place of shifted sums are as many.
const MIN_SHIFTED_SUMS: usize = 3;

/// Takes `min`, `max` and `count` of a whole column from what its table knows for certain.
pub const AGGREGATE_FROM_STATISTICS: Rule = Rule::bottom_up("AggregateFromStatistics", |plan, _| {
    let Plan::Aggregate(aggregate) = plan else { return Ok(false) };
    let (Plan::Scan(scan), []) = (&*aggregate.input, &aggregate.keys[..]) else { return Ok(false) };
    let mut known = Vec::new();
    aggregate.aggregates.retain(|Named { column, expr: call }| {
        let result = from_summary(call, scan).filter(|result| *result.ty() == column.ty);
        result.map(|expr| known.push(Named { column: column.clone(), expr })).is_none()
    });
    let changed = !known.is_empty();
    *plan = extend(plan.take(), known);
    Ok(changed)
});

fn from_summary(call: &AggregateCall, scan: &Scan) -> Option<Expr> {
    let ([Expr::Column(column)], None, []) = (&call.args[..], &call.filter, &scan.filters[..]) else { return None };
    let (field, _) = scan.columns.iter().find(|(_, own)| own == column)?;
    let summary = || scan.table.exact_summary(*field);
    Some(match &*call.function.name {
        "min" => Expr::Literal(summary().extremes?.0),
        "max" => Expr::Literal(summary().extremes?.1),
        "count" if !call.distinct => Expr::literal(i64::try_from(summary().values?).ok()?),
        _ => return None,
    })
}

/// Several sums of `x + constant` follow from `sum(x)` and `count(x)`.
pub const FACTOR_SHIFTED_SUMS: Rule = Rule::bottom_up("FactorShiftedSums", |plan, env| {
    let Plan::Aggregate(aggregate) = plan else { return Ok(false) };
    let shifts: Vec<Option<Shift>> = aggregate.aggregates.iter().map(|call| Shift::of(&call.expr)).collect();
    let is_common = |shift: &Shift| {
        shifts.iter().flatten().filter(|other| other.value == shift.value).nth(MIN_SHIFTED_SUMS - 1).is_some()
    };
    if !shifts.iter().flatten().any(is_common) {
        return Ok(false);
    }
    let (mut calls, mut results, mut factored) = (Vec::new(), Vec::new(), Vec::new());
    for (call, shift) in std::mem::take(&mut aggregate.aggregates).into_iter().zip(&shifts) {
        match shift.as_ref().filter(|shift| is_common(shift)) {
            Some(shift) => factored.push((call, shift)),
            None => calls.push(call),
        }
    }
    for (call, shift) in factored {
        results.push(Named { expr: shift.sum(&call, &mut calls, env)?, column: call.column });
    }
    aggregate.aggregates = calls;
    *plan = extend(plan.take(), results);
    Ok(true)
});

/// An integer plus a constant, both so narrow that sums of them stay far from overflowing.
struct Shift {
    value: Expr,
    amount: i32,
}

impl Shift {
    fn of(call: &AggregateCall) -> Option<Shift> {
        let ("sum", [Expr::Call { function, args }], false) = (&*call.function.name, &call.args[..], call.distinct)
        else {
            return None;
        };
        let (value, amount) = match (&*function.name, &args[..]) {
            ("+", [value, Expr::Literal(amount)] | [Expr::Literal(amount), value]) => (value, amount.as_i64()?),
            ("-", [value, Expr::Literal(amount)]) => (value, amount.as_i64()?.checked_neg()?),
            _ => return None,
        };
        let is_narrow = |expr: &Expr| expr.ty().is_integer() && *expr.ty() != Type::BigInt;
        let is_narrow = is_narrow(value) || matches!(value, Expr::Cast { input, .. } if is_narrow(input));
        let is_deterministic = call.exprs().into_iter().all(Expr::is_deterministic);
        let amount = i32::try_from(amount).ok().filter(|_| is_narrow && value.ty().is_integer() && is_deterministic)?;
        Some(Shift { value: value.clone(), amount })
    }

    /// The sum, from calls that it adds to `calls`.
    fn sum(&self, original: &Named<AggregateCall>, calls: &mut Vec<Named<AggregateCall>>, env: &Env) -> Result<Expr> {
        let mut call = |name: &str| -> Result<Expr> {
            let call = bind::aggregate(name, vec![self.value.clone()], env.context)?;
            Ok(add(calls, &original.column, AggregateCall { filter: original.expr.filter.clone(), ..call }, env))
        };
        // Shifting the extreme value fails if shifting any would.
        let (extreme, mut shifted) =
            (call(if self.amount < 0 { "min" } else { "max" })?, original.expr.args[0].clone());
        shifted.children_mut().into_iter().filter(|operand| **operand == self.value).for_each(|x| *x = extreme.clone());
        let total_shift = bind::scalar("*", vec![call("count")?, Expr::literal(i64::from(self.amount))], env.context)?;
        Ok(when(is_not_null(shifted), bind::scalar("+", vec![call("sum")?, total_shift], env.context)?))
    }
}
