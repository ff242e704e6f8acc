//! One worker's share of an aggregate. It reduces the rows where that pays, and steps aside where it does not.

use super::{GroupTable, Grouping, OPERATOR};
use crate::error::Result;
use crate::exec::exchange::Scatter;
use crate::exec::partitioning::Partitioning;
use crate::exec::sink::{Sink, numbered};
use crate::exec::{Context, working_bytes};
use crate::runtime::{Reservation, memory_is_tight};
use crate::vector::{Batch, KeyTable};

// Numbers of groups, in batches.
/// Ascending keys never come back, so their table is emptied while it is still in the cache.
const RUN: usize = 8;
/// A hash table this large is slow enough to ask whether it reduces the rows.
const LARGE_TABLE: usize = 32;
/// A hash table this large is emptied.
const FULL_TABLE: usize = 512;

/// How many batches show whether a table reduces the rows, and how many pass it by if it does not.
const TRIAL_BATCHES: usize = 8;
const BYPASS_BATCHES: usize = 256;

pub struct Partial<'a> {
    grouping: &'a Grouping,
    table: GroupTable<'a>,
    table_memory: Reservation,
    morsel: Option<usize>,
    /// The rows and the new groups of the current trial.
    trial: (usize, usize),
    rows_to_bypass: usize,
    output: Output,
    cx: &'a Context,
}

pub struct Output {
    pub states: Scatter,
    /// Rows that were not aggregated.
    pub rows: Scatter,
    /// States whose keys ascend.
    pub runs: Vec<Batch>,
    pub memory: Reservation,
}

impl<'a> Partial<'a> {
    pub fn new(grouping: &'a Grouping, cx: &'a Context) -> Partial<'a> {
        let scatter = || Scatter::new(Partitioning::by_columns((0..grouping.keys.len()).collect()), OPERATOR, cx);
        Partial {
            grouping,
            table: GroupTable::new(grouping),
            table_memory: Reservation::new(OPERATOR),
            morsel: None,
            trial: (0, 0),
            rows_to_bypass: 0,
            output: Output { states: scatter(), rows: scatter(), runs: Vec::new(), memory: Reservation::new(OPERATOR) },
            cx,
        }
    }

    pub fn groups(&self) -> usize {
        self.table.len() + self.output.runs.iter().map(|run| run.rows).sum::<usize>()
    }

    fn has_scattered(&self) -> bool {
        self.output.states.rows() + self.output.rows.rows() > 0
    }

    fn ascends(&self) -> bool {
        !self.grouping.is_ordered && self.table.keys.as_ref().is_some_and(KeyTable::is_ascending)
    }

    pub fn has_only_ascended(&self) -> bool {
        self.ascends() && !self.has_scattered()
    }

    /// The results, if the table holds all that this worker has seen.
    pub fn finish_alone(&mut self) -> Result<Option<Batch>> {
        (!self.has_scattered() && self.output.runs.is_empty()).then(|| self.table.finish()).transpose()
    }

    pub fn finish(mut self, keep_runs: bool) -> Result<Output> {
        self.flush()?;
        if !keep_runs {
            self.scatter_runs()?;
        }
        Ok(self.output)
    }

    fn scatter_runs(&mut self) -> Result<()> {
        for run in std::mem::take(&mut self.output.runs) {
            self.output.memory.resize(self.output.memory.bytes() - run.bytes())?;
            self.output.states.add(run)?;
        }
        Ok(())
    }

    fn flush(&mut self) -> Result<()> {
        let Some(morsel) = self.morsel.filter(|_| self.table.len() > 0) else { return Ok(()) };
        let ascends = self.ascends();
        let states = self.table.export()?;
        self.table_memory.resize(0)?;
        if ascends {
            self.output.memory.grow(states.bytes())?;
            self.output.runs.push(states);
            return if memory_is_tight() || self.has_scattered() { self.scatter_runs() } else { Ok(()) };
        }
        self.output.states.add(if self.grouping.is_ordered { numbered(states, morsel) } else { states })
    }

    /// Decides how to go on after a batch of so many rows brought so many new groups.
    fn adapt(&mut self, rows: usize, new_groups: usize) -> Result<()> {
        let (groups, is_hashed) = (self.table.len(), self.table.keys.as_ref().is_some_and(KeyTable::is_hashed));
        let is_full = (is_hashed && groups >= self.cx.batches(FULL_TABLE))
            || self.table.bytes() > working_bytes(self.cx.config.threads);
        if is_full || (self.ascends() && groups >= self.cx.batches(RUN)) {
            return self.flush();
        }
        if is_hashed && groups >= self.cx.batches(LARGE_TABLE) && !self.grouping.is_ordered {
            self.trial = (self.trial.0 + rows, self.trial.1 + new_groups);
            if self.trial.0 >= self.cx.batches(TRIAL_BATCHES) {
                let (rows, new_groups) = std::mem::take(&mut self.trial);
                self.rows_to_bypass = if new_groups * 4 > rows * 3 { self.cx.batches(BYPASS_BATCHES) } else { 0 };
            }
        }
        self.table_memory.resize(self.table.bytes())
    }
}

impl Sink for Partial<'_> {
    fn push(&mut self, batch: Batch, morsel: usize) -> Result<()> {
        // Another worker has the rows in between, which runs should not span.
        let ends_run = || self.ascends() && self.table.len() >= self.cx.batches(1);
        if self.morsel != Some(morsel) && (self.grouping.is_ordered || ends_run()) {
            self.flush()?;
        }
        self.morsel = Some(morsel);
        if self.rows_to_bypass > 0 {
            self.rows_to_bypass = self.rows_to_bypass.saturating_sub(batch.rows);
            return self.output.rows.add(batch);
        }
        let known = self.table.len();
        self.table.update(&batch)?;
        self.adapt(batch.rows, self.table.len() - known)
    }
}
