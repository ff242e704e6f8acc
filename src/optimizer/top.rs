//! Doing less for the rows that a top-k drops.

use super::columns::{ColumnSet, Substitution, each_column, fresh, is_pass_through, output_ids, reads_only};
use super::driver::{Env, Rule};
use super::limits::max_rows;
use super::properties::scans_at_least;
use crate::plan::{Column, Comparison, Expr, JoinKind, Limit, Plan, Scan, Sort, SortKey};
use crate::types::Type;

/// Less input is left as it is.
const MIN_BATCHES: f64 = 8.0;
/// The rows must be so many times as many as those that are kept.
const MIN_REDUCTION: f64 = 100.0;
/// Beyond this, a join's filter no longer lists its keys.
const MOST_WINNERS: usize = 4096;

/// Takes a top-k before a projection, and also before a join that keeps all the rows that it orders.
pub const TOP_K_PUSH_DOWN: Rule = Rule::top_down("TopKPushDown", |plan, env| {
    let Plan::Sort(Sort { input, keys, limit: Some(limit) }) = plan else { return Ok(false) };
    let is_deterministic = keys.iter().map(|key| &key.expr).chain(input.exprs()).all(Expr::is_deterministic);
    if !is_deterministic || !scans_at_least(input, env.batches(MIN_BATCHES)) {
        return Ok(false);
    }
    let top = |input: Plan, keys: Vec<SortKey>| Plan::Sort(Sort { input: Box::new(input), keys, limit: Some(*limit) });
    match &mut **input {
        Plan::Project(project) => {
            let definitions = Substitution::of(&project.columns);
            keys.iter_mut().for_each(|key| definitions.apply(&mut key.expr));
            *project.input = top(project.input.take(), keys.clone());
            *plan = input.take();
        }
        Plan::Join(join) if matches!(join.kind, JoinKind::Left | JoinKind::Mark(_)) => {
            let left = output_ids(&join.left);
            if !keys.iter().all(|key| reads_only(&key.expr, &left)) || max_rows(&join.left).is_some_and(|n| n <= *limit)
            {
                return Ok(false);
            }
            *join.left = top(join.left.take(), keys.clone());
        }
        _ => return Ok(false),
    }
    Ok(true)
});

/// A limit may keep any groups. If it keeps the first by a key, the aggregate can soon tell that a row is not in them.
pub const LIMIT_GROUPS: Rule = Rule::by_cost("LimitGroups", |plan, env| {
    let Plan::Limit(Limit { input, offset, limit: Some(limit) }) = plan else { return Ok(false) };
    let Plan::Aggregate(aggregate) = &**input else { return Ok(false) };
    if aggregate.aggregates.is_empty() || aggregate.keys.is_empty() {
        return Ok(false);
    }
    let (profile, rows) = (env.estimator.profile(input), limit.saturating_add(*offset));
    let keys = aggregate.keys.iter().filter(|key| !key.column.ty.is_nested()).map(|key| Expr::from(key.column.clone()));
    let counted = keys.map(|key| (profile.spread(&key).distinct, key));
    let enough = env.batches(MIN_BATCHES).max(rows as f64 * MIN_REDUCTION);
    let Some((_, expr)) = counted.filter(|(values, _)| *values >= enough).max_by(|a, b| a.0.total_cmp(&b.0)) else {
        return Ok(false);
    };
    let keys = vec![SortKey { expr, descending: false, nulls_first: false }];
    **input = Plan::Sort(Sort { input: Box::new(input.take()), keys, limit: Some(rows) });
    Ok(true)
});

/// The columns that only pass through a top-k are read afterwards, by the numbers of the rows that it kept.
pub const FETCH_WINNERS_LATE: Rule = Rule::by_cost("FetchWinnersLate", |plan, env| {
    let Plan::Sort(Sort { input, keys, limit: Some(limit @ ..=MOST_WINNERS) }) = &*plan else { return Ok(false) };
    let (mut keys, limit) = (keys.clone(), *limit as f64);
    if !keys.iter().all(|key| key.expr.is_deterministic())
        || !scans_at_least(input, env.batches(limit))
        || env.estimator.profile(input).rows < limit * MIN_REDUCTION
    {
        return Ok(false);
    }
    let mut deferral = Deferral { limit, used: ColumnSet::new(), env };
    deferral.note_uses(plan);
    let fetches = deferral.narrow(plan.inputs_mut().remove(0));
    let Some(first) = fetches.first() else { return Ok(false) };
    // Ties stay in the order of their table.
    keys.push(SortKey { expr: first.number.clone().into(), descending: false, nulls_first: true });
    let fetch = |rows: Plan, Fetch { number, mut scan, field }| {
        let own = fresh(&number, env.ids);
        scan.columns.push((field, own.clone()));
        rows.join(JoinKind::Left, Plan::Scan(scan), vec![Expr::from(number).compare(Comparison::Eq, own.into())])
    };
    *plan = Plan::Sort(Sort { input: Box::new(fetches.into_iter().fold(plan.take(), fetch)), keys, limit: None });
    Ok(true)
});

/// A scan of the columns that another left out, and the column and the field in which that numbers its rows.
struct Fetch {
    scan: Scan,
    number: Column,
    field: usize,
}

struct Deferral<'a> {
    limit: f64,
    /// What the top-k and the nodes below it read, as far as they have been visited.
    used: ColumnSet,
    env: &'a Env<'a>,
}

impl Deferral<'_> {
    fn note_uses(&mut self, plan: &Plan) {
        let exprs = match plan {
            Plan::Project(project) => {
                project.columns.iter().filter(|named| !is_pass_through(named)).map(|named| &named.expr).collect()
            }
            _ => plan.exprs(),
        };
        exprs.into_iter().for_each(|expr| each_column(expr, &mut |column| self.used.extend([column.id])));
    }

    fn narrow(&mut self, plan: &mut Plan) -> Vec<Fetch> {
        self.note_uses(plan);
        match plan {
            Plan::Scan(scan) => self.narrow_scan(scan).into_iter().collect(),
            Plan::Filter(_) | Plan::Window(_) | Plan::Hint(_) => self.narrow(plan.inputs_mut().remove(0)),
            Plan::Join(join) => {
                let mut fetches = self.narrow(&mut join.left);
                if join.kind.outputs_right() {
                    fetches.extend(self.narrow(&mut join.right));
                }
                fetches
            }
            Plan::Project(project) => {
                let fetches = self.narrow(&mut project.input);
                for fetch in &fetches {
                    project.columns.retain(|named| fetch.scan.columns.iter().all(|(_, late)| *late != named.column));
                    project.columns.push(fetch.number.clone().into());
                }
                fetches
            }
            _ => Vec::new(),
        }
    }

    fn narrow_scan(&self, scan: &mut Scan) -> Option<Fetch> {
        let (field, env) = (scan.table.row_number_field()?, self.env);
        let is_late = |(_, column): &(usize, Column)| !self.used.contains(&column.id);
        // Fetching a row reads a page of each column, so the table must have far more pages than rows are fetched.
        if scan.columns.iter().filter(|column| is_late(column)).count() < 2
            || scan.columns.iter().any(|(own, _)| *own == field)
            || scan.table.row_count() < env.batches(self.limit + 2.0 * MIN_BATCHES)
            || env.estimator.profile(&Plan::Scan(scan.clone())).rows < self.limit * MIN_REDUCTION
        {
            return None;
        }
        let columns = scan.columns.extract_if(.., |column| is_late(column)).collect();
        let number = env.ids.column("row", Type::BigInt);
        scan.columns.push((field, number.clone()));
        let scan = Scan { table: scan.table.clone(), name: scan.name.clone(), columns, filters: Vec::new() };
        Some(Fetch { scan, number, field })
    }
}
