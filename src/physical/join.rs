//! How a join runs: its keys, the side that it holds, and what becomes of each side's rows.

use hashbrown::HashSet;
use serde::{Deserialize, Serialize};

use super::inequality::{self, Inequality};
use super::{FilterId, JoinFilter, Operator, Plan};
use crate::config::Config;
use crate::error::{Error, Result};
use crate::optimizer::estimate_rows;
use crate::plan::{self as logical, ColumnId, Comparison, Expr, JoinKind, JoinStrategy, Side};

/// A guess at the size of a value, with its share of a hash table.
const BYTES_PER_VALUE: f64 = 12.0;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Join {
    pub kind: JoinKind,
    pub build: Side,
    pub strategy: JoinStrategy,
    pub condition: Condition,
    pub membership: Option<Box<Membership>>,
    pub filters: Vec<JoinFilter>,
}

/// When two rows match. With no keys or inequalities, each probe row is tried against every build row.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Condition {
    pub keys: Vec<JoinKey>,
    pub residual: Vec<Expr>,
    /// At most two that follow from `residual`, by which the build rows of a key can be searched.
    pub inequalities: Vec<Inequality>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct JoinKey {
    pub probe: Expr,
    pub build: Expr,
    /// NULL matches NULL.
    pub null_safe: bool,
}

/// What an IN needs beyond the matches: the pairs for which it is unknown.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Membership {
    pub unknown: Condition,
    /// True for the probe rows that may be unknown beside any build row.
    pub doubtful_probe: Expr,
    /// True for the build rows that may be unknown beside any probe row.
    pub doubtful_build: Expr,
}

/// What a join outputs for the rows of one side, apart from the pairs that match.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Rule {
    Nothing,
    Matched,
    Unmatched,
    /// Every row, with whether it matched.
    Marked,
}

impl Join {
    pub(super) fn new(join: &logical::Join, inputs: &[Plan; 2], config: &Config) -> Result<Join> {
        if join.lateral {
            return Err(Error::internal("a lateral join was not unnested"));
        }
        let holds_right = join.kind == JoinKind::Single || join.membership.is_some();
        let build = if holds_right { Side::Right } else { join.build };
        let (probe_plan, build_plan) = build.probe_and_build(&inputs[0], &inputs[1]);
        let sides = Sides { probe: probe_plan.layout().into_iter().collect() };
        let tests = join.membership.iter().cloned().flat_map(Expr::conjuncts);
        let condition = sides.split(join.conditions.iter().cloned().chain(tests));
        let membership = join.membership.as_ref().map(|test| Box::new(sides.membership(test, &join.conditions)));
        let strategy = match hint(&join.left).or(hint(&join.right)) {
            _ if condition.keys.is_empty() || membership.is_some() => JoinStrategy::Broadcast,
            Some(strategy) => strategy,
            None if fits(build.probe_and_build(&join.left, &join.right).1, build_plan, config) => {
                JoinStrategy::Broadcast
            }
            None => JoinStrategy::Shuffle,
        };
        Ok(Join { kind: join.kind.clone(), build, strategy, condition, membership, filters: Vec::new() })
    }

    /// The rules of the probe side and of the build side.
    pub fn rules(&self) -> (Rule, Rule) {
        let (left, right) = match self.kind {
            JoinKind::Inner => (Rule::Nothing, Rule::Nothing),
            JoinKind::Left | JoinKind::Single | JoinKind::Anti => (Rule::Unmatched, Rule::Nothing),
            JoinKind::Right => (Rule::Nothing, Rule::Unmatched),
            JoinKind::Full => (Rule::Unmatched, Rule::Unmatched),
            JoinKind::Semi => (Rule::Matched, Rule::Nothing),
            JoinKind::Mark(_) => (Rule::Marked, Rule::Nothing),
        };
        self.build.probe_and_build(left, right)
    }

    /// The runtime filters that it makes: those of its keys, and then the bounds of its inequalities.
    pub fn filter_ids(&self) -> impl Iterator<Item = FilterId> {
        let bounds = self.condition.inequalities.iter().filter_map(|inequality| Some(inequality.filter.as_ref()?.0));
        self.filters.iter().map(|filter| filter.id).chain(bounds)
    }

    /// Whether a probe row without a match has no bearing on the result.
    pub fn drops_unmatched_probe_rows(&self) -> bool {
        matches!(self.rules().0, Rule::Nothing | Rule::Matched)
    }
}

impl Side {
    /// Orders the two sides of a join that holds this one.
    pub fn probe_and_build<T>(self, left: T, right: T) -> (T, T) {
        if self == Side::Right { (left, right) } else { (right, left) }
    }
}

fn hint(side: &logical::Plan) -> Option<JoinStrategy> {
    match side {
        logical::Plan::Hint(hint) => Some(hint.strategy),
        logical::Plan::Project(logical::Project { input, .. })
        | logical::Plan::Filter(logical::Filter { input, .. }) => hint(input),
        _ => None,
    }
}

/// Whether a build side should be small enough to share. Small tables need no estimate, which takes time.
fn fits(logical: &logical::Plan, physical: &Plan, config: &Config) -> bool {
    fn scanned_rows(plan: &Plan) -> f64 {
        let own = if let Operator::Scan(scan) = &plan.operator { scan.table.row_count() } else { 1.0 };
        own + plan.inputs.iter().map(|input| scanned_rows(input)).sum::<f64>()
    }
    let Some(threshold) = config.broadcast_threshold else { return false };
    let fit = |rows: f64| rows * physical.output.len() as f64 * BYTES_PER_VALUE <= threshold as f64;
    fit(scanned_rows(physical)) || fit(estimate_rows(logical))
}

struct Sides {
    probe: HashSet<ColumnId>,
}

impl Sides {
    fn split(&self, conditions: impl IntoIterator<Item = Expr>) -> Condition {
        let mut split = Condition::default();
        for condition in conditions.into_iter().flat_map(Expr::conjuncts) {
            match self.key(&condition) {
                Some(key) => split.keys.push(key),
                None => split.residual.push(condition),
            }
        }
        split.inequalities = inequality::find(&split.residual, &|expr, probe| self.is_from(expr, probe));
        split
    }

    fn is_from(&self, expr: &Expr, probe: bool) -> bool {
        expr.columns().iter().all(|column| self.probe.contains(&column.id) == probe)
    }

    fn key(&self, condition: &Expr) -> Option<JoinKey> {
        let Expr::Compare { op: op @ (Comparison::Eq | Comparison::NullSafeEq), left, right } = condition else {
            return None;
        };
        let mut orders = [(left, right), (right, left)].into_iter().filter(|_| condition.is_deterministic());
        let (probe, build) = orders.find(|(probe, build)| self.is_from(probe, true) && self.is_from(build, false))?;
        Some(JoinKey { probe: (**probe).clone(), build: (**build).clone(), null_safe: *op == Comparison::NullSafeEq })
    }

    fn membership(&self, test: &Expr, conditions: &[Expr]) -> Membership {
        let is_null = |expr: &Expr| Expr::IsNull(Box::new(expr.clone()));
        let unknown = self.split(conditions.iter().cloned().chain([is_null(test)]));
        let Condition { keys, residual, .. } = self.split([test.clone()]);
        if !residual.is_empty() {
            return Membership { unknown, doubtful_probe: Expr::literal(true), doubtful_build: Expr::literal(false) };
        }
        let doubtful_probe = Expr::Or(keys.iter().map(|key| is_null(&key.probe)).collect());
        Membership {
            unknown,
            doubtful_probe,
            doubtful_build: Expr::Or(keys.iter().map(|key| is_null(&key.build)).collect()),
        }
    }
}
