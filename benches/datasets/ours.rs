//! The programs on datasets.

use std::path::Path;

use hashbrown::HashMap;
use zeolite::{Dataset, Result, Session};

use crate::data::{self, CLUSTERS, ROUNDS};

/// As one writes it in Spark: a string for each word, and a vector for each line.
pub fn words_by_flat_map(path: &Path) -> Result<String> {
    let counts = Session::new()
        .text_file(path)?
        .flat_map(|line: String| line.split(' ').map(|word| (word.to_owned(), 1u64)).collect::<Vec<_>>())
        .reduce_by_key(|a, b| a + b)
        .collect_as_map()?;
    Ok(data::summary_of_words(counts.into_values()))
}

/// Without the vectors.
pub fn words_by_collector(path: &Path) -> Result<String> {
    let counts = Session::new()
        .text_file(path)?
        .flat_map_into(|line, words| words.extend(line.split(' ').map(|word| (word.to_owned(), 1u64))))
        .reduce_by_key(|a, b| a + b)
        .collect_as_map()?;
    Ok(data::summary_of_words(counts.into_values()))
}

/// With a string only for each new word.
pub fn words_by_aggregate(path: &Path) -> Result<String> {
    let add = |mut counts: HashMap<String, u64>, line: String| {
        line.split(' ').for_each(|word| *counts.entry_ref(word).or_default() += 1);
        counts
    };
    let merge = |mut all: HashMap<String, u64>, more: HashMap<String, u64>| {
        more.into_iter().for_each(|(word, count)| *all.entry(word).or_default() += count);
        all
    };
    Ok(data::summary_of_words(Session::new().text_file(path)?.aggregate(HashMap::new(), add, merge)?.into_values()))
}

pub fn kmeans(path: &Path) -> Result<String> {
    let session = Session::new();
    let points = session.text_file(path)?.map(|line| data::parse_point(&line));
    let centroids = session.parallelize(points.take(CLUSTERS)?).iterate(ROUNDS, |centroids| {
        let assigned = points.map_with(centroids, |point, centroids| (data::nearest(&point, centroids), (point, 1.0)));
        Ok(assigned.reduce_by_key(data::add).values().map(data::mean))
    })?;
    Ok(data::summary_of_centroids(&centroids.collect()?))
}

pub fn components(path: &Path) -> Result<String> {
    // So many partitions that the labels of one stay in the cache.
    let session = Session::new();
    session.set("spark.default.parallelism", "256")?;
    let edges = session.text_file(path)?.map(|line| data::parse_edge(&line));
    let neighbours = edges.flat_map(|(a, b)| [(a, b), (b, a)]).partition_by_key(256);
    let labels = neighbours.reduce_by_key(|first, _| first).map(|(vertex, _)| (vertex, vertex));
    let labels = Dataset::iterate_delta(
        &labels,
        &labels,
        |(vertex, _)| *vertex,
        usize::MAX,
        |labels, changed| {
            let offers =
                changed.join(&neighbours).map(|(_, (label, neighbour))| (neighbour, label)).reduce_by_key(u32::min);
            let better =
                labels.join(&offers).filter(|(_, (offer, (_, label)))| offer < label).map_values(|(offer, _)| offer);
            Ok((better.clone(), better))
        },
    )?;
    let sums = labels.map(|(_, label)| (1, u64::from(label))).fold((0, 0), |a, b| (a.0 + b.0, a.1 + b.1))?;
    Ok(data::summary_of_labels(sums))
}

/// Nearly all lines differ, so nothing is saved before the shuffle.
pub fn count_lines(path: &Path) -> Result<String> {
    let counts = Session::new().text_file(path)?.map(|line| (line, 1)).reduce_by_key(|a, b| a + b);
    let bytes = counts.map(|(line, count): (_, u64)| (line.len() as u64 + 1) * count).fold(0, |a, b| a + b)?;
    Ok(whole(path, bytes))
}

pub fn sort_lines(path: &Path) -> Result<String> {
    let sorted = Session::new().text_file(path)?.sort_by(String::clone);
    let spans = sorted.map(|line| (line.len() as u64 + 1, line.clone(), line)).reduce(
        |(a, first, end), (b, start, last)| {
            assert!(end <= start, "the lines are out of order");
            (a + b, first, last)
        },
    )?;
    Ok(whole(path, spans.map_or(0, |(bytes, ..)| bytes)))
}

fn whole(path: &Path, bytes: u64) -> String {
    assert_eq!(bytes, path.metadata().expect("the input exists").len(), "lines were lost or repeated");
    format!("all {bytes} bytes")
}
