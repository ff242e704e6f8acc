//! Runs random queries in ways that must give the same rows. Each way is a run of the command, since the memory limit
//! is the process's.
//!
//! `SEEDS=0..5000 ZEOLITE=target/release/zeolite cargo test generated_queries -- --nocapture` runs 100,000 of them with
//! that program. With `QUERY_LOG=FILE` it also writes the statements and their rows, which `against_duckdb.py` checks.

use std::fs::File;
use std::io::Write;
use std::ops::Range;
use std::path::Path;
use std::process::Command;

use super::generator::{Generator, Query, Table};

const QUERIES_PER_SEED: usize = 20;

/// The line that comes before each statement's rows.
const MARKER: &str = "-- next";

const PLAIN: &[&str] = &["zeolite.optimizer.excludedRules = *", "zeolite.threads = 1"];

/// A name, the format of the tables, and settings.
const WAYS: &[(&str, &str, &[&str])] = &[
    ("tiny batches", "memory", &["zeolite.batchRows = 1"]),
    ("shuffles", "memory", &["zeolite.batchRows = 3", "spark.sql.autoBroadcastJoinThreshold = -1"]),
    ("spilling", "memory", &["zeolite.batchRows = 4", "zeolite.memoryLimit = 0"]),
    ("Parquet", "parquet", &[]),
    ("CSV", "csv", &[]),
];

fn seeds() -> Range<u64> {
    let seeds = std::env::var("SEEDS").unwrap_or_else(|_| "0..2".to_owned());
    let (first, end) = seeds.split_once("..").expect("SEEDS is a range, as in 0..100");
    first.parse().unwrap()..end.parse().unwrap()
}

/// The statements that make the tables in memory.
fn in_memory(tables: &[Table]) -> Vec<String> {
    let create = tables.iter().map(|table| format!("CREATE TABLE {} ({})", table.name, table.schema));
    let filled = tables.iter().filter(|table| !table.rows.is_empty());
    create.chain(filled.map(|table| format!("INSERT INTO {} VALUES {}", table.name, table.rows.join(", ")))).collect()
}

/// The statements that put files in the place of those tables.
fn in_files(tables: &[Table], format: &str) -> Vec<String> {
    let statements = |Table { name, schema, .. }: &Table| {
        let options = if format == "csv" { ", header 'true'" } else { "" };
        [
            format!("COPY (SELECT * FROM {name}) TO '{name}.{format}'"),
            format!("CREATE TEMP VIEW {name} ({schema}) USING {format} OPTIONS (path '{name}.{format}'{options})"),
        ]
    };
    tables.iter().filter(|_| format != "memory").flat_map(statements).collect()
}

/// The sorted lines that each query prints, which are those of its error if it fails.
fn run(folder: &Path, setup: &[String], settings: &[&str], queries: &[String]) -> Vec<Vec<String>> {
    let statements = setup.iter().cloned().chain(settings.iter().map(|setting| format!("SET {setting}")));
    let statements = statements.chain(queries.iter().map(|query| format!("SELECT '{MARKER}';\n{query}")));
    std::fs::write(folder.join("script.sql"), statements.collect::<Vec<_>>().join(";\n")).unwrap();
    let output = File::create(folder.join("output")).unwrap();
    let program = std::env::var("ZEOLITE").unwrap_or_else(|_| env!("CARGO_BIN_EXE_zeolite").to_owned());
    let status = Command::new(std::path::absolute(program).unwrap())
        .args(["--threads", "2", "--format", "tsv", "--no-header", "--keep-going", "-f", "script.sql"])
        .current_dir(folder)
        .stderr(output.try_clone().unwrap())
        .stdout(output)
        .status()
        .unwrap();
    let output = std::fs::read_to_string(folder.join("output")).unwrap();
    let lines: Vec<String> = output.lines().map(str::to_owned).collect();
    let mut answers: Vec<Vec<String>> = lines.split(|line| line == MARKER).map(<[_]>::to_vec).collect();
    assert_eq!(answers.remove(0), [""; 0], "{setup:?}");
    answers.resize(queries.len(), vec![format!("error[{status}]")]);
    answers.iter_mut().for_each(|lines| lines.sort());
    answers
}

fn error_of(lines: &[String]) -> Option<&String> {
    lines.iter().find(|line| line.starts_with("error["))
}

#[derive(Default)]
struct Tally {
    compared: usize,
    refused: usize,
    failures: usize,
}

fn check_seed(seed: u64, tally: &mut Tally, log: &mut dyn Write) {
    let (mut generator, folder) = (Generator::new(seed), tempfile::tempdir().unwrap());
    let (tables, folder) = (generator.tables(), folder.path());
    let (setup, mut queries, mut splits) = (in_memory(&tables), Vec::new(), Vec::new());
    for _ in 0..QUERIES_PER_SEED {
        let Query { select, predicate } = generator.query();
        let [passing, failing, unknown] =
            ["{}", "NOT {}", "{} IS NULL"].map(|test| format!("{select} WHERE {}", test.replace("{}", &predicate)));
        queries.push(passing.clone());
        splits.extend([select, passing, failing, unknown]);
    }
    let (expected, splits) = (run(folder, &setup, PLAIN, &queries), run(folder, &setup, &[], &splits));
    let others = WAYS.iter().map(|(name, format, settings)| {
        (name, run(folder, &[setup.clone(), in_files(&tables, format)].concat(), settings, &queries))
    });
    let others: Vec<_> = others.collect();
    writeln!(log, "setup\t{}", setup.join("; ")).unwrap();
    for (index, ((query, expected), split)) in queries.iter().zip(&expected).zip(splits.chunks(4)).enumerate() {
        // Spark allows outer columns only in some places.
        if error_of(expected).is_some_and(|error| error.contains("UNSUPPORTED_SUBQUERY_EXPRESSION_CATEGORY")) {
            tally.refused += 1;
            continue;
        }
        let mut parts = split[1..].concat();
        parts.sort();
        let pairs = [("rules on", expected, &split[1]), ("true, false and NULL", &split[0], &parts)].into_iter();
        let mut pairs = pairs.chain(others.iter().map(|(name, answers)| (**name, expected, &answers[index])));
        tally.compared += 1;
        if let Some((way, expected, actual)) = pairs.find(|(_, a, b)| a != b || error_of(a).is_some()) {
            let shown = |lines: &[String]| error_of(lines).cloned().unwrap_or_else(|| format!("{lines:?}"));
            let (setup, expected, actual) = (setup.join(";\n"), shown(expected), shown(actual));
            println!("seed {seed}, {way}:\n{setup};\n{query};\nexpected {expected:.300}\nfound    {actual:.300}\n");
            tally.failures += 1;
        } else {
            writeln!(log, "query\t{query}").unwrap();
            expected.iter().for_each(|row| writeln!(log, "row\t{row}").unwrap());
        }
    }
}

#[test]
fn generated_queries_agree() {
    let mut log: Box<dyn Write> = match std::env::var("QUERY_LOG") {
        Ok(path) => Box::new(std::io::BufWriter::new(File::create(path).unwrap())),
        Err(_) => Box::new(std::io::sink()),
    };
    let mut tally = Tally::default();
    seeds().for_each(|seed| check_seed(seed, &mut tally, &mut log));
    let Tally { compared, refused, failures } = tally;
    println!("{compared} queries compared, {failures} of them failed; {refused} refused");
    assert!(failures == 0 && refused * 2 < compared);
}
