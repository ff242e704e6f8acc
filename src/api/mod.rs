//! What programs use: sessions, DataFrames and columns, and the running of statements.

mod batches;
mod cache;
mod column;
mod commands;
mod conversions;
mod dataset;
pub mod dsl;
mod execution;
mod explain;
pub mod extend;
mod frame;
mod manual;
mod print;
mod reader;
mod records;
mod session;
mod settings;
pub(crate) mod shape;
mod snapshot;
mod stack;
mod stream;
mod window;
mod writer;

pub use batches::Batches;
pub use column::{Column, Operand};
pub use frame::{DataFrame, DataFrameNaFunctions, GroupedData};
pub use manual::{FunctionInfo, builtin_functions};
pub use print::{Format, Printer};
pub use reader::DataFrameReader;
pub use session::Session;
pub(crate) use stream::start_query;
pub use stream::{DataStreamReader, DataStreamWriter, StreamingQuery};
pub use window::Window;
pub use writer::DataFrameWriter;
