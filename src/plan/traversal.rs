//! The parts of plans and expressions, so that code which treats all nodes alike need not list them.

use hashbrown::HashSet;

use super::expr::*;
use super::logical::*;

/// Writes each accessor once, for both shared and mutable references.
macro_rules! accessors {
    ($children:ident, $inputs:ident, $exprs:ident, $defined:ident, $iter:ident $(, $mut:tt)?) => {
        impl Expr {
            /// The operands, in order of evaluation. Those of a subquery are the values that IN looks for.
            pub fn $children(&$($mut)? self) -> Vec<&$($mut)? Expr> {
                match self {
                    Expr::Column(_) | Expr::Literal(_) => Vec::new(),
                    Expr::Call { args: all, .. } | Expr::And(all) | Expr::Or(all) | Expr::Coalesce(all) => {
                        all.$iter().collect()
                    }
                    Expr::Cast { input: one, .. } | Expr::Not(one) | Expr::IsNull(one) | Expr::Lambda { body: one, .. } => {
                        vec![one]
                    }
                    Expr::Compare { left, right, .. } => vec![left, right],
                    Expr::InList { value, list } => [&$($mut)? **value].into_iter().chain(list).collect(),
                    Expr::Case { branches, otherwise } => {
                        branches.$iter().flat_map(|(when, then)| [when, then]).chain([&$($mut)? **otherwise]).collect()
                    }
                    Expr::Subquery(subquery) => match &$($mut)? subquery.kind {
                        SubqueryKind::In { values, .. } => values.$iter().collect(),
                        _ => Vec::new(),
                    },
                }
            }
        }

        impl AggregateCall {
            pub fn $exprs(&$($mut)? self) -> Vec<&$($mut)? Expr> {
                self.args.$iter().chain(&$($mut)? self.filter).collect()
            }
        }

        impl WindowCall {
            pub fn $exprs(&$($mut)? self) -> Vec<&$($mut)? Expr> {
                let mut exprs = match &$($mut)? self.function {
                    WindowFunction::Aggregate(call) => call.$exprs(),
                    WindowFunction::Builtin { args, .. } => args.$iter().collect(),
                };
                for bound in [&$($mut)? self.frame.start, &$($mut)? self.frame.end] {
                    if let FrameBound::Range { key, limit } = bound {
                        exprs.extend([key, limit]);
                    }
                }
                exprs
            }
        }

        impl Plan {
            /// The child plans, leaving aside those of subquery expressions.
            pub fn $inputs(&$($mut)? self) -> Vec<&$($mut)? Plan> {
                match self {
                    Plan::Scan(_) | Plan::Values(_) | Plan::SharedScan(_) => Vec::new(),
                    Plan::Project(Project { input, .. })
                    | Plan::Filter(Filter { input, .. })
                    | Plan::Aggregate(Aggregate { input, .. })
                    | Plan::Expand(Expand { input, .. })
                    | Plan::Window(Window { input, .. })
                    | Plan::Generate(Generate { input, .. })
                    | Plan::Sort(Sort { input, .. })
                    | Plan::Limit(Limit { input, .. })
                    | Plan::Hint(Hint { input, .. }) => vec![input],
                    Plan::Join(Join { left, right, .. }) => vec![left, right],
                    Plan::Union(union) => union.branches.$iter().map(|branch| &$($mut)? branch.plan).collect(),
                    Plan::With(With { definition, body, .. }) => vec![&$($mut)? definition.plan, body],
                    Plan::Recursive(Recursive { anchor, step, .. }) => vec![&$($mut)? anchor.plan, &$($mut)? step.plan],
                }
            }

            /// The expressions of this node alone.
            pub fn $exprs(&$($mut)? self) -> Vec<&$($mut)? Expr> {
                match self {
                    Plan::Scan(Scan { filters: all, .. })
                    | Plan::Filter(Filter { predicates: all, .. })
                    | Plan::Generate(Generate { args: all, .. }) => all.$iter().collect(),
                    Plan::Values(Values { rows, .. }) | Plan::Expand(Expand { projections: rows, .. }) => {
                        rows.$iter().flatten().collect()
                    }
                    Plan::Project(project) => project.columns.$iter().map(|named| &$($mut)? named.expr).collect(),
                    Plan::Join(Join { conditions, membership, .. }) => conditions.$iter().chain(membership).collect(),
                    Plan::Aggregate(Aggregate { keys, aggregates, .. }) => {
                        let keys = keys.$iter().map(|key| &$($mut)? key.expr);
                        keys.chain(aggregates.$iter().flat_map(|call| call.expr.$exprs())).collect()
                    }
                    Plan::Window(Window { partition, order, functions, .. }) => {
                        let keys = partition.$iter().chain(order.$iter().map(|key| &$($mut)? key.expr));
                        keys.chain(functions.$iter().flat_map(|call| call.expr.$exprs())).collect()
                    }
                    Plan::Sort(sort) => sort.keys.$iter().map(|key| &$($mut)? key.expr).collect(),
                    Plan::Limit(_) | Plan::Union(_) | Plan::With(_) | Plan::Recursive(_) | Plan::SharedScan(_)
                    | Plan::Hint(_) => Vec::new(),
                }
            }

            /// The columns that come into being at this node, which those it passes through do not.
            pub fn $defined(&$($mut)? self) -> Vec<&$($mut)? Column> {
                fn computed(all: &$($mut)? [Named]) -> impl Iterator<Item = &$($mut)? Column> {
                    let is_new = |named: &Named| named.expr.as_column() != Some(&named.column);
                    all.$iter().filter(move |named| is_new(named)).map(|named| &$($mut)? named.column)
                }
                match self {
                    Plan::Scan(Scan { columns, .. }) | Plan::SharedScan(SharedScan { columns, .. }) => {
                        columns.$iter().map(|(_, column)| column).collect()
                    }
                    Plan::Values(Values { columns, .. })
                    | Plan::Expand(Expand { columns, .. })
                    | Plan::Generate(Generate { columns, .. })
                    | Plan::Union(Union { columns, .. })
                    | Plan::Recursive(Recursive { columns, .. }) => columns.$iter().collect(),
                    Plan::Project(project) => computed(&$($mut)? project.columns).collect(),
                    Plan::Aggregate(Aggregate { keys, aggregates, .. }) => {
                        computed(keys).chain(aggregates.$iter().map(|call| &$($mut)? call.column)).collect()
                    }
                    Plan::Window(window) => window.functions.$iter().map(|call| &$($mut)? call.column).collect(),
                    Plan::Join(Join { kind: JoinKind::Mark(mark), .. }) => vec![mark],
                    Plan::Join(_) | Plan::Filter(_) | Plan::Sort(_) | Plan::Limit(_) | Plan::With(_) | Plan::Hint(_) => {
                        Vec::new()
                    }
                }
            }
        }
    };
}

accessors!(children, inputs, exprs, defined_columns, iter);
accessors!(children_mut, inputs_mut, exprs_mut, defined_columns_mut, iter_mut, mut);

impl Plan {
    /// The columns that this plan reads and does not define: those of an enclosing query.
    pub fn outer_columns(&self) -> Vec<Column> {
        let mut free = FreeColumns::default();
        free.add_plan(self);
        free.finish()
    }
}

/// Collects the columns that are used but not defined, in order of first use.
#[derive(Default)]
pub(super) struct FreeColumns<'a> {
    used: Vec<&'a Column>,
    defined: HashSet<ColumnId>,
}

impl<'a> FreeColumns<'a> {
    pub fn add_expr(&mut self, expr: &'a Expr) {
        match expr {
            Expr::Column(column) => self.used.push(column),
            Expr::Lambda { parameters, .. } => self.defined.extend(parameters.iter().map(|parameter| parameter.id)),
            Expr::Subquery(subquery) => self.add_plan(&subquery.plan),
            _ => {}
        }
        expr.children().into_iter().for_each(|child| self.add_expr(child));
    }

    fn add_plan(&mut self, plan: &'a Plan) {
        self.defined.extend(plan.defined_columns().into_iter().map(|column| column.id));
        plan.exprs().into_iter().for_each(|expr| self.add_expr(expr));
        plan.inputs().into_iter().for_each(|input| self.add_plan(input));
    }

    pub fn finish(mut self) -> Vec<Column> {
        self.used.into_iter().filter(|column| self.defined.insert(column.id)).cloned().collect()
    }
}
