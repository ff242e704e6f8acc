//! One worker's share of an aggregate. It reduces the rows where that pays, and steps aside where it does not.

use std::sync::Arc;

use super::frozen::{Frozen, ROWS_PER_KEY};
use super::runs::Run;
use super::{GroupTable, Grouping, OPERATOR};
use crate::error::Result;
use crate::exec::exchange::Scatter;
use crate::exec::partitioning::Partitioning;
use crate::exec::sink::Sink;
use crate::exec::{Context, working_bytes};
use crate::runtime::{Reservation, memory_is_tight};
use crate::vector::{Batch, KeyTable, Ordinals};

// Numbers of groups, in batches.
/// Ascending keys never come back, so their table is put aside before growing it costs much.
const RUN: usize = 8;
/// A hash table this large is frozen, if more than one row in `NEW_KEYS` still brings a new key.
const LARGE_TABLE: usize = 32;
const NEW_KEYS: usize = 8;
/// A hash table this large is emptied.
const FULL_TABLE: usize = 512;

pub struct Partial<'a> {
    grouping: &'a Grouping,
    table: GroupTable,
    table_memory: Reservation,
    morsel: Option<usize>,
    /// How many rows the table has had.
    table_rows: usize,
    frozen: Option<Frozen>,
    /// Whether keys have lately repeated enough to pay for a large table.
    keys_repeat: bool,
    runs: Vec<Run>,
    states: Scatter,
    /// Rows that were not aggregated.
    rows: Scatter,
    cx: &'a Context,
}

impl<'a> Partial<'a> {
    pub fn new(grouping: &'a Arc<Grouping>, cx: &'a Context) -> Partial<'a> {
        let scatter = || Scatter::new(Partitioning::by_columns((0..grouping.keys.len()).collect()), OPERATOR, cx);
        Partial {
            grouping,
            table: GroupTable::new(grouping),
            table_memory: Reservation::new(OPERATOR),
            morsel: None,
            table_rows: 0,
            frozen: None,
            keys_repeat: false,
            runs: Vec::new(),
            states: scatter(),
            rows: scatter(),
            cx,
        }
    }

    pub fn groups(&self) -> usize {
        self.table.len()
    }

    fn has_scattered(&self) -> bool {
        self.states.rows() + self.rows.rows() > 0
    }

    pub fn is_empty(&self) -> bool {
        self.table.len() == 0 && !self.has_scattered()
    }

    /// The first key and the last, if the table is a run.
    fn run_keys(&self) -> Option<(i64, i64)> {
        self.table.keys.as_ref()?.ascending_range().filter(|_| !self.grouping.is_ordered)
    }

    /// The results, if they need no exchange: nothing has left the tables, of which there is one or which have no keys.
    pub fn finish_together(partials: &mut [Partial]) -> Result<Option<Batch>> {
        let is_kept = partials.iter().all(|partial| !partial.has_scattered() && partial.runs.is_empty());
        let Some((first, others)) = partials.split_first_mut().filter(|_| is_kept) else { return Ok(None) };
        if !others.is_empty() && (!first.grouping.keys.is_empty() || first.grouping.is_ordered) {
            return Ok(None);
        }
        others.iter_mut().try_for_each(|other| first.table.absorb(other.table.take()))?;
        let rows = if others.is_empty() { 0 } else { first.table_rows };
        first.cx.on_pool(rows, || first.table.finish()).map(Some)
    }

    pub fn take_runs(&mut self) -> Result<Vec<Run>> {
        self.end_run()?;
        Ok(std::mem::take(&mut self.runs))
    }

    /// The scattered states, with those of `runs`, and the scattered rows.
    pub fn finish(mut self, runs: Vec<Run>) -> Result<(Scatter, Scatter)> {
        self.runs = runs;
        self.flush()?;
        Ok((self.states, self.rows))
    }

    fn end_run(&mut self) -> Result<()> {
        let Some(keys) = self.run_keys() else { return Ok(()) };
        let mut memory = std::mem::replace(&mut self.table_memory, Reservation::new(OPERATOR));
        memory.resize(self.table.bytes())?;
        self.runs.push(Run { table: self.table.take(), keys, _memory: memory });
        if memory_is_tight() || self.has_scattered() { self.flush() } else { Ok(()) }
    }

    /// Ends the run, and gives the first key of `batch` one of its own. That key may be the last of another run, and
    /// the run of the other rows, which it gives, then need not be merged with that one.
    fn start_run(&mut self, batch: Batch) -> Result<Batch> {
        self.end_run()?;
        let Some(Ordinals { values: keys, .. }) = Ordinals::of(&batch.columns[0]) else { return Ok(batch) };
        let rows = keys.iter().take_while(|&&key| key == keys[0]).count();
        self.table.update(&batch.slice(0, rows))?;
        self.end_run()?;
        Ok(batch.slice(rows, batch.rows - rows))
    }

    /// Scatters all states.
    fn flush(&mut self) -> Result<()> {
        for mut run in std::mem::take(&mut self.runs) {
            self.states.add(run.table.export()?)?;
        }
        let Some(morsel) = self.morsel.filter(|_| self.table.len() > 0) else { return Ok(()) };
        let states = self.table.export()?;
        self.table_memory.resize(0)?;
        self.states.add_in_order(states, if self.grouping.is_ordered { morsel } else { 0 })
    }

    /// Decides how to go on after a batch of so many rows brought so many new groups.
    fn adapt(&mut self, rows: usize, new_groups: usize) -> Result<()> {
        let (groups, is_hashed) = (self.table.len(), self.table.keys.as_ref().is_some_and(KeyTable::is_hashed));
        let is_full = (is_hashed && groups >= self.cx.batches(FULL_TABLE))
            || self.table.bytes() > working_bytes(self.cx.config.threads);
        self.table_rows += rows;
        if is_full {
            (self.frozen, self.keys_repeat) = (None, std::mem::take(&mut self.table_rows) * 2 > groups * ROWS_PER_KEY);
            return self.flush();
        }
        let is_large = is_hashed && groups >= self.cx.batches(LARGE_TABLE);
        if is_large && new_groups * NEW_KEYS > rows && !self.keys_repeat && !self.grouping.is_ordered {
            self.frozen = Some(Frozen::new(&self.table, &self.rows));
        }
        self.table_memory.resize(self.table.bytes())
    }
}

impl Sink for Partial<'_> {
    fn push(&mut self, mut batch: Batch, morsel: usize) -> Result<()> {
        let is_new_morsel = self.morsel != Some(morsel);
        if is_new_morsel && self.grouping.is_ordered {
            self.flush()?;
        }
        self.morsel = Some(morsel);
        if let Some(frozen) = &mut self.frozen {
            if !frozen.push(batch, &mut self.table, &mut self.rows)? {
                (self.frozen, self.keys_repeat) = (None, true);
            }
            return self.adapt(0, 0);
        }
        // Other workers have the rows between two morsels, which a run should not span.
        let run_length = if is_new_morsel { self.cx.batches(1) / 8 } else { self.cx.batches(RUN) };
        if self.table.len() >= run_length && self.run_keys().is_some() {
            batch = self.start_run(batch)?;
        }
        let known = self.table.len();
        self.table.update(&batch)?;
        self.adapt(batch.rows, self.table.len() - known)
    }
}
