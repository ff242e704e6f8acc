//! Computes aggregates in two steps: over small groups of rows, and then over the results of those groups.

use crate::analyzer::bind;
use crate::error::Result;
use crate::optimizer::columns::{extend, fresh, when};
use crate::optimizer::driver::Env;
use crate::plan::{AggregateCall, Column, Comparison, Expr, Named, Plan};
use crate::types::Type;

/// Dividing a DECIMAL of this precision by a count gives four more fractional digits, as `avg` does.
const AVERAGE_PRECISION: u8 = 34;

#[derive(Default)]
pub struct TwoPhase {
    /// Over the original rows.
    pub partials: Vec<Named<AggregateCall>>,
    /// Over `partials`.
    pub totals: Vec<Named<AggregateCall>>,
    /// The original columns, from `totals`.
    pub results: Vec<Named>,
}

impl TwoPhase {
    /// `None` unless every call can be split. A FILTER for which `is_late` holds applies to the partial results.
    pub fn of(calls: &[Named<AggregateCall>], is_late: &dyn Fn(&Expr) -> bool, env: &Env) -> Result<Option<TwoPhase>> {
        let mut phases = TwoPhase::default();
        for Named { column, expr: call } in calls {
            if call.distinct || !call.exprs().into_iter().all(Expr::is_deterministic) {
                return Ok(None);
            }
            let Some(result) = phases.split(column, call, call.filter.as_ref().is_some_and(is_late), env)? else {
                return Ok(None);
            };
            phases.results.push(Named { column: column.clone(), expr: bind::cast(result, &column.ty, env.context)? });
        }
        Ok(Some(phases))
    }

    /// The second step, over a plan that has the columns of `partials`.
    pub fn finish(self, input: Plan, keys: Vec<Named>) -> Plan {
        extend(input.aggregate(keys, self.totals), self.results)
    }

    fn split(&mut self, column: &Column, call: &AggregateCall, late: bool, env: &Env) -> Result<Option<Expr>> {
        let mut step = |first: &str, args: Vec<Expr>, second: &str| -> Result<Expr> {
            let (early_filter, late_filter) =
                if late { (None, call.filter.clone()) } else { (call.filter.clone(), None) };
            let partial = AggregateCall { filter: early_filter, ..bind::aggregate(first, args, env.context)? };
            let partial = add(&mut self.partials, column, partial, env);
            let total = AggregateCall { filter: late_filter, ..bind::aggregate(second, vec![partial], env.context)? };
            Ok(add(&mut self.totals, column, total, env))
        };
        let args = call.args.clone();
        Ok(Some(match &*call.function.name {
            name @ ("sum" | "min" | "max" | "bool_and" | "bool_or" | "bit_and" | "bit_or" | "bit_xor") => {
                step(name, args, name)?
            }
            "count" => Expr::Coalesce(vec![step("count", args, "sum")?, Expr::literal(0i64)]),
            "avg" => {
                let dividend = match *args[0].ty() {
                    Type::Decimal(precision, scale @ 2..) if precision + 10 <= AVERAGE_PRECISION => {
                        Type::Decimal(AVERAGE_PRECISION, scale)
                    }
                    Type::TinyInt | Type::SmallInt | Type::Int | Type::Double => Type::Double,
                    _ => return Ok(None),
                };
                let sum = bind::cast(step("sum", args.clone(), "sum")?, &dividend, env.context)?;
                let count = step("count", args, "sum")?;
                let divisor = when(count.clone().compare(Comparison::Gt, Expr::literal(0i64)), count);
                bind::scalar("/", vec![sum, divisor], env.context)?
            }
            _ => return Ok(None),
        }))
    }
}

/// The column of a call in the list, to which it is added if it is new.
fn add(list: &mut Vec<Named<AggregateCall>>, original: &Column, call: AggregateCall, env: &Env) -> Expr {
    if let Some(existing) = list.iter().find(|named| named.expr == call) {
        return existing.column.clone().into();
    }
    let column = Column { ty: call.function.ty.clone(), ..fresh(original, env.ids) };
    list.push(Named { column: column.clone(), expr: call });
    column.into()
}
