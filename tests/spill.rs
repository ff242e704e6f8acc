//! Queries over many times the memory limit. The limit is the process's, so each runs the command.

use std::process::Command;

/// The numbers below this, each with text that makes its row about 60 bytes.
const ROWS: u64 = 40_000;

fn run(sql: &str) -> (String, String) {
    let folder = tempfile::tempdir().unwrap();
    let view = format!(
        "CREATE TEMP VIEW t AS SELECT id, lpad(string(id), 30, '0') AS text, id * 0.5 AS half FROM range({ROWS})"
    );
    let output = Command::new(env!("CARGO_BIN_EXE_zeolite"))
        .args(["--memory-limit", "1MB", "--threads", "2", "--format", "tsv", "--no-header", "--keep-going", "-c"])
        .arg(format!("SET zeolite.batchRows = 256; {view}; {sql}"))
        .env("TMPDIR", folder.path())
        .output()
        .unwrap();
    assert_eq!(folder.path().read_dir().unwrap().count(), 0);
    (String::from_utf8(output.stdout).unwrap(), String::from_utf8(output.stderr).unwrap())
}

fn assert_gives(sql: &str, expected: &[u64]) {
    let expected: Vec<String> = expected.iter().map(u64::to_string).collect();
    assert_eq!(run(sql), (expected.join("\t") + "\n", String::new()));
}

const SUM: u64 = ROWS * (ROWS - 1) / 2;

#[test]
fn an_aggregate_with_a_group_for_each_row() {
    let groups = "SELECT text, count(*) AS n, sum(half) AS total FROM t GROUP BY text";
    assert_gives(&format!("SELECT count(*), max(n), bigint(sum(total) * 2) FROM ({groups})"), &[ROWS, 1, SUM]);
}

#[test]
fn a_join_of_two_large_sides() {
    let join = "t AS a FULL JOIN t AS b ON a.text = b.text AND a.id % 2 = 0";
    assert_gives(&format!("SELECT count(*), sum(a.id), sum(b.id) FROM {join}"), &[ROWS / 2 * 3, SUM, SUM]);
}

#[test]
fn a_join_whose_build_side_is_half_one_key() {
    // All odd rows have the key 1, and so do the two rows of `few` that are odd and below 5.
    let many = "SELECT if(id % 2 = 1, 1, id) AS k, text FROM t";
    let few = "SELECT if(id IN (1, 3), 1, -id - 1) AS k FROM range(200000)";
    let sql = format!("SELECT count(*), count(text) FROM ({few}) AS a LEFT JOIN ({many}) AS b USING (k)");
    assert_gives(&sql, &[200_000 - 2 + ROWS, ROWS]);
}

#[test]
fn a_sort_keeps_ties_in_order() {
    let (lines, errors) = run("SELECT id, text FROM t ORDER BY id % 3 = 0, id % 3 = 0 AND id % 2 = 0");
    let mut ids: Vec<u64> = (0..ROWS).collect();
    ids.sort_by_key(|id| (id % 3 == 0, id % 6 == 0));
    assert_eq!(errors, "");
    assert!(lines.lines().eq(ids.iter().map(|id| format!("{id}\t{id:030}"))));
}

#[test]
fn a_window_with_many_partitions() {
    let steps = "SELECT id - lag(id) OVER (PARTITION BY id % 500 ORDER BY text) AS step FROM t";
    assert_gives(&format!("SELECT min(step), max(step), count(step) FROM ({steps})"), &[500, 500, ROWS - 500]);
}

#[test]
fn what_cannot_spill_names_itself_and_the_session_goes_on() {
    let (rows, errors) = run("SELECT size(collect_list(text)) FROM t; SELECT 7");
    assert_eq!(rows, "7\n");
    assert!(errors.starts_with("error[OUT_OF_MEMORY]: an aggregate") && errors.contains("--memory-limit"), "{errors}");
}
