//! Finding the pairs of rows that meet a join's condition.

use std::ops::Range;

use arrow::buffer::{BooleanBuffer, NullBuffer, ScalarBuffer};

use super::range::RangeSearch;
use super::table::JoinTable;
use crate::error::Result;
use crate::eval::Evaluator;
use crate::exec::Context;
use crate::exec::inputs::positions;
use crate::physical::{Condition, Plan};
use crate::plan::{Column, Expr};
use crate::vector::{ABSENT, Batch, KeyCaches, Vector, gather, mask, set_rows};

/// For fewer probe rows, testing them against one table row at a time is slower than gathering pairs.
const MIN_SWEPT_ROWS: usize = 256;

/// It caches work, so each worker clones its own.
#[derive(Clone)]
pub struct Matcher {
    probe_keys: Evaluator,
    build_keys: Evaluator,
    null_safe: Vec<bool>,
    /// The build side's columns that a table holds, and their positions in its batches.
    held: (Vec<Column>, Vec<usize>),
    residual: Option<Residual>,
    range: Option<RangeSearch>,
    caches: KeyCaches,
}

/// Tests batches that have these columns of the probe side and then these of the table.
#[derive(Clone)]
struct Residual {
    test: Evaluator,
    probe: Vec<usize>,
    held: Vec<usize>,
}

/// Probe rows, ascending, each beside a row of the table.
pub struct Pairs {
    pub probe: Vec<u32>,
    pub build: ScalarBuffer<u32>,
}

/// The table rows that each probe row has yet to be paired with, the last probe row first. A row may have
/// several ranges.
#[derive(Clone, Default)]
pub struct Candidates {
    ranges: Vec<(u32, Range<u32>)>,
    /// In a nested loop, the table rows that have yet to be paired with each of so many probe rows.
    sweep: (Range<u32>, u32),
}

impl Matcher {
    /// Its tables hold what the condition and `output` need.
    pub fn new(condition: &Condition, probe: &Plan, build: &Plan, output: &[Column]) -> Result<Matcher> {
        let tested = Expr::And(condition.residual.clone()).columns();
        let wanted: hashbrown::HashSet<&Column> = output.iter().chain(&tested).collect();
        let held: Vec<Column> = build.output.iter().filter(|column| wanted.contains(column)).cloned().collect();
        let (from_table, from_probe): (Vec<_>, Vec<_>) =
            tested.iter().cloned().partition(|column| held.contains(column));
        let layout: Vec<_> = from_probe.iter().chain(&from_table).map(|column| column.id).collect();
        let residual = Residual {
            test: Evaluator::new(&condition.residual, &layout)?,
            probe: positions(&from_probe, &probe.output)?,
            held: positions(&from_table, &held)?,
        };
        Ok(Matcher {
            probe_keys: Evaluator::new(condition.keys.iter().map(|key| &key.probe), &probe.layout())?,
            build_keys: Evaluator::new(condition.keys.iter().map(|key| &key.build), &build.layout())?,
            null_safe: condition.keys.iter().map(|key| key.null_safe).collect(),
            held: (held.clone(), positions(&held, &build.output)?),
            residual: (!condition.residual.is_empty()).then_some(residual),
            range: RangeSearch::new(&condition.inequalities, &probe.layout(), &held)?,
            caches: KeyCaches::default(),
        })
    }

    pub fn held_columns(&self) -> &[Column] {
        &self.held.0
    }

    pub fn has_residual(&self) -> bool {
        self.residual.is_some()
    }

    pub fn probe_keys(&self, batch: &Batch) -> Result<Vec<Vector>> {
        self.probe_keys.evaluate(batch)
    }

    pub fn build_keys(&self, batch: &Batch) -> Result<Vec<Vector>> {
        self.build_keys.evaluate(batch)
    }

    /// A table of these rows of the build side, which have these keys.
    pub fn table(&self, rows: Batch, keys: Vec<Vector>, cx: &Context) -> Result<JoinTable> {
        let plain = keys.iter().zip(&self.null_safe).filter(|(_, null_safe)| !**null_safe);
        let matchable = plain.fold(None, |all, (key, _)| NullBuffer::union(all.as_ref(), key.nulls().as_ref()));
        let held = rows.project(&self.held.1);
        drop(rows);
        let mut table = JoinTable::new(held, keys, matchable, cx)?;
        self.range.iter().try_for_each(|range| range.arrange(&mut table, cx))?;
        Ok(table)
    }

    /// The table rows that probe rows with these ids may match.
    pub fn candidates(&self, table: &JoinTable, batch: &Batch, ids: &[u32]) -> Result<Candidates> {
        let found = self.range.as_ref().map_or(Ok(None), |range| range.search(table, batch, ids))?;
        Ok(found.unwrap_or_else(|| Candidates::new(table, ids)))
    }

    /// As [`Matcher::candidates`], but a nested loop may give the pairs of one table row after another.
    pub fn candidates_in_any_order(&self, table: &JoinTable, batch: &Batch, ids: &[u32]) -> Result<Candidates> {
        let is_loop = self.null_safe.is_empty() && self.residual.is_some() && table.range_index().is_none();
        if is_loop && batch.rows >= MIN_SWEPT_ROWS {
            return Ok(Candidates { ranges: Vec::new(), sweep: (0..table.len() as u32, batch.rows as u32) });
        }
        self.candidates(table, batch, ids)
    }

    /// The id of each probe row's key, or [`ABSENT`].
    pub fn find(&mut self, table: &JoinTable, batch: &Batch) -> Result<Vec<u32>> {
        table.find(&Batch::new(self.probe_keys(batch)?, batch.rows), &mut self.caches)
    }

    /// Those of `pairs` that meet the rest of the condition.
    pub fn confirm(&self, table: &JoinTable, batch: &Batch, pairs: Pairs, is_each_row_once: bool) -> Result<Pairs> {
        let Some(residual) = self.residual.as_ref().filter(|_| !pairs.probe.is_empty()) else { return Ok(pairs) };
        let probe = batch.project(&residual.probe);
        let is_swept = pairs.build.len() >= MIN_SWEPT_ROWS && pairs.build.iter().all(|&row| row == pairs.build[0]);
        let mut both =
            if is_each_row_once || is_swept { probe.keep(&pairs.probe)? } else { probe.take(&pairs.probe)? };
        for &column in &residual.held {
            both.columns.push(match is_swept {
                true => Vector::Constant {
                    value: table.fetch(column, &pairs.build.slice(0, 1))?.to_array()?,
                    rows: both.rows,
                },
                false => table.fetch(column, &pairs.build)?,
            });
        }
        let kept = residual.test.select(&both)?;
        Ok(Pairs { probe: gather(&pairs.probe, &kept), build: gather(&pairs.build, &kept).into() })
    }

    /// Which probe rows have a match. The search for each ends at its first.
    pub fn exists(&mut self, table: &JoinTable, batch: &Batch, cx: &Context) -> Result<BooleanBuffer> {
        let ids = self.find(table, batch)?;
        if self.residual.is_none() {
            return Ok(mask(&ids, |id| id != ABSENT));
        }
        let (mut open, mut matched) = (self.candidates(table, batch, &ids)?.ranges, vec![false; batch.rows]);
        open.reverse();
        while !open.is_empty() {
            cx.check()?;
            let (each, mut probe, mut build) = (cx.config.batch_rows.div_ceil(open.len()), Vec::new(), Vec::new());
            for (row, rows) in &mut open {
                build.extend(rows.take(each));
                probe.resize(build.len(), *row);
            }
            let is_each_row_once = each == 1 && table.range_index().is_none();
            let pairs = self.confirm(table, batch, Pairs { probe, build: build.into() }, is_each_row_once)?;
            pairs.probe.iter().for_each(|&row| matched[row as usize] = true);
            open.retain(|(row, rows)| !matched[*row as usize] && !rows.is_empty());
        }
        Ok(mask(&matched, |matched| matched))
    }
}

impl Pairs {
    /// For a table with unique keys, where a key's id is its row.
    pub fn of_unique(ids: Vec<u32>) -> Pairs {
        let probe = set_rows(&mask(&ids, |id| id != ABSENT));
        Pairs { build: if probe.len() == ids.len() { ids } else { gather(&ids, &probe) }.into(), probe }
    }
}

impl Candidates {
    fn new(table: &JoinTable, ids: &[u32]) -> Candidates {
        let found = set_rows(&mask(ids, |id| id != ABSENT));
        Candidates::of_ranges(found.into_iter().rev().map(|row| (row, table.rows_of(ids[row as usize]))).collect())
    }

    pub fn of_ranges(ranges: Vec<(u32, Range<u32>)>) -> Candidates {
        Candidates { ranges, ..Candidates::default() }
    }

    /// The next pairs, at most `limit` of them or one for each probe row, unless there are none.
    pub fn next(&mut self, limit: usize) -> Option<Pairs> {
        // Writing a fixed number and then dropping some spares a branch that would be mispredicted for most rows.
        const STRIDE: usize = 4;
        if let (Some(row), rows) = (self.sweep.0.next(), self.sweep.1) {
            return Some(Pairs { probe: (0..rows).collect(), build: vec![row; rows as usize].into() });
        }
        self.ranges.last()?;
        let (mut probe, mut build, mut count) = (vec![0; limit + STRIDE], vec![0; limit + STRIDE], 0);
        while count < limit
            && let Some((row, rows)) = self.ranges.last_mut()
        {
            let taken = rows.len().min(limit - count);
            for done in (0..taken).step_by(STRIDE) {
                let first = rows.start + done as u32;
                probe[count + done..][..STRIDE].fill(*row);
                build[count + done..][..STRIDE].copy_from_slice(&[first, first + 1, first + 2, first + 3]);
            }
            count += taken;
            rows.start += taken as u32;
            if rows.start == rows.end {
                self.ranges.pop();
            }
        }
        probe.truncate(count);
        build.truncate(count);
        Some(Pairs { probe, build: build.into() })
    }
}
