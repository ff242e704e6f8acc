//! Joins as large as generated SQL gets. Planning that grew faster than the query would make these take minutes.

use crate::common;

fn joined(count: usize, separator: &str, item: impl Fn(usize) -> String) -> String {
    (0..count).map(item).collect::<Vec<_>>().join(separator)
}

fn check(sql: &str, expected: &str) {
    assert_eq!(common::rows(&common::session(), sql).unwrap(), [expected]);
}

#[test]
fn ten_thousand_ors() {
    let pairs = joined(10_000, " OR ", |n| format!("(a.id = {n} AND b.id = {})", n + 1));
    check(&format!("SELECT count(*) FROM range(5) a, range(5) b WHERE {pairs}"), "4");
}

#[test]
fn ten_thousand_union_branches() {
    let branches = joined(10_000, " UNION ALL ", |n| format!("SELECT {n} AS n"));
    check(&format!("SELECT count(*) FROM ({branches}) JOIN range(100) ON n = id WHERE n % 2 = 0"), "50");
}

#[test]
fn a_hundred_thousand_listed_values() {
    let values = joined(100_000, ", ", |n| (n * 2).to_string());
    check(&format!("SELECT count(*) FROM range(100) a JOIN range(100) b USING (id) WHERE id IN ({values})"), "50");
}

#[test]
fn five_thousand_columns() {
    let columns = joined(5_000, ", ", |n| format!("id + {n} AS c{n}"));
    let sums = joined(5_000, ", ", |n| format!("sum(c{n})"));
    let expected = joined(5_000, "\t", |n| (2 * n + 1).to_string());
    check(&format!("SELECT {sums} FROM (SELECT id, {columns} FROM range(2)) JOIN range(9) USING (id)"), &expected);
}

#[test]
fn a_star_of_sixty_tables() {
    let tables = joined(60, ", ", |n| format!("range({}) t{n}", 10 + n));
    let star = joined(59, " AND ", |n| format!("t0.id + {n} = t{}.id", n + 1));
    check(&format!("SELECT count(*) FROM {tables} WHERE {star}"), "10");
}

#[test]
fn many_correlated_subqueries() {
    let counts = joined(200, " + ", |n| format!("(SELECT count(*) FROM range({n}) i WHERE i.id > o.id)"));
    check(&format!("SELECT {counts} FROM range(197, 198) o"), "1");
}
