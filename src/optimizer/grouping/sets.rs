//! Computes each grouping set from a finer one, in place of a copy of the input for each.

use hashbrown::HashSet;

use super::two_phase::TwoPhase;
use crate::analyzer::bind;
use crate::error::Result;
use crate::optimizer::columns::{common_columns, extend, fresh, named, reads_only, shared_scan};
use crate::optimizer::driver::{Env, Rule};
use crate::optimizer::simplify::remove_repeats;
use crate::plan::{Aggregate, AggregateCall, Branch, Column, ColumnId, Expand, Expr, Named, Plan, Union, With};

const SHARED_NAME: &str = "grouping_set";
/// Less input is as quick to copy, and more sets make too large a plan.
const MIN_BATCHES: f64 = 2.0;
const MAX_SETS: usize = 32;

/// `ROLLUP (a, b)` groups its input by `a, b`, that result by `a`, and that by nothing.
pub const CASCADE_GROUPING_SETS: Rule = Rule::by_cost("CascadeGroupingSets", |plan, env| {
    let Plan::Aggregate(aggregate) = plan else { return Ok(false) };
    let Plan::Expand(expand) = &*aggregate.input else { return Ok(false) };
    if expand.projections.len() > MAX_SETS || env.estimator.profile(&expand.input).rows < env.batches(MIN_BATCHES) {
        return Ok(false);
    }
    let (Some(sets), Some(calls)) = (key_values(aggregate, expand), calls_below(aggregate, expand)) else {
        return Ok(false);
    };
    let Some(phases) = TwoPhase::of(&calls, env)? else { return Ok(false) };
    let keys = aggregate.keys.iter().map(|key| key.column.clone()).collect();
    *plan = cascade(aggregate.input.inputs_mut()[0].take(), keys, sets, phases, env)?;
    Ok(true)
});

/// The values of the keys in each projection, if constants among them keep the projections' groups apart.
fn key_values(aggregate: &Aggregate, expand: &Expand) -> Option<Vec<Vec<Expr>>> {
    let position = |key: &Named| expand.columns.iter().position(|column| Some(column) == key.expr.as_column());
    let positions: Vec<usize> = aggregate.keys.iter().map(position).collect::<Option<_>>()?;
    let values = |projection: &Vec<Expr>| positions.iter().map(|&position| projection[position].clone()).collect();
    let sets: Vec<Vec<Expr>> = expand.projections.iter().map(values).collect();
    let tags: Vec<usize> =
        (0..positions.len()).filter(|&key| sets.iter().all(|set| set[key].as_literal().is_some())).collect();
    let tag = |set: &Vec<Expr>| tags.iter().map(|&key| set[key].clone()).collect::<Vec<_>>();
    let distinct: HashSet<Vec<Expr>> = sets.iter().map(tag).collect();
    let is_deterministic = expand.projections.iter().flatten().all(Expr::is_deterministic);
    (distinct.len() == sets.len() && !positions.is_empty() && is_deterministic).then_some(sets)
}

/// The calls over the expansion's input, if their arguments are the same in all projections.
fn calls_below(aggregate: &Aggregate, expand: &Expand) -> Option<Vec<Named<AggregateCall>>> {
    let (common, definitions) = common_columns(expand);
    let mut calls = aggregate.aggregates.clone();
    for expr in calls.iter_mut().flat_map(|call| call.expr.exprs_mut()) {
        reads_only(expr, &common).then(|| definitions.apply(expr))?;
    }
    Some(calls)
}

/// A shared aggregate.
struct Level {
    id: ColumnId,
    /// Its keys, as expressions over the original input. Its columns are these and then the partial results.
    keys: Vec<Expr>,
    definition: Branch,
}

impl Level {
    fn new(
        input: Plan,
        keys: Vec<Expr>,
        mut named_keys: Vec<Named>,
        calls: Vec<Named<AggregateCall>>,
        env: &Env,
    ) -> Level {
        let results = calls.iter().map(|call| call.column.clone());
        let columns = named_keys.iter().map(|key| key.column.clone()).chain(results).collect();
        // Without a key, no rows would make a group.
        if named_keys.is_empty() {
            named_keys.push(named(Expr::literal(true), "all", env.ids));
        }
        Level { id: env.ids.next(), keys, definition: Branch { plan: input.aggregate(named_keys, calls), columns } }
    }

    /// A scan of this level, and its columns.
    fn read(&self, env: &Env) -> (Plan, Vec<Column>) {
        let columns: Vec<Column> = self.definition.columns.iter().map(|column| fresh(column, env.ids)).collect();
        (shared_scan(self.id, SHARED_NAME, &columns), columns)
    }

    fn position(&self, key: &Expr) -> Option<usize> {
        self.keys.iter().position(|own| own == key)
    }

    fn coarser(&self, keys: Vec<Expr>, totals: &[Named<AggregateCall>], env: &Env) -> Result<Level> {
        let (scan, columns) = self.read(env);
        let named_keys =
            keys.iter().filter_map(|key| self.position(key)).map(|position| columns[position].clone().into());
        let again = |(total, partial): (&Named<AggregateCall>, &Column)| {
            let call = bind::aggregate(&total.expr.function.name, vec![partial.clone().into()], env.context)?;
            Ok(Named { column: env.ids.column(&partial.name, call.function.ty.clone()), expr: call })
        };
        let calls = totals.iter().zip(&columns[self.keys.len()..]).map(again).collect::<Result<_>>()?;
        Ok(Level::new(scan, keys.clone(), named_keys.collect(), calls, env))
    }

    /// This level's rows as one set's part of the result.
    fn branch(&self, set: Vec<Expr>, output: &[Column], env: &Env) -> Result<Branch> {
        let (scan, columns) = self.read(env);
        let keys =
            set.into_iter().map(|key| self.position(&key).map_or(key, |position| columns[position].clone().into()));
        let values = keys.chain(columns[self.keys.len()..].iter().cloned().map(Expr::from));
        let name = |(value, column): (Expr, &Column)| {
            Ok(Named { column: fresh(column, env.ids), expr: bind::cast(value, &column.ty, env.context)? })
        };
        let plan = scan.project(values.zip(output).map(name).collect::<Result<_>>()?);
        Ok(Branch { columns: plan.output(), plan })
    }
}

fn cascade(input: Plan, keys: Vec<Column>, mut sets: Vec<Vec<Expr>>, phases: TwoPhase, env: &Env) -> Result<Plan> {
    let varying = |values: &mut dyn Iterator<Item = &Expr>| {
        let mut varying = values.filter(|value| value.as_literal().is_none()).cloned().collect();
        remove_repeats(&mut varying);
        varying
    };
    let all: Vec<Expr> = varying(&mut sets.iter().flatten());
    let named_keys = all.iter().map(|key| named(key.clone(), "key", env.ids)).collect();
    let mut levels = vec![Level::new(input, all, named_keys, phases.partials, env)];
    let columns: Vec<Column> = keys.into_iter().chain(phases.totals.iter().map(|total| total.column.clone())).collect();
    let mut branches = Vec::new();
    sets.sort_by_key(|set| set.iter().filter(|value| value.as_literal().is_some()).count());
    for set in sets {
        let keys = varying(&mut set.iter());
        let has_keys = |level: &&Level| keys.iter().all(|key| level.position(key).is_some());
        let mut level =
            levels.iter().filter(has_keys).min_by_key(|level| level.keys.len()).expect("the first has all keys");
        if level.keys.len() > keys.len() {
            levels.push(level.coarser(keys, &phases.totals, env)?);
            level = &levels[levels.len() - 1];
        }
        branches.push(level.branch(set, &columns, env)?);
    }
    let share = |body: Plan, Level { id, definition, .. }| {
        Plan::With(With { id, name: SHARED_NAME.to_owned(), definition: Box::new(definition), body: Box::new(body) })
    };
    Ok(extend(levels.into_iter().rev().fold(Plan::Union(Union { branches, columns }), share), phases.results))
}
