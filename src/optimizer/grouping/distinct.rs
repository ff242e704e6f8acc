//! Turns DISTINCT aggregates into plain ones.

use super::two_phase::TwoPhase;
use crate::analyzer::renaming;
use crate::error::Result;
use crate::optimizer::columns::{Substitution, extend, fresh, named, shared_scan, when};
use crate::optimizer::driver::{Env, Rule};
use crate::optimizer::properties::scans_at_least;
use crate::plan::{Aggregate, AggregateCall, Branch, Column, Comparison, Expr, JoinKind, Named, Plan, With};

const SHARED_NAME: &str = "grouped";
/// In batches: more than a cache holds.
const MANY_GROUPS: f64 = 100.0;

type Calls = Vec<Named<AggregateCall>>;

/// Groups first by the keys and the arguments, then by the keys. Calls that differ in their arguments each do so
/// apart, over one shared input, and their results are joined.
pub const REWRITE_DISTINCT_AGGREGATES: Rule = Rule::bottom_up("RewriteDistinctAggregates", |plan, env| {
    if !matches!(plan, Plan::Aggregate(aggregate) if aggregate.aggregates.iter().any(|call| call.expr.distinct)) {
        return Ok(false);
    }
    let Plan::Aggregate(Aggregate { input, keys, aggregates }) = plan.take() else { unreachable!("matched above") };
    let mut parts = partition(aggregates, &input, &keys, env)?;
    *plan =
        if parts.len() == 1 { parts.remove(0).plan(*input, keys, env)? } else { join_parts(*input, keys, parts, env)? };
    Ok(true)
})
.required();

/// Calls that one pair of aggregates can compute.
#[derive(Default)]
struct Part {
    /// All have the same varying arguments and filter.
    distinct: Calls,
    plain: Calls,
}

fn partition(calls: Calls, input: &Plan, keys: &[Named], env: &Env) -> Result<Vec<Part>> {
    fn varying(call: &AggregateCall) -> (Vec<&Expr>, &Option<Expr>) {
        (call.args.iter().filter(|arg| !arg.is_constant()).collect(), &call.filter)
    }
    let (mut parts, mut plain) = (Vec::<Part>::new(), Calls::new());
    for mut call in calls {
        if !std::mem::take(&mut call.expr.distinct) || call.expr.function.ignores_duplicates {
            plain.push(call);
        } else if let Some(part) = parts.iter_mut().find(|part| varying(&part.distinct[0].expr) == varying(&call.expr))
        {
            part.distinct.push(call);
        } else {
            parts.push(Part { distinct: vec![call], plain: Calls::new() });
        }
    }
    // Carrying plain calls through both steps saves reading the input twice, if that is all that it would be read for.
    if let [only] = &parts[..]
        && !plain.is_empty()
        && !is_cheaper_to_reread(input, keys, only, env)
        && TwoPhase::of(&plain, env)?.is_some()
    {
        parts[0].plain = plain;
    } else if !plain.is_empty() {
        parts.push(Part { distinct: Calls::new(), plain });
    }
    Ok(parts)
}

/// Whether the first step would have so many groups that their partial results cost more than a second scan.
fn is_cheaper_to_reread(input: &Plan, keys: &[Named], part: &Part, env: &Env) -> bool {
    let is_plain_scan = matches!(input, Plan::Scan(scan) if scan.table.applies_filters() && scan.filters.is_empty());
    if !is_plain_scan || !scans_at_least(input, env.batches(MANY_GROUPS)) {
        return false;
    }
    let (profile, keys) = (env.estimator.profile(input), keys.iter().map(|key| &key.expr));
    let first_step = profile.groups(keys.clone().chain(&part.distinct[0].expr.args));
    first_step >= env.batches(MANY_GROUPS) && profile.groups(keys) * MANY_GROUPS <= first_step
}

impl Part {
    fn plan(mut self, mut input: Plan, keys: Vec<Named>, env: &Env) -> Result<Plan> {
        if self.distinct.is_empty() {
            return Ok(input.aggregate(keys, self.plain));
        }
        // With keys, a group must come out even if the filter rejects all of its rows.
        if keys.is_empty() && self.plain.is_empty() {
            input = input.filter(self.distinct[0].expr.filter.iter().cloned().collect());
            self.distinct.iter_mut().for_each(|call| call.expr.filter = None);
        }
        let mut inner_keys: Vec<Named> = Vec::new();
        let mut group_by = |expr: Expr, name: &str| {
            if let Some(key) = inner_keys.iter().find(|key| key.expr == expr) {
                return Expr::from(key.column.clone());
            }
            inner_keys.push(named(expr, name, env.ids));
            inner_keys[inner_keys.len() - 1].column.clone().into()
        };
        let keys = keys
            .into_iter()
            .map(|key| Named { expr: group_by(key.expr, &key.column.name), column: key.column })
            .collect();
        for Named { expr: call, .. } in &mut self.distinct {
            // A call with only constant arguments still needs a key, or no rows would make a group.
            let all_constant = call.args.iter().all(Expr::is_constant);
            for arg in call.args.iter_mut().filter(|arg| all_constant || !arg.is_constant()) {
                let value = match &call.filter {
                    Some(filter) => when(filter.clone(), arg.take()),
                    None => arg.take(),
                };
                *arg = group_by(value, "value");
            }
            call.filter = call.filter.take().map(|filter| group_by(filter, "filter"));
        }
        let mut phases = TwoPhase::of(&self.plain, env)?.unwrap_or_default();
        let grouped = input.aggregate(inner_keys, std::mem::take(&mut phases.partials));
        phases.totals.extend(self.distinct);
        Ok(phases.finish(grouped, keys))
    }
}

fn join_parts(input: Plan, keys: Vec<Named>, parts: Vec<Part>, env: &Env) -> Result<Plan> {
    let computed: Vec<Named> = keys.iter().map(|key| named(key.expr.clone(), &key.column.name, env.ids)).collect();
    let input = extend(input, computed.clone());
    let (id, columns) = (env.ids.next(), input.output());
    // A key that passes through keeps its id, which the shared input then cannot define too.
    let mut definition = input;
    renaming::renew(&mut definition, env.ids);
    let mut joined: Option<Plan> = None;
    for mut part in parts {
        let read: Vec<Column> = columns.iter().map(|column| fresh(column, env.ids)).collect();
        let substitution = Substitution::pairing(&columns, &read);
        let calls = part.distinct.iter_mut().chain(&mut part.plain);
        calls.flat_map(|call| call.expr.exprs_mut()).for_each(|expr| substitution.apply(expr));
        let own_key = |(key, computed): (&Named, &Named)| Named {
            column: if joined.is_none() { key.column.clone() } else { fresh(&key.column, env.ids) },
            expr: substitution.applied(&computed.column.clone().into()),
        };
        let own_keys: Vec<Named> = keys.iter().zip(&computed).map(own_key).collect();
        let same = |(a, b): (&Named, &Named)| {
            Expr::from(a.column.clone()).compare(Comparison::NullSafeEq, b.column.clone().into())
        };
        let conditions = keys.iter().zip(&own_keys).map(same).collect();
        let plan = part.plan(shared_scan(id, SHARED_NAME, &read), own_keys, env)?;
        joined = Some(match joined {
            Some(joined) => joined.join(JoinKind::Inner, plan, conditions),
            None => plan,
        });
    }
    let definition = Box::new(Branch { columns: definition.output(), plan: definition });
    let body = Box::new(joined.expect("there are several parts"));
    Ok(Plan::With(With { id, name: SHARED_NAME.to_owned(), definition, body }))
}
