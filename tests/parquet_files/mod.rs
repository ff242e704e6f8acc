//! Parquet scans and writes, checked against the `parquet` crate on seeded data.

mod damage;
mod data;
mod scans;
mod schemas;
mod summaries;
mod writes;
