//! Actions, sampling, sinks and the lineage.

use std::cmp::Reverse;
use std::collections::HashMap;
use std::sync::Mutex;

use zeolite::dataset::{Float, Sink};
use zeolite::{Dataset, Result};

use super::{Calls, sorted};
use crate::common::session;

#[test]
fn agree_with_iterators() -> Result<()> {
    for (seed, (rows, partitions)) in (0..).zip([(0, 1), (0, 3), (2, 5), (3000, 1), (3000, 7)]) {
        let mut random = fastrand::Rng::with_seed(seed);
        let items: Vec<(u8, u32)> = (0..rows).map(|row| (random.u8(..40), row)).collect();
        let (data, keys) = (session().parallelize_into(items.clone(), partitions), items.iter().map(|item| item.0));
        assert_eq!((data.count()?, data.num_partitions()?, data.is_empty()?), (u64::from(rows), partitions, rows == 0));
        assert_eq!((data.min()?, data.max()?), (items.iter().copied().min(), items.iter().copied().max()));
        assert_eq!(data.min_by(|item| item.0)?, items.iter().copied().min_by_key(|item| item.0));
        assert_eq!(data.max_by(|item| item.0)?, items.iter().copied().min_by_key(|item| Reverse(item.0)));
        let (texts, text) = (data.keys().map(|key| key.to_string()), keys.clone().map(|key| key.to_string()));
        assert_eq!(texts.reduce(|a, b| a + &b)?, text.clone().reduce(|a, b| a + &b));
        assert_eq!(texts.fold(String::new(), |a, b| a + &b)?, text.collect::<String>());
        assert_eq!(data.aggregate(0, |sum, item| sum + item.1, |a, b| a + b)?, (0..rows).sum::<u32>());
        assert_eq!(data.collect_as_map()?, HashMap::from_iter(items.clone()));
        let counts = keys.clone().map(|key| (key, keys.clone().filter(|other| *other == key).count() as u64));
        assert_eq!(data.keys().count_by_value()?, counts.take(600).collect());
        let seen = Mutex::new(Vec::new());
        data.for_each(|item| seen.lock().unwrap().push(item))?;
        data.for_each_partition(|items| seen.lock().unwrap().extend(items))?;
        assert_eq!(sorted(seen.into_inner().unwrap()), sorted(items.repeat(2)));
        for count in [0, 1, 10, 700, 5000, usize::MAX] {
            let first = |items: Vec<(u8, u32)>| items.into_iter().take(count).collect::<Vec<_>>();
            assert_eq!(data.take(count)?, first(items.clone()));
            assert_eq!(data.take_ordered(count)?, first(sorted(items.clone())));
            assert_eq!(data.take_ordered_by(count, |item| item.0)?, first(sorted(items.clone())));
            assert_eq!(data.top(count)?, first(sorted(items.clone()).into_iter().rev().collect()));
        }
    }
    Ok(())
}

#[test]
fn take_reads_no_more_than_it_needs() -> Result<()> {
    let calls = Calls::default();
    let numbers = calls.watch(&session().parallelize_into(0..100_000, 10));
    assert_eq!((numbers.take(3)?, calls.take()), (vec![0, 1, 2], 3));
    assert_eq!((numbers.filter(|n| *n >= 10_000).first()?, calls.take()), (Some(10_000), 10_001));
    assert_eq!(numbers.flat_map(|n| n..).take(3)?, [0, 1, 2]);
    let endless = session().range(0..i64::MAX)?.to_dataset::<i64>()?;
    assert_eq!(endless.zip_with_index().take(2)?, [(0, 0), (1, 1)]);
    Ok(())
}

/// Whether a count is within five standard deviations of a Poisson mean, which also bounds a binomial one.
fn is_near(count: usize, mean: f64) -> bool {
    (count as f64 - mean).abs() < 5.0 * mean.sqrt()
}

#[test]
fn samples_follow_their_seed_and_their_distribution() -> Result<()> {
    for partitions in [1, 50] {
        let numbers = session().parallelize_into(0..20_000, partitions);
        let some = numbers.sample(0.1, 7).collect()?;
        assert!(is_near(some.len(), 2000.0) && some.is_sorted_by(|a, b| a < b));
        assert!(some == numbers.sample(0.1, 7).collect()? && some != numbers.sample(0.1, 8).collect()?);
        // Partitions do not share their draws.
        assert!(is_near(some.iter().filter(|n| some.binary_search(&(*n + 400)).is_ok()).count(), 196.0));
        let drawn = numbers.sample_with_replacement(2.0, 7);
        assert!(drawn.collect()?.is_sorted() && drawn.collect()? == drawn.collect()?);
        let times = drawn.count_by_value()?;
        for (draws, chance) in [(1, 2.0), (2, 2.0), (3, 4.0 / 3.0), (4, 2.0 / 3.0)] {
            assert!(is_near(times.values().filter(|n| **n == draws).count(), 20_000.0 * chance * (-2f64).exp()));
        }
        assert_eq!(numbers.sample(0.0, 1).count()? + numbers.sample_with_replacement(0.0, 1).count()?, 0);
    }
    Ok(())
}

#[test]
fn taken_samples_are_uniform() -> Result<()> {
    let numbers = session().parallelize_into(0..10_000, 7);
    let mut sample = sorted(numbers.take_sample(2000, 3)?);
    sample.dedup();
    assert!(sample.len() == 2000 && is_near(sample.iter().filter(|n| **n < 2500).count(), 500.0));
    let few = numbers.filter(|n| *n < 4);
    assert_eq!(sorted(few.take_sample(9, 3)?), [0, 1, 2, 3]);
    let drawn = few.take_sample_with_replacement(4000, 3)?;
    assert!((0..4).all(|n| is_near(drawn.iter().filter(|drawn| **drawn == n).count(), 1000.0)));
    assert!(numbers.filter(|_| false).take_sample_with_replacement(5, 3)?.is_empty());
    Ok(())
}

#[test]
fn wrong_arguments_are_refused() {
    let numbers = session().parallelize([1]);
    let wrong = [
        numbers.sample(1.5, 0),
        numbers.sample_with_replacement(f64::NAN, 0),
        numbers.repartition(0),
        numbers.repartition(usize::MAX),
        numbers.map(|n| (n, n)).partition_by_key(0).keys(),
        session().parallelize_into([1], 0),
        session().parallelize_into([1, 2], usize::MAX),
    ];
    for dataset in wrong {
        assert_eq!(dataset.count().unwrap_err().class(), "INVALID_PARAMETER_VALUE");
    }
    assert_eq!(numbers.take_sample_with_replacement(usize::MAX, 0).unwrap_err().class(), "OUT_OF_MEMORY");
    assert!(session().set("spark.task.maxFailures", "0").is_err());
}

#[test]
fn repartition_spreads_evenly() -> Result<()> {
    let parts = session().parallelize_into(0..1000, 3).repartition(8).collect_partitions()?;
    assert!(parts.len() == 8 && parts.iter().all(|part| (122..=128).contains(&part.len())));
    Ok(())
}

#[test]
fn floats_are_keys_as_in_sql() -> Result<()> {
    let floats = session().parallelize([f64::NAN, 0.0, f64::INFINITY, -0.0, -f64::NAN, -1.0]).map(Float).distinct();
    assert_eq!(format!("{:?}", floats.sort_by(|x| *x).map(|x| x.0).collect()?), "[-1.0, 0.0, inf, NaN]");
    Ok(())
}

#[test]
fn sinks_share_one_pass() -> Result<()> {
    let (folder, calls, seen) = (tempfile::tempdir().unwrap(), Calls::default(), Calls::default());
    let (numbers, counter) = (calls.watch(&session().parallelize_into(0..2000, 3)), seen.clone());
    let sinks = Sink::count()
        .and(Sink::text_file(folder.path().join("small")).only(|n| *n < 3))
        .and(Sink::then(|digits: Dataset<i32>| digits.distinct().count()).of(|n| [n % 10]))
        .and(Sink::for_each(move |_| _ = counter.add()));
    assert_eq!(numbers.drain_into(sinks)?, (((2000, ()), 10), ()));
    assert_eq!((calls.take(), seen.take()), (2000, 2000));
    assert_eq!(session().text_file(folder.path().join("small"))?.collect()?, ["0", "1", "2"]);
    Ok(())
}

#[test]
fn what_is_partitioned_by_key_is_not_shuffled_again() {
    let session = session();
    session.set("spark.default.parallelism", "4").unwrap();
    let sums = session.parallelize([(1, 1), (2, 2)]).reduce_by_key(|a, b| a + b);
    let joined = sums.map_values(|sum| sum + 1).filter(|_| true).join(&sums).group_by_key();
    let expected = "\
Stage 1
  #1 parallelize 2 into 2
  #2 combine <- #1
  #3 shuffle by key into 4 <- #2
Stage 2
  #4 reduce_by_key <- #3
  #5 map_values <- #4
  #6 filter <- #5
  #7 join <- #6, #4
  #8 group_by_key <- #7
";
    assert_eq!(joined.explain(), expected);
    assert_eq!(sums.map(|pair| pair).group_by_key().explain().matches("shuffle").count(), 2);
}

#[test]
fn a_long_lineage_needs_no_large_stack() -> Result<()> {
    let long = (0..20_000).fold(session().parallelize([0, 1]), |numbers, _| numbers.map(|n| n + 1));
    assert_eq!((long.collect()?, long.explain().lines().count()), (vec![20_000, 20_001], 20_002));
    // A lone task runs on the caller's thread.
    assert_eq!(long.first()?, Some(20_000));
    Ok(())
}
