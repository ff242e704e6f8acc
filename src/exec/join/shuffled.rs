//! A join that cuts both sides into partitions, and joins each pair with a table of its own.

use std::ops::Range;
use std::sync::Arc;

use arrow::buffer::BooleanBuffer;
use parking_lot::Mutex;

use super::existence::search_blocks;
use super::probe::too_many_rows;
use super::{Built, Joiner, Matcher, OPERATOR, Prober};
use crate::error::Result;
use crate::exec::exchange::{Consumer, Exchange, Partition, Scatter, scatter};
use crate::exec::held::{blocks, together};
use crate::exec::partitioning::Partitioning;
use crate::exec::piece::{self, Piece};
use crate::exec::pipeline::{Batches, Step, lazily};
use crate::exec::{Pipelines, open as open_input, working_bytes};
use crate::physical::Rule;
use crate::plan::JoinKind;
use crate::vector::{Batch, Vector};

/// Without `probe`, it opens that side once it has made the filters for it.
pub fn open(joiner: Arc<Joiner>, build: Pipelines, probe: Option<Pipelines>) -> Result<Pipelines> {
    let cx = &joiner.cx.clone();
    let side = |rows: Pipelines, keys: fn(&Matcher, &Batch) -> Result<Vec<Vector>>| {
        let matcher = joiner.matcher.clone();
        let by_keys = Partitioning::by_hash(move |batch| keys(&matcher, batch));
        let partitioning = if joiner.join.condition.keys.is_empty() { Partitioning::Single } else { by_keys };
        scatter(rows, &partitioning, false, OPERATOR, cx)
    };
    let build = side(build, Matcher::build_keys)?;
    if let Some(batches) = build.iter().map(Scatter::rows_in_memory).collect::<Option<Vec<_>>>() {
        let key = |batch, key| Ok(joiner.matcher.build_keys(batch)?.swap_remove(key));
        let parts = |position| batches.iter().flatten().map(|batch| key(batch, position)).collect();
        joiner.publish_filters(build.iter().map(Scatter::rows).sum(), parts)?;
    }
    let probe = side(probe.unwrap_or_else(|| open_input(&joiner.probe, cx)), Matcher::probe_keys)?;
    let compute = move |mut sides: Partition| {
        let (build, probe) = (sides.remove(0), sides.remove(0));
        let is_spilled = build.iter().any(Piece::is_spilled);
        let batches = join_partition(&joiner, build, probe)?;
        Ok(if is_spilled { Box::new(batches.map(|batch| without_dictionaries(batch?))) } else { batches })
    };
    let consumer = Consumer { operator: OPERATOR, held_sides: 1, compute: Arc::new(compute) };
    Ok(Exchange::new(vec![build, probe], consumer, cx)?.into_pipeline())
}

fn join_partition(joiner: &Arc<Joiner>, build: Vec<Piece>, probe: Vec<Piece>) -> Result<Batches> {
    let blocks = blocks(&build, working_bytes(joiner.cx.config.threads));
    if blocks.len() <= 1 {
        return Ok(probe_all(joiner, table_of(joiner, build)?, probe, joiner.join.rules().0));
    }
    if joiner.join.kind.outputs_right() || joiner.join.rules().1 != Rule::Nothing {
        return Ok(block_by_block(joiner, build, &blocks, probe));
    }
    let matched = search_blocks(&joiner.matcher, &build, &probe, &joiner.cx)?;
    let (joiner, pieces) = (joiner.clone(), probe.into_iter().zip(matched));
    Ok(Box::new(pieces.map(move |(piece, matched)| joiner.apply_probe_rule(&piece.load()?, matched, None))))
}

/// A table is the dictionary of its strings, so an operator that keeps a few rows of each would keep them all.
fn without_dictionaries(batch: Batch) -> Result<Batch> {
    let plain = |column: Vector| if column.as_coded().is_some() { column.into_plain() } else { Ok(column) };
    Ok(Batch::new(batch.columns.into_iter().map(plain).collect::<Result<_>>()?, batch.rows))
}

fn table_of(joiner: &Joiner, build: Vec<Piece>) -> Result<Arc<Built>> {
    let (rows, memory) = together(build, joiner.build.output.iter().map(|column| &column.ty), OPERATOR, &joiner.cx)?;
    let keys = joiner.matcher.build_keys(&rows)?;
    Built::new(joiner, rows, keys, memory).map(Arc::new)
}

fn probe_all(joiner: &Arc<Joiner>, built: Arc<Built>, probe: Vec<Piece>, rule: Rule) -> Batches {
    let mut step = Step::new(Prober::new(joiner.clone(), built.clone(), rule, None), &joiner.cx);
    let mut probe = piece::read(probe, joiner.cx.config.batch_rows);
    let pairs = std::iter::from_fn(move || step.next(&mut || probe.next().transpose()).transpose());
    Box::new(pairs.chain(built.clone().rest(joiner.clone(), 0, built.rows())))
}

/// For build rows that neither fit in memory nor can be cut by key: the probe side passes by each block of them, and
/// its own rule is applied last.
fn block_by_block(joiner: &Arc<Joiner>, build: Vec<Piece>, blocks: &[Range<usize>], probe: Vec<Piece>) -> Batches {
    let matched = Arc::new(Mutex::new(Vec::<BooleanBuffer>::new()));
    let block = |pieces: &Range<usize>| {
        let (joiner, matched) = (joiner.clone(), matched.clone());
        let (build, probe) = (build[pieces.clone()].to_vec(), probe.clone());
        lazily(move || {
            let built = table_of(&joiner, build)?;
            if joiner.join.rules().0 != Rule::Nothing {
                note_matches(&joiner, &built, probe.clone(), &mut matched.lock())?;
            }
            Ok(probe_all(&joiner, built, probe, Rule::Nothing))
        })
    };
    let pairs: Vec<Batches> = blocks.iter().map(block).collect();
    let joiner = joiner.clone();
    let rest = lazily(move || {
        let batches =
            std::mem::take(&mut *matched.lock()).into_iter().zip(piece::read(probe, joiner.cx.config.batch_rows));
        Ok(Box::new(batches.map(move |(matched, batch)| joiner.apply_probe_rule(&batch?, matched, None))))
    });
    Box::new(pairs.into_iter().flatten().chain(rest))
}

/// Adds the probe rows that match in one block to `matched`, which has a mask for each batch.
fn note_matches(joiner: &Joiner, built: &Built, probe: Vec<Piece>, matched: &mut Vec<BooleanBuffer>) -> Result<()> {
    let mut matcher = joiner.matcher.clone();
    for (position, batch) in piece::read(probe, joiner.cx.config.batch_rows).enumerate() {
        let here = matcher.exists(&built.table, &batch?, &joiner.cx)?;
        match matched.get_mut(position) {
            Some(earlier) if joiner.join.kind == JoinKind::Single && (&*earlier & &here).has_true() => {
                return Err(too_many_rows());
            }
            Some(earlier) => *earlier = &*earlier | &here,
            None => matched.push(here),
        }
    }
    Ok(())
}
