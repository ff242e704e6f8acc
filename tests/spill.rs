//! Queries over many times the memory limit. The limit is the process's, so each runs the command.

use std::io::Read;
use std::path::Path;
use std::process::{Command, Stdio};

/// The numbers below this, each with text that makes its row about 60 bytes.
const ROWS: u64 = 40_000;

fn command(limit: &str, sql: &str, spill_folder: &Path) -> Command {
    let view = format!(
        "CREATE TEMP VIEW t AS SELECT id, lpad(string(id), 30, '0') AS text, id * 0.5 AS half FROM range({ROWS})"
    );
    let mut command = Command::new(env!("CARGO_BIN_EXE_zeolite"));
    command
        .args(["--memory-limit", limit, "--threads", "2", "--format", "tsv", "--no-header", "--keep-going", "-c"])
        .arg(format!("SET zeolite.batchRows = 256; {view}; {sql}"))
        .env("TMPDIR", spill_folder);
    command
}

fn run_under(limit: &str, sql: &str) -> (String, String) {
    let folder = tempfile::tempdir().unwrap();
    let output = command(limit, sql, folder.path()).output().unwrap();
    assert_eq!(folder.path().read_dir().unwrap().count(), 0);
    (String::from_utf8(output.stdout).unwrap(), String::from_utf8(output.stderr).unwrap())
}

/// What a query prints and its errors, after making sure that it needs the disk.
fn run(sql: &str) -> (String, String) {
    let without_disk = command("1MB", sql, "/no/such/folder".as_ref()).output().unwrap();
    assert!(without_disk.stderr.starts_with(b"error[SPILL_FAILED]"), "{sql} does not spill");
    run_under("1MB", sql)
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
fn a_window_over_one_partition() {
    let calls =
        "row_number() OVER w - id AS a, id - lag(id, 700) OVER w AS b, sum(id) OVER w - id * (id + 1) DIV 2 AS c";
    let windows = format!("SELECT {calls} FROM t WINDOW w AS (ORDER BY text)");
    let sql = format!("SELECT min(a), max(a), min(b), max(b), count(b), max(abs(c)) FROM ({windows})");
    assert_gives(&sql, &[1, 1, 700, 700, ROWS - 700, 0]);
}

#[test]
fn windows_on_disk_agree_with_windows_in_memory() {
    let calls = [
        "rank() OVER tied, dense_rank() OVER tied, percent_rank() OVER tied, cume_dist() OVER tied, ntile(7) OVER w",
        "lag(rare, 2, -1) IGNORE NULLS OVER w, lead(rare) IGNORE NULLS OVER w, lead(text, 900, text) OVER w",
        "nth_value(rare, 2) IGNORE NULLS OVER w, counter_diff(rare) OVER w, last(rare, true) OVER w",
        "first(rare, true) OVER (PARTITION BY part ORDER BY id ROWS BETWEEN 1 FOLLOWING AND UNBOUNDED FOLLOWING)",
        "sum(half) FILTER (WHERE id % 3 = 0) OVER tied, count(*) OVER tied, median(id) OVER (PARTITION BY part)",
        "max(text) FILTER (WHERE id < 0) OVER w, avg(id) OVER (ORDER BY rare DESC RANGE 2000 PRECEDING)",
        "min(text) OVER (PARTITION BY part ORDER BY id RANGE BETWEEN 3000 PRECEDING AND 5 PRECEDING)",
        "collect_list(id) OVER (ORDER BY text ROWS BETWEEN 2 PRECEDING AND 1 FOLLOWING)",
    ];
    // One partition has half of the rows, and one sort key half of those.
    let rows = "SELECT *, if(id % 2 = 0, NULL, id % 7) AS part, if(id % 1000 < 2, id, NULL) AS rare FROM t LIMIT 9000";
    let windows =
        "w AS (PARTITION BY part ORDER BY id), tied AS (PARTITION BY part ORDER BY if(id % 4 = 0, 50, id % 99))";
    // Wider rows make more blocks, each of which has to compute every call.
    for calls in calls.chunks(3) {
        let sql = format!("SELECT id, {} FROM ({rows}) WINDOW {windows} ORDER BY id", calls.join(", "));
        let ((expected, _), (found, errors)) = (run_under("1GB", &sql), run_under("300KB", &sql));
        assert_eq!((expected.lines().count(), found.lines().count(), errors.as_str()), (9000, 9000, ""));
        found.lines().zip(expected.lines()).for_each(|(found, expected)| assert_eq!(found, expected));
    }
}

#[test]
fn an_in_whose_subquery_does_not_fit() {
    // The value is NULL in one row, and the subquery has the even rows, with or without a NULL.
    let counts = |item: &str, link: &str| {
        let test = format!("if(id = 1, NULL, text) IN (SELECT {item} FROM t AS s WHERE s.id % 2 = 0 {link})");
        format!("SELECT count_if(x), count_if(NOT x), count_if(x IS NULL) FROM (SELECT {test} AS x FROM t)")
    };
    let (half, with_null) = (ROWS / 2, "if(s.id = 39998, NULL, s.text)");
    assert_gives(&counts("s.text", ""), &[half, half - 1, 1]);
    assert_gives(&counts(with_null, ""), &[half - 1, 0, half + 1]);
    // The NULL bears only on its own fifth of the rows, half of which have no match.
    assert_gives(&counts(with_null, "AND s.id % 5 = t.id % 5"), &[half - 1, half / 5 * 4 - 1, half / 5 + 2]);
    assert_gives(
        "SELECT sum(id) FROM t WHERE nullif(text, '') NOT IN (SELECT nullif(text, '') FROM t WHERE id > 9)",
        &[45],
    );
}

#[test]
fn an_existence_test_with_half_of_both_sides_in_one_key() {
    let (keyed, on) = ("(SELECT if(id % 2 = 0, 0, id) AS k, text FROM t)", "a.k = b.k AND a.text <> b.text");
    let test = format!("EXISTS (SELECT 1 FROM {keyed} AS b WHERE {on})");
    assert_gives(
        &format!("SELECT count_if(x), count(*) FROM (SELECT {test} AS x FROM {keyed} AS a)"),
        &[ROWS / 2, ROWS],
    );
}

#[test]
fn a_sort_with_a_limit_that_keeps_too_many_rows() {
    let last = format!("SELECT * FROM t ORDER BY text DESC LIMIT {}", ROWS - 10);
    assert_gives(&format!("SELECT sum(id), min(int(text)) FROM ({last})"), &[SUM - 45, 10]);
}

#[test]
fn a_table_without_a_warehouse() {
    let filling = "CREATE TABLE c AS SELECT * FROM t; INSERT INTO c VALUES (5, '5', 0); INSERT INTO c SELECT * FROM t";
    assert_gives(&format!("{filling}; SELECT count(*), sum(bigint(text)) FROM c"), &[2 * ROWS + 1, 2 * SUM + 5]);
}

#[test]
fn the_strings_of_a_spilled_join_count_in_the_sort_above_it() {
    // Without the text, the sorted rows would fit.
    let wide = "SELECT id, repeat(text, 20) AS text FROM t WHERE id < 8000";
    let join =
        format!("SELECT /*+ SHUFFLE_HASH(b) */ text FROM range(50000) JOIN ({wide}) AS b USING (id) ORDER BY id");
    let (plan, _) = run_under("3MB", &format!("EXPLAIN ANALYZE {join}"));
    assert!(plan.lines().find(|line| line.contains("Sort")).is_some_and(|sort| sort.contains("spilled")), "{plan}");
}

#[test]
fn a_cached_table_is_computed_once() {
    let cache = "CACHE TABLE c AS SELECT text, uuid() AS u FROM t";
    assert_gives(&format!("{cache}; SELECT count(*) FROM c AS a JOIN c AS b USING (text, u)"), &[ROWS]);
    assert_gives(&format!("{cache}; SELECT sum(bigint(text)) FROM c"), &[SUM]);
}

#[test]
fn strings_inside_nested_values_stay_small_through_exchanges() {
    // Each shuffle lists the buffers of the strings 128 times, unless they are released.
    let mut rows =
        "SELECT id, named_struct('list', array(text), 'map', map(1, text)) AS value FROM t WHERE id < 3000".to_owned();
    for key in ["id + 1", "id + 2", "id + 3"] {
        rows = format!("SELECT id, value FROM ({rows}) QUALIFY count(*) OVER (PARTITION BY {key}) = 1");
    }
    let sql = format!("SELECT sum(bigint(value.list[0]) + bigint(value.map[1])) FROM ({rows})");
    let output = command("64MB", &sql, "/no/such/folder".as_ref()).output().unwrap();
    assert_eq!(String::from_utf8(output.stdout).unwrap(), format!("{}\n", 2999 * 3000));
}

#[test]
fn what_cannot_spill_names_itself_and_the_session_goes_on() {
    let cases = [
        ("collect_list(repeat(text, 9)) AS list FROM t", "an aggregate"),
        ("array(median(id)) AS list FROM range(2000000)", "an aggregate"),
        ("collect_list(text) OVER (ORDER BY id) AS list FROM t", "a window"),
        ("array(lag(repeat(text, 9), 39000) OVER (ORDER BY id)) AS list FROM t", "a window"),
    ];
    for (list, operator) in cases {
        let (rows, errors) = run_under("1MB", &format!("SELECT max(size(list)) FROM (SELECT {list}); SELECT 7"));
        assert_eq!(rows, "7\n", "{list}");
        assert!(
            errors.starts_with(&format!("error[OUT_OF_MEMORY]: {operator}")) && errors.contains("--memory-limit"),
            "{errors}"
        );
    }
}

#[cfg(target_os = "linux")]
#[test]
fn spill_files_are_private_and_gone_after_a_kill() {
    use std::os::unix::fs::MetadataExt;

    let folder = tempfile::tempdir().unwrap();
    let sql = "SET zeolite.threads = 1; CACHE TABLE t; SELECT * FROM t";
    let mut child = command("1MB", sql, folder.path()).stdout(Stdio::piped()).spawn().unwrap();
    // The rest of the rows wait for this reader.
    child.stdout.as_mut().unwrap().read_exact(&mut [0]).unwrap();
    let open = std::fs::read_dir(format!("/proc/{}/fd", child.id())).unwrap().map(|entry| entry.unwrap().path());
    let spilled = open.filter(|link| link.read_link().is_ok_and(|file| file.starts_with(folder.path())));
    let spilled: Vec<_> = spilled.map(|link| link.metadata().unwrap()).collect();
    child.kill().and_then(|()| child.wait()).unwrap();
    assert!(!spilled.is_empty() && spilled.iter().all(|file| file.nlink() == 0 && file.mode() & 0o077 == 0));
    assert_eq!(folder.path().read_dir().unwrap().count(), 0);
}
