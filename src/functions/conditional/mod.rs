//! Conditional functions, the function forms of operators, and functions about the session or the query.

mod choice;
mod extremes;
mod miscellaneous;
mod operators;
mod sorted_maps;
mod time_windows;

pub use miscellaneous::{not_null, with_value};
pub use sorted_maps::sort_maps;
pub use time_windows::fixed_microseconds;

pub const FAMILY: super::Family =
    &[choice::FUNCTIONS, operators::FUNCTIONS, extremes::FUNCTIONS, miscellaneous::FUNCTIONS, time_windows::FUNCTIONS];
