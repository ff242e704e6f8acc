//! Errors, refusals and cancellation.

use super::{InProcess, on, rows, session};
use crate::common;

#[test]
fn an_error_reads_as_it_does_on_one_machine() {
    let (session, cluster) = session();
    let sql = "SELECT id % 5, sum(10 DIV (id - 450)) FROM range(900) GROUP BY 1";
    let [here, there] = [&common::session(), &session].map(|session| common::rows(session, sql).unwrap_err());
    assert_eq!((there.to_string(), there.span()), (here.to_string(), here.span()));
    // The second task failed: the third is stopped, and no other is tried.
    let seen = cluster.take_seen();
    assert_eq!((seen.plans.len(), seen.cancelled), (3, 2));
}

#[test]
fn a_timeout_stops_all_tasks() {
    let (session, cluster) = on(InProcess { stalls: true, ..InProcess::new(3, 100) });
    session.set("zeolite.statementTimeout", "1s").unwrap();
    assert_eq!(common::rows(&session, "SELECT sum(id) FROM range(900)").unwrap_err().class(), "QUERY_TIMEOUT");
    assert_eq!(cluster.take_seen().cancelled, 3);
}

#[test]
fn a_worker_of_another_version_refuses() {
    let session = on(InProcess { version: Some("0.0.1-old".into()), ..InProcess::new(3, 100) }).0;
    let error = common::rows(&session, "SELECT sum(id) FROM range(900)").unwrap_err();
    assert_eq!(error.class(), "CLUSTER_VERSION_MISMATCH");
    assert!(error.message().contains("0.0.1-old") && error.message().contains(env!("CARGO_PKG_VERSION")), "{error}");
}

#[test]
fn a_function_that_the_workers_lack_is_refused() {
    let session = session().0;
    session.register_function("twice", |n: i64| n * 2).unwrap();
    for sql in
        ["SELECT twice(id) FROM range(900)", "SELECT twice(id) FROM range(9)", "FROM range(9) WHERE twice(id) > 4"]
    {
        let error = common::rows(&session, sql).unwrap_err();
        assert_eq!(error.class(), "UNSUPPORTED_FEATURE");
        assert!(error.message().contains("`twice`") && error.message().contains("cluster"), "{error}");
    }
}

#[test]
fn a_stream_is_refused() {
    let stream = session().0.read_stream().format("rate").load().unwrap();
    let error = stream.write_stream().format("console").start().map(drop).unwrap_err();
    assert_eq!(error.message(), "running a stream on a cluster is not supported");
}

#[test]
fn a_dataset_is_refused() {
    let doubled = session().0.parallelize(1..=4).map(|n: i32| (n, n * 2));
    for error in [doubled.count().unwrap_err(), doubled.to_data_frame().unwrap_err()] {
        assert_eq!(error.message(), "running the Rust closures of a dataset on a cluster is not supported");
    }
}

#[test]
fn credentials_are_in_no_plan() {
    let (session, cluster) = session();
    session.set("fs.s3a.secret.key", "open sesame").unwrap();
    let plan = rows(&session, "EXPLAIN ANALYZE SELECT carrier, count(*) FROM 'data/flights.parquet' GROUP BY 1");
    let plans = cluster.take_seen().plans;
    assert!(!plans.is_empty());
    assert!(!String::from_utf8_lossy(&[plans.concat(), plan.concat().into_bytes()].concat()).contains("sesame"));
}
