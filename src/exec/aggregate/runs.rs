//! Tables whose one key ascends, as it does over sorted files. Only those whose ranges overlap need to be merged.

use parking_lot::Mutex;

use super::GroupTable;
use crate::error::Result;
use crate::exec::pipeline::{morsels, single, slices};
use crate::exec::{Context, Pipelines};
use crate::runtime::Reservation;
use crate::vector::Batch;

/// One worker merges at most so many batches of groups. Beyond that an exchange is quicker.
const CHAIN_BATCHES: usize = 64;

pub struct Run {
    pub table: GroupTable,
    /// The ordinals of the first key and the last.
    pub keys: (i64, i64),
    pub _memory: Reservation,
}

/// Runs in the order of their keys, grouped so that no key is in two chains.
pub fn chains(mut runs: Vec<Run>) -> Vec<Vec<Run>> {
    runs.sort_by_key(|run| run.keys);
    let (mut chains, mut last) = (Vec::<Vec<Run>>::new(), i64::MIN);
    for run in runs {
        let (first, end) = run.keys;
        match chains.last_mut() {
            Some(chain) if first <= last => chain.push(run),
            _ => chains.push(vec![run]),
        }
        last = last.max(end);
    }
    chains
}

pub fn are_short(chains: &[Vec<Run>], cx: &Context) -> bool {
    chains.iter().all(|chain| chain[1..].iter().map(|run| run.table.len()).sum::<usize>() <= cx.batches(CHAIN_BATCHES))
}

/// The results, with a morsel for each chain.
pub fn finish(chains: Vec<Vec<Run>>, cx: &Context) -> Pipelines {
    let (chains, batch_rows): (Vec<_>, _) = (chains.into_iter().map(Mutex::new).collect(), cx.config.batch_rows);
    single(morsels(chains.len(), move |chain| {
        Ok(slices(merge(std::mem::take(&mut chains[chain].lock()))?, batch_rows))
    }))
}

fn merge(mut chain: Vec<Run>) -> Result<Batch> {
    let Some((first, rest)) = chain.split_first_mut() else { return Ok(Batch::default()) };
    rest.iter_mut().try_for_each(|run| first.table.merge(&run.table.export()?))?;
    first.table.finish()
}
