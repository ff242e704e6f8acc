//! Sessions and DataFrames.

#[path = "../examples/flights.rs"]
#[expect(dead_code, reason = "its `main` is not called")]
mod flights;

use std::sync::Arc;

use regex::Regex;
use zeolite::arrow::array::{Array, ArrayRef, AsArray, RecordBatch, StringArray, UInt8Array};
use zeolite::arrow::datatypes::DataType;
use zeolite::dsl::{self, avg, col, count, count_distinct, expr, lambda, lit, row_number, sum, when};
use zeolite::{DataFrame, ExplainFormat, ExplainMode, JoinKind, Result, SaveMode, Type, Window};

use crate::common::{lines, rows, session};

/// The rows in sorted order, with spaces between values and `|` between rows.
fn sorted(frame: Result<DataFrame>) -> String {
    let mut rows = lines(&frame.unwrap()).unwrap();
    rows.sort();
    rows.join("|").replace('\t', " ")
}

fn sales() -> DataFrame {
    let rows = "('tea', 2023, 5), ('tea', 2024, 7), ('rye', 2024, 2), ('rye', 2024, NULL)";
    session().sql(&format!("VALUES {rows} AS sales(item, year, units)")).unwrap()
}

/// The section of an explanation that has this title, with its ids numbered in order of appearance.
fn section(explanation: &str, title: &str) -> String {
    let text = explanation.split(&format!("== {title} ==\n")).nth(1).unwrap().split("\n==").next().unwrap();
    let mut seen: Vec<String> = Vec::new();
    let renumber = |id: &regex::Captures| {
        let known = seen.iter().position(|known| *known == id[0]);
        seen.extend(known.is_none().then(|| id[0].to_owned()));
        format!("#{}", known.unwrap_or(seen.len() - 1))
    };
    Regex::new(r"#\d+").unwrap().replace_all(text.trim(), renumber).into_owned()
}

#[test]
fn the_example_reaches_one_plan_from_sql_and_from_dataframes() -> Result<()> {
    let session = session();
    let program = flights::delays(&session)?;
    let query = session.sql(include_str!("../examples/flights.sql"))?;
    let [by_calls, by_text] = [&program, &query].map(|frame| frame.explain(ExplainMode::Extended).unwrap());
    let optimized = section(&by_text, "Optimized Logical Plan");
    assert_eq!(section(&by_calls, "Optimized Logical Plan"), optimized);

    let scan = optimized.lines().find(|line| line.contains("parquet")).unwrap();
    assert!(scan.contains("PushedFilters") && scan.contains(">= 6") && !scan.contains("tailnum"), "{scan}");
    assert!(section(&by_text, "Parsed Logical Plan").contains("'f.dest"));
    assert!(section(&by_text, "Analyzed Logical Plan").contains("tailnum#"));
    let physical = section(&by_text, "Physical Plan");
    assert!(physical.contains("partial_") && physical.contains("Exchange"), "{physical}");

    assert_eq!(lines(&program)?, lines(&query)?);
    // As DuckDB computes it from the same files.
    assert_eq!(lines(&query)?[0], "BHM\tBirmingham Intl\t33.562942\t-86.75355\t86\t49.9");
    Ok(())
}

#[test]
fn transforms() -> Result<()> {
    let sales = sales();
    let size = when(col("units").ge(7), "big").when(col("units").gt(2), "fair").otherwise("small");
    assert_eq!(sorted(sales.select([size])), "big|fair|small|small");
    let doubled = sales
        .filter(col("item").starts_with("t") & !col("year").isin([2023]))?
        .with_column("units", col("units") * 2)?;
    assert_eq!(sorted(Ok(doubled.clone())), "tea 2024 14");
    assert_eq!(doubled.with_column_renamed("ITEM", "name")?.drop(["year", "absent"])?.columns(), ["name", "units"]);
    assert_eq!(sorted(sales.select(["item", "year"])?.distinct()), "rye 2024|tea 2023|tea 2024");
    assert_eq!(sorted(sales.drop_duplicates(["item"])?.select(["item"])), "rye|tea");
    assert_eq!(
        lines(&sales.sort([col("units").desc_nulls_first()])?.offset(1)?.limit(2)?.select(["units"])?)?,
        ["7", "5"]
    );
    assert_eq!(sorted(sales.limit(1)?.unpivot(&["item"], &["year", "units"], "k", "v")), "tea units 5|tea year 2023");
    let sums =
        dsl::transform(expr("array(1, 2)"), lambda(|[x]| dsl::transform(expr("array(10)"), lambda(|[y]| x + y))));
    assert_eq!(sorted(sales.limit(1)?.select([dsl::explode(sums)])), "[11]|[12]");
    Ok(())
}

#[test]
fn aggregates_and_windows() -> Result<()> {
    let sales = sales();
    assert_eq!(sorted(sales.group_by(["item"]).agg([sum("units"), count("*")])), "rye 2 2|tea 12 2");
    assert_eq!(sorted(sales.group_by([(col("year") % 2).alias("odd")]).count()), "0 3|1 1");
    assert_eq!(sorted(sales.agg([count_distinct(["year"]), avg("units").filter(col("item").eq("tea"))])), "2 6.0");
    assert_eq!(sorted(sales.rollup(["item"]).agg([sum("units")])), "NULL 14|rye 2|tea 12");
    assert_eq!(sales.cube(["item", "year"]).count()?.count()?, 3 + 2 + 2 + 1);
    let sets = vec![vec![col("year")], vec![]];
    assert_eq!(sorted(sales.grouping_sets(sets, ["year"]).count()), "2023 1|2024 3|NULL 4");
    assert_eq!(sorted(sales.group_by(["item"]).pivot("year")?.agg([sum("units")])), "rye NULL 2|tea 5 7");
    let by_item = Window::new().partition_by(["item"]).order_by([col("units").desc()]);
    let ahead = by_item.clone().rows_between(1, Window::UNBOUNDED_FOLLOWING);
    let columns = [col("units"), row_number().over(&by_item), sum("units").over(&ahead)];
    assert_eq!(sorted(sales.select(columns)), "2 1 NULL|5 2 NULL|7 1 5|NULL 2 NULL");
    let near = Window::new().order_by([col("units")]).range_between(-2, 0);
    assert_eq!(sorted(sales.select([col("units"), sum("units").over(&near)])), "2 2|5 5|7 12|NULL NULL");
    Ok(())
}

#[test]
fn joins_and_set_operations() -> Result<()> {
    let session = session();
    let (low, high) = (session.range(0..3)?, session.range(2..4)?);
    assert_eq!(sorted(low.join(&high, low.col("id").eq(high.col("id")), JoinKind::Left)), "0 NULL|1 NULL|2 2");
    assert_eq!(sorted(low.join_using(&high, ["id"], JoinKind::Full)), "0|1|2|3");
    assert_eq!(sorted(low.alias("a")?.join(&low.alias("b")?, col("a.id").gt(col("b.id")), JoinKind::Semi)), "1|2");
    assert_eq!(low.cross_join(&low.hint("broadcast")?)?.count()?, 9);
    assert_eq!(sorted(low.union(&high)?.except_all(&low)), "2|3");
    assert_eq!(sorted(low.intersect(&high)), "2");
    assert_eq!(sorted(low.filter(col("id").isin_frame(&high))?.select([high.agg([sum("id")])?.scalar()])), "5");
    let (ab, bc) = (session.sql("SELECT 1 a, 2 b")?, session.sql("SELECT 4 c, 3 B")?);
    assert_eq!(sorted(ab.union_by_name(&bc, true)), "1 2 NULL|NULL 3 4");
    assert!(ab.union_by_name(&bc, false).is_err());
    Ok(())
}

#[test]
fn missing_values_and_statistics() -> Result<()> {
    let frame =
        session().sql("VALUES (1, double('NaN'), 'a'), (NULL, 2.5D, NULL), (NULL, NULL, NULL) AS t(i, d, s)")?;
    assert_eq!(sorted(frame.na().fill(0)), "0 0.0 NULL|0 2.5 NULL|1 0.0 a");
    assert_eq!(sorted(frame.na().subset(["s"]).fill("?")?.select(["s"])), "?|?|a");
    assert_eq!(sorted(frame.na().replace([("a", "b")])?.select(["s"])), "NULL|NULL|b");
    let counts =
        [frame.na().drop_any()?, frame.na().drop_below(2)?, frame.na().drop_all()?].map(|rows| rows.count().unwrap());
    assert_eq!(counts, [0, 1, 2]);
    let described = lines(&session().range(1..4)?.describe()?)?;
    assert_eq!(described, ["count\t3", "mean\t2.0", "stddev\t1.0", "min\t1", "max\t3"]);
    Ok(())
}

#[test]
fn samples_and_splits() -> Result<()> {
    let numbers = session().range(0..10_000)?;
    assert!((2200..2800).contains(&numbers.sample(0.25, Some(1))?.count()?));
    let parts = numbers.random_split(&[3.0, 1.0], 7)?;
    assert!((2200..2800).contains(&parts[1].count()?));
    assert_eq!(sorted(parts[0].union(&parts[1])?.agg([count("id"), count_distinct(["id"])])), "10000 10000");
    let copies = numbers.select([col("id") % 2])?.random_split(&[3.0, 1.0], 7)?;
    assert!((2200..2800).contains(&copies[1].count()?));
    assert_eq!((copies[0].count()? + copies[1].count()?, copies[0].columns().len()), (10_000, 1));
    Ok(())
}

#[test]
fn arrow_goes_in_and_out() -> Result<()> {
    let session = session();
    let names: ArrayRef = Arc::new(StringArray::from(vec![Some("ash"), None]));
    let batch = RecordBatch::try_from_iter([("name", names), ("size", Arc::new(UInt8Array::from(vec![200, 1])))])?;
    let trees = session.create_data_frame([batch.clone(), batch.clone()])?;
    assert_eq!(trees.schema().iter().map(|field| &field.ty).collect::<Vec<_>>(), [&Type::String, &Type::SmallInt]);
    trees.create_temp_view("trees")?;
    assert_eq!(trees.create_temp_view("TREES").unwrap_err().class(), "TEMP_TABLE_OR_VIEW_ALREADY_EXISTS");
    let result = session.sql("SELECT upper(name) FROM trees WHERE size > 100 LIMIT 1")?.collect()?;
    assert_eq!(result[0].column(0).data_type(), &DataType::Utf8View);
    assert_eq!(result[0].column(0).as_string_view().value(0), "ASH");
    assert_eq!(sorted(session.read_arrow(trees.stream()?.into_reader())), sorted(Ok(trees)));
    assert_eq!(
        session.create_data_frame([batch.clone(), batch.project(&[0])?]).unwrap_err().class(),
        "SCHEMA_MISMATCH"
    );
    Ok(())
}

#[test]
fn errors_surface_at_the_call_that_caused_them() -> Result<()> {
    let sales = sales();
    let class = |result: Result<DataFrame>| result.unwrap_err().class();
    assert!(class(sales.select(["prize"])).starts_with("UNRESOLVED_COLUMN"));
    assert!(class(sales.select([sales.col("prize")])).starts_with("UNRESOLVED_COLUMN"));
    assert_eq!(class(sales.filter(expr("units >"))), "PARSE_SYNTAX_ERROR");
    assert_eq!(class(sales.select([col("units").otherwise(1)])), "INVALID_WHEN_OTHERWISE");
    assert_eq!(sales.select([lit(1) / 0])?.collect().unwrap_err().class(), "DIVIDE_BY_ZERO");
    let span = session().sql("SELECT 1 + missing").unwrap_err().span().unwrap();
    assert_eq!(span.start..span.end, 11..18);
    Ok(())
}

#[test]
fn parameters_are_values_and_never_sql() -> Result<()> {
    let session = session();
    assert_eq!(
        sorted(session.sql_with("SELECT ?, ? + 1", ["'; DROP TABLE t; --".into(), 2.into()])),
        "'; DROP TABLE t; -- 3"
    );
    assert_eq!(
        sorted(
            session.sql_with_named("SELECT IDENTIFIER(:c) * :n FROM range(:n)", [("n", 2.into()), ("c", "id".into())])
        ),
        "0|2"
    );
    assert_eq!(session.sql("SELECT :missing").unwrap_err().class(), "UNBOUND_SQL_PARAMETER");
    Ok(())
}

#[test]
fn one_session_serves_many_threads_and_loses_no_insert() -> Result<()> {
    let session = session();
    session.sql("CREATE TABLE t (n INT)")?;
    std::thread::scope(|scope| {
        for thread in 0..4 {
            let session = &session;
            scope.spawn(move || {
                for n in 0..25 {
                    session.sql_with("INSERT INTO t VALUES (?)", [(thread * 25 + n).into()]).unwrap();
                    assert!(session.table("t").unwrap().count().unwrap() > n as u64);
                }
            });
        }
    });
    assert_eq!(rows(&session, "SELECT count(DISTINCT n), sum(n) FROM t")?, ["100\t4950"]);
    Ok(())
}

#[test]
fn a_handle_cancels_its_own_query_only() -> Result<()> {
    let session = session();
    let (mut endless, other) =
        (session.sql("SELECT max(id % 7) FROM range(1000000000000000)")?.stream()?, session.range(0..5)?.stream()?);
    let handle = endless.cancellation();
    let worker = std::thread::spawn(move || endless.next().unwrap().unwrap_err());
    handle.cancel();
    assert_eq!(worker.join().unwrap().class(), "QUERY_CANCELLED");
    assert_eq!(other.map(|batch| batch.unwrap().num_rows()).sum::<usize>(), 5);
    Ok(())
}

#[test]
fn explains_in_every_mode_and_format() -> Result<()> {
    let frame = session().sql("SELECT id AS `</script>` FROM range(100) WHERE id < 1 + 2")?;
    assert!(frame.explain(ExplainMode::Simple)?.starts_with("== Physical Plan ==\n"));
    assert!(frame.explain(ExplainMode::Cost)?.contains("Statistics(rowCount="));
    assert!(frame.explain(ExplainMode::Analyze)?.contains("rows=3"));
    let rules = frame.explain(ExplainMode::Rules)?;
    let folding: Vec<&str> =
        rules.split(": ConstantFolding ==").nth(1).unwrap().split("==").next().unwrap().lines().collect();
    assert!(folding.iter().any(|line| line.starts_with('-') && line.contains("1 + 2")), "{rules}");
    assert!(folding.iter().any(|line| line.starts_with('+') && line.contains("< 3")), "{rules}");
    let json = frame.explain_as(ExplainMode::Extended, ExplainFormat::Json)?;
    let part =
        |path: &str| sorted(session().sql_with("SELECT get_json_object(?, ?)", [json.clone().into(), path.into()]));
    assert_eq!(part("$.columns[0]"), "</script>: bigint");
    assert!(part("$.parsed.children[0].label").starts_with("'Filter"));
    assert_eq!(frame.explain_as(ExplainMode::Simple, ExplainFormat::Html)?.matches("</script>").count(), 1);
    Ok(())
}

#[test]
fn writes_files_and_tables() -> Result<()> {
    let (sales, folder) = (sales(), tempfile::tempdir().unwrap());
    let (session, path) = (sales.session(), folder.path().join("sales"));
    sales.write().option("sep", ";").partition_by(["year"]).csv(&path)?;
    assert_eq!(sales.write().csv(&path).unwrap_err().class(), "PATH_ALREADY_EXISTS");
    assert_eq!(sorted(session.read().csv(&path)?.select(["item", "year", "units"])), sorted(Ok(sales.clone())));
    sales.limit(1)?.write().save_file(path.with_extension("json"))?;
    let line = std::fs::read_to_string(path.with_extension("json")).unwrap();
    assert_eq!(line, "{\"item\":\"tea\",\"year\":2023,\"units\":5}\n");

    let append = |frame: &DataFrame| frame.write().mode(SaveMode::Append).save_as_table("kept");
    append(&sales)?;
    append(&sales.select(["units", "year", "item"])?)?;
    let cached = session.table("kept")?.agg([sum("units")])?.cache()?;
    sales.limit(1)?.write().mode(SaveMode::Overwrite).insert_into("kept")?;
    assert_eq!((sorted(Ok(cached)), sorted(session.table("kept"))), ("28".to_owned(), "tea 2023 5".to_owned()));
    Ok(())
}

#[test]
fn a_cached_table_holds_until_it_is_refreshed_or_its_source_changes() -> Result<()> {
    let (session, folder) = (session(), tempfile::tempdir().unwrap());
    let file = folder.path().join("t.csv");
    let run = |sql: &str| rows(&session, sql).unwrap().join("|");
    std::fs::write(&file, "n\n1\n").unwrap();
    session.register_folder(folder.path())?;
    run("CREATE TABLE more AS SELECT 10 AS n");
    run("DECLARE factor = 1");
    run("CACHE TABLE total AS SELECT sum(n) * factor FROM (FROM t UNION ALL FROM more)");
    let after = |n: i32, sql: &str| {
        std::fs::write(&file, format!("n\n{n}\n")).unwrap();
        run(sql);
        run("FROM total")
    };
    assert_eq!(after(2, "CREATE TABLE unrelated AS SELECT 1"), "11");
    assert_eq!(after(3, "REFRESH TABLE total"), "13");
    assert_eq!(after(4, "SELECT 1"), "13");
    assert_eq!(after(5, "INSERT INTO more VALUES (20)"), "35");
    for (undo, expected) in [("UNCACHE TABLE total", "37"), ("CLEAR CACHE", "37"), ("SET VAR factor = 2", "74")] {
        assert_eq!(after(6, "CACHE TABLE total"), "36");
        assert_eq!(after(7, undo), expected);
    }
    assert!(session.sql("CACHE TABLE broken AS SELECT 1 / 0").is_err() && session.table("broken").is_err());
    Ok(())
}

#[test]
fn a_late_row_widens_a_dataframe_and_a_view() -> Result<()> {
    let (session, folder) = (session(), tempfile::tempdir().unwrap());
    let (file, ones) = (folder.path().join("late.csv"), format!("1,{}\n", "x".repeat(100)).repeat(30_000));
    std::fs::write(&file, format!("n,text\n{ones}0.5,x\n{ones}{ones}")).unwrap();
    let late = session.read().csv(&file)?;
    assert_eq!(late.schema()[0].ty, Type::BigInt, "the sample must miss the row for this to test anything");
    assert_eq!(sorted(late.with_column_renamed("n", "m")?.agg([sum("m")])), "90000.5");
    for view in ["TEMP VIEW a", "VIEW b"] {
        session.sql(&format!("CREATE {view} AS FROM '{}'", file.display()))?;
    }
    assert_eq!(rows(&session, "SELECT (SELECT min(n) FROM a), (SELECT min(n) FROM b)")?, ["0.5\t0.5"]);
    Ok(())
}

#[test]
fn structs_go_in_and_out() -> Result<()> {
    #[derive(Debug, PartialEq, serde::Serialize, serde::Deserialize)]
    struct Tree {
        name: String,
        rings: Vec<u8>,
        height: Option<f64>,
    }
    let trees = [Tree { name: "ash".into(), rings: vec![1, 200], height: None }];
    let frame = session().from_rows(&trees)?;
    assert_eq!(frame.collect_as::<Tree>()?, trees);
    assert_eq!(frame.select_expr(["upper(name)", "size(rings)"])?.collect_as::<(String, i32)>()?, [("ASH".into(), 2)]);
    assert_eq!(frame.drop(["name"])?.collect_as::<Tree>().unwrap_err().class(), "SCHEMA_MISMATCH");
    Ok(())
}

#[test]
fn repartition_gives_the_number_of_files() -> Result<()> {
    let (session, folder) = (session(), tempfile::tempdir().unwrap());
    for (count, parts, lengths) in [(10_000, 3, "3334 3333 3333"), (2, 5, "1 1"), (0, 2, "")] {
        let path = folder.path().join(count.to_string());
        session.range(0..count)?.repartition(parts)?.filter(col("id").ge(0))?.write().parquet(&path)?;
        let files = session.read().parquet(&path)?.select([expr("input_file_name()").alias("file"), col("id")])?;
        assert_eq!(lines(&files.group_by(["file"]).count()?.sort(["file"])?.select(["count"])?)?.join(" "), lengths);
        assert!(files.select(["id"])?.collect_as::<(i64,)>()?.into_iter().map(|(id,)| id).eq(0..count));
    }
    assert_eq!(session.range(0..1)?.repartition(0).unwrap_err().class(), "INVALID_PARAMETER_VALUE");
    Ok(())
}

#[test]
fn rust_values_have_the_columns_that_a_dataset_gives_them() -> Result<()> {
    let (session, pairs) = (session(), [(7_u64, "ash".to_owned())]);
    let frame = session.from_rows(&pairs)?;
    assert_eq!(frame.schema(), [zeolite::Field::new("_1", Type::BigInt), zeolite::Field::new("_2", Type::String)]);
    assert_eq!(frame.schema(), session.parallelize(pairs.clone()).to_data_frame()?.schema());
    assert_eq!(frame.collect_as::<(u64, String)>()?, pairs);
    assert_eq!(sorted(session.from_rows(&[1, 2])?.agg([sum("value")])), "3");
    assert_eq!(session.from_rows::<(i32,)>(&[])?.count()?, 0);
    assert_eq!(session.from_rows(&[u64::MAX]).unwrap_err().class(), "SCHEMA_MISMATCH");
    Ok(())
}

#[test]
fn intersect_all_keeps_repeats_and_get_field_reads_a_struct() -> Result<()> {
    let years = sales().select([expr("struct(item, year)").get_field("year")])?;
    assert_eq!(sorted(years.intersect_all(&years.limit(3)?)), "2023|2024|2024");
    Ok(())
}
