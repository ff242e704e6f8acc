//! What a checkpoint keeps, costs and refuses.

use std::fs;
use std::path::{Path, PathBuf};

use zeolite::OutputMode::{Append, Complete, Update};
use zeolite::{Clock, Error, Trigger};

use super::{EVENTS, Output, Rig};

const SUMS: &str = "SELECT k, sum(v) FROM STREAM(events) GROUP BY k";

fn log_files(rig: &Rig) -> Vec<PathBuf> {
    glob::glob(rig.path("ck/log-*").to_str().unwrap()).unwrap().map(Result::unwrap).collect()
}

fn refusal(rig: &Rig, query: &str) -> Error {
    rig.run_once(&rig.sql(query).unwrap(), Update, &Output::default()).unwrap_err()
}

fn with_two_batches() -> Rig {
    let rig = Rig::new();
    for value in [1, 2] {
        rig.feed(&[("a", 0, value)]);
        rig.run_once(&rig.sql(SUMS).unwrap(), Update, &Output::default()).unwrap();
    }
    rig
}

fn sums_after(rig: &Rig, query: &str, value: i64) -> Vec<String> {
    let output = Output::default();
    rig.feed(&[("a", 0, value)]);
    rig.run_once(&rig.sql(query).unwrap(), Update, &output).unwrap();
    output.take()
}

/// `sample-1` has committed `1.json`, the events (a, 1, 1), (a, 12, 2) and (b, 13, 4), under this script.
#[test]
fn the_sample_of_version_1_is_resumed() {
    let (rig, sample) = (Rig::new(), Path::new("tests/streaming/sample-1"));
    fs::create_dir(rig.path("ck")).unwrap();
    for entry in sample.read_dir().unwrap().map(Result::unwrap) {
        fs::copy(entry.path(), rig.path("ck").join(entry.file_name())).unwrap();
    }
    let file = |events: &[super::Event]| events.iter().map(|event| super::json(event) + "\n").collect::<String>();
    rig.put("in/1.json", &file(&[("a", 1, 1), ("a", 12, 2), ("b", 13, 4)]));
    rig.put("in/2.json", &file(&[("a", 2, 100), ("a", 14, 8), ("c", 30, 0)]));
    let script = format!(
        "{EVENTS}; COPY (SELECT k, count(*) AS n, sum(v) AS total FROM STREAM(events) WATERMARK at DELAY OF INTERVAL 1 SECOND
         GROUP BY window(at, '10 seconds'), k) TO 'out' (CHECKPOINT 'ck', TRIGGER 'available now')"
    );
    assert!(rig.command(&script).status().unwrap().success());
    assert_eq!(rig.rows("FROM '@out'"), ["a|2|10", "b|1|4"]);
}

#[test]
fn another_query_is_refused_but_another_filter_is_not() {
    let rig = with_two_batches();
    rig.put("other/.keep", "");
    rig.sql(&EVENTS.replace("events", "others").replace("@in", "@other")).unwrap();
    for (query, reason) in [
        (SUMS.replace("sum", "max"), "max(v)"),
        (SUMS.replace("(v)", "(v + 1)"), "(v + "),
        (SUMS.replace("SELECT k,", "SELECT").replace("BY k", "BY upper(k)"), "upper(k)"),
        (SUMS.replace("events", "others"), "/other"),
        ("FROM STREAM(events)".to_owned(), "aggregate by [k]"),
    ] {
        let error = refusal(&rig, &query);
        assert!(error.class() == "CHECKPOINT_INCOMPATIBLE" && error.message().contains(reason), "{error}");
    }
    let renamed = "SELECT key, -sum(x) FROM (SELECT k AS key, v AS x FROM STREAM(events) WHERE v > 0) GROUP BY key";
    assert_eq!(sums_after(&rig, renamed, 4), ["a|-7"]);
}

#[test]
fn a_checkpoint_serves_one_query_at_a_time() {
    let rig = Rig::new();
    let running = Output::default().of(&rig.sql(SUMS).unwrap(), Update).checkpoint(rig.path("ck")).start().unwrap();
    let other =
        rig.command(&format!("{EVENTS}; COPY (FROM STREAM(events)) TO 'out' (CHECKPOINT 'ck')")).output().unwrap();
    assert!(String::from_utf8_lossy(&other.stderr).contains("CHECKPOINT_IN_USE"));
    running.stop().unwrap();
    assert_eq!(sums_after(&rig, SUMS, 1), ["a|1"]);
}

#[test]
fn any_damage_is_refused() {
    let (rig, mut random) = (with_two_batches(), fastrand::Rng::with_seed(1));
    for path in [log_files(&rig).remove(0), rig.path("ck/head"), rig.path("ck/checkpoint.json")] {
        let whole = fs::read(&path).unwrap();
        for round in 0..30 {
            let mut bytes = whole.clone();
            match round {
                0 => bytes.clear(),
                1..10 => bytes.truncate(random.usize(..whole.len())),
                _ => bytes[random.usize(..whole.len())] ^= 0x10,
            }
            fs::write(&path, bytes).unwrap();
            let error = refusal(&rig, SUMS);
            assert!(matches!(error.class(), "CHECKPOINT_DAMAGED" | "CHECKPOINT_INCOMPATIBLE"), "{error}");
        }
        fs::remove_file(&path).unwrap();
        assert_eq!(refusal(&rig, SUMS).class(), "CHECKPOINT_DAMAGED");
        fs::write(&path, whole).unwrap();
    }
    assert_eq!(sums_after(&rig, SUMS, 4), ["a|7"]);
    let manifest = fs::read_to_string(rig.path("ck/checkpoint.json")).unwrap();
    rig.put("ck/checkpoint.json", &manifest.replace(r#""version": 1"#, r#""version": 2"#));
    assert!(refusal(&rig, SUMS).message().contains("has version 2"));
    rig.fails("COPY (FROM STREAM(events)) TO '@out' (CHECKPOINT '@in')", "CHECKPOINT_INCOMPATIBLE", "no checkpoint");
}

/// A crash leaves `head` where it was, and the log at any length past it.
#[test]
fn a_batch_that_is_cut_off_anywhere_counts_once() {
    let rig = with_two_batches();
    let (log, head) = (log_files(&rig).remove(0), fs::read(rig.path("ck/head")).unwrap());
    let before = fs::read(&log).unwrap().len();
    assert_eq!(sums_after(&rig, SUMS, 4), ["a|7"]);
    let whole = fs::read(&log).unwrap();
    for length in (before..whole.len()).step_by(61) {
        fs::write(&log, &whole[..length]).unwrap();
        fs::write(rig.path("ck/head"), &head).unwrap();
        let output = Output::default();
        let reports = rig.run_once(&rig.sql(SUMS).unwrap(), Update, &output).unwrap();
        assert_eq!((output.take(), reports[0].batch_id), (vec!["a|7".to_owned()], 2));
    }
}

#[test]
fn a_batch_that_failed_comes_again_with_the_same_rows() {
    let (rig, output) = (Rig::new(), Output::default());
    let frame = rig.sql("SELECT v, unix_micros(now()) FROM STREAM(events)").unwrap();
    rig.feed(&[("a", 0, 1)]);
    let writer = frame.write_stream().foreach_batch(|_, _| Err(Error::new("SINK_DOWN", ""))).clock(Clock::manual(7));
    let failed = writer.checkpoint(rig.path("ck")).start().unwrap().await_termination();
    assert_eq!(failed.unwrap_err().class(), "SINK_DOWN");
    rig.feed(&[("a", 0, 2)]);
    let writer = output.of(&frame, Append).clock(Clock::manual(9)).trigger(Trigger::AvailableNow);
    writer.checkpoint(rig.path("ck")).start().unwrap().await_termination().unwrap();
    assert_eq!(output.take_batches(), [["1|7"], ["2|9"]]);
}

/// Each row of a file stands for `v` keys, from the one that its time names.
const WIDE: &str = "SELECT id, count(*) AS n, max(rpad(id, 200, 'x')) FROM
    (SELECT explode(sequence(unix_seconds(at), unix_seconds(at) + v - 1)) AS id FROM STREAM(events)) GROUP BY id";

#[test]
fn the_log_follows_the_batch_and_stays_in_proportion_to_the_state() {
    const KEYS: usize = 6000;
    let (rig, mut random, mut counts) = (Rig::new(), fastrand::Rng::with_seed(2), vec![1; KEYS]);
    let frame = rig.sql(WIDE).unwrap();
    let start =
        |mode| frame.write_stream().output_mode(mode).foreach_batch(|_, _| Ok(())).checkpoint(rig.path("ck")).start();
    rig.feed(&[("a", 0, KEYS as i64)]);
    for _ in 0..4 {
        let query = start(Complete).unwrap();
        query.process_all_available().unwrap();
        for _ in 0..25 {
            // The upper half is never touched again, and so has to be carried along.
            let first = random.usize(..KEYS / 2 - 400);
            counts[first..][..400].iter_mut().for_each(|count| *count += 1);
            rig.feed(&[("a", first as i64, 400)]);
            query.process_all_available().unwrap();
            let progress = query.last_progress().unwrap();
            assert!(progress.checkpoint_bytes < 1 << 20 && progress.state_bytes < 4 << 20, "{progress:?}");
            assert!(log_files(&rig).iter().map(|file| file.metadata().unwrap().len()).sum::<u64>() < 7 << 20);
        }
        assert!(query.recent_progress().iter().any(|batch| batch.checkpoint_bytes < 120_000));
    }
    let output = Output::default();
    rig.feed(&[("a", 0, 1)]);
    counts[0] += 1;
    rig.run_once(&frame.select(["id", "n"]).unwrap(), Complete, &output).unwrap();
    let mut expected: Vec<String> = counts.iter().enumerate().map(|(id, count)| format!("{id}|{count}")).collect();
    expected.sort();
    assert!(output.take() == expected);
    assert!(!rig.path("ck/log-0000000000").exists());
    fs::remove_file(log_files(&rig).remove(0)).unwrap();
    assert_eq!(start(Complete).err().unwrap().class(), "CHECKPOINT_DAMAGED");
}

#[test]
fn a_watermark_keeps_the_state_flat() {
    let (rig, clock) = (Rig::new(), Clock::manual(0));
    let ticks = rig.session.read_stream().format("rate").option("rowsPerSecond", 100).load().unwrap();
    let firsts =
        ticks.with_watermark("timestamp", "3 seconds").unwrap().drop_duplicates(["value", "timestamp"]).unwrap();
    let second = std::time::Duration::from_secs(1);
    let writer = firsts.write_stream().foreach_batch(|_, _| Ok(())).clock(clock.clone());
    let query = writer.trigger(Trigger::ProcessingTime(second)).start().unwrap();
    let peak = |_| {
        for _ in 0..100 {
            query.await_idle().unwrap();
            clock.advance(second);
        }
        query.recent_progress().iter().map(|batch| (batch.state_bytes, batch.state_rows)).max().unwrap()
    };
    let peaks: Vec<_> = (0..4).map(peak).collect();
    assert!(peaks[3].1 == 400 && peaks[3].0 <= peaks[0].0 * 3 / 2, "{peaks:?}");
}
