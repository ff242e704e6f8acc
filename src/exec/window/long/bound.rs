//! Finding one end of each row's frame.

use std::cmp::Ordering;

use arrow::array::{ArrayRef, DynComparator, make_comparator};
use arrow::compute::SortOptions;

use super::Block;
use super::tape::Tape;
use crate::error::{Error, Result};
use crate::eval::Evaluator;
use crate::plan::{ColumnId, FrameBound, SortKey};
use crate::runtime::SpillFile;
use crate::vector::{Batch, concat, detach, normalize_floats, take};

pub enum Bound {
    Partition,
    Peers,
    Rows(isize),
    Range(Box<Search>),
}

/// Finds where each row's limit falls among the sort keys.
pub struct Search {
    key: Evaluator,
    limit: Evaluator,
    options: SortOptions,
    keys: Tape,
    /// The last key of each block.
    lasts: Vec<ArrayRef>,
}

impl Bound {
    pub fn new(bound: &FrameBound, order: &[SortKey], layout: &[ColumnId]) -> Result<Bound> {
        Ok(match (bound, order) {
            (FrameBound::Unbounded, _) => Bound::Partition,
            (FrameBound::Peers, _) => Bound::Peers,
            (&FrameBound::Rows(offset), _) => Bound::Rows(offset as isize),
            (FrameBound::Range { key, limit }, [order]) => Bound::Range(Box::new(Search {
                key: Evaluator::new([key], layout)?,
                limit: Evaluator::new([limit], layout)?,
                options: SortOptions::new(order.descending, order.nulls_first),
                keys: Tape::default(),
                lasts: Vec::new(),
            })),
            _ => return Err(Error::internal("a RANGE offset needs exactly one sort key")),
        })
    }

    /// Keeps what it will need of the next block.
    pub fn record(&mut self, rows: &Batch, file: &mut SpillFile) -> Result<()> {
        let Bound::Range(search) = self else { return Ok(()) };
        let keys = normalize_floats(&search.key.evaluate(rows)?[0].to_array()?)?;
        search.lasts.push(detach(take(&keys, &[rows.rows as u32 - 1])?)?);
        search.keys.push(Batch::from_arrays([keys], rows.rows), file)
    }

    /// The first row of each frame, or one past its last.
    pub fn find(&self, block: &Block, is_end: bool) -> Result<Vec<usize>> {
        let edge = |run: std::ops::Range<usize>| if is_end { run.end } else { run.start };
        Ok(match self {
            Bound::Partition => block.partitions().map(edge).collect(),
            Bound::Peers => block.peers().map(edge).collect(),
            Bound::Rows(offset) => {
                let shifted =
                    block.places.clone().map(|row| (row + usize::from(is_end)).saturating_add_signed(*offset));
                shifted.zip(block.partitions()).map(|(row, within)| row.clamp(within.start, within.end)).collect()
            }
            Bound::Range(search) => search.find(block, if is_end { Ordering::Greater } else { Ordering::Equal })?,
        })
    }
}

impl Search {
    /// For each row, the first in its partition whose key stands to the row's limit at least as `stop` says.
    fn find(&self, block: &Block, stop: Ordering) -> Result<Vec<usize>> {
        let limits = normalize_floats(&self.limit.evaluate(&block.rows)?[0].to_array()?)?;
        let last_to_limit = make_comparator(&concat(&self.lasts, limits.data_type())?, &limits, self.options)?;
        let (mut loaded, mut key_to_limit): (_, DynComparator) = (0..0, Box::new(|_, _| Ordering::Equal));
        let (mut cursor, mut found) = (0, Vec::with_capacity(limits.len()));
        for (row, partition) in block.partitions().enumerate() {
            cursor = cursor.max(partition.start);
            while cursor < partition.end {
                if !loaded.contains(&cursor) {
                    let (first, last) = (self.keys.block_of(cursor), self.keys.block_of(partition.end - 1));
                    let next = (first..last).find(|&keys| last_to_limit(keys, row) >= stop).unwrap_or(last);
                    key_to_limit =
                        make_comparator(&self.keys.load(next)?.columns[0].to_array()?, &limits, self.options)?;
                    loaded = self.keys.rows_of(next);
                    cursor = cursor.max(loaded.start);
                }
                if key_to_limit(cursor - loaded.start, row) >= stop {
                    break;
                }
                cursor += 1;
            }
            found.push(cursor);
        }
        Ok(found)
    }
}
