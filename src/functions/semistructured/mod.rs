//! The semistructured functions.

pub const FAMILY: super::Family = &[];
