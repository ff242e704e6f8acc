//! Tasks that read parts of files, and that write them.

use std::fmt::Write;
use std::fs;
use std::path::Path;

use super::{InProcess, analyzed, metric, on, rows, session};
use crate::common;

/// Checks that a cluster reads what one machine does, and gives the rows of each stage and its tasks.
fn same_rows(sql: &str) -> (Vec<usize>, Vec<usize>) {
    let session = session().0;
    assert!(rows(&session, sql) == rows(&common::session(), sql), "{sql}");
    let stages = analyzed(&session, sql);
    (metric(&stages, "rows"), metric(&stages, "tasks"))
}

fn write(path: &Path, lines: usize, line: impl Fn(usize) -> String) -> String {
    let text = (0..lines).fold(String::new(), |mut text, number| {
        _ = writeln!(text, "{}", line(number));
        text
    });
    fs::write(path, text).unwrap();
    format!("'{}'", path.display())
}

fn write_row_groups(path: &Path, groups: usize, rows: i64) -> String {
    use zeolite::arrow::array::{ArrayRef, Int64Array, RecordBatch};
    let ids: ArrayRef = std::sync::Arc::new(Int64Array::from_iter_values(0..rows));
    let batch = RecordBatch::try_from_iter([("id", ids)]).unwrap();
    let mut writer =
        parquet::arrow::ArrowWriter::try_new(fs::File::create(path).unwrap(), batch.schema(), None).unwrap();
    let share = batch.num_rows() / groups;
    for group in 0..groups {
        writer.write(&batch.slice(group * share, share)).and_then(|()| writer.flush()).unwrap();
    }
    writer.close().unwrap();
    format!("'{}'", path.display())
}

#[test]
fn a_parquet_file_is_split_by_row_groups() {
    let folder = tempfile::tempdir().unwrap();
    let file = write_row_groups(&folder.path().join("ids.parquet"), 9, 9000);
    assert_eq!(same_rows(&format!("SELECT id, input_file_name() FROM {file}")), (vec![9000], vec![3]));
    // Each task has rows, and so a group.
    assert_eq!(same_rows(&format!("SELECT id DIV 9000, count(*) FROM {file} GROUP BY 1")).0, [3, 1]);
}

#[test]
fn a_join_filter_reaches_a_scan_in_another_stage() {
    let folder = tempfile::tempdir().unwrap();
    let file = write_row_groups(&folder.path().join("ids.parquet"), 9, 9000);
    let session = session().0;
    rows(&session, "SET spark.sql.autoBroadcastJoinThreshold = -1");
    let stages = analyzed(&session, &format!("SELECT id FROM {file} JOIN range(0, 9000, 500) USING (id)"));
    assert!(stages.contains("Stage 2 -> join filters"), "{stages}");
    assert_eq!(metric(&stages, "rows"), [18, 18, 18, 18], "{stages}");
}

#[test]
fn text_files_are_split_by_byte_ranges() {
    let folder = tempfile::tempdir().unwrap();
    let csv =
        |line| if line == 0 { "id;day;price".to_owned() } else { format!("{line};{}/01/2020;{line},5", line % 28 + 1) };
    let json = |line| format!(r#"{{"id": {line}, "tags": ["a", "b"]}}"#);
    let files = [
        write(&folder.path().join("a.csv"), 60_001, csv),
        write(&folder.path().join("b.json"), 60_000, json),
        write(&folder.path().join("c.txt"), 60_000, json),
    ];
    for file in files {
        assert_eq!(same_rows(&format!("SELECT * FROM {file}")), (vec![60_000], vec![3]), "{file}");
    }
}

#[test]
fn the_driver_reads_files_of_few_rows_and_few_bytes() {
    let (folder, (session, cluster)) = (tempfile::tempdir().unwrap(), session());
    let file = |name: &str, lines, width| write(&folder.path().join(name), lines, |_| "x".repeat(width));
    let (small, long, wide) = (file("small.txt", 60, 3), file("long.txt", 200, 3), file("wide.txt", 60, 300));
    let both = format!("(FROM {small} UNION ALL FROM {small})");
    for (table, bytes, has_tasks) in [(small, 180, false), (both, 360, true), (long, 600, true), (wide, 18_000, true)] {
        assert_eq!(rows(&session, &format!("SELECT sum(length(value)) FROM {table}")), [bytes.to_string()]);
        assert_eq!(!cluster.take_seen().plans.is_empty(), has_tasks, "{table}");
    }
}

#[test]
fn a_record_of_many_lines_is_never_cut() {
    let folder = tempfile::tempdir().unwrap();
    // The records in the middle of the first hold lines that look like records.
    let text = |line| if (30_000..31_000).contains(&line) { "7,b\n".repeat(500) } else { "a".to_owned() };
    let files = [
        write(&folder.path().join("a.csv"), 60_000, |line| format!("{line},\"{}\"", text(line))),
        write(&folder.path().join("b.json"), 40_000, |line| format!("{{\"id\": {line}, \"inner\":\n{{\"id\": 0}}\n}}")),
    ];
    for file in files {
        same_rows(&format!("SELECT count(*), sum(hash(*)) FROM {file}"));
    }
}

#[test]
fn partitions_are_pruned_before_they_are_shared_out() {
    let folder = tempfile::tempdir().unwrap();
    let table = format!("'{}/t'", folder.path().display());
    rows(
        &common::session(),
        &format!("COPY (SELECT id, id DIV 1000 AS p FROM range(9000)) TO {table} (PARTITION_BY (p))"),
    );
    assert_eq!(same_rows(&format!("SELECT p DIV 9, sum(id) FROM {table} WHERE p < 3 GROUP BY 1")).0, [3, 1]);
    same_rows(&format!("SELECT * FROM {table} WHERE p > 20"));
    same_rows(&format!("SELECT *, input_file_name() FROM {table}"));
}

#[test]
fn a_write_commits_one_attempt_of_each_task() {
    let (session, cluster) = on(InProcess { retries: true, ..InProcess::new(3, 100) });
    let folder = tempfile::tempdir().unwrap();
    let frame = session.sql("SELECT id, id % 2 AS p FROM range(90000)").unwrap();
    frame.write().partition_by(["p"]).parquet(folder.path().join("t")).unwrap();
    assert!(cluster.take_seen().fetched_bytes < 4096);
    assert_eq!(common::files(folder.path(), "parquet").len(), 6);
    assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 1);

    let (table, file) = (folder.path().join("t"), folder.path().join("one.csv"));
    rows(&session, &format!("COPY (SELECT id FROM '{}' ORDER BY id DESC) TO '{}'", table.display(), file.display()));
    let ids = rows(&session, &format!("SELECT id FROM '{}'", file.display()));
    assert!(ids == rows(&common::session(), "SELECT id FROM range(89999, -1, -1)"));
}

#[test]
fn a_write_that_fails_leaves_nothing() {
    let (session, folder) = (session().0, tempfile::tempdir().unwrap());
    let frame = session.sql("SELECT 10 DIV (id - 850) AS n FROM range(900)").unwrap();
    assert_eq!(frame.write().parquet(folder.path().join("t")).unwrap_err().class(), "DIVIDE_BY_ZERO");
    assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 0);
}

#[test]
fn tasks_read_the_tables_of_a_warehouse() {
    let folder = tempfile::tempdir().unwrap();
    let session = zeolite::Session::with_warehouse(folder.path()).unwrap();
    let cluster = InProcess::new(3, 100).serve(&session);
    rows(&session, "CREATE TABLE t AS SELECT id FROM range(900)");
    rows(&session, "INSERT INTO t SELECT id FROM range(900)");
    cluster.take_seen();
    assert_eq!(rows(&session, "SELECT sum(id) FROM t"), ["809100"]);
    assert!(cluster.take_seen().plans.len() > 2);
}
