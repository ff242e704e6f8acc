//! Folders, sockets and the rate source, and the triggers that read them.

use std::fs;
use std::io::Write;
use std::net::TcpListener;
use std::time::Duration;

use zeolite::OutputMode::Append;
use zeolite::{Clock, StreamingQuery, Trigger};

use super::{Output, Rig};

const SECOND: Duration = Duration::from_secs(1);

/// The rows that are new to the checkpoint.
fn run(rig: &Rig, query: &str) -> zeolite::Result<Vec<String>> {
    let output = Output::default();
    rig.run_once(&rig.sql(query)?, Append, &output).map(|_| output.take())
}

#[test]
fn every_format_is_followed_with_its_partitions() {
    for format in ["parquet", "csv", "json"] {
        let rig = Rig::new();
        let add = |range| {
            rig.sql(&format!("COPY (SELECT id % 2 AS p, id, 'x' AS s FROM range({range})) TO '@t' (FORMAT {format}, PARTITION_BY p, MODE append)"))
        };
        let query = "SELECT p, id, s, input_file_name() LIKE '%p=' || p || '%' FROM STREAM('@t')";
        add("0, 2").unwrap();
        assert_eq!(run(&rig, query).unwrap(), ["0|0|x|true", "1|1|x|true"]);
        add("2, 3").unwrap();
        assert_eq!(run(&rig, query).unwrap(), ["0|2|x|true"]);
    }
    let rig = Rig::new();
    let (lines, output) = (rig.session.read_stream().text(rig.path("in")).unwrap(), Output::default());
    rig.put("in/a.txt", "one\ntwo\n");
    rig.run_once(&lines, Append, &output).unwrap();
    assert_eq!(output.take(), ["one", "two"]);
}

#[test]
fn a_burst_becomes_a_backlog() {
    for (option, sizes) in [
        ("maxFilesPerTrigger = 2", &[2, 2, 1][..]),
        ("maxBytesPerTrigger = '160b'", &[3, 2]),
        ("maxBytesPerTrigger = 1", &[1; 5]),
    ] {
        let (rig, output) = (Rig::new(), Output::default());
        (0..5).for_each(|value| rig.feed(&[("a", 0, value)]));
        let progress = rig
            .run_once(&rig.sql(&format!("SELECT v FROM STREAM(events) WITH ({option})")).unwrap(), Append, &output)
            .unwrap();
        assert_eq!(Vec::from_iter(progress.iter().map(|batch| batch.input_rows)), sizes);
        assert_eq!(progress[0].backlog, 5 - sizes[0]);
        assert_eq!(output.take_batches().concat(), ["0", "1", "2", "3", "4"]);
    }
}

#[test]
fn a_malformed_record_stops_the_stream_until_it_is_mended() {
    let rig = Rig::new();
    rig.put("in/a.json", "{\"v\": 1}\n{\"v\": oops}\n");
    rig.put("in/b.json", "{\"v\": 3}\n");
    for _ in 0..2 {
        let error = run(&rig, "SELECT v FROM STREAM(events)").unwrap_err();
        assert!(error.message().contains("a.json, line 2"), "{error}");
    }
    rig.put("in/a.json", "{\"v\": 1}\n{\"v\": 2}\n");
    assert_eq!(run(&rig, "SELECT v FROM STREAM(events)").unwrap(), ["1", "2", "3"]);
}

#[test]
fn malformed_records_can_go_to_a_rejects_folder() {
    let rig = Rig::new();
    let query = "WITH e AS (FROM STREAM(events) WITH (badRecordsPath = '@bad')) SELECT k FROM e UNION ALL SELECT string(v) FROM e";
    rig.put("in/a.json", "{\"k\": \"good\", \"v\": 1}\n{\"k\": \n{\"k\": \"bad\", \"v\": \"x\"}\n");
    assert_eq!(run(&rig, query).unwrap(), ["1", "good"]);
    assert!(run(&rig, query).unwrap().is_empty());
    let rejected = rig.rows("SELECT trim(record), path LIKE '%/in/a.json' FROM '@bad'");
    assert_eq!(rejected, [r#"{"k": "bad", "v": "x"}|true"#, r#"{"k":|true"#]);
}

#[test]
fn later_files_must_have_the_inferred_columns() {
    let cases = [
        ("json", r#"{"a": 1, "s": {"x": 1}}"#, r#"{"a": 2}"#, r#"{"a": 3, "b": 4}"#, "STREAM_SCHEMA_CHANGED"),
        ("json", r#"{"a": 1, "s": {"x": 1}}"#, r#"{"a": 2}"#, r#"{"s": {"y": 1}}"#, "STREAM_SCHEMA_CHANGED"),
        ("json", r#"{"a": 1}"#, r#"{"a": 2}"#, r#"{"a": 2.5}"#, "MALFORMED_RECORD_IN_PARSING"),
        ("csv", "a,b\n1,5\n", "a,b\n2,\n", "a,b\n3,007\n", "STREAM_SCHEMA_CHANGED"),
        ("csv", "a,b\n1,5\n", "a,b\n2,6\n", "b,a\n7,3\n", "STREAM_SCHEMA_CHANGED"),
    ];
    for (format, first, alike, other, class) in cases {
        let (rig, output) = (Rig::new(), Output::default());
        rig.put(&format!("in/1.{format}"), first);
        let query = output.stepped(&rig.sql("SELECT a FROM STREAM('@in')").unwrap(), Append);
        rig.put(&format!("in/2.{format}"), alike);
        query.process_all_available().unwrap();
        rig.put(&format!("in/3.{format}"), other);
        assert_eq!(query.process_all_available().unwrap_err().class(), class, "{other}");
        assert_eq!(output.take(), ["1", "2"]);
    }
}

#[test]
fn a_file_that_is_written_in_place_is_not_lost_in_silence() {
    let (rig, query) = (Rig::new(), "SELECT v FROM STREAM(events)");
    rig.put("in/a.json", "");
    assert!(run(&rig, query).unwrap().is_empty());
    rig.put("in/a.json", "{\"v\": 1}\n");
    assert_eq!(run(&rig, query).unwrap(), ["1"]);
    rig.put("in/a.json", "{\"v\": 1}\n{\"v\": 2}\n");
    assert_eq!(run(&rig, query).unwrap_err().class(), "STREAM_FILE_CHANGED");
    assert!(run(&rig, &format!("{query} WITH (ignoreChanges = true)")).unwrap().is_empty());
}

#[test]
fn files_can_be_deleted_once_they_are_committed() {
    let (rig, query) = (Rig::new(), "SELECT v FROM STREAM(events) WITH (cleanSource = 'delete')");
    for value in ["1", "2", "3"] {
        rig.put("in/a.json", &format!("{{\"v\": {value}}}"));
        assert_eq!(run(&rig, query).unwrap(), [value]);
        assert_eq!(fs::read_dir(rig.path("in")).unwrap().count(), 0);
    }
}

#[test]
fn batches_run_at_the_ticks_of_the_clock() {
    let (rig, output, clock) = (Rig::new(), Output::default(), Clock::manual(100_000_000));
    rig.sql("CREATE TEMP VIEW ticks USING rate OPTIONS (rowsPerSecond 2)").unwrap();
    let frame = rig.sql("SELECT value, unix_millis(timestamp), unix_seconds(now()) FROM STREAM(ticks)").unwrap();
    let start = || {
        let writer = output.of(&frame, Append).clock(clock.clone()).trigger(Trigger::ProcessingTime(SECOND * 2));
        writer.checkpoint(rig.path("ck")).start().unwrap()
    };
    let after = |query: &StreamingQuery, seconds| {
        query.await_idle().unwrap();
        clock.advance(SECOND * seconds);
        query.await_idle().unwrap();
        output.take()
    };
    let query = start();
    assert!(after(&query, 1).is_empty());
    assert_eq!(after(&query, 1), ["0|100000|102", "1|100500|102", "2|101000|102", "3|101500|102"]);
    assert_eq!(query.last_progress().unwrap().lag, SECOND * 2);
    drop(query);
    clock.advance(SECOND);
    assert_eq!(after(&start(), 0), ["4|102000|103", "5|102500|103"]);
}

#[test]
fn a_socket_is_read_across_connections() {
    let (rig, output, server) = (Rig::new(), Output::default(), TcpListener::bind("127.0.0.1:0").unwrap());
    let port = server.local_addr().unwrap().port();
    rig.sql(&format!("CREATE TEMP VIEW lines USING socket OPTIONS (host '127.0.0.1', port {port})")).unwrap();
    let lines = rig.sql("SELECT * FROM STREAM(lines) LIMIT 5").unwrap();
    let query = output.of(&lines, Append).start().unwrap();
    for parts in [&["one\r\ntw", "o\n\n"][..], &["thré", "e"], &["four\n"]] {
        let (mut connection, _) = server.accept().unwrap();
        parts.iter().for_each(|part| connection.write_all(part.as_bytes()).unwrap());
    }
    query.await_termination().unwrap();
    assert_eq!(output.take(), ["", "four", "one", "thrée", "two"]);
}
