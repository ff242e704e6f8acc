//! Late materialization for a top-k of a table's rows.

use super::columns::{Substitution, fresh, ids_of};
use super::driver::Rule;
use crate::plan::{Comparison, Expr, JoinKind, Plan, Scan, Sort, SortKey};
use crate::types::Type;

/// Beyond this, a join's filter no longer lists its keys.
const MOST_WINNERS: usize = 4096;

/// Finds the winners of a top-k by their keys alone, and reads the other columns for their row numbers. Otherwise each
/// row that leads for a while has its pages decoded. It does not fire if the winners would touch every page anyway.
pub const FETCH_WINNERS_LATE: Rule = Rule::bottom_up("FetchWinnersLate", |plan, env| {
    let Plan::Sort(Sort { input, keys, limit: Some(limit @ ..=MOST_WINNERS) }) = plan else { return Ok(false) };
    let (mut keys, mut source) = (keys.clone(), &mut **input);
    while let Plan::Project(project) = source {
        if !project.columns.iter().all(|named| named.expr.is_deterministic()) {
            return Ok(false);
        }
        let definitions = Substitution::of(&project.columns);
        keys.iter_mut().for_each(|key| definitions.apply(&mut key.expr));
        source = &mut project.input;
    }
    let Plan::Scan(scan) = source else { return Ok(false) };
    let Some(field) = scan.table.row_number_field() else { return Ok(false) };
    let deciding = || keys.iter().map(|key| &key.expr).chain(&scan.filters);
    let needed = ids_of(&deciding().flat_map(Expr::columns).collect::<Vec<_>>());
    let (early, late): (Vec<_>, Vec<_>) = scan.columns.iter().partition(|(_, column)| needed.contains(&column.id));
    let is_worthwhile = late.len() > 1 && scan.table.row_count() >= env.batches(*limit as f64 + 16.0);
    if !is_worthwhile || !deciding().all(Expr::is_deterministic) {
        return Ok(false);
    }

    let mut columns: Vec<_> = early.iter().map(|(field, column)| (*field, fresh(column, env.ids))).collect();
    let renewed = Substitution::pairing(early.iter().map(|it| &it.1), columns.iter().map(|it| &it.1));
    let [number, winner] = ["row", "winner"].map(|name| env.ids.column(name, Type::BigInt));
    columns.push((field, winner.clone()));
    let filters = scan.filters.drain(..).map(|filter| renewed.applied(&filter)).collect();
    let narrow = Plan::Scan(Scan { columns, filters, ..scan.clone() });
    let keys = keys.into_iter().map(|key| SortKey { expr: renewed.applied(&key.expr), ..key }).collect();
    let winners = Plan::Sort(Sort { input: Box::new(narrow), keys, limit: Some(*limit) });
    scan.columns.push((field, number.clone()));
    let is_winner = Expr::from(number).compare(Comparison::Eq, winner.into());
    *source = source.take().join(JoinKind::Semi, winners, vec![is_winner]);
    Ok(true)
});
