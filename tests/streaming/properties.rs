//! A stream gives what the batch query gives, however its input is cut, and treats late rows as a model does.

use std::collections::BTreeMap;

use fastrand::Rng;
use zeolite::OutputMode::{self, Append, Complete, Update};

use super::{Event, Output, Rig};

const KEYS: [&str; 5] = ["a", "b", "c", "a key that is too long to lie in a view", "another key of some length"];
const STREAM: &str = "STREAM(events) WATERMARK at DELAY OF INTERVAL 20 SECONDS";
const NAMES: &str = "CREATE TEMP VIEW names AS VALUES ('a', 'Ann'), ('b', 'Bo'), ('b', 'Bea') AS t(k, name)";
/// It closes every window of the other events. Its own rows are left out of each comparison.
const LAST: Event = ("last", 1_000_000, 0);

/// Times that drift upwards, and lag by less than `disorder` seconds.
fn events(random: &mut Rng, disorder: i64) -> Vec<Event> {
    let mut time = random.i64(-100..100);
    let mut event = |_| {
        time += if random.u8(..12) == 0 { random.i64(..30).max(0) } else { random.i64(0..2) };
        (KEYS[random.usize(..KEYS.len())], time - random.i64(0..disorder), random.i64(-5..20))
    };
    (0..120).map(&mut event).collect()
}

fn cut<'a>(random: &mut Rng, mut events: &'a [Event]) -> Vec<&'a [Event]> {
    let (mut parts, longest) = (Vec::new(), [15, 40, 200][random.usize(..3)]);
    while let Some(part) =
        events.split_off(..random.usize(1..longest).min(events.len())).filter(|part| !part.is_empty())
    {
        parts.push(part);
    }
    parts
}

/// Each part is one run from the checkpoint, with its own number of threads. The first column names a group.
fn agrees(query: &str, modes: &[OutputMode]) {
    for (seed, &mode) in modes.iter().cycle().take(modes.len() * 2).enumerate() {
        let (rig, output, mut random) = (Rig::new(), Output::default(), Rng::with_seed((seed + query.len()) as u64));
        rig.sql(NAMES).unwrap();
        let events = events(&mut random, 20);
        for part in cut(&mut random, &events).into_iter().chain([&[LAST][..]]) {
            rig.feed(part);
            rig.session.set("zeolite.threads", &random.usize(1..4).to_string()).unwrap();
            rig.session.set("zeolite.batchRows", ["3", "4096"][random.usize(..2)]).unwrap();
            rig.run_once(&rig.sql(&query.replace("$", STREAM)).unwrap(), mode, &output).unwrap();
        }
        let mut found = match mode {
            Append => output.take(),
            Complete => output.take_batches().pop().unwrap(),
            Update => {
                let lines = output.take_batches().concat().into_iter();
                let latest: BTreeMap<String, String> =
                    lines.map(|line| (line.split('|').next().unwrap().to_owned(), line)).collect();
                latest.into_values().collect()
            }
        };
        let mut expected = rig.rows(&query.replace("$", "events"));
        for lines in [&mut found, &mut expected] {
            lines.retain(|line| !line.contains("last") && !line.contains("1970-01-12"));
            lines.sort();
        }
        assert!(!expected.is_empty(), "{query}");
        assert_eq!(found, expected, "{query} in {mode:?} mode, round {seed}");
    }
}

#[test]
fn rows_that_need_no_state() {
    agrees(
        "SELECT upper(k), at, explode(array(v, -v)) FROM $ WHERE v % 3 > 0 AND k IN (SELECT k FROM names)",
        &[Append],
    );
    agrees("SELECT e.k, v, name FROM $ e LEFT JOIN names n ON e.k = n.k", &[Append]);
    agrees(
        "WITH e AS (SELECT * FROM $) SELECT k, v FROM e ANTI JOIN names USING (k) UNION ALL SELECT k, 0 FROM e",
        &[Append],
    );
}

#[test]
fn aggregates_of_all_time() {
    agrees(
        "SELECT k, count(*), sum(v), round(avg(v), 6), min(at), max(k || v), sum(v * 1.5), array_sort(collect_set(v)), \
         median(v), approx_count_distinct(v), round(stddev(v), 6), sum(100 DIV v) FILTER (WHERE v <> 0), max(array(k)) \
         FROM $ GROUP BY k",
        &[Update, Complete],
    );
    agrees("SELECT 'all', count(*), max(v) FROM $", &[Update, Complete]);
    agrees("SELECT k, v % 2, count(*) FROM $ GROUP BY ROLLUP (k, v % 2)", &[Complete]);
}

#[test]
fn anything_over_a_complete_aggregate() {
    agrees(
        "SELECT v, rank() OVER (ORDER BY count(*) DESC) FROM $ GROUP BY v ORDER BY count(*) DESC, v LIMIT 5",
        &[Complete],
    );
    agrees("SELECT k, count(*) FROM (SELECT DISTINCT k, v FROM $) GROUP BY k", &[Update, Complete]);
}

#[test]
fn tumbling_and_sliding_windows() {
    agrees(
        "SELECT k || window.start, window.end, sum(v) FROM $ GROUP BY window(at, '10 seconds'), k",
        &[Append, Update, Complete],
    );
    agrees(
        "SELECT window, count(*) FROM $ GROUP BY window(at, '25 seconds', '10 seconds', '3 seconds')",
        &[Append, Update],
    );
    agrees(
        "SELECT name, window, sum(v) FROM $ JOIN names USING (k) GROUP BY name, window(at, '1 minute') HAVING sum(v) > 9",
        &[Append],
    );
    agrees("SELECT at, count(*) FROM $ GROUP BY at", &[Append]);
}

#[test]
fn windows_of_windows() {
    agrees(
        "SELECT window.start, max(n) FROM (SELECT window_time(window) AS t, count(*) AS n FROM $ \
         GROUP BY k, window(at, '5 seconds')) GROUP BY window(t, '30 seconds')",
        &[Append],
    );
}

#[test]
fn sessions() {
    let query = "SELECT k, session_window, count(*), array_sort(collect_list(v)) FROM $ GROUP BY session_window(at, '4 seconds'), k";
    agrees(query, &[Append, Complete]);
    agrees(
        "SELECT session_window, sum(v) FROM $ GROUP BY session_window(at, make_dt_interval(0, 0, 0, v % 3))",
        &[Append],
    );
}

#[test]
fn deduplication() {
    agrees("SELECT DISTINCT k, v FROM $", &[Append]);
    agrees("SELECT DISTINCT k, at FROM $", &[Append]);
    agrees("SELECT k, v FROM $ QUALIFY row_number() OVER (PARTITION BY k, v ORDER BY true) = 1", &[Append]);
    agrees("SELECT window, count(*) FROM (SELECT DISTINCT k, at FROM $) GROUP BY window(at, '10 seconds')", &[Append]);
}

/// Each part is processed before the next comes, so the watermark for a part is the latest earlier time less the delay.
#[test]
fn late_rows_follow_the_model() {
    const DELAY: i64 = 5;
    for seed in 0..8 {
        let (rig, mut random) = (Rig::new(), Rng::with_seed(seed));
        let source = "STREAM(events) WATERMARK at DELAY OF INTERVAL 5 SECONDS";
        let sql = format!(
            "SELECT unix_seconds(window.end), k, sum(v) FROM {source} GROUP BY window(at, '10 seconds', '5 seconds'), k"
        );
        let outputs = [Output::default(), Output::default()];
        let sums = outputs[0].stepped(&rig.sql(&sql).unwrap(), Append);
        let firsts = outputs[1].stepped(
            &rig.sql(&format!("SELECT DISTINCT k, at FROM {source}"))
                .unwrap()
                .select_expr(["k", "unix_seconds(at)"])
                .unwrap(),
            Append,
        );
        let (mut open, mut seen) = (BTreeMap::new(), std::collections::BTreeSet::new());
        let (mut watermark, mut late) = (i64::MIN, [0, 0]);
        let events = events(&mut random, 30);
        for part in cut(&mut random, &events) {
            let mut expected = [Vec::new(), Vec::new()];
            for &(key, time, value) in part {
                for end in [5, 10].map(|ahead| time - time.rem_euclid(5) + ahead) {
                    if end > watermark { *open.entry((end, key)).or_insert(0) += value } else { late[0] += 1 }
                }
                late[1] += u64::from(time <= watermark);
                expected[1].extend((time > watermark && seen.insert((time, key))).then(|| format!("{key}|{time}")));
            }
            watermark = part.iter().map(|event| event.1 - DELAY).fold(watermark, i64::max);
            let closed = open.extract_if(.., |&(end, _), _| end <= watermark);
            expected[0].extend(closed.map(|((end, key), sum)| format!("{end}|{key}|{sum}")));
            seen.retain(|&(time, _)| time > watermark);

            rig.feed(part);
            for (position, (query, state)) in [(&sums, open.len()), (&firsts, seen.len())].into_iter().enumerate() {
                query.process_all_available().unwrap();
                expected[position].sort();
                assert_eq!(outputs[position].take(), expected[position], "seed {seed}");
                let (last, all) = (query.last_progress().unwrap(), query.recent_progress());
                assert_eq!((last.watermark, last.state_rows), (Some(watermark * 1_000_000), state as u64));
                assert_eq!(all.iter().map(|batch| batch.late_rows).sum::<u64>(), late[position]);
            }
        }
    }
}

#[test]
fn duplicates_within_the_watermark_are_forgotten_after_it() {
    let (rig, output) = (Rig::new(), Output::default());
    let events = rig.sql("SELECT * FROM STREAM(events)").unwrap().with_watermark("at", "10 seconds").unwrap();
    let firsts = events.drop_duplicates_within_watermark(["k"]).unwrap().select(["k", "v"]).unwrap();
    let query = output.stepped(&firsts, Append);
    let steps: [(&[Event], &[&str]); 4] = [
        (&[("a", 100, 1), ("a", 101, 2)], &["a|1"]),
        (&[("a", 109, 3), ("b", 119, 4)], &["b|4"]),
        (&[("a", 115, 5), ("c", 120, 6), ("late", 109, 7)], &["c|6"]),
        (&[("a", 121, 8), ("b", 121, 9)], &["a|8"]),
    ];
    for (events, expected) in steps {
        rig.feed(events);
        query.process_all_available().unwrap();
        assert_eq!(output.take(), expected);
    }
}

#[test]
fn the_slowest_stream_holds_the_watermark_back() {
    let (rig, output) = (Rig::new(), Output::default());
    rig.put("other/.keep", "");
    rig.sql(&super::EVENTS.replace("events", "others").replace("@in", "@other")).unwrap();
    let both = "SELECT * FROM STREAM(events) WATERMARK at DELAY OF INTERVAL 0 SECONDS \
                UNION ALL SELECT * FROM STREAM(others) WATERMARK at DELAY OF INTERVAL 5 SECONDS";
    let query = output
        .stepped(&rig.sql(&format!("SELECT sum(v) FROM ({both}) GROUP BY window(at, '10 seconds')")).unwrap(), Append);
    rig.feed(&[("a", 1, 1), ("a", 99, 2)]);
    for (time, expected) in [(2, &[][..]), (14, &[]), (15, &["11"])] {
        query.process_all_available().unwrap();
        rig.put(&format!("other/{time}.json"), &super::json(&("b", time, 10)));
        query.process_all_available().unwrap();
        assert_eq!(output.take(), expected);
    }
}
