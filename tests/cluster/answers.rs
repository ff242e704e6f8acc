//! A cluster of any size gives the answers of one machine, whatever it has to run again.

use zeolite::Session;

use super::{InProcess, on, rows};
use crate::common;

const CONDITIONS: &[&str] =
    &["a.k = b.k", "a.k <=> b.k", "a.k = b.k AND a.id % 3 < b.id % 4", "a.s = b.s AND a.d = b.d"];
const KINDS: &[&str] = &["INNER", "LEFT", "RIGHT", "FULL"];

/// Each has a defined order.
const QUERIES: &[&str] = &[
    "SELECT k, count(*), sum(d), avg(d), min(s), count(DISTINCT s) FROM a GROUP BY k ORDER BY k",
    "SELECT k % 4, first(id), last(s), collect_list(id) FROM a GROUP BY 1 ORDER BY 1",
    "SELECT count(*), max(s), median(id), sum(d) FILTER (WHERE k > 3) FROM a WHERE id % 7 > 1",
    "SELECT count(*), sum(d) FROM a WHERE s = 'none'",
    "SELECT k, s, count(*) FROM a GROUP BY CUBE (k, s) ORDER BY 1, 2, 3",
    "SELECT id, sum(d) OVER (PARTITION BY k ORDER BY id), rank() OVER (ORDER BY s) FROM a ORDER BY id",
    "SELECT k, s, rank() OVER (PARTITION BY k ORDER BY sum(d), s) FROM a GROUP BY k, s ORDER BY 1, 2",
    "SELECT id FROM a ORDER BY k DESC NULLS FIRST",
    "SELECT id, s FROM a ORDER BY s, -d",
    "SELECT id FROM a ORDER BY k LIMIT 40 OFFSET 3",
    "SELECT id FROM a WHERE id % 5 = 0 LIMIT 50 OFFSET 20",
    "SELECT id FROM a OFFSET 30",
    "SELECT k FROM a UNION ALL SELECT 1 UNION ALL SELECT 2 UNION ALL SELECT id FROM b",
    "SELECT k FROM a INTERSECT ALL SELECT k FROM b ORDER BY 1",
    "SELECT id, k IN (SELECT k FROM b), EXISTS (SELECT 1 FROM b WHERE b.k = a.k) FROM a ORDER BY id",
    "SELECT id FROM a WHERE k NOT IN (SELECT k FROM b WHERE k > 5) ORDER BY id",
    "SELECT id, (SELECT max(d) FROM b WHERE b.k = a.k), (SELECT count(*) FROM b) FROM a ORDER BY id",
    "SELECT a.id, count(b.id) FROM a FULL JOIN b ON a.id * 9 < b.id GROUP BY 1 ORDER BY 1",
    "WITH c AS (SELECT k, s, sum(d) AS t FROM a GROUP BY k, s) SELECT * FROM c JOIN c e USING (k) ORDER BY ALL",
    "WITH RECURSIVE r(n) AS (SELECT max(id) FROM a UNION ALL SELECT id FROM r JOIN b ON id = n DIV 2 AND n > 0) FROM r",
    "SELECT id, explode(array(s, 'x')) AS e, named_struct('m', map(id, array(d))) FROM a ORDER BY id, e",
];

/// A view with NULL keys, and with one key that most rows may have.
fn view(name: &str, random: &mut fastrand::Rng) -> String {
    let (rows, keys, skew, salt) = (random.u32(1..250), random.u32(2..100), random.u32(..2) * 80, random.u32(..1000));
    let key = format!("CASE WHEN h % 100 < {skew} THEN 1 WHEN h % 13 > 0 THEN h % {keys} END");
    format!(
        "CREATE TEMP VIEW {name} AS SELECT id, {key} AS k, repeat('word ', h % 5) AS s, CAST(h % 9 / 4 AS DECIMAL(20, 2)) AS d
         FROM (SELECT id, pmod(hash(id, {salt}), 100003) AS h FROM range({rows}))"
    )
}

fn queries(random: &mut fastrand::Rng) -> Vec<String> {
    let mut queries: Vec<String> = QUERIES.iter().map(|&query| query.to_owned()).collect();
    let mut condition = || CONDITIONS[random.usize(..CONDITIONS.len())];
    for kind in KINDS {
        let (join, totals) = (format!("a {kind} JOIN b ON {}", condition()), "count(*), sum(a.id), sum(b.id)");
        queries.extend(["a.k", "b.k"].map(|key| format!("SELECT {key}, {totals} FROM {join} GROUP BY 1 ORDER BY 1")));
    }
    queries
        .extend(["SEMI", "ANTI"].map(|kind| format!("SELECT id FROM a {kind} JOIN b ON {} ORDER BY 1", condition())));
    queries
}

#[test]
fn queries_give_the_answers_of_one_machine() {
    for seed in 0..6 {
        let mut random = fastrand::Rng::with_seed(seed);
        let size = InProcess::new(random.usize(2..5), random.usize(1..20));
        let (local, (cluster, _)) = (common::session(), on(InProcess { retries: seed % 4 == 0, ..size }));
        let threshold = format!("SET spark.sql.autoBroadcastJoinThreshold = {}", ["-1", "1g", "1g"][seed as usize % 3]);
        for sql in [threshold, view("a", &mut random), view("b", &mut random)].into_iter().chain(queries(&mut random)) {
            assert_eq!(rows(&cluster, &sql), rows(&local, &sql), "seed {seed}: {sql}");
        }
    }
}

fn retrying() -> Session {
    on(InProcess { retries: true, ..InProcess::new(3, 100) }).0
}

#[test]
fn a_task_that_runs_again_draws_the_same_random_values() {
    // Buckets of two attempts would otherwise lose some rows and repeat others.
    for value in ["rand()", "uuid()", "shuffle(sequence(1, 20))", "monotonically_increasing_id()"] {
        let ranks = format!(
            "SELECT id, rank() OVER (PARTITION BY r ORDER BY id) AS n FROM (SELECT id, {value} AS r FROM range(3000))"
        );
        let sql = format!("SELECT count(*), count(DISTINCT id), max(n) FROM ({ranks})");
        assert_eq!(rows(&retrying(), &sql), ["3000\t3000\t1"], "{value}");
    }
    let mut shuffled = rows(&retrying(), "SELECT id + 1000 FROM range(3000) ORDER BY rand()");
    assert!(!shuffled.is_sorted());
    shuffled.sort();
    assert_eq!(shuffled, rows(&retrying(), "SELECT id FROM range(1000, 4000)"));
}

#[test]
fn random_values_differ_between_calls_and_follow_their_seed() {
    let session = retrying();
    let draws = "SELECT rand() AS a, rand() AS b, rand(7) AS c FROM range(900)";
    assert_eq!(rows(&session, &format!("SELECT count_if(a = b), count(DISTINCT c) FROM ({draws})")), ["0\t900"]);
    let [seeded, unseeded] = ["rand(7)", "rand()"].map(|call| format!("SELECT {call} FROM range(900)"));
    assert_eq!(rows(&session, &seeded), rows(&session, &seeded));
    assert_ne!(rows(&session, &unseeded), rows(&session, &unseeded));
    // As in Spark, the second of three tasks has the next seed.
    assert_eq!(rows(&session, &seeded)[300], rows(&common::session(), "SELECT rand(8)")[0]);
}

#[test]
fn all_tasks_see_the_same_random_side_of_a_join() {
    let sql =
        "SELECT count(DISTINCT r) FROM range(900) a JOIN (SELECT id, rand() AS r FROM range(5)) b ON a.id % 5 = b.id";
    assert_eq!(rows(&retrying(), sql), ["5"]);
}

#[test]
fn functions_keep_the_clock_and_the_zone_of_their_statement() {
    let session = retrying();
    rows(&session, "SET TIME ZONE 'Asia/Kolkata'");
    rows(&session, "SET zeolite.optimizer.excludedRules = *");
    let sql =
        "SELECT count(DISTINCT now()), min(string(timestamp_seconds(id))), max(hour(timestamp(id))) FROM range(900)";
    assert_eq!(rows(&session, sql), ["1\t1970-01-01 05:30:00\t5"]);
}
