//! Runs each `sql-tests/**/*.slt` file in six ways that must give the same answers.
//!
//! `SLT=joins cargo test slt` runs only the files whose path contains `joins`.

use sqllogictest::{DB, DBOutput, DefaultColumnType, Runner, parse_file};
use zeolite::{Error, Session};

use crate::cluster::InProcess;
use crate::common;

struct Database(Session);

impl DB for Database {
    type Error = Error;
    type ColumnType = DefaultColumnType;

    fn run(&mut self, sql: &str) -> Result<DBOutput<DefaultColumnType>, Error> {
        let frame = self.0.sql(sql)?;
        if frame.columns().is_empty() {
            return Ok(DBOutput::StatementComplete(0));
        }
        let value = |value: &str| if value.is_empty() { "(empty)" } else { value }.to_owned();
        let rows = common::lines(&frame)?.iter().map(|line| line.split('\t').map(value).collect()).collect();
        Ok(DBOutput::Rows { types: vec![DefaultColumnType::Any; frame.columns().len()], rows })
    }
}

fn run_files(label: &str, settings: &[(&str, &str)]) {
    run_files_on(label, settings, None);
}

/// With `task_rows`, the queries run on a cluster for which so few rows are worth a task.
fn run_files_on(label: &str, settings: &[(&str, &str)], task_rows: Option<usize>) {
    let filter = std::env::var("SLT").unwrap_or_default();
    let mut files = common::files("sql-tests", "slt");
    files.retain(|path| path.to_string_lossy().contains(&filter));
    assert!(!files.is_empty(), "no file's path contains `{filter}`");
    let mut failures = Vec::new();
    for path in files {
        let mut runner = Runner::new(|| async {
            let session = common::session();
            settings.iter().try_for_each(|(key, value)| session.set(key, value))?;
            if let Some(rows) = task_rows {
                InProcess::new(3, rows).serve(&session);
            }
            Ok(Database(session))
        });
        runner.add_label(label);
        for record in parse_file(&path).unwrap_or_else(|error| panic!("{error}")) {
            failures.extend(runner.run(record).err().map(|error| error.display(false).to_string()));
        }
    }
    assert!(failures.is_empty(), "{} records failed:\n\n{}", failures.len(), failures.join("\n"));
}

#[test]
fn default() {
    run_files("default", &[]);
}

#[test]
fn rules_off() {
    run_files("rules_off", &[("zeolite.optimizer.excludedRules", "*")]);
}

#[test]
fn tiny_batches() {
    run_files("tiny_batches", &[("zeolite.batchRows", "3")]);
}

#[test]
fn one_thread() {
    run_files("one_thread", &[("zeolite.threads", "1")]);
}

#[test]
fn cluster() {
    run_files_on("cluster", &[], Some(3));
}

/// No constant is folded, so every call travels.
#[test]
fn cluster_rules_off() {
    run_files_on("rules_off", &[("zeolite.optimizer.excludedRules", "*")], Some(1));
}
