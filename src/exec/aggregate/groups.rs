//! The groups that one worker has met, with the state of each aggregate.

use std::sync::Arc;

use arrow::array::new_null_array;
use arrow::datatypes::DataType;

use super::Grouping;
use crate::error::Result;
use crate::functions::aggregate::{Accumulator, Groups};
use crate::vector::{ABSENT, Batch, KeyCaches, KeyTable, Vector, gather, mask, set_rows};

pub struct GroupTable {
    grouping: Arc<Grouping>,
    /// `None` without keys, when there is always one group.
    pub keys: Option<KeyTable>,
    accumulators: Vec<Box<dyn Accumulator>>,
}

impl GroupTable {
    pub fn new(grouping: &Arc<Grouping>) -> GroupTable {
        let keys = (!grouping.keys.is_empty()).then(|| KeyTable::new(grouping.keys.iter().cloned()));
        let accumulators = grouping.calls.iter().map(|call| call.function.accumulator()).collect();
        let mut table = GroupTable { grouping: grouping.clone(), keys, accumulators };
        table.grow();
        table
    }

    pub fn len(&self) -> usize {
        self.keys.as_ref().map_or(1, KeyTable::len)
    }

    pub fn key_layouts(&self) -> &[DataType] {
        &self.grouping.keys
    }

    pub fn bytes(&self) -> usize {
        let states = self.accumulators.iter().map(|accumulator| accumulator.bytes());
        self.keys.as_ref().map_or(0, KeyTable::bytes) + states.sum::<usize>()
    }

    fn grow(&mut self) {
        let groups = self.len();
        self.accumulators.iter_mut().for_each(|accumulator| accumulator.grow(groups));
    }

    /// The group of each row, unless there are no keys.
    fn assign(&mut self, batch: &Batch) -> Result<Option<Vec<u32>>> {
        let ids = self.keys.as_mut().map(|keys| keys.insert(&batch.columns[..self.grouping.keys.len()])).transpose()?;
        self.grow();
        Ok(ids)
    }

    /// Folds in rows of keys and arguments.
    pub fn update(&mut self, batch: &Batch) -> Result<()> {
        let ids = self.assign(batch)?;
        self.update_groups(batch, ids)
    }

    /// As [`GroupTable::update`] for the rows whose keys the table has. Gives the other rows.
    pub fn update_known(&mut self, batch: &Batch, caches: &mut KeyCaches) -> Result<Vec<u32>> {
        let Some(keys) = &self.keys else { return self.update(batch).map(|()| Vec::new()) };
        let ids = keys.find(&batch.columns[..self.grouping.keys.len()], caches)?;
        let is_known = mask(&ids, |id| id != ABSENT);
        let known = set_rows(&is_known);
        if !known.is_empty() && !self.accumulators.is_empty() {
            let is_used = |position| {
                self.grouping.calls.iter().any(|call| call.args.contains(&position) || call.filter == Some(position))
            };
            let unused = Vector::Constant { value: new_null_array(&DataType::Null, 1), rows: known.len() };
            let column = |(position, column): (usize, &Vector)| {
                if is_used(position) { column.take(&known) } else { Ok(unused.clone()) }
            };
            let columns = batch.columns.iter().enumerate().map(column).collect::<Result<_>>()?;
            self.update_groups(&Batch::new(columns, known.len()), Some(gather(&ids, &known)))?;
        }
        Ok(set_rows(&!&is_known))
    }

    fn update_groups(&mut self, batch: &Batch, ids: Option<Vec<u32>>) -> Result<()> {
        // For the latest FILTER, which the next calls often share: its column, its rows and their groups.
        let mut selection: Option<(usize, Vec<u32>, Option<Vec<u32>>)> = None;
        for (call, accumulator) in self.grouping.calls.iter().zip(&mut self.accumulators) {
            let args = batch.project(&call.args);
            let Some(filter) = call.filter else {
                accumulator.update(&args.columns, groups(ids.as_deref(), batch.rows))?;
                continue;
            };
            selection.take_if(|selection| selection.0 != filter);
            let (_, rows, ids) = selection.get_or_insert_with(|| {
                let rows = set_rows(&batch.columns[filter].rows_that_are(true));
                let ids = ids.as_ref().map(|ids| gather(ids, &rows));
                (filter, rows, ids)
            });
            if !rows.is_empty() {
                accumulator.update(&args.keep(rows)?.columns, groups(ids.as_deref(), rows.len()))?;
            }
        }
        Ok(())
    }

    /// Folds in rows that [`GroupTable::export`] made.
    pub fn merge(&mut self, batch: &Batch) -> Result<()> {
        let ids = self.assign(batch)?;
        let mut pairs = self.accumulators.iter_mut().zip(&batch.columns[self.grouping.keys.len()..]);
        pairs.try_for_each(|(into, states)| into.merge_compact(states, groups(ids.as_deref(), batch.rows)))
    }

    /// Without keys: takes over the states of `other`.
    pub fn absorb(&mut self, other: GroupTable) -> Result<()> {
        for (into, mut from) in self.accumulators.iter_mut().zip(other.accumulators) {
            from.export_in_parts()?.iter().try_for_each(|state| into.merge(state, Groups::Single(1)))?;
        }
        Ok(())
    }

    /// The keys and the states. The table starts anew.
    pub fn export(&mut self) -> Result<Batch> {
        self.drain(|accumulator| accumulator.export_compact())
    }

    /// The keys and the results. The table starts anew.
    pub fn finish(&mut self) -> Result<Batch> {
        self.drain(|accumulator| accumulator.finish())
    }

    /// Leaves an empty table.
    pub fn take(&mut self) -> GroupTable {
        std::mem::replace(self, GroupTable::new(&self.grouping))
    }

    fn drain(&mut self, column: fn(&mut dyn Accumulator) -> Result<Vector>) -> Result<Batch> {
        let rows = self.len();
        let GroupTable { keys, accumulators, .. } = self.take();
        let mut columns = keys.map_or(Ok(Vec::new()), KeyTable::into_columns)?;
        for mut accumulator in accumulators {
            columns.push(column(&mut *accumulator)?);
        }
        Ok(Batch::new(columns, rows))
    }
}

fn groups(ids: Option<&[u32]>, rows: usize) -> Groups<'_> {
    ids.map_or(Groups::Single(rows), Groups::Each)
}
