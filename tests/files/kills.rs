//! Writers are killed at random moments. Each statement writes a generation of 300 rows, and is then acknowledged.

use std::io::{BufRead, BufReader};
use std::process::{Command, Stdio};
use std::time::Duration;

use zeolite::Session;

use super::Scratch;

const KILLS: usize = 20;

/// `statement` has `{rows}` for its query. Unless it `replaces`, generations add up.
fn survives_kills(statement: &str, table: &str, replaces: bool) {
    let (mut scratch, mut random) = (Scratch::new(), fastrand::Rng::with_seed(1));
    scratch.session = Session::with_warehouse(scratch.path("w")).unwrap();
    scratch.rows("CREATE TABLE t (id BIGINT, generation INT, k BIGINT)");
    let write = |generation| {
        statement.replace("{rows}", &format!("SELECT id, {generation} AS generation, id % 5 AS k FROM range(300)"))
    };
    let mut newest = 0;
    for _ in 0..KILLS {
        let script: String =
            (newest + 1..newest + 200).map(|next| format!("{}; SELECT 'done {next}';", write(next))).collect();
        let mut command = Command::new(env!("CARGO_BIN_EXE_zeolite"));
        command.arg("--warehouse").arg(scratch.path("w")).args([
            "--format",
            "tsv",
            "--no-header",
            "-c",
            &scratch.expand(&script),
        ]);
        let mut child = command.stdout(Stdio::piped()).spawn().unwrap();
        let lines = BufReader::new(child.stdout.take().unwrap()).lines();
        let mut done = lines.filter_map(|line| line.unwrap().strip_prefix("done ")?.parse::<usize>().ok());
        let first = done.next().unwrap();
        std::thread::sleep(Duration::from_micros(random.u64(..30_000)));
        child.kill().unwrap();
        child.wait().unwrap();
        let acknowledged = done.last().unwrap_or(first);

        let found = scratch.rows(&format!("SELECT generation, count(*), sum(id) FROM {table} GROUP BY 1 ORDER BY 1"));
        newest = found.last().unwrap().split('|').next().unwrap().parse().unwrap();
        assert!(newest == acknowledged || newest == acknowledged + 1, "{newest} after {acknowledged}");
        let expected = (if replaces { newest } else { 1 }..=newest).map(|generation| format!("{generation}|300|44850"));
        assert_eq!(found, expected.collect::<Vec<_>>());
    }
}

#[test]
fn overwriting_a_file() {
    survives_kills("COPY ({rows}) TO '@t.csv' (MODE overwrite)", "'@t.csv'", true);
}

#[test]
fn overwriting_a_folder() {
    survives_kills("COPY ({rows}) TO '@t' (PARTITION_BY k, MODE overwrite)", "'@t'", true);
}

#[test]
fn appending_to_a_folder() {
    survives_kills("COPY ({rows}) TO '@t' (PARTITION_BY k, MODE append)", "'@t'", false);
}

#[test]
fn inserting() {
    survives_kills("INSERT INTO t {rows}", "t", false);
}

#[test]
fn overwriting_a_table() {
    survives_kills("INSERT OVERWRITE t {rows}", "t", true);
}
