//! One column of a key: how its values become integers, and the integer of each known key.

use arrow::array::{Array, ArrayRef, NullBufferBuilder, UInt32Array, new_null_array};
use arrow::datatypes::DataType;

use super::interner::Interner;
use crate::error::Result;
use crate::vector::gather::take_nulls;
use crate::vector::{Coded, DictionaryCache, Ordinals, Vector, concat, has_ordinals, is_bytes, simd, take_or_null};

pub struct Part {
    layout: DataType,
    /// For a type without ordinals.
    interner: Option<Interner>,
    values: Vec<i64>,
    nulls: NullBufferBuilder,
}

impl Part {
    pub fn new(layout: DataType) -> Part {
        let interner = (!has_ordinals(&layout)).then(Interner::default);
        Part { layout, interner, values: Vec::new(), nulls: NullBufferBuilder::new(0) }
    }

    pub fn len(&self) -> usize {
        self.values.len()
    }

    /// The integers of the first key and the last.
    pub fn ends(&self) -> Option<(i64, i64)> {
        Some((*self.values.first()?, *self.values.last()?))
    }

    pub fn interned(&self) -> usize {
        self.interner.as_ref().map_or(0, Interner::len)
    }

    pub fn bytes(&self) -> usize {
        self.values.capacity() * 8 + self.interner.as_ref().map_or(0, Interner::bytes)
    }

    /// The integers of a column, which starts `rows_left` rows, with new values interned.
    pub fn add_integers(
        &mut self,
        column: &Vector,
        rows_left: usize,
        cache: &mut DictionaryCache<Vec<u32>>,
    ) -> Result<Ordinals> {
        integers(column, cache, |array| self.interner.get_or_insert_default().insert(array, rows_left))
    }

    /// The integers of a column, with one that no key has for a value that is not interned.
    pub fn find_integers(&self, column: &Vector, cache: &mut DictionaryCache<Vec<u32>>) -> Result<Ordinals> {
        integers(column, cache, |array| self.interner.as_ref().map_or(Ok(Vec::new()), |interner| interner.find(array)))
    }

    /// Keeps `rows` of `column` as new keys, of which there are likely to be `expected` in all.
    pub fn append(&mut self, column: &Ordinals, rows: &[u32], expected: usize) {
        let values = &column.values[..];
        if self.len() + rows.len() > self.values.capacity() {
            self.values.reserve(expected.min(16 * (self.len() + rows.len())).saturating_sub(self.len()));
        }
        self.values.extend(rows.iter().map(|&row| values[row as usize]));
        match take_nulls(column.nulls.as_ref(), rows) {
            Some(nulls) => self.nulls.append_buffer(&nulls),
            None => self.nulls.append_n_non_nulls(rows.len()),
        }
    }

    /// If `column` goes on ascending from the last key, keeps its new keys and gives the id of each row.
    pub fn append_ascending(&mut self, column: &Ordinals) -> Option<Vec<u32>> {
        let (values, known) = (&column.values[..], self.values.len());
        let Some(&first) = values.first() else { return Some(Vec::new()) };
        let last = self.values.last().copied();
        let ascends = || {
            simd(
                #[inline(always)]
                || values.iter().zip(&values[1..]).fold(true, |ascends, (a, b)| ascends & (a <= b)),
            )
        };
        if self.interner.is_some() || column.nulls.is_some() || last.is_some_and(|last| last > first) || !ascends() {
            return None;
        }
        self.values.resize(known + values.len(), 0);
        let (keys, mut previous) = (&mut self.values[..], first);
        let mut id = known - usize::from(last == Some(first));
        let mut ids = vec![0; values.len()];
        for (slot, &value) in ids.iter_mut().zip(values) {
            id += usize::from(value != previous);
            (keys[id], previous, *slot) = (value, value, id as u32);
        }
        self.values.truncate(id + 1);
        self.nulls.append_n_non_nulls(id + 1 - known);
        Some(ids)
    }

    pub fn stored(&self) -> Ordinals {
        Ordinals { values: self.values.clone().into(), nulls: self.nulls.finish_cloned() }
    }

    pub fn into_vector(mut self) -> Result<Vector> {
        let nulls = self.nulls.finish();
        let Some(interner) = self.interner else {
            return Ok(Ordinals { values: self.values.into(), nulls }.into_vector(&self.layout));
        };
        let distinct = interner.into_array(&self.layout)?;
        if nulls.is_none() && self.values.iter().copied().eq(0..distinct.len() as i64) {
            return Ok(Vector::Flat(distinct));
        }
        let codes = self.values.iter().map(|&id| id as u32);
        if !is_bytes(&self.layout) || distinct.len() * 8 > codes.len() {
            return Ok(Vector::Flat(take_or_null(&distinct, &UInt32Array::new(codes.collect(), nulls))?));
        }
        let Some(nulls) = nulls else { return Ok(Vector::Coded(Coded { codes: codes.collect(), values: distinct })) };
        let codes = codes.zip(&nulls).map(|(code, valid)| if valid { code } else { distinct.len() as u32 }).collect();
        Ok(Vector::Coded(Coded { codes, values: concat(&[distinct, new_null_array(&self.layout, 1)], &self.layout)? }))
    }
}

/// `number` gives the number of each value of an array, and anything for a NULL.
fn integers(
    column: &Vector,
    cache: &mut DictionaryCache<Vec<u32>>,
    mut number: impl FnMut(&ArrayRef) -> Result<Vec<u32>>,
) -> Result<Ordinals> {
    if let Some(ordinals) = Ordinals::of(column) {
        return Ok(ordinals);
    }
    let values = match column {
        // A failure shows again below.
        Vector::Coded(coded)
            if let Some(numbers) = cache.get(coded, |values| number(values).unwrap_or_default())
                && !numbers.is_empty() =>
        {
            coded.codes.iter().map(|&code| i64::from(numbers[code as usize])).collect()
        }
        Vector::Constant { value, rows } => vec![i64::from(number(value)?[0]); *rows].into(),
        _ => number(&column.to_array()?)?.into_iter().map(i64::from).collect(),
    };
    Ok(Ordinals { values, nulls: column.nulls() })
}
