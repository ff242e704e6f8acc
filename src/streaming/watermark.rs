//! The event time before which no more rows are awaited.
//!
//! As in Spark, a batch closes state by the watermark that the batches before it reached, and drops rows by the one that
//! the last batch closed state by. So what one operator emits is never late for the next.

use std::sync::Arc;
use std::sync::atomic::{AtomicI64, AtomicU64, Ordering::Relaxed};

use arrow::array::BooleanArray;
use serde::{Deserialize, Serialize};

use super::store::NEVER;
use crate::error::Result;
use crate::functions::Kernel;
use crate::plan::{Bound, Expr};
use crate::types::Type;
use crate::vector::{Native, Vector, mask};

/// The watermark before any row.
const NONE: i64 = i64::MIN;

/// What a checkpoint keeps of a watermark, in microseconds since 1970.
#[derive(Debug, Serialize, Deserialize)]
pub struct Marks {
    /// The latest event time of each column.
    latest: Vec<i64>,
    applied: i64,
}

pub struct Watermark {
    /// The latest time of each event-time column, and its delay.
    columns: Vec<(Arc<AtomicI64>, i64)>,
    /// What the last batch closed state by.
    applied: Arc<AtomicI64>,
    late_rows: Arc<AtomicU64>,
    is_used: bool,
}

impl Watermark {
    pub fn new() -> Watermark {
        Watermark { columns: Vec::new(), applied: Arc::new(NONE.into()), late_rows: Arc::default(), is_used: false }
    }

    pub fn column_count(&self) -> usize {
        self.columns.len()
    }

    pub fn longest_delay(&self) -> i64 {
        self.columns.iter().map(|(_, delay)| *delay).max().unwrap_or(0)
    }

    /// A predicate that passes all rows, and notes the latest `time`.
    pub fn observe(&mut self, time: Expr, delay: i64) -> Expr {
        let latest = Arc::new(AtomicI64::new(NONE));
        self.columns.push((latest.clone(), delay));
        let passes = Vector::constant(&true.into(), 1).to_array();
        predicate("watermark", time, move |times| {
            let array = times.to_array()?;
            let values = i64::values(&array);
            let most = match times.nulls() {
                Some(nulls) => nulls.valid_indices().map(|row| values[row]).max(),
                None => values.iter().copied().max(),
            };
            latest.fetch_max(most.unwrap_or(NONE), Relaxed);
            Ok(Vector::Constant { value: passes.clone()?, rows: times.len() })
        })
    }

    /// A predicate that drops and counts the rows whose state, which closes at `time`, is closed.
    pub fn on_time(&mut self, time: Expr) -> Expr {
        self.is_used = true;
        let (applied, late_rows) = (self.applied.clone(), self.late_rows.clone());
        predicate("on_time", time, move |times| {
            let (array, closed) = (times.to_array()?, applied.load(Relaxed));
            let mut passes = mask(i64::values(&array), |time| time > closed);
            if let Some(nulls) = times.nulls() {
                passes = &passes | &!nulls.inner();
            }
            late_rows.fetch_add((passes.len() - passes.count_set_bits()) as u64, Relaxed);
            Ok(Vector::Flat(Arc::new(BooleanArray::new(passes, None))))
        })
    }

    /// What the next batch closes state by: with several columns, the earliest. Spark counts in milliseconds.
    pub fn next(&self) -> Option<i64> {
        let of_column = |(latest, delay): &(Arc<AtomicI64>, i64)| {
            let latest = latest.load(Relaxed);
            latest.saturating_sub(latest.rem_euclid(1000)).saturating_sub(*delay)
        };
        self.columns.iter().map(of_column).min().max(self.applied()).filter(|&time| time != NONE)
    }

    pub fn applied(&self) -> Option<i64> {
        Some(self.applied.load(Relaxed)).filter(|&time| time != NONE)
    }

    /// Whether a batch without input could close state.
    pub fn has_moved(&self) -> bool {
        self.is_used && self.next() > self.applied()
    }

    /// Ends a batch that closed state by `time`, and gives the number of rows that were late for it.
    pub fn finish(&self, time: Option<i64>) -> u64 {
        self.applied.store(time.unwrap_or(NONE), Relaxed);
        self.late_rows.swap(0, Relaxed)
    }

    pub fn marks(&self) -> Marks {
        let latest = self.columns.iter().map(|(latest, _)| latest.load(Relaxed)).collect();
        Marks { latest, applied: self.applied.load(Relaxed) }
    }

    pub fn restore(&self, marks: &Marks) {
        self.columns.iter().zip(&marks.latest).for_each(|((latest, _), &time)| latest.store(time, Relaxed));
        self.applied.store(marks.applied, Relaxed);
    }
}

/// It is not deterministic, so that the optimizer neither moves nor repeats it.
fn predicate(name: &str, time: Expr, test: impl Fn(&Vector) -> Result<Vector> + Send + Sync + 'static) -> Expr {
    let kernel = Kernel::lenient(Type::Boolean, move |args| test(&args.vectors()[0])).never_fails().nondeterministic();
    Expr::Call { function: Bound::new(name, kernel), args: vec![time] }
}

/// The expiry of state that closes so long after each of `times`. State without a time never does.
pub fn expiry(times: &Vector, delay: i64) -> Result<Vec<i64>> {
    let mut expiry: Vec<i64> = i64::values(&times.to_array()?).iter().map(|time| time.saturating_add(delay)).collect();
    times.nulls().iter().for_each(|nulls| (!nulls.inner()).set_indices().for_each(|row| expiry[row] = NEVER));
    Ok(expiry)
}
