//! Runs a join on an OR of equalities as a hash join for each of them, in place of a nested loop.

use super::columns::{Substitution, any_of, conjuncts, fresh, is_true, join_key, output_ids, shared_scan};
use super::driver::{Env, Rule};
use super::reuse::inline_if_cheap;
use crate::analyzer::renaming;
use crate::plan::{Branch, Column, ColumnId, Comparison, Expr, Join, JoinKind, Named, Plan, Side, Union, With};
use crate::types::Type;

const SHARED_NAME: &str = "joined";
const MAX_ALTERNATIVES: usize = 16;
/// Fewer pairs are as quick to try, as are those with a side that has no more rows than this for each alternative.
const MIN_BATCHES: f64 = 64.0;
const MIN_ROWS: f64 = 4.0;

/// It follows the choice of a join order, which may have found keys for the join.
pub const SPLIT_DISJUNCTIVE_JOIN: Rule = Rule::by_cost("SplitDisjunctiveJoin", |plan, env| {
    let Plan::Join(join) = &*plan else { return Ok(false) };
    let Some(alternatives) = alternatives(join) else { return Ok(false) };
    let [left, right] = [&join.left, &join.right].map(|side| env.estimator.profile(side).rows);
    if left * right < env.batches(MIN_BATCHES) || left.min(right) <= MIN_ROWS * alternatives.len() as f64 {
        return Ok(false);
    }
    let columns = plan.output();
    let Plan::Join(join) = plan.take() else { unreachable!("matched above") };
    let sides = [&join.left, &join.right].map(|side| (env.ids.next(), side.output()));
    let split = Split { sides, alternatives, build: join.build, columns, env };
    let mut branches = Vec::new();
    if join.kind.outputs_right() {
        branches.extend((0..split.alternatives.len()).map(|index| split.pairs(index)));
    }
    match &join.kind {
        JoinKind::Inner | JoinKind::Single => {}
        JoinKind::Left | JoinKind::Anti => branches.push(split.unmatched(0)),
        JoinKind::Right => branches.push(split.unmatched(1)),
        JoinKind::Full => branches.extend([split.unmatched(0), split.unmatched(1)]),
        JoinKind::Semi => branches.push(split.marked(None)),
        JoinKind::Mark(mark) => branches.push(split.marked(Some(mark))),
    }
    *plan = Plan::Union(Union { branches, columns: split.columns });
    for ((id, _), mut side) in split.sides.into_iter().zip([*join.left, *join.right]) {
        renaming::renew(&mut side, env.ids);
        let definition = Box::new(Branch { columns: side.output(), plan: side });
        *plan = Plan::With(With { id, name: SHARED_NAME.to_owned(), definition, body: Box::new(plan.take()) });
        inline_if_cheap(plan, env);
    }
    Ok(true)
});

/// For a join without a key, sets of conditions that each have one, and of which a pair must meet any.
fn alternatives(join: &Join) -> Option<Vec<Vec<Expr>>> {
    let is_disjunction = |condition: &Expr| matches!(condition, Expr::Or(_) | Expr::InList { .. });
    if join.kind == JoinKind::Single || join.membership.is_some() || !join.conditions.iter().any(is_disjunction) {
        return None;
    }
    let right = output_ids(&join.right);
    let has_key = |tests: &[Expr]| tests.iter().any(|test| join_key(test, &right).is_some());
    if has_key(&join.conditions) || !join.conditions.iter().all(Expr::is_deterministic) {
        return None;
    }
    // A later branch is now computed for the pairs that an earlier one accepts.
    let candidates = join.conditions.iter().enumerate().filter(|(_, condition)| !condition.may_fail());
    let (position, branches) = candidates
        .map(|(position, condition)| (position, branches(condition)))
        .find(|(_, all)| all.len() <= MAX_ALTERNATIVES && all.iter().all(|branch| has_key(conjuncts(branch))))?;
    let with_others = |branch: Expr| {
        [branch.conjuncts(), join.conditions[..position].to_vec(), join.conditions[position + 1..].to_vec()].concat()
    };
    Some(branches.into_iter().map(with_others).collect())
}

fn branches(condition: &Expr) -> Vec<Expr> {
    match condition {
        Expr::Or(operands) => operands.iter().flat_map(branches).collect(),
        Expr::InList { value, list } if !list.is_empty() => {
            list.iter().map(|item| (**value).clone().compare(Comparison::Eq, item.clone())).collect()
        }
        other => vec![other.clone()],
    }
}

struct Split<'a> {
    /// The id under which each side is shared, and its columns as the conditions know them.
    sides: [(ColumnId, Vec<Column>); 2],
    alternatives: Vec<Vec<Expr>>,
    build: Side,
    /// The join's output.
    columns: Vec<Column>,
    env: &'a Env<'a>,
}

impl Split<'_> {
    /// A new reader of a side. `names` learns its columns.
    fn read(&self, side: usize, names: &mut Substitution) -> Plan {
        let (id, columns) = &self.sides[side];
        let read: Vec<Column> = columns.iter().map(|column| fresh(column, self.env.ids)).collect();
        names.extend(Substitution::pairing(columns, &read));
        shared_scan(*id, SHARED_NAME, &read)
    }

    /// Joins rows of one side with a new reader of the other.
    fn join(&self, rows: Plan, side: usize, kind: JoinKind, conditions: &[Expr], names: &mut Substitution) -> Plan {
        let other = self.read(1 - side, names);
        let build = if (self.build == Side::Right) == (side == 0) { Side::Right } else { Side::Left };
        let conditions = conditions.iter().map(|condition| names.applied(condition)).collect();
        Plan::Join(Join { build, ..Join::new(kind, rows, other, conditions) })
    }

    /// The output's columns as `names` has them, or else NULL.
    fn branch(&self, plan: Plan, names: &Substitution) -> Branch {
        let value = |column: &Column| Named {
            column: fresh(column, self.env.ids),
            expr: names.get(column).cloned().unwrap_or_else(|| Expr::null(column.ty.clone())),
        };
        let plan = plan.project(self.columns.iter().map(value).collect());
        Branch { columns: plan.output(), plan }
    }

    /// The pairs that meet one alternative and none before it.
    fn pairs(&self, index: usize) -> Branch {
        let earlier = self.alternatives[..index].iter().map(|tests| is_true(Expr::all(tests.clone())).negated());
        let conditions: Vec<Expr> = self.alternatives[index].iter().cloned().chain(earlier).collect();
        let mut names = Substitution::default();
        let left = self.read(0, &mut names);
        let plan = self.join(left, 0, JoinKind::Inner, &conditions, &mut names);
        self.branch(plan, &names)
    }

    fn unmatched(&self, side: usize) -> Branch {
        let mut names = Substitution::default();
        let rows = self.read(side, &mut names);
        let without = |rows, tests: &Vec<Expr>| self.join(rows, side, JoinKind::Anti, tests, &mut names.clone());
        self.branch(self.alternatives.iter().fold(rows, without), &names)
    }

    /// The left rows with whether they have a match, or without a `mark` those that have one.
    fn marked(&self, mark: Option<&Column>) -> Branch {
        let (mut names, mut marks) = (Substitution::default(), Vec::new());
        let mut rows = self.read(0, &mut names);
        for tests in &self.alternatives {
            let exists = self.env.ids.column("exists", Type::Boolean);
            rows = self.join(rows, 0, JoinKind::Mark(exists.clone()), tests, &mut names.clone());
            marks.push(exists.into());
        }
        match mark {
            Some(mark) => names.insert(mark, any_of(marks)),
            None => rows = rows.filter(vec![any_of(marks)]),
        }
        self.branch(rows, &names)
    }
}
