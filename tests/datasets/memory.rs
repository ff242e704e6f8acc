//! Datasets of several times the memory limit.

use zeolite::dataset::Storage;
use zeolite::{Dataset, Result, Session};

use super::{Calls, alone};
use crate::common;

/// Each takes over 200 bytes, so together they take over ten times the limit.
const ROWS: u64 = 50_000;

fn with_limit(test: fn(&Session) -> Result<()>) {
    alone(|| {
        let session = common::session();
        session.set("zeolite.memoryLimit", "1MB").unwrap();
        session.set("spark.default.parallelism", "4").unwrap();
        test(&session).unwrap();
    });
}

/// The numbers below `rows` in a scattered order, each with a text.
fn rows(session: &Session, rows: u64) -> Dataset<(u64, String)> {
    session
        .parallelize(0..4)
        .flat_map(move |part| (part..rows).step_by(4))
        .map(move |n| (n * 7919 % rows, "x".repeat(200)))
}

#[test]
fn reduce_by_key_and_join() {
    with_limit(|session| {
        let reduced = rows(session, ROWS).map(|(n, text)| (n / 2, text)).reduce_by_key(|a, b| a + &b);
        let sums = reduced.map(|(key, text)| (key, text.len() as u64)).fold((0, 0), |a, b| (a.0 + b.0, a.1 + b.1))?;
        assert_eq!(sums, ((0..ROWS / 2).sum(), 200 * ROWS));
        assert_eq!(reduced.join(&rows(session, ROWS)).count()?, ROWS / 2);
        Ok(())
    });
}

#[test]
fn sort_by_with_different_and_with_equal_keys() {
    with_limit(|session| {
        let rows = rows(session, ROWS);
        assert!(rows.sort_by(|(n, _)| *n).keys().collect()?.into_iter().eq(0..ROWS));
        assert_eq!(rows.sort_by(|_| ()).keys().collect()?, rows.keys().collect()?);
        Ok(())
    });
}

#[test]
fn what_does_not_fit_is_recomputed_or_read_from_disk() {
    with_limit(|session| {
        let calls = Calls::default();
        let read = |kept: &Dataset<(u64, String)>| kept.count().map(|count| (count, calls.take()));
        // Each of these has four partitions, and only three of the eight fit at once.
        let (first, second) = (calls.watch(&rows(session, 2400)).cache(), calls.watch(&rows(session, 2400)).cache());
        session.set("zeolite.threads", "1")?;
        assert_eq!([read(&first)?, read(&first)?], [(2400, 2400), (2400, 600)]);
        assert_eq!([read(&second)?, read(&second)?, read(&first)?], [(2400, 2400), (2400, 600), (2400, 2400)]);
        let both = calls.watch(&rows(session, 2400)).persist(Storage::MemoryAndDisk);
        assert_eq!([read(&both)?, read(&second)?, read(&both)?], [(2400, 2400), (2400, 2400), (2400, 0)]);
        Ok(())
    });
}

#[test]
fn what_cannot_be_cut_up_is_refused_and_gives_its_memory_back() {
    with_limit(|session| {
        session.set("spark.task.maxFailures", "1")?;
        let error = rows(session, ROWS).map(|(_, text)| (0, text)).group_by_key().count().unwrap_err();
        assert!(error.class() == "OUT_OF_MEMORY" && error.message().starts_with("grouping a dataset"), "{error}");
        let calls = Calls::default();
        let kept = calls.watch(&rows(session, 1600)).cache();
        assert_eq!((kept.count()?, kept.count()?, calls.take()), (1600, 1600, 1600));
        Ok(())
    });
}
