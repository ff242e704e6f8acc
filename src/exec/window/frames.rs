//! Finding the rows of each frame.

use std::cmp::Ordering;

use arrow::buffer::NullBuffer;

use super::compute::Window;
use crate::error::{Error, Result};
use crate::functions::aggregate::Frames;
use crate::functions::window::Runs;
use crate::plan::{Expr, Frame, FrameBound};
use crate::vector::{Ordinals, Vector, comparator};

/// The rows that are sure to have the same frame, so that a function is computed once for all of them.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Unit {
    Row,
    Peers,
    Partition,
}

impl Unit {
    pub fn of(frame: &Frame) -> Unit {
        let of_bound = |bound: &FrameBound| match bound {
            FrameBound::Rows(_) => Unit::Row,
            FrameBound::Peers | FrameBound::Range { .. } => Unit::Peers,
            FrameBound::Unbounded => Unit::Partition,
        };
        of_bound(&frame.start).min(of_bound(&frame.end))
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Side {
    Start,
    End,
}

/// A frame for each unit.
pub struct FrameSet {
    pub unit: Unit,
    /// The frame of each row. Empty if the unit is a row.
    pub owners: Vec<u32>,
    starts: Vec<u32>,
    ends: Vec<u32>,
}

impl FrameSet {
    pub(super) fn new(frame: &Frame, window: &Window) -> Result<FrameSet> {
        let unit = Unit::of(frame);
        let starts = window.bounds(&frame.start, Side::Start, unit)?;
        let mut ends = window.bounds(&frame.end, Side::End, unit)?;
        ends.iter_mut().zip(&starts).for_each(|(end, &start)| *end = start.max(*end));
        let owners = match unit {
            Unit::Peers if window.peers.len() < window.rows.rows => window.peers.owners(),
            Unit::Partition => window.partitions.owners(),
            _ => Vec::new(),
        };
        Ok(FrameSet { unit, owners, starts, ends })
    }

    pub fn frames(&self) -> Frames<'_> {
        Frames { starts: &self.starts, ends: &self.ends }
    }

    /// From a value for each frame to one for each row.
    pub fn spread(&self, values: Vector) -> Result<Vector> {
        match values.len() {
            _ if self.owners.is_empty() => Ok(values),
            1 => Ok(Vector::Constant { value: values.to_array()?, rows: self.owners.len() }),
            _ => values.take(&self.owners),
        }
    }
}

impl Window<'_> {
    /// The first row of each frame, or one past its last.
    fn bounds(&self, bound: &FrameBound, side: Side, unit: Unit) -> Result<Vec<u32>> {
        let edges = |runs: Runs| if side == Side::Start { runs.starts.to_vec() } else { runs.ends().collect() };
        Ok(match (bound, unit) {
            (FrameBound::Unbounded, Unit::Partition) => edges(self.partitions),
            (FrameBound::Unbounded, Unit::Row) => {
                self.partitions.map_rows(|rows, _| if side == Side::Start { rows.start } else { rows.end })
            }
            (FrameBound::Unbounded, Unit::Peers) => {
                self.map_peers(|partition, _| if side == Side::Start { partition.start } else { partition.end })
            }
            (&FrameBound::Rows(offset), _) => {
                let offset = offset.clamp(-1 << 32, 1 << 32) + i64::from(side == Side::End);
                let clamped =
                    |row: u32, low: u32, high: u32| (i64::from(row) + offset).max(low.into()).min(high.into());
                self.partitions.map_rows(|rows, row| clamped(row, rows.start, rows.end) as u32)
            }
            (FrameBound::Peers, Unit::Peers) => edges(self.peers),
            (FrameBound::Range { key, limit }, Unit::Peers) => self.range_bounds(key, limit, side)?,
            _ => return Err(Error::internal("a window frame mixes ROWS and RANGE")),
        })
    }

    /// A value for each run of peers, from its partition and its first row.
    #[inline]
    fn map_peers(&self, mut value: impl FnMut(&std::ops::Range<u32>, u32) -> u32) -> Vec<u32> {
        let (mut partitions, mut partition) = (self.partitions.iter(), 0..0);
        let of_peers = |&first: &u32| {
            if first == partition.end {
                partition = partitions.next().unwrap_or_default();
            }
            value(&partition, first)
        };
        self.peers.starts.iter().map(of_peers).collect()
    }

    fn range_bounds(&self, key: &Expr, limit: &Expr, side: Side) -> Result<Vec<u32>> {
        let columns = self.evaluate([key, limit], self.rows)?;
        let (keys, limits) = (&columns[0], &columns[1]);
        let nulls = [keys.nulls(), limits.nulls()];
        if let (Some(keys), Some(limits)) = (Ordinals::of(keys), Ordinals::of(limits)) {
            let (keys, limits) = (&keys.values[..], &limits.values[..]);
            return self.advance(side, nulls, |key, limit| keys[key].cmp(&limits[limit]));
        }
        self.advance(side, nulls, comparator(&keys.to_array()?, &limits.to_array()?)?)
    }

    /// Moves a cursor past the keys that sort before each limit and, for the end of a frame, past those that equal it.
    fn advance(
        &self,
        side: Side,
        nulls: [Option<NullBuffer>; 2],
        key_to_limit: impl Fn(usize, usize) -> Ordering,
    ) -> Result<Vec<u32>> {
        let [order] = self.order else { return Err(Error::internal("a RANGE offset needs exactly one sort key")) };
        let is_null = |column: usize, row: usize| nulls[column].as_ref().is_some_and(|nulls| nulls.is_null(row));
        let compare = |key: usize, limit: usize| match (is_null(0, key), is_null(1, limit)) {
            (false, false) if order.descending => key_to_limit(key, limit).reverse(),
            (false, false) => key_to_limit(key, limit),
            (key, limit) if order.nulls_first => limit.cmp(&key),
            (key, limit) => key.cmp(&limit),
        };
        let stop = if side == Side::Start { Ordering::Equal } else { Ordering::Greater };
        let mut cursor = 0;
        Ok(self.map_peers(|partition, row| {
            cursor = cursor.max(partition.start);
            while cursor < partition.end && compare(cursor as usize, row as usize) < stop {
                cursor += 1;
            }
            cursor
        }))
    }
}
