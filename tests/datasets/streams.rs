//! Typed streams, on a clock that the tests advance.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use serde::Deserialize;
use tempfile::TempDir;
use zeolite::dataset::{DStream, StreamingContext};
use zeolite::{Clock, Result, StreamingQuery};

use super::{Calls, sorted};
use crate::common::session;

const SECOND: Duration = Duration::from_secs(1);

type Pair = (u8, i64);

/// A folder that gets a file for each batch, and a checkpoint.
struct Rig {
    folder: TempDir,
    clock: Clock,
    files: usize,
}

impl Rig {
    fn new() -> Rig {
        let folder = tempfile::tempdir().unwrap();
        fs::create_dir(folder.path().join("in")).unwrap();
        Rig { folder, clock: Clock::manual(0), files: 0 }
    }

    fn context(&self) -> StreamingContext {
        let session = session();
        session.set("spark.default.parallelism", "3").unwrap();
        session.streaming_context(SECOND).clock(self.clock.clone()).checkpoint(self.folder.path().join("checkpoint"))
    }

    fn pairs(&self, context: &StreamingContext) -> DStream<Pair> {
        let lines = context.text_file_stream(self.folder.path().join("in")).unwrap();
        lines.try_map(|line| serde_json::from_str(&line))
    }

    fn put(&mut self, text: &str) {
        self.files += 1;
        fs::write(self.folder.path().join("next"), text).unwrap();
        fs::rename(self.folder.path().join("next"), self.folder.path().join(format!("in/{:04}", self.files))).unwrap();
    }

    fn run_batch(&mut self, query: &StreamingQuery, pairs: &[Pair]) -> Result<()> {
        if !pairs.is_empty() {
            self.put(&pairs.iter().map(|(key, value)| format!("[{key}, {value}]\n")).collect::<String>());
        }
        self.clock.advance(SECOND);
        query.await_idle()
    }
}

/// The elements of each batch, by the name of the stream and the batch's id.
#[derive(Clone, Default)]
struct Seen(Arc<Mutex<Batches>>);

type Batches = BTreeMap<(&'static str, u64), Vec<Pair>>;

impl Seen {
    fn watch(&self, name: &'static str, stream: &DStream<Pair>) {
        let seen = self.clone();
        let added = stream.for_each_batch(move |batch, time| {
            let earlier = seen.0.lock().unwrap().insert((name, time.id), batch.collect()?);
            Ok(earlier.map_or(Ok(()), |_| Err("a batch came twice"))?)
        });
        added.unwrap();
    }

    fn take(&self, name: &'static str, batch: usize) -> Option<Vec<Pair>> {
        self.0.lock().unwrap().remove(&(name, batch as u64))
    }
}

fn sums(pairs: &[Pair]) -> Vec<Pair> {
    let mut sums = BTreeMap::new();
    pairs.iter().for_each(|(key, value)| *sums.entry(*key).or_default() += value);
    sums.into_iter().collect()
}

fn start_all(rig: &Rig, seen: &Seen, length: u32, slide: u32) -> Result<StreamingQuery> {
    let (context, add, (length, slide)) = (rig.context(), |a, b| a + b, (length * SECOND, slide * SECOND));
    let pairs = rig.pairs(&context);
    seen.watch("narrow", &pairs.filter(|(key, _)| *key > 0).flat_map(|pair| [pair; 2]).map(|(key, n)| (key, -n)));
    seen.watch("reduce", &pairs.reduce(|a, b| (b.0, a.1 + b.1)).union(&pairs.count().map(|n| (0, n as i64))));
    seen.watch("join", &pairs.join(&pairs.reduce_by_key(add)).map_values(|(value, sum)| sum - value));
    seen.watch("window", &pairs.window(length, slide));
    seen.watch("nested", &pairs.window(slide, slide).window(2 * slide, slide));
    seen.watch("sums", &pairs.reduce_by_key_and_window(add, length, slide));
    seen.watch("inverse", &pairs.reduce_by_key_and_window_with_inverse(add, |a, b| a - b, length, slide));
    // A sum that halves in each batch without values, and goes at zero.
    let decay = |values: Vec<i64>, sum: Option<i64>| match values[..] {
        [] => sum.map(|sum| sum / 2).filter(|sum| *sum != 0),
        _ => Some(sum.unwrap_or(0) + values.iter().sum::<i64>()),
    };
    let states = pairs.update_state_by_key(decay);
    seen.watch("state", &states);
    seen.watch("state again", &states);
    // Every other batch of a key gives the last value of the one before.
    let alternate = |key, values: Vec<i64>, last: &mut Option<i64>| match last.take() {
        Some(value) => (key, value),
        None => (key, -*last.insert(values[values.len() - 1])),
    };
    seen.watch("touched", &pairs.map_with_state(alternate));
    context.start()
}

#[test]
fn operators_follow_a_model_across_restarts() -> Result<()> {
    for (seed, (length, slide)) in (0..).zip([(1, 1), (3, 1), (4, 2), (2, 3)]) {
        let (mut rig, seen, mut random) = (Rig::new(), Seen::default(), fastrand::Rng::with_seed(seed));
        let (mut query, mut history) = (start_all(&rig, &seen, length, slide)?, Vec::<Vec<Pair>>::new());
        let (mut states, mut lasts) = (BTreeMap::new(), BTreeMap::new());
        for batch in 0..14 {
            if random.u8(..4) == 0 {
                query.stop()?;
                rig.clock.advance(random.u32(..3) * SECOND);
                query = start_all(&rig, &seen, length, slide)?;
            }
            let size = random.choice([0, 0, 2, 5, 9]).unwrap();
            let pairs: Vec<Pair> = (0..size).map(|_| (random.u8(..6), random.i64(-3..9))).collect();
            rig.run_batch(&query, &pairs)?;
            history.push(pairs.clone());
            let (ordered, any_order) = (|name| seen.take(name, batch), |name| seen.take(name, batch).map(sorted));

            let narrow = pairs.iter().filter(|(key, _)| *key > 0).flat_map(|(key, n)| [(*key, -n); 2]);
            assert_eq!(ordered("narrow"), Some(narrow.collect()));
            let reduced = pairs.last().map(|last| (last.0, pairs.iter().map(|pair| pair.1).sum()));
            assert_eq!(ordered("reduce"), Some(reduced.into_iter().chain([(0, size)]).collect()));
            let own: BTreeMap<u8, i64> = sums(&pairs).into_iter().collect();
            assert_eq!(any_order("join"), Some(sorted(pairs.iter().map(|(key, n)| (*key, own[key] - n)).collect())));

            let is_due = (batch + 1) % slide as usize == 0;
            let last = |count: u32| is_due.then(|| history[history.len().saturating_sub(count as usize)..].concat());
            assert_eq!((ordered("window"), ordered("nested")), (last(length), last(2 * slide)));
            let expected = last(length).map(|pairs| sums(&pairs));
            assert_eq!((any_order("sums"), any_order("inverse")), (expected.clone(), expected));

            states.retain(|key, sum: &mut i64| own.contains_key(key) || std::mem::replace(sum, *sum / 2).abs() > 1);
            own.iter().for_each(|(key, sum)| *states.entry(*key).or_default() += sum);
            let expected = Some(states.clone().into_iter().collect());
            assert_eq!((any_order("state"), any_order("state again")), (expected.clone(), expected));
            let touched = BTreeMap::from_iter(pairs).into_iter().map(|(key, value)| match lasts.remove(&key) {
                Some(earlier) => (key, earlier),
                None => (key, -*lasts.entry(key).or_insert(value)),
            });
            assert_eq!(any_order("touched"), Some(touched.collect()));
        }
    }
    Ok(())
}

#[test]
fn a_batch_that_fails_runs_again_and_counts_once() -> Result<()> {
    let (mut rig, seen) = (Rig::new(), Seen::default());
    let start = |rig: &Rig, fails_at: u64| {
        let context = rig.context();
        let totals =
            rig.pairs(&context).update_state_by_key(|new, old| Some(old.unwrap_or(0) + new.iter().sum::<i64>()));
        totals.for_each_batch(
            move |_, time| if time.id == fails_at { Err("the output is down".into()) } else { Ok(()) },
        )?;
        seen.watch("totals", &totals);
        context.start()
    };
    let query = start(&rig, 1)?;
    rig.run_batch(&query, &[(1, 10)])?;
    assert_eq!(rig.run_batch(&query, &[(1, 5)]).unwrap_err().message(), "the output is down");
    let query = start(&rig, u64::MAX)?;
    rig.put("[1, 1]");
    query.stop_gracefully()?;
    assert_eq!([0, 1, 2].map(|batch| seen.take("totals", batch).unwrap()), [[(1, 10)], [(1, 15)], [(1, 16)]]);
    Ok(())
}

#[test]
fn state_is_freed_and_untouched_keys_cost_nothing() -> Result<()> {
    let (mut rig, calls) = (Rig::new(), Calls::default());
    let (context, counter) = (rig.context(), calls.clone());
    let pairs = rig.pairs(&context);
    let states = pairs.map(|(_, n)| (n, ())).map_with_state(move |_, _, state| *state = Some(counter.add() as u64));
    states.for_each_batch(|_, _| Ok(()))?;
    pairs.window(2 * SECOND, SECOND).for_each_batch(|_, _| Ok(()))?;
    let query = context.start()?;
    rig.run_batch(&query, &Vec::from_iter((0..3000).map(|n| (0, n))))?;
    let first = query.last_progress().unwrap();
    assert!(calls.take() == 3000 && first.state_rows > 3000);
    rig.run_batch(&query, &[(0, 7)])?;
    assert!(calls.take() == 1 && query.last_progress().unwrap().checkpoint_bytes < first.checkpoint_bytes / 10);
    (0..2).try_for_each(|_| rig.run_batch(&query, &[]))?;
    assert_eq!(query.last_progress().unwrap().state_rows, 3000);
    Ok(())
}

#[test]
fn any_streaming_data_frame_is_a_source() -> Result<()> {
    #[derive(Deserialize)]
    struct Event {
        amount: i64,
    }

    let (mut rig, seen) = (Rig::new(), Seen::default());
    let context = rig.context();
    let frame = session().read_stream().schema("note STRING, amount INT").json(rig.folder.path().join("in"))?;
    seen.watch("events", &context.stream::<Event>(&frame)?.map(|event| (0, event.amount)));
    let query = context.start()?;
    rig.put(r#"{"note": "x", "amount": 4}"#);
    query.stop_gracefully()?;
    assert_eq!(seen.take("events", 0), Some(vec![(0, 4)]));
    Ok(())
}

#[test]
fn mistakes_and_other_streams_checkpoints_are_refused() -> Result<()> {
    let mut rig = Rig::new();
    let start = |rig: &Rig, describe: fn(DStream<Pair>) -> Result<()>| {
        let context = rig.context();
        describe(rig.pairs(&context))?;
        context.start()
    };
    let refusal = |rig: &Rig, describe| start(rig, describe).err().unwrap().message().to_owned();
    assert!(refusal(&rig, |_| Ok(())).starts_with("no stream has an output"));
    assert_eq!(
        refusal(&rig, |s| s.window(SECOND / 2, SECOND).print()),
        "a window's length must be a multiple of 1s, not 500ms"
    );
    assert!(refusal(&rig, |s| s.window(SECOND, Duration::ZERO).print()).contains("slide"));
    assert!(refusal(&rig, |s| s.window(SECOND, 2 * SECOND).join(&s).print()).contains("the same slide"));
    assert!(session().streaming_context(Duration::ZERO).start().is_err());

    let query = start(&rig, |s| s.update_state_by_key(|_, _| Some(1u64)).for_each_batch(|_, _| Ok(())))?;
    rig.run_batch(&query, &[(1, 1)])?;
    query.stop()?;
    let message = refusal(&rig, |s| s.update_state_by_key(|_, _| Some(1i64)).print());
    assert!(message.contains("a UInt64 for each UInt8"), "{message}");
    Ok(())
}

#[test]
fn a_stream_that_has_started_takes_no_more_outputs() -> Result<()> {
    let (mut rig, seen) = (Rig::new(), Seen::default());
    let (context, other) = (rig.context(), rig.context());
    let (pairs, dropped) = (rig.pairs(&context), rig.pairs(&rig.context()));
    seen.watch("pairs", &pairs);
    let query = context.start()?;
    for late in [&pairs, &dropped] {
        let state = late.update_state_by_key(|_, _| Some(1));
        for stream in [late.clone(), late.window(SECOND, SECOND), late.window(SECOND / 2, SECOND), late.union(&state)] {
            assert_eq!(stream.print().unwrap_err().class(), "INVALID_STREAM");
        }
    }
    rig.pairs(&other).union(&pairs.window(SECOND, SECOND)).print()?;
    assert!(other.start().err().unwrap().message().contains("the same context"));
    rig.run_batch(&query, &[(1, 2)])?;
    assert_eq!(seen.take("pairs", 0), Some(vec![(1, 2)]));
    Ok(())
}

/// Counts 0, 1, 2 and on, two for each second, and sums them in a window of three seconds and in a state.
fn start_counting(checkpoint: &Path, clock: &Clock, seen: &Seen) -> Result<StreamingQuery> {
    let session = session();
    let context = session.streaming_context(SECOND).clock(clock.clone()).checkpoint(checkpoint);
    let frame = session.read_stream().format("rate").option("rowsPerSecond", 2).load()?.select(["value"])?;
    let pairs = context.stream::<i64>(&frame)?.map(|n| (7, n));
    let window = pairs.reduce_by_key_and_window_with_inverse(|a, b| a + b, |a, b| a - b, 3 * SECOND, SECOND);
    let state = pairs.update_state_by_key(|new, old| Some(old.unwrap_or(0) + new.iter().sum::<i64>()));
    seen.watch("sums", &window.union(&state));
    context.start()
}

/// The sample is the checkpoint of `start_counting` after three batches.
#[test]
fn the_sample_of_version_1_is_resumed() -> Result<()> {
    let (folder, clock, seen) = (tempfile::tempdir().unwrap(), Clock::manual(3_000_000), Seen::default());
    for entry in fs::read_dir("tests/datasets/sample-1").unwrap().map(Result::unwrap) {
        fs::copy(entry.path(), folder.path().join(entry.file_name())).unwrap();
    }
    let query = start_counting(folder.path(), &clock, &seen)?;
    clock.advance(SECOND);
    query.await_idle()?;
    assert_eq!(seen.take("sums", 3), Some(vec![(7, (2..8).sum()), (7, (0..8).sum())]));
    Ok(())
}
