//! Queries on a cluster in this process. `ray/` has the tests on a real one, and `slt` runs its files on this one too.

mod answers;
mod failures;
mod files;
mod in_process;
mod stages;

use std::sync::Arc;

pub use in_process::InProcess;
use zeolite::Session;

use crate::common;

/// A session on three slots, for which 100 rows are worth a task.
fn session() -> (Session, Arc<InProcess>) {
    on(InProcess::new(3, 100))
}

fn on(cluster: InProcess) -> (Session, Arc<InProcess>) {
    let session = common::session();
    let cluster = cluster.serve(&session);
    (session, cluster)
}

fn rows(session: &Session, sql: &str) -> Vec<String> {
    common::rows(session, sql).unwrap_or_else(|error| panic!("{sql}\n{error}"))
}

/// The stages of a query as they ran.
fn analyzed(session: &Session, sql: &str) -> String {
    rows(session, &format!("EXPLAIN ANALYZE {sql}")).join("\n").replace("\\n", "\n")
}

/// One metric of each stage, from the first stage on.
fn metric(stages: &str, name: &str) -> Vec<usize> {
    let values = regex::Regex::new(&format!(r"Stage \d+ -> .*\b{name}=(\d+)")).unwrap();
    let values: Vec<usize> = values.captures_iter(stages).map(|found| found[1].parse().unwrap()).collect();
    values.into_iter().rev().collect()
}
