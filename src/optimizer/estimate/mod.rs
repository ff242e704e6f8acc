//! Guesses how many rows a plan gives, what values its columns hold, and what it costs.

mod carried;
pub mod cost;
mod profile;
mod scan;
mod spread;

use std::cell::RefCell;
use std::marker::PhantomData;

use hashbrown::{HashMap, HashSet};
pub use profile::{MAX_ROWS, Matches, Profile};
use scan::Sampler;
use spread::Source;
pub use spread::{Spread, key_selectivity};

use super::columns::ColumnSet;
use crate::plan::{Aggregate, Branch, Column, ColumnId, Expr, Limit, Plan, Sort};

/// The rows of a shared plan whose definition is out of sight, and how many times its anchor a recursion gives.
const UNKNOWN_ROWS: f64 = 1000.0;
const ROUNDS: f64 = 10.0;
/// The rows that a generator makes from one.
const GENERATED_ROWS: f64 = 4.0;
/// Beside making so many groups, a look at the table takes no time.
const MANY_GROUPS: f64 = 1e6;

/// About how many rows each node of a plan gives.
pub struct RowEstimates<'a> {
    /// By the node's address.
    rows: HashMap<usize, f64>,
    plan: PhantomData<&'a Plan>,
}

impl<'a> RowEstimates<'a> {
    pub fn of(plan: &'a Plan) -> RowEstimates<'a> {
        let mut rows = HashMap::new();
        let mut note = |node: &Plan, profile: &Profile| _ = rows.insert(std::ptr::from_ref(node).addr(), profile.rows);
        Estimator::with_samples().profile_each(plan, &mut note);
        RowEstimates { rows, plan: PhantomData }
    }

    pub fn rows(&self, node: &Plan) -> Option<f64> {
        self.rows.get(&std::ptr::from_ref(node).addr()).copied()
    }
}

#[derive(Default)]
pub struct Estimator {
    sampler: Option<Sampler>,
    /// The rows of each shared plan, and its columns by position.
    shared: RefCell<HashMap<ColumnId, (f64, Vec<Spread>)>>,
    /// The scanned columns whose statistics are not worth reading.
    carried: ColumnSet,
}

impl Estimator {
    pub fn with_samples() -> Estimator {
        Estimator { sampler: Some(Sampler::default()), ..Estimator::default() }
    }

    pub fn without_samples() -> Estimator {
        Estimator::default()
    }

    /// From now on, estimates are for parts of this plan.
    pub fn skip_carried_columns(&mut self, plan: &Plan) {
        self.carried = carried::carried_columns(plan);
    }

    /// As [`Profile::groups`] for the rows of `input`. Where the keys' values allow for a great many groups, it looks at
    /// the table: columns often repeat together, as on the lines of an order.
    pub fn groups(&self, input: &Plan, profile: &Profile, keys: &[&Expr]) -> f64 {
        let (groups, mut share) = (profile.groups(keys.iter().copied()), None);
        if let Some(sampler) = self.sampler.as_ref().filter(|_| groups >= MANY_GROUPS && keys.len() > 1) {
            input.visit(&mut |node| {
                let Plan::Scan(scan) = node else { return };
                let own =
                    |key: &&Expr| scan.columns.iter().find(|(_, column)| key.as_column() == Some(column)).cloned();
                if let Some(columns) = keys.iter().map(own).collect::<Option<Vec<_>>>() {
                    share = sampler.distinct_share(scan, columns);
                }
            });
        }
        groups.min(profile.rows * share.unwrap_or(1.0))
    }

    pub fn profile(&self, plan: &Plan) -> Profile {
        self.profile_each(plan, &mut |_, _| {})
    }

    fn profile_each(&self, plan: &Plan, note: &mut dyn FnMut(&Plan, &Profile)) -> Profile {
        let mut inputs = Vec::new();
        for input in plan.inputs() {
            inputs.push(self.profile_each(input, note));
            self.note_input(plan, &inputs);
        }
        let profile = self.derive(plan, inputs);
        note(plan, &profile);
        profile
    }

    /// Remembers the estimates for the first input of a node that shares it with the second.
    pub fn note_input(&self, plan: &Plan, inputs: &[Profile]) {
        match (plan, inputs) {
            (Plan::With(with), [definition]) => self.note_shared(with.id, &with.definition, definition),
            (Plan::Recursive(recursive), [anchor]) => self.note_shared(recursive.id, &recursive.anchor, anchor),
            _ => {}
        }
    }

    /// Remembers the estimates for a shared plan, for its readers.
    pub fn learn_shared(&self, id: ColumnId, definition: &Branch) {
        self.note_shared(id, definition, &self.profile(&definition.plan));
    }

    fn note_shared(&self, id: ColumnId, definition: &Branch, profile: &Profile) {
        let columns = definition.columns.iter().map(|column| profile.spread(&column.clone().into()));
        self.shared.borrow_mut().insert(id, (profile.rows, columns.collect()));
    }

    /// The estimates for a node, from those for its inputs.
    pub fn derive(&self, plan: &Plan, mut inputs: Vec<Profile>) -> Profile {
        if let Plan::Union(union) = plan {
            let columns = |position: usize| {
                let parts = union.branches.iter().zip(&inputs);
                parts.map(move |(branch, input)| input.spread(&branch.columns[position].clone().into()))
            };
            return stacked(&union.columns, &inputs.iter().collect::<Vec<_>>(), |position| columns(position).collect());
        }
        let mut profile = inputs.pop().unwrap_or_default();
        let width = || cost::width(&plan.output());
        match plan {
            Plan::Scan(scan) => return scan::profile(scan, self.sampler.as_ref(), &self.carried),
            Plan::Join(join) => return inputs.remove(0).join(profile, join),
            Plan::Aggregate(aggregate) => {
                let keys: Vec<&Expr> = aggregate.keys.iter().map(|key| &key.expr).collect();
                return grouped(aggregate, self.groups(&aggregate.input, &profile, &keys), profile);
            }
            Plan::Filter(filter) => profile.filter(&filter.predicates),
            Plan::Project(project) => {
                profile.columns =
                    project.columns.iter().map(|named| (named.column.id, profile.spread(&named.expr))).collect();
            }
            Plan::Expand(expand) => {
                let columns =
                    |position: usize| expand.projections.iter().map(|row| profile.spread(&row[position])).collect();
                let stacked = stacked(&expand.columns, &vec![&profile; expand.projections.len()], columns);
                return Profile {
                    work: profile.work + stacked.rows * width(),
                    fixed_work: profile.fixed_work,
                    ..stacked
                };
            }
            Plan::SharedScan(scan) => return self.shared_rows(scan.id, &scan.columns),
            Plan::Values(values) => profile.rows = values.rows.len() as f64,
            Plan::Generate(_) => profile.rows *= GENERATED_ROWS,
            Plan::Recursive(_) => profile.rows = inputs[0].rows + profile.rows * ROUNDS,
            Plan::Window(window) => {
                profile.work += cost::sorting(profile.rows, width());
                let is_key =
                    |id: &ColumnId| window.partition.iter().filter_map(Expr::as_column).any(|key| key.id == *id);
                profile.columns.iter_mut().for_each(|(id, spread)| spread.reaches_scan &= is_key(id));
            }
            Plan::Sort(sort) if sort.limit.is_none() => profile.work += cost::sorting(profile.rows, width()),
            Plan::Sort(Sort { limit, .. }) | Plan::Limit(Limit { limit, .. }) => {
                profile.rows = profile.rows.min(limit.map_or(f64::MAX, |limit| limit as f64));
                profile.columns.values_mut().for_each(|spread| spread.reaches_scan = false);
            }
            Plan::With(with) => {
                let stored = inputs[0].work + cost::sharing(inputs[0].rows, cost::width(&with.definition.columns), 0);
                profile.work += stored;
                profile.fixed_work += stored;
            }
            Plan::Hint(_) | Plan::Union(_) => {}
        }
        for column in plan.defined_columns() {
            let unknown = profile.unknown(column.id);
            profile.columns.entry(column.id).or_insert(unknown);
        }
        profile
    }

    fn shared_rows(&self, id: ColumnId, columns: &[(usize, Column)]) -> Profile {
        let shared = self.shared.borrow();
        let (rows, spreads) = shared.get(&id).map_or((UNKNOWN_ROWS, &[][..]), |(rows, spreads)| (*rows, spreads));
        let work = rows * cost::width(columns.iter().map(|(_, column)| column));
        let mut profile = Profile { rows, work, fixed_work: work, columns: HashMap::new() };
        for (position, column) in columns {
            let spread = spreads.get(*position).copied().unwrap_or_else(|| profile.unknown(column.id));
            let source = Source { id: columns[0].1.id, rows: rows.max(spread.source.rows), kept: rows };
            profile.columns.insert(column.id, Spread { source, key_source: source, reaches_scan: false, ..spread });
        }
        profile
    }
}

fn grouped(aggregate: &Aggregate, rows: f64, input: Profile) -> Profile {
    let key_width = cost::width(aggregate.keys.iter().map(|key| &key.column));
    let filters: HashSet<&Expr> = aggregate.aggregates.iter().filter_map(|call| call.expr.filter.as_ref()).collect();
    // The filters of one aggregate mostly share its rows out among them.
    let calls = aggregate.aggregates.len().div_ceil(filters.len().max(1));
    let work = input.work + cost::grouping(input.rows, rows, key_width, calls + filters.len());
    let mut profile = Profile { rows, work, fixed_work: input.fixed_work, columns: HashMap::new() };
    profile.columns.extend(aggregate.keys.iter().map(|key| (key.column.id, input.spread(&key.expr))));
    for call in &aggregate.aggregates {
        profile.columns.insert(call.column.id, profile.unknown(call.column.id));
    }
    profile
}

/// The rows of several parts, one after another. `spreads` gives each part's values for a position.
fn stacked(columns: &[Column], parts: &[&Profile], spreads: impl Fn(usize) -> Vec<Spread>) -> Profile {
    let total = |measure: fn(&Profile) -> f64| parts.iter().map(|part| measure(part)).sum::<f64>();
    let (rows, work, fixed_work) = (total(|part| part.rows), total(|part| part.work), total(|part| part.fixed_work));
    let mut profile = Profile { rows, work, fixed_work, columns: HashMap::new() };
    for (position, column) in columns.iter().enumerate() {
        // The parts are taken to draw from the same values, unless each has just one.
        let either = |a: Spread, b: Spread| Spread {
            domain: a.domain.max(b.domain) + f64::from(a.domain.min(b.domain) <= 1.0),
            distinct: a.distinct.max(b.distinct) + f64::from(a.distinct.min(b.distinct) <= 1.0),
            counted: a.counted && b.counted,
            range: a.range.zip(b.range).map(|(a, b)| a.hull(b)),
            reaches_scan: a.reaches_scan || b.reaches_scan,
            ..if a.distinct >= b.distinct { a } else { b }
        };
        let spread = spreads(position).into_iter().reduce(either).unwrap_or_else(|| profile.unknown(column.id));
        profile.columns.insert(column.id, spread);
    }
    profile
}
