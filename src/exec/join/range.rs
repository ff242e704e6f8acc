//! Range joins: finding by binary search the rows of a table that can meet a join's inequalities.
//!
//! Each inequality is brought into the form `build <= probe` over integers. The rows of a key are sorted by the first,
//! so those that meet it are a prefix. The running minimum of the second tells where in that prefix the first row is
//! that meets it too. The join still tests its whole condition on the rows between.

use std::array::from_fn;
use std::hint::select_unpredictable;
use std::mem::take;
use std::ops::Range;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef};
use arrow::compute::SortOptions;
use arrow::datatypes::DataType;

use super::Joiner;
use super::matcher::Candidates;
use super::table::JoinTable;
use crate::error::Result;
use crate::eval::Evaluator;
use crate::exec::Context;
use crate::functions::cast;
use crate::physical::{Inequality, Slack};
use crate::plan::{Column, ColumnId, SortBound};
use crate::types::Scalar;
use crate::vector::{
    ABSENT, Batch, Native, Ordinals, Vector, comparator, float_ordinal, gather, has_ordinals, sort_order,
};

/// Where keys have fewer rows than this, trying them all is as quick.
const MIN_ROWS_PER_KEY: usize = 16;
/// An interval that covers more rows than this leaves the first layer. Each further layer allows four times as many.
const FIRST_LAYER_REACH: usize = 8;
/// How many binary searches run together.
const SEARCHES: usize = 8;
/// Far more than the relative error of a subtraction of doubles.
const ROUNDING: f64 = 1e-12;

/// The two sides of one or two inequalities.
#[derive(Clone)]
pub struct RangeSearch {
    inequalities: Vec<Inequality>,
    build: Evaluator,
    probe: Evaluator,
}

/// One long interval would keep the running minimum low for all rows after it, so the rows of each key are cut into
/// layers of about equal length, which are searched apart.
pub struct RangeIndex {
    scales: Vec<Scale>,
    /// For each row of the table, its side of the first inequality.
    first: Vec<i64>,
    /// For each row, the least side of the second inequality among the rows of its layer so far. Empty without one.
    least_second: Vec<i64>,
    layers: Vec<Range<u32>>,
    /// Where the layers of each key start, and where the last end.
    starts: Vec<u32>,
}

/// Turns values into integers that compare with those of the build side as the values do.
struct Scale {
    /// The build side's values in order, for a type that has no ordinals.
    sorted: Option<ArrayRef>,
    /// Reverses the order, for `build >= probe`.
    flip: i64,
}

impl Scale {
    fn new(build: &Vector, inequality: &Inequality) -> Result<Scale> {
        let sorted = || build.take(&sort_order(&[(build.clone(), SortOptions::default())], build.len())?)?.to_array();
        let sorted = (!has_ordinals(&build.data_type())).then(sorted).transpose()?;
        Ok(Scale { sorted, flip: if inequality.build_is_less { 0 } else { !0 } })
    }

    fn measure(&self, values: &Vector) -> Result<Vec<i64>> {
        let Some(sorted) = &self.sorted else {
            let ordinals = Ordinals::of(values).expect("both sides of a comparison have one type");
            return Ok(ordinals.values.iter().map(|value| value ^ self.flip).collect());
        };
        let order = comparator(sorted, &values.to_array()?)?;
        let place = |row: usize| {
            let (mut low, mut high) = (0, sorted.len());
            while low < high {
                let middle = low.midpoint(high);
                (low, high) = if order(middle, row).is_lt() { (middle + 1, high) } else { (low, middle) };
            }
            (2 * low as i64 + i64::from(low < sorted.len() && order(low, row).is_eq())) ^ self.flip
        };
        Ok((0..values.len()).map(place).collect())
    }

    /// For each of the probe side's values, the greatest measure of a build value that can meet the inequality.
    fn limits(&self, values: &Vector, slack: Slack) -> Result<Vec<i64>> {
        Ok(match slack {
            Slack::Steps(steps) => self.measure(values)?.into_iter().map(|value| value.saturating_add(steps)).collect(),
            Slack::Distance(distance) => {
                let sign = if self.flip == 0 { 1.0 } else { -1.0 };
                let moved = |value: f64| value + sign * (distance + (value.abs() + distance.abs()) * ROUNDING);
                f64::values(&values.to_array()?).iter().map(|&value| float_ordinal(moved(value)) ^ self.flip).collect()
            }
        })
    }
}

/// Which rows have no NULL in these columns.
fn complete_rows(columns: &[Vector], rows: usize) -> Vec<bool> {
    let mut complete = vec![true; rows];
    for nulls in columns.iter().filter_map(Vector::nulls) {
        (!nulls.inner()).set_indices().for_each(|row| complete[row] = false);
    }
    complete
}

impl RangeSearch {
    pub fn new(inequalities: &[Inequality], probe: &[ColumnId], held: &[Column]) -> Result<Option<RangeSearch>> {
        if inequalities.is_empty() {
            return Ok(None);
        }
        let held: Vec<ColumnId> = held.iter().map(|column| column.id).collect();
        Ok(Some(RangeSearch {
            inequalities: inequalities.to_vec(),
            build: Evaluator::new(inequalities.iter().map(|inequality| &inequality.build), &held)?,
            probe: Evaluator::new(inequalities.iter().map(|inequality| &inequality.probe), probe)?,
        }))
    }

    /// Orders the rows of each key and gives the table an index of them, if that pays.
    pub fn arrange(&self, table: &mut JoinTable, cx: &Context) -> Result<()> {
        let Some(keys) = table.key_starts().filter(|starts| has_long_keys(starts)) else { return Ok(()) };
        // A side may fail for a row that no pair reaches. Whether one does is left to the test of the pairs.
        let Ok(sides) = self.build.evaluate(table.rows()) else { return Ok(()) };
        let scales = sides.iter().zip(&self.inequalities).map(|(side, inequality)| Scale::new(side, inequality));
        let scales = scales.collect::<Result<Vec<_>>>()?;
        let values = scales.iter().zip(&sides).map(|(scale, side)| scale.measure(side)).collect::<Result<Vec<_>>>()?;
        let (sorted, complete) = (sorted_within_keys(keys, &values[0], cx)?, complete_rows(&sides, table.len()));

        let (mut order, mut layers, mut starts) = (Vec::with_capacity(table.len()), Vec::new(), vec![0]);
        let mut least_second = Vec::new();
        for key in keys.windows(2) {
            let (mut rows, never): (Vec<u32>, Vec<u32>) =
                sorted[key[0] as usize..key[1] as usize].iter().partition(|&&row| complete[row as usize]);
            let mut reach = FIRST_LAYER_REACH;
            while !rows.is_empty() {
                let mut layer = take(&mut rows);
                if let Some(second) = values.get(1) {
                    (layer, rows) = split_off_long(&layer, second, reach);
                    least_second.resize(order.len(), 0);
                    least_second.extend(layer.iter().scan(i64::MAX, |least, &row| {
                        *least = second[row as usize].min(*least);
                        Some(*least)
                    }));
                }
                layers.push(order.len() as u32..(order.len() + layer.len()) as u32);
                order.extend(layer);
                reach *= 4;
            }
            order.extend(never);
            starts.push(layers.len() as u32);
        }
        order.extend(order.len() as u32..table.len() as u32);
        let index = RangeIndex { scales, first: gather(&values[0], &order), least_second, layers, starts };
        table.reorder(&order, index, cx)
    }

    /// The rows of the table that each probe row may match. `None` if they must all be tried.
    pub fn search(&self, table: &JoinTable, batch: &Batch, ids: &[u32]) -> Result<Option<Candidates>> {
        let Some(index) = table.range_index() else { return Ok(None) };
        let Ok(sides) = self.probe.evaluate(batch) else { return Ok(None) };
        let mut limits = Vec::new();
        for ((side, scale), inequality) in sides.iter().zip(&index.scales).zip(&self.inequalities) {
            limits.push(scale.limits(side, inequality.slack)?);
        }
        let (complete, mut found) = (complete_rows(&sides, batch.rows), Vec::with_capacity(batch.rows));
        for (row, &id) in ids.iter().enumerate().rev().filter(|&(row, &id)| id != ABSENT && complete[row]) {
            let layers = &index.layers[index.starts[id as usize] as usize..index.starts[id as usize + 1] as usize];
            found.extend(layers.iter().filter(|layer| !layer.is_empty()).map(|layer| (row as u32, layer.clone())));
        }
        for found in found.chunks_mut(SEARCHES) {
            let ends = count_in_step(&index.first, found, &limits[0]);
            for ((row, rows), end) in found.iter_mut().zip(ends) {
                rows.end = end;
                if let Some(second) = limits.get(1) {
                    let values = &index.least_second[rows.start as usize..end as usize];
                    rows.start += count_above(values, second[*row as usize]) as u32;
                }
            }
        }
        found.retain(|(_, rows)| !rows.is_empty());
        Ok(Some(Candidates::of_ranges(found)))
    }
}

/// For each search, where the first value of its range is that passes the limit of its row. Each range has values,
/// which ascend. The searches take turns, so that their waits for memory overlap.
fn count_in_step(values: &[i64], searches: &[(u32, Range<u32>)], limits: &[i64]) -> [u32; SEARCHES] {
    let search = |lane: usize| &searches[lane.min(searches.len() - 1)];
    let limits: [i64; SEARCHES] = from_fn(|lane| limits[search(lane).0 as usize]);
    let ends: [u32; SEARCHES] = from_fn(|lane| search(lane).1.end);
    let mut passed: [u32; SEARCHES] = from_fn(|lane| search(lane).1.start);
    let longest = searches.iter().map(|(_, rows)| rows.len()).fold(1, usize::max);
    for step in (0..=longest.ilog2()).rev().map(|bit| 1 << bit) {
        for lane in 0..SEARCHES {
            let next = ends[lane].min(passed[lane] + step);
            passed[lane] = select_unpredictable(values[next as usize - 1] <= limits[lane], next, passed[lane]);
        }
    }
    passed
}

impl RangeIndex {
    pub fn bytes(&self) -> usize {
        let sorted = self.scales.iter().flat_map(|scale| &scale.sorted).map(|values| values.len() * size_of::<u128>());
        let values = size_of_val(&self.first[..]) + size_of_val(&self.least_second[..]);
        sorted.sum::<usize>() + values + size_of_val(&self.layers[..]) + size_of_val(&self.starts[..])
    }
}

/// Whether the key of the average row has many rows. A lone key is always worth searching.
fn has_long_keys(starts: &[u32]) -> bool {
    let pairs: usize = starts.windows(2).map(|key| ((key[1] - key[0]) as usize).pow(2)).sum();
    starts.len() == 2 || pairs >= MIN_ROWS_PER_KEY * starts[starts.len() - 1] as usize
}

/// The rows of each key in ascending order of `values`.
fn sorted_within_keys(starts: &[u32], values: &[i64], cx: &Context) -> Result<Vec<u32>> {
    let keys = (0..).zip(starts.windows(2)).flat_map(|(id, key)| std::iter::repeat_n(id, (key[1] - key[0]) as usize));
    let rows = starts[starts.len() - 1] as usize;
    let columns = [keys.collect(), values[..rows].to_vec()].map(|values: Vec<i64>| {
        (Ordinals { values: values.into(), nulls: None }.into_vector(&DataType::Int64), SortOptions::default())
    });
    cx.on_pool(rows, || sort_order(&columns, rows))
}

/// The rows whose value is no less than that of the `reach`-th such row after them, and then the others.
fn split_off_long(rows: &[u32], values: &[i64], reach: usize) -> (Vec<u32>, Vec<u32>) {
    let (mut short, mut long) = (Vec::<u32>::new(), Vec::new());
    for &row in rows.iter().rev() {
        let later = short.len().checked_sub(reach).map(|position| values[short[position] as usize]);
        if later.is_some_and(|later| values[row as usize] < later) { long.push(row) } else { short.push(row) }
    }
    short.reverse();
    long.reverse();
    (short, long)
}

/// How many of these descending values are above `limit`. Most often all but the last few are.
fn count_above(values: &[i64], limit: i64) -> usize {
    if let Some((before, last)) = values.split_last_chunk::<8>().filter(|(_, last)| last[0] > limit) {
        return before.len() + last.iter().filter(|&&value| value > limit).count();
    }
    let mut tail = 32;
    while tail < values.len() && values[values.len() - tail] <= limit {
        tail *= 4;
    }
    let start = values.len().saturating_sub(tail);
    start + values[start..].partition_point(|&value| value > limit)
}

impl Joiner {
    /// Tells the scans on the probe side the least or greatest value that can meet each inequality.
    pub(super) fn publish_bounds(&self, rows: &Batch) -> Result<()> {
        for inequality in &self.join.condition.inequalities {
            let Some((id, ty)) = &inequality.filter else { continue };
            let side = Evaluator::new([&inequality.build], &self.build.layout())?;
            let Ok(mut values) = side.evaluate(rows) else { continue };
            let values = values.remove(0).to_array()?;
            let (order, nulls) = (comparator(&values, &values)?, values.logical_nulls());
            let present = (0..values.len()).filter(|&row| nulls.as_ref().is_none_or(|nulls| nulls.is_valid(row)));
            let extreme = present.min_by(|&a, &b| if inequality.build_is_less { order(a, b) } else { order(b, a) });
            let extreme = extreme.map(|row| Scalar::at(inequality.build.ty().clone(), &values, row));
            // The bound includes its value, so rounding that either way loses no row.
            if let Some(Ok(extreme)) = extreme.map(|extreme| cast::scalar(&extreme, ty, &self.cx.config)) {
                let bound = SortBound::new(SortOptions::new(inequality.build_is_less, false));
                bound.tighten(extreme)?;
                self.cx.sort_bounds.lock().insert(*id, Arc::new(bound));
            }
        }
        Ok(())
    }
}
