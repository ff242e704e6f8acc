//! Aggregates below a join, so that fewer rows are joined and grouped by the wide keys that the join brings.

use hashbrown::HashMap;

use super::two_phase::TwoPhase;
use crate::error::Result;
use crate::optimizer::columns::{each_column, named, output_ids, pass_through};
use crate::optimizer::driver::{Env, Rule};
use crate::optimizer::estimate::{Profile, cost};
use crate::optimizer::join_order::profile_in_order;
use crate::optimizer::properties::{is_null_if, scans_at_least};
use crate::optimizer::region::{Region, Set, is_region, members};
use crate::optimizer::simplify::{is_null, remove_repeats};
use crate::plan::{Aggregate, AggregateCall, ColumnId, Expr, Join, JoinKind, Named, Plan};

/// Smaller joins are left as they are.
const MIN_BATCHES: f64 = 8.0;
/// Estimates of groups are rough, so the new plan's work beyond its scans must be at most this share of the old one's.
const MAX_COST: f64 = 0.9;
/// The early groups must be fewer than the rows by this factor.
const MIN_REDUCTION: f64 = 1.5;
/// A scan that keeps less than this share of its table should shape the join order.
const SELECTIVE: f64 = 0.25;

/// Splits the relations into early ones, which hold the arguments, and late ones. The early ones are joined and grouped
/// by the columns that the rest needs. The input of a semi or anti join is treated as one whose repeats are removed.
pub const PUSH_AGGREGATE_THROUGH_JOIN: Rule = Rule::by_cost("PushAggregateThroughJoin", |plan, env| {
    let (target, aggregate) = match plan {
        Plan::Aggregate(aggregate) if is_large_region(&aggregate.input, env) => {
            let aggregate = aggregate.clone();
            (plan, aggregate)
        }
        Plan::Join(join) if !join.kind.outputs_right() && is_large_region(&join.right, env) => {
            let (own, mut keys) = (output_ids(&join.right), Vec::new());
            let tests = join.conditions.iter().chain(&join.membership);
            pass_through(&mut keys, tests.flat_map(Expr::columns).filter(|column| own.contains(&column.id)));
            if keys.is_empty() {
                return Ok(false);
            }
            let aggregate = Aggregate { input: join.right.clone(), keys, aggregates: Vec::new() };
            (&mut *join.right, aggregate)
        }
        _ => return Ok(false),
    };
    let Some(rewritten) = push(aggregate, env)? else { return Ok(false) };
    let (new, old) = (profile_in_order(&rewritten, env), profile_in_order(target, env));
    let is_cheaper = new.work - old.fixed_work < MAX_COST * (old.work - old.fixed_work);
    if is_cheaper {
        *target = rewritten;
    }
    Ok(is_cheaper)
});

fn is_large_region(plan: &Plan, env: &Env) -> bool {
    is_region(plan) && scans_at_least(plan, env.batches(MIN_BATCHES))
}

fn push(Aggregate { input, keys, mut aggregates }: Aggregate, env: &Env) -> Result<Option<Plan>> {
    aggregates.iter_mut().for_each(|call| move_case_to_filter(&mut call.expr));
    // An argument is now computed for rows that a late join drops.
    let is_safe = |call: &Named<AggregateCall>| !call.expr.exprs().into_iter().any(Expr::may_fail);
    if !aggregates.iter().all(is_safe)
        || !keys.iter().all(|key| key.expr.is_deterministic())
        || TwoPhase::across_join(&aggregates, &|_| false, env)?.is_none()
    {
        return Ok(None);
    }
    let profile = env.estimator.profile(&input);
    let query = Grouping::new(Region::of((*input).clone()), keys, aggregates);
    match query.choose_early(&input, &profile, env) {
        Some(early) if profile.rows >= env.batches(MIN_BATCHES) && !query.hides_filter(early, &profile, env) => {
            query.rewrite(early, env)
        }
        _ => Ok(None),
    }
}

/// `sum(CASE WHEN c THEN x END)` is `sum(x) FILTER (WHERE c)`, whose condition can wait until after the join.
fn move_case_to_filter(call: &mut AggregateCall) {
    if let ([Expr::Case { branches, otherwise }], None) = (&mut call.args[..], &call.filter)
        && let [(condition, value)] = &mut branches[..]
        && is_null(otherwise)
    {
        call.filter = Some(condition.take());
        call.args[0] = value.take();
    }
}

/// An aggregate over a region.
struct Grouping {
    region: Region,
    keys: Vec<Named>,
    calls: Vec<Named<AggregateCall>>,
    owners: HashMap<ColumnId, usize>,
    /// The relations of each predicate, and of each join that is not an inner join.
    edges: Vec<Set>,
}

impl Grouping {
    fn new(region: Region, keys: Vec<Named>, calls: Vec<Named<AggregateCall>>) -> Grouping {
        let mut owners = HashMap::new();
        for (index, (leaf, join)) in region.leaves.iter().enumerate() {
            owners.extend(leaf.output().iter().map(|column| (column.id, index)));
            if let Some(Join { kind: JoinKind::Mark(mark), .. }) = join {
                owners.insert(mark.id, index);
            }
        }
        let mut query = Grouping { region, keys, calls, owners, edges: Vec::new() };
        let predicates = query.region.predicates.iter().map(|predicate| query.relations_of([predicate]));
        query.edges = predicates.chain((0..query.region.leaves.len()).map(|index| query.needs(index))).collect();
        query
    }

    fn relations_of<'a>(&self, exprs: impl IntoIterator<Item = &'a Expr>) -> Set {
        let mut set = 0;
        exprs.into_iter().for_each(|expr| each_column(expr, &mut |column| set |= 1 << self.owners[&column.id]));
        set
    }

    fn tests(&self, index: usize) -> impl Iterator<Item = &Expr> {
        self.region.leaves[index].1.iter().flat_map(|join| join.conditions.iter().chain(&join.membership))
    }

    /// A relation, with those that its join cannot do without.
    fn needs(&self, index: usize) -> Set {
        self.relations_of(self.tests(index)) | 1 << index
    }

    fn all(&self) -> Set {
        Set::MAX >> (Set::BITS as usize - self.region.leaves.len())
    }

    /// Whether these relations can be joined on their own, without a cross join.
    fn stands_alone(&self, set: Set) -> bool {
        let first = set.trailing_zeros() as usize;
        let mut reached: Set = 1 << first;
        while let Some(edge) =
            self.edges.iter().find(|&&edge| edge & !set == 0 && edge & reached != 0 && edge & !reached != 0)
        {
            reached |= edge;
        }
        reached == set
            && self.region.leaves[first].1.is_none()
            && members(set).all(|index| self.needs(index) & !set == 0)
    }

    /// Whether a set is just the right side of a left join, whose rows of NULLs the calls all skip.
    fn is_skipped_when_missing(&self, set: Set) -> bool {
        let (leaf, join) = &self.region.leaves[set.trailing_zeros() as usize];
        let nulls = output_ids(leaf);
        set.is_power_of_two()
            && join.as_ref().is_some_and(|join| join.kind == JoinKind::Left)
            && self.calls.iter().all(|call| call.expr.args.iter().any(|arg| is_null_if(arg, &nulls)))
    }

    /// Whether several large relations would be joined early and a selective one late. Its filter would reach them only
    /// at run time, so their order and build sides would be chosen for rows that never come.
    fn hides_filter(&self, early: Set, all: &Profile, env: &Env) -> bool {
        let rows = |index: usize| env.estimator.profile(&self.region.leaves[index].0).rows;
        let is_selective = |index: usize| matches!(&self.region.leaves[index].0, Plan::Scan(scan) if rows(index) < scan.table.row_count() * SELECTIVE);
        members(self.all() & !early).any(is_selective)
            && members(early).filter(|&index| rows(index) > all.rows).count() > 1
    }

    /// Makes one relation after another late, and gives the set of early ones that looked cheapest on the way.
    fn choose_early(&self, input: &Plan, profile: &Profile, env: &Env) -> Option<Set> {
        let mut required = self.relations_of(self.calls.iter().flat_map(|call| &call.expr.args));
        if required == 0 {
            let inner = self.region.leaves.iter().enumerate().filter(|(_, (_, join))| join.is_none());
            let sizes = inner.map(|(index, (leaf, _))| (env.estimator.profile(leaf).rows, index));
            required = 1 << sizes.max_by(|a, b| a.0.total_cmp(&b.0))?.1;
        }
        if self.is_skipped_when_missing(required) {
            return Some(required);
        }
        let results = profile.groups(self.keys.iter().map(|key| &key.expr));
        let result_width = cost::width(self.keys.iter().map(|key| &key.column));
        let judge = |early: Set| {
            let keys = self.early_keys(early, true);
            let groups = env.estimator.groups(input, profile, &keys.iter().collect::<Vec<_>>());
            let width = keys.iter().map(|key| cost::type_width(key.ty())).sum();
            let joins = cost::probing(profile.rows - groups, 0.0) * f64::from(early.count_ones());
            let calls = self.calls.len();
            let work = cost::grouping(profile.rows, groups, width, calls)
                + cost::grouping(groups, results, result_width, calls);
            (early, work + joins, groups * MIN_REDUCTION <= profile.rows)
        };
        let cheaper = |a: &(Set, f64, bool), b: &(Set, f64, bool)| a.1.total_cmp(&b.1);
        let without_one = |&(early, ..): &(Set, f64, bool)| {
            let smaller = members(early & !required).map(|index| early & !(1 << index));
            smaller.filter(|&set| self.stands_alone(set)).map(judge).min_by(cheaper)
        };
        let steps = std::iter::successors(Some((self.all(), 0.0, false)), without_one);
        steps.filter(|(.., reduces)| *reduces).min_by(cheaper).map(|(early, ..)| early)
    }

    /// What the late relations and the last aggregate need of the early ones: whole keys if `computed`, else columns.
    fn early_keys(&self, early: Set, computed: bool) -> Vec<Expr> {
        let is_early = |expr: &Expr| self.relations_of([expr]) & !early == 0;
        let (whole, partly): (Vec<&Expr>, Vec<&Expr>) =
            self.keys.iter().map(|key| &key.expr).partition(|key| computed && is_early(key) && !key.may_fail());
        let filters = self.calls.iter().filter_map(|call| call.expr.filter.as_ref()).filter(|filter| !is_early(filter));
        let predicates = self.region.predicates.iter().filter(|predicate| !computed || !is_early(predicate));
        let joins =
            members(if computed { self.all() & !early } else { self.all() }).flat_map(|index| self.tests(index));
        let columns = partly.into_iter().chain(filters).chain(predicates).chain(joins).flat_map(Expr::columns);
        let mut keys = whole.into_iter().cloned().chain(columns.map(Expr::from).filter(is_early)).collect();
        remove_repeats(&mut keys);
        keys
    }

    fn rewrite(mut self, early: Set, env: &Env) -> Result<Option<Plan>> {
        let is_inner = self.stands_alone(early);
        let early_keys: Vec<Named> =
            self.early_keys(early, is_inner).into_iter().map(|key| named(key, "key", env.ids)).collect();
        let phases = TwoPhase::across_join(&self.calls, &|filter| self.relations_of([filter]) & !early != 0, env)?;
        let Some(mut phases) = phases.filter(|_| !early_keys.is_empty()) else { return Ok(None) };
        for key in &mut self.keys {
            if let Some(computed) = early_keys.iter().find(|computed| computed.expr == key.expr) {
                key.expr = computed.column.clone().into();
            }
        }
        let partials = std::mem::take(&mut phases.partials);
        let mut late = std::mem::take(&mut self.region);
        if is_inner {
            let mut indexes = 0..;
            let leaves = late
                .leaves
                .extract_if(.., |_| indexes.next().is_some_and(|index: u32| early & 1 << index != 0))
                .collect();
            let predicates =
                late.predicates.extract_if(.., |predicate| self.relations_of([&*predicate]) & !early == 0).collect();
            late.leaves.insert(0, (Region { leaves, predicates }.into_plan().aggregate(early_keys, partials), None));
        } else {
            let (leaf, _) = &mut late.leaves[early.trailing_zeros() as usize];
            *leaf = leaf.take().aggregate(early_keys, partials);
        }
        Ok(Some(phases.finish(late.into_plan(), self.keys)))
    }
}
