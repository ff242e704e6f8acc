//! Computes once a subplan that a query spells out several times.

use std::hash::{BuildHasher, Hash, Hasher};
use std::mem;
use std::sync::Arc;

use foldhash::fast::FixedState;

use super::fuse::fuse;
use crate::analyzer::renaming;
use crate::optimizer::columns::{Substitution, fresh, shared_scan};
use crate::optimizer::driver::{Env, Rule};
use crate::optimizer::estimate::cost;
use crate::optimizer::join_order::profile_in_order;
use crate::plan::{Branch, Column, Expr, Named, Plan, With};

const SHARED_NAME: &str = "common";
/// Less work than touching so many batches is not worth a plan that is harder to read.
const MIN_BATCHES: f64 = 200.0;
/// Readers lose the join filters that would have reached their scans, so sharing must win by this factor.
const MARGIN: f64 = 2.0;
/// Bounds the time for plans with thousands of like branches.
const MAX_TRIALS: usize = 32;

/// The inputs to take from the root to get to a node.
type Path = Vec<usize>;

/// Finds joins and aggregates that give the same rows, the largest first, and shares them if that costs less.
pub const REUSE_COMMON_SUBPLANS: Rule = Rule::whole("ReuseCommonSubplans", |query, env| {
    let (mut tried, mut changed) = (Vec::new(), false);
    while tried.len() < MAX_TRIALS {
        let mut found = Vec::new();
        fingerprint(&query.plan, &mut Path::new(), &mut found);
        found.sort_by_key(|candidate| (std::cmp::Reverse(candidate.nodes), candidate.print));
        let mut groups = found.chunk_by(|a, b| a.print == b.print);
        let Some(group) = groups.find(|group| group.len() > 1 && !tried.contains(&group[0].print)) else { break };
        tried.push(group[0].print);
        changed |= share(&mut query.plan, group.iter().map(|candidate| &candidate.path), env);
    }
    Ok(changed)
});

struct Candidate {
    print: u64,
    nodes: usize,
    path: Path,
}

/// A hash of a plan's shape, tables and filter constants, and its number of nodes. Equal plans have equal prints.
fn fingerprint(plan: &Plan, path: &mut Path, found: &mut Vec<Candidate>) -> (u64, usize) {
    let (mut hasher, mut nodes) = (FixedState::default().build_hasher(), 1);
    mem::discriminant(plan).hash(&mut hasher);
    match plan {
        Plan::Scan(scan) => {
            Arc::as_ptr(&scan.table).addr().hash(&mut hasher);
            for filter in &scan.filters {
                filter.any(&mut |part| {
                    part.as_literal().hash(&mut hasher);
                    false
                });
            }
        }
        Plan::SharedScan(scan) => scan.id.hash(&mut hasher),
        Plan::Aggregate(aggregate) => aggregate.keys.len().hash(&mut hasher),
        // What a recursion computes may differ in each round.
        Plan::Recursive(recursive) => return (recursive.id.0, nodes),
        _ => {}
    }
    for (position, input) in plan.inputs().into_iter().enumerate() {
        path.push(position);
        let (print, below) = fingerprint(input, path, found);
        path.pop();
        print.hash(&mut hasher);
        nodes += below;
    }
    if matches!(plan, Plan::Join(_) | Plan::Aggregate(_)) {
        found.push(Candidate { print: hasher.finish(), nodes, path: path.clone() });
    }
    (hasher.finish(), nodes)
}

fn node_at<'a>(plan: &'a mut Plan, path: &[usize]) -> &'a mut Plan {
    path.iter().fold(plan, |node, &position| node.inputs_mut().swap_remove(position))
}

/// Shares the first of these plans with those of the others that give the same rows.
fn share<'a>(root: &mut Plan, mut paths: impl Iterator<Item = &'a Path>, env: &Env) -> bool {
    let Some(first) = paths.next() else { return false };
    let mut plan = node_at(root, first).clone();
    let mut readers = vec![(first, Substitution::default())];
    for path in paths {
        let other = node_at(root, path);
        if let Some(fused) = fuse(&plan, other).filter(|fused| fused.is_exact() && other.is_deterministic()) {
            plan = fused.plan;
            readers.push((path, fused.renamed));
        }
    }
    if readers.len() < 2 || !plan.is_deterministic() || !is_worth_sharing(root, &plan, readers.len(), env) {
        return false;
    }
    let (id, columns) = (env.ids.next(), plan.output());
    for (path, renamed) in &readers {
        let node = node_at(root, path);
        let read: Vec<Column> = columns.iter().map(|column| fresh(column, env.ids)).collect();
        let by_position = Substitution::pairing(&columns, &read);
        let restore =
            |column: Column| Named { expr: by_position.applied(&renamed.applied(&Expr::from(column.clone()))), column };
        *node = shared_scan(id, SHARED_NAME, &read).project(node.output().into_iter().map(restore).collect());
    }
    renaming::renew(&mut plan, env.ids);
    let depth =
        (0..first.len()).take_while(|&depth| readers.iter().all(|(path, _)| path[depth] == first[depth])).count();
    let ancestor = node_at(root, &first[..depth]);
    let definition = Box::new(Branch { columns: plan.output(), plan });
    *ancestor = Plan::With(With { id, name: SHARED_NAME.to_owned(), definition, body: Box::new(ancestor.take()) });
    true
}

fn is_worth_sharing(root: &Plan, plan: &Plan, readers: usize, env: &Env) -> bool {
    root.visit(&mut |node| {
        if let Plan::With(with) = node {
            env.estimator.learn_shared(with.id, &with.definition);
        }
    });
    let profile = profile_in_order(plan, env);
    let stored = cost::sharing(profile.rows, cost::width(&plan.output()), readers);
    profile.work >= env.batches(MIN_BATCHES) && profile.work * (readers - 1) as f64 > MARGIN * stored
}
