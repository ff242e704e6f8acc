//! The datetime functions.

pub const FAMILY: super::Family = &[];
