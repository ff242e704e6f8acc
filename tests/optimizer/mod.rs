//! The optimizer: what each rule does and declines to do, random queries, and very large ones.

mod generated;
mod generator;
mod keys;
mod limits;
mod narrowing;
mod rules;

use std::fs::File;
use std::path::Path;

use parquet::arrow::ArrowWriter;
use zeolite::DataFrame;

const EXCLUDED_RULES: &str = "zeolite.optimizer.excludedRules";

/// Writes a frame that has rows to a Parquet file.
fn write_parquet(frame: &DataFrame, path: &Path) {
    let batches = frame.collect().unwrap();
    let mut writer = ArrowWriter::try_new(File::create(path).unwrap(), batches[0].schema(), None).unwrap();
    batches.iter().for_each(|batch| writer.write(batch).unwrap());
    writer.close().unwrap();
}
