//! The rows for which an IN is neither true nor false, because a NULL might have matched.

use std::sync::{Arc, OnceLock};

use arrow::array::BooleanBufferBuilder;
use arrow::buffer::BooleanBuffer;

use super::table::JoinTable;
use super::{Joiner, Matcher};
use crate::error::Result;
use crate::eval::Evaluator;
use crate::exec::Context;
use crate::physical::Membership;
use crate::vector::{Batch, set_rows};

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
