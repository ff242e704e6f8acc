//! Each operator gives what a plain sequential program gives, however the work is cut up, spilled or retried.

use std::collections::{BTreeMap, BTreeSet};

use zeolite::dataset::{Sink, Storage};
use zeolite::{Dataset, Result, Session};

use super::{Calls, alone, sorted};
use crate::common;

type Pair = (u32, String);
type Pairs = Dataset<Pair>;

struct Operator {
    name: &'static str,
    /// Whether the order of the result is promised.
    is_ordered: bool,
    ours: fn(&Pairs, &Pairs) -> Pairs,
    model: Model,
}

const fn ordered(name: &'static str, ours: fn(&Pairs, &Pairs) -> Pairs, model: Model) -> Operator {
    Operator { name, is_ordered: true, ours, model }
}

const fn unordered(name: &'static str, ours: fn(&Pairs, &Pairs) -> Pairs, model: Model) -> Operator {
    Operator { name, is_ordered: false, ours, model }
}

type Model = fn(Vec<Pair>, Vec<Pair>) -> Vec<Pair>;

fn groups(pairs: Vec<Pair>) -> BTreeMap<u32, Vec<String>> {
    let mut groups = BTreeMap::<u32, Vec<String>>::new();
    pairs.into_iter().for_each(|(key, value)| groups.entry(key).or_default().push(value));
    groups
}

/// Joining texts is associative but not commutative, so it shows the order of a key's values.
fn joined(pairs: Vec<Pair>, _: Vec<Pair>) -> Vec<Pair> {
    groups(pairs).into_iter().map(|(key, values)| (key, values.concat())).collect()
}

fn both((left, right): (Option<String>, Option<String>)) -> String {
    left.unwrap_or("none".into()) + "|" + right.as_deref().unwrap_or("none")
}

fn join(left: Vec<Pair>, right: Vec<Pair>, keeps_left: bool, keeps_right: bool) -> Vec<Pair> {
    let (lefts, rights, mut rows) = (groups(left.clone()), groups(right.clone()), Vec::new());
    for (key, value) in left {
        match rights.get(&key) {
            Some(matches) => rows.extend(matches.iter().map(|other| (key, format!("{value}|{other}")))),
            None => rows.extend(keeps_left.then(|| (key, format!("{value}|none")))),
        }
    }
    let unmatched = right.into_iter().filter(|(key, _)| keeps_right && !lefts.contains_key(key));
    rows.into_iter().chain(unmatched.map(|(key, value)| (key, format!("none|{value}")))).collect()
}

fn cogroup(left: Vec<Pair>, right: Vec<Pair>) -> Vec<Pair> {
    let (left, right) = (groups(left), groups(right));
    let text = |side: &BTreeMap<u32, Vec<String>>, key| side.get(key).map_or(String::new(), |values| values.concat());
    let keys: BTreeSet<_> = left.keys().chain(right.keys()).collect();
    keys.into_iter().map(|key| (*key, text(&left, key) + "|" + &text(&right, key))).collect()
}

fn copies(pair: Pair) -> std::iter::RepeatN<Pair> {
    let times = if pair.0 == 77 { 600 } else { pair.0 as usize % 3 };
    std::iter::repeat_n(pair, times)
}

fn stably_sorted<K: Ord>(mut pairs: Vec<Pair>, key: fn(&Pair) -> K) -> Vec<Pair> {
    pairs.sort_by_key(key);
    pairs
}

#[rustfmt::skip]
const OPERATORS: &[Operator] = &[
    ordered("map", |a, _| a.map(|(k, v)| (k / 2, v)), |a, _| a.into_iter().map(|(k, v)| (k / 2, v)).collect()),
    ordered("filter", |a, _| a.filter(|(k, _)| k % 3 == 0), |a, _| a.into_iter().filter(|(k, _)| k % 3 == 0).collect()),
    ordered("filter_map", |a, _| a.filter_map(|(k, v)| Some((k.checked_sub(9)?, v))),
        |a, _| a.into_iter().filter_map(|(k, v)| Some((k.checked_sub(9)?, v))).collect()),
    ordered("flat_map", |a, _| a.flat_map(copies), |a, _| a.into_iter().flat_map(copies).collect()),
    ordered("flat_map_into", |a, _| a.flat_map_into(|p, out| out.extend(copies(p))),
        |a, _| a.into_iter().flat_map(copies).collect()),
    ordered("map_values", |a, _| a.map_values(|v| v + "!"), |a, _| a.into_iter().map(|(k, v)| (k, v + "!")).collect()),
    ordered("flat_map_values", |a, _| a.flat_map_values(|v| [v, "x".into()]),
        |a, _| a.into_iter().flat_map(|(k, v)| [(k, v), (k, "x".into())]).collect()),
    ordered("map_partitions", |a, _| a.map_partitions(|pairs| pairs.flat_map(copies)),
        |a, _| a.into_iter().flat_map(copies).collect()),
    ordered("union", |a, b| a.union(b), |a, b| [a, b].concat()),
    ordered("zip_with_index", |a, _| a.zip_with_index().map(|((_, v), i)| (i as u32, v)),
        |a, _| (0..).zip(a.into_iter().map(|(_, v)| v)).collect()),
    ordered("sample of all", |a, _| a.sample(1.0, 1), |a, _| a),
    ordered("map_with", |a, b| a.map_with(b, |(k, v), all| (k + all.len() as u32, v)),
        |a, b| a.into_iter().map(|(k, v)| (k + b.len() as u32, v)).collect()),
    ordered("sort_by_key", |a, _| a.sort_by_key(), |a, _| stably_sorted(a, |p| p.0)),
    ordered("sort_by", |a, _| a.sort_by(|p| p.1.clone()), |a, _| stably_sorted(a, |p| p.1.clone())),
    ordered("persist in memory", |a, _| twice(&a.cache()), |a, _| a),
    ordered("persist on disk", |a, _| twice(&a.persist(Storage::Disk)), |a, _| a),
    ordered("persist in both", |a, _| twice(&a.persist(Storage::MemoryAndDisk)), |a, _| a),
    ordered("checkpoint", |a, _| a.checkpoint().unwrap(), |a, _| a),
    ordered("a DataFrame and back", |a, _| a.to_data_frame().unwrap().to_dataset().unwrap(), |a, _| a),
    ordered("iterate", |a, _| a.iterate(2, |a| Ok(a.map(|(k, v)| (k + 1, v)))).unwrap(),
        |a, _| a.into_iter().map(|(k, v)| (k + 2, v)).collect()),
    ordered("take", |a, _| given(a, a.take(600)), |a, _| a.into_iter().take(600).collect()),
    ordered("take_ordered", |a, _| given(a, a.take_ordered(9)), |a, _| sorted(a).into_iter().take(9).collect()),
    ordered("top", |a, _| given(a, a.top(9)), |a, _| sorted(a).into_iter().rev().take(9).collect()),
    ordered("min", |a, _| given(a, a.min()), |a, _| a.into_iter().min().into_iter().collect()),
    ordered("max", |a, _| given(a, a.max()), |a, _| a.into_iter().max().into_iter().collect()),
    ordered("reduce", |a, _| given(a, a.reduce(add)), |a, _| a.into_iter().reduce(add).into_iter().collect()),
    ordered("fold", |a, _| given(a, a.fold(Pair::default(), add).map(Some)),
        |a, _| vec![a.into_iter().fold(Pair::default(), add)]),
    ordered("count", |a, _| given(a, a.count().map(|n| [(n as u32, String::new())])),
        |a, _| vec![(a.len() as u32, String::new())]),
    ordered("sinks", |a, _| given(a, a.drain_into(Sink::collect().and(Sink::then(|a| a.collect()))).map(|(x, y)| [x, y].concat())),
        |a, _| [a.clone(), a].concat()),
    unordered("collect_as_map", |a, _| given(a, a.collect_as_map()), |a, _| BTreeMap::from_iter(a).into_iter().collect()),
    unordered("count_by_value", |a, _| given(a, a.keys().count_by_value()).map_values(|n| n.to_string()),
        |a, _| groups(a).into_iter().map(|(k, values)| (k, values.len().to_string())).collect()),
    unordered("group_by", |a, _| a.group_by(|p| p.0).map_values(texts), joined),
    unordered("cogroup_by", |a, b| a.cogroup_by(b, |p| p.0, |p| p.0).map_values(|(x, y)| texts(x) + "|" + &texts(y)),
        cogroup),
    unordered("reduce_by_key", |a, _| a.reduce_by_key(|x, y| x + &y), joined),
    unordered("reduce_by", |a, _| a.reduce_by(|p| p.0, |x, y| (x.0, x.1 + &y.1)), joined),
    unordered("aggregate_by_key", |a, _| a.aggregate_by_key(String::new(), |s, v| s + &v, |s, t| s + &t), joined),
    unordered("group_by_key", |a, _| a.group_by_key().map_values(|values| values.concat()), joined),
    unordered("reduce_group", |a, _| a.reduce_group(|key, values| (key, values.concat())), joined),
    unordered("reduce after partitioning", |a, _| a.partition_by_key(2).reduce_by_key(|x, y| x + &y), joined),
    unordered("repartition", |a, _| a.repartition(5), |a, _| a),
    unordered("distinct", |a, _| a.distinct(), |a, _| BTreeSet::from_iter(a).into_iter().collect()),
    unordered("distinct_by", |a, _| a.distinct_by(|p| p.0),
        |a, _| groups(a).into_iter().map(|(k, values)| (k, values[0].clone())).collect()),
    unordered("intersection", |a, b| a.intersection(b),
        |a, b| BTreeSet::from_iter(a).intersection(&BTreeSet::from_iter(b)).cloned().collect()),
    unordered("subtract", |a, b| a.subtract(b),
        |a, b| { let b = BTreeSet::from_iter(b); a.into_iter().filter(|p| !b.contains(p)).collect() }),
    unordered("subtract_by_key", |a, b| a.subtract_by_key(b),
        |a, b| { let b = groups(b); a.into_iter().filter(|p| !b.contains_key(&p.0)).collect() }),
    unordered("join", |a, b| a.join(b).map_values(|(x, y)| x + "|" + &y), |a, b| join(a, b, false, false)),
    unordered("join_by", |a, b| a.join_by(b, |p| p.0, |p| p.0).map(|(x, y)| (x.0, x.1 + "|" + &y.1)),
        |a, b| join(a, b, false, false)),
    unordered("left_outer_join", |a, b| a.left_outer_join(b).map_values(|(x, y)| both((Some(x), y))),
        |a, b| join(a, b, true, false)),
    unordered("right_outer_join", |a, b| a.right_outer_join(b).map_values(|(x, y)| both((x, Some(y)))),
        |a, b| join(a, b, false, true)),
    unordered("full_outer_join", |a, b| a.partition_by_key(2).full_outer_join(&b.partition_by_key(3)).map_values(both),
        |a, b| join(a, b, true, true)),
    unordered("cogroup", |a, b| a.cogroup(b).map_values(|(x, y)| x.concat() + "|" + &y.concat()), cogroup),
    unordered("cartesian", |a, b| a.filter(|p| p.0 == 3).cartesian(b).map(|(x, y)| (y.0, x.1 + &y.1)),
        |a, b| a.iter().filter(|p| p.0 == 3).flat_map(|x| b.iter().map(|y| (y.0, x.1.clone() + &y.1))).collect()),
];

/// What an action returned.
fn given<T: Clone + Send + Sync + 'static>(input: &Pairs, items: Result<impl IntoIterator<Item = T>>) -> Dataset<T> {
    input.session().parallelize(items.unwrap())
}

fn add(a: Pair, b: Pair) -> Pair {
    (a.0 + b.0, a.1 + &b.1)
}

fn texts(pairs: Vec<Pair>) -> String {
    pairs.into_iter().map(|(_, text)| text).collect()
}

/// Reads it once, so that the test reads what was kept.
fn twice(persisted: &Pairs) -> Pairs {
    persisted.count().unwrap();
    persisted.clone()
}

fn pairs(random: &mut fastrand::Rng, count: usize) -> Vec<Pair> {
    // Low keys are frequent, so that a few have many values.
    let key =
        |random: &mut fastrand::Rng| if random.u8(..50) == 0 { random.u32(..4) } else { random.u32(..=count as u32) };
    (0..count).map(|_| (key(random), format!("<{}>", random.u8(..4)))).collect()
}

/// Fails its tasks at a few of its elements, by an error or by a panic.
fn flaky(pairs: &Pairs, random: &mut fastrand::Rng, rows: usize, failures: &Calls) -> Pairs {
    let (calls, failures) = (Calls::default(), failures.clone());
    let moments: Vec<usize> = (0..3).map(|_| random.usize(..=rows)).collect();
    pairs.try_filter(move |_| {
        let call = calls.add();
        match moments.contains(&call).then(|| failures.add()) {
            Some(failure) if failure % 2 == 0 => Err("injected"),
            Some(_) => std::panic::resume_unwind(Box::new("injected")),
            None => Ok(true),
        }
    })
}

fn check_all(session: &Session, seed: u64, partitions: usize, rows: [usize; 2], has_failures: bool) {
    session.set("spark.default.parallelism", &partitions.to_string()).unwrap();
    session.set("spark.task.maxFailures", "10").unwrap();
    let (mut random, failures) = (fastrand::Rng::with_seed(seed), Calls::default());
    let (left, right) = (pairs(&mut random, rows[0]), pairs(&mut random, rows[1]));
    for Operator { name, is_ordered, ours, model } in OPERATORS {
        let expected = model(left.clone(), right.clone());
        let mut prepare =
            |pairs: Pairs, rows| if has_failures { flaky(&pairs, &mut random, rows, &failures) } else { pairs };
        let a = prepare(session.parallelize_into(left.clone(), partitions), rows[0]);
        let b = prepare(session.parallelize_into(right.clone(), partitions + 1), rows[1]);
        let context = format!("{name}, seed {seed}, {partitions} partitions, {rows:?} rows");
        let found =
            prepare(ours(&a, &b), expected.len()).collect().unwrap_or_else(|error| panic!("{context}: {error}"));
        assert!(if *is_ordered { found == expected } else { sorted(found) == sorted(expected) }, "{context}");
    }
    assert_eq!(failures.take() > OPERATORS.len(), has_failures);
}

#[test]
fn at_several_partition_counts() {
    let cases = [(1, [0, 0]), (3, [0, 9]), (2, [9, 0]), (1, [1500, 700]), (3, [700, 1500]), (64, [300, 300])];
    for (seed, (partitions, rows)) in (0..).zip(cases) {
        check_all(&common::session(), seed, partitions, rows, false);
    }
}

#[test]
fn with_failing_tasks() {
    for (seed, partitions) in [(10, 1), (11, 7)] {
        check_all(&common::session(), seed, partitions, [1200, 600], true);
    }
}

#[test]
fn with_little_memory() {
    alone(|| {
        let session = common::session();
        session.set("zeolite.memoryLimit", "256KB").unwrap();
        check_all(&session, 20, 1, [4000, 2500], false);
        check_all(&session, 21, 5, [2500, 4000], true);
    });
}

#[test]
fn a_key_with_more_matches_than_a_chunk_holds() {
    let session = common::session();
    let (left, right) = (session.parallelize([(1, 0), (1, 1)]), session.parallelize((0..1500).map(|n| (1, n))));
    let expected: Vec<(i32, i32)> = (0..2).flat_map(|a| (0..1500).map(move |b| (a, b))).collect();
    // Inside a loop the invariant is indexed, though it is the larger.
    let mut found = Vec::new();
    let step = |left: &Dataset<(i32, i32)>| {
        found = left.join(&right).values().collect()?;
        Ok(left.clone())
    };
    drop(left.iterate(1, step).unwrap());
    assert_eq!(sorted(found), expected);
}

#[test]
fn a_table_that_outgrows_the_cache_finds_its_keys() {
    let texts = common::session().parallelize_into(0..100_000u32, 1).map(|n| ((n % 40_000).to_string(), n));
    let sums = texts.partition_by_key(1).reduce_by_key(|a, b| a + b).collect().unwrap();
    let sum = |n: u32| (n..100_000).step_by(40_000).sum::<u32>();
    assert!(sums.into_iter().eq((0..40_000).map(|n| (n.to_string(), sum(n)))));
}

#[test]
fn texts_that_differ_in_one_byte_or_in_length_are_different_keys() {
    let mut texts = Vec::new();
    for (length, filler) in (0..20).flat_map(|length| [(length, "\0"), (length, "a")]) {
        let others = (0..length).flat_map(|at| ['\u{1}', 'b', 'é'].map(|other| (at, other)));
        texts.extend(
            others.map(|(at, other)| format!("{}{other}{}", filler.repeat(at), filler.repeat(length - at - 1))),
        );
        texts.push(filler.repeat(length));
    }
    let mut expected = BTreeMap::<String, u64>::new();
    texts.iter().for_each(|text| *expected.entry(text.clone()).or_default() += 2);
    let ones = common::session().parallelize([texts.clone(), texts].concat()).map(|text| (text, 1));
    let counts = ones.partition_by_key(1).reduce_by_key(|a, b| a + b);
    let twice = counts.join(&counts).map_values(|(a, b)| (a + b) / 2);
    assert_eq!(sorted(twice.collect().unwrap()), Vec::from_iter(expected));
}

#[test]
fn keys_whose_hashes_collide_stay_apart() {
    #[derive(Clone, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
    struct Vague(u32);

    impl std::hash::Hash for Vague {
        fn hash<H: std::hash::Hasher>(&self, state: &mut H) {
            state.write_u32(self.0 % 3);
        }
    }

    let numbers = common::session().parallelize(0..600u32);
    let sums = numbers.map(|n| (Vague(n % 200), n)).reduce_by_key(|a, b| a + b);
    let found = numbers.map(|n| (Vague(n), ())).join(&sums).map(|(key, ((), sum))| (key.0, sum));
    assert_eq!(sorted(found.collect().unwrap()), Vec::from_iter((0..200).map(|n| (n, 3 * n + 600))));
}

#[test]
fn a_shuffle_of_several_runs_keeps_the_order_of_each_key() {
    let wide = common::session().parallelize_into(0..12_000u64, 2).map(|n| (n % 7, [n; 32]));
    let groups = wide.group_by_key().map_values(|rows| Vec::from_iter(rows.iter().map(|row| row[31])));
    let expected = (0..7).map(|key| (key, Vec::from_iter((key..12_000).step_by(7))));
    assert_eq!(sorted(groups.collect().unwrap()), Vec::from_iter(expected));
}

#[test]
fn keys_that_start_to_repeat_late_are_combined_in_order() {
    let numbers = common::session().parallelize_into(0..170_000u32, 1);
    let last = numbers.map(|n| (n % 25_000, n)).reduce_by_key(|_, later| later).collect().unwrap();
    assert_eq!(sorted(last), sorted((145_000..170_000).map(|n| (n % 25_000, n)).collect()));
}
