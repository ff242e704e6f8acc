//! Making sure that a column of a table has no value twice.

use std::cell::RefCell;
use std::sync::Arc;

use hashbrown::HashMap;

use crate::error::Result;
use crate::optimizer::driver::Env;
use crate::optimizer::properties::is_complete;
use crate::plan::{Reading, Table};
use crate::runtime::Reservation;
use crate::vector::KeyTable;

/// No proof may cost more than this, since even EXPLAIN waits for it.
const MAX_COST: f64 = 1e8;
/// A proof runs on one thread, and the work that it saves on all, so that must be so many times as much.
const MARGIN: f64 = 4.0;
/// The share of its rows that a column's estimated distinct values must reach.
const LIKELY: f64 = 0.9;
const BYTES_PER_KEY: f64 = 48.0;

/// A field that may be a key of its table.
#[derive(Clone, Copy)]
pub struct Key<'a> {
    pub table: &'a Arc<dyn Table>,
    pub field: usize,
}

impl Key<'_> {
    pub fn id(self) -> (usize, usize) {
        (Arc::as_ptr(self.table).addr(), self.field)
    }

    pub fn is_integer(self) -> bool {
        self.table.fields().get(self.field).is_some_and(|field| field.ty.is_integer())
    }

    /// Of reading and numbering its values.
    pub fn cost(self) -> f64 {
        self.table.row_count() * if self.is_integer() { 3.0 } else { 25.0 }
    }

    /// Only a table that vouches for its contents is sure to give the same rows when the query runs.
    fn is_likely(self) -> bool {
        let Key { table, field } = self;
        table.fields().get(field).is_some_and(|field| field.ty.is_integer() || field.ty.is_string())
            && self.cost() <= MAX_COST
            && is_complete(&**table, field)
            && table.statistics(field).distinct_count.is_none_or(|count| count >= table.row_count() * LIKELY)
    }

    fn has_no_repeats(self, env: &Env) -> Result<bool> {
        let (Key { table, field }, mut memory) = (self, Reservation::new("a test for a unique key"));
        if !memory.try_grow((table.row_count() * BYTES_PER_KEY) as usize) {
            return Ok(false);
        }
        let ty = &table.fields()[field].ty;
        let mut reading = Reading::new(table, vec![(field, env.ids.column("key", ty.clone()))], 1, Vec::new())?;
        let (mut seen, mut rows) = (KeyTable::new([ty.to_arrow()]), 0);
        seen.expect(table.row_count() as usize);
        while let Some(batch) = reading.next_batch()? {
            seen.insert(&batch.columns)?;
            rows += batch.rows;
            if seen.len() < rows {
                return Ok(false);
            }
        }
        Ok(true)
    }
}

/// What has been found out while planning one query.
#[derive(Default)]
pub struct Proofs(RefCell<HashMap<(usize, usize), bool>>);

impl Proofs {
    fn outcome(&self, key: Key) -> Option<bool> {
        self.0.borrow().get(&key.id()).copied()
    }

    pub(super) fn may_hold(&self, key: Key) -> bool {
        self.outcome(key).unwrap_or_else(|| key.is_likely())
    }

    /// Whether something that would save so much work is certain. `needs` gives the keys from which it follows, among
    /// those that may hold.
    pub(super) fn prove<'a>(&self, needs: impl Fn() -> Option<Vec<Key<'a>>>, saved: f64, env: &Env) -> bool {
        let mut budget = saved / MARGIN;
        while let Some(mut keys) = needs() {
            if keys.iter().any(|&key| self.outcome(key) == Some(false)) {
                break;
            }
            keys.retain(|&key| self.outcome(key).is_none());
            let Some(&next) = keys.first() else { return true };
            if keys.iter().map(|key| key.cost()).sum::<f64>() > budget {
                break;
            }
            budget -= next.cost();
            // A file that cannot be read fails the query when it runs.
            let holds = next.has_no_repeats(env).unwrap_or(false);
            self.0.borrow_mut().insert(next.id(), holds);
        }
        false
    }
}
