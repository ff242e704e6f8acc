//! The rows for which an IN is neither true nor false, because a NULL might have matched.

use std::sync::{Arc, OnceLock};

use arrow::array::{BooleanArray, BooleanBufferBuilder};
use arrow::buffer::BooleanBuffer;

use super::existence::search_blocks;
use super::table::JoinTable;
use super::{Joiner, Matcher, OPERATOR};
use crate::error::Result;
use crate::eval::Evaluator;
use crate::exec::held::Held;
use crate::exec::pipeline::{morsels, single, slices, transformed};
use crate::exec::{Context, Pipelines, open, rowwise};
use crate::physical::{Membership, Plan};
use crate::plan::Expr;
use crate::vector::{Batch, Vector, filled, set_rows};

/// A probe row with a NULL is tried against all build rows, and any other only against those with a NULL.
#[derive(Clone)]
pub struct Unknowns {
    doubtful_probe: Evaluator,
    all: Search,
    doubtful: Search,
}

/// Build rows, whose table is made only if a probe row needs it.
#[derive(Clone)]
struct Search {
    matcher: Matcher,
    rows: Batch,
    table: Arc<OnceLock<Result<JoinTable>>>,
}

impl Unknowns {
    pub fn new(membership: &Membership, joiner: &Joiner, rows: &Batch) -> Result<Unknowns> {
        let matcher = Matcher::new(&membership.unknown, &joiner.probe, &joiner.build, &[])?;
        let doubtful = Evaluator::new([&membership.doubtful_build], &joiner.build.layout())?.select(rows)?;
        let search = |rows: Batch| Search { matcher: matcher.clone(), rows, table: Arc::default() };
        Ok(Unknowns {
            doubtful_probe: Evaluator::new([&membership.doubtful_probe], &joiner.probe.layout())?,
            all: search(rows.clone()),
            doubtful: search(rows.take(&doubtful)?),
        })
    }

    /// Those of the `unmatched` rows that are unknown.
    pub fn among(&mut self, batch: &Batch, unmatched: &BooleanBuffer, cx: &Context) -> Result<BooleanBuffer> {
        let (doubtful, mut unknown) = (self.doubtful_probe.test(batch)?, BooleanBufferBuilder::new(batch.rows));
        unknown.append_n(batch.rows, false);
        for (search, rows) in [(&mut self.all, unmatched & &doubtful), (&mut self.doubtful, unmatched & &!&doubtful)] {
            if search.rows.rows > 0 && rows.count_set_bits() > 0 {
                let rows = set_rows(&rows);
                let found = search.exists(&batch.take(&rows)?, cx)?;
                found.set_indices().for_each(|position| unknown.set_bit(rows[position] as usize, true));
            }
        }
        Ok(unknown.finish())
    }
}

impl Search {
    fn exists(&mut self, batch: &Batch, cx: &Context) -> Result<BooleanBuffer> {
        // Workers may race to build it: one that waited inside the pool for another could wait for itself.
        if self.table.get().is_none() {
            let keys = self.matcher.build_keys(&self.rows);
            _ = self.table.set(keys.and_then(|keys| self.matcher.table(self.rows.clone(), keys, cx)));
        }
        self.matcher.exists(self.table.wait().as_ref().map_err(Clone::clone)?, batch, cx)
    }
}

/// The probe side of an IN whose subquery does not fit in memory, with a last column that says which rows are unknown
/// unless they match. A NULL bears on every partition, so this is settled before the rows are cut up.
pub fn flagged_probe(membership: &Membership, joiner: &Joiner, build: &Arc<Held>) -> Result<Pipelines> {
    let cx = &joiner.cx;
    let those = |rows: &Arc<Held>, side: &Plan, test: Expr| {
        rowwise::filter(single(rows.clone().source(cx)), &side.output, &[test], &side.output, cx)
    };
    let probe = Arc::new(Held::collect(open(&joiner.probe, cx), OPERATOR, cx)?);
    let doubtful_build = Held::collect(those(build, &joiner.build, membership.doubtful_build.clone())?, OPERATOR, cx)?;
    let (matcher, is_doubtful) =
        (Matcher::new(&membership.unknown, &joiner.probe, &joiner.build, &[])?, membership.doubtful_probe.clone());
    let doubtful = flagged(those(&probe, &joiner.probe, is_doubtful.clone())?, build, &matcher, cx)?;
    let others = those(&probe, &joiner.probe, Expr::Not(Box::new(is_doubtful)))?;
    Ok(Box::new(doubtful.chain(flagged(others, &doubtful_build, &matcher, cx)?)))
}

/// The rows of a batch from [`flagged_probe`] that are unknown.
pub fn flagged_rows(batch: &Batch, matched: &BooleanBuffer) -> BooleanBuffer {
    &batch.columns[batch.columns.len() - 1].rows_that_are(true) & &!matched
}

/// Flags the rows that have a partner in `build`.
fn flagged(rows: Pipelines, build: &Held, matcher: &Matcher, cx: &Context) -> Result<Pipelines> {
    if build.rows() == 0 {
        return Ok(transformed(rows, |batch: Batch| Ok(with_flags(filled(batch.rows, false), batch)), cx));
    }
    let rows = Held::collect(rows, OPERATOR, cx)?;
    let flags = search_blocks(matcher, build.pieces(), rows.pieces(), cx)?;
    Ok(single(morsels(flags.len(), move |piece| {
        Ok(slices(with_flags(flags[piece].clone(), rows.pieces()[piece].clone().load()?), usize::MAX))
    })))
}

fn with_flags(flags: BooleanBuffer, mut batch: Batch) -> Batch {
    batch.columns.push(Vector::Flat(Arc::new(BooleanArray::new(flags, None))));
    batch
}
