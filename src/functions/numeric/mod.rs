//! The numeric functions.

pub const FAMILY: super::Family = &[];
