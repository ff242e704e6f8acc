//! The same algorithms with rayon alone. They hold all input in memory, allocate only for a new word, and index arrays
//! by vertex.

use std::fs::File;
use std::os::unix::fs::FileExt;
use std::path::Path;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use hashbrown::HashMap;
use rayon::prelude::*;
use zeolite::Result;

use crate::data::{self, CLUSTERS, DIMENSIONS, Point, ROUNDS};

/// Reads a file side by side, and gives `work` a piece of whole lines for each thread.
fn with_pieces<R>(path: &Path, work: impl FnOnce(Vec<&str>) -> R) -> R {
    const BLOCK: usize = 1 << 20;
    let file = File::open(path).expect("the input exists");
    let mut bytes = vec![0; file.metadata().expect("the input exists").len() as usize];
    let read = |(block, bytes): (usize, &mut [u8])| file.read_exact_at(bytes, (block * BLOCK) as u64);
    bytes.par_chunks_mut(BLOCK).enumerate().try_for_each(read).expect("the input is readable");
    let threads = rayon::current_num_threads();
    let line_start = |at: usize| bytes[..at].iter().rposition(|byte| *byte == b'\n').map_or(0, |end| end + 1);
    let piece = |n: usize| &bytes[line_start(n * bytes.len() / threads)..line_start((n + 1) * bytes.len() / threads)];
    work((0..threads).into_par_iter().map(|n| simdutf8::basic::from_utf8(piece(n)).expect("UTF-8")).collect())
}

pub fn words(path: &Path) -> Result<String> {
    with_pieces(path, |pieces| {
        let counts = pieces.into_par_iter().map(|piece| {
            let mut counts = HashMap::<String, u64>::new();
            piece.lines().flat_map(|line| line.split(' ')).for_each(|word| *counts.entry_ref(word).or_default() += 1);
            counts
        });
        let counts = counts.reduce_with(|mut all, more| {
            more.into_iter().for_each(|(word, count)| *all.entry(word).or_default() += count);
            all
        });
        Ok(data::summary_of_words(counts.unwrap_or_default().into_values()))
    })
}

pub fn kmeans(path: &Path) -> Result<String> {
    let points: Vec<Point> =
        with_pieces(path, |pieces| pieces.into_par_iter().flat_map_iter(str::lines).map(data::parse_point).collect());
    let mut centroids = points[..CLUSTERS].to_vec();
    for _ in 0..ROUNDS {
        let zero = || [([0.0; DIMENSIONS], 0.0); CLUSTERS];
        let sums = points.par_chunks(4096).map(|points| {
            let mut sums = zero();
            for point in points {
                let sum = &mut sums[data::nearest(point, &centroids)];
                *sum = data::add(*sum, (*point, 1.0));
            }
            sums
        });
        centroids = sums.reduce(zero, |a, b| std::array::from_fn(|k| data::add(a[k], b[k]))).map(data::mean).to_vec();
    }
    Ok(data::summary_of_centroids(&centroids))
}

/// In each round the vertices whose label changed offer it to their neighbours.
pub fn components(path: &Path) -> Result<String> {
    let mut edges: Vec<(u32, u32)> = with_pieces(path, |pieces| {
        let edges = pieces.into_par_iter().flat_map_iter(str::lines).map(data::parse_edge);
        edges.flat_map_iter(|(a, b)| [(a, b), (b, a)]).collect()
    });
    edges.par_sort_unstable_by_key(|edge| edge.0);
    let mut neighbours = vec![&edges[..0]; edges.last().map_or(0, |edge| edge.0 as usize + 1)];
    edges.chunk_by(|a, b| a.0 == b.0).for_each(|edges| neighbours[edges[0].0 as usize] = edges);
    let vertices: Vec<u32> = (0..neighbours.len() as u32).filter(|&v| !neighbours[v as usize].is_empty()).collect();
    let mut labels: Vec<u32> = (0..neighbours.len() as u32).collect();
    let offers: Vec<AtomicU32> = labels.iter().copied().map(AtomicU32::new).collect();
    let mut changed = vertices.clone();
    while !changed.is_empty() {
        changed.par_iter().for_each(|&vertex| {
            let label = labels[vertex as usize];
            for offer in neighbours[vertex as usize].iter().map(|edge| &offers[edge.1 as usize]) {
                if label < offer.load(Relaxed) {
                    offer.fetch_min(label, Relaxed);
                }
            }
        });
        let improved = labels.par_iter_mut().zip(&offers).enumerate().filter_map(|(vertex, (label, offer))| {
            (std::mem::replace(label, offer.load(Relaxed)) > *label).then_some(vertex as u32)
        });
        changed = improved.collect();
    }
    let sum = vertices.iter().map(|&vertex| u64::from(labels[vertex as usize])).sum();
    Ok(data::summary_of_labels((vertices.len() as u64, sum)))
}
