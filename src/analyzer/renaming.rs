//! New ids for the copy of a subtree.

use hashbrown::HashMap;

use crate::plan::{Branch, Column, ColumnId, Expr, Ids, Plan, SubqueryKind};

/// Which ids become which. It changes definitions and uses alike.
#[derive(Debug, Default)]
pub struct Renaming(pub HashMap<ColumnId, ColumnId>);

/// Gives a new id to all that `plan` defines.
pub fn renew(plan: &mut Plan, ids: &Ids) -> Renaming {
    let mut renaming = Renaming::default();
    definitions(plan, &mut |id| renaming.add(id, ids));
    renaming.plan(plan);
    renaming
}

/// A copy of `expr` that can stand in the same plan: its subqueries have ids of their own.
pub fn copy(expr: &Expr, ids: &Ids) -> Expr {
    let (mut copy, mut renaming) = (expr.clone(), Renaming::default());
    subquery_definitions(expr, &mut |id| renaming.add(id, ids));
    renaming.expr(&mut copy);
    copy
}

/// Visits the id of each column, shared subplan and subquery that comes into being in `plan`.
pub(super) fn definitions(plan: &Plan, visit: &mut dyn FnMut(ColumnId)) {
    plan.defined_columns().into_iter().for_each(|column| visit(column.id));
    match plan {
        Plan::With(with) => visit(with.id),
        Plan::Recursive(recursive) => visit(recursive.id),
        _ => {}
    }
    plan.exprs().into_iter().for_each(|expr| subquery_definitions(expr, visit));
    plan.inputs().into_iter().for_each(|input| definitions(input, visit));
}

fn subquery_definitions(expr: &Expr, visit: &mut dyn FnMut(ColumnId)) {
    if let Expr::Subquery(subquery) = expr {
        visit(subquery.id);
        definitions(&subquery.plan, visit);
    }
    expr.children().into_iter().for_each(|child| subquery_definitions(child, visit));
}

impl Renaming {
    pub(super) fn add(&mut self, id: ColumnId, ids: &Ids) {
        self.0.insert(id, ids.next());
    }

    pub fn id(&self, id: ColumnId) -> ColumnId {
        self.0.get(&id).copied().unwrap_or(id)
    }

    pub fn column(&self, column: &mut Column) {
        column.id = self.id(column.id);
    }

    fn columns<'a>(&self, columns: impl IntoIterator<Item = &'a mut Column>) {
        columns.into_iter().for_each(|column| self.column(column));
    }

    fn branches<'a>(&self, branches: impl IntoIterator<Item = &'a mut Branch>) {
        self.columns(branches.into_iter().flat_map(|branch| &mut branch.columns));
    }

    pub fn expr(&self, expr: &mut Expr) {
        if self.0.is_empty() {
            return;
        }
        match expr {
            Expr::Column(column) => self.column(column),
            Expr::Lambda { parameters, .. } => self.columns(parameters),
            Expr::Subquery(subquery) => {
                subquery.id = self.id(subquery.id);
                self.plan(&mut subquery.plan);
                match &mut subquery.kind {
                    SubqueryKind::Scalar(column) => self.column(column),
                    SubqueryKind::In { columns, .. } => self.columns(columns),
                    SubqueryKind::Exists => {}
                }
            }
            _ => {}
        }
        expr.children_mut().into_iter().for_each(|child| self.expr(child));
    }

    pub fn plan(&self, plan: &mut Plan) {
        if self.0.is_empty() {
            return;
        }
        match plan {
            Plan::Project(project) => self.columns(project.columns.iter_mut().map(|named| &mut named.column)),
            Plan::Aggregate(aggregate) => {
                self.columns(aggregate.keys.iter_mut().map(|key| &mut key.column));
                self.columns(aggregate.aggregates.iter_mut().map(|call| &mut call.column));
            }
            _ => self.columns(plan.defined_columns_mut()),
        }
        match plan {
            Plan::Union(union) => self.branches(&mut union.branches),
            Plan::With(with) => {
                with.id = self.id(with.id);
                self.branches([&mut *with.definition]);
            }
            Plan::Recursive(recursive) => {
                recursive.id = self.id(recursive.id);
                self.branches([&mut *recursive.anchor, &mut *recursive.step]);
            }
            Plan::SharedScan(scan) => scan.id = self.id(scan.id),
            _ => {}
        }
        plan.exprs_mut().into_iter().for_each(|expr| self.expr(expr));
        plan.inputs_mut().into_iter().for_each(|input| self.plan(input));
    }
}
