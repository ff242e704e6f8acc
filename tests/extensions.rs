//! Functions, aggregates, sources and rules that a program adds.

#[path = "../examples/extensions.rs"]
#[expect(dead_code, reason = "its `main` is not called")]
mod example;

use std::sync::{Arc, Mutex};

use zeolite::arrow::array::{ArrayRef, RecordBatch, StringArray, UInt8Array};
use zeolite::extend::{Partition, Selection, TableSource};
use zeolite::{Error, ExplainMode, Field, Result, Type};

use crate::common::{lines, rows, session};

#[test]
fn the_example_uses_all_four() -> Result<()> {
    let session = session();
    let query = example::extended_query(&session)?;
    assert_eq!(lines(&query)?, ["1\t5", "0\t6"]);
    assert!(query.explain(ExplainMode::Rules)?.contains(": MirrorTwice =="));
    assert_eq!(rows(&session, "SELECT count(*) FROM dominoes")?, ["28"]);
    assert_eq!(rows(&session, "SHOW USER FUNCTIONS")?, ["mirror", "spread"]);
    Ok(())
}

#[test]
fn an_aggregate_works_wherever_a_built_in_one_does() -> Result<()> {
    let session = session();
    example::extended_query(&session)?;
    session.sql("CREATE TEMP VIEW t AS SELECT id, id % 1000 AS k, nullif(hash(id) % 99, 7) AS v FROM range(150000)")?;
    let queries = [
        "SELECT k, @(v) FROM t GROUP BY k ORDER BY k",
        "SELECT @(v) FROM t WHERE id < 0",
        "SELECT @(v) FROM t WHERE id < 500 GROUP BY ROLLUP(k % 3) ORDER BY 1",
    ];
    for query in queries {
        assert_eq!(
            rows(&session, &query.replace('@', "spread"))?,
            rows(&session, &query.replace("@(v)", "max(v) - min(v)"))?
        );
    }
    let over = |call: &str| {
        rows(
            &session,
            &format!("SELECT {call} FROM t WHERE id < 300 WINDOW w AS (ORDER BY id ROWS 40 PRECEDING) ORDER BY id"),
        )
    };
    assert_eq!(over("spread(v) OVER w")?, over("max(v) OVER w - min(v) OVER w")?);
    assert_eq!(rows(&session, "SELECT spread(DISTINCT k) FILTER (WHERE k < 10) FROM t")?, ["9"]);
    Ok(())
}

#[test]
fn closures_see_nulls_only_through_options() -> Result<()> {
    let session = session();
    session.register_function("greet", |name: String, title: Option<String>| {
        format!("{}{name}", title.unwrap_or_default())
    })?;
    let sql = "SELECT GREET(name, title) FROM VALUES (NULL, 'x'), ('Ann', 'Dr '), ('Bo', NULL) AS t(name, title)";
    assert_eq!(rows(&session, sql)?, ["NULL", "Dr Ann", "Bo"]);
    let class = |sql| rows(&session, sql).unwrap_err().class();
    assert_eq!(class("SELECT greet('a')"), "WRONG_NUM_ARGS");
    assert_eq!(class("SELECT greet(array(1), 'a')"), "DATATYPE_MISMATCH");
    for taken in ["Greet", "abs"] {
        assert_eq!(session.register_function(taken, |x: i32| x).unwrap_err().class(), "ROUTINE_ALREADY_EXISTS");
    }
    assert_eq!(crate::common::session().sql("SELECT greet('a', 'b')").unwrap_err().class(), "UNRESOLVED_ROUTINE");
    Ok(())
}

#[test]
fn a_faulty_function_fails_its_own_query_alone() -> Result<()> {
    let session = session();
    session.register_function("checked", |n: i64| if n < 5 { Ok(n) } else { Err(Error::new("TOO_BIG", "over 4")) })?;
    session.register_function("panics", |n: i64| if n < 100_000 { n } else { panic!("on purpose") })?;
    session.register_batch_function("short", vec![Type::BigInt], Type::BigInt, |columns| Ok(columns[0].slice(0, 1)))?;
    let failure = |call| rows(&session, &format!("SELECT sum({call}) FROM range(200000)")).unwrap_err();
    assert_eq!(failure("checked(id)").class(), "TOO_BIG");
    assert!(failure("panics(id)").message().contains("on purpose"));
    assert!(failure("panics(100000)").message().contains("on purpose"));
    assert_eq!(failure("short(id)").class(), "FAILED_EXECUTE_UDF");
    assert_eq!(rows(&session, "SELECT sum(if(id < 5, checked(id), 0)) FROM range(200000)")?, ["10"]);
    Ok(())
}

/// Notes what it is asked for, and filters nothing.
struct Spy(Arc<Mutex<String>>);

impl TableSource for Spy {
    fn fields(&self) -> Vec<Field> {
        vec![Field::new("unused", Type::String), Field::new("name", Type::String), Field::new("n", Type::Int)]
    }

    fn scan(&self, selection: &Selection) -> Result<Vec<Partition>> {
        let filters = selection.filters.iter().map(|filter| (filter.column, filter.op, filter.value.as_i64()));
        *self.0.lock().unwrap() = format!("{:?} {:?}", selection.columns, filters.collect::<Vec<_>>());
        let text: ArrayRef = Arc::new(StringArray::from(vec!["a", "b", "c"]));
        let columns = [("unused", text.clone()), ("name", text), ("n", Arc::new(UInt8Array::from(vec![1, 2, 3])))];
        let batch = RecordBatch::try_from_iter(columns)?.project(&selection.columns)?;
        Ok((0..2).map(|_| Box::new([Ok(batch.slice(0, 0)), Ok(batch.clone())].into_iter()) as Partition).collect())
    }
}

#[test]
fn a_source_is_told_the_columns_and_filters_and_may_ignore_the_filters() -> Result<()> {
    let (session, asked) = (session(), Arc::default());
    session.set("zeolite.batchRows", "2")?;
    session.read_source(Spy(Arc::clone(&asked)))?.create_temp_view("spy")?;
    assert_eq!(rows(&session, "SELECT name FROM spy WHERE 1 < n")?, ["b", "c", "b", "c"]);
    assert_eq!(*asked.lock().unwrap(), "[1, 2] [(2, Gt, Some(1))]");
    Ok(())
}
