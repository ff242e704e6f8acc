//! Large generated queries work, and those past a limit are refused. Test threads have small stacks, as callers may.

use zeolite::Result;
use zeolite::dsl::{col, lit};

use crate::common::{lines, rows, session};

fn joined(count: usize, separator: &str, item: impl Fn(usize) -> String) -> String {
    (0..count).map(item).collect::<Vec<_>>().join(separator)
}

fn answer(sql: &str) -> String {
    rows(&session(), sql).map_or_else(|error| error.class().to_owned(), |rows| rows.join("|"))
}

#[test]
fn ten_thousand_alternatives() {
    let tests = joined(10_000, " OR ", |n| format!("id = {}", n * 2));
    assert_eq!(answer(&format!("SELECT count(*) FROM range(100) WHERE {tests}")), "50");
}

#[test]
fn ten_thousand_union_branches() {
    let branches = joined(10_000, " UNION ALL ", |n| format!("SELECT {n} AS n"));
    assert_eq!(answer(&format!("SELECT sum(n) FROM ({branches})")), "49995000");
}

#[test]
fn a_hundred_thousand_listed_values() {
    let values = joined(100_000, ",", |n| (n * 2).to_string());
    assert_eq!(answer(&format!("SELECT count(*) FROM range(1000) WHERE id IN ({values})")), "500");
}

#[test]
fn five_thousand_columns() {
    let (inner, outer) = (joined(5000, ",", |n| format!("id + {n} AS c{n}")), joined(5000, ",", |n| format!("c{n}")));
    assert_eq!(
        answer(&format!("SELECT {outer} FROM (SELECT {inner} FROM range(1))")),
        joined(5000, "\t", |n| n.to_string())
    );
}

#[test]
fn sixty_joined_tables() {
    let joins = joined(59, " ", |n| format!("JOIN range({}) t{} ON t{n}.id = t{1}.id", 10 + n, n + 1));
    assert_eq!(answer(&format!("SELECT count(*) FROM range(100) t0 {joins}")), "10");
}

#[test]
fn a_thousand_chained_columns() -> Result<()> {
    let mut frame = session().range(0..1)?.to_df(["c0"])?;
    for n in 1..=1000 {
        frame = frame.with_column(&format!("c{n}"), col(&format!("c{}", n - 1)) + 1)?;
    }
    assert_eq!(lines(&frame.select(["c1000"])?)?, ["1000"]);
    Ok(())
}

#[test]
fn nesting_in_sql() {
    let shapes: [fn(usize) -> String; 5] = [
        |depth| format!("SELECT {}7{}", "(".repeat(depth), ")".repeat(depth)),
        |depth| format!("SELECT {}id + 7{} FROM range(1)", "abs(".repeat(depth), ")".repeat(depth)),
        |depth| format!("SELECT 7{} FROM range(1)", " + id".repeat(depth)),
        |depth| format!("{}SELECT 7{}", "SELECT * FROM (".repeat(depth / 5), ")".repeat(depth / 5)),
        |depth| format!("SELECT 7 AS n{}", " |> WHERE n > 0".repeat(depth)),
    ];
    for shape in shapes {
        assert_eq!(answer(&shape(950)), "7", "{}", shape(5));
        assert_eq!(answer(&shape(20_000)), "QUERY_TOO_DEEP", "{}", shape(5));
    }
}

#[test]
fn nesting_in_dataframes() -> Result<()> {
    let one = session().range(1..2)?;
    let sum = |terms: usize| (1..terms).fold(col("id"), |sum, _| sum + col("id"));
    assert_eq!(lines(&one.select([sum(950)])?)?, ["950"]);
    assert_eq!(one.select([sum(20_000)]).unwrap_err().class(), "QUERY_TOO_DEEP");
    assert_eq!(one.filter((0..10_000).fold(lit(false), |any, n| any | col("id").eq(n)))?.count()?, 1);
    let chain = |calls: usize| (0..calls).try_fold(one.clone(), |frame, _| frame.limit(5));
    assert_eq!(chain(1950)?.count()?, 1);
    assert_eq!(chain(20_000).unwrap_err().class(), "QUERY_TOO_DEEP");
    Ok(())
}

#[test]
fn a_long_list_of_rows() {
    let pairs = joined(20_000, ",", |n| format!("({n}L, {}L)", n % 50));
    assert_eq!(answer(&format!("SELECT count(*) FROM range(100) WHERE (id, id) IN ({pairs})")), "50");
}

#[test]
fn five_thousand_window_functions() {
    let sums = joined(5000, ",", |n| format!("sum(id + {n}) OVER (ORDER BY id)"));
    assert_eq!(answer(&format!("SELECT {sums} FROM range(1)")), joined(5000, "\t", |n| n.to_string()));
}

#[test]
fn values_too_large_to_build() {
    for call in ["repeat('ab', 2000000000)", "lpad('a', 2147483647, 'x')"] {
        assert_eq!(answer(&format!("SELECT length({call})")), "EXCEED_LIMIT_LENGTH", "{call}");
    }
    let arrays = [
        "sequence(1, 10000000000)",
        "array_repeat(sequence(1, 100000), 1000000)",
        "array_repeat(named_struct('inner', array(sequence(1, 100000))), 1000000)",
        "transform(sequence(1, 100000), x -> sequence(1, 100000))",
    ];
    for call in arrays {
        assert_eq!(answer(&format!("SELECT size({call})")), "COLLECTION_SIZE_LIMIT_EXCEEDED", "{call}");
    }
    assert_eq!(
        answer("SELECT length(repeat('ab', 5000000)), size(array_repeat(sequence(1, 1000), 1000))"),
        "10000000\t1000"
    );
}

#[test]
fn nesting_in_json() {
    let folder = tempfile::tempdir().unwrap();
    let read = |depth: usize| {
        let path = folder.path().join(format!("{depth}.json"));
        std::fs::write(&path, format!("{}7{}\n", "{\"a\":".repeat(depth), "}".repeat(depth))).unwrap();
        rows(&session(), &format!("SELECT count(a) FROM '{}'", path.display()))
    };
    assert_eq!(read(490).unwrap(), ["1"]);
    assert!(read(100_000).unwrap_err().message().contains("more than 500 levels"));
}
