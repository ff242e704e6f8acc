//! The strings functions.

pub const FAMILY: super::Family = &[];
