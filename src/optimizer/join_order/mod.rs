//! Picks the order of joins and the side that each one holds in memory, by estimated cost.

mod graph;
mod search;

use graph::Graph;
use search::Search;

use super::driver::{Env, Rule};
use super::estimate::Profile;
use super::region::{Set, is_region};
use crate::plan::{Hint, Join, JoinKind, JoinStrategy, Plan, Side};
use crate::runtime::check_cancelled;

pub const REORDER_JOINS: Rule = Rule::whole("ReorderJoins", |query, env| {
    let has_joins = query.plan.any(&|node| matches!(node, Plan::Join(_)));
    if has_joins {
        order(&mut query.plan, env);
    }
    Ok(has_joins)
});

/// The estimates for a plan as it would be with its joins in order.
pub fn profile_in_order(plan: &Plan, env: &Env) -> Profile {
    order(&mut plan.clone(), env)
}

/// Orders all joins in a plan, and gives the estimates for the result.
fn order(plan: &mut Plan, env: &Env) -> Profile {
    // A cancelled query is spared the searches, and ends before the next rule.
    if is_region(plan) && check_cancelled().is_ok() {
        let mut graph = Graph::new(plan.take(), &mut |leaf| order(leaf, env));
        let search = Search::run(&graph);
        let all = graph.all();
        let profile;
        (*plan, profile) = assemble(&mut graph, &search, all);
        return Profile { work: search.cost(all), ..profile };
    }
    let mut inputs = Vec::new();
    for position in 0..plan.inputs().len() {
        inputs.push(order(plan.inputs_mut().swap_remove(position), env));
        env.estimator.note_input(plan, &inputs);
    }
    if let Plan::Join(join) = plan {
        set_build_side(join, if inputs[0].rows < inputs[1].rows { Side::Left } else { Side::Right });
    }
    env.estimator.derive(plan, inputs)
}

/// Makes the plan that the search chose for a set of relations.
fn assemble(graph: &mut Graph, search: &Search, set: Set) -> (Plan, Profile) {
    let Some((left_set, right_set, build)) = search.split(set) else { return graph.take_relation(set) };
    let (kind, conditions, membership, filters) = graph.join_of(left_set, right_set, search.key_order(left_set));
    let (left, left_profile) = assemble(graph, search, left_set);
    let (right, right_profile) = assemble(graph, search, right_set);
    let mut join = Join { membership, ..Join::new(kind, left, right, conditions) };
    set_build_side(&mut join, build);
    let mut profile = left_profile.join(right_profile, &join);
    profile.rows = search.rows(set);
    (Plan::Join(join).filter(filters), profile)
}

/// Holds the cheaper side, unless the kind of join or a hint says otherwise.
fn set_build_side(join: &mut Join, cheaper: Side) {
    let is_hinted = |side: &Plan| matches!(side, Plan::Hint(Hint { strategy: JoinStrategy::Broadcast, .. }));
    join.build = match (is_hinted(&join.left), is_hinted(&join.right)) {
        _ if join.kind == JoinKind::Single || join.membership.is_some() => Side::Right,
        (true, false) => Side::Left,
        (false, true) => Side::Right,
        _ => cheaper,
    };
}
