//! The programs of `examples/datasets/` give the right answers.

#[allow(dead_code, reason = "only the examples' own binary calls their `main` functions")]
#[path = "../../examples/datasets"]
mod programs {
    pub mod access_log;
    pub mod components;
    pub mod kmeans;
    pub mod page_rank;
    pub mod smart_plugs;
    pub mod socket_word_count;
    pub mod top_hashtags;
    pub mod tweets;
    pub mod upper_case;
    pub mod word_count;
}

use std::collections::HashMap;
use std::fs::read_to_string;
use std::io::Write;
use std::net::TcpListener;
use std::sync::mpsc::channel;
use std::time::Duration;

use programs::*;
use zeolite::dataset::DStream;
use zeolite::{Clock, Result};

use super::sorted;
use crate::common::{self, session};

const WORDS: &str = "data/_datasets/words.txt";
const LINKS: &str = "data/_datasets/links.txt";

fn counts<const N: usize>(counts: [(&str, u64); N]) -> Vec<(String, u64)> {
    counts.map(|(name, count)| (name.to_owned(), count)).into()
}

#[test]
fn word_count() -> Result<()> {
    let mut expected = HashMap::new();
    read_to_string(WORDS)
        .unwrap()
        .split_whitespace()
        .for_each(|word| *expected.entry(word.to_owned()).or_default() += 1);
    assert_eq!((expected["the"], word_count::count_words(&session(), WORDS)?), (12, expected));
    Ok(())
}

#[test]
fn upper_case() -> Result<()> {
    let folder = tempfile::tempdir().unwrap();
    let changed = upper_case::upper_case(&session(), WORDS, &folder.path().join("out"))?;
    let written: String =
        common::files(folder.path(), "txt").iter().map(|file| read_to_string(file).unwrap()).collect();
    // The file has 338 bytes, and a space or a line feed after each of its 70 words.
    assert_eq!((changed, written), (338 - 70, read_to_string(WORDS).unwrap().to_uppercase()));
    Ok(())
}

#[test]
fn tweets() -> Result<()> {
    let all = session().read().json_as("data/_datasets/tweets.json")?;
    let expected = counts([("cedar", 30), ("birch", 26), ("ash", 21), ("fir", 16), ("elm", 10)]);
    assert_eq!(tweets::top_mentions(&all, 5)?, expected);
    let index = tweets::hashtag_index(&all).collect()?;
    let sizes: Vec<usize> = index.iter().map(|(_, ids)| ids.len()).collect();
    assert_eq!(sizes, [18, 4, 12, 6, 11, 12, 17, 15, 6, 19, 8, 1]);
    assert_eq!(index[1], ("cloud".to_owned(), vec![7, 20, 38, 70]));
    Ok(())
}

#[test]
fn access_log() -> Result<()> {
    let expected = access_log::Report {
        requests: 198,
        unreadable_lines: 2,
        bytes: 726_245,
        statuses: vec![(200, 145), (304, 33), (404, 14), (500, 6)],
        top_paths: counts([("/", 64), ("/docs", 43), ("/docs/files", 37)]),
        top_clients: counts([("192.0.2.1", 62), ("192.0.2.2", 26), ("192.0.2.3", 15)]),
    };
    assert_eq!(access_log::report(&session(), "data/_datasets/access.log")?, expected);
    Ok(())
}

#[test]
fn smart_plugs() -> Result<()> {
    let houses = smart_plugs::busy_houses(&session(), "data/_datasets/plugs.csv")?;
    assert_eq!(common::lines(&houses)?, ["0\t458.5", "1\t383.0", "5\t350.0", "6\t389.5", "7\t398.0"]);
    Ok(())
}

#[test]
fn kmeans() -> Result<()> {
    let centroids = kmeans::centroids(&session().read().csv_as("data/_datasets/points.csv")?, 3)?;
    let rounded: Vec<String> = centroids.iter().map(|(x, y)| format!("{x:.4} {y:.4}")).collect();
    // The means of the three clouds from which the points were drawn.
    assert_eq!(rounded, ["0.1111 0.2930", "10.1469 0.0476", "5.0434 8.8776"]);
    Ok(())
}

#[test]
fn components() -> Result<()> {
    let labels = components::components(&components::read_edges(&session(), LINKS)?)?.collect()?;
    let expected =
        [1..=7, 10..=15, 20..=23].into_iter().flat_map(|all| all.clone().map(move |one| (one, *all.start())));
    assert_eq!(sorted(labels), expected.collect::<Vec<_>>());
    Ok(())
}

#[test]
fn components_of_a_random_graph_are_those_of_union_find() -> Result<()> {
    let mut random = fastrand::Rng::with_seed(5);
    let edges: Vec<(u64, u64)> = (0..1500).map(|_| (random.u64(..2000), random.u64(..2000))).collect();
    let mut parents: Vec<u64> = (0..2000).collect();
    let root = |parents: &[u64], vertex| {
        std::iter::successors(Some(vertex), |&at: &u64| Some(parents[at as usize]).filter(|&up| up != at))
            .last()
            .unwrap()
    };
    for &(a, b) in &edges {
        let (a, b) = (root(&parents, a), root(&parents, b));
        parents[a.max(b) as usize] = a.min(b);
    }
    let expected: HashMap<u64, u64> = edges.iter().flat_map(|&(a, b)| [a, b]).map(|v| (v, root(&parents, v))).collect();
    assert_eq!(components::components(&session().parallelize(edges))?.collect_as_map()?, expected);
    Ok(())
}

#[test]
fn page_rank() -> Result<()> {
    let links = components::read_edges(&session(), LINKS)?;
    let (edges, ranks) = (links.collect()?, page_rank::page_rank(&links, 12)?.collect_as_map()?);
    let mut expected: HashMap<u64, f64> = edges.iter().flat_map(|&(a, b)| [(a, 1.0 / 17.0), (b, 1.0 / 17.0)]).collect();
    let degree = |page| edges.iter().filter(|(from, _)| *from == page).count() as f64;
    for _ in 0..12 {
        let from_dead_ends = (expected[&7] + expected[&23]) / 17.0;
        let linked = |page| {
            edges.iter().filter(|(_, to)| *to == page).map(|(from, _)| expected[from] / degree(*from)).sum::<f64>()
        };
        expected = expected.keys().map(|&page| (page, 0.15 / 17.0 + 0.85 * (linked(page) + from_dead_ends))).collect();
    }
    assert!(ranks.len() == 17 && expected.iter().all(|(page, rank)| (ranks[page] - rank).abs() < 1e-12), "{ranks:?}");
    Ok(())
}

/// Sends each text to a program over a socket, and runs a batch. Gives the result of each batch.
fn through_socket(
    interval: Duration,
    program: fn(&DStream<String>) -> DStream<(String, u64)>,
    texts: &[(&str, u32)],
) -> Result<Vec<Vec<(String, u64)>>> {
    let (server, clock) = (TcpListener::bind("127.0.0.1:0").unwrap(), Clock::manual(0));
    let context = session().streaming_context(interval).clock(clock.clone());
    let lines = top_hashtags::messages(&session(), &context, &server.local_addr().unwrap().to_string())?;
    let ((results, result), (counts, count)) = (channel(), channel());
    program(&lines).for_each_batch(move |batch, _| Ok(results.send(batch.collect()?)?))?;
    lines.for_each_batch(move |batch, _| Ok(counts.send(batch.count()?)?))?;
    let (query, mut connection) = (context.start()?, server.accept().unwrap().0);
    let send = |&(text, ticks): &(&str, u32)| {
        connection.write_all(text.as_bytes()).unwrap();
        let mut missing = text.lines().count() as u64;
        while missing > 0 {
            query.process_all_available()?;
            missing -= count.try_iter().sum::<u64>();
        }
        clock.advance(interval * ticks);
        query.await_idle()?;
        Ok(result.try_iter().last().unwrap())
    };
    texts.iter().map(send).collect()
}

#[test]
fn socket_word_count() -> Result<()> {
    let texts = [("to be or not to be\n", 30), ("be quick\n", 10), ("", 30), ("", 40)];
    let expected = [
        counts([("be", 2), ("to", 2), ("not", 1), ("or", 1)]),
        counts([("be", 3), ("to", 2), ("not", 1), ("or", 1), ("quick", 1)]),
        counts([("be", 1), ("quick", 1)]),
        counts([]),
    ];
    assert_eq!(through_socket(socket_word_count::INTERVAL, socket_word_count::word_counts, &texts)?, expected);
    Ok(())
}

#[rustfmt::skip]
const TOP_HASHTAGS: [(&str, u64); 10] = [
    ("sql", 19), ("arrow", 18), ("rust", 17), ("spark", 15), ("data", 12),
    ("parquet", 12), ("joins", 11), ("streams", 8), ("graphs", 6), ("speed", 6),
];

#[test]
fn top_hashtags() -> Result<()> {
    let tweets = read_to_string("data/_datasets/tweets.json").unwrap();
    let texts = [(&tweets[..], 11), ("{\"id\": 1, \"text\": \"#Late, again\"}\n", 8)];
    let expected = [counts(TOP_HASHTAGS), counts([("late", 1)])];
    assert_eq!(through_socket(top_hashtags::INTERVAL, top_hashtags::top_hashtags, &texts)?, expected);
    Ok(())
}

#[cfg(feature = "kafka")]
#[test]
fn top_hashtags_from_kafka() -> Result<()> {
    use rdkafka::producer::{BaseProducer, BaseRecord, Producer};

    let cluster = rdkafka::mocking::MockCluster::new(1).unwrap();
    cluster.create_topic("tweets", 2, 1).unwrap();
    let producer: BaseProducer =
        rdkafka::ClientConfig::new().set("bootstrap.servers", cluster.bootstrap_servers()).create().unwrap();
    for tweet in read_to_string("data/_datasets/tweets.json").unwrap().lines() {
        producer.send(BaseRecord::<(), str>::to("tweets").payload(tweet)).unwrap();
    }
    producer.flush(Duration::from_secs(30)).unwrap();
    let (context, (results, result)) =
        (session().streaming_context(top_hashtags::INTERVAL).clock(Clock::manual(0)), channel());
    let messages = top_hashtags::messages(&session(), &context, &format!("{}/tweets", cluster.bootstrap_servers()))?;
    top_hashtags::top_hashtags(&messages).for_each_batch(move |batch, _| Ok(results.send(batch.collect()?)?))?;
    context.start()?.stop_gracefully()?;
    assert_eq!(result.try_iter().last(), Some(counts(TOP_HASHTAGS)));
    Ok(())
}
