//! Sort keys of any type as sequences of unsigned digits.

use arrow::array::{Array, BinaryViewArray};
use arrow::compute::SortOptions;

use super::sort_order;
use crate::error::Result;
use crate::vector::views::{bytes_onward, comparable_bytes};
use crate::vector::{Ordinals, Vector, simd};

/// A sort key as a sequence of unsigned digits, most significant first. All NULLs have the same digits.
pub enum Key {
    /// One digit: the value with these bits flipped.
    Number { values: Ordinals, flip: u64 },
    /// Seven bytes to a digit, followed by how many of the seven are there.
    Bytes { values: BinaryViewArray, flip: u64 },
}

/// A digit of one of the keys.
#[derive(Clone, Copy, Default)]
pub struct Cursor {
    pub key: usize,
    /// How many bytes of the key lie before the digit.
    pub depth: usize,
}

impl Cursor {
    /// The digit after this one, for values that have more bytes or have not.
    pub fn next(self, goes_on: bool) -> Cursor {
        if goes_on { Cursor { depth: self.depth + 7, ..self } } else { Cursor { key: self.key + 1, depth: 0 } }
    }
}

impl Key {
    /// A key for each column that varies, and before it one for its NULLs if it has any.
    pub fn all(columns: &[(Vector, SortOptions)]) -> Result<Vec<Key>> {
        let mut keys = Vec::new();
        for (column, options) in columns.iter().filter(|(column, _)| !matches!(column, Vector::Constant { .. })) {
            if let Some(nulls) = column.nulls() {
                let values = Ordinals { values: nulls.iter().map(i64::from).collect(), nulls: None };
                keys.push(Key::number(values, !options.nulls_first));
            }
            keys.push(Key::new(column, options.descending)?);
        }
        Ok(keys)
    }

    /// False unless the rows ascend by this key, and perhaps also then.
    pub fn is_in_order(&self) -> bool {
        matches!(self, Key::Number { values, flip } if values.values.is_sorted_by_key(|&value| value as u64 ^ flip))
    }

    /// Whether the values that have this digit have more.
    pub fn goes_on(&self, digit: u64) -> bool {
        matches!(self, Key::Bytes { flip, .. } if (digit ^ flip) as u8 == 8)
    }

    fn new(column: &Vector, descending: bool) -> Result<Key> {
        if let Some(values) = Ordinals::of(column) {
            return Ok(Key::number(values, descending));
        }
        if let Some(narrow) = column.to_narrow() {
            return Ok(Key::number(Ordinals { values: narrow.values, nulls: narrow.nulls }, descending));
        }
        if let Some(coded) = column.as_coded().filter(|coded| coded.values.len() * 2 < coded.codes.len()) {
            let ranks = ranks(&coded.values.clone().into())?;
            let values = coded.codes.iter().map(|&code| ranks[code as usize]).collect();
            return Ok(Key::number(Ordinals { values, nulls: None }, descending));
        }
        Ok(Key::Bytes { values: comparable_bytes(&column.to_array()?)?, flip: if descending { !0 } else { 0 } })
    }

    fn number(mut values: Ordinals, descending: bool) -> Key {
        // NULLs take a value that is there anyway, so as not to widen the range.
        if let Some(nulls) = values.nulls.take() {
            let (usual, mut all) =
                (nulls.valid_indices().next().map_or(0, |row| values.values[row]), values.values.to_vec());
            (!nulls.inner()).set_indices().for_each(|row| all[row] = usual);
            values.values = all.into();
        }
        Key::Number { values, flip: if descending { i64::MAX as u64 } else { 1 << 63 } }
    }

    /// Writes a digit for each of `rows`, and gives the least, the greatest, and whether a value goes on past it.
    pub fn digits(&self, rows: &[u32], depth: usize, digits: &mut [u64]) -> Span {
        let (mut goes_on, pairs) = (false, digits.iter_mut().zip(rows));
        match self {
            Key::Number { values, flip } => {
                let values = &values.values[..];
                pairs.for_each(|(digit, &row)| *digit = values[row as usize] as u64 ^ flip);
            }
            Key::Bytes { values, flip } => {
                let (views, buffers, nulls) = (values.views(), values.data_buffers(), values.nulls());
                for (digit, &row) in pairs {
                    let (row, is_null) = (row as usize, nulls.is_some_and(|nulls| nulls.is_null(row as usize)));
                    let left = (views[row] as u32 as usize).saturating_sub(depth);
                    let bytes = if is_null { 0 } else { bytes_digit(bytes_onward(views, buffers, row), depth, left) };
                    goes_on |= bytes as u8 == 8;
                    *digit = bytes ^ flip;
                }
            }
        }
        let (low, high) = simd(
            #[inline(always)]
            || digits.iter().fold((u64::MAX, 0), |(low, high), &digit| (low.min(digit), high.max(digit))),
        );
        Span { low, high, goes_on }
    }
}

#[derive(Clone, Copy)]
pub struct Span {
    pub low: u64,
    pub high: u64,
    pub goes_on: bool,
}

impl Span {
    pub fn and(self, other: Span) -> Span {
        Span { low: self.low.min(other.low), high: self.high.max(other.high), goes_on: self.goes_on | other.goes_on }
    }
}

/// The digit of a value that has `left` bytes from `depth` on. Other bytes may follow it in `source`.
#[inline(always)]
fn bytes_digit(source: &[u8], depth: usize, left: usize) -> u64 {
    let rest = source.get(depth..).unwrap_or_default();
    let word = rest.first_chunk().copied().unwrap_or_else(|| {
        std::hint::cold_path();
        std::array::from_fn(|at| rest.get(at).copied().unwrap_or(0))
    });
    u64::from_be_bytes(word) & !(u64::MAX >> (8 * left.min(7))) | left.min(8) as u64
}

/// For each value, how many distinct ones are smaller. All NULLs have the same rank.
fn ranks(values: &Vector) -> Result<Vec<i64>> {
    let order = sort_order(&[(values.clone(), SortOptions::default())], values.len())?;
    let bytes = comparable_bytes(&values.to_array()?)?;
    let value = |row: u32| bytes.is_valid(row as usize).then(|| bytes.value(row as usize));
    let mut ranks = vec![0; order.len()];
    for (rank, ties) in (0..).zip(order.chunk_by(|&a, &b| value(a) == value(b))) {
        ties.iter().for_each(|&row| ranks[row as usize] = rank);
    }
    Ok(ranks)
}
