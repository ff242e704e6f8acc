//! GROUP BY, with or without a tumbling or sliding window.

use std::sync::Arc;

use arrow::array::{ArrayRef, StructArray};
use arrow::datatypes::DataType;

use super::{Operator, States};
use crate::error::Result;
use crate::streaming::watermark::expiry;
use crate::streaming::{OutputMode, Store};
use crate::types::{Field, Type};
use crate::vector::{Batch, Native, Vector};

pub struct Grouping {
    /// One or more.
    pub keys: Vec<DataType>,
    pub states: States,
    pub mode: OutputMode,
}

/// Its input has the keys and the states of each group that a batch touched, once. Its output has keys and results.
pub struct Aggregate {
    grouping: Grouping,
    /// The key at whose time a group closes.
    closes_at: Option<usize>,
    /// The keys that are windows, with their lengths. They are held as their ends, which are faster to group by.
    windows: Vec<(usize, i64)>,
    store: Store,
}

impl Aggregate {
    pub fn new(grouping: Grouping, closes_at: Option<usize>, windows: Vec<(usize, i64)>) -> Result<Aggregate> {
        let store = Store::new(grouping.keys.clone(), grouping.states.layouts()?);
        Ok(Aggregate { grouping, closes_at, windows, store })
    }

    fn results(&self, groups: &Batch) -> Result<Batch> {
        let (keys, states) = groups.columns.split_at(self.grouping.keys.len());
        let mut columns = [keys.to_vec(), self.grouping.states.finish(states, groups.rows)?].concat();
        for &(key, length) in &self.windows {
            let ends = columns[key].to_array()?;
            let starts = i64::values(&ends).iter().map(|end| end.wrapping_sub(length)).collect();
            columns[key] = spans(i64::array(starts, None, ends.data_type()), ends)?;
        }
        Ok(Batch::new(columns, groups.rows))
    }
}

/// Windows, as structs of `start` and `end`.
pub(super) fn spans(starts: ArrayRef, ends: ArrayRef) -> Result<Vector> {
    let ty = Type::from_arrow(ends.data_type())?;
    let fields = ["start", "end"].map(|name| Field::new(name, ty.clone()).to_arrow());
    Ok(Vector::Flat(Arc::new(StructArray::try_new(fields.into_iter().collect(), vec![starts, ends], None)?)))
}

impl Operator for Aggregate {
    fn store(&mut self) -> &mut Store {
        &mut self.store
    }

    fn push(&mut self, mut groups: Batch, output: &mut Vec<Batch>) -> Result<()> {
        let key_count = self.grouping.keys.len();
        let (known, old) = self.store.get(&groups.columns[..key_count])?;
        if !known.is_empty() {
            let (new, all) = (groups.columns.split_off(key_count), Vec::from_iter(0..groups.rows as u32));
            groups.columns.extend(self.grouping.states.merge(groups.rows, &[(&old.columns, &known), (&new, &all)])?);
        }
        if self.grouping.mode == OutputMode::Update {
            output.push(self.results(&groups)?);
        }
        let expiry = self.closes_at.map(|key| expiry(&groups.columns[key], 0)).transpose()?;
        self.store.put(groups, expiry.as_deref())
    }

    fn finish(&mut self, watermark: Option<i64>, output: &mut Vec<Batch>) -> Result<()> {
        let closed = watermark.map(|time| self.store.expire(time)).transpose()?;
        let done = match self.grouping.mode {
            OutputMode::Append => closed.into_iter().filter(|closed| closed.rows > 0).collect(),
            OutputMode::Update => Vec::new(),
            OutputMode::Complete => self.store.all()?,
        };
        done.iter().try_for_each(|groups| self.results(groups).map(|results| output.push(results)))
    }
}
