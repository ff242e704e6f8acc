//! The build side of a join, arranged so that the rows of each key lie together.

use std::ops::Range;

use arrow::array::new_null_array;
use arrow::buffer::{NullBuffer, ScalarBuffer};

use super::range::RangeIndex;
use crate::error::Result;
use crate::exec::Context;
use crate::exec::held::permute;
use crate::vector::{
    ABSENT, Batch, Coded, DenseKeys, KeyCaches, KeyTable, Ordinals, Vector, is_bytes, set_rows, sort_by_id,
};

pub struct JoinTable {
    index: Index,
    /// Where the rows of each key start, and where the last end. `None` if each key has one, the row of its id.
    starts: Option<Vec<u32>>,
    /// The rows that can match, then those that a NULL key keeps from it, and then perhaps a row of NULLs.
    rows: Batch,
    len: usize,
    ranges: Option<RangeIndex>,
}

enum Index {
    /// Without keys, or without rows: every probe row gets this id.
    Always(u32),
    Dense(DenseKeys),
    Hashed(KeyTable),
}

impl JoinTable {
    /// `matchable` marks the rows whose keys may match, if not all may.
    pub fn new(rows: Batch, keys: Vec<Vector>, matchable: Option<NullBuffer>, cx: &Context) -> Result<JoinTable> {
        let len = rows.rows;
        let kept = matchable.as_ref().map(|matchable| set_rows(matchable.inner()));
        let keys = Batch::new(keys, len);
        let (index, ids, distinct) = Index::new(if let Some(kept) = &kept { keys.take(kept)? } else { keys })?;
        let (mut order, starts) = if distinct == ids.len() && (rows.columns.is_empty() || ids.is_sorted()) {
            (None, None)
        } else if distinct == ids.len() {
            let mut order = vec![0; ids.len()];
            (0..).zip(&ids).for_each(|(row, &id)| order[id as usize] = row);
            (Some(order), None)
        } else {
            let (order, starts) = sort_by_id(&ids, distinct);
            (Some(order).filter(|order| !order.is_sorted()), Some(starts))
        };
        if let (Some(kept), Some(matchable)) = (kept, matchable) {
            let all = order.insert(order.as_ref().map_or(kept.clone(), |order| crate::vector::gather(&kept, order)));
            all.extend(set_rows(&!matchable.inner()));
        }
        let rows = if let Some(order) = order { permute(rows, &order, cx)? } else { rows };
        Ok(JoinTable { index, starts, rows, len, ranges: None })
    }

    /// Puts the rows of each key into the order that `ranges` describes.
    pub fn reorder(&mut self, order: &[u32], ranges: RangeIndex, cx: &Context) -> Result<()> {
        (self.rows, self.ranges) = (permute(std::mem::take(&mut self.rows), order, cx)?, Some(ranges));
        Ok(())
    }

    pub fn range_index(&self) -> Option<&RangeIndex> {
        self.ranges.as_ref()
    }

    pub fn key_starts(&self) -> Option<&[u32]> {
        self.starts.as_deref()
    }

    pub fn rows(&self) -> &Batch {
        &self.rows
    }

    /// Adds the row of NULLs, whose number is [`JoinTable::len`].
    pub fn add_null_row(&mut self) -> Result<()> {
        let extended = |column: &Vector| {
            let null = new_null_array(&column.data_type(), 1);
            let null = match column {
                Vector::Coded(_) => Vector::Coded(Coded { codes: vec![0].into(), values: null }),
                _ => Vector::Flat(null),
            };
            Vector::concat(&[column, &null])
        };
        self.rows = Batch::new(self.rows.columns.iter().map(extended).collect::<Result<_>>()?, self.len + 1);
        Ok(())
    }

    pub fn len(&self) -> usize {
        self.len
    }

    pub fn has_unique_keys(&self) -> bool {
        self.starts.is_none()
    }

    pub fn rows_per_key(&self) -> usize {
        self.starts.as_ref().map_or(1, |starts| self.len / (starts.len() - 1).max(1))
    }

    pub fn bytes(&self) -> usize {
        let index = match &self.index {
            Index::Always(_) => 0,
            Index::Dense(keys) => keys.bytes(),
            Index::Hashed(keys) => keys.bytes(),
        };
        let index = index + self.ranges.as_ref().map_or(0, RangeIndex::bytes);
        index + self.starts.as_ref().map_or(0, |starts| size_of_val(&starts[..])) + self.rows.bytes()
    }

    /// The id of each row's key, or [`ABSENT`].
    pub fn find(&self, keys: &Batch, caches: &mut KeyCaches) -> Result<Vec<u32>> {
        match &self.index {
            Index::Always(id) => Ok(vec![*id; keys.rows]),
            Index::Dense(dense) => Ok(Ordinals::of(&keys.columns[0]).map_or(Vec::new(), |keys| dense.find(&keys))),
            Index::Hashed(table) => table.find(&keys.columns, caches),
        }
    }

    #[inline]
    pub fn rows_of(&self, id: u32) -> Range<u32> {
        match &self.starts {
            Some(starts) => starts[id as usize]..starts[id as usize + 1],
            None => id..id + 1,
        }
    }

    /// A column at `rows`. Strings are not moved: the table serves as their dictionary.
    pub fn fetch(&self, column: usize, rows: &ScalarBuffer<u32>) -> Result<Vector> {
        match &self.rows.columns[column] {
            only if self.rows.rows == 1 => Ok(Vector::Constant { value: only.to_array()?, rows: rows.len() }),
            Vector::Flat(values) if is_bytes(values.data_type()) => {
                Ok(Vector::Coded(Coded { codes: rows.clone(), values: values.clone() }))
            }
            other => other.take(rows),
        }
    }
}

impl Index {
    /// An index, the id of each row and the number of ids.
    fn new(keys: Batch) -> Result<(Index, Vec<u32>, usize)> {
        Ok(match &keys.columns[..] {
            _ if keys.rows == 0 => (Index::Always(ABSENT), Vec::new(), 0),
            [] => (Index::Always(0), vec![0; keys.rows], 1),
            [only]
                if let Some(values) = Ordinals::of(only).filter(|values| values.nulls.is_none())
                    && let Some(dense) = DenseKeys::new(&values) =>
            {
                let (ids, distinct) = (dense.find(&values), dense.len());
                (Index::Dense(dense), ids, distinct)
            }
            columns => {
                let (table, ids) = KeyTable::build(columns)?;
                let distinct = table.len();
                (Index::Hashed(table), ids, distinct)
            }
        })
    }
}
