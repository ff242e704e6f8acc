//! Runs rules in batches. It owns traversal, fixed points, tracing and switching rules off.

use super::estimate::Estimator;
use super::validate::validate;
use crate::error::{Error, Result};
use crate::functions::Context;
use crate::plan::{Expr, Ids, Plan, Query, Tree};

/// A batch that has not settled after so many rounds stops where it is.
const MAX_ROUNDS: usize = 50;
/// A rule that changes one node more often than this is broken.
const MAX_REWRITES: usize = 10_000;

/// What rules work with.
pub struct Env<'a> {
    pub context: &'a Context,
    pub ids: &'a Ids,
    pub(super) estimator: Estimator,
}

impl Env<'_> {
    /// The rows in so many batches: the unit in which rules say that a plan is too small to be worth reshaping.
    pub fn batches(&self, count: f64) -> f64 {
        count * self.context.config.batch_rows as f64
    }
}

/// Changes its subject in place, and says whether it did.
type Rewrite<T> = fn(&mut T, &Env) -> Result<bool>;

#[derive(Clone, Copy, Debug)]
pub struct Rule {
    name: &'static str,
    required: bool,
    traversal: Traversal,
}

#[derive(Clone, Copy, Debug)]
enum Traversal {
    TopDown(Rewrite<Plan>),
    BottomUp(Rewrite<Plan>),
    ByCost(Rewrite<Plan>),
    Exprs(Rewrite<Expr>),
    Whole(Rewrite<Query>),
}

impl Rule {
    /// Rewrites a node until it stays as it is, and then its inputs.
    pub const fn top_down(name: &'static str, rewrite: Rewrite<Plan>) -> Rule {
        Rule { name, required: false, traversal: Traversal::TopDown(rewrite) }
    }

    /// Rewrites each node once, after its inputs.
    pub const fn bottom_up(name: &'static str, rewrite: Rewrite<Plan>) -> Rule {
        Rule { name, required: false, traversal: Traversal::BottomUp(rewrite) }
    }

    /// As [`Rule::bottom_up`], with the estimates for each shared plan known before its readers are met.
    pub const fn by_cost(name: &'static str, rewrite: Rewrite<Plan>) -> Rule {
        Rule { name, required: false, traversal: Traversal::ByCost(rewrite) }
    }

    /// Rewrites each expression once, after its operands.
    pub const fn exprs(name: &'static str, rewrite: Rewrite<Expr>) -> Rule {
        Rule { name, required: false, traversal: Traversal::Exprs(rewrite) }
    }

    pub const fn whole(name: &'static str, rewrite: Rewrite<Query>) -> Rule {
        Rule { name, required: false, traversal: Traversal::Whole(rewrite) }
    }

    /// Marks a rule that removes something which cannot be executed, and so cannot be switched off.
    pub const fn required(self) -> Rule {
        Rule { required: true, ..self }
    }
}

pub enum Batch {
    Once(&'static [Rule]),
    /// Repeats until no rule changes the plan. It is skipped if nothing has changed since the last such batch.
    FixedPoint(&'static [&'static [Rule]]),
}

/// The plan after a rule changed it.
pub struct Step {
    pub rule: &'static str,
    pub plan: Tree,
}

pub struct Driver<'a> {
    env: Env<'a>,
    trace: Option<&'a mut Vec<Step>>,
}

impl<'a> Driver<'a> {
    pub fn new(context: &'a Context, ids: &'a Ids, trace: Option<&'a mut Vec<Step>>) -> Driver<'a> {
        Driver { env: Env { context, ids, estimator: Estimator::with_samples() }, trace }
    }

    pub fn run(mut self, mut query: Query, batches: &[Batch], extra: &[Rule]) -> Result<Query> {
        let mut settled = false;
        for batch in batches {
            match batch {
                Batch::Once(rules) => {
                    for rule in *rules {
                        settled &= !self.apply(rule, &mut query)?;
                    }
                }
                Batch::FixedPoint(_) if settled => {}
                Batch::FixedPoint(groups) => {
                    self.settle(&[&groups.concat(), extra].concat(), &mut query)?;
                    settled = true;
                }
            }
        }
        Ok(query)
    }

    fn settle(&mut self, rules: &[Rule], query: &mut Query) -> Result<()> {
        let mut idle = 0;
        for rule in rules.iter().cycle().take(rules.len() * MAX_ROUNDS) {
            idle = if self.apply(rule, query)? { 0 } else { idle + 1 };
            if idle == rules.len() {
                break;
            }
        }
        Ok(())
    }

    fn apply(&mut self, rule: &Rule, query: &mut Query) -> Result<bool> {
        let env = &self.env;
        let excluded = &env.context.config.excluded_rules;
        if !rule.required && excluded.iter().any(|name| name == "*" || name.eq_ignore_ascii_case(rule.name)) {
            return Ok(false);
        }
        let changed = match rule.traversal {
            Traversal::TopDown(rewrite) => top_down(&mut query.plan, &mut |plan| rewrite(plan, env))?,
            Traversal::BottomUp(rewrite) => bottom_up(&mut query.plan, &mut |plan| rewrite(plan, env))?,
            Traversal::ByCost(rewrite) => by_cost(&mut query.plan, rewrite, env)?,
            Traversal::Exprs(rewrite) => bottom_up(&mut query.plan, &mut |plan| {
                any_changed(plan.exprs_mut(), |expr| rewrite_expr(expr, &mut |expr| rewrite(expr, env)))
            })?,
            Traversal::Whole(rewrite) => rewrite(query, env)?,
        };
        if changed {
            if cfg!(debug_assertions) {
                let broken = |fault| Error::internal(format!("after {}, {fault}:\n{}", rule.name, query.plan.tree()));
                validate(query).map_err(broken)?;
            }
            if let Some(trace) = &mut self.trace {
                trace.push(Step { rule: rule.name, plan: query.plan.tree() });
            }
        }
        Ok(changed)
    }
}

/// Rewrites every item, and says whether any changed.
pub fn any_changed<T>(items: impl IntoIterator<Item = T>, mut rewrite: impl FnMut(T) -> Result<bool>) -> Result<bool> {
    items.into_iter().try_fold(false, |changed, item| Ok(rewrite(item)? | changed))
}

fn top_down(plan: &mut Plan, rewrite: &mut dyn FnMut(&mut Plan) -> Result<bool>) -> Result<bool> {
    let mut changed = false;
    for round in 0.. {
        if !rewrite(plan)? {
            break;
        }
        if round == MAX_REWRITES {
            return Err(Error::internal("an optimizer rule never stops changing one node"));
        }
        changed = true;
    }
    Ok(any_changed(plan.inputs_mut(), |input| top_down(input, rewrite))? | changed)
}

pub fn bottom_up(plan: &mut Plan, rewrite: &mut dyn FnMut(&mut Plan) -> Result<bool>) -> Result<bool> {
    Ok(any_changed(plan.inputs_mut(), |input| bottom_up(input, rewrite))? | rewrite(plan)?)
}

fn by_cost(plan: &mut Plan, rewrite: Rewrite<Plan>, env: &Env) -> Result<bool> {
    let changed = if let Plan::With(with) = plan {
        let changed = by_cost(&mut with.definition.plan, rewrite, env)?;
        env.estimator.learn_shared(with.id, &with.definition);
        by_cost(&mut with.body, rewrite, env)? | changed
    } else {
        any_changed(plan.inputs_mut(), |input| by_cost(input, rewrite, env))?
    };
    Ok(rewrite(plan, env)? | changed)
}

/// Rewrites an expression from its leaves up.
pub fn rewrite_expr(expr: &mut Expr, rewrite: &mut dyn FnMut(&mut Expr) -> Result<bool>) -> Result<bool> {
    if matches!(expr, Expr::Column(_) | Expr::Literal(_)) {
        return Ok(false);
    }
    Ok(any_changed(expr.children_mut(), |child| rewrite_expr(child, rewrite))? | rewrite(expr)?)
}

/// Visits each node before its inputs.
pub fn visit<'a>(plan: &'a Plan, visitor: &mut dyn FnMut(&'a Plan)) {
    visitor(plan);
    plan.inputs().into_iter().for_each(|input| visit(input, visitor));
}

/// Visits each node after its inputs.
pub fn visit_mut(plan: &mut Plan, visitor: &mut dyn FnMut(&mut Plan)) {
    plan.inputs_mut().into_iter().for_each(|input| visit_mut(input, visitor));
    visitor(plan);
}

/// Whether `test` holds for this node or one below it.
pub fn any_node(plan: &Plan, test: &dyn Fn(&Plan) -> bool) -> bool {
    test(plan) || plan.inputs().into_iter().any(|input| any_node(input, test))
}
