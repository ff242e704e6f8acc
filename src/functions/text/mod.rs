//! Values as text.

use arrow::array::ArrayRef;
use jiff::tz::TimeZone;

use crate::types::Type;

/// Spark prints values in two ways, which differ for nested values, binaries and intervals.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Style {
    /// As `CAST(… AS STRING)` does.
    Cast,
    /// As the `spark-sql` shell does.
    Shell,
}

/// Appends the text of a row to a buffer. A NULL row is `NULL`.
pub type Printer<'a> = Box<dyn Fn(usize, &mut String) + 'a>;

/// Picks the way to print `array` once, for all its rows.
pub fn printer<'a>(_array: &'a ArrayRef, ty: &'a Type, _style: Style, _zone: &'a TimeZone) -> Printer<'a> {
    Box::new(move |_, out| out.push_str(&ty.to_string()))
}
