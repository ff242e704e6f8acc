//! Functions that exist only over a window.

use crate::types::Type;

pub const FAMILY: super::Family = &[];

/// A window function bound to its argument types.
#[derive(Clone, Debug)]
pub struct WindowKernel {
    pub ty: Type,
    /// The window must have an ORDER BY.
    pub needs_order: bool,
    /// The function reads the frame, as `nth_value` does. One that does not refuses a frame other than its own.
    pub uses_frame: bool,
    /// The result counts rows from the start of the partition, so a filter `result <= n` needs only its first rows.
    pub is_ranking: bool,
}
