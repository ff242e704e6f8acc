//! GROUP BY a session window.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, ListArray, StructArray};
use arrow::buffer::OffsetBuffer;
use arrow::datatypes::{DataType, Field, FieldRef, Fields};

use super::aggregate::spans;
use super::{Grouping, Operator};
use crate::error::Result;
use crate::streaming::{OutputMode, Store};
use crate::vector::{Batch, KeyTable, Native, Vector, gather, mask, set_rows};

/// Its input has the other keys, the start, the end and the states of each session within one batch. Its output has the
/// other keys, the window and the results. A key's row in the store is the list of its open sessions.
pub struct Sessions {
    grouping: Grouping,
    /// Those of a session: its start, its end and its states.
    fields: Fields,
    input: Vec<Batch>,
    store: Store,
}

/// Sessions, in which those of one key follow each other.
struct Listed {
    /// A row for each key.
    keys: Batch,
    /// For each session, the row of its key.
    owners: Vec<u32>,
    sessions: Batch,
}

impl Listed {
    fn times(&self, column: usize) -> Result<Vec<i64>> {
        Ok(i64::values(&self.sessions.columns[column].to_array()?).to_vec())
    }

    fn keep(&self, sessions: &[u32]) -> Result<Listed> {
        Ok(Listed {
            keys: self.keys.clone(),
            owners: gather(&self.owners, sessions),
            sessions: self.sessions.take(sessions)?,
        })
    }
}

impl Sessions {
    pub fn new(grouping: Grouping, time: DataType) -> Result<Sessions> {
        let layouts = [time.clone(), time].into_iter().chain(grouping.states.layouts()?).enumerate();
        let fields: Fields = layouts.map(|(position, layout)| Field::new(position.to_string(), layout, true)).collect();
        let store = Store::new(grouping.keys.clone(), vec![DataType::List(item(&fields))]);
        Ok(Sessions { grouping, fields, input: Vec::new(), store })
    }

    /// Merges a batch's sessions with each other and with the open ones of their keys.
    fn merge(&mut self, input: Batch) -> Result<Listed> {
        let (keys, new) = input.columns.split_at(self.grouping.keys.len());
        let mut table = KeyTable::new(self.grouping.keys.iter().cloned());
        let (new_owners, key_count) = (table.insert(keys)?, table.len());
        let keys = Batch::new(table.into_columns()?, key_count);
        let (known, lists) = self.store.get(&keys.columns)?;
        let (owners, old) = unlisted(&lists.columns[0], &known)?;
        let sessions = Batch::concat(&[old, Batch::new(new.to_vec(), input.rows)])?;
        let all = Listed { keys, owners: [owners, new_owners].concat(), sessions };

        let (starts, ends) = (all.times(0)?, all.times(1)?);
        let mut order = Vec::from_iter(0..all.sessions.rows);
        order.sort_unstable_by_key(|&row| (all.owners[row], starts[row]));
        let (mut owners, mut merged_starts, mut merged_ends) = (Vec::new(), Vec::new(), Vec::<i64>::new());
        let mut groups = vec![0; order.len()];
        for row in order {
            match merged_ends.last_mut() {
                Some(end) if owners.last() == Some(&all.owners[row]) && starts[row] <= *end => {
                    *end = ends[row].max(*end)
                }
                _ => {
                    owners.push(all.owners[row]);
                    merged_starts.push(starts[row]);
                    merged_ends.push(ends[row]);
                }
            }
            groups[row] = owners.len() as u32 - 1;
        }
        let times =
            [merged_starts, merged_ends].map(|times| i64::array(times.into(), None, self.fields[0].data_type()).into());
        let states = self.grouping.states.merge(owners.len(), &[(&all.sessions.columns[2..], &groups)])?;
        Ok(Listed { keys: all.keys, sessions: Batch::new([times.to_vec(), states].concat(), owners.len()), owners })
    }

    /// A key's row expires with its first session.
    fn put(&mut self, listed: Listed) -> Result<()> {
        let runs = || listed.owners.chunk_by(|a, b| a == b);
        let offsets = OffsetBuffer::<i32>::from_lengths(runs().map(<[u32]>::len));
        let ends = listed.times(1)?;
        let expiry: Vec<i64> = offsets[..offsets.len() - 1].iter().map(|&first| ends[first as usize]).collect();
        let sessions = StructArray::try_new(self.fields.clone(), listed.sessions.to_arrays()?, None)?;
        let lists: ArrayRef = Arc::new(ListArray::try_new(item(&self.fields), offsets, Arc::new(sessions), None)?);
        let mut rows = listed.keys.take(&Vec::from_iter(runs().map(|run| run[0])))?;
        rows.columns.push(lists.into());
        self.store.put(rows, Some(&expiry))
    }

    fn results(&self, listed: &Listed) -> Result<Batch> {
        let (mut results, sessions) = (listed.keys.take(&listed.owners)?, &listed.sessions.columns);
        results.columns.push(spans(sessions[0].to_array()?, sessions[1].to_array()?)?);
        results.columns.extend(self.grouping.states.finish(&sessions[2..], results.rows)?);
        Ok(results)
    }
}

fn item(fields: &Fields) -> FieldRef {
    Arc::new(Field::new_list_field(DataType::Struct(fields.clone()), true))
}

/// The sessions in `lists`, each with the one of `owners` that goes with its list.
fn unlisted(lists: &Vector, owners: &[u32]) -> Result<(Vec<u32>, Batch)> {
    let array = lists.to_array()?;
    let (lists, mut repeated) = (array.as_list::<i32>(), Vec::new());
    owners
        .iter()
        .zip(lists.offsets().lengths())
        .for_each(|(&owner, length)| repeated.resize(repeated.len() + length, owner));
    let sessions = lists.values().slice(lists.offsets()[0] as usize, repeated.len());
    Ok((repeated, Batch::from_arrays(sessions.as_struct().columns().iter().cloned(), sessions.len())))
}

fn from_store(mut rows: Batch) -> Result<Listed> {
    let lists = rows.columns.split_off(rows.columns.len() - 1);
    let (owners, sessions) = unlisted(&lists[0], &Vec::from_iter(0..rows.rows as u32))?;
    Ok(Listed { keys: rows, owners, sessions })
}

impl Operator for Sessions {
    fn store(&mut self) -> &mut Store {
        &mut self.store
    }

    fn push(&mut self, input: Batch, _: &mut Vec<Batch>) -> Result<()> {
        self.input.push(input);
        Ok(())
    }

    fn finish(&mut self, watermark: Option<i64>, output: &mut Vec<Batch>) -> Result<()> {
        if !self.input.is_empty() {
            let input = Batch::concat(&std::mem::take(&mut self.input))?;
            let merged = self.merge(input)?;
            self.put(merged)?;
        }
        if self.grouping.mode == OutputMode::Complete {
            for rows in self.store.all()? {
                output.push(self.results(&from_store(rows)?)?);
            }
        } else if let Some(watermark) = watermark
            && let due = self.store.expire(watermark)?
            && due.rows > 0
        {
            let due = from_store(due)?;
            let is_closed = mask(&due.times(1)?, |end| end <= watermark);
            output.push(self.results(&due.keep(&set_rows(&is_closed))?)?);
            self.put(due.keep(&set_rows(&!&is_closed))?)?;
        }
        Ok(())
    }
}
