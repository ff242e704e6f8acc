//! JSON, CSV and VARIANT. The scans and writers of files use the same conversions.

mod column;
pub mod csv;
mod formats;
pub mod json;
mod options;
mod printers;
mod records;
mod schema;
mod unsupported;
pub mod variant;

pub use formats::Formats;
pub(super) use printers::as_stored;

pub const FAMILY: super::Family =
    &[json::FUNCTIONS, csv::FUNCTIONS, variant::FUNCTIONS, variant::EDITS, unsupported::FUNCTIONS];
