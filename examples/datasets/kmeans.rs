//! Lloyd's k-means: each point goes to its nearest centroid, and each centroid to the mean of its points.

use zeolite::dataset::Float;
use zeolite::{Dataset, Result, Session};

pub type Point = (f64, f64);

fn squared_distance(a: Point, b: Point) -> f64 {
    (a.0 - b.0).powi(2) + (a.1 - b.1).powi(2)
}

/// Starts from the first `k` points, and goes on until no centroid moves.
pub fn centroids(points: &Dataset<Point>, k: usize) -> Result<Vec<Point>> {
    let start = points.session().parallelize(points.take(k)?.into_iter().enumerate());
    let step = |centroids: &Dataset<(usize, Point)>| {
        let assigned = points.map_with(centroids, |point, centroids| {
            let nearest = centroids.iter().min_by_key(|(_, centroid)| Float(squared_distance(point, *centroid)));
            (nearest.map_or(0, |(id, _)| *id), (point, 1.0))
        });
        let sums = assigned.reduce_by_key(|(a, m), (b, n)| ((a.0 + b.0, a.1 + b.1), m + n));
        Ok(sums.map_values(|((x, y), count)| (x / count, y / count)))
    };
    let has_converged = |before: &Dataset<(usize, Point)>, after: &Dataset<(usize, Point)>| {
        before.join(after).filter(|(_, (a, b))| squared_distance(*a, *b) > 1e-12).is_empty()
    };
    start.iterate_until(100, step, has_converged)?.sort_by_key().values().collect()
}

pub fn main(session: &Session, path: &str) -> Result<()> {
    let centroids = centroids(&session.read().csv_as(path)?, 3)?;
    centroids.iter().for_each(|(x, y)| println!("({x:.3}, {y:.3})"));
    Ok(())
}
