//! Conditional functions, the function forms of operators, and functions about the session or the query.

mod choice;
mod extremes;
mod miscellaneous;
mod operators;
mod time_windows;

pub use miscellaneous::{not_null, with_value};

pub const FAMILY: super::Family =
    &[choice::FUNCTIONS, operators::FUNCTIONS, extremes::FUNCTIONS, miscellaneous::FUNCTIONS, time_windows::FUNCTIONS];
