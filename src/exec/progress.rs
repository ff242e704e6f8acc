//! Telling how far a run has come, by the morsels that its scans have handed out.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use super::{Context, Pipelines};
use crate::error::Result;
use crate::physical::{Operator, Plan, Scan};
use crate::plan::{Reader, Source};
use crate::vector::Batch;

/// About how many rows the scans of a plan pass over.
pub fn scanned_rows(plan: &Plan) -> u64 {
    let own = if let Operator::Scan(scan) = &plan.operator { scan.table.row_count() as u64 } else { 0 };
    plan.inputs.iter().map(|input| scanned_rows(input)).fold(own, u64::saturating_add)
}

pub fn tracked(pipelines: Pipelines, scan: &Scan, cx: &Context) -> Pipelines {
    let (rows, cx) = (scan.table.row_count() as u64, cx.clone());
    Box::new(pipelines.map(move |input| {
        Ok(Arc::new(Tracked { input: input?, rows, reported: AtomicU64::new(0), cx: cx.clone() }) as Arc<dyn Source>)
    }))
}

struct Tracked {
    input: Arc<dyn Source>,
    rows: u64,
    reported: AtomicU64,
    cx: Context,
}

impl Source for Tracked {
    fn morsels(&self) -> usize {
        self.input.morsels()
    }

    fn reader(self: Arc<Self>) -> Result<Box<dyn Reader>> {
        Ok(Box::new(TrackedReader { input: self.input.clone().reader()?, scan: self }))
    }
}

struct TrackedReader {
    input: Box<dyn Reader>,
    scan: Arc<Tracked>,
}

impl Reader for TrackedReader {
    fn claim(&mut self) -> Result<Option<usize>> {
        let (morsel, scan) = (self.input.claim()?, &self.scan);
        let share = morsel.map_or(1.0, |morsel| morsel as f64 / scan.morsels().max(1) as f64);
        let passed = (share * scan.rows as f64) as u64;
        scan.cx.progress().advance(passed.saturating_sub(scan.reported.fetch_max(passed, Relaxed)));
        Ok(morsel)
    }

    fn next_batch(&mut self) -> Result<Option<Batch>> {
        self.input.next_batch()
    }
}
