//! Computes an aggregate over whole partitions by grouping, which needs no sort.

use crate::analyzer::renaming;
use crate::optimizer::columns::{Substitution, fresh, named, shared_scan};
use crate::optimizer::driver::{Env, Rule};
use crate::optimizer::simplify::remove_repeats;
use crate::plan::{
    AggregateCall, Branch, Column, Comparison, Expr, FrameBound, JoinKind, Named, Plan, WindowCall, WindowFunction,
    With,
};

const SHARED_NAME: &str = "partitioned";
/// Less input is as quick to sort, and smaller partitions make a table too large to gain from.
const MIN_BATCHES: f64 = 64.0;
const MIN_PARTITION_ROWS: f64 = 8.0;

/// `sum(x) OVER (PARTITION BY k)` becomes a join of the rows with their sums by `k`.
pub const WINDOW_TO_AGGREGATE: Rule =
    Rule::by_cost("WindowToAggregate", |plan, env| Ok(window_to_aggregate(plan, env)));

pub fn window_to_aggregate(plan: &mut Plan, env: &Env) -> bool {
    let Plan::Window(window) = plan else { return false };
    let Some(mut calls) = window.functions.iter().map(as_aggregate).collect::<Option<Vec<_>>>() else { return false };
    let profile = env.estimator.profile(&window.input);
    if profile.rows < env.batches(MIN_BATCHES).max(profile.groups(&window.partition) * MIN_PARTITION_ROWS)
        || !window.partition.iter().all(Expr::is_deterministic)
    {
        return false;
    }
    let (id, columns) = (env.ids.next(), window.input.output());
    let read: Vec<Column> = columns.iter().map(|column| fresh(column, env.ids)).collect();
    let to_read = Substitution::pairing(&columns, &read);
    calls.iter_mut().flat_map(|call| call.expr.exprs_mut()).for_each(|expr| to_read.apply(expr));
    remove_repeats(&mut window.partition);
    let keys: Vec<Named> = window.partition.iter().map(|key| named(to_read.applied(key), "key", env.ids)).collect();
    let same = |(own, key): (&Expr, &Named)| own.clone().compare(Comparison::NullSafeEq, key.column.clone().into());
    let conditions = window.partition.iter().zip(&keys).map(same).collect();
    let totals = shared_scan(id, SHARED_NAME, &read).aggregate(keys, calls);
    let body = Box::new(shared_scan(id, SHARED_NAME, &columns).join(JoinKind::Inner, totals, conditions));
    let mut input = window.input.take();
    renaming::renew(&mut input, env.ids);
    let definition = Box::new(Branch { columns: input.output(), plan: input });
    *plan = Plan::With(With { id, name: SHARED_NAME.to_owned(), definition, body });
    true
}

fn as_aggregate(
    Named { column, expr: WindowCall { function, frame } }: &Named<WindowCall>,
) -> Option<Named<AggregateCall>> {
    let WindowFunction::Aggregate(call) = function else { return None };
    let is_whole = frame.start == FrameBound::Unbounded && frame.end == FrameBound::Unbounded;
    (is_whole && !call.function.order_sensitive).then(|| Named { column: column.clone(), expr: call.clone() })
}
