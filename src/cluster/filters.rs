//! Join filters whose scans run in another stage than their join.
//!
//! When a stage first wants one, a task summarizes the join's build side, and the stage's tasks read only that summary.

use std::sync::Arc;

use hashbrown::HashMap;

use super::driver::Driver;
use super::output::Output;
use super::work::{Step, Stored, Work};
use crate::error::Result;
use crate::physical::{FilterId, Join, Operator};

/// What one key may take while its filter is made, with room to spare.
const BYTES_PER_KEY: f64 = 64.0;

#[derive(Default)]
pub struct Filters {
    /// What gives the keys of each filter that has not been wanted yet.
    offered: HashMap<FilterId, Arc<Work>>,
    pub made: HashMap<FilterId, Stored>,
}

impl Driver {
    /// `build` gives all the rows of the join's build side.
    pub(super) fn offer_filters(&mut self, join: &Join, build: &Arc<Work>) {
        let rows = build.size().rows;
        let fits = rows * BYTES_PER_KEY <= self.sizing.memory as f64;
        for filter in join.filters.iter().filter(|filter| fits && rows < filter.scanned_rows) {
            let key = &join.condition.keys[filter.key].build;
            let (project, column) = (Step::Run(Operator::Project(vec![key.clone()])), self.column_for(key));
            self.filters.offered.insert(filter.id, Work::new(project, [build.clone()], &[column]));
        }
    }

    pub(super) fn make_filters(&mut self, tasks: &[Arc<Work>]) -> Result<()> {
        let wanted = tasks.iter().flat_map(|task| task.wanted_filters());
        let (ids, keys): (Vec<_>, Vec<_>) = wanted.filter_map(|id| self.filters.offered.remove_entry(&id)).unzip();
        if !ids.is_empty() {
            let filters = self.run(keys, Output::Filter)?.blocks.into_iter().flatten();
            self.filters.made.extend(ids.into_iter().zip(filters));
        }
        Ok(())
    }
}
