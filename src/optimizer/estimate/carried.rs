//! Finds the scanned columns whose values have no bearing on any estimate, so that their statistics stay unread.

use hashbrown::HashSet;

use crate::optimizer::columns::{ColumnSet, each_column};
use crate::plan::{Branch, Column, ColumnId, Expr, Plan};

/// The columns of scans that lead to no predicate and no key.
pub fn carried_columns(plan: &Plan) -> ColumnSet {
    let mut search = Search::default();
    search.visit(plan);
    search.carried
}

#[derive(Default)]
struct Search {
    /// Grows on the way down.
    deciding: ColumnSet,
    /// The shared plans and their positions that are read into deciding columns.
    read: HashSet<(ColumnId, usize)>,
    carried: ColumnSet,
}

impl Search {
    fn add<'a>(&mut self, exprs: impl IntoIterator<Item = &'a Expr>) {
        exprs.into_iter().for_each(|expr| each_column(expr, &mut |column| self.deciding.extend([column.id])));
    }

    fn positions(&self, columns: &[Column]) -> Vec<usize> {
        (0..columns.len()).filter(|&position| self.deciding.contains(&columns[position].id)).collect()
    }

    fn add_branch(&mut self, branch: &Branch, positions: impl IntoIterator<Item = usize>) {
        self.deciding.extend(positions.into_iter().map(|position| branch.columns[position].id));
    }

    fn visit(&mut self, plan: &Plan) {
        match plan {
            Plan::Scan(scan) => {
                self.add(&scan.filters);
                self.carried.extend(scan.columns.iter().map(|(_, c)| c.id).filter(|id| !self.deciding.contains(id)));
            }
            Plan::Filter(_) | Plan::Join(_) => self.add(plan.exprs()),
            Plan::Window(window) => self.add(&window.partition),
            Plan::Aggregate(aggregate) => {
                let calls = aggregate.aggregates.iter().map(|call| &call.expr);
                self.add(calls.flat_map(|call| call.args.iter().filter(|_| call.distinct).chain(&call.filter)));
                self.add(aggregate.keys.iter().map(|key| &key.expr));
            }
            Plan::Project(project) => {
                for named in &project.columns {
                    if self.deciding.contains(&named.column.id) {
                        self.add([&named.expr]);
                    }
                }
            }
            Plan::Expand(expand) => {
                let positions = self.positions(&expand.columns);
                self.add(expand.projections.iter().flat_map(|row| positions.iter().map(|&position| &row[position])));
            }
            Plan::Union(union) => {
                let positions = self.positions(&union.columns);
                union.branches.iter().for_each(|branch| self.add_branch(branch, positions.iter().copied()));
            }
            Plan::SharedScan(scan) => {
                let deciding = scan.columns.iter().filter(|(_, column)| self.deciding.contains(&column.id));
                self.read.extend(deciding.map(|(position, _)| (scan.id, *position)));
            }
            Plan::With(with) => {
                self.visit(&with.body);
                let positions = (0..with.definition.columns.len()).filter(|&at| self.read.contains(&(with.id, at)));
                self.add_branch(&with.definition, positions.collect::<Vec<_>>());
                return self.visit(&with.definition.plan);
            }
            Plan::Recursive(recursive) => self.add_branch(&recursive.anchor, 0..recursive.columns.len()),
            Plan::Values(_) | Plan::Generate(_) | Plan::Sort(_) | Plan::Limit(_) | Plan::Hint(_) => {}
        }
        plan.inputs().into_iter().for_each(|input| self.visit(input));
    }
}
