//! Decides which common table expressions are computed once, and narrows those to the rows that are read.

use crate::analyzer::renaming;
use crate::optimizer::columns::{Substitution, add_filter, any_of};
use crate::optimizer::driver::{Env, Rule};
use crate::optimizer::estimate::cost;
use crate::optimizer::infer::implied;
use crate::optimizer::join_order::profile_in_order;
use crate::optimizer::properties::is_repeatable;
use crate::plan::{Column, Expr, Named, Plan, SharedScan, With};

/// A definition is not copied if the copies would have more nodes than this in all.
const MAX_COPIED_NODES: usize = 200;

/// A definition with one reader takes that reader's place, unless a recursion would compute it again and again.
pub const INLINE_CTE: Rule = Rule::bottom_up("InlineCTE", |plan, env| {
    let Plan::With(with) = plan else { return Ok(false) };
    let reads = |node: &Plan| matches!(node, Plan::SharedScan(scan) if scan.id == with.id);
    let in_loop = |node: &Plan| matches!(node, Plan::Recursive(recursive) if recursive.step.plan.any(&reads));
    if readers(with).len() > 1 || with.body.any(&in_loop) {
        return Ok(false);
    }
    *plan = inline(with, env);
    Ok(true)
});

/// Each reader gets a copy of a definition that is cheaper to compute again than to store and read back.
pub const INLINE_CHEAP_CTE: Rule = Rule::by_cost("InlineCheapCTE", |plan, env| Ok(inline_if_cheap(plan, env)));

pub fn inline_if_cheap(plan: &mut Plan, env: &Env) -> bool {
    let Plan::With(with) = plan else { return false };
    let (definition, readers, mut nodes) = (&with.definition, readers(with), 0);
    definition.plan.visit(&mut |_| nodes += 1);
    if nodes * readers.len() > MAX_COPIED_NODES || !is_repeatable(&definition.plan) {
        return false;
    }
    let (profile, width) = (profile_in_order(&definition.plan, env), cost::width(&definition.columns));
    let share = |(scan, _): &(&SharedScan, _)| match &definition.plan {
        // A copy of a scan of columns reads only those that it needs.
        Plan::Scan(source) if source.table.applies_filters() => {
            let tested = cost::width(&Expr::And(source.filters.clone()).columns());
            let read = cost::width(scan.columns.iter().map(|(_, column)| column));
            ((read + tested) / cost::width(&definition.plan.output()).max(1.0)).min(1.0)
        }
        _ => 1.0,
    };
    let copies: f64 = readers.iter().map(share).sum();
    let is_cheap = profile.work * (copies - 1.0) < cost::sharing(profile.rows, width, readers.len());
    if is_cheap {
        *plan = inline(with, env);
    }
    is_cheap
}

fn inline(with: &mut With, env: &Env) -> Plan {
    let mut remaining = readers(with).len();
    let (id, definition) = (with.id, &mut *with.definition);
    with.body.visit_mut(&mut |node| {
        let Plan::SharedScan(scan) = node else { return };
        if scan.id != id {
            return;
        }
        remaining -= 1;
        let mut plan = if remaining == 0 { definition.plan.take() } else { definition.plan.clone() };
        let renaming = if remaining == 0 { renaming::Renaming::default() } else { renaming::renew(&mut plan, env.ids) };
        let read = |(position, column): &(usize, Column)| {
            let mut source = definition.columns[*position].clone();
            renaming.column(&mut source);
            Named { column: column.clone(), expr: source.into() }
        };
        *node = plan.project(scan.columns.iter().map(read).collect());
    });
    with.body.take()
}

/// Each scan of a shared plan, with the predicates right above it.
fn readers(with: &With) -> Vec<(&SharedScan, &[Expr])> {
    let (mut readers, mut above) = (Vec::new(), &[][..]);
    with.body.visit(&mut |node| {
        match node {
            Plan::SharedScan(scan) if scan.id == with.id => readers.push((scan, above)),
            _ => {}
        }
        above = if let Plan::Filter(filter) = node { &filter.predicates } else { &[] };
    });
    readers
}

/// A shared plan need only make the rows that some reader keeps. Each column is tested apart, so that each test can go
/// as far down as its column does.
pub const PUSH_PREDICATES_INTO_CTE: Rule = Rule::bottom_up("PushPredicatesIntoCTE", |plan, _| {
    let Plan::With(with) = plan else { return Ok(false) };
    let columns = &with.definition.columns;
    let wanted_by = |(scan, predicates): (&SharedScan, &[Expr])| {
        let sources = scan.columns.iter().map(|(position, _)| &columns[*position]);
        Substitution::pairing(scan.columns.iter().map(|(_, column)| column), sources)
            .applied(&Expr::all(predicates.to_vec()))
    };
    let readers = readers(with);
    if readers.iter().any(|(_, predicates)| predicates.is_empty()) {
        return Ok(false);
    }
    let wanted = any_of(readers.into_iter().map(wanted_by).collect());
    let tests: Vec<Expr> =
        wanted.columns().iter().filter_map(|column| implied(&wanted, &|other| other == column)).collect();
    let changed = !tests.is_empty();
    add_filter(&mut with.definition.plan, tests);
    Ok(changed)
});
