//! For each rule, queries that it rewrites and queries that it must leave, with snapshots of their plans.

use std::collections::HashMap;
use std::fmt::Write;

use regex::{Captures, Regex};
use tempfile::TempDir;
use zeolite::Session;

use super::{EXCLUDED_RULES, write_parquet};
use crate::common;

const TABLES: &[&str] = &[
    "CREATE TABLE t (a INT, b INT, s STRING)",
    "INSERT INTO t VALUES (1, 1, '1'), (2, 0, 'x'), (2, NULL, '3'), (NULL, 4, NULL), (5, 5, '5')",
    "CREATE TABLE u (x INT, y INT)",
    "INSERT INTO u VALUES (1, 10), (2, 20), (2, NULL), (NULL, 40)",
    "CREATE TABLE shops AS SELECT int(id) AS shop, 'n' || id AS name, int(id % 100) AS town FROM range(200)",
    "CREATE TABLE items AS SELECT int(id) AS item, 'c' || id % 5 AS color FROM range(50)",
];

/// A session, and the folder of its tables in Parquet, whose scans take join filters.
fn session() -> (Session, TempDir) {
    let (session, folder) = (common::session(), tempfile::tempdir().unwrap());
    let sales =
        session.sql("SELECT int(id % 200) AS shop, int(id % 50) AS item, id AS amount FROM range(2000)").unwrap();
    write_parquet(&sales, &folder.path().join("sales.parquet"));
    // Only the last row keeps `twin` from being a key.
    let people = "SELECT int(id) AS id, int(least(id, 398)) AS twin, 'n' || id AS name, 'c' || id % 10 AS city, \
                  DATE '2020-01-01' + int(id * 3) AS born, timestamp_seconds(id * 9000) AS seen FROM range(400)";
    write_parquet(&session.sql(people).unwrap(), &folder.path().join("people.parquet"));
    session.register_folder(folder.path()).unwrap();
    TABLES.iter().for_each(|statement| drop(common::rows(&session, statement).unwrap()));
    // Rules measure what is worth reshaping in batches.
    session.set("zeolite.batchRows", "16").unwrap();
    (session, folder)
}

/// The optimized plan, with ids numbered in order of appearance.
fn plan(session: &Session, sql: &str) -> String {
    let text = common::rows(session, &format!("EXPLAIN EXTENDED {sql}")).unwrap().join("\n");
    let (_, rest) = text.split_once("== Optimized Logical Plan ==\n").unwrap();
    let (plan, _) = rest.split_once("\n== Physical Plan ==").unwrap();
    let mut numbers = HashMap::new();
    let renumber = |id: &Captures| {
        let next = numbers.len() + 1;
        format!("#{}", numbers.entry(id[0].to_owned()).or_insert(next))
    };
    Regex::new(r"#\d+").unwrap().replace_all(plan, renumber).into_owned()
}

fn sorted_rows(session: &Session, sql: &str) -> Vec<String> {
    let mut rows = common::rows(session, sql).unwrap();
    rows.sort();
    rows
}

/// Switching the rule off changes the plans of the firing queries alone, and no query's rows.
fn check(rule: &str, firing: &[&str], declining: &[&str]) {
    let ((session, _folder), mut snapshot) = (session(), String::new());
    for (queries, fires) in [(firing, true), (declining, false)] {
        for sql in queries {
            let [(with_rule, rows), (without_rule, same_rows), (_, plain_rows)] = ["", rule, "*"].map(|excluded| {
                session.set(EXCLUDED_RULES, excluded).unwrap();
                (plan(&session, sql), sorted_rows(&session, sql))
            });
            assert_eq!(with_rule != without_rule, fires, "{sql}\n{with_rule}\n{without_rule}");
            assert_eq!((&rows, &rows), (&same_rows, &plain_rows), "{sql}");
            writeln!(snapshot, "{}: {sql}\n{with_rule}", if fires { "fires" } else { "declines" }).unwrap();
        }
    }
    assert_snapshot(rule, &snapshot);
}

/// A required rule cannot be switched off, so only its plans are checked.
fn check_required(rule: &str, queries: &[&str]) {
    let (session, _folder) = session();
    session.set(EXCLUDED_RULES, rule).unwrap();
    assert_snapshot(rule, &queries.iter().map(|sql| format!("{sql}\n{}\n", plan(&session, sql))).collect::<String>());
}

fn assert_snapshot(rule: &str, text: &str) {
    insta::with_settings!({ prepend_module_to_snapshot => false, omit_expression => true }, {
        insta::assert_snapshot!(rule, text);
    });
}

macro_rules! rules {
    ($($test:ident: $rule:literal fires $firing:tt declines $declining:tt)*) => {$(
        #[test]
        fn $test() {
            check($rule, &$firing, &$declining);
        }
    )*};
}

#[test]
fn rewrite_subqueries() {
    check_required(
        "RewriteSubqueries",
        &[
            "SELECT a FROM t WHERE a IN (SELECT x FROM u)",
            "SELECT a FROM t WHERE a NOT IN (SELECT x FROM u)",
            "SELECT a FROM t WHERE b = 0 OR a IN (SELECT x FROM u)",
            "SELECT a FROM t WHERE EXISTS (SELECT * FROM u)",
        ],
    );
}

#[test]
fn decorrelate_lateral_joins() {
    check_required(
        "DecorrelateLateralJoins",
        &[
            "SELECT a FROM t WHERE NOT EXISTS (SELECT * FROM u WHERE x = a AND y > b)",
            "SELECT (SELECT count(*) FROM u WHERE x = a) FROM t",
            "SELECT (SELECT max(y) FROM u WHERE x < a) FROM t",
            "SELECT (SELECT max(y) FROM u WHERE x = a AND y > b) FROM t",
            "SELECT a, y FROM t, LATERAL (SELECT y FROM u WHERE x = a ORDER BY y LIMIT 1)",
        ],
    );
}

#[test]
fn rewrite_distinct_aggregates() {
    check_required(
        "RewriteDistinctAggregates",
        &[
            "SELECT a, count(DISTINCT b), max(s) FROM t GROUP BY a",
            "SELECT a, count(DISTINCT b), count(DISTINCT s) FROM t GROUP BY a",
            "SELECT min(DISTINCT b) FROM t",
            "SELECT count(DISTINCT amount), sum(shop) FROM sales",
        ],
    );
}

#[test]
fn a_sum_below_a_join_overflows_only_in_groups_that_the_join_keeps() {
    let (session, _folder) = session();
    for huge in ["9000000000000000000", &format!("{}BD", "9".repeat(38))] {
        let table = format!("CREATE OR REPLACE TABLE big AS SELECT item, if(item = 7, {huge}, 1) AS x FROM sales");
        common::rows(&session, &table).unwrap();
        let sql =
            |test: &str| format!("SELECT color, sum(x) FROM big JOIN items USING (item) WHERE {test} GROUP BY color");
        assert_eq!(plan(&session, &sql("color <> 'c2'")).matches("Aggregate").count(), 2);
        assert_eq!(sorted_rows(&session, &sql("color <> 'c2'")), ["c0\t400", "c1\t400", "c3\t400", "c4\t400"]);
        assert_eq!(common::rows(&session, &sql("color <> 'c1'")).unwrap_err().class(), "ARITHMETIC_OVERFLOW");
    }
}

#[test]
fn a_shifted_sum_still_overflows() {
    let sql = "SELECT sum(a + 1), sum(a + 2), sum(a + 2147483645) FROM t";
    assert_eq!(common::rows(&session().0, sql).unwrap_err().class(), "ARITHMETIC_OVERFLOW");
}

#[test]
fn a_day_that_begins_twice_is_not_a_range() {
    // At 00:01 on this day, Newfoundland's clocks went back to 23:01.
    let session = common::session();
    session.set("spark.sql.session.timeZone", "America/St_Johns").unwrap();
    let minutes = "SELECT timestamp_seconds(1162000000 + id * 60) AS t, id FROM range(6000) ORDER BY id LIMIT 6000";
    let sql = format!("SELECT count(*) FROM ({minutes}) WHERE CAST(t AS DATE) = DATE '2006-10-29'");
    assert_eq!(sorted_rows(&session, &sql), [(24 * 60 + 1).to_string()]);
}

#[test]
fn a_filter_that_tightens_another_is_made_whatever_its_size() {
    // The 400 keys are more than the rows of `stops`, but few of those remain to filter `sales`.
    let (session, folder) = session();
    let stops = session.sql("SELECT int(id) AS stop, 'c' || id AS city FROM range(200)").unwrap();
    write_parquet(&stops, &folder.path().join("stops.parquet"));
    session.register_folder(folder.path()).unwrap();
    session.set(EXCLUDED_RULES, "ReorderJoins").unwrap();
    let sql = "EXPLAIN ANALYZE SELECT amount FROM sales JOIN stops ON stop = shop JOIN people USING (city)";
    let lines = common::rows(&session, sql).unwrap().join("\n");
    assert!(lines.lines().any(|line| line.contains("sales") && line.contains("rows=100,")), "{lines}");
}

rules! {
    constant_folding: "ConstantFolding"
        fires ["SELECT a + (2 * 3) FROM t"]
        declines ["SELECT CASE WHEN a > 9 THEN 1L div 0L END FROM t"]
    null_propagation: "NullPropagation"
        fires ["SELECT a + NULL FROM t"]
        declines ["SELECT greatest(a, NULL) FROM t"]
    simplify_casts: "SimplifyCasts"
        fires ["SELECT smallint(bigint(a)) FROM t"]
        declines ["SELECT bigint(smallint(a)) FROM t"]
    combine_concats: "CombineConcats"
        fires ["SELECT s || '-' || (a || s) FROM t"]
        declines ["SELECT array(a) || array(b) || array(1), upper(s || 'a') || s FROM t"]
    simplify_comparisons: "SimplifyComparisons"
        fires ["SELECT a FROM t WHERE 1 < a AND b <=> NULL"]
        declines ["SELECT a FROM t WHERE b < a"]
    unwrap_cast_in_comparison: "UnwrapCastInComparison"
        fires ["SELECT a FROM t WHERE a < 3L AND b IN (0.0, 1.0)"]
        declines ["SELECT a FROM t WHERE a < 2.5 AND b < 5000000000"]
    unwrap_period_in_comparison: "UnwrapPeriodInComparison"
        fires [
            "SELECT id FROM people WHERE year(born) = 2021",
            "SELECT year(born) < 2021, year(born) <= 2021, year(born) > 2021, year(born) >= 2021 FROM people",
            "SELECT id FROM people WHERE CAST(seen AS DATE) = DATE '1970-01-06' AND year(seen) = 1970",
            "SELECT id FROM people WHERE date_trunc('month', born) = DATE '2021-02-01' OR trunc(born, 'YEAR') > DATE '2022-05-05'",
            "SELECT date_trunc('week', seen) <= TIMESTAMP '1970-01-14 10:00:00', trunc(born, 'mm') = DATE '2021-02-02' FROM people",
        ]
        declines ["SELECT id FROM people WHERE month(born) = 2 AND year(born + id) = 2021 AND year(born) < 20000 \
                   AND date_trunc('hour', seen) > TIMESTAMP '1970-01-01 00:00:00'"]
    simplify_conditionals: "SimplifyConditionals"
        fires ["SELECT CASE WHEN false THEN a WHEN true THEN b ELSE 0 END, coalesce(NULL, a, 1, b) FROM t"]
        declines ["SELECT CASE WHEN a > 1 THEN b ELSE 0 END FROM t"]
    boolean_simplification: "BooleanSimplification"
        fires ["SELECT NOT (a < 2 OR (b = 1 AND true)) FROM t"]
        declines ["SELECT NOT (a <=> b), a > 1 AND NULL FROM t"]
    extract_common_factors: "ExtractCommonFactors"
        fires ["SELECT a FROM t, u WHERE (a = x AND b < y) OR (x = a AND b > y)"]
        declines ["SELECT a FROM t WHERE (b > 0 AND a div b = 1) OR (b < 0 AND a div b = 1)"]
    optimize_in: "OptimizeIn"
        fires ["SELECT a FROM t WHERE (a = 1 OR a IN (2, 1)) AND b IN (0)"]
        declines ["SELECT a FROM t WHERE a = 1 OR b = 0"]
    column_pruning: "ColumnPruning"
        fires [
            "SELECT a FROM (SELECT a, sum(b) FROM t GROUP BY a)",
            "SELECT a FROM t LEFT JOIN (SELECT x, max(y) FROM u GROUP BY x) ON a = x",
        ]
        declines ["SELECT * FROM t"]
    collapse_project: "CollapseProject"
        fires ["SELECT c * 2 FROM (SELECT a + b AS c FROM t)"]
        declines ["SELECT c * c FROM (SELECT a + b AS c FROM t)"]
    remove_noop_project: "RemoveNoopProject"
        fires ["SELECT b, a FROM t"]
        declines ["SELECT b + a FROM t"]
    prune_filters: "PruneFilters"
        fires ["SELECT a FROM t WHERE a > 1 AND 1 = 1 AND a > 1 AND b = b", "SELECT a FROM t WHERE 1 = 0",
               "SELECT a, y FROM t LEFT JOIN u ON (x IS NULL AND a IS NULL) OR a = x"]
        declines ["SELECT a FROM t WHERE a = b", "SELECT a, y FROM t LEFT JOIN u ON a = x OR (a IS NULL AND y IS NULL)"]
    push_down_predicates: "PushDownPredicates"
        fires [
            "SELECT a, count(*) FROM t, u WHERE a = x AND y > 10 GROUP BY a HAVING a <> 1 AND count(*) > 1",
            "SELECT * FROM (SELECT a FROM t UNION ALL SELECT x FROM u) WHERE a > 1",
        ]
        declines [
            "SELECT * FROM (SELECT a FROM t LIMIT 2) WHERE a > 1",
            "SELECT * FROM (SELECT a, rank() OVER (ORDER BY a) FROM t) WHERE a > 1",
            "SELECT * FROM t LEFT JOIN u ON a = x AND b > 0",
            "SELECT * FROM t JOIN u ON b * y > 0 AND a div b > 0",
        ]
    pull_up_projects: "PullUpProjects"
        fires ["SELECT c, color FROM (SELECT a, b + y AS c FROM t JOIN u ON a = x) JOIN items ON a = item"]
        declines ["SELECT c, color FROM items LEFT JOIN (SELECT a, b + y AS c FROM t JOIN u ON a = x) ON a = item"]
    eliminate_outer_join: "EliminateOuterJoin"
        fires ["SELECT a, y FROM t LEFT JOIN u ON a = x WHERE y > 10", "SELECT a, y FROM t FULL JOIN u ON a = x WHERE b > 0",
               "SELECT a, y FROM t LEFT JOIN u ON a = x WHERE coalesce(y, 10) > 10"]
        declines ["SELECT a, y FROM t LEFT JOIN u ON a = x WHERE coalesce(y, 11) > 10"]
    outer_join_to_anti_join: "OuterJoinToAntiJoin"
        fires ["SELECT a, y FROM t LEFT JOIN u ON a = x WHERE x IS NULL"]
        declines ["SELECT a, y FROM t LEFT JOIN u ON a = x WHERE y IS NULL"]
    simplify_single_join: "SimplifySingleJoin"
        fires ["SELECT a FROM t WHERE a = (SELECT max(x) FROM u)", "SELECT a FROM t WHERE a = (SELECT x FROM u WHERE y = 20)"]
        declines ["SELECT (SELECT x FROM u WHERE y = b) FROM t"]
    simplify_null_aware_join: "SimplifyNullAwareJoin"
        fires ["SELECT a FROM t WHERE a > 0 AND a NOT IN (SELECT x FROM u WHERE x > 1)",
               "SELECT id FROM people WHERE id NOT IN (SELECT shop FROM sales)"]
        declines ["SELECT a FROM t WHERE a > 0 AND a NOT IN (SELECT x FROM u)"]
    remove_redundant_aggregates: "RemoveRedundantAggregates"
        fires ["SELECT DISTINCT a, sum(b) FROM t GROUP BY a", "SELECT max(a) FROM (SELECT DISTINCT a, b FROM t)"]
        declines ["SELECT DISTINCT sum(b) FROM t GROUP BY a", "SELECT sum(a) FROM (SELECT DISTINCT a, b FROM t)"]
    remove_redundant_group_keys: "RemoveRedundantGroupKeys"
        fires ["SELECT a, a + 1, count(*) FROM t GROUP BY a, a + 1"]
        declines ["SELECT a, a + b, count(*) FROM t GROUP BY a, a + b"]
    limit_push_down: "LimitPushDown"
        fires ["SELECT a + 1 FROM t ORDER BY b LIMIT 2 OFFSET 1", "SELECT a FROM t UNION ALL SELECT x FROM u LIMIT 9"]
        declines ["SELECT DISTINCT a FROM t LIMIT 9"]
    eliminate_sorts: "EliminateSorts"
        fires ["SELECT sum(a) FROM (SELECT a FROM t ORDER BY b)"]
        declines ["SELECT first(a) FROM (SELECT a FROM t ORDER BY b)"]
    propagate_empty_relation: "PropagateEmptyRelation"
        fires ["SELECT a, y FROM t LEFT JOIN (SELECT * FROM u WHERE false) ON a = x",
               "WITH p AS (SELECT 2 AS least) SELECT a FROM t, p WHERE a >= least"]
        declines ["SELECT count(*) FROM t WHERE false"]
    combine_unions: "CombineUnions"
        fires ["SELECT a FROM t UNION ALL SELECT * FROM (SELECT x FROM u UNION ALL SELECT y FROM u)"]
        declines ["SELECT a FROM t UNION ALL SELECT * FROM (SELECT x FROM u UNION SELECT y FROM u)"]
    infer_filters_from_disjunctions: "InferFiltersFromDisjunctions"
        fires ["SELECT a FROM t JOIN u ON a = x WHERE (b = 1 AND y = 10) OR (b = 0 AND y = 20)"]
        declines ["SELECT a FROM t JOIN u ON a = x WHERE b = 1 OR y = 20"]
    infer_filters_from_equalities: "InferFiltersFromEqualities"
        fires ["SELECT a, y FROM t LEFT JOIN u ON a = x WHERE a > 1"]
        declines ["SELECT a, y FROM t LEFT JOIN u ON a = x AND x > 1"]
    inline_cte: "InlineCTE"
        fires ["WITH c AS (SELECT a, rank() OVER (ORDER BY b) AS r FROM t) SELECT a FROM c WHERE r = 1"]
        declines ["WITH c AS (SELECT a, rank() OVER (ORDER BY b) AS r FROM t) SELECT * FROM c JOIN c d USING (r)"]
    inline_cheap_cte: "InlineCheapCTE"
        fires ["WITH c AS (SELECT a, b FROM t) SELECT * FROM c JOIN c d ON c.a = d.b"]
        declines ["WITH c AS (SELECT item, sum(amount) AS n FROM sales GROUP BY item) SELECT * FROM c JOIN c d USING (n)"]
    push_predicates_into_cte: "PushPredicatesIntoCTE"
        fires ["WITH c AS (SELECT item, sum(amount) AS n FROM sales GROUP BY item) \
                SELECT * FROM c, c d WHERE c.item = 1 AND d.item = 2 AND c.n < d.n"]
        declines ["WITH c AS (SELECT item, sum(amount) AS n FROM sales GROUP BY item) \
                   SELECT * FROM c, c d WHERE c.item = 1 AND c.n < d.n"]
    merge_scalar_aggregates: "MergeScalarAggregates"
        fires ["SELECT (SELECT sum(amount) FROM sales WHERE item < 9), (SELECT max(amount) FROM sales WHERE item > 40)"]
        declines ["SELECT (SELECT sum(amount) FROM sales), (SELECT max(town) FROM shops)"]
    reuse_common_subplans: "ReuseCommonSubplans"
        fires ["SELECT * FROM (SELECT item, sum(amount) AS n FROM sales GROUP BY item) \
                WHERE n = (SELECT max(n) FROM (SELECT sum(amount) AS n FROM sales GROUP BY item))"]
        declines ["SELECT * FROM (SELECT item, sum(amount) AS n FROM sales GROUP BY item) \
                   WHERE n > (SELECT max(n) FROM (SELECT sum(amount) AS n FROM sales GROUP BY shop))"]
    aggregate_to_window: "AggregateToWindow"
        fires ["SELECT amount FROM sales s JOIN shops USING (shop) \
                WHERE name = 'n7' AND amount > (SELECT avg(amount) FROM sales WHERE shop = s.shop)"]
        declines ["SELECT amount FROM sales s WHERE amount > (SELECT avg(amount) FROM sales WHERE shop = s.shop)"]
    window_to_aggregate: "WindowToAggregate"
        fires ["SELECT amount, sum(amount) OVER (PARTITION BY item) FROM sales"]
        declines [
            "SELECT amount, sum(amount) OVER (PARTITION BY item ORDER BY amount) FROM sales",
            "SELECT item, sum(item) OVER (PARTITION BY amount) FROM sales",
        ]
    cascade_grouping_sets: "CascadeGroupingSets"
        fires ["SELECT shop, item, sum(amount), count(*) FROM sales GROUP BY ROLLUP (shop, item)"]
        declines ["SELECT shop, item, median(amount) FROM sales GROUP BY ROLLUP (shop, item)"]
    push_aggregate_through_join: "PushAggregateThroughJoin"
        fires [
            "SELECT color, sum(amount), count(*) FROM sales JOIN items USING (item) GROUP BY color",
            "SELECT name, count(amount) FROM shops LEFT JOIN sales USING (shop) GROUP BY name",
        ]
        declines [
            "SELECT name, count(*) FROM shops LEFT JOIN sales ON shops.shop = amount GROUP BY name",
            "SELECT name, sum(1000 div amount) FROM sales JOIN shops USING (shop) WHERE town > 0 GROUP BY name",
            "SELECT name, count(*) FROM sales a JOIN sales b USING (amount) JOIN shops ON a.shop = shops.shop \
             WHERE town < 20 GROUP BY name",
        ]
    aggregate_from_statistics: "AggregateFromStatistics"
        fires [
            "SELECT min(amount), max(shop), count(item), sum(item) FROM sales",
            "SELECT id FROM people WHERE born > (SELECT max(born) FROM people) - 7",
        ]
        declines [
            "SELECT max(amount) FROM sales WHERE shop = 3",
            "SELECT max(amount) FILTER (WHERE shop = 3), min(-amount), count(DISTINCT shop) FROM sales",
        ]
    factor_shifted_sums: "FactorShiftedSums"
        fires [
            "SELECT sum(b), sum(b + 1), sum(2 + b), sum(b - 3) FILTER (WHERE a > 1) FROM t GROUP BY a",
            "SELECT sum(b + 1L), sum(b + 2L), sum(b + 3L) FROM t WHERE a > 9",
        ]
        declines ["SELECT sum(b + 1), sum(b + 2), sum(3 - b) FROM t", "SELECT sum(amount + 1), sum(amount + 2), sum(amount + 3) FROM sales"]
    collapse_fan_out: "CollapseFanOut"
        fires [
            "SELECT min(a.amount), max(b.amount) FROM sales a JOIN sales b ON a.item = b.shop",
            "SELECT amount FROM sales a WHERE NOT EXISTS (SELECT * FROM sales b WHERE a.item = b.item AND b.amount > a.amount)",
            "SELECT id, EXISTS (SELECT * FROM sales WHERE id * 3 - 900 >= amount) FROM people",
        ]
        declines [
            "SELECT min(a.amount), sum(b.amount) FROM sales a JOIN sales b ON a.item = b.shop",
            "SELECT min(amount), max(name) FROM sales JOIN people ON id = shop",
            "SELECT id FROM people WHERE EXISTS (SELECT * FROM sales WHERE amount > id AND shop < twin)",
        ]
    use_unique_keys: "UseUniqueKeys"
        fires [
            "SELECT sum(amount) FROM sales LEFT JOIN people ON id = shop",
            "SELECT id, median(amount) FROM sales JOIN people ON id = shop GROUP BY id, name, city",
            "SELECT id, name, city, sum(amount), count(*) FROM sales JOIN people ON id = shop GROUP BY id, name, city",
            "SELECT id, name, count(born) FILTER (WHERE twin > 9), sum(twin), max(city) FROM people GROUP BY id, name",
        ]
        declines [
            "SELECT sum(amount) FROM sales LEFT JOIN people ON twin = amount",
            "SELECT twin, median(amount) FROM sales JOIN people ON twin = amount GROUP BY twin, city",
            "SELECT id, name, count(*) FROM people FULL JOIN sales ON id = amount GROUP BY id, name",
        ]
    top_k_push_down: "TopKPushDown"
        fires [
            "SELECT amount, name FROM sales LEFT JOIN people ON id = shop ORDER BY amount DESC LIMIT 3",
            "SELECT upper(name), id * 2 AS n FROM people ORDER BY n DESC LIMIT 3",
        ]
        declines [
            "SELECT amount, name FROM sales JOIN people ON id = shop ORDER BY amount DESC LIMIT 3",
            "SELECT amount, name FROM sales LEFT JOIN people ON id = shop ORDER BY name, amount LIMIT 3",
        ]
    limit_groups: "LimitGroups"
        fires ["SELECT count(*) FROM sales GROUP BY amount div 2, shop div 1000 LIMIT 3"]
        declines ["SELECT count(*) FROM sales GROUP BY item LIMIT 3"]
    fetch_winners_late: "FetchWinnersLate"
        fires [
            "SELECT * FROM people WHERE twin > 5 ORDER BY city DESC LIMIT 2",
            "SELECT * FROM sales FULL JOIN people ON id = amount - 1602 ORDER BY amount NULLS FIRST, id LIMIT 3",
        ]
        declines ["SELECT * FROM people ORDER BY born DESC LIMIT 20", "SELECT name FROM people ORDER BY born LIMIT 2"]
    split_disjunctive_join: "SplitDisjunctiveJoin"
        fires [
            "SELECT id, name, shop FROM people JOIN (SELECT shop, town FROM shops) ON id IN (shop, town) AND twin > town",
            "SELECT id, shop FROM people FULL JOIN shops ON people.name = shops.name AND id > 50 OR twin = town AND shop < 150",
            "SELECT id FROM people WHERE NOT EXISTS (SELECT * FROM shops WHERE id = shop OR twin = town)",
            "SELECT id, EXISTS (SELECT * FROM shops WHERE id = shop OR twin = town) FROM people",
            "SELECT id FROM people SEMI JOIN shops ON id = shop OR twin = town",
        ]
        declines [
            "SELECT id, shop FROM people JOIN shops ON id = shop OR twin < town",
            "SELECT id, shop FROM people JOIN shops ON people.name = shops.name AND (id = shop OR twin = town)",
            "SELECT a, x FROM t JOIN u ON a = x OR b = y",
        ]
    hoist_loop_invariants: "HoistLoopInvariants"
        fires ["SELECT s, color FROM t LEFT JOIN items ON contains(upper(color), lower(s))"]
        declines [
            "SELECT s, color FROM t JOIN items ON a = item AND contains(upper(color), lower(s))",
            "SELECT a, x FROM t JOIN u ON b * y > 0 AND a div b <> x",
        ]
    reorder_joins: "ReorderJoins"
        fires [
            "SELECT amount FROM shops CROSS JOIN items JOIN sales ON sales.shop = shops.shop AND sales.item = items.item WHERE town = 3",
            "SELECT a FROM t WHERE a IN (SELECT item FROM sales)",
        ]
        declines ["SELECT a FROM t WHERE a NOT IN (SELECT item FROM sales)"]
}

#[test]
fn a_group_that_is_not_joined_on_its_own_keys_is_no_window() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("rows.csv");
    std::fs::write(&path, "a,b,c\n1,2,5\n2,3,6\n9,2,7\n").unwrap();
    let groups = format!("SELECT b, c, count(*) AS n FROM '{}' GROUP BY b, c", path.display());
    let sql = format!("SELECT x.a, g.c, g.n FROM '{}' x JOIN ({groups}) g ON x.a = g.b ORDER BY c", path.display());
    assert_eq!(crate::common::rows(&crate::common::session(), &sql).unwrap(), ["2\t5\t1", "2\t7\t1"]);
}
