//! What operators cost, in about nanoseconds of one core.

use crate::plan::Column;
use crate::types::Type;

/// A hash table with more entries than this no longer fits a core's cache.
const CACHED_ENTRIES: f64 = 100_000.0;

/// The cost of moving one row of these columns.
pub fn width<'a>(columns: impl IntoIterator<Item = &'a Column>) -> f64 {
    columns.into_iter().map(|column| type_width(&column.ty)).sum()
}

pub fn type_width(ty: &Type) -> f64 {
    if ty.is_string() || ty.is_nested() || *ty == Type::Binary { 3.0 } else { 1.0 }
}

/// From 0 for a table that fits the cache, towards 1 for one in which every access misses it.
fn misses(entries: f64) -> f64 {
    entries / (entries + 10.0 * CACHED_ENTRIES)
}

/// Decompressing a table's pages, which scattered rows all need, and testing its rows.
pub fn scanning(rows: f64, width: f64, filters: usize) -> f64 {
    rows * (1.0 + 1.5 * width + filters as f64)
}

/// Finding the fields of a text file, which takes all of them whichever are read.
pub fn parsing(rows: f64, fields: usize) -> f64 {
    rows * (10.0 + 5.0 * fields as f64)
}

/// Reading the columns of the rows that passed.
pub fn decoding(rows: f64, width: f64) -> f64 {
    rows * width * 2.0
}

pub fn building(rows: f64, width: f64) -> f64 {
    rows * (8.0 + 12.0 * misses(rows) + 2.0 * width)
}

pub fn probing(rows: f64, entries: f64) -> f64 {
    rows * (2.0 + 8.0 * misses(entries))
}

/// Making a join's output, with columns of this width gathered from a table of so many entries.
pub fn joining(rows: f64, width: f64, entries: f64) -> f64 {
    rows * (1.0 + width * (0.5 + 2.0 * misses(entries)))
}

pub fn looping(pairs: f64) -> f64 {
    pairs * 2.0
}

/// Sorting a table, and then searching it for the ranges that so many rows match.
pub fn searching(rows: f64, entries: f64) -> f64 {
    sorting(entries, 0.0) + rows * (5.0 + 2.0 * entries.max(1.0).log2() * (1.0 + misses(entries)))
}

pub fn grouping(rows: f64, groups: f64, key_width: f64, aggregates: usize) -> f64 {
    let columns = 2.0 * key_width + aggregates as f64;
    rows * (1.0 + columns) * (1.0 + 2.0 * misses(groups)) + groups * (10.0 + 2.0 * columns)
}

pub fn sorting(rows: f64, width: f64) -> f64 {
    rows * (40.0 + 4.0 * width)
}

/// Storing rows for several readers, who then cannot have them filtered at their source.
pub fn sharing(rows: f64, width: f64, readers: usize) -> f64 {
    rows * (1.0 + width) * (3.0 + readers as f64)
}
