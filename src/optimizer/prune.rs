//! Drops the columns that nothing uses, and the nodes that only add such columns.

use hashbrown::{HashMap, HashSet};

use super::columns::{ColumnSet, each_column, ids_of, retain_marked};
use super::driver::Rule;
use super::properties::matches_once;
use crate::plan::{ColumnId, Join, JoinKind, Plan, With};

pub const COLUMN_PRUNING: Rule = Rule::whole("ColumnPruning", |query, _| {
    let mut pruner = Pruner { used: ids_of(&query.output), read: HashMap::new(), changed: false };
    pruner.prune(&mut query.plan);
    Ok(pruner.changed)
});

/// Ids are unique, so one set that grows on the way down holds all that the nodes above use.
struct Pruner {
    used: ColumnSet,
    /// For each shared plan, the positions that its readers use.
    read: HashMap<ColumnId, HashSet<usize>>,
    changed: bool,
}

impl Pruner {
    fn prune(&mut self, plan: &mut Plan) {
        if let Plan::With(with) = plan {
            return self.prune_shared(with);
        }
        if let Plan::Scan(_) = plan {
            self.use_exprs(plan);
        }
        self.drop_columns(plan);
        if let Some(replacement) = self.without_node(plan) {
            (*plan, self.changed) = (replacement, true);
            return self.prune(plan);
        }
        self.use_exprs(plan);
        plan.inputs_mut().into_iter().for_each(|input| self.prune(input));
    }

    fn use_exprs(&mut self, plan: &Plan) {
        plan.exprs().into_iter().for_each(|expr| each_column(expr, &mut |column| self.used.extend([column.id])));
    }

    fn drop_columns(&mut self, plan: &mut Plan) {
        let used = &self.used;
        let keep: Vec<bool> = match plan {
            Plan::Project(project) => project.columns.iter().map(|named| used.contains(&named.column.id)).collect(),
            Plan::Aggregate(aggregate) => {
                aggregate.aggregates.iter().map(|call| used.contains(&call.column.id)).collect()
            }
            Plan::Generate(_) | Plan::Join(_) | Plan::Recursive(_) => Vec::new(),
            _ => plan.defined_columns().into_iter().map(|column| used.contains(&column.id)).collect(),
        };
        self.changed |= keep.contains(&false);
        match plan {
            Plan::Scan(scan) => retain_marked(&mut scan.columns, &keep),
            Plan::Project(project) => retain_marked(&mut project.columns, &keep),
            Plan::Aggregate(aggregate) => retain_marked(&mut aggregate.aggregates, &keep),
            Plan::Window(window) => retain_marked(&mut window.functions, &keep),
            Plan::Values(values) => {
                retain_marked(&mut values.columns, &keep);
                values.rows.iter_mut().for_each(|row| retain_marked(row, &keep));
            }
            Plan::Expand(expand) => {
                retain_marked(&mut expand.columns, &keep);
                expand.projections.iter_mut().for_each(|row| retain_marked(row, &keep));
            }
            Plan::Union(union) => {
                retain_marked(&mut union.columns, &keep);
                for branch in &mut union.branches {
                    retain_marked(&mut branch.columns, &keep);
                    self.used.extend(branch.columns.iter().map(|column| column.id));
                }
            }
            Plan::Recursive(recursive) => {
                self.used
                    .extend(recursive.anchor.columns.iter().chain(&recursive.step.columns).map(|column| column.id));
            }
            Plan::SharedScan(scan) => {
                retain_marked(&mut scan.columns, &keep);
                self.read.entry(scan.id).or_default().extend(scan.columns.iter().map(|(position, _)| position));
            }
            _ => {}
        }
    }

    /// What stands for a node that keeps its input's rows and adds nothing that is used.
    fn without_node(&self, plan: &mut Plan) -> Option<Plan> {
        let is_unused = |side: &Plan| !side.output().iter().any(|column| self.used.contains(&column.id));
        match plan {
            Plan::Window(window) if window.functions.is_empty() => Some(window.input.take()),
            Plan::Aggregate(aggregate) if aggregate.keys.is_empty() && aggregate.aggregates.is_empty() => {
                Some(Plan::one_row())
            }
            Plan::Join(Join { kind, left, right, conditions, .. }) => {
                let adds_nothing = match kind {
                    JoinKind::Mark(mark) => !self.used.contains(&mark.id),
                    JoinKind::Single => is_unused(right),
                    JoinKind::Left => is_unused(right) && matches_once(right, conditions),
                    _ => false,
                };
                adds_nothing.then(|| left.take())
            }
            _ => None,
        }
    }

    fn prune_shared(&mut self, with: &mut With) {
        self.prune(&mut with.body);
        let read = self.read.remove(&with.id).unwrap_or_default();
        let keep: Vec<bool> = (0..with.definition.columns.len()).map(|position| read.contains(&position)).collect();
        if keep.contains(&false) {
            self.changed = true;
            retain_marked(&mut with.definition.columns, &keep);
            let kept: Vec<usize> = (0..keep.len()).filter(|&position| keep[position]).collect();
            with.body.visit_mut(&mut |node| match node {
                Plan::SharedScan(scan) if scan.id == with.id => {
                    scan.columns
                        .iter_mut()
                        .for_each(|(position, _)| *position = kept.partition_point(|kept| kept < position));
                }
                _ => {}
            });
        }
        self.used.extend(with.definition.columns.iter().map(|column| column.id));
        self.prune(&mut with.definition.plan);
    }
}
