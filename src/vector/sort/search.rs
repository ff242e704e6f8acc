//! Finding the place of each row among a few sorted ones.

use arrow::compute::SortOptions;

use super::digits::{Cursor, Key};
use crate::error::Result;
use crate::vector::Vector;

/// The first `bounds` of so many rows are in order. For each of the others: how many bounds it does not sort before.
pub fn count_bounds(keys: &[(Vector, SortOptions)], bounds: usize, rows: usize) -> Result<Vec<u32>> {
    let (keys, mut counts) = (Key::all(keys)?, vec![bounds as u32; rows - bounds]);
    let numbers: Vec<u32> = (0..rows as u32).collect();
    // Some bounds, and the rows that tie with them on all digits before a cursor.
    let mut pending = vec![(0..bounds, numbers[bounds..].to_vec(), Cursor::default())];
    let (mut limits, mut digits) = (Vec::new(), Vec::new());
    while let Some((among, rows, at)) = pending.pop() {
        let Some(key) = keys.get(at.key) else { continue };
        limits.resize(among.len(), 0);
        digits.resize(rows.len(), 0);
        key.digits(&numbers[among.clone()], at.depth, &mut limits);
        let span = key.digits(&rows, at.depth, &mut digits);
        if span.low == span.high && limits.iter().all(|&limit| limit == span.low) {
            pending.push((among, rows, at.next(span.goes_on)));
            continue;
        }
        let mut ties = vec![Vec::new(); limits.len()];
        for (&row, &digit) in rows.iter().zip(&digits) {
            let passed = limits.partition_point(|&limit| limit <= digit);
            counts[row as usize - bounds] = (among.start + passed) as u32;
            if limits.get(passed.wrapping_sub(1)) == Some(&digit) {
                ties[passed - 1].push(row);
            }
        }
        for (last, rows) in ties.into_iter().enumerate().filter(|(_, rows)| !rows.is_empty()) {
            let first = limits.partition_point(|&limit| limit < limits[last]);
            pending.push((among.start + first..among.start + last + 1, rows, at.next(key.goes_on(limits[last]))));
        }
    }
    Ok(counts)
}
