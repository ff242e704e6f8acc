//! The conditional functions.

pub const FAMILY: super::Family = &[];
