//! Reading, running and printing streams.

mod query;
mod reader;
mod sinks;
mod writer;

use std::io::Write;
use std::time::Duration;

use query::Prepared;
pub use query::{StreamingQuery, start_query};
pub use reader::DataStreamReader;
use sinks::ConsoleSink;
pub use writer::DataStreamWriter;

use super::snapshot::Snapshot;
use super::{DataFrame, Printer};
use crate::analyzer::Unbounded;
use crate::error::Result;
use crate::plan::{Plan, Query, Tree};
use crate::streaming::{Job, Schedule};

impl Printer {
    /// Runs a stream in the first of the append, update and complete modes that it allows, and writes each batch, until
    /// the session is interrupted or a LIMIT is reached. Gives the number of rows.
    pub fn print_stream(&self, frame: &DataFrame, out: &mut dyn Write) -> Result<u64> {
        let mut sink = ConsoleSink::new(frame.session(), self.clone(), out)?;
        let running = frame.session().start_statement(Duration::ZERO);
        Prepared::new(frame, None, running)?.run(Schedule::default(), &mut sink)?;
        Ok(sink.rows)
    }
}

impl Snapshot {
    /// The physical plan of a batch, if the query reads a stream.
    pub(super) fn stream_tree(&self, query: &Query) -> Result<Option<Tree>> {
        let tree = || Job::plan_in_any_mode(query.clone(), self.stream_engine(Default::default()))?.tree();
        reads_stream(&query.plan).then(tree).transpose()
    }
}

fn reads_stream(plan: &Plan) -> bool {
    let is_in_subquery = |expr: &crate::plan::Expr| {
        expr.any(&mut |expr| matches!(expr, crate::plan::Expr::Subquery(subquery) if reads_stream(&subquery.plan)))
    };
    matches!(plan, Plan::Scan(scan) if Unbounded::of(scan).is_some())
        || plan.inputs().into_iter().any(reads_stream)
        || plan.exprs().into_iter().any(is_in_subquery)
}
