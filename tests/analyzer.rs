//! What SQL files cannot show of analysis: the names of columns, the places of errors, and DataFrames built on others.

use std::collections::BTreeMap;

use zeolite::dsl::{col, expr};
use zeolite::{DataFrame, JoinKind, Result};

use crate::common::{lines, rows, session};

fn sorted(frame: &DataFrame) -> Vec<String> {
    let mut lines = lines(frame).unwrap();
    lines.sort();
    lines
}

#[test]
fn columns_are_named_as_in_spark() -> Result<()> {
    let names = [
        ("t.A", "A"),
        ("s.f", "f"),
        ("CAST(a AS STRING)", "a"),
        ("CAST(a + 1 AS STRING)", "CAST((a + 1) AS STRING)"),
        ("-a * 2", "((- a) * 2)"),
        ("a <> 1 OR a IS NOT NULL", "((NOT (a = 1)) OR (a IS NOT NULL))"),
        ("a IN (1, 2)", "(a IN (1, 2))"),
        ("UPPER('x')", "upper(x)"),
        ("count(*)", "count(1)"),
        ("count(DISTINCT a) FILTER (WHERE a > 0)", "count(DISTINCT a) FILTER (WHERE (a > 0))"),
        ("CASE a WHEN 1 THEN 'x' END", "CASE WHEN (a = 1) THEN x END"),
        ("explode(array(a))", "col"),
    ];
    for (item, name) in names {
        let frame = session().sql(&format!("SELECT {item} FROM VALUES (1, named_struct('f', 2)) t(a, s)"))?;
        assert_eq!(frame.columns(), [name]);
    }
    Ok(())
}

#[test]
fn errors_point_at_their_cause_and_suggest_a_name() {
    let session = session();
    session.sql("CREATE TEMP VIEW orders AS SELECT 1 AS price, 2 AS quantity").unwrap();
    let cases = [
        ("SELECT 1 + prise FROM orders", "prise", "did you mean `price`"),
        ("SELECT * FROM oders", "oders", "did you mean `orders`"),
        ("SELECT 1, lenght('x')", "lenght('x')", "`length`"),
        ("SELECT sum(price), quantity + 1 FROM orders", "quantity + 1", "no GROUP BY"),
        ("SELECT 1 FROM orders WHERE true AND max(price) > 1", "max(price)", "use HAVING"),
        ("SELECT price FROM orders ORDER BY price, 7", "7", "no item 7"),
        ("SELECT 1, nullif(price, array(1)) FROM orders", "nullif(price, array(1))", "cannot compare"),
    ];
    for (sql, place, words) in cases {
        let error = session.sql(sql).err().unwrap();
        let span = error.span().unwrap();
        assert_eq!(&sql[span.start..span.end], place);
        assert!(error.message().contains(words), "{error}");
    }
}

#[test]
fn a_dataframe_can_be_used_twice() -> Result<()> {
    let session = session();
    let base = session.sql("SELECT id AS k, id * 10 AS v FROM range(2)")?;
    assert_eq!(sorted(&base.union(&base)?.union(&base)?), ["0\t0", "0\t0", "0\t0", "1\t10", "1\t10", "1\t10"]);

    let (left, right) = (base.select([col("k").alias("a")])?, base.select(["v"])?);
    assert_eq!(
        sorted(&left.cross_join(&right)?.select([base.col("v"), col("a")])?),
        ["0\t0", "0\t1", "10\t0", "10\t1"]
    );
    assert_eq!(sorted(&right.cross_join(&left)?), ["0\t0", "0\t1", "10\t0", "10\t1"]);

    let counts = base.group_by(["k"]).agg([expr("count(1)").alias("n")])?;
    let joined = base.join(&counts, base.col("k").eq(counts.col("k")), JoinKind::Inner)?;
    assert_eq!(sorted(&joined), ["0\t0\t0\t1", "1\t10\t1\t1"]);
    let error = base.join(&base, base.col("k").lt(base.col("v")), JoinKind::Inner).err().unwrap();
    assert_eq!(error.class(), "AMBIGUOUS_COLUMN_REFERENCE");

    base.create_temp_view("base")?;
    assert_eq!(rows(&session, "SELECT a.v, b.v FROM base a JOIN base b ON a.k < b.k")?, ["0\t10"]);
    assert_eq!(rows(&session, "SELECT v FROM base WHERE k = (SELECT max(k) FROM base)")?, ["10"]);
    Ok(())
}

#[test]
fn filters_and_sorts_reach_columns_that_were_not_selected() -> Result<()> {
    let base = session().sql("SELECT id AS a, -id AS b, id % 2 AS c FROM range(4)")?;
    let narrow = base.drop(["c"])?.select(["a"])?.with_column("d", col("a") + 1)?;
    assert_eq!(lines(&narrow.filter(col("c").eq(1))?.sort([base.col("b")])?)?, ["3\t4", "1\t2"]);
    assert_eq!(narrow.distinct()?.sort(["b"]).err().unwrap().class(), "UNRESOLVED_COLUMN");
    assert_eq!(narrow.select([base.col("b")]).err().unwrap().class(), "CANNOT_RESOLVE_DATAFRAME_COLUMN");
    Ok(())
}

#[test]
fn rows_know_their_file() -> Result<()> {
    let session = session();
    let sql = "SELECT DISTINCT input_file_name() LIKE '%airports.csv' FROM 'data/airports.csv'";
    assert_eq!(rows(&session, sql)?, ["true"]);
    let sql = "SELECT count(*) FROM (SELECT 1 FROM 'data/airlines.json') WHERE input_file_name() = ''";
    assert_eq!(rows(&session, sql)?, ["0"]);
    Ok(())
}

#[test]
fn calls_that_repeat_an_argument_nest_without_doubling() -> Result<()> {
    let nested = (0..60).fold("id".to_owned(), |inner, depth| format!("nullif({inner}, {depth})"));
    assert_eq!(rows(&session(), &format!("SELECT count({nested}) FROM range(100)"))?, ["40"]);
    Ok(())
}

#[test]
fn set_operations_count_rows_as_multisets() -> Result<()> {
    let (session, mut random) = (session(), fastrand::Rng::with_seed(3));
    for _ in 0..10 {
        let mut counts: BTreeMap<&str, [usize; 2]> = BTreeMap::new();
        let [left, right] = [0, 1].map(|side| {
            let values: Vec<&str> =
                (0..random.usize(1..12)).map(|_| ["1", "2", "3", "NULL"][random.usize(..4)]).collect();
            values.iter().for_each(|value| counts.entry(value).or_default()[side] += 1);
            format!("SELECT CAST(col1 AS INT) FROM VALUES {}", values.join(", "))
        });
        for operator in ["UNION", "INTERSECT", "EXCEPT", "UNION ALL", "INTERSECT ALL", "EXCEPT ALL"] {
            let times = |[left, right]: [usize; 2]| match operator {
                "UNION" => 1,
                "INTERSECT" => usize::from(left > 0 && right > 0),
                "EXCEPT" => usize::from(right == 0),
                "UNION ALL" => left + right,
                "INTERSECT ALL" => left.min(right),
                _ => left.saturating_sub(right),
            };
            let expected: Vec<&str> = counts.iter().flat_map(|(value, counts)| vec![*value; times(*counts)]).collect();
            assert_eq!(
                sorted(&session.sql(&format!("({left}) {operator} ({right})"))?),
                expected,
                "{left} {operator} {right}"
            );
        }
    }
    Ok(())
}

#[test]
fn definitions_that_double_are_refused_before_they_fill_memory() {
    let session = session();
    let wide = vec!["x"; 1000].join(", ");
    session.sql(&format!("CREATE TEMP FUNCTION f0(x INT) RETURN coalesce({wide})")).unwrap();
    let define =
        |n: usize| format!("CREATE TEMP FUNCTION f{}(x INT) RETURN f{n}(x) + f{n}(x) + f{n}(x) + f{n}(x)", n + 1);
    let error = (0..20).find_map(|n| session.sql(&define(n)).err()).unwrap();
    assert_eq!(error.class(), "QUERY_TOO_LARGE");
}

#[test]
fn a_column_of_both_sides_of_a_join_never_means_just_the_left() -> Result<()> {
    let all = session().sql("SELECT id, id * 10 AS v FROM range(3)")?;
    let some = all.filter(col("id").gt(1))?.select(["id"])?;
    let joined = all.alias("a")?.join(&some.alias("s")?, all.col("id").eq(some.col("id")), JoinKind::Left)?;
    for ambiguous in [
        joined.select([some.col("id")]),
        joined.filter(some.col("id").is_null()),
        joined.drop([some.col("id")]),
        joined.select(["v"])?.sort([some.col("id")]),
        joined.join(&all, some.col("id").eq(all.col("id")), JoinKind::Inner),
        all.join_using(&some, ["id"], JoinKind::Left)?.select([some.col("id")]),
    ] {
        assert_eq!(ambiguous.unwrap_err().class(), "AMBIGUOUS_COLUMN_REFERENCE");
    }
    let picked = joined.select([joined.col("a.id"), col("s.id"), all.col("v")])?;
    assert_eq!(sorted(&picked), ["0\tNULL\t0", "1\tNULL\t10", "2\t2\t20"]);
    let thrice = joined.cross_join(&some)?.to_df(["a", "v", "s", "t"])?.filter(col("s").is_null())?;
    assert_eq!(sorted(&thrice), ["0\t0\tNULL\t2", "1\t10\tNULL\t2"]);
    assert_eq!(sorted(&all.join_using(&some, ["id"], JoinKind::Semi)?.select([all.col("id")])?), ["2"]);
    Ok(())
}
