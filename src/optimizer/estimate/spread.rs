//! What is guessed about the values of a column, and what that says about equalities between columns.

use crate::plan::ColumnId;
use crate::types::Scalar;

#[derive(Clone, Copy, Debug)]
pub struct Spread {
    /// The number of values that the column draws from. Dropping rows at random does not change it.
    pub domain: f64,
    /// Whether `domain` was counted. If not, it is only an upper bound.
    pub counted: bool,
    /// The most distinct values that the rows have.
    pub distinct: f64,
    pub range: Option<Range>,
    /// The share of the rows that are not NULL.
    pub present: f64,
    pub source: Source,
    /// The largest relation with a column that joins have made equal to this one. It may stand for that in a key.
    pub key_source: Source,
    /// Whether a filter on the column reaches a scan.
    pub reaches_scan: bool,
}

/// The relation that a column comes from. Its columns together have no more distinct values than it has rows.
#[derive(Clone, Copy, Debug)]
pub struct Source {
    pub id: ColumnId,
    pub rows: f64,
    /// The rows that pass its filters.
    pub kept: f64,
}

/// From `low` up to but not including `high`, in the units in which values are stored.
#[derive(Clone, Copy, Debug)]
pub struct Range {
    pub low: f64,
    pub high: f64,
}

impl Range {
    /// The range that holds just this value.
    pub fn of(value: &Scalar) -> Option<Range> {
        match value.stored_integer() {
            Some(stored) => Some(Range { low: stored as f64, high: stored as f64 + 1.0 }),
            None => value.as_f64().filter(|value| value.is_finite()).map(|value| Range { low: value, high: value }),
        }
    }

    pub fn width(self) -> f64 {
        (self.high - self.low).max(0.0)
    }

    pub fn overlap(self, other: Range) -> Range {
        Range { low: self.low.max(other.low), high: self.high.min(other.high) }
    }

    pub fn hull(self, other: Range) -> Range {
        Range { low: self.low.min(other.low), high: self.high.max(other.high) }
    }
}

impl Spread {
    /// A column of which only the number of rows is known.
    pub fn unknown(source: Source) -> Spread {
        let (domain, distinct) = (source.rows.max(1.0), source.kept.max(1.0));
        let key_source = source;
        Spread { domain, counted: false, distinct, range: None, present: 1.0, source, key_source, reaches_scan: false }
    }

    /// The same column with at most so many values.
    pub fn limited_to(self, values: f64) -> Spread {
        let values = values.max(1.0);
        Spread { domain: self.domain.min(values), distinct: self.distinct.min(values), ..self }
    }

    /// The column in the `rows` rows that a range of another column picks, which are this share of its relation. A
    /// column with many values most often follows the other, as weeks follow days.
    pub fn in_part(self, rows: f64, share: f64) -> Spread {
        if self.domain > rows {
            Spread { range: None, counted: true, ..self.limited_to(self.domain * share) }
        } else {
            self
        }
    }

    /// Keeps the values within `bounds`, and gives their share, taking them to be spread evenly.
    pub fn narrow(&mut self, bounds: Range) -> f64 {
        let Some(range) = self.range.filter(|range| range.width() > 0.0) else { return 1.0 };
        let narrowed = range.overlap(bounds);
        let share = (narrowed.width() / range.width()).max(0.5 / self.domain);
        self.range = Some(narrowed);
        self.domain = (self.domain * share).max(1.0);
        self.distinct = (self.distinct * share).max(1.0);
        share
    }

    /// The share of this column's rows whose value is among those of so many rows of another.
    pub fn share_among(self, other: Spread, rows: f64) -> f64 {
        let (common, overlap) = self.meet(other);
        other.distinct.min(rows) * overlap / common.domain
    }

    /// The values on which two columns can be equal, and the share of all pairs of rows in which both have such a value.
    pub fn meet(mut self, mut other: Spread) -> (Spread, f64) {
        let mut share = self.present * other.present;
        if let (Some(own), Some(others)) = (self.range, other.range) {
            share *= self.narrow(others) * other.narrow(own);
        }
        // One side's values are taken to be among the other's, so the lower of two upper bounds is the better guess.
        let counted = [self, other].into_iter().filter(|side| side.counted).map(|side| side.domain);
        let domain = counted.fold(self.domain.min(other.domain), f64::max);
        let larger = if self.key_source.rows >= other.key_source.rows { self } else { other };
        let (counted, distinct) = (self.counted || other.counted, self.distinct.min(other.distinct));
        (Spread { domain, counted, distinct, present: 1.0, ..larger }, share)
    }
}

/// The share of all pairs of rows in which each of these pairs of columns is equal.
pub fn key_selectivity(keys: &[(Spread, Spread)]) -> f64 {
    let (mut share, mut combinations, mut widest) = (1.0, 1.0, 1.0f64);
    for (left, right) in keys {
        let (common, overlap) = left.meet(*right);
        share *= overlap;
        combinations *= common.domain;
        widest = widest.max(common.domain);
    }
    // Several columns are most often the key of one side's table, and nothing says which side's.
    let rows = |Spread { key_source, .. }: &Spread| (key_source.id, key_source.rows, key_source.rows);
    let left = product_by_source(keys.iter().map(|(left, _)| rows(left)));
    let right = product_by_source(keys.iter().map(|(_, right)| rows(right)));
    share / f64::min(combinations, (left * right).sqrt().max(widest))
}

/// The most distinct combinations that these columns have.
pub fn combinations<'a>(columns: impl IntoIterator<Item = &'a Spread>) -> f64 {
    product_by_source(columns.into_iter().map(|spread| (spread.source.id, spread.distinct, spread.source.kept)))
}

/// Takes a source, a factor and a ceiling for each column. The ceiling is on the product for the columns of one source.
fn product_by_source(columns: impl Iterator<Item = (ColumnId, f64, f64)>) -> f64 {
    let mut sources: Vec<(ColumnId, f64)> = Vec::new();
    for (source, factor, ceiling) in columns {
        match sources.iter_mut().find(|(id, _)| *id == source) {
            Some((_, product)) => *product = (*product * factor).min(ceiling),
            None => sources.push((source, factor.min(ceiling))),
        }
    }
    sources.into_iter().map(|(_, product)| product.max(1.0)).product::<f64>().min(f64::MAX)
}

/// How many of so many equally likely values turn up among so many rows.
pub fn distinct_among(values: f64, rows: f64) -> f64 {
    (-values * (-rows / values).exp_m1()).max(1.0)
}
