//! Numbering the distinct keys of any types: the table behind grouping, joins and IN.
//!
//! Each key column becomes integers, its ordinals or the numbers of its interned values. Those are packed into as few
//! bits as their ranges need, and the packed key goes to an array if it is short, and to a hash table if not.

mod code_ids;
mod dense;
mod index;
mod interner;
mod packing;
mod part;
mod slots;
mod word_table;

use std::ops::Range;

use arrow::datatypes::DataType;
use code_ids::CodeIds;
pub use dense::DenseKeys;
use index::{Index, absent_rows};
use packing::Packing;
use part::Part;
use slots::Room;

use super::{DictionaryCache, Ordinals, Vector, gather};
use crate::error::{Result, bail};

/// The id of a key that a table does not have.
pub const ABSENT: u32 = u32::MAX;

/// Ids are 32 bits wide.
const MAX_KEYS: usize = 1 << 31;

/// Gives ids from 0 to keys in order of first appearance. NULL equals NULL here.
pub struct KeyTable {
    parts: Vec<Part>,
    len: usize,
    rows_seen: usize,
    /// How many rows there will be in all, if that is known.
    rows_expected: usize,
    /// `None` while a lone key has only ascended, so that a row either repeats the last key or has a new one.
    index: Option<(Packing, Index)>,
    caches: KeyCaches,
    code_ids: CodeIds,
}

/// For each key column, the number of each value of its latest dictionary.
#[derive(Clone, Default)]
pub struct KeyCaches(Vec<DictionaryCache<Vec<u32>>>);

impl KeyCaches {
    fn for_columns(&mut self, columns: usize) -> &mut [DictionaryCache<Vec<u32>>] {
        self.0.resize_with(columns, DictionaryCache::default);
        &mut self.0
    }
}

impl KeyTable {
    /// A table for keys of one or more columns.
    pub fn new(layouts: impl IntoIterator<Item = DataType>) -> KeyTable {
        let parts = layouts.into_iter().map(Part::new).collect();
        let (caches, code_ids) = Default::default();
        KeyTable { parts, len: 0, rows_seen: 0, rows_expected: 0, index: None, caches, code_ids }
    }

    /// Says how many rows will be inserted in all, which saves growing in small steps.
    pub fn expect(&mut self, rows: usize) {
        self.rows_expected = rows;
    }

    /// A table of the keys in `columns` that serves only for [`KeyTable::find`], and the id of each row.
    pub fn build(columns: &[Vector]) -> Result<(KeyTable, Vec<u32>)> {
        let (mut table, rows) = (KeyTable::new(columns.iter().map(Vector::data_type)), columns[0].len());
        table.expect(rows);
        let integers = table.integers(columns)?;
        let (packing, mut index) = table.empty_index(&table.stored(), &integers);
        let words_of = |rows: Range<usize>| {
            packing.pack(&integers.iter().map(|column| column.slice(rows.start, rows.len())).collect::<Vec<_>>()).0
        };
        let mut ids = Vec::with_capacity(rows);
        if let Some(shared) = index.of_distinct(rows, &words_of) {
            table.count(rows, rows)?;
            ids.extend(0..rows as u32);
            index = shared;
        }
        for start in (ids.len()..rows).step_by(index::BLOCK_ROWS) {
            let (block, new_rows) = index.insert(&words_of(start..rows.min(start + index::BLOCK_ROWS)), table.room());
            table.count(block.len(), new_rows.len())?;
            ids.extend(block);
        }
        table.index = Some((packing, index));
        Ok((table, ids))
    }

    pub fn len(&self) -> usize {
        self.len
    }

    /// The ordinals of the first key and the last, if the keys are one ascending column of ordinals without NULLs.
    pub fn ascending_range(&self) -> Option<(i64, i64)> {
        self.parts[0].ends().filter(|_| self.index.is_none())
    }

    /// Whether finding a key takes a hash table, which slows down as it outgrows the caches, and will go on doing so.
    pub fn is_hashed(&self) -> bool {
        self.parts.iter().any(|part| part.interned() > 1 << 12)
            || self.index.as_ref().is_some_and(|(packing, index)| !index.is_or_soon_direct(packing, self.rows_seen))
    }

    pub fn bytes(&self) -> usize {
        self.parts.iter().map(Part::bytes).sum::<usize>() + self.index.as_ref().map_or(0, |(_, index)| index.bytes())
    }

    /// The id of each row, with new keys added.
    pub fn insert(&mut self, columns: &[Vector]) -> Result<Vec<u32>> {
        let Some(positions) = self.code_ids.positions(columns) else { return self.insert_values(columns) };
        let mut ids = gather(&self.code_ids.ids, &positions);
        let unknown = absent_rows(&ids);
        self.rows_seen += ids.len() - unknown.len();
        if !unknown.is_empty() {
            let columns = columns.iter().map(|column| column.take(&unknown)).collect::<Result<Vec<_>>>()?;
            for (id, row) in self.insert_values(&columns)?.into_iter().zip(unknown) {
                ids[row as usize] = id;
                self.code_ids.ids[positions[row as usize] as usize] = id;
            }
        }
        Ok(ids)
    }

    fn insert_values(&mut self, columns: &[Vector]) -> Result<Vec<u32>> {
        let integers = self.integers(columns)?;
        if let ([part], None) = (&mut self.parts[..], &self.index)
            && let Some(ids) = part.append_ascending(&integers[0])
        {
            let added = part.len() - self.len;
            return self.count(ids.len(), added).map(|()| ids);
        }
        loop {
            let (room, rows) = (self.room(), self.rows_in_sight(&integers));
            if let Some((packing, index)) = &mut self.index
                && !index.should_become_direct(packing, rows)
                && let (words, None) = packing.pack(&integers)
            {
                let (ids, new_rows) = index.insert(&words, room);
                for (part, column) in self.parts.iter_mut().zip(&integers) {
                    part.append(column, &new_rows, room.expected);
                }
                return self.count(ids.len(), new_rows.len()).map(|()| ids);
            }
            self.reindex(&integers);
        }
    }

    fn integers(&mut self, columns: &[Vector]) -> Result<Vec<Ordinals>> {
        let rows_left = self.rows_expected.saturating_sub(self.rows_seen);
        let parts = self.parts.iter_mut().zip(self.caches.for_columns(columns.len()));
        parts.zip(columns).map(|((part, cache), column)| part.add_integers(column, rows_left, cache)).collect()
    }

    fn count(&mut self, rows: usize, new_keys: usize) -> Result<()> {
        self.rows_seen += rows;
        self.len += new_keys;
        if self.len > MAX_KEYS {
            bail!(LIMIT_EXCEEDED, "a table cannot hold more than {MAX_KEYS} distinct keys");
        }
        Ok(())
    }

    fn rows_in_sight(&self, incoming: &[Ordinals]) -> usize {
        self.rows_expected.max(self.rows_seen + incoming[0].values.len())
    }

    /// The more of the rows so far brought a new key, the more of the rest are taken to.
    fn room(&self) -> Room {
        let repeats = self.rows_seen - self.len;
        let growth = (self.len / (repeats + 8)).clamp(3, 256);
        let expected =
            (self.len * growth).max(1 << 15).min(self.len + self.rows_expected.saturating_sub(self.rows_seen));
        Room { keys: self.len, expected }
    }

    /// A packing that fits the known keys and `incoming`, and an index for it.
    fn empty_index(&mut self, known: &[Ordinals], incoming: &[Ordinals]) -> (Packing, Index) {
        let mut packing = Packing::fitting(known, incoming, self.index.take().map(|(packing, _)| packing));
        let index = Index::suiting(&mut packing, self.rows_in_sight(incoming));
        (packing, index)
    }

    fn stored(&self) -> Vec<Ordinals> {
        self.parts.iter().map(Part::stored).collect()
    }

    fn reindex(&mut self, incoming: &[Ordinals]) {
        let (known, expected) = (self.stored(), self.room().expected);
        let (packing, mut index) = self.empty_index(&known, incoming);
        for start in (0..self.len).step_by(index::BLOCK_ROWS) {
            let slice = |column: &Ordinals| column.slice(start, index::BLOCK_ROWS.min(self.len - start));
            let room = Room { keys: start, expected: expected.max(self.len * 3 / 2) };
            index.insert(&packing.pack(&known.iter().map(slice).collect::<Vec<_>>()).0, room);
        }
        self.index = Some((packing, index));
    }

    /// The id of each row, or [`ABSENT`], in a table that [`KeyTable::is_hashed`] or was made by [`KeyTable::build`].
    pub fn find(&self, columns: &[Vector], caches: &mut KeyCaches) -> Result<Vec<u32>> {
        let Some((packing, index)) = &self.index else { return Ok(vec![ABSENT; columns[0].len()]) };
        let parts = self.parts.iter().zip(caches.for_columns(columns.len())).zip(columns);
        let integers = parts.map(|((part, cache), column)| part.find_integers(column, cache));
        let (words, outside) = packing.pack(&integers.collect::<Result<Vec<_>>>()?);
        let mut ids = index.find(&words);
        outside.iter().flat_map(|rows| rows.set_indices()).for_each(|row| ids[row] = ABSENT);
        Ok(ids)
    }

    /// The keys in the order of their ids, with floats normalized.
    pub fn into_columns(self) -> Result<Vec<Vector>> {
        self.parts.into_iter().map(Part::into_vector).collect()
    }
}

#[cfg(test)]
mod tests {
    use std::collections::HashMap;

    use super::*;
    use crate::vector::testing::{TYPES, random_column};
    use crate::vector::{Batch, comparable_rows};

    fn row_bytes(columns: &[Vector]) -> Vec<Vec<u8>> {
        let arrays: Vec<_> = columns.iter().map(|column| column.to_array().unwrap()).collect();
        comparable_rows(&arrays).unwrap().iter().map(|row| row.data().to_vec()).collect()
    }

    #[test]
    fn a_table_that_threads_share_finds_each_row() {
        let (mut random, rows) = (fastrand::Rng::with_seed(11), index::SHARED_ROWS + 5);
        for (width, repeats) in [(1, false), (2, false), (1, true)] {
            let mut keys: Vec<i64> = (0..rows * 2).map(|_| random.i64(..)).collect();
            let mut expected: Vec<u32> = (0..rows as u32).chain(std::iter::repeat_n(ABSENT, rows)).collect();
            if repeats {
                (keys[rows - 1], expected[rows - 1]) = (keys[3], 3);
            }
            let probe = vec![Vector::Flat(std::sync::Arc::new(arrow::array::Int64Array::from(keys))); width];
            let known: Vec<Vector> = probe.iter().map(|column| column.slice(0, rows)).collect();
            let (table, ids) = rayon::scope(|_| KeyTable::build(&known)).unwrap();
            assert!(ids == expected[..rows] && table.len() == rows - usize::from(repeats));
            assert!(table.find(&probe, &mut KeyCaches::default()).unwrap() == expected);
        }
    }

    #[test]
    fn ids_agree_with_a_plain_map() {
        let mut random = fastrand::Rng::with_seed(4);
        for round in 0..300 {
            let types: Vec<_> = (0..random.usize(1..5)).map(|_| random.choice(&TYPES).unwrap()).collect();
            let mut batch = || {
                let rows = random.usize(..if round % 50 == 0 { 9000 } else { 200 });
                Batch::new(types.iter().map(|ty| random_column(&mut random, ty, rows)).collect(), rows)
            };
            let ([first, second, third], probe) = ([batch(), batch(), batch()], batch());
            let batches = [first.clone(), second.clone(), first.clone(), first, third, second];
            let (mut table, mut plain) = (KeyTable::new(types.iter().map(|ty| ty.to_arrow())), HashMap::new());
            let mut all_ids = Vec::new();
            for batch in &batches {
                let number = |row| {
                    let next = plain.len() as u32;
                    *plain.entry(row).or_insert(next)
                };
                let expected: Vec<u32> = row_bytes(&batch.columns).into_iter().map(number).collect();
                assert_eq!(table.insert(&batch.columns).unwrap(), expected);
                all_ids.extend(expected);
            }
            let keys = row_bytes(&table.into_columns().unwrap());
            assert!(keys.len() == plain.len() && keys.iter().zip(0..).all(|(key, id)| plain[key] == id));

            let (built, ids) = KeyTable::build(&Batch::concat(&batches).unwrap().columns).unwrap();
            assert_eq!(ids, all_ids);
            for probe in [&probe, &batches[1]] {
                let found = row_bytes(&probe.columns).into_iter().map(|row| *plain.get(&row).unwrap_or(&ABSENT));
                assert_eq!(built.find(&probe.columns, &mut KeyCaches::default()).unwrap(), found.collect::<Vec<_>>());
            }
        }
    }
}
