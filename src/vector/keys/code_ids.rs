//! Remembering the id of each combination of codes, for keys whose columns all come with short dictionaries.

use arrow::array::ArrayRef;
use arrow::buffer::ScalarBuffer;

use super::ABSENT;
use crate::vector::{Coded, Vector, same_array, simd};

const MAX_COMBINATIONS: usize = 1 << 17;

/// Dictionaries must have served a row for every so many combinations before a table for them is worth filling.
const COMBINATIONS_PER_ROW: usize = 8;

#[derive(Default)]
pub struct CodeIds {
    dictionaries: Vec<ArrayRef>,
    rows_seen: usize,
    /// [`ABSENT`] for a combination that these dictionaries have not brought yet.
    pub ids: Vec<u32>,
}

impl CodeIds {
    /// The position of each row in [`CodeIds::ids`], if the columns suit.
    pub fn positions(&mut self, columns: &[Vector]) -> Option<ScalarBuffer<u32>> {
        let columns: Vec<&Coded> = columns.iter().map(Vector::as_coded).collect::<Option<_>>()?;
        let combinations = columns.iter().try_fold(1, |count: usize, column| {
            count.checked_mul(column.values.len()).filter(|&count| count <= MAX_COMBINATIONS)
        })?;
        if self.dictionaries.is_empty()
            || !columns.iter().zip(&self.dictionaries).all(|(a, b)| same_array(&a.values, b))
        {
            self.dictionaries = columns.iter().map(|column| column.values.clone()).collect();
            self.rows_seen = 0;
            self.ids.clear();
        }
        self.rows_seen += columns[0].codes.len();
        if self.rows_seen * COMBINATIONS_PER_ROW < combinations {
            return None;
        }
        self.ids.resize(combinations, ABSENT);
        Some(columns[1..].iter().fold(columns[0].codes.clone(), |positions, column| {
            let (entries, mut combined) = (column.values.len() as u32, vec![0; positions.len()]);
            simd(
                #[inline(always)]
                || {
                    for (combined, (position, code)) in combined.iter_mut().zip(positions.iter().zip(&column.codes[..]))
                    {
                        *combined = position * entries + code;
                    }
                },
            );
            combined.into()
        }))
    }
}
