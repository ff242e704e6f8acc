//! Window functions over sorted partitions.

use crate::error::{Error, Result};
use crate::plan::{ColumnId, SortKey, WindowCall};
use crate::vector::{Batch, Vector};

/// A column for each function, over `rows`, which are whole partitions in sorted order.
pub fn compute(
    _functions: &[WindowCall],
    _order: &[SortKey],
    _layout: &[ColumnId],
    _rows: &Batch,
    _partition_starts: &[u32],
    _peer_starts: &[u32],
) -> Result<Vec<Vector>> {
    Err(Error::unsupported("a window function"))
}
