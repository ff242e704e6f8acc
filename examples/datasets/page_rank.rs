//! PageRank: in each round a page passes its rank on along its links, or to all pages if it has none.

use zeolite::dataset::Float;
use zeolite::{Dataset, Result, Session};

use super::components::read_edges;

const DAMPING: f64 = 0.85;

/// Each page with its rank. The ranks add up to 1.
pub fn page_rank(links: &Dataset<(u64, u64)>, rounds: usize) -> Result<Dataset<(u64, f64)>> {
    let ends = links.flat_map(|(from, to)| [(from, Some(to)), (to, None)]);
    let pages = ends.group_by_key().map_values(|targets| targets.into_iter().flatten().collect::<Vec<u64>>()).cache();
    let count = pages.count()? as f64;
    pages.map_values(move |_| 1.0 / count).iterate(rounds, |ranks| {
        let shares = ranks.join(&pages).flat_map_into(|(_, (rank, targets)), shares| {
            shares.extend(targets.iter().map(|&target| (target, rank / targets.len() as f64)));
        });
        let received = shares.reduce_by_key(|a, b| a + b);
        // What went along no link is spread evenly.
        let base = (1.0 - DAMPING * received.values().fold(0.0, |a, b| a + b)?) / count;
        Ok(ranks.left_outer_join(&received).map_values(move |(_, share)| base + DAMPING * share.unwrap_or(0.0)))
    })
}

pub fn main(session: &Session, path: &str) -> Result<()> {
    let best = page_rank(&read_edges(session, path)?, 30)?.top_by(10, |(_, rank)| Float(*rank))?;
    best.iter().for_each(|(page, rank)| println!("{rank:.5} page {page}"));
    Ok(())
}
