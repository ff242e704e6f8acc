//! Five queries derived from TPC-H, as DataFrames and as SQL: `cargo bench --bench dataframes -- DIR`, where `DIR` holds
//! the tables. Each time runs from a new session to the last row.

use std::time::Instant;

use zeolite::arrow::array::RecordBatch;
use zeolite::arrow::compute::concat_batches;
use zeolite::dsl::{avg, col, count, expr, lit, sum, when};
use zeolite::{Column, DataFrame, JoinKind, Result, Session, Type};

#[cfg(feature = "cli")]
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

const RUNS: usize = 5;

type Program = fn(&Session) -> Result<DataFrame>;

const QUERIES: [(&str, Program, &str); 5] = [
    (
        "q1",
        pricing_summary,
        "SELECT l_returnflag, l_linestatus, sum(l_quantity), sum(l_extendedprice),
             sum(l_extendedprice * (1 - l_discount)), sum(l_extendedprice * (1 - l_discount) * (1 + l_tax)),
             avg(l_quantity), avg(l_extendedprice), avg(l_discount), count(*)
         FROM lineitem WHERE l_shipdate <= DATE '1998-09-02' GROUP BY 1, 2 ORDER BY 1, 2",
    ),
    (
        "q3",
        shipping_priority,
        "SELECT l_orderkey, o_orderdate, o_shippriority, sum(l_extendedprice * (1 - l_discount)) AS revenue
         FROM customer, orders, lineitem
         WHERE c_mktsegment = 'BUILDING' AND c_custkey = o_custkey AND l_orderkey = o_orderkey
             AND o_orderdate < DATE '1995-03-15' AND l_shipdate > DATE '1995-03-15'
         GROUP BY 1, 2, 3 ORDER BY revenue DESC, o_orderdate LIMIT 10",
    ),
    (
        "q4",
        order_priority,
        "SELECT o_orderpriority, count(*) FROM orders
         WHERE o_orderdate >= DATE '1993-07-01' AND o_orderdate < DATE '1993-10-01'
             AND EXISTS (SELECT * FROM lineitem WHERE l_orderkey = o_orderkey AND l_commitdate < l_receiptdate)
         GROUP BY 1 ORDER BY 1",
    ),
    (
        "q5",
        local_supplier_volume,
        "SELECT n_name, sum(l_extendedprice * (1 - l_discount)) AS revenue
         FROM customer, orders, lineitem, supplier, nation, region
         WHERE c_custkey = o_custkey AND l_orderkey = o_orderkey AND l_suppkey = s_suppkey
             AND c_nationkey = s_nationkey AND s_nationkey = n_nationkey AND n_regionkey = r_regionkey
             AND r_name = 'ASIA' AND o_orderdate >= DATE '1994-01-01' AND o_orderdate < DATE '1995-01-01'
         GROUP BY n_name ORDER BY revenue DESC",
    ),
    (
        "q14",
        promotion_effect,
        "SELECT 100.00 * sum(CASE WHEN p_type LIKE 'PROMO%' THEN l_extendedprice * (1 - l_discount) ELSE 0 END)
             / sum(l_extendedprice * (1 - l_discount))
         FROM lineitem, part
         WHERE l_partkey = p_partkey AND l_shipdate >= DATE '1995-09-01' AND l_shipdate < DATE '1995-10-01'",
    ),
];

fn date(text: &str) -> Column {
    lit(text).cast(Type::Date)
}

fn during(column: &str, start: &str, end: &str) -> Column {
    col(column).ge(date(start)) & col(column).lt(date(end))
}

fn equal(left: &str, right: &str) -> Column {
    col(left).eq(col(right))
}

fn revenue() -> Column {
    col("l_extendedprice") * (lit(1) - col("l_discount"))
}

fn pricing_summary(session: &Session) -> Result<DataFrame> {
    let (keys, charge) = (["l_returnflag", "l_linestatus"], revenue() * (lit(1) + col("l_tax")));
    let sums = [col("l_quantity"), col("l_extendedprice"), revenue(), charge].map(sum);
    let averages = ["l_quantity", "l_extendedprice", "l_discount"].map(avg);
    let shipped = session.table("lineitem")?.filter(col("l_shipdate").le(date("1998-09-02")))?;
    shipped.group_by(keys).agg(sums.into_iter().chain(averages).chain([count("*")]))?.sort(keys)
}

fn shipping_priority(session: &Session) -> Result<DataFrame> {
    let customers = session.table("customer")?.filter(col("c_mktsegment").eq("BUILDING"))?;
    let orders = session.table("orders")?.filter(col("o_orderdate").lt(date("1995-03-15")))?;
    let items = session.table("lineitem")?.filter(col("l_shipdate").gt(date("1995-03-15")))?;
    customers
        .join(&orders, equal("c_custkey", "o_custkey"), JoinKind::Inner)?
        .join(&items, equal("l_orderkey", "o_orderkey"), JoinKind::Inner)?
        .group_by(["l_orderkey", "o_orderdate", "o_shippriority"])
        .agg([sum(revenue()).alias("revenue")])?
        .sort([col("revenue").desc(), col("o_orderdate")])?
        .limit(10)
}

fn order_priority(session: &Session) -> Result<DataFrame> {
    let late = session.table("lineitem")?.filter(col("l_commitdate").lt(col("l_receiptdate")))?;
    let orders = session.table("orders")?.filter(during("o_orderdate", "1993-07-01", "1993-10-01"))?;
    let delayed = orders.join(&late, equal("l_orderkey", "o_orderkey"), JoinKind::Semi)?;
    delayed.group_by(["o_orderpriority"]).count()?.sort(["o_orderpriority"])
}

fn local_supplier_volume(session: &Session) -> Result<DataFrame> {
    let joins = [
        ("orders", equal("c_custkey", "o_custkey")),
        ("lineitem", equal("l_orderkey", "o_orderkey")),
        ("supplier", equal("l_suppkey", "s_suppkey") & equal("c_nationkey", "s_nationkey")),
        ("nation", equal("s_nationkey", "n_nationkey")),
        ("region", equal("n_regionkey", "r_regionkey")),
    ];
    let join = |left: DataFrame, (table, condition)| left.join(&session.table(table)?, condition, JoinKind::Inner);
    let sales = joins.into_iter().try_fold(session.table("customer")?, join)?;
    sales
        .filter(col("r_name").eq("ASIA") & during("o_orderdate", "1994-01-01", "1995-01-01"))?
        .group_by(["n_name"])
        .agg([sum(revenue()).alias("revenue")])?
        .sort([col("revenue").desc()])
}

fn promotion_effect(session: &Session) -> Result<DataFrame> {
    let promoted = when(col("p_type").like("PROMO%"), revenue()).otherwise(0);
    let items = session.table("lineitem")?.filter(during("l_shipdate", "1995-09-01", "1995-10-01"))?;
    let sales = items.join(&session.table("part")?, equal("l_partkey", "p_partkey"), JoinKind::Inner)?;
    sales.agg([expr("100.00") * sum(promoted) / sum(revenue())])
}

fn timed(folder: &str, query: impl Fn(&Session) -> Result<DataFrame>) -> Result<(f64, RecordBatch)> {
    let (start, session) = (Instant::now(), Session::new());
    session.register_folder(folder)?;
    let batches = query(&session)?.collect()?;
    Ok((start.elapsed().as_secs_f64(), concat_batches(&batches[0].schema(), &batches)?))
}

fn main() -> Result<()> {
    let Some(folder) = std::env::args().skip(1).find(|argument| !argument.starts_with('-')) else {
        println!("Name a folder of TPC-H tables, which `benches/run tpch` generates.");
        return Ok(());
    };
    println!("{:8}{:>10}{:>12}{:>8}", "query", "SQL", "DataFrame", "ratio");
    for (name, program, sql) in QUERIES {
        let (mut by_text, mut by_calls) = (f64::INFINITY, f64::INFINITY);
        for _ in 0..RUNS {
            let (text, calls) = (timed(&folder, |session| session.sql(sql))?, timed(&folder, program)?);
            assert_eq!(text.1.columns(), calls.1.columns(), "the answers to {name} differ");
            (by_text, by_calls) = (by_text.min(text.0), by_calls.min(calls.0));
        }
        let verdict = if by_calls <= by_text * 1.05 { "met" } else { "MISSED" };
        println!("{name:8}{by_text:10.3}{by_calls:12.3}{:8.3}  [target 1.05: {verdict}]", by_calls / by_text);
    }
    Ok(())
}
