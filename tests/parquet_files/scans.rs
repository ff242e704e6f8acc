//! Scans with filters, join keys and sort bounds give what the same queries give on the library's arrays.

use fastrand::Rng;
use parquet::file::properties::WriterProperties;

use super::data::{assert_same, properties, register, table, write};
use crate::common::{rows, session};

const VIEWS: [&str; 2] = ["ours", "theirs"];

fn predicate(random: &mut Rng, rows: usize) -> String {
    let number = random.choice(["i8", "i32", "i64", "u32", "f32", "f64", "d7", "d18", "d19", "d38"]).unwrap();
    let any = random.choice([number, number, "flag", "text", "bytes", "list", "ms", "ns"]).unwrap();
    let (op, n) = (
        random.choice(["=", "!=", "<", "<=", ">", ">=", "<=>"]).unwrap(),
        random.i64(-9..9) << random.choice([0, 0, 7]).unwrap(),
    );
    let (row, step) = (random.usize(..rows), random.choice([2, 7, 100]).unwrap());
    match random.u8(..18) {
        0..4 => format!("{number} {op} {n}"),
        4 => format!("{number} IN ({n}, 1, {})", random.choice(["NULL", "5"]).unwrap()),
        5 => format!("{any} IS {} NULL", random.choice(["", "NOT"]).unwrap()),
        6 => format!("text {op} '{}{n}'", random.choice(["", "ü", "a prefix that many share "]).unwrap()),
        7 => "text LIKE '%1%'".into(),
        8 => format!("id {op} {row}"),
        9 => format!("id BETWEEN {row} AND {}", row + rows / step),
        10 => format!("id % {step} = 1"),
        11 => format!("{} AND f64 {op} double('NaN')", random.choice(["flag", "NOT flag"]).unwrap()),
        12 => format!("i32 {op} i64"),
        13 => format!("{number} != 0 AND 100 / double({number}) > 1"),
        14 => format!("day {op} date_from_unix_date({n}) AND ms {op} TIMESTAMP_NTZ '1970-01-01 00:00:00.001'"),
        15 => format!("NOT ({})", predicate(random, rows)),
        16 => format!("{number} IN (SELECT id * {step} FROM range({n}, 30))"),
        _ => format!("({} OR {})", predicate(random, rows), predicate(random, rows)),
    }
}

#[test]
fn every_encoding_and_filter_agrees_with_the_library() {
    let (session, folder) = (session(), tempfile::tempdir().unwrap());
    let rounds = std::env::var("PARQUET_ROUNDS").map_or(40, |rounds| rounds.parse().unwrap());
    for seed in 0..rounds {
        let (random, path) = (&mut Rng::with_seed(seed), folder.path().join(format!("{seed}.parquet")));
        let rows = if seed % 20 == 0 { 14_000 } else { random.choice([1, 70, 700, 3000]).unwrap() };
        let table = table(random, rows);
        write(&path, &table, Some(properties(random, &table)));
        let batch_rows = if rows < 100 { "3" } else { random.choice(["100", "4096"]).unwrap() };
        session.set("zeolite.batchRows", batch_rows).unwrap();
        register(&session, &path);
        assert_same(&session, "SELECT * FROM {}", VIEWS, seed);
        for _ in 0..12 {
            let predicates: Vec<String> = (0..random.usize(1..4)).map(|_| predicate(random, rows)).collect();
            let columns = random.choice(["*", "*", "id", "count(*)"]).unwrap();
            let order = if columns == "count(*)" { "" } else { "ORDER BY id" };
            assert_same(
                &session,
                &format!("SELECT {columns} FROM {{}} WHERE {} {order}", predicates.join(" AND ")),
                VIEWS,
                seed,
            );
        }
        let (key, order) =
            (random.choice(["i32", "f64", "text", "d19"]).unwrap(), random.choice(["", "DESC"]).unwrap());
        assert_same(&session, &format!("SELECT * FROM {{}} ORDER BY {key} {order}, id LIMIT 5"), VIEWS, seed);
    }
}

#[test]
fn a_large_row_group_is_split_among_workers() {
    let (session, folder) = (session(), tempfile::tempdir().unwrap());
    let source = "SELECT id, nullif(int(id % 1000), 7) AS code, array(id) AS list FROM range(600000)";
    let batches = session.sql(source).unwrap().collect().unwrap();
    let table = zeolite::arrow::compute::concat_batches(batches[0].schema_ref(), &batches).unwrap();
    let one_page = WriterProperties::builder().set_data_page_row_count_limit(1 << 30).set_data_page_size_limit(1 << 30);
    for (name, properties) in [("small", None), ("large", Some(one_page.set_dictionary_enabled(false).build()))] {
        let path = folder.path().join(format!("{name}-pages.parquet"));
        write(&path, &table, properties);
        let query = |text: &str| rows(&session, &text.replace("{}", &format!("'{}'", path.display()))).unwrap();
        let expected: Vec<String> = (7..600_000).step_by(1000).map(|id| format!("{id}\t[{id}]")).collect();
        assert_eq!(query("SELECT id, list FROM {} WHERE code IS NULL"), expected);
        assert_eq!(query("SELECT sum(code), sum(id) FROM {} WHERE id % 2 = 1"), ["149995800\t90000000000"]);
    }
}

#[test]
fn the_winners_of_a_top_k_are_fetched_by_row_number() {
    let (session, folder) = (session(), tempfile::tempdir().unwrap());
    session.set("zeolite.batchRows", "16").unwrap();
    for seed in 0..8 {
        let (random, path) = (&mut Rng::with_seed(seed), folder.path().join(format!("{seed}.parquet")));
        let table = table(random, 2000);
        write(&path, &table, Some(properties(random, &table)));
        register(&session, &path);
        for key in ["i8", "f64 DESC", "text NULLS LAST, i32", "flag", "length(bytes) DESC, d7"] {
            let filter = if random.bool() { "true".into() } else { predicate(random, 2000) };
            // Ties go to the earlier row.
            let query = format!("SELECT *, id + 1 FROM {{}} WHERE {filter} ORDER BY {key} LIMIT {}", random.u8(1..30));
            assert_same(&session, &query, VIEWS, seed);
        }
    }
    let plan = rows(&session, "EXPLAIN SELECT * FROM ours ORDER BY i8 LIMIT 3").unwrap().concat();
    assert!(plan.contains("row#"), "{plan}");
}

#[test]
fn row_numbers_run_through_the_files_of_a_partitioned_table() {
    let (session, folder) = (session(), tempfile::tempdir().unwrap());
    session.set("zeolite.batchRows", "16").unwrap();
    let path = folder.path().join("table").display().to_string();
    let source = "SELECT id, id * 37 % 1000 AS k, string(id) AS s, int(id % 4) AS part FROM range(1000)";
    rows(&session, &format!("COPY ({source}) TO '{path}' (FORMAT parquet, PARTITION_BY part)")).unwrap();
    let top = |from: &str| rows(&session, &format!("SELECT * FROM {from} WHERE part != 1 ORDER BY k DESC LIMIT 9"));
    assert_eq!(top(&format!("parquet.`{path}`")).unwrap(), top(&format!("({source})")).unwrap());
}
