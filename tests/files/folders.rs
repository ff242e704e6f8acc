use super::Scratch;

#[test]
fn columns_match_by_name_and_types_widen() {
    let scratch = Scratch::new();
    scratch.put("d/1.csv", "a,b\n1,2\n").put("d/2.csv", "").put("d/3.csv", "B;c;a\n0.5;x;3\n").put("d/4.csv", "4,5\n");
    scratch.put("d/_SUCCESS", "").put("d/.1.csv.crc", "?").put("d/_temporary/9.csv", "a\n9\n");
    assert_eq!(scratch.schema("'@d'"), "a bigint, b double, c string");
    for path in ["d", "d/*", "d/[1-4].csv", "d/{1,3,4}.csv", "**/*.csv"] {
        assert_eq!(scratch.rows(&format!("FROM '@{path}'")), ["1|2.0|NULL", "3|0.5|x", "4|5.0|NULL"], "{path}");
    }
    let names = scratch.rows("SELECT input_file_name() FROM '@d' WHERE a = 3");
    assert_eq!(names, [scratch.expand("file://@d/3.csv")]);
}

#[test]
fn widening_does_not_round_an_integer() {
    let scratch = Scratch::new();
    for (file, value) in [(1, "0.5D"), (2, "9007199254740992L")] {
        scratch.rows(&format!("COPY (SELECT {value} AS n) TO '@d/{file}.parquet'"));
    }
    assert_eq!(scratch.rows("SELECT CAST(max(n) AS BIGINT) FROM '@d'"), ["9007199254740992"]);
    scratch.rows("COPY (SELECT 9007199254740993L AS n) TO '@d/3.parquet'");
    scratch.fails("FROM '@d'", &["3.parquet", "9007199254740993"]);
}

#[test]
fn a_column_in_one_of_many_files_is_found() {
    let scratch = Scratch::new();
    for file in 0..100 {
        scratch.put(&format!("d/{file:03}.csv"), if file == 1 { "a,rare\n1,7\n" } else { "a\n2\n" });
    }
    assert_eq!(scratch.rows("SELECT sum(a), sum(rare) FROM '@d'"), ["199|7"]);
    assert_eq!(scratch.rows("SELECT * FROM '@d' WHERE a = 1"), ["1|7"]);
}

#[test]
fn partitions_are_decoded_and_pruned() {
    let scratch = Scratch::new();
    scratch.put("d/y=2023/k=a%2Fb+c/0.json", "{\"n\":1}").put("d/y=2024/k=007/0.json", "{\"n\":2024}");
    scratch.put("d/y=__HIVE_DEFAULT_PARTITION__/k=7/0.json", "{\"n\":3}");
    assert_eq!(scratch.schema("'@d'"), "n bigint, y int, k string");
    assert_eq!(scratch.rows("FROM '@d'"), ["1|2023|a/b+c", "2024|2024|007", "3|NULL|7"]);
    assert_eq!(scratch.rows("SELECT k FROM '@d/*/*/*.json' WHERE n = y OR y IS NULL"), ["007", "7"]);
    scratch.put("d/y=2025/k=x/0.json", "not JSON");
    assert_eq!(scratch.rows("SELECT sum(n) FROM '@d' WHERE y < 2025"), ["2025"]);
    scratch.fails("SELECT sum(n) FROM '@d'", &["y=2025/k=x/0.json", "line 1"]);
    scratch.put("d/0.json", "{}").fails("FROM '@d'", &["CONFLICTING_PARTITION_COLUMN_NAMES"]);
}

#[test]
fn what_cannot_be_read_is_refused() {
    let scratch = Scratch::new();
    scratch.fails("FROM '@missing.csv'", &["PATH_NOT_FOUND", "missing.csv"]);
    scratch.fails("FROM '@*.csv'", &["PATH_NOT_FOUND"]);
    scratch.fails("FROM 'hdfs://localhost/t'", &["hdfs://", "not supported"]);
    scratch.put("mixed/a.csv", "a\n1\n").put("mixed/b.json", "{}").fails("FROM '@mixed'", &["a.csv", "b.json"]);
    scratch.put("delta/_delta_log/0.json", "{}").fails("FROM '@delta'", &["Delta Lake"]);
    scratch.put("book.xlsx", b"PK\x03\x04").fails("FROM '@book.xlsx'", &["Excel"]);
}

#[test]
fn an_empty_file_with_a_schema_has_no_rows() {
    let scratch = Scratch::new();
    scratch.put("t.csv", "").view("(a INT) USING csv OPTIONS (path '@t.csv')");
    assert_eq!(scratch.rows("SELECT count(*) FROM t JOIN range(3) ON a = id WHERE a > 0"), ["0"]);
}

#[test]
fn a_file_that_changed_is_read_anew() {
    let scratch = Scratch::new();
    assert_eq!(scratch.put("t.csv", "a\n1\n").view("USING csv OPTIONS (path '@t.csv')").rows("FROM t"), ["1"]);
    assert_eq!(scratch.put("t.csv", "a\nx\ny\n").rows("FROM t"), ["x", "y"]);
}

#[test]
fn the_sample_data_joins_across_formats() {
    let query = "SELECT l.name, p.name FROM 'data/flights.parquet' f JOIN 'data/airlines.json' l USING (carrier) \
                 JOIN 'data/airports.csv' p ON p.faa = f.dest WHERE f.flight = 51 AND carrier = 'HA' GROUP BY ALL";
    assert_eq!(Scratch::new().rows(query), ["Hawaiian Airlines Inc.|Honolulu Intl"]);
}

#[test]
#[cfg(feature = "cli")]
fn standard_input_is_a_table() {
    use std::io::Write;
    use std::process::{Command, Stdio};

    for input in [b"a;b\n1;2\n3;4\n".to_vec(), super::gzip("{\"b\":2}\n{\"b\":4}\n")] {
        let mut command = Command::new(env!("CARGO_BIN_EXE_zeolite"));
        command.args(["--format", "csv", "-c", "SELECT sum(x.b * y.b) AS s FROM '-' x, '/dev/stdin' y"]);
        let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        child.stdin.take().unwrap().write_all(&input).unwrap();
        assert_eq!(child.wait_with_output().unwrap().stdout, b"s\n36\n");
    }
}
