//! Estimates for a scan, from its table's statistics and from running its filters on a sample.

use std::cell::RefCell;
use std::sync::Arc;

use hashbrown::HashMap;

use super::cost;
use super::profile::Profile;
use super::spread::{Range, Source, Spread, distinct_among};
use crate::eval::Evaluator;
use crate::optimizer::columns::{ColumnSet, Substitution, all_columns};
use crate::plan::{Column, ColumnId, Comparison, Expr, Reading, Scan};
use crate::types::Type;
use crate::vector::{Batch, KeyTable, Ordinals, Vector, hash_rows};

/// A table of up to so many rows is likely to be sampled whole.
const SMALL_TABLE: f64 = 100_000.0;
/// Fewer hits than this in a sample say only that a filter passes few rows.
const MIN_HITS: usize = 4;
/// A small table in more pieces than this, or with more distinct strings to test, is only sampled.
const MAX_MORSELS: usize = 32;
const MAX_STRINGS: f64 = 2000.0;

/// What became of a table's sample under some filters.
#[derive(Clone)]
struct Outcome {
    rows: usize,
    hits: usize,
    /// For a sample that is the whole table, the range of each field among the hits.
    ranges: Vec<(usize, Range)>,
}

/// A table's address, and some of its fields.
type Fields = (usize, Vec<usize>);
/// The same with filters, in which each column's id stands for its field.
type Question = (usize, Vec<usize>, Vec<Expr>);

/// Remembers outcomes, since a query asks about each scan several times.
#[derive(Default)]
pub struct Sampler {
    outcomes: RefCell<HashMap<Question, Option<Outcome>>>,
    samples: RefCell<HashMap<Fields, Option<Batch>>>,
    /// By a table's address and a field.
    counts: RefCell<HashMap<(usize, usize), Option<f64>>>,
    shares: RefCell<HashMap<Fields, Option<f64>>>,
}

pub fn profile(scan: &Scan, sampler: Option<&Sampler>, carried: &ColumnSet) -> Profile {
    let rows = scan.table.row_count().max(1.0);
    let id = scan.columns.first().map_or(ColumnId(u64::MAX), |(_, column)| column.id);
    let source = Source { id, rows, kept: rows };
    let columns = scan.columns.iter().map(|(field, column)| match carried.contains(&column.id) {
        true => (column.id, Spread { reaches_scan: scan.table.applies_filters(), ..Spread::unknown(source) }),
        false => (column.id, spread(scan, *field, &column.ty, source, sampler)),
    });
    let mut profile = Profile { rows, columns: columns.collect(), ..Profile::default() };

    // A large table is often stored in order of time, and a sample from a few places then misjudges a period.
    let (periods, sampled): (Vec<&Expr>, Vec<&Expr>) =
        scan.filters.iter().partition(|filter| rows > SMALL_TABLE && is_period(filter, &profile));
    profile.filter(periods);
    let before = profile.rows;
    profile.filter(sampled.iter().copied());
    if let Some(outcome) =
        sampler.filter(|_| !sampled.is_empty()).and_then(|sampler| sampler.run(scan, &sampled, carried))
    {
        let share = |hits: usize| hits as f64 / outcome.rows as f64;
        profile.rows = if outcome.hits >= MIN_HITS || outcome.rows as f64 >= rows {
            (before * share(outcome.hits)).max(1.0)
        } else {
            profile.rows.min(before * share(outcome.hits + 1)).max(before * share(outcome.hits) / 2.0)
        };
        for (field, column) in &scan.columns {
            if let Some((_, range)) = outcome.ranges.iter().find(|(other, _)| other == field) {
                profile.columns.entry(column.id).and_modify(|spread| _ = spread.narrow(*range));
            }
        }
    }
    for spread in profile.columns.values_mut() {
        spread.source.kept = profile.rows;
        let repeats = rows >= 2.0 * spread.domain;
        spread.distinct =
            spread.distinct.min(if repeats { distinct_among(spread.domain, profile.rows) } else { profile.rows });
    }
    let width = cost::width(scan.columns.iter().map(|(_, column)| column));
    profile.fixed_work = cost::scanning(rows, width, scan.filters.len());
    if matches!(scan.table.format(), "csv" | "json") {
        profile.fixed_work += cost::parsing(rows, scan.table.fields().len());
    }
    profile.work = profile.fixed_work + cost::decoding(profile.rows, width);
    profile
}

fn spread(scan: &Scan, field: usize, ty: &Type, source: Source, sampler: Option<&Sampler>) -> Spread {
    let statistics = scan.table.statistics(field);
    let ends = [&statistics.min, &statistics.max].map(|end| end.as_ref().and_then(Range::of));
    let range = ends[0].zip(ends[1]).map(|(min, max)| min.hull(max));
    let has_statistics = statistics.min.is_some() || statistics.null_count.is_some();
    let counted =
        statistics.distinct_count.or_else(|| sampler.filter(|_| !has_statistics)?.count_distinct(scan, field));
    let most = match range {
        Some(range) if !ty.is_floating() => range.width(),
        _ if *ty == Type::Boolean => 2.0,
        _ => source.rows,
    };
    Spread {
        counted: counted.is_some(),
        range,
        present: statistics.null_count.map_or(1.0, |nulls| (1.0 - nulls / source.rows).clamp(0.001, 1.0)),
        reaches_scan: scan.table.applies_filters(),
        ..Spread::unknown(source).limited_to(counted.unwrap_or(most))
    }
}

fn is_period(filter: &Expr, profile: &Profile) -> bool {
    let Expr::Compare { op, left, right } = filter else { return false };
    *op != Comparison::NotEq
        && matches!(left.ty(), Type::Date | Type::Timestamp | Type::TimestampNtz)
        && right.as_literal().is_some()
        && profile.spread(left).range.is_some()
}

impl Sampler {
    fn sample(&self, scan: &Scan, fields: &[usize]) -> Option<Batch> {
        let read = || scan.table.sample(fields).filter(|batch| batch.rows > 0);
        self.samples.borrow_mut().entry((Arc::as_ptr(&scan.table).addr(), fields.to_vec())).or_insert_with(read).clone()
    }

    /// `None` if there is no sample, or a filter fails on it.
    fn test(&self, scan: &Scan, fields: &[usize], filters: &[Expr]) -> Option<Outcome> {
        let batch = self.sample(scan, fields)?;
        let layout: Vec<ColumnId> = fields.iter().copied().map(field_id).collect();
        let hits = Evaluator::new(filters, &layout).ok()?.select(&batch).ok()?;
        let mut ranges = Vec::new();
        if batch.rows as f64 >= scan.table.row_count() {
            for (&field, column) in fields.iter().zip(&batch.columns) {
                if has_range(&scan.table.fields()[field].ty)
                    && let Some(range) = range_of(&column.take(&hits).ok()?)
                {
                    ranges.push((field, range));
                }
            }
        }
        Some(Outcome { rows: batch.rows, hits: hits.len(), ranges })
    }

    /// The distinct values of a field, if they repeat enough in a sample to tell. This is Chao's estimator.
    fn count_distinct(&self, scan: &Scan, field: usize) -> Option<f64> {
        let count = || {
            let batch = self.sample(scan, &[field])?;
            let mut hashes = hash_rows(&batch.columns, batch.rows).ok()?;
            hashes.sort_unstable();
            let runs = || hashes.chunk_by(u64::eq).map(<[u64]>::len);
            let [once, twice] = [1, 2].map(|length| runs().filter(|&run| run == length).count() as f64);
            let unseen =
                if batch.rows as f64 >= scan.table.row_count() { 0.0 } else { once * once / (2.0 * (twice + 1.0)) };
            (unseen == 0.0 || batch.rows - runs().count() >= MIN_HITS).then(|| runs().count() as f64 + unseen)
        };
        *self.counts.borrow_mut().entry((Arc::as_ptr(&scan.table).addr(), field)).or_insert_with(count)
    }

    /// The share of the first rows of a table that have a new combination of these columns.
    pub fn distinct_share(&self, scan: &Scan, columns: Vec<(usize, Column)>) -> Option<f64> {
        let fields: Vec<usize> = columns.iter().map(|(field, _)| *field).collect();
        let (width, is_columnar) = (fields.len(), scan.table.applies_filters());
        let measure = || {
            is_columnar.then_some(())?;
            let batch = Reading::new(&scan.table, columns, width, Vec::new()).ok()?.next_batch().ok()??;
            Some(KeyTable::build(&batch.columns).ok()?.0.len() as f64 / batch.rows as f64)
        };
        *self.shares.borrow_mut().entry((Arc::as_ptr(&scan.table).addr(), fields)).or_insert_with(measure)
    }

    fn run(&self, scan: &Scan, filters: &[&Expr], carried: &ColumnSet) -> Option<Outcome> {
        let is_small = scan.table.row_count() <= SMALL_TABLE;
        let is_tested =
            |column: &Column| filters.iter().any(|filter| !all_columns(filter, &mut |other| other != column));
        let (mut fields, mut by_field) = (Vec::new(), Substitution::default());
        for (field, column) in &scan.columns {
            let may_be_key = *field < scan.table.fields().len() && !carried.contains(&column.id);
            if is_tested(column) || (is_small && may_be_key && has_range(&column.ty)) {
                fields.push(*field);
                by_field.insert(column, Column { id: field_id(*field), ..column.clone() }.into());
            }
        }
        let filters = filters.iter().map(|filter| by_field.applied(filter)).collect();
        let question = (Arc::as_ptr(&scan.table).addr(), fields, filters);
        self.outcomes
            .borrow_mut()
            .entry(question)
            .or_insert_with_key(|(_, fields, filters)| {
                count_exactly(scan, fields, filters).or_else(|| self.test(scan, fields, filters))
            })
            .clone()
    }
}

fn has_range(ty: &Type) -> bool {
    ty.is_integer() || *ty == Type::Date
}

/// Lets a small table apply the filters itself, which is quicker than decoding all of it as a sample.
fn count_exactly(scan: &Scan, fields: &[usize], filters: &[Expr]) -> Option<Outcome> {
    let table = &scan.table;
    let is_cheap = |&field: &usize| match table.fields().get(field).map(|field| &field.ty) {
        Some(Type::String) => table.statistics(field).distinct_count.is_some_and(|count| count <= MAX_STRINGS),
        ty => ty.is_some_and(|ty| cost::type_width(ty) == 1.0),
    };
    if !table.applies_filters() || table.row_count() > SMALL_TABLE || !fields.iter().all(is_cheap) {
        return None;
    }
    let column =
        |&field: &usize| (field, Column { id: field_id(field), name: "".into(), ty: table.fields()[field].ty.clone() });
    let (ranged, others): (Vec<_>, Vec<_>) = fields.iter().map(column).partition(|(_, column)| has_range(&column.ty));
    let reading = Reading::new(table, [&ranged[..], &others].concat(), ranged.len(), filters.to_vec());
    let mut reading = reading.ok().filter(|reading| reading.morsels <= MAX_MORSELS)?;
    let (mut hits, mut ranges) = (0, vec![None::<Range>; ranged.len()]);
    while let Some(batch) = reading.next_batch().ok()? {
        hits += batch.rows;
        for (range, column) in ranges.iter_mut().zip(&batch.columns) {
            let own = range_of(column);
            *range = own.into_iter().chain(*range).reduce(Range::hull);
        }
    }
    let ranges = ranged.iter().zip(ranges).filter_map(|((field, _), range)| Some((*field, range?))).collect();
    Some(Outcome { rows: (table.row_count() as usize).max(1), hits, ranges })
}

fn range_of(column: &Vector) -> Option<Range> {
    Ordinals::of(column)?.range().map(|(low, high)| Range { low: low as f64, high: high as f64 + 1.0 })
}

/// Far above the id of any real column, such as the parameter of a lambda.
fn field_id(field: usize) -> ColumnId {
    ColumnId(u64::MAX - field as u64)
}
