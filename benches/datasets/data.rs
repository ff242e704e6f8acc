//! Made-up inputs, which are the same each time and are generated once.

use std::fs::{self, File};
use std::io::{BufWriter, Result, Write};
use std::path::{Path, PathBuf};

use fastrand::Rng;

pub const DIMENSIONS: usize = 8;
pub const CLUSTERS: usize = 16;
pub const ROUNDS: usize = 20;

pub type Point = [f64; DIMENSIONS];

const VOCABULARY: usize = 500_000;

fn file(
    folder: &Path,
    name: &str,
    scale: f64,
    write: impl FnOnce(&mut BufWriter<File>, &mut Rng) -> Result<()>,
) -> Result<PathBuf> {
    let path = folder.join(format!("{name}-{scale}.txt"));
    if !path.exists() {
        fs::create_dir_all(folder)?;
        let unfinished = path.with_extension("part");
        let mut output = BufWriter::new(File::create(&unfinished)?);
        write(&mut output, &mut Rng::with_seed(1))?;
        output.flush()?;
        fs::rename(unfinished, &path)?;
    }
    Ok(path)
}

/// Lines of 5 to 19 words, which follow Zipf's law. Frequent words are short.
pub fn words(folder: &Path, scale: f64) -> Result<PathBuf> {
    file(folder, "words", scale, |output, random| {
        let word = |rank: usize| (0..2 + rank.ilog2() / 3 + random.u32(..3)).map(|_| random.lowercase()).collect();
        let vocabulary: Vec<String> = (1..=VOCABULARY).map(word).collect();
        let mut bytes = 0;
        while (bytes as f64) < 1e9 * scale {
            for left in (0..random.usize(5..20)).rev() {
                let word = &vocabulary[(VOCABULARY as f64).powf(random.f64()) as usize - 1];
                output.write_all(word.as_bytes())?;
                output.write_all(if left == 0 { b"\n" } else { b" " })?;
                bytes += word.len() + 1;
            }
        }
        Ok(())
    })
}

/// A point on each line, in one of some clouds that overlap.
pub fn points(folder: &Path, scale: f64) -> Result<PathBuf> {
    file(folder, "points", scale, |output, random| {
        let centers: [Point; CLUSTERS] = std::array::from_fn(|_| std::array::from_fn(|_| 100.0 * random.f64()));
        (0..(1e6 * scale) as usize).try_for_each(|_| {
            let point =
                centers[random.usize(..CLUSTERS)].map(|x| format!("{:.4}", x + 60.0 * (random.f64() - random.f64())));
            writeln!(output, "{}", point.join(" "))
        })
    })
}

/// An edge on each line. There are a fifth as many vertices, in 100 components that are each a random graph.
pub fn edges(folder: &Path, scale: f64) -> Result<PathBuf> {
    file(folder, "edges", scale, |output, random| {
        let size = ((2e4 * scale) as u32).max(1);
        (0..(1e7 * scale) as usize).try_for_each(|_| {
            let component = random.u32(..100);
            writeln!(output, "{} {}", random.u32(..size) * 100 + component, random.u32(..size) * 100 + component)
        })
    })
}

pub fn parse_point(line: &str) -> Point {
    let mut numbers = line.split(' ').map(|number| number.parse().expect("a number"));
    std::array::from_fn(|_| numbers.next().expect("a coordinate"))
}

pub fn parse_edge(line: &str) -> (u32, u32) {
    let (from, to) = line.split_once(' ').expect("two vertices");
    (from.parse().expect("a vertex"), to.parse().expect("a vertex"))
}

#[inline]
pub fn nearest(point: &Point, centroids: &[Point]) -> usize {
    let distance = |centroid: &Point| point.iter().zip(centroid).map(|(a, b)| (a - b) * (a - b)).sum::<f64>();
    let closer = |best: (usize, f64), next: (usize, f64)| if next.1 < best.1 { next } else { best };
    centroids.iter().map(distance).enumerate().fold((0, f64::INFINITY), closer).0
}

/// Adds sums of points, each with their number.
#[inline]
pub fn add(a: (Point, f64), b: (Point, f64)) -> (Point, f64) {
    (std::array::from_fn(|axis| a.0[axis] + b.0[axis]), a.1 + b.1)
}

pub fn mean((sum, count): (Point, f64)) -> Point {
    sum.map(|x| x / count)
}

pub fn summary_of_words(counts: impl ExactSizeIterator<Item = u64>) -> String {
    format!("{} words, {} in all", counts.len(), counts.sum::<u64>())
}

pub fn summary_of_centroids(centroids: &[Point]) -> String {
    format!("coordinates sum to {:.3}", centroids.as_flattened().iter().sum::<f64>())
}

pub fn summary_of_labels((vertices, sum): (u64, u64)) -> String {
    format!("{vertices} vertices, labels sum to {sum}")
}
