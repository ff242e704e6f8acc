//! Estimates for a scan, from its table's statistics and from running its filters on a sample.

use std::cell::RefCell;
use std::sync::Arc;

use hashbrown::HashMap;

use super::cost;
use super::profile::Profile;
use super::spread::{Range, Source, Spread, distinct_among};
use crate::eval::Evaluator;
use crate::optimizer::columns::{Substitution, all_columns};
use crate::plan::{Column, ColumnId, Comparison, Expr, Scan};
use crate::types::Type;
use crate::vector::{Batch, Ordinals, hash_rows};

/// A table of up to so many rows is likely to be sampled whole.
const SMALL_TABLE: f64 = 100_000.0;
/// Fewer hits than this in a sample say only that a filter passes few rows.
const MIN_HITS: usize = 4;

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
}

pub fn profile(scan: &Scan, sampler: Option<&Sampler>) -> Profile {
    let rows = scan.table.row_count().max(1.0);
    let id = scan.columns.first().map_or(ColumnId(u64::MAX), |(_, column)| column.id);
    let source = Source { id, rows, kept: rows };
    let columns =
        scan.columns.iter().map(|(field, column)| (column.id, spread(scan, *field, &column.ty, source, sampler)));
    let mut profile = Profile { rows, columns: columns.collect(), ..Profile::default() };

    // A large table is often stored in order of time, and a sample from a few places then misjudges a period.
    let (periods, sampled): (Vec<&Expr>, Vec<&Expr>) =
        scan.filters.iter().partition(|filter| rows > SMALL_TABLE && is_period(filter, &profile));
    profile.filter(periods);
    let before = profile.rows;
    profile.filter(sampled.iter().copied());
    if let Some(outcome) = sampler.filter(|_| !sampled.is_empty()).and_then(|sampler| sampler.run(scan, &sampled)) {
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
                let ty = &scan.table.fields()[field].ty;
                if (ty.is_integer() || *ty == Type::Date)
                    && let Some((low, high)) = Ordinals::of(&column.take(&hits).ok()?).and_then(|values| values.range())
                {
                    ranges.push((field, Range { low: low as f64, high: high as f64 + 1.0 }));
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

    fn run(&self, scan: &Scan, filters: &[&Expr]) -> Option<Outcome> {
        let is_small = scan.table.row_count() <= SMALL_TABLE;
        let is_tested =
            |column: &Column| filters.iter().any(|filter| !all_columns(filter, &mut |other| other != column));
        let (mut fields, mut by_field) = (Vec::new(), Substitution::default());
        for (field, column) in &scan.columns {
            let is_stored = *field < scan.table.fields().len();
            if is_tested(column) || (is_small && is_stored && (column.ty.is_integer() || column.ty == Type::Date)) {
                fields.push(*field);
                by_field.insert(column, Column { id: field_id(*field), ..column.clone() }.into());
            }
        }
        let filters = filters.iter().map(|filter| by_field.applied(filter)).collect();
        let question = (Arc::as_ptr(&scan.table).addr(), fields, filters);
        self.outcomes
            .borrow_mut()
            .entry(question)
            .or_insert_with_key(|(_, fields, filters)| self.test(scan, fields, filters))
            .clone()
    }
}

/// Far above the id of any real column, such as the parameter of a lambda.
fn field_id(field: usize) -> ColumnId {
    ColumnId(u64::MAX - field as u64)
}
