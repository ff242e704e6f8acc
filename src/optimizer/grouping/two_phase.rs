//! Computes aggregates in two steps: over small groups of rows, and then over the results of those groups.

use crate::analyzer::bind;
use crate::error::Result;
use crate::optimizer::columns::{extend, fresh, when};
use crate::optimizer::driver::Env;
use crate::plan::{AggregateCall, Column, Comparison, Expr, Named, Plan};
use crate::types::{MAX_PRECISION, Type};

/// Dividing a DECIMAL of this precision by a count gives four more fractional digits, as `avg` does.
const AVERAGE_PRECISION: u8 = 34;
/// Holds any BIGINT, and its sums do not overflow.
const WIDE_BIGINT: Type = Type::Decimal(20, 0);

type IsLate<'a> = &'a dyn Fn(&Expr) -> bool;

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
    /// `None` unless every call can be split.
    pub fn of(calls: &[Named<AggregateCall>], env: &Env) -> Result<Option<TwoPhase>> {
        TwoPhase::new(calls, None, env)
    }

    /// For steps with a join between them, which may drop a group. Its partial results must then not fail. A FILTER for
    /// which `is_late` holds applies to the partial results.
    pub fn across_join(calls: &[Named<AggregateCall>], is_late: IsLate, env: &Env) -> Result<Option<TwoPhase>> {
        TwoPhase::new(calls, Some(is_late), env)
    }

    fn new(calls: &[Named<AggregateCall>], join: Option<IsLate>, env: &Env) -> Result<Option<TwoPhase>> {
        let mut phases = TwoPhase::default();
        for Named { column, expr: call } in calls {
            if call.distinct || !call.exprs().into_iter().all(Expr::is_deterministic) {
                return Ok(None);
            }
            let (early_filter, late_filter) = match (&call.filter, join) {
                (Some(filter), Some(is_late)) if is_late(filter) => (None, call.filter.clone()),
                _ => (call.filter.clone(), None),
            };
            let mut steps = Steps { phases: &mut phases, column, early_filter, late_filter, env };
            let Some(result) = steps.split(call, join.is_some())? else { return Ok(None) };
            phases.results.push(Named { column: column.clone(), expr: bind::cast(result, &column.ty, env.context)? });
        }
        Ok(Some(phases))
    }

    /// The second step, over a plan that has the columns of `partials`.
    pub fn finish(self, input: Plan, keys: Vec<Named>) -> Plan {
        extend(input.aggregate(keys, self.totals), self.results)
    }
}

/// Adds the steps of one call.
struct Steps<'a> {
    phases: &'a mut TwoPhase,
    column: &'a Column,
    early_filter: Option<Expr>,
    late_filter: Option<Expr>,
    env: &'a Env<'a>,
}

impl Steps<'_> {
    fn partial(&mut self, name: &str, args: Vec<Expr>) -> Result<Expr> {
        let call =
            AggregateCall { filter: self.early_filter.clone(), ..bind::aggregate(name, args, self.env.context)? };
        Ok(add(&mut self.phases.partials, self.column, call, self.env))
    }

    fn total(&mut self, name: &str, partial: Expr) -> Result<Expr> {
        let call = bind::aggregate(name, vec![partial], self.env.context)?;
        let call = AggregateCall { filter: self.late_filter.clone(), ..call };
        Ok(add(&mut self.phases.totals, self.column, call, self.env))
    }

    fn both(&mut self, first: &str, args: Vec<Expr>, second: &str) -> Result<Expr> {
        let partial = self.partial(first, args)?;
        self.total(second, partial)
    }

    fn split(&mut self, call: &AggregateCall, may_drop_groups: bool) -> Result<Option<Expr>> {
        let (args, context) = (call.args.clone(), self.env.context);
        Ok(Some(match &*call.function.name {
            "sum" if may_drop_groups => return self.sum_without_early_failure(&args[0]),
            name @ ("sum" | "min" | "max" | "bool_and" | "bool_or" | "bit_and" | "bit_or" | "bit_xor") => {
                self.both(name, args, name)?
            }
            "count" => Expr::Coalesce(vec![self.both("count", args, "sum")?, Expr::literal(0i64)]),
            "avg" => {
                let (addend, dividend) = match *args[0].ty() {
                    Type::Decimal(precision, scale @ 2..) if precision + 10 <= AVERAGE_PRECISION => {
                        (args[0].clone(), Type::Decimal(AVERAGE_PRECISION, scale))
                    }
                    Type::TinyInt | Type::SmallInt | Type::Int | Type::Double => (args[0].clone(), Type::Double),
                    Type::BigInt => (bind::cast(args[0].clone(), &WIDE_BIGINT, context)?, Type::Double),
                    _ => return Ok(None),
                };
                let sum = bind::cast(self.both("sum", vec![addend], "sum")?, &dividend, context)?;
                let count = self.both("count", args, "sum")?;
                let divisor = when(count.clone().compare(Comparison::Gt, Expr::literal(0i64)), count);
                bind::scalar("/", vec![sum, divisor], context)?
            }
            _ => return Ok(None),
        }))
    }

    /// A sum that has nine digits to spare is taken never to overflow.
    fn sum_without_early_failure(&mut self, value: &Expr) -> Result<Option<Expr>> {
        let context = self.env.context;
        let overflow = |ty: &Type| {
            bind::cast(bind::scalar("+", vec![Expr::literal(i64::MAX), Expr::literal(1i64)], context)?, ty, context)
        };
        let overflow_if = |test: Expr, value: Expr| -> Result<Expr> {
            Ok(Expr::Case { branches: vec![(test, overflow(value.ty())?)], otherwise: Box::new(value) })
        };
        Ok(Some(match *value.ty() {
            Type::BigInt => {
                let total = self.both("sum", vec![bind::cast(value.clone(), &WIDE_BIGINT, context)?], "sum")?;
                let beyond = |op, limit: i64| bind::compare(op, total.clone(), Expr::literal(limit), context);
                let is_outside = Expr::Or(vec![beyond(Comparison::Lt, i64::MIN)?, beyond(Comparison::Gt, i64::MAX)?]);
                overflow_if(is_outside, bind::cast(total, &Type::BigInt, context)?)?
            }
            Type::Decimal(precision, _) if precision + 9 > MAX_PRECISION => {
                let (sum, count) =
                    (self.partial("try_sum", vec![value.clone()])?, self.partial("count", vec![value.clone()])?);
                let is_lost =
                    vec![Expr::IsNull(Box::new(sum.clone())), count.compare(Comparison::Gt, Expr::literal(0i64))];
                self.total("sum", overflow_if(Expr::And(is_lost), sum)?)?
            }
            Type::YearMonth(..) | Type::DayTime(..) => return Ok(None),
            _ => self.both("sum", vec![value.clone()], "sum")?,
        }))
    }
}

/// The column of a call in the list, to which it is added if it is new.
pub fn add(list: &mut Vec<Named<AggregateCall>>, original: &Column, call: AggregateCall, env: &Env) -> Expr {
    if let Some(existing) = list.iter().find(|named| named.expr == call) {
        return existing.column.clone().into();
    }
    let column = Column { ty: call.function.ty.clone(), ..fresh(original, env.ids) };
    list.push(Named { column: column.clone(), expr: call });
    column.into()
}
