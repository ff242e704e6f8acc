//! Window specifications for DataFrames.

use super::Column;
use super::column::{columns, exprs, sort_keys};
use crate::error::Result;
use crate::plan::unresolved::{Expr, Frame, FrameBound, WindowSpec};

/// The rows that a function sees beside each row, for [`Column::over`].
///
/// ```
/// use zeolite::Window;
/// use zeolite::dsl::{col, sum};
///
/// let last_three = Window::new().order_by(["id"]).rows_between(-2, Window::CURRENT_ROW);
/// let sums = zeolite::Session::new().range(0..5)?.with_column("total", sum("id").over(&last_three))?;
/// assert_eq!(sums.filter(col("total").eq(2 + 3 + 4))?.count()?, 1);
/// # Ok::<(), zeolite::Error>(())
/// ```
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct Window {
    partition: Vec<Column>,
    order: Vec<Column>,
    frame: Option<Frame>,
}

impl Window {
    /// The bound at the first row of the partition.
    pub const UNBOUNDED_PRECEDING: i64 = i64::MIN;
    /// The bound at the row itself.
    pub const CURRENT_ROW: i64 = 0;
    /// The bound at the last row of the partition.
    pub const UNBOUNDED_FOLLOWING: i64 = i64::MAX;

    /// The window of all rows.
    pub fn new() -> Window {
        Window::default()
    }

    /// Keeps to the rows that have the same keys.
    pub fn partition_by(self, keys: impl IntoIterator<Item = impl Into<Column>>) -> Window {
        Window { partition: columns(keys), ..self }
    }

    /// Orders the rows. Unless a frame is given, the window then ends at the last row that ties with the current one.
    pub fn order_by(self, keys: impl IntoIterator<Item = impl Into<Column>>) -> Window {
        Window { order: columns(keys), ..self }
    }

    /// Keeps to the rows from `start` to `end` places after the current one; a negative number counts back.
    pub fn rows_between(self, start: i64, end: i64) -> Window {
        Window { frame: Some(Frame { is_range: false, start: bound(start), end: bound(end) }), ..self }
    }

    /// Keeps to the rows whose sort key is from `start` to `end` more than the current row's.
    pub fn range_between(self, start: i64, end: i64) -> Window {
        Window { frame: Some(Frame { is_range: true, start: bound(start), end: bound(end) }), ..self }
    }

    pub(super) fn height(&self) -> usize {
        self.partition.iter().chain(&self.order).map(Column::height).max().unwrap_or(0)
    }

    pub(super) fn to_spec(&self) -> Result<WindowSpec> {
        let Window { partition, order, frame } = self.clone();
        Ok(WindowSpec { name: None, partition: exprs(partition)?, order: sort_keys(order)?, frame })
    }
}

fn bound(offset: i64) -> FrameBound {
    let distance = || i32::try_from(offset.abs()).map_or_else(|_| Expr::literal(offset.abs()), Expr::literal);
    match offset {
        Window::UNBOUNDED_PRECEDING => FrameBound::UnboundedPreceding,
        Window::UNBOUNDED_FOLLOWING => FrameBound::UnboundedFollowing,
        Window::CURRENT_ROW => FrameBound::CurrentRow,
        _ if offset < 0 => FrameBound::Preceding(distance()),
        _ => FrameBound::Following(distance()),
    }
}
