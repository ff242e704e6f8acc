//! Operators that skip rows, against the same queries written so that they cannot.

use fastrand::Rng;
use tempfile::TempDir;
use zeolite::Session;

use super::write_parquet;
use crate::common;

/// Makes a value of each type from a number, in the same order.
const TYPES: &[&str] = &[
    "{}",
    "CASE WHEN {} < 3 THEN -9223372036854775808 WHEN {} > 296 THEN 9223372036854775807 ELSE bigint({}) END",
    "CASE WHEN {} > 290 THEN double('NaN') WHEN {} = 150 THEN -0D ELSE ({} - 151) / 3 END",
    "CAST({} / 4 AS DECIMAL(30, 2))",
    "DATE '2024-01-01' + {}",
    "'a common beginning ' || lpad({}, 3, '0')",
];

/// A table `(id, k, x, y)` in Parquet. Most `y` are just above their `x`, and some are far above, below or NULL.
fn add_table(session: &Session, folder: &TempDir, name: &str, ty: &str, random: &mut Rng) {
    let row = |id: usize| {
        let x = random.i32(0..300);
        let y = match random.u32(..10) {
            0 => random.i32(0..300),
            1 => 299,
            _ => x + random.i32(0..4),
        };
        let [k, x, y] = [random.i32(0..3), x, y]
            .map(|value| if random.u32(..15) == 0 { "int(NULL)".into() } else { value.to_string() });
        format!("({id}, {k}, {x}, {y})")
    };
    let rows: Vec<String> = (0..if name == "a" { 60 } else { 150 }).map(row).collect();
    let (x, y) = (ty.replace("{}", "x"), ty.replace("{}", "y"));
    let sql = format!("SELECT id, k, {x} AS x, {y} AS y FROM VALUES {} AS t(id, k, x, y)", rows.join(", "));
    write_parquet(&session.sql(&sql).unwrap(), &folder.path().join(format!("{name}.parquet")));
}

fn session(ty: &str, random: &mut Rng) -> (Session, TempDir) {
    let (session, folder) = (common::session(), tempfile::tempdir().unwrap());
    ["a", "b"].iter().for_each(|name| add_table(&session, &folder, name, ty, random));
    session.register_folder(folder.path()).unwrap();
    session.set("zeolite.batchRows", &random.choice([7, 64, 4096]).unwrap().to_string()).unwrap();
    (session, folder)
}

fn sorted_rows(session: &Session, sql: &str) -> Vec<String> {
    let mut rows = common::rows(session, sql).unwrap();
    rows.sort();
    rows
}

fn explain(session: &Session, sql: &str) -> String {
    common::rows(session, &format!("EXPLAIN {sql}")).unwrap().join("\n")
}

#[test]
fn range_joins_give_the_rows_of_nested_loops() {
    const CONDITIONS: &[&str] = &[
        "a.x >= b.x AND a.x <= b.y",
        "b.x > a.x AND b.x < a.y",
        "a.x < b.y AND b.x <= a.y",
        "a.x < b.x AND a.y > b.y",
        "a.x < b.x AND a.y <= b.y",
        "a.x > b.x",
        "a.x <= b.x AND a.id % 7 = b.id % 7 + a.k",
        "a.k = b.k AND a.x > b.x AND a.x <= b.y",
        "a.k <=> b.k AND a.x >= b.y",
    ];
    const QUERIES: &[&str] = &[
        "SELECT a.id, b.id FROM a JOIN b ON {}",
        "SELECT /*+ BROADCAST(b) */ a.id, b.id FROM a JOIN b ON {}",
        "SELECT /*+ BROADCAST(b) */ a.id, b.id FROM a LEFT JOIN b ON {}",
        "SELECT /*+ SHUFFLE_HASH(b) */ a.id, b.id FROM a FULL JOIN b ON {}",
        "SELECT /*+ BROADCAST(b) */ a.id FROM a SEMI JOIN b ON {}",
        "SELECT /*+ BROADCAST(a) */ a.id FROM a ANTI JOIN b ON {}",
        "SELECT id, k IN (SELECT k FROM b WHERE {}) FROM a",
    ];
    let mut random = Rng::with_seed(1);
    for ty in TYPES {
        let (session, _folder) = session(ty, &mut random);
        for condition in CONDITIONS {
            for query in random.choose_multiple(QUERIES, 3) {
                let searched = query.replace("{}", condition);
                let looped = query.replace("{}", &format!("coalesce({condition}, false)"));
                assert_eq!(sorted_rows(&session, &searched), sorted_rows(&session, &looped), "{ty}: {searched}");
            }
        }
        let join = |condition: &str| explain(&session, &QUERIES[0].replace("{}", condition));
        assert!(join(CONDITIONS[0]).contains("BroadcastRangeJoin"));
        assert!(join(&format!("coalesce({}, false)", CONDITIONS[0])).contains("BroadcastNestedLoopJoin"));
    }
}

#[test]
fn a_join_on_a_difference_gives_the_rows_of_a_nested_loop() {
    const TESTS: &[&str] = &["abs({}) <= 2", "abs({}) < 1", "{} BETWEEN 1 AND 3", "{} > -3 AND {} < -1", "{} >= 60"];
    let mut random = Rng::with_seed(4);
    let extremes = "CASE WHEN {} > 295 THEN double('NaN') WHEN {} < 5 THEN double('-inf') ELSE {} / 10 END";
    for (ty, difference) in [
        (TYPES[0], "a.x - b.y"),
        ("CAST({} / 4 AS DECIMAL(9, 2))", "b.x - a.x"),
        (extremes, "a.x - b.x"),
        (TYPES[4], "datediff(b.x, a.y)"),
    ] {
        let (session, _folder) = session(ty, &mut random);
        let join =
            |side: &str, test: &str| format!("SELECT /*+ BROADCAST({side}) */ a.id, b.id FROM a JOIN b ON {test}");
        for test in TESTS.iter().map(|test| test.replace("{}", difference)) {
            let looped = sorted_rows(&session, &join("a", &format!("coalesce({test}, false)")));
            ["a", "b"].iter().for_each(|side| assert_eq!(sorted_rows(&session, &join(side, &test)), looped, "{test}"));
        }
        assert!(
            explain(&session, &join("a", &TESTS[0].replace("{}", difference))).contains("BroadcastRangeJoin"),
            "{ty}"
        );
    }
}

#[test]
fn a_join_on_the_time_between_two_points_gives_the_rows_of_a_nested_loop() {
    let mut random = Rng::with_seed(6);
    // The clocks go back among these timestamps.
    for (ty, unit) in [("timestamp_seconds(1729980000 + {} * 120)", "MINUTE"), (TYPES[4], "DAY")] {
        let (session, _folder) = session(ty, &mut random);
        session.set("spark.sql.session.timeZone", "Europe/Berlin").unwrap();
        for test in
            ["abs(a.x - b.y) <= INTERVAL 4 #", "b.x > a.x AND b.x - a.x < INTERVAL 9 #", "a.x - b.x > INTERVAL 50 #"]
        {
            let join = |test: &str| format!("SELECT a.id, b.id FROM a JOIN b ON {}", test.replace('#', unit));
            let looped = sorted_rows(&session, &join(&format!("coalesce({test}, false)")));
            assert!(!looped.is_empty() && sorted_rows(&session, &join(test)) == looped, "{test}");
            assert!(explain(&session, &join(test)).contains("BroadcastRangeJoin"), "{test}");
        }
    }
}

#[test]
fn a_nested_loop_tests_whole_batches_against_one_row() {
    let session = common::session();
    let divides = "a.id % nullif(b.id, 1) = 0 AND a.id || '' LIKE '%' || b.id || '%'";
    let matches =
        |a: usize| (2..30).filter(move |b| a.is_multiple_of(*b) && a.to_string().contains(&b.to_string())).count();
    let (pairs, matched) = ((0..1000).map(matches).sum::<usize>(), (0..1000).filter(|&a| matches(a) > 0).count());
    for (kind, rows) in [("", pairs), ("LEFT", pairs + 1000 - matched), ("SEMI", matched), ("ANTI", 1000 - matched)] {
        let sql = format!("SELECT /*+ BROADCAST(b) */ a.id FROM range(1000) a {kind} JOIN range(1, 30) b ON {divides}");
        assert_eq!(common::rows(&session, &sql).unwrap().len(), rows, "{kind}");
    }
}

#[test]
fn a_side_of_an_inequality_does_not_fail_for_rows_without_a_partner() {
    let sql = "SELECT /*+ BROADCAST({}) */ count(*) FROM range(40) a JOIN range(40) b \
               ON a.id * b.id > 0 AND 100 div a.id < 100 div b.id";
    let pairs = (1..40).flat_map(|a| (1..40).filter(move |b| 100 / a < 100 / b)).count();
    for side in ["a", "b"] {
        assert_eq!(common::rows(&common::session(), &sql.replace("{}", side)).unwrap(), [pairs.to_string()]);
    }
}

#[test]
fn a_bound_from_a_subquery_is_rounded_without_losing_rows() {
    let (session, _folder) = session(TYPES[0], &mut Rng::with_seed(2));
    for value in ["avg(x)", "avg(x) * 0.5", "min(x) - 0.5", "max(x) + 0.5", "sum(x) * 1e30", "max(y) + int(NULL)"] {
        for op in ["<", "<=", ">", ">="] {
            let test = format!("x {op} (SELECT {value} FROM a WHERE k > 0)");
            let [bounded, plain] = [test.clone(), format!("coalesce({test}, false)")]
                .map(|test| sorted_rows(&session, &format!("SELECT id FROM b WHERE {test}")));
            assert_eq!(bounded, plain, "{test}");
        }
    }
    assert!(explain(&session, "SELECT id FROM b WHERE x > (SELECT avg(x) FROM a)").contains("RuntimeFilters"));
}

#[test]
fn an_aggregate_under_a_limit_gives_the_first_of_all_its_groups() {
    let mut random = Rng::with_seed(3);
    for ty in TYPES {
        let (session, _folder) = session(ty, &mut random);
        for order in ["x, k", "x DESC, k", "x NULLS LAST, k", "x DESC NULLS FIRST, k", "k, x"] {
            let (all, limit) =
                (format!("SELECT x, k, sum(id) FROM b GROUP BY x, k ORDER BY {order}"), random.usize(1..9));
            let first = format!("{all} LIMIT {limit} OFFSET 2");
            assert_eq!(common::rows(&session, &first).unwrap(), common::rows(&session, &all).unwrap()[2..][..limit]);
            assert!(explain(&session, &first).contains(&format!("]), limit={}", limit + 2)));
        }
        for (keys, limit) in [("k", 3), ("k", 9), ("x, k", 20)] {
            let all = sorted_rows(&session, &format!("SELECT DISTINCT {keys} FROM b"));
            let mut some = sorted_rows(&session, &format!("SELECT DISTINCT {keys} FROM b LIMIT {limit}"));
            some.dedup();
            assert!(some.len() == all.len().min(limit) && some.iter().all(|row| all.contains(row)));
        }
    }
}
