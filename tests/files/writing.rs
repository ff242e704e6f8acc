use std::fs;

use super::Scratch;

const AWKWARD: &str = "SELECT * FROM VALUES \
    (1L, ' a,\"b\"\\\\\\r\\n', 0.1D + 0.2D, DATE'1582-10-10', TIMESTAMP'2024-01-02 03:04:05.678901', true), \
    (-9223372036854775808L, '', -1e300D, DATE'9999-12-31', TIMESTAMP'1900-01-01 00:00:00', false), \
    (NULL, NULL, NULL, NULL, NULL, NULL), (NULL, NULL, NULL, NULL, NULL, NULL) AS v(a, b, c, d, e, f)";

impl Scratch {
    /// The names in a folder, with each part file as `part`.
    fn names(&self, folder: &str) -> Vec<String> {
        let names =
            fs::read_dir(self.path(folder)).unwrap().map(|entry| entry.unwrap().file_name().into_string().unwrap());
        let mut names: Vec<String> =
            names.map(|name| if name.starts_with("part-") { "part".into() } else { name }).collect();
        names.sort();
        names
    }
}

#[test]
fn what_is_written_reads_back_alike() {
    let scratch = Scratch::new();
    scratch.rows("SET TIME ZONE 'America/St_Johns'");
    let shown = |table: &str| scratch.rows(&format!("SELECT a, hex(b), c, date(d), timestamp(e), f FROM {table}"));
    let expected = shown(&format!("({AWKWARD})"));
    for name in ["t.parquet", "t.csv", "t.tsv", "t.csv.gz", "t.json", "t.jsonl.zst", "folder"] {
        scratch.rows(&format!("COPY ({AWKWARD}) TO '@{name}'"));
        assert_eq!(shown(&format!("'@{name}'")), expected, "{name}");
    }
    scratch.rows("COPY (VALUES (1), (NULL), (2)) TO '@one.csv'");
    assert_eq!(scratch.rows("FROM '@one.csv'"), ["1", "NULL", "2"]);
    for name in ["none.parquet", "none.csv", "none"] {
        scratch.rows(&format!("COPY (SELECT 'x' AS s WHERE false) TO '@{name}'"));
        assert_eq!(scratch.rows(&format!("SELECT count(s) FROM '@{name}'")), ["0"]);
    }
}

#[test]
fn the_text_of_csv_and_json() {
    let scratch = Scratch::new();
    let written = |name: &str, options: &str| {
        scratch.rows(&format!("COPY (SELECT 1.50 AS n, 'a \"b\"' AS s, int(NULL) AS z) TO '@{name}' {options}"));
        fs::read_to_string(scratch.path(name)).unwrap()
    };
    assert_eq!(written("1.csv", ""), "n,s,z\n1.50,\"a \"\"b\"\"\",\n");
    assert_eq!(written("2.csv", "(header false, sep ';', escape '\\\\', nullValue 'NA')"), "1.50;\"a \\\"b\\\"\";NA\n");
    assert_eq!(written("1.json", ""), "{\"n\":1.50,\"s\":\"a \\\"b\\\"\"}\n");
    assert_eq!(
        written("2.out", "(FORMAT json, ignoreNullFields false)"),
        "{\"n\":1.50,\"s\":\"a \\\"b\\\"\",\"z\":null}\n"
    );
    scratch.fails("COPY (SELECT 1) TO '@3.csv' (heading true)", &["`heading`"]);
    scratch.fails("COPY (SELECT array(1) AS a) TO '@3.csv'", &["CSV cannot hold `a`"]);
    scratch.fails("COPY (SELECT 1 AS a, 2 AS A) TO '@3.csv'", &["COLUMN_ALREADY_EXISTS"]);
}

#[test]
fn the_order_of_rows_is_kept() {
    let scratch = Scratch::new();
    for (name, rows) in [("t.csv", 140_000), ("t.parquet", 400_000)] {
        scratch.rows(&format!("COPY (SELECT id FROM range({rows}, 0, -1)) TO '@{name}'"));
        let kept = scratch.rows(&format!("SELECT id DIV 1000 FROM '@{name}' WHERE id % 1000 = 0"));
        assert!(kept.into_iter().eq((1..=rows / 1000).rev().map(|id| id.to_string())));
    }
}

#[test]
fn save_modes() {
    let scratch = Scratch::new();
    for name in ["t.csv", "t"] {
        let copy = |query: &str, mode: &str| format!("COPY ({query}) TO '@{name}' (FORMAT csv, MODE {mode})");
        let rows = || scratch.rows(&format!("FROM '@{name}' ORDER BY a"));
        scratch.rows(&copy("SELECT 1 AS a", "error"));
        scratch.fails(&format!("COPY (SELECT 2 AS a) TO '@{name}'"), &["PATH_ALREADY_EXISTS"]);
        scratch.rows(&copy("SELECT 2 AS a", "ignore"));
        assert_eq!(rows(), ["1"]);
        scratch.rows(&copy(&format!("SELECT a + 10 AS a FROM '@{name}'"), "overwrite"));
        scratch.fails(&copy("SELECT 1 / (150000 - id) AS a FROM range(200000)", "overwrite"), &["DIVIDE_BY_ZERO"]);
        assert_eq!(rows(), ["11"]);
    }
    scratch.rows("COPY (SELECT a + 1 AS a FROM '@t') TO '@t' (FORMAT csv, MODE append)");
    scratch.fails("COPY (SELECT 1 / (150000 - id) FROM range(200000)) TO '@t' (FORMAT csv, MODE append)", &["DIVIDE"]);
    scratch.fails("COPY (SELECT 1 AS a) TO '@t' (FORMAT json, MODE append)", &["holds csv files"]);
    scratch.fails("COPY (SELECT 1 AS a) TO '@t.csv' (MODE append)", &["one file"]);
    assert_eq!(scratch.rows("FROM '@t' ORDER BY a"), ["11", "12"]);
    assert_eq!(scratch.names(""), ["t", "t.csv"]);
    assert_eq!(scratch.names("t"), ["_SUCCESS", "part", "part"]);
}

#[test]
fn partition_values_stay_in_their_folder() {
    let scratch = Scratch::new();
    scratch.rows("COPY (VALUES (1, '../../up'), (2, NULL), (3, 'a=b %'), (4, '../../up')) TO '@t' (PARTITION_BY col2)");
    assert_eq!(
        scratch.names("t"),
        ["_SUCCESS", "col2=..%2F..%2Fup", "col2=__HIVE_DEFAULT_PARTITION__", "col2=a%3Db %25"]
    );
    assert_eq!(scratch.rows("FROM '@t' ORDER BY 1"), ["1|../../up", "2|NULL", "3|a=b %", "4|../../up"]);
    scratch.fails("COPY (SELECT 1 AS col1) TO '@t' (MODE append)", &["partitioned by (col2)"]);

    scratch.rows("COPY (SELECT id, id % 150 AS a, id % 2 AS b FROM range(30000)) TO '@many' (PARTITION_BY (a, b))");
    assert_eq!(scratch.rows("SELECT count(*) FROM '@many' WHERE id % 150 = a AND id % 2 = b"), ["30000"]);
    assert_eq!(scratch.rows("SELECT max(id) FROM '@many' WHERE a = 7 AND id < 1000"), ["907"]);
}

#[test]
fn an_append_that_died_while_publishing_is_not_seen() {
    let (scratch, id) = (Scratch::new(), "0123456789abcdef0123456789abcdef");
    scratch.put("t/k=1/old.csv", "a\n1\n").put(&format!("t/k=1/part-00000-{id}.csv"), "a\n2\n");
    scratch.put(&format!("t/_writing-{id}/new/k=2/part-00000-{id}.csv"), "a\n3\n");
    for path in ["t", "t/k=1", "t/*/*.csv"] {
        assert_eq!(scratch.rows(&format!("SELECT a FROM '@{path}'")), ["1"]);
    }
    scratch.rows("COPY (SELECT 4 AS a, 3 AS k) TO '@t' (FORMAT csv, PARTITION_BY k, MODE append)");
    assert_eq!(scratch.rows("FROM '@t'"), ["1|1", "4|3"]);
    assert_eq!(scratch.names("t"), ["_SUCCESS", "k=1", "k=3"]);
    assert_eq!(scratch.names("t/k=1"), ["old.csv"]);
}

#[test]
#[cfg(target_os = "linux")]
fn a_full_disk_is_an_error() {
    for format in ["csv", "parquet"] {
        Scratch::new().fails(&format!("COPY (FROM range(9999)) TO '/dev/full' (FORMAT {format})"), &["No space left"]);
    }
}

#[test]
fn a_lone_column_keeps_its_nulls() {
    let scratch = Scratch::new();
    scratch.rows("COPY (FROM VALUES ('a'), (NULL), ('b') AS t(s)) TO '@t.csv'");
    assert_eq!(scratch.rows("FROM '@t.csv'"), ["a", "NULL", "b"]);
    scratch.rows("COPY (FROM VALUES ('a'), (NULL), ('') AS t(s)) TO '@u.csv' (nullValue 'NA')");
    assert_eq!(scratch.view("USING csv OPTIONS (path '@u.csv', nullValue 'NA')").rows("FROM t"), ["a", "NULL", ""]);
}
