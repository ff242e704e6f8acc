//! Connected components by delta iteration: each vertex takes the least label that a neighbour offers, and only those
//! whose label changed make offers in the next round.

use zeolite::dataset::Failure;
use zeolite::{Dataset, Result, Session};

/// Reads lines such as `1 2`.
pub fn read_edges(session: &Session, path: &str) -> Result<Dataset<(u64, u64)>> {
    Ok(session.text_file(path)?.try_map(|line| {
        let (from, to) = line.split_once(' ').ok_or("an edge has two vertices")?;
        Ok::<_, Failure>((from.parse()?, to.parse()?))
    }))
}

/// Each vertex with the least vertex of its component.
pub fn components(edges: &Dataset<(u64, u64)>) -> Result<Dataset<(u64, u64)>> {
    let neighbours = edges.flat_map(|(a, b)| [(a, b), (b, a)]);
    let labels = neighbours.keys().distinct().map(|vertex| (vertex, vertex));
    Dataset::iterate_delta(
        &labels,
        &labels,
        |(vertex, _)| *vertex,
        usize::MAX,
        |labels, changed| {
            let offers =
                changed.join(&neighbours).map(|(_, (label, neighbour))| (neighbour, label)).reduce_by_key(u64::min);
            let better =
                labels.join(&offers).filter(|(_, (offer, (_, label)))| offer < label).map_values(|(offer, _)| offer);
            Ok((better.clone(), better))
        },
    )
}

pub fn main(session: &Session, path: &str) -> Result<()> {
    let sizes = components(&read_edges(session, path)?)?.map(|(_, label)| (label, 1u64)).reduce_by_key(|a, b| a + b);
    let largest = sizes.top_by(10, |(_, size)| *size)?;
    largest.iter().for_each(|(label, size)| println!("the component of {label} has {size} vertices"));
    Ok(())
}
