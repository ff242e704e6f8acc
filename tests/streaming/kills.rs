//! A windowed aggregate into files is killed at random moments, while its input keeps coming.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use super::{EVENTS, Event, Rig, sorted};
use crate::common;

/// The variable `ZEOLITE_KILLS` asks for another number.
fn kills() -> usize {
    std::env::var("ZEOLITE_KILLS").map_or(20, |kills| kills.parse().unwrap())
}

/// `setup` makes the view `events`, and `feed` adds to it.
pub fn survives_kills(rig: &Rig, setup: &str, feed: &dyn Fn(&[Event])) {
    let script = |trigger| {
        format!(
            "{setup}; COPY (SELECT unix_seconds(window.end) AS s, k, count(*) AS n, sum(v) AS total, k < 'b' AS p
             FROM STREAM(events) WATERMARK at DELAY OF INTERVAL 5 SECONDS GROUP BY window(at, '2 seconds'), k)
             TO 'out' (PARTITION_BY p, CHECKPOINT 'ck', TRIGGER '{trigger}', PROGRESS '/dev/stdout')"
        )
    };
    let (mut random, mut time, mut expected) = (fastrand::Rng::with_seed(3), 0, BTreeMap::new());
    let mut feed_more = |random: &mut fastrand::Rng| {
        time += 1;
        let events = Vec::from_iter(
            (0..20).map(|_| (["a", "b", "c"][random.usize(..3)], time - random.i64(0..4), random.i64(0..100))),
        );
        for &(key, time, value) in &events {
            let (count, total) = expected.entry((time - time.rem_euclid(2) + 2, key)).or_insert((0, 0));
            (*count, *total) = (*count + 1, *total + value);
        }
        feed(&events);
    };
    let mut published = BTreeSet::new();
    for _ in 0..kills() {
        feed_more(&mut random);
        let mut command = rig.command(&script("1 ms"));
        let mut child = command
            .args(["--threads", &random.usize(1..4).to_string()])
            .stdout(std::process::Stdio::piped())
            .spawn()
            .unwrap();
        // Most kills come after a first batch, so that they fall in the later ones; the others fall in the recovery.
        if random.u8(..5) > 0 {
            std::io::Read::read_exact(child.stdout.as_mut().unwrap(), &mut [0]).unwrap();
            (0..3).for_each(|_| feed_more(&mut random));
        }
        std::thread::sleep(Duration::from_micros(random.u64(..40_000)));
        assert!(child.try_wait().unwrap().is_none(), "the stream ended by itself");
        child.kill().unwrap();
        child.wait().unwrap();
        // What any program can see is whole, and stays as it is.
        let files = common::files(rig.path("out"), "parquet").into_iter();
        let files: BTreeSet<_> = files.map(|file| (std::fs::read(&file).unwrap(), file)).collect();
        assert!(files.is_superset(&published) && files.iter().all(|(bytes, _)| bytes.ends_with(b"PAR1")));
        published = files;
    }
    feed(&[("last", 1_000_000, 0)]);
    assert!(rig.command(&script("available now")).output().unwrap().status.success());
    let mut expected =
        Vec::from_iter(expected.iter().map(|((end, key), (count, total))| format!("{end}|{key}|{count}|{total}")));
    expected.sort();
    let all = rig.session.read().parquet(rig.path("out/*/*.parquet")).unwrap();
    assert_eq!(sorted(&all.select(["s", "k", "n", "total"]).unwrap()), expected);
}

#[test]
fn from_a_folder() {
    let rig = Rig::new();
    survives_kills(&rig, &EVENTS.replace("')", "', maxFilesPerTrigger 1)"), &|events| rig.feed(events));
}
