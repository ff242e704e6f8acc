//! A limit on the size of files stands in for a full disk: writing fails part of the way through.

use std::os::unix::fs::MetadataExt;
use std::process::Command;

use zeolite::Session;

use super::Scratch;
use crate::common::files;

#[test]
fn a_warehouse_holds_room_for_a_catalog_without_one_of_its_tables() {
    let mut scratch = Scratch::new();
    scratch.session = Session::with_warehouse(scratch.path("w")).unwrap();
    scratch.rows("CREATE TABLE t AS SELECT 1 AS n");
    let room = std::fs::metadata(scratch.path("w/.catalog.json.new")).unwrap();
    scratch.rows("DROP TABLE t");
    let catalog = std::fs::metadata(scratch.path("w/catalog.json")).unwrap();
    assert!(catalog.ino() == room.ino() && catalog.len() < room.len());
    assert_eq!(Session::with_warehouse(scratch.path("w")).unwrap().sql("SHOW TABLES").unwrap().count().unwrap(), 0);
}

#[test]
fn a_write_that_runs_out_of_room_changes_nothing() {
    let mut scratch = Scratch::new();
    scratch.session = Session::with_warehouse(scratch.path("w")).unwrap();
    let old = "SELECT 1L AS n, 0L AS k";
    scratch.rows(&format!("CREATE TABLE t AS {old}"));
    scratch.rows(&format!("CREATE TABLE e USING csv LOCATION '@e' AS {old}"));
    scratch.rows(&format!("COPY ({old}) TO '@t.csv'"));
    scratch.rows(&format!("COPY ({old}) TO '@p' (PARTITION_BY k)"));
    let contents = || {
        let paths = ["csv", "json", "parquet"].into_iter().flat_map(|extension| files(scratch.path(""), extension));
        paths.map(|path| (std::fs::read(&path).unwrap(), path)).collect::<Vec<_>>()
    };
    let before = contents();
    let long_comment = format!("CREATE VIEW v COMMENT '{}' AS SELECT 1", "x".repeat(50_000));
    for statement in [
        "INSERT INTO t {rows}",
        "INSERT OVERWRITE t {rows}",
        "CREATE TABLE u AS {rows}",
        "CREATE OR REPLACE TABLE t AS {rows}",
        "INSERT INTO e {rows}",
        "INSERT OVERWRITE e {rows}",
        "CREATE TABLE u USING json LOCATION '@u' AS {rows}",
        "COPY ({rows}) TO '@new.parquet'",
        "COPY ({rows}) TO '@t.csv' (MODE overwrite)",
        "COPY ({rows}) TO '@p' (PARTITION_BY k, MODE append)",
        "COPY ({rows}) TO '@p' (PARTITION_BY k, MODE overwrite)",
        &long_comment,
    ] {
        // The first partition fits.
        let sql = statement.replace("{rows}", "SELECT xxhash64(id) AS n, least(id, 1) AS k FROM range(20000)");
        let mut command = Command::new("sh");
        command.args(["-c", "trap '' XFSZ; ulimit -f 32; exec \"$@\"", "sh", env!("CARGO_BIN_EXE_zeolite")]);
        let output =
            command.arg("--warehouse").arg(scratch.path("w")).args(["-c", &scratch.expand(&sql)]).output().unwrap();
        let message = String::from_utf8_lossy(&output.stderr);
        assert!(output.status.code() == Some(1) && message.contains("File too large"), "{sql:.80}: {message:.300}");
        assert!(contents() == before, "{sql:.80}");
    }
    for table in ["t", "e", "'@t.csv'", "'@p'"] {
        assert_eq!(scratch.rows(&format!("FROM {table}")), ["1|0"]);
    }
    assert!(!scratch.path("u").exists() && scratch.path("p/_SUCCESS").exists());
}
