//! Walks over whole plans. Those named `visit` leave the plans of subqueries aside, and those named `walk` enter them.

use super::{Expr, Plan, Subquery, SubqueryKind};
use crate::error::Result;

impl Plan {
    /// Whether `test` holds for this node or one below it, outside subqueries.
    pub(crate) fn any(&self, test: &dyn Fn(&Plan) -> bool) -> bool {
        test(self) || self.inputs().into_iter().any(|input| input.any(test))
    }

    /// Visits each node before its inputs.
    pub(crate) fn visit<'a>(&'a self, visitor: &mut dyn FnMut(&'a Plan)) {
        visitor(self);
        self.inputs().into_iter().for_each(|input| input.visit(visitor));
    }

    /// Visits each node after its inputs.
    pub(crate) fn visit_mut(&mut self, visitor: &mut dyn FnMut(&mut Plan)) {
        self.inputs_mut().into_iter().for_each(|input| input.visit_mut(visitor));
        visitor(self);
    }

    /// Visits each node before all that is inside it.
    pub(crate) fn walk_down(&mut self, visitor: &mut dyn FnMut(&mut Plan) -> Result<()>) -> Result<()> {
        visitor(self)?;
        self.subqueries_mut().into_iter().try_for_each(|subquery| subquery.walk_down(visitor))?;
        self.inputs_mut().into_iter().try_for_each(|input| input.walk_down(visitor))
    }

    /// Visits each node after all that is inside it.
    pub(crate) fn walk_up(&mut self, visitor: &mut dyn FnMut(&mut Plan)) {
        self.inputs_mut().into_iter().for_each(|input| input.walk_up(visitor));
        self.subqueries_mut().into_iter().for_each(|subquery| subquery.walk_up(visitor));
        visitor(self);
    }

    /// The plans inside this node's own expressions.
    pub(crate) fn subqueries_mut(&mut self) -> Vec<&mut Plan> {
        fn add<'a>(expr: &'a mut Expr, plans: &mut Vec<&'a mut Plan>) {
            match expr {
                Expr::Subquery(subquery) => {
                    let Subquery { plan, kind, .. } = &mut **subquery;
                    plans.push(plan);
                    if let SubqueryKind::In { values, .. } = kind {
                        values.iter_mut().for_each(|value| add(value, plans));
                    }
                }
                other => other.children_mut().into_iter().for_each(|child| add(child, plans)),
            }
        }
        let mut plans = Vec::new();
        self.exprs_mut().into_iter().for_each(|expr| add(expr, &mut plans));
        plans
    }
}

impl Expr {
    /// Replaces each outermost expression for which `replacement` gives another, in subqueries too.
    pub(crate) fn replace(&mut self, replacement: &mut dyn FnMut(&Expr) -> Option<Expr>) {
        fn in_plan(plan: &mut Plan, replacement: &mut dyn FnMut(&Expr) -> Option<Expr>) {
            plan.exprs_mut().into_iter().for_each(|expr| expr.replace(replacement));
            plan.inputs_mut().into_iter().for_each(|input| in_plan(input, replacement));
        }
        if let Some(new) = replacement(self) {
            *self = new;
            return;
        }
        if let Expr::Subquery(subquery) = self {
            in_plan(&mut subquery.plan, replacement);
        }
        self.children_mut().into_iter().for_each(|child| child.replace(replacement));
    }
}
