//! A statement stops in any phase. Each of these would not end, or would succeed, if it went on.

use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, Barrier, mpsc};

use zeolite::{Result, Session};

use crate::common::{rows, session};

const ENDLESS: &str = "range(1000000000000000)";

fn with_timeout(timeout: &str) -> Session {
    let session = session();
    session.set("zeolite.statementTimeout", timeout).unwrap();
    session
}

#[test]
fn parsing_and_analysis_run_out_of_time() {
    let session = with_timeout("1ns");
    let class = |sql: &str| session.sql(sql).map(drop).map_err(|error| error.class());
    // It is the parser that stops, since an EXPLAIN of this kind is refused before any analysis.
    assert_eq!(class(&format!("EXPLAIN DECLARE v = array({}1)", "1, ".repeat(2000))), Err("QUERY_TIMEOUT"));
    assert_eq!(class(&format!("SELECT {}1", "1, ".repeat(100))), Err("QUERY_TIMEOUT"));
    assert_eq!(class("SET zeolite.statementTimeout = 0"), Ok(()));
    assert_eq!(class(&format!("SELECT {}1", "1, ".repeat(100))), Ok(()));
}

#[test]
fn the_lexer_runs_out_of_time() {
    // A lexer that went on to the end would find the open quote.
    let outcome = with_timeout("1ns").sql(&format!("SELECT {}'", "1, ".repeat(100_000)));
    assert_eq!(outcome.unwrap_err().class(), "QUERY_TIMEOUT");
}

#[test]
fn planning_does_not_wait_for_a_large_constant() -> Result<()> {
    let (session, gate) = (session(), Arc::new(Barrier::new(2)));
    let (interrupted, stuck) = (session.clone(), gate.clone());
    session.register_function("stuck", move |_: String| {
        interrupted.interrupt_all();
        stuck.wait().is_leader()
    })?;
    let outcome = session.sql("EXPLAIN SELECT stuck(repeat('a', 9000000))");
    assert_eq!(outcome.unwrap_err().class(), "QUERY_CANCELLED");
    gate.wait();
    // One that is found to be large on the way is computed again, and not taken for a failure.
    assert_eq!(
        rows(&session, "SELECT octet_length(repeat('ab', 5000000)), size(sequence(1L, 2000000L))")?,
        ["10000000\t2000000"]
    );
    Ok(())
}

#[test]
fn listing_and_inference_run_out_of_time() {
    for table in ["'data/airports.csv'", "'data/airlines.json'", "'data/*.parquet'", "text.`docs/images`"] {
        let outcome = with_timeout("1ns").sql(&format!("SELECT * FROM {table}"));
        assert_eq!(outcome.unwrap_err().class(), "QUERY_TIMEOUT", "{table}");
    }
}

#[test]
fn the_optimizer_is_interrupted() -> Result<()> {
    let (session, calls) = (session(), Arc::new(AtomicUsize::new(0)));
    let (interrupted, counted) = (session.clone(), calls.clone());
    session.register_function("interrupt", move |n: i32| {
        interrupted.interrupt_all();
        counted.fetch_add(1, SeqCst);
        n
    })?;
    let outcome = session.sql("EXPLAIN SELECT interrupt(1), interrupt(2), interrupt(3)");
    assert_eq!((outcome.unwrap_err().class(), calls.load(SeqCst)), ("QUERY_CANCELLED", 1));
    assert_eq!(rows(&session, "SELECT 7")?, ["7"]);
    Ok(())
}

#[test]
fn one_long_call_runs_out_of_time() {
    let calls = [
        "levenshtein(repeat('a', 1000000), repeat('b', 1000000))",
        "jaro_winkler_similarity(repeat('a', 3000000), repeat('b', 3000000))",
        "aggregate(sequence(1, 100000), 0, (sum, n) -> sum + size(array_distinct(sequence(1, 100000 + n))) % 2)",
    ];
    for call in calls {
        assert_eq!(rows(&with_timeout("100ms"), &format!("SELECT {call}")).unwrap_err().class(), "QUERY_TIMEOUT");
    }
}

#[test]
fn the_reader_does_not_wait_for_a_step_that_cannot_stop() -> Result<()> {
    let (session, gate) = (with_timeout("100ms"), Arc::new(Barrier::new(2)));
    session.set("zeolite.threads", "1")?;
    let stuck = gate.clone();
    session.register_function("stuck", move |n: i64| n + i64::from(n == 0 && stuck.wait().is_leader()))?;
    let frame = session.sql(&format!("SELECT max(stuck(id)) FROM {ENDLESS}"))?;
    assert_eq!(frame.collect().unwrap_err().class(), "QUERY_TIMEOUT");
    std::thread::spawn(move || gate.wait());
    Ok(())
}

#[test]
fn dropping_a_stream_stops_its_work() -> Result<()> {
    let (session, (alive, ended)) = (session(), mpsc::channel::<()>());
    // The function lives as long as the session or the query does.
    session.register_function("early", move |n: i64| n < 1_000_000 || alive.clone().send(()).is_err())?;
    let mut stream = session.sql(&format!("SELECT id FROM {ENDLESS} WHERE early(id)"))?.stream()?;
    let mut read = 0;
    while read < 900_000 {
        read += stream.next().unwrap()?.num_rows();
    }
    drop((stream, session));
    assert!(ended.iter().take(10_000_000).count() < 10_000_000);
    Ok(())
}

#[test]
fn a_query_that_runs_out_of_time_leaves_the_others_alone() {
    let sql = "SELECT count(*), sum(n) FROM (SELECT row_number() OVER (ORDER BY -id) AS n FROM range(100000))";
    std::thread::scope(|scope| {
        for _ in 0..3 {
            scope.spawn(|| assert_eq!(rows(&session(), sql).unwrap(), ["100000\t5000050000"]));
            scope.spawn(|| {
                let outcome = rows(&with_timeout("50ms"), &format!("SELECT count(DISTINCT id % 99999) FROM {ENDLESS}"));
                assert_eq!(outcome.unwrap_err().class(), "QUERY_TIMEOUT");
            });
        }
    });
}

#[test]
fn a_query_ends_while_an_endless_one_has_every_worker() -> Result<()> {
    let (session, (running, started)) = (session(), mpsc::sync_channel(1));
    session.register_function("tell", move |n: i64| n + i64::from(n == 1_000_000 && running.send(()).is_err()))?;
    let mut endless = session.sql(&format!("SELECT max(tell(id)) FROM {ENDLESS}"))?.stream()?;
    let handle = endless.cancellation();
    let reader = std::thread::spawn(move || endless.next().unwrap().unwrap_err().class());
    started.recv().unwrap();
    assert_eq!(rows(&session, "SELECT count(DISTINCT id % 70000) FROM range(200000)")?, ["70000"]);
    handle.cancel();
    assert_eq!(reader.join().unwrap(), "QUERY_CANCELLED");
    Ok(())
}
