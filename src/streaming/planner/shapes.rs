//! The shapes in which the analyzer gives watermarks, deduplication, sessions and CTEs.

use crate::analyzer::{WATERMARK, renaming};
use crate::error::{Result, bail};
use crate::plan::{
    Aggregate, Branch, ColumnId, Comparison, Expr, Filter, Ids, Named, Plan, Window, WindowFunction, With,
};

/// CTEs that each use the one before twice would otherwise exhaust memory.
const MOST_COPIED_NODES: usize = 100_000;

/// Puts a copy of each CTE in place of its uses, since those may end up in different stages.
pub fn inline_ctes(plan: &mut Plan, ids: &Ids) -> Result<()> {
    let mut copied = 0;
    plan.walk_down(&mut |node| {
        while let Plan::With(_) = node
            && let Plan::With(With { id, definition, mut body, .. }) = node.take()
        {
            body.walk_down(&mut |node| {
                let Plan::SharedScan(scan) = node else { return Ok(()) };
                if scan.id != id {
                    return Ok(());
                }
                let Branch { mut plan, mut columns } = Branch::clone(&definition);
                plan.walk_down(&mut |_| {
                    copied += 1;
                    if copied > MOST_COPIED_NODES {
                        bail!(QUERY_TOO_LARGE, "the CTEs of a stream expand to more than {MOST_COPIED_NODES} nodes");
                    }
                    Ok(())
                })?;
                let renaming = renaming::renew(&mut plan, ids);
                columns.iter_mut().for_each(|column| renaming.column(column));
                let named = scan
                    .columns
                    .drain(..)
                    .map(|(position, column)| Named { column, expr: columns[position].clone().into() });
                *node = plan.project(named.collect());
                Ok(())
            })?;
            *node = *body;
        }
        Ok(())
    })
}

/// The event time and the delay, if the filter is a watermark.
pub fn watermark(filter: &Filter) -> Option<(Expr, i64)> {
    let [Expr::Call { function, args }] = &filter.predicates[..] else { return None };
    let (WATERMARK, [time, delay]) = (&*function.name, &args[..]) else { return None };
    Some((time.clone(), delay.as_literal()?.as_i64()?))
}

/// As in Spark, rows that a filter right above a watermark drops for other reasons than their time do not move it.
pub fn filter_before_watermark(filter: &mut Filter) {
    let Plan::Filter(below) = &mut *filter.input else { return };
    let Some((Expr::Column(time), _)) = watermark(below) else { return };
    let mut is_guarded = false;
    let moves = |predicate: &mut Expr| {
        let moves = predicate.is_deterministic()
            && !predicate.columns().contains(&time)
            && !(is_guarded && predicate.may_fail());
        is_guarded |= !moves;
        moves
    };
    let moved = filter.predicates.extract_if(.., moves).collect();
    *below.input = below.input.take().filter(moved);
}

/// The window functions of which a filter keeps only the rows where they are 1.
pub fn first_rows(filter: &Filter) -> impl Iterator<Item = ColumnId> {
    filter.predicates.iter().filter_map(|predicate| {
        let Expr::Compare { op: Comparison::Eq | Comparison::LtEq, left, right } = predicate else { return None };
        let is_one = right.is_constant() && crate::eval::constant(right).ok()?.as_i64() == Some(1);
        let (mut column, mut below) = (left.as_column().filter(|_| is_one)?, &*filter.input);
        while let Plan::Project(project) = below {
            column = project.columns.iter().find(|named| named.column == *column)?.expr.as_column()?;
            below = &project.input;
        }
        matches!(below, Plan::Window(_)).then_some(column.id)
    })
}

/// The column of a window that only numbers the rows of each key as they come.
pub fn arrival_number(window: &Window) -> Option<ColumnId> {
    let [call] = &window.functions[..] else { return None };
    let WindowFunction::Builtin { function, .. } = &call.expr.function else { return None };
    (&*function.name == "row_number" && window.order.iter().all(|key| key.expr.is_constant())).then_some(call.column.id)
}

/// A grouping by `session_window`.
pub struct Session<'a> {
    /// The position of the key that is the session.
    pub key: usize,
    /// The time of a row, and that time plus the gap.
    pub time: Expr,
    pub until: Expr,
    /// The rows, before they are gathered into sessions.
    pub input: &'a mut Plan,
}

pub fn session(aggregate: &mut Aggregate) -> Option<Session<'_>> {
    let Plan::Project(project) = &mut *aggregate.input else { return None };
    let span = &project.columns.last().filter(|named| &*named.column.name == "session_window()")?.column;
    let key = aggregate.keys.iter().position(|key| key.expr.as_column() == Some(span))?;
    let Plan::Window(ends) = &mut *project.input else { return None };
    let Plan::Window(starts) = &mut *ends.input else { return None };
    let Plan::Window(reaches) = &mut *starts.input else { return None };
    let WindowFunction::Aggregate(latest) = &reaches.functions.first()?.expr.function else { return None };
    let (time, until) = (reaches.order.first()?.expr.clone(), latest.args.first()?.clone());
    Some(Session { key, time, until, input: &mut reaches.input })
}
