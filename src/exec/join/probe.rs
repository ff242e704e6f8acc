//! Passing the probe side's batches by a table, and what remains of the table afterwards.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use arrow::array::BooleanArray;
use arrow::buffer::{BooleanBuffer, NullBuffer, ScalarBuffer};

use super::matcher::{Candidates, Matcher, Pairs};
use super::output::Rows;
use super::table::JoinTable;
use super::unknown::flagged_rows;
use super::{Joiner, Unknowns};
use crate::error::{Error, Result, error};
use crate::exec::pipeline::{Batches, Transform};
use crate::physical::Rule;
use crate::plan::JoinKind;
use crate::runtime::Reservation;
use crate::vector::{ABSENT, Batch, Vector, mask, set_rows};

/// A table that workers probe.
pub struct Built {
    pub table: JoinTable,
    /// Which rows have had a match, if the join needs to know.
    matched: Vec<AtomicBool>,
    _memory: Reservation,
}

impl Built {
    pub fn new(joiner: &Joiner, rows: Batch, keys: Vec<Vector>, mut memory: Reservation) -> Result<Built> {
        let mut table = joiner.matcher.table(rows, keys, &joiner.cx)?;
        let (probe_rule, build_rule) = joiner.join.rules();
        if probe_rule == Rule::Unmatched && joiner.join.kind.outputs_right() && !joiner.always_matches(&table) {
            table.add_null_row()?;
        }
        let tracked = if build_rule == Rule::Nothing { 0 } else { table.len() };
        memory.resize(table.bytes() + tracked)?;
        Ok(Built { matched: (0..tracked).map(|_| AtomicBool::new(false)).collect(), table, _memory: memory })
    }

    pub fn rows(&self) -> usize {
        self.table.len()
    }

    fn note_matches(&self, rows: &[u32]) {
        if !self.matched.is_empty() {
            // Reading first keeps workers from fighting over the cache lines of rows that match often.
            let flags = rows.iter().map(|&row| &self.matched[row as usize]);
            flags.filter(|flag| !flag.load(Relaxed)).for_each(|flag| flag.store(true, Relaxed));
        }
    }

    /// As [`Built::note_matches`], for all rows of these keys.
    fn note_keys(&self, ids: &[u32]) {
        for rows in ids.iter().filter(|&&id| id != ABSENT).map(|&id| self.table.rows_of(id)) {
            if !self.matched[rows.start as usize].load(Relaxed) {
                rows.for_each(|row| self.matched[row as usize].store(true, Relaxed));
            }
        }
    }

    /// What the build side's rule outputs for up to `count` rows from `start`, once all probing is done.
    pub fn rest(self: Arc<Self>, joiner: Arc<Joiner>, start: usize, count: usize) -> Batches {
        let (end, batch_rows) = (self.matched.len().min(start + count), joiner.cx.config.batch_rows);
        Box::new((start..end).step_by(batch_rows).map(move |start| {
            let flags = &self.matched[start..end.min(start + batch_rows)];
            let matched = BooleanBuffer::collect_bool(flags.len(), |row| flags[row].load(Relaxed));
            let (rows, mark) = apply(joiner.join.rules().1, matched, None);
            let rows: ScalarBuffer<u32> = rows.into_iter().map(|row| row + start as u32).collect();
            joiner.output.batch(Rows { count: rows.len(), probe: None, table: Some((&self.table, &rows)), mark })
        }))
    }
}

/// The rows that a rule outputs, and their marks. Only rows without a match are `unknown`.
fn apply(rule: Rule, matched: BooleanBuffer, unknown: Option<BooleanBuffer>) -> (Vec<u32>, Option<Vector>) {
    match rule {
        Rule::Nothing => (Vec::new(), None),
        Rule::Matched => (set_rows(&matched), None),
        Rule::Unmatched => (set_rows(&!&unknown.map_or(matched.clone(), |unknown| &matched | &unknown)), None),
        Rule::Marked => {
            let rows = (0..matched.len() as u32).collect();
            let mark = BooleanArray::new(matched, unknown.map(|unknown| NullBuffer::new(!&unknown)));
            (rows, Some(Vector::Flat(Arc::new(mark))))
        }
    }
}

pub fn too_many_rows() -> Error {
    error!(SCALAR_SUBQUERY_TOO_MANY_ROWS, "a subquery that is used as a value gave more than one row")
}

impl Joiner {
    /// What the probe side's rule outputs for a batch. For an IN that gives no `unknown`, the batch has them flagged.
    pub fn apply_probe_rule(
        &self,
        batch: &Batch,
        matched: BooleanBuffer,
        unknown: Option<BooleanBuffer>,
    ) -> Result<Batch> {
        let unknown = unknown.or_else(|| self.join.membership.as_ref().map(|_| flagged_rows(batch, &matched)));
        match apply(self.join.rules().0, matched, unknown) {
            (rows, None) => self.output.kept(batch, &rows, None),
            (_, mark) => self.output.batch(Rows { count: batch.rows, probe: Some((batch, None)), table: None, mark }),
        }
    }

    fn always_matches(&self, table: &JoinTable) -> bool {
        self.join.condition.keys.is_empty() && !self.matcher.has_residual() && table.len() > 0
    }
}

#[derive(Clone)]
pub struct Prober {
    joiner: Arc<Joiner>,
    built: Arc<Built>,
    matcher: Matcher,
    /// The probe side's, or `Nothing` where that is applied later.
    rule: Rule,
    unknowns: Option<Unknowns>,
    /// A batch whose rows may have several matches each.
    pending: Option<Pending>,
}

#[derive(Clone)]
struct Pending {
    batch: Batch,
    candidates: Candidates,
    /// Which rows have had a match, if the join needs to know.
    matched: Vec<bool>,
}

impl Prober {
    pub fn new(joiner: Arc<Joiner>, built: Arc<Built>, rule: Rule, unknowns: Option<Unknowns>) -> Prober {
        Prober { matcher: joiner.matcher.clone(), joiner, built, rule, unknowns, pending: None }
    }

    /// For a join that outputs only probe rows.
    fn test_existence(&mut self, batch: &Batch) -> Result<Batch> {
        let cx = &self.joiner.cx;
        let matched = self.matcher.exists(&self.built.table, batch, cx)?;
        let unknown = self.unknowns.as_mut().map(|unknowns| unknowns.among(batch, &!&matched, cx)).transpose()?;
        self.joiner.apply_probe_rule(batch, matched, unknown)
    }

    /// The output for all matches of a batch, none of whose rows has more than one. It keeps the rows in order.
    fn at_most_one_each(&self, batch: &Batch, pairs: &Pairs) -> Result<Batch> {
        let (Joiner { join, output, .. }, table) = (&*self.joiner, &self.built.table);
        self.built.note_matches(&pairs.build);
        if !join.kind.outputs_right() {
            return Ok(Batch::default());
        }
        if self.rule == Rule::Nothing || pairs.probe.len() == batch.rows {
            return output.kept(batch, &pairs.probe, Some((table, &pairs.build)));
        }
        let mut rows = vec![table.len() as u32; batch.rows];
        pairs.probe.iter().zip(&pairs.build[..]).for_each(|(&probe, &build)| rows[probe as usize] = build);
        let rows = rows.into();
        output.batch(Rows { count: batch.rows, probe: Some((batch, None)), table: Some((table, &rows)), mark: None })
    }

    /// The matches of a scalar subquery.
    fn only_matches(&self, batch: &Batch, mut candidates: Candidates) -> Result<Pairs> {
        let (mut probe, mut build) = (Vec::new(), Vec::new());
        while let Some(pairs) = candidates.next(self.joiner.cx.config.batch_rows) {
            self.joiner.cx.check()?;
            let pairs = self.matcher.confirm(&self.built.table, batch, pairs, false)?;
            let checked = probe.len().saturating_sub(1);
            probe.extend(pairs.probe);
            build.extend_from_slice(&pairs.build);
            if probe[checked..].windows(2).any(|rows| rows[0] == rows[1]) {
                return Err(too_many_rows());
            }
        }
        Ok(Pairs { probe, build: build.into() })
    }
}

impl Transform for Prober {
    fn start(&mut self, batch: Batch) -> Result<Batch> {
        let (probe_rule, outputs_pairs) = (self.rule, self.joiner.join.kind.outputs_right());
        if !outputs_pairs && probe_rule != Rule::Nothing {
            return self.test_existence(&batch);
        }
        let table = &self.built.table;
        let ids = self.matcher.find(table, &batch)?;
        if table.has_unique_keys() {
            return self.at_most_one_each(&batch, &self.matcher.confirm(table, &batch, Pairs::of_unique(ids), true)?);
        }
        if self.joiner.join.kind == JoinKind::Single {
            let candidates = self.matcher.candidates(table, &batch, &ids)?;
            return self.at_most_one_each(&batch, &self.only_matches(&batch, candidates)?);
        }
        if !outputs_pairs && !self.matcher.has_residual() {
            self.built.note_keys(&ids);
        } else {
            let matched = vec![false; if probe_rule == Rule::Nothing { 0 } else { batch.rows }];
            self.pending = Some(Pending {
                candidates: self.matcher.candidates_in_any_order(table, &batch, &ids)?,
                batch,
                matched,
            });
        }
        Ok(Batch::default())
    }

    fn resume(&mut self) -> Result<Option<Batch>> {
        let (Joiner { join, output, cx, .. }, table) = (&*self.joiner, &self.built.table);
        let Some(Pending { batch, candidates, matched }) = &mut self.pending else { return Ok(None) };
        let Some(pairs) = candidates.next(cx.config.batch_rows) else {
            let unmatched = output.kept(batch, &set_rows(&mask(matched, |matched| !matched)), None)?;
            self.pending = None;
            return Ok(Some(unmatched));
        };
        let pairs = self.matcher.confirm(table, batch, pairs, false)?;
        self.built.note_matches(&pairs.build);
        if !matched.is_empty() {
            pairs.probe.iter().for_each(|&row| matched[row as usize] = true);
        }
        let count = if join.kind.outputs_right() { pairs.probe.len() } else { 0 };
        let (probe, table) = (Some((&*batch, Some(&pairs.probe[..]))), Some((table, &pairs.build)));
        output.batch(Rows { count, probe, table, mark: None }).map(Some)
    }
}
