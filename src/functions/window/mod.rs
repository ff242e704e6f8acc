//! Functions that exist only over a window.

mod counter;
mod navigation;
mod ranking;

use std::fmt;
use std::ops::Range;
use std::sync::Arc;

use super::aggregate::Frames;
use crate::error::Result;
use crate::types::Type;
use crate::vector::Vector;

pub const FAMILY: super::Family = &[ranking::FUNCTIONS, navigation::FUNCTIONS, counter::FUNCTIONS];

/// A division of rows into consecutive runs, none of them empty.
#[derive(Clone, Copy)]
pub struct Runs<'a> {
    pub starts: &'a [u32],
    pub rows: usize,
}

impl<'a> Runs<'a> {
    pub fn len(self) -> usize {
        self.starts.len()
    }

    /// One past the last row of each run.
    pub fn ends(self) -> impl Iterator<Item = u32> + 'a {
        self.starts.iter().skip(1).copied().chain([self.rows as u32]).take(self.len())
    }

    pub fn iter(self) -> impl Iterator<Item = Range<u32>> + 'a {
        self.starts.iter().zip(self.ends()).map(|(&start, end)| start..end)
    }

    /// The run of each row.
    pub fn owners(self) -> Vec<u32> {
        let mut owners = vec![0; self.rows];
        self.starts.iter().skip(1).for_each(|&start| owners[start as usize] = 1);
        let mut run = 0;
        for owner in &mut owners {
            run += *owner;
            *owner = run;
        }
        owners
    }

    /// A value for each row, from the run that it is in and its number.
    #[inline]
    pub fn map_rows<T>(self, value: impl Fn(&Range<u32>, u32) -> T) -> Vec<T> {
        let mut values = Vec::with_capacity(self.rows);
        self.iter().for_each(|run| values.extend(run.clone().map(|row| value(&run, row))));
        values
    }
}

/// Whole partitions in sorted order.
pub struct WindowInput<'a> {
    pub args: &'a [Vector],
    pub partitions: Runs<'a>,
    /// The rows that tie in the order, for a kernel that `uses_peers`.
    pub peers: Runs<'a>,
    /// For a kernel that `uses_frame`, which gives a value for each of these and not for each row.
    pub frames: Frames<'a>,
}

/// Rows that tie.
pub struct Ties {
    /// Counted from the start of the partition.
    pub rows: Range<u32>,
    /// Their place among the partition's sets of ties, from 1.
    pub number: u32,
    pub partition_rows: u32,
}

/// Where a row stands in its partition.
pub struct Place {
    pub row: u32,
    pub ties: Ties,
}

type OfPlaces = dyn Fn(&[Place]) -> Vector + Send + Sync;

/// What a row's value depends on. With it, a partition that does not fit in memory is computed in parts.
#[derive(Clone)]
pub enum Reach {
    /// Its place, from which this gives the value.
    Place(Arc<OfPlaces>),
    /// The rows up to so many after it, or before it if that is negative.
    Neighbours { shift: i64, skips_nulls: bool },
    /// It is the first argument in the row of its frame that comes after so many.
    InFrame { skipped: usize, skips_nulls: bool },
}

type Run = dyn Fn(&WindowInput) -> Result<Vector> + Send + Sync;

/// A window function bound to its argument types.
#[derive(Clone)]
pub struct WindowKernel {
    pub ty: Type,
    /// The window must have an ORDER BY.
    pub needs_order: bool,
    /// The function reads the frame, as `nth_value` does. One that does not refuses a frame other than its own.
    pub uses_frame: bool,
    /// The result depends on which rows tie.
    pub uses_peers: bool,
    /// The result counts rows from the start of the partition, so a filter `result <= n` needs only its first rows.
    pub is_ranking: bool,
    pub reach: Reach,
    run: Arc<Run>,
}

impl WindowKernel {
    fn new(
        ty: Type,
        reach: Reach,
        run: impl Fn(&WindowInput) -> Result<Vector> + Send + Sync + 'static,
    ) -> WindowKernel {
        let run = Arc::new(run);
        WindowKernel { ty, needs_order: true, uses_frame: false, uses_peers: false, is_ranking: false, reach, run }
    }

    pub fn apply(&self, input: &WindowInput) -> Result<Vector> {
        (self.run)(input)
    }
}

impl fmt::Debug for WindowKernel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "WindowKernel({})", self.ty)
    }
}
