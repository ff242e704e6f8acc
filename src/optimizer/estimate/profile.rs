//! The estimates for one plan, and how predicates and joins change them.

use hashbrown::HashMap;

use super::spread::{Range, Source, Spread, combinations, distinct_among, key_selectivity};
use crate::optimizer::columns::{ColumnSet, join_key, reads_any};
use crate::plan::{ColumnId, Comparison, Expr, Join, JoinKind};
use crate::types::Type;

/// The share of rows that pass a test of which nothing is known.
const UNKNOWN_TEST: f64 = 0.25;
/// The share that pass `<` between two columns.
const INEQUALITY: f64 = 0.4;
/// A test of a computed value against a constant, as in HAVING, mostly looks for outliers.
const THRESHOLD: f64 = 0.04;
/// A column whose values nobody counted is taken to have no more than this when a query asks for one of them.
const UNCOUNTED_VALUES: f64 = 200.0;
/// An anti join is never taken to drop all rows.
const MIN_UNMATCHED: f64 = 0.1;
/// Further keys of a join tell little more, and each takes a look at all columns.
const MAX_NARROWING_KEYS: usize = 16;
/// Keeps products of estimates finite.
pub const MAX_ROWS: f64 = 1e30;

#[derive(Clone, Debug, Default)]
pub struct Profile {
    pub rows: f64,
    /// The cost of computing the rows.
    pub work: f64,
    /// The part of `work` that remains however few rows a join filter lets through.
    pub fixed_work: f64,
    pub columns: HashMap<ColumnId, Spread>,
}

/// How the rows of a join's right side match one left row.
#[derive(Clone, Copy)]
pub struct Matches {
    /// How many have equal keys, if the join has keys.
    pub by_keys: Option<f64>,
    /// How many pass all conditions.
    pub count: f64,
    /// The chance that there is one.
    pub chance: f64,
}

impl Matches {
    /// How many rows the join gives for each left row.
    pub fn rows(self, kind: &JoinKind) -> f64 {
        match kind {
            JoinKind::Inner => self.count,
            JoinKind::Left | JoinKind::Right | JoinKind::Full => self.count + 1.0 - self.chance,
            JoinKind::Semi => self.chance,
            JoinKind::Anti => (1.0 - self.chance).max(MIN_UNMATCHED),
            JoinKind::Mark(_) | JoinKind::Single => 1.0,
        }
    }
}

impl Profile {
    /// A column of these rows of which nothing is known.
    pub fn unknown(&self, id: ColumnId) -> Spread {
        Spread::unknown(Source { id, rows: self.rows, kept: self.rows })
    }

    pub fn spread(&self, expr: &Expr) -> Spread {
        let opaque = |spread: Spread| Spread { range: None, reaches_scan: false, ..spread };
        let unknown = self.unknown(ColumnId(u64::MAX));
        match expr {
            Expr::Column(column) => self.columns.get(&column.id).copied().unwrap_or_else(|| self.unknown(column.id)),
            Expr::Literal(value) => Spread { range: Range::of(value), counted: true, ..unknown.limited_to(1.0) },
            Expr::Cast { input, to, .. } if to.is_integer() && input.ty().is_integer() => {
                Spread { reaches_scan: false, ..self.spread(input) }
            }
            Expr::Case { branches, otherwise } => {
                let results = branches.iter().map(|(_, result)| result).chain([&**otherwise]);
                unknown.limited_to(results.map(|result| self.spread(result).distinct).sum())
            }
            _ if *expr.ty() == Type::Boolean => unknown.limited_to(2.0),
            _ => match &expr.columns()[..] {
                [column] => {
                    let input = self.spread(&column.clone().into());
                    opaque(input.limited_to(calendar_values(expr, &input).unwrap_or(f64::MAX)))
                }
                _ => unknown,
            },
        }
    }

    /// The number of distinct combinations of these keys.
    pub fn groups<'a>(&self, keys: impl IntoIterator<Item = &'a Expr>) -> f64 {
        let spreads: Vec<Spread> = keys.into_iter().map(|key| self.spread(key)).collect();
        let most = combinations(&spreads);
        // Rows that are no more than the values that they draw from are most likely keyed by them, unless the one key
        // repeats in its own table.
        let repeats = matches!(spreads[..], [key] if key.source.rows >= 2.0 * key.domain);
        if most >= self.rows && !repeats { self.rows.max(1.0) } else { distinct_among(most, self.rows) }
    }

    /// Applies predicates, narrowing the columns that they compare with constants.
    pub fn filter<'a>(&mut self, predicates: impl IntoIterator<Item = &'a Expr>) {
        let share: f64 = predicates.into_iter().map(|predicate| self.restrict(predicate)).product();
        self.rows = (self.rows * share).max(1.0);
    }

    fn restrict(&mut self, predicate: &Expr) -> f64 {
        let (share, narrowed) = self.judge(predicate);
        self.columns.extend(narrowed);
        share
    }

    pub fn selectivity(&self, predicate: &Expr) -> f64 {
        self.judge(predicate).0
    }

    /// The share of rows that pass, and what becomes of the column that is tested.
    fn judge(&self, predicate: &Expr) -> (f64, Option<(ColumnId, Spread)>) {
        let share = match predicate {
            Expr::Compare { op, left, right } if let Expr::Literal(constant) = &**right => {
                let (share, spread) = compare_with(self.spread(left), *op, Range::of(constant));
                return (share, left.as_column().map(|column| (column.id, spread)));
            }
            Expr::InList { value, list } => {
                let ranges = list.iter().map(|item| Range::of(item.as_literal()?));
                let hull = ranges.reduce(|a, b| Some(a?.hull(b?))).flatten();
                let (share, spread) = one_of(self.spread(value), list.len() as f64, hull);
                return (share, value.as_column().map(|column| (column.id, spread)));
            }
            Expr::Compare { op: Comparison::Eq | Comparison::NullSafeEq, left, right } => {
                key_selectivity(&[(self.spread(left), self.spread(right))])
            }
            Expr::Compare { op: Comparison::NotEq, .. } => 0.9,
            Expr::Compare { .. } => INEQUALITY,
            Expr::Literal(value) => f64::from(value.as_bool() == Some(true)),
            Expr::IsNull(value) => (1.0 - self.spread(value).present).max(0.01),
            Expr::Not(operand) => (1.0 - self.selectivity(operand)).max(0.01),
            Expr::Or(branches) => 1.0 - branches.iter().map(|branch| 1.0 - self.selectivity(branch)).product::<f64>(),
            Expr::And(parts) => {
                let used = predicate.columns().into_iter().map(|column| (column.id, self.spread(&column.into())));
                let mut narrowing = Profile { rows: self.rows, columns: used.collect(), ..Profile::default() };
                parts.iter().map(|part| narrowing.restrict(part)).product()
            }
            _ => UNKNOWN_TEST,
        };
        (share.clamp(0.0, 1.0), None)
    }

    /// How the rows of `right` match one of these rows under the conditions of a join.
    pub fn matches<'a>(&self, right: &Profile, conditions: impl IntoIterator<Item = &'a Expr>) -> Matches {
        let right_ids: ColumnSet = right.columns.keys().copied().collect();
        let (mut keys, mut right_keys, mut rest) = (Vec::new(), Vec::new(), 1.0);
        for condition in conditions {
            if let Some((own, other)) = join_key(condition, &right_ids) {
                keys.push((self.spread(own), right.spread(other)));
                right_keys.push(other);
            } else {
                rest *= if reads_any(condition, &right_ids) { right } else { self }.selectivity(condition).max(0.05);
            }
        }
        let selectivity = key_selectivity(&keys);
        let (by_keys, has_key) = (right.rows * selectivity, (right.groups(right_keys) * selectivity).min(1.0));
        let chance = has_key.min(by_keys * rest);
        Matches { by_keys: (!keys.is_empty()).then_some(by_keys), count: by_keys * rest, chance }
    }

    /// The other columns of a key's relation, if the key can match only in a small part of its range.
    fn beside_key(&self, key: &Expr, matching: Spread) -> impl Iterator<Item = (ColumnId, Spread)> {
        let mut spread = self.spread(key);
        let share = matching.range.map_or(1.0, |range| spread.narrow(range));
        let Source { id, kept, .. } = spread.source;
        let others = self.columns.iter().filter(move |(_, other)| share < 0.5 && other.source.id == id);
        others.map(move |(&column, other)| (column, other.in_part(kept * share, share)))
    }

    /// The estimates for a join of these rows with those of `right`. Its own work depends on the join order.
    pub fn join(mut self, right: Profile, join: &Join) -> Profile {
        let matches = self.matches(&right, join.conditions.iter().chain(&join.membership));
        let mut rows = self.rows * matches.rows(&join.kind);
        let mut narrowed = Vec::new();
        match &join.kind {
            JoinKind::Right | JoinKind::Full => rows = rows.max(right.rows),
            JoinKind::Mark(mark) => narrowed.push((mark.id, self.unknown(mark.id).limited_to(2.0))),
            JoinKind::Inner | JoinKind::Semi => {
                let right_ids: ColumnSet = right.columns.keys().copied().collect();
                let keys = join.conditions.iter().filter_map(|condition| join_key(condition, &right_ids));
                for (own, other) in keys.take(MAX_NARROWING_KEYS) {
                    let sides = [(own, self.spread(own)), (other, right.spread(other))];
                    let (common, _) = sides[0].1.meet(sides[1].1);
                    narrowed.extend(self.beside_key(own, common).chain(right.beside_key(other, common)));
                    for (key, Spread { source, reaches_scan, .. }) in sides {
                        narrowed.extend(key.as_column().map(|key| (key.id, Spread { source, reaches_scan, ..common })));
                    }
                }
            }
            _ => {}
        }
        self.rows = rows.clamp(1.0, MAX_ROWS);
        self.work += right.work;
        self.fixed_work += right.fixed_work;
        self.columns.extend(right.columns);
        self.columns.extend(narrowed);
        self
    }
}

fn compare_with(mut spread: Spread, op: Comparison, constant: Option<Range>) -> (f64, Spread) {
    let share = match (op, constant.filter(|_| spread.range.is_some())) {
        (Comparison::Eq | Comparison::NullSafeEq, _) => return one_of(spread, 1.0, constant),
        (Comparison::NotEq, _) => (spread.present - one_of(spread, 1.0, None).0).max(0.1),
        (_, None) => THRESHOLD,
        (Comparison::Lt, Some(at)) => spread.present * spread.narrow(Range { low: f64::MIN, high: at.low }),
        (Comparison::LtEq, Some(at)) => spread.present * spread.narrow(Range { low: f64::MIN, high: at.high }),
        (Comparison::Gt, Some(at)) => spread.present * spread.narrow(Range { low: at.high, high: f64::MAX }),
        (Comparison::GtEq, Some(at)) => spread.present * spread.narrow(Range { low: at.low, high: f64::MAX }),
    };
    (share, Spread { present: 1.0, ..spread })
}

/// The share of rows that have one of so many values, which lie in `hull`.
fn one_of(spread: Spread, values: f64, hull: Option<Range>) -> (f64, Spread) {
    let is_guess = !spread.counted && spread.range.is_none();
    let among = if is_guess { spread.distinct.min(UNCOUNTED_VALUES) } else { spread.distinct };
    let mut narrowed = spread;
    hull.into_iter().for_each(|hull| _ = narrowed.narrow(hull));
    narrowed.distinct = spread.distinct.min(values).max(1.0);
    ((values / among).min(1.0) * spread.present, Spread { present: 1.0, ..narrowed })
}

/// How many values a field of a date or a time takes.
fn calendar_values(expr: &Expr, input: &Spread) -> Option<f64> {
    let Expr::Call { function, args } = expr else { return None };
    Some(match &*function.name {
        "year" if *args[0].ty() == Type::Date => input.range.map_or(20.0, |range| range.width() / 365.0 + 1.0),
        "year" => 20.0,
        "quarter" => 4.0,
        "dayofweek" | "weekday" => 7.0,
        "month" => 12.0,
        "hour" => 24.0,
        "day" => 31.0,
        "minute" | "second" | "weekofyear" => 60.0,
        _ => return None,
    })
}
