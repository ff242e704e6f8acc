//! Spark's SQL and DataFrames in one native library.

#![warn(missing_docs)]
#![allow(dead_code, unused_imports, unused_macros)]

// Each module imports only from those before it.
mod error;

mod types;

mod config;

mod runtime;

#[allow(missing_docs, reason = "`extend` lends one of its enums, whose names say it all")]
mod vector;

mod functions;

mod plan;

mod eval;

mod sql;

mod formats;

mod catalog;

mod analyzer;

mod optimizer;

mod physical;

mod exec;

mod api;

#[cfg(feature = "cli")]
pub mod cli;

pub use api::{
    Batches, Column, DataFrame, DataFrameNaFunctions, DataFrameReader, DataFrameWriter, Format, FunctionInfo,
    GroupedData, Operand, Printer, Session, Window, builtin_functions, dsl, extend,
};
pub use arrow;
pub use error::{Error, Result, Span};
pub use formats::SaveMode;
pub use plan::unresolved::{ExplainFormat, ExplainMode, JoinKind};
pub use runtime::Cancellation;
pub use sql::{Lexeme, Script};
pub use types::{Field, IntervalField, Scalar, Type};
