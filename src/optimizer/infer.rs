//! Adds predicates that others imply, and that can be applied earlier than those.

use hashbrown::HashMap;

use super::columns::{Substitution, add_filter, all_columns, any_of, conjuncts, equality, output_ids, reads_only};
use super::driver::{Rule, bottom_up};
use crate::plan::{Column, ColumnId, Expr, Filter, Join, JoinKind, Named, Plan, Scan};

/// A smaller table is as quick to test in full.
const MIN_BATCHES: f64 = 64.0;

/// From `(a.x = 1 AND b.y = 2) OR (a.x = 3 AND b.y = 4)` follow `a.x = 1 OR a.x = 3` and the like for `b`.
pub const INFER_FILTERS_FROM_DISJUNCTIONS: Rule = Rule::whole("InferFiltersFromDisjunctions", |query, env| {
    // Columns that one node defines, such as those of a table, can be tested together.
    let mut origins: HashMap<ColumnId, ColumnId> = HashMap::new();
    query.plan.visit(&mut |node| {
        let defined = node.defined_columns();
        origins.extend(defined.iter().map(|column| (column.id, defined[0].id)));
    });
    bottom_up(&mut query.plan, &mut |plan| {
        if let Plan::Scan(scan) = plan {
            return Ok(scan.table.row_count() >= env.batches(MIN_BATCHES) && add_column_tests(scan));
        }
        let (Plan::Filter(Filter { predicates, .. }) | Plan::Join(Join { conditions: predicates, .. })) = plan else {
            return Ok(false);
        };
        let mut inferred = Vec::new();
        for predicate in predicates.iter().filter(|predicate| matches!(predicate, Expr::Or(_))) {
            let mut used: Vec<ColumnId> = predicate.columns().iter().map(|column| origins[&column.id]).collect();
            used.sort();
            used.dedup();
            if used.len() > 1 {
                inferred.extend(
                    used.iter().filter_map(|origin| implied(predicate, &|column| origins[&column.id] == *origin)),
                );
            }
        }
        let changed = !inferred.is_empty();
        predicates.extend(inferred);
        Ok(changed)
    })
});

/// A test of one column can skip row groups, and spare the scan from reading the other columns of an OR.
fn add_column_tests(scan: &mut Scan) -> bool {
    let mut tests = Vec::new();
    for filter in scan.filters.iter().filter(|filter| matches!(filter, Expr::Or(_))) {
        if let columns @ [_, _, ..] = &filter.columns()[..] {
            tests.extend(columns.iter().filter_map(|column| implied(filter, &|other| other == column)));
        }
    }
    let changed = !tests.is_empty();
    scan.filters.splice(0..0, tests);
    changed
}

/// The strongest part of a predicate that reads only accepted columns and can be computed for any row.
pub fn implied(predicate: &Expr, accept: &dyn Fn(&Column) -> bool) -> Option<Expr> {
    match predicate {
        Expr::Or(branches) => branches.iter().map(|branch| implied(branch, accept)).collect::<Option<_>>().map(any_of),
        Expr::And(_) => {
            let parts: Vec<Expr> = conjuncts(predicate).iter().filter_map(|part| implied(part, accept)).collect();
            (!parts.is_empty()).then(|| Expr::all(parts))
        }
        _ => (all_columns(predicate, &mut |column| accept(column))
            && predicate.is_deterministic()
            && !predicate.may_fail())
        .then(|| predicate.clone()),
    }
}

/// From `a.x = b.y` and `a.x < 5` follows `b.y < 5`.
pub const INFER_FILTERS_FROM_EQUALITIES: Rule = Rule::whole("InferFiltersFromEqualities", |query, _| {
    let mut changed = false;
    infer(&mut query.plan, &mut changed);
    Ok(changed)
});

/// What holds for all rows of a plan.
#[derive(Default)]
struct Facts {
    /// Comparisons of one column with constants.
    tests: Vec<(Column, Expr)>,
    equal: Vec<(Column, Column)>,
}

impl Facts {
    fn learn(&mut self, predicates: &[Expr]) {
        for predicate in predicates {
            if let Some(column) = compared_column(predicate) {
                self.tests.push((column.clone(), predicate.clone()));
            } else if let Some((Expr::Column(a), Expr::Column(b))) = equality(predicate) {
                self.equal.push((a.clone(), b.clone()));
            }
        }
    }

    fn merged(mut self, other: Facts) -> Facts {
        self.tests.extend(other.tests);
        self.equal.extend(other.equal);
        self
    }

    /// The facts under the names that a projection or a grouping gives to its input's columns.
    fn through(self, list: &[Named]) -> Facts {
        if self.tests.is_empty() && self.equal.is_empty() {
            return self;
        }
        let names: HashMap<&Column, &Column> =
            list.iter().filter_map(|named| Some((named.expr.as_column()?, &named.column))).collect();
        let name = |column: &Column| names.get(column).map(|&name| name.clone());
        let tests = self
            .tests
            .iter()
            .filter_map(|(column, test)| Some((name(column)?, retargeted(test, column, names[column]))));
        let equal = self.equal.iter().filter_map(|(a, b)| name(a).zip(name(b)));
        Facts { tests: tests.collect(), equal: equal.collect() }
    }

    /// The tests that follow from the equalities and are not known yet.
    fn consequences(&self) -> Vec<(Column, Expr)> {
        let mut all = self.tests.clone();
        let mut next = 0;
        while let Some((column, test)) = all.get(next).cloned() {
            for (a, b) in &self.equal {
                let other = if *a == column {
                    b
                } else if *b == column {
                    a
                } else {
                    continue;
                };
                let inferred = (other.clone(), retargeted(&test, &column, other));
                if !all.contains(&inferred) {
                    all.push(inferred);
                }
            }
            next += 1;
        }
        all.split_off(self.tests.len())
    }
}

fn infer(plan: &mut Plan, changed: &mut bool) -> Facts {
    let mut inputs: Vec<Facts> = plan.inputs_mut().into_iter().map(|input| infer(input, changed)).collect();
    let mut facts = inputs.pop().unwrap_or_default();
    match plan {
        Plan::Scan(scan) => facts.learn(&scan.filters),
        Plan::Filter(filter) => facts.learn(&filter.predicates),
        Plan::Project(project) => return facts.through(&project.columns),
        Plan::Aggregate(aggregate) => return facts.through(&aggregate.keys),
        Plan::Join(join) => return infer_across(join, inputs.remove(0), facts, changed),
        Plan::Union(_) | Plan::Expand(_) | Plan::Recursive(_) => return Facts::default(),
        _ => {}
    }
    facts
}

fn infer_across(join: &mut Join, mut left: Facts, right: Facts, changed: &mut bool) -> Facts {
    if matches!(join.kind, JoinKind::Right | JoinKind::Full) {
        return Facts::default();
    }
    let mut matched = Facts { tests: left.tests.clone(), equal: left.equal.clone() }.merged(right);
    matched.learn(&join.conditions);
    let inferred = matched.consequences();
    let filters_left = matches!(join.kind, JoinKind::Inner | JoinKind::Semi);
    if !inferred.is_empty() {
        let right_ids = output_ids(&join.right);
        let (for_right, for_left): (Vec<_>, Vec<_>) =
            inferred.iter().cloned().partition(|(_, test)| reads_only(test, &right_ids));
        *changed |= !for_right.is_empty() || (filters_left && !for_left.is_empty());
        add_filter(&mut join.right, for_right.into_iter().map(|(_, test)| test).collect());
        if filters_left {
            add_filter(&mut join.left, for_left.iter().map(|(_, test)| test.clone()).collect());
            left.tests.extend(for_left);
        }
    }
    matched.tests.extend(inferred);
    if join.kind == JoinKind::Inner { matched } else { left }
}

/// The one column of a predicate whose result is the same for equal values, such as 0.0 and -0.0.
fn compared_column(predicate: &Expr) -> Option<&Column> {
    match predicate {
        Expr::Compare { left, right, .. } => right.as_literal().and(left.as_column()),
        Expr::InList { value, list } => {
            value.as_column().filter(|_| list.iter().all(|item| item.as_literal().is_some()))
        }
        Expr::And(parts) | Expr::Or(parts) => {
            let first = compared_column(parts.first()?)?;
            parts[1..].iter().all(|part| compared_column(part) == Some(first)).then_some(first)
        }
        _ => None,
    }
}

fn retargeted(test: &Expr, from: &Column, to: &Column) -> Expr {
    Substitution::pairing([from], [to]).applied(test)
}
