//! The collections functions.

pub const FAMILY: super::Family = &[];
