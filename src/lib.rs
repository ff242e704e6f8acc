//! Spark's SQL and DataFrames in one native library.
//!
//! A [`Session`] reads files and runs SQL, and both give a [`DataFrame`]. [`dsl`] has the functions of columns, and
//! [`extend`] adds functions, tables and optimizer rules of one's own.
//!
//! ```
//! use zeolite::dsl::{avg, col};
//!
//! let session = zeolite::Session::new();
//! let flights = session.read().parquet("data/flights.parquet")?;
//! let delays = flights.filter(col("month").eq(7))?.group_by(["origin"]).agg([avg("dep_delay").alias("delay")])?;
//! delays.create_temp_view("delays")?;
//! session.sql("SELECT origin, round(delay, 1) AS minutes FROM delays ORDER BY delay DESC")?.show()?;
//! # Ok::<(), zeolite::Error>(())
//! ```

#![warn(missing_docs)]

// Each module imports only from those before it.
mod error;

mod types;

mod config;

mod options;

mod runtime;

#[allow(missing_docs, reason = "`extend` lends one of its enums, whose names say it all")]
mod vector;

mod functions;

#[allow(missing_docs, reason = "`extend::rules` lends its types as they are")]
mod plan;

mod eval;

mod sql;

mod formats;

mod catalog;

mod analyzer;

#[allow(missing_docs, reason = "`extend::rules` lends its types as they are")]
mod optimizer;

mod physical;

mod exec;

mod cluster;

mod streaming;

mod api;

pub mod dataset;

#[cfg(feature = "cli")]
pub mod cli;

pub use api::{
    Batches, Column, DataFrame, DataFrameNaFunctions, DataFrameReader, DataFrameWriter, DataStreamReader,
    DataStreamWriter, Format, FunctionInfo, GroupedData, Operand, Printer, Session, StreamingQuery, Window,
    builtin_functions, dsl, extend,
};
pub use arrow;
pub use dataset::Dataset;
pub use error::{Error, Result, Span};
pub use formats::SaveMode;
pub use plan::unresolved::{ExplainFormat, ExplainMode, JoinKind};
pub use runtime::Cancellation;
pub use sql::{Lexeme, Script};
pub use streaming::{Clock, OutputMode, StreamingQueryProgress, Trigger};
pub use types::{Field, IntervalField, Scalar, Type};
