//! Streams in SQL and on the command line.

use std::fs;

use zeolite::OutputMode::{Append, Complete, Update};

use super::{EVENTS, Output, Rig};

const NOW: &str = "CHECKPOINT '@ck', TRIGGER 'available now'";

fn stdout(rig: &Rig, script: &str, format: &str) -> String {
    let output = rig.command(script).args(["--format", format]).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

#[test]
fn the_command_line_copies_each_row_once() {
    let rig = Rig::new();
    let script = "CREATE TEMP VIEW events (id BIGINT, at TIMESTAMP) USING json OPTIONS (path 'in');
        COPY (SELECT * FROM STREAM(events)) TO 'out' (FORMAT parquet, CHECKPOINT 'ck', TRIGGER 'available now');";
    stdout(&rig, script, "tsv");
    rig.put("in/a.json", r#"{"id": 1, "at": "2030-01-01T00:00:01Z"}"#);
    stdout(&rig, script, "tsv");
    rig.put("in/b.json", r#"{"id": 2}"#);
    stdout(&rig, script, "tsv");
    stdout(&rig, script, "tsv");
    assert_eq!(rig.rows("SELECT * FROM '@out'"), ["1|2030-01-01 00:00:01", "2|NULL"]);
    let names: Vec<_> = fs::read_dir(rig.path("out")).unwrap().map(|entry| entry.unwrap().file_name()).collect();
    assert!(names.len() == 2 && names.iter().all(|name| name.to_str().unwrap().ends_with(".parquet")), "{names:?}");
}

#[test]
fn the_name_of_the_folder_tells_the_format() {
    let rig = Rig::new();
    rig.feed(&[("a", 1, 7)]);
    rig.sql(&format!("COPY (SELECT k, v FROM STREAM(events)) TO '@out.json/' ({NOW})")).unwrap();
    let [file] = &crate::common::files(rig.path("out.json"), "json")[..] else { panic!("it is not one JSON file") };
    assert_eq!(fs::read_to_string(file).unwrap(), "{\"k\":\"a\",\"v\":7}\n");
}

#[test]
fn a_select_prints_each_batch() {
    let rig = Rig::new();
    (1..=4).for_each(|value| rig.feed(&[("a", 0, value)]));
    let script = format!("{EVENTS}; SELECT k, v FROM STREAM(events) WITH (maxFilesPerTrigger = 2) LIMIT 3");
    assert_eq!(stdout(&rig, &script, "csv"), "k,v\na,1\na,2\na,3\n");
    let table = stdout(&rig, &script, "table");
    assert!(table.contains("Batch 0: 2 rows in, 2 out, 0 late") && table.contains("Batch 1: "), "{table}");
}

#[test]
fn interrupting_or_timing_out_ends_a_stream() {
    let rig = Rig::new();
    let query = Output::default().stepped(&rig.sql("FROM STREAM events").unwrap(), Append);
    rig.session.interrupt_all();
    assert_eq!(query.await_termination().unwrap_err().class(), "QUERY_CANCELLED");
    rig.session.set("zeolite.statementTimeout", "200ms").unwrap();
    rig.fails("COPY (FROM STREAM(events)) TO '@out' (CHECKPOINT '@ck', TRIGGER '1 hour')", "QUERY_TIMEOUT", "");
}

#[test]
fn windows_go_to_partitioned_files_with_their_progress() {
    let rig = Rig::new();
    rig.feed(&[("a", 1, 1), ("b", 2, 2), ("a", 9, 4), ("a", 15, 8)]);
    rig.sql(&format!(
        "COPY (SELECT k, unix_seconds(window.start) AS s, sum(v) AS total
               FROM STREAM(events) WATERMARK at + INTERVAL 100 SECONDS AS shifted DELAY OF INTERVAL 5 SECONDS AS e
               GROUP BY window(e.shifted, '10 seconds'), k)
         TO '@out' (FORMAT csv, PARTITION_BY k, PROGRESS '@progress.json', {NOW})"
    ))
    .unwrap();
    assert_eq!(rig.rows("SELECT k, s, total FROM '@out'"), ["a|100|5", "b|100|2"]);
    let progress = rig.rows("SELECT batch_id, input_rows, output_rows, watermark, state_rows FROM '@progress.json'");
    assert_eq!(progress, ["0|4|0|NULL|3", "1|0|2|110000000|1"]);
}

#[test]
fn what_cannot_run_incrementally_is_refused_with_the_reason() {
    let rig = Rig::new();
    let timed = "STREAM(events) WATERMARK at DELAY OF INTERVAL 1 SECOND";
    let cases = [
        ("SELECT * FROM $ ORDER BY v", Append, "ORDER BY needs all rows"),
        ("SELECT * FROM $ a JOIN $ b USING (k)", Append, "joins two streams"),
        ("SELECT * FROM events a LEFT JOIN $ b USING (k)", Append, "depends on all of the stream"),
        ("SELECT * FROM $ a FULL JOIN events b USING (k)", Append, "depends on all of the stream"),
        ("SELECT * FROM events WHERE v > (SELECT max(v) FROM $)", Append, "a subquery"),
        ("SELECT * FROM $ UNION ALL SELECT * FROM events", Append, "repeat the table"),
        ("SELECT lag(v) OVER (ORDER BY at) FROM $", Append, "window function"),
        ("SELECT * FROM $ QUALIFY row_number() OVER (PARTITION BY k ORDER BY at) = 1", Append, "window function"),
        ("SELECT count(DISTINCT k) FROM $", Complete, "approx_count_distinct"),
        ("SELECT k, count(*) FROM $ GROUP BY k", Append, "WATERMARK"),
        ("SELECT count(*) FROM STREAM(events) GROUP BY window(at, '1 hour')", Append, "WATERMARK"),
        ("SELECT count(*) FROM $ GROUP BY window(at + INTERVAL 1 DAY, '1 hour')", Append, "WATERMARK"),
        ("SELECT * FROM $", Complete, "needs an aggregate"),
        ("SELECT max(n) FROM (SELECT count(*) AS n FROM $ GROUP BY k)", Update, "over an aggregate"),
        ("SELECT count(*) FROM $ GROUP BY k LIMIT 1", Update, "complete output"),
        ("SELECT count(*) FROM $ GROUP BY session_window(at, '1 hour')", Update, "sessions merge"),
        ("SELECT * FROM (FROM $) WATERMARK at DELAY OF INTERVAL 2 SECONDS", Append, "one watermark"),
        ("SELECT * FROM events", Append, "reads no stream"),
    ];
    for (query, mode, reason) in cases {
        let refusal = Output::default().of(&rig.sql(&query.replace('$', timed)).unwrap(), mode).start().err();
        assert!(refusal.as_ref().is_some_and(|error| error.message().contains(reason)), "{query}: {refusal:?}");
    }
    let error = rig.sql("FROM STREAM(events)").unwrap().collect().unwrap_err();
    assert!(error.message().contains("a stream has no end"), "{error}");
}

#[test]
fn bad_clauses_and_options_are_refused() {
    let rig = Rig::new();
    rig.sql("CREATE TEMP VIEW plain AS SELECT * FROM events").unwrap();
    rig.fails("FROM STREAM(plain)", "UNSUPPORTED_STREAMING_SOURCE", "STREAM takes");
    rig.fails("FROM STREAM(events) WATERMARK v DELAY OF INTERVAL 1 SECOND", "EVENT_TIME_IS_NOT_ON_TIMESTAMP_TYPE", "");
    rig.fails("FROM STREAM(events) WATERMARK at DELAY OF INTERVAL 1 MONTH", "CANNOT_PARSE_INTERVAL", "");
    let copy = |options: &str| format!("COPY (FROM STREAM(events)) TO '@out' ({options})");
    rig.fails(&copy("TRIGGER 'available now'"), "CHECKPOINT_LOCATION_NOT_SPECIFIED", "CHECKPOINT");
    rig.fails(&copy("CHECKPOINT '@ck', TRIGGER 'soon'"), "INVALID_OPTIONS", "'soon'");
    rig.fails(&copy("CHECKPOINT '@out/ck'"), "INVALID_OPTIONS", "read as data");
    rig.fails(&copy(&format!("{NOW}, compresion 'zstd'")), "INVALID_OPTIONS", "`compression`");
    rig.fails(&copy(&format!("{NOW}, OUTPUT_MODE update")), "STREAMING_OUTPUT_MODE", "appended");
    rig.fails(&copy(&format!("{NOW}, MODE overwrite")), "UNSUPPORTED_SAVE_MODE", "");
    rig.put("out/old.parquet", "rows of an earlier run");
    rig.fails(&copy(NOW), "PATH_ALREADY_EXISTS", "could repeat");
    rig.sql(&copy(&format!("{NOW}, MODE append"))).unwrap();
}

#[test]
fn the_new_words_are_still_names() {
    let rig = Rig::new();
    rig.sql("CREATE TEMP VIEW stream AS SELECT 1 AS delay").unwrap();
    assert_eq!(rig.rows("SELECT stream.delay FROM stream WHERE delay = 1"), ["1"]);
    assert_eq!(rig.rows("SELECT watermark.delay FROM (FROM stream) watermark"), ["1"]);
    rig.feed(&[("a", 100, 1), ("a", 0, 2)]);
    assert_eq!(rig.rows("SELECT sum(v) FROM events WATERMARK at DELAY OF INTERVAL 1 SECOND"), ["3"]);
}

#[test]
fn explain_shows_the_stages_of_a_batch() {
    let plan = Rig::new().rows(
        "EXPLAIN SELECT count(*) FROM STREAM(events) WATERMARK at DELAY OF INTERVAL 1 SECOND GROUP BY window(at, '1 second'), k",
    );
    for part in [
        "MicroBatch Append",
        "Stateful aggregate by [window(at, 1000000), k]",
        "state_of_count",
        "on_time(",
        "Scan stream events [k",
    ] {
        assert!(plan.iter().any(|line| line.contains(part)), "no {part} in {plan:#?}");
    }
}

#[test]
fn a_memory_table_follows_its_stream() {
    let rig = Rig::new();
    rig.sql("CREATE TEMP VIEW doubled AS SELECT k, v * 2 AS v FROM STREAM(events)").unwrap();
    let sums = rig.sql("SELECT k, sum(v) FROM STREAM(doubled) GROUP BY k").unwrap();
    let query = sums.write_stream().output_mode(Complete).format("memory").query_name("sums").start().unwrap();
    for (event, expected) in
        [(("a", 0, 1), &["a|2"][..]), (("b", 0, 2), &["a|2", "b|4"]), (("a", 0, 3), &["a|8", "b|4"])]
    {
        rig.feed(&[event]);
        query.process_all_available().unwrap();
        assert_eq!(rig.rows("FROM sums"), expected);
    }
    query.stop().unwrap();
    assert!(!query.is_active());
}
