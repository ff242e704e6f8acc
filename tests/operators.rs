//! Joins, aggregates and sorts against plain models, at batch sizes that reach every path.

use std::collections::BTreeMap;

use fastrand::Rng;
use zeolite::Session;

use crate::common::{rows, session};

type Value = Option<i64>;
type Row = (Value, Value);

fn text(value: Value) -> String {
    value.map_or("NULL".to_owned(), |value| value.to_string())
}

fn line(values: impl IntoIterator<Item = Value>) -> String {
    values.into_iter().map(text).collect::<Vec<_>>().join("\t")
}

fn sorted(mut lines: Vec<String>) -> Vec<String> {
    lines.sort();
    lines
}

fn random_session(random: &mut Rng) -> Session {
    let session = session();
    session.set("zeolite.batchRows", random.choice(["1", "2", "7", "4096"]).unwrap()).unwrap();
    session.set("zeolite.threads", random.choice(["1", "2", "3"]).unwrap()).unwrap();
    session.set("spark.sql.autoBroadcastJoinThreshold", random.choice(["-1", "1g"]).unwrap()).unwrap();
    session
}

/// Makes a view with the columns `k` and `v`. Its keys are dense or far apart, and may repeat, ascend or be NULL.
fn random_table(session: &Session, name: &str, random: &mut Rng, most_rows: usize, step: i64) -> Vec<Row> {
    let (keys, has_nulls) = (random.choice([2, 20, 400]).unwrap(), random.bool());
    let count = if random.u8(..8) == 0 { random.usize(..2) } else { random.usize(..most_rows) };
    let mut value = |bound: i64| (!has_nulls || random.u8(..8) > 0).then(|| random.i64(-bound..bound));
    let mut table: Vec<Row> = (0..count).map(|_| (value(keys).map(|key| key * step), value(5))).collect();
    if random.bool() {
        table.sort_by_key(|row| row.0);
    }
    let values: String = table.iter().map(|row| format!("({}, {}, true), ", text(row.0), text(row.1))).collect();
    let view = format!("SELECT k, v FROM VALUES {values} (0L, 0L, false) AS t(k, v, kept) WHERE kept");
    session.sql(&format!("CREATE OR REPLACE TEMP VIEW {name} AS {view}")).unwrap();
    table
}

#[test]
fn joins_agree_with_nested_loops() {
    fn both(a: Value, b: Value, test: fn(i64, i64) -> bool) -> bool {
        a.zip(b).is_some_and(|(a, b)| test(a, b))
    }
    type Test = fn(&Row, &Row) -> bool;
    let conditions: [(&str, Test); 5] = [
        ("l.k = r.k", |l, r| both(l.0, r.0, |a, b| a == b)),
        ("l.k <=> r.k", |l, r| l.0 == r.0),
        ("l.k = r.k AND l.v <=> r.v", |l, r| both(l.0, r.0, |a, b| a == b) && l.1 == r.1),
        ("l.k = r.k AND l.v < r.v", |l, r| both(l.0, r.0, |a, b| a == b) && both(l.1, r.1, |a, b| a < b)),
        ("l.v > r.v + 7", |l, r| both(l.1, r.1, |a, b| a > b + 7)),
    ];
    let mut random = Rng::with_seed(11);
    for round in 0..60 {
        let (session, step) = (random_session(&mut random), random.choice([1, 1 << 40]).unwrap());
        let left = random_table(&session, "l", &mut random, 60, step);
        let right = random_table(&session, "r", &mut random, 60, step);
        let (condition, test) = conditions[round % conditions.len()];
        let pair = |l: &Row, r: &Row| line([l.0, l.1, r.0, r.1]);
        let pairs = left.iter().flat_map(|l| right.iter().filter(move |r| test(l, r)).map(move |r| pair(l, r)));
        let pairs: Vec<String> = pairs.collect();
        let has_match = |l: &Row| right.iter().any(|r| test(l, r));
        let left_with = |matched| left.iter().filter(move |l| has_match(l) == matched);
        let lone_left: Vec<_> = left_with(false).map(|l| pair(l, &(None, None))).collect();
        let lone_right = right.iter().filter(|r| !left.iter().any(|l| test(l, r)));
        let lone_right: Vec<_> = lone_right.map(|r| pair(&(None, None), r)).collect();
        for (kind, expected) in [
            ("INNER", pairs.clone()),
            ("LEFT", [&pairs[..], &lone_left].concat()),
            ("RIGHT", [&pairs[..], &lone_right].concat()),
            ("FULL", [&pairs[..], &lone_left, &lone_right].concat()),
            ("SEMI", left_with(true).map(|l| line([l.0, l.1])).collect()),
            ("ANTI", left_with(false).map(|l| line([l.0, l.1])).collect()),
        ] {
            let sql = format!("SELECT * FROM l {kind} JOIN r ON {condition}");
            assert_eq!(sorted(rows(&session, &sql).unwrap()), sorted(expected), "round {round}: {sql}");
        }
    }
}

#[test]
fn in_subqueries_follow_three_valued_logic() {
    let mut random = Rng::with_seed(12);
    for round in 0..60 {
        let session = random_session(&mut random);
        let (left, right) =
            (random_table(&session, "l", &mut random, 40, 1), random_table(&session, "r", &mut random, 9, 1));
        let mark = |l: &Row| {
            let may_equal = |a: Value, b: Value| a.zip(b).is_none_or(|(a, b)| a == b);
            match right.iter().any(|r| may_equal(l.0, r.0) && may_equal(l.1, r.1)) {
                false => "false",
                true if l.0.and(l.1).is_some() && right.contains(l) => "true",
                true => "NULL",
            }
        };
        let marks = left.iter().map(|l| format!("{}\t{}", line([l.0, l.1]), mark(l))).collect();
        let found = rows(&session, "SELECT k, v, (k, v) IN (SELECT k, v FROM r) FROM l").unwrap();
        assert_eq!(sorted(found), sorted(marks), "round {round}");
        let absent = left.iter().filter(|l| mark(l) == "false").map(|l| line([l.0, l.1])).collect();
        let found = rows(&session, "SELECT k, v FROM l WHERE (k, v) NOT IN (SELECT k, v FROM r)").unwrap();
        assert_eq!(sorted(found), sorted(absent), "round {round}");
    }
}

#[test]
fn aggregates_agree_with_a_map() {
    let mut random = Rng::with_seed(13);
    for round in 0..60 {
        let (session, step) = (random_session(&mut random), random.choice([1, 1 << 40]).unwrap());
        let mut groups = BTreeMap::<Value, Vec<Value>>::new();
        for (key, value) in random_table(&session, "t", &mut random, 500, step) {
            groups.entry(key).or_default().push(value);
        }
        let check = |calls: &str, model: fn(&[Value]) -> [Value; 2]| {
            let expected = groups.iter().map(|(&key, values)| line([key].into_iter().chain(model(values)))).collect();
            let found = rows(&session, &format!("SELECT k, {calls} FROM t GROUP BY k")).unwrap();
            assert_eq!(sorted(found), sorted(expected), "round {round}: {calls}");
        };
        check("sum(v), count(*) FILTER (WHERE v > 0)", |values| {
            let positive = values.iter().flatten().filter(|&&value| value > 0).count();
            [values.iter().flatten().copied().reduce(|a, b| a + b), Some(positive as i64)]
        });
        check("first(v), last(v)", |values| [values[0], values[values.len() - 1]]);
    }
}

#[test]
fn sorts_and_limits_agree_with_a_stable_sort() {
    let mut random = Rng::with_seed(14);
    for round in 0..80 {
        let session = random_session(&mut random);
        let mut table = random_table(&session, "t", &mut random, 200, 1);
        let (descending, nulls_first) = (random.bool(), random.bool());
        table.sort_by_key(|(_, v)| (v.is_none() != nulls_first, v.map(|v| if descending { -v } else { v })));
        let order =
            format!("{} NULLS {}", if descending { "DESC" } else { "ASC" }, if nulls_first { "FIRST" } else { "LAST" });
        let (limit, offset) = (random.usize(..30), random.usize(..4));
        for (clause, limit) in [(format!("LIMIT {limit}"), limit), (String::new(), usize::MAX)] {
            let sql = format!("SELECT k, v FROM t ORDER BY v {order} {clause} OFFSET {offset}");
            let expected: Vec<_> = table.iter().skip(offset).take(limit).map(|row| line([row.0, row.1])).collect();
            assert_eq!(rows(&session, &sql).unwrap(), expected, "round {round}: {sql}");
        }
    }
}

#[test]
fn a_limit_stops_its_input() {
    let sql = "SELECT id FROM range(1000000000000000) WHERE id % 1000 = 7 LIMIT 2";
    assert_eq!(rows(&session(), sql).unwrap(), ["7", "1007"]);
}

#[test]
fn a_filter_on_a_rank_keeps_the_rows_of_a_full_ranking() {
    let mut random = Rng::with_seed(15);
    for round in 0..60 {
        let session = random_session(&mut random);
        random_table(&session, "t", &mut random, 200, 1);
        let order = random.choice(["k", "k DESC", "k NULLS LAST", "k DESC NULLS FIRST, v"]).unwrap();
        let (function, limit) = (["row_number", "rank", "dense_rank"][round % 3], random.usize(1..5));
        let ranks = format!("SELECT k, v, {function}() OVER (PARTITION BY v % 3 ORDER BY {order}) AS r FROM t");
        let mut expected = rows(&session, &ranks).unwrap();
        expected.retain(|line| line.rsplit('\t').next().unwrap().parse::<usize>().unwrap() <= limit);
        let found = rows(&session, &format!("SELECT * FROM ({ranks}) WHERE r <= {limit}")).unwrap();
        assert_eq!(sorted(found), sorted(expected), "round {round}: {ranks}");
    }
}

#[test]
fn a_table_in_memory_keeps_its_order_however_many_batches_a_morsel_has() {
    for (count, batch_rows) in [(100, 1), (1000, 3), (5000, 2)] {
        let session = session();
        session.set("zeolite.batchRows", &batch_rows.to_string()).unwrap();
        session.from_rows(&Vec::from_iter(0..count)).unwrap().create_temp_view("t").unwrap();
        let numbers: Vec<String> = (0..count).map(|number| number.to_string()).collect();
        assert_eq!(rows(&session, "SELECT value FROM t").unwrap(), numbers);
        let places = "SELECT value, row_number() OVER (PARTITION BY value % 7 ORDER BY 0) AS place FROM t";
        let in_place = rows(&session, &format!("SELECT count_if(place = value DIV 7 + 1) FROM ({places})"));
        assert_eq!(in_place.unwrap(), [count.to_string()]);
    }
}
