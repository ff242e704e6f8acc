//! Runs rules in batches. It owns traversal, fixed points, tracing and switching rules off.

use super::columns::is_trivial;
use super::estimate::Estimator;
use super::keys::Proofs;
use super::validate::validate;
use crate::error::{Error, Result};
use crate::functions::Context;
use crate::plan::{Expr, Ids, Plan, Query, Tree};
use crate::runtime::check_cancelled;

/// A batch that has not settled after so many rounds stops where it is.
const MAX_ROUNDS: usize = 50;
/// A rule that changes one node more often than this is broken.
const MAX_REWRITES: usize = 10_000;

/// What rules work with.
pub struct Env<'a> {
    pub context: &'a Context,
    pub ids: &'a Ids,
    pub(super) estimator: Estimator,
    pub(super) proofs: Proofs,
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

/// The plan after a rule, or several expression rules, changed it.
pub struct Step {
    pub rule: String,
    pub plan: Tree,
}

pub struct Driver<'a> {
    env: Env<'a>,
    trace: Option<&'a mut Vec<Step>>,
}

impl<'a> Driver<'a> {
    pub fn new(context: &'a Context, ids: &'a Ids, trace: Option<&'a mut Vec<Step>>) -> Driver<'a> {
        Driver { env: Env { context, ids, estimator: Estimator::with_samples(), proofs: Proofs::default() }, trace }
    }

    pub fn run(mut self, mut query: Query, batches: &[Batch], extra: &[Rule]) -> Result<Query> {
        let mut settled = false;
        for batch in batches {
            match batch {
                Batch::Once(rules) => {
                    let rules = self.enabled(rules);
                    settled &= !any_changed(passes(&rules), |pass| self.apply(pass, &mut query))?;
                }
                Batch::FixedPoint(_) if settled => {}
                Batch::FixedPoint(groups) => {
                    self.settle(&self.enabled(&[&groups.concat(), extra].concat()), &mut query)?;
                    self.env.estimator.skip_carried_columns(&query.plan);
                    settled = true;
                }
            }
        }
        Ok(query)
    }

    fn enabled(&self, rules: &[Rule]) -> Vec<Rule> {
        let excluded = &self.env.context.config.excluded_rules;
        let is_excluded = |rule: &Rule| excluded.iter().any(|name| name == "*" || name.eq_ignore_ascii_case(rule.name));
        rules.iter().filter(|rule| rule.required || !is_excluded(rule)).copied().collect()
    }

    fn settle(&mut self, rules: &[Rule], query: &mut Query) -> Result<()> {
        let (passes, mut idle): (Vec<&[Rule]>, usize) = (passes(rules).collect(), 0);
        for pass in passes.iter().cycle().take(passes.len() * MAX_ROUNDS) {
            idle = if self.apply(pass, query)? { 0 } else { idle + 1 };
            if idle == passes.len() {
                break;
            }
        }
        Ok(())
    }

    fn apply(&mut self, pass: &[Rule], query: &mut Query) -> Result<bool> {
        let env = &self.env;
        let fired = match pass[0].traversal {
            Traversal::TopDown(rewrite) => vec![top_down(&mut query.plan, &mut |plan| rewrite(plan, env))?],
            Traversal::BottomUp(rewrite) => vec![bottom_up(&mut query.plan, &mut |plan| rewrite(plan, env))?],
            Traversal::ByCost(rewrite) => vec![by_cost(&mut query.plan, rewrite, env)?],
            Traversal::Whole(rewrite) => vec![rewrite(query, env)?],
            Traversal::Exprs(_) => rewrite_exprs(&mut query.plan, pass, env)?,
        };
        let changed = fired.contains(&true);
        if changed && (cfg!(debug_assertions) || self.trace.is_some()) {
            let names = pass.iter().zip(fired).filter(|(_, fired)| *fired).map(|(rule, _)| rule.name);
            let rule = names.collect::<Vec<_>>().join(", ");
            validate(query)
                .map_err(|fault| Error::internal(format!("after {rule}, {fault}:\n{}", query.plan.tree())))?;
            if let Some(trace) = &mut self.trace {
                trace.push(Step { rule, plan: query.plan.tree() });
            }
        }
        Ok(changed)
    }
}

/// The rules of each walk over the plan. Adjacent expression rules share one.
fn passes(rules: &[Rule]) -> impl Iterator<Item = &[Rule]> {
    rules.chunk_by(|a, b| matches!((a.traversal, b.traversal), (Traversal::Exprs(_), Traversal::Exprs(_))))
}

/// Applies expression rules in turn to each expression, and says which of them changed one.
fn rewrite_exprs(plan: &mut Plan, rules: &[Rule], env: &Env) -> Result<Vec<bool>> {
    let mut fired = vec![false; rules.len()];
    let mut apply_all = |expr: &mut Expr| {
        for (rule, fired) in rules.iter().zip(&mut fired) {
            if let (Traversal::Exprs(rewrite), false) = (rule.traversal, is_trivial(expr)) {
                *fired |= rewrite(expr, env)?;
            }
        }
        Ok(false)
    };
    bottom_up(plan, &mut |node| any_changed(node.exprs_mut(), |expr| rewrite_expr(expr, &mut apply_all)))?;
    Ok(fired)
}

/// Rewrites every item, and says whether any changed.
pub fn any_changed<T>(items: impl IntoIterator<Item = T>, mut rewrite: impl FnMut(T) -> Result<bool>) -> Result<bool> {
    check_cancelled()?;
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
    if is_trivial(expr) {
        return Ok(false);
    }
    Ok(any_changed(expr.children_mut(), |child| rewrite_expr(child, rewrite))? | rewrite(expr)?)
}
