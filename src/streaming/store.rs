//! Keyed state whose upkeep, in memory and in a checkpoint, follows the rows that a batch touches.
//!
//! Rows are never changed in place. Each write adds a chunk, which is also what the checkpoint appends to its log, and
//! marks the rows that it replaces as dead. Writing the survivors of the oldest chunks again frees memory and log alike.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use arrow::array::{Array, ArrayRef, new_empty_array};
use arrow::compute::interleave;
use arrow::datatypes::DataType;
use hashbrown::HashMap;

use crate::error::Result;
use crate::runtime::Reservation;
use crate::vector::{ABSENT, Batch, KeyTable, Vector, detach, gather, take};

/// The expiry of a row that stays.
pub const NEVER: i64 = i64::MAX;

const CHUNK_ROWS: usize = 4096;
/// So many dead rows or keys are not worth removing.
const SLACK: usize = 1024;

/// What a checkpoint must record to repeat a call.
pub enum Change {
    Put { rows: Batch, expiry: Option<Vec<i64>> },
    Remove(Batch),
    Expire(i64),
}

/// Rows of key columns and then value columns, at most one for each key.
pub struct Store {
    layouts: Vec<DataType>,
    key_columns: usize,
    /// It also holds dead keys, until they are the majority.
    keys: KeyTable,
    /// For each id of `keys`.
    places: Vec<Place>,
    chunks: Vec<Chunk>,
    free_chunks: Vec<u32>,
    /// The chunks in use, by their serial numbers and by their next expiry.
    by_age: BTreeMap<u64, u32>,
    by_expiry: BTreeSet<(i64, u32)>,
    next_serial: u64,
    len: usize,
    /// The rows of all chunks, dead ones too, and their memory.
    held_rows: usize,
    held_bytes: usize,
    live_bytes: usize,
    journal: Vec<Change>,
    written_bytes: usize,
    memory: Reservation,
}

#[derive(Clone, Copy, PartialEq)]
struct Place {
    chunk: u32,
    row: u32,
}

const NOWHERE: Place = Place { chunk: ABSENT, row: 0 };

#[derive(Default)]
struct Chunk {
    columns: Vec<ArrayRef>,
    /// The key of each row, or [`ABSENT`] once the row is dead.
    ids: Vec<u32>,
    live: usize,
    row_bytes: usize,
    /// Ascending; empty if no row expires. The first `expired` rows have had their turn.
    expiry: Vec<i64>,
    expired: usize,
    serial: u64,
}

impl Chunk {
    fn live_rows(&self) -> impl Iterator<Item = u32> {
        (0..).zip(&self.ids).filter(|(_, id)| **id != ABSENT).map(|(row, _)| row)
    }

    fn next_expiry(&self) -> i64 {
        self.expiry.get(self.expired).copied().unwrap_or(NEVER)
    }

    fn live_batch(&self, columns: Range<usize>) -> Result<Batch> {
        Batch::from_arrays(self.columns[columns].iter().cloned(), self.ids.len())
            .keep(&Vec::from_iter(self.live_rows()))
    }
}

impl Store {
    /// There is at least one key column.
    pub fn new(keys: Vec<DataType>, values: Vec<DataType>) -> Store {
        Store {
            key_columns: keys.len(),
            keys: KeyTable::new(keys.iter().cloned()),
            layouts: [keys, values].concat(),
            places: Vec::new(),
            chunks: Vec::new(),
            free_chunks: Vec::new(),
            by_age: BTreeMap::new(),
            by_expiry: BTreeSet::new(),
            next_serial: 0,
            len: 0,
            held_rows: 0,
            held_bytes: 0,
            live_bytes: 0,
            journal: Vec::new(),
            written_bytes: 0,
            memory: Reservation::new("the state of a stream"),
        }
    }

    pub fn len(&self) -> usize {
        self.len
    }

    /// The memory that it holds.
    pub fn bytes(&self) -> usize {
        self.held_bytes + self.keys.bytes() + self.places.capacity() * size_of::<Place>()
    }

    /// The rows of `keys` that have a row here, and the value columns of those.
    pub fn get(&mut self, keys: &[Vector]) -> Result<(Vec<u32>, Batch)> {
        let ids = self.ids(keys)?;
        let found = (0..).zip(gather(&self.places, &ids)).filter(|(_, place)| *place != NOWHERE);
        let (rows, places): (Vec<u32>, Vec<Place>) = found.unzip();
        Ok((rows, self.read(&places, self.key_columns..self.layouts.len())?))
    }

    /// The rows of `keys` that are the first with a key that has no row here.
    pub fn unknown(&mut self, keys: &[Vector]) -> Result<Vec<u32>> {
        let (ids, mut rows) = (self.ids(keys)?, Vec::new());
        for (row, &id) in (0..).zip(&ids) {
            let place = &mut self.places[id as usize];
            if *place == NOWHERE {
                place.row = 1;
                rows.push(row);
            }
        }
        rows.iter().for_each(|&row| self.places[ids[row as usize] as usize] = NOWHERE);
        Ok(rows)
    }

    /// Adds or replaces rows, whose keys differ from each other. `expiry` has a time for each.
    pub fn put(&mut self, rows: Batch, expiry: Option<&[i64]>) -> Result<()> {
        if rows.rows == 0 {
            return Ok(());
        }
        let ids = self.ids(&rows.columns[..self.key_columns])?;
        self.add(&rows.to_arrays()?, &ids, expiry)
    }

    pub fn remove(&mut self, keys: Batch) -> Result<()> {
        if keys.rows > 0 {
            self.ids(&keys.columns)?.into_iter().for_each(|id| self.kill(id));
            let columns = keys.to_arrays()?.into_iter().map(detach).collect::<Result<Vec<_>>>()?;
            self.journal.push(Change::Remove(Batch::from_arrays(columns, keys.rows)));
        }
        Ok(())
    }

    /// Removes and gives the rows whose expiry is at most `time`.
    pub fn expire(&mut self, time: i64) -> Result<Batch> {
        let (time, mut places, mut ids) = (time.min(NEVER - 1), Vec::new(), Vec::new());
        while let Some(&(next, slot)) = self.by_expiry.first()
            && next <= time
        {
            self.by_expiry.pop_first();
            let chunk = &mut self.chunks[slot as usize];
            let end = chunk.expiry.partition_point(|&expiry| expiry <= time);
            for row in (chunk.expired..end).filter(|&row| chunk.ids[row] != ABSENT) {
                places.push(Place { chunk: slot, row: row as u32 });
                ids.push(chunk.ids[row]);
            }
            chunk.expired = end;
            self.by_expiry.insert((chunk.next_expiry(), slot));
        }
        let rows = self.read(&places, 0..self.layouts.len())?;
        ids.iter().for_each(|&id| self.kill(id));
        self.journal.extend((rows.rows > 0).then_some(Change::Expire(time)));
        Ok(rows)
    }

    /// All rows, in the order in which they were last written.
    pub fn all(&self) -> Result<Vec<Batch>> {
        self.by_age.values().map(|&slot| self.chunks[slot as usize].live_batch(0..self.layouts.len())).collect()
    }

    fn ids(&mut self, keys: &[Vector]) -> Result<Vec<u32>> {
        let ids = if keys[0].len() == 0 { Vec::new() } else { self.keys.insert(keys)? };
        self.places.resize(self.keys.len(), NOWHERE);
        Ok(ids)
    }

    fn read(&self, places: &[Place], columns: Range<usize>) -> Result<Batch> {
        let (mut slots, mut positions) = (Vec::new(), HashMap::new());
        let mut indices = Vec::with_capacity(places.len());
        for run in places.chunk_by(|a, b| a.chunk == b.chunk) {
            let position = *positions.entry(run[0].chunk).or_insert_with(|| {
                slots.push(run[0].chunk as usize);
                slots.len() - 1
            });
            indices.extend(run.iter().map(|place| (position, place.row as usize)));
        }
        let column = |column: usize| {
            let parts: Vec<&dyn Array> = slots.iter().map(|&slot| &*self.chunks[slot].columns[column]).collect();
            Ok(if parts.is_empty() { new_empty_array(&self.layouts[column]) } else { interleave(&parts, &indices)? })
        };
        Ok(Batch::from_arrays(columns.map(column).collect::<Result<Vec<_>>>()?, places.len()))
    }

    fn add(&mut self, columns: &[ArrayRef], ids: &[u32], expiry: Option<&[i64]>) -> Result<()> {
        let mut order: Vec<u32> = (0..ids.len() as u32).collect();
        let expiry = expiry.filter(|expiry| expiry.iter().any(|&time| time != NEVER));
        if let Some(expiry) = expiry {
            order.sort_by_key(|&row| expiry[row as usize]);
        }
        for rows in order.chunks(CHUNK_ROWS) {
            let columns = columns.iter().map(|column| detach(take(column, rows)?)).collect::<Result<Vec<_>>>()?;
            let (ids, expiry) = (gather(ids, rows), expiry.map(|expiry| gather(expiry, rows)));
            let bytes: usize = columns.iter().map(|column| column.get_array_memory_size()).sum();
            let row_bytes =
                bytes.div_ceil(rows.len()) + size_of::<u32>() + expiry.as_ref().map_or(0, |_| size_of::<i64>());
            let batch = Batch::from_arrays(columns.clone(), rows.len());
            self.journal.push(Change::Put { rows: batch, expiry: expiry.clone() });
            let (expiry, serial) = (expiry.unwrap_or_default(), self.next_serial);
            self.link(Chunk { columns, live: ids.len(), ids, row_bytes, expiry, expired: 0, serial });
        }
        self.memory.resize(self.bytes())
    }

    fn link(&mut self, chunk: Chunk) {
        let slot = self.free_chunks.pop().unwrap_or_else(|| {
            self.chunks.push(Chunk::default());
            self.chunks.len() as u32 - 1
        });
        let (rows, bytes) = (chunk.live, chunk.live * chunk.row_bytes);
        self.by_age.insert(chunk.serial, slot);
        self.by_expiry.insert((chunk.next_expiry(), slot));
        self.chunks[slot as usize] = chunk;
        self.next_serial += 1;
        (self.len, self.held_rows) = (self.len + rows, self.held_rows + rows);
        (self.live_bytes, self.held_bytes) = (self.live_bytes + bytes, self.held_bytes + bytes);
        self.written_bytes += bytes;
        for row in 0..rows {
            let id = self.chunks[slot as usize].ids[row];
            self.kill(id);
            self.places[id as usize] = Place { chunk: slot, row: row as u32 };
        }
    }

    #[inline]
    fn kill(&mut self, id: u32) {
        let place = std::mem::replace(&mut self.places[id as usize], NOWHERE);
        if place == NOWHERE {
            return;
        }
        let chunk = &mut self.chunks[place.chunk as usize];
        chunk.ids[place.row as usize] = ABSENT;
        chunk.live -= 1;
        self.len -= 1;
        self.live_bytes -= chunk.row_bytes;
        if chunk.live == 0 {
            let chunk = std::mem::take(chunk);
            self.by_age.remove(&chunk.serial);
            self.by_expiry.remove(&(chunk.next_expiry(), place.chunk));
            self.free_chunks.push(place.chunk);
            self.held_rows -= chunk.ids.len();
            self.held_bytes -= chunk.ids.len() * chunk.row_bytes;
        }
    }
}

/// What the driver and the checkpoint use.
impl Store {
    pub(super) fn layouts(&self) -> (&[DataType], &[DataType]) {
        self.layouts.split_at(self.key_columns)
    }

    /// About what the live rows take in a checkpoint.
    pub(super) fn live_bytes(&self) -> usize {
        self.live_bytes
    }

    /// The serial numbers of the oldest chunk and of the next.
    pub(super) fn serials(&self) -> Range<u64> {
        self.by_age.keys().next().copied().unwrap_or(self.next_serial)..self.next_serial
    }

    /// Writes the live rows of the oldest chunks again, up to a serial number and about so many bytes, which it counts.
    pub(super) fn renew(&mut self, before: u64, most_bytes: usize) -> Result<usize> {
        let (mut places, mut ids, mut expiry, mut bytes) = (Vec::new(), Vec::new(), Vec::new(), 0);
        for (_, &slot) in self.by_age.range(..before) {
            if bytes >= most_bytes {
                break;
            }
            let chunk = &self.chunks[slot as usize];
            for row in chunk.live_rows() {
                places.push(Place { chunk: slot, row });
                ids.push(chunk.ids[row as usize]);
                expiry.push(chunk.expiry.get(row as usize).copied().unwrap_or(NEVER));
            }
            bytes += chunk.live * chunk.row_bytes;
        }
        self.add(&self.read(&places, 0..self.layouts.len())?.to_arrays()?, &ids, Some(&expiry))?;
        Ok(bytes)
    }

    /// Frees some dead rows and keys, with work in proportion to what has been written. Gives the bytes written since
    /// the last call.
    pub(super) fn tidy(&mut self) -> Result<usize> {
        let written = self.written_bytes;
        if self.held_rows > 2 * self.len + SLACK {
            self.renew(self.next_serial, 2 * written + 1)?;
        }
        self.forget_dead_keys()?;
        Ok(written)
    }

    fn forget_dead_keys(&mut self) -> Result<()> {
        if self.keys.len() > 2 * self.len + SLACK {
            self.keys = KeyTable::new(self.layouts().0.iter().cloned());
            self.places = Vec::with_capacity(self.len);
            for slot in Vec::from_iter(self.by_age.values().copied()) {
                let chunk = &self.chunks[slot as usize];
                let (rows, keys) = (Vec::from_iter(chunk.live_rows()), chunk.live_batch(0..self.key_columns)?);
                for (row, id) in rows.into_iter().zip(self.ids(&keys.columns)?) {
                    self.chunks[slot as usize].ids[row as usize] = id;
                    self.places[id as usize] = Place { chunk: slot, row };
                }
            }
        }
        self.memory.resize(self.bytes())
    }

    /// The changes since the last call.
    pub(super) fn take_changes(&mut self) -> Vec<Change> {
        self.written_bytes = 0;
        std::mem::take(&mut self.journal)
    }

    /// Ends a batch that was applied from a checkpoint. It moves no rows, so each chunk stays with its file of the log.
    pub(super) fn forget_changes(&mut self) -> Result<()> {
        self.take_changes();
        self.forget_dead_keys()
    }

    pub(super) fn apply(&mut self, change: Change) -> Result<()> {
        match change {
            Change::Put { rows, expiry } => self.put(rows, expiry.as_deref()),
            Change::Remove(keys) => self.remove(keys),
            Change::Expire(time) => self.expire(time).map(drop),
        }
    }
}
