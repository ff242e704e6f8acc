//! Retries, accumulators, persistence and cancellation.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use serde::{Deserialize, Deserializer, Serialize};
use zeolite::dataset::{Sink, Storage};
use zeolite::{Error, Result};

use super::{Calls, sorted};
use crate::common::session;

#[test]
fn a_task_is_tried_a_set_number_of_times() -> Result<()> {
    let (session, calls) = (session(), Calls::default());
    let numbers = calls.watch(&session.parallelize(["x"])).try_map(str::parse::<u8>);
    let error = numbers.count().unwrap_err();
    assert_eq!(error.to_string(), "error[TASK_FAILED]: invalid digit found in string (partition 0 failed 4 times)");
    assert_eq!(calls.take(), 4);
    session.set("spark.task.maxFailures", "2")?;
    assert!(numbers.distinct().to_data_frame()?.count().is_err() && calls.take() == 2);
    assert!(numbers.to_data_frame()?.count().is_err() && calls.take() == 2);
    Ok(())
}

#[test]
fn panics_and_errors_reach_the_action() {
    let numbers = session().parallelize_into(0..10, 2);
    let error = numbers.map(|n| if n == 7 { panic!("seven") } else { n }).collect().unwrap_err();
    assert_eq!(error.message(), "a closure panicked: seven (partition 1 failed 4 times)");
    let own = numbers.try_flat_map(|n| if n == 7 { Err(Error::new("UNLUCKY", "seven")) } else { Ok([n]) });
    // An iterator over a partition ends at the failure, which must not pass for the partition's end.
    assert_eq!(own.map_partitions(|numbers| [numbers.count()]).collect().unwrap_err().class(), "UNLUCKY");
    assert_eq!(own.map_partitions(|numbers| numbers).collect().unwrap_err().class(), "UNLUCKY");
    assert_eq!(own.for_each_partition(|numbers| numbers.for_each(drop)).unwrap_err().class(), "UNLUCKY");
    assert_eq!(numbers.try_for_each(|_| Err("no")).unwrap_err().class(), "TASK_FAILED");
    assert_eq!(
        numbers.key_by(|n| *n).try_map_values(|_| Err::<(), _>("no")).count().unwrap_err().class(),
        "TASK_FAILED"
    );
    // These closures are first called when the partitions' results meet.
    let two = session().parallelize_into(0..2, 2);
    let errors = [
        two.reduce(|_, _| panic!("late")).unwrap_err(),
        two.aggregate(0, |_, n| n, |_, _| panic!("late")).unwrap_err(),
        two.top_by(2, |_| -> u8 { panic!("late") }).unwrap_err(),
        two.drain_into(Sink::aggregate(0, |_, n| *n, |_, _| panic!("late"))).unwrap_err(),
    ];
    assert!(errors.iter().all(|error| error.message() == "a closure panicked: late"), "{errors:?}");
}

#[test]
fn an_accumulator_counts_a_retried_task_once() -> Result<()> {
    let session = session();
    let total = session.accumulator(0u64);
    let flaky = || {
        let (total, calls) = (total.clone(), Calls::default());
        let numbers = session.parallelize_into(1..=10_000u64, 2).inspect(move |n| total.add(*n));
        numbers.try_map(move |n| if [4500, 9000, 14_000].contains(&calls.add()) { Err("lost") } else { Ok(n) })
    };
    let sum = 50_005_000;
    assert_eq!((flaky().count()?, total.value()), (10_000, sum));
    assert_eq!((flaky().distinct().count()?, total.value()), (10_000, 2 * sum));
    assert_eq!((flaky().zip_with_index().count()?, total.value()), (10_000, 3 * sum));
    assert_eq!((flaky().to_data_frame()?.count()?, total.value()), (10_000, 4 * sum));
    assert_eq!((flaky().drain_into(Sink::count())?, total.value()), (10_000, 5 * sum));
    Ok(())
}

#[test]
fn a_retried_task_draws_the_same_sample() -> Result<()> {
    let (numbers, calls) = (session().parallelize_into(0..3000, 3), Calls::default());
    let flaky = numbers.try_filter(move |_| if calls.add() % 2900 == 700 { Err("lost") } else { Ok(true) });
    assert_eq!(flaky.sample(0.3, 1).collect()?, numbers.sample(0.3, 1).collect()?);
    assert_eq!(flaky.sample_with_replacement(1.5, 2).collect()?, numbers.sample_with_replacement(1.5, 2).collect()?);
    assert_eq!(flaky.take_sample(40, 3)?, numbers.take_sample(40, 3)?);
    assert_eq!(flaky.take_sample_with_replacement(40, 4)?, numbers.take_sample_with_replacement(40, 4)?);
    Ok(())
}

#[test]
fn accumulators_merge_as_told_and_broadcasts_are_shared() -> Result<()> {
    let session = session();
    let (names, found) = (session.broadcast(vec!["zero", "one"]), session.accumulator_with(vec!["start"], Vec::extend));
    let count = session.accumulator(0);
    session.parallelize([0, 1, 1]).for_each(|n: usize| {
        found.add(vec![names[n]]);
        count.add(1);
    })?;
    count.add(10);
    assert_eq!((sorted(found.value()), count.value()), (vec!["one", "one", "start", "zero"], 13));
    Ok(())
}

#[test]
fn only_an_evicted_partition_is_rebuilt() -> Result<()> {
    for storage in [Storage::Memory, Storage::Disk, Storage::MemoryAndDisk] {
        let (session, calls) = (session(), Calls::default());
        let total = session.accumulator(0);
        let counter = total.clone();
        let kept = calls.watch(&session.parallelize_into(0..4000, 4)).inspect(move |_| counter.add(1)).persist(storage);
        let read = || kept.collect().map(|all| (all.into_iter().eq(0..4000), calls.take()));
        assert_eq!((read()?, read()?), ((true, 4000), (true, 0)));
        kept.evict(2);
        assert_eq!((read()?, read()?, total.value()), ((true, 1000), (true, 0), 4000));
        kept.unpersist();
        // Part of a partition is not kept.
        assert_eq!((kept.take(5)?.len(), calls.take(), read()?), (5, 5, (true, 4000)));
    }
    Ok(())
}

#[test]
fn a_partition_that_the_disk_has_lost_is_rebuilt() -> Result<()> {
    static IS_LOST: AtomicBool = AtomicBool::new(false);

    #[derive(Clone, Serialize)]
    struct Fragile(u8);

    impl<'de> Deserialize<'de> for Fragile {
        fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Fragile, D::Error> {
            if IS_LOST.load(Relaxed) {
                Err(serde::de::Error::custom("lost"))
            } else {
                u8::deserialize(input).map(Fragile)
            }
        }
    }

    let calls = Calls::default();
    let kept = calls.watch(&session().parallelize_into(1..=4, 2)).map(Fragile).persist(Storage::Disk).map(|n| n.0);
    assert_eq!((kept.collect()?, kept.collect()?, calls.take()), (vec![1, 2, 3, 4], vec![1, 2, 3, 4], 4));
    IS_LOST.store(true, Relaxed);
    assert_eq!((kept.collect()?, calls.take()), (vec![1, 2, 3, 4], 4));
    Ok(())
}

#[test]
fn a_type_that_would_not_come_back_from_disk_is_refused() {
    fn refusal<T: zeolite::dataset::Data>(value: T) -> &'static str {
        let kept = session().parallelize_into(vec![value; 3], 1).persist(Storage::Disk);
        kept.count().and_then(|_| kept.count()).unwrap_err().class()
    }

    #[derive(Clone, Serialize, Deserialize)]
    struct Sparse {
        #[serde(skip_serializing_if = "Option::is_none")]
        note: Option<u8>,
        count: u8,
    }

    #[derive(Clone, Serialize, Deserialize)]
    struct Lopsided(u8, #[serde(skip_deserializing)] u8);

    #[derive(Clone, Serialize, Deserialize)]
    struct Flattened {
        #[serde(flatten)]
        inner: Sparse,
    }

    #[derive(Clone, Serialize, Deserialize)]
    #[serde(untagged)]
    enum Untagged {
        Number(u8),
    }

    let flattened = Flattened { inner: Sparse { note: Some(1), count: 1 } };
    let sparse = Sparse { note: None, count: 0 };
    assert_eq!([refusal(sparse), refusal(flattened)], ["SPILL_FAILED"; 2]);
    // These fail only when they are read, so they are rebuilt where there is a lineage.
    fn rebuilt<T: zeolite::dataset::Data>(value: T) -> Vec<T> {
        let kept = session().parallelize_into(vec![value; 3], 1).persist(Storage::Disk);
        kept.count().and_then(|_| kept.collect()).unwrap()
    }
    assert!(matches!(rebuilt(Lopsided(1, 2))[..], [Lopsided(1, 2), Lopsided(1, 2), Lopsided(1, 2)]));
    assert!(matches!(rebuilt(Untagged::Number(7))[..], [Untagged::Number(7), _, _]));
}

#[test]
fn a_query_whose_order_may_change_is_rebuilt_whole() -> Result<()> {
    let groups = session().sql("SELECT id % 70000 FROM range(140000) GROUP BY 1")?;
    let calls = Calls::default();
    let kept = calls.watch(&groups.to_dataset::<i64>()?).cache();
    assert_eq!((kept.count()?, kept.count()?, calls.take()), (70_000, 70_000, 70_000));
    kept.evict(1);
    assert!(sorted(kept.collect()?).into_iter().eq(0..70_000) && calls.take() == 70_000);
    Ok(())
}

#[test]
fn a_shuffle_serves_later_actions() -> Result<()> {
    let calls = Calls::default();
    let distinct = calls.watch(&session().parallelize(0..100)).distinct();
    assert_eq!((distinct.count()?, distinct.max()?, calls.take()), (100, Some(99), 100));
    Ok(())
}

#[test]
fn an_action_can_be_interrupted_or_time_out() -> Result<()> {
    let session = session();
    let (interrupter, endless) = (session.clone(), session.parallelize([0u64, 1]).flat_map(|n| n..));
    let interrupted = endless.inspect(move |n| {
        if *n == 5000 {
            interrupter.interrupt_all();
        }
    });
    assert_eq!(interrupted.count().unwrap_err().class(), "QUERY_CANCELLED");
    assert_eq!(interrupted.to_data_frame()?.count().unwrap_err().class(), "QUERY_CANCELLED");
    assert_eq!(session.parallelize([1]).count()?, 1);
    session.set("zeolite.statementTimeout", "20ms")?;
    assert_eq!(endless.count().unwrap_err().class(), "QUERY_TIMEOUT");
    Ok(())
}

#[test]
fn closures_can_run_actions_and_queries() -> Result<()> {
    let session = session();
    let inner = session.range(0..200_000)?.to_dataset::<i64>()?.filter(|n| n % 1000 == 0).distinct();
    assert_eq!(
        session.parallelize([1, 2]).try_map(move |n| inner.count().map(|count| count + n)).collect()?,
        [201, 202]
    );
    Ok(())
}
