//! Large generated queries work, and those past a limit are refused. Test threads have small stacks, as callers may.

use std::process::Command;

use zeolite::dsl::{col, lit};
use zeolite::{Lexeme, Result};

use crate::common::{lines, rows, session};

fn joined(count: usize, separator: &str, item: impl Fn(usize) -> String) -> String {
    (0..count).map(item).collect::<Vec<_>>().join(separator)
}

fn answer(sql: &str) -> String {
    rows(&session(), sql).map_or_else(|error| error.class().to_owned(), |rows| rows.join("|"))
}

/// The start of what the command prints, or the class of its error, when it can map no more than 3 GB.
fn answer_under_cap(format: &str, sql: &str) -> String {
    let shell = "ulimit -d 3000000; \"$0\" --memory-limit 512MB --threads 2 --no-header --format $1 -c \"$2\" 2>&1 | head -c 80";
    let output = Command::new("sh").args(["-c", shell, env!("CARGO_BIN_EXE_zeolite"), format, sql]).output().unwrap();
    let text = String::from_utf8_lossy(&output.stdout);
    text.strip_prefix("error[").and_then(|rest| rest.split(']').next()).unwrap_or(text.trim_end()).to_owned()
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
fn five_thousand_join_keys() {
    let columns = joined(5000, ",", |n| format!("id + {n} AS c{n}"));
    let side = |rows| format!("(SELECT {columns} FROM range({rows}))");
    assert_eq!(answer(&format!("SELECT count(*), max(c4999) FROM {} NATURAL JOIN {}", side(3), side(5))), "3\t5001");
}

#[test]
fn many_subqueries_make_a_shallow_plan() {
    let maxima = joined(800, ",", |n| format!("(SELECT max(id) FROM range({}))", n + 1));
    let plan = rows(&session(), &format!("EXPLAIN SELECT {maxima}")).unwrap();
    let indent = |line: &String| line.chars().take_while(|letter| !letter.is_alphabetic()).count();
    // A chain of joins would be indented by 2,400.
    assert!(plan.iter().map(indent).max().unwrap() < 1200);
}

#[test]
fn many_subqueries_keep_their_meaning() {
    let own = |n| format!("(SELECT id FROM range({n}) WHERE id = 1)");
    let mixed =
        joined(20, ",", |n| format!("{}, EXISTS (SELECT 1 FROM range({n}) WHERE id > 2), (SELECT o.id)", own(n)));
    let expected = joined(20, "\t", |n| format!("{}\t{}\t7", if n > 1 { "1" } else { "NULL" }, n > 3));
    assert_eq!(answer(&format!("SELECT {mixed} FROM range(7, 8) o")), expected);
    let tests = joined(20, " AND ", |n| format!("id <> (SELECT max(id) FROM range({}))", n + 1));
    assert_eq!(answer(&format!("SELECT id FROM range(22) WHERE {tests}")), "20|21");
    let (ones, two_rows) = (joined(20, ",", own), "(SELECT id FROM range(2))");
    assert_eq!(answer(&format!("SELECT {ones}, {two_rows}")), "SCALAR_SUBQUERY_TOO_MANY_ROWS");
    assert_eq!(answer(&format!("SELECT n FROM (SELECT {ones}, {two_rows}, 7 AS n)")), "7");
}

#[test]
fn tokens_do_not_depend_on_where_the_lexer_pauses() {
    const WINDOW_BYTES: usize = 16 << 10;
    let text = "f(1.5e+3BD,t.1a,'a, ''b\\' c' -- d, e\r\n/* f, /* (g */ */ `h, i`<=>r'j, é'; x._y |> 'k, l";
    for padding in WINDOW_BYTES - text.len()..=WINDOW_BYTES {
        let padded = format!("/*{}*/ {text}", "x".repeat(padding - 5));
        let moved = Lexeme::scan(&padded).map(|(lexeme, range)| (lexeme, range.start - padding..range.end - padding));
        assert!(moved.eq(Lexeme::scan(text)), "after {padding} bytes");
    }
    let long = "a, ".repeat(WINDOW_BYTES * 3);
    assert_eq!(answer(&format!("SELECT length('{long}'), 7")), format!("{}\t7", long.len()));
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

const LONG: &str = "repeat('a', 1000000)";

#[test]
fn a_value_that_repeats_a_long_string_is_refused() {
    let values = [
        format!("string(array_repeat({LONG}, 100000))"),
        format!("to_json(array_repeat({LONG}, 100000))"),
        format!("hash(transform(sequence(1, 100000), n -> {LONG}))"),
        format!("map_from_arrays(sequence(1, 100000), array_repeat(struct({LONG}), 100000))"),
        format!("aggregate(sequence(1, 20), array({LONG}), (all, n) -> concat(all, all))"),
    ];
    for value in values {
        assert_eq!(answer_under_cap("tsv", &format!("SELECT {value}")), "EXCEED_LIMIT_LENGTH", "{value}");
    }
    assert_eq!(answer_under_cap("tsv", &format!("SELECT length(string(array_repeat({LONG}, 3)))")), "3000006");
}

#[test]
fn text_is_refused_before_it_is_all_written() {
    // Each element is one number, under a long name.
    let value = format!("array_repeat(named_struct({LONG}, 1), 100000)");
    for (format, column) in [("tsv", format!("to_json({value})")), ("tsv", value.clone()), ("json", value.clone())] {
        assert_eq!(answer_under_cap(format, &format!("SELECT {column} AS c")), "EXCEED_LIMIT_LENGTH", "{format}");
    }
    assert_eq!(answer_under_cap("tsv", &format!("SELECT to_variant_object({value})")), "EXCEED_LIMIT_LENGTH");
}

#[test]
fn empty_objects_of_a_wide_type_are_counted() {
    let fields = joined(2000, ",", |n| format!("c{n} INT"));
    let sql = format!("SELECT from_json('[' || repeat('{{}},', 1000000) || '{{}}]', 'ARRAY<STRUCT<{fields}>>')");
    assert_eq!(answer_under_cap("tsv", &sql), "COLLECTION_SIZE_LIMIT_EXCEEDED");
}

#[test]
fn rows_that_share_a_long_string_get_no_copy_each() {
    let rows = format!("(SELECT id, {LONG} AS text FROM range(10000))");
    for format in ["tsv", "csv"] {
        assert_eq!(answer_under_cap(format, &format!("SELECT text FROM {rows}")), "a".repeat(80));
    }
    let cases = [
        (format!("SELECT min(octet_length(substr(text, id + 1))) FROM {rows}"), "990001"),
        (format!("SELECT count(DISTINCT struct(id, text)) FROM {rows}"), "EXCEED_LIMIT_LENGTH"),
        (format!("SELECT length(listagg('x', {LONG})) FROM {rows}"), "OUT_OF_MEMORY"),
    ];
    for (sql, expected) in cases {
        assert_eq!(answer_under_cap("tsv", &sql), expected, "{sql}");
    }
}

#[test]
fn an_aggregate_with_too_many_values_names_the_setting() {
    assert_eq!(answer_under_cap("tsv", "SELECT size(collect_list(1)) FROM range(34000000)"), "OUT_OF_MEMORY");
}

#[test]
fn a_page_that_declares_gigabytes() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("page.parquet");
    let sql = format!("SELECT sum(hash(id)) FROM '{}'", path.display());
    rows(&session(), &format!("COPY (SELECT id FROM range(3)) TO '{}'", path.display())).unwrap();
    // The first header has the page's kind and then its size, here in one byte. A longer size takes bytes of the body.
    let mut bytes = std::fs::read(&path).unwrap();
    assert!(bytes[6] == 0x15 && bytes[7] < 0x80);
    let footer = u32::from_le_bytes(bytes[bytes.len() - 8..][..4].try_into().unwrap()) as usize;
    let footer = bytes.len() - 8 - footer;
    bytes.drain(footer - 4..footer);
    bytes.splice(7..8, [0xfe, 0xff, 0xff, 0xff, 0x0f]);
    std::fs::write(&path, bytes).unwrap();
    assert_eq!(answer_under_cap("tsv", &sql), "LIMIT_EXCEEDED");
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
