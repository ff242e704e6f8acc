//! Tables of files whose columns differ.

use parquet::file::metadata::KeyValue;
use parquet::file::properties::WriterProperties;
use tempfile::TempDir;
use zeolite::Session;

use super::data::write;
use crate::common::{lines, rows, session};

/// A file for the rows of each query.
fn folder_of(session: &Session, queries: &[&str]) -> TempDir {
    let folder = tempfile::Builder::new().prefix("table").tempdir().unwrap();
    for (index, query) in queries.iter().enumerate() {
        write(
            &folder.path().join(format!("{index}.parquet")),
            &session.sql(query).unwrap().collect().unwrap()[0],
            None,
        );
    }
    folder
}

#[test]
fn columns_match_by_name_and_widen() {
    let session = session();
    let queries = [
        "SELECT 1 AS n, 'a' AS only_first, 1.5 AS d, named_struct('x', 1) AS s",
        "SELECT named_struct('y', 'b', 'x', 2L) AS s, 22.25 AS d, 5000000000 AS N, true AS only_second",
    ];
    let folder = folder_of(&session, &queries);
    session.read().parquet(folder.path()).unwrap().create_temp_view("t").unwrap();
    let expected = ["1\ta\t1.50\t{\"x\":1,\"y\":null}\tNULL", "5000000000\tNULL\t22.25\t{\"x\":2,\"y\":\"b\"}\ttrue"];
    assert_eq!(rows(&session, "SELECT * FROM t").unwrap(), expected);
    for (filter, n) in [("n < 2", "1"), ("d = 1.5", "1"), ("only_second IS NULL", "1"), ("only_second", "5000000000")] {
        assert_eq!(rows(&session, &format!("SELECT n FROM t WHERE {filter}")).unwrap(), [n], "{filter}");
    }
}

#[test]
fn ancient_dates_from_spark_2_keep_their_day_and_month() {
    // The days of the Julian 1 January 1, 29 February 1000 and 4 October 1582, and of the day after that.
    let stored = "SELECT date_from_unix_date(n) AS d, array(timestamp_seconds(n * 86400L + 60)) AS t \
                  FROM VALUES -719164, -354221, -141428, -141427 AS v(n)";
    let (session, folder) = (session(), tempfile::tempdir().unwrap());
    let (path, table) = (folder.path().join("t.parquet"), session.sql(stored).unwrap().collect().unwrap().remove(0));
    let read = |version: &str, query: &str| {
        let note = KeyValue::new("org.apache.spark.version".into(), version.to_owned());
        write(&path, &table, Some(WriterProperties::builder().set_key_value_metadata(Some(vec![note])).build()));
        rows(&session, &format!("FROM '{}' |> {query}", path.display())).unwrap()
    };
    let days = ["0001-01-01", "1000-03-01", "1582-10-04", "1582-10-15"];
    assert_eq!(read("2.4.8", "SELECT d, t[0]"), days.map(|day| format!("{day}\t{day} 00:01:00")));
    assert_eq!(read("2.4.8", "AGGREGATE min(d)"), [days[0]]);
    assert_eq!(read("2.4.8", "WHERE d = '0001-01-01' |> SELECT d"), [days[0]]);
    assert_eq!(read("3.5.0", "AGGREGATE min(d)"), ["0000-12-30"]);
}

#[test]
fn types_that_cannot_merge_are_refused() {
    let session = session();
    let folder = folder_of(&session, &["SELECT 1 AS n", "SELECT 'one' AS n"]);
    let error = session.read().parquet(folder.path()).and_then(|frame| lines(&frame)).unwrap_err();
    assert_eq!(error.class(), "CANNOT_MERGE_SCHEMAS");
    assert!(error.message().contains("1.parquet") && error.message().contains("`n`"), "{error}");
}

#[test]
fn a_declared_schema_may_widen_but_not_reinterpret() {
    let session = session();
    let folder = folder_of(&session, &["SELECT 7 AS n, X'6869' AS b, 1.25 AS d"]);
    let read = |schema| session.read().schema(schema).parquet(folder.path()).and_then(|frame| lines(&frame));
    assert_eq!(read("b STRING, n DOUBLE, absent DATE, d DECIMAL(9, 3)").unwrap(), ["hi\t7.0\tNULL\t1.250"]);
    for schema in ["n STRING", "n DATE", "d DECIMAL(9, 1)"] {
        assert!(read(schema).unwrap_err().message().contains("cannot be read as"), "{schema}");
    }
}
