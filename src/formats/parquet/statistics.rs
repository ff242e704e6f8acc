//! Estimates for the planner, from footers, the headers of dictionaries and a few pages.

use std::sync::Arc;

use super::ParquetTable;
use super::bounds::{Bound, Bounds};
use super::column::{ColumnReader, Morsel};
use super::pages::{PageKind, Pages};
use super::rows::Rows;
use crate::error::Result;
use crate::plan::ColumnStatistics;
use crate::vector::Batch;

/// A table of up to so many rows is its own sample, unless its columns pass the limit on bytes several times over.
const WHOLE_SAMPLE_ROWS: usize = 100_000;
const SAMPLE_ROWS: usize = 4096;
const SAMPLE_GROUPS: usize = 8;
/// About as much as is decompressed in a millisecond.
const SAMPLE_BYTES: f64 = 1e6;

/// `count` items, evenly spread.
fn spread<T>(items: &[T], count: usize) -> impl Iterator<Item = &T> {
    let count = count.min(items.len());
    (0..count).map(move |index| &items[(2 * index + 1) * items.len() / (2 * count)])
}

impl Bound<'_> {
    /// A number that grows with the value, leaving aside the first `shared` bytes of a string.
    fn position(self, shared: usize) -> f64 {
        match self {
            Bound::Integer(value) => value as f64,
            Bound::Float(value) => value,
            Bound::Bytes(bytes) => {
                (shared..shared + 6).fold(0.0, |high, at| high * 256.0 + f64::from(*bytes.get(at).unwrap_or(&0)))
            }
        }
    }
}

/// How many of `population` equally likely values turn up in so many draws.
pub fn distinct_draws(population: f64, draws: f64) -> f64 {
    if population.is_finite() { -population * (-draws / population).exp_m1() } else { draws }
}

/// The inverse of [`distinct_draws`].
pub fn population(distinct: f64, draws: f64) -> f64 {
    if distinct >= draws * 0.999 {
        return f64::INFINITY;
    }
    let halve = |(low, high): (f64, f64), _| {
        let middle = (low * high).sqrt();
        if distinct_draws(middle, draws) < distinct { (middle, high) } else { (low, middle) }
    };
    (0..24).fold((distinct, draws * 1000.0), halve).0
}

impl ParquetTable {
    fn null_count(&self, group: &Morsel, field: usize) -> Option<f64> {
        match self.members[group.file].flat_chunk(group.group, field) {
            Some((column, chunk)) if column.is_optional => chunk.statistics.nulls.map(|nulls| nulls as f64),
            Some(_) => Some(0.0),
            None => Some(group.rows.len() as f64),
        }
    }

    fn plain_bytes(&self, group: &Morsel, field: usize) -> f64 {
        let member = &self.members[group.file];
        let leaves = member.layout.columns[field].iter().flat_map(|column| column.leaves.clone());
        leaves
            .filter_map(|leaf| member.file.footer.chunk(group.group, leaf).ok())
            .map(|chunk| chunk.plain_bytes as f64)
            .sum()
    }

    pub(super) fn estimate(&self, field: usize) -> ColumnStatistics {
        let (groups, ty) = (self.groups(), &self.fields[field].ty);
        if ty.is_nested() {
            return ColumnStatistics::default();
        }
        let null_count: Option<f64> = groups.iter().map(|group| self.null_count(group, field)).sum();
        let with_range = |group: Morsel| {
            let bounds = Bounds::of_group(&self.members[group.file], group.group, field, ty);
            bounds.may_have_values.then_some((group, bounds.range))
        };
        let (groups, ranges): (Vec<_>, Vec<_>) = groups.into_iter().filter_map(with_range).unzip();
        let ranges: Vec<_> = ranges.into_iter().collect::<Option<_>>().unwrap_or_default();
        let range = Bound::covering(&ranges);
        let values = self.rows as f64 - null_count.unwrap_or(0.0);
        let span = match range {
            Some((Bound::Integer(low), Bound::Integer(high))) => high.abs_diff(low) as f64 + 1.0,
            _ => f64::INFINITY,
        };
        let distinct = self.distinct_count(&groups, field, values, &ranges, range);
        ColumnStatistics {
            min: range.and_then(|range| range.0.to_scalar(ty)),
            max: range.and_then(|range| range.1.to_scalar(ty)),
            null_count,
            distinct_count: distinct.map(|distinct| distinct.min(span).min(values).max(1.0).round()),
        }
    }

    /// Extends what a few dictionaries show to the whole table. Row groups share values as far as their ranges overlap.
    fn distinct_count(
        &self,
        groups: &[Morsel],
        field: usize,
        values: f64,
        ranges: &[(Bound, Bound)],
        range: Option<(Bound, Bound)>,
    ) -> Option<f64> {
        let mut counts = spread(groups, 2).map(|group| self.distinct_in(group, field)).collect::<Option<Vec<_>>>()?;
        counts.sort_by(|a, b| a.0.total_cmp(&b.0));
        let ((distinct, draws), count) = (counts.pop()?, groups.len() as f64);
        let (mut population, mut sharing) = (population(distinct, draws), count);
        if let Some((low, high)) = range.filter(|(low, high)| low < high) {
            let shared = match (low, high) {
                (Bound::Bytes(low), Bound::Bytes(high)) => low.iter().zip(high).take_while(|(a, b)| a == b).count(),
                _ => 0,
            };
            let width = |(low, high): (Bound, Bound)| high.position(shared) - low.position(shared);
            let overlap = ranges.iter().copied().map(width).sum::<f64>() / width((low, high));
            sharing = if overlap.is_finite() { overlap.clamp(1.0, count) } else { count };
            if sharing > count / 2.0 {
                // Values that come in runs look like a small population, but then few groups have the extreme ones.
                let extremes: usize =
                    ranges.iter().map(|range| usize::from(range.0 == low) + usize::from(range.1 == high)).sum();
                population = population.max(distinct * sharing * 2.0 / extremes as f64);
            }
        }
        Some(distinct_draws(population, values / count * sharing).max(distinct) * count / sharing)
    }

    /// How many distinct values a row group has, and among how many.
    fn distinct_in(&self, group: &Morsel, field: usize) -> Option<(f64, f64)> {
        let (_, chunk) = self.members[group.file].flat_chunk(group.group, field)?;
        let values = group.rows.len() as f64 - self.null_count(group, field).unwrap_or(0.0);
        if let Some(count) = chunk.statistics.distinct {
            return Some(((count as f64).max(1.0), values));
        }
        let input = self.members[group.file].file.open().ok()?;
        let header = Pages::new(input, &chunk, Arc::default()).ok()?.next_header().ok()?;
        if header.kind != PageKind::Dictionary || header.values == 0 {
            return None;
        }
        let entries = header.values as f64;
        if !chunk.outgrew_dictionary {
            return Some((entries, values));
        }
        // The dictionary filled up. The sizes tell how many values came after that.
        let (value_bytes, code_bytes) = (header.plain_bytes as f64 / entries, entries.log2().ceil() / 8.0);
        let data_bytes = chunk.plain_bytes as f64 - header.plain_bytes as f64;
        let coded = (values * value_bytes - data_bytes) / (value_bytes - code_bytes);
        Some((entries, coded.min(values).max(entries)))
    }

    pub(super) fn read_sample(&self, fields: &[usize]) -> Result<Option<Batch>> {
        let groups = self.groups();
        let bytes = |group: &Morsel| fields.iter().map(|&field| self.plain_bytes(group, field)).sum::<f64>();
        let Some(middle) = groups.get(groups.len() / 2) else { return Ok(None) };
        let is_whole = self.rows <= WHOLE_SAMPLE_ROWS
            && groups.len() <= SAMPLE_GROUPS * 4
            && groups.iter().map(bytes).sum::<f64>() <= SAMPLE_BYTES * 4.0;
        let count =
            if is_whole { groups.len() } else { ((SAMPLE_BYTES / bytes(middle)) as usize).clamp(2, SAMPLE_GROUPS) };
        let (count, workspace) = (count.min(groups.len()), Arc::default());
        let (mut random, mut parts) = (fastrand::Rng::with_seed(0), Vec::new());
        for group in spread(&groups, count) {
            let share = if is_whole { 1.0 } else { (SAMPLE_BYTES / count as f64 / bytes(group)).min(1.0) };
            let reach = ((group.rows.len() as f64 * share) as usize).max(SAMPLE_ROWS).min(group.rows.len());
            // A fixed step could keep time with a cycle in the data.
            let step = if is_whole { 1 } else { (reach * count / SAMPLE_ROWS).max(1) };
            let rows = match step {
                1 => Rows::Range(0..reach),
                _ => {
                    Rows::Listed((0..reach / step).map(|index| (index * step + random.usize(..step)) as u32).collect())
                }
            };
            let member = &self.members[group.file];
            let input = member.file.open()?;
            let read = |&field: &usize| {
                ColumnReader::new(member, &input, group, (field, self.fields[field].clone()), &workspace)?.read(&rows)
            };
            parts.push(Batch::new(fields.iter().map(read).collect::<Result<_>>()?, rows.count()));
        }
        Batch::concat(&parts).map(Some)
    }
}
