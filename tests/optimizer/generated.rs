//! Runs random queries in ways that must give the same rows.
//!
//! `SEEDS=100..2000 cargo test generated` runs more. With `QUERY_LOG=FILE` it also writes the statements and their
//! rows, which `against_duckdb.py` checks.

use std::fs::File;
use std::io::Write;
use std::ops::Range;
use std::path::Path;

use zeolite::Session;

use super::generator::{Generator, Query, Table};
use super::{EXCLUDED_RULES, write_parquet};
use crate::common;

const QUERIES_PER_SEED: usize = 20;

fn seeds() -> Range<u64> {
    let seeds = std::env::var("SEEDS").unwrap_or_else(|_| "0..3".to_owned());
    let (first, end) = seeds.split_once("..").expect("SEEDS is a range, as in 0..100");
    first.parse().unwrap()..end.parse().unwrap()
}

fn statements(tables: &[Table]) -> Vec<String> {
    let create = tables.iter().map(|table| format!("CREATE TABLE {} ({})", table.name, table.schema));
    let filled = tables.iter().filter(|table| !table.rows.is_empty());
    create.chain(filled.map(|table| format!("INSERT INTO {} VALUES {}", table.name, table.rows.join(", ")))).collect()
}

fn in_memory(tables: &[Table], settings: &[(&str, &str)]) -> Session {
    let session = common::session();
    statements(tables).iter().for_each(|statement| drop(common::rows(&session, statement).unwrap()));
    settings.iter().for_each(|(key, value)| session.set(key, value).unwrap());
    session
}

/// A session that reads the tables of another from Parquet or CSV files.
fn in_files(tables: &[Table], source: &Session, folder: &Path, format: &str) -> Session {
    let session = common::session();
    for Table { name, schema, rows } in tables {
        let path = folder.join(name).with_extension(format);
        let format = if format == "parquet" && !rows.is_empty() {
            write_parquet(&source.table(name).unwrap(), &path);
            "parquet"
        } else {
            let line = |row: &String| row.replace("NULL", "").replace(", ", ",").replace(['(', ')', '\''], "") + "\n";
            std::fs::write(&path, rows.iter().map(line).collect::<String>()).unwrap();
            "csv"
        };
        session
            .sql(&format!("CREATE TEMP VIEW {name} ({schema}) USING {format} OPTIONS (path '{}')", path.display()))
            .unwrap();
    }
    session
}

/// The rows of all the queries together, in order.
fn sorted_rows(session: &Session, queries: &[String]) -> zeolite::Result<Vec<String>> {
    let mut rows = queries.iter().map(|sql| common::rows(session, sql)).collect::<Result<Vec<_>, _>>()?.concat();
    rows.sort();
    Ok(rows)
}

#[test]
fn generated_queries_agree() {
    let mut log = std::env::var("QUERY_LOG").ok().map(|path| File::create(path).unwrap());
    let (mut refused, mut failures) = (0, Vec::new());
    for seed in seeds() {
        let (mut generator, folder) = (Generator::new(seed), tempfile::tempdir().unwrap());
        let tables = generator.tables();
        let plain = in_memory(&tables, &[(EXCLUDED_RULES, "*"), ("zeolite.threads", "1")]);
        let optimized = in_memory(&tables, &[]);
        let others = [
            ("tiny batches", in_memory(&tables, &[("zeolite.batchRows", "1")])),
            (
                "shuffles",
                in_memory(&tables, &[("zeolite.batchRows", "3"), ("spark.sql.autoBroadcastJoinThreshold", "-1")]),
            ),
            ("Parquet", in_files(&tables, &plain, folder.path(), "parquet")),
            ("CSV", in_files(&tables, &plain, folder.path(), "csv")),
        ];
        log.iter_mut().for_each(|log| writeln!(log, "setup\t{}", statements(&tables).join("; ")).unwrap());
        for _ in 0..QUERIES_PER_SEED {
            let Query { select, predicate } = generator.query();
            let parts =
                ["{}", "NOT {}", "{} IS NULL"].map(|test| format!("{select} WHERE {}", test.replace("{}", &predicate)));
            let (whole, query) = ([select], &parts[..1]);
            let expected = match sorted_rows(&plain, query) {
                // Spark allows outer columns only in some places.
                Err(error) if error.class() == "UNSUPPORTED_SUBQUERY_EXPRESSION_CATEGORY" => {
                    refused += 1;
                    continue;
                }
                result => result,
            };
            let mut compare = |way: &str, expected: &zeolite::Result<_>, actual: zeolite::Result<_>| {
                if !matches!((expected, &actual), (Ok(expected), Ok(actual)) if expected == actual) {
                    let (tables, difference) = (statements(&tables).join(";\n"), format!("{expected:?}\n{actual:?}"));
                    failures.push(format!("seed {seed}, {way}:\n{tables};\n{};\n{difference:.600}\n", query[0]));
                }
            };
            compare("rules on", &expected, sorted_rows(&optimized, query));
            others.iter().for_each(|(way, session)| compare(way, &expected, sorted_rows(session, query)));
            compare("true, false and NULL", &sorted_rows(&optimized, &whole), sorted_rows(&optimized, &parts));
            if let (Some(log), Ok(rows)) = (&mut log, expected) {
                writeln!(log, "query\t{}", query[0]).unwrap();
                rows.iter().for_each(|row| writeln!(log, "row\t{row}").unwrap());
            }
        }
    }
    failures.sort_by_key(String::len);
    assert!(
        failures.is_empty(),
        "{} failures; the shortest:\n{}",
        failures.len(),
        failures[..failures.len().min(5)].join("\n")
    );
    assert!(refused * 3 < seeds().count() * QUERIES_PER_SEED, "{refused} queries were refused");
}
