//! EXPLAIN: the plans of a query, as text.

use std::fmt::Write;

use super::session::ids;
use super::snapshot::Snapshot;
use crate::error::{Error, Result};
use crate::plan::unresolved::{ExplainFormat, ExplainMode, Relation};
use crate::plan::{Query, Tree};
use crate::{optimizer, physical};

impl Snapshot {
    pub fn explain(&self, parsed: &Relation, query: Query, mode: ExplainMode, format: ExplainFormat) -> Result<String> {
        if !matches!(mode, ExplainMode::Simple | ExplainMode::Extended | ExplainMode::Analyze)
            || format != ExplainFormat::Text
        {
            return Err(Error::unsupported("this kind of EXPLAIN"));
        }
        let mut text = String::new();
        let extended = mode == ExplainMode::Extended;
        if extended {
            let columns: Vec<_> = query.output.iter().map(|column| format!("{}: {}", column.name, column.ty)).collect();
            _ = writeln!(text, "== Parsed Logical Plan ==\n{}", parsed.tree());
            _ = writeln!(text, "== Analyzed Logical Plan ==\n{}\n{}", columns.join(", "), query.plan.tree());
        }
        let optimized = self.optimize(query)?;
        if extended {
            _ = writeln!(text, "== Optimized Logical Plan ==\n{}", optimized.plan.tree());
        }
        let plan = physical::plan(&optimized, self.config())?;
        let tree = match mode {
            ExplainMode::Analyze => {
                let cancellation = self.session.start_query();
                crate::exec::analyze(plan, self.context.config.clone(), (*cancellation).clone())?
            }
            _ => plan.tree(),
        };
        _ = write!(text, "== Physical Plan ==\n{tree}");
        Ok(text)
    }
}
