//! What EXPLAIN ANALYZE measures, and the progress of a running query.

use std::fs::File;
use std::process::Command;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use parquet::arrow::ArrowWriter;
use parquet::file::properties::WriterProperties;
use serde_json::Value;
use tempfile::TempDir;
use zeolite::arrow::array::{ArrayRef, Int64Array, RecordBatch};
use zeolite::{Result, Session};

use crate::common::{rows, session};

/// A session with the table `t`: four partitions, `part`, each a file of ten row groups of a hundred rows. `n` counts
/// through them from 0.
fn partitioned() -> (Session, TempDir) {
    let (session, folder) = (session(), TempDir::new().unwrap());
    for part in 0..4 {
        let path = folder.path().join(format!("t/part={part}"));
        std::fs::create_dir_all(&path).unwrap();
        let numbers: ArrayRef = Arc::new(Int64Array::from_iter_values(part * 1000..(part + 1) * 1000));
        let batch = RecordBatch::try_from_iter([("n", numbers)]).unwrap();
        let properties = WriterProperties::builder().set_max_row_group_row_count(Some(100)).build();
        let file = File::create(path.join("0.parquet")).unwrap();
        let mut writer = ArrowWriter::try_new(file, batch.schema(), Some(properties)).unwrap();
        writer.write(&batch).unwrap();
        writer.close().unwrap();
    }
    session.register_folder(folder.path()).unwrap();
    (session, folder)
}

/// The metrics of the first operator whose label starts so.
fn metrics(report: &str, label: &str) -> Value {
    let mut unseen = vec![serde_json::from_str::<Value>(report).unwrap()["physical"].take()];
    while let Some(mut node) = unseen.pop() {
        if node["label"].as_str().unwrap().starts_with(label) {
            return node["metrics"].take();
        }
        unseen.append(node["children"].as_array_mut().unwrap());
    }
    panic!("no {label} in {report}");
}

fn assert_scan(session: &Session, query: &str, expected: &[(&str, u64)]) {
    let report = rows(session, &format!("EXPLAIN ANALYZE (FORMAT json) {query}")).unwrap().concat();
    let scan = metrics(&report, "Scan parquet");
    for &(name, count) in expected {
        assert_eq!(scan[name], count, "{name} in {scan}");
    }
}

#[test]
fn a_scan_counts_what_its_filters_skip() {
    let (session, _folder) = partitioned();
    let skipped = [("filesSkipped", 3), ("rowGroupsSkipped", 8), ("rowsSkipped", 850)];
    let all = [&skipped[..], &[("rows", 150), ("files", 4), ("rowGroups", 10)]].concat();
    assert_scan(&session, "SELECT n FROM t WHERE part = 1 AND n >= 1850", &all);
    assert_scan(&session, "SELECT n FROM t", &[("rows", 4000), ("estimated", 4000), ("rowGroups", 40)]);
}

#[test]
fn a_join_filter_gets_the_credit_for_what_it_skips() {
    let (session, _folder) = partitioned();
    let by_rows = [("rows", 2), ("filter#0.rowGroupsSkipped", 39), ("filter#0.rowsSkipped", 3998)];
    assert_scan(&session, "SELECT * FROM t JOIN VALUES (2510L, 'a'), (2520L, 'b') AS v(n, s) USING (n)", &by_rows);
    let by_files = "SELECT /*+ BROADCAST(v) */ * FROM t JOIN VALUES (1, 'a'), (3, 'b') AS v(part, s) USING (part)";
    assert_scan(&session, by_files, &[("rows", 2000), ("filesSkipped", 2), ("filter#0.filesSkipped", 2)]);
}

#[test]
fn memory_and_spills_go_to_the_operator_that_holds_the_rows() {
    let analyze = |limit| {
        let query = "EXPLAIN ANALYZE (FORMAT json) SELECT id FROM range(400000) ORDER BY id % 1000, id";
        let arguments = ["--memory-limit", limit, "--threads", "2", "-c", query];
        String::from_utf8(Command::new(env!("CARGO_BIN_EXE_zeolite")).args(arguments).output().unwrap().stdout).unwrap()
    };
    let (roomy, tight, bytes) = (analyze("1GB"), analyze("2MB"), 400_000 * 8);
    let amount = |report, label, name| metrics(report, label)[name].as_u64().unwrap_or(0);
    assert!(amount(&roomy, "Sort", "memory") >= bytes && amount(&roomy, "Sort", "spilled") == 0, "{roomy}");
    assert!(amount(&tight, "Sort", "memory") <= 2 << 20 && amount(&tight, "Sort", "spilled") > bytes / 4, "{tight}");
    assert_eq!((amount(&tight, "Scan", "memory"), amount(&tight, "Scan", "spilled")), (0, 0));
}

#[test]
fn progress_follows_the_scan() -> Result<()> {
    let (session, percent) = (session(), Arc::new(AtomicU64::new(0)));
    session.set("zeolite.threads", "1")?;
    let (watched, seen) = (session.clone(), percent.clone());
    session.register_function("look", move |n: i64| {
        seen.store((watched.progress().unwrap() * 100.0) as u64, Ordering::Relaxed);
        n
    })?;
    rows(&session, "SELECT max(if(id = 1500000, look(id), id)) FROM range(2000000)")?;
    assert!((70..=75).contains(&percent.load(Ordering::Relaxed)), "{percent:?}");
    assert_eq!(session.progress(), None);
    Ok(())
}

#[test]
fn a_key_of_two_columns_is_estimated_alike_whichever_equal_column_stands_for_one() {
    let (session, folder) = (session(), TempDir::new().unwrap());
    let tables = [
        ("products", "SELECT id AS p FROM range(2000)"),
        ("offers", "SELECT id DIV 4 AS p, id * 7 % 1000 AS s FROM range(8000)"),
        ("sales", "SELECT id % 8000 DIV 4 AS p, id % 8000 * 7 % 1000 AS s FROM range(40000)"),
    ];
    for (name, query) in tables {
        session.sql(query).unwrap().write().save_file(folder.path().join(format!("{name}.parquet"))).unwrap();
    }
    session.register_folder(folder.path()).unwrap();
    session.set("zeolite.optimizer.excludedRules", "ReorderJoins").unwrap();
    let join = |table: &str| {
        let from = format!("offers JOIN products USING (p) JOIN sales ON sales.s = offers.s AND sales.p = {table}.p");
        let report = rows(&session, &format!("EXPLAIN ANALYZE (FORMAT json) SELECT * FROM {from}")).unwrap().concat();
        let join = metrics(&report, "BroadcastHashJoin");
        [&join["rows"], &join["estimated"]].map(|count| count.as_u64().unwrap())
    };
    let [rows, estimated] = join("products");
    assert_eq!([rows, estimated], join("offers"));
    assert!(rows == 40_000 && (rows / 4..rows * 4).contains(&estimated), "{estimated}");
}
