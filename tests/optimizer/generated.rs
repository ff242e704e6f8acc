//! Runs random queries in ways that must give the same rows. Each way is a run of the command, since the memory limit
//! is the process's, and takes the queries of many seeds.
//!
//! `SEEDS=0..5200 ZEOLITE=target/release/zeolite cargo test generated_queries -- --nocapture` runs 100,000 of them with
//! that program. With `QUERY_LOG=FILE` it also writes the statements and their rows, which `against_duckdb.py` checks.

use std::fs::File;
use std::io::Write;
use std::ops::Range;
use std::process::Command;

use super::generator::{Generator, Query, Table};

const QUERIES_PER_SEED: usize = 20;
const SEEDS_PER_RUN: usize = 50;

/// The line that comes before each step's rows.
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

/// The tables and queries of one seed.
struct Case {
    seed: u64,
    tables: Vec<Table>,
    queries: Vec<String>,
    /// For each query: all rows, and those for which its predicate is true, false and NULL.
    splits: Vec<String>,
}

/// The sorted lines that each query of a case prints, which are those of its error if it fails.
type Answers = Vec<Vec<String>>;

impl Case {
    fn new(seed: u64) -> Case {
        let mut generator = Generator::new(seed);
        let mut case = Case { seed, tables: generator.tables(), queries: Vec::new(), splits: Vec::new() };
        for _ in 0..QUERIES_PER_SEED {
            let Query { select, predicate } = generator.query();
            let [passing, failing, unknown] =
                ["{}", "NOT {}", "{} IS NULL"].map(|test| format!("{select} WHERE {}", test.replace("{}", &predicate)));
            case.queries.push(passing.clone());
            case.splits.extend([select, passing, failing, unknown]);
        }
        case
    }

    /// The statements that make the tables, in memory or in files of a format.
    fn setup(&self, format: &str) -> String {
        let (mut statements, options) = (Vec::new(), if format == "csv" { ", header 'true'" } else { "" });
        for Table { name, schema, rows } in &self.tables {
            let stored = if format == "memory" { name.clone() } else { format!("stored_{name}") };
            statements.push(format!("CREATE OR REPLACE TABLE {stored} ({schema})"));
            statements.extend((!rows.is_empty()).then(|| format!("INSERT INTO {stored} VALUES {}", rows.join(", "))));
            if format != "memory" {
                let path = format!("'{}-{name}.{format}'", self.seed);
                statements.extend([
                    format!("COPY (SELECT * FROM {stored}) TO {path}"),
                    format!(
                        "CREATE OR REPLACE TEMP VIEW {name} ({schema}) USING {format} OPTIONS (path {path}{options})"
                    ),
                ]);
            }
        }
        statements.join("; ")
    }
}

/// Runs the `queries` of each case.
fn run(cases: &[Case], format: &str, settings: &[&str], queries: fn(&Case) -> &[String]) -> Vec<Answers> {
    let folder = tempfile::tempdir().unwrap();
    let (folder, mut script) = (folder.path(), String::new());
    script.extend(settings.iter().map(|setting| format!("SET {setting};\n")));
    for case in cases {
        let setup = case.setup(format);
        script.extend([&setup].into_iter().chain(queries(case)).map(|step| format!("SELECT '{MARKER}';\n{step};\n")));
    }
    std::fs::write(folder.join("script.sql"), script).unwrap();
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
    let mut lines: Vec<String> = output.lines().map(str::to_owned).collect();
    let mut steps = lines.split_mut(|line| line == MARKER).map(|lines| {
        lines.sort();
        lines.to_vec()
    });
    let mut next = || steps.next().unwrap_or_else(|| vec![format!("error[{status}]")]);
    assert_eq!(next(), [""; 0], "{settings:?}");
    let answers = |case: &Case| {
        assert_eq!(next(), [""; 0], "in or before the setup of seed {} with {format} and {settings:?}", case.seed);
        queries(case).iter().map(|_| next()).collect()
    };
    cases.iter().map(answers).collect()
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

fn check_seeds(seeds: &[u64], tally: &mut Tally, log: &mut dyn Write) {
    let cases: Vec<Case> = seeds.iter().copied().map(Case::new).collect();
    let expected = run(&cases, "memory", PLAIN, |case| &case.queries);
    let splits = run(&cases, "memory", &[], |case| &case.splits);
    let ways: Vec<_> = WAYS
        .iter()
        .map(|(name, format, settings)| (*name, run(&cases, format, settings, |case| &case.queries)))
        .collect();
    for (index, case) in cases.iter().enumerate() {
        let others: Vec<_> = ways.iter().map(|(name, answers)| (*name, &answers[index])).collect();
        compare(case, &expected[index], &splits[index], &others, tally, log);
    }
}

fn compare(
    case: &Case,
    expected: &Answers,
    splits: &Answers,
    others: &[(&str, &Answers)],
    tally: &mut Tally,
    log: &mut dyn Write,
) {
    let (seed, setup) = (case.seed, case.setup("memory"));
    writeln!(log, "setup\t{setup}").unwrap();
    for (index, ((query, expected), split)) in case.queries.iter().zip(expected).zip(splits.chunks(4)).enumerate() {
        // Spark allows outer columns only in some places.
        if error_of(expected).is_some_and(|error| error.contains("UNSUPPORTED_SUBQUERY_EXPRESSION_CATEGORY")) {
            tally.refused += 1;
            continue;
        }
        let mut parts = split[1..].concat();
        parts.sort();
        let pairs = [("rules on", expected, &split[1]), ("true, false and NULL", &split[0], &parts)].into_iter();
        let mut pairs = pairs.chain(others.iter().map(|(name, answers)| (*name, expected, &answers[index])));
        tally.compared += 1;
        if let Some((way, expected, actual)) = pairs.find(|(_, a, b)| a != b || error_of(a).is_some()) {
            let shown = |lines: &[String]| error_of(lines).cloned().unwrap_or_else(|| format!("{lines:?}"));
            let (expected, actual) = (shown(expected), shown(actual));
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
    Vec::from_iter(seeds()).chunks(SEEDS_PER_RUN).for_each(|seeds| check_seeds(seeds, &mut tally, &mut log));
    let Tally { compared, refused, failures } = tally;
    println!("{compared} queries compared, {failures} of them failed; {refused} refused");
    assert!(failures == 0 && refused * 2 < compared);
}
