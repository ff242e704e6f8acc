//! Unnesting by the general method of Neumann and Kemper: run the subquery for all outer values at once.
//!
//! The domain is the set of distinct outer values. It is pushed down the subquery until nothing below uses them. There
//! it is joined in, unless equalities name an inner column that can stand for each outer one.

use std::mem;

use crate::analyzer::{bind, renaming};
use crate::error::{Error, Result, bail};
use crate::optimizer::columns::{
    ColumnSet, Substitution, add_filter, equality, extend, fresh, ids_of, is_not_null, is_trivial, named, pass_through,
    reads_any, reads_only, shared_scan, values_as_union,
};
use crate::optimizer::driver::Env;
use crate::optimizer::properties::is_repeatable;
use crate::plan::{
    Aggregate, Branch, Column, ColumnId, Comparison, Expr, Filter, Frame, FrameBound, Join, JoinKind, Limit, Named,
    Plan, Sort, Window, WindowCall, With,
};
use crate::types::{Scalar, Type};

const SHARED_NAME: &str = "outer";

/// For each outer column, the column of a rewritten plan that holds its value. The rows in which they hold the values
/// of an outer row are those that the original plan gives for that row.
type Bound = Vec<Column>;

pub struct Domain<'a> {
    outer: Vec<Column>,
    outer_ids: ColumnSet,
    /// A plan whose rows hold at least all the outer values.
    source: Plan,
    /// Set if the left side must be computed only once, and so is shared with `source` under this id.
    shared: Option<ColumnId>,
    env: &'a Env<'a>,
}

impl<'a> Domain<'a> {
    /// Moves to `left` what `right` computes from outer columns alone, since an equality can then stand for the result.
    pub fn new(left: &mut Plan, right: &mut Plan, env: &'a Env<'a>) -> Result<Domain<'a>> {
        let (used, mut computed) = (ids_of(&right.outer_columns()), Vec::new());
        right.visit_mut(&mut |node| {
            node.exprs_mut().into_iter().for_each(|expr| take_outer_parts(expr, &used, &mut computed, env));
        });
        let outer = right.outer_columns();
        if let Some(column) = outer.iter().find(|column| is_opaque(&column.ty)) {
            let (name, ty) = (&column.name, column.ty.to_string().to_uppercase());
            bail!(
                UNSUPPORTED_SUBQUERY_EXPRESSION_CATEGORY,
                "this subquery cannot use `{name}`, an outer column of type {ty}"
            );
        }
        let source = extend(smallest_source(left, &used).clone(), computed.clone());
        *left = extend(left.take(), computed);
        let shared = (!is_repeatable(&source)).then(|| env.ids.next());
        let source = shared.map_or(source, |id| shared_scan(id, SHARED_NAME, &left.output()));
        Ok(Domain { outer_ids: ids_of(&outer), outer, source, shared, env })
    }

    /// The conditions that pair outer rows with the rows made for them.
    pub fn conditions(&self, bound: &Bound) -> Vec<Expr> {
        same_values(&self.outer, bound)
    }

    pub fn substitution(&self, bound: &Bound) -> Substitution {
        Substitution::pairing(&self.outer, bound)
    }

    /// The join of the left side that this domain came from.
    pub fn finish(self, mut join: Join) -> Plan {
        let Some(id) = self.shared else { return Plan::Join(join) };
        let mut plan = mem::replace(&mut *join.left, self.source);
        renaming::renew(&mut plan, self.env.ids);
        let definition = Box::new(Branch { columns: plan.output(), plan });
        Plan::With(With { id, name: SHARED_NAME.to_owned(), definition, body: Box::new(Plan::Join(join)) })
    }

    /// The distinct values of the outer columns, under new ids.
    fn values(&self) -> (Plan, Bound) {
        let mut plan = self.source.clone().aggregate(self.outer.iter().cloned().map(Named::from).collect(), Vec::new());
        renaming::renew(&mut plan, self.env.ids);
        let bound = plan.output();
        (plan, bound)
    }

    fn is_used_by(&self, plan: &Plan) -> bool {
        plan.outer_columns().iter().any(|column| self.outer_ids.contains(&column.id))
    }

    /// Rewrites a plan to use no outer column.
    pub fn bind(&mut self, plan: &mut Plan) -> Result<Bound> {
        if !self.is_used_by(plan) {
            let (values, bound) = self.values();
            *plan = plan.take().join(JoinKind::Inner, values, Vec::new());
            return Ok(bound);
        }
        match plan {
            Plan::Filter(filter) if !self.is_used_by(&filter.input) => Ok(self.bind_by_equalities(filter)),
            Plan::Values(values) => {
                *plan = values_as_union(mem::take(values), self.env.ids);
                self.bind(plan)
            }
            Plan::Join(join) if join.kind == JoinKind::Inner && !join.conditions.is_empty() => {
                let conditions = mem::take(&mut join.conditions);
                add_filter(plan, conditions);
                self.bind(plan)
            }
            Plan::Join(_) => self.bind_join(plan),
            Plan::Limit(limit) => {
                let bound;
                (*plan, bound) = self.bind_limit(limit.input.take(), limit.offset, limit.limit)?;
                Ok(bound)
            }
            Plan::Union(union) => {
                for branch in &mut union.branches {
                    branch.columns.extend(self.bind(&mut branch.plan)?);
                }
                let bound = self.fresh_columns();
                union.columns.extend(bound.clone());
                Ok(bound)
            }
            Plan::With(with) if !self.is_used_by(&with.definition.plan) => self.bind(&mut with.body),
            Plan::With(_) | Plan::Recursive(_) => Err(Error::unsupported("a recursive query that uses outer columns")),
            _ => self.bind_unary(plan),
        }
    }

    fn fresh_columns(&self) -> Bound {
        self.outer.iter().map(|column| fresh(column, self.env.ids)).collect()
    }

    fn bind_unary(&mut self, plan: &mut Plan) -> Result<Bound> {
        let bound = self.bind(plan.inputs_mut().remove(0))?;
        self.substitution(&bound).apply_to_node(plan);
        match plan {
            Plan::Project(project) => pass_through(&mut project.columns, bound.clone()),
            Plan::Window(window) => window.partition.extend(bound.iter().cloned().map(Expr::from)),
            Plan::Expand(expand) => {
                expand.projections.iter_mut().for_each(|row| row.extend(bound.iter().cloned().map(Expr::from)));
                let bound = self.fresh_columns();
                expand.columns.extend(bound.clone());
                return Ok(bound);
            }
            Plan::Aggregate(aggregate) if !aggregate.keys.is_empty() => {
                pass_through(&mut aggregate.keys, bound.clone())
            }
            // There is a row even for outer values that have no input rows.
            Plan::Aggregate(_) => {
                let Plan::Aggregate(aggregate) = plan.take() else { unreachable!("matched above") };
                let (grouped, results) = group_by(aggregate, &Substitution::default(), &bound, self.env)?;
                let (values, all) = self.values();
                *plan = extend(values.join(JoinKind::Left, grouped, same_values(&all, &bound)), results);
                return Ok(all);
            }
            _ => {}
        }
        Ok(bound)
    }

    /// Where the lowest filter says `inner = outer` for each outer column, the inner values serve. Otherwise the domain
    /// is joined in whole, so that such equalities are the keys of that join.
    fn bind_by_equalities(&self, filter: &mut Filter) -> Bound {
        filter.predicates = mem::take(&mut filter.predicates).into_iter().flat_map(Expr::conjuncts).collect();
        let mut remaining = filter.predicates.clone();
        let equals: Option<Vec<Named>> =
            self.outer.iter().map(|outer| self.take_equal(outer, &mut remaining)).collect();
        let bound = if let Some(equals) = equals {
            (*filter.input, filter.predicates) = (extend(filter.input.take(), equals.clone()), remaining);
            equals.into_iter().map(|equal| equal.column).collect()
        } else {
            let (values, bound) = self.values();
            *filter.input = filter.input.take().join(JoinKind::Inner, values, Vec::new());
            bound
        };
        let substitution = self.substitution(&bound);
        filter.predicates.iter_mut().for_each(|predicate| substitution.apply(predicate));
        bound
    }

    /// Finds `inner = outer`, and leaves in its place what it says about the inner value.
    fn take_equal(&self, outer: &Column, predicates: &mut [Expr]) -> Option<Named> {
        predicates.iter_mut().find_map(|predicate| {
            let (a, b) = equality(predicate)?;
            let (_, inner) = [(a, b), (b, a)].into_iter().find(|(side, _)| side.as_column() == Some(outer))?;
            // The inner value would be computed before the predicates that guard it.
            if reads_any(inner, &self.outer_ids) || !inner.is_deterministic() || inner.may_fail() {
                return None;
            }
            let inner = named(inner.clone(), &outer.name, self.env.ids);
            *predicate = match predicate {
                Expr::Compare { op: Comparison::Eq, .. } => is_not_null(inner.column.clone().into()),
                _ => Expr::literal(true),
            };
            Some(inner)
        })
    }

    fn bind_join(&mut self, plan: &mut Plan) -> Result<Bound> {
        let Plan::Join(join) = plan else { unreachable!("the caller found a join") };
        let (in_left, in_right) = (self.is_used_by(&join.left), self.is_used_by(&join.right));
        let keeps_right = matches!(join.kind, JoinKind::Right | JoinKind::Full);
        let (left, right) = if join.lateral || !(in_right || keeps_right) {
            let bound = self.bind(&mut join.left)?;
            let substitution = self.substitution(&bound);
            join.right.visit_mut(&mut |node| substitution.apply_to_node(node));
            (bound.clone(), bound)
        } else if !in_left && matches!(join.kind, JoinKind::Inner | JoinKind::Right) {
            let bound = self.bind(&mut join.right)?;
            (bound.clone(), bound)
        } else {
            let (left, right) = (self.bind(&mut join.left)?, self.bind(&mut join.right)?);
            join.conditions.splice(0..0, same_values(&left, &right));
            (left, right)
        };
        let kind = join.kind.clone();
        self.substitution(&left).apply_to_node(plan);
        Ok(match kind {
            JoinKind::Right => right,
            JoinKind::Full => {
                let bound = self.fresh_columns();
                let either =
                    left.into_iter().zip(right).map(|(left, right)| Expr::Coalesce(vec![left.into(), right.into()]));
                *plan = extend(
                    plan.take(),
                    bound.iter().cloned().zip(either).map(|(column, expr)| Named { column, expr }).collect(),
                );
                bound
            }
            _ => left,
        })
    }

    /// A limit for each outer value is a filter on row numbers.
    fn bind_limit(&mut self, input: Plan, offset: usize, limit: Option<usize>) -> Result<(Plan, Bound)> {
        let (mut input, mut order) = match input {
            Plan::Project(mut project) => {
                *project.input = Plan::Limit(Limit { input: Box::new(project.input.take()), offset, limit });
                let mut plan = Plan::Project(project);
                return self.bind(&mut plan).map(|bound| (plan, bound));
            }
            Plan::Sort(Sort { input, keys, limit: None }) => (*input, keys),
            other => (other, Vec::new()),
        };
        let bound = self.bind(&mut input)?;
        let substitution = self.substitution(&bound);
        order.iter_mut().for_each(|key| substitution.apply(&mut key.expr));
        let number = self.env.ids.column("row_number", Type::Int);
        let function = bind::window("row_number", Vec::new(), self.env.context)?;
        let call = WindowCall { function, frame: Frame { start: FrameBound::Unbounded, end: FrameBound::Rows(0) } };
        let partition = bound.iter().cloned().map(Expr::from).collect();
        let window = Window {
            input: Box::new(input),
            partition,
            order,
            functions: vec![Named { column: number.clone(), expr: call }],
        };
        let compare = |op, rows: usize| {
            Expr::from(number.clone()).compare(op, Expr::literal(i32::try_from(rows).unwrap_or(i32::MAX)))
        };
        let first = (offset > 0).then(|| compare(Comparison::Gt, offset));
        let last = limit.map(|limit| compare(Comparison::LtEq, offset.saturating_add(limit)));
        Ok((Plan::Window(window).filter(first.into_iter().chain(last).collect()), bound))
    }
}

/// Groups an aggregate without keys by the bound columns. The expressions give its results after an outer join, where
/// a missing group stands for no rows: a count is then 0, not NULL.
pub fn group_by(aggregate: Aggregate, outer: &Substitution, bound: &Bound, env: &Env) -> Result<(Plan, Vec<Named>)> {
    let Aggregate { input, mut keys, mut aggregates } = aggregate;
    pass_through(&mut keys, bound.clone());
    let mut results = Vec::new();
    for call in &mut aggregates {
        call.expr.exprs_mut().into_iter().for_each(|expr| outer.apply(expr));
        let empty = Scalar::at(call.column.ty.clone(), &call.expr.function.empty_result()?, 0);
        if !empty.is_null() {
            let grouped = fresh(&call.column, env.ids);
            let expr = Expr::Coalesce(vec![grouped.clone().into(), Expr::Literal(empty)]);
            results.push(Named { column: mem::replace(&mut call.column, grouped), expr });
        }
    }
    Ok((input.aggregate(keys, aggregates), results))
}

fn same_values(left: &[Column], right: &[Column]) -> Vec<Expr> {
    let same = |(a, b): (&Column, &Column)| Expr::from(a.clone()).compare(Comparison::NullSafeEq, b.clone().into());
    left.iter().zip(right).map(same).collect()
}

/// Skips the joins of earlier subqueries: copying them for each later one would double the plan each time.
fn smallest_source<'a>(plan: &'a Plan, columns: &ColumnSet) -> &'a Plan {
    let is_subquery = |join: &Join| !matches!(join.kind, JoinKind::Inner | JoinKind::Right | JoinKind::Full);
    let adds_none = |join: &Join| {
        join.right.output().iter().chain(plan.defined_columns()).all(|column| !columns.contains(&column.id))
    };
    match plan {
        Plan::Join(join) if is_subquery(join) && adds_none(join) => smallest_source(&join.left, columns),
        Plan::Filter(filter) if matches!(&*filter.input, Plan::Join(join) if join.lateral) => {
            smallest_source(&filter.input, columns)
        }
        _ => plan,
    }
}

/// Whether values cannot be told apart, and so cannot make a domain.
fn is_opaque(ty: &Type) -> bool {
    ty.contains(&|ty| matches!(ty, Type::Map(..) | Type::Variant))
}

/// Replaces by new columns the largest parts of an expression that read only outer columns. A part that may fail stays
/// behind its guards, unless there is no other way.
fn take_outer_parts(expr: &mut Expr, outer: &ColumnSet, computed: &mut Vec<Named>, env: &Env) {
    if is_trivial(expr) || !reads_any(expr, outer) {
        return;
    }
    let is_movable = !matches!(expr, Expr::Lambda { .. }) && reads_only(expr, outer) && expr.is_deterministic();
    if !is_movable
        || is_opaque(expr.ty())
        || (expr.may_fail() && !expr.columns().iter().any(|column| is_opaque(&column.ty)))
    {
        return expr.children_mut().into_iter().for_each(|child| take_outer_parts(child, outer, computed, env));
    }
    let position = computed.iter().position(|named| named.expr == *expr).unwrap_or_else(|| {
        computed.push(named(expr.clone(), "outer", env.ids));
        computed.len() - 1
    });
    *expr = computed[position].column.clone().into();
}
